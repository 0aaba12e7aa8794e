"""Windowed I/O: files as Dask arrays, and Dask arrays as strips of rows.

An `axes` argument has one letter for each axis, with tifffile's meanings.
"""

import itertools
import math
import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from napari_sna._utils.arrays import is_lazy
from napari_sna._utils.memory import check_available_memory
from napari_sna._utils.optional import import_optional
from napari_sna.blockwise.grid import Box, choose_block_size, get_box_shape
from napari_sna.inputs.image import MAX_PIXELS
from napari_sna.io.raster import wrap_read_errors

CHANNEL_AXES = "CES"  # Channel, wavelength and sample.
TILE_SIZE = 512  # For TIFF files that are written from a Dask array.
_MAX_STRIP_BYTES = 2**28
_MAX_WINDOWS = 2**18  # 2**40 pixels in 2-D. A larger task graph would need gigabytes.
_MEMORY_ADVICE = "segment and unwrap can read tiled TIFF, Zarr and raw files lazily"


class Size(NamedTuple):
    """The size of an image according to its header, known before any pixel is read."""

    pixels: int  # Per frame.
    frames: int
    n_bytes: int


Lazy = bool | Callable[[Size], bool]
_WindowReader = Callable[[Box], NDArray[Any]]


def should_read_lazily(lazy: Lazy, shape: Sequence[int], axes: str, dtype: DTypeLike) -> bool:
    """Evaluate `lazy`. Raise if the array is empty, or is not lazy and does not fit in memory."""
    if min(shape, default=0) < 1:
        raise ValueError(f"the image must not be empty, got shape {tuple(shape)}")
    frame_count = math.prod(size for size, axis in zip(shape, axes, strict=True) if axis == "T")
    pixel_count = math.prod(_get_spatial_shape(shape, axes))
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    if lazy(Size(pixel_count, frame_count, n_bytes)) if callable(lazy) else lazy:
        return True
    if pixel_count > MAX_PIXELS:
        raise ValueError(f"the image has {pixel_count:,} pixels, but the in-memory limit is 2**30")
    check_available_memory(n_bytes, f"an array of shape {tuple(shape)}", _MEMORY_ADVICE)
    return False


def infer_axes(shape: Sequence[int]) -> str:
    """Guess the letters of unnamed axes. They affect only chunking and size checks."""
    return "".join("C" if size <= 4 and len(shape) > 2 else "Q" for size in shape)


def to_numpy_or_dask(values: Any) -> Any:
    """Convert a Dask or Zarr array to a Dask array, and anything else to a NumPy array."""
    if not is_lazy(values):
        return np.asarray(values)
    dask_array = import_optional("dask.array.core", "dask", "a Zarr array")
    if hasattr(values, "dask"):
        from napari_sna.blockwise.tasks import to_graph_array  # It imports Dask.

        return to_graph_array(values)
    return dask_array.asarray(values)


