"""The record in ``layer.metadata["sna"]``, which links a layer to its result and its input."""

from collections.abc import Hashable, Iterable
from typing import Any, TypedDict, cast

from napari.layers import Layer

from napari_sna.io import Metadata
from napari_sna.layers.corrections import Correction
from napari_sna.layers.inputs import InputReference
from napari_sna.layers.levels import Levels
from napari_sna.layers.source import Layout


class LayerRecord(TypedDict, total=False):
    slot: tuple[str, Hashable]  # The layer's role, and the `unique_id` of its input layer.
    live: Hashable  # The layer's `unique_id` if it is live. A duplicate has another ID.
    result: Any
    parameters: dict[str, Any]
    recipe: Any  # The `plugin.script.Recipe` of a widget's result.
    layout: Layout
    file_metadata: Metadata  # Of the file that the layer or its input was read from.
    # Regions
    levels: Levels
    level: int
    input: InputReference
    correction: Correction
    is_painted: bool  # Whether the result was saved from a layer that was painted on.
    model: Any  # The `ObjectModel` of an objects layer, if the widget trained it.
    # Distance maps and residues
    kind: str
    n_residues: int  # The count before subsampling.
    # Rasters
    quantity: str
    known: dict[str, Any]  # A sample's keywords for `unwrap` and `height`.
    # Heights
    height_call: Any  # A `plugin.script.Call`.
    exaggeration: float
    n_vertices: int
    lowest: float  # The minimum height of the surface.
    metre: float  # World units per meter of height.


def get_record(layer: Layer) -> LayerRecord:
    """Return the layer's record, or {} if this package did not create the layer."""
    record = layer.metadata.get("sna")
    return cast(LayerRecord, record if isinstance(record, dict) else {})


def is_live(layer: Layer) -> bool:
    """Return whether the widgets may replace the layer's data."""
    return bool(get_record(layer).get("live") == layer.unique_id)


def get_role(layer: Layer) -> str | None:
    """Return the part of a result that the layer shows, such as ``"regions"``."""
    return get_record(layer).get("slot", (None,))[0]


def find_layer(layers: Iterable[Layer], unique_id: Hashable) -> Layer | None:
    return next((layer for layer in layers if layer.unique_id == unique_id), None)


def find_outputs(layers: Iterable[Layer], input_layer: Layer) -> list[Layer]:
    """Return the `layers` that show results of `input_layer`, from bottom to top."""
    outputs = filter(get_role, layers)
    return [layer for layer in outputs if get_record(layer)["slot"][1] == input_layer.unique_id]


def find_live_outputs(layers: Iterable[Layer], input_layer: Layer) -> dict[str | None, Layer]:
    """Return the live layers among `find_outputs`, by role. The lowest takes precedence."""
    outputs = reversed(find_outputs(layers, input_layer))
    return {get_role(layer): layer for layer in outputs if is_live(layer)}
