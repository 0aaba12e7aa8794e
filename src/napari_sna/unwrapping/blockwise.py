"""Blockwise unwrapping. `cpp/sna/unwrapping/block.hpp` describes the graph of all blocks."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from dask.array.core import stack
from numpy.typing import NDArray

from napari_sna import _core
from napari_sna._utils.arrays import intersect_masks
from napari_sna._utils.errors import Advice, Option, OptionValueError
from napari_sna._utils.progress import scale_progress
from napari_sna.blockwise.grid import (
    CELL_SIZE,
    Grid,
    choose_block_size,
    get_box_shape,
    make_box_relative,
)
from napari_sna.blockwise.hierarchy import LazyHierarchy
from napari_sna.blockwise.labels import BlockLabels, make_label_record
from napari_sna.blockwise.options import BlockOptions
from napari_sna.blockwise.sampling import sample_mosaic
from napari_sna.blockwise.store import Arrays, Records, Store
from napari_sna.blockwise.tasks import (
    compute_blocks,
    copy_blocks,
    get_frame_arrays,
    make_lazy_array,
    record_blocks,
    split_frames_lazily,
)
from napari_sna.hierarchy.tree import Tree
from napari_sna.inputs.frames import FrameInputs
from napari_sna.unwrapping.in_memory import unwrap_frame
from napari_sna.unwrapping.interferogram import (
    has_phase,
    infer_coherence_unit,
    summarize_coherence,
    validate_interferogram,
    validate_shapes,
)
from napari_sna.unwrapping.options import UnwrapOptions
from napari_sna.unwrapping.result import ARRAY_DTYPES, Unwrapped
from napari_sna.unwrapping.zero_fill import ZeroStatistics, measure_zeros

# The target size of a region, which increases if the image would have too many regions.
_REGION_PIXELS, _MAX_REGIONS = 64, 2**18
_SAMPLE_TILE_PIXELS = 96**2
_IN_MEMORY_ADVICE = Advice(
    "pass a NumPy array and no block_size", t"crop the input so that it fits in memory"
)

VoteEdges = NDArray[np.void]  # records of `VoteEdge` in cpp/bindings/unwrapping.cpp


@dataclass(frozen=True)
class _Plan:
    """The inputs and the estimates that all blocks share."""

    inputs: Records
    map_names: tuple[str, ...]  # those of "corr" and "weights" that are present
    coherence_unit: int
    has_zero_fill: bool
    nlooks: float
    weight_threshold: float
    region_pixels: float


def unwrap_blockwise(
    inputs: FrameInputs, options: UnwrapOptions, block_options: BlockOptions, threads: int
) -> Unwrapped:
    """Unwrap each frame in blocks, and return Dask arrays."""
    store, axis = Store(block_options.store), options.frame_axis
    frames: list[Any] = [
        _unwrap_frame_blockwise(frame, options, block_options.size, store, threads)
        for frame in split_frames_lazily(inputs, axis, alpha=False)
    ]
    first: Unwrapped = frames[0]
    if axis is None:
        return first
    return replace(
        first,
        **{key: stack([getattr(f, key) for f in frames], axis) for key in ARRAY_DTYPES},
        hierarchy=[frame.hierarchy for frame in frames],
        nlooks=[frame.nlooks for frame in frames],
    )


def _unwrap_frame_blockwise(
    frame: FrameInputs, options: UnwrapOptions, block_size: int | None, store: Store, threads: int
) -> Unwrapped:
    sources = get_frame_arrays(frame, "igram")
    shape = validate_shapes(sources)
    grid = Grid(shape, math.ceil((block_size or choose_block_size(shape)) / CELL_SIZE) * CELL_SIZE)
    if len(grid) == 1:
        return _move_to_store(unwrap_frame(frame, threads, options=options), store)
    if options.method != "auto":
        raise OptionValueError(
            t"{Option('method', options.method)} does not support blockwise processing: "
            t"use {Option('method', 'auto')}, or {_IN_MEMORY_ADVICE}"
        )
    stage = partial(scale_progress, frame.progress)
    sources_and_axes = {name: (source, None) for name, source in sources.items()}
    inputs = copy_blocks(_validate_block, sources_and_axes, grid, store, stage(0, 0.2))
    plan = _make_plan(inputs, sources, options.nlooks, threads)
    records = record_blocks(partial(_unwrap_block, plan), inputs, stage(0.2, 0.9))
    regions = BlockLabels.from_records(records)
    edges = compute_blocks(partial(_link_block, regions), grid, stage(0.9, 0.95))
    adjacency = np.concatenate([block_adjacency for block_adjacency, _ in edges])
    bridges = np.concatenate([*(short for _, short in edges), _bridge_wide_gaps(regions)])
    del edges
    magnitude = regions.read_column("magnitude")
    solution = _core.solve_block_graph(
        adjacency,
        bridges,
        magnitude,
        is_residue_free=all(records.read_all("is_residue_free")),
        threads=threads,
        progress=stage(0.95, 1),
    )
    parameters = options.parameters | {"block_size": grid.size}
    tree, spacing = Tree.from_tree(solution.tree), (1.0,) * len(shape)
    hierarchy = LazyHierarchy.from_blocks(
        regions, tree, spacing=spacing, parameters=dict(parameters), threads=threads
    )
    offsets = np.insert(math.tau * solution.cycles, 0, 0).astype(np.float32)
    sizes, min_size = (
        regions.read_column("confident_count"),
        options.min_conncomp_frac * math.prod(shape),
    )
    components = _relabel_by_size(solution.components, sizes, min_size)
    factors = np.where(components > 0, 1, _core.UNLABELED_CONFIDENCE_FACTOR).astype(np.float32)
    if frame.progress is not None:
        frame.progress(1.0)
    return Unwrapped(
        phase=make_lazy_array(partial(_read_phase, regions, offsets), grid, np.float32),
        components=make_lazy_array(partial(_read_components, regions, components), grid, np.uint32),
        confidence=make_lazy_array(partial(_read_confidence, regions, factors), grid, np.float32),
        hierarchy=hierarchy,
        nlooks=plan.nlooks,
        parameters=parameters,
    )


def _move_to_store(result: Unwrapped, store: Store) -> Unwrapped:
    assert not isinstance(result.hierarchy, list)
    arrays = {name: getattr(result, name) for name in ARRAY_DTYPES}
    hierarchy = LazyHierarchy.from_memory(result.hierarchy, store, arrays)
    records = hierarchy.block_labels.records
    for name, dtype in ARRAY_DTYPES.items():
        arrays[name] = make_lazy_array(partial(_read_copy, records, name), records.grid, dtype)
    return replace(result, **arrays, hierarchy=hierarchy)


def _validate_block(**arrays: Any) -> Arrays:
    """Return the input record of a block. One block cannot determine the unit of the coherence."""
    igram = validate_interferogram(**arrays, is_block=True)
    valid, corr, corr_values = has_phase(igram.values, igram.mask), igram.coherence, None
    if corr is not None:
        valid &= np.isfinite(corr)
        corr_values = summarize_coherence(np.where(valid, corr, np.nan))
    valid_count = np.count_nonzero(valid)
    return {
        "igram": igram.values,
        "corr": corr,
        "weights": igram.weights,
        "mask": None if valid_count == valid.size else valid,
        "n_valid": valid_count,
        "corr_values": corr_values,
        "has_zeros": igram.values.dtype.kind == "f" and np.any(valid & (igram.values == 0)),
    }


def _make_plan(
    inputs: Records, sources: dict[str, Any], nlooks: float | None, threads: int
) -> _Plan:
    map_names = tuple(name for name in ("corr", "weights") if name in sources)
    unit, weight_threshold = 1, 1.0
    if "corr" in sources:
        values = np.concatenate(inputs.read_all("corr_values"))
        unit = infer_coherence_unit(values, sources["corr"].dtype)
    has_zero_fill = False
    if any(inputs.read_all("has_zeros")):
        counts = compute_blocks(partial(_measure_block_zeros, inputs), inputs.grid, None)
        has_zero_fill = sum(counts, ZeroStatistics()).is_fill
    if nlooks is None or "weights" in sources:
        sample = sample_mosaic(inputs, ("igram", *map_names), _SAMPLE_TILE_PIXELS)
        statistics = _core.estimate_phase_statistics(
            sample["igram"],
            coherence=sample["corr"] / unit if "corr" in sample else None,
            weights=sample.get("weights"),
            mask=sample["mask"] & (sample["igram"] != 0) if has_zero_fill else sample["mask"],
            threads=threads,
        )
        nlooks, weight_threshold = nlooks or statistics.nlooks, statistics.weight_threshold
    region_pixels = max(_REGION_PIXELS, math.prod(inputs.grid.shape) / _MAX_REGIONS)
    return _Plan(inputs, map_names, unit, has_zero_fill, nlooks, weight_threshold, region_pixels)


def _measure_block_zeros(inputs: Records, block: int) -> ZeroStatistics:
    window = inputs.grid.get_box(block, 1)  # The border of the fill may be that of the block.
    phase, mask = inputs.read_window("igram", window), inputs.read_mask(window)
    return measure_zeros(phase if mask is None else np.where(mask, phase, np.nan), is_wrapped=True)


def _unwrap_block(plan: _Plan, block: int) -> Arrays:
    inputs, grid = plan.inputs, plan.inputs.grid
    box, window = grid.get_box(block), grid.get_box(block, grid.halo)
    maps = {name: inputs.read_window(name, window) for name in plan.map_names}
    if plan.coherence_unit != 1:
        maps["corr"] /= plan.coherence_unit
    igram, mask = inputs.read_window("igram", window), inputs.read_mask(window)
    result = _core.unwrap_block(
        igram,
        coherence=maps.get("corr"),
        nlooks=plan.nlooks,
        weights=maps.get("weights"),
        weight_threshold=plan.weight_threshold,
        mask=intersect_masks(mask, igram != 0) if plan.has_zero_fill else mask,
        core_mask=grid.make_core_mask(block, window),
        n_regions=math.ceil(math.prod(get_box_shape(box)) / plan.region_pixels),
    )
    core, region_count = make_box_relative(box, window), len(result.magnitude)
    base, confidence = result.base[core].copy(), result.confidence[core]
    is_confident = (confidence >= _core.MIN_CONFIDENCE).view(np.uint8).reshape(-1, 1)
    pixels = result.line_endpoints["pixel"]
    return {
        **make_label_record(base, region_count, grid, block),
        "phase": result.phase[core],
        "confidence": confidence,
        "magnitude": result.magnitude,
        "confident_count": _core.compute_region_sums(base, region_count, is_confident, 1)[:, 0],
        "anchors": grid.to_flat_indices(window, result.anchors),
        "anchor_phase": result.phase.ravel()[result.anchors],
        "endpoints": result.line_endpoints,
        "endpoint_pixels": grid.to_flat_indices(window, pixels),
        "endpoint_phase": result.phase.ravel()[pixels],
        "endpoint_labels": result.base.ravel()[pixels],
        "adjacency": result.adjacency,
        "bridges": result.bridges,
        "is_residue_free": result.is_residue_free,
    }


def _link_block(regions: BlockLabels, block: int) -> tuple[VoteEdges, VoteEdges]:
    """Return a block's edges, with each halo cell replaced by a region of an adjacent block."""
    read = partial(regions.records.read, block)
    core_labels, anchors = regions.get_lookup(block)[1:], read("anchors")
    labels = np.concatenate([core_labels, regions.read_pixels(anchors)])
    difference = read("anchor_phase") - regions.records.read_pixels("phase", anchors)
    halo_cycles = np.rint(np.nan_to_num(difference) / math.tau).astype(np.int32)
    cycles = np.pad(halo_cycles, (len(core_labels), 0))

    def relabel_edges(name: str) -> VoteEdges:
        edges = read(name)
        edges = edges.compress(labels[edges["nodes"][:, 1]] > 0)
        second, votes = edges["nodes"][:, 1:], edges["votes"]
        votes["offset"] += cycles[second]
        # Both blocks list an edge that crosses their border, so each contributes half.
        votes["gain"] /= np.where(second < len(core_labels), 1, np.float32(2))
        edges["nodes"] = labels[edges["nodes"]] - 1
        return edges

    return relabel_edges("adjacency"), relabel_edges("bridges")


