"""Estimation of the objects' diameter: each level of a pyramid is segmented, and its objects vote.

At the right scale the network finds many objects with confidence. At others it finds few, or
finds fragments and clusters with hesitation. The constants were set on held-out training images.
"""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from napari_sna._utils.progress import Progress
from napari_sna.graph.affinities import segment_affinities
from napari_sna.objects.conventions import DIAMETER_CLASSES, INPUT_MULTIPLE, OFFSETS
from napari_sna.objects.intensity import Floats
from napari_sna.objects.model import Predictor
from napari_sna.objects.prediction import to_probabilities
from napari_sna.objects.resampling import resample_volume

_DEFAULT_DIAMETER = 20.0  # for an image in which no level shows an object
_LEVEL_OCTAVES, _MIN_LEVEL_SIDE = 1.5, 32
# At each level, the network sees at most this many windows of this side, from this many planes.
_WINDOW_COUNT, _WINDOW_SIDE, _MAX_PLANES = 4, 128, 8
# An object's vote counts fully between the middle two diameters, at its own level.
_TRUSTED_OCTAVES = np.log2([3, 10, 45, 100])
_MIN_VOTER_SIZE = 6
# Large objects are fewer, so a vote grows with this power of the area.
_AREA_EXPONENT = 0.2
_CANDIDATE_OCTAVES, _KERNEL_OCTAVES = np.arange(2, 9.6, 0.05), 0.35


def estimate_diameter(
    predictor: Predictor, intensity: Floats, aspect_ratio: float, progress: Progress | None
) -> float:
    """Return the diameter in pixels along x. `aspect_ratio` is a pixel's height over its width."""
    planes = intensity
    if len(planes) > _MAX_PLANES:
        contrast = [plane[::4, ::4].std() for plane in planes]
        groups = np.array_split(np.arange(len(planes)), _MAX_PLANES)
        planes = planes[[max(group, key=contrast.__getitem__) for group in groups]]
    sides, density = (planes.shape[1] * aspect_ratio, planes.shape[2]), 0 * _CANDIDATE_OCTAVES
    for shift in itertools.count(0, _LEVEL_OCTAVES):
        shape = [max(round(side / 2**shift), 1) for side in sides]
        if shift and max(shape) < _MIN_LEVEL_SIDE:
            break
        if progress is not None:
            progress(0.0)
        planes = resample_volume(planes, (len(planes), *shape))
        octaves, weights = _collect_votes(predictor, _choose_windows(planes))
        weights *= 4 ** (_AREA_EXPONENT * (octaves + shift))
        distances = (_CANDIDATE_OCTAVES[:, None] - octaves - shift) / _KERNEL_OCTAVES
        density += (np.exp(-(distances**2) / 2) * weights).sum(axis=1)
    if not density.any():
        return _DEFAULT_DIAMETER
    return round(float(2 ** _CANDIDATE_OCTAVES[density.argmax()]), 1)


def _choose_windows(planes: Floats) -> Floats:
    """Return the windows with the most contrast, so that sparse objects are among them."""
    if planes.size <= _WINDOW_COUNT * _WINDOW_SIDE**2:
        return planes
    sides = [min(side, _WINDOW_SIDE) for side in planes.shape[1:]]
    row_starts, column_starts = (
        np.linspace(0, side - window, max(round(side / window), 1)).astype(int)
        for side, window in zip(planes.shape[1:], sides, strict=True)
    )
    views = np.lib.stride_tricks.sliding_window_view(planes, sides, axis=(1, 2))
    samples = views[..., ::3, ::3][:, row_starts[:, None], column_starts]
    contrast = samples.std(axis=(-2, -1))
    ranking = np.argsort(-contrast, axis=None, kind="stable")[:_WINDOW_COUNT]
    plane, row, column = np.unravel_index(ranking, contrast.shape)
    return np.asarray(views[plane, row_starts[row], column_starts[column]])


def _collect_votes(
    predictor: Predictor, windows: Floats
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the base-2 logarithm of each object's diameter, and the network's confidence in it."""
    _, height, width = windows.shape
    padding = [(0, 0), (0, -height % INPUT_MULTIPLE), (0, -width % INPUT_MULTIPLE)]
    pixel_logits, diameter_logits = predictor.compute_logits(np.pad(windows, padding, "symmetric"))
    # The windows are stacked vertically, with background between them.
    outputs = to_probabilities(pixel_logits)[..., :height, :width].swapaxes(0, 1)
    outputs = np.pad(outputs, [(0, 0), (0, 0), (0, max(map(max, OFFSETS))), (0, 0)])
    foreground, affinities = (
        outputs[0].reshape(-1, width),
        outputs[1:].reshape(len(OFFSETS), -1, width),
    )
    hierarchy = segment_affinities(
        affinities, OFFSETS, mask=foreground > 127, min_size=_MIN_VOTER_SIZE, threads=1
    )
    labels = hierarchy.labels.ravel()
    areas = np.bincount(labels)[1:]
    octaves = np.log2(2 * np.sqrt(areas / math.pi))

    def compute_certainty(probabilities: NDArray[np.uint8]) -> NDArray[np.float64]:
        margins = np.abs(probabilities.reshape(-1, labels.size) - np.float32(127.5)).mean(axis=0)
        means: NDArray[np.float64] = np.bincount(labels, margins)[1:] / areas
        return means / 127.5

    odds = np.exp(diameter_logits - diameter_logits.max(axis=1, keepdims=True))
    classes = (odds / odds.sum(axis=1, keepdims=True)).mean(axis=(0, 2, 3), dtype=float)[1:]
    prior = np.interp(octaves, np.log2(DIAMETER_CLASSES), classes / (classes.max() or 1))
    trust = np.interp(octaves, _TRUSTED_OCTAVES, [0, 1, 1, 0])
    certainty = compute_certainty(foreground) * compute_certainty(affinities)
    return octaves, trust * prior * certainty**2
