"""Merging, splitting, deleting and painting objects. Other objects keep their labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna.correction.edits import Pixel
from napari_sna.hierarchy.api import LabelArray
from napari_sna.layers.objects.frames import Indices, Patch
from napari_sna.layers.objects.levels import History, ObjectLevels

# Split undoes the last merge of two parts that each have this fraction of the object, since later
# merges often only add a sliver of its rim.
_MIN_PART_FRACTION = 0.15
# An object of a new result is a duplicate of an edited one if edits cover this fraction of it.
_DUPLICATE_FRACTION = 2 / 3


@dataclass(frozen=True)
class FrameEditor:
    """Builds the `Patch` of an edit to one frame, as it is shown at `level`."""

    levels: ObjectLevels
    level: int
    frame: int

    @cached_property
    def labels(self) -> LabelArray:
        return self.levels.render_frame(self.frame, self.level)

    def merge_objects(self, first: Pixel, second: Pixel) -> Patch:
        """Give two objects, which need not touch, the label of the larger."""
        if self.labels[first] == self.labels[second] > 0:
            raise ValueError("Both clicks are in one object. Click two different objects.")
        parts = [self._find_object(first), self._find_object(second)]
        label = self.labels.flat[max(parts, key=len)[0]]
        return self._create_patch([(part, label) for part in parts])

    def delete_object(self, pixel: Pixel) -> Patch:
        return self._create_patch([(self._find_object(pixel), 0)])

    def split_object(self, pixel: Pixel) -> Patch:
        """Divide an object along its strongest boundary. The larger part keeps the label."""
        from scipy import ndimage

        indices, hierarchy = self._find_object(pixel), self.levels.frames[self.frame]
        regions = hierarchy.base.ravel()[indices]
        if (sides := _find_sides(regions, hierarchy.merges)) is None:
            raise ValueError("This object has no inner boundary. Erase a line across it.")
        box, coordinates = _crop_pixels(indices, hierarchy.shape)
        is_first, is_second = (np.isin(regions, side) for side in sides)
        markers = np.zeros(self.labels[box].shape, np.uint8)
        markers[coordinates] = is_first + 2 * is_second
        nearest = ndimage.distance_transform_edt(
            markers == 0, hierarchy.spacing, return_distances=False, return_indices=True
        )
        is_first = markers[tuple(nearest)][coordinates] == 1
        parts = [indices[is_first], indices[~is_first]]
        new_label = self.levels.find_unused_label(self.level)
        return self._create_patch(_number_parts(parts, self.labels[pixel], new_label))

    def paint_stroke(self, stroke: Indices, start: Pixel | None = None) -> Patch:
        """Add the flat indices `stroke`, and what it encloses, to the object at `start`.

        If there is none, they become a new object, whose outline may have a gap.
        """
        label = 0 if start is None else int(self.labels[start])
        if start is not None and label:
            stroke = np.union1d(stroke, self._find_object(start))
        new_label = self.levels.find_unused_label(self.level)
        box, coordinates = _crop_pixels(stroke, self.labels.shape)
        mask = np.zeros(self.labels[box].shape, bool)
        mask[coordinates] = True
        # A stroke in a volume lies in one plane, which is filled on its own.
        mask = _fill_outline(np.atleast_1d(mask.squeeze()), close=not label).reshape(mask.shape)
        offsets = [axis + span.start for axis, span in zip(mask.nonzero(), box, strict=True)]
        indices = np.ravel_multi_index(offsets, self.labels.shape)
        remnants = self._cut_objects(indices, label, new_label + (not label))
        return self._create_patch([*remnants, (indices, label or new_label)])

    def erase_stroke(self, stroke: Indices) -> Patch:
        """Make the flat indices `stroke` background. Each part of a cut object gets a label."""
        if not len(stroke := stroke[self.labels.ravel()[stroke] > 0]):
            raise ValueError("The stroke touches no object.")
        remnants = self._cut_objects(stroke, 0, self.levels.find_unused_label(self.level))
        return self._create_patch([*remnants, (stroke, 0)])

    def _find_object(self, pixel: Pixel) -> Indices:
        if not self.labels[pixel]:
            raise ValueError(f"There is no object at {pixel}.")
        return np.flatnonzero(self.labels == self.labels[pixel])

    def _cut_objects(
        self, removed: Indices, spared_label: int, new_label: int
    ) -> list[tuple[Indices, Any]]:
        """Return the connected parts that remain of the objects under `removed`, with labels."""
        from scipy import ndimage

        flat = self.labels.ravel()
        touched = np.setdiff1d(flat[removed], [0, spared_label])
        remaining = np.setdiff1d(np.flatnonzero(np.isin(flat, touched)), removed)
        remnants = []
        for label in np.unique(flat[remaining]):
            indices = remaining[flat[remaining] == label]
            box, coordinates = _crop_pixels(indices, self.labels.shape)
            mask = np.zeros(self.labels[box].shape, bool)
            mask[coordinates] = True
            components, count = ndimage.label(mask)
            parts = [indices[components[coordinates] == i + 1] for i in range(count)]
            remnants += _number_parts(parts, label, new_label)
            new_label += count - 1
        return remnants

    def _create_patch(self, parts: Sequence[tuple[Indices, Any]]) -> Patch:
        labels = [np.full(len(indices), label, np.uint32) for indices, label in parts]
        return Patch(self.frame, np.concatenate([x for x, _ in parts]), np.concatenate(labels))


def transfer_edits(history: History, levels: ObjectLevels) -> ObjectLevels:
    """Apply `history` to another result of the same pixels, in which edited objects stay as is.

    The rest of each object that duplicates an edited one is erased, by the first edit on it.
    """
    edited = levels.replace_history(history)
    extended: dict[Patch | None, Patch] = {}
    for index in {patch.frame for patch in edited.patches}:
        labels = levels.frames[index].labels.ravel()
        indices, count = edited.object_frames[index].edited_indices, int(labels.max()) + 1
        covered = np.bincount(labels[indices], minlength=count)
        is_duplicate = covered >= _DUPLICATE_FRACTION * np.bincount(labels)
        is_duplicate[0] = False
        rims = np.setdiff1d(np.flatnonzero(is_duplicate[labels]), indices)
        for patch in (patch for patch in edited.patches if patch.frame == index):
            is_touched = np.isin(labels[rims], labels[patch.indices])
            erased, rims = rims[is_touched], rims[~is_touched]
            padded = np.pad(patch.labels, (0, len(erased)))
            extended[patch] = Patch(index, np.concatenate([patch.indices, erased]), padded)
    return levels.replace_history(tuple(extended.get(patch, patch) for patch in history))


def _fill_outline(mask: NDArray[np.bool_], *, close: bool) -> NDArray[np.bool_]:
    """Fill the holes of `mask`. With `close`, also those behind a gap of half its width."""
    from scipy import ndimage

    filled = np.asarray(ndimage.binary_fill_holes(mask))
    if not close or (filled != mask).any():
        return filled
    radius = min(mask.shape) // 4
    dilated = ndimage.distance_transform_edt(~np.pad(mask, radius + 1)) <= radius
    if ((enclosed := ndimage.binary_fill_holes(dilated)) == dilated).all():
        return filled
    inner = (slice(radius + 1, -radius - 1),) * mask.ndim
    return np.asarray(mask | (ndimage.distance_transform_edt(enclosed) > radius)[inner])


def _crop_pixels(
    indices: Indices, shape: tuple[int, ...]
) -> tuple[tuple[slice, ...], tuple[Indices, ...]]:
    """Return the bounding box of flat `indices`, and their coordinates in it."""
    coordinates = np.unravel_index(indices, shape)
    box = tuple(slice(axis.min(), axis.max() + 1) for axis in coordinates)
    return box, tuple(axis - axis.min() for axis in coordinates)


def _number_parts(parts: list[Indices], label: Any, new_label: int) -> list[tuple[Indices, Any]]:
    largest, *others = sorted(parts, key=len, reverse=True)
    return [(largest, label), *((part, new_label + i) for i, part in enumerate(others))]


def _find_sides(regions: LabelArray, merges: NDArray[Any]) -> tuple[list[int], list[int]] | None:
    """Return the finest regions of the two parts of an object, given that of each of its pixels."""
    sizes = dict(zip(*(x.tolist() for x in np.unique(regions, return_counts=True)), strict=True))
    sizes.pop(0, None)  # Painted background.
    groups = {region: [region] for region in sizes}
    ordered = sorted(sizes, key=sizes.__getitem__, reverse=True)
    inner = merges[np.isin(merges, ordered).all(axis=1)].tolist()
    best, best_size = None, 0.0
    # Objects that the user merged may have no merge in the hierarchy.
    for pair in [*inner, *((ordered[0], region) for region in ordered[1:])]:
        smaller, larger = sorted((groups[region] for region in pair), key=lambda x: sizes[x[0]])
        if smaller is larger:
            continue
        if (size := min(sizes[smaller[0]], _MIN_PART_FRACTION * len(regions))) >= best_size:
            best, best_size = (list(smaller), list(larger)), size
        sizes[larger[0]] += sizes[smaller[0]]
        larger += smaller
        groups |= dict.fromkeys(smaller, larger)
    return best