def _bridge_wide_gaps(regions: BlockLabels) -> VoteEdges:
    """Return edges across the gaps between blocks that are wider than the halo."""
    grid, read = regions.records.grid, regions.read_column
    local_labels = enumerate(regions.records.read_all("endpoint_labels"))
    labels = np.concatenate([regions.get_lookup(block)[local] for block, local in local_labels])
    # The engine has one lattice step per axis longer than 1, starting with the last axis.
    axes = np.flatnonzero(np.greater(grid.volume_shape, 1))[::-1]
    endpoints, pixels = read("endpoints"), read("endpoint_pixels")
    steps = endpoints["step"]
    strides = np.array([math.prod(grid.volume_shape[axis + 1 :]) for axis in axes])[steps]
    positions = pixels // strides % np.take(grid.volume_shape, axes)[steps]
    lines = (pixels - positions * strides) * len(axes) + steps
    # Each block lists the first and then the last endpoint of a line. Blocks are in raster order.
    pairs = np.argsort(lines, kind="stable")[1:-1].reshape(-1, 2)
    start, end = pairs.T
    pairs = pairs[(lines[start] == lines[end]) & (positions[end] - positions[start] > grid.halo)]
    start, end = pairs.T
    cycles = read("endpoint_phase") / math.tau
    lengths, drops = positions[end] - positions[start], cycles[start] - cycles[end]
    nodes = labels[pairs] - 1
    return _core.make_bridge_edges(nodes, endpoints["gap"][pairs], lengths, drops, len(axes))


