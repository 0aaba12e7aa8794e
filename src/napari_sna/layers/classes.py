"""Layers for a `Classes` result: its labels, and an image of its prototype colors."""

from napari_sna.color.result import Classes
from napari_sna.layers.features import to_features
from napari_sna.layers.output import LayerSpec, build_layer_specs
from napari_sna.layers.record import LayerRecord
from napari_sna.layers.source import Layout, Source
from napari_sna.visualization.color import colorize_classes

_OPACITY = 0.7


@build_layer_specs.register
def _build_class_specs(result: Classes, source: Source | None, *, live: bool) -> list[LayerSpec]:
    if source:
        source.check_shape(result.labels.shape)
    layout = source.layout if source else Layout()
    record: LayerRecord = {"result": result, "parameters": result.parameters}
    table = result.table()
    attributes = {"features": to_features({"index": table.pop("label"), **table})}
    labels = layout.broadcast_channels(result.labels)
    if not live:  # Painting on the layer must not modify the result.
        labels = labels.copy()
    image = layout.broadcast_channels(colorize_classes(result, result.labels))
    return [
        LayerSpec("classes", "labels", labels, record, attributes, {"opacity": _OPACITY}),
        LayerSpec("prototypes", "image", image, record, {}, {"rgb": True, "visible": False}),
    ]
