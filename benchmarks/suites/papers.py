"""The experiments of Wesolkowski, "Stochastic Nested Aggregation for Images and Random Fields"."""

import argparse
from functools import partial
from typing import Any

import color_experiments
import numpy as np
from harness import find_data_files, register_suite, time_call
from measurements import Measurement, Rows, make_duration
from skimage import io

import napari_sna as sna

SIDES, LABEL_COUNTS = (4, 8, 16, 32, 64), (2, 3, 5, 10, 20)
TRIALS, MAX_FAILURES = 40, 5
# The thesis's decays, from a temperature of 1. It also tries hotter starts, which only add sweeps.
DECAYS = (0.9, 0.93, 0.99, 0.993, 0.999, 0.9993, 0.9999, 0.99993, 0.99999)
FINAL_TEMPERATURE = 0.2  # Below this temperature, a flip against a straight boundary is rare.
MAX_FLAT_VISITS = 100_000_000  # In one trial. The thesis's longest took 58 million.
NESTED_COOLING = {"SA": [0.3, 0.03, 0.003, 0, 0, 0], "ICM": [0]}

PEPPERS_BETAS = [0.001, 0.002, 0.003, 0.004, 0.0045]
PEPPERS_COOLING = {"ICM": [0, 0], "SA": [*0.4 ** np.arange(7), 0, 0, 0]}
# The thesis's levels, millions of site visits and seconds (Figures 5.24, 5.28), and our target.
PEPPERS = {
    ("edge", "ICM"): (19, 1.25, 140, 0.05),
    ("edge", "SA"): (17, 5.9, 350, 0.3),
    ("mean", "ICM"): (48, 2.45, 405, None),
    ("mean", "SA"): (58, 12, 740, None),
}


def count_fill_visits(side: int, seed: int, max_failures: int, **options: Any) -> float:
    """Return the mean site visits to give a constant image one label, or NaN if it fails."""
    visits = []
    for trial in range(TRIALS):
        hierarchy = sna.segment(
            np.zeros((side, side)),
            model="edge",
            beta=1,
            refine=False,
            seed=TRIALS * seed + trial,
            threads=1,
            **options,
        )
        max_failures -= hierarchy.n_regions[hierarchy.level] > 1
        if max_failures < 0:
            return np.nan
        visits.append(hierarchy.site_visits.sum())
    return float(np.mean(visits))


def count_flat_visits(side: int, n_labels: int, seed: int) -> float:
    """Return the visits of flat annealing, with the fastest cooling that nearly always succeeds."""
    if side == SIDES[-1] and n_labels >= 10:  # The thesis omits these too.
        return np.nan
    for decay in DECAYS:
        temperatures = decay ** np.arange(np.log(FINAL_TEMPERATURE) / np.log(decay))
        if len(temperatures) * side**2 > MAX_FLAT_VISITS:
            break
        options = {"n_labels": n_labels, "nested": False, "temperature": [*temperatures, 0, 0, 0]}
        if np.isfinite(visits := count_fill_visits(side, seed, MAX_FAILURES, **options)):
            return visits
    return np.nan


def make_grid_rows(title: str, values: np.ndarray, template: str = "{:,.1f}") -> Rows:
    for side, row in zip(SIDES, values, strict=True):
        cells = {
            f"K = {k}": Measurement(v, template) for k, v in zip(LABEL_COUNTS, row, strict=True)
        }
        yield {title: f"{side}²", **cells}


@register_suite
def benchmark_peppers(args: argparse.Namespace) -> Rows:
    """Levels, site visits and time on peppers, with the thesis's schedules."""
    options = {"distance": "angle", "beta": PEPPERS_BETAS, "n_labels": 10, "refine": False}
    image = io.imread(find_data_files(args, "images/sipi/peppers_4.2.07.tiff")[0])
    run = partial(sna.segment, image, seed=args.seed, **options)
    for (model, optimizer), (levels, visits, seconds, target) in PEPPERS.items():
        hierarchy, elapsed = time_call(
            partial(run, model=model, temperature=PEPPERS_COOLING[optimizer]), 7
        )
        yield {
            "Model and optimizer": f"{model.capitalize()}, SNA-GM-{optimizer}",
            "Levels": f"{hierarchy.level + 1} / {levels}",
            "Site visits, millions": f"{hierarchy.site_visits.sum() / 1e6:.2f} / {visits}",
            "Time": make_duration(elapsed, maximum=target),
            "Thesis time": f"{seconds} s",
        }


@register_suite
def benchmark_filling(args: argparse.Namespace) -> Rows:
    """Tables 5.1 to 5.3: site visits to fill a constant image, flat and nested."""
    flat = np.array(
        [[count_flat_visits(side, k, args.seed) for k in LABEL_COUNTS] for side in SIDES]
    )
    yield from make_grid_rows("Table 5.1: site visits of flat annealing", flat)
    for number, (name, cooling) in enumerate(NESTED_COOLING.items(), 2):
        fill = partial(count_fill_visits, seed=args.seed, max_failures=0, temperature=cooling)
        nested = np.array([[fill(side, n_labels=k) for k in LABEL_COUNTS] for side in SIDES])
        yield from make_grid_rows(f"Site visits of SNA-{name}", nested)
        yield from make_grid_rows(
            f"Table 5.{number}: flat annealing over SNA-{name}", flat / nested
        )
        assert np.isfinite(nested).all(), f"SNA-{name} failed to fill an image"


@register_suite
def benchmark_color_matrices(args: argparse.Namespace) -> Rows:
    """The thesis's twelve-color distance matrices."""
    for figure, matrix in color_experiments.compute_distance_matrices().items():
        for name, row in zip(color_experiments.COLOR_NAMES, matrix, strict=True):
            cells = (Measurement(round(value, 3), "{:.6g}") for value in row)
            yield {
                f"Figure {figure}": name,
                **dict(zip(color_experiments.COLOR_NAMES, cells, strict=True)),
            }
    for figure, error in color_experiments.compute_formula_errors().items():
        yield {
            "Figure": figure,
            "Error from its formula": Measurement(error, "{:.1g}", maximum=1e-5),
        }
    for claim, is_reproduced, values in color_experiments.check_matrix_claims():
        yield {"Claim": claim, "Reproduced": "yes" if is_reproduced else "no", "Values": values}


@register_suite
def benchmark_color_bands(args: argparse.Namespace) -> Rows:
    """The color bands of the thesis's chapter 7, under each prototype method."""
    scores = color_experiments.score_bands(args.seed)
    baseline_error = scores["principal components"][1]
    for name, (error, saturated_error, n_regions) in scores.items():
        maximum = None if name == "principal components" else baseline_error / 2
        yield {
            "Method": name.capitalize(),
            "Error": Measurement(error, "{:.1f}%"),
            "Error in the highlight": Measurement(saturated_error, "{:.1f}%", maximum=maximum),
            "Regions": Measurement(n_regions),
        }


@register_suite
def benchmark_papers(args: argparse.Namespace) -> Rows:
    """The suites peppers, filling, color-matrices and color-bands."""
    for benchmark in (
        benchmark_peppers,
        benchmark_filling,
        benchmark_color_matrices,
        benchmark_color_bands,
    ):
        yield from benchmark(args)
