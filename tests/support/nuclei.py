"""Simulated fields of round objects with known labels, and the object F1 score."""

import numpy as np
from scipy import ndimage


def make_ball_labels(shape=(128, 160), diameter=18, spacing=None, seed=0):
    """Return separate discs or balls on a jittered grid, on a background of 0."""
    rng, steps = np.random.default_rng(seed), np.array(spacing or [1] * len(shape))
    coordinates = np.moveaxis(np.indices(shape), 0, -1) * steps
    labels, pitch = np.zeros(shape, np.int32), 1.7 * diameter
    for label, cell in enumerate(np.ndindex(*(shape * steps // pitch).astype(int)), 1):
        center = (np.array(cell) + rng.uniform(0.4, 0.6, len(shape))) * pitch
        labels[np.linalg.norm(coordinates - center, axis=-1) < diameter / 2] = label
    return labels


def render_fluorescence(labels, blur=1.0, seed=0):
    """Return photon counts of objects that differ in brightness, above a camera offset."""
    rng = np.random.default_rng(seed)
    brightness = np.append(0, rng.uniform(80, 160, labels.max()))
    counts = rng.poisson(10 + ndimage.gaussian_filter(brightness[labels], blur))
    return (100 + counts).astype(np.uint16)


def compute_object_f1(labels, truth):
    """Return the F1 score of objects that match with an intersection over union above 0.5."""
    overlaps = np.zeros((labels.max() + 1, truth.max() + 1))
    np.add.at(overlaps, (labels.ravel(), truth.ravel()), 1)
    sizes, true_sizes = overlaps.sum(axis=1, keepdims=True), overlaps.sum(axis=0)
    matches = (overlaps > 0.5 * (sizes + true_sizes - overlaps))[1:, 1:].sum()
    return 2 * matches / (np.count_nonzero(sizes[1:]) + np.count_nonzero(true_sizes[1:]))
