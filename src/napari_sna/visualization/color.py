"""Display of distance maps and color classes, shared by the viewer and the previews."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna.color.result import Classes
from napari_sna.visualization.colormaps import sample_evenly
from napari_sna.visualization.preview import extract_middle_plane

DISTANCE_GAMMA = 0.5  # Most distances are squared quantities.
_LIMIT_PERCENTILE = 99.5  # Distances have a long tail, which is clipped.


def estimate_distance_limit(distances: NDArray[Any]) -> float:
    """Return the upper contrast limit of a distance map."""
    sample = sample_evenly(distances)
    sample = sample[sample > 0]
    return float(np.percentile(sample, _LIMIT_PERCENTILE)) if sample.size else 1.0


def render_distance_preview(distances: NDArray[Any]) -> NDArray[np.uint8]:
    """Return the middle plane of a distance map as 8-bit grayscale. NaN is black."""
    plane = extract_middle_plane(distances)
    gray = np.clip(np.nan_to_num(plane / estimate_distance_limit(plane)), 0, 1) ** DISTANCE_GAMMA
    return np.asarray(np.rint(255 * gray), np.uint8)


def compute_class_colors(classes: Classes) -> NDArray[np.uint8]:
    """Return each prototype as 8-bit RGB, using three evenly spaced channels if there are more."""
    channel_count = classes.prototypes.shape[1]
    colors = classes.prototypes[:, np.array([1, 3, 5]) * channel_count // 6]
    if channel_count == 2:
        colors = np.c_[classes.prototypes, np.zeros(len(colors))]
    black, white = colors.min(initial=0), classes.parameters["data_range"]
    return np.asarray(np.rint(255 * np.clip((colors - black) / (white - black), 0, 1)), np.uint8)


def colorize_classes(classes: Classes, labels: NDArray[Any]) -> NDArray[np.uint8]:
    """Map `labels`, which is `classes.labels` or a slice of it, to the class colors."""
    colors = np.vstack([np.zeros(3, np.uint8), compute_class_colors(classes)])
    return np.asarray(colors.take(np.searchsorted(classes.ids, labels, side="right"), axis=0))


def render_classes_preview(classes: Classes) -> NDArray[np.uint8]:
    """Return the middle plane of the labels in the class colors."""
    return colorize_classes(classes, extract_middle_plane(classes.labels))
