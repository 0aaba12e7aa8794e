"""The Labels layer that shows one level of a hierarchy at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels

from napari_sna.hierarchy.api import Hierarchy
from napari_sna.layers.corrections import Correction
from napari_sna.layers.inputs import InputReference
from napari_sna.layers.levels import Levels
from napari_sna.layers.multiscale import to_layer_data
from napari_sna.layers.output import LayerSpec, build_layer_specs
from napari_sna.layers.record import LayerRecord, get_record, is_live
from napari_sna.layers.source import Layout, Source, get_placement

_OPACITY = 0.5


@build_layer_specs.register(Hierarchy)
def _build_region_specs(
    result: Hierarchy | Sequence[Hierarchy],
    source: Source | None,
    *,
    unique: bool = True,
    **options: Any,
) -> list[LayerSpec]:
    return [build_level_spec(result, Levels(result, unique=unique), source, **options)]


def build_level_spec(
    result: object,
    levels: Levels,
    source: Source | None,
    *,
    live: bool,
    level: int | None = None,
    measure: bool = True,
    layout: Layout | None = None,
) -> LayerSpec:
    first, has_frames = levels.frames[0], isinstance(result, Sequence)
    layout = layout or (source.layout if source else Layout(0 if has_frames else None))
    shape = list(first.shape)
    if layout.frame_axis is not None:
        shape.insert(layout.frame_axis, len(levels.frames))
    if source:
        source.check_shape(tuple(shape))
    record: LayerRecord = {
        "result": result,
        "parameters": first.parameters,
        "levels": levels,
        "level": levels.level if level is None else _validate_level(level, levels),
        "layout": layout,
    }
    style: dict[str, Any] = {"opacity": _OPACITY}
    if source:
        record["input"] = InputReference.from_source(source)
    elif set(first.spacing) != {1}:
        style["scale"] = list(first.spacing)
        if layout.frame_axis is not None:
            style["scale"].insert(layout.frame_axis, 1)
    attributes = {"features": levels.features(record["level"]) if measure else {}}
    data = _build_layer_data(record, editable=not live)
    return LayerSpec("regions", "labels", data, record, attributes, style)


def show_level(layer: Labels, level: int, *, measure: bool = True) -> None:
    """Show another level in a live layer.

    With ``measure=False`` the layer's features are left empty, which is much faster.
    """
    if not is_live(layer):
        raise ValueError(f"{layer.name!r} is not live, and changing its level would discard edits")
    record = get_record(layer).copy()  # A duplicate of the layer may share the record.
    record["level"] = _validate_level(level, record["levels"])
    layer.metadata["sna"] = record
    layer.data = _build_layer_data(record, editable=False)
    layer.editable = False
    if measure:
        layer.features = record["levels"].features(record["level"])
    elif not layer.features.empty:
        layer.features = {}


def show_correction(layer: Labels, correction: Correction) -> None:
    """Show `correction` in a live layer."""
    record, frames = get_record(layer), correction.frames
    result = frames if isinstance(record["result"], list) else frames[0]
    levels = Levels(result)
    layer.metadata["sna"] = record | LayerRecord(
        result=result, parameters=frames[0].parameters, levels=levels, correction=correction
    )
    show_level(layer, levels.level, measure=False)


def keep(viewer: ViewerModel, layer: Labels, level: int | None = None, **settings: Any) -> Labels:
    """Copy `level`, by default the one that `layer` shows, to a new editable layer.

    A blockwise result stays lazy, and is not editable. `settings` are passed to
    `viewer.add_labels`; passing ``features`` skips the measurement.
    """
    record = get_record(layer) | {"live": None}
    if level is not None:
        record["level"] = _validate_level(level, record["levels"])
    if "features" not in settings:
        settings["features"] = record["levels"].features(record["level"])
    defaults = {
        "name": f"{layer.name}, level {record['level']}",
        "opacity": layer.opacity,
        "colormap": layer.colormap.model_copy(),
        "metadata": {"sna": record},
        **get_placement(layer),
    }
    copy = viewer.add_labels(_build_layer_data(record, editable=True), **(defaults | settings))
    if record["levels"].is_lazy:
        copy.editable = False
    return copy


def _validate_level(level: int, levels: Levels) -> int:
    count = len(levels)
    if not -count <= level < count:
        raise ValueError(f"level must be in the range [{-count}, {count - 1}], got {level}")
    return level % count


def _build_layer_data(record: LayerRecord, *, editable: bool) -> Any:
    levels, level, layout = record["levels"], record["level"], record["layout"]
    if levels.is_lazy:
        return to_layer_data(list(map(layout.align_frames, levels.pyramid(level))))
    data = layout.align_frames(levels.labels(level))
    # Painting requires a writable array, neither lazy nor broadcast.
    return np.require(data, requirements=["C", "W"]) if editable else data
