"""Refinement ends at a local minimum for single-node moves, even if it disconnects a region."""

import numpy as np
import pytest
from scipy import sparse

import napari_sna as sna


def compute_label_weights(seed, side, effort):
    """Partition a random lattice, and sum each node's edge costs by adjacent region.

    Return the sum for the node's current region, and the maximum sum.
    """
    index = np.arange(side**2).reshape(side, side)
    first = np.r_[index[:, :-1].ravel(), index[:-1].ravel()]
    second = np.r_[index[:, 1:].ravel(), index[1:].ravel()]
    costs = np.random.default_rng(seed).normal(0.3, size=len(first))
    labels = sna.multicut(np.c_[first, second], costs, effort=effort).labels
    table = sparse.csr_array(
        (np.r_[costs, costs], (np.r_[first, second], labels[np.r_[second, first]]))
    )
    return table[index.ravel(), labels], table.max(axis=1).toarray().ravel()


@pytest.mark.parametrize(("side", "effort"), [(80, "default"), (130, "thorough")])
def test_moving_node_to_another_region_does_not_lower_cost(side, effort):
    for seed in range(10):
        current_weight, max_weight = compute_label_weights(seed, side, effort)
        assert np.all(current_weight >= max_weight - 1e-5)


def test_isolating_node_of_large_graph_does_not_lower_cost():
    current_weight, _ = compute_label_weights(0, 200, "default")
    assert current_weight.min() >= -1e-5
