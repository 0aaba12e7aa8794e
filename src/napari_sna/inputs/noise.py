"""Noise estimation from the differences between neighboring pixels."""

import itertools

import numpy as np
from numpy.typing import NDArray

from napari_sna.inputs.image import Image

FloatArray = NDArray[np.float64]

# 4096 samples estimate a standard deviation to about 1.5%. Fitting the gain needs more.
_NOISE_SAMPLES, _GAIN_SAMPLES = 4096, 32768
_GAIN_BINS = 8
# The minimum estimate as a fraction of a channel's range: about 8-bit quantization noise.
_NOISE_FLOOR = 1e-3
# A step above this fraction of the range is a difference of flat colors, not quantization.
_MAX_QUANTIZATION_STEP = 1 / 32
# The standard normal distribution's median absolute value, and its variance if truncated at 3σ.
_NORMAL_MAD, _TRUNCATED_VARIANCE = 0.6745, 0.9733


def estimate_noise(image: Image, gain: float | None = 0.0) -> tuple[FloatArray, float]:
    """Return `noise` for each channel and `gain`, such that variance = noise² + gain × value.

    The gain is estimated too if it is None. Edges, shading and clipped values are excluded.
    """
    corners, signs = _sample_cells(image, _NOISE_SAMPLES if gain == 0 else _GAIN_SAMPLES)
    # Normalize by the largest magnitude, so that no square overflows.
    unit = image.magnitude or 1.0
    corners /= unit
    extent = (float(image.high) / unit - float(image.low) / unit) or 1.0
    step = _estimate_quantization_step(corners, extent)
    floors = np.full(image.n_channels, _NOISE_FLOOR * extent)
    intensities, variances = np.zeros((2, image.n_channels, 1 if gain == 0 else _GAIN_BINS))
    for channel, values in enumerate(corners if corners.size else ()):
        cell_min, cell_max = values.min(axis=0), values.max(axis=0)
        floors[channel] = _NOISE_FLOOR * ((cell_max.max() - cell_min.min()) or extent)
        unclipped = (cell_min > cell_min.min()) & (cell_max < cell_max.max())
        residuals = (signs * values).sum(axis=0)[unclipped]
        if gain == 0:
            variances[channel] = _estimate_variance(residuals, step)
        elif residuals.size >= _GAIN_BINS:
            means = np.maximum(values.mean(axis=0)[unclipped], 0)
            bins = np.array_split(np.argsort(means, kind="stable"), _GAIN_BINS)
            intensities[channel] = [means[indices].mean() for indices in bins]
            variances[channel] = [_estimate_variance(residuals[indices], step) for indices in bins]
    slope = _fit_common_slope(intensities, variances) if gain is None else gain / unit
    # The darker half of the bins gives the best estimate of the variance at zero intensity.
    intercept = np.median((variances - slope * intensities)[:, : _GAIN_BINS // 2], axis=1)
    min_variance = np.maximum(floors**2, step**2 / 12)
    return unit * np.sqrt(np.maximum(intercept, min_variance)), slope * unit


def _sample_cells(image: Image, count: int) -> tuple[FloatArray, FloatArray]:
    """Return valid 2 × 2 cells as (channel, corner, cell), and signs that cancel a plane."""
    shape = image.values.shape[:3]
    axes = [axis for axis in range(3) if shape[axis] > 1][-2:]
    offsets = np.array(list(itertools.product(*((0, 1) if a in axes else (0,) for a in range(3)))))
    grid_shape = tuple(n - (axis in axes) for axis, n in enumerate(shape))
    valid_cells, total = None, int(np.prod(grid_shape))
    if image.mask is not None:
        windows = (map(slice, start, start + grid_shape, strict=True) for start in offsets)
        valid_cells = np.flatnonzero(np.logical_and.reduce([image.mask[*w] for w in windows]))
        total = len(valid_cells)
    cells = (
        np.arange(total) if total <= count else np.random.default_rng(0).integers(0, total, count)
    )
    if valid_cells is not None:
        cells = valid_cells[cells]
    origins = np.array(np.unravel_index(cells, grid_shape))
    corners = image.values[tuple(origins[:, None] + offsets.T[:, :, None])]
    signs = (-1.0) ** offsets.sum(axis=1, keepdims=True) / np.sqrt(len(offsets))
    return np.moveaxis(corners, -1, 0).astype(np.float64, order="C"), signs


def _estimate_quantization_step(corners: FloatArray, extent: float) -> float:
    """Return the smallest nonzero difference within a cell: one count, in the stored units."""
    differences = np.abs(corners[:, 1:] - corners[:, :1])
    step = differences.min(initial=np.inf, where=differences > 0)
    return float(step) if step <= _MAX_QUANTIZATION_STEP * extent else 0.0


def _estimate_variance(residuals: FloatArray, step: float) -> float:
    """Return the mean square within 3σ. The median gives σ, but is too quantized to be used."""
    if not residuals.size:
        return 0.0
    squares = residuals**2
    middle = len(squares) // 2
    # Where the noise is under one count, most residuals are 0, and so is their median.
    median = max(np.partition(squares, middle)[middle], (step / 2) ** 2)
    is_inlier = squares <= 9 * median / _NORMAL_MAD**2
    return float(squares[is_inlier].mean() / _TRUNCATED_VARIANCE)


def _fit_common_slope(intensities: FloatArray, variances: FloatArray) -> float:
    """Return the Theil-Sen slope over the bins of each channel, weighted by their distance."""
    run = (intensities[:, :, None] - intensities[:, None]).ravel()
    rise = (variances[:, :, None] - variances[:, None]).ravel()
    slopes, weights = rise[run > 0] / run[run > 0], run[run > 0]
    if not slopes.size:
        return 0.0
    order = np.argsort(slopes)
    middle = np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)
    return max(float(slopes[order[middle]]), 0.0)
