"""Adding results to the viewer. Each result type registers with `build_layer_specs`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import singledispatch
from typing import Any

from napari.components import ViewerModel
from napari.layers import Layer

from napari_sna._utils.arrays import is_lazy
from napari_sna.color.result import Classes
from napari_sna.layers.record import LayerRecord, find_outputs, get_role, is_live
from napari_sna.layers.source import Source, set_placement
from napari_sna.unwrapping.result import Unwrapped


@dataclass(frozen=True)
class LayerSpec:
    """The description of one layer of a result. The dicts hold napari layer keywords."""

    role: str  # The suffix of the layer's name. It identifies the layer that a rerun updates.
    layer_type: str
    data: Any
    record: LayerRecord
    attributes: dict[str, Any]  # These depend on the data, so a rerun sets them again.
    style: dict[str, Any]  # Initial values only, so a rerun keeps the user's changes.
    placement: dict[str, Any] = field(default_factory=dict)  # Empty to use that of the input.
    below_roles: tuple[str, ...] = ()  # Other outputs of the input that must stay above this one.
    input_style: dict[str, Any] = field(default_factory=dict)  # Set on an input that is gray.
    # Returns features that depend on the viewer's other layers. Only `add` calls it.
    measure: Callable[[Sequence[Layer], Layer], Any] | None = None


@singledispatch
def build_layer_specs(
    result: object, source: Source | None, *, live: bool, **options: Any
) -> list[LayerSpec]:
    """Return the specs of the layers that show `result`. This may run off the GUI thread."""
    raise TypeError(f"cannot create layers from {type(result).__name__}")


def add(
    viewer: ViewerModel,
    result: object,
    *,
    like: Layer | Source | None = None,
    live: bool = False,
    **options: Any,
) -> list[Layer]:
    """Add a result to the viewer, and return its layers.

    Parameters
    ----------
    viewer
        The napari viewer.
    result
        `Objects`, a `Hierarchy`, a list with one per frame, an `Unwrapped`, `Classes`, a 2-D array
        of heights, a distance map, or a dict of distance maps by kind.
    like
        The input. The layers copy its scale, translation, rotation, shear, affine and units.
    live
        Whether the widgets control the layers: the level slider updates them, and the next live
        result of the same input replaces their data. Live layers are therefore not editable.
    **options
        For a hierarchy or an `Unwrapped`, ``level`` (by default the result) and ``measure`` (False
        leaves ``layer.features`` empty). For heights, ``exaggeration`` and ``n_vertices`` of the
        surface (0 for none), and ``tie_points`` to mark. For a distance map, its ``kind``;
        without it, a 2-D array whose input has no channels is interpreted as heights.
        `Objects` take the options of a hierarchy, those of `filter_objects`, the ``edits`` from
        `get_edits`, and ``seeded=True`` if they grew from seeds.
    """
    source = like if like is None or isinstance(like, Source) else infer_source(like, result)
    specs = build_layer_specs(result, source, live=live, **options)
    layers = [list(add_or_update_layer(viewer, spec, source, live=live))[-1] for spec in specs]
    for layer, spec in zip(layers, specs, strict=True):
        if spec.measure is not None:
            layer.features = spec.measure(viewer.layers, layer)
    return layers


def infer_source(layer: Layer, result: Any) -> Source:
    """Return `layer` as a source with the channel and frame axes that `result` implies."""
    if isinstance(result, Unwrapped):
        return Source(layer, channel_axis=None, frame_axis=result.parameters["frame_axis"])
    if isinstance(result, Classes):
        return Source(layer, channel_axis=result.parameters["channel_axis"], frame_axis=None)
    if isinstance(result, dict) and result:
        result = next(iter(result.values()))
    shape, has_frames = tuple(layer.data.shape), isinstance(result, list) and bool(result)
    first = result[0] if has_frames else result
    first = getattr(first, "hierarchy", first)
    recorded_axis = getattr(first, "parameters", {}).get("channel_axis")
    frame_axes = [axis for axis in range(layer.ndim) if has_frames and shape[axis] == len(result)]
    matches = []
    for frame_axis in frame_axes if has_frames else [None]:
        axes = [axis for axis in range(len(shape)) if axis != frame_axis]
        for channel_axis in [None, *(axes[recorded_axis:] if recorded_axis else []), *axes]:
            spatial_shape = tuple(shape[axis] for axis in axes if axis != channel_axis)
            if spatial_shape == getattr(first, "shape", None):
                matches.append((channel_axis, frame_axis))
                break
    if len(matches) > 1:
        raise ValueError(
            f"the frame axis of {layer.name!r}, of shape {shape}, is ambiguous: "
            "pass like=layers.Source(layer, frame_axis=...)"
        )
    # Without a match, `build_layer_specs` reports the shape mismatch.
    default = (-1 if len(shape) > layer.ndim else None, None)
    channel_axis, frame_axis = matches[0] if matches else default
    return Source(layer, channel_axis=channel_axis, frame_axis=frame_axis)


def add_or_update_layer(
    viewer: ViewerModel, spec: LayerSpec, source: Source | None, *, live: bool
) -> Iterator[Layer]:
    """Add a layer, or update the live layer with the same role and input, on the GUI thread.

    The layer is yielded after each slow stage, so that the event loop can run.
    """
    if source and spec.input_style and source.layer.colormap.name == "gray":
        _set_attributes(source.layer, spec.input_style)
    siblings = find_outputs(viewer.layers, source.layer) if source else []
    replaceable = (layer for layer in siblings if is_live(layer) and get_role(layer) == spec.role)
    old = next(replaceable, None) if live else None
    if old is not None and _can_update(old, spec):
        _update_layer(old, spec, source)
        yield old
        return
    # napari would slice a visible layer three times while it is created and added.
    layer = create_layer(replace(spec, style=spec.style | {"visible": False}), source, live=live)
    above = [sibling for sibling in siblings if get_role(sibling) in spec.below_roles]
    index = viewer.layers.index(above[0]) if above else len(viewer.layers)
    if old is not None:
        layer.name, index = old.name, viewer.layers.index(old)
        viewer.layers.remove(old)
    viewer.add_layer(layer)  # Append and move, since Qt warns about inserting at a lower index.
    viewer.layers.move(len(viewer.layers) - 1, index)
    yield (layer := viewer.layers[index])
    if spec.style.get("visible", True):
        layer.visible = True
        yield layer


def create_layer(spec: LayerSpec, source: Source | None, *, live: bool) -> Layer:
    """Create a layer without adding it to a viewer."""
    name = f"{source.layer.name} {spec.role}" if source else spec.role
    keywords = {"name": name, **spec.style, **spec.attributes, **_resolve_placement(spec, source)}
    layer = Layer.create(spec.data, keywords, spec.layer_type)
    _set_record(layer, spec, source, live)
    return layer


def _resolve_placement(spec: LayerSpec, source: Source | None) -> dict[str, Any]:
    return spec.placement or (source.placement() if source else {})


def _can_update(layer: Layer, spec: LayerSpec) -> bool:
    """napari cannot change a layer's `ndim`, or the vertex count of a colored surface."""
    if spec.layer_type == "surface":
        return len(layer.vertices) == len(spec.data[0])
    if isinstance(spec.data, list) or getattr(layer, "multiscale", False):
        # napari stores the visible region in a level's pixels, so the shapes must not change.
        shapes = [level.shape for level in spec.data] if isinstance(spec.data, list) else []
        return bool(layer.multiscale and list(layer.data.shapes) == shapes)
    ndim = spec.data.shape[1] if spec.layer_type == "points" else spec.data.ndim
    return bool(layer.ndim == ndim - bool(spec.style.get("rgb")))


def _update_layer(layer: Layer, spec: LayerSpec, source: Source | None) -> None:
    _set_attributes(layer, {"data": spec.data} | spec.attributes)
    set_placement(layer, _resolve_placement(spec, source))
    _set_record(layer, spec, source, live=True)


def _set_attributes(layer: Layer, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(layer, name, value)


def _set_record(layer: Layer, spec: LayerSpec, source: Source | None, live: bool) -> None:
    inherited = {"layout": source.layout, "file_metadata": source.file_metadata} if source else {}
    layer.metadata["sna"] = (
        inherited
        | spec.record
        | {
            "slot": (spec.role, source.layer.unique_id if source else None),
            "live": layer.unique_id if live else None,
        }
    )
    layer.editable = not (live or getattr(layer, "multiscale", False) or is_lazy(layer.data))