def create_lazy_array(
    path: Path,
    read_window: _WindowReader,
    shape: Sequence[int],
    dtype: DTypeLike,
    axes: str,
    tile_shape: Sequence[int] | None = None,
) -> Any:
    """Return a Dask array whose chunks are ``read_window(box)``.

    `read_window` is pickled for workers, so it must open the file itself. `tile_shape` is the
    smallest region that the format can decode.
    """
    dask_array = import_optional("dask.array", "dask", "lazy reading")
    if dask_array.Array is not dask_array.core.Array:  # Expressions lack moveaxis and masks.
        raise ValueError("lazy reading requires Dask's experimental array.query-planning to be off")
    chunk_shape = choose_chunk_shape(shape, axes, tile_shape or [1] * len(shape))
    size_pairs = list(zip(shape, chunk_shape, strict=True))
    chunk_counts = [-(-size // chunk_size) for size, chunk_size in size_pairs]
    if math.prod(chunk_counts) > _MAX_WINDOWS:
        raise ValueError(f"shape {tuple(shape)} needs more windows than the limit of 2**18")
    n_bytes = math.prod(chunk_shape) * np.dtype(dtype).itemsize
    check_available_memory(
        n_bytes, f"a window of shape {tuple(chunk_shape)}", "save the file with smaller tiles"
    )
    axis_slices = [
        tuple(slice(start, min(start + chunk_size, size)) for start in range(0, size, chunk_size))
        for size, chunk_size in size_pairs
    ]
    name, native_dtype = f"sna-read-{uuid.uuid4().hex}", np.dtype(dtype).newbyteorder("=")
    graph = {
        (name, *index): (partial(_read_chunk, path, read_window, box, native_dtype),)
        for index, box in zip(
            np.ndindex(*chunk_counts), itertools.product(*axis_slices), strict=True
        )
    }
    chunks = tuple(map(get_box_shape, axis_slices))
    return dask_array.Array(graph, name, chunks, meta=np.empty((0,) * len(shape), native_dtype))


def create_lazy_memmap(path: Path, memmap: np.memmap[Any, Any], axes: str) -> Any:
    """Wrap `memmap` in a Dask array. Workers map the file again instead of receiving a copy."""
    order = "C" if memmap.flags.c_contiguous else "F"
    arguments = (path.resolve(), memmap.dtype, "r", memmap.offset, memmap.shape, order)
    read_window = partial(_read_memmap_window, arguments)
    return create_lazy_array(path, read_window, memmap.shape, memmap.dtype, axes)


def iter_row_strips(array: Any) -> Iterator[tuple[int, int, NDArray[Any]]]:
    """Compute a Dask array in C order, and yield (plane index, first row, strip of rows).

    The height of each strip is a multiple of `TILE_SIZE`, except for the last of a plane.
    """
    scheduler = import_optional("dask.threaded", "dask", "a Dask array").get
    array = array[(None,) * (3 - array.ndim)]
    *outer_shape, depth, height, width = array.shape
    max_rows = max(_MAX_STRIP_BYTES // (width * array.itemsize), 1)
    plane_count = min(max(max_rows // height, 1), array.chunksize[-3])
    tile_count = max(min(max_rows, array.chunksize[-2]) // TILE_SIZE, 1)
    row_count = height if max_rows >= height else tile_count * TILE_SIZE
    for volume_number, index in enumerate(np.ndindex(*outer_shape)):
        for z, y in itertools.product(range(0, depth, plane_count), range(0, height, row_count)):
            slab = array[*index, z : z + plane_count, y : y + row_count]
            values = np.empty(slab.shape, slab.dtype)
            # Unlike `compute`, `store` does not hold both the chunks and their concatenation.
            slab.store(values, lock=False, scheduler=scheduler)
            for plane_index, strip in enumerate(values, volume_number * depth + z):
                yield plane_index, y, strip


def choose_chunk_shape(shape: Sequence[int], axes: str, tile_shape: Sequence[int]) -> list[int]:
    """Return the shape of a processing block, adjusted for file tiles or strips that exceed it."""
    channel_count = math.prod(n for n, a in zip(shape, axes, strict=True) if a in CHANNEL_AXES)
    block_size = choose_block_size(_get_spatial_shape(shape, axes), channel_count)
    chunk_shape = [
        size if axis in CHANNEL_AXES else 1 if axis == "T" else min(max(block_size, tile), size)
        for size, axis, tile in zip(shape, axes, tile_shape, strict=True)
    ]
    max_pixels = math.prod(min(size, block_size) for size in _get_spatial_shape(chunk_shape, axes))
    for index, axis in enumerate(axes):
        while (
            axis not in CHANNEL_AXES
            and math.prod(_get_spatial_shape(chunk_shape, axes)) > max_pixels
            and chunk_shape[index] >= 2 * tile_shape[index]
        ):
            chunk_shape[index] //= 2
    return chunk_shape


def _get_spatial_shape(shape: Sequence[int], axes: str) -> tuple[int, ...]:
    return tuple(n for n, axis in zip(shape, axes, strict=True) if axis not in CHANNEL_AXES + "T")


def _read_chunk(path: Path, read_window: _WindowReader, box: Box, dtype: Any) -> NDArray[Any]:
    with wrap_read_errors(path):
        return np.asarray(read_window(box), dtype)


def _read_memmap_window(memmap_arguments: tuple[Any, ...], box: Box) -> NDArray[Any]:
    return np.array(np.memmap(*memmap_arguments)[box])
