"""The blockwise edge model: segment each block's window, then the graph of all fragments.

A fragment is a connected part of a region inside one block.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from napari_sna import _core
from napari_sna._utils.progress import Progress, scale_progress
from napari_sna.blockwise.grid import make_box_relative
from napari_sna.blockwise.labels import BlockLabels
from napari_sna.blockwise.store import Arrays
from napari_sna.blockwise.subgraph import check_graph_memory, gather_edges
from napari_sna.blockwise.tasks import compute_blocks, record_blocks
from napari_sna.hierarchy.tree import Tree
from napari_sna.segmentation import potts
from napari_sna.segmentation.blockwise.plan import BlockwisePlan, sum_channels
from napari_sna.segmentation.plan import compute_region_lookup

# Blocks stop merging early, so that the global graph can be cut where no single block would cut
# it. They leave one extra region for this many pixels, up to a limit for the full image.
_PIXELS_PER_EXTRA_REGION, _MAX_EXTRA_REGIONS = 64, 2**19
_BYTES_PER_EDGE = 100


def build_tree(
    plan: BlockwisePlan, threads: int, progress: Progress | None
) -> tuple[BlockLabels, Tree]:
    """Return the finest regions, which are the selected level, and the tree above them."""
    if not plan.optimizer.betas:
        beta = _estimate_beta(plan, scale_progress(progress, 0, 0))
        plan = replace(plan, optimizer=replace(plan.optimizer, beta=beta))
    task, inputs = partial(_segment_block, plan), plan.stored_image.inputs
    records = record_blocks(task, inputs, scale_progress(progress, 0, 0.85))
    fragments = BlockLabels.from_records(records)
    check_graph_memory(fragments, 0, _BYTES_PER_EDGE, "increase min_size or beta to get fewer")
    endpoints, (edges,) = gather_edges(
        fragments, ["edges"], threads, scale_progress(progress, 0.85, 0.9)
    )
    beta, unit = plan.optimizer.betas[-1], float(records.read(0, "unit"))
    final_plan = replace(plan, optimizer=replace(plan.optimizer, beta=beta))
    tree = _core.segment_graph(
        endpoints,
        edges,
        fragments.read_column("sizes").clip(max=plan.min_size).astype(np.uint32),
        internal_dissimilarity=float(np.sum(records.read_all("internal_dissimilarity"))),
        options=potts.to_engine_options(final_plan, unit),
        threads=threads,
        progress=scale_progress(progress, 0.9, 1),
    )
    # Drop the levels below the selected one: they only merge fragments across block borders.
    level, lookup = tree.level, compute_region_lookup(tree, threads)
    with np.errstate(over="ignore"):
        heights = np.maximum(tree.heights[level:] * unit * unit, beta)
        energies = tree.energies[level:] * unit * unit
    heights[0] = beta
    return fragments.remap(lookup), Tree(
        merges=lookup[tree.merges[len(fragments.label_map) - tree.n_regions[level] :]],
        n_regions=tree.n_regions[level:],
        heights=heights,
        energies=energies,
        site_visits=tree.site_visits[level:],
        level=0,
        beta=beta,
    )


def _estimate_beta(plan: BlockwisePlan, progress: Progress | None) -> float:
    """Use the sample, or every block if the sample misses all objects on a constant background."""
    sample = plan.read_inputs(None)
    colors = sample.pixels.values[sample.image.mask]
    if sample.boundaries is not None or (colors != colors[:1]).any():
        return potts.build_tree(sample, plan)[1].beta
    return min(compute_blocks(partial(_estimate_block_beta, plan), plan.grid, progress))


def _estimate_block_beta(plan: BlockwisePlan, block: int) -> float:
    window = plan.grid.get_box(block, plan.grid.halo)
    return potts.build_tree(plan.read_inputs(window), plan)[1].beta


def _segment_block(plan: BlockwisePlan, block: int) -> Arrays:
    grid = plan.grid
    window, padded_core = grid.get_box(block, grid.halo), grid.get_box(block, halo=1)
    labels, tree = potts.build_tree(plan.read_inputs(window), plan)
    pixels_per_extra = max(_PIXELS_PER_EXTRA_REGION, math.prod(grid.shape) // _MAX_EXTRA_REGIONS)
    lookup = compute_region_lookup(tree, 1, extra_regions=labels.size // pixels_per_extra)
    labels, inputs = _core.apply_label_map(labels, lookup, 1), plan.read_inputs(padded_core)
    subgraph = plan.extract_subgraph(
        labels,
        window,
        block,
        image=inputs.pixels.values,
        data_range=inputs.pixels.white,
        distance=plan.distance.to_engine(inputs.pixels),
        boundaries=inputs.boundaries,
    )
    record, core = subgraph.record, make_box_relative(grid.get_box(block), padded_core)
    return record | {
        "edges": subgraph.edges,
        "internal_dissimilarity": subgraph.internal_dissimilarity,
        "unit": plan.get_beta_unit(inputs.pixels),
        "sums": sum_channels(record["base"], len(record["sizes"]), inputs.pixels, core),
    }
