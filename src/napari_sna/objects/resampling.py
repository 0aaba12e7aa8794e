"""Resampling of (z, y, x) arrays between an image's grid and the network's."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray


def resample_volume(values: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """Interpolate uint8 or float32 values linearly, with antialiasing along axes that shrink."""
    if shape[0] < len(values):
        values = _resample_depth(values, shape[0])
    if shape[1:] != values.shape[1:]:
        values = np.stack([_resample_plane(plane, *shape[1:]) for plane in values])
    return values if shape[0] == len(values) else _resample_depth(values, shape[0])


def resample_adjacent_affinities(
    affinities: NDArray[np.uint8], axis: int, shape: tuple[int, ...]
) -> NDArray[np.uint8]:
    """Resample the affinities of adjacent pixels along `axis`.

    Where one new edge spans several old ones it takes their minimum, so that no boundary is lost.
    """
    side = affinities.shape[axis]
    if (step := side / shape[axis]) > 1:
        starts = (np.arange(shape[axis]) + 0.5) * step - 0.5
        first, last = np.rint(starts), np.rint(starts + step) - 1
        indices = (np.minimum(first + i, last).clip(0, side - 1) for i in range(math.ceil(step)))
        affinities = np.minimum.reduce([affinities.take(i.astype(np.intp), axis) for i in indices])
    return resample_volume(affinities, shape)


def _resample_depth(values: NDArray[Any], depth: int) -> NDArray[Any]:
    rows = values.reshape(len(values), -1)
    return _resample_plane(rows, depth, rows.shape[1]).reshape(depth, *values.shape[1:])


def _resample_plane(plane: NDArray[Any], height: int, width: int) -> NDArray[Any]:
    import PIL.Image  # Imported locally, which keeps `import napari_sna` fast.

    image = PIL.Image.fromarray(np.ascontiguousarray(plane))
    return np.asarray(image.resize((width, height), PIL.Image.Resampling.BILINEAR))
