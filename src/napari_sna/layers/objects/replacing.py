"""Replacing the result of an objects layer without losing its edits."""

from collections.abc import Sequence
from dataclasses import replace

from napari.layers import Layer

from napari_sna.layers.objects.display import get_object_levels, is_objects_layer
from napari_sna.layers.objects.edits import transfer_edits
from napari_sna.layers.objects.levels import ObjectLevels
from napari_sna.layers.output import LayerSpec
from napari_sna.layers.record import LayerRecord, find_live_outputs, get_record
from napari_sna.layers.source import Source
from napari_sna.layers.strokes import find_input


def carry_over_edits(layers: Sequence[Layer], spec: LayerSpec, source: Source) -> LayerSpec:
    """Return `spec` with the edits of the live layer that it will replace.

    That may be a reopened layer of the same pixels. One whose edits are for other pixels of the
    input is unlinked from it, so that it is not replaced.
    """
    levels, old = spec.record["levels"], find_live_outputs(layers, source.layer).get(spec.role)
    assert isinstance(levels, ObjectLevels)
    if old is None:
        old = next((x for x in layers if _is_reopened_result(x, layers, spec, source)), None)
    if old is None or not is_objects_layer(old):
        return spec
    record, history = get_record(old), get_object_levels(old).history
    is_replaced = not history or _has_same_pixels(record, spec.record)
    slot = (spec.role, source.layer.unique_id if is_replaced else None)
    old.metadata["sna"] = record | LayerRecord(slot=slot)
    if not (history and is_replaced):
        return spec
    levels = transfer_edits(history, levels)
    data = spec.record["layout"].align_frames(levels.labels(spec.record["level"]))
    return replace(spec, data=data, record=spec.record | LayerRecord(levels=levels))


def _has_same_pixels(first: LayerRecord, second: LayerRecord) -> bool:
    old, new = first["input"], second["input"]
    return (old.shape, old.selection) == (new.shape, new.selection)


def _is_reopened_result(
    layer: Layer, layers: Sequence[Layer], spec: LayerSpec, source: Source
) -> bool:
    record = get_record(layer)
    if not is_objects_layer(layer) or record["slot"][1] is not None:
        return False
    found = find_input(layers, record)
    return bool(
        found is not None
        and found.layer is source.layer
        and _has_same_pixels(record, spec.record)
        and record["parameters"].get("channel") == spec.record["parameters"].get("channel")
        and get_object_levels(layer).is_seeded == getattr(spec.record["levels"], "is_seeded", None)
    )
