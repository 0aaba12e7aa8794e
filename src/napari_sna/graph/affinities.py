"""Segmentation from the affinities of pixel pairs, such as a neural network predicts."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_sna import _core
from napari_sna._utils.arrays import (
    ValidMask,
    intersect_masks,
    load_array,
    to_array_like,
    to_bool_mask,
)
from napari_sna._utils.progress import Progress, validate_progress
from napari_sna._utils.validation import is_auto, resolve_thread_count, validate_integer
from napari_sna.hierarchy.api import Hierarchy
from napari_sna.hierarchy.serialization import MAX_LABEL
from napari_sna.inputs.image import (
    infer_probability_scale,
    to_volume_shape,
    to_volume_spacing,
    validate_pixel_map,
    validate_spacing,
    validate_spatial_shape,
)


def segment_affinities(
    affinities: ArrayLike,
    offsets: ArrayLike,
    *,
    mask: ArrayLike | None = None,
    seeds: ArrayLike | None = None,
    min_size: int | Literal["auto"] = "auto",
    spacing: ArrayLike | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Hierarchy:
    """Segment an image or a volume by a lifted multicut of the affinities between its pixels.

    Parameters
    ----------
    affinities : (K, Y, X) or (K, Z, Y, X) array
        ``affinities[k][p]`` is the probability that the pixels ``p`` and ``p + offsets[k]`` are in
        one region, as floats in 0-1 or integers in 0-255 or 0-65535. NaN counts as 0.5, and a pixel
        with only NaN is masked. Contiguous float32 and uint8 arrays are not copied.
    offsets : (K, ndim) array of int
        One step along one axis, in either direction, defines adjacency. Longer and diagonal offsets
        are lifted edges, which add cost but connect nothing.
    mask : array of bool, optional
        Pixels where it is False get the label 0.
    seeds : array of int, optional
        A label image, with 0 outside the seeds. Each seed lies in one region, which has its label.
        Regions that touch a seeded one join it, and the others get labels above the seeds'. `mask`
        does not apply to seeds.
    min_size : int or "auto"
        A region of fewer pixels merges across its boundary of highest mean affinity, if it has one.
        "auto" is 5% of a typical region, and at most 25 pixels or 125 voxels.
    spacing : float or sequence of float, optional
        The size of a pixel along each axis. An edge's weight is the area that it crosses.
    threads : int, optional
        By default, one for each CPU. The result does not depend on it.
    progress : callable, optional
        Called periodically with the fraction done. An exception from it cancels the run.

    Returns
    -------
    Hierarchy
        Its `labels` are the level at the height 0.5. Other levels split or merge those regions, at
        a height of 1 minus the boundary's mean affinity. `energies` sums the affinity minus 0.5
        over the cut edges between adjacent pixels.

    Examples
    --------
    >>> affinities = np.ones((2, 2, 4))
    >>> affinities[0, :, 1] = 0
    >>> segment_affinities(affinities, [(0, 1), (1, 0)]).labels.tolist()
    [[1, 1, 2, 2], [1, 1, 2, 2]]
    """
    source = to_array_like(affinities)
    steps = _validate_offsets(offsets, tuple(source.shape))
    shape = validate_spatial_shape(tuple(source.shape), 0)
    pixel_size = validate_spacing(spacing, len(shape))
    size_limit = None if is_auto(min_size) else validate_integer("min_size", min_size, minimum=0)
    valid = None if mask is None else to_bool_mask(validate_pixel_map("mask", mask, shape))
    volume_shape = to_volume_shape(shape)
    values, valid = _validate_affinities(load_array(source).reshape(-1, *volume_shape), valid)
    seed_map = None if seeds is None else _validate_seeds(seeds, shape)
    if seed_map is not None and valid is not None:
        valid = valid | (seed_map > 0)

    has_edges = (np.abs(steps) < shape).all(axis=1)
    tree, region_seeds, applied_min_size = _core.segment_affinities(
        values if has_edges.all() else values[has_edges],
        [[0] * (3 - len(shape)) + step for step in steps[has_edges].astype(int).tolist()],
        mask=valid,
        seeds=seed_map,
        min_size=None if size_limit is None else min(size_limit, MAX_LABEL),
        spacing=to_volume_spacing(pixel_size),
        threads=resolve_thread_count(threads),
        progress=validate_progress(progress),
    )
    label_ids = None if seeds is None else _number_regions(region_seeds)
    return Hierarchy.from_tree(
        tree,
        base=tree.base.reshape(shape),
        spacing=pixel_size,
        parameters={
            "offsets": [list(map(int, step)) for step in steps],
            "min_size": applied_min_size,
            "spacing": list(pixel_size),
        },
        label_ids=label_ids,
        n_reserved_labels=0 if label_ids is None else int(label_ids.max(initial=0)),
        threads=threads,
    )


def _number_regions(region_seeds: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Return each region's seed or, where that is 0, a new label above all seeds."""
    is_unseeded, max_seed = region_seeds == 0, int(region_seeds.max(initial=0))
    if max_seed + int(is_unseeded.sum()) > MAX_LABEL:
        raise ValueError(f"seeds has the label {max_seed}, which leaves none for other regions")
    return np.where(is_unseeded, max_seed + np.cumsum(is_unseeded), region_seeds).astype(np.uint32)


