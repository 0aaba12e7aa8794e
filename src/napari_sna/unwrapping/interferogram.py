"""Validation of phase, coherence, weights and mask, including their units.

The engine skips non-finite pixels, so arrays that it can read are passed without a copy. Values
are inspected individually only if their range is unusual.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_sna._utils.arrays import (
    ValidMask,
    intersect_masks,
    load_array,
    to_array_like,
    to_bool_mask,
)
from napari_sna._utils.errors import Advice, Option, OptionValueError
from napari_sna.inputs.image import MAX_PIXELS
from napari_sna.unwrapping.zero_fill import has_zero_fill

# Resampled phase spans slightly more than one cycle.
_MAX_WRAPPED_SPAN = 1.05 * math.tau
# A difference between neighbors of this fraction of the value range is a wrap, ...
_WRAP_FRACTION = 0.8
# ... unless the range is so small that a jump of integer cycles could be that fraction of it.
_MIN_NON_RADIAN_SPAN = 3 * math.tau
# Units that are recognized by their value range, with the conversion to radians.
_NORMALIZED_UNITS = {
    (0.0, 1.0): "in cycles: multiply it by 2 * np.pi",
    (-0.5, 0.5): "in cycles: multiply it by 2 * np.pi",
    (-1.0, 1.0): "in units of pi: multiply it by np.pi",
}
# Fewer distinct values than this can span such a range by chance.
_MIN_DISTINCT_VALUES = 32
# No-data values, such as -999, -9999 and -3.4e38, have at least this magnitude.
_MIN_NODATA_MAGNITUDE = 999
# Resampling and filtering move coherence at most this far outside [0, 1].
_COHERENCE_TOLERANCE = 0.5
# With fewer distinct codes of coherence, a gap below the largest code is no evidence of fill.
_MIN_DISTINCT_CODES = 16
# Between this magnitude and its reciprocal, the square of a value is a normal float32.
_MAX_SAFE_MAGNITUDE = 1e15

_DEGREES_ADVICE = Advice("convert it with np.radians", t"pass {Option('scale', 'pi/180')}")
_PERIOD_ADVICE = Advice("multiply it by 2 * np.pi / N", t"pass {Option('scale', '2pi/N')}")
_INTEGER_ADVICE = t"{_PERIOD_ADVICE}, where N is the number of codes per cycle, such as 256 or 4096"
_RADIANS_ADVICE = Advice("pass np.exp(1j * igram)", t"save it as complex values")


@dataclass(frozen=True)
class Interferogram:
    """Validated C-ordered (z, y, x) arrays. They may be the caller's, so must not be modified."""

    values: NDArray[Any]  # complex64, or float32 radians
    coherence: NDArray[np.float32] | None
    weights: NDArray[np.float32] | None
    mask: ValidMask
    shape: tuple[int, ...]  # of the input, with 1 to 3 axes

    def compute_phase(self) -> NDArray[np.float32]:
        """Return a new array of radians with `shape`, and NaN at missing and masked pixels."""
        phase = np.angle(self.values) if self.values.dtype.kind == "c" else self.values
        return np.where(has_phase(self.values, self.mask), phase, np.nan).reshape(self.shape)


def validate_interferogram(
    igram: ArrayLike,
    corr: ArrayLike | None = None,
    *,
    mask: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    is_block: bool = False,
) -> Interferogram:
    """Validate the arrays of `unwrap`.

    If `is_block`, the unit of `corr` and zero fill are left to the caller, who has the full image.
    """
    maps = {"corr": corr, "mask": mask, "weights": weights}
    sources = {"igram": to_array_like(igram)}
    sources |= {name: to_array_like(array) for name, array in maps.items() if array is not None}
    shape = validate_shapes(sources)
    if math.prod(shape) > MAX_PIXELS:
        raise ValueError(
            f"igram has {math.prod(shape):,} pixels, but the limit in memory is 2**30: "
            "unwrap accepts more in a Dask or Zarr array"
        )
    arrays = {name: _load_volume(name, source) for name, source in sources.items()}
    valid = to_bool_mask(arrays.pop("mask")) if mask is not None else None
    for name, array in arrays.items():
        if np.ma.is_masked(array):
            valid = intersect_masks(valid, ~np.ma.getmaskarray(array))
        arrays[name] = np.asarray(array)
    values, coherence = _validate_phase(arrays["igram"], valid), arrays.get("corr")
    if not is_block and values.dtype.kind == "f" and has_zero_fill(values, valid, is_wrapped=True):
        valid = intersect_masks(valid, values != 0)
    if coherence is not None:
        coherence = _convert(np.abs(coherence) if coherence.dtype.kind == "c" else coherence)
        if not is_block and _exceeds_unit_range(coherence):
            coherence = _copy_valid(coherence, has_phase(values, valid))
            coherence /= infer_coherence_unit(summarize_coherence(coherence), arrays["corr"].dtype)
    return Interferogram(
        values=values,
        coherence=coherence,
        weights=None if weights is None else _validate_weights(arrays["weights"], values, valid),
        mask=None if valid is None else np.ascontiguousarray(valid),
        shape=shape,
    )


