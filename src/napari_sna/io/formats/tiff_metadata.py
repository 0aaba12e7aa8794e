"""The calibration and channel names of a TIFF series: OME, ImageJ, vendor or baseline tags."""

import re
from typing import Any
from xml.etree import ElementTree

from tifffile import RESUNIT, TiffFile

from napari_sna.io.metadata import AxisCalibration, calibrate_resolution, complete_channel_names

type Calibrations = dict[str, AxisCalibration]  # Indexed by axis letter.

# Bio-Formats labels a plane as "c:1/3 - a.czi #1", which names the file and not the channel.
_BIOFORMATS_LABEL = re.compile(r"c:\d+/\d+")
_BIOFORMATS_CHANNEL = re.compile(r"^ *Information\|Image\|Channel\|Name #(\d+) = (.*\S)", re.M)
_GDAL_METADATA_TAG = 42112
_PLAIN_SERIES_KINDS = ("generic", "uniform", "shaped", "geotiff")
_RESOLUTION_UNITS = {
    RESUNIT.INCH: "in",
    RESUNIT.CENTIMETER: "cm",
    RESUNIT.MILLIMETER: "mm",
    RESUNIT.MICROMETER: "µm",
}


def read_calibrations(tiff: TiffFile, index: int) -> Calibrations:
    """Return what the file records about each axis. A format's metadata precedes baseline tags."""
    series = tiff.series[index]
    page = series.keyframe
    calibrations = _parse_resolution(page)
    if series.kind == "ome":
        return calibrations | _parse_ome(_find_ome_pixels(tiff, index), series)
    if tiff.is_imagej:
        calibrations |= _parse_imagej(tiff.imagej_metadata or {}, page)
    if series.kind not in (*_PLAIN_SERIES_KINDS, "imagej"):
        calibrations |= _parse_vendor(series)
    return calibrations


def read_channel_names(tiff: TiffFile, index: int) -> list[str] | None:
    """Return the names of the channels, or None if none has one."""
    series = tiff.series[index]
    if series.kind == "ome":
        channels = _find_ome_pixels(tiff, index).iterfind("{*}Channel")
        names = [channel.get("Name") or channel.get("Fluor") for channel in channels]
    elif text := series.keyframe.tags.valueof(_GDAL_METADATA_TAG):
        names = _parse_band_descriptions(text, series.keyframe.samplesperpixel)
    elif "C" in series.axes:
        names = [name if isinstance(name, str) else None for name in series.coords.get("C", ())]
        if tiff.is_imagej and (not names or _BIOFORMATS_LABEL.match(names[0] or "")):
            names = _parse_bioformats_info((tiff.imagej_metadata or {}).get("Info", ""))
    else:
        return None
    return complete_channel_names(names)


def _parse_resolution(page: Any) -> Calibrations:
    if "XResolution" not in page.tags or page.resolutionunit not in _RESOLUTION_UNITS:
        return {}
    return calibrate_resolution(page.resolution, _RESOLUTION_UNITS[page.resolutionunit])


def _find_ome_pixels(tiff: TiffFile, index: int) -> ElementTree.Element:
    elements = ElementTree.fromstring(tiff.ome_metadata or "").findall("{*}Image/{*}Pixels")
    return elements[index] if index < len(elements) else ElementTree.Element("Pixels")


def _parse_ome(pixels: ElementTree.Element, series: Any) -> Calibrations:
    first_plane = pixels.find("{*}Plane[@TheZ='0'][@TheT='0']")
    attributes = pixels.attrib | ({} if first_plane is None else first_plane.attrib)

    def parse_axis(size_name: str, offset_name: str, default_unit: str) -> AxisCalibration:
        size, offset = (float(attributes.get(name) or 0) for name in (size_name, offset_name))
        unit, offset_unit = (
            attributes.get(f"{name}Unit", default_unit) for name in (size_name, offset_name)
        )
        return AxisCalibration(size, unit).with_offset(offset, offset_unit)

    calibrations = {
        axis: parse_axis(f"PhysicalSize{axis}", f"Position{axis}", "µm") for axis in "ZYX"
    }
    calibrations["T"] = parse_axis("TimeIncrement", "DeltaT", "s")
    if not calibrations["T"].size and "T" in series.axes:  # tifffile derives it from each DeltaT.
        calibrations["T"] = _parse_vendor(series).get("T", calibrations["T"])
    return {axis: calibration for axis, calibration in calibrations.items() if calibration.size}


def _parse_imagej(metadata: dict[str, Any], page: Any) -> Calibrations:
    calibrations = {"T": AxisCalibration(metadata.get("finterval"), metadata.get("tunit", "s"))}
    if not {"unit", "spacing"} & metadata.keys():
        return calibrations
    sizes = [1 / resolution if resolution else 0 for resolution in page.resolution]
    sizes.append(abs(metadata.get("spacing", 1)))  # ImageJ omits a spacing of 1.
    for axis, size in zip("xyz", sizes, strict=True):
        unit = str(metadata.get(f"{axis}unit", metadata.get("unit", "")))
        offset = -metadata.get(f"{axis}origin", 0) * size  # The origin is in pixels.
        calibrations[axis.upper()] = AxisCalibration(size, unit, offset)
    return calibrations


def _parse_bioformats_info(info: str) -> list[str | None]:
    """Return the channel names in the metadata that Fiji keeps of an imported CZI file."""
    names = {int(number): name for number, name in _BIOFORMATS_CHANNEL.findall(str(info))}
    return [names.get(number) for number in range(1, len(names) + 1)]


def _parse_vendor(series: Any) -> Calibrations:
    """Return what tifffile has parsed from formats such as LSM, SVS, NDPI and QPTIFF."""
    units, offsets = series.coord_units, series.coord_offsets
    return {
        axis: AxisCalibration(abs(size), units[axis], offsets.get(axis))
        for axis, size in series.coord_scales.items()
        # Without a vendor's value, tifffile returns the baseline resolution in its unit.
        if axis in "TZYX" and units.get(axis) not in (None, "inch", "centimeter")
    }


def _parse_band_descriptions(text: str, band_count: int) -> list[str | None]:
    try:
        items = ElementTree.fromstring(text).findall("Item[@role='description']")
    except ElementTree.ParseError:  # GDAL ignores the tag too.
        return []
    descriptions = {item.get("sample"): item.text for item in items}
    return [descriptions.get(str(band)) for band in range(band_count)]
