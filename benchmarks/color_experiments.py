"""The color experiments of Wesolkowski, "Stochastic Nested Aggregation for Images and Random
Fields", chapters 6 and 7.

The thesis shows the results as images without numbers, so they are compared with its text.
"""

from collections.abc import Iterator

import color_formulas as formulas
import numpy as np
from scipy.optimize import linear_sum_assignment
from skimage import measure

import napari_sna as sna
from napari_sna import rendering

# Figure 6.1: gray, red, green and blue, each dark, medium and bright.
HUES = np.array([(1, 1, 1), (1, 0, 0), (0, 1, 0), (0, 0, 1)])
COLORS = (HUES[:, None] * np.array([1.0, 125, 250])[:, None]).reshape(12, 3)
COLOR_NAMES = [
    f"{level} {hue}" for hue in ("gray", "red", "green", "blue") for level in (1, 125, 250)
]
NOISE = 4.0  # As for the thesis's toy image. It only scales the matrices.
FIGURE_DISTANCES = {
    "6.1": ("sqeuclidean", False),
    "6.2": ("angle", False),
    "6.4": ("same-class", False),
    "6.6": ("common-mean", False),
    "6.13": ("same-class", True),
}

# The thesis's claim, whether it is reproduced, and the measured values.
type Finding = tuple[str, bool, str]


def compute_distance_matrices() -> dict[str, np.ndarray]:
    """Return the twelve-color matrices, keyed by the thesis's figure number."""
    return {
        figure: sna.distance(
            COLORS[:, None], COLORS, kind, noise=NOISE, ignore_highlights=ignore_highlights
        )
        for figure, (kind, ignore_highlights) in FIGURE_DISTANCES.items()
    }


def compute_equation_6_40(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Evaluate 6.40 in the two bands of 6.36, with the inverse 6.41. It is undefined at gray."""
    bands = np.array([[2, -1, -1], [-1, 2, -1]]) / 3
    x, y = x @ bands.T, y @ bands.T
    chord = x / formulas.compute_norm(x) - y / formulas.compute_norm(y)
    variance = NOISE**2 * (1 / formulas.compute_dot(x, x) + 1 / formulas.compute_dot(y, y))
    return formulas.compute_dot(chord @ np.array([[2, 1], [1, 2]]), chord) / variance


def compute_formula_errors() -> dict[str, float]:
    """Return the maximum difference from each printed formula, relative to the largest entry."""
    actual, x, y = compute_distance_matrices(), COLORS[:, None], COLORS
    pairs = {
        figure: (actual[figure], formulas.FORMULAS[kind](x, y, NOISE))
        for figure, (kind, ignore_highlights) in FIGURE_DISTANCES.items()
        if not ignore_highlights
    }
    pairs["6.5"] = (actual["6.4"], formulas.compute_common_mean(x, y, NOISE, optimal=True))
    return {name: np.abs(a - b).max() / b.max() for name, (a, b) in pairs.items()}


def check_matrix_claims() -> Iterator[Finding]:
    """Check the claims of sections 6.1 to 6.8 about the matrices."""
    matrices = compute_distance_matrices()

    def get_entry(figure: str, a: str, b: str) -> float:
        return float(matrices[figure][COLOR_NAMES.index(a), COLOR_NAMES.index(b)])

    dark, same_hue_distance = (
        get_entry("6.1", "1 red", "1 green"),
        get_entry("6.1", "1 red", "250 red"),
    )
    yield (
        "6.1 follows intensity, not color",
        same_hue_distance > dark,
        f"dark pair {dark:g}, two reds {same_hue_distance:g}",
    )
    dark, bright = get_entry("6.2", "1 red", "1 green"), get_entry("6.2", "250 red", "250 green")
    yield "6.2 is large between dark colors", dark > 0.99 * bright, f"{dark:g}, bright {bright:g}"
    for figure in ("6.4", "6.6"):
        dark, bright = (
            get_entry(figure, "1 red", "1 green"),
            get_entry(figure, "250 red", "250 green"),
        )
        yield (
            f"{figure} is small between dark colors",
            dark < 1e-3 * bright,
            f"{dark:g}, bright {bright:g}",
        )
    same_hue = np.kron(np.eye(4, dtype=bool), np.ones((3, 3), bool))
    largest = max(matrices[figure][same_hue].max() for figure in ("6.2", "6.4", "6.6"))
    yield "6.2 to 6.6 are 0 within a hue", largest < 1e-6, f"at most {largest:.1g}"
    before, after = (get_entry(figure, "250 gray", "1 red") for figure in ("6.4", "6.6"))
    bright = get_entry("6.6", "250 red", "250 green")
    yield (
        "6.6 makes white to dark red large",
        after > 0.1 * bright,
        f"{after:.3f}, from {before:.3f} in 6.4",
    )
    largest = matrices["6.13"][:3].max()
    yield "6.13 is 0 from gray to all", largest < 1e-6, f"at most {largest:.1g}"
    expected = compute_equation_6_40(COLORS[3:, None], COLORS[3:])
    error = np.abs(matrices["6.13"][3:, 3:] - expected).max() / expected.max()
    actual = [get_entry("6.13", "250 red", other) for other in ("250 green", "250 blue")]
    text = "bright red to green and blue {:.0f} and {:.0f}, printed {:.0f} and {:.0f}"
    text = text.format(*actual, expected[2, 5], expected[2, 8])
    yield "6.13 is formula 6.40", error < 1e-5, f"within {error:.0%} of the largest entry; {text}"


def classify_bands(image: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    """Return the labels of Figures 7.2(b) and 7.3(c) to (f), in which gray has no class."""
    options = {"distance": "angle", "ignore_highlights": True, "keep_grey": False, "seed": seed}
    results = {
        "principal components": sna.cluster(image, 3, method="principal-components", **options)
    }
    for update in ("fixed", "sample"):
        for model, reliability in (("7.2", False), ("7.6", True)):
            results[f"model {model}, {update}"] = sna.cluster(
                image, 3, method="mrf", update=update, reliability=reliability, **options
            )
    return {name: result.labels for name, result in results.items()}


def score_bands(seed: int, n_trials: int = 10) -> dict[str, np.ndarray]:
    """Return each method's mean error percent, overall and where saturated, and region count."""
    rows: dict[str, list[tuple[float, ...]]] = {}
    for trial_seed in range(n_trials * seed, n_trials * (seed + 1)):
        bands = rendering.color_bands(seed=trial_seed)
        saturated = bands.image.max(axis=-1) == 255
        for name, labels in classify_bands(bands.image, trial_seed).items():
            confusion = np.zeros((4, 4))
            np.add.at(confusion, (labels, bands.labels), 1)
            is_error = linear_sum_assignment(confusion, maximize=True)[1][labels] != bands.labels
            n_components = measure.label(labels, connectivity=1).max()
            rows.setdefault(name, []).append(
                (100 * is_error.mean(), 100 * is_error[saturated].mean(), n_components)
            )
    return {name: np.mean(values, axis=0) for name, values in rows.items()}
