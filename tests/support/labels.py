"""Random label images."""

import numpy as np
from scipy import ndimage


def make_random_labels(shape, seed, *, sigma=1.5, label_count=12):
    """Return labels with gaps in their numbers, and objects with holes and several components."""
    rng = np.random.default_rng(seed)
    numbers = np.append(0, rng.choice(np.arange(1, 250), label_count, replace=False))
    centers = rng.random((label_count, len(shape))) * shape
    distances = np.linalg.norm(
        np.moveaxis(np.indices(shape), 0, -1)[..., None, :] - centers, axis=-1
    )
    is_foreground = ndimage.gaussian_filter(rng.normal(size=shape), sigma) > -0.02
    return numbers[(distances.argmin(axis=-1) + 1) * is_foreground]
