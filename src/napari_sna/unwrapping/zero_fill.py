"""Detection of 0 as the no-data value of a real raster, such as phase outside the swath.

Zeros are fill if they are far more frequent than any other value, and the data do not continue into
them. Both conditions are needed: quantized phase has many zeros, and so has a simulated object on a
flat background.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MIN_ZERO_COUNT = 8
# Fill is at least this many times as frequent as the most frequent other value.
_MIN_FREQUENCY_RATIO = 3
# For adjacent values (0, a, b), a / (b - a) is 1 at the foot of a ramp, less on a smooth onset, and
# at most 1 + sqrt(2) at the rim of a sphere. A ratio outside [0, this] is a discontinuity.
_MAX_ONSET_RATIO = 2.5
# About 75% of the border of noise is discontinuous, and 50% or more of the border of fringes.
_MIN_DISCONTINUOUS_FRACTION = 1 / 3
_SAMPLE_SIZE = 2**16


@dataclass(frozen=True)
class ZeroStatistics:
    """Pixel counts, which can be summed over the blocks of an image."""

    zero_count: int = 0
    mode_count: int = 0  # of the most frequent other value
    border_count: int = 0
    discontinuous_count: int = 0

    def __add__(self, other: ZeroStatistics) -> ZeroStatistics:
        return ZeroStatistics(*(count + vars(other)[name] for name, count in vars(self).items()))

    @property
    def is_fill(self) -> bool:
        return (
            self.zero_count >= max(_MIN_ZERO_COUNT, _MIN_FREQUENCY_RATIO * self.mode_count)
            and self.discontinuous_count > _MIN_DISCONTINUOUS_FRACTION * self.border_count
        )


def measure_zeros(values: NDArray[Any], *, is_wrapped: bool) -> ZeroStatistics:
    """Return the statistics of the zeros of `values`, which has NaN at missing pixels."""
    is_zero = values == 0
    is_data = np.isfinite(values) & ~is_zero
    border_count = discontinuous_count = 0
    for axis in range(values.ndim):
        for direction in (1, -1):
            lines, zeros, data = (
                np.moveaxis(array, axis, 0)[::direction] for array in (values, is_zero, is_data)
            )
            is_border = zeros[:-2] & data[1:-1] & data[2:]
            first, second = (lines[1:-1][is_border], lines[2:][is_border])
            steps = np.array([first, second - first], np.float64)
            if is_wrapped:
                steps -= math.tau * np.rint(steps / math.tau)
            # Equal values are a plateau, whose step from 0 is part of a piecewise constant image.
            numerators, denominators = steps[:, steps[1] != 0]
            ratios = numerators / denominators
            border_count += len(steps[0])
            discontinuous_count += int(np.sum((ratios < 0) | (ratios > _MAX_ONSET_RATIO)))
    stride = values.size // _SAMPLE_SIZE | 1
    sample = values.ravel()[::stride][is_data.ravel()[::stride]]
    mode_count = stride * int(np.unique_counts(sample).counts.max(initial=0))
    zero_count = int(np.count_nonzero(is_zero))
    return ZeroStatistics(zero_count, mode_count, border_count, discontinuous_count)


def has_zero_fill(
    values: NDArray[Any], mask: NDArray[np.bool_] | None = None, *, is_wrapped: bool
) -> bool:
    """Return whether the zeros of `values` inside `mask` are a no-data value."""
    if values.size - np.count_nonzero(values) < _MIN_ZERO_COUNT:
        return False
    valid_values = values if mask is None else np.where(mask, values, np.nan)
    return measure_zeros(valid_values, is_wrapped=is_wrapped).is_fill
