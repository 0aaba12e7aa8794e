"""Noise stays outside components even if it was smoothed before unwrapping."""

from functools import partial

import numpy as np
import pytest
from scipy import ndimage
from support.phases import compute_cycle_error_rate, make_ramp

import napari_sna as sna

# Each filter, with its number of looks.
FILTERS = {
    **{f"boxcar{n}": (partial(ndimage.uniform_filter, size=n), n * n) for n in (2, 3, 5, 9, 15)},
    **{f"gaussian{n}": (partial(ndimage.gaussian_filter, sigma=n), 12 * n * n) for n in (1, 3, 6)},
    "boxcar1x7": (partial(ndimage.uniform_filter, size=(1, 7)), 7),
    "boxcar3x12": (partial(ndimage.uniform_filter, size=(3, 12)), 36),
}


def simulate_smoothed(name, truth, coherence):
    """Return the filtered single-look interferogram, its sample coherence and its looks."""
    smooth, nlooks = FILTERS[name]
    first, other = np.random.default_rng(1).normal(size=(2, *truth.shape, 2)).view(complex)[..., 0]
    second = (coherence * first + np.sqrt(1 - coherence**2) * other) * np.exp(-1j * truth)
    igram = smooth(first * second.conj())
    return igram, abs(igram) / np.sqrt(smooth(abs(first) ** 2) * smooth(abs(second) ** 2)), nlooks


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("argument_count", [1, 2, 3])
def test_smoothed_noise_is_outside_components(name, argument_count):
    arguments = simulate_smoothed(name, np.zeros((180, 210)), 0)[:argument_count]
    assert np.mean(sna.unwrap(*arguments).components > 0) < 0.15


@pytest.mark.parametrize("name", ["boxcar3", "boxcar5", "gaussian3"])
@pytest.mark.parametrize("block_size", [None, 96])
def test_strip_of_smoothed_noise_separates_components(name, block_size):
    truth, distance = make_ramp((170, 260), 0.08, 0.15), abs(np.arange(260) - 130)
    igram, _, _ = simulate_smoothed(name, truth, np.where(distance > 50, 0.8, 0))
    phase, components = map(np.asarray, sna.unwrap(igram, block_size=block_size))
    assert np.mean(components[:, distance < 42] > 0) < 0.15
    labels = []
    for side in (np.s_[:, :72], np.s_[:, -72:]):
        labels.append(np.median(components[side]))
        assert np.mean(components[side] == labels[-1]) > 0.98
        assert compute_cycle_error_rate(phase, truth, side) == 0
    assert sorted(labels) == [1, 2]


def test_smoothed_noise_in_volume_is_outside_components():
    igram, _, _ = simulate_smoothed("boxcar3", np.zeros((20, 50, 60)), 0)
    assert np.mean(sna.unwrap(igram).components > 0) < 0.15


@pytest.mark.parametrize("side", [40, 100, 230])
@pytest.mark.parametrize("angle", [0, 0.8])
def test_discontinuity_is_not_noise(side, angle):
    y, x = np.indices((side, side)) - side / 2 + 0.5
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    truth = 10 * np.clip(1 - (along / (0.45 * side)) ** 2, 0, None) ** 1.5 * np.sign(across)
    assert np.mean(sna.unwrap(np.exp(1j * truth)).components > 0) > 0.95
