"""multicut against brute force, on real graphs, and on degenerate input."""

import itertools

import numpy as np
import pytest
from scipy import sparse
from support.graphs import (
    compute_cut_cost,
    enumerate_partitions,
    make_lattice_graph,
    make_random_graph,
    split_components,
)

import napari_sna as sna

EFFORTS = ["default", "thorough"]


@pytest.mark.parametrize("density", [0.4, 1.0])
def test_solver_finds_brute_force_optimum(density):
    partitions = enumerate_partitions(8)
    pairs = np.array(list(itertools.combinations(range(8), 2)))
    for seed in range(40):
        rng = np.random.default_rng(seed)
        edges = pairs[rng.random(len(pairs)) < density]
        costs = rng.normal(size=len(edges))
        optimum = compute_cut_cost(edges, costs, partitions).min()
        assert sna.multicut(edges, costs, n_nodes=8).energy == pytest.approx(optimum)
        # Two copies are too many nodes for the exact solver.
        copies = sna.multicut(np.r_[edges, edges + 8], np.r_[costs, costs], effort="thorough")
        assert copies.energy == pytest.approx(2 * optimum)


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize(
    "graph",
    [make_random_graph(0, 30, 3), make_random_graph(1, 9000, 9), make_lattice_graph(2, 120)],
)
def test_regions_are_connected_and_energy_equals_cut_cost(graph, effort):
    edges, costs = graph
    partition = sna.multicut(edges, costs, effort=effort)
    assert partition.energy == pytest.approx(compute_cut_cost(edges, costs, partition.labels))
    np.testing.assert_array_equal(partition.labels, split_components(edges, partition.labels))


def test_no_single_node_move_lowers_energy():
    edges, costs = make_lattice_graph(3, 60)
    labels = sna.multicut(edges, costs).labels
    nodes, neighbors = np.r_[edges, edges[:, ::-1]].T
    label_weights = np.zeros((len(labels), labels.max() + 1))
    np.add.at(label_weights, (nodes, labels[neighbors]), np.r_[costs, costs])
    assert np.all(label_weights[np.arange(len(labels)), labels] >= label_weights.max(axis=1) - 1e-5)


@pytest.mark.threaded
@pytest.mark.parametrize("graph", [make_random_graph(4, 9000, 8), make_lattice_graph(5, 150)])
def test_result_is_independent_of_threads_and_improves_with_effort(graph):
    energies = []
    for effort in EFFORTS:
        expected, *results = (sna.multicut(*graph, effort=effort, threads=n) for n in (1, 2, 5))
        for actual in results:
            np.testing.assert_array_equal(actual.labels, expected.labels)
            assert actual.energy == expected.energy
        energies.append(expected.energy)
    assert energies[1] < energies[0]


@pytest.mark.parametrize("name", ["CREMI-C_train", "FIB25_train"])
def test_connectomics_graphs_reach_their_proven_optimum(shared_data, name):
    graph = np.load(shared_data / "graphs" / "em" / f"{name}.npz")
    assert sna.multicut(graph["uv"], graph["costs"]).energy == pytest.approx(graph["optimum"])


@pytest.mark.parametrize("scale", [2.0**-900, 2.0**900])
def test_labels_are_invariant_to_cost_scale(scale):
    edges, costs = make_random_graph(6, 300, 5)
    np.testing.assert_array_equal(
        sna.multicut(edges, costs * scale).labels, sna.multicut(edges, costs).labels
    )


def test_huge_costs_act_as_constraints():
    edges = [(0, 1), (1, 2), (0, 2), (2, 3), (3, 4)]
    labels = sna.multicut(edges, [1e30, 1e-3, -1e30, 1e-3, -1e-3]).labels
    assert labels.tolist() == [1, 1, 2, 2, 3]


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("signs", [[-1], [1], [-1, 1]], ids=str)
@pytest.mark.parametrize("exponents", [(20, 20), (100, 100), (308, 308), (10, 300)], ids=str)
def test_huge_costs_leave_other_costs_effective(exponents, signs, effort):
    edges, costs = make_lattice_graph(0, 30)
    rng, indices = np.random.default_rng(0), np.arange(0, len(costs), 41)
    signs, is_ordinary = np.resize(signs, len(indices)), np.ones(len(costs), bool)
    is_ordinary[indices], energies = False, []
    for magnitudes in (1e3, 10 ** rng.uniform(*exponents, len(indices))):
        costs[indices] = signs * magnitudes
        labels = sna.multicut(edges, costs, effort=effort).labels
        assert np.array_equal(np.equal(*labels[edges[indices].T]), signs > 0)
        energies.append(compute_cut_cost(edges[is_ordinary], costs[is_ordinary], labels))
    assert energies[1] == pytest.approx(energies[0], rel=0.02)


def test_conflicting_constraints_yield_to_larger_ones():
    edges, fractions = [(0, 1), (1, 2), (0, 2), (2, 3), (3, 4)], []
    costs = [1e300, 1e100, -1e200, 1e-200, -1.0]
    partition = sna.multicut(edges, costs, progress=fractions.append)
    assert partition.labels.tolist() == [1, 1, 2, 2, 3]
    assert partition.energy == -1e200
    assert fractions == sorted(fractions)


