"""Splitting a call with `frame_axis` into one call for each frame."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from napari_sna._utils.arrays import to_array_like
from napari_sna._utils.errors import Option, OptionValueError
from napari_sna._utils.progress import Progress, scale_progress
from napari_sna._utils.validation import is_auto
from napari_sna.inputs.image import ChannelAxis, find_channel_axis, validate_axis

# Up to this many values in a frame, one thread for each frame is faster than several.
_MAX_CONCURRENT_FRAME_SIZE = 2**22
_PROGRESS_INTERVAL_SECONDS = 0.015


@dataclass(frozen=True)
class FrameInputs:
    """The arguments that differ from frame to frame, for one frame or for the entire stack."""

    image: Any
    channel_axis: ChannelAxis
    maps: Mapping[str, Any]  # per-pixel arguments, by parameter name
    progress: Progress | None


def split_frames(
    inputs: FrameInputs, frame_axis: int | None, *, alpha: bool
) -> Iterator[FrameInputs]:
    """Yield one frame at a time, so that a lazy stack is never loaded entirely."""
    if frame_axis is None:
        yield inputs
        return
    stack = to_array_like(inputs.image)
    shape = tuple(stack.shape)
    axis = validate_axis("frame_axis", frame_axis, shape)
    if (n_frames := shape[axis]) == 0:
        raise ValueError(f"image is empty: it has shape {shape}")
    channel_axis = _find_stack_channel_axis(shape, axis, inputs.channel_axis, alpha)
    frame_channel_axis = None if channel_axis is None else channel_axis - (channel_axis > axis)
    map_shape = tuple(n for i, n in enumerate(shape) if i != channel_axis)
    map_axis = axis - (channel_axis is not None and channel_axis < axis)
    for index in range(n_frames):
        maps = {
            name: get_map_frame(name, values, map_shape, map_axis, index)
            for name, values in inputs.maps.items()
        }
        progress = scale_progress(inputs.progress, index / n_frames, (index + 1) / n_frames)
        yield FrameInputs(_slice_frame(stack, axis, index), frame_channel_axis, maps, progress)


def map_frames[Result](
    function: Callable[[FrameInputs, int], Result],
    inputs: FrameInputs,
    frame_axis: int | None,
    *,
    alpha: bool,
    threads: int,
) -> Iterator[Result]:
    """Yield ``function(frame, threads)`` for each frame in order. Small frames run concurrently."""
    frames = split_frames(inputs, frame_axis, alpha=alpha)
    if frame_axis is not None:
        shape = tuple(to_array_like(inputs.image).shape)
        n_frames = shape[validate_axis("frame_axis", frame_axis, shape)]
        n_workers = min(n_frames, threads)
        if n_workers > 1 and math.prod(shape) <= _MAX_CONCURRENT_FRAME_SIZE * n_frames:
            return _map_concurrently(lambda f: function(f, threads // n_workers), frames, n_workers)
    return (function(frame, threads) for frame in frames)


def _map_concurrently[Result](
    function: Callable[[FrameInputs], Result], frames: Iterator[FrameInputs], n_workers: int
) -> Iterator[Result]:
    """Run `function` in a thread pool. Only the calling thread reads frames or reports progress."""
    from concurrent import futures  # Imported locally, because it imports logging, which is slow.

    def raise_if_cancelled(_: float) -> None:
        if is_cancelled:
            raise futures.CancelledError

    is_cancelled = False
    with futures.ThreadPoolExecutor(n_workers) as pool:
        jobs = ((f, pool.submit(function, replace(f, progress=raise_if_cancelled))) for f in frames)
        try:
            pending = deque(islice(jobs, 2 * n_workers))
            while pending:
                frame, future = pending.popleft()
                report = frame.progress or (lambda _: None)
                while futures.wait([future], _PROGRESS_INTERVAL_SECONDS).not_done:
                    report(0.0)
                yield future.result()
                report(1.0)
                pending.extend(islice(jobs, 1))
        finally:
            is_cancelled = True
            pool.shutdown(cancel_futures=True)


def _find_stack_channel_axis(
    shape: tuple[int, ...], frame_axis: int, channel_axis: ChannelAxis, alpha: bool
) -> int | None:
    if not is_auto(channel_axis):
        axis = find_channel_axis(shape, channel_axis)
        if axis == frame_axis:
            raise ValueError(f"channel_axis and frame_axis are both axis {axis}")
        return axis
    try:
        axis = find_channel_axis(shape[:frame_axis] + shape[frame_axis + 1 :], alpha=alpha)
    except ValueError:
        raise OptionValueError(
            t"image has shape {shape}, whose frames may be multichannel or volumes: pass an index "
            t"as {Option('channel_axis')}, or {Option('channel_axis', None)} for volumes"
        ) from None
    return None if axis is None else axis + (axis >= frame_axis)


def get_map_frame(
    name: str, values: Any, stack_shape: tuple[int, ...], axis: int, index: int
) -> Any:
    """Return frame `index` of a per-pixel argument. A single frame applies to every index."""
    if values is None:
        return None
    source = to_array_like(values)
    frame_shape = stack_shape[:axis] + stack_shape[axis + 1 :]
    if tuple(source.shape) not in (stack_shape, frame_shape):
        raise ValueError(
            f"{name} has shape {tuple(source.shape)}, but needs {stack_shape}, "
            f"or {frame_shape} to apply to every frame"
        )
    return source if tuple(source.shape) == frame_shape else _slice_frame(source, axis, index)


def _slice_frame(array: Any, axis: int, index: int) -> Any:
    return array[(slice(None),) * axis + (index,)]
