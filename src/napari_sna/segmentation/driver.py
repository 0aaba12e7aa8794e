"""The in-memory driver, and the steps that the blockwise driver shares with it."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_sna._utils import memory
from napari_sna._utils.arrays import to_array_like
from napari_sna._utils.progress import Progress
from napari_sna.hierarchy.api import Hierarchy
from napari_sna.inputs.frames import FrameInputs
from napari_sna.inputs.image import (
    Image,
    check_connectivity,
    find_channel_axis,
    validate_image,
    validate_label_map,
    validate_pixel_map,
    validate_probability_map,
    validate_spatial_shape,
)
from napari_sna.measurements.regions import ChannelSums
from napari_sna.segmentation.models import DEFAULT_MODEL, MODEL_SPECS, resolve_model, resolve_plan
from napari_sna.segmentation.options import SegmentOptions
from napari_sna.segmentation.plan import Plan, SegmentInputs

_MAX_BETA_FACTOR = 1e6


def segment_frame(options: SegmentOptions, frame: FrameInputs, threads: int) -> Hierarchy:
    """Segment one frame in memory."""
    channel_axis, shape = validate_axes(frame, options, in_memory=True)
    source = to_array_like(frame.image)
    channel_count = 1 if channel_axis is None else source.shape[channel_axis]
    size = memory.estimate_memory(
        "segment",
        shape,
        model=resolve_model(options, get_map_names(frame)).name,
        connectivity=options.image.connectivity,
        channel_count=channel_count,
    )
    size += _estimate_copy_bytes(source, channel_axis)
    with memory.guard_memory("segment", shape, size, frame.progress) as progress:
        return _segment_pixels(
            options, replace(frame, progress=progress), channel_axis, shape, threads
        )


def _estimate_copy_bytes(source: Any, channel_axis: int | None) -> int:
    """Return the size of the copy that converts `source` to the engine's dtype and layout."""
    if not isinstance(source, np.ndarray):
        return 4 * math.prod(source.shape)
    if source.dtype not in (np.uint8, np.uint16, np.float32):
        return 4 * source.size
    is_interleaved = source.flags.c_contiguous and channel_axis in (None, source.ndim - 1)
    return 0 if is_interleaved else source.nbytes


def _segment_pixels(
    options: SegmentOptions,
    frame: FrameInputs,
    channel_axis: int | None,
    shape: tuple[int, ...],
    threads: int,
) -> Hierarchy:
    image = validate_image(
        frame.image,
        channel_axis=channel_axis,
        alpha=options.image.alpha,
        mask=frame.maps["mask"],
        spacing=options.image.spacing,
        data_range=options.image.data_range,
    )
    regions, boundaries, beta_map = map(frame.maps.get, ("regions", "boundaries", "beta_map"))
    if regions is not None:
        regions = validate_label_map("regions", regions, shape)
    if boundaries is not None:
        boundaries = validate_probability_map("boundaries", boundaries, shape)
        if np.isnan(boundaries.min()):
            image = image.exclude_pixels(np.isnan(boundaries))
            boundaries = np.nan_to_num(boundaries)
    if beta_map is not None:
        beta_map = _validate_beta_map(beta_map, image)

    plan = resolve_plan(options, get_map_names(frame), image, image.n_valid)
    pixels = image.to_engine(may_shift=plan.distance.may_shift)
    inputs = SegmentInputs(image, pixels, regions, boundaries, beta_map)
    base, tree = MODEL_SPECS[plan.model].build_tree(inputs, plan, threads, frame.progress)
    sums = ChannelSums.measure(base, int(tree.n_regions[0]), image, pixels, threads)
    create = partial(Hierarchy.from_tree, tree, base=base.reshape(shape), channel_sums=sums)
    return build_result(create, image, plan, options, threads, frame.progress)


def validate_axes(
    frame: FrameInputs, options: SegmentOptions, *, in_memory: bool
) -> tuple[int | None, tuple[int, ...]]:
    """Return the channel axis and the spatial shape of `frame`, without reading its pixels."""
    full_shape = tuple(to_array_like(frame.image).shape)
    channel_axis = find_channel_axis(full_shape, frame.channel_axis, alpha=options.image.alpha)
    shape = validate_spatial_shape(full_shape, channel_axis, in_memory=in_memory)
    check_connectivity(options.image.connectivity, shape)
    return channel_axis, shape


def get_map_names(frame: FrameInputs) -> set[str]:
    """Return the names of the per-pixel maps that the caller passed."""
    return {name for name, values in frame.maps.items() if values is not None}


def build_result(
    create: Callable[..., Hierarchy],
    image: Image,
    plan: Plan,
    options: SegmentOptions,
    threads: int,
    progress: Progress | None,
    **extra_parameters: int,
) -> Hierarchy:
    """Call `create` with the fields that do not depend on the driver, and report completion."""
    parameters = {
        "channel_axis": image.channel_axis,
        "model": plan.model,
        **plan.distance.to_parameters(),
        **vars(options.optimizer),
        **vars(options.image),
        "min_size": plan.min_size,
        "spacing": image.spacing,
        "data_range": image.data_range,
        "seed": plan.seed,
        **extra_parameters,
    }
    if plan.model == DEFAULT_MODEL.name:
        parameters |= {"model": "auto", "distance": "auto"}
    if len(options.optimizer.betas) == 1:
        parameters["beta"] = options.optimizer.betas[0]
    parameters = {key: list(v) if isinstance(v, tuple) else v for key, v in parameters.items()}
    hierarchy = create(spacing=image.spacing, parameters=parameters, threads=threads)
    if progress is not None:
        progress(1.0)
    return hierarchy


def _validate_beta_map(values: ArrayLike, image: Image) -> NDArray[np.float32]:
    factors = validate_pixel_map("beta_map", values, image.shape)
    factors = np.ma.filled(factors.astype(float), np.nan)
    if image.mask is not None:
        factors[~image.mask] = 1
    if not 0 <= factors.min() <= factors.max() <= _MAX_BETA_FACTOR:
        raise ValueError(
            f"beta_map must hold factors in the range [0, {_MAX_BETA_FACTOR:g}], "
            f"got values from {factors.min():g} to {factors.max():g}"
        )
    return np.ascontiguousarray(factors, np.float32)
