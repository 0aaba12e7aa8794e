"""SNAP's BEAM-DIMAP products: a ``.dim`` file, and a directory with one ENVI file per band."""

from dataclasses import replace
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from xml.etree.ElementTree import Element

from napari_sna.io.bands import classify_name
from napari_sna.io.formats import headers
from napari_sna.io.interface import ReadRequest
from napari_sna.io.raster import Band, EncodedRaster
from napari_sna.io.text import find_referenced_file, parse_number, read_xml

_MAX_BYTES = 2**28  # The file includes the annotations of every acquisition in a stack.


class _StoredBand(NamedTuple):
    name: str
    path: Path
    description: Element  # Its Spectral_Band_Info.


def is_dimap_opened(request: ReadRequest) -> bool:
    return request.sidecar is not None and is_dimap(request.sidecar)


def is_dimap(path: Path) -> bool:
    return path.suffix.lower() == ".dim"


def list_bands(request: ReadRequest) -> list[Band]:
    """List the stored bands. A virtual band is an expression, and has no file."""
    assert request.sidecar
    bands = _list_stored_bands(request.sidecar)
    return [Band(partial(_load_band, request, request.sidecar, band), band.name) for band in bands]


def find_main_file(dim: Path) -> Path:
    """Return the file of the interferogram's real part or phase, or else of the first band."""
    bands = _list_stored_bands(dim)
    phase_bands = (band for band in bands if classify_name(band.name) in ("real", "phase"))
    return max(phase_bands, key=lambda band: "ifg" in band.name, default=bands[0]).path


def _list_stored_bands(dim: Path) -> list[_StoredBand]:
    root, directory = read_xml(dim, _MAX_BYTES), dim.with_suffix(".data")
    descriptions = {_get_text(e, "BAND_INDEX"): e for e in root.iter("Spectral_Band_Info")}
    bands = []
    for entry in root.iter("Data_File"):
        for element in entry.iter("DATA_FILE_PATH"):
            reference = PureWindowsPath(element.get("href", "")).with_suffix(".img")
            # The references are stale if the product and its directory were renamed.
            path = directory / reference.name
            if not path.is_file():
                path = find_referenced_file(dim, reference.as_posix()) or path
            description = descriptions.get(_get_text(entry, "BAND_INDEX"), Element(""))
            bands.append(
                _StoredBand(_get_text(description, "BAND_NAME") or path.stem, path, description)
            )
    bands = bands or [_StoredBand(f.stem, f, Element("")) for f in sorted(directory.glob("*.img"))]
    if not any(band.path.is_file() for band in bands):
        raise ValueError(f"the product has no bands in {directory.name}")
    return bands


def _load_band(request: ReadRequest, dim: Path, band: _StoredBand) -> EncodedRaster:
    """Load the ENVI file, and add the no-data value, scale and unit that `dim` records."""
    if not band.path.is_file():
        raise ValueError(f"the file of the band {band.name} was not found: {band.path}")
    if _parse_flag(band.description, "LOG10_SCALED"):
        raise ValueError(f"the band {band.name} has a logarithmic scale: convert it to float32")
    encoded = headers.list_bands(replace(request, path=band.path, sidecar=None))[0].load()
    tags = {"scale": "SCALING_FACTOR", "offset": "SCALING_OFFSET"}
    if _parse_flag(band.description, "NO_DATA_VALUE_USED"):
        tags["nodata"] = "NO_DATA_VALUE"
    numbers = {
        field: parse_number(text, tag, dim)
        for field, tag in tags.items()
        if (text := _get_text(band.description, tag))
    }
    return replace(
        encoded,
        scale=numbers.get("scale", encoded.scale),
        offset=numbers.get("offset", encoded.offset),
        nodata=numbers.get("nodata", encoded.nodata),
        value_unit=_get_text(band.description, "PHYSICAL_UNIT") or encoded.value_unit,
    )


def _get_text(element: Element, tag: str) -> str:
    return element.findtext(tag, "").strip()


def _parse_flag(element: Element, tag: str) -> bool:
    if (text := _get_text(element, tag).lower()) not in ("true", "false", ""):
        raise ValueError(f"{tag} must be true or false, got {text!r}")
    return text == "true"
