"""Harmonic inpainting of a surface by multigrid relaxation, in linear time."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Each level starts from the coarser solution, so only high-frequency error remains to be smoothed.
_SWEEPS = 8


def inpaint_harmonic(surface: NDArray[Any]) -> NDArray[Any]:
    """Return a 2-D `surface` in which each NaN is about the mean of its four neighbors."""
    missing = np.isnan(surface)
    if missing.all() or not missing.any():
        return surface
    with np.errstate(invalid="ignore"):
        means = _sum_blocks(np.where(missing, 0, surface)) / _sum_blocks((~missing).view(np.uint8))
    coarse = np.pad(inpaint_harmonic(means), 1, mode="edge")
    rows, columns = np.nonzero(missing)
    padded = np.pad(surface, 1)
    stencil = itertools.product(_find_parents(rows), _find_parents(columns))
    padded[rows + 1, columns + 1] = sum(
        weight_y * weight_x * coarse[y + 1, x + 1] for (weight_y, y), (weight_x, x) in stencil
    )
    _relax(padded, rows + 1, columns + 1)
    return np.ascontiguousarray(padded[1:-1, 1:-1])


def _sum_blocks(values: NDArray[Any]) -> NDArray[Any]:
    """Return the sum of each 2 x 2 block."""
    padded = np.pad(values, [(0, length % 2) for length in values.shape])
    row_pairs = padded[::2] + padded[1::2]
    return np.asarray(row_pairs[:, ::2] + row_pairs[:, 1::2])


def _find_parents(index: NDArray[np.intp]) -> list[tuple[float, NDArray[np.intp]]]:
    """Return the interpolation weights and indices of the two nearest coarse pixels."""
    return [(0.75, index >> 1), (0.25, (index >> 1) + 2 * (index & 1) - 1)]


def _relax(padded: NDArray[Any], rows: NDArray[np.intp], columns: NDArray[np.intp]) -> None:
    """Run red-black Gauss-Seidel sweeps in place, with a Neumann boundary condition."""
    flat, width = padded.reshape(-1), padded.shape[1]
    above, is_red = (rows - 1) * width + columns, (rows + columns) & 1 == 0
    for index in [above[is_red], above[~is_red]] * _SWEEPS:
        padded[0], padded[-1] = padded[1], padded[-2]
        padded[:, 0], padded[:, -1] = padded[:, 1], padded[:, -2]
        neighbors = (flat[step:].take(index) for step in (0, width - 1, width + 1, 2 * width))
        flat[width:][index] = sum(neighbors) / 4
