"""Creating a live objects layer, and changing its filters and edits."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from napari.layers import Labels, Layer

from napari_sna.correction.edits import Pixel
from napari_sna.hierarchy.api import Hierarchy
from napari_sna.layers.objects.edits import FrameEditor
from napari_sna.layers.objects.frames import Patch
from napari_sna.layers.objects.levels import Filters, History, ObjectLevels
from napari_sna.layers.objects.measuring import prepare_measurement, to_layer_features
from napari_sna.layers.output import LayerSpec, build_layer_specs
from napari_sna.layers.record import LayerRecord, get_record, is_live
from napari_sna.layers.regions import build_level_spec, show_level
from napari_sna.layers.source import Source
from napari_sna.measurements.regions import Table
from napari_sna.objects.result import Objects

_OPACITY = 0.5


@build_layer_specs.register(list)
def _build_frame_specs(result: list[Any], source: Source | None, **options: Any) -> list[LayerSpec]:
    kind = Objects if result and isinstance(result[0], Objects) else Hierarchy
    return build_layer_specs.dispatch(kind)(result, source, **options)


@build_layer_specs.register(Objects)
def _build_object_specs(
    result: Objects | list[Objects],
    source: Source | None,
    *,
    measure: bool = True,
    seeded: bool = False,
    edits: History = (),
    min_size: int | None = 0,
    min_score: float = 0.0,
    exclude_border: bool = False,
    **options: Any,
) -> list[LayerSpec]:
    levels = ObjectLevels(result, is_seeded=seeded).replace_history(edits)
    levels = levels.replace_filters(Filters(min_size, min_score, exclude_border))
    spec = build_level_spec(result, levels, source, measure=False, **options)
    role = "cells" if seeded else "objects"
    if source and (channel := spec.record["parameters"].get("channel")) is not None:
        # A run on another channel must not replace this layer, nor inherit its edits.
        names = source.file_metadata.channel_names or ()
        is_named = channel < len(names) and names.count(names[channel]) == 1 and names[channel]
        role = f"{is_named or f'channel {channel}'} {role}"
    style = spec.style | {"opacity": _OPACITY}
    return [replace(spec, role=role, style=style, measure=_measure_features if measure else None)]


def is_objects_layer(layer: Layer) -> bool:
    """Return whether `layer` is live and shows `Objects`."""
    return is_live(layer) and isinstance(get_record(layer).get("levels"), ObjectLevels)


def get_object_levels(layer: Layer) -> ObjectLevels:
    if not (is_live(layer) and isinstance(levels := get_record(layer).get("levels"), ObjectLevels)):
        raise ValueError(f"{layer.name!r} is not a live layer of objects")
    return levels


def get_edits(layer: Labels) -> History:
    """Return the edits of an objects layer, for the option ``edits`` of `add`."""
    if not isinstance(levels := get_record(layer).get("levels"), ObjectLevels):
        raise ValueError(f"{layer.name!r} is not a layer of objects")
    return levels.history


def filter_objects(layer: Labels, **filters: Any) -> None:
    """Change `min_size`, `min_score` or `exclude_border`, as in `segment_objects`."""
    levels = get_object_levels(layer)
    _show_levels(layer, levels.replace_filters(replace(levels.filters, **filters)))


def merge_objects(layer: Labels, first: Pixel, second: Pixel) -> None:
    """Merge the objects at two pixels. With frames, a pixel includes its frame index."""
    add_patch(layer, prepare_edit(layer, FrameEditor.merge_objects, [first, second])())


def split_object(layer: Labels, pixel: Pixel) -> None:
    """Split the object at `pixel` along its strongest boundary."""
    add_patch(layer, prepare_edit(layer, FrameEditor.split_object, [pixel])())


def delete_object(layer: Labels, pixel: Pixel) -> None:
    """Delete the object at `pixel`."""
    add_patch(layer, prepare_edit(layer, FrameEditor.delete_object, [pixel])())


def undo_edit(layer: Labels) -> None:
    """Undo the last edit of a live objects layer."""
    if not (history := get_edits(layer)):
        raise ValueError("There is nothing to undo.")
    _show_levels(layer, get_object_levels(layer).replace_history(history[:-1]))


def add_patch(layer: Labels, patch: Patch | None) -> None:
    """Apply an edit. None reverts all edits, and can itself be undone."""
    levels = get_object_levels(layer)
    if patch is not None or levels.patches:
        _show_levels(layer, levels.replace_history((*levels.history, patch)))


def prepare_edit(
    layer: Labels, edit: Callable[..., Patch], pixels: Sequence[Pixel]
) -> Callable[[], Patch]:
    """Return a function that calls the `FrameEditor` method `edit`, and may run on any thread."""
    frame, axis = 0, get_record(layer)["layout"].frame_axis
    pixels = [tuple(pixel) for pixel in pixels]
    if axis is not None:
        if len({pixel[axis] for pixel in pixels}) > 1:
            raise ValueError("Frames are independent. Click two objects in the same frame.")
        frame, pixels = pixels[0][axis], [pixel[:axis] + pixel[axis + 1 :] for pixel in pixels]
    editor = FrameEditor(get_object_levels(layer), get_record(layer)["level"], frame)
    return lambda: edit(editor, *pixels)


def _show_levels(layer: Labels, levels: ObjectLevels) -> None:
    record = layer.metadata["sna"] = get_record(layer) | LayerRecord(levels=levels)
    show_level(layer, record["level"], measure=False)


def _measure_features(layers: Sequence[Layer], layer: Labels) -> Table:
    return to_layer_features(prepare_measurement(layers, layer)(None))
