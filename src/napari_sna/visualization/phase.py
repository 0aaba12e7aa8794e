"""Preview images of unwrapped phase and of DEMs."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_sna.visualization.colormaps import apply_colormap, rescale_to_uint8
from napari_sna.visualization.preview import extract_middle_plane
from napari_sna.visualization.terrain import render_shaded_relief

_MAX_SIDE, _GAP_WIDTH = 1024, 8
_COMPONENT_COLORS = ((70, 130, 200), (245, 150, 50), (80, 175, 90), (215, 70, 70), (155, 110, 195))
_UNRELIABLE_COLOR = (90, 90, 90)


def render_unwrap_preview(
    phase: ArrayLike, components: ArrayLike, *, frame_axis: int | None = None
) -> NDArray[np.uint8]:
    """Return panels of wrapped phase, unwrapped phase and connected components, as 8-bit RGB.

    A volume or a stack shows its middle plane. NaN is black, and component 0 is gray.
    """
    radians = extract_middle_plane(phase, frame_axis=frame_axis, max_side=_MAX_SIDE)
    labels = extract_middle_plane(components, frame_axis=frame_axis, max_side=_MAX_SIDE)
    finite = np.isfinite(radians)
    wrapped = (np.where(finite, radians / math.tau, 0) % 1 * 255).astype(np.uint8)
    color_indices = np.where(labels, (labels.astype(np.int64) - 1) % len(_COMPONENT_COLORS) + 1, 0)
    panels = [
        apply_colormap(wrapped, "twilight"),
        apply_colormap(rescale_to_uint8(radians, finite), "viridis"),
        np.array([_UNRELIABLE_COLOR, *_COMPONENT_COLORS], np.uint8).take(color_indices, axis=0),
    ]
    for panel in panels:
        panel[~finite] = 0
    gap = np.full((len(radians), _GAP_WIDTH, 3), 255, np.uint8)
    return np.hstack([panels[0], gap, panels[1], gap, panels[2]])


def render_dem_preview(heights: ArrayLike) -> NDArray[np.uint8]:
    """Return the middle plane of `heights` as 8-bit shaded relief. Non-finite values are black."""
    plane = extract_middle_plane(heights, max_side=_MAX_SIDE)
    relief = render_shaded_relief(np.where(np.isfinite(plane), plane, np.nan))
    return np.asarray(255 * relief, np.uint8)
