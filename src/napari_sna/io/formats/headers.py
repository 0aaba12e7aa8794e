"""Raw rasters with an ENVI, ESRI, ISCE or ROI_PAC header file."""

import re
from pathlib import Path

from napari_sna.io.formats import gdal
from napari_sna.io.formats.gdal_dataset import Source
from napari_sna.io.formats.georeference import normalize_sidecars, select_changed
from napari_sna.io.interface import ReadRequest
from napari_sna.io.raster import Band
from napari_sna.io.text import parse_number, read_text

_HEADER_SUFFIXES = (".xml", ".rsc", ".hdr")
# By GDAL driver, a pattern for the name and the value of each numeric field.
_NUMERIC_FIELDS = {
    "ENVI": r"^ *(samples|lines|bands|header offset|data type|byte order|data ignore value) *=(.*)",
    "EHdr": r"^(N(?:ROWS|COLS|BANDS|BITS|ODATA\w*)|SKIPBYTES|UL[XY]MAP|[XY]DIM|CELLSIZE"
    r"|[XY]LLC\w+)[ \t]+(\S+)",
    "ISCE": r"name=.(width|length|number_bands|startingvalue|delta).>\s*<value>([^<]*)",
    "ROI_PAC": r"^(WIDTH|FILE_LENGTH|[XY]_FIRST|[XY]_STEP|Z_OFFSET|Z_SCALE)[ \t]+(\S+)",
}


def has_header(request: ReadRequest) -> bool:
    return _find_header(request) is not None


def list_bands(request: ReadRequest) -> list[Band]:
    """List the bands, using only the GDAL driver of the header, which it gets normalized."""
    if (found := _find_header(request)) is None:
        raise ValueError(f"{request.path.name} has no header")
    header, driver, text = found
    for name, value in re.findall(_NUMERIC_FIELDS[driver], text, re.IGNORECASE | re.MULTILINE):
        parse_number(value, name, header)
    sidecars = select_changed({header: text}) | normalize_sidecars(request.path)
    return gdal.list_bands(request, Source(request.path.absolute(), (driver,), sidecars))


def _find_header(request: ReadRequest) -> tuple[Path, str, str] | None:
    """Return the header's path, driver and normalized text. One that was opened has priority."""
    path = request.path
    headers = [Path(f"{path}{s}") for suffix in _HEADER_SUFFIXES for s in (suffix, suffix.upper())]
    headers += map(path.with_suffix, (".hdr", ".HDR"))
    for header in sorted(filter(Path.is_file, headers), key=lambda file: file != request.sidecar):
        text = read_text(header).strip()
        if driver := _identify_driver(header, text):
            if driver != "ISCE":
                text = "\n".join(filter(None, map(str.strip, text.split("\n"))))
            return header, driver, "ENVI" + text[4:] if driver == "ENVI" else text
    return None


def _identify_driver(header: Path, text: str) -> str | None:
    """Return the GDAL driver for a header, or None for other metadata, such as ArcGIS's XML."""
    match header.suffix.lower():
        case ".xml":
            return "ISCE" if re.search(r"(?i)<imageFile", text) else None
        case ".hdr":
            return "ENVI" if text[:4].upper() == "ENVI" else "EHdr"
        case _:
            # MintPy adds an .rsc to GAMMA and ISCE files, whose layout is not that of ROI_PAC.
            processors = "gamma|isce" if header.with_suffix(".xml").is_file() else "gamma"
            return None if re.search(rf"(?im)^PROCESSOR[ \t]+({processors})", text) else "ROI_PAC"
