"""The temporary layer that receives the brush strokes for an objects layer."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
from napari.layers import Labels

from napari_sna.layers.objects.display import get_object_levels
from napari_sna.layers.objects.edits import FrameEditor
from napari_sna.layers.objects.frames import Indices, Patch
from napari_sna.layers.record import get_record
from napari_sna.layers.source import get_placement
from napari_sna.layers.strokes import get_grid

_BRUSH_FRACTION = 1 / 8  # Of the diameter.


def create_brush_layer(objects: Labels) -> Labels:
    """Create an empty layer on the grid of `objects`, without adding it to a viewer."""
    data, placement = np.zeros(objects.data.shape, np.uint8), get_placement(objects)
    brush = Labels(data, name="brush", colormap={None: "yellow", 0: "transparent"}, **placement)
    brush.metadata["sna"] = {"slot": ("brush", objects.unique_id)}
    diameter = get_object_levels(objects).object_frames[0].objects.diameter
    brush.brush_size = max(round(_BRUSH_FRACTION * diameter), 2)
    return brush


def pop_stroke(brush: Labels, objects: Labels) -> tuple[int, Indices]:
    """Clear `brush`, and return the frame and the flat indices in it that were painted."""
    if not len(painted := np.flatnonzero(brush.data != 0)):
        raise ValueError("The stroke is outside the image.")
    np.put(brush.data, painted, 0)
    brush.refresh()
    coordinates = dict(enumerate(np.unravel_index(painted, brush.data.shape)))
    channel_axis, frame_axis = get_record(objects)["layout"].layer_axes
    frames = [0] if frame_axis is None else np.unique(coordinates[frame_axis]).tolist()
    if len(frames) > 1:
        raise ValueError("Frames are independent. Paint in one frame.")
    spatial = [x for axis, x in coordinates.items() if axis not in (channel_axis, frame_axis)]
    shape = get_object_levels(objects).frames[0].shape
    return frames[0], np.unique(np.ravel_multi_index(spatial, shape))


def prepare_stroke(
    objects: Labels, frame: int, stroke: Indices, start: Sequence[float] | None, *, erase: bool
) -> Callable[[], Patch]:
    """Like `prepare_edit`, for a `pop_stroke` result that began at the world position `start`."""
    record, pixel = get_record(objects), None
    editor = FrameEditor(get_object_levels(objects), record["level"], frame)
    if erase:
        return partial(editor.erase_stroke, stroke)
    if start is not None:
        with suppress(ValueError):  # The stroke may begin outside the image.
            index = enumerate(get_grid(objects).pixel_at(start))
            pixel = tuple(i for axis, i in index if axis != record["layout"].frame_axis)
    return partial(editor.paint_stroke, stroke, pixel)
