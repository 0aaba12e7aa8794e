"""Tune the appearance model's constants, and print them for `appearance/constants.py`.

The constants for color images are tuned on BSDS500's train split, and those for boundary maps on
the EM train volume and the stained cell walls. The search starts from the current values.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import micrographs
import numpy as np
import scores
from harness import find_data_files
from skimage import io

import napari_sna as sna
from napari_sna import _core
from napari_sna.inputs.image import validate_image
from napari_sna.segmentation.appearance import constants
from napari_sna.segmentation.appearance.model import AppearanceModel, SuperpixelGraph
from napari_sna.segmentation.models import resolve_plan
from napari_sna.segmentation.options import SegmentOptions
from napari_sna.segmentation.plan import SegmentInputs

MAX_REGIONS = 40  # in a scored cut
THRESHOLD_SHIFTS = np.linspace(-1, 1, 21)
OPTIONS = SegmentOptions.from_keywords(sna.segment.__kwdefaults__ | {"min_size": 0})


def maximize_objective(
    objective: Callable[[np.ndarray], float], start: list, step_sizes: list, rounds: int
) -> np.ndarray:
    """Run an evolution strategy that moves to the mean of the best 4 of 16 antithetic samples."""
    rng, center = np.random.default_rng(0), np.array(start, float)
    history = []
    for index in range(rounds):
        steps = rng.normal(size=(8, len(center))) * step_sizes * (1 - 0.6 * index / rounds)
        samples = sorted(center + np.vstack([steps, -steps]), key=objective)
        center = np.mean(samples[-4:], axis=0)
        history.append((objective(center), center.round(3).tolist()))
        print(*history[-1], flush=True)
    return np.array(max(history)[1])


class TrainingImage:
    """A photograph's superpixels, and their intersections with each annotator's segments."""

    def __init__(self, path: Path) -> None:
        image = validate_image(io.imread(path))
        inputs = SegmentInputs(image, image.to_engine(may_shift=False))
        plan = resolve_plan(OPTIONS, set(), image, image.n_valid)
        self.model = AppearanceModel.from_inputs(inputs, plan)
        inputs = self.model.correct_inputs(inputs, np.indices((1, *image.shape), sparse=True))
        superpixels = self.model.find_superpixels(inputs)
        self.shape, self.graph = image.shape, SuperpixelGraph.from_superpixels(superpixels)
        base = superpixels.base.ravel()
        truths = scores.read_bsds_truths(path.parents[2] / "groundTruth/train" / f"{path.stem}.mat")
        tables = [np.zeros((base.max() + 1, int(truth.max()) + 1), np.float32) for truth in truths]
        for table, truth in zip(tables, truths, strict=True):
            np.add.at(table, (base, truth.ravel()), 1)
        self.intersections, self.n_annotators = np.hstack(tables)[1:], len(truths)

    def compute_coverings(self, candidate: constants.Constants) -> np.ndarray:
        """Return the segmentation covering at each threshold shift, and last at the best cut."""
        merges = replace(self.model, constants=candidate).merge_superpixels(self.graph, self.shape)
        links = _core.compute_merge_links(merges.pairs, merges.n_superpixels, 1)
        lookup = _core.compute_label_map(links, merges.n_superpixels - MAX_REGIONS) - 1
        membership = (lookup[1:] == np.arange(MAX_REGIONS)[:, None]).astype(np.float32)
        intersections = membership @ self.intersections
        sizes = intersections.sum(axis=0)

        def compute_iou(rows: np.ndarray) -> np.ndarray:
            return rows / (rows.sum(axis=-1, keepdims=True) / self.n_annotators + sizes - rows)

        iou = compute_iou(intersections)
        best_ious = [iou.max(axis=0)]
        for survivor, absorbed in lookup[merges.pairs[1 - MAX_REGIONS :]]:
            intersections[survivor] += intersections[absorbed]
            iou[survivor], iou[absorbed] = compute_iou(intersections[survivor]), 0
            best_ious.append(iou.max(axis=0))
        coverings = np.array(best_ious) @ sizes / sizes.sum()
        cuts = np.searchsorted(merges.heights[1 - MAX_REGIONS :], THRESHOLD_SHIFTS)
        return np.append(coverings[cuts], coverings.max())


def tune_colors(args: argparse.Namespace) -> constants.Constants:
    images = [
        TrainingImage(path) for path in find_data_files(args, "images/bsds500/images/train/*.jpg")
    ]
    weights = [image.n_annotators for image in images]
    current = constants.COLOR_IMAGE

    def evaluate_exponents(values: np.ndarray) -> tuple[float, constants.Constants]:
        exponents = constants.Exponents(*values[:8], *np.abs(values[8:]))  # Floors are positive.
        candidate = current._replace(exponents=exponents)
        coverings = [image.compute_coverings(candidate) for image in images]
        *shifted, best = np.average(coverings, 0, weights)
        smoothed = np.convolve(shifted, np.ones(7) / 7, "same")
        threshold = current.threshold + THRESHOLD_SHIFTS[smoothed.argmax()]
        return smoothed.max() + best / 2, candidate._replace(threshold=threshold)

    # The exponent of `boundary_strength` is fixed, since only the ratios of the exponents matter.
    step_sizes = [0.04, 0.04, 0.1, 0, 0.12, 0.12, 0.15, 0.12, 0.05, 0.005]
    start = list(current.exponents)
    optimum = maximize_objective(lambda v: evaluate_exponents(v)[0], start, step_sizes, args.rounds)
    return evaluate_exponents(optimum)[1]


def tune_boundaries(args: argparse.Namespace) -> constants.Constants:
    cases = [case for case in micrographs.iter_cases(args) if "boundaries" in case.options]
    cases = [case for case in cases if not case.name.startswith("EM test")]
    current = constants.BOUNDARY_MAP
    names = ("size", "union_size", "boundary_length", "interior_strength")

    def make_constants(values: np.ndarray) -> constants.Constants:
        *exponents, blur = values
        changes = dict(zip(names, exponents, strict=True))
        return current._replace(blur=blur, exponents=current.exponents._replace(**changes))

    def compute_score(values: np.ndarray) -> float:
        constants.BOUNDARY_MAP = make_constants(values)
        score = 0
        for case in cases:
            hierarchy = sna.segment(case.image, **case.options)
            min_error = min(case.compute_vi(hierarchy.cut(n)) for n in range(39, 66, 6))
            score -= 2 * np.log(min_error) + np.log(case.compute_vi(hierarchy.labels))
        return score

    start = [*(getattr(current.exponents, name) for name in names), current.blur]
    return make_constants(
        maximize_objective(compute_score, start, [0.03, 0.02, 0.04, 0.1, 0.1], args.rounds)
    )


if __name__ == "__main__":
    tuners = {"colors": tune_colors, "boundaries": tune_boundaries}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=tuners)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=10)
    arguments = parser.parse_args()
    print(tuners[arguments.kind](arguments))
