"""`measure_objects` compared with scikit-image's `regionprops_table`."""

import argparse
from functools import partial

import numpy as np
from harness import register_suite, time_call
from measurements import Measurement, Rows, make_duration, make_ratio
from skimage import measure, segmentation

import napari_sna as sna

PROPERTIES = [
    *("label", "num_pixels", "area", "centroid", "bbox", "equivalent_diameter_area", "solidity"),
    *("area_convex", "axis_major_length", "axis_minor_length"),
    *("intensity_mean", "intensity_min", "intensity_max", "intensity_std"),
]


def make_labels(shape: tuple[int, ...], count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `count` balls with a radius of 8 pixels, which are cut where they meet."""
    seeds = np.zeros(shape, np.int32)
    seeds.flat[rng.choice(seeds.size, count, replace=False)] = np.arange(1, count + 1)
    return segmentation.expand_labels(seeds, 8)


@register_suite
def benchmark_measure_objects(args: argparse.Namespace) -> Rows:
    """Shape and intensity in four channels, against `regionprops_table`."""
    rng = np.random.default_rng(args.seed)
    for shape, count in [((3000, 3000), 20_000), ((64, 256, 256), 500)]:
        labels = make_labels(shape, count, rng)
        image = rng.integers(4096, size=(*shape, 4), dtype=np.uint16)
        properties = PROPERTIES + ["perimeter", "eccentricity"] * (len(shape) == 2)
        table, seconds = time_call(partial(sna.measure_objects, labels, image))
        expected, peer_seconds = time_call(
            partial(measure.regionprops_table, labels, image, properties)
        )
        mismatches = sum(not np.allclose(table[name], expected[name]) for name in expected)
        yield {
            "Input": f"{count:,} objects in {' × '.join(map(str, shape))}",
            "Time": make_duration(seconds),
            "Speedup": make_ratio(peer_seconds / seconds, minimum=10),
            "Columns that differ": Measurement(mismatches, maximum=0),
        }
