"""From a validated image to the network's input."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna._utils.arrays import ValidMask, intersect_masks
from napari_sna._utils.validation import validate_integer
from napari_sna.inputs.image import Image
from napari_sna.objects.intensity import (
    Floats,
    estimate_normalization,
    is_stained_section,
    sample_pixels,
    unmix_hematoxylin,
)

# Constant rows and columns are the background of a noise-free image, and no padding, if their value
# also fills this fraction of the first rows and columns inside them.
_MAX_FILL_FRACTION = 0.5


@dataclass(frozen=True)
class PreparedImage:
    """Arrays as (z, y, x). `intensity` is normalized, and 0 outside `mask`."""

    intensity: Floats
    mask: ValidMask
    is_stain: bool


def prepare_image(image: Image, channel: int | None) -> PreparedImage:
    """Reduce the channels to one intensity, mask any constant padding, and normalize."""
    values, mask = image.values, image.mask
    if channel is not None:
        if not 0 <= validate_integer("channel", channel) < image.n_channels:
            raise ValueError(
                f"channel must be in the range [0, {image.n_channels - 1}], got {channel}"
            )
        values = values[..., channel, None]
    if (interior := _find_interior(values)) is not None:
        mask = intersect_masks(mask, interior)
    if not len(sample := sample_pixels(values, mask)):
        return PreparedImage(np.zeros(values.shape[:-1], np.float32), mask, False)
    if mask is not None:
        typical = np.percentile(sample, 50, axis=0, method="nearest")
        values = np.where(mask[..., None], values, typical)
    if is_stain := is_stained_section(sample):
        intensity = unmix_hematoxylin(values, sample.max())
    else:
        intensity = values[..., 0] if values.shape[-1] == 1 else _sum_channels(values)
    return PreparedImage(estimate_normalization(intensity, mask).apply(intensity), mask, is_stain)


def _sum_channels(values: NDArray[Any]) -> NDArray[Any]:
    total = values[..., 0].astype(np.result_type(values, np.float32))
    for channel in range(1, values.shape[-1]):
        total += values[..., channel]
    return total


def _find_interior(values: NDArray[Any]) -> ValidMask:
    """Return the box inside a constant border, or None if (z, y, x, channel) `values` have none."""
    for fill in (values[0, 0, 0], values[-1, -1, -1]):
        edges = (values[:, 0], values[:, -1], values[:, :, 0], values[:, :, -1])
        if not any((edge == fill).all() for edge in edges):
            continue
        is_data = (values != fill).any(axis=(0, -1))
        rows, columns = (np.flatnonzero(is_data.any(axis=axis)) for axis in (1, 0))
        if not len(rows):
            return None
        box = np.s_[:, rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        inner = is_data[box[1:]]
        rim = np.concatenate([inner[0], inner[-1], inner[:, 0], inner[:, -1]])
        if np.mean(~rim) < _MAX_FILL_FRACTION and np.ptp(values[box], axis=(0, 1, 2)).any():
            interior = np.zeros(values.shape[:-1], bool)
            interior[box] = True
            return interior
    return None
