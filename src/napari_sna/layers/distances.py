"""Image layers for distance maps. A plain array is either a distance map or heights."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna.layers import colormaps
from napari_sna.layers.heights import build_height_specs
from napari_sna.layers.output import LayerSpec, build_layer_specs
from napari_sna.layers.record import LayerRecord
from napari_sna.layers.source import Layout, Source
from napari_sna.visualization.color import DISTANCE_GAMMA, estimate_distance_limit


@build_layer_specs.register(np.ndarray)
def _build_array_specs(
    result: NDArray[Any], source: Source | None, *, live: bool, **options: Any
) -> list[LayerSpec]:
    # Heights are 2-D, and their input phase has no channels.
    has_channels = source is not None and source.channel_axis is not None
    if "kind" in options or ((has_channels or result.ndim > 2) and not options):
        return build_layer_specs({options.pop("kind", ""): result}, source, live=live, **options)
    return build_height_specs(result, source, **options)


@build_layer_specs.register(dict)
def _build_map_specs(
    result: dict[str, NDArray[Any]], source: Source | None, *, live: bool
) -> list[LayerSpec]:
    return [_build_map_spec(kind, distances, source) for kind, distances in result.items()]


def _build_map_spec(kind: str, distances: NDArray[Any], source: Source | None) -> LayerSpec:
    if not isinstance(distances, np.ndarray) or distances.dtype.kind != "f":
        actual = getattr(distances, "dtype", type(distances).__name__)
        raise TypeError(f"cannot create layers: distances must be a float array, got {actual}")
    if source:
        source.check_shape(distances.shape)
    data = (source.layout if source else Layout()).broadcast_channels(distances)
    attributes = {"contrast_limits": (0, estimate_distance_limit(distances))}
    style = {"colormap": colormaps.DISTANCE, "gamma": DISTANCE_GAMMA, "rgb": False}
    record: LayerRecord = {"result": distances, "kind": kind}
    return LayerSpec(f"{kind} distance".strip(), "image", data, record, attributes, style)
