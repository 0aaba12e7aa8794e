"""Estimates of required and available memory, to raise MemoryError before the system runs out."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from string.templatelib import Template

from napari_sna._utils.errors import Advice, Option, OptionMemoryError
from napari_sna._utils.progress import Progress

# The peak bytes per pixel that a call adds: a constant, and terms for each edge of a pixel and for
# each channel. Fitted to photographs and typical interferograms, for each model or method.
_PEAK_BYTES_PER_PIXEL: dict[str, dict[str, tuple[float, float, float]]] = {
    "segment": {
        "appearance": (26, 3.4, 0),
        "edge": (8, 31, 3),
        "mean": (45, 7, 6.5),
        "mixed": (5, 33, 6),
        "histogram": (85, 9, 0),
        "pooled": (38, 4, 4.8),
    },
    "unwrap": {"auto": (24, 5, 0), "potts": (40, 10, 0)},
}
# The peak depends on the data. Noise, a small beta or a scattered mask take up to this multiple.
_MAX_PEAK_FACTOR = 6
# A running call stops if under this fraction of the initial memory remains, up to this size.
_RESERVE_FRACTION, _MAX_RESERVE_BYTES = 0.05, 2**28
_RESULT_BYTES_PER_PIXEL = {"segment": 4, "unwrap": 16}
# Smaller sizes are not checked, because querying the system takes longer than the call itself.
_MAX_UNCHECKED_BYTES = 2**26
_CGROUP_LIMIT_PATH = Path("/sys/fs/cgroup/memory.max")
_CGROUP_MEMBERSHIP_PATH = Path("/proc/self/cgroup")
_MEMORY_LIMIT: ContextVar[int | None] = ContextVar("memory_limit", default=None)
_BLOCKWISE_ADVICE = Advice(
    for_arrays="pass a Dask or Zarr array, or a block_size,",
    for_files=t"pass {Option('memory')} to sna segment or sna unwrap",
)


@contextmanager
def limit_memory(size: int | None) -> Iterator[None]:
    """Limit `get_available_memory` to `size` bytes minus what this process tree already uses."""
    with _MEMORY_LIMIT.set(size):
        yield


def get_available_memory() -> int:
    """Return the number of bytes that this process can still allocate, including swap."""
    import psutil  # Imported locally, because it would be a third of the package's import time.

    def get_private_bytes(process: psutil.Process) -> int:
        usage = process.memory_info()
        return int(usage.rss - getattr(usage, "shared", 0))

    current = psutil.Process()
    limits = [psutil.virtual_memory().available + psutil.swap_memory().free]
    for path in _list_cgroup_limit_paths():
        with suppress(OSError, ValueError):  # The file is missing, or contains "max".
            limits.append(int(path.read_text()) - get_private_bytes(current))
    if hasattr(current, "rlimit") and (address_space := current.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        limits.append(address_space - current.memory_info().vms)
    if (remaining := _MEMORY_LIMIT.get()) is not None:
        for process in (current, *current.children(recursive=True)):
            with suppress(psutil.Error):  # The child has just exited.
                remaining -= get_private_bytes(process)
        limits.append(remaining)
    return max(int(min(limits)), 0)


def _list_cgroup_limit_paths() -> list[Path]:
    """Return the limit files of this process's cgroup, such as a Slurm job's, and its ancestors."""
    paths = [_CGROUP_LIMIT_PATH]
    with suppress(OSError):
        for line in _CGROUP_MEMBERSHIP_PATH.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if controllers in ("", "memory"):  # cgroup v2 and v1
                root, group = _CGROUP_LIMIT_PATH.parent / controllers, Path(name.lstrip("/"))
                file_name = "memory.limit_in_bytes" if controllers else _CGROUP_LIMIT_PATH.name
                paths += [root / ancestor / file_name for ancestor in (group, *group.parents)]
    return paths


def estimate_memory(
    function: str,
    shape: tuple[int, ...],
    frame_axis: int | None = None,
    *,
    model: str | None = None,
    connectivity: int = 1,
    channel_count: int = 1,
) -> int:
    """Return the bytes that "segment" or "unwrap" allocates. `shape` excludes channels.

    `model` is the resolved model of `segment` or the method of `unwrap`, or None for the default.
    """
    frame_shape = [side for axis, side in enumerate(shape) if axis != frame_axis]
    axis_count = max(sum(side > 1 for side in frame_shape), 2)
    edge_count = sum(math.comb(axis_count, k + 1) * 2**k for k in range(min(connectivity, 3)))
    models = _PEAK_BYTES_PER_PIXEL[function]
    constant, per_edge, per_channel = models[model or next(iter(models))]
    frame_pixels = math.prod(frame_shape)
    other_frames = _RESULT_BYTES_PER_PIXEL[function] * max(math.prod(shape) - frame_pixels, 0)
    per_pixel: float = constant + per_edge * edge_count + per_channel * channel_count
    return round(per_pixel * frame_pixels) + other_frames


def check_available_memory(size: int, operation: str, remedy: str | Template) -> None:
    """Raise MemoryError, naming `operation` and `remedy`, unless `size` bytes are available."""
    if size > _MAX_UNCHECKED_BYTES and size > (available := get_available_memory()):
        raise OptionMemoryError(
            t"{operation} needs about {size / 1e9:.2f} GB of memory, but {available / 1e9:.2f} GB "
            t"is available: {remedy}"
        )


@contextmanager
def guard_memory(
    function: str, shape: tuple[int, ...], size: int, progress: Progress | None
) -> Iterator[Progress | None]:
    """Raise MemoryError if a call of an estimated `size` does not fit, before or while it runs.

    Yield the progress callback for the call. If the data could make it exceed the available memory,
    the callback stops it first, because Linux would kill the process instead.
    """
    if size <= _MAX_UNCHECKED_BYTES:
        yield progress
        return
    operation, available = (
        f"{function} on {math.prod(shape):,} pixels at once",
        get_available_memory(),
    )
    remedy = t'{_BLOCKWISE_ADVICE} to work block by block (pip install "napari-sna[dask]")'
    check_available_memory(size, operation, remedy)

    def check_reserve(fraction: float) -> None:
        reserve = min(_RESERVE_FRACTION * available, _MAX_RESERVE_BYTES)
        if fraction < 1 and get_available_memory() < reserve:
            raise MemoryError
        if progress is not None:
            progress(fraction)

    try:
        yield check_reserve if _MAX_PEAK_FACTOR * size > available else progress
    except OptionMemoryError:
        raise
    except MemoryError as error:
        raise OptionMemoryError(
            t"{operation} needs more than the {available / 1e9:.2f} GB of memory that is "
            t"available: {remedy}"
        ) from error
