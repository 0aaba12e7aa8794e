"""Conversion of lazy and masked arrays, and masks of valid pixels."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

ValidMask = NDArray[np.bool_] | None  # None if all pixels are valid


def load_array(source: Any) -> NDArray[Any]:
    """Load `source` into an ndarray, or into a MaskedArray if it is masked."""
    # Dask's compute() keeps the mask of a masked array, and np.asarray() drops it.
    array = source.compute() if hasattr(source, "compute") else source
    return np.asanyarray(array) if np.ma.isMaskedArray(array) else np.asarray(array)


def to_bool_mask(mask: NDArray[Any]) -> NDArray[np.bool_]:
    """Convert a mask of any dtype to bool. Zero, NaN and masked elements become False."""
    filled = np.ma.filled(mask, 0)
    if filled.dtype == np.bool_:
        # Pillow's boolean arrays store True as 255, and C++ requires 1.
        raw_bytes = filled.view(np.uint8)
        return np.asarray(filled if raw_bytes.max() <= 1 else raw_bytes != 0)
    return np.asarray((np.nan_to_num(filled) if filled.dtype.kind == "f" else filled) != 0)


def intersect_masks(first: ValidMask, second: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return second if first is None else first & second


def compute_value_range(values: NDArray[Any], valid: ValidMask) -> tuple[Any, Any]:
    """Return the minimum and maximum of the valid pixels, or zeros if none. NaN propagates."""
    if valid is None:
        return values.min(), values.max()
    if not valid.any():
        return values.dtype.type(0), values.dtype.type(0)
    channels = (values[..., channel][valid] for channel in range(values.shape[-1]))
    ranges = np.array([(channel.min(), channel.max()) for channel in channels])
    return ranges.min(), ranges.max()


def to_array_like(image: Any) -> Any:
    """Return an object that has a shape and supports slicing, without loading a lazy array."""
    if isinstance(image, Sequence) and hasattr(image, "shapes"):
        return image[0]  # napari's multiscale data, which NumPy would read at its coarsest level
    if hasattr(image, "shape"):
        return image
    array = np.asanyarray(image)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"expected an array of numbers, got {type(image).__name__}")
    return array


def is_lazy(array: Any) -> bool:
    """Return whether `array` is a Dask or Zarr array."""
    return type(array).__module__.partition(".")[0] in ("dask", "zarr")


def get_block_source(image: Any) -> Any:
    """Return the array to read blocks from: `image`, or the Dask array inside an xarray object."""
    array = to_array_like(image)
    if type(array).__module__.startswith("xarray.") and array.chunks is not None:
        array = array.data
    if is_lazy(array) and any(map(math.isnan, array.shape)):
        raise ValueError(f"a Dask array has shape {array.shape}: call its compute_chunk_sizes()")
    return array
