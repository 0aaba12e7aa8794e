"""Distance maps of several kinds for one image, with support for stacks of frames."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_sna._utils.arrays import to_array_like
from napari_sna._utils.progress import Progress, scale_progress, validate_progress
from napari_sna.color.distance_maps import distance_map
from napari_sna.inputs.frames import FrameInputs, split_frames
from napari_sna.inputs.image import ChannelAxis, find_channel_axis, validate_axis


def distance_maps(
    image: ArrayLike,
    kinds: Sequence[str],
    *,
    reference: ArrayLike | None = None,
    ignore_highlights: bool = False,
    channel_axis: ChannelAxis = "auto",
    frame_axis: int | None = None,
    mask: ArrayLike | None = None,
    alpha: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> dict[str, NDArray[Any]]:
    """Compute `distance_map` for each of `kinds`, and return the maps by kind.

    The parameters are those of `distance_map`, with the following differences.

    Parameters
    ----------
    ignore_highlights : bool
        With several kinds, it is not applied to "lab", which does not support it.
    frame_axis : int, optional
        An axis of independent frames, which the maps keep. A `reference` region with this axis
        is represented by its mean color, so it can be painted in a single frame.
    """
    if isinstance(kinds, str) or not len(kinds):
        raise ValueError(f"kinds must list at least one distance, got {kinds!r}")
    validate_progress(progress)
    axis, channels = resolve_stack_axes(image, frame_axis, channel_axis, alpha)
    if axis is not None:
        reference = _resolve_stack_reference(reference, image, channels, alpha)
    maps = {}
    for index, kind in enumerate(kinds):
        kind_progress = scale_progress(progress, index / len(kinds), (index + 1) / len(kinds))
        stack = FrameInputs(image, channel_axis, {"mask": mask}, kind_progress)
        frame_maps = [
            distance_map(
                frame.image,
                kind,
                reference=reference,
                ignore_highlights=ignore_highlights and (kind != "lab" or len(kinds) == 1),
                channel_axis=frame.channel_axis,
                mask=frame.maps["mask"],
                alpha=alpha,
                progress=frame.progress,
                **options,
            )
            for frame in split_frames(stack, frame_axis, alpha=alpha)
        ]
        maps[kind] = frame_maps[0] if axis is None else np.stack(frame_maps, axis)
    return maps


def resolve_stack_axes(
    image: ArrayLike, frame_axis: int | None, channel_axis: ChannelAxis, alpha: bool
) -> tuple[int | None, int | None]:
    """Return the frame axis of a result, which has no channels, and the channel axis of `image`."""
    shape = tuple(to_array_like(image).shape)
    if frame_axis is None:
        return None, find_channel_axis(shape, channel_axis, alpha=alpha)
    axis = validate_axis("frame_axis", frame_axis, shape)
    first = next(split_frames(FrameInputs(image, channel_axis, {}, None), axis, alpha=alpha))
    if not isinstance(channels := first.channel_axis, int):
        return axis, None
    return axis - (channels < axis), channels + (channels >= axis)


def check_volume(n_axes: int) -> None:
    """Raise ValueError if the frames cannot be clustered together as the slices of one volume."""
    if n_axes > 3:
        raise ValueError(
            f"clustering supports at most 3 spatial and frame axes, got {n_axes}: "
            "extract one frame as a separate image"
        )


def _resolve_stack_reference(
    reference: Any, image: Any, channel_axis: int | None, alpha: bool
) -> Any:
    """Return the mean color of a `reference` region that spans frames, else `reference`."""
    stack = to_array_like(image)
    if np.shape(reference) != tuple(n for a, n in enumerate(stack.shape) if a != channel_axis):
        return reference
    stack = stack[..., None] if channel_axis is None else np.moveaxis(stack, channel_axis, -1)
    colors = np.asarray(stack)[np.nan_to_num(np.ma.filled(reference, 0)) != 0]
    colors = colors[colors[:, -1] > 0, :-1] if alpha else colors
    colors = colors[np.isfinite(colors).all(axis=1)]
    if not len(colors):
        raise ValueError("reference marks no valid pixel: paint at least one with a nonzero label")
    return colors.mean(axis=0, dtype=np.float64)
