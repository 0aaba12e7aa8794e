"""The objects of one frame at any level, as a lookup table and a sparse set of edited pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from napari_sna import _core
from napari_sna._utils.validation import resolve_thread_count
from napari_sna.hierarchy.api import LabelArray, compute_label_map, get_label_ids
from napari_sna.hierarchy.serialization import MAX_LABEL
from napari_sna.objects.result import Objects

Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Patch:
    """One edit: the flat indices and new labels of all pixels of the objects that it changes."""

    frame: int
    indices: Indices
    labels: LabelArray


class Candidates(NamedTuple):
    """The objects of a level before filtering. Row 0 is the background, and a size may be 0."""

    labels: LabelArray
    sizes: NDArray[np.int64]
    scores: NDArray[np.float32]
    touches_border: NDArray[np.bool_]
    base_rows: LabelArray  # The row of each finest region.
    edited_rows: Indices  # The row of each edited pixel.


@dataclass(frozen=True, eq=False)
class ObjectFrame:
    """A frame's result and its edits, which take precedence at every level.

    The arrays `base_*` have one entry for each finest region, and describe its unedited pixels.
    An object's label is the lowest of its `base_ids`, so it persists across levels.
    """

    objects: Objects
    base_ids: LabelArray
    base_scores: NDArray[np.float64]
    base_sizes: NDArray[np.int64]
    base_border_sizes: NDArray[np.int64]
    max_id: int  # Of all frames.
    edited_indices: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    edited_labels: LabelArray = field(default_factory=lambda: np.empty(0, np.uint32))

    def apply_patches(self, patches: Sequence[Patch]) -> Self:
        """Return this unedited frame with `patches` applied in order."""
        if not patches:
            return self
        indices, last = np.unique(
            np.concatenate([patch.indices for patch in reversed(patches)]), return_index=True
        )
        base, count = self.objects.hierarchy.base, len(self.base_ids)
        covered, is_border = base.ravel()[indices], _is_on_border(indices, base.shape)
        return replace(
            self,
            base_sizes=self.base_sizes - np.bincount(covered, minlength=count),
            base_border_sizes=self.base_border_sizes
            - np.bincount(covered[is_border], minlength=count),
            edited_indices=indices,
            edited_labels=np.concatenate([patch.labels for patch in reversed(patches)])[last],
        )

    def list_candidates(self, level: int) -> Candidates:
        """Return the unedited objects of `level`, and then the edited ones, whose score is 1."""
        hierarchy = self.objects.hierarchy
        count = int(hierarchy.n_regions[level])
        rows = compute_label_map(self._unnumbered_hierarchy, count)
        labels = np.full(count + 1, MAX_LABEL, np.uint32)
        np.minimum.at(labels, rows, self.base_ids)
        sizes, border_sizes, score_sums = (
            np.bincount(rows, weights, count + 1)
            for weights in (
                self.base_sizes,
                self.base_border_sizes,
                self.base_sizes * self.base_scores,
            )
        )
        sizes[0] = 0
        edited, edited_rows, edited_sizes, touches_border = self._edited_objects
        while (is_taken := np.isin(labels, edited) & (sizes > 0)).any():
            labels[is_taken] += self.max_id
        scores = np.concatenate([score_sums / np.maximum(sizes, 1), np.ones(len(edited))])
        return Candidates(
            np.concatenate([labels, edited]),
            np.concatenate([sizes.astype(np.int64), edited_sizes]),
            scores.astype(np.float32),
            np.concatenate([border_sizes > 0, touches_border]),
            rows,
            edited_rows + count + 1,
        )

    def render_labels(self, candidates: Candidates, is_kept: NDArray[np.bool_]) -> LabelArray:
        hierarchy, labels = self.objects.hierarchy, candidates.labels * is_kept
        threads = resolve_thread_count(hierarchy.threads)
        image = _core.apply_label_map(hierarchy.base, labels[candidates.base_rows], threads)
        np.put(image, self.edited_indices, labels[candidates.edited_rows])
        return image

    @cached_property
    def _unnumbered_hierarchy(self) -> Any:
        return replace(self.objects.hierarchy, label_ids=None)

    @cached_property
    def _edited_objects(self) -> tuple[LabelArray, Indices, NDArray[np.int64], NDArray[np.bool_]]:
        labels, rows, sizes = np.unique(self.edited_labels, return_inverse=True, return_counts=True)
        is_border = _is_on_border(self.edited_indices, self.objects.hierarchy.shape)
        touches_border = np.bincount(rows[is_border], minlength=len(labels)) > 0
        return labels, rows, sizes * (labels > 0), touches_border


def create_frames(results: Sequence[Objects], *, unique: bool) -> list[ObjectFrame]:
    """Return unedited frames. With `unique`, each frame's labels follow the previous frame's."""
    counts = [len(objects) * unique for objects in results]
    offsets = np.cumsum([0, *counts[:-1]]).tolist()
    labels = [np.sort(get_label_ids(objects.hierarchy)) for objects in results]
    last_id = max(int(x.max(initial=0)) + offset for x, offset in zip(labels, offsets, strict=True))
    max_id = last_id + sum(int(x.hierarchy.n_regions[0]) - len(x) for x in results)
    if 4 * max_id > MAX_LABEL:
        raise ValueError(f"the objects have labels up to {last_id}, which leaves none for edits")
    frames = []
    for objects, sorted_labels, offset in zip(results, labels, offsets, strict=True):
        hierarchy, count = objects.hierarchy, int(objects.hierarchy.n_regions[0]) + 1
        base, owners = hierarchy.base, compute_label_map(hierarchy, len(objects))
        sizes = np.bincount(base.ravel(), minlength=count)
        # The largest finest region of each object has its label. Larger ones get lower IDs.
        order = np.argsort(-sizes[1:], kind="stable") + 1
        largest = np.unique(owners[order], return_index=True)[1]
        ids, others = np.zeros(count, np.uint32), np.delete(order, largest)
        ids[order[largest]] = sorted_labels + offset
        ids[others] = np.arange(len(others)) + last_id + 1
        last_id += len(others)
        scores = np.r_[0.0, objects.scores[np.searchsorted(sorted_labels, owners[1:])]]
        interior = tuple(slice(1, -1) if side > 1 else slice(None) for side in base.shape)
        is_border = np.ones(base.shape, bool)
        is_border[interior] = False
        border_sizes = np.bincount(base[is_border], minlength=count)
        frames.append(ObjectFrame(objects, ids, scores, sizes, border_sizes, max_id))
    return frames


def _is_on_border(indices: Indices, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    is_border = np.zeros(len(indices), bool)
    for coordinates, side in zip(np.unravel_index(indices, shape), shape, strict=True):
        if side > 1:
            is_border |= (coordinates == 0) | (coordinates == side - 1)
    return is_border
