"""Detection of an offset that would leave too few bits of float32 for an image's contrast."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# If the spread is below this fraction of the magnitude, float32 has under 14 bits for it.
_MIN_RELATIVE_SPREAD = 2**-10
_MAX_SCALED_VALUE = 2**30  # Sums of its squares are finite in float32.
_SAMPLE_SIZE = 48
# The multiples of the golden ratio are spread evenly, and have no period.
_SAMPLE_FRACTIONS = np.arange(_SAMPLE_SIZE) * ((math.sqrt(5) - 1) / 2) % 1


class LargeOffset(NamedTuple):
    """A value to subtract before converting to float32, and the scale of what remains."""

    origin: Any  # a number, or a tuple with one for each channel; integers stay exact
    scale: float

    def subtract(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return the signed differences from `origin`."""
        dtype = values.dtype.newbyteorder("=") if values.dtype.kind == "f" else np.int64
        origin = np.array(self.origin, values.dtype)
        return np.asarray(np.subtract(values, origin, dtype=dtype, casting="unsafe"))


def find_large_offset(
    values: NDArray[Any], mask: NDArray[np.bool_] | None, low: Any, high: Any
) -> LargeOffset | None:
    """Return the offset of (z, y, x, channel) `values` in the range [low, high], if it is large."""
    low, high = low.item(), high.item()
    if low == high:
        return None
    if high - low < _MIN_RELATIVE_SPREAD * max(-low, high):
        return LargeOffset(low, float(high - low))
    if values.itemsize <= 2:
        return None
    # The range hides an offset that differs between channels, or that a few pixels lack.
    indices = (_SAMPLE_FRACTIONS * math.prod(values.shape[:3])).astype(np.intp)
    pixels = np.unravel_index(indices, values.shape[:3])
    sample = values[pixels] if mask is None else values[pixels][mask[pixels]]
    if not len(sample):
        return None
    medians, spreads = zip(*map(_compute_median_and_spread, sample.T.tolist()), strict=True)
    if not 0 < max(spreads) < _MIN_RELATIVE_SPREAD * max(map(abs, medians)):
        return None
    return LargeOffset(medians, float(max(*spreads, (high / 2 - low / 2) / _MAX_SCALED_VALUE)))


def _compute_median_and_spread(values: list[Any]) -> tuple[Any, Any]:
    """Use the distinct values, so that a constant area does not count."""
    distinct = sorted(set(values))
    median = distinct[middle := len(distinct) // 2]
    return median, sorted([abs(value - median) for value in distinct])[middle]
