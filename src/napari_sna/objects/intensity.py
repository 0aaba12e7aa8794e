"""The network's input: one normalized intensity per pixel, computed alike for training and use."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float32]

# Optical densities of the stains in red, green and blue (Ruifrok and Johnston, "Quantification of
# histochemical staining by color deconvolution", 2001).
STAIN_DENSITIES = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11]])
# Least-squares unmixing cancels eosin, and keeps 70% of DAB, so brown nuclei are found too.
HEMATOXYLIN_WEIGHTS = np.linalg.pinv(STAIN_DENSITIES)[:, 0]
_MIN_TRANSMITTANCE = 0.02
# In a stained section, the median pixel has this fraction of the brightness of the brightest, and
# the 90th percentile of saturation reaches this. Fluorescence is darker, and gray images are paler.
_MIN_STAIN_BRIGHTNESS, _MIN_STAIN_SATURATION = 0.45, 0.08
_SAMPLE_SIZE = 2**16
_PERCENTILES = (0.5, 50, 99.5)
# Objects that cover too few pixels to move the percentiles reach at most this normalized value.
_MAX_NORMALIZED = 20


@dataclass(frozen=True)
class Normalization:
    """The statistics of a whole image, so that all of its tiles are scaled alike."""

    low: float
    high: float
    median: float
    scale: float

    def apply(self, intensity: NDArray[Any]) -> Floats:
        """Return a copy with hot and dead pixels clipped, a median of 0 and a spread of about 1."""
        values = np.clip(
            intensity, self.low, self.high, dtype=np.result_type(intensity, np.float32)
        )
        values -= self.median
        values /= self.scale
        return np.asarray(values, np.float32)


def estimate_normalization(
    intensity: NDArray[Any], mask: NDArray[np.bool_] | None
) -> Normalization:
    """Estimate robust statistics of the pixels in `mask`. The others must hold a typical value."""
    sample = sample_pixels(intensity[..., None], mask)[:, 0].astype(np.float64)
    dark, median, bright = np.percentile(sample, _PERCENTILES)
    low = min(dark, _pool_pairs(intensity, np.maximum).min())
    high = max(bright, _pool_pairs(intensity, np.minimum).max())
    scale = max(bright - dark, (float(high) - float(low)) / _MAX_NORMALIZED)
    return Normalization(float(low), float(high), float(median), float(scale) or 1.0)


def _pool_pairs(values: NDArray[Any], combine: np.ufunc) -> NDArray[Any]:
    """Combine each 2 x 2 cell, so that a single pixel cannot set an extreme."""
    if values.shape[-2] > 1:
        values = combine(values[..., :-1:2, :], values[..., 1::2, :])
    return combine(values[..., :-1:2], values[..., 1::2]) if values.shape[-1] > 1 else values


def sample_pixels(pixels: NDArray[Any], mask: NDArray[np.bool_] | None) -> NDArray[Any]:
    """Return a fixed sample of the pixels in `mask` as rows. `pixels` has its channels last."""
    indices = None if mask is None else np.flatnonzero(mask)
    count = pixels[..., 0].size if indices is None else len(indices)
    if count <= _SAMPLE_SIZE:
        ranks = np.arange(count)
    else:  # The golden ratio has no period in common with the rows of an image.
        ranks = (np.arange(_SAMPLE_SIZE) * 0.6180339887498949 % 1 * count).astype(np.intp)
    flat_indices = ranks if indices is None else indices[ranks]
    return pixels[np.unravel_index(flat_indices, pixels.shape[:-1])]


def is_stained_section(sample: NDArray[Any]) -> bool:
    """Return whether rows of colors look like absorbing stains in transmitted light."""
    if sample.shape[1] != 3 or sample.min() < 0:
        return False
    brightest, darkest = sample.max(axis=1).astype(float), sample.min(axis=1)
    white = np.percentile(brightest, _PERCENTILES[-1])
    return bool(
        np.median(brightest) > _MIN_STAIN_BRIGHTNESS * white > 0
        and np.percentile(brightest - darkest, 90) > _MIN_STAIN_SATURATION * white
    )


def unmix_hematoxylin(
    colors: NDArray[Any], white: float, weights: NDArray[Any] = HEMATOXYLIN_WEIGHTS
) -> Floats:
    """Return the density of hematoxylin in RGB `colors`, by color deconvolution."""
    density = np.zeros(colors.shape[:-1], np.float32)
    for channel, weight in enumerate(weights):
        transmittance = np.divide(colors[..., channel], white, dtype=np.float32)
        np.maximum(transmittance, 0, out=transmittance)
        density -= np.float32(weight) * np.log(transmittance + np.float32(_MIN_TRANSMITTANCE))
    return density
