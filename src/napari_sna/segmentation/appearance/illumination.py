"""A robust polynomial fit to an uneven background, such as vignetting."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Coordinates = tuple[NDArray[Any], ...]  # z, y and x in the full image, which broadcast

_INITIAL_DEGREE, _DEGREE, _ITERATIONS = 2, 4, 3
_INITIAL_SAMPLE_SIZE, _SAMPLE_SIZE = 256, 1024
_INLIER_MULTIPLE = 4  # of the median absolute residual
# The median absolute residual of the initial fit must be below this fraction of the values' spread.
# The final one must be below the second fraction, or else match the difference of neighbors.
_MAX_INITIAL_RESIDUAL, _MAX_RESIDUAL, _MAX_NEIGHBOR_MULTIPLE = 0.4, 0.12, 1.5
_RIDGE = 1e-6  # Keeps the normal equations regular if an axis has few distinct coordinates.


class Illumination(NamedTuple):
    """The deviation of each channel's background from its mean."""

    coefficients: NDArray[np.float32]  # (channel, z power, y power, x power)
    bounds: NDArray[np.float64]  # (2, axis): mapped to -1 and 1, and constant beyond

    def evaluate(self, channel: int, coordinates: Coordinates) -> NDArray[np.float32]:
        """Return the deviation at `coordinates`, in units of white."""
        positions = _rescale(coordinates, self.bounds)
        return np.asarray(_evaluate_polynomial(self.coefficients[channel], positions))

    def subtract(
        self, values: NDArray[Any], white: float, coordinates: Coordinates
    ) -> NDArray[Any]:
        """Return a corrected float32 copy of (z, y, x, channel) `values`."""
        corrected, scaled = values.astype(np.float32), self.coefficients * np.float32(white)
        for channel in range(values.shape[-1]):
            corrected[..., channel] -= self._replace(coefficients=scaled).evaluate(
                channel, coordinates
            )
        return corrected


def fit_illumination(triples: NDArray[np.float64], coordinates: Coordinates) -> Illumination | None:
    """Fit a `PixelSample`'s triples. Return None unless most of them follow one smooth surface."""
    colors = triples[1, :, :_SAMPLE_SIZE]
    points = np.array([axis[:_SAMPLE_SIZE] for axis in coordinates], float)
    bounds = np.array([points.min(axis=1), points.max(axis=1)])
    positions, is_extended = np.array(_rescale(tuple(points), bounds), float), bounds[0] < bounds[1]
    brightness = colors.sum(axis=0)
    spread = _compute_median(np.abs(brightness - (median := _compute_median(brightness))))
    # Clipping keeps bright objects from dominating the initial fit.
    clipped = brightness.clip(median - 3 * spread, median + 3 * spread)
    terms, _ = _compute_terms(positions[:, :_INITIAL_SAMPLE_SIZE], is_extended, _INITIAL_DEGREE)
    residuals = clipped[:_INITIAL_SAMPLE_SIZE]
    residuals = residuals - _solve_least_squares(terms, residuals) @ terms
    residuals = np.abs(residuals - _compute_median(residuals))
    if not _compute_median(residuals) < _MAX_INITIAL_RESIDUAL * spread:
        return None

    terms, powers = _compute_terms(positions, is_extended, _DEGREE)
    for _ in range(_ITERATIONS):
        inliers = np.flatnonzero(residuals <= _INLIER_MULTIPLE * _compute_median(residuals))
        weights = _solve_least_squares(terms[:, inliers], colors[:, inliers])
        residuals = np.abs(brightness - np.einsum("ct,tp->p", weights, terms))
    neighbor_difference = _compute_median(np.abs((triples[0] - triples[2]).sum(axis=0)))
    limit = max(_MAX_RESIDUAL * spread, _MAX_NEIGHBOR_MULTIPLE * neighbor_difference)
    if not _compute_median(residuals) < min(limit, _MAX_INITIAL_RESIDUAL * spread):
        return None
    weights[:, 0] -= weights @ terms.mean(axis=1)
    coefficients = np.zeros((len(colors), *powers.max(axis=0) + 1), np.float32)
    coefficients[:, *powers.T] = weights
    return Illumination(coefficients, bounds)


def _rescale(coordinates: Coordinates, bounds: NDArray[np.float64]) -> Coordinates:
    return tuple(
        np.clip((2 * axis - (low + high)) / (high - low or 1), -1, 1).astype(np.float32)
        for axis, (low, high) in zip(coordinates, bounds.T.tolist(), strict=True)
    )


def _compute_median(values: NDArray[np.float64]) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def _compute_terms(
    positions: NDArray[np.float64], is_extended: NDArray[np.bool_], degree: int
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Return the (term, point) monomials up to `degree`, and their (term, axis) powers."""
    ranges = (range(degree + 1 if extended else 1) for extended in is_extended)
    powers = np.array([term for term in itertools.product(*ranges) if sum(term) <= degree])
    factors = np.ones((degree + 1, *positions.shape))
    for power in range(degree):
        factors[power + 1] = factors[power] * positions
    return factors[powers, np.arange(3)].prod(axis=1), powers


def _solve_least_squares(terms: NDArray[np.float64], values: NDArray[np.float64]) -> NDArray[Any]:
    # Not a matrix product: BLAS would leave its threads spinning on the cores that run next.
    normal = np.einsum("sp,tp->st", terms, terms) + _RIDGE * np.eye(len(terms))
    return np.linalg.solve(normal, np.einsum("tp,...p->t...", terms, values)).T


def _evaluate_polynomial(coefficients: NDArray[np.float32], positions: Coordinates) -> Any:
    """Apply Horner's rule along the last axis, whose coefficients depend on the other axes."""
    if not positions:
        return coefficients
    result = np.zeros(np.broadcast_shapes(*(axis.shape for axis in positions)), np.float32)
    for power in reversed(range(coefficients.shape[-1])):
        result *= positions[-1]
        result += _evaluate_polynomial(coefficients[..., power], positions[:-1])
    return result
