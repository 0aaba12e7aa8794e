"""Decoding the pixels of a TIFF series, in memory or by windows."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile

from napari_sna._utils.arrays import is_lazy
from napari_sna._utils.optional import import_optional
from napari_sna.blockwise.grid import Box
from napari_sna.io.formats.tiff_validation import check_series
from napari_sna.io.windows import Lazy, create_lazy_array, create_lazy_memmap, should_read_lazily

GDAL_NODATA_TAG = 42113

# tifffile warns about valid no-data values, which `_get_series` parses instead.
logging.getLogger("tifffile").addFilter(lambda record: "parsing GDAL_NODATA" not in str(record.msg))


class _ColorEncoding(NamedTuple):
    """The color tags of a page. Unlike the page, they can be pickled for a worker."""

    photometric: Any
    compression: Any
    bit_depth: int
    colormap: Any


def read_series(path: Path, tiff: TiffFile, index: int, lazy: Lazy) -> Any:
    """Return the stored values of a series at full resolution, as a NumPy or Dask array."""
    series = _get_series(tiff, index)
    check_series(path, series)
    shape, axes, dtype = series.shape, series.axes, series.dtype
    if not should_read_lazily(lazy, shape, axes, dtype):
        return series.asarray()
    if (offset := series.dataoffset) is not None and not series.is_multifile:
        memmap = np.memmap(path, dtype.newbyteorder(tiff.byteorder), "r", offset, shape)
        return create_lazy_memmap(path, memmap, axes)
    read_window = partial(_read_window, path.resolve(), index)
    with _open_as_zarr(series) as array:
        return create_lazy_array(path, read_window, shape, dtype, axes, array.chunks)


def parse_nodata(text: str | None) -> float:
    """Parse GDAL's no-data value, which may have a decimal comma. Return NaN if there is none."""
    return float((text or "").strip().replace(",", ".") or math.nan)


def decode_colors(data: Any, page: Any) -> Any:
    """Convert a NumPy or Dask array from the page's color space to grayscale or RGB."""
    encoding = _ColorEncoding(page.photometric, page.compression, page.bitspersample, page.colormap)
    if not is_lazy(data):
        return _decode_chunk(data, encoding)
    probe = np.zeros((1,) * (data.ndim - 1) + data.shape[-1:], data.dtype)
    if (decoded := _decode_chunk(probe, encoding)) is probe:
        return data
    decode = partial(_decode_chunk, encoding=encoding)
    return data.map_blocks(
        decode, chunks=(*data.chunks[:-1], decoded.shape[-1:]), dtype=decoded.dtype
    )


def _get_series(tiff: TiffFile, index: int) -> Any:
    """Return a series whose pages decode missing pixels as GDAL does."""
    series: Any = tiff.series[index]
    text = series.keyframe.tags.valueof(GDAL_NODATA_TAG)
    if text or series.keyframe.compression == COMPRESSION.LERC:
        for page in {id(page.keyframe): page.keyframe for page in series if page}.values():
            if text:
                # It fills omitted blocks. tifffile rejects values such as -FLT_MAX and "-9999.0".
                with suppress(ValueError, OverflowError), np.errstate(over="ignore"):
                    page.nodata = page.fillvalue = series.dtype.type(parse_nodata(text))
            if page.compression == COMPRESSION.LERC:
                page.decode = partial(_decode_lerc, page.decode, tiff.byteorder)
    return series


def _decode_lerc(
    decode: Callable[..., Any], byte_order: Any, data: Any, index: int, **options: Any
) -> Any:
    """Replace `TiffPage.decode`, which discards LERC's mask. libtiff stores NaN and alpha there."""
    _, position, shape = empty_segment = decode(None, index, **options)
    if data is None:
        return empty_segment
    values, masks = imagecodecs.lerc_decode(data, masks=True)
    values = values.view(values.dtype.newbyteorder(byte_order)).astype(values.dtype, copy=False)
    if masks is not None and values.dtype.kind == "f":
        values[~masks] = np.nan
    if masks is not None and masks.ndim == 3:  # Each sample has its own plane and mask.
        values = np.moveaxis(values, 0, -1)
    values = np.atleast_3d(values)
    if values.shape[-1] == shape[-1] - 1:
        alpha = np.full(values.shape[:2], 255) if masks is None else masks * 255
        values = np.dstack([values, alpha.astype(values.dtype)])
    if len(values) < shape[1]:  # A window reads the last strip at full size.
        values = np.pad(values, [(0, shape[1] - len(values)), (0, 0), (0, 0)])
    return values[None], position, (1, *values.shape)


@contextmanager
def _open_as_zarr(series: Any) -> Iterator[Any]:
    zarr = import_optional("zarr", "dask", "lazy reading of TIFF")
    with series.aszarr(level=0, fillvalue=series.keyframe.fillvalue) as store:
        yield zarr.open_array(store, mode="r")


def _read_window(path: Path, index: int, box: Box) -> NDArray[Any]:
    with TiffFile(path) as tiff, _open_as_zarr(_get_series(tiff, index)) as array:
        return np.asarray(array[box])


def _decode_chunk(data: NDArray[Any], encoding: _ColorEncoding) -> NDArray[Any]:
    photometric = encoding.photometric
    if photometric == PHOTOMETRIC.PALETTE:
        palette = encoding.colormap.T
        is_gray = (palette == palette[:, :1]).all()
        return np.asarray((palette[:, :1] if is_gray else palette).take(data[..., 0], axis=0))
    white = 2**encoding.bit_depth - 1 if data.dtype.kind in "bu" else 1
    if photometric == PHOTOMETRIC.MINISWHITE and data.dtype.kind in "bu":
        return np.concatenate([data[..., :1] ^ data.dtype.type(white), data[..., 1:]], axis=-1)
    if photometric == PHOTOMETRIC.SEPARATED and data.shape[-1] >= 4:  # CMYK
        inverse = 1 - data[..., :4].astype(np.float32) / white
        return np.concatenate([inverse[..., :3] * inverse[..., 3:], data[..., 4:5] > 0], axis=-1)
    is_jpeg = encoding.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)  # Decodes to RGB.
    if photometric == PHOTOMETRIC.CIELAB or (photometric == PHOTOMETRIC.YCBCR and not is_jpeg):
        raise ValueError(f"the color space {photometric.name} is not supported: save it as RGB")
    return data
