"""A multicut problem, and its validation from edge lists or a matrix."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_sna._utils.validation import validate_integer

MAX_NODES = 2**30
MAX_EDGES = 2**31
_SYMMETRY_TOLERANCE = 1e-5  # Relative to the largest cost. It covers rounding in float32.


@dataclass(frozen=True, eq=False)
class Problem:
    """Edges with costs that may be infinite. The last `lifted_count` edges are lifted."""

    endpoints: NDArray[np.uint32]
    costs: NDArray[np.float64]
    node_count: int
    lifted_count: int = 0
    is_matrix: bool = False  # If so, the user knows an ordinary edge only by its endpoints.

    @property
    def first_lifted(self) -> int:
        return len(self.costs) - self.lifted_count

    def describe_edge(self, edge: int) -> str:
        endpoints = tuple(self.endpoints[edge].tolist())
        if edge >= self.first_lifted:
            return f"lifted edge {edge - self.first_lifted} {endpoints}"
        return f"entry {endpoints}" if self.is_matrix else f"edge {edge} {endpoints}"


def validate_problem(
    edges: Any,
    costs: ArrayLike | None,
    lifted_edges: ArrayLike | None,
    lifted_costs: ArrayLike | None,
    n_nodes: int | None,
) -> Problem:
    """Validate the arguments of `multicut`. Without `costs`, `edges` is a matrix."""
    if is_matrix := costs is None:
        edges, costs, size = _read_matrix(edges)
        if n_nodes not in (None, size):
            raise ValueError(f"n_nodes is {n_nodes!r}, but the matrix has {size} rows")
        n_nodes = size
    endpoints, node_count = validate_edges(edges, n_nodes)
    values = _validate_costs(costs, len(endpoints))
    if lifted_edges is None and lifted_costs is None:
        return Problem(endpoints, values, node_count, 0, is_matrix)
    if lifted_edges is None or lifted_costs is None:
        raise TypeError("lifted_edges and lifted_costs must be passed together")
    pairs, lifted_node_count = validate_edges(lifted_edges, n_nodes, "lifted_")
    return Problem(
        np.concatenate([endpoints, pairs]),
        np.concatenate([values, _validate_costs(lifted_costs, len(pairs), "lifted_")]),
        max(node_count, lifted_node_count),
        len(pairs),
        is_matrix,
    )


def _read_matrix(matrix: Any) -> tuple[NDArray[np.intp], NDArray[np.float64], int]:
    """Return the edges, costs and size of a matrix, with one edge for each pair of nodes."""
    is_sparse = hasattr(matrix, "tocoo")
    array: Any = matrix if is_sparse else np.asarray(np.ma.filled(matrix, 0))
    if array.ndim != 2 or array.shape[0] != array.shape[1]:
        raise ValueError(f"without costs, edges must be a square matrix, got shape {array.shape}")
    if array.dtype.kind not in "biuf":
        raise TypeError(f"the matrix must hold real numbers, got {array.dtype}")
    if is_sparse:
        entries = matrix.tocoo(copy=True)
        entries.sum_duplicates()
        rows, columns, values = entries.row, entries.col, entries.data
    else:
        rows, columns = np.nonzero(array)
        values = array[rows, columns]
    size, is_edge = int(array.shape[0]), rows != columns
    if size > MAX_NODES:
        raise ValueError(f"the matrix has {size} rows, but the limit is 2**30")
    keys = (np.minimum(rows, columns).astype(np.int64) * size + np.maximum(rows, columns))[is_edge]
    order = np.argsort(keys, kind="stable")
    keys, costs = keys[order], values[is_edge][order].astype(np.float64)
    if (is_nan := np.isnan(costs)).any():
        raise ValueError(f"entry {divmod(int(keys[is_nan.argmax()]), size)} of the matrix is NaN")
    mirrors = np.flatnonzero(keys[1:] == keys[:-1]) + 1
    tolerance = _SYMMETRY_TOLERANCE * np.abs(costs).max(initial=0, where=np.isfinite(costs))
    upper, lower = costs[mirrors - 1], costs[mirrors]
    if not (is_close := np.isclose(upper, lower, rtol=0, atol=tolerance)).all():
        first = is_close.argmin()
        row, column = divmod(int(keys[mirrors[first]]), size)
        raise ValueError(
            f"the matrix is not symmetric: entry {row, column} is {upper[first]:g}, but entry "
            f"{column, row} is {lower[first]:g}; pass (matrix + matrix.T) / 2"
        )
    edges = np.column_stack(np.divmod(np.delete(keys, mirrors), max(size, 1)))
    return edges, np.delete(costs, mirrors), size


def validate_edges(
    edges: ArrayLike, n_nodes: int | None, prefix: str = ""
) -> tuple[NDArray[np.uint32], int]:
    """Return the endpoints as contiguous uint32, and the number of nodes.

    `prefix` precedes "edges" in the name of the parameter.
    """
    endpoints = np.asarray(edges)
    reject = partial(_reject_endpoints, prefix, endpoints)
    if n_nodes is not None and validate_integer("n_nodes", n_nodes, minimum=0) > MAX_NODES:
        raise ValueError(f"n_nodes is {n_nodes}, but the limit is 2**30")
    if endpoints.shape in ((0,), (0, 2)):
        return np.empty((0, 2), np.uint32), int(n_nodes or 0)
    if endpoints.ndim != 2 or endpoints.shape[1] != 2:
        raise ValueError(f"{prefix}edges must have shape (n_edges, 2), got {endpoints.shape}")
    if len(endpoints) >= MAX_EDGES:
        raise ValueError(f"{prefix}edges must have fewer than 2**31 rows, got {len(endpoints):,}")
    if endpoints.dtype.kind == "f":  # A table of edges and costs is usually loaded as floats.
        reject(endpoints != np.floor(endpoints), "is not an integer")
    elif endpoints.dtype.kind not in "iu":
        raise TypeError(f"{prefix}edges must hold integers, got {endpoints.dtype}")
    if endpoints.dtype.kind != "u" and endpoints.min() < 0:
        reject(endpoints < 0, "is negative")
    limit = MAX_NODES if n_nodes is None else int(n_nodes)
    max_node = endpoints.max().item()
    if max_node >= limit:
        bound = "2**30; number the nodes from 0" if n_nodes is None else f"n_nodes={n_nodes}"
        reject(endpoints >= limit, f"is not below {bound}")
    node_count = int(max_node) + 1 if n_nodes is None else limit
    return np.ascontiguousarray(endpoints, np.uint32), node_count


def _reject_endpoints(
    prefix: str, endpoints: NDArray[Any], is_invalid: NDArray[np.bool_], reason: str
) -> None:
    if is_invalid.any():
        edge, column = divmod(int(is_invalid.argmax()), 2)
        name = _name_edge(prefix, edge)
        raise ValueError(f"{name} has the endpoint {endpoints[edge, column]}, which {reason}")


def _name_edge(prefix: str, edge: int) -> str:
    return f"{prefix.replace('_', ' ')}edge {edge}"


def _validate_costs(costs: Any, n_edges: int, prefix: str = "") -> NDArray[np.float64]:
    array = np.asarray(costs)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{prefix}costs must be real numbers, got {array.dtype}")
    if array.shape != (n_edges,):
        raise ValueError(
            f"{prefix}costs has shape {array.shape}, but there are {n_edges} {prefix}edges"
        )
    values = np.ascontiguousarray(array, np.float64)
    if (is_nan := np.isnan(values)).any():
        raise ValueError(f"{_name_edge(prefix, int(is_nan.argmax()))} has cost nan")
    return values
