"""Pyramids of lazy arrays for multiscale layers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_sna._utils.pyramid import compute_pyramid_strides

# A level of up to this many pixels is cached, since each redraw of it would read the full image.
_MAX_CACHED_PIXELS = 2**24


def build_pyramid(
    array: Any, frame_axis: int | None, spacing: Sequence[float] | None = None
) -> list[Any]:
    """Return the levels of a Dask array, finest first. It is read once, to cache coarse levels."""
    import dask.array  # Slow to import, and seldom needed.

    spatial_axes = [axis for axis in range(array.ndim) if axis != frame_axis]
    sizes = None if spacing is None else list(spacing)
    if sizes is not None and frame_axis is not None:
        sizes.insert(frame_axis, 1.0)
    levels, previous, is_cached = [array], (1,) * array.ndim, False
    for strides in compute_pyramid_strides(array.shape, spatial_axes, sizes)[1:]:
        level = levels[-1][tuple(np.s_[:: a // b] for a, b in zip(strides, previous, strict=True))]
        if not is_cached and level.size <= _MAX_CACHED_PIXELS:
            chunks = tuple(1 if axis == frame_axis else "auto" for axis in range(array.ndim))
            # Copy each slice, since a view would keep its entire block in memory.
            values = level.map_blocks(np.array, dtype=level.dtype).compute()
            level, is_cached = dask.array.from_array(values, chunks, name=False), True
        levels.append(level)
        previous = strides
    return levels


def to_layer_data(levels: list[Any]) -> Any:
    """Return a pyramid in the form that napari accepts: the list, or its only level."""
    return levels if len(levels) > 1 else levels[0]


def load_coarsest_level(levels: list[Any]) -> Any:
    """Return a sample of the entire image, for estimating contrast limits."""
    return np.asarray(levels[-1])
