"""Saving a regions layer as a ``.sna`` file, and reopening it as it was.

This module defines the viewer's part of format 2. Its keys, and those of `serialization`, must not
change.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer
from napari.utils.colormaps import CyclicLabelColormap

from napari_sna._utils.files import PathLike
from napari_sna.correction.edits import Edits
from napari_sna.hierarchy.api import Hierarchy, to_archive
from napari_sna.hierarchy.serialization import Document, read_document, write_document
from napari_sna.layers import serialization
from napari_sna.layers.calibration import get_file_metadata
from napari_sna.layers.features import MAX_MEASURED_REGIONS, get_annotations, set_features
from napari_sna.layers.inputs import InputReference
from napari_sna.layers.levels import Levels
from napari_sna.layers.objects.levels import ObjectLevels
from napari_sna.layers.objects.serialization import (
    decode_objects,
    encode_objects,
    iterate_shown_frames,
)
from napari_sna.layers.output import LayerSpec, build_layer_specs, create_layer
from napari_sna.layers.painting import apply_painting
from napari_sna.layers.record import LayerRecord, find_layer, get_record
from napari_sna.layers.source import Layout
from napari_sna.layers.strokes import (
    create_strokes,
    find_input,
    find_strokes,
    get_correction,
    read_strokes,
)

_TRANSFORM_NAMES = ("scale", "translate", "rotate", "shear", "affine")


def save_hierarchy(
    viewer: ViewerModel, layer: Labels, path: PathLike, *, overwrite: bool = False
) -> None:
    """Write a regions layer as a ``.sna`` file, for `open_hierarchy` and `napari_sna.load`.

    The file holds every level of every frame, the displayed level, the layer's transform and units,
    and any painting, clicks and strokes.
    """
    data, attributes, _ = layer.as_layer_data_tuple()
    write_regions(path, data, attributes, viewer.layers, overwrite=overwrite)


def open_hierarchy(viewer: ViewerModel, path: PathLike) -> list[Layer]:
    """Add the regions in a ``.sna`` file to the viewer, followed by their strokes, if any.

    The regions are live, unless they were painted on.
    """
    return [viewer.add_layer(layer) for layer in read_regions(path)]


def write_regions(
    path: PathLike,
    data: Any,
    attributes: Mapping[str, Any],
    layers: Sequence[Layer],
    *,
    overwrite: bool,
) -> None:
    """Write a layer's data and attributes. `layers` may include its input and its strokes."""
    record: LayerRecord = attributes["metadata"].get("sna", {})
    role, input_id = record.get("slot", (None, None))
    if role in ("strokes", "brush") and (regions := find_layer(layers, input_id)) is not None:
        data, attributes = regions.as_layer_data_tuple()[:2]
        record = get_record(regions)
    if "levels" not in record:
        raise ValueError(f"{attributes['name']!r} does not show the regions of a hierarchy")
    source = find_input(layers, record)
    record = apply_painting(record, data, source)
    levels, arrays = record["levels"], dict[str, Any]()
    state = {
        "level": record["level"],
        "result_levels": [frame.level for frame in levels.frames],
        "layout": asdict(record["layout"]),
        "is_painted": record.get("is_painted", False),
        "attributes": _serialize_attributes(attributes, arrays),
        "annotations": _serialize_annotations(attributes["features"], levels),
        "input": asdict(record["input"]) if "input" in record else None,
        "file_metadata": serialization.encode_metadata(get_file_metadata(attributes["metadata"])),
    }
    originals: list[Hierarchy] = []
    if isinstance(levels, ObjectLevels):
        state["objects"], originals = encode_objects(levels, arrays), levels.frames
        frames = list(map(to_archive, iterate_shown_frames(levels, record["level"], source)))
    else:
        if not state["is_painted"]:
            state["correction"] = _serialize_correction(record, layers, arrays, originals)
        pairs = zip(levels.frames, levels.own_levels(record["level"]), strict=True)
        frames = [to_archive(replace(frame, level=level)) for frame, level in pairs]
    has_frames = record["layout"].frame_axis is not None
    document = Document(frames, has_frames, state, arrays, list(map(to_archive, originals)))
    write_document(path, document, overwrite=overwrite)


