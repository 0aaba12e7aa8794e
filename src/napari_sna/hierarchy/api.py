"""Nested partitions of an image, stored as one label image and a list of merges."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from napari_sna import _core
from napari_sna._utils import memory
from napari_sna._utils.files import PathLike
from napari_sna._utils.validation import resolve_thread_count, validate_integer
from napari_sna.hierarchy.serialization import (
    MAX_LABEL,
    Archive,
    Document,
    read_document,
    write_document,
)
from napari_sna.hierarchy.tree import Tree
from napari_sna.inputs.image import to_volume_shape, validate_spatial_shape
from napari_sna.measurements.regions import ChannelSums, Geometry, Table, make_geometry_table

LabelArray = NDArray[np.uint32]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Hierarchy(Tree):
    """Nested label images, from finest to coarsest, as returned by `segment` and `load`.

    ``len(h)`` is the number of levels, and ``h[i]`` computes level ``i``. Every label image is a
    new uint32 array, numbered from 1 in the order of each region's first pixel. 0 means masked.
    After `correct` or `relabel`, `labels` has its own numbers, which may have gaps.

    Attributes
    ----------
    level : int
        The index of the level that `labels` returns.
    n_regions, heights, energies, site_visits : ndarray
        For each level: its number of regions, the beta at which it formed, its Potts energy at
        `beta`, and the number of node visits that computed it. `correct` updates only `n_regions`.
    beta : float
        The beta of `labels`, whether specified or chosen automatically.
    spacing : tuple of float
        The size of a pixel along each axis.
    parameters : dict
        The keyword arguments that reproduce this result from the same arrays. JSON-serializable.
    base : ndarray
        The finest level.
    merges : ndarray
        Pairs of base labels whose regions merge, in order. Level ``i`` is the base after the first
        ``n_regions[0] - n_regions[i]`` of them.
    label_ids : ndarray or None
        The label of each region, in the order of first pixels, in the cut with that many regions.
        None if every cut is numbered consecutively.
    n_reserved_labels : int
        With `label_ids`, the number of labels that `correct` does not give to new regions, even if
        they are no longer in use.
    """

    base: LabelArray
    spacing: tuple[float, ...]
    parameters: dict[str, Any] = field(default_factory=dict)
    channel_sums: ChannelSums | None = None  # None if no image was segmented
    label_ids: LabelArray | None = None
    n_reserved_labels: int = 0
    threads: int | None = None

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def __repr__(self) -> str:
        return (
            f"<Hierarchy of shape {self.shape}: {len(self)} levels from {self.n_regions[0]:,} "
            f"to {self.n_regions[-1]:,} regions, {self.n_regions[self.level]:,} at level "
            f"{self.level}>"
        )

    def __len__(self) -> int:
        return len(self.n_regions)

    def __getitem__(self, level: int) -> LabelArray:
        return self.cut(n_regions=self._get_region_count(level))

    def __iter__(self) -> Iterator[LabelArray]:
        return (self[level] for level in range(len(self)))

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of each label image."""
        return tuple(self.base.shape)

    @property
    def labels(self) -> LabelArray:
        """The result, ``h[h.level]``. Each access computes a new array, which may be modified."""
        return self[self.level]

    def cut(self, n_regions: int | None = None, *, height: float | None = None) -> LabelArray:
        """Return the labels with exactly `n_regions` regions, or the level ``level_at(height)``.

        `n_regions` is any integer from ``h.n_regions[-1]`` to ``h.n_regions[0]``, also between
        levels. Pass either `n_regions` or `height`.
        """
        if height is not None and n_regions is None:
            n_regions = self._get_region_count(self.level_at(height))
        elif height is not None or n_regions is None:
            raise TypeError("cut needs either n_regions or height")
        return self._relabel_base(compute_label_map(self, n_regions))

    def children(self, pixel: Sequence[int]) -> list[NDArray[np.bool_]]:
        """Return masks of the two regions that merged into the region of `labels` at `pixel`.

        The list is empty for a region of the finest level, and for a masked pixel.
        """
        n_base, n_regions = int(self.n_regions[0]), self._get_region_count(self.level)
        lookup = compute_label_map(self, n_regions)
        is_inside = lookup[self.merges[: n_base - n_regions, 0]] == lookup[self.base[tuple(pixel)]]
        if not is_inside.any():
            return []
        last_merge = int(np.flatnonzero(is_inside)[-1])
        lookup = compute_label_map(self, n_base - last_merge)
        labels = self._relabel_base(lookup)
        return [labels == label for label in lookup[self.merges[last_merge]]]

    def relabel(self, mapping: Mapping[int, int], *, n_reserved: int | None = None) -> Self:
        """Return a hierarchy in whose `labels` each key of `mapping` is replaced by its value.

        The labels must stay distinct and positive. `n_reserved` sets `n_reserved_labels`, which by
        default covers every old and new label.
        """
        label_ids = get_label_ids(self).copy()
        indices = {label: index for index, label in enumerate(label_ids.tolist())}
        for old, new in mapping.items():
            if old not in indices:
                raise ValueError(f"mapping has the key {old!r}, which is not in labels")
            if not 1 <= validate_integer(f"mapping[{old}]", new) <= MAX_LABEL:
                raise ValueError(f"mapping[{old}] must be from 1 to {MAX_LABEL}, got {new}")
            label_ids[indices[old]] = new
        labels, counts = np.unique(label_ids, return_counts=True)
        if (counts > 1).any():
            raise ValueError(f"mapping gives several regions the label {labels[counts.argmax()]}")
        if n_reserved is None:
            n_reserved = max(get_reserved_count(self, self.level), int(labels.max(initial=0)))
        n_reserved = min(validate_integer("n_reserved", n_reserved, minimum=0), MAX_LABEL)
        return replace_label_ids(self, label_ids, n_reserved)

    def level_at(self, height: float) -> int:
        """Return the last level whose height is at most `height`, or 0 if there is none."""
        if math.isnan(height):
            raise ValueError("height must not be NaN")
        return max(int(np.searchsorted(self.heights, height, side="right")) - 1, 0)

    def table(self, level: int | None = None, *, n_regions: int | None = None) -> Table:
        """Measure the regions of `labels`, of another `level`, or of ``cut(n_regions)``.

        Returns
        -------
        dict of ndarray
            Columns with one row per region, sorted by label and named as in scikit-image:
            ``label``, ``num_pixels``, ``area`` and ``centroid-*`` (both scaled by `spacing`),
            ``bbox-*`` (in pixels, upper bounds exclusive), and ``intensity_mean`` or, with
            channels, ``intensity_mean-*``.
        """
        lookup, _, table = self._measure_regions(level, n_regions)
        if (sums := self.channel_sums) is not None:
            table |= sums.to_columns(sums.compute_means(lookup, table["num_pixels"], self._threads))
        if (label_ids := self.label_ids) is not None and len(label_ids) == len(table["label"]):
            table["label"], order = label_ids.astype(np.int64), np.argsort(label_ids)
            return {name: column[order] for name, column in table.items()}
        return table

    def mean_image(self, level: int | None = None, *, n_regions: int | None = None) -> NDArray[Any]:
        """Fill each region with its mean, with the image's axes and dtype, and 0 where masked.

        The arguments are those of `table`. Alpha, or a constant fourth channel, is omitted.
        """
        if (sums := self.channel_sums) is None:
            raise ValueError("this hierarchy was not made from an image, so it has no means")
        lookup, labels, table = self._measure_regions(level, n_regions)
        colors = sums.to_colors(sums.compute_means(lookup, table["num_pixels"], self._threads))
        image, axis = self._render_colors(lookup, labels, colors), sums.channel_axis
        return image[..., 0] if axis is None else np.moveaxis(image, -1, axis)

    def saliency(self) -> NDArray[np.float64]:
        """Return boundary strengths: the height at which each boundary disappears.

        A pixel holds the strongest boundary between itself and its next neighbor along any axis,
        so lines are one pixel wide. It is 0 inside the finest regions and next to masked pixels.
        """
        base, n_base = self.base.reshape(to_volume_shape(self.shape)), int(self.n_regions[0])
        heights = self._compute_merge_heights()
        return _core.compute_saliency(base, self.merges, n_base, heights, self._threads).reshape(
            self.shape
        )

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write a file for `load`, atomically. The usual suffix is ``.sna``."""
        write_document(path, Document([to_archive(self)]), overwrite=overwrite)

    @property
    def _threads(self) -> int:
        return resolve_thread_count(self.threads)

    @cached_property
    def _parent_links(self) -> LabelArray:
        return _core.compute_merge_links(self.merges, int(self.n_regions[0]), self._threads)

    def _get_region_count(self, level: int) -> int:
        if not -len(self) <= (level := validate_integer("level", level)) < len(self):
            raise IndexError(f"level is {level}, but the levels are 0 to {len(self) - 1}")
        return int(self.n_regions[level])

    def _measure_regions(
        self, level: int | None, n_regions: int | None
    ) -> tuple[LabelArray, LabelArray, Table]:
        """Return the lookup table, labels and geometry columns of a cut, without `label_ids`."""
        if n_regions is None:
            n_regions = self._get_region_count(self.level if level is None else level)
        elif level is not None:
            raise TypeError("pass level or n_regions, not both")
        lookup = _compute_consecutive_map(self, n_regions)
        labels = self._relabel_base(lookup)
        geometry = self._measure_geometry(lookup, labels, n_regions)
        return lookup, labels, make_geometry_table(geometry, self.spacing)

    def _compute_merge_heights(self) -> NDArray[np.float64]:
        return np.concatenate([[0.0], np.repeat(self.heights[1:], -np.diff(self.n_regions))])

    # LazyHierarchy overrides the methods below. `labels` is ``_relabel_base(lookup)``.

    def _relabel_base(self, lookup: LabelArray) -> LabelArray:
        return _core.apply_label_map(self.base, lookup, self._threads)

    def _render_colors(self, lookup: LabelArray, labels: Any, colors: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(colors.take(labels, axis=0))

    def _measure_geometry(self, lookup: LabelArray, labels: Any, n_regions: int) -> Geometry:
        volume = labels.reshape(to_volume_shape(self.shape))
        return _core.compute_region_geometry(volume, n_regions, self._threads)


def compute_label_map(hierarchy: Hierarchy, n_regions: int) -> LabelArray:
    """Return the lookup table from base labels to the labels of ``hierarchy.cut(n_regions)``."""
    lookup, label_ids = _compute_consecutive_map(hierarchy, n_regions), hierarchy.label_ids
    if label_ids is None or len(label_ids) != n_regions:
        return lookup
    return _core.apply_label_map(lookup, np.concatenate([np.zeros(1, np.uint32), label_ids]), 1)


def get_label_ids(hierarchy: Hierarchy) -> LabelArray:
    """Return the label of each region of ``hierarchy.labels``, in the order of first pixels."""
    count, label_ids = hierarchy.n_regions[hierarchy.level], hierarchy.label_ids
    if label_ids is None or len(label_ids) != count:
        return np.arange(1, count + 1, dtype=np.uint32)
    return label_ids


def replace_label_ids[H: Hierarchy](
    hierarchy: H, label_ids: LabelArray | None, n_reserved: int
) -> H:
    """Return a copy with other label numbers, which shares the cached links of the merges."""
    result = replace(hierarchy, label_ids=label_ids, n_reserved_labels=n_reserved)
    vars(result)["_parent_links"] = hierarchy._parent_links  # noqa: SLF001
    return result


def get_reserved_count(hierarchy: Hierarchy, level: int) -> int:
    """Return the highest label that `level` had before any correction."""
    count, label_ids = int(hierarchy.n_regions[level]), hierarchy.label_ids
    return count if label_ids is None or len(label_ids) != count else hierarchy.n_reserved_labels


def to_archive(hierarchy: Hierarchy) -> Archive:
    """Return the fields to save. The finest level of a blockwise result is loaded."""
    values = {f.name: getattr(hierarchy, f.name) for f in fields(Archive)}
    if not isinstance(base := values["base"], np.ndarray):
        validate_spatial_shape(base.shape, None)
        remedy = "keep its store instead"
        memory.check_available_memory(2 * base.nbytes, "saving this hierarchy", remedy)
        values["base"] = np.asarray(base)
    return Archive(**values)


def _compute_consecutive_map(hierarchy: Hierarchy, n_regions: int) -> LabelArray:
    count, low, high = validate_integer("n_regions", n_regions), *hierarchy.n_regions[[-1, 0]]
    if not int(low) <= count <= int(high):
        raise ValueError(f"n_regions is {count}, but this hierarchy has {low} to {high}")
    return _core.compute_label_map(hierarchy._parent_links, int(high) - count)  # noqa: SLF001


def load(path: PathLike) -> Hierarchy | list[Hierarchy]:
    """Read a hierarchy that `Hierarchy.save` or napari wrote, or a list for a layer with frames.

    Raises
    ------
    ValueError
        If the file has another format, is corrupt, or was written by a later release.
    """
    document = read_document(path)
    frames = [Hierarchy(**vars(archive)) for archive in document.frames]
    return frames if document.has_frames else frames[0]
