"""Running one task for each file of a batch. A failure in one does not stop the others."""

import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent import futures
from functools import partial
from typing import NamedTuple

from napari_sna._utils.progress import Progress

# Any other exception is a defect, whose traceback is kept as a note.
INPUT_ERRORS = (OSError, ValueError, TypeError, MemoryError, ModuleNotFoundError)
_PROGRESS_INTERVAL_SECONDS = 0.05


class Task[Result](NamedTuple):
    """``run(threads, progress)``, and whether it may run concurrently with other tasks."""

    run: Callable[[int, Progress], Result]
    is_concurrent: bool


def run_tasks[Result](
    loaders: Sequence[Callable[[], Task[Result]]],
    threads: int,
    max_workers: int,
    progress: Progress | None,
) -> Generator[Result | Exception]:
    """Yield the result or the exception of each task, in order.

    The loaders and `progress` run on the calling thread. At most one loaded task waits for a
    worker, so memory does not grow with the number of tasks. An exception from `progress`, or
    closing the iterator, cancels the running tasks.
    """
    task_threads = -(-threads // max(min(max_workers, len(loaders)), 1))
    worker_count, state = threads // task_threads, _BatchProgress(len(loaders), progress)
    pending = deque[futures.Future[Result | Exception]]()

    def wait_for_tasks(max_unfinished: int) -> Iterator[Result | Exception]:
        while True:
            while pending and pending[0].done():
                yield pending.popleft().result()
            state.report()
            unfinished = [future for future in pending if not future.done()]
            if len(unfinished) <= max_unfinished and not (pending and pending[0].done()):
                return
            futures.wait(unfinished, _PROGRESS_INTERVAL_SECONDS, futures.FIRST_COMPLETED)

    def run_task(task: Task[Result], index: int, is_inline: bool) -> Result | Exception:
        update = partial(state.update, index, should_report=is_inline)
        outcome = _capture_error(partial(task.run, threads if is_inline else task_threads, update))
        update(1)
        return outcome

    pool = futures.ThreadPoolExecutor(worker_count)
    try:
        for index, load in enumerate(loaders):
            task = _capture_error(load)
            if isinstance(task, Exception):
                pending.append(futures.Future())
                pending[-1].set_result(task)
                state.update(index, 1)
            elif task.is_concurrent and worker_count > 1:
                pending.append(pool.submit(run_task, task, index, False))
            else:  # On the calling thread, SIGINT also interrupts a read or write.
                yield from wait_for_tasks(0)
                yield run_task(task, index, True)
            del task
            yield from wait_for_tasks(worker_count)
        while pending:
            yield from wait_for_tasks(0)
    finally:
        state.cancellation = state.cancellation or futures.CancelledError()
        pool.shutdown(cancel_futures=True)


def _capture_error[Result](function: Callable[[], Result]) -> Result | Exception:
    try:
        return function()
    except Exception as error:
        if not isinstance(error, INPUT_ERRORS):
            error.add_note(traceback.format_exc().rstrip())
        error.__cause__ = error.__context__ = None  # The frames would keep the image in memory.
        return error.with_traceback(None)


class _BatchProgress:
    """The progress of all tasks, and the exception that cancels them."""

    def __init__(self, task_count: int, progress: Progress | None) -> None:
        self._fractions, self._progress = [0.0] * task_count, progress
        self.cancellation: Exception | None = None

    def update(self, index: int, fraction: float, should_report: bool = False) -> None:
        if self.cancellation:
            raise self.cancellation
        self._fractions[index] = max(self._fractions[index], fraction)
        if should_report:
            self.report()

    def report(self) -> None:
        try:
            if self._progress is not None:
                self._progress(sum(self._fractions) / len(self._fractions))
        except Exception as error:
            self.cancellation = error
            raise
