"""Replacement of a hierarchy's result by an edited label image."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_sna import _core
from napari_sna._utils.progress import Progress
from napari_sna.correction.numbering import assign_labels
from napari_sna.correction.trees import load_frame, replace_tree, to_engine_arguments
from napari_sna.hierarchy.api import Hierarchy, LabelArray, compute_label_map
from napari_sna.hierarchy.serialization import MAX_LABEL
from napari_sna.inputs.image import validate_pixel_map
from napari_sna.measurements.regions import ChannelSums


def impose_labels(
    hierarchy: Hierarchy,
    labels: ArrayLike,
    image: Any,
    frame_index: tuple[slice | int, ...] = (),
    progress: Progress | None = None,
    *,
    estimate_means: bool = False,
) -> Hierarchy:
    """Return a hierarchy whose `labels` are `labels`, with the other levels nested around them.

    With `estimate_means`, `image` is not read: the parts of a finest region keep its mean, and
    the mean of pixels that were masked is NaN.
    """
    arguments, target = to_engine_arguments(hierarchy), _validate_labels(labels, hierarchy.shape)
    corrected = _core.impose_labels(**arguments, labels=target, progress=progress)
    result = replace_tree(hierarchy, corrected)
    if (sums := hierarchy.channel_sums) is not None:
        old_sizes = np.bincount(hierarchy.base.ravel(), minlength=len(sums.sums) + 1)
        origins = corrected.original_labels[1:]
        fractions = corrected.sizes[1:] / old_sizes[origins]
        if estimate_means or ((fractions == 1) & (origins > 0)).all():
            rows = np.insert(sums.sums, 0, np.nan, axis=0)[origins]
            sums = replace(sums, sums=rows * fractions[:, np.newaxis])
        else:
            frame = load_frame(hierarchy, image, frame_index, result.base)
            pixels, threads = frame.to_engine(may_shift=True), arguments["threads"]
            sums = ChannelSums.measure(result.base, corrected.n_base, frame, pixels, threads)
        result = replace(result, channel_sums=sums)
    count = int(result.n_regions[result.level])
    label_ids = np.zeros(count + 1, np.uint32)
    label_ids[compute_label_map(result, count)[result.base.ravel()]] = target.ravel()
    return assign_labels(result, label_ids[1:], hierarchy)


def _validate_labels(labels: ArrayLike, shape: tuple[int, ...]) -> LabelArray:
    values = np.ma.filled(validate_pixel_map("labels", labels, shape), 0)
    if values.dtype.kind == "f" and not np.array_equal(values, np.round(values)):
        raise ValueError("labels must hold integers, but has fractions or NaN")
    if (low := values.min().item()) < 0 or values.max().item() > MAX_LABEL:
        raise ValueError(f"labels must be from 0 to {MAX_LABEL}, got {low} to {values.max()}")
    return np.ascontiguousarray(values, np.uint32)
