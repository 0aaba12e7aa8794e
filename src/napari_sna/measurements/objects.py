"""`measure_objects`: a table of the objects in any label image."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_sna._utils.arrays import get_block_source
from napari_sna._utils.errors import Option, OptionValueError
from napari_sna._utils.progress import Progress, validate_progress
from napari_sna._utils.units import get_micrometers, normalize_unit
from napari_sna._utils.validation import is_auto, resolve_thread_count, validate_bool
from napari_sna.inputs.frames import FrameInputs, split_frames
from napari_sna.inputs.image import ChannelAxis, check_map_shape, validate_axis, validate_spacing
from napari_sna.measurements.intensities import (
    make_intensity_table,
    measure_block,
    merge_intensities,
)
from napari_sna.measurements.regions import Table, concatenate_frames
from napari_sna.measurements.runs import ObjectRuns, check_label_shape, get_chunk_shape, iter_boxes
from napari_sna.measurements.shapes import measure_shapes


def measure_objects(
    labels: ArrayLike,
    image: ArrayLike | None = None,
    *,
    channel_names: Sequence[str] | None = None,
    spacing: ArrayLike | None = None,
    units: str | Sequence[str] | None = None,
    channel_axis: ChannelAxis = "auto",
    frame_axis: int | None = None,
    alpha: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Table:
    """Measure the size, shape and intensity of each object in a label image.

    Parameters
    ----------
    labels : array_like
        A 2-D or 3-D array in which each positive integer is an object. A Dask, Zarr or HDF5 array
        is read one block at a time.
    image : array_like, optional
        The intensities, with the shape of `labels` and optionally a channel axis. It may be lazy.
        Masked, NaN and infinite values are ignored.
    channel_names : sequence of str, optional
        The suffixes of the intensity columns, as in ``intensity_mean-GFP``. By default, they are
        the channel indices.
    spacing : float or sequence of float, optional
        The pixel size along each spatial axis. It scales every length, area and volume.
    units : str or sequence of str, optional
        The unit of `spacing`, such as ``"µm"``, which is recorded in the column ``unit``. With one
        for each axis, lengths are converted to the last. Without `spacing`, they are in pixels.
    channel_axis : int, None or "auto"
        The axis of `image` that has the channels. "auto" selects the one that `labels` lacks.
    frame_axis : int, optional
        The axis of `image`, or of `labels` if there is no image, whose frames are measured
        separately. It adds the column ``frame``. A single frame of labels applies to every frame.
    alpha : bool
        Whether the last channel is opacity. It is not measured, nor are transparent pixels.
    threads : int, optional
        The number of threads. By default, one for each CPU.
    progress : callable, optional
        Called with the fraction done. An exception that it raises cancels the call.

    Returns
    -------
    dict of ndarray
        Columns with one row per object, sorted by frame and label, and named as in scikit-image's
        ``regionprops_table``. The manual's page on measuring lists them.
    """
    label_array = get_block_source(labels)
    source = label_array if image is None else get_block_source(image)
    shape, thread_count = tuple(source.shape), resolve_thread_count(threads)
    if frame_axis is not None:
        frame_axis = validate_axis("frame_axis", frame_axis, shape)
    axis, names = None, None
    if image is not None:
        axis = _find_channel_axis(shape, tuple(label_array.shape), channel_axis, frame_axis)
        names = _resolve_channel_names(channel_names, shape, axis, validate_bool("alpha", alpha))
    stack = FrameInputs(source, axis, {"labels": label_array}, validate_progress(progress))

    tables = []
    for frame in split_frames(stack, frame_axis, alpha=False):
        frame_shape = tuple(frame.maps["labels"].shape)
        check_label_shape(frame_shape, Option("frame_axis"))
        pixel_size, unit = _resolve_spacing(spacing, units, len(frame_shape))
        objects, intensities = _scan_blocks(frame, image is not None, alpha, thread_count)
        table = measure_shapes(objects, frame_shape, pixel_size, thread_count)
        if intensities is not None:
            table |= make_intensity_table(intensities, names)
        if unit:
            table["unit"] = np.full(len(objects.labels), unit)
        tables.append(table)
        if frame.progress:
            frame.progress(1.0)
    return tables[0] if frame_axis is None else concatenate_frames(tables)


def _scan_blocks(
    frame: FrameInputs, has_image: bool, alpha: bool, threads: int
) -> tuple[ObjectRuns, Any]:
    """Return the objects of a frame, and their `Intensities` if it has an image."""
    labels, image, axis = frame.maps["labels"], frame.image, frame.channel_axis
    assert not isinstance(axis, str)
    check_map_shape("labels", labels, _remove_axes(image.shape, axis))
    chunk_shape = np.maximum(get_chunk_shape(labels), _remove_axes(get_chunk_shape(image), axis))
    boxes = list(iter_boxes(labels.shape, chunk_shape.tolist()))
    parts, intensities = [], []
    for index, box in enumerate(boxes):
        if frame.progress:
            frame.progress(index / len(boxes))
        parts.append(part := ObjectRuns.from_block(labels[box], threads))
        if has_image and (len(part.labels) or index == 0):
            block = image[box if axis is None else (*box[:axis], slice(None), *box[axis:])]
            intensities.append(measure_block(part, block, axis, alpha, threads))
    if len(intensities) > 1:
        part_labels = np.concatenate([part.labels for part in parts])
        intensities = [merge_intensities(np.concatenate(intensities), part_labels)]
    return ObjectRuns.join(parts, boxes), intensities[0] if has_image else None


def _remove_axes(shape: Sequence[int], *axes: int | None) -> tuple[int, ...]:
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def _find_channel_axis(
    shape: tuple[int, ...],
    label_shape: tuple[int, ...],
    channel_axis: ChannelAxis,
    frame_axis: int | None,
) -> int | None:
    """Return the channel axis of an image. For "auto", the last axis takes precedence."""
    if not is_auto(channel_axis):
        return None if channel_axis is None else validate_axis("channel_axis", channel_axis, shape)
    for shared_axis in (None, frame_axis):  # The labels may lack the frame axis too.
        if _remove_axes(shape, shared_axis) == label_shape:
            return None
        axes = [
            axis
            for axis in range(len(shape))
            if axis != frame_axis and _remove_axes(shape, axis, shared_axis) == label_shape
        ]
        if len(axes) > 1 and axes[-1] != len(shape) - 1:
            raise OptionValueError(
                t"image has shape {shape} and labels has {label_shape}, so the channels may be "
                t"along any of the axes {axes}: pass {Option('channel_axis')}"
            )
        if axes:
            return axes[-1]
    raise ValueError(
        f"labels has shape {label_shape}, but image has {shape}: they may differ only by a "
        "channel axis"
    )


def _resolve_channel_names(
    names: Sequence[str] | None, shape: tuple[int, ...], axis: int | None, alpha: bool
) -> list[str] | None:
    """Return a distinct column suffix for each channel, or None for an unnamed grayscale image."""
    count = (1 if axis is None else shape[axis]) - alpha
    if count < 1:
        raise ValueError(f"image has no channel to measure: it has shape {shape}")
    if names is None:
        return None if axis is None else list(map(str, range(count)))
    suffixes = [names] if isinstance(names, str) else list(map(str, names))
    if len(suffixes) not in (count, count + alpha):
        raise ValueError(f"channel_names is {names!r}, but image has {count} channels")
    # Files often leave a channel unnamed, or name several after the same dye or detector.
    suffixes = [suffix or str(index) for index, suffix in enumerate(suffixes[:count])]
    while len(set(suffixes)) < count:
        suffixes = [f"{s}-{i}" if suffixes.count(s) > 1 else s for i, s in enumerate(suffixes)]
    return suffixes


def _resolve_spacing(
    spacing: ArrayLike | None, units: str | Sequence[str] | None, ndim: int
) -> tuple[tuple[float, ...], str | None]:
    """Return the pixel size along each axis in one unit, and that unit's symbol."""
    sizes = validate_spacing(spacing, ndim)
    names = list(units) if isinstance(units, list | tuple) else [units] * ndim
    if len(names) != ndim:
        raise ValueError(f"units is {units!r}, but labels has {ndim} spatial axes")
    symbols = [normalize_unit(None if name is None else str(name)) for name in names]
    if spacing is None:
        return sizes, None
    if len(set(symbols)) == 1:
        return sizes, symbols[-1]
    factors = [factor for symbol in symbols if (factor := get_micrometers(symbol))]
    if len(factors) != ndim:
        raise ValueError(f"units must be equal, or all be units of length, got {units!r}")
    return tuple(s * f / factors[-1] for s, f in zip(sizes, factors, strict=True)), symbols[-1]
