"""Validation of must-link and cannot-link constraints, and their conversion for the engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_sna.inputs.image import validate_pixel_map

PixelSets = Sequence[ArrayLike] | NDArray[Any]
Coordinates = NDArray[np.intp]  # (pixel, axis)
NamedSets = dict[str, Coordinates]  # by the name in messages, such as "apart[0]"


@dataclass(frozen=True)
class Constraints:
    """The validated arguments of `correct`."""

    together: NamedSets
    apart: NamedSets
    strokes: Any

    @classmethod
    def from_arguments(
        cls, together: PixelSets, apart: PixelSets, strokes: Any, shape: tuple[int, ...]
    ) -> Constraints:
        must_link = _validate_sets("together", together, shape)
        return cls(must_link, _validate_sets("apart", apart, shape), strokes)

    def select_frame(self, axis: int, index: int, strokes: Any) -> Constraints:
        """Return the sets in frame `index` along `axis`, with that frame's `strokes`."""

        def select_sets(sets: NamedSets) -> NamedSets:
            for name, pixels in sets.items():
                if np.ptp(pixels[:, axis]):
                    raise ValueError(f"{name} has pixels of several frames, which are independent")
            return {n: np.delete(p, axis, 1) for n, p in sets.items() if p[0, axis] == index}

        return Constraints(select_sets(self.together), select_sets(self.apart), strokes)

    def to_parameters(self) -> dict[str, Any]:
        """Return `together` and `apart` as JSON-serializable keywords, omitting empty ones."""
        by_key = {"together": self.together, "apart": self.apart}
        return {key: [p.tolist() for p in sets.values()] for key, sets in by_key.items() if sets}

    def to_engine(self, base: NDArray[np.uint32]) -> tuple[NDArray[Any], NDArray[Any], int]:
        """Return the `must_links`, `cannot_links` and `n_sets` of `_core.correct_tree`.

        Each list in `apart` is a cannot-link group, and the strokes are the last group.
        """
        pixels, sets, cannot_links, n_sets = [], [], [], 0
        for name, coordinates in self.together.items():
            pixels.append(_to_flat_indices(name, coordinates, base))
            sets.append(np.full(len(coordinates), n_sets))
            n_sets += 1
        for group, (name, coordinates) in enumerate(self.apart.items()):
            pixels.append(_to_flat_indices(name, coordinates, base))
            sets.append(n_sets + np.arange(len(coordinates)))
            cannot_links.append(np.column_stack([sets[-1], np.full(len(coordinates), group)]))
            n_sets += len(coordinates)
        indices, labels = find_stroke_pixels(self.strokes, base.shape)
        valid = base.ravel()[indices] > 0
        unique_labels, inverse = np.unique(labels[valid], return_inverse=True)
        pixels.append(indices[valid])
        sets.append(n_sets + inverse)
        strokes = n_sets + np.arange(len(unique_labels))
        cannot_links.append(np.column_stack([strokes, np.full(len(strokes), len(self.apart))]))
        must_links = np.column_stack([np.concatenate(pixels), np.concatenate(sets)])
        n_sets += len(strokes)
        return must_links.astype(np.uint32), np.concatenate(cannot_links).astype(np.uint32), n_sets


def find_stroke_pixels(
    strokes: Any, shape: tuple[int, ...]
) -> tuple[NDArray[np.intp], NDArray[Any]]:
    """Return the flat indices and the values of the nonzero pixels of `strokes`, if any."""
    if strokes is None:
        return np.empty(0, np.intp), np.empty(0, int)
    flat = np.ma.filled(validate_pixel_map("strokes", strokes, shape), 0).ravel()
    indices = np.flatnonzero(flat != 0)
    if not np.array_equal(flat[indices], np.round(flat[indices])):
        raise ValueError("strokes must hold integer labels, but has fractions or NaN")
    return indices, flat[indices]


def _validate_sets(keyword: str, sets: PixelSets, shape: tuple[int, ...]) -> NamedSets:
    if isinstance(sets, str) or not isinstance(sets, Sequence | np.ndarray):
        raise TypeError(f"{keyword} must be a list of lists of pixels, got {sets!r}")
    named = {f"{keyword}[{index}]": pixels for index, pixels in enumerate(sets)}
    return {name: _validate_pixels(name, pixels, shape) for name, pixels in named.items()}


def _validate_pixels(name: str, value: ArrayLike, shape: tuple[int, ...]) -> Coordinates:
    try:
        pixels = np.asarray(value)
    except ValueError:  # The rows differ in length.
        pixels = np.empty(0)
    if pixels.shape[1:] != (len(shape),) or not len(pixels) or pixels.dtype.kind not in "iu":
        raise ValueError(
            f"{name} must list pixels of {len(shape)} integers each, such as "
            f"{[(0,) * len(shape), (5,) * len(shape)]}, got {value!r}"
        )
    if outside := pixels[((pixels < 0) | (pixels >= shape)).any(axis=1)].tolist():
        raise ValueError(f"{name} has the pixel {tuple(outside[0])}, outside the shape {shape}")
    return pixels.astype(np.intp)


def _to_flat_indices(name: str, pixels: Coordinates, base: NDArray[np.uint32]) -> NDArray[np.intp]:
    if masked := pixels[base[tuple(pixels.T)] == 0].tolist():
        raise ValueError(f"{name} has the pixel {tuple(masked[0])}, which is masked")
    return np.asarray(np.ravel_multi_index(tuple(pixels.T), base.shape))


def unravel_pixel(index: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(index, shape)))
