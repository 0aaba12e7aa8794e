"""Batch execution of a command, and its output on the terminal."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from napari_sna._utils.validation import resolve_thread_count
from napari_sna.cli.messages import format_error
from napari_sna.pipelines import Blocks
from napari_sna.pipelines.tasks import INPUT_ERRORS, Task, run_tasks

# The engine's threads are idle while a small file is read and written, so several files run
# concurrently. In these formats a small file has few pixels, and the readers are thread-safe.
_MAX_CONCURRENT_JOBS, _SMALL_FILE_BYTES = 4, 2**22
_CONCURRENT_SUFFIXES = (".tif", ".tiff", ".png", ".jpg", ".jpeg")

_BAR_DELAY_SECONDS = 0.3
_BAR_FORMAT = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


def run_jobs(
    plan: Callable[[], Sequence[tuple[Path, Path]]],
    process_file: Callable[..., str],
    options: dict[str, Any],
) -> int:
    """Print ``process_file(source, target, **options)`` for each job. Return 1 if any failed."""

    def load_task(source: Path, target: Path) -> Task[str]:
        run = partial(process_file, source, target, **options)
        return Task(lambda threads, update: run(threads=threads, progress=update), is_concurrent)

    threads = resolve_thread_count(options.get("threads"))
    with open_console() as console:
        jobs = plan()
        is_concurrent = _can_run_concurrently([source for source, _ in jobs], options)
        loaders = [partial(load_task, *job) for job in jobs]
        outcomes = run_tasks(loaders, threads, _MAX_CONCURRENT_JOBS, console.update_bar)
        with closing(outcomes):
            for (source, target), outcome in zip(jobs, outcomes, strict=True):
                if isinstance(outcome, Exception):
                    console.write_failure(source, outcome)
                else:
                    console.write_line(f"{target}: {outcome}", sys.stdout)
    return console.report_failures(len(jobs))


@contextmanager
def open_console() -> Iterator[Console]:
    """Yield a `Console` that also prints the warnings of the pipelines and of tifffile, once."""

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if (message := record.getMessage()) not in messages:
                messages.add(message)
                console.write_line(f"sna: {message}", sys.stderr)

    console, handler, messages = Console(), Handler(logging.WARNING), set[str]()
    loggers = list(map(logging.getLogger, ("napari_sna", "tifffile")))
    for logger in loggers:
        logger.addHandler(handler)
    try:
        yield console
    finally:
        for logger in loggers:
            logger.removeHandler(handler)
        console.close_bar()


def _can_run_concurrently(sources: list[Path], options: dict[str, Any]) -> bool:
    map_paths = [value for value in options.values() if isinstance(value, Path)]
    return (
        Blocks.take(dict(options)) == Blocks()
        and all(path.suffix.lower() in _CONCURRENT_SUFFIXES for path in sources + map_paths)
        and all(path.is_file() and path.stat().st_size < _SMALL_FILE_BYTES for path in sources)
    )


class Console:
    """Lines above a progress bar, which is delayed since importing tqdm adds 10% to a short run."""

    def __init__(self) -> None:
        self._show_time, self._lock = time.monotonic() + _BAR_DELAY_SECONDS, threading.Lock()
        self._failure_count = 0
        self._tqdm: Any = None

    def update_bar(self, fraction: float) -> None:
        with self._lock:
            if self._tqdm is None and time.monotonic() >= self._show_time and sys.stderr.isatty():
                from tqdm import tqdm

                self._tqdm = tqdm(total=1, initial=fraction, leave=False, bar_format=_BAR_FORMAT)
            if self._tqdm is not None:
                self._tqdm.update(fraction - self._tqdm.n)

    def close_bar(self) -> None:
        if self._tqdm is not None:
            self._tqdm.close()

    def write_line(self, line: str, stream: TextIO) -> None:
        with self._lock:
            (print if self._tqdm is None else self._tqdm.write)(line, file=stream)
            stream.flush()

    def write_failure(self, source: Path | str, error: Exception) -> None:
        """Print and count the `error` of `run_tasks` for one input."""
        self._failure_count += 1
        cause = format_error(error) if isinstance(error, INPUT_ERRORS) else error.__notes__[-1]
        prefix = "" if str(source) in cause else f"{source}: "
        self.write_line(f"sna: {prefix}{cause}", sys.stderr)

    def report_failures(self, job_count: int, noun: str = "files") -> int:
        """Print the number of failures, if there are several jobs, and return the exit status."""
        if self._failure_count and job_count > 1:
            print(f"sna: {self._failure_count} of {job_count} {noun} failed", file=sys.stderr)
        return int(self._failure_count > 0)
