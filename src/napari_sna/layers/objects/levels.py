"""The levels of an objects layer, with its filters and its edits."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from napari_sna._utils.validation import validate_bool, validate_integer
from napari_sna.hierarchy.api import LabelArray
from napari_sna.layers.levels import Levels
from napari_sna.layers.objects.frames import Candidates, Patch, create_frames
from napari_sna.measurements.objects import measure_objects
from napari_sna.measurements.regions import Table
from napari_sna.objects.api import compute_default_min_size
from napari_sna.objects.result import Objects, validate_score

History = tuple[Patch | None, ...]  # Oldest first. None reverts all earlier edits.


@dataclass(frozen=True)
class Filters:
    """The options of `segment_objects` that only drop objects."""

    min_size: int | None = 0
    min_score: float = 0.0
    exclude_border: bool = False

    def __post_init__(self) -> None:
        size = self.min_size
        vars(self).update(  # A frozen dataclass does not allow assignment.
            min_size=None if size is None else validate_integer("min_size", size, minimum=0),
            min_score=validate_score(self.min_score),
            exclude_border=validate_bool("exclude_border", self.exclude_border),
        )


class ObjectLevels(Levels):
    """`Levels` whose labels are edited and filtered. It is immutable, and cheap to derive.

    `frames` and `n_regions` are those of the result. If it `is_seeded`, its labels are not offset
    between frames, and only the border filter applies.
    """

    def __init__(self, result: Objects | Sequence[Objects], *, is_seeded: bool = False) -> None:
        results = [result] if isinstance(result, Objects) else list(result)
        if not all(isinstance(objects, Objects) for objects in results):
            raise TypeError("cannot create layers: a list must contain one Objects per frame")
        hierarchies = [objects.hierarchy for objects in results]
        super().__init__(result.hierarchy if isinstance(result, Objects) else hierarchies)
        unique = not is_seeded and all(h.label_ids is None for h in hierarchies)
        self.object_frames = self._unedited = create_frames(results, unique=unique)
        self.is_seeded, self.filters = is_seeded, Filters()
        self.history: History = ()

    @property
    def patches(self) -> list[Patch]:
        """The edits that are in effect, oldest first."""
        return [p for p in takewhile(bool, reversed(self.history)) if p is not None][::-1]

    def replace_filters(self, filters: Filters) -> Self:
        levels = copy(self)
        levels.filters = filters
        return levels

    def replace_history(self, history: History) -> Self:
        levels = copy(self)
        levels.history, levels.object_frames = history, list(self.object_frames)
        old, new = self.patches, levels.patches
        for index in {patch.frame for patch in set(old) ^ set(new)}:
            patches = [patch for patch in new if patch.frame == index]
            levels.object_frames[index] = self._unedited[index].apply_patches(patches)
        return levels

    def get_min_size(self, frame: int) -> int:
        """Return `filters.min_size`, with None resolved as `segment_objects` does."""
        if self.filters.min_size is not None:
            return self.filters.min_size
        hierarchy, diameter = self.frames[frame], self.object_frames[frame].objects.diameter
        return compute_default_min_size(diameter, hierarchy.spacing, hierarchy.shape)

    def select_objects(self, frame: int, level: int) -> tuple[Candidates, NDArray[np.bool_]]:
        """Return the objects of a frame, and which of them pass the filters."""
        own_level = int(self._frame_levels[frame][level])
        candidates = self.object_frames[frame].list_candidates(own_level)
        is_kept = candidates.sizes > 0
        if not self.is_seeded:
            is_kept &= candidates.sizes >= self.get_min_size(frame)
            is_kept &= candidates.scores >= self.filters.min_score
        if self.filters.exclude_border:
            is_kept &= ~candidates.touches_border
        return candidates, is_kept

    def count_objects(self, level: int) -> tuple[int, int]:
        """Return the numbers of objects that are shown, and that the filters hide."""
        selections = [self.select_objects(frame, level) for frame in range(len(self.frames))]
        shown = sum(int(is_kept.sum()) for _, is_kept in selections)
        return shown, sum(int(np.count_nonzero(x.sizes)) for x, _ in selections) - shown

    def find_unused_label(self, level: int) -> int:
        """Return a label above those of the result, of `level`, and of every edit."""
        rows = [(frame, x) for frame in range(len(self.frames)) for x in {level, self.level}]
        arrays = [self.select_objects(*row)[0].labels for row in rows]
        arrays += [patch.labels for patch in self.patches]
        return max(int(labels.max(initial=0)) for labels in arrays) + 1

    def render_frame(self, frame: int, level: int) -> LabelArray:
        return self.object_frames[frame].render_labels(*self.select_objects(frame, level))

    def get_scores(self, level: int) -> NDArray[np.float32]:
        """Return the score of each object that is shown, sorted by frame and label."""
        selections = (self.select_objects(frame, level) for frame in range(len(self.frames)))
        return np.concatenate([x.scores[k][np.argsort(x.labels[k])] for x, k in selections])

    def table(self, level: int) -> Table:
        """Return the shapes and scores at `level`. `measure_layer` adds the intensities."""
        labels, axis = self.labels(level), 0 if self._has_frames else None
        table = measure_objects(
            labels if self._has_frames else labels[0],
            spacing=self.frames[0].spacing,
            frame_axis=axis,
        )
        return {"index": table.pop("label"), **table, "score": self.get_scores(level)}

    def _cut_frame(self, frame: int, level: int) -> NDArray[Any]:
        return self.render_frame(frame, level)[np.newaxis]
