"""The Dask scheduler of a blockwise job: local threads, or a cluster that the user runs.

Local work needs no processes, since the engine releases the GIL. It therefore opens no socket
that other users of the machine could send tasks to.
"""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import dask
from dask.base import get_scheduler
from dask.threaded import ContextAwareThreadPoolExecutor
from dask.utils import parse_bytes

from napari_sna._utils.errors import Option, OptionMemoryError, OptionValueError
from napari_sna._utils.memory import get_available_memory
from napari_sna._utils.optional import import_optional
from napari_sna._utils.validation import resolve_thread_count, validate_integer

# The memory use of stitching and of each worker at the default block size, with a safety margin.
_STITCHING_BYTES, _WORKER_BYTES = 800 * 10**6, 700 * 10**6
_SCHEDULER_LOCK = threading.Lock()  # The active Dask scheduler is global to the process.


@contextmanager
def activate_scheduler(
    address: str | None, workers: int | None, memory_limit: int | None, threads: int | None
) -> Iterator[None]:
    """Run Dask tasks on the cluster at `address`, or else on local threads.

    An already active client is used if `address`, `workers` and `memory_limit` are all None.
    """
    with _SCHEDULER_LOCK:
        has_client = hasattr(getattr(get_scheduler(), "__self__", None), "scheduler_info")
        context: AbstractContextManager[None]
        if address is not None or (has_client and workers is None and memory_limit is None):
            context = _use_cluster(address)
        else:
            context = _use_threads(resolve_worker_count(workers, memory_limit, threads))
        with context:
            yield


@contextmanager
def _use_threads(count: int) -> Iterator[None]:
    # On exit, the pool waits for the running blocks, so that none writes after the job has ended.
    with (
        ContextAwareThreadPoolExecutor(count) as pool,
        dask.config.set(scheduler="threads", pool=pool),
    ):
        yield


@contextmanager
def _use_cluster(address: str | None) -> Iterator[None]:
    distributed = import_optional("distributed", "dask", "a Dask cluster")
    try:
        client = nullcontext() if address is None else distributed.Client(address)
    except (OSError, ValueError) as error:
        raise OSError(f"cannot connect to a scheduler at {address}: {error}") from error
    try:
        with client:
            yield
    except distributed.KilledWorker as error:
        raise OptionMemoryError(
            t"every worker that ran one of the blocks died, probably out of memory: give the "
            t"workers more memory, or reduce {Option('block_size')}"
        ) from error


def resolve_worker_count(workers: int | None, memory_limit: int | None, threads: int | None) -> int:
    """Return the number of blocks to process at once. Raise MemoryError if they cannot fit."""
    total_bytes = get_available_memory() if memory_limit is None else memory_limit
    worker_budget = total_bytes - _STITCHING_BYTES
    if workers is None:
        count = max(min(resolve_thread_count(threads), worker_budget // _WORKER_BYTES), 1)
    else:
        count = validate_integer("workers", workers, minimum=1)
    # The margin is generous, so a job without options still tries one worker.
    if worker_budget < count * _WORKER_BYTES and (workers, memory_limit) != (None, None):
        raise MemoryError(
            f"blockwise processing with {count} worker{'s' * (count > 1)} needs "
            f"{(_STITCHING_BYTES + count * _WORKER_BYTES) / 1e9:.1f} GB of memory, but "
            f"{total_bytes / 1e9:.1f} GB is {'available' if memory_limit is None else 'allowed'}"
        )
    return count


def parse_byte_size(memory: int | str) -> int:
    try:
        return int(parse_bytes(memory))
    except ValueError:
        message = t"{Option('memory')} must be a size such as 4GB, got {memory!r}"
        raise OptionValueError(message) from None
