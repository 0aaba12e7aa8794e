"""File name conventions: the role of an input, and the names of results."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Literal

from napari_sna._utils.files import PathLike, get_stem
from napari_sna.io.formats.nifti import NIFTI_SUFFIXES, is_nifti_pair
from napari_sna.io.sidecars import find_complex_pair, find_data_path, is_sidecar

_INTERFEROGRAM_SUFFIXES = (".int", ".diff", ".flat", ".phase", ".pha")
_INHERITED_SUFFIXES = (".npy", *NIFTI_SUFFIXES, ".zarr")  # Results of other inputs are TIFF.
PHASE_SUFFIXES = (
    *_INTERFEROGRAM_SUFFIXES,
    *(".unw", ".geo", ".img", ".tif", ".tiff", ".h5", ".nc", ".grd"),
    *_INHERITED_SUFFIXES,
)
_NON_PHASE_WORDS = {
    *("cor", "corr", "coh", "coherence", "cc", "phsig", "conncomp", "confidence", "mask"),
    *("amp", "amplitude", "intensity", "mag", "magnitude", "mli", "slc"),
    *("dem", "hgt", "height", "elevation", "los", "incidence", "incident"),
}
_ROLE_SUFFIX_PATTERN = re.compile(r"(?<=.)\.(int|unw)$", re.IGNORECASE)


def infer_role(path: Path) -> Literal["wrapped", "unwrapped", "other"]:
    """Infer a raster's content from its name. Of a complex pair, the real part is the phase."""
    name = path.name.lower()
    words = set(re.split(r"[\W\d_]+", name))
    if (pair := find_complex_pair(path)) and path == pair[1]:
        return "other"
    stem = get_stem(path)
    if path.with_name(f"{stem}_ph{path.name[len(stem) :]}").is_file():
        return "other"  # dcm2niix marks only the phase, and not the magnitude.
    if name.endswith((*_INTERFEROGRAM_SUFFIXES, ".int.tif")):
        return "wrapped"
    if name.endswith((".unw", ".unw.tif")):
        return "unwrapped"
    if words & _NON_PHASE_WORDS:
        return "other"
    return "unwrapped" if words & {"unw", "unwrapped"} else "wrapped"


def make_result_name(source: Path, kind: str) -> tuple[str, str]:
    """Return the base name and the suffixes of a result, such as ``("a", ".unw.tif")``."""
    data_path = source
    with suppress(ValueError, OSError):  # Reading the file reports a sidecar without data.
        data_path = find_data_path(source)
    default_suffix = ".nii" if is_nifti_pair(data_path) else ".tif"
    suffix = next(filter(data_path.name.lower().endswith, _INHERITED_SUFFIXES), default_suffix)
    return _get_base_name(source), f".{kind}{suffix}"


def expand_name_pattern(pattern: PathLike, source: PathLike) -> Path:
    """Replace ``{name}`` in `pattern` with the base name of `source`."""
    return Path(str(Path(pattern)).replace("{name}", _get_base_name(Path(source))))


def find_components_path(path: Path) -> Path | None:
    """Find the connected components file of unwrapped phase, with dolphin or ISCE naming."""
    stem = get_stem(path)
    candidates = [f"{stem}.conncomp{path.name[len(stem) :]}"]
    if path.suffix == ".unw":
        candidates.append(f"{path.name}.conncomp")
    return next(filter(Path.is_file, map(path.with_name, candidates)), None)


def _get_base_name(path: Path) -> str:
    """Return ``a`` for ``a.tif``, ``a.int.tif``, ``a.int.xml`` and ``a.nii.gz``."""
    if is_sidecar(path) and Path(path.stem).suffix.lower() in PHASE_SUFFIXES:
        path = path.with_suffix("")
    return _ROLE_SUFFIX_PATTERN.sub("", get_stem(path))
