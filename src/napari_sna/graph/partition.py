"""Partition of general graphs: minimum-cost multicut, also known as correlation clustering."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_sna import _core
from napari_sna._utils.progress import Progress, scale_progress, validate_progress
from napari_sna._utils.validation import (
    resolve_thread_count,
    validate_bool,
    validate_choice,
    validate_seed,
)
from napari_sna.graph.problem import validate_problem
from napari_sna.graph.solver import Solver


@dataclass(frozen=True, eq=False)
class Partition:
    """The result of `multicut`.

    Attributes
    ----------
    labels : ndarray of uint32
        The region of each node, numbered from 1 in order of appearance. Each region is connected
        by edges that are not lifted.
    energy : float
        The total finite cost of the edges between regions, including lifted ones.
    lower_bound : float or None
        No partition has a lower energy. None unless it was requested.
    """

    labels: NDArray[np.uint32]
    energy: float
    lower_bound: float | None = None


def multicut(
    edges: Any,
    costs: ArrayLike | None = None,
    *,
    lifted_edges: ArrayLike | None = None,
    lifted_costs: ArrayLike | None = None,
    n_nodes: int | None = None,
    lower_bound: bool = False,
    effort: Literal["default", "thorough"] = "default",
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Partition:
    """Partition a graph by heuristically minimizing the total cost of the cut edges.

    Parameters
    ----------
    edges : (E, 2) array of int, or (N, N) matrix
        The 0-based endpoints of each edge. Parallel edges are summed, and self-loops are ignored.
        Without `costs`, a dense or SciPy sparse matrix of costs. An edge may be in either triangle
        or, with the same cost, in both.
    costs : (E,) array of float, optional
        A positive cost attracts the two nodes, and a negative one repels them. +inf is a must-link
        constraint, and -inf a cannot-link constraint.
    lifted_edges : (L, 2) array of int, optional
        Pairs of nodes that have a cost if they are in different regions, but connect nothing.
    lifted_costs : (L,) array of float, optional
        Their costs, with the meaning of `costs`.
    n_nodes : int, optional
        By default, the largest endpoint plus 1. An isolated node is a region by itself.
    lower_bound : bool
        Whether to also compute a proven lower bound on the energy.
    effort : {"default", "thorough"}
        "thorough" takes about ten times as long on large graphs, and finds a lower cost.
    seed : int
        The same input and seed give the same result, on any number of threads.
    threads : int, optional
        By default, one for each CPU.
    progress : callable, optional
        Called periodically with the fraction done. An exception from it cancels the run.

    Raises
    ------
    ValueError
        If constraints contradict each other. The message names their edges.

    Examples
    --------
    >>> multicut([(0, 1), (1, 2), (0, 2)], [3.0, 1.0, -2.0]).labels.tolist()
    [1, 1, 2]
    """
    thorough = validate_choice("effort", effort, ("default", "thorough")) == "thorough"
    has_bound, progress = validate_bool("lower_bound", lower_bound), validate_progress(progress)
    problem = compact = validate_problem(edges, costs, lifted_edges, lifted_costs, n_nodes)
    solver = Solver(
        thorough, validate_seed(seed), resolve_thread_count(threads), problem.describe_edge
    )
    nodes = None
    if problem.node_count > problem.endpoints.size:
        # Some nodes are isolated. The solver needs much more memory for one than its label.
        nodes, indices = np.unique(problem.endpoints, return_inverse=True)
        compact = replace(problem, endpoints=indices.astype(np.uint32), node_count=len(nodes))
    labels, energy = solver.solve(compact, scale_progress(progress, 0, 0.5 if has_bound else 1))
    if nodes is not None:
        labels = _insert_isolated_nodes(labels, nodes, problem.node_count)
    if not has_bound:
        return Partition(labels, energy)
    bound = _core.compute_lower_bound(
        compact.endpoints,
        compact.costs,
        n_nodes=compact.node_count,
        progress=scale_progress(progress, 0.5, 1),
    )
    return Partition(labels, energy, min(bound, energy))  # A tight bound may be rounded up.


def _insert_isolated_nodes(
    labels: NDArray[np.uint32], nodes: NDArray[np.uint32], node_count: int
) -> NDArray[np.uint32]:
    """Return the labels of all nodes, in order of appearance, from the `labels` of `nodes`."""
    first_nodes = nodes[np.unique(labels, return_index=True)[1]]
    all_labels = np.ones(node_count, np.uint32)  # 1 where a region starts
    all_labels[nodes] = 0
    all_labels[first_nodes] = 1
    np.cumsum(all_labels, dtype=np.uint32, out=all_labels)
    all_labels[nodes] = all_labels[first_nodes][labels - 1]
    return all_labels
