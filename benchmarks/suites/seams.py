"""Blockwise results compared with in-memory ones, with small blocks for many seams."""

import argparse
from functools import partial

import numpy as np
import scenes
import scores
from harness import iter_labeled_photos, iter_phase_scenes, make_mosaic, register_suite
from measurements import Measurement, Row, Rows

import napari_sna as sna

BLOCK_SIZES = (64, 128)


def count_boundaries(labels: np.ndarray, size: int) -> np.ndarray:
    """Count the cut edges and all edges at each offset from a block border."""
    counts = np.zeros((2, size))
    for axis in range(labels.ndim):
        cut = np.moveaxis(np.diff(labels, axis=axis) != 0, axis, 0).reshape(
            labels.shape[axis] - 1, -1
        )
        offsets = np.arange(1, len(cut) + 1) % size
        counts[0] += np.bincount(offsets, cut.sum(axis=1), size)
        counts[1] += np.bincount(offsets, minlength=size) * cut.shape[1]
    return counts


def compute_border_ratio(counts: np.ndarray) -> float:
    """Return the frequency of boundaries on block borders, relative to that elsewhere."""
    return counts[0, 0] / counts[1, 0] / (counts[0, 1:].sum() / counts[1, 1:].sum())


@register_suite
def benchmark_bsds_seams(args: argparse.Namespace) -> Rows:
    """BSDS500's covering within 0.01 of that in memory, and no more boundaries on borders."""
    size = BLOCK_SIZES[-1]
    rows, counts = {None: [], size: []}, {None: [], size: []}
    for image, truths in iter_labeled_photos(args):
        # Without the crop, JPEG's 8 × 8 blocks would put real edges on the block borders.
        image, truths = image[3:, 3:], [truth[3:, 3:] for truth in truths]
        for block_size in rows:
            hierarchy = sna.segment(image, block_size=block_size)
            cuts = [
                np.asarray(cut)
                for cut in (
                    hierarchy.labels,
                    hierarchy.cut(n_regions=min(100, hierarchy.n_regions[0])),
                    hierarchy.base,
                )
            ]
            rows[block_size].append(scores.score_regions(cuts[0], truths))
            counts[block_size].append([count_boundaries(cut, size) for cut in cuts])
    in_memory, blockwise = (scores.pool_scores(values)[0] for values in rows.values())
    yield make_row(
        "Covering", in_memory, Measurement(blockwise, "{:.3f}", minimum=in_memory - 0.01)
    )
    ratios = (
        [compute_border_ratio(level) for level in np.sum(values, axis=0)]
        for values in counts.values()
    )
    levels = ("default level", "100 regions", "finest level")
    for name, in_memory, blockwise in zip(levels, *ratios, strict=True):
        measurement = Measurement(blockwise, "{:.3f}×", maximum=max(in_memory, 1))
        yield make_row(f"Boundaries on borders, {name}", in_memory, measurement)


def make_row(name: str, in_memory: float, blockwise: Measurement) -> Row:
    return {
        "Measure": name,
        "In memory": Measurement(in_memory, blockwise.template),
        "Blockwise": blockwise,
    }


@register_suite
def benchmark_potts_seams(args: argparse.Namespace) -> Rows:
    """The edge model's cut cost, within 0.1% of that in memory."""
    image = make_mosaic(args, 1024)[3:, 3:]
    for beta in (2, 8, 20):
        compute_cost = partial(scores.compute_cut_cost, *scenes.build_pixel_graph(image, beta))
        run = partial(sna.segment, image, beta=beta, data_range=255)
        in_memory = compute_cost(run().labels)
        blockwise = max(compute_cost(run(block_size=size).labels.compute()) for size in BLOCK_SIZES)
        measurement = Measurement(blockwise, maximum=in_memory + 1e-3 * abs(in_memory))
        yield make_row(f"Edge model's cut cost at β = {beta}", in_memory, measurement)


@register_suite
def benchmark_unwrap_seams(args: argparse.Namespace) -> Rows:
    """Cycle errors on every scene, within 0.05 points of those in memory."""
    for scene in iter_phase_scenes(args, args.seed):
        arguments = (scene.igram, scene.coherence, scene.nlooks)
        results = (
            sna.unwrap(*arguments, mask=scene.mask, block_size=n) for n in (None, *BLOCK_SIZES)
        )
        in_memory, *blockwise = (
            scores.compute_cycle_error_percent(
                np.asarray(result.phase), scene.true_phase, scene.score_mask
            )
            for result in results
        )
        measurement = Measurement(max(blockwise), "{:.2f}%", maximum=in_memory + 0.05)
        yield make_row(f"Cycle errors, {scene.name}", in_memory, measurement)
