"""Running a function on every block, on the active Dask scheduler."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Any

import dask
import numpy as np
from dask.array.core import Array, from_zarr
from dask.base import get_scheduler, tokenize
from dask.callbacks import Callback
from dask.task_spec import Task, TaskRef

from napari_sna._utils.arrays import get_block_source, is_lazy
from napari_sna._utils.progress import Progress
from napari_sna.blockwise.grid import Grid
from napari_sna.blockwise.store import Arrays, Records, Store, to_contiguous_arrays
from napari_sna.inputs.frames import FrameInputs, split_frames


def split_frames_lazily(
    inputs: FrameInputs, frame_axis: int | None, *, alpha: bool
) -> Iterator[FrameInputs]:
    """Like `split_frames`, but wrap Zarr arrays in Dask, so that slicing a frame reads no data."""

    def to_source(array: Any) -> Any:
        source = get_block_source(array)
        if not is_lazy(source):
            return source
        if dask.is_dask_collection(source):
            return to_graph_array(source)
        return source if frame_axis is None else from_zarr(source)

    maps = {name: None if a is None else to_source(a) for name, a in inputs.maps.items()}
    inputs = replace(inputs, image=to_source(inputs.image), maps=maps)
    return split_frames(inputs, frame_axis, alpha=alpha)


def to_graph_array(array: Any) -> Any:
    """Return a Dask array as a `dask.array.core.Array`.

    With Dask's option "array.query-planning", `dask.array.Array` is an expression, which lacks
    `store`, `to_delayed` and more. The graph-based class works with either setting.
    """
    if isinstance(array, Array):
        return array
    array = array.optimize()
    return Array(array.__dask_graph__(), array.name, array.chunks, dtype=array.dtype)


def get_frame_arrays(frame: FrameInputs, name: str) -> dict[str, Any]:
    """Return the image of `frame` under the key `name`, and its maps that are not None."""
    return {name: frame.image} | {key: a for key, a in frame.maps.items() if a is not None}


def compute_blocks[T](
    function: Callable[[int], T], grid: Grid, progress: Progress | None
) -> list[T]:
    """Return ``function(block)`` for every block."""
    return run_tasks(function, [(block,) for block in range(len(grid))], progress)


def record_blocks(
    function: Callable[[int], Arrays],
    like: Records,
    progress: Progress | None,
    blocks: Sequence[int] | None = None,
) -> Records:
    """Return `like` with ``function(block)`` as the record of `blocks`, by default of all.

    A record that is already stored is not computed again.
    """
    if not (blocks := range(len(like.grid)) if blocks is None else blocks):
        return like
    token = tokenize(version("napari-sna"), function, ensure_deterministic=True)
    task = partial(_record_block, like.store, token, function)
    keys = dict(zip(blocks, run_tasks(task, zip(blocks, strict=True), progress), strict=True))
    return replace(like, keys=tuple(keys.get(block, key) for block, key in enumerate(like.keys)))


def _record_block(store: Store, token: str, function: Callable[[int], Arrays], block: int) -> str:
    store.write_if_missing(key := f"{token}-{block}", partial(function, block))
    return key


def copy_blocks(
    validate: Callable[..., Arrays],
    sources: Mapping[str, tuple[Any, int | None]],
    grid: Grid,
    store: Store,
    progress: Progress | None,
) -> Records:
    """Store ``validate(**blocks)``, where `sources` maps keywords to (array, channel_axis).

    This is the only time that the input is read or computed. Halos are read from the copy, so no
    later step depends on the input's chunks.
    """
    blocks = zip(*(_split_blocks(*source, grid) for source in sources.values()), strict=True)
    keys = run_tasks(partial(_copy_block, validate, tuple(sources), store), blocks, progress)
    return Records(store, grid, tuple(keys))


def _split_blocks(source: Any, channel_axis: int | None, grid: Grid) -> list[Any]:
    def insert_channels(spatial: tuple[Any, ...], channels: Any) -> tuple[Any, ...]:
        axis = channel_axis
        return spatial if axis is None else (*spatial[:axis], channels, *spatial[axis:])

    if isinstance(source, Array):
        blocks = source.rechunk(insert_channels(grid.chunks, -1), method="tasks")
        return list(blocks.to_delayed().ravel())
    boxes = (grid.get_box(block)[-len(grid.shape) :] for block in range(len(grid)))
    indices = (insert_channels(box, slice(None)) for box in boxes)
    return [source[i] if isinstance(source, np.ndarray) else _LazySlice(source, i) for i in indices]


class _LazySlice:
    """A slice of a file-backed array. One read is much faster than a task for each chunk."""

    def __init__(self, source: Any, index: tuple[slice, ...]) -> None:
        self.source, self.index = source, index


def _copy_block(
    validate: Callable[..., Arrays], names: tuple[str, ...], store: Store, *blocks: Any
) -> str:
    loaded = (b.source[b.index] if isinstance(b, _LazySlice) else b for b in blocks)
    arrays = to_contiguous_arrays(validate(**dict(zip(names, loaded, strict=True))))
    key: str = tokenize(arrays, ensure_deterministic=True)
    store.write_if_missing(key, lambda: arrays)
    return key


def make_lazy_array(
    function: Callable[[int], Any], grid: Grid, dtype: Any, channels: tuple[int, ...] = ()
) -> Any:
    """Return the Dask array whose chunks are ``function(block)``, of shape (z, y, x, *channels)."""
    chunks, name = grid.chunks + tuple((n,) for n in channels), f"sna-{uuid.uuid4().hex}"
    shared, added_axes = _make_shared_node(function), (0,) * (3 - len(grid.shape))
    graph = dict(shared.dask)
    for block, position in enumerate(np.ndindex(*map(len, chunks))):
        key = (name, *position)
        graph[key] = Task(key, _compute_chunk, TaskRef(shared.key), block, added_axes)
    return Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))


def _compute_chunk(function: Callable[[int], Any], block: int, added_axes: tuple[int, ...]) -> Any:
    return function(block)[added_axes]


def _make_shared_node(function: Callable[..., Any]) -> Any:
    """Wrap `function`, which holds image-wide tables, so that it is sent once to each worker."""
    return dask.delayed(function, name=f"sna-step-{uuid.uuid4().hex}", traverse=False)


def _run_sna_block[T](function: Callable[..., T], *arguments: Any) -> T:
    return function(*arguments)  # Dask's dashboard shows the tasks under this function's name.


def run_tasks[T](
    function: Callable[..., T], argument_lists: Iterable[Iterable[Any]], progress: Progress | None
) -> list[T]:
    shared, make_task = _make_shared_node(function), dask.delayed(_run_sna_block, pure=False)
    tasks = [make_task(shared, *arguments) for arguments in argument_lists]
    report = progress or (lambda fraction: None)
    report(0.0)
    client = getattr(get_scheduler(collections=tasks), "__self__", None)
    if hasattr(client, "cancel"):
        return _run_on_cluster(client, tasks, report)
    pending = {task.key for task in tasks}

    def on_task_done(key: Any, *_: Any) -> None:
        pending.discard(key)
        report(1 - len(pending) / len(tasks))

    # The fourth hook is `posttask`. A `with Callback()` would also receive other threads' tasks.
    callbacks = [*Callback.active, (None, None, None, on_task_done, None)]
    return list(dask.compute(*tasks, callbacks=callbacks))


def _run_on_cluster(client: Any, tasks: list[Any], report: Progress) -> list[Any]:
    from distributed import as_completed

    futures = client.compute(tasks)
    try:
        # With `with_results=True`, a failed transfer of a result would block the iterator forever.
        for done_count, future in enumerate(as_completed(futures, loop=client.loop), 1):
            if future.status in ("error", "cancelled"):
                future.result()  # raises the error
            report(done_count / len(futures))
        return list(client.gather(futures))
    except BaseException:
        client.cancel(futures)
        raise