@pytest.mark.parametrize("seed", range(5))
def test_sparse_node_indices_give_the_labels_of_dense_ones(seed):
    edges, costs = make_lattice_graph(seed, 6)
    nodes = np.sort(np.random.default_rng(seed).choice(1000, 36, replace=False))
    dense, actual = sna.multicut(edges, costs), sna.multicut(nodes[edges], costs, n_nodes=1000)
    regions = -np.arange(1000)
    regions[nodes] = dense.labels
    label_map = {}
    expected = [label_map.setdefault(region, len(label_map) + 1) for region in regions]
    assert actual.labels.tolist() == expected
    assert actual.energy == dense.energy


def test_star_graph_is_cut_at_negative_edges():
    costs = np.random.default_rng(9).normal(size=100_000)
    edges = np.c_[np.zeros(len(costs), int), np.arange(len(costs)) + 1]
    assert sna.multicut(edges, costs).energy == pytest.approx(costs[costs < 0].sum())


def test_parallel_edges_are_summed():
    assert sna.multicut([(0, 1), (1, 0), (0, 1)], [3, -2, -2]).labels.tolist() == [1, 2]
    edges, costs = make_lattice_graph(7, 30)
    costs = np.round(costs * 64)
    split = sna.multicut(
        np.r_[edges, edges[:, ::-1]], np.r_[costs + 100, np.full(len(costs), -100)]
    )
    np.testing.assert_array_equal(split.labels, sna.multicut(edges, costs).labels)


@pytest.mark.parametrize("effort", EFFORTS)
def test_self_loops_isolated_nodes_and_no_edges(effort):
    partition = sna.multicut([(1, 1), (1, 3)], [-9, 1], n_nodes=5, effort=effort)
    assert (partition.labels.tolist(), partition.energy) == ([1, 2, 3, 2, 4], 0)
    assert sna.multicut([], [], n_nodes=3, effort=effort).labels.tolist() == [1, 2, 3]
    assert sna.multicut([], [], effort=effort).labels.size == 0


@pytest.mark.parametrize("dtype", [">i2", "u8", "f8"])
def test_edges_accept_any_dtype_and_layout(dtype):
    edges, costs = make_random_graph(8, 200, 4)
    converted = np.asfortranarray(edges.astype(dtype))
    np.testing.assert_array_equal(
        sna.multicut(converted, costs.astype(">f8")).labels, sna.multicut(edges, costs).labels
    )


@pytest.mark.parametrize(
    ("edges", "costs", "options", "message"),
    [
        ([(0, 1), (2, -1), (-5, 0)], [1, 1, 1], {}, "edge 1 has the endpoint -1"),
        ([(0, 1), (1, 3)], [1, 1], {"n_nodes": 3}, "edge 1 has the endpoint 3.*n_nodes=3"),
        ([(0, 2**40)], [1], {}, "edge 0 has the endpoint 1099511627776"),
        ([(0, 1.5)], [1], {}, "edge 0 has the endpoint 1.5"),
        ([(0, np.nan)], [1], {}, "edge 0 has the endpoint nan"),
        ([(0, 1), (1, 2)], [1, np.nan], {}, "edge 1 has cost nan"),
        ([(0, 1), (1, 2)], [1], {}, r"costs has shape \(1,\), but there are 2 edges"),
        ([(0, 1, 2)], [1], {}, r"got \(1, 3\)"),
        ([(0, 1)], [1], {"n_nodes": 2**31}, "limit"),
        ([(0, 1)], [1], {"effort": "hard"}, "effort must be one of"),
    ],
)
def test_invalid_input_reports_first_invalid_edge(edges, costs, options, message):
    with pytest.raises(ValueError, match=message):
        sna.multicut(edges, costs, **options)


@pytest.mark.threaded
def test_dense_graph_result_is_independent_of_threads():
    matrix = np.triu(np.random.default_rng(0).normal(size=(40, 40)))
    expected, actual = (sna.multicut(matrix, effort="thorough", threads=n) for n in (1, 3))
    np.testing.assert_array_equal(actual.labels, expected.labels)


@pytest.mark.parametrize("seed", range(5))
def test_dense_graph_result_is_no_worse_than_planted_partition(seed):
    rng = np.random.default_rng(seed)
    planted, edges = rng.integers(4, size=80), np.column_stack(np.triu_indices(80, 1))
    costs = np.where(np.equal(*planted[edges.T]), 1, -1) * rng.choice(
        [1, -1], len(edges), p=[0.7, 0.3]
    )
    assert sna.multicut(edges, costs).energy <= compute_cut_cost(edges, costs, planted)


def test_matrices_give_the_result_of_their_edges():
    edges, costs = make_lattice_graph(0, 9)
    expected = sna.multicut(edges, costs)
    upper = sparse.coo_array((costs, edges.T), shape=(81, 81))
    mixed = sparse.coo_array((costs, np.random.default_rng(0).permuted(edges, axis=1).T), (81, 81))
    symmetric = (upper + upper.T).toarray() + np.eye(81)
    for matrix in (upper, sparse.csr_matrix(upper.T), mixed, upper + upper.T, symmetric):
        actual = sna.multicut(matrix)
        np.testing.assert_array_equal(actual.labels, expected.labels)
        assert actual.energy == pytest.approx(expected.energy)
    assert sna.multicut(np.zeros((3, 3))).labels.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[0, 1], [2, 0]], r"entry \(0, 1\) is 1, but entry \(1, 0\) is 2"),
        ([[0, np.nan], [0, 0]], r"entry \(0, 1\) of the matrix is NaN"),
        ([(0, 1), (1, 2), (0, 2)], r"square matrix, got shape \(3, 2\)"),
    ],
)
def test_invalid_matrix_is_reported(matrix, message):
    with pytest.raises(ValueError, match=message):
        sna.multicut(matrix)
