"""Progress callbacks."""

from collections.abc import Callable

Progress = Callable[[float], object]


def validate_progress(progress: Progress | None) -> Progress | None:
    """Return `progress` if it is None or callable."""
    if progress is not None and not callable(progress):
        raise TypeError(f"progress must be a function of the fraction done, got {progress!r}")
    return progress


def scale_progress(progress: Progress | None, start: float, stop: float) -> Progress | None:
    """Return a callback that maps a fraction in [0, 1] to [start, stop] and calls `progress`."""
    if progress is None:
        return None
    return lambda fraction: progress(start + (stop - start) * fraction if fraction < 1 else stop)
