"""Calibration of each component of unwrapped phase against known ground values."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_sna._utils.errors import Option, OptionValueError
from napari_sna.terrain.fitting import SAMPLING_SEED, Fit, fit_robustly

KEEP_CHOICES = ("tied", "reliable", "all")

# The mean of this many pixels has about 1% of the noise of one pixel.
_SAMPLES_PER_COMPONENT = 20_000
# The sign is tested on this many points, which keeps its cost low for a reference.
_SIGN_SAMPLE_SIZE = 512
# The sign is wrong if the opposite one divides the residuals by this factor, which corresponds to a
# correlation of -0.6. With few points, chance requires a higher factor and a minimum residual, so
# this many radians, divided by the degrees of freedom, are added to both.
_INVERSION_RATIO, _CHANCE_MARGIN = 2, 0.5
# Tie points contradict each other if they are off by more than half a cycle and this many meters.
_HEIGHT_TOLERANCE = 25


@dataclass(frozen=True)
class TiePoints:
    """Pixels whose true values are known."""

    index: tuple[NDArray[np.intp], ...]
    values: NDArray[np.float64]

    def select(self, indices: Any) -> TiePoints:
        return TiePoints(tuple(axis[indices] for axis in self.index), self.values[indices])


@dataclass(frozen=True)
class ScaledPhase:
    """Unwrapped phase that measures ``scale * (phase - offset)``, with one offset per component.

    The offset applies to the phase and not to the result, since `scale` may vary in a component.
    """

    phase: NDArray[np.float32]
    scale: NDArray[Any]
    components: NDArray[Any]

    def validate_tie_points(self, name: str, points: ArrayLike) -> TiePoints:
        """Validate rows of coordinates and a value, and round the coordinates to pixels."""
        rows, shape = np.atleast_2d(np.asarray(points, np.float64)), self.phase.shape
        if rows.shape[1:] != (len(shape) + 1,) or not np.isfinite(rows).all():
            raise ValueError(f"{name} needs {len(shape)} coordinates and a value, got {points!r}")
        pixels = np.floor(rows[:, :-1] + 0.5)
        for pixel in (tuple(map(int, row)) for row in pixels):
            if not all(0 <= i < n for i, n in zip(pixel, shape, strict=True)):
                raise ValueError(f"pixel {pixel} of {name} is outside the shape {shape}")
            if not np.isfinite(self.phase[pixel]):
                raise ValueError(f"pixel {pixel} of {name} has no data")
            if self.components[pixel] == 0:
                raise ValueError(f"pixel {pixel} of {name} is unreliable (component 0)")
        return TiePoints(tuple(pixels.T.astype(np.intp)), rows[:, -1])

    def sample_reference(self, reference: NDArray[Any]) -> TiePoints:
        """Sample the finite values of `reference` uniformly in each component, however small."""
        labels = np.where(np.isfinite(reference) & np.isfinite(self.phase), self.components, 0)
        sizes = np.bincount(labels.ravel())
        rates = (_SAMPLES_PER_COMPONENT / np.maximum(sizes, 1)).astype(np.float32)
        rates[0] = 0
        uniform = np.random.default_rng(SAMPLING_SEED).random(labels.shape, np.float32)
        index = np.nonzero(uniform < rates[labels])
        if len(index[0]) == 0 and self.components.any():
            raise ValueError("reference has no height at any reliable pixel of the phase")
        return TiePoints(index, reference[index].astype(np.float64))

    def get_scales(self, points: TiePoints) -> NDArray[Any]:
        return np.asarray(np.broadcast_to(self.scale, self.phase.shape)[points.index])

    def fit(self, points: TiePoints, *, has_ramp: bool = False, sign: int = 1) -> Fit:
        """Fit the measured phase minus `sign` times the expected phase."""
        residuals = self.phase[points.index] - sign * points.values / self.get_scales(points)
        groups = np.unique_inverse(self.components[points.index]).inverse_indices
        positions = np.array(points.index, np.float64).T
        return fit_robustly(residuals, groups, positions if has_ramp else positions[:, :0])

    def fit_ramp(self, points: TiePoints) -> NDArray[np.float32]:
        """Fit a plane to the residuals without outliers, with a free offset per component."""
        fit = self.fit(points, has_ramp=True) if len(points.values) else None
        if fit is None or fit.rank < sum(length > 1 for length in self.phase.shape):
            raise ValueError("fit_ramp requires a reference, or three non-collinear tie points")
        axes: tuple[NDArray[Any], ...] = np.indices(self.phase.shape, sparse=True)
        terms = zip(fit.slopes, axes, strict=True)
        return np.asarray(sum((slope * axis).astype(np.float32) for slope, axis in terms))

    def is_inverted(self, points: TiePoints, *, has_ramp: bool) -> bool:
        """Whether the known values fit the phase much better with the opposite sign."""
        if len(points.values) < 2:
            return False
        points = points.select(np.s_[:: len(points.values) // _SIGN_SAMPLE_SIZE + 1])
        # A ramp that the caller does not remove can hide the sign, so it is the second model.
        for is_ramp_fitted in (True,) if has_ramp else (False, True):
            fits = [self.fit(points, has_ramp=is_ramp_fitted, sign=sign) for sign in (1, -1)]
            # A point that neither sign explains is an outlier.
            is_used = fits[0].is_inlier | fits[1].is_inlier
            freedom = fits[0].degrees_of_freedom - np.count_nonzero(~is_used)
            if freedom < (1 if is_ramp_fitted == has_ramp else 3):
                return False
            actual, opposite = (np.abs(fit.residuals[is_used]).mean() for fit in fits)
            margin = _CHANCE_MARGIN / freedom
            if (
                max(actual, opposite)
                > (_INVERSION_RATIO + 2 * margin) * min(actual, opposite) + margin
            ):
                return bool(actual > opposite)
        return False

    def check_consistency(self, points: TiePoints, *, has_ramp: bool) -> None:
        """Raise if tie points contradict each other, and no majority identifies the outliers."""
        fit, scales = self.fit(points, has_ramp=has_ramp), np.abs(self.get_scales(points))
        errors = np.abs(fit.residuals) * scales
        is_off = errors > np.maximum(math.pi * scales, _HEIGHT_TOLERANCE)
        groups = self.components[points.index]
        has_no_majority = (2 * np.bincount(groups, is_off) >= np.bincount(groups))[groups]
        if np.any(is_off & (has_no_majority | (not fit.is_redundant))):
            worst = np.argmax(errors * is_off)
            pixel = tuple(int(axis[worst]) for axis in points.index)
            advice = t"" if has_ramp else t", or use {Option('fit_ramp')}"
            raise OptionValueError(
                t"{Option('tie_points')} are inconsistent, with a residual of {errors[worst]:.0f} "
                t"m at pixel {pixel}: correct the outliers or the scale, or add points{advice}"
            )

    def apply_tie_points(self, point_sets: list[TiePoints], keep: str) -> NDArray[np.float32]:
        """Return the measurement. A later set overrides earlier ones in its components."""
        offsets = np.full(int(self.components.max()) + 1, np.nan if point_sets else 0.0)
        for points in point_sets:
            if len(points.values):
                offsets[np.unique(self.components[points.index])] = self.fit(points).offsets
        untied = np.isnan(offsets)
        if keep != "tied" and not untied.all():
            offsets[untied] = offsets[np.argmax(np.bincount(self.components.ravel()) * ~untied)]
        if keep != "all":
            offsets[0] = np.nan
        result = self.phase - offsets.astype(np.float32)[self.components]
        result *= self.scale
        return np.asarray(result, np.float32)
