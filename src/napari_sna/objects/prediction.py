"""Foreground and affinities of an image or a volume of any size, from a network for planes."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_sna._utils.progress import Progress, scale_progress
from napari_sna.objects.conventions import INPUT_MULTIPLE, OFFSETS, choose_working_diameter
from napari_sna.objects.intensity import Floats
from napari_sna.objects.model import Predictor
from napari_sna.objects.resampling import resample_adjacent_affinities, resample_volume

type Probabilities = NDArray[np.uint8]  # 255 stands for 1

# One call of the network takes at most a square of this side, which bounds its memory and the delay
# of a cancellation. A tile's halo covers all but a negligible tail of the receptive field.
TILE_SIDE, _HALO = 1024, 80
# Planes are mirrored by at least this margin, since the network was trained without borders.
_MARGIN = 8


@dataclass(frozen=True)
class Prediction:
    """Probabilities on the image's (z, y, x) grid. `affinities` has a volume for each offset."""

    foreground: Probabilities
    affinities: Probabilities
    offsets: list[tuple[int, ...]]


def predict_affinities(
    predictor: Predictor,
    intensity: Floats,
    spacing: tuple[float, ...],
    diameter: float,
    progress: Progress | None,
) -> Prediction:
    """Predict on an isotropic grid where objects have the working diameter, and resample back.

    A volume is predicted as three orthogonal stacks of planes, whose results are averaged.
    """
    shape, step = intensity.shape, diameter * spacing[-1] / choose_working_diameter(diameter)
    working_shape = tuple(
        side if side == 1 else max(round(side * length / step), 2)
        for side, length in zip(shape, spacing, strict=True)
    )
    working = resample_volume(intensity, working_shape)
    normals = range(1 if shape[0] == 1 else 3)
    foregrounds: list[Probabilities] = []
    affinities: dict[tuple[int, int], list[Probabilities]] = {}  # by (length, axis) of the offset
    for normal in normals:
        stage = scale_progress(progress, normal / len(normals), (normal + 1) / len(normals))
        outputs = predict_planes(predictor, np.moveaxis(working, normal, 0), stage)
        foreground, *volumes = np.moveaxis(outputs, 1, 1 + normal)
        foregrounds.append(foreground)
        plane_axes = [axis for axis in range(3) if axis != normal]
        for offset, volume in zip(OFFSETS, volumes, strict=True):
            affinities.setdefault((max(offset), plane_axes[np.argmax(offset)]), []).append(volume)

    offsets: list[tuple[int, ...]] = []
    resampled = np.empty((len(affinities), *shape), np.uint8)
    for (length, axis), estimates in sorted(affinities.items()):
        if length == 1:
            resampled[len(offsets)] = resample_adjacent_affinities(_average(estimates), axis, shape)
        elif (length := round(length * shape[axis] / working_shape[axis])) > 1:
            resampled[len(offsets)] = resample_volume(_average(estimates), shape)
        else:
            continue
        offsets.append(tuple(length * (other == axis) for other in range(3)))
    foreground = resample_volume(_average(foregrounds), shape)
    return Prediction(foreground, resampled[: len(offsets)], offsets)


def predict_planes(
    predictor: Predictor, planes: Floats, progress: Progress | None
) -> Probabilities:
    """Return the foreground and each affinity of (n, y, x) planes, as (output, n, y, x)."""
    count, height, width = planes.shape
    tiles = list(itertools.product(_split_axis(height), _split_axis(width)))
    batch_size = max(TILE_SIDE**2 // 4 // math.prod(len(indices) for indices, _, _ in tiles[0]), 1)
    tasks = list(itertools.product(range(0, count, batch_size), tiles))
    outputs = np.empty((1 + len(OFFSETS), count, height, width), np.uint8)
    for index, (first, (vertical, horizontal)) in enumerate(tasks):
        if progress is not None:
            progress(index / len(tasks))
        (rows, row_core, row_target), (columns, column_core, column_target) = vertical, horizontal
        batch = slice(first, first + batch_size)
        inputs = planes[batch, :, columns.min() : columns.max() + 1][:, rows]
        logits, _ = predictor.compute_logits(inputs.take(columns - columns.min(), 2))
        probabilities = to_probabilities(logits)[..., row_core, column_core]
        outputs[:, batch, row_target, column_target] = probabilities.swapaxes(0, 1)
    return outputs


def _split_axis(side: int) -> list[tuple[NDArray[np.intp], slice, slice]]:
    """Return each tile's input indices, the core of its output, and that core in the plane.

    Tiles start at multiples of the network's stride, so that their number changes no result.
    """
    padded_side = math.ceil((side + 2 * _MARGIN) / INPUT_MULTIPLE) * INPUT_MULTIPLE
    indices = np.pad(np.arange(side), (_MARGIN, padded_side - side - _MARGIN), "symmetric")
    count = max(math.ceil((padded_side - 2 * _HALO) / (TILE_SIDE - 2 * _HALO)), 1)
    step = math.ceil((padded_side - 2 * _HALO) / count / INPUT_MULTIPLE) * INPUT_MULTIPLE
    seams = [_MARGIN, *(_HALO + step * tile for tile in range(1, count)), _MARGIN + side]
    return [
        (
            indices[step * tile : step * (tile + 1) + 2 * _HALO],
            slice(start - step * tile, stop - step * tile),
            slice(start - _MARGIN, stop - _MARGIN),
        )
        for tile, (start, stop) in enumerate(itertools.pairwise(seams))
    ]


def to_probabilities(logits: Floats) -> Probabilities:
    """Apply the logistic function, overwriting `logits`."""
    logits *= 0.5
    np.tanh(logits, out=logits)
    logits *= 127.5
    logits += 128  # Truncation then rounds.
    return logits.astype(np.uint8)


def _average(estimates: list[Probabilities]) -> Probabilities:
    if len(estimates) == 1:
        return estimates[0]
    total = sum(estimates, np.uint16(len(estimates) // 2))
    return np.asarray(total // len(estimates), np.uint8)
