"""Segmentation: accuracy on photographs, and speed compared with the peers."""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
import peers
import scores
from harness import iter_labeled_photos, make_mosaic, measure_peak_bytes, register_suite, time_call
from measurements import Measurement, Row, Rows, make_duration, make_ratio
from scipy import ndimage
from skimage import measure

import napari_sna as sna


@register_suite
def benchmark_bsds(args: argparse.Namespace) -> Rows:
    """Default settings on BSDS500: the default level, and each image's best cut."""
    default_scores, best_cut_scores = [], []
    for image, truths in iter_labeled_photos(args):
        hierarchy = sna.segment(image)
        default_scores.append(scores.score_regions(hierarchy.labels, truths))
        counts = (2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 17, 20, 25, 30, 40)
        cuts = [hierarchy.cut(n_regions=n) for n in counts]
        for n, cut in zip(counts, cuts, strict=True):
            assert measure.label(cut, connectivity=1).max() == n, f"not {n} connected regions"
            assert len(np.unique(cuts[-1].astype(np.int64) << 32 | cut)) == counts[-1], "not nested"
        best_cut_scores.append(
            max((scores.score_regions(cut, truths) for cut in cuts), key=lambda row: row[0])
        )
    yield {"Level": "Default", **scores.make_score_columns(default_scores, min_covering=0.60)}
    yield {
        "Level": "Best cut per image",
        **scores.make_score_columns(best_cut_scores, min_covering=0.66),
    }


def compute_labels_and_cut(image: np.ndarray) -> list[np.ndarray]:
    hierarchy = sna.segment(image)
    return [np.asarray(hierarchy.labels), np.asarray(hierarchy.cut(n_regions=12))]


def compare_speed(name: str, image: np.ndarray, segmenters: dict[str, Callable]) -> Row:
    _, seconds = time_call(partial(compute_labels_and_cut, image))
    peer_seconds, peer = min(
        (time_call(partial(run, image))[1], peer) for peer, run in segmenters.items()
    )
    return {
        "Input": name,
        "Time": make_duration(seconds),
        "Fastest peer": peer,
        "Speedup": make_ratio(peer_seconds / seconds, minimum=3),
    }


@register_suite
def benchmark_segment_speed(args: argparse.Namespace) -> Rows:
    """The default hierarchy and its labels compared with the fastest peer, and its memory."""
    for side in (512, 2048, 4096):
        image = make_mosaic(args, side)
        yield compare_speed(f"Photographs, {side}²", image, peers.SEGMENTERS)
    rng = np.random.default_rng(args.seed)
    field = ndimage.gaussian_filter(rng.normal(size=(256,) * 3).astype(np.float32), 4)
    volume = 60 + 100 * (field > field.std()) + rng.normal(0, 10, field.shape)
    volume = volume.clip(0, 255).astype(np.uint8)
    yield compare_speed("Grayscale volume, 256³", volume, {"higra": peers.run_higra_watershed_3d})
    bytes_per_pixel = measure_peak_bytes("segment", image) / side**2
    yield {
        "Input": f"Photographs, {side}²",
        "Peak bytes per pixel": Measurement(bytes_per_pixel, maximum=40),
    }
