"""The acquisition geometry of a radar pair: the phase-to-height scale and the flat-Earth phase."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

EARTH_RADIUS = 6_371_000.0
# No radar has an incidence of so few degrees, so smaller values are probably radians.
_MIN_INCIDENCE_DEGREES = math.pi / 2


@dataclass(frozen=True)
class Geometry:
    """Arrays that broadcast to the phase. Lengths are in meters and angles in radians."""

    wavenumber: NDArray[Any]  # phase per meter of range: 4 pi / wavelength, or half of that
    baseline: NDArray[Any]
    slant_range: NDArray[Any]
    incidence: NDArray[Any]

    @property
    def height_per_radian(self) -> NDArray[Any]:
        ground_range = self.slant_range * np.sin(self.incidence)
        return np.asarray(-ground_range / (self.wavenumber * self.baseline))

    def expand_to_swath(self, spacing: float, axis: int, shape: tuple[int, ...]) -> Geometry:
        """Extend the center pixel's range and incidence along `axis`, on a spherical Earth."""
        if self.slant_range.size > 1:
            raise ValueError("pass range_spacing or an array of slant_range, not both")
        steps = np.indices(shape, sparse=True)[axis] - (shape[axis] - 1) / 2
        center, ranges = self.slant_range, self.slant_range + spacing * steps
        if self.incidence.size > 1:
            return replace(self, slant_range=ranges)
        # By the law of cosines, this depends only on the altitude of the sensor.
        invariant = center * (center + 2 * EARTH_RADIUS * np.cos(self.incidence))
        cosine = (invariant / ranges - ranges) / (2 * EARTH_RADIUS)
        if ranges.min() <= 0 or not (cosine.min() > 0 and cosine.max() < 1):
            raise ValueError(
                f"with a range_spacing of {spacing:g} m, the swath crosses the nadir or the "
                f"horizon: slant_range must be in meters, got {center.item():g}"
            )
        return replace(self, slant_range=ranges, incidence=np.arccos(cosine))

    def compute_flat_earth_phase(self, axis: int, shape: tuple[int, ...]) -> NDArray[Any]:
        """Integrate the fringe rate of flat ground along `axis`, from the center of the swath."""
        if self.slant_range.shape[axis] != shape[axis]:
            raise ValueError(
                "flat_earth requires range_spacing, or a slant_range that varies along range_axis"
            )
        # As range increases, the look angle changes and the two rays become more nearly parallel.
        parallax = self.baseline / self.slant_range
        rate = -self.wavenumber * parallax * (1 / np.tan(self.incidence) + parallax / 2)
        if np.isnan(rate).any():
            raise ValueError("flat_earth requires the geometry at every pixel, but it contains NaN")
        rate, ranges = (np.moveaxis(values, axis, 0) for values in (rate, self.slant_range))
        phase = np.zeros(rate.shape)
        np.cumsum((rate[1:] + rate[:-1]) / 2 * np.diff(ranges, axis=0), axis=0, out=phase[1:])
        phase -= phase[len(phase) // 2].copy()
        return np.moveaxis(phase, 0, axis)


def validate_quantity(name: str, value: Any, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Return `value` with the axes of `shape`, to which it broadcasts, and NaN where missing."""
    array: NDArray[Any] = np.ma.asanyarray(value)
    if array.dtype.kind not in "iuf":
        raise TypeError(f"{name} must be a number or an array of real numbers, got {value!r}")
    aligned = (1,) * (len(shape) - array.ndim) + array.shape
    if array.ndim > len(shape) or any(n not in (1, m) for n, m in zip(aligned, shape, strict=True)):
        raise ValueError(f"{name} has shape {array.shape}, but phase has {shape}")
    values = np.ma.filled(array.astype(np.float64), np.nan).reshape(aligned)
    if values.size == 1 and not np.isfinite(values).all():
        raise ValueError(f"{name} must be finite, got {array.item()}")
    return np.where(np.isfinite(values), values, np.nan)


def validate_nonzero(name: str, value: Any, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Validate a divisor. Zeros in an array become NaN, since 0 is the usual no-data value."""
    values = validate_quantity(name, value, shape)
    if not values.any():
        raise ValueError(f"{name} must not be 0")
    values[values == 0] = np.nan
    return values


def validate_length(name: str, value: Any, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Validate a positive quantity."""
    values = validate_nonzero(name, value, shape)
    if (values < 0).any():
        raise ValueError(f"{name} must be positive, got {np.nanmin(values):g}")
    return values


def validate_incidence(degrees: ArrayLike | None, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Validate an incidence in degrees from the vertical, and return it in radians."""
    values = validate_length("incidence", degrees, shape)
    if not _MIN_INCIDENCE_DEGREES < (maximum := np.fmax.reduce(values, axis=None)) < 90:
        hint = ": convert radians with np.degrees" if maximum < 90 else ""
        raise ValueError(f"incidence must be in degrees below 90, got {maximum:g}{hint}")
    return np.radians(values)
