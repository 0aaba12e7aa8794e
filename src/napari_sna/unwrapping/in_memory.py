"""Unwrapping of frames that fit in memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from napari_sna import _core
from napari_sna.hierarchy.api import Hierarchy
from napari_sna.inputs.frames import FrameInputs
from napari_sna.unwrapping.interferogram import validate_interferogram
from napari_sna.unwrapping.options import COSTS, UnwrapOptions
from napari_sna.unwrapping.result import ARRAY_DTYPES, Unwrapped


def unwrap_frame(frame: FrameInputs, threads: int, *, options: UnwrapOptions) -> Unwrapped:
    """Validate one frame and unwrap it."""
    igram = validate_interferogram(frame.image, **frame.maps)
    potts = None
    if options.method == "potts":
        betas: Any = COSTS[options.cost] if options.beta == "auto" else options.beta
        coefficients = (options.coherence_exponent, options.phase_weight)
        potts = _core.PottsUnwrapOptions(
            betas, coefficients if options.cost == "coherence" else None
        )
    result = _core.unwrap(
        igram.values,
        coherence=igram.coherence,
        nlooks=options.nlooks,
        weights=igram.weights,
        mask=igram.mask,
        potts=potts,
        threads=threads,
        progress=frame.progress,
    )
    if options.min_conncomp_frac:
        _remove_small_components(result, options.min_conncomp_frac)
    hierarchy = Hierarchy.from_tree(
        result.tree,
        base=result.tree.base.reshape(igram.shape),
        spacing=(1.0,) * len(igram.shape),
        parameters=options.parameters,
        threads=threads,
    )
    if frame.progress is not None:
        frame.progress(1.0)
    return Unwrapped(
        phase=result.phase.reshape(igram.shape),
        components=result.components.reshape(igram.shape),
        confidence=result.confidence.reshape(igram.shape),
        hierarchy=hierarchy,
        nlooks=options.nlooks or result.nlooks,
        parameters=options.parameters,
    )


def _remove_small_components(result: _core.UnwrappedArrays, min_fraction: float) -> None:
    labels = result.components
    is_small = np.bincount(labels.ravel()) < min_fraction * labels.size
    is_removed = is_small[labels] & (labels > 0)
    labels[is_removed] = 0
    result.confidence[is_removed] *= _core.UNLABELED_CONFIDENCE_FACTOR


def stack_frames(
    frames: Iterator[Unwrapped], shape: tuple[int, ...], axis: int, options: UnwrapOptions
) -> Unwrapped:
    """Copy each frame into the stack as it is computed, so that memory holds the stack once."""
    arrays: dict[str, Any] = {name: np.empty(shape, dtype) for name, dtype in ARRAY_DTYPES.items()}
    hierarchies: list[Any] = []
    nlooks: list[Any] = []
    for index, frame in enumerate(frames):
        for name, stack in arrays.items():
            np.moveaxis(stack, axis, 0)[index] = getattr(frame, name)
        hierarchies.append(frame.hierarchy)
        nlooks.append(frame.nlooks)
    return Unwrapped(**arrays, hierarchy=hierarchies, nlooks=nlooks, parameters=options.parameters)