def read_regions(path: PathLike) -> list[Layer]:
    """Return the layers of `open_hierarchy`."""
    document = read_document(path)
    try:
        return _create_layers(document, Path(path).stem)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"the layer state in {path} is corrupt: {error!r}") from error


def _serialize_attributes(attributes: Mapping[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
    if isinstance(colormap := attributes["colormap"], CyclicLabelColormap):
        arrays["colors"] = np.asarray(colormap.colors)
    return {
        **{name: np.asarray(attributes[name], float).tolist() for name in _TRANSFORM_NAMES},
        **{name: list(map(str, attributes[name])) for name in ("units", "axis_labels")},
        "opacity": float(attributes["opacity"]),
        "blending": str(attributes["blending"]),
    }


def _serialize_annotations(features: Any, levels: Levels) -> Any:
    """Return the user's columns as JSON values. Any other value, such as a date, becomes text.

    All columns of objects are saved, since their intensities cannot be derived from the file.
    """
    annotations = get_annotations(features, include_measured=isinstance(levels, ObjectLevels))
    columns = {name: column.tolist() for name, column in annotations.items()}
    return json.loads(json.dumps(columns, default=str))


def _parse_attributes(document: Document) -> dict[str, Any]:
    saved = document.viewer_state["attributes"]
    attributes = {name: np.array(saved[name], float) for name in _TRANSFORM_NAMES}
    others = {name: saved[name] for name in ("units", "axis_labels", "opacity", "blending")}
    if (colors := document.viewer_arrays.get("colors")) is not None:
        others["colormap"] = CyclicLabelColormap(colors=colors)
    return attributes | others


def _serialize_correction(
    record: LayerRecord, layers: Iterable[Layer], arrays: dict[str, Any], originals: list[Hierarchy]
) -> dict[str, Any] | None:
    correction, regions = get_correction(record), find_layer(layers, record.get("live"))
    latest = correction.history  # The strokes layer may be ahead of the correction.
    if regions is not None and (strokes := find_strokes(layers, regions)) is not None:
        latest = correction.record_strokes(read_strokes(strokes, record))
    if "correction" not in record and latest is correction.history:
        return None
    return serialization.encode_correction(correction, latest.edits, arrays, originals)


def _create_layers(document: Document, name: str) -> list[Layer]:
    frames = [Hierarchy(**vars(archive)) for archive in document.frames]
    if not (state := document.viewer_state):
        spec = _build_spec(frames, document, live=True)
        spec.style["name"] = name
        return [create_layer(spec, None, live=True)]

    is_painted = bool(state["is_painted"])
    options = {"level": state["level"], "layout": Layout(**state["layout"])}
    if "objects" in state:
        results, object_options = decode_objects(state["objects"], document)
        result = results if document.has_frames else results[0]
        (spec,) = build_layer_specs(result, None, live=True, **options, **object_options)
    else:
        pairs = zip(frames, state["result_levels"], strict=True)
        frames = [replace(frame, level=range(len(frame))[level]) for frame, level in pairs]
        spec = _build_spec(frames, document, live=not is_painted, unique=not is_painted, **options)
    spec.style.update(_parse_attributes(document), name=name)
    spec.record["is_painted"] = is_painted
    spec.record["file_metadata"] = serialization.decode_metadata(state["file_metadata"])
    if state["input"] is not None:
        spec.record["input"] = InputReference(**state["input"])
    strokes: list[Edits] = []
    if state.get("correction") is not None:
        spec.record["correction"], strokes = serialization.decode_correction(
            state["correction"], frames, document
        )
    regions = create_layer(spec, None, live=not is_painted)
    if state["annotations"]:
        set_features(regions, regions.features, state["annotations"])
    has_strokes = any(len(edits.stroke_indices) for edits in strokes)
    return [regions, create_strokes(regions, strokes)] if has_strokes else [regions]


def _build_spec(frames: list[Hierarchy], document: Document, **options: Any) -> LayerSpec:
    result = frames if document.has_frames else frames[0]
    levels = Levels(result)
    count = levels.n_regions[options.get("level", levels.level)]
    (spec,) = build_layer_specs(result, None, measure=count <= MAX_MEASURED_REGIONS, **options)
    return spec
