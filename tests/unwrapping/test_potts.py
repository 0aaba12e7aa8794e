import numpy as np
import pytest
from scipy import ndimage
from support.phases import TAU, assert_exact, make_smooth_phase, simulate_speckle, wrap_phase

import napari_sna as sna


def compute_edge_cost(difference, corr, nlooks=1, cost="residual", **options):
    """Return the energy of a two-pixel region, which equals the cost of its only edge."""
    phase = np.exp(0.5j * np.array([-difference, difference]))
    result = sna.unwrap(phase, corr, nlooks, method="potts", cost=cost, **options)
    return result.hierarchy.energies[-1]


def test_coherence_cost_matches_equation_8_5():
    cost = compute_edge_cost(
        2, [0.9, 0.6], cost="coherence", coherence_exponent=3, phase_weight=0.08
    )
    assert cost == pytest.approx(0.4**3 + 0.08 * 2**2)


@pytest.mark.parametrize(("coherence", "nlooks"), [(0, 1), (0.5, 1), (0.25, 5), (0.75, 4)])
def test_residual_cost_matches_simulated_speckle(coherence, nlooks):
    noise = np.angle(simulate_speckle(np.zeros((2, 300_000)), coherence, nlooks)[0])
    true_differences = np.random.default_rng(1).normal(size=noise.shape[1]) + noise[1] - noise[0]
    for difference in (1, 2.2, 2.9):
        samples = true_differences[abs(abs(wrap_phase(true_differences)) - difference) < 0.1]
        cost = compute_edge_cost(difference, [coherence] * 2, nlooks)
        assert np.exp(-cost) == pytest.approx((abs(samples) < np.pi).mean(), abs=0.02)


def test_residual_cost_reduces_to_slope_prior_without_noise():
    assert np.exp(-compute_edge_cost(3, [1, 1], 1e30)) == pytest.approx(
        1 / (1 + np.exp((3**2 - (TAU - 3) ** 2) / 2)), abs=0.005
    )


def test_finest_regions_are_fringes():
    truth = make_smooth_phase(steepest=0.8)
    regions = sna.unwrap(np.exp(1j * truth), method="potts").hierarchy.labels
    cycles = np.rint(truth / TAU)
    assert regions.max() == sum(ndimage.label(cycles == k)[1] for k in np.unique(cycles))
    assert len(np.unique(regions + 1j * cycles)) == regions.max()


def test_zero_coherence_hole_is_unwrapped_as_component_0():
    truth = make_smooth_phase()
    corr = np.full(truth.shape, 0.9)
    corr[10:20, 10:30] = 0
    phase, components = sna.unwrap(np.exp(1j * truth), corr, 5, method="potts")
    assert_exact(phase, truth)
    assert not components[corr == 0].any()
    assert (components[ndimage.minimum_filter(corr, 5) > 0] == 1).all()
