"""Shaded relief and triangle meshes of height grids."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna.visualization.colormaps import TERRAIN_COLORS, estimate_contrast_limits

# (height, row, column): from the top left at 45° elevation, the cartographic convention.
_LIGHT = (math.sqrt(0.5), -0.5, -0.5)
_AMBIENT = 0.3
# Slopes are normalized to this mean, so contrast does not depend on the terrain or the units.
_MEAN_SLOPE = 0.4


@dataclass(frozen=True)
class Mesh:
    """A triangulated height grid. No face uses a vertex whose height is missing."""

    vertices: NDArray[np.float32]  # (height, row, column); a missing height is set to the minimum
    faces: NDArray[np.uint32]
    colors: NDArray[np.float32]  # RGB for each vertex


def _sample_grid(shape: tuple[int, ...], point_count: int) -> tuple[NDArray[np.intp], ...]:
    """Return evenly spaced rows and columns, borders included, for about `point_count` points."""
    step = max(1.0, math.sqrt(math.prod(shape) / point_count), max(shape) * 2 / point_count)
    return tuple(
        np.linspace(0, n - 1, min(n, max(2, round(n / step)))).round().astype(np.intp)
        for n in shape
    )


def build_mesh(heights: NDArray[Any], n_vertices: int, spacing: tuple[float, ...] = (1, 1)) -> Mesh:
    """Triangulate about `n_vertices` pixels of a 2-D grid, leaving holes at NaN."""
    rows, columns = _sample_grid(heights.shape, n_vertices)
    grid = heights[np.ix_(rows, columns)]
    sampled = grid.ravel()
    finite = np.isfinite(sampled)
    vertices = np.empty((len(sampled), 3), np.float32)
    vertices[:, 0] = np.where(finite, sampled, sampled[finite].min() if finite.any() else 0)
    vertices[:, 1], vertices[:, 2] = np.repeat(rows, len(columns)), np.tile(columns, len(rows))
    index = np.arange(len(sampled), dtype=np.uint32).reshape(len(rows), len(columns))
    corner, right, below, opposite = index[:-1, :-1], index[:-1, 1:], index[1:, :-1], index[1:, 1:]
    faces = np.stack([corner, below, right, right, below, opposite], axis=-1).reshape(-1, 3)
    colors = render_shaded_relief(grid, spacing).reshape(-1, 3)
    return Mesh(vertices, faces[finite[faces].all(axis=1)], colors)


def render_shaded_relief(
    heights: NDArray[Any], spacing: tuple[float, ...] = (1, 1)
) -> NDArray[np.float32]:
    """Return the terrain colormap times the hillshade, as RGB in [0, 1]. NaN is black."""
    stops = np.linspace(*estimate_contrast_limits(heights), len(TERRAIN_COLORS))
    hillshade = _compute_hillshade(heights, spacing)
    planes = [np.fmax(np.interp(heights, stops, ramp) * hillshade, 0) for ramp in TERRAIN_COLORS.T]
    return np.stack(planes, axis=-1, dtype=np.float32)


def _compute_hillshade(heights: NDArray[Any], spacing: tuple[float, ...]) -> NDArray[np.float32]:
    """Return Lambertian shading in [0, 1]. A gradient that involves NaN is set to 0."""
    if min(heights.shape) < 2:
        return np.ones(heights.shape, np.float32)
    slopes = np.array(np.gradient(heights.astype(np.float32, copy=False), *spacing))
    slopes[~np.isfinite(slopes)] = 0
    if nonzero_count := np.count_nonzero(slopes):
        slopes *= _MEAN_SLOPE * nonzero_count / np.abs(slopes).sum()
    dy, dx = slopes
    diffuse = (_LIGHT[0] - _LIGHT[1] * dy - _LIGHT[2] * dx) / np.sqrt(1 + dy**2 + dx**2)
    return np.asarray(_AMBIENT + (1 - _AMBIENT) * np.maximum(diffuse, 0), np.float32)
