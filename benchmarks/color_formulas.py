"""NumPy reference implementations of the color distances, for tests and as a speed baseline.

Equation numbers refer to Wesolkowski, "Stochastic Nested Aggregation for Images and Random Fields".
"""

import math

import numpy as np
from scipy import special
from skimage import color


def compute_dot(a, b):
    return np.einsum("...c,...c->...", a, b)


def compute_norm(x):
    return np.sqrt(compute_dot(x, x))[..., None]


def remove_highlights(x):
    """Equation 6.31."""
    return x - x.mean(axis=-1, keepdims=True)


def compute_sqeuclidean(x, y, sigma=None):
    """Equation 4.10."""
    difference = x - y
    return compute_dot(difference, difference)


def to_lab(x):
    """Convert sRGB in [0, 255] to CIELAB."""
    return color.rgb2lab(x / 255)


def compute_euclidean(x, y, sigma=None):
    return np.sqrt(compute_sqeuclidean(x, y))


def compute_lab(x, y, sigma=None):
    return compute_euclidean(to_lab(x), to_lab(y))


def compute_mahalanobis(x, y, sigma):
    """Equation 4.11."""
    return compute_sqeuclidean(x / sigma, y / sigma)


def compute_angle(x, y, sigma=None):
    """Equation 6.37."""
    cosine = compute_dot(x / compute_norm(x), y / compute_norm(y))
    return 1 - cosine * np.abs(cosine)


def compute_same_class(x, y, sigma):
    """Equation 6.17."""
    length_x, length_y = compute_norm(x), compute_norm(y)
    variance = (sigma / length_x) ** 2 + (sigma / length_y) ** 2
    return compute_sqeuclidean(x / length_x, y / length_y) / variance[..., 0]


def compute_same_class_exact(x, y, sigma):
    """Equation 6.15, on the unit sphere."""
    return -math.log(2) - special.log_ndtr(-np.sqrt(compute_same_class(x, y, sigma)))


def compute_common_mean(x, y, sigma, *, optimal=False):
    """Equation 6.23, with the equally likely mean 6.30 or the optimal mean 6.26."""
    length_x, length_y = compute_norm(x), compute_norm(y)
    sigma_x, sigma_y = sigma / length_x, sigma / length_y
    x, y = x / length_x, y / length_y
    weight_x, weight_y = (sigma_y**2, sigma_x**2) if optimal else (sigma_y, sigma_x)
    mean = (x * weight_x + y * weight_y) / (weight_x + weight_y)
    return compute_mahalanobis(x, mean, sigma_x) + compute_mahalanobis(y, mean, sigma_y)


FORMULAS = {
    "sqeuclidean": compute_sqeuclidean,
    "lab": compute_lab,
    "mahalanobis": compute_mahalanobis,
    "angle": compute_angle,
    "same-class": compute_same_class,
    "same-class-exact": compute_same_class_exact,
    "common-mean": compute_common_mean,
}
NOISE = 4.0
REFERENCE = np.float32([200, 90, 30])


def compute_reference_distances(image, formula):
    return formula(image.astype(np.float32), REFERENCE, NOISE)


def compute_neighbor_distances(image, formula):
    values, maxima = image.astype(np.float32), np.zeros(image.shape[:2], np.float32)
    if formula is compute_lab:  # Convert each pixel once, not once per neighbor.
        values, formula = to_lab(values), compute_euclidean
    for sources, targets in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        distances = formula(values[sources], values[targets], NOISE)
        for endpoints in (sources, targets):
            np.maximum(maxima[endpoints], distances, out=maxima[endpoints])
    return maxima
