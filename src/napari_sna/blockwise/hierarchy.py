"""A hierarchy whose label images are Dask arrays."""

from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from dask.base import tokenize
from numpy.typing import NDArray

from napari_sna import _core
from napari_sna._utils import memory
from napari_sna.blockwise.grid import Grid, make_box_relative
from napari_sna.blockwise.labels import BlockLabels, LabelArray, make_label_record
from napari_sna.blockwise.store import Arrays, Records, Store
from napari_sna.blockwise.tasks import compute_blocks, make_lazy_array
from napari_sna.hierarchy.api import Hierarchy
from napari_sna.hierarchy.tree import Tree
from napari_sna.measurements.regions import ChannelSums, Geometry, merge_geometry


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LazyHierarchy(Hierarchy):
    """A hierarchy whose merges are in memory and whose finest level is in a store."""

    block_labels: BlockLabels

    @classmethod
    def from_blocks(
        cls, labels: BlockLabels, tree: Tree, sums: ChannelSums | None = None, **other_fields: Any
    ) -> LazyHierarchy:
        """Combine `labels` and the `tree` above them, renumbering the regions in raster order."""
        order = labels.compute_raster_order(int(tree.n_regions[0]))
        labels = labels.remap(order)
        if sums is not None:
            sums = replace(sums, sums=sums.sums[np.argsort(order[1:])])
        base = labels.map_values_lazily(np.arange(len(order), dtype=np.uint32))
        other_fields |= {"base": base, "merges": order[tree.merges], "channel_sums": sums}
        return cls.from_tree(tree, block_labels=labels, **other_fields)

    @classmethod
    def from_memory(
        cls, hierarchy: Hierarchy, store: Store, extra_arrays: Arrays | None = None
    ) -> LazyHierarchy:
        """Write an in-memory `hierarchy` to `store`, with `extra_arrays` of the same shape."""
        grid, n_base = Grid(hierarchy.shape, max(hierarchy.shape)), int(hierarchy.n_regions[0])
        arrays = {name: a.reshape(grid.volume_shape) for name, a in (extra_arrays or {}).items()}
        arrays |= make_label_record(hierarchy.base.reshape(grid.volume_shape), n_base, grid, 0)
        store.write_if_missing(key := tokenize(arrays), lambda: arrays)
        labels = BlockLabels.from_records(Records(store, grid, (key,)))
        base = labels.map_values_lazily(np.arange(n_base + 1, dtype=np.uint32))
        return cls(**_get_fields(hierarchy, base), block_labels=labels)

    def compute(self) -> Hierarchy:
        """Load the hierarchy into memory."""
        size = 2 * self.base.nbytes  # the blocks, and their concatenation
        memory.check_available_memory(size, "loading this hierarchy", "keep its store instead")
        return Hierarchy(**_get_fields(self, np.asarray(self.base)))

    def saliency(self) -> Any:
        """Return `Hierarchy.saliency` as a Dask array."""
        labels, heights = self.block_labels, self._compute_merge_heights()
        compute = partial(_compute_saliency, labels, self.merges, int(self.n_regions[0]), heights)
        return make_lazy_array(compute, labels.records.grid, float)

    def _relabel_base(self, lookup: LabelArray) -> Any:
        return self.block_labels.map_values_lazily(lookup)

    def _render_colors(self, lookup: LabelArray, labels: Any, colors: NDArray[Any]) -> Any:
        return self.block_labels.map_values_lazily(colors[lookup])

    def _measure_geometry(self, lookup: LabelArray, labels: Any, n_regions: int) -> Geometry:
        regions = lookup[self.block_labels.label_map] - 1
        return merge_geometry(self._fragment_geometry, regions, n_regions)

    @cached_property
    def _fragment_geometry(self) -> Geometry:
        records = self.block_labels.records
        return np.concatenate(compute_blocks(partial(_measure_block, records), records.grid, None))


def _get_fields(hierarchy: Hierarchy, base: Any) -> dict[str, Any]:
    return {f.name: getattr(hierarchy, f.name) for f in fields(Hierarchy)} | {"base": base}


def _measure_block(records: Records, block: int) -> Geometry:
    n_labels = len(records.read(block, "sizes"))
    geometry = _core.compute_region_geometry(records.read(block, "base"), n_labels, 1)
    origin = [side.start for side in records.grid.get_box(block)]
    geometry["position_sum"] += geometry["size"][:, None] * origin
    geometry["begin"] += origin
    geometry["end"] += origin
    return geometry


def _compute_saliency(
    labels: BlockLabels, merges: LabelArray, n_base: int, heights: NDArray[np.float64], block: int
) -> NDArray[np.float64]:
    grid = labels.records.grid
    window = grid.get_box(block, halo=1)
    strengths = _core.compute_saliency(labels.read_window(window), merges, n_base, heights, 1)
    return strengths[make_box_relative(grid.get_box(block), window)]
