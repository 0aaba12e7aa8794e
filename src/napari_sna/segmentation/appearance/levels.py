"""Conversion of a sequence of scored merges to the levels of a tree."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from napari_sna.hierarchy.tree import Tree

_LEVEL_RATIO = 0.8  # the approximate ratio of the region counts of consecutive levels
HEIGHT_EPSILON = 1e-9  # the smallest height difference that separates two levels


@dataclass(frozen=True)
class MergeSequence:
    """The merges of superpixels, in order. Each array has one row for each merge."""

    n_superpixels: int
    pairs: NDArray[np.uint32]  # superpixel labels, from 1
    scores: NDArray[np.float64]  # for colors, the result has those up to 0
    boundary_lengths: NDArray[np.float32]
    boundary_strengths: NDArray[np.float32]  # means along the boundary
    n_forced: int  # the number of merges after which no region is below `min_size`

    @cached_property
    def heights(self) -> NDArray[np.float64]:
        """The running maximum of the scores, with the forced merges below all others."""
        heights = self.scores.copy()
        forced, optional = heights[: self.n_forced], heights[self.n_forced :]
        forced[:] = forced.clip(max=optional[0] - HEIGHT_EPSILON if len(optional) else 0)
        return np.maximum.accumulate(heights)


def build_levels(merges: MergeSequence, height: float) -> Tree:
    """Group `merges` into levels, and select the level at `height` as the result."""
    heights, lengths, total = merges.heights, merges.boundary_lengths, len(merges.pairs)
    n_selected = max(int(np.searchsorted(heights, height, side="right")), merges.n_forced)
    steps = np.arange(math.ceil(math.log(total + 1, 1 / _LEVEL_RATIO)) + 1)
    region_counts = np.rint((total + 1) * _LEVEL_RATIO**steps).astype(np.int64).clip(1)
    merge_counts = np.union1d(total + 1 - region_counts, [n_selected, total])
    costs, beta = np.exp(np.concatenate([[-np.inf], heights])), math.exp(height)
    # A unit of boundary costs beta before its merge, and the cost of that merge afterward.
    energy_changes = np.cumsum(np.concatenate([[0], lengths]) * (costs - beta))
    return Tree(
        merges=merges.pairs,
        n_regions=merges.n_superpixels - merge_counts,
        heights=costs[merge_counts],
        energies=beta * lengths.sum(dtype=float) + energy_changes[merge_counts],
        site_visits=np.diff(merge_counts, prepend=-merges.n_superpixels),
        level=int(np.searchsorted(merge_counts, n_selected)),
        beta=max(beta, float(costs[n_selected])),
    )
