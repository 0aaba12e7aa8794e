"""The layers involved in a correction: the regions, their input and their strokes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer

from napari_sna.correction.edits import Edits
from napari_sna.layers.calibration import compute_linear_matrix
from napari_sna.layers.corrections import Correction, History
from napari_sna.layers.record import LayerRecord, find_outputs, get_record, get_role
from napari_sna.layers.source import Source, get_placement, set_placement

_BRUSH_FRACTION = 1 / 100  # Of the image's longest side.


def get_correction(record: LayerRecord) -> Correction:
    """Return the correction in a regions layer's record, or one without edits."""
    frames = record["levels"].frames
    history = History([Edits() for _ in frames], [h.level for h in frames], [{} for _ in frames])
    return record.get("correction") or Correction(frames, frames, history)


def has_edits(record: LayerRecord) -> bool:
    return "correction" in record and any(record["correction"].history.edits)


def get_grid(regions: Labels) -> Source:
    """Return a regions layer as a source, which converts clicks to the pixels of its result."""
    channel_axis, frame_axis = get_record(regions)["layout"].layer_axes
    return Source(regions, channel_axis=channel_axis, frame_axis=frame_axis)


def find_input(layers: Iterable[Layer], record: LayerRecord) -> Source | None:
    """Return the input of a regions layer, or None if it is not among `layers`."""
    return record["input"].find_source(layers, record["slot"][1]) if "input" in record else None


def read_input_frame(source: Source | None, index: int) -> Any:
    """Return one frame of a `find_input` result."""
    if source is None or source.frame_axis is None:
        return source and source.read()
    frame = index + (source.frames or [0])[0]
    return source.changed(frames=(frame, frame + 1)).read().squeeze(source.frame_axis)


def find_strokes(layers: Iterable[Layer], regions: Labels) -> Labels | None:
    outputs = find_outputs(layers, regions)
    return next((layer for layer in outputs if get_role(layer) == "strokes"), None)


def read_strokes(strokes: Labels, record: LayerRecord) -> Any:
    """Return the strokes on each frame of the result in `record`, frames first."""
    layout, data = record["layout"], np.asarray(strokes.data)
    if layout.channel_axis is not None:
        data = data.max(axis=layout.channel_axis)
    first = _get_frame_range(record)[0]
    return layout.to_frames(data)[first : first + len(record["levels"].frames)]


def create_strokes(regions: Labels, edits: Sequence[Edits]) -> Labels:
    """Create the strokes layer of `regions`, without adding it to a viewer."""
    layer = _create_layer(regions.name, get_record(regions), get_placement(regions), edits)
    layer.metadata["sna"] = {"slot": ("strokes", regions.unique_id)}
    layer.brush_size = max(round(_BRUSH_FRACTION * max(layer.data.shape)), 1)
    return layer


def show_strokes(viewer: ViewerModel, regions: Labels, correction: Correction) -> Labels:
    """Add or update the strokes layer of `regions` with the strokes of `correction`."""
    if (layer := find_strokes(viewer.layers, regions)) is None:
        return viewer.add_layer(create_strokes(regions, correction.history.edits))
    layer.data = _render_strokes(get_record(regions), correction.history.edits)
    return layer


def align_strokes(strokes: Labels, regions: Labels) -> None:
    """Move `strokes` onto `regions`, whose transform may have changed."""
    set_placement(strokes, _shift_placement(get_placement(regions), get_record(regions)))


def find_or_add_strokes(viewer: ViewerModel, record: LayerRecord) -> Labels | None:
    """Return a layer with exactly the record's strokes, or None if the input was removed.

    A script reads this layer. If the strokes were since edited or deleted, a hidden one is added.
    """
    if (source := find_input(viewer.layers, record)) is None:
        return None
    edits = record["correction"].history.edits
    data = _render_strokes(record, edits)
    for layer in viewer.layers:
        is_paintable = isinstance(layer, Labels) and isinstance(layer.data, np.ndarray)
        if is_paintable and get_role(layer) != "regions" and np.array_equal(layer.data, data):
            return layer
    active = viewer.layers.selection.active
    layer = viewer.add_layer(_create_layer(source.layer.name, record, source.placement(), edits))
    layer.visible, viewer.layers.selection.active = False, active
    return layer


def _create_layer(
    name: str, record: LayerRecord, placement: Mapping[str, Any], edits: Sequence[Edits]
) -> Labels:
    name = f"{name.removesuffix(' regions')} strokes"
    placement = _shift_placement(placement, record)
    return Labels(_render_strokes(record, edits), name=name, opacity=1, **placement)


def _get_frame_range(record: LayerRecord) -> tuple[int, int]:
    frame_range = record["input"].frame_range if "input" in record else None
    return frame_range or (0, len(record["levels"].frames))


def _shift_placement(placement: Mapping[str, Any], record: LayerRecord) -> dict[str, Any]:
    """Convert the placement of a result to that of a layer with every frame of the input."""
    if (axis := record["layout"].layer_axes[1]) is None:
        return dict(placement)
    shift = _get_frame_range(record)[0] * compute_linear_matrix(placement)[:, axis]
    return {**placement, "translate": placement["translate"] - shift}


def _render_strokes(record: LayerRecord, edits: Sequence[Edits]) -> Any:
    """Return layer data with every frame of the input, as `Source.read_aligned` requires."""
    first, count = _get_frame_range(record)
    frames = np.zeros((count, *record["levels"].frames[0].shape), np.uint16)
    for frame, frame_edits in zip(frames[first:], edits, strict=False):
        frame.flat[frame_edits.stroke_indices] = frame_edits.stroke_labels
    return np.require(record["layout"].align_frames(frames), requirements=["C", "W"])
