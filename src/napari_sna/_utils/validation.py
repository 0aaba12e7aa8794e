"""Validation of scalar arguments and schedules. `name` is the parameter's name in messages."""

import math
import operator
import os
from collections.abc import Collection, Sequence
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Schedule = float | Sequence[float] | NDArray[Any] | Literal["auto"]

# More threads only contend for memory bandwidth, and a typo must not start a million of them.
MAX_THREADS = 256


def validate_integer(name: str, value: Any, minimum: int | None = None) -> int:
    """Return `value` as an int. Reject floats, booleans and values below `minimum`."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    number = operator.index(value)
    if minimum is not None and number < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {number}")
    return number


def validate_positive(name: str, value: Any) -> float:
    """Return `value` as a positive, finite float."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    if not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be positive and finite, got {value}")
    return float(value)


def validate_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return `value` if it is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")
    return value


def resolve_thread_count(threads: int | None) -> int:
    """Return the number of threads to run. None means one for each CPU this process may use."""
    if threads is None:
        threads = os.process_cpu_count() or 1
    return min(validate_integer("threads", threads, minimum=1), MAX_THREADS)


def validate_seed(seed: int) -> int:
    """Return `seed` as an int that fits the engine's uint64."""
    number = validate_integer("seed", seed, minimum=0)
    if number >= 2**64:
        raise ValueError(f"seed must be below 2**64, got {number}")
    return number


def validate_bool(name: str, value: Any) -> bool:
    """Return `value` as a bool. Reject other truthy values, such as the string "no"."""
    if not isinstance(value, Real | np.bool_) or value not in (True, False):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def is_auto(value: Any) -> bool:
    """Return whether `value` is "auto". Unlike ``==``, this is safe for arrays."""
    return isinstance(value, str) and value == "auto"


def validate_schedule(name: str, values: Schedule, *, increasing: bool) -> tuple[float, ...]:
    """Return a monotonic sequence of non-negative floats, which is empty for "auto"."""
    if is_auto(values):
        return ()
    schedule, order = np.atleast_1d(values), "non-decreasing" if increasing else "non-increasing"
    if schedule.dtype.kind not in "iuf" or schedule.ndim > 1 or schedule.size == 0:
        raise ValueError(f"{name} must be 'auto', a number or a {order} sequence, got {values!r}")
    if not (np.isfinite(schedule) & (schedule >= 0)).all():
        raise ValueError(f"{name} must be finite and not negative, got {values}")
    if (np.diff(schedule.astype(float)) * (1 if increasing else -1) < 0).any():
        raise ValueError(f"{name} must be {order}, got {values}")
    return tuple(schedule.astype(float).tolist())
