"""Selecting a band or dataset of a file, by an option or by the quantity that its name denotes."""

import re
from collections.abc import Sequence

from napari_sna.io.raster import Band

# Each pattern matches the words of a name. A name denotes the first quantity that matches, so
# "coherence magnitude" is no amplitude and "height error" is no height.
_NAME_PATTERNS = {
    "other": r"sigma|std|stddev|err|error|variance|uncertainty|rmse|shadow|layover|cloud|invalid",
    "mask": r"\w*mask|valid",
    "components": r"conn\w* comp\w*|conncomp|components?",
    "coherence": r"^(coh\w*|corr?|correlation|cc|phsig)|coherence",
    "boundaries": r"boundar(y|ies)|edges?|membranes?",
    "weights": r"weights?|quality|reliability",
    "height_of_ambiguity": r"height of ambiguity|ambiguity( height)?|hoa",
    "flat_earth": r"flat ?earth( phase)?|fep",
    "wavelength": r"wavelength",
    "baseline": r"^baseline|(perp\w*|normal) baseline|b ?perp",
    "slant_range": r"slant ?range( distance)?",
    "incidence": r"(inciden(ce|t)|^inc)( angle)?",
    "real": r"^(i|re|real)",
    "imaginary": r"^(q|im|imag|imaginary)",
    "amplitude": r"amp|amplitude|mag|magnitude|intensity|power|mli",
    "phase": r"(wrap(ped)? ?)?(phase|interferogram)|unwrap(ped)?phase|^phi|ifg|igram",
    "height": r"height|elevation|^dem|^hgt|^z$",
    "coordinate": r"^(lat|latitude|lon|longitude|x|y|time)",
}
_PLACEHOLDER_NAME = re.compile(r"(band|layer)?[ _]?\d*", re.IGNORECASE)


def classify_name(name: str) -> str | None:
    """Return the quantity that the name of a band or dataset denotes, or None."""
    words = _split_words(name)
    return next((q for q, p in _NAME_PATTERNS.items() if re.search(rf"\b({p})\b", words)), None)


def find_by_name(names: Sequence[str], quantity: str) -> list[int]:
    """Return the indices of the names that denote `quantity` and have the fewest qualifiers.

    For example, "coherence" is preferred to "coherence_VV", and that to "temporalCoherence".
    """
    pattern = re.compile(rf"({_NAME_PATTERNS[quantity]})\b")
    words = {i: _split_words(n) for i, n in enumerate(names) if classify_name(n) == quantity}
    for match in (re.compile(r"(.* )?wrap").match, pattern.fullmatch, pattern.match):
        if indices := [index for index, text in words.items() if match(text)]:
            return indices
    return list(words)


def find_band(bands: list[Band], *quantities: str) -> Band | None:
    """Return the only band, or the one named after the first of `quantities` that the file has.

    Return None if no name matches. Raise if several do.
    """
    if len(bands) == 1:
        return bands[0]
    names = [band.name for band in bands]
    for quantity in quantities:
        if len(indices := find_by_name(names, quantity)) > 1:
            raise make_ambiguity_error(bands, quantity)
        if indices:
            return bands[indices[0]]
    variables = [band for band in bands if classify_name(band.name) != "coordinate"]
    return variables[0] if len(variables) == 1 and not classify_name(variables[0].name) else None


def find_complex_bands(bands: list[Band], selected: Band | None) -> tuple[Band, Band] | None:
    """Return the real and imaginary bands of the interferogram, or the pair with `selected`."""
    reals, imaginaries = (
        {_get_qualifier(band.name): band for band in bands if classify_name(band.name) == part}
        for part in ("real", "imaginary")
    )
    pairs = [(band, imaginaries[key]) for key, band in reals.items() if key in imaginaries]
    if selected:
        return next((pair for pair in pairs if selected in pair), None)
    # A SNAP product may also hold the two images from which its interferogram was formed.
    pairs = [pair for pair in pairs if "ifg" in _split_words(pair[0].name)] or pairs
    if len(pairs) > 1:
        raise make_ambiguity_error(bands, "phase")
    return pairs[0] if pairs else None


def select_band(bands: list[Band], selector: int | str) -> Band:
    """Return the band with this 1-based number, or whose name or HDF5 path ends with this text."""
    selected = [
        band
        for number, band in enumerate(bands, 1)
        if selector == number or f"/{band.name}".endswith("/" + str(selector).lstrip("/"))
    ]
    if len(selected) != 1:
        raise ValueError(f"band must be one of {_format_names(bands)}, got {selector!r}")
    return selected[0]


def is_unnamed(band: Band) -> bool:
    """Return whether `band` has no name, or a default name such as "Band 1"."""
    return _PLACEHOLDER_NAME.fullmatch(band.name) is not None


def make_ambiguity_error(bands: list[Band], quantity: str) -> ValueError:
    return ValueError(
        f"the file has {len(bands)} bands ({_format_names(bands)}), and their names do not "
        f"identify one as {quantity}: select it with the band option, or save it as a separate file"
    )


def _split_words(name: str) -> str:
    """Return ``"wrapped phase"`` for ``"science/wrappedPhase_2"``."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name.rpartition("/")[2])).lower()


def _get_qualifier(name: str) -> str:
    """Return `name` without the word that marks it as a real or imaginary part."""
    group, _, base_name = name.rpartition("/")
    return group + re.sub(r"^([A-Z]?[a-z]+|[A-Z]+)", "", base_name)


def _format_names(bands: list[Band]) -> str:
    return ", ".join(band.name or str(number) for number, band in enumerate(bands, 1))
