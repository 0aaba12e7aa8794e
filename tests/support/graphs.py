"""Graphs, and multicuts by brute force."""

from functools import cache

import numpy as np
from scipy import sparse


def compute_cut_cost(edges, costs, labels):
    return (costs * (labels[..., edges[:, 0]] != labels[..., edges[:, 1]])).sum(axis=-1)


@cache
def enumerate_partitions(n):
    """Return every partition of `n` nodes, one per row."""
    rows = [[0]]
    for _ in range(n - 1):
        rows = [[*row, label] for row in rows for label in range(max(row) + 2)]
    return np.array(rows)


def make_random_graph(seed, n, degree):
    rng = np.random.default_rng(seed)
    edges = rng.integers(n, size=(n * degree // 2, 2))
    return edges, rng.normal(size=len(edges))


def make_lattice_graph(seed, side):
    index = np.arange(side**2).reshape(side, side)
    first = np.r_[index[:, :-1].ravel(), index[:-1].ravel()]
    second = np.r_[index[:, 1:].ravel(), index[1:].ravel()]
    return np.c_[first, second], np.random.default_rng(seed).normal(0.3, size=len(first))


def split_components(edges, labels):
    """Return the connected components of the regions, from 1 in order of first node."""
    uncut = edges[labels[edges[:, 0]] == labels[edges[:, 1]]]
    adjacency = sparse.coo_array((np.ones(len(uncut)), uncut.T), shape=(len(labels),) * 2)
    return sparse.csgraph.connected_components(adjacency)[1] + 1


def find_optimum(n, edges, costs, first_lifted=None):
    """Return the lowest finite cost of a feasible partition, or inf if there is none."""
    partitions = enumerate_partitions(n)
    is_cut = partitions[:, edges[:, 0]] != partitions[:, edges[:, 1]]
    energies = is_cut @ np.where(np.isinf(costs), 0, costs)
    is_feasible = (is_cut == (costs < 0))[:, np.isinf(costs)].all(axis=1)
    roots = np.tile(np.arange(n), (len(partitions), 1)).T
    for _ in range(n):
        for (u, v), is_edge_cut in zip(edges[:first_lifted], is_cut.T, strict=False):
            roots[[u, v]] = np.where(is_edge_cut, roots[[u, v]], roots[[u, v]].min(axis=0))
    is_connected = (np.arange(n) == roots.T).sum(axis=1) == partitions.max(axis=1) + 1
    return energies.min(initial=np.inf, where=is_feasible & is_connected)
