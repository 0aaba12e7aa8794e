"""Robust fits of one offset per component, and optionally a common plane, to phase residuals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

# An unusual seed, so that a sample is independent of a simulated mask.
SAMPLING_SEED = 0x71E5
# In median absolute deviations. It is high because the peaks that a coarse reference misses have
# large residuals and must be included.
_OUTLIER_THRESHOLD = 15
# In radians. A smaller residual is within the noise of good phase, so it is never an outlier.
_MIN_OUTLIER_RESIDUAL = 0.1
# With 40% outliers, all of this many candidate planes include one with a probability of 1e-8.
_CANDIDATE_COUNT = 128
_CANDIDATE_SAMPLE_SIZE = 256


@dataclass(frozen=True)
class Fit:
    """The model ``values = offsets[group] + positions @ slopes``, fitted to its inliers."""

    offsets: NDArray[np.float64]
    slopes: NDArray[np.float64]
    residuals: NDArray[np.float64]
    is_inlier: NDArray[np.bool_]
    rank: int  # of the slopes
    # Whether each inlier that determines a slope is confirmed by another inlier.
    is_redundant: bool

    @property
    def degrees_of_freedom(self) -> int:
        return len(self.residuals) - len(self.offsets) - self.rank


def fit_robustly(values: NDArray[Any], groups: NDArray[np.intp], positions: NDArray[Any]) -> Fit:
    """Fit by least squares, without the outliers of a least-median fit.

    `groups` has every integer from 0 to its maximum. `positions` has one column per slope, or none.
    """
    detrended = values - positions @ _search_slopes(values, groups, positions)
    deviations = np.abs(detrended - compute_medians(detrended, groups)[groups])
    scales = compute_medians(deviations, groups)[groups]
    if positions.shape[1]:
        # The points that define the plane have no deviation, and must not lower the scale.
        scales = np.maximum(scales, _compute_majority_deviation(deviations, groups, positions))
    is_inlier = deviations <= np.maximum(_OUTLIER_THRESHOLD * scales, _MIN_OUTLIER_RESIDUAL)

    # Heights are skewed by peaks, so a smoothed reference has the same mean but another median.
    def compute_means(column: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(np.bincount(groups, column * is_inlier) / np.bincount(groups, is_inlier))

    slopes, rank, is_redundant = np.zeros(positions.shape[1]), 0, True
    if positions.shape[1]:
        centered = np.transpose([axis - compute_means(axis)[groups] for axis in positions.T])
        design = centered[is_inlier]
        inverse, rank = np.linalg.pinv(design, rtol=1e-9), np.linalg.matrix_rank(design, rtol=1e-9)
        slopes = inverse @ (values - compute_means(values)[groups])[is_inlier]
        sizes = np.bincount(groups, is_inlier)[groups[is_inlier]]
        leverages = np.einsum("ij,ji->i", design, inverse) + 1 / sizes
        is_redundant = bool(np.all((leverages < 1 - 1e-6) | (sizes == 1)))
    detrended = values - positions @ slopes
    offsets = compute_means(detrended)
    return Fit(offsets, slopes, detrended - offsets[groups], is_inlier, int(rank), is_redundant)


def compute_medians(values: NDArray[Any], groups: NDArray[np.intp]) -> NDArray[Any]:
    """Return the median of each group along the last axis of `values`."""
    order = np.lexsort((values, np.broadcast_to(groups, values.shape)))
    ordered, sizes = np.take_along_axis(values, order, -1), np.bincount(groups)
    starts = np.cumsum(sizes) - sizes
    lower, upper = ordered[..., starts + (sizes - 1) // 2], ordered[..., starts + sizes // 2]
    return np.asarray((lower + upper) / 2)


def _compute_majority_deviation(
    deviations: NDArray[Any], groups: NDArray[np.intp], positions: NDArray[Any]
) -> NDArray[Any]:
    """Return the order statistic of Rousseeuw's least median of squares, along the last axis."""
    parameter_count = groups.max() + 1 + positions.shape[1]
    index = min((len(groups) + parameter_count) // 2, len(groups) - 1)
    return np.asarray(np.partition(deviations, index)[..., index])


def _search_slopes(
    values: NDArray[Any], groups: NDArray[np.intp], positions: NDArray[Any]
) -> NDArray[np.float64]:
    """Return the best of the planes through random pairs of points, each within one group."""
    if (slope_count := positions.shape[1]) == 0:
        return np.zeros(0)
    rng = np.random.default_rng(SAMPLING_SEED)
    sample = rng.choice(len(values), min(len(values), _CANDIDATE_SAMPLE_SIZE), replace=False)
    values, positions = values[sample], positions[sample]
    groups = np.unique_inverse(groups[sample]).inverse_indices
    pairs = np.argwhere(np.triu(groups[:, None] == groups, 1))
    if len(pairs) == 0:
        return np.zeros(slope_count)
    first, second = np.moveaxis(rng.choice(pairs, (_CANDIDATE_COUNT, slope_count)), -1, 0)
    inverses = np.linalg.pinv(positions[first] - positions[second], rtol=1e-9)
    candidates = np.matvec(inverses, values[first] - values[second])
    detrended = values - candidates @ positions.T
    deviations = np.abs(detrended - compute_medians(detrended, groups)[:, groups])
    return np.asarray(
        candidates[_compute_majority_deviation(deviations, groups, positions).argmin()]
    )
