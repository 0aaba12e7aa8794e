"""Lifted edges from prior knowledge about the nodes."""

import math
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_sna import _core
from napari_sna._utils.validation import resolve_thread_count, validate_integer
from napari_sna.graph.problem import validate_edges


def make_lifted_edges(
    edges: ArrayLike,
    node_labels: ArrayLike,
    *,
    max_distance: int = 4,
    same_cost: float = 1.0,
    different_cost: float = -1.0,
    threads: int | None = None,
) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
    """Return the `lifted_edges` and `lifted_costs` of `multicut` for labeled nodes.

    Parameters
    ----------
    edges : (E, 2) array of int
        The edges of the graph.
    node_labels : (N,) array of int
        A label for each node, such as the nucleus that a superpixel overlaps. 0 means none.
    max_distance : int
        Two labeled nodes get a lifted edge if a path of at most this many edges joins them.
    same_cost, different_cost : float
        The cost for equal labels and for different ones. Either may be infinite. 0 omits the edges.
    threads : int, optional
        By default, one for each CPU.

    Examples
    --------
    >>> pairs, costs = make_lifted_edges([(0, 1), (1, 2), (2, 3)], [5, 0, 5, 8], max_distance=2)
    >>> pairs.tolist(), costs.tolist()
    ([[0, 2], [2, 3]], [1.0, -1.0])
    """
    labels = np.asarray(node_labels)
    if labels.ndim != 1 or labels.dtype.kind not in "biu":
        raise ValueError(
            f"node_labels must be 1-D integers, got {labels.dtype} of shape {labels.shape}"
        )
    for name, cost in (("same_cost", same_cost), ("different_cost", different_cost)):
        if not isinstance(cost, Real) or math.isnan(cost):
            raise TypeError(f"{name} must be a number, got {cost!r}")
    endpoints, node_count = validate_edges(edges, None)
    if node_count > len(labels):
        raise ValueError(f"node_labels has {len(labels)} values, but edges has {node_count} nodes")
    pairs = _core.find_nearby_pairs(
        endpoints,
        labels != 0,
        max_distance=min(validate_integer("max_distance", max_distance, minimum=1), len(labels)),
        threads=resolve_thread_count(threads),
    )
    first, second = labels[pairs.T]
    costs = np.where(first == second, float(same_cost), float(different_cost))
    return pairs[costs != 0], costs[costs != 0]
