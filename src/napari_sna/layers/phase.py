"""Layers for an `Unwrapped` result: phase, confidence, components, regions and residues."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_sna._utils.arrays import is_lazy
from napari_sna.layers import colormaps
from napari_sna.layers.multiscale import build_pyramid, load_coarsest_level, to_layer_data
from napari_sna.layers.output import LayerSpec, build_layer_specs
from napari_sna.layers.record import LayerRecord
from napari_sna.layers.source import Layout, Source
from napari_sna.unwrapping.api import residues
from napari_sna.unwrapping.result import Unwrapped
from napari_sna.visualization.colormaps import estimate_contrast_limits

# These layers are drawn above the phase, and are initially hidden.
OVERLAY_ROLES = ("confidence", "components", "regions", "residues")
# More points would obscure the image, and napari processes them on the GUI thread.
_MAX_RESIDUE_POINTS = 20_000
_RESIDUE_COLORS = np.array([(1, 1, 1, 1), (1, 0, 0, 1)], np.float32)  # Negative, positive.
_CONFIDENCE_STYLE = {"colormap": "magma", "contrast_limits": (0, 1), "rgb": False}


@build_layer_specs.register
def _build_unwrapped_specs(
    result: Unwrapped, source: Source | None, *, live: bool, **options: Any
) -> list[LayerSpec]:
    if result.phase.ndim < 2:
        raise ValueError(f"a layer requires at least 2 axes, got shape {result.phase.shape}")
    layout = Layout(result.parameters["frame_axis"])
    (regions,) = build_layer_specs(result.hierarchy, source, live=live, layout=layout, **options)
    record: LayerRecord = {"result": result, "parameters": result.parameters}
    arrays: list[Any] = [result.phase, result.confidence, result.components]
    sample = result.phase
    if is_blockwise := is_lazy(result.phase):
        pyramids = [build_pyramid(array, layout.frame_axis) for array in arrays]
        sample, arrays = load_coarsest_level(pyramids[0]), list(map(to_layer_data, pyramids))
    phase, confidence, components = arrays
    if not (live or is_blockwise):  # Painting on the layer must not modify the result.
        components = components.copy()
    attributes = {"contrast_limits": estimate_contrast_limits(sample)}
    style = {"colormap": colormaps.UNWRAPPED, "rgb": False}
    cyclic = colormaps.get_cyclic_style(*source.layer.contrast_limits_range) if source else {}
    overlays = [
        LayerSpec("confidence", "image", confidence, record, {}, _CONFIDENCE_STYLE),
        LayerSpec("components", "labels", components, record, {}, regions.style),
        regions,
        *([] if is_blockwise else [_build_residue_spec(result, record)]),
    ]
    return [
        LayerSpec("unwrapped", "image", phase, record, attributes, style, input_style=cyclic),
        *(replace(spec, style=spec.style | {"visible": False}) for spec in overlays),
    ]


def _build_residue_spec(result: Unwrapped, record: LayerRecord) -> LayerSpec:
    # Integer cycle offsets do not change residues, so the input phase is not needed.
    wrapped = np.empty(result.phase.shape, np.complex64)
    wrapped.real, wrapped.imag = np.cos(result.phase), np.sin(result.phase)
    positions, signs = residues(wrapped, frame_axis=result.parameters["frame_axis"])
    count = len(signs)
    if count > _MAX_RESIDUE_POINTS:
        sample = np.sort(np.random.default_rng(0).choice(count, _MAX_RESIDUE_POINTS, replace=False))
        positions, signs = positions[sample], signs[sample]
    attributes: dict[str, Any] = {"features": {"sign": signs}}
    if count:
        # napari draws a point that it enlarges to the minimum canvas size in its border color.
        colors = _RESIDUE_COLORS[(signs > 0).astype(int)]
        attributes |= {"face_color": colors, "border_color": colors}
    style = {"size": 1, "border_width": 0, "canvas_size_limits": (5, 12), "ndim": wrapped.ndim}
    record = record | {"n_residues": count}
    return LayerSpec("residues", "points", positions, record, attributes, style)
