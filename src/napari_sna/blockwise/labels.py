"""A label image in the store. Each block has local labels from 1, which map to global labels."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna import _core
from napari_sna.blockwise.grid import Box, FlatIndices, Grid, get_box_shape
from napari_sna.blockwise.store import Records
from napari_sna.blockwise.tasks import make_lazy_array

LabelArray = NDArray[np.uint32]


def make_label_record(
    base: LabelArray, n_labels: int, grid: Grid, block: int
) -> dict[str, NDArray[Any]]:
    """Return the record of a block's local labels, with each label's size and first pixel."""
    flat = base.ravel()
    run_starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
    run_labels = flat[run_starts].astype(np.intp)
    first_pixels = np.full(n_labels + 1, flat.size)
    np.minimum.at(first_pixels, run_labels, run_starts)
    sizes = np.bincount(run_labels, np.diff(run_starts, append=flat.size), n_labels + 1)
    return {
        "base": flat.reshape(base.shape).astype(np.min_scalar_type(n_labels)),
        "sizes": sizes[1:].astype(np.int64),
        "first_pixels": grid.to_flat_indices(grid.get_box(block), first_pixels[1:]),
    }


@dataclass(frozen=True)
class BlockLabels:
    """Records from `make_label_record`, and the global label of every local label."""

    records: Records
    offsets: NDArray[np.intp]  # the start of each block's entries in `label_map`
    label_map: LabelArray

    @classmethod
    def from_records(cls, records: Records) -> BlockLabels:
        """Assign a distinct global label to every local label."""
        counts = [len(records.read(block, "sizes")) for block in range(len(records.grid))]
        offsets = np.cumsum([0, *counts])
        return cls(records, offsets, np.arange(1, offsets[-1] + 1, dtype=np.uint32))

    def remap(self, lookup: LabelArray) -> BlockLabels:
        """Return a copy in which each global label n is replaced by ``lookup[n]``."""
        return replace(self, label_map=lookup[self.label_map])

    def get_lookup(self, block: int) -> LabelArray:
        """Return the lookup table from the local labels of `block`, including 0, to global ones."""
        return np.insert(self.label_map[self.offsets[block] : self.offsets[block + 1]], 0, 0)

    def read_column(self, name: str) -> NDArray[Any]:
        """Concatenate the per-label array `name` of all blocks, in the order of `label_map`."""
        return np.concatenate(self.records.read_all(name))

    def read_window(self, box: Box) -> LabelArray:
        """Return the global labels in `box`."""
        labels = np.empty(get_box_shape(box), np.uint32)
        for block, source, target in self.records.grid.iter_overlaps(box):
            base = self.records.read(block, "base")[source]
            labels[target] = _core.apply_label_map(base, self.get_lookup(block), 1)
        return labels

    def read_pixels(self, pixels: FlatIndices) -> LabelArray:
        """Return the global labels at `pixels`."""
        labels = np.empty(len(pixels), np.uint32)
        for block, indices, coordinates in self.records.grid.group_by_block(pixels):
            labels[indices] = self.get_lookup(block)[self.records.read(block, "base")[coordinates]]
        return labels

    def map_values(self, values: NDArray[Any], block: int) -> NDArray[Any]:
        """Return ``values[global_label]`` at each pixel of `block`."""
        base, local = self.records.read(block, "base"), values[self.get_lookup(block)]
        if local.ndim == 1 and local.itemsize == 4:
            return np.asarray(
                _core.apply_label_map(base, local.view(np.uint32), 1).view(local.dtype)
            )
        return np.asarray(local.take(base, axis=0))

    def map_values_lazily(self, values: NDArray[Any]) -> Any:
        """Return ``values[global_label]`` at every pixel, as a Dask array."""
        map_block = partial(self.map_values, values)
        return make_lazy_array(map_block, self.records.grid, values.dtype, values.shape[1:])

    def compute_raster_order(self, n_labels: int) -> LabelArray:
        """Return the lookup table that renumbers the global labels by their first pixels."""
        first_pixels = np.full(n_labels + 1, np.iinfo(np.intp).max)
        np.minimum.at(first_pixels, self.label_map, self.read_column("first_pixels"))
        first_pixels[0] = -1
        lookup = np.empty(n_labels + 1, np.uint32)
        lookup[np.argsort(first_pixels, kind="stable")] = np.arange(n_labels + 1)
        return lookup
