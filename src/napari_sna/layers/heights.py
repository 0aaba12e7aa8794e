"""Layers for heights: an image on the input's grid, and a shaded surface above it."""

from dataclasses import replace
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Surface
from numpy.typing import ArrayLike, NDArray

from napari_sna._utils.validation import validate_integer, validate_positive
from napari_sna.layers import colormaps
from napari_sna.layers.output import LayerSpec
from napari_sna.layers.phase import OVERLAY_ROLES
from napari_sna.layers.record import LayerRecord, get_record
from napari_sna.layers.source import Source
from napari_sna.visualization.colormaps import estimate_contrast_limits
from napari_sna.visualization.terrain import build_mesh

DEFAULT_EXAGGERATION = 3.0
DEFAULT_VERTEX_COUNT = 512**2
# If the pixel size is unknown, the height range is assumed to be this fraction of the longer side.
_ASSUMED_RELIEF_FRACTION = 1 / 30
# Vectors in (height, row, column). The camera looks down from the lower right.
_VIEW_DIRECTION, _UP_DIRECTION = (-0.6, -0.77, -0.22), (1.0, 0.0, 0.0)
_TIE_POINT_STYLE = {
    "symbol": "x",
    "face_color": "red",
    "border_color": "red",
    "canvas_size_limits": (9, 9),
    "border_width": 0,
}


def build_height_specs(
    result: NDArray[Any],
    source: Source | None,
    *,
    exaggeration: float = DEFAULT_EXAGGERATION,
    n_vertices: int = DEFAULT_VERTEX_COUNT,
    tie_points: ArrayLike | None = None,
) -> list[LayerSpec]:
    """Return the specs of the height image, its surface and any tie points."""
    if result.dtype.kind != "f":  # An integer array is more likely a label image.
        raise TypeError(f"cannot create layers: heights must be a float array, got {result.dtype}")
    if result.ndim != 2 or result.size == 0:
        raise ValueError(f"heights must be a non-empty 2-D array, got shape {result.shape}")
    if source:
        source.check_shape(result.shape)
    heights = np.ma.filled(result.astype(np.float32, copy=False), np.nan)
    attributes: dict[str, Any] = {"contrast_limits": estimate_contrast_limits(heights)}
    style = {"colormap": colormaps.TERRAIN}
    specs = [LayerSpec("height", "image", heights, {"result": heights}, attributes, style)]
    if validate_integer("n_vertices", n_vertices, minimum=0):
        source = source or Source(Image(heights, contrast_limits=(0, 1)))
        specs.append(_build_surface_spec(heights, source, exaggeration, n_vertices))
    specs = [replace(spec, below_roles=OVERLAY_ROLES) for spec in specs]
    if tie_points is not None:
        rows = np.reshape(np.asarray(tie_points, np.float64), (-1, 3))
        columns = {"features": {"height": rows[:, 2]}}
        specs.append(LayerSpec("tie points", "points", rows[:, :2], {}, columns, _TIE_POINT_STYLE))
    return specs


def exaggerate(layer: Surface, exaggeration: float) -> None:
    """Set the vertical exaggeration of a surface from `add`. 1 is true to scale, if known."""
    record = get_record(layer) | {"exaggeration": exaggeration}
    layer.affine = _scale_height_axis(layer.affine.affine_matrix, record)
    layer.metadata["sna"] = record


def view_in_3d(viewer: ViewerModel) -> None:
    """Switch to an oblique 3-D view of the terrain.

    2-D layers, which would show through its holes, are hidden until the view is 2-D again.
    """
    flat_layers = [layer for layer in viewer.layers if layer.ndim == 2 and layer.visible]

    def restore_visibility() -> None:
        viewer.dims.events.ndisplay.disconnect(restore_visibility)
        for layer in flat_layers:
            layer.visible = True

    for layer in flat_layers:
        layer.visible = False
    viewer.dims.ndisplay = 3
    viewer.dims.events.ndisplay.connect(restore_visibility, position="last")
    viewer.scene.camera.set_view_direction(_VIEW_DIRECTION, _UP_DIRECTION)
    viewer.fit_to_view()


def _build_surface_spec(
    heights: NDArray[Any], source: Source, exaggeration: float, n_vertices: int
) -> LayerSpec:
    mesh = build_mesh(heights, n_vertices, source.spacing)
    plane = source.placement()
    unit = plane["units"][-1]
    low, high = estimate_contrast_limits(heights)
    relief = _ASSUMED_RELIEF_FRACTION * max(np.multiply(heights.shape, source.spacing))
    record: LayerRecord = {
        "result": heights,
        "exaggeration": exaggeration,
        "n_vertices": n_vertices,
        "lowest": float(mesh.vertices[:, 0].min()),
        "metre": 1 / (1 * unit).m_as("m")
        if unit.is_compatible_with("m")
        else relief / (high - low),
    }
    placement = {
        "scale": np.r_[1, plane["scale"]],
        "translate": np.r_[0, plane["translate"]],
        "rotate": _prepend_axis(plane["rotate"]),
        "shear": _prepend_axis(plane["shear"]),
        "affine": _scale_height_axis(_prepend_axis(plane["affine"]), record),
        "units": (unit, *plane["units"]),
        "axis_labels": ("height", *plane["axis_labels"]),
    }
    data = (mesh.vertices, mesh.faces, mesh.vertices[:, 0])
    # The vertex colors include the shading, since napari takes over a second to compute normals.
    attributes, style = {"vertex_colors": mesh.colors}, {"shading": "none"}
    return LayerSpec("surface", "surface", data, record, attributes, style, placement)


def _prepend_axis(matrix: NDArray[Any]) -> NDArray[np.float64]:
    padded = np.eye(len(matrix) + 1)
    padded[1:, 1:] = matrix
    return padded


def _scale_height_axis(affine: NDArray[Any], record: LayerRecord) -> NDArray[Any]:
    """Return `affine` with heights exaggerated, and their minimum at 0 where 2-D layers lie."""
    factor = validate_positive("exaggeration", record["exaggeration"]) * record["metre"]
    scaled = affine.copy()
    scaled[0, 0], scaled[0, -1] = factor, -factor * record["lowest"]
    return scaled
