"""Estimation of the transform from channels to lightness and chroma, and of the noise level.

All statistics come from a `PixelSample`. An offset, a gain, a border and a few extreme pixels
therefore do not change the transformed values elsewhere.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_sna.inputs.image import EngineValues, Image
from napari_sna.segmentation.appearance.sample import (
    NO_LIMITS,
    FloatArray,
    PixelSample,
    Quantiles,
    estimate_white_noise,
)

_MAX_AXES = 5
# The sample's range is rescaled to 100, as from black to white. To resolve dim objects beside
# bright ones, it is limited to multiples of the core range and of the noise. To keep noise faint,
# it has a minimum too.
_MAX_CORE_MULTIPLE, _MAX_NOISE_MULTIPLE, _MIN_NOISE_MULTIPLE = 12, 250, 12
_RANGE_EPSILON = 1e-6  # A smaller fraction of the magnitude counts as zero.
_MAX_SRGB_TAIL = 0.3  # Black and white are the extremes, within this fraction beyond the range.
_MAX_SRGB_RANGE = 2  # sRGB colors are despeckled only if their full range exceeds this.
# A dim channel is amplified until its range, or else its noise, is this fraction of the largest
# range. Its standard deviation must be `_MIN_SNR` times its noise. Tuned on simulated stains.
_TARGET_RANGE, _TARGET_NOISE, _MIN_SNR = 0.5, 0.02, 1.2
_MAX_RGB_GAIN = 3  # Three channels are treated as stains if one needs this gain.
# With more than `_MAX_AXES` channels, axes below this fraction of the first singular value drop.
_MIN_SINGULAR_RATIO = 0.02
# The number of pixels that the blur averages grows with the noise above this fraction of the
# signal's deviation, up to `_MAX_NOISE_RATIO` times.
_TOLERATED_NOISE, _MAX_NOISE_RATIO = 0.12, 16
_NOISY_BLUR_FACTOR = 2


class ColorTransform(NamedTuple):
    """How the appearance model converts and smooths the pixels of an image, or a boundary map."""

    axes: NDArray[np.float32] | None  # rows of channel weights and an offset; None for CIELAB
    value_range: tuple[float, float] = (0, 1)  # of sRGB in units of white, or of the boundary map
    limits: NDArray[np.float32] = NO_LIMITS  # as in `PixelSample`
    noise: float = 0  # the standard deviation in lightness, or in percent of the map's range
    blur_factor: float = 1
    should_despeckle: bool = True

    @property
    def is_noisy(self) -> bool:
        """If so, basins are large enough to be superpixels, and weak edges are not refined."""
        return self.blur_factor > _NOISY_BLUR_FACTOR


def make_zero_transform(image: Image) -> ColorTransform:
    """Return the transform for an image whose colors are unused."""
    return ColorTransform(np.zeros((1, image.n_channels + 1), np.float32))


def estimate_color_transform(
    sample: PixelSample, image: Image, pixels: EngineValues
) -> ColorTransform:
    """Estimate the transform. `image` and `pixels` may be a part of the sampled image."""
    triples, quantiles, limits, _ = sample
    full_span = (image.high.item() - image.low.item()) / pixels.unit
    gains = _estimate_channel_gains(sample)
    # The blur averages fewer pixels along a coarse axis, which counts as a fraction of a dimension.
    spacing = [size for size, side in zip(image.spacing, image.shape, strict=True) if side > 1]
    dimensions = sum(min(spacing) / size for size in spacing)
    if image.is_rgb and gains.max() < _MAX_RGB_GAIN:
        black, white = float(quantiles.low.min()), float(quantiles.high.max())
        core_span = quantiles.core_high.max() - quantiles.core_low.min()
        gray, span = triples.sum(axis=1) / 3, white - black
        noise = estimate_white_noise(gray)
        if _MIN_NOISE_MULTIPLE * noise < span <= _MAX_CORE_MULTIPLE * core_span:
            black = max(float(triples[1].min()), black - _MAX_SRGB_TAIL * span)
            white = min(float(triples[1].max()), white + _MAX_SRGB_TAIL * span)
            span = white - black
            blur_factor = _choose_blur_factor(gray[1].clip(black, white), noise, dimensions)
            has_outliers = full_span > _MAX_SRGB_RANGE * span
            return ColorTransform(
                None, (black, white), limits, 100 * noise / span, blur_factor, has_outliers
            )

    colors = triples[1].clip(quantiles.low[:, None], quantiles.high[:, None])
    mean = colors.mean(axis=1)
    axes = _compute_principal_axes((colors.T - mean) * gains) * gains
    # Not a matrix product: BLAS would leave its threads spinning on the cores that run next.
    lightness = np.einsum("tcp,c->tp", triples, axes[0])
    low, core_low, core_high, high = Quantiles.from_values(lightness[1])
    noise = estimate_white_noise(lightness)
    span = min(float(high - low), _MAX_CORE_MULTIPLE * float(core_high - core_low) or math.inf)
    if noise:
        span = min(span, max(_MAX_NOISE_MULTIPLE * noise, span / _MAX_CORE_MULTIPLE))
    span = max(span, _MIN_NOISE_MULTIPLE * noise)
    if span <= _RANGE_EPSILON * abs(high):
        span = full_span or 1
    weights, clipped = axes * 100 / span, lightness[1].clip(core_low - span, core_high + span)
    return ColorTransform(
        np.column_stack([weights, -weights @ mean]).astype(np.float32),
        limits=limits,
        noise=float(100 * noise / span),
        blur_factor=_choose_blur_factor(clipped, noise, dimensions),
    )


def estimate_map_transform(sample: PixelSample, image: Image) -> ColorTransform:
    """Estimate the range of a boundary map above its baseline, such as a camera offset."""
    low, high = sample.quantiles.low.item(), sample.quantiles.high.item()
    noise, transform = estimate_white_noise(sample.triples[:, 0]), make_zero_transform(image)
    span = max(high - low, _MIN_NOISE_MULTIPLE * noise)
    if span <= _RANGE_EPSILON * high:
        return transform
    return transform._replace(
        value_range=(low, low + span), limits=sample.limits, noise=100 * noise / span
    )


def _compute_principal_axes(colors: FloatArray) -> FloatArray:
    if colors.shape[1] == 1:
        return np.ones((1, 1))
    _, singular_values, axes = np.linalg.svd(colors, full_matrices=False)
    if colors.shape[1] > _MAX_AXES:
        axes = axes[singular_values >= _MIN_SINGULAR_RATIO * singular_values[0]][:_MAX_AXES]
    return np.asarray(axes)


def _estimate_channel_gains(sample: PixelSample) -> FloatArray:
    """Return factors that amplify dim stains toward the brightest, like contrast limits."""
    low, _, _, high = sample.quantiles
    spans = high - low
    gains, max_span = np.ones(len(spans)), spans.max()
    if not 1 < len(gains) <= _MAX_AXES:
        return gains
    is_dim = (spans > _RANGE_EPSILON * max_span) & (spans < _TARGET_RANGE * max_span)
    for c in np.flatnonzero(is_dim):
        before, center, after = sample.triples[:, c].clip(low[c], high[c])
        noise = math.sqrt(np.mean(np.square(before - 2 * center + after)) / 6)
        if center.std() > _MIN_SNR * noise:
            gains[c] = max(max_span / max(spans[c] / _TARGET_RANGE, noise / _TARGET_NOISE), 1)
    return gains


def _choose_blur_factor(lightness: FloatArray, noise: float, dimensions: float) -> float:
    tolerated_noise = _TOLERATED_NOISE * math.sqrt(max(lightness.var() - noise**2, 0))
    if noise <= tolerated_noise:
        return 1
    ratio = noise / max(tolerated_noise, noise / _MAX_NOISE_RATIO)
    return math.pow(ratio, 1 / max(dimensions, 2))
