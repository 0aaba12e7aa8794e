"""Samples of a stored image, from which to estimate the parameters common to all blocks."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna.blockwise.grid import Box, FlatIndices, get_box_shape
from napari_sna.blockwise.store import Records

_MOSAIC_PIXELS = 2**19


def sample_mosaic(
    inputs: Records, names: Iterable[str], tile_pixels: int
) -> dict[str, NDArray[Any]]:
    """Return a row of tiles for each array in `names`, and a "mask" that separates the tiles."""
    boxes = _choose_tiles(inputs, tile_pixels)
    join_tiles = partial(_join_tiles, inputs)
    arrays = {name: join_tiles([inputs.read_window(name, box) for box in boxes]) for name in names}
    return arrays | {"mask": join_tiles([_read_full_mask(inputs, box) for box in boxes])}


def find_mosaic_coordinates(inputs: Records, tile_pixels: int) -> tuple[FlatIndices, ...]:
    """Return the z, y and x of each pixel of `sample_mosaic`."""
    tiles = [np.mgrid[box] for box in _choose_tiles(inputs, tile_pixels)]
    return tuple(_join_tiles(inputs, [tile[axis] for tile in tiles]) for axis in range(3))


def _join_tiles(inputs: Records, tiles: list[NDArray[Any]]) -> NDArray[Any]:
    axis = next((axis for axis, n in enumerate(inputs.grid.volume_shape) if n > 1), 2)
    gap = np.zeros_like(tiles[0].take([0], axis))
    return np.concatenate([part for tile in tiles for part in (gap, tile)][1:], axis)


def _choose_tiles(inputs: Records, tile_pixels: int) -> list[Box]:
    """Return boxes centered on valid pixels, or the full image if it fits in the mosaic."""
    shape = inputs.grid.volume_shape
    if math.prod(shape) <= _MOSAIC_PIXELS:
        return [tuple(slice(0, n) for n in shape)]
    side = round(tile_pixels ** (1 / sum(n > 1 for n in shape)))
    sides = [min(side, n) for n in shape]
    pixels = _sample_valid_pixels(inputs, math.ceil(_MOSAIC_PIXELS / math.prod(sides)))
    centers = np.transpose(np.unravel_index(pixels, shape))
    corners = np.clip(centers - side // 2, 0, np.subtract(shape, sides)).tolist()
    return [tuple(slice(i, i + n) for i, n in zip(c, sides, strict=True)) for c in corners]


def _sample_valid_pixels(inputs: Records, count: int) -> FlatIndices:
    """Return `count` evenly spread valid pixels, or pixel 0 if none is valid."""
    if not (n_valid := int(np.sum(inputs.read_all("n_valid")))):
        return np.zeros(1, np.intp)
    # A Fibonacci lattice: the rows are evenly spaced, and the columns advance by the golden ratio.
    steps, width = np.arange(count) + 0.5, inputs.grid.shape[-1]
    rows = np.floor(steps / count * n_valid / width) + steps * (math.sqrt(5) - 1) / 2 % 1
    return find_valid_pixels(inputs, (rows * width).astype(np.intp) % n_valid)


def find_valid_pixels(inputs: Records, ranks: NDArray[np.intp]) -> FlatIndices:
    """Return ``np.flatnonzero(mask)[ranks]``, reading the image's mask one block at a time."""
    grid = inputs.grid
    if np.sum(inputs.read_all("n_valid")) == math.prod(grid.shape):
        return ranks
    boxes = [grid.get_box(block) for block in range(len(grid))]
    row_counts = np.zeros(grid.volume_shape[:2], np.intp)
    for box in boxes:
        row_counts[box[:2]] += np.count_nonzero(_read_full_mask(inputs, box), axis=2)
    row_ends = np.cumsum(row_counts)
    rows = np.searchsorted(row_ends, ranks, side="right")
    z, y = np.unravel_index(rows, row_counts.shape)
    # The rank in the rest of the row, as its blocks are visited from left to right.
    remaining, x = ranks - row_ends[rows] + row_counts[z, y], np.empty_like(rows)
    for box in boxes:
        (z_start, z_stop), (y_start, y_stop), (x_start, _) = ((s.start, s.stop) for s in box)
        is_pending = (z_start <= z) & (z < z_stop) & (y_start <= y) & (y < y_stop)
        if not len(indices := np.flatnonzero(is_pending & (remaining >= 0))):
            continue
        valid, local_rows = (
            _read_full_mask(inputs, box),
            (z[indices] - z_start, y[indices] - y_start),
        )
        counts = np.count_nonzero(valid, axis=2)
        starts = np.cumsum(counts).reshape(counts.shape) - counts
        is_inside = remaining[indices] < counts[local_rows]
        positions = np.flatnonzero(valid)[(starts[local_rows] + remaining[indices])[is_inside]]
        x[indices[is_inside]] = x_start + positions % valid.shape[2]
        remaining[indices] -= counts[local_rows]
    return np.asarray(rows * grid.volume_shape[2] + x)


def _read_full_mask(inputs: Records, box: Box) -> NDArray[np.bool_]:
    valid = inputs.read_mask(box)
    return np.ones(get_box_shape(box), bool) if valid is None else valid
