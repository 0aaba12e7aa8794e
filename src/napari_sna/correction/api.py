"""Correction of a hierarchy, so that one level satisfies constraints on sets of pixels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_sna import _core
from napari_sna._utils.errors import add_context
from napari_sna._utils.progress import Progress, scale_progress, validate_progress
from napari_sna._utils.validation import validate_integer
from napari_sna.correction.constraints import Constraints, PixelSets, unravel_pixel
from napari_sna.correction.numbering import assign_labels
from napari_sna.correction.painting import impose_labels
from napari_sna.correction.trees import load_frame, replace_tree, to_engine_arguments
from napari_sna.hierarchy.api import Hierarchy, compute_label_map
from napari_sna.inputs.frames import get_map_frame
from napari_sna.measurements.regions import ChannelSums


def correct[Result: Hierarchy | list[Hierarchy]](
    result: Result,
    image: ArrayLike | None = None,
    *,
    together: PixelSets = (),
    apart: PixelSets = (),
    strokes: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    level: int | Sequence[int] | None = None,
    frame_axis: int = 0,
    progress: Progress | None = None,
) -> Result:
    """Return a hierarchy whose `labels` satisfy constraints, without segmenting again.

    Every level stays nested and connected. Regions that are kept apart merge in a new last level.
    Other regions keep their labels. A merged region takes the label of its largest part. The
    largest part of a split region keeps its label, and the others get new, higher labels.
    The constraints of an earlier call do not carry over, so pass them all at once.

    Parameters
    ----------
    result : Hierarchy or list of Hierarchy
        The result of `segment` or `load`. It is not modified.
    image : array_like, optional
        The image that was segmented. It is required, and read, only if a region of the finest
        level has to be divided.
    together : list of lists of pixels
        The pixels of each list lie in one region. A pixel is an index, such as ``(row, column)``.
        Regions that are not adjacent are joined by a path through the weakest boundaries.
    apart : list of lists of pixels
        The pixels of each list lie in different regions.
    strokes : array_like of int, optional
        Pixels of the same value lie in one region, and those of different values in different
        ones. Zero and masked pixels are unconstrained.
    labels : array_like of int, optional
        An edited copy of the level, which replaces it exactly before the constraints apply.
        Pixels that are 0 become masked, so setting a region to 0 deletes it.
    level : int or sequence of int, optional
        The level to correct and return as `labels`, or one per frame. By default ``result.level``.
    frame_axis : int
        For a list, the axis of `image` that holds the frames. Pixels have their frame's index at
        that position. `strokes` and `labels` have that axis too, or apply to every frame.
    progress : callable, optional
        Called with the fraction done. An exception from it cancels the run.

    Raises
    ------
    ValueError
        If the constraints contradict each other, or no path is found between pixels that must
        stay together. The message names the pixels.

    Examples
    --------
    >>> from napari_sna import segment
    >>> h = segment(np.array([[0.0, 0.0, 1.0, 1.0, 3.0, 3.0]]), beta=0.1)
    >>> correct(h, together=[[(0, 0), (0, 2)]]).labels.tolist()
    [[1, 1, 1, 1, 3, 3]]
    """
    progress = validate_progress(progress)
    if isinstance(result, Hierarchy):
        constraints = Constraints.from_arguments(together, apart, strokes, result.shape)
        return _correct_frame(_select_level(result, level), image, labels, constraints, progress)  # type: ignore[return-value]
    if not (isinstance(result, list) and result and all(isinstance(h, Hierarchy) for h in result)):
        raise TypeError("result must be a Hierarchy, or a list with one for each frame")
    levels: Any = [level] * len(result) if np.ndim(level) == 0 else level  # type: ignore[arg-type]
    if len(levels) != len(result):
        raise ValueError(f"level has {len(levels)} entries, but there are {len(result)} frames")
    image_axis, axis = _resolve_frame_axis(result[0], frame_axis)
    shape = (*result[0].shape[:axis], len(result), *result[0].shape[axis:])
    all_constraints = Constraints.from_arguments(together, apart, strokes, shape)
    frames = []
    for index, hierarchy in enumerate(result):
        frame_strokes = get_map_frame("strokes", strokes, shape, axis, index)
        frame_labels = get_map_frame("labels", labels, shape, axis, index)
        constraints = all_constraints.select_frame(axis, index, frame_strokes)
        report = scale_progress(progress, index / len(result), index / len(result))
        frame_index = (slice(None),) * image_axis + (index,)
        try:
            hierarchy = _select_level(hierarchy, levels[index])
            frames.append(
                _correct_frame(hierarchy, image, frame_labels, constraints, report, frame_index)
            )
        except ValueError as error:
            raise add_context(f"in frame {index}, ", error) from None
    return frames  # type: ignore[return-value]


def _resolve_frame_axis(hierarchy: Hierarchy, frame_axis: int) -> tuple[int, int]:
    """Return the frame axis among the image's axes, and among those other than channels."""
    channel_axis = None if hierarchy.channel_sums is None else hierarchy.channel_sums.channel_axis
    ndim = len(hierarchy.shape) + 1 + (channel_axis is not None)
    if not -ndim <= validate_integer("frame_axis", frame_axis) < ndim:
        raise ValueError(f"frame_axis is {frame_axis}, but the image had {ndim} axes")
    axis = frame_axis % ndim
    return axis, axis - (channel_axis is not None and channel_axis < axis)


