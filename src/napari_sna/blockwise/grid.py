"""The regular grid of blocks over an image. Coordinates are (z, y, x), as in the engine."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_sna.inputs.image import to_volume_shape

Box = tuple[slice, ...]
FlatIndices = NDArray[np.intp]  # into the full image, in raster order

# The default number of pixels in a block. In 3D it is larger, to limit the halo's overhead.
_BLOCK_PIXELS_2D, _BLOCK_PIXELS_3D = 2048**2, 224**3
# Above this number of channels, the pixel count shrinks in proportion.
_TYPICAL_CHANNEL_COUNT = 8
# Unwrapping first merges pixels in cells of this width, so block borders must be multiples of it.
CELL_SIZE = 8
_HALO_2D, _HALO_3D = 8 * CELL_SIZE, CELL_SIZE


def get_box_shape(box: Box) -> tuple[int, ...]:
    return tuple(side.stop - side.start for side in box)


def make_box_relative(box: Box, outer: Box) -> Box:
    """Return `box` as an index into an array that covers `outer`."""
    pairs = zip(box, outer, strict=True)
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in pairs)


def choose_block_size(shape: tuple[int, ...], n_channels: int = 1) -> int:
    """Return the default side length of a block. A short axis allows the others to be longer."""
    sides = sorted(side for side in shape if side > 1) or [1]
    n_pixels: float = _BLOCK_PIXELS_3D if len(sides) == 3 else _BLOCK_PIXELS_2D
    n_pixels /= max(n_channels / _TYPICAL_CHANNEL_COUNT, 1)
    while len(sides) > 1 and sides[0] ** len(sides) < n_pixels:
        n_pixels /= sides.pop(0)
    return max(round(float(n_pixels ** (1 / len(sides))) / CELL_SIZE), 1) * CELL_SIZE


@dataclass(frozen=True)
class Grid:
    """Blocks of `size` pixels along each axis, numbered in raster order."""

    shape: tuple[int, ...]  # of the image, without channels
    size: int

    @property
    def volume_shape(self) -> tuple[int, ...]:
        return to_volume_shape(self.shape)

    @property
    def block_counts(self) -> tuple[int, ...]:
        return tuple(-(-side // self.size) for side in self.volume_shape)

    @property
    def chunks(self) -> tuple[tuple[int, ...], ...]:
        """The blocks as the chunks of a Dask array."""
        return tuple(
            tuple(min(self.size, side - start) for start in range(0, side, self.size))
            for side in self.shape
        )

    @property
    def halo(self) -> int:
        """The default number of pixels by which a block's window overlaps its neighbors."""
        return _HALO_3D if min(self.volume_shape) > 1 else _HALO_2D

    def __len__(self) -> int:
        return math.prod(self.block_counts)

    def get_box(self, block: int, halo: int = 0) -> Box:
        """Return the box of `block`, expanded by `halo` and clipped to the image."""
        position = map(int, np.unravel_index(block, self.block_counts))
        return tuple(
            slice(max(i * self.size - halo, 0), min((i + 1) * self.size + halo, side))
            for i, side in zip(position, self.volume_shape, strict=True)
        )

    def make_core_mask(self, block: int, window: Box) -> NDArray[np.bool_]:
        """Return a mask of `window` that is True inside `block` and False in its halo."""
        is_core = np.zeros(get_box_shape(window), bool)
        is_core[make_box_relative(self.get_box(block), window)] = True
        return is_core

    def iter_overlaps(self, window: Box) -> Iterator[tuple[int, Box, Box]]:
        """Yield each block in `window`, and the overlap relative to the block and to `window`."""
        spans = (range(side.start // self.size, -(-side.stop // self.size)) for side in window)
        for position in itertools.product(*spans):
            block = int(np.ravel_multi_index(position, self.block_counts))
            box = self.get_box(block)
            pairs = zip(box, window, strict=True)
            overlap = tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in pairs)
            yield block, make_box_relative(overlap, box), make_box_relative(overlap, window)

    def to_flat_indices(self, window: Box, indices: NDArray[np.integer]) -> FlatIndices:
        """Convert flat `indices` into `window` to flat indices into the full image."""
        axes = zip(np.unravel_index(indices, get_box_shape(window)), window, strict=True)
        coordinates = [relative + side.start for relative, side in axes]
        return np.asarray(np.ravel_multi_index(coordinates, self.volume_shape))

    def group_by_block(
        self, pixels: FlatIndices
    ) -> Iterator[tuple[int, NDArray[np.intp], tuple[NDArray[np.intp], ...]]]:
        """Yield each block, the indices of the `pixels` inside it, and their coordinates in it."""
        positions, coordinates = np.divmod(np.unravel_index(pixels, self.volume_shape), self.size)
        blocks = np.ravel_multi_index(tuple(positions), self.block_counts)
        for block in np.unique(blocks).tolist():
            indices = np.flatnonzero(blocks == block)
            yield block, indices, tuple(coordinates[:, indices])
