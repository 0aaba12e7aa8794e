"""Lifted edges, infinite costs and the lower bound, against brute force."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from support.graphs import (
    compute_cut_cost,
    find_optimum,
    make_lattice_graph,
    make_random_graph,
    split_components,
)

import napari_sna as sna

EFFORTS = ["default", "thorough"]


def solve(edges, costs, first_lifted, **options):
    lifted = {"lifted_edges": edges[first_lifted:], "lifted_costs": costs[first_lifted:]}
    return sna.multicut(edges[:first_lifted], costs[:first_lifted], **lifted, **options)


def make_lifted_lattice(seed, side):
    """Return the edges and costs of a lattice and of random lifted edges, and its edge count."""
    edges, costs = make_lattice_graph(seed, side)
    rng = np.random.default_rng(seed)
    sources = rng.integers(side * (side - 3), size=len(edges))
    pairs = np.c_[sources, sources + rng.choice([2, side + 1, 2 * side - 1], len(sources))]
    return np.r_[edges, pairs], np.r_[costs, rng.normal(size=len(pairs))], len(edges)


@pytest.mark.parametrize("infinite_fraction", [0, 0.2])
@pytest.mark.parametrize("seed", range(30))
def test_result_and_bound_agree_with_brute_force(seed, infinite_fraction):
    rng, n = np.random.default_rng(seed), 4 + seed % 6
    edges, costs = make_random_graph(seed, n, 5)
    costs[rng.random(len(costs)) < infinite_fraction] *= np.inf
    first_lifted = len(edges) * 2 // 3
    optimum = find_optimum(n, edges, costs, first_lifted)
    if optimum == np.inf:
        with pytest.raises(ValueError, match=r"has cost [+-]inf"):
            solve(edges, costs, first_lifted, n_nodes=n)
        return
    for effort in EFFORTS:
        partition = solve(edges, costs, first_lifted, n_nodes=n, effort=effort, lower_bound=True)
        assert partition.energy == pytest.approx(optimum)
        assert costs[np.isfinite(costs)].clip(max=0).sum() - 1e-9 <= partition.lower_bound
        assert partition.lower_bound <= optimum + 1e-9


def test_heuristic_and_its_bound_agree_with_brute_force():
    """The graphs are solved together, so that they are too large for the exact solver."""
    graphs = [make_random_graph(seed, 8, 5) for seed in range(20)]
    optimum = sum(find_optimum(8, *graph, 14) for graph in graphs)
    edges = np.stack([graph[0] + 8 * i for i, graph in enumerate(graphs)], axis=1).reshape(-1, 2)
    costs = np.stack([graph[1] for graph in graphs], axis=1).ravel()
    partition = solve(edges, costs, 14 * len(graphs), effort="thorough", lower_bound=True)
    assert partition.energy == pytest.approx(optimum)
    assert solve(edges, costs, 14 * len(graphs), lower_bound=True).lower_bound <= optimum


@pytest.mark.threaded
@pytest.mark.parametrize("side", [20, 80])
def test_regions_are_connected_without_lifted_edges(side):
    edges, costs, first_lifted = make_lifted_lattice(0, side)
    unlifted = sna.multicut(edges[:first_lifted], costs[:first_lifted]).labels
    energies = [compute_cut_cost(edges, costs, unlifted)]
    for effort in EFFORTS:
        partition = solve(edges, costs, first_lifted, effort=effort, threads=1)
        labels = partition.labels
        assert_array_equal(labels, split_components(edges[:first_lifted], labels))
        assert_array_equal(
            labels, solve(edges, costs, first_lifted, effort=effort, threads=3).labels
        )
        assert partition.energy == pytest.approx(compute_cut_cost(edges, costs, labels))
        energies.append(partition.energy)
    assert energies[0] > energies[1] > energies[2]


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("seed", range(6))
def test_infinite_costs_are_satisfied(seed, effort):
    edges, costs, first_lifted = make_lifted_lattice(seed, 14)
    blocks = (np.arange(14)[:, None] // 5 * 3 + np.arange(14) // 5).ravel()
    is_constraint = np.random.default_rng(seed).random(len(edges)) < 0.06
    is_same = np.equal(*blocks[edges.T])
    costs[is_constraint] = np.where(is_same, np.inf, -np.inf)[is_constraint]
    partition = solve(edges, costs, first_lifted, effort=effort, lower_bound=True)
    labels = partition.labels
    assert_array_equal(np.equal(*labels[edges[is_constraint].T]), is_same[is_constraint])
    assert_array_equal(labels, split_components(edges[:first_lifted], labels))
    finite = edges[~is_constraint], costs[~is_constraint]
    assert partition.energy == pytest.approx(compute_cut_cost(*finite, labels))
    assert partition.lower_bound < partition.energy < compute_cut_cost(*finite, blocks)


def test_lifted_must_link_takes_the_cheapest_path():
    edges = np.c_[np.arange(30), np.roll(np.arange(30), -1)]
    costs = np.where(np.arange(30) < 10, -5.0, -1.0)
    labels = sna.multicut(edges, costs, lifted_edges=[(0, 10)], lifted_costs=[np.inf]).labels
    assert labels.tolist() == [1, *range(2, 11), *[1] * 20]


def test_contradiction_names_its_edges():
    edges, costs = [(0, 1), (1, 2), (2, 70), (5, 6)], [np.inf, 1, np.inf, np.inf]
    message = (
        r"lifted edge 1 \(0, 70\) has cost -inf.* by edge 2 \(2, 70\), lifted edge 0 \(1, 2\), "
        r"edge 0 \(0, 1\)$"
    )
    with pytest.raises(ValueError, match=message):
        sna.multicut(edges, costs, lifted_edges=[(1, 2), (0, 70)], lifted_costs=[np.inf, -np.inf])
    with pytest.raises(ValueError, match=r"lifted edge 0 \(0, 5\) has cost \+inf, but no path"):
        sna.multicut(edges, costs, lifted_edges=[(0, 5)], lifted_costs=[np.inf])


def test_bound_is_tight_on_a_cycle_and_absent_by_default():
    edges, costs = np.c_[np.arange(40), np.roll(np.arange(40), -1)], np.r_[-9, 2:41]
    assert sna.multicut(edges, costs, lower_bound=True).lower_bound == -9 + 2
    assert sna.multicut(edges, costs).lower_bound is None


@pytest.mark.parametrize("max_distance", [1, 3, 10**12])
def test_lifted_edges_join_labeled_nodes_within_the_distance(max_distance):
    edges, costs = make_random_graph(0, 150, 2)
    labels = np.random.default_rng(0).integers(3, size=150)
    adjacency = sparse.coo_array((np.abs(costs), edges.T), shape=(150, 150))
    distances = sparse.csgraph.shortest_path(adjacency.tocsr(), directed=False, unweighted=True)
    expected = np.argwhere(np.triu((distances <= max_distance) & (np.outer(labels, labels) > 0), 1))
    is_same = np.equal(*labels[expected.T])
    pairs, lifted_costs = sna.make_lifted_edges(edges, labels, max_distance=max_distance)
    assert_array_equal(pairs, expected)
    assert_array_equal(lifted_costs, np.where(is_same, 1, -1))
    pairs, _ = sna.make_lifted_edges(edges, labels, max_distance=max_distance, same_cost=0)
    assert_array_equal(pairs, expected[~is_same])


@pytest.mark.parametrize(
    ("pairs", "costs", "message"),
    [
        ([(0, 1), (0, -2)], [1, 1], "lifted edge 1 has the endpoint -2"),
        ([(0, 1)], [np.nan], "lifted edge 0 has cost nan"),
        ([(0, 1)], [1, 2], r"lifted_costs has shape \(2,\), but there are 1 lifted_edges"),
    ],
)
def test_invalid_lifted_edges_are_reported(pairs, costs, message):
    with pytest.raises(ValueError, match=message):
        sna.multicut([(0, 1)], [1], lifted_edges=pairs, lifted_costs=costs)
