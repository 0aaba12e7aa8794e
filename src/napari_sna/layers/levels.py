"""A common level index for the hierarchies of one or more frames."""

import uuid
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna import _core
from napari_sna._utils.arrays import is_lazy
from napari_sna._utils.validation import resolve_thread_count
from napari_sna.hierarchy.api import Hierarchy, compute_label_map, get_reserved_count
from napari_sna.hierarchy.serialization import MAX_LABEL
from napari_sna.layers.features import to_features
from napari_sna.layers.multiscale import build_pyramid


class Levels:
    """The levels of one or more frames, aligned so that `level` selects each frame's result.

    Each frame's level is clamped to its range. Each frame's labels follow those of the previous
    frame, so that each region has one row of measurements. The labels that `correct` adds follow
    those of all frames, so they shift no others. With ``unique=False``, no label is changed.
    """

    def __init__(self, result: Hierarchy | Sequence[Hierarchy], *, unique: bool = True) -> None:
        self._has_frames = not isinstance(result, Hierarchy)
        self.frames = [result] if isinstance(result, Hierarchy) else list(result)
        if not self.frames or not all(isinstance(h, Hierarchy) for h in self.frames):
            raise TypeError("cannot create layers: a list must contain one Hierarchy per frame")
        self.level = max(h.level for h in self.frames)
        steps = np.arange(-self.level, max(len(h) - h.level for h in self.frames))
        self._frame_levels = [np.clip(h.level + steps, 0, len(h) - 1) for h in self.frames]
        pairs = list(zip(self.frames, self._frame_levels, strict=True))
        counts = np.array([h.n_regions[levels] for h, levels in pairs])
        self._is_offset = unique and len(self.frames) > 1
        reserved = [[get_reserved_count(h, int(i)) for i in levels] for h, levels in pairs]
        self._label_ends = np.insert(np.cumsum(reserved, axis=0), 0, 0, axis=0)
        self.n_regions: NDArray[np.int64] = counts.sum(axis=0)
        self.energies: NDArray[np.float64] = np.sum([h.energies[i] for h, i in pairs], axis=0)

    def __len__(self) -> int:
        return len(self.n_regions)

    @property
    def is_lazy(self) -> bool:
        """Whether the hierarchies were computed blockwise."""
        return is_lazy(self.frames[0].base)

    def own_levels(self, level: int) -> list[int]:
        """Return the level of each frame's hierarchy that corresponds to `level`."""
        return [int(levels[level]) for levels in self._frame_levels]

    def labels(self, level: int) -> Any:
        """Return the labels at `level`, frames first. Multiple frames are computed on demand."""
        if self.is_lazy:
            return self.pyramid(level)[0]
        if len(self.frames) == 1:
            return self._cut_frame(0, level)
        import dask.array  # Slow to import, and seldom needed.

        name, shape = f"sna-level-{uuid.uuid4().hex}", self.frames[0].shape
        tasks = {
            (name, frame, *[0] * len(shape)): (partial(self._cut_frame, frame, level),)
            for frame in range(len(self.frames))
        }
        chunks = ((1,) * len(self.frames), *[(length,) for length in shape])
        return dask.array.Array(tasks, name, chunks, dtype=np.uint32)

    def pyramid(self, level: int) -> list[Any]:
        """Return the lazy `labels` at each resolution. Only the first call reads any data."""
        label_maps = [self._build_label_map(frame, level) for frame in range(len(self.frames))]
        name = f"sna-level-{uuid.uuid4().hex}"
        return [
            base.map_blocks(partial(_relabel_block, label_maps), name=f"{name}-{index}", meta=base)
            for index, base in enumerate(self._base_pyramid)
        ]

    def table(self, level: int) -> dict[str, NDArray[Any]]:
        """Return the measurements at `level`, with the labels in napari's ``index`` column."""
        tables = []
        for frame, hierarchy in enumerate(self.frames):
            table = dict(hierarchy.table(int(self._frame_levels[frame][level])))
            index = self._offset_labels(table.pop("label"), frame, level)
            frame_column = {"frame": np.full(len(index), frame)} if self._has_frames else {}
            tables.append({"index": index, **frame_column, **table})
        return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}

    def features(self, level: int) -> dict[str, NDArray[Any]]:
        """Return `table` for ``layer.features``, where row n describes label n."""
        return to_features(self.table(level))

    @cached_property
    def _base_pyramid(self) -> list[Any]:
        return build_pyramid(np.stack([h.base for h in self.frames]), 0, self.frames[0].spacing)

    def _build_label_map(self, frame: int, level: int) -> NDArray[np.uint32]:
        hierarchy = self.frames[frame]
        n_regions = int(hierarchy.n_regions[self._frame_levels[frame][level]])
        return self._offset_labels(compute_label_map(hierarchy, n_regions), frame, level)

    def _offset_labels(self, labels: NDArray[Any], frame: int, level: int) -> NDArray[Any]:
        """Convert the labels of one frame to those of the layer."""
        if not self._is_offset:
            return labels
        start, end, total = self._label_ends[[frame, frame + 1, -1], level]
        shifted = labels + start
        added = total + (shifted - end - 1) * len(self.frames) + frame + 1
        result = np.where(shifted > end, added, shifted) * (labels > 0)
        if (highest := result.max(initial=0)) > MAX_LABEL:
            raise ValueError(f"the frames need labels up to {highest}, above {MAX_LABEL}")
        return np.asarray(result, labels.dtype)

    def _cut_frame(self, frame: int, level: int) -> NDArray[np.uint32]:
        hierarchy, label_map = self.frames[frame], self._build_label_map(frame, level)
        threads = resolve_thread_count(hierarchy.threads)
        return _core.apply_label_map(hierarchy.base, label_map, threads)[np.newaxis]


def _relabel_block(
    label_maps: list[NDArray[np.uint32]], base: NDArray[np.uint32], block_id: Any = None
) -> NDArray[np.uint32]:
    return _core.apply_label_map(np.ascontiguousarray(base), label_maps[block_id[0]], 1)
