"""Phase unwrapping and residue detection."""

import itertools
import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_sna._utils import memory
from napari_sna._utils.arrays import to_array_like
from napari_sna._utils.files import PathLike
from napari_sna._utils.progress import Progress, validate_progress
from napari_sna._utils.validation import Schedule, resolve_thread_count
from napari_sna.blockwise.options import resolve_block_options
from napari_sna.inputs.frames import FrameInputs, map_frames, split_frames
from napari_sna.inputs.image import validate_axis
from napari_sna.unwrapping.in_memory import stack_frames, unwrap_frame
from napari_sna.unwrapping.interferogram import validate_interferogram
from napari_sna.unwrapping.options import UnwrapOptions
from napari_sna.unwrapping.result import Unwrapped
from napari_sna.unwrapping.snaphu import (
    SnaphuKeywords,
    get_requested_threads,
    validate_snaphu_keywords,
    write_outputs,
)


class Residues(NamedTuple):
    """The four-pixel loops around which the wrapped phase differences sum to one cycle."""

    positions: NDArray[np.float64]  # (n, ndim): the center of each loop, in pixels
    signs: NDArray[np.int8]  # +1 if phase increases clockwise, with the first axis pointing down


def unwrap(
    igram: ArrayLike,
    corr: ArrayLike | None = None,
    nlooks: float | None = None,
    cost: str = "coherence",
    init: str = "mcf",
    *,
    mask: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    frame_axis: int | None = None,
    method: str = "auto",
    beta: Schedule = "auto",
    coherence_exponent: float = 2.0,
    phase_weight: float = 0.4,
    block_size: int | None = None,
    store: PathLike | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **snaphu_options: Unpack[SnaphuKeywords],
) -> Unwrapped:
    """Unwrap the phase of an interferogram, a line or a volume.

    Parameters
    ----------
    igram : array_like
        Complex values or real phase in radians, with 1 to 3 axes. It is not modified. Real phase
        may have any range, and is wrapped first. NaN, infinite, complex zero and masked values are
        excluded, and so is zero fill in real phase. A Dask or Zarr array is unwrapped blockwise,
        and the results are Dask arrays.
    corr : array_like, optional
        Coherence in 0-1, or encoded as 0-255 or 0-65535. By default, estimated from the phase.
    nlooks : float, optional
        The number of independent looks averaged into each pixel. By default, estimated.
    cost : {"coherence", "residual", "smooth", "defo"}
        The edge cost of "potts": ``(1 - coherence) ** coherence_exponent + phase_weight *
        difference ** 2``, or the negative log probability that the cycle offset between the two
        pixels is zero. SNAPHU's "smooth" and "defo" both select the default.
    init : {"mcf", "mst"}
        SNAPHU's initialization. It has no effect, because aggregation gives the initial solution.
    mask : array_like, optional
        True or nonzero at the pixels to unwrap.
    weights : array_like, optional
        A reliability measure other than coherence, in any unit, such as an MRI magnitude.
    frame_axis : int, optional
        An axis of independent frames, such as dates or echoes. `corr`, `mask` and `weights` either
        have this axis too, or apply to every frame.
    method : {"auto", "potts"}
        "auto" is the most accurate. "potts" is the method of the thesis, which segments the fringes
        and then merges them. The next three parameters apply only to "potts".
    beta : float, increasing sequence of float, or "auto"
        The mean edge cost below which two regions are one fringe. "auto" depends on `cost`.
    coherence_exponent, phase_weight : float
        The coefficients of the "coherence" cost.
    block_size : int, optional
        The side length of a block, rounded up to a multiple of 8. It forces blockwise processing.
    store : path, optional
        A directory for the results of the blocks, which all workers must share. A rerun reuses
        them. By default, a temporary directory that is deleted with the result.
    threads : int, optional
        By default, the number of available CPUs. The result does not depend on it.
    progress : callable, optional
        Called with the completed fraction about every 15 ms. It can raise to cancel the call.
    **snaphu_options
        The other keywords of `snaphu.unwrap`. `unw` and `conncomp` are output arrays, `nproc` is
        `threads`, and components under `min_conncomp_frac` of a frame's pixels get label 0. The
        solver, tile and scratch options have no effect.

    Returns
    -------
    Unwrapped
        Its arrays have the shape of `igram`. Components are labeled separately in each frame.

    Examples
    --------
    >>> phase, components = unwrap(np.exp(1j * np.arange(9.0)))
    >>> round(float(phase[-1] - phase[0]))
    8
    """
    shape = tuple(to_array_like(igram).shape)
    axis = None if frame_axis is None else validate_axis("frame_axis", frame_axis, shape)
    validate_snaphu_keywords(init, snaphu_options, shape)
    options = UnwrapOptions(
        nlooks=nlooks,
        frame_axis=axis,
        method=method,
        cost=cost,
        beta=beta,
        coherence_exponent=coherence_exponent,
        phase_weight=phase_weight,
        min_conncomp_frac=snaphu_options.get("min_conncomp_frac", 0.0),
    )
    threads = resolve_thread_count(get_requested_threads(threads, snaphu_options))
    maps = {"corr": corr, "mask": mask, "weights": weights}
    inputs = FrameInputs(igram, None, maps, validate_progress(progress))
    if block_options := resolve_block_options(igram, block_size, store):
        # Dask is optional, and slow to import.
        from napari_sna.unwrapping.blockwise import unwrap_blockwise

        result = unwrap_blockwise(inputs, options, block_options, threads)
        return write_outputs(result, snaphu_options)
    size = memory.estimate_memory("unwrap", shape, axis, model=options.method)
    with memory.guard_memory("unwrap", shape, size, inputs.progress) as guarded_progress:
        inputs = replace(inputs, progress=guarded_progress)
        solve = partial(unwrap_frame, options=options)
        frames = map_frames(solve, inputs, axis, alpha=False, threads=threads)
        result = next(frames) if axis is None else stack_frames(frames, shape, axis, options)
    return write_outputs(result, snaphu_options)


