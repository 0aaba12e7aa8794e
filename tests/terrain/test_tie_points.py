"""Tie points and references that are inverted, or have outliers."""

import numpy as np
import pytest

import napari_sna as sna

ROWS, COLUMNS = np.indices((64, 96))
TRUTH = 500 + 900 * np.exp(-((ROWS - 30) ** 2 + (COLUMNS - 40) ** 2) / 800)
PHASE = 2 * np.pi * TRUTH / 200
RAMP = 0.2 * COLUMNS - 0.3 * ROWS
PIXELS = [(5, 5), (30, 20), (58, 90), (5, 90), (58, 12), (20, 35), (5, 48), (32, 70), (58, 48)]


def make_points(count=9, noise=0.0, seed=0):
    errors = np.random.default_rng(seed).normal(0, noise, len(PIXELS))
    return np.array([(*p, TRUTH[p] + e) for p, e in zip(PIXELS, errors, strict=True)][:count])


@pytest.mark.parametrize(
    ("count", "ramp", "fit_ramp"),
    [(2, 0, False), (3, 0, False), (9, 0, False), (9, 3, False), (5, 1, True), (9, 1, True)],
)
@pytest.mark.parametrize("noise", [0, 10])
def test_inverted_tie_points_raise(count, ramp, fit_ramp, noise):
    points = make_points(count, noise)
    with pytest.raises(ValueError, match="negate height_of_ambiguity"):
        sna.height(PHASE + ramp * RAMP, -200, tie_points=points, fit_ramp=fit_ramp)


def test_inverted_tie_points_with_outlier_raise():
    points = make_points()
    points[3, 2] = -9999
    with pytest.raises(ValueError, match="negate height_of_ambiguity"):
        sna.height(PHASE, -200, tie_points=points)


@pytest.mark.parametrize(("ramp", "fit_ramp"), [(0, False), (3, False), (3, True)])
def test_inverted_reference_raises(ramp, fit_ramp):
    reference = TRUTH + np.random.default_rng(0).normal(0, 100, TRUTH.shape)
    with pytest.raises(ValueError, match="negate height_of_ambiguity"):
        sna.height(PHASE + ramp * RAMP, -200, reference=reference, fit_ramp=fit_ramp)


@pytest.mark.parametrize(("count", "fit_ramp"), [(2, False), (3, False), (5, True), (9, True)])
def test_noise_on_flat_ground_is_not_a_sign_error(count, fit_ramp):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        points = [(*pixel, rng.normal(500, 5)) for pixel in PIXELS[:count]]
        heights = sna.height(
            rng.normal(0, 0.15, TRUTH.shape), 200, tie_points=points, fit_ramp=fit_ramp
        )
        assert abs(heights.mean() - 500) < 15


@pytest.mark.parametrize("fit_ramp", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_outlying_tie_points_are_ignored(seed, fit_ramp):
    rng = np.random.default_rng(seed)
    points = make_points(noise=seed % 2, seed=seed)
    outliers = rng.choice(9, 1 + seed // 6, replace=False)
    points[outliers, 2] += rng.choice([-5000, 100, 1000], len(outliers))
    heights = sna.height(PHASE + fit_ramp * RAMP, 200, tie_points=points, fit_ramp=fit_ramp)
    assert abs(heights - TRUTH).max() < 4


@pytest.mark.parametrize(("count", "fit_ramp"), [(2, False), (4, True)])
def test_outlier_without_majority_raises(count, fit_ramp):
    points = make_points(count)
    points[1, 2] += 3000
    with pytest.raises(ValueError, match="tie_points are inconsistent"):
        sna.height(PHASE, 200, tie_points=points, fit_ramp=fit_ramp)


@pytest.mark.parametrize("fit_ramp", [False, True])
@pytest.mark.parametrize(("value", "width"), [(0, 60), (-999, 25), (9000, 25)])
def test_reference_with_undeclared_voids(value, width, fit_ramp):
    reference = TRUTH + np.random.default_rng(0).normal(0, 5, TRUTH.shape)
    reference[:, :width] = value
    heights = sna.height(PHASE + fit_ramp * RAMP, 200, reference=reference, fit_ramp=fit_ramp)
    assert abs(heights - TRUTH).max() < 2
