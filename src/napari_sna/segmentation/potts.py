"""The Potts models: conversion of the options and the result to and from the engine's units."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from napari_sna import _core
from napari_sna._utils.progress import Progress
from napari_sna.hierarchy.tree import Tree
from napari_sna.inputs.image import MAX_PIXELS, to_volume_spacing
from napari_sna.segmentation.plan import Plan, SegmentInputs

# The engine sums beta over a boundary in float32.
_MAX_ENGINE_BETA = 1e19


def build_tree(
    inputs: SegmentInputs, plan: Plan, threads: int = 1, progress: Progress | None = None
) -> tuple[NDArray[np.uint32], Tree]:
    """Return the finest label image and the tree above it."""
    unit, betas = plan.get_beta_unit(inputs.pixels), plan.optimizer.betas
    tree = _core.segment_image(
        inputs.pixels.values,
        data_range=inputs.pixels.white,
        distance=plan.distance.to_engine(inputs.pixels),
        mask=inputs.image.mask,
        spacing=to_volume_spacing(inputs.image.spacing),
        connectivity=plan.connectivity,
        regions=inputs.regions,
        boundaries=inputs.boundaries,
        beta_map=inputs.beta_map,
        options=to_engine_options(plan, unit),
        threads=threads,
        progress=progress,
    )
    with np.errstate(over="ignore"):
        heights, energies = tree.heights * unit * unit, tree.energies * unit * unit
        # Undo the rounding of the unit conversion, so that `cut(height=beta)` finds beta's level.
        snapped = heights.copy()
        for beta in betas:
            snapped[np.isclose(heights, beta, rtol=1e-6, atol=0)] = beta
    heights, beta = np.maximum.accumulate(snapped), betas[-1] if betas else tree.beta * unit * unit
    return tree.base, Tree.from_tree(tree, heights=heights, energies=energies, beta=beta)


def to_engine_options(plan: Plan, unit: float) -> _core.SegmentOptions:
    """Return the engine's options. `unit` is the result of `Plan.get_beta_unit`."""
    optimizer = plan.optimizer
    return _core.SegmentOptions(
        model=_core.PottsModel[plan.model],
        betas=_to_engine_units("beta", optimizer.betas, unit),
        min_size=plan.min_size,
        optimizer=_core.PottsOptimizer[optimizer.resolve_sampler()],
        temperatures=_to_engine_units("temperature", optimizer.temperatures, unit),
        n_labels=min(optimizer.n_labels or 0, MAX_PIXELS),
        relabel=optimizer.relabel,
        nested=optimizer.nested,
        refine=optimizer.refine,
        seed=plan.seed,
    )


def _to_engine_units(name: str, values: Sequence[float], unit: float) -> list[float]:
    converted = [value / unit / unit for value in values]
    if converted and max(converted) > _MAX_ENGINE_BETA:
        raise ValueError(
            f"{name} must be at most {_MAX_ENGINE_BETA * unit * unit:g} "
            f"for the value range of this image, got {max(values):g}"
        )
    return converted
