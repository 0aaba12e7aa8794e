"""The region adjacency graph of a block's core, and the union of these graphs over all blocks.

A fragment is a connected part of a region inside one block. Each adjacent halo pixel is also a
node. When all blocks are done, it is replaced by the fragment of the block that contains it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna import _core
from napari_sna._utils.memory import check_available_memory
from napari_sna._utils.progress import Progress
from napari_sna.blockwise.grid import Box, Grid, make_box_relative
from napari_sna.blockwise.labels import BlockLabels, LabelArray, make_label_record
from napari_sna.blockwise.tasks import compute_blocks

EdgeSums = NDArray[np.float32]  # (edge, 2): a sum along the boundary, and the boundary's length


@dataclass(frozen=True)
class Subgraph:
    """A block's graph. Nodes are numbered from 0: first the fragments, then the halo pixels."""

    record: dict[
        str, NDArray[Any]
    ]  # `make_label_record`, the edges' "endpoints", and "halo_pixels"
    window_labels: LabelArray  # each node's label in the window
    edges: EdgeSums
    internal_dissimilarity: float  # the total inside the fragments


def extract_subgraph(
    labels: LabelArray, window: Box, grid: Grid, block: int, **graph_options: Any
) -> Subgraph:
    """Return the graph of `block`, from the `labels` of a `window` around it.

    `graph_options` go to `_core.build_region_graph`. Arrays cover the block with a halo of 1.
    """
    box = grid.get_box(block, halo=1)
    is_core, box_labels = grid.make_core_mask(block, box), labels[make_box_relative(box, window)]
    regions = box_labels.copy()
    halo = np.flatnonzero(~is_core & (regions > 0))
    regions.ravel()[halo] = regions.size + labels.size + np.arange(len(halo))  # unique labels
    graph = _core.build_region_graph(regions, **graph_options, threads=1)
    is_fragment = is_core.ravel()[graph.first_pixels]
    order, n_fragments = np.argsort(~is_fragment, kind="stable"), int(is_fragment.sum())
    nodes, pixels = np.argsort(order).astype(np.uint32), graph.first_pixels[order]
    endpoints = np.sort(nodes[graph.endpoints], axis=1)
    touches_core = endpoints[:, 0] < n_fragments
    base = _core.apply_label_map(graph.base, np.insert(nodes + np.uint32(1), 0, 0), 1)
    core = make_box_relative(grid.get_box(block), box)
    record = make_label_record(base[core], n_fragments, grid, block)
    record["endpoints"] = endpoints[touches_core]
    record["halo_pixels"] = grid.to_flat_indices(box, pixels[n_fragments:])
    return Subgraph(
        record,
        box_labels[np.unravel_index(pixels, box_labels.shape)],
        graph.edges[touches_core],
        graph.dissimilarity - graph.edges[:, 0].sum(dtype=float),
    )


def check_graph_memory(
    fragments: BlockLabels, node_bytes: int, bytes_per_edge: int, remedy: str
) -> None:
    """Raise MemoryError unless the graph of all `fragments` can be gathered and solved."""
    edge_count = fragments.records.count_bytes("endpoints") // (2 * np.dtype(np.uint32).itemsize)
    check_available_memory(
        bytes_per_edge * edge_count + node_bytes,
        f"merging {len(fragments.label_map):,} regions",
        f"allow more memory, or {remedy}",
    )


def gather_edges(
    fragments: BlockLabels, names: Sequence[str], threads: int, progress: Progress | None
) -> tuple[LabelArray, list[EdgeSums]]:
    """Return the endpoints of all edges, as global labels minus 1, and each array in `names`."""
    read_edges = partial(_read_block_edges, fragments, names)
    by_block = compute_blocks(read_edges, fragments.records.grid, progress)
    endpoints, *tables = map(np.concatenate, zip(*by_block, strict=True))
    del by_block
    pooled = [_core.pool_edges(endpoints, t, len(fragments.label_map), threads) for t in tables]
    return pooled[0].endpoints, [result.edges for result in pooled]


def _read_block_edges(
    fragments: BlockLabels, names: Sequence[str], block: int
) -> list[NDArray[Any]]:
    read = partial(fragments.records.read, block)
    core_labels, endpoints = fragments.get_lookup(block)[1:], read("endpoints")
    n_core = len(core_labels)
    neighbors, inverse = np.unique(fragments.read_pixels(read("halo_pixels")), return_inverse=True)
    nodes = np.concatenate([np.arange(n_core), n_core + inverse]).astype(np.uint32)
    node_ids = np.concatenate([core_labels, neighbors]) - np.uint32(1)
    # An edge between two blocks is stored in both, so each contributes half.
    weight = np.where(endpoints[:, 1:] < n_core, np.float32(1), np.float32(0.5))
    pooled = [_core.pool_edges(nodes[endpoints], read(n) * weight, len(node_ids), 1) for n in names]
    return [node_ids[pooled[0].endpoints], *(result.edges for result in pooled)]
