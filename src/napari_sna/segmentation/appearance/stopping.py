"""Selection of the height at which merging stops on a boundary map."""

import numpy as np
from numpy.typing import NDArray

from napari_sna.segmentation.appearance.levels import MergeSequence

# The typical strength of a true boundary is the mean of those above this fraction of it.
_TYPICAL_STRENGTH_RATIO, _INITIAL_QUANTILE, _MEAN_SHIFT_STEPS = 0.85, 0.99, 8
# The candidate thresholds, relative to the typical strength, and the relative half-width of the
# window in which the density of strengths is measured.
_THRESHOLD_RATIOS, _WINDOW_RATIO = np.geomspace(_TYPICAL_STRENGTH_RATIO, 0.3, 12), 1.12
_DENSITY_FLOOR = 0.01  # of the length of the stronger boundaries; a lower density is a gap
_STRENGTH_EXPONENT = 3  # Of two similar valleys, the stronger one is chosen.
_MIN_THRESHOLD = 0.1  # in percent of the map's range


def choose_map_height(merges: MergeSequence, features: NDArray[np.void], noise: float) -> float:
    """Estimate a threshold on boundary strength, and minimize the Potts energy at that beta.

    The threshold is in the valley between the strengths of true boundaries and those of noise. It
    exceeds the median strength of the superpixels' `features` by at least `noise`.
    """
    if merges.n_forced == len(merges.pairs):
        return 0.0
    strengths, lengths = merges.boundary_strengths.astype(float), merges.boundary_lengths
    typical = _compute_quantile(strengths, lengths, _INITIAL_QUANTILE)
    for _ in range(_MEAN_SHIFT_STEPS):
        is_strong = strengths >= _TYPICAL_STRENGTH_RATIO * typical
        typical = np.average(strengths[is_strong], weights=lengths[is_strong])
    baseline = _compute_quantile(features["boundary_strength"], features["area"], 0.5)
    candidates = np.maximum(typical * _THRESHOLD_RATIOS, max(baseline + noise, _MIN_THRESHOLD))
    from_start, from_end = (
        np.array([lengths[strengths >= edge].sum() for edge in candidates * factor])
        for factor in (1 / _WINDOW_RATIO, _WINDOW_RATIO)
    )
    densities, floors = from_start - from_end, _DENSITY_FLOOR * from_start
    best = np.argmin((densities + floors) / candidates**_STRENGTH_EXPONENT)
    threshold = candidates[best]
    if densities[best] < floors[best]:  # The upper end of a gap also removes the weakest outliers.
        threshold = min(threshold * _WINDOW_RATIO, candidates[0])
    gains = np.cumsum(lengths * (threshold - strengths))
    return float(merges.heights[gains.argmax()] if gains.max() > 0 else merges.heights[0] - 1)


def _compute_quantile(
    values: NDArray[np.floating], weights: NDArray[np.floating], fraction: float
) -> float:
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order], dtype=float)
    return float(values[order[np.searchsorted(cumulative, fraction * cumulative[-1])]])
