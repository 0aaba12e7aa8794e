"""A VRT as the header of one raw file. GDAL gets a sanitized copy, as a VRT may contain URLs."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from napari_sna.io.formats import gdal
from napari_sna.io.formats.gdal_dataset import Source, to_gdal_name
from napari_sna.io.interface import ReadRequest
from napari_sna.io.raster import Band, check_file_size
from napari_sna.io.text import find_referenced_file, parse_number, parse_transform, read_xml

_NUMBER_TAGS = ("ImageOffset", "PixelOffset", "LineOffset", "NoDataValue", "Offset", "Scale")
_TEXT_TAGS = ("ByteOrder", "Description", "UnitType", "ColorInterp")
_GEOREFERENCE_ELEMENTS = ("GCPList", "Metadata[@domain='RPC']")


def is_vrt_opened(request: ReadRequest) -> bool:
    """Return whether the caller passed a VRT, which then overrides other headers."""
    return request.sidecar is not None and request.sidecar.suffix.lower() == ".vrt"


def has_vrt_sidecar(request: ReadRequest) -> bool:
    return Path(f"{request.path}.vrt").is_file()


def list_bands(request: ReadRequest) -> list[Band]:
    path, sidecar = request.path.absolute(), request.sidecar
    xml = _sanitize_vrt(
        sidecar if sidecar and is_vrt_opened(request) else Path(f"{path}.vrt"), path
    )
    return gdal.list_bands(request, Source(path, ("VRT",), vrt=xml))


def find_vrt_source(vrt: Path) -> Path:
    """Return the data file that `vrt` describes."""
    names = {(element.text or "").strip() for element in read_xml(vrt).iter("SourceFilename")}
    if len(names) != 1:
        raise ValueError(f"a VRT must refer to one local file, got {len(names)} sources")
    if (source := find_referenced_file(vrt, name := names.pop())) is None:
        raise ValueError(f"a VRT must refer to one local file, but {name!r} was not found")
    return source


def _sanitize_vrt(vrt: Path, path: Path) -> str:
    """Return XML with only the layout and georeference of `vrt`, and `path` as its only source."""
    original = read_xml(vrt)
    size = {key: original.get(key, "0") for key in ("rasterXSize", "rasterYSize")}
    root = Element("VRTDataset", size)
    _copy_text(original, root, ("SRS", "GeoTransform"))
    if transform := root.findtext("GeoTransform"):
        parse_transform(transform.split(","), "GeoTransform", vrt)
    for pattern in _GEOREFERENCE_ELEMENTS:
        root.extend(original.findall(pattern))
    if original.find(".//MaskBand") is not None:
        raise ValueError("a VRT must not have a mask band: convert it to GeoTIFF")
    for band in original.iterfind("VRTRasterBand"):
        if band.get("subClass") != "VRTRawRasterBand":
            raise ValueError("a VRT must be the header of a raw file: convert it to GeoTIFF")
        for tag in _NUMBER_TAGS:
            parse_number(band.findtext(tag) or "0", tag, vrt)
        check_file_size(path, _compute_end_offset(band, *map(int, size.values())))
        attributes = {"dataType": band.get("dataType", "Byte"), "subClass": "VRTRawRasterBand"}
        band_copy = SubElement(root, "VRTRasterBand", attributes)
        SubElement(band_copy, "SourceFilename", relativeToVRT="1").text = to_gdal_name(path.name)
        _copy_text(band, band_copy, _NUMBER_TAGS + _TEXT_TAGS)
    return tostring(root, encoding="unicode")


def _compute_end_offset(band: Element, width: int, height: int) -> int:
    """Return the byte offset at which `band` ends. GDAL pads a shorter file with zeros."""
    data_type = band.get("dataType", "Byte")
    part_count = 2 if data_type.upper().startswith("C") else 1
    itemsize = int(re.sub(r"\D", "", data_type) or 8) // 8 * part_count
    pixel_stride = int(band.findtext("PixelOffset") or itemsize)
    line_stride = int(band.findtext("LineOffset") or pixel_stride * width)
    last_offset = max(line_stride * (height - 1), 0) + max(pixel_stride * (width - 1), 0)
    return int(band.findtext("ImageOffset") or 0) + last_offset + itemsize


def _copy_text(source: Element, target: Element, tags: tuple[str, ...]) -> None:
    for tag in tags:
        if text := source.findtext(tag):
            SubElement(target, tag).text = text.strip()
