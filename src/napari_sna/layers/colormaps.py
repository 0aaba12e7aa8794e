"""Colormaps for phase, heights and distances."""

import math
from typing import Any

from napari.utils.colormaps import Colormap, ensure_colormap

from napari_sna.visualization.colormaps import TERRAIN_COLORS

_MAX_OVERSHOOT = 0.2  # Radians by which resampled phase may exceed its 2 pi interval.

# NaN is black: if it were transparent, the layer below would appear to be part of this one.
UNWRAPPED = Colormap(ensure_colormap("viridis").colors, name="unwrapped", nan_color="black")
DISTANCE = Colormap(ensure_colormap("magma").colors, name="distance", nan_color="black")
TERRAIN = Colormap(TERRAIN_COLORS, name="terrain tints", nan_color="black")


def get_cyclic_style(low: float, high: float) -> dict[str, Any]:
    """Return layer keywords for wrapped phase, or {} if [low, high] is not about one cycle."""
    start = -math.pi if low < -_MAX_OVERSHOOT else 0.0
    stop = start + math.tau
    if low < start - _MAX_OVERSHOOT or high > stop + _MAX_OVERSHOOT or high - low < math.pi:
        return {}
    return {"colormap": "twilight", "contrast_limits": (start, stop)}
