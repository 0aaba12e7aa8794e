"""Conversion between a `Hierarchy` and the arguments and results of the engine's corrections."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_sna import _core
from napari_sna._utils.arrays import to_array_like
from napari_sna._utils.validation import resolve_thread_count
from napari_sna.hierarchy.api import Hierarchy, LabelArray
from napari_sna.hierarchy.tree import Tree
from napari_sna.inputs.image import Image, to_volume_shape, to_volume_spacing, validate_image


def to_engine_arguments(hierarchy: Hierarchy) -> dict[str, Any]:
    """Return the keywords that `_core.correct_tree` and `_core.impose_labels` share."""
    if not isinstance(hierarchy.base, np.ndarray):
        raise TypeError("a blockwise result cannot be corrected: load it with its compute() first")
    counts, sums = hierarchy.n_regions, hierarchy.channel_sums
    return {
        "base": hierarchy.base.reshape(to_volume_shape(hierarchy.shape)),
        "merges": hierarchy.merges,
        "sums": np.empty((counts[0], 0)) if sums is None else sums.sums,
        "level_step": int(counts[0] - counts[hierarchy.level]),
        "spacing": to_volume_spacing(hierarchy.spacing),
        "connectivity": hierarchy.parameters.get("connectivity", 1),
        "threads": resolve_thread_count(hierarchy.threads),
    }


def replace_tree(hierarchy: Hierarchy, corrected: _core.CorrectedTree, **fields: Any) -> Hierarchy:
    """Return `hierarchy` with the new base and merges, consecutive labels, and other `fields`."""
    base = hierarchy.base if corrected.base is None else corrected.base.reshape(hierarchy.shape)
    fields |= vars(_update_levels(hierarchy, corrected))
    return replace(hierarchy, **fields, base=base, label_ids=None, n_reserved_labels=0)


def load_frame(
    hierarchy: Hierarchy, image: Any, frame_index: tuple[slice | int, ...], base: LabelArray
) -> Image:
    """Return the frame of `image` that `hierarchy` was computed from, masked where `base` is 0."""
    if (sums := hierarchy.channel_sums) is None:
        return validate_image(np.zeros(hierarchy.shape, np.uint8), channel_axis=None)
    if image is None:
        raise ValueError("dividing a region of the finest level needs the image, but image is None")
    stack, axis, n_channels = to_array_like(image), sums.channel_axis, sums.sums.shape[1]
    source = stack[frame_index] if len(stack.shape) >= len(frame_index) > 0 else stack
    shape = tuple(n for i, n in enumerate(source.shape) if i != axis)
    if shape == hierarchy.shape and len(source.shape) == len(shape) + (axis is not None):
        frame = validate_image(
            source,
            channel_axis=axis,
            alpha=hierarchy.parameters.get("alpha", False),
            mask=None if base.all() else base,
            keep_channels=n_channels == 4,
        )
        if frame.n_channels == n_channels:
            return frame
    raise ValueError(f"image has shape {tuple(stack.shape)}, unlike the one that was segmented")


def _update_levels(tree: Tree, corrected: _core.CorrectedTree) -> Tree:
    """Map the levels of `tree` onto the new merges, adding a finest or coarsest one if needed."""
    n_base, n_top = corrected.n_base, corrected.n_base - len(corrected.steps)
    level_steps = tree.n_regions[0] - tree.n_regions
    counts = n_base - np.searchsorted(corrected.steps, level_steps, side="right")
    if tree.level > 0:
        counts[0] = n_base
    has_first, has_last = int(counts[0] < n_base), int(counts[-1] > n_top)
    rows = np.arange(-has_first, len(counts) + has_last)
    old_rows = np.maximum(np.minimum(rows, len(counts) - 1), 0)
    counts, heights = counts[old_rows].astype(np.int64), tree.heights[old_rows]
    counts[0], counts[-1] = n_base, n_top
    if has_last:
        heights[-1] = np.nextafter(heights[-1], np.inf)
    return Tree(
        merges=corrected.merges,
        n_regions=counts,
        heights=heights,
        energies=tree.energies[old_rows],
        site_visits=tree.site_visits[old_rows] * (rows == old_rows),
        level=tree.level + has_first,
        beta=tree.beta,
    )
