"""Translation of interactive merges, splits and strokes into constraints for `correct`.

An edit changes only the regions that it refers to, and overrides earlier clicks on those regions.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna.correction.constraints import find_stroke_pixels, unravel_pixel
from napari_sna.hierarchy.api import Hierarchy, LabelArray

Pixel = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Edits:
    """The constraints on one frame. In each method, `current` is the result of applying them."""

    together: list[list[Pixel]] = field(default_factory=list)
    apart: list[list[Pixel]] = field(default_factory=list)
    # The flat index and the label of each painted pixel.
    stroke_indices: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    stroke_labels: NDArray[Any] = field(default_factory=lambda: np.empty(0, np.int64))

    def __bool__(self) -> bool:
        return bool(self.together or self.apart or len(self.stroke_indices))

    def has_strokes(self, indices: NDArray[np.intp], labels: NDArray[Any]) -> bool:
        """Return whether exactly the pixels at `indices` are painted, with these `labels`."""
        same_pixels = np.array_equal(indices, self.stroke_indices)
        return same_pixels and np.array_equal(labels, self.stroke_labels)

    def render_strokes(self, shape: tuple[int, ...]) -> NDArray[Any] | None:
        """Return the strokes as a label image, or None if there are none."""
        if not len(self.stroke_indices):
            return None
        strokes = np.zeros(shape, self.stroke_labels.dtype)
        strokes.flat[self.stroke_indices] = self.stroke_labels
        return strokes

    def merge(self, current: Hierarchy, first: Pixel, second: Pixel) -> Edits:
        """Return edits that also merge the regions at the pixels `first` and `second`."""
        labels = current.labels
        pair = {_get_label(labels, first), _get_label(labels, second)}
        if len(pair) == 1:
            raise ValueError("Both clicks are in one region. Click two different regions.")
        strokes = [pixel for pixel in self._sample_strokes(labels) if labels[pixel] in pair]
        if len(strokes) > 1:
            raise ValueError("Strokes of different colors keep these regions apart. Erase one.")
        # The merged region inherits the constraints of both regions.
        inside = [p for pixels in self.together + self.apart for p in pixels if labels[p] in pair]
        others = [pixels for pixels in self.together if labels[pixels[0]] not in pair]
        merged = list(dict.fromkeys([first, second, *inside, *strokes]))
        apart = self._deduplicate_apart(labels, dict.fromkeys(pair, min(pair)))
        return replace(self, together=[*others, merged], apart=apart)

    def split(self, current: Hierarchy, original: LabelArray, pixel: Pixel) -> Edits:
        """Return edits that also split the region at `pixel`. `original` is the unedited level."""
        labels = current.labels
        label = _get_label(labels, pixel)
        if not (children := current.children(pixel)):
            raise ValueError("This region has no smaller parts. Paint two colors to divide it.")
        if all(child.flat[self.stroke_indices].any() for child in children):
            raise ValueError("A stroke holds the parts of this region together. Erase some of it.")
        together = [
            subset
            for pixels in self.together
            for side in (True, False)
            if len(subset := [p for p in pixels if children[0][p] == side]) > 1
        ]
        seeds = [p for pixels in self.together + self.apart for p in pixels]
        seeds += self._sample_strokes(labels)
        child_seeds = [next((p for p in seeds if c[p]), _find_median_pixel(c)) for c in children]
        # Neither child may merge with a region that an earlier edit split from the same original.
        parents = {original[p] for p in seeds + child_seeds if labels[p] == label}
        siblings = {labels[p]: p for p in seeds if original[p] in parents and labels[p] != label}
        group = [*child_seeds, *siblings.values()]
        regions = {labels[p] for p in group}
        apart = [pixels for pixels in self.apart if not {labels[p] for p in pixels} <= regions]
        return replace(self, together=together, apart=[*apart, group])

    def replace_strokes(self, current: Hierarchy, strokes: NDArray[Any]) -> Edits:
        """Return edits with the label image `strokes` instead of the earlier strokes."""
        indices, colors = find_stroke_pixels(strokes, current.shape)
        if self.has_strokes(indices, colors):
            return self
        labels = current.labels
        # A split is undone if both its parts are now painted in the same color and no other.
        painted = labels.ravel()[indices]
        regions, first, inverse = np.unique(painted, return_index=True, return_inverse=True)
        multicolored = set(painted[colors != colors[first][inverse]].tolist())
        pairs = zip(regions.tolist(), colors[first].tolist(), strict=True)
        keys = {region: ("color", color) for region, color in pairs if region not in multicolored}
        apart = self._deduplicate_apart(labels, keys)
        return replace(self, apart=apart, stroke_indices=indices, stroke_labels=colors)

    def _deduplicate_apart(self, labels: LabelArray, keys: dict[int, Any]) -> list[list[Pixel]]:
        """Keep one pixel per key in each list of `apart`. A region's default key is its label."""
        by_key = ({keys.get(int(labels[p]), int(labels[p])): p for p in g} for g in self.apart)
        return [list(pixels.values()) for pixels in by_key if len(pixels) > 1]

    def _sample_strokes(self, labels: LabelArray) -> list[Pixel]:
        """Return one unmasked pixel for each stroke label."""
        valid = labels.ravel()[self.stroke_indices] > 0
        first = np.unique(self.stroke_labels[valid], return_index=True)[1]
        return [unravel_pixel(index, labels.shape) for index in self.stroke_indices[valid][first]]


def _get_label(labels: LabelArray, pixel: Pixel) -> int:
    if not labels[pixel]:
        raise ValueError(f"There is no region at {pixel}: the pixel is masked.")
    return int(labels[pixel])


def _find_median_pixel(region: NDArray[np.bool_]) -> Pixel:
    """Return an interior pixel, which is likely to stay in the same object if segmented again."""
    index: list[int] = []
    for _ in range(region.ndim):
        section = region[tuple(index)]
        sizes = np.cumsum(section.reshape(len(section), -1).sum(axis=1, dtype=np.uint32))
        index.append(int(np.searchsorted(sizes, sizes[-1] / 2)))
    return tuple(index)
