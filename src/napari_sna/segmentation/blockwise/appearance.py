"""The blockwise appearance model: find superpixels in each block, then merge them globally.

A fragment is a connected part of a superpixel inside one block.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from napari_sna import _core
from napari_sna._utils.progress import Progress, scale_progress
from napari_sna.blockwise.grid import make_box_relative
from napari_sna.blockwise.labels import BlockLabels, LabelArray, make_label_record
from napari_sna.blockwise.sampling import find_valid_pixels
from napari_sna.blockwise.store import Arrays, Records
from napari_sna.blockwise.subgraph import check_graph_memory, gather_edges
from napari_sna.blockwise.tasks import record_blocks
from napari_sna.hierarchy.tree import Tree
from napari_sna.segmentation.appearance.model import (
    AppearanceModel,
    SuperpixelGraph,
    get_segmented_values,
)
from napari_sna.segmentation.appearance.sample import PixelSource
from napari_sna.segmentation.blockwise.plan import BlockwisePlan, sum_channels
from napari_sna.segmentation.plan import SegmentInputs, compute_region_lookup

_MAX_HALO = 32  # Superpixels are local, so they need a smaller halo than Potts cuts do.
# If the image has more superpixels than this, blocks merge those that lie inside one region.
_MAX_SUPERPIXELS = 2**19
# A block that merges superpixels keeps this many for each region that it selects by itself. It is
# solved again, without merging, if the result selects over this fraction of what it has kept.
_SUPERPIXELS_PER_REGION, _MAX_SELECTED_FRACTION = 2, 2 / 3
# The peak memory of stitching and merging, measured on photographs, noise and volumes.
_BYTES_PER_NODE, _BYTES_PER_EDGE, _HISTOGRAM_COPIES = 200, 120, 2.5
# Two fragments are stitched if the blocks put more than this fraction of their boundary inside a
# superpixel. Tuned on BSDS500's training images, so that block borders have no excess boundaries.
_MIN_AGREEMENT = 0.1


def build_tree(
    plan: BlockwisePlan, threads: int, progress: Progress | None
) -> tuple[BlockLabels, Tree]:
    """Return the superpixels and the tree above them."""
    stored_image, sample = plan.stored_image, plan.read_inputs(None)
    model = AppearanceModel.from_inputs(sample, plan, _make_pixel_source(plan, sample))
    if model.illumination is not None:
        sample = model.correct_inputs(sample, stored_image.find_sample_coordinates())
    model = replace(model, codebook=model.find_superpixels(sample).codebook)
    labels, features, tree = _merge_blocks(plan, model, threads, scale_progress(progress, 0, 0.75))
    if not model.should_refine:
        return labels, tree
    lookup = compute_region_lookup(tree, threads)
    task = partial(_refine_block, plan, model, labels, features, lookup)
    del sample
    records = record_blocks(task, stored_image.inputs, scale_progress(progress, 0.75, 1))
    labels = BlockLabels.from_records(records)
    return replace(labels, label_map=labels.read_column("global_labels")), tree


def _make_pixel_source(plan: BlockwisePlan, sample: SegmentInputs) -> PixelSource:
    values, white = get_segmented_values(sample)
    return PixelSource(
        (*plan.grid.volume_shape, values.shape[-1]),
        plan.stored_image.n_valid,
        white,
        find_valid_pixels=partial(find_valid_pixels, plan.stored_image.inputs),
        read_pixels=lambda indices: get_segmented_values(plan.read_pixels(indices))[0][0, 0],
    )


def _merge_blocks(
    plan: BlockwisePlan, model: AppearanceModel, threads: int, progress: Progress | None
) -> tuple[BlockLabels, NDArray[np.void], Tree]:
    """Return the stitched superpixels, their features and the tree above them.

    Blocks merge superpixels to save memory. Each block for which that proves unnecessary, or may
    have removed a region of the result, is solved again with all its superpixels.
    """
    task, inputs = partial(_find_fragments, plan, model), plan.stored_image.inputs
    records = record_blocks(partial(task, may_merge=True), inputs, scale_progress(progress, 0, 0.8))
    fits = np.sum(records.read_all("superpixel_count")) <= _MAX_SUPERPIXELS
    blocks, progress = (
        _list_merged_blocks(records) if fits else [],
        scale_progress(progress, 0.8, 1),
    )
    while True:
        # The number of rounds is unknown, so each reports half of the remaining progress.
        stage, progress = partial(scale_progress, progress), scale_progress(progress, 0.5, 1)
        records = record_blocks(partial(task, may_merge=False), records, stage(0, 0.2), blocks)
        fragments = BlockLabels.from_records(records)
        labels, graph = _stitch_superpixels(fragments, threads, stage(0.2, 0.3))
        tree = model.build_levels(graph, plan.grid.shape, threads, stage(0.3, 0.5))
        regions = labels.remap(compute_region_lookup(tree, threads))
        blocks = [block for block in _list_merged_blocks(records) if _is_too_coarse(regions, block)]
        if not blocks:
            return labels, graph.features, tree
        del graph, tree


def _list_merged_blocks(records: Records) -> list[int]:
    return np.flatnonzero(records.read_all("is_merged")).tolist()


def _is_too_coarse(regions: BlockLabels, block: int) -> bool:
    """Merges are in order of score, so a lost region implies that most fragments are regions."""
    labels = regions.get_lookup(block)[1:]
    return len(np.unique(labels)) > _MAX_SELECTED_FRACTION * len(labels)


def _find_fragments(
    plan: BlockwisePlan, model: AppearanceModel, block: int, *, may_merge: bool
) -> Arrays:
    """Fragments inherit the mean features and boundary strengths of their entire superpixels."""
    window = plan.grid.get_box(block, min(plan.grid.halo, _MAX_HALO))
    found = model.find_superpixels(
        model.correct_inputs(plan.read_inputs(window), tuple(np.ogrid[window]))
    )
    labels, graph = found.base, SuperpixelGraph.from_superpixels(found)
    del found
    window_count, valid_count = len(graph.features), plan.stored_image.inputs.read(block, "n_valid")
    # The core's fraction of the window's superpixels.
    superpixel_count = window_count * valid_count / max(graph.features["area"].sum(dtype=float), 1)
    if may_merge:
        labels, graph = _limit_superpixels(plan, model, labels, graph)
    subgraph = plan.extract_subgraph(labels, window, block)
    record, (_, lengths) = subgraph.record, subgraph.edges.T
    superpixels, sizes = subgraph.window_labels - np.uint32(1), record["sizes"].astype(np.float32)
    features, histograms = graph.features[superpixels[: len(sizes)]], graph.histograms
    if len(histograms):
        histograms = histograms[superpixels[: len(sizes)]] * (sizes / features["area"])[:, None]
    features["area"] = sizes
    pairs = superpixels[record["endpoints"]]
    is_internal = pairs[:, 0] == pairs[:, 1]
    strengths = graph.features["boundary_strength"][pairs[:, 0]]
    keys = _encode_pairs(graph.endpoints)
    order = np.argsort(keys)
    edge_indices = order[np.searchsorted(keys[order], _encode_pairs(pairs[~is_internal]))]
    strength_sums, total_lengths = graph.edges[edge_indices].T
    strengths[~is_internal] = strength_sums / total_lengths
    if not model.should_refine:
        pixels = plan.read_inputs(plan.grid.get_box(block)).pixels
        record["sums"] = sum_channels(record["base"], len(sizes), pixels)
    return record | {
        "superpixel_count": superpixel_count,
        "is_merged": len(graph.features) < window_count,
        "features": features,
        "histograms": histograms,
        "edges": np.column_stack([strengths * lengths, lengths]),
        "agreement": np.column_stack([is_internal * lengths, lengths]),
    }


def _encode_pairs(pairs: LabelArray) -> NDArray[np.int64]:
    first, second = pairs.T.astype(np.int64)
    return np.asarray(np.minimum(first, second) << 32 | np.maximum(first, second))


def _limit_superpixels(
    plan: BlockwisePlan, model: AppearanceModel, labels: LabelArray, graph: SuperpixelGraph
) -> tuple[LabelArray, SuperpixelGraph]:
    """Merge a window toward its fraction of `_MAX_SUPERPIXELS`, well below its selected level."""
    count, area = len(graph.features), graph.features["area"].sum(dtype=float)
    quota = math.ceil(_MAX_SUPERPIXELS * area / max(plan.stored_image.n_valid, 1))
    if count <= quota:
        return labels, graph
    # The window truncates regions, so their sizes do not count.
    tree = replace(model, min_size=0).build_levels(graph, plan.grid.shape)
    region_count = int(tree.n_regions[tree.level])
    target_count = max(quota, _SUPERPIXELS_PER_REGION * region_count)
    lookup = compute_region_lookup(tree, 1, extra_regions=target_count - region_count)
    return _core.apply_label_map(labels, lookup, 1), _contract_graph(graph, lookup, 1)


def _stitch_superpixels(
    fragments: BlockLabels, threads: int, progress: Progress | None
) -> tuple[BlockLabels, SuperpixelGraph]:
    """Merge fragments across block borders. A multicut resolves disagreements between blocks."""
    node_bytes = _BYTES_PER_NODE * len(fragments.label_map)
    node_bytes += int(_HISTOGRAM_COPIES * fragments.records.count_bytes("histograms"))
    check_graph_memory(fragments, node_bytes, _BYTES_PER_EDGE, "segment the image in parts")
    endpoints, (edges, agreement) = gather_edges(
        fragments, ["edges", "agreement"], threads, progress
    )
    internal_lengths, lengths = agreement.T
    groups, _ = _core.solve_multicut(
        endpoints,
        internal_lengths - _MIN_AGREEMENT * lengths.astype(float),
        n_nodes=len(fragments.label_map),
        thorough=False,
        seed=0,
        threads=threads,
        progress=None,
    )
    lookup = np.insert(groups, 0, 0)
    graph = SuperpixelGraph(
        endpoints, edges, *map(fragments.read_column, ("features", "histograms"))
    )
    return fragments.remap(lookup), _contract_graph(graph, lookup, threads)


def _contract_graph(graph: SuperpixelGraph, lookup: LabelArray, threads: int) -> SuperpixelGraph:
    """Return the graph of the groups that `lookup` assigns to the labels. Both count from 1."""
    count, groups = int(lookup.max()), lookup[1:]
    if count == len(groups):
        return graph
    sum_groups = partial(_core.compute_region_sums, groups, count, threads=threads)
    weights = graph.features["area"].astype(float)[:, None]
    features, areas = np.empty(count, graph.features.dtype), sum_groups(weights)
    features["area"] = areas.ravel()
    for name in ("boundary_strength", "mean"):
        means = sum_groups(graph.features[name].reshape(len(groups), -1) * weights) / areas
        features[name] = means.reshape(features[name].shape)
    histograms = graph.histograms
    if len(histograms):
        histograms = sum_groups(histograms).astype(np.float32)
    pooled = _core.pool_edges(groups[graph.endpoints] - np.uint32(1), graph.edges, count, threads)
    return SuperpixelGraph(pooled.endpoints, pooled.edges, features, histograms)


def _refine_block(
    plan: BlockwisePlan,
    model: AppearanceModel,
    superpixels: BlockLabels,
    features: NDArray[np.void],
    region_lookup: LabelArray,
    block: int,
) -> Arrays:
    """Pixel moves are local, so adjacent blocks make the same moves along their border."""
    window = plan.grid.get_box(block, min(plan.grid.halo, _MAX_HALO))
    base, inputs = superpixels.read_window(window), plan.read_inputs(window)
    corrected = model.correct_inputs(inputs, tuple(np.ogrid[window]))
    window_labels = model.refine_contours(corrected.pixels, base, features, region_lookup)
    core = make_box_relative(plan.grid.get_box(block), window)
    is_in_core = np.zeros(window_labels.max() + 1, bool)
    is_in_core[base[core]] = True
    global_labels = np.flatnonzero(is_in_core[window_labels] & (window_labels > 0))
    count, lookup = len(global_labels), np.zeros(len(is_in_core), np.uint32)
    lookup[window_labels[global_labels]] = np.arange(1, count + 1)
    base = _core.apply_label_map(base[core], lookup, 1)
    return make_label_record(base, count, plan.grid, block) | {
        "global_labels": global_labels.astype(np.uint32),
        "sums": sum_channels(base, count, inputs.pixels, core),
    }
