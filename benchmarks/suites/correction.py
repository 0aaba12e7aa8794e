"""The latency of corrections."""

from functools import partial

import numpy as np
from harness import make_mosaic, register_suite, time_call
from measurements import make_duration

import napari_sna as sna

SIDE = 2048
MAX_INTERACTIVE_SECONDS = 0.2


def iter_edits(hierarchy):
    """Yield each edit's name, whether it has a latency target, and its constraints."""
    labels, middle = hierarchy.labels, SIDE // 2
    boundary_column = int(np.flatnonzero(np.diff(labels[middle]))[0])
    region = np.bincount(labels.ravel()).argmax()
    children = hierarchy.children(np.argwhere(labels == region)[0])
    distant_strokes, adjacent_strokes = np.zeros((2, SIDE, SIDE), np.uint16)
    distant_strokes[900:920, 700:1300], distant_strokes[1100:1120, 700:1300] = 1, 2
    adjacent_strokes[1000:1020, 700:1300], adjacent_strokes[1020:1040, 700:1300] = 1, 2
    yield (
        "a merge",
        True,
        {"together": [[(middle, boundary_column), (middle, boundary_column + 1)]]},
    )
    yield "a split", True, {"apart": [[np.argwhere(child)[0] for child in children]]}
    yield "two strokes", True, {"strokes": distant_strokes}
    yield "strokes that divide finest regions", True, {"strokes": adjacent_strokes}
    yield "a path across the image", False, {"together": [[(100, 100), (1900, 1900)]]}


@register_suite
def benchmark_correction(args):
    """Time of `correct` and its labels at 2048², for clicks and for strokes."""
    image = make_mosaic(args, SIDE)
    rows = {}
    for model in ("auto", "mean"):
        hierarchy = sna.segment(image, model=model)
        column = f"`{model}`, with {hierarchy.n_regions[0]:,} finest regions"
        for name, is_interactive, constraints in iter_edits(hierarchy):
            _, seconds = time_call(partial(compute_corrected_labels, hierarchy, image, constraints))
            row = rows.setdefault(name, {"Edit": name.capitalize()})
            row[column] = make_duration(
                seconds, MAX_INTERACTIVE_SECONDS if is_interactive else None
            )
    yield from rows.values()


def compute_corrected_labels(hierarchy, image, constraints):
    return sna.correct(hierarchy, image, **constraints).labels
