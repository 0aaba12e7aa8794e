"""Selection of blockwise processing, and the scheduler and work directory of a job."""

import logging
import math
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, fields, replace
from functools import wraps
from pathlib import Path
from typing import Any, cast

from napari_sna._utils import memory
from napari_sna._utils.arrays import is_lazy
from napari_sna._utils.errors import Option, OptionValueError
from napari_sna._utils.files import PathLike, publish_together, to_local_path
from napari_sna._utils.locking import lock_path
from napari_sna._utils.optional import import_optional
from napari_sna._utils.progress import scale_progress
from napari_sna.hierarchy.api import Hierarchy
from napari_sna.inputs.image import MAX_PIXELS
from napari_sna.io.formats.nifti import NIFTI_SUFFIXES
from napari_sna.io.windows import Lazy, Size

_WORK_DIRECTORY_SUFFIX = ".sna-blocks"
# A pipeline's measured peak is up to 8% above `estimate_memory`, apart from copies of the input.
_MEMORY_SAFETY_FACTOR = 1.1
_FRAME_OUTPUT_BYTES_PER_PIXEL = 10  # Each frame's labels, their stack, and its 16-bit copy.
_SOLVE_PROGRESS_FRACTION = 0.9  # The remainder is writing.
_ASSEMBLY_BYTES_PER_PIXEL = 8  # The blocks of an output, plus their concatenation.
_LOGGER = logging.getLogger(__name__)


def is_too_large(function: str, size: Size) -> bool:
    """Return whether `function` ("segment" or "unwrap") should run blockwise at this `size`."""
    working_bytes = memory.estimate_memory(function, (size.frames, size.pixels), frame_axis=0)
    # One frame at a time is converted for the engine, or has companions of about its size.
    input_bytes = size.n_bytes + size.n_bytes // size.frames
    output_bytes = _FRAME_OUTPUT_BYTES_PER_PIXEL * size.pixels * (size.frames - 1)
    required_bytes = input_bytes + _MEMORY_SAFETY_FACTOR * working_bytes + output_bytes
    return size.pixels > MAX_PIXELS or required_bytes > memory.get_available_memory()


def fall_back_to_blocks[Pipeline: Callable[..., Any]](pipeline: Pipeline) -> Pipeline:
    """Decorate a pipeline so that, without any option of `Blocks`, MemoryError selects blocks.

    The header's size, the estimate for the options, or the running call may raise that error.
    """

    @wraps(pipeline)
    def run(source: PathLike, target: PathLike, **options: Any) -> Any:
        if Blocks.take(dict(options)) == Blocks():
            with suppress(MemoryError):
                return pipeline(source, target, **options)
            _LOGGER.warning("%s does not fit in memory, so it is processed blockwise", source)
            options["lazy"] = True
        return pipeline(source, target, **options)

    return cast("Pipeline", run)


@dataclass
class Job:
    """The state of a running job."""

    keywords: dict[str, Any] = field(default_factory=dict)  # For `segment` or `unwrap`.
    hierarchy: Hierarchy | None = None  # The caller sets it. A blockwise one owns the store.


@dataclass(frozen=True)
class Blocks:
    """The blockwise processing options of `segment_file` and `unwrap_file`.

    Attributes
    ----------
    scheduler : str, optional
        The address of a Dask scheduler, whose workers can access the input and output directory.
    workers : int, optional
        The number of local threads. By default one per CPU, or as many as fit in memory.
    memory : int or str, optional
        The limit for this process, in bytes or as a size such as "4GB". It bounds `workers`, and
        a step that would exceed it raises MemoryError.
    block_size, store : optional
        As for `segment`. By default the blocks are stored in ``TARGET.sna-blocks``, where a rerun
        finds them. Once the outputs are written, they are deleted with the returned result.
    lazy : bool or callable, optional
        As for `io.read_image`. True selects blockwise processing, and False prevents the automatic
        selection for a file that does not fit in memory.
    """

    scheduler: str | None = None
    workers: int | None = None
    memory: int | str | None = None
    block_size: int | None = None
    store: PathLike | None = None
    lazy: Lazy | None = None

    def __post_init__(self) -> None:
        if self.store is not None:
            to_local_path("store", self.store)
        if self.scheduler is not None and (self.workers, self.memory) != (None, None):
            raise OptionValueError(
                t"{Option('workers')} and {Option('memory')} configure local threads, and "
                t"cannot be combined with {Option('scheduler')}"
            )

    @classmethod
    def take(cls, options: dict[str, Any]) -> Blocks:
        """Remove the blockwise options from `options`, and return them."""
        return cls(**{option.name: options.pop(option.name, None) for option in fields(cls)})

    @property
    def _is_requested(self) -> bool:
        return self.lazy is True or replace(self, lazy=None) != Blocks()

    def laziness(self, function: str) -> Lazy:
        """Return the `lazy` argument for reading the input of "segment" or "unwrap".

        Without any option, it raises MemoryError for a size that needs blockwise processing.
        """

        def check_size(size: Size) -> bool:
            if is_too_large(function, size):
                raise MemoryError(f"{function} cannot process {size} in memory")
            return False

        return self.lazy if self.lazy is not None else self._is_requested or check_size

    @contextmanager
    def open_job(self, data: Any, target: Path, settings: dict[str, Any]) -> Iterator[Job]:
        """Open a job on `data`, whose outputs are published together when the context exits.

        It is blockwise if `data` is lazy or an option selects that.
        """
        if not (self._is_requested or is_lazy(data)):
            with publish_together():
                yield Job()
            return
        import_optional("dask.array", "dask", "blockwise processing")
        from napari_sna.pipelines.scheduler import activate_scheduler, parse_byte_size

        limit = None if self.memory is None else parse_byte_size(self.memory)
        work_directory = target.resolve().with_name(target.name + _WORK_DIRECTORY_SUFFIX)
        progress = scale_progress(settings.get("progress"), 0, _SOLVE_PROGRESS_FRACTION)
        store = self.store or work_directory
        job = Job({"block_size": self.block_size, "store": store, "progress": progress})
        with memory.limit_memory(limit), lock_path(work_directory, timeout=0):
            _check_write_memory(target, data.shape)
            with (
                _create_staging_directory(work_directory) as staging_directory,
                publish_together(staging_directory),
                activate_scheduler(self.scheduler, self.workers, limit, settings.get("threads")),
            ):
                yield job
            if self.store is None:
                hierarchy: Any = job.hierarchy
                hierarchy.block_labels.records.store.make_temporary()


def _check_write_memory(target: Path, shape: tuple[int, ...]) -> None:
    """Raise MemoryError if `target` is PNG or NIfTI, which cannot be streamed, and does not fit."""
    is_png = target.suffix.lower() == ".png"
    if is_png or target.name.lower().endswith(NIFTI_SUFFIXES):
        size = _ASSEMBLY_BYTES_PER_PIXEL * math.prod(shape[:2] if is_png else shape)
        memory.check_available_memory(size, f"writing {target.name}", "write .tif or .zarr")


@contextmanager
def _create_staging_directory(work_directory: Path) -> Iterator[Path]:
    """Create the directory for unfinished outputs, discarding those of a killed run."""
    directory = work_directory / "staging"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)
        with suppress(OSError):  # It still contains blocks.
            work_directory.rmdir()
