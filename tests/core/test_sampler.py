"""The samplers against the distribution that they should draw from."""

import itertools

import numpy as np
import pytest

from napari_sna import _core

EDGES = np.array([(0, 1), (1, 2), (2, 3), (3, 0), (0, 2)], np.uint32)
COSTS = np.array([1.0, -0.7, 0.4, 1.5, -0.3], np.float32)


def sample_chain(n_labels, temperature, n_sweeps, metropolis=False):
    return _core.sample_gibbs_chain(
        EDGES,
        COSTS,
        n_nodes=4,
        n_labels=n_labels,
        temperature=temperature,
        n_sweeps=n_sweeps,
        seed=1,
        metropolis=metropolis,
    )


def compute_energy(states):
    return (COSTS * (states[:, EDGES[:, 0]] != states[:, EDGES[:, 1]])).sum(axis=1)


def compute_total_variation(frequencies, n_labels, temperature):
    """Return the total variation distance between `frequencies` and the Gibbs distribution."""
    states = np.array(list(itertools.product(range(n_labels), repeat=4)))
    weights = np.exp(-compute_energy(states) / temperature)
    return np.abs(frequencies - weights / weights.sum()).sum() / 2


@pytest.mark.parametrize("metropolis", [False, True])
@pytest.mark.parametrize(("n_labels", "temperature"), [(2, 1.0), (3, 0.6), (5, 2.0)])
def test_frequencies_match_gibbs_distribution(n_labels, temperature, metropolis):
    states = sample_chain(n_labels, temperature, 1_000_000 if metropolis else 400_000, metropolis)
    codes = np.ravel_multi_index(states.T, (n_labels,) * 4)
    frequencies = np.bincount(codes, minlength=n_labels**4) / len(codes)
    assert compute_total_variation(frequencies, n_labels, temperature) < 0.02
    assert compute_total_variation(frequencies, n_labels, 1.3 * temperature) > 0.04


def test_label_of_negligible_weight_does_not_bias_others():
    # Nodes 1 to 3 keep distinct labels. Node 1 repels node 0, and nodes 2 and 3 attract it equally.
    edges = np.array([(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)], np.uint32)
    costs = np.array([-500, 1, 1, -1e4, -1e4, -1e4], np.float32)
    states = _core.sample_gibbs_chain(
        edges, costs, n_nodes=4, n_labels=3, temperature=1, n_sweeps=4000, seed=0
    )
    assert np.mean(states[:, 0] == states[:, 2]) == pytest.approx(0.5, abs=0.04)


def test_icm_never_increases_energy():
    energies = compute_energy(np.r_[np.zeros((1, 4)), sample_chain(4, 0.0, 5)])
    assert np.all(np.diff(energies) <= 0)
    assert energies[-1] < energies[0]