def _relabel_by_size(
    components: NDArray[np.uint32], sizes: NDArray[Any], min_size: float
) -> NDArray[np.uint32]:
    """Relabel the component of each region from 1, by decreasing sum of the regions' `sizes`."""
    totals = np.bincount(components[1:], sizes, 1).astype(float)
    totals[0] = np.inf
    ranks = np.argsort(np.argsort(-totals, kind="stable")) * (totals >= min_size)
    return np.asarray(ranks[components], np.uint32)


def _read_copy(records: Records, name: str, block: int) -> NDArray[Any]:
    return records.read(block, name).copy()


def _read_phase(regions: BlockLabels, offsets: NDArray[np.float32], block: int) -> NDArray[Any]:
    phase = regions.map_values(offsets, block)
    phase += regions.records.read(block, "phase")
    return phase


def _read_components(regions: BlockLabels, labels: NDArray[np.uint32], block: int) -> NDArray[Any]:
    components = regions.map_values(labels, block)
    components *= regions.records.read(block, "confidence") >= _core.MIN_CONFIDENCE
    return components


def _read_confidence(regions: BlockLabels, factors: NDArray[Any], block: int) -> NDArray[Any]:
    confidence = regions.map_values(factors, block)
    confidence *= regions.records.read(block, "confidence")
    return confidence
