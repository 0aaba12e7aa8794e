"""Random crops of training images, at any rotation and scale, sampled on the training device."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from napari_sna.objects.conventions import choose_working_diameter

_PYRAMID_LEVELS = 7
_ANCHOR_COUNT = 256
# This fraction of crops is centered near an object, so that sparse images are not mostly empty.
_ANCHORED_FRACTION = 0.6
_MAX_ASPECT_RATIO = 1.25
_DIAMETER_RANGE = (3.5, 160)


@dataclass(frozen=True)
class TrainingImage:
    """A normalized plane and its labels, in which 0 is background and -1 is unlabeled."""

    intensity: NDArray[np.float32]
    labels: NDArray[np.int32]
    diameter: float
    is_stain: bool = False
    weight: float = 1.0  # relative sampling frequency


@dataclass(frozen=True)
class Batch:
    """Crops as (n, 1, y, x), and their properties as (n, 1, 1, 1)."""

    intensity: Tensor
    labels: Tensor
    diameter: Tensor
    is_stain: Tensor


def measure_diameter(labels: NDArray[np.integer]) -> float:
    """Return the median equivalent diameter of the objects in a plane, or NaN if it has none."""
    areas = np.unique(labels[labels > 0], return_counts=True)[1]
    return 2 * math.sqrt(np.median(areas) / math.pi) if len(areas) else math.nan


class CropSampler:
    """Holds all images in flat buffers, so that one gather samples a batch of any of them."""

    def __init__(self, images: Sequence[TrainingImage], generator: torch.Generator) -> None:
        self._generator = generator
        levels = [level for image in images for level in _build_pyramid(image.intensity)]
        self._intensities, self._level_layouts = self._pack(levels)
        self._labels, self._label_layouts = self._pack([torch.tensor(i.labels) for i in images])
        self._anchors = self._to_tensor(np.stack([_choose_anchors(i.labels) for i in images]))
        self._weights = self._to_tensor([image.weight for image in images])
        self._properties = self._to_tensor(
            [(i.diameter, choose_working_diameter(i.diameter), i.is_stain) for i in images]
        )

    def draw_uniform(self, count: int, low: float = 0, high: float = 1) -> Tensor:
        """Return one random number for each of `count` crops."""
        values = torch.rand(count, 1, 1, 1, generator=self._generator, device=self._labels.device)
        return low + (high - low) * values

    def draw_noise(self, *shape: int) -> Tensor:
        """Return standard normal values."""
        return torch.randn(shape, generator=self._generator, device=self._labels.device)

    def sample(
        self, count: int, side: int, scale_spread: float, any_scale_fraction: float
    ) -> Batch:
        """Return crops whose diameter is within `scale_spread` times of the working diameter.

        A fraction of them has any diameter instead, from which the network learns to estimate it.
        """

        def draw_log_uniform(low: float, high: float) -> Tensor:
            return self.draw_uniform(count, math.log(low), math.log(high)).exp()

        indices = torch.multinomial(self._weights, count, True, generator=self._generator)
        native, working, is_stain = self._properties[indices].T[..., None, None, None]
        diameter = torch.where(
            self.draw_uniform(count) < any_scale_fraction,
            torch.minimum(draw_log_uniform(*_DIAMETER_RANGE), 3 * native),
            working * draw_log_uniform(1 / scale_spread, scale_spread),
        )
        step, aspect = native / diameter, draw_log_uniform(1 / _MAX_ASPECT_RATIO, _MAX_ASPECT_RATIO)
        axis = torch.arange(side, device=step.device) - (side - 1) / 2
        flip = torch.sign(self.draw_uniform(count, -1))
        down, right = axis[:, None] * step * aspect.sqrt(), axis * step * flip / aspect.sqrt()
        angle = self.draw_uniform(count, 0, math.tau)
        # Axis-aligned crops keep the pixel grid's sharpness, as at inference.
        aligned = torch.round(angle / (math.pi / 2)) * (math.pi / 2)
        angle = torch.where(self.draw_uniform(count) < 0.3, aligned, angle)
        center_row, center_column = self._draw_centers(indices, side * step)
        rows = center_row + angle.cos() * down - angle.sin() * right
        columns = center_column + angle.sin() * down + angle.cos() * right
        labels = _gather(self._labels, self._label_layouts[indices], rows, columns)
        return Batch(self._interpolate(indices, step, rows, columns), labels, diameter, is_stain)

    def _draw_centers(self, indices: Tensor, extent: Tensor) -> list[Tensor]:
        count = len(indices)
        anchors = self._anchors[
            indices, self.draw_uniform(count, 0, _ANCHOR_COUNT - 0.01).long().ravel()
        ]
        is_anchored = self.draw_uniform(count) < _ANCHORED_FRACTION
        sides = self._label_layouts[indices, 1:]
        return [
            torch.where(
                is_anchored,
                anchors[:, axis, None, None, None] + extent * self.draw_uniform(count, -0.3, 0.3),
                sides[:, axis, None, None, None] * self.draw_uniform(count),
            )
            for axis in range(2)
        ]

    def _interpolate(self, indices: Tensor, step: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        """Sample bilinearly from the pyramid level that prevents aliasing."""
        level = (step.log2() + 0.3).floor().clamp(0, _PYRAMID_LEVELS - 1)
        layouts = self._level_layouts[indices * _PYRAMID_LEVELS + level.long().ravel()]
        rows, columns = rows / 2**level - 0.5, columns / 2**level - 0.5
        top, bottom = (
            torch.lerp(
                _gather(self._intensities, layouts, rows + shift, columns),
                _gather(self._intensities, layouts, rows + shift, columns + 1),
                columns - columns.floor(),
            )
            for shift in range(2)
        )
        return torch.lerp(top, bottom, rows - rows.floor())

    def _to_tensor(self, values: object) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self._generator.device)

    def _pack(self, planes: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Return the concatenated pixels, and a row of (start, height, width) for each plane."""
        starts = np.cumsum([0, *(plane.numel() for plane in planes)]).tolist()
        layouts = [(start, *plane.shape) for start, plane in zip(starts, planes, strict=False)]
        device = self._generator.device
        return torch.cat([p.ravel() for p in planes]).to(device), torch.tensor(
            layouts, device=device
        )


def _gather(pixels: Tensor, layouts: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Return the pixels that contain these coordinates, mirroring each plane at its borders."""
    start, height, width = layouts.T[..., None, None, None]

    def reflect(coordinates: Tensor, side: Tensor) -> Tensor:
        index = coordinates.floor().long() % (2 * side)
        return torch.minimum(index, 2 * side - 1 - index)

    return pixels[start + reflect(rows, height) * width + reflect(columns, width)]


def _build_pyramid(intensity: NDArray[np.float32]) -> list[Tensor]:
    levels = [torch.tensor(intensity)]
    while len(levels) < _PYRAMID_LEVELS:
        levels.append(functional.avg_pool2d(levels[-1][None], 2, ceil_mode=True)[0])
    return levels


def _choose_anchors(labels: NDArray[np.int32]) -> NDArray[np.intp]:
    """Return evenly spread coordinates of object pixels, or of labeled ones if there are none."""
    indices = np.flatnonzero(labels > 0 if labels.max() > 0 else labels == 0)
    ranks = np.linspace(0, len(indices) - 1, _ANCHOR_COUNT).astype(np.intp)
    return np.column_stack(np.unravel_index(indices[ranks], labels.shape))
