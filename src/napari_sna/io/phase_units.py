"""Finding the scale and offset that convert stored real phase to radians."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from napari_sna._utils.errors import Option, OptionValueError
from napari_sna.io.raster import EncodedRaster

_MILLIRADIAN_PERIOD = 1000 * math.tau
_PERIODS_BY_UNIT = {
    **dict.fromkeys(["rad", "radian"], math.tau),
    **dict.fromkeys(["deg", "degree", "°"], 360.0),
    **dict.fromkeys(["mrad", "millirad", "milliradian"], _MILLIRADIAN_PERIOD),
    "cycle": 1.0,
}
_FREQUENCY_UNITS = ("hz", "rad/")  # In the form that `_normalize_unit` returns.
ARBITRARY_UNIT = "arbitrary"  # BIDS's term for phase in the units of the scanner.
# The periods of MRI phase that is centered on 0: Siemens with its DICOM rescaling, Philips and GE,
# and 12-bit and 16-bit integers.
_SCANNER_PERIODS = (8192.0, _MILLIRADIAN_PERIOD, 4096.0, 65536.0)
_SCANNER_LEVEL_COUNT = 4096  # Siemens and Philips store 12 bits.
_RANGE_TOLERANCE = 0.02  # Relative. Wrapped phase comes this close to both ends of its range.
_SAMPLE_COUNT = 4096
_MAX_RADIAN_STEP = 0.1  # Integer phase has more than 64 levels per cycle.


def rescale_to_radians(encoded: EncodedRaster, scale: float | None) -> EncodedRaster:
    """Return `encoded` with the scale and offset that give radians. `scale` is the option."""
    is_nifti = encoded.format_name == "NIfTI"
    if is_nifti and _has_stale_scale(encoded):
        encoded = replace(encoded, scale=1, offset=0)
    if scale is not None:
        return _multiply(encoded, _interpret_scale_option(encoded, scale))
    unit, dtype = _normalize_unit(encoded.value_unit), encoded.raster.data.dtype
    if unit in _FREQUENCY_UNITS:
        raise OptionValueError(
            t"the values are in {encoded.value_unit}, so they are a field map and not phase. To "
            t"unwrap it, pass the radians per unit as {Option('scale')}"
        )
    # The values take precedence, because a sidecar often declares radians for any phase.
    if is_nifti and (coding := _detect_scanner_coding(encoded, unit)):
        period, center = coding
        return _multiply(replace(encoded, offset=encoded.offset - center), math.tau / period)
    factor = math.tau / _PERIODS_BY_UNIT.get(unit, math.tau)
    if dtype.kind in "biu" and factor == 1 and abs(encoded.scale) > _MAX_RADIAN_STEP:
        coding_text = "without a scale" if encoded.scale == 1 else f"in steps of {encoded.scale:g}"
        step_name = "integer step" if encoded.scale == 1 else "unit of the scaled values"
        raise OptionValueError(
            t"the phase is stored as {dtype.name} {coding_text}: pass the radians per {step_name} "
            t"as {Option('scale')}, such as 2pi/256 for uint8"
        )
    return _multiply(encoded, factor)


def _normalize_unit(unit: str) -> str:
    return unit.strip().lower().removesuffix("s")


def _multiply(encoded: EncodedRaster, factor: float) -> EncodedRaster:
    return replace(encoded, scale=encoded.scale * factor, offset=encoded.offset * factor)


def _is_close(value: float, expected: float) -> bool:
    return math.isclose(value, expected, rel_tol=_RANGE_TOLERANCE)


def _compute_stored_range(encoded: EncodedRaster) -> tuple[float, float]:
    data: Any = encoded.raster.data
    if isinstance(data, np.ndarray) and encoded.nodata is None:
        return float(np.fmin.reduce(data, axis=None)), float(np.fmax.reduce(data, axis=None))
    is_valid = np.isfinite(data) & (data != encoded.nodata)
    return (
        float(np.where(is_valid, data, np.inf).min()),
        float(np.where(is_valid, data, -np.inf).max()),
    )


def _has_stale_scale(encoded: EncodedRaster) -> bool:
    """Return whether floats already span 2π, so the slope is left over from integer data."""
    if encoded.raster.data.dtype.kind != "f" or encoded.scale == 1:
        return False
    low, high = _compute_stored_range(encoded)
    return _is_close(high - low, math.tau)


def _find_header_period(encoded: EncodedRaster) -> float | None:
    """Return the period if the scale and offset map 12 bits to a range that is centered on 0."""
    period = -2 * encoded.offset
    is_centered = math.isclose(encoded.scale * _SCANNER_LEVEL_COUNT, period, rel_tol=1e-3)
    return period if is_centered else None


def _detect_scanner_coding(encoded: EncodedRaster, unit: str) -> tuple[float, float] | None:
    """Return the period and center of the scaled values, if they are in an MRI scanner's units."""
    if not (span := _find_header_period(encoded)):
        data = encoded.raster.data
        sample = data.flat[:: data.size // _SAMPLE_COUNT | 1] * encoded.scale + encoded.offset
        if 0 < np.fmax.reduce(np.abs(sample)) <= math.tau:  # Radians need no pass over all values.
            return None
        low, high = (x * encoded.scale + encoded.offset for x in _compute_stored_range(encoded))
        span = high - low
        if not _is_close(-low, high):
            # A magnitude image also has this range, so the file must be marked as phase.
            is_unsigned = low >= 0 and high < _SCANNER_LEVEL_COUNT and unit == ARBITRARY_UNIT
            if is_unsigned and _is_close(span, _SCANNER_LEVEL_COUNT):
                return _SCANNER_LEVEL_COUNT, _SCANNER_LEVEL_COUNT / 2
            return None
    return next(((period, 0.0) for period in _SCANNER_PERIODS if _is_close(span, period)), None)


def _interpret_scale_option(encoded: EncodedRaster, scale: float) -> float:
    """Return the factor for the file's scaled values, given `scale` for them or the stored ones.

    Of the two interpretations, at most one makes wrapped phase span exactly one cycle.
    """
    if encoded.scale == 1:
        return scale
    if _find_header_period(encoded):
        stored_span = float(_SCANNER_LEVEL_COUNT)
    else:
        low, high = _compute_stored_range(encoded)
        stored_span = high - low
    return scale / encoded.scale if _is_close(abs(scale) * stored_span, math.tau) else scale