def residues(
    igram: ArrayLike, *, mask: ArrayLike | None = None, frame_axis: int | None = None
) -> Residues:
    """Find the residues, which noise and discontinuities cause in the wrapped phase.

    The parameters are those of `unwrap`. Loops that contain a missing pixel are excluded. A volume
    has loops in all three planes.

    Examples
    --------
    >>> positions, signs = residues([[0.0, 1.6], [4.8, 3.2]])
    >>> positions.tolist(), signs.tolist()
    ([[0.5, 0.5]], [1])
    """
    results = []
    frames = split_frames(FrameInputs(igram, None, {"mask": mask}, None), frame_axis, alpha=False)
    for index, frame in enumerate(frames):
        phase = validate_interferogram(frame.image, **frame.maps).compute_phase()
        positions, signs = _find_residues(phase)
        if frame_axis is not None:
            positions = np.insert(positions, frame_axis % (phase.ndim + 1), index, axis=1)
        results.append((positions, signs))
    return Residues(*map(np.concatenate, zip(*results, strict=True)))


def _find_residues(phase: NDArray[np.float32]) -> Residues:
    phase *= np.float32(1 / math.tau)
    wraps = [np.rint(np.diff(phase, axis=axis)) for axis in range(phase.ndim)]
    positions, signs = [np.empty((0, phase.ndim))], [np.empty(0, np.int8)]
    for down, right in itertools.combinations(range(phase.ndim), 2):
        charge = np.diff(wraps[right], axis=down) - np.diff(wraps[down], axis=right)
        corners = np.unravel_index(np.flatnonzero(np.abs(charge) > 0), charge.shape)
        positions.append(np.transpose(corners) + np.isin(range(phase.ndim), (down, right)) / 2)
        signs.append(np.sign(charge[corners]).astype(np.int8))
    return Residues(np.concatenate(positions), np.concatenate(signs))
