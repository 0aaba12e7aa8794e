"""Reading TIFF files: the choice of a series, and the roles of its axes and samples."""

import re
from dataclasses import replace
from typing import Any

from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffFile

from napari_sna._utils.arrays import is_lazy
from napari_sna._utils.errors import Option, OptionValueError
from napari_sna.io.formats.geotiff import find_georeference
from napari_sna.io.formats.nodata import find_valid_pixels, mask_pixels
from napari_sna.io.formats.tiff_metadata import read_calibrations, read_channel_names
from napari_sna.io.formats.tiff_pixels import (
    GDAL_NODATA_TAG,
    decode_colors,
    parse_nodata,
    read_series,
)
from napari_sna.io.formats.tiff_validation import TIFF_SIGNATURES, check_page, check_page_chain
from napari_sna.io.image_file import (
    ORIENTATION_TAG,
    ImageFile,
    apply_orientation,
    build_image_file,
    is_transposed,
    move_channels_last,
)
from napari_sna.io.interface import ReadRequest
from napari_sna.io.maps import is_color_image, split_into_bands, uses_palette_indices
from napari_sna.io.raster import Band

TIFF_SUFFIXES = (
    *(".tif", ".tiff", ".btf", ".tf2", ".tf8", ".ptif", ".ptiff", ".gtiff", ".lsm", ".stk"),
    *(".svs", ".ndpi", ".scn", ".bif", ".qptiff", ".qpi", ".flex", ".pcoraw", ".gel", ".eer"),
)
_ALPHA_SAMPLES = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_PAGE_SUBFILE_TYPE = 3  # In the SubfileType tag, which NewSubfileType has replaced.
_AUXILIARY_NAME = re.compile(r"(label|macro|overview|thumbnail)( image)?", re.IGNORECASE)


def is_tiff(request: ReadRequest) -> bool:
    return request.signature.startswith(TIFF_SIGNATURES)


def read_image(request: ReadRequest, *, masked: bool = True) -> ImageFile:
    """Read one series at full resolution, with the frame axis first and the channel axis last.

    If `masked`, return a masked array for a file with a GDAL no-data value or mask.
    """
    with TiffFile(request.path) as tiff:
        check_page_chain(request.path, tiff)
        index = _select_series(tiff, request.series)
        page, file_axes = tiff.series[index].keyframe, tiff.series[index].axes
        if _is_document_page(page) and "T" not in file_axes:
            file_axes = file_axes.replace("I", "T")
        values = read_series(request.path, tiff, index, request.lazy)
        data, axes = move_channels_last(values, file_axes)
        valid_mask = _read_valid_mask(request, tiff, page, data) if masked else None
        if _should_decode_colors(request, tiff, page):
            data = decode_colors(data, page)
        alpha = _has_alpha(tiff, page, file_axes)
        if alpha and data.shape[-1] not in (2, 4):  # `segment` takes alpha with gray or RGB only.
            data, is_opaque, alpha = data[..., :-1], data[..., -1:] > 0, False
            valid_mask = is_opaque if valid_mask is None else valid_mask & is_opaque
        calibrations, names = read_calibrations(tiff, index), read_channel_names(tiff, index)
        orientation = int(page.tags.valueof(ORIENTATION_TAG, 1))
    data = mask_pixels(data, valid_mask)
    georeference = find_georeference(request.path) if index == 0 else None
    if "YX" in axes and not georeference:  # A georeference describes the stored pixels.
        data = apply_orientation(data, orientation, axes.index("Y"))
        axes = axes.replace("YX", "XY") if is_transposed(orientation) else axes
    if georeference and file_axes == "YXS":  # GDAL numbers bands first, whatever their interleave.
        file_axes = "SYX"
    fields = {"channel_names": names, "georeference": georeference}
    return build_image_file(data, file_axes, axes, calibrations, alpha=alpha, **fields)


def list_bands(request: ReadRequest) -> list[Band]:
    with TiffFile(request.path) as tiff:
        check_page(request.path, tiff.pages.first)
        nodata = parse_nodata(tiff.pages.first.tags.valueof(GDAL_NODATA_TAG))
    image = read_image(request, masked=False)
    if is_color_image(image):  # Packed colors cannot be compared with `nodata`, so mask them first.
        image = read_image(replace(request, lazy=is_lazy(image.data)))
    return split_into_bands(image, request.path, nodata)


def list_series(request: ReadRequest) -> dict[int, str]:
    with TiffFile(request.path) as tiff:
        check_page_chain(request.path, tiff)
        if not (tiff.is_ome or _has_separate_images(tiff)):
            return {0: ""}
        scenes = {
            index: series
            for index, series in enumerate(tiff.series)
            if not (series.keyframe.is_mask or _AUXILIARY_NAME.fullmatch(series.name))
        }
        # Each file of a multi-file OME-TIFF data set also lists the images of the others.
        local = [i for i, s in scenes.items() if any(page and page.parent is tiff for page in s)]
        return {index: scenes[index].name for index in local or scenes} or {0: ""}


def _select_series(tiff: TiffFile, series: int | None) -> int:
    if not (count := len(tiff.series)):
        raise ValueError("the file contains no image")
    if series is not None:
        if not 0 <= series < count:
            raise ValueError(f"series must be in the range [0, {count - 1}], got {series}")
        return series
    if _has_separate_images(tiff):
        raise OptionValueError(
            t"the file has {count} separate images: select one with the {Option('series')} option"
        )
    return 0


def _has_separate_images(tiff: TiffFile) -> bool:
    """Smaller images after the first are taken for thumbnails and slide labels."""
    others = (other for other in tiff.series[1:] if not other.keyframe.is_mask)
    return any(s.size >= tiff.series[0].size or _is_document_page(s.keyframe) for s in others)


def _is_document_page(page: Any) -> bool:
    """Return whether the page is marked as one of a document. ITK marks a volume's slices so."""
    is_marked = page.is_multipage or page.tags.valueof("SubfileType") == _PAGE_SUBFILE_TYPE
    return bool(is_marked and not page.is_reduced and page.software != "InsightToolkit")


def _should_decode_colors(request: ReadRequest, tiff: TiffFile, page: Any) -> bool:
    # In microscopy, a lookup table affects only the display of measured intensities.
    if tiff.is_imagej or tiff.is_ome:
        return page.photometric not in (PHOTOMETRIC.PALETTE, PHOTOMETRIC.MINISWHITE)
    is_palette = page.photometric == PHOTOMETRIC.PALETTE
    return not (is_palette and uses_palette_indices(request.content, page.colormap.T))


def _has_alpha(tiff: TiffFile, page: Any, file_axes: str) -> bool:
    # By default, tifffile labels any array of four planes as RGBA.
    if (tiff.is_shaped and file_axes.endswith("SYX")) or "C" in file_axes:
        return False
    return bool(page.extrasamples) and page.extrasamples[-1] in _ALPHA_SAMPLES


def _read_valid_mask(request: ReadRequest, tiff: TiffFile, page: Any, data: Any) -> Any:
    """Return a one-channel mask of the valid pixels, or None if the file marks none as missing."""
    for index, series in enumerate(tiff.series):
        if series.keyframe.is_mask and series.shape == data.shape[:-1]:
            return read_series(request.path, tiff, index, is_lazy(data))[..., None] > 0
    return find_valid_pixels(request.path, data, parse_nodata(page.tags.valueof(GDAL_NODATA_TAG)))