def validate_shapes(arrays: dict[str, Any]) -> tuple[int, ...]:
    """Return the shape of ``arrays["igram"]``, if it is supported and all `arrays` have it."""
    shape = tuple(map(int, arrays["igram"].shape))
    if 0 in shape:
        raise ValueError(f"igram is empty: it has shape {shape}")
    if not 1 <= len(shape) <= 3:
        hint = t": set {Option('frame_axis')} to an axis of independent frames" if shape else ""
        raise OptionValueError(t"igram must have 1 to 3 axes, got shape {shape}{hint}")
    for name, array in arrays.items():
        if tuple(array.shape) != shape:
            raise ValueError(f"{name} has shape {tuple(array.shape)}, but igram has {shape}")
    return shape


def has_phase(values: NDArray[Any], mask: ValidMask) -> NDArray[np.bool_]:
    """Return where `values` is inside `mask`, finite and not complex zero."""
    valid = intersect_masks(mask, np.isfinite(values))
    return valid & (values != 0) if values.dtype.kind == "c" else valid


def summarize_coherence(coherence: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the values that determine the unit: all distinct codes, or else the range."""
    low, high = _compute_range(coherence)
    if not (low >= 0 and high <= 65_535 and _is_integral(coherence)):
        # 0.5 keeps the summary non-integral.
        return np.array([] if math.isnan(low) else [low, 0.5, high], np.float32)
    is_present = np.zeros(65_536, bool)
    is_present[np.fmax(coherence, 0).astype(np.uint16)] = True
    return np.flatnonzero(is_present).astype(np.float32)


def infer_coherence_unit(values: NDArray[np.float32], stored_dtype: np.dtype[Any]) -> int:
    """Return the value that encodes a coherence of 1, from those of `summarize_coherence`."""
    if len(values) == 0 or not _exceeds_unit_range(values):
        return 1
    low, high = _compute_range(values)
    below_fill = np.unique(values[~np.isin(values, (255, 65_535))])
    # The largest code is a no-data value if many other codes are all far below it.
    top = below_fill[-1] if len(below_fill) >= _MIN_DISTINCT_CODES else high
    if low >= 0 and high <= 65_535 and _is_integral(values):
        # Lower maxima could be percent or ten-thousandths, and int16 could be scaled to 32,767.
        if top > 100 and high <= 255:
            return 255
        if top > 10_000 * (1 + _COHERENCE_TOLERANCE) and stored_dtype != np.int16:
            return 65_535
    advice = "if it is in percent, divide it by 100; otherwise " if low >= 0 and top <= 100 else ""
    raise OptionValueError(
        t"corr must be coherence in 0-1, or span the codes 0-255 or 0-65535, got {low:g} to "
        t"{high:g}: {advice}rescale it, set its no-data value to NaN, or pass an amplitude as "
        t"{Option('weights')}"
    )


def _load_volume(name: str, source: Any) -> NDArray[Any]:
    # snaphu-py's datasets need only support slicing.
    array = load_array(source if hasattr(source, "__array__") else source[0 : source.shape[0]])
    if array.dtype.kind not in ("biufc" if name in ("igram", "corr") else "biuf"):
        raise TypeError(f"{name} has the unsupported dtype {array.dtype}")
    return array[(None,) * (3 - array.ndim)]


def _convert(values: NDArray[Any], dtype: type = np.float32) -> NDArray[Any]:
    with np.errstate(over="ignore"):
        return np.require(values, dtype, ["C_CONTIGUOUS", "ALIGNED"])


def _compute_range(values: NDArray[Any]) -> tuple[float, float]:
    """Return the minimum and maximum, ignoring NaN unless all values are NaN."""
    return float(np.fmin.reduce(values, axis=None)), float(np.fmax.reduce(values, axis=None))


def _exceeds_unit_range(coherence: NDArray[np.float32]) -> bool:
    low, high = _compute_range(coherence)
    return low < -_COHERENCE_TOLERANCE or high > 1 + _COHERENCE_TOLERANCE


def _is_integral(values: NDArray[np.float32]) -> bool:
    return np.array_equal(values, np.rint(values), equal_nan=True)


def _copy_valid(values: NDArray[Any], valid: NDArray[np.bool_]) -> NDArray[Any]:
    """Return a copy with NaN at invalid and infinite pixels, whose values are arbitrary."""
    return np.where(valid & np.isfinite(values), values, np.float32(np.nan))


def _rescale_for_float32(values: NDArray[Any], mask: ValidMask) -> NDArray[Any]:
    """Divide floats of arbitrary scale by their peak, if float32 cannot represent them."""
    if values.real.dtype.kind != "f" or values.real.dtype.itemsize <= 4:
        return values
    peak = np.abs(values).max(initial=0, where=has_phase(values, mask))
    if peak == 0 or 1 / _MAX_SAFE_MAGNITUDE < peak < _MAX_SAFE_MAGNITUDE:
        return values
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(values / peak)


def _validate_weights(weights: NDArray[Any], igram: NDArray[Any], mask: ValidMask) -> NDArray[Any]:
    converted = _convert(_rescale_for_float32(weights, mask))
    if _compute_range(converted)[0] < 0:
        converted = _copy_valid(converted, has_phase(igram, mask))
        if _compute_range(converted)[0] < 0:
            raise ValueError(f"weights must not be negative, got {np.nanmin(weights):g}")
    return converted


def _validate_phase(values: NDArray[Any], mask: ValidMask) -> NDArray[Any]:
    if values.dtype.kind == "c":
        return _convert(_rescale_for_float32(values, mask), np.complex64)
    if values.dtype.kind != "f":
        raise OptionValueError(
            t"igram has {values.dtype.name} values from {values.min()} to {values.max()}, and the "
            t"scale of integer-coded phase is unknown: to get radians, {_INTEGER_ADVICE}"
        )
    radians = _convert(values)
    low, high = _compute_range(radians)
    if high - low > _MAX_WRAPPED_SPAN or _find_normalized_unit(low, high) or math.isinf(low):
        _check_radians(_copy_valid(radians, has_phase(radians, mask)))
    return radians


def _find_normalized_unit(low: float, high: float) -> str | None:
    for (start, stop), unit in _NORMALIZED_UNITS.items():
        if max(abs(low - start), abs(high - stop)) < 0.02 * (stop - start):
            return unit
    return None


def _check_radians(phase: NDArray[np.float32]) -> None:
    """Reject no-data values and periods other than 2 pi, but accept partly unwrapped radians."""
    low, high = _compute_range(phase)
    span, unit = high - low, _find_normalized_unit(low, high)
    if unit is None and not span > _MIN_NON_RADIAN_SPAN:
        return
    for extreme in (end for end in (low, high) if abs(end) >= _MIN_NODATA_MAGNITUDE):
        remaining_range = _compute_range(_copy_valid(phase, phase != extreme))
        if not max(map(abs, remaining_range)) > abs(extreme) / 2:
            raise ValueError(
                f"igram contains {extreme:g}, which looks like a no-data value: "
                "set those pixels to NaN, or exclude them with mask"
            )
    if unit is None:
        phase[phase == 0] = np.nan  # 0 is a common fill value of unwrapped phase, and not a wrap.
    if not _has_non_radian_jumps(phase, _WRAP_FRACTION * span):
        return
    if unit is not None and len(np.unique(phase)) < _MIN_DISTINCT_VALUES:
        return
    if 300 < span <= 361:
        advice = t"in degrees: {_DEGREES_ADVICE}"
    elif _is_integral(phase):
        advice = t"integer-coded: {_INTEGER_ADVICE}"
    else:
        advice = t"in degrees or other units: {_PERIOD_ADVICE}, where N is the length of one cycle"
    raise OptionValueError(
        t"igram ranges from {low:g} to {high:g} with jumps that are inconsistent with radians, so "
        t"it seems to be {unit or advice}. If it is in radians, {_RADIANS_ADVICE}"
    )


def _has_non_radian_jumps(phase: NDArray[np.float32], wrap_threshold: float) -> bool:
    """Whether any neighbors differ by more than `wrap_threshold`, or half by more than pi."""
    steep_count = step_count = 0
    for axis in range(phase.ndim):
        steps = np.abs(np.diff(phase, axis=axis))
        if (steps > wrap_threshold).any():
            return True
        # A jump of integer cycles between unwrapped components does not count as steep.
        steep_count += int(np.count_nonzero(np.cos(steps[steps > math.pi]) < 0.9))
        step_count += int(np.count_nonzero(steps >= 0))
    return 2 * steep_count >= max(step_count, 1)
