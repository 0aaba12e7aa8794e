"""Colormaps and contrast limits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# RGB in [0, 1], from the lowest height to the highest.
TERRAIN_COLORS = np.array(
    [(64, 120, 86), (132, 170, 104), (222, 208, 142), (186, 140, 96), (255, 252, 248)]
) / np.float32(255)

_SAMPLE_SIZE = 2**18
# Percentages clipped at each end: of heights or phase, where a few values may have cycle errors,
# and of a preview's channel.
_OUTLIER_PERCENT, _SATURATED_PERCENT = 0.02, 0.1


def apply_colormap(levels: NDArray[np.uint8], name: str) -> NDArray[np.uint8]:
    """Map `levels` to 8-bit RGB with a colormap from the catalog of `cmap`."""
    from cmap import Colormap  # Imported here because it takes 50 ms.

    table = np.rint(255 * Colormap(name).lut(256)[:, :3]).astype(np.uint8)
    return np.asarray(table.take(levels, axis=0))


def sample_evenly(values: NDArray[Any]) -> NDArray[Any]:
    """Return enough of `values` to estimate percentiles, at an odd stride to avoid aliasing."""
    return values.ravel()[:: values.size // _SAMPLE_SIZE | 1]


def estimate_contrast_limits(values: NDArray[Any]) -> tuple[float, float]:
    """Return (low, high), with low < high, from a random sample of the finite `values`."""
    if values.size > _SAMPLE_SIZE:
        values = values.flat[np.random.default_rng(0).integers(values.size, size=_SAMPLE_SIZE)]
    finite = values[np.isfinite(values)].astype(np.float64)
    percentiles = [_OUTLIER_PERCENT, 100 - _OUTLIER_PERCENT]
    low, high = np.percentile(finite, percentiles) if finite.size else (0, 0)
    return float(low), float(high if high > low else low + 1)


def rescale_to_uint8(values: NDArray[Any], mask: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Stretch the `values` inside `mask` to [0, 255], and set the others to 0."""
    valid = values[mask].astype(np.float64)
    levels = np.zeros(values.shape, np.uint8)
    if valid.size:
        percentiles = [_SATURATED_PERCENT, 100 - _SATURATED_PERCENT]
        low, high = np.percentile(sample_evenly(valid), percentiles)
        if low == high:
            low, high = valid.min(), valid.max()
        levels[mask] = np.rint((valid.clip(low, high) - low) * (255 / ((high - low) or 1)))
    return levels
