"""The columns that describe the size and shape of objects."""

import itertools
import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from napari_sna import _core
from napari_sna.inputs.image import to_volume_shape
from napari_sna.measurements.regions import Table, make_geometry_table
from napari_sna.measurements.runs import ObjectRuns

# One of each opposite pair of steps to a voxel's 26 neighbors.
_DIRECTIONS = np.array(list(itertools.product((-1, 0, 1), repeat=3))[14:], np.int32)
_SPHERE_SAMPLE_COUNT = 20_000


def measure_shapes(
    objects: ObjectRuns, shape: tuple[int, ...], spacing: tuple[float, ...], threads: int
) -> Table:
    """Return every column of `measure_objects` that needs no image."""
    ndim, volume_shape = len(shape), to_volume_shape(shape)
    arguments = (objects.runs, objects.offsets, volume_shape)
    records = _core.compute_shapes(*arguments, threads)
    geometry = records["geometry"]
    table = make_geometry_table(geometry, spacing)
    fits_int64 = objects.labels.max(initial=0) < 2**63
    table["label"] = objects.labels.astype(np.int64 if fits_int64 else np.uint64)
    table["equivalent_diameter_area"] = (2 * ndim * table["area"] / math.pi) ** (1 / ndim)
    if ndim == 2:
        steps = _core.count_contour_steps(*arguments, threads)
        table["perimeter"] = (steps * [*spacing, math.hypot(*spacing)]).sum(axis=1)
    else:
        intercepts = _core.count_intercepts(*arguments, _DIRECTIONS, threads)
        table["surface_area"] = (intercepts * _compute_crofton_weights(spacing)).sum(axis=1)
    covariance = records["covariance"].reshape(-1, 3, 3)[:, -ndim:, -ndim:]
    table |= _measure_axes(covariance * np.outer(spacing, spacing))
    table["area_convex"] = records["convex_size"] * math.prod(spacing)
    table["solidity"] = geometry["size"] / records["convex_size"]
    is_at_border = (geometry["begin"] == 0) | (geometry["end"] == volume_shape)
    table["touches_border"] = (is_at_border & np.greater(volume_shape, 1)).any(axis=1)
    return table


def _measure_axes(covariance: NDArray[np.float64]) -> Table:
    """Describe the ellipses or ellipsoids that have these covariance matrices."""
    ndim = covariance.shape[-1]
    variances = np.maximum(np.linalg.eigvalsh(covariance), 0)
    minor, major = variances[:, 0], variances[:, -1]
    ratio = np.divide(minor, major, out=np.ones_like(major), where=major > 0)
    table = {
        "axis_major_length": 2 * np.sqrt((ndim + 2) * major),
        "axis_minor_length": 2 * np.sqrt((ndim + 2) * minor),
        "eccentricity": np.sqrt(1 - ratio),
    }
    if ndim == 2:
        cross, difference = covariance[:, 0, 1], covariance[:, 0, 0] - covariance[:, 1, 1]
        angle = np.arctan2(2 * cross, difference) / 2
        # A circle has no orientation, and scikit-image gives it -π/4.
        table["orientation"] = np.where((cross == 0) & (difference == 0), -math.pi / 4, angle)
    return table


@lru_cache(maxsize=16)
def _compute_crofton_weights(spacing: tuple[float, ...]) -> NDArray[np.float64]:
    """Return the surface area for each intercept in each of `_DIRECTIONS`.

    By Crofton's formula, the area is 4 times the mean projected area, counted with multiplicity.
    In the mean, each direction has the weight of its Voronoi cell on the sphere.
    """
    steps = _DIRECTIONS * spacing
    lengths = np.linalg.norm(steps, axis=1)
    index = np.arange(_SPHERE_SAMPLE_COUNT)  # A Fibonacci lattice on a hemisphere.
    z, angle = (index + 0.5) / len(index), index * math.pi * (3 - math.sqrt(5))
    samples = np.column_stack([z, *(np.sqrt(1 - z**2) * [np.sin(angle), np.cos(angle)])])
    nearest = np.abs(samples @ (steps.T / lengths)).argmax(axis=1)
    fractions = np.bincount(nearest, minlength=len(steps)) / len(samples)
    # Directions that are mirror images have equal cells, so averaging removes sampling error.
    is_mirrored = (np.abs(_DIRECTIONS)[:, None] == np.abs(_DIRECTIONS)).all(axis=2)
    fractions = is_mirrored @ fractions / is_mirrored.sum(axis=1)
    return np.asarray(4 * fractions * math.prod(spacing) / lengths)
