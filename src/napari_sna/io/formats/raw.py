"""Headerless rasters in row-major order."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna._utils.errors import Option, OptionValueError
from napari_sna._utils.validation import validate_integer
from napari_sna.io.interface import ReadRequest
from napari_sna.io.raster import Band, EncodedRaster, Raster
from napari_sna.io.windows import create_lazy_memmap, should_read_lazily

_DTYPES_BY_ITEMSIZE = {1: "u1", 2: "i2", 4: "f4"}
_SAMPLE_COUNT = 1000
_MAX_MAGNITUDE = 1e20  # No measurement is larger than this, or smaller than its reciprocal.


def has_layout_options(request: ReadRequest) -> bool:
    return request.width is not None and request.dtype is not None


def list_bands(request: ReadRequest) -> list[Band]:
    return [Band(lambda: EncodedRaster(read_raw(request)))]


def read_raw(request: ReadRequest) -> Raster:
    """Read rows of `request.width` values of `request.dtype`, up to the end of the file."""
    width = validate_integer("width", request.width, minimum=1)
    path, dtype = request.path, np.dtype(request.dtype)
    if dtype.kind not in "iufc":
        raise ValueError(f"dtype must be numeric, such as float32 or >c8, got {request.dtype}")
    size = path.stat().st_size
    row_count, remainder = divmod(size, width * dtype.itemsize)
    if remainder:
        raise ValueError(
            f"the file size, {size:,} bytes, is not a multiple of {width:,} {dtype.name} values: "
            "the file is truncated, or width or dtype is wrong"
        )
    is_windowed = should_read_lazily(request.lazy, (row_count, width), "YX", dtype)
    memmap = np.memmap(path, dtype, "r", shape=(row_count, width))
    if is_byte_swapped(memmap):
        raise OptionValueError(
            t"the values are implausible as {dtype.str}, but plausible in the other byte order: "
            t"set {Option('dtype')} to '{dtype.newbyteorder().str}'"
        )
    if is_windowed:
        data = create_lazy_memmap(path, memmap, "YX")
    else:
        data = np.fromfile(path, dtype).reshape(row_count, width)
    return Raster(data, files=(path,), byte_order=">" if dtype.str[0] == ">" else "<")


def read_on_reference_grid(request: ReadRequest) -> Raster:
    """Read a file with the shape of `request.like`. Its size implies uint8, int16 or float32."""
    if (like := request.like) is None:
        raise OptionValueError(
            t"the file has no header, and no .par file in its directory matches its size: "
            t"pass {Option('width')} and {Option('dtype')}"
        )
    size = request.path.stat().st_size
    itemsize, remainder = divmod(size, like.data.size)
    if remainder or itemsize not in _DTYPES_BY_ITEMSIZE or like.data.ndim != 2:
        raise ValueError(
            f"a headerless file must have 1, 2 or 4 bytes per pixel of the shape "
            f"{like.data.shape}, got {size:,} bytes"
        )
    dtype = np.dtype(like.byte_order + _DTYPES_BY_ITEMSIZE[itemsize])
    if is_byte_swapped(np.memmap(request.path, dtype, "r")):
        dtype = dtype.newbyteorder()
    return read_raw(replace(request, width=like.data.shape[1], dtype=dtype))


def is_byte_swapped(values: NDArray[Any]) -> bool:
    """Guess whether floats have the wrong byte order, which randomizes their exponents."""
    if values.dtype.kind not in "fc":
        return False
    with np.errstate(all="ignore"):
        # Count unique values, because a frequent no-data value such as -3e38 is also an outlier.
        sample = np.unique(values.ravel()[:: values.size // _SAMPLE_COUNT | 1].real)
        outlier_count, swapped_outlier_count = (
            np.count_nonzero((x > 0) & (x < 1 / _MAX_MAGNITUDE) | (x > _MAX_MAGNITUDE))
            for x in (np.abs(sample), np.abs(sample.byteswap()))
        )
    return bool(outlier_count > 10 * swapped_outlier_count + 3)
