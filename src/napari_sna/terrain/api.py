"""Conversion of unwrapped phase to height and displacement.

Signs assume an interferogram formed as first x conj(second), whose phase increases with the range
from the second antenna, or on the second date.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_sna._utils.arrays import to_array_like
from napari_sna._utils.errors import Option, OptionValueError
from napari_sna._utils.validation import validate_bool, validate_choice
from napari_sna.inputs.image import validate_axis
from napari_sna.terrain.geometry import (
    Geometry,
    validate_incidence,
    validate_length,
    validate_nonzero,
    validate_quantity,
)
from napari_sna.terrain.inpainting import inpaint_harmonic
from napari_sna.terrain.tie_points import KEEP_CHOICES, ScaledPhase
from napari_sna.unwrapping.result import Unwrapped
from napari_sna.unwrapping.zero_fill import has_zero_fill

# Reference heights outside this range, in meters, are no-data values.
_MIN_ELEVATION, _MAX_ELEVATION = -9000, 30_000
_GEOMETRY_NAMES = ("wavelength", "baseline", "slant_range", "incidence")


def height(
    phase: Unwrapped | ArrayLike,
    height_of_ambiguity: ArrayLike | None = None,
    *,
    wavelength: ArrayLike | None = None,
    baseline: ArrayLike | None = None,
    slant_range: ArrayLike | None = None,
    incidence: ArrayLike | None = None,
    single_transmitter: bool = False,
    range_spacing: float | None = None,
    range_axis: int = -1,
    flat_earth: bool | ArrayLike = False,
    components: ArrayLike | None = None,
    tie_points: ArrayLike | None = None,
    reference: ArrayLike | None = None,
    fit_ramp: bool = False,
    keep: str = "tied",
    fill_holes: bool = False,
) -> NDArray[np.float32]:
    """Convert unwrapped phase to heights in meters, on the same grid and without geocoding.

    Pass either `height_of_ambiguity`, or `wavelength`, `baseline`, `slant_range` and `incidence`.
    Each is a number or an array that broadcasts to `phase`. Without `tie_points` or `reference`,
    the heights are known only up to a constant.

    Parameters
    ----------
    phase : Unwrapped or array_like
        One unwrapped image or line, in radians.
    height_of_ambiguity : array_like, optional
        The height change per cycle, in meters. Negative if phase decreases with height.
    wavelength : array_like, optional
        The radar wavelength, in meters.
    baseline : array_like, optional
        The perpendicular baseline, in meters. Positive if the second antenna is above the line of
        sight of the first, so that phase decreases with height.
    slant_range : array_like, optional
        The distance from the first antenna to the pixel, in meters.
    incidence : array_like, optional
        The incidence angle on flat ground, in degrees from the vertical.
    single_transmitter : bool
        Whether one antenna transmitted and both received, which halves the phase.
    range_spacing : float, optional
        The slant range increment per pixel along `range_axis`, in meters. Scalar `slant_range` and
        `incidence` then refer to the center pixel, and vary across the swath.
    range_axis : int
        The axis along which range changes.
    flat_earth : bool or array_like
        The flat-Earth phase to subtract, or True to compute it from the geometry. The default
        assumes flattened phase, which most processors produce.
    components : array_like of int, optional
        Connected components, which are tied separately; 0 marks unreliable pixels. By default,
        those of an `Unwrapped`, or one component for an array.
    tie_points : array_like, optional
        ``(row, column, height)``, or several such rows. Each component uses their mean, without
        outliers. Points that contradict the sign, or each other, raise a ValueError.
    reference : array_like, optional
        Approximate heights on the same grid, which tie the components that have no tie point.
    fit_ramp : bool
        Whether to remove the phase plane that best fits `reference`, or else `tie_points`.
    keep : {"tied", "reliable", "all"}
        "tied" sets untied components to NaN, if any component is tied. "reliable" keeps them at
        their estimated cycle offsets, and "all" also keeps component 0.
    fill_holes : bool
        Whether to interpolate every pixel that would be NaN.

    Examples
    --------
    >>> height([[0, np.pi, 2 * np.pi]], 50, tie_points=(0, 0, 100)).round().tolist()
    [[100.0, 125.0, 150.0]]
    """
    validate_choice("keep", keep, KEEP_CHOICES)
    validate_bool("single_transmitter", single_transmitter)
    validate_bool("fit_ramp", fit_ramp)
    validate_bool("fill_holes", fill_holes)
    radians, labels = _validate_phase(phase, components)
    shape = radians.shape
    if radians.ndim > 2:
        raise ValueError(f"phase must be one image or line, got shape {shape}")
    axis = validate_axis("range_axis", range_axis, shape)

    arguments = zip(_GEOMETRY_NAMES, (wavelength, baseline, slant_range, incidence), strict=True)
    missing = [name for name, value in arguments if value is None]
    geometry = None
    if height_of_ambiguity is not None:
        if single_transmitter or range_spacing is not None or len(missing) < len(_GEOMETRY_NAMES):
            raise ValueError("pass height_of_ambiguity or the acquisition geometry, not both")
        scale = validate_nonzero("height_of_ambiguity", height_of_ambiguity, shape) / math.tau
    elif missing:
        raise ValueError(
            "heights require height_of_ambiguity, or wavelength, baseline, slant_range and "
            f"incidence; missing: {', '.join(missing)}"
        )
    else:
        path_count = 1 if single_transmitter else 2
        geometry = Geometry(
            wavenumber=path_count * math.tau / validate_length("wavelength", wavelength, shape),
            baseline=validate_nonzero("baseline", baseline, shape),
            slant_range=validate_length("slant_range", slant_range, shape),
            incidence=validate_incidence(incidence, shape),
        )
        if range_spacing is not None:
            spacing = validate_nonzero("range_spacing", range_spacing, ()).item()
            geometry = geometry.expand_to_swath(spacing, axis, shape)
        scale = geometry.height_per_radian
    radians -= _resolve_flat_earth_phase(flat_earth, geometry, axis, shape)
    np.copyto(radians, np.nan, where=np.isnan(scale))

    scaled, point_sets = ScaledPhase(radians, scale, labels), []
    if reference is not None:
        surface = np.broadcast_to(validate_quantity("reference", reference, shape), shape)
        is_valid = (surface > _MIN_ELEVATION) & (surface < _MAX_ELEVATION)
        if has_zero_fill(surface, is_valid, is_wrapped=False):
            is_valid &= surface != 0
        point_sets.append(scaled.sample_reference(np.where(is_valid, surface, np.nan)))
    has_tie_points = tie_points is not None and np.size(tie_points) > 0
    if tie_points is not None and has_tie_points:
        point_sets.append(scaled.validate_tie_points("tie_points", tie_points))
    if fit_ramp and not point_sets:
        raise ValueError("fit_ramp requires reference or tie_points")
    for points in point_sets:
        has_ramp = fit_ramp and points is point_sets[0]
        if scaled.is_inverted(points, has_ramp=has_ramp):
            option = Option("height_of_ambiguity" if geometry is None else "baseline")
            raise OptionValueError(
                t"phase and the known heights are anticorrelated: negate {option}"
            )
        if has_tie_points and points is point_sets[-1]:
            scaled.check_consistency(points, has_ramp=has_ramp)
        if has_ramp:
            scaled.phase[...] -= scaled.fit_ramp(points)
    heights = scaled.apply_tie_points(point_sets, keep)
    return inpaint_harmonic(np.atleast_2d(heights)).reshape(shape) if fill_holes else heights


def displacement(
    phase: Unwrapped | ArrayLike,
    wavelength: ArrayLike,
    *,
    incidence: ArrayLike | None = None,
    components: ArrayLike | None = None,
    reference_point: ArrayLike | None = None,
    keep: str = "tied",
    frame_axis: int | None = None,
) -> NDArray[np.float32]:
    """Convert the unwrapped phase of earlier x conj(later) to displacement toward the sensor.

    Parameters
    ----------
    phase : Unwrapped or array_like
        In radians, with the topographic phase already removed.
    wavelength : array_like
        The radar wavelength. The result has the same unit.
    incidence : array_like, optional
        In degrees. With it, the result is uplift, assuming that all motion is vertical.
    components, keep
        As for `height`.
    reference_point : array_like, optional
        The ``(row, column)`` of one or more stationary pixels. Without it, the displacement is
        known only up to a constant.
    frame_axis : int, optional
        An axis of frames that are referenced separately. By default, that of an `Unwrapped`.

    Examples
    --------
    >>> displacement([0, -2 * np.pi], wavelength=56).round().tolist()[1]
    28.0
    """
    validate_choice("keep", keep, KEEP_CHOICES)
    radians, labels = _validate_phase(phase, components)
    scale = -validate_length("wavelength", wavelength, radians.shape) / (2 * math.tau)
    if incidence is not None:
        scale = scale / np.cos(validate_incidence(incidence, radians.shape))
    np.copyto(radians, np.nan, where=np.isnan(scale))
    if frame_axis is None and isinstance(phase, Unwrapped):
        frame_axis = phase.parameters.get("frame_axis")
    if frame_axis is None:
        return _compute_displacement(ScaledPhase(radians, scale, labels), reference_point, keep)
    axis = validate_axis("frame_axis", frame_axis, radians.shape)
    stacks = (radians, np.broadcast_to(scale, radians.shape), labels)
    for frame in map(ScaledPhase, *(np.moveaxis(stack, axis, 0) for stack in stacks), strict=True):
        frame.phase[...] = _compute_displacement(frame, reference_point, keep)
    return radians


def _compute_displacement(frame: ScaledPhase, points: Any, keep: str) -> NDArray[np.float32]:
    if points is None:
        return frame.apply_tie_points([], keep)
    pixels = np.atleast_2d(np.asarray(points, np.float64))
    if pixels.shape[1:] != (frame.phase.ndim,):
        raise ValueError(f"reference_point needs {frame.phase.ndim} coordinates, got {points!r}")
    stationary = frame.validate_tie_points("reference_point", np.pad(pixels, [(0, 0), (0, 1)]))
    return frame.apply_tie_points([stationary], keep)


def _validate_phase(
    phase: Unwrapped | ArrayLike, components: ArrayLike | None
) -> tuple[NDArray[np.float32], NDArray[Any]]:
    """Return a copy of `phase` with NaN at missing pixels, and its component labels."""
    if isinstance(phase, Unwrapped):
        components = phase.components if components is None else components
        phase = phase.phase
    array = np.ma.asanyarray(to_array_like(phase))
    if array.dtype.kind not in "iuf":
        raise TypeError(f"phase must be unwrapped radians, got dtype {array.dtype}: see unwrap")
    if array.ndim == 0 or array.size == 0:
        raise ValueError(f"phase must be a non-empty array, got shape {array.shape}")
    radians = np.ma.filled(array.astype(np.float32), np.nan)
    radians[np.isinf(radians)] = np.nan
    if components is None:
        if has_zero_fill(radians, is_wrapped=False):
            radians[radians == 0] = np.nan
        return radians, np.ones(radians.shape, np.uint8)
    labels: NDArray[Any] = np.ma.filled(np.ma.asanyarray(components), 0)
    if labels.shape != radians.shape:
        raise ValueError(f"components has shape {labels.shape}, but phase has {radians.shape}")
    if labels.dtype.kind not in "iu" or labels.min() < 0 or labels.max().item() > labels.size:
        # Files store components as floats, or with a large no-data value.
        ranks = np.unique(labels, return_inverse=True)[1].reshape(labels.shape)
        labels = np.where(labels > 0, ranks + 1, 0)
    return radians, labels.astype(np.uint32, copy=False)


def _resolve_flat_earth_phase(
    flat_earth: Any, geometry: Geometry | None, axis: int, shape: tuple[int, ...]
) -> NDArray[Any] | float:
    if np.ndim(flat_earth) > 0:
        return validate_quantity("flat_earth", flat_earth, shape)
    if not validate_bool("flat_earth", flat_earth):
        return 0.0
    if geometry is None:
        raise OptionValueError(
            t"{Option('flat_earth', True)} requires the acquisition geometry: with a height of "
            t"ambiguity, pass the flat-Earth phase or use {Option('fit_ramp')}"
        )
    return geometry.compute_flat_earth_phase(axis, shape)
