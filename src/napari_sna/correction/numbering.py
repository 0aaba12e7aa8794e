"""Label numbers that survive a correction."""

import numpy as np

from napari_sna import _core
from napari_sna.hierarchy.api import (
    Hierarchy,
    LabelArray,
    get_label_ids,
    get_reserved_count,
    replace_label_ids,
)
from napari_sna.hierarchy.serialization import MAX_LABEL


def assign_labels(hierarchy: Hierarchy, inherited: LabelArray, previous: Hierarchy) -> Hierarchy:
    """Give the regions of `hierarchy` the labels `inherited`, and replace 0 by unused labels.

    A new label exceeds every label of `previous`, including those that it reserves.
    """
    reserved = get_reserved_count(previous, previous.level)
    new_regions = np.flatnonzero(inherited == 0)
    label_ids = inherited
    if count := len(new_regions):
        last = max(reserved, int(get_label_ids(previous).max(initial=0)), int(inherited.max()))
        if last + count > MAX_LABEL:
            raise ValueError(f"new regions need labels up to {last + count}, above {MAX_LABEL}")
        label_ids = inherited.copy()
        label_ids[new_regions] = np.arange(last + 1, last + count + 1)
    if reserved == len(label_ids) and np.array_equal(label_ids, np.arange(1, reserved + 1)):
        return replace_label_ids(hierarchy, None, 0)
    return replace_label_ids(hierarchy, label_ids, reserved)


def inherit_labels(hierarchy: Hierarchy, previous: Hierarchy) -> Hierarchy:
    """Renumber `hierarchy` to agree with `previous`, another correction of the same result.

    A region that inherits no label keeps its own, unless `previous` uses that label.
    """
    old, new = previous.labels.ravel(), replace_label_ids(hierarchy, None, 0).labels.ravel()
    starts = np.flatnonzero(np.r_[True, (old[1:] != old[:-1]) | (new[1:] != new[:-1])])
    own = get_label_ids(hierarchy)
    sizes = np.diff(starts, append=len(old)).astype(np.uint32)
    inherited = _core.match_labels(old[starts], new[starts], sizes, len(own))
    keeps_own = (inherited == 0) & ~np.isin(own, get_label_ids(previous))
    return assign_labels(hierarchy, np.where(keeps_own, own, inherited), previous)
