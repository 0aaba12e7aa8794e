"""The part of a layer that is visible in the viewer."""

import itertools
import math

import numpy as np
from napari.components import ViewerModel

from napari_sna.layers.source import Source

_MAX_PREVIEW_PIXELS = 2048**2
_SLAB_DEPTH = 32  # Slices around the displayed slice of a volume, so that 3-D regions can form.


def visible_part(viewer: ViewerModel, source: Source) -> tuple[Source, bool]:
    """Return the visible part of `source`, and whether it was center-cropped to limit its size.

    It has the resolution of `source` at any zoom, so its result predicts that of the full image.
    """
    dims, camera = viewer.dims, viewer.scene.camera
    half_size = np.divide(viewer.canvas.viewbox_size(viewer.layers), 2 * camera.zoom)
    corners = np.tile(np.asarray(dims.point, float), (4, 1))
    signs = np.array(list(itertools.product((-1, 1), repeat=2)))
    corners[:, list(dims.displayed)[-2:]] = camera.center[-2:] + signs * half_size
    points = np.array([source.place_of(corner) for corner in corners])
    lows, highs = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    frames, spans = None, []
    for axis, (low, high) in enumerate(zip(lows, highs, strict=True)):
        if axis == source.layout.frame_axis:
            frame = int(np.clip(low, 0, source.shape[axis] - 1)) + (source.frames or [0])[0]
            frames = (frame, frame + 1)
            continue
        if dims.ndisplay == 3:
            low, high = 0, source.shape[axis]
        elif high - low < 1e-6:
            low, high = round(low - _SLAB_DEPTH / 2), round(low + _SLAB_DEPTH / 2)
        spans.append((max(math.floor(low), 0), min(math.ceil(high), source.shape[axis])))
    if any(start >= stop for start, stop in spans):
        raise ValueError(f"No part of {source.layer.name!r} is visible.")
    window = _crop_center(spans)
    return source.changed(frames=frames, window=window, blockwise=False), window != tuple(spans)


def _crop_center(spans: list[tuple[int, int]]) -> tuple[tuple[int, int], ...]:
    lengths = np.array([stop - start for start, stop in spans])
    side = int(lengths.max())
    while np.minimum(lengths, side).prod(dtype=float) > _MAX_PREVIEW_PIXELS:
        side -= max(side // 64, 1)
    pairs = zip(spans, np.maximum(lengths - side, 0).tolist(), strict=True)
    return tuple((start + cut // 2, stop - (cut - cut // 2)) for (start, stop), cut in pairs)
