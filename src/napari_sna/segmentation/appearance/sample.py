"""A sample of an image's pixels, and statistics of it that ignore outliers and constant areas."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from napari_sna.segmentation.appearance.illumination import Illumination, fit_illumination

FloatArray = NDArray[np.float64]
IndexArray = NDArray[np.intp]

# The size of the sample. It shrinks for more than `_MANY_CHANNELS` channels.
_MAX_SIZE, _MIN_SIZE, _MANY_CHANNELS = 4096, 64, 32
# The multiples of the golden ratio are spread evenly, and have no period.
_FRACTIONS = np.arange(_MAX_SIZE) * ((math.sqrt(5) - 1) / 2) % 1
_WINDOW = np.arange(-2, 3)[:, None]
_MIN_VARYING_COUNT = 8  # With fewer pixels outside constant areas, the sample keeps those areas.
# It also keeps them if the other pixels are thin lines: if these fractions of them are next to the
# constant value and continue in the next row. Sparse photon counts do not continue.
_MIN_THIN_FRACTION, _MIN_CONTINUED_FRACTION = 0.5, 0.85
_MIN_FILL_GAP = 0.05  # between a thin border's value and all others, as a fraction of the range
# The fractions of the pixels that the range and the core range omit at each end.
_TAIL, _CORE_TAIL = 0.005, 0.1
# A constant area is fill if it is beyond all other pixels by this fraction of their range, and
# those are at least `_MIN_VARYING_FRACTION` of the image.
_FILL_MARGIN, _MIN_VARYING_FRACTION = 0.5, 0.1
# A quantile of the distance from a pixel to the interval between its two neighbors, and its value
# for unit Gaussian noise. The distance is 0 on a step edge or a ramp.
_EXCURSION_QUANTILE, _GAUSSIAN_EXCURSION = 0.7, 0.777
# Illumination is fitted from this many pixels, and up to this many channels.
_MIN_ILLUMINATION_AREA, _MAX_ILLUMINATION_CHANNELS = 10_000, 5
# Its residual must span this many quantization steps, and this fraction of the range of values.
_ROUNDING_STEPS, _MIN_RELATIVE_RESIDUAL = 2, 1e-3

NO_LIMITS = np.empty((0, 2), np.float32)


class PixelSource(NamedTuple):
    """Access to single pixels of a full image, which may be in a store."""

    shape: tuple[int, ...]  # (z, y, x, channel)
    n_valid: int
    white: float
    # Maps ranks among the valid pixels, in raster order, to flat indices.
    find_valid_pixels: Callable[[IndexArray], IndexArray]
    read_pixels: Callable[[IndexArray], NDArray[Any]]  # Maps flat indices to rows of channels.

    def read_windows(self, indices: IndexArray) -> NDArray[Any]:
        """Return (offset, channel, pixel) values for (offset, pixel) flat indices."""
        rows = self.read_pixels(indices.ravel())
        return np.ascontiguousarray(rows.reshape(*indices.shape, -1).swapaxes(1, 2))


class Quantiles(NamedTuple):
    """The ends of a range without outliers, and of the core range inside it."""

    low: FloatArray
    core_low: FloatArray
    core_high: FloatArray
    high: FloatArray

    @classmethod
    def from_values(cls, values: FloatArray) -> Self:
        """Compute them along the last axis."""
        last = values.shape[-1] - 1
        tail, core_tail = int(_TAIL * last), int(_CORE_TAIL * last)
        return cls(*np.sort(values).take([tail, core_tail, last - core_tail, last - tail], -1).T)


class PixelSample(NamedTuple):
    """Pixels outside constant areas, each between the previous and the next valid pixel."""

    triples: FloatArray  # (3, channel, pixel), in units of white
    quantiles: Quantiles  # of each channel
    # (channel, 2) bounds that clip the fill of a border close to the image's own values, so that
    # its edge does not hide the objects next to it. Empty without such fill.
    limits: NDArray[np.float32]
    illumination: Illumination | None  # already subtracted from the other fields

    @classmethod
    def read(cls, source: PixelSource) -> Self:
        """Sample an image that has at least one valid pixel. The result is deterministic."""
        n_valid, (*shape, n_channels) = source.n_valid, source.shape
        count = min(n_valid // 4, _MAX_SIZE * _MANY_CHANNELS // n_channels)
        centers = (_FRACTIONS[: max(count, _MIN_SIZE)] * n_valid).astype(np.intp)
        ranks = (centers + _WINDOW) % n_valid
        indices = source.find_valid_pixels(ranks.ravel()).reshape(ranks.shape)
        windows = source.read_windows(indices)
        kept = _select_varying_pixels(source, indices[2], windows)
        all_triples = np.divide(windows[1:-1], source.white, dtype=np.float64)
        triples = all_triples.take(kept, axis=-1)

        illumination = None
        if n_valid >= _MIN_ILLUMINATION_AREA and n_channels <= _MAX_ILLUMINATION_CHANNELS:
            fit = fit_illumination(triples, np.unravel_index(indices[2, kept], shape))
            if fit is not None:
                coordinates = np.unravel_index(indices[1:-1], shape)
                surfaces = np.stack([fit.evaluate(c, coordinates) for c in range(n_channels)], 1)
                corrected = all_triples - surfaces
                if _exceeds_rounding(corrected[1].take(kept, axis=-1), triples):
                    illumination, all_triples = fit, corrected
                    triples = corrected.take(kept, axis=-1)

        quantiles, limits = Quantiles.from_values(triples[1]), NO_LIMITS
        if _MIN_VARYING_FRACTION * len(centers) <= len(kept) < len(centers):
            limits = _find_fill_limits(all_triples[1], triples[1], quantiles)
        return cls(triples, quantiles, limits, illumination)


def _select_varying_pixels(
    source: PixelSource, centers: IndexArray, windows: NDArray[Any]
) -> IndexArray:
    """Return the sample indices of the pixels that are not in a run of three equal ones."""
    is_equal = (windows[1:] == windows[:-1]).all(axis=1)
    is_constant = (is_equal[1:] & is_equal[:-1]).any(axis=0)
    if is_constant.any():  # The sides of a thin border are too short to be runs.
        brightness = windows[2].sum(axis=0, dtype=float)
        low, high = brightness.min(), brightness.max()
        for extreme in (low, high):
            is_extreme = brightness == extreme
            is_near = np.abs(brightness - extreme) <= _MIN_FILL_GAP * (high - low)
            if (is_constant & is_extreme).any() and (is_near == is_extreme).all():
                is_constant |= is_extreme
    varying = np.flatnonzero(~is_constant)
    if not _MIN_VARYING_COUNT <= len(varying) < len(centers):
        return np.arange(len(centers))
    if len(varying) > len(centers) / 2:
        return varying
    constant_colors = windows[2].compress(is_constant, axis=-1)
    background = np.sort(constant_colors)[:, [constant_colors.shape[1] // 2]]
    is_thin = (windows.take(varying, axis=-1) == background).all(axis=1).any(axis=0)
    if is_thin.mean() > _MIN_THIN_FRACTION:
        below = centers[varying] + source.shape[2] + _WINDOW[1:-1]
        neighbors = source.read_windows(below % math.prod(source.shape[:3]))
        if (neighbors != background).any(axis=(0, 1)).mean() > _MIN_CONTINUED_FRACTION:
            return np.arange(len(centers))
    return varying


def _exceeds_rounding(corrected_colors: FloatArray, triples: FloatArray) -> bool:
    """If not, the image is only shading, and rescaling would turn its rounding into edges."""
    steps = np.abs(triples[1] - triples[0])
    rounding = _ROUNDING_STEPS * steps.min(initial=np.ptp(triples), where=steps > 0)
    rounding = max(rounding, _MIN_RELATIVE_RESIDUAL * np.ptp(triples))
    return bool(np.ptp(corrected_colors, axis=1).max() > rounding)


def _find_fill_limits(
    colors: FloatArray, varying_colors: FloatArray, quantiles: Quantiles
) -> NDArray[np.float32]:
    margin = _FILL_MARGIN * (quantiles.high - quantiles.low).max()
    low, high = varying_colors.min(axis=1) - margin, varying_colors.max(axis=1) + margin
    has_low_fill, has_high_fill = colors.min(axis=1) < low, colors.max(axis=1) > high
    if not (margin and (has_low_fill | has_high_fill).any()):
        return NO_LIMITS
    limits = np.where(has_low_fill, low, -np.inf), np.where(has_high_fill, high, np.inf)
    return np.column_stack(limits).astype(np.float32)


def estimate_white_noise(triples: FloatArray) -> float:
    """Return the standard deviation of the noise in (3, pixel) values."""
    before, center, after = triples
    nearest = np.minimum(np.maximum(center, np.minimum(before, after)), np.maximum(before, after))
    rank = int(_EXCURSION_QUANTILE * len(center))
    return float(np.partition(np.abs(center - nearest), rank)[rank]) / _GAUSSIAN_EXCURSION