def _validate_offsets(offsets: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Return the offsets as floats, whose magnitudes cannot overflow."""
    array = np.asarray(offsets)
    if array.dtype.kind not in "iuf" or not (np.isfinite(array) & (array == array.round())).all():
        raise TypeError(f"offsets must be integers, got {offsets!r}")
    if len(shape) < 2 or array.shape != (shape[0], len(shape) - 1):
        raise ValueError(
            f"affinities has shape {shape} and offsets has shape {array.shape}, but they must be "
            "(n_offsets, *spatial_shape) and (n_offsets, n_spatial_axes)"
        )
    steps = array.astype(np.float64)
    lengths = np.abs(steps).sum(axis=1)
    if not lengths.all():
        raise ValueError(f"offsets[{lengths.argmin()}] is 0 along every axis")
    if 1 not in lengths:
        raise ValueError(
            f"offsets must include a step of 1 along an axis to define adjacency, got {offsets!r}"
        )
    return steps


def _validate_affinities(array: NDArray[Any], valid: ValidMask) -> tuple[NDArray[Any], ValidMask]:
    """Return contiguous uint8 or float32 affinities, and `valid` without pixels that have none."""
    if array.dtype.kind not in "biuf":
        raise TypeError(f"affinities must be real numbers, got {array.dtype}")
    if array.dtype == np.uint8 and not np.ma.is_masked(array) and array.max() > 1:
        return np.ascontiguousarray(array), valid
    with np.errstate(over="ignore"):
        values = np.ma.filled(array.astype(np.float32, copy=False), np.nan)
    values = np.require(values, requirements=["C", "A"])
    low, high = values.min(), values.max()
    is_missing = None
    if np.isnan(low):
        is_missing = np.isnan(values)
        low, high = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    if (scale := infer_probability_scale("affinities", low, high, array.dtype)) != 1:
        values = values / np.float32(scale)
    if is_missing is None:
        return values, valid
    filled = np.where(is_missing, np.float32(0.5), values)
    return filled, intersect_masks(valid, ~is_missing.all(axis=0))


def _validate_seeds(seeds: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.uint32]:
    labels = np.ma.filled(validate_pixel_map("seeds", seeds, shape), 0)
    if labels.dtype.kind == "f" and not np.array_equal(labels, np.round(labels)):
        raise ValueError("seeds must hold integer labels, but has fractions or NaN")
    low, high = labels.min().item(), labels.max().item()
    if low < 0 or high > MAX_LABEL:
        raise ValueError(f"seeds must be from 0 to {MAX_LABEL}, got {low} to {high}")
    return np.ascontiguousarray(labels, np.uint32)