def _select_level(hierarchy: Hierarchy, level: Any) -> Hierarchy:
    if level is None:
        return hierarchy
    if not -len(hierarchy) <= validate_integer("level", level) < len(hierarchy):
        raise ValueError(f"level is {level}, but the hierarchy has {len(hierarchy)} levels")
    return replace(hierarchy, level=int(level) % len(hierarchy))


def _correct_frame(
    hierarchy: Hierarchy,
    image: ArrayLike | None,
    labels: ArrayLike | None,
    constraints: Constraints,
    progress: Progress | None,
    frame_index: tuple[slice | int, ...] = (),
) -> Hierarchy:
    arguments = to_engine_arguments(hierarchy)
    if labels is not None:
        hierarchy = impose_labels(hierarchy, labels, image, frame_index, progress)
        arguments = to_engine_arguments(hierarchy)
    must_links, cannot_links, n_sets = constraints.to_engine(hierarchy.base)
    if not n_sets:
        return hierarchy
    arguments |= {"must_links": must_links, "cannot_links": cannot_links, "n_sets": n_sets}
    solve = partial(_core.correct_tree, **arguments, progress=progress)
    if (tree := solve()) is None:  # The image is loaded only if a base region must be divided.
        frame = load_frame(hierarchy, image, frame_index, hierarchy.base)
        pixels = frame.to_engine(may_shift=True)
        tree = solve(image=pixels.values, data_range=pixels.white)
    if not isinstance(tree, _core.CorrectedTree):
        raise ValueError(_describe_failure(tree, constraints, hierarchy.shape))
    sums = hierarchy.channel_sums
    if tree.base is not None and sums is not None:
        base = tree.base.reshape(hierarchy.shape)
        sums = ChannelSums.measure(base, tree.n_base, frame, pixels, arguments["threads"])
    parameters = hierarchy.parameters | constraints.to_parameters()
    result = replace_tree(hierarchy, tree, channel_sums=sums, parameters=parameters)

    count = int(result.n_regions[result.level])
    old = compute_label_map(hierarchy, hierarchy.n_regions[hierarchy.level])
    if tree.base is not None:
        old = old[tree.original_labels]
    inherited = _core.match_labels(old, compute_label_map(result, count), tree.sizes, count)
    return assign_labels(result, inherited, hierarchy)


def _describe_failure(failure: object, constraints: Constraints, shape: tuple[int, ...]) -> str:
    if isinstance(failure, _core.NoPath):
        source, target = unravel_pixel(failure.source, shape), unravel_pixel(failure.target, shape)
        return (
            f"the pixels {source} and {target} must stay together, but no path was found between "
            "them: it is blocked by the mask, or by pixels that must stay apart from them"
        )
    assert isinstance(failure, _core.Contradiction)
    pixel = unravel_pixel(failure.pixel, shape)
    name = [*constraints.apart, "their strokes"][failure.group]
    return f"some pixels must stay together, among them {pixel}, but are kept apart by {name}"
