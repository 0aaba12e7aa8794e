"""Synthetic images, and NumPy reference checks of label images."""

import itertools

import numpy as np
from scipy import ndimage
from skimage import measure

COLORS = np.array([[200, 40, 30], [30, 160, 60], [40, 60, 220], [235, 235, 225]])


def make_quadrant_labels(shape=(40, 52)):
    rows, columns = np.indices(shape)
    return 1 + 2 * (rows >= shape[0] // 3) + (columns >= shape[1] // 2)


def make_quadrant_image(shape=(40, 52), noise=3, seed=0):
    """Return the four quadrants in distinct colors with Gaussian noise, as 8-bit RGB."""
    noise_values = np.random.default_rng(seed).normal(0, noise, (*shape, 3))
    return np.clip(COLORS[make_quadrant_labels(shape) - 1] + noise_values, 0, 255).astype(np.uint8)


def make_blob_image(shape, channels, seed):
    """Return noisy, quantized blobs in (0, 1], whose hierarchy has many levels."""
    rng = np.random.default_rng(seed)
    smoothed = ndimage.gaussian_filter(rng.random((*shape, channels)), [1.5] * len(shape) + [0])
    return np.clip(np.round(smoothed * 12) / 12 + rng.normal(0, 0.01, smoothed.shape), 0.01, 1)


def is_nested(fine, coarse):
    fine, coarse = (np.unique(labels.ravel(), return_inverse=True)[1] for labels in (fine, coarse))
    return len(np.unique(fine << 32 | coarse)) == len(np.unique(fine))


def is_same_partition(a, b):
    return is_nested(a, b) and is_nested(b, a)


def assert_canonical(labels, n_regions, connectivity=1):
    """Assert that `labels` has connected regions 1 to `n_regions`, in order of first pixel."""
    assert measure.label(labels, connectivity=connectivity).max() == n_regions
    values, first_pixels = np.unique(labels[labels > 0], return_index=True)
    assert values.tolist() == list(range(1, n_regions + 1))
    assert (np.diff(first_pixels) > 0).all()


def assert_unchanged_regions_keep_labels(before, after):
    """Each region of `before` that is also a region of `after` has the same label in both."""
    old, new = np.unique([np.ravel(before), np.ravel(after)], axis=1)
    is_unchanged = (np.bincount(old)[old] == 1) & (np.bincount(new)[new] == 1)
    np.testing.assert_array_equal(new[is_unchanged], old[is_unchanged])


def iter_neighbor_pairs(shape, connectivity=1):
    """Yield each offset between neighbors, with the slices of its two endpoints."""
    slices = {-1: np.s_[1:], 0: np.s_[:], 1: np.s_[:-1]}
    for step in itertools.product((-1, 0, 1), repeat=len(shape)):
        fits = all(n > 1 or d == 0 for n, d in zip(shape, step, strict=True))
        if step > (0,) * len(shape) and np.count_nonzero(step) <= connectivity and fits:
            yield step, tuple(slices[d] for d in step), tuple(slices[-d] for d in step)
