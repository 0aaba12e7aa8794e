"""Reading an image for `segment_objects`, with its options in pixels and channel indices."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna import io
from napari_sna._utils.errors import Option, OptionValueError
from napari_sna.comparison import resolve_stack_axes
from napari_sna.pipelines.inputs import get_result_metadata, pop_keywords, read_inputs
from napari_sna.pipelines.tasks import INPUT_ERRORS

MAP_NAMES = ("mask", "seeds")
_PORTABLE_NAMES = ("channel", "seed_channel", "diameter", "seed_diameter", "min_size")
_MAX_INFERRED_CHANNELS = 4


@dataclass(frozen=True)
class ObjectImage:
    """An image with any frames first and any channels last, and its calibration."""

    data: NDArray[Any]
    keywords: dict[str, Any]  # Those of `segment_objects`, and those that start with "seed_".
    metadata: io.Metadata  # Of the labels.
    channel_names: tuple[str, ...] | None
    paths: list[Path]  # All files that were read.

    @property
    def has_frames(self) -> bool:
        return self.keywords["frame_axis"] is not None

    @property
    def has_channels(self) -> bool:
        return self.keywords["channel_axis"] is not None

    @property
    def label_shape(self) -> tuple[int, ...]:
        return self.data.shape[: self.data.ndim - self.has_channels]

    def select_channel(self) -> NDArray[Any]:
        """Return the channel to segment, or else all except alpha, along a last axis."""
        values = self.data if self.has_channels else self.data[..., None]
        channel, count = self.keywords.get("channel"), values.shape[-1] - self.keywords["alpha"]
        return values[..., :count] if channel is None else values[..., channel : channel + 1]


def list_scenes(source: Path) -> dict[int, str]:
    """Return the name of each scene by index, or {} unless the file has several."""
    try:
        scenes = io.list_series(source)
    except INPUT_ERRORS:  # Reading the image reports it.
        return {}
    return {} if list(scenes) == [0] else scenes


def make_scene_tag(series: int) -> str:
    return f"_s{series:03}"


def read_object_image(source: Path, options: dict[str, Any]) -> ObjectImage:
    """Read `source`, and the files and calibration that the pipeline's `options` refer to."""
    options = dict(options)
    portable, unit = pop_keywords(options, _PORTABLE_NAMES), options.pop("unit", None)
    if unit is not None and options.get("spacing") is None:
        raise OptionValueError(t"{Option('unit')} requires {Option('spacing')}")
    file, keywords, paths = read_inputs(source, options, MAP_NAMES)
    data, frame_axis, channel_axis = file.data, keywords["frame_axis"], keywords["channel_axis"]
    # Selecting a channel settles whether a short axis without a name is channels or slices.
    may_infer = channel_axis == "auto" and frame_axis is None and data.ndim == 3
    if may_infer and portable.get("channel") is not None:
        short_axes = [axis for axis in (-1, 0) if data.shape[axis] <= _MAX_INFERRED_CHANNELS]
        channel_axis = short_axes[0] if short_axes else channel_axis
    frame_axis, channel_axis = resolve_stack_axes(data, frame_axis, channel_axis, keywords["alpha"])
    if channel_axis is not None:
        data = np.moveaxis(data, channel_axis, -1)
    if frame_axis is not None:
        data = np.moveaxis(data, frame_axis, 0)
    spatial_ndim = data.ndim - (frame_axis is not None) - (channel_axis is not None)
    metadata = get_result_metadata(file, options, spatial_ndim)
    if unit is not None:
        metadata = metadata.override(unit=unit)
    names = file.metadata.channel_names
    keywords |= io.resolve_options(portable, replace(metadata, channel_names=names)) | {
        "frame_axis": None if frame_axis is None else 0,
        "channel_axis": None if channel_axis is None else -1,
        "spacing": metadata.spacing,
    }
    _check_channels(keywords, 1 if channel_axis is None else data.shape[-1] - keywords["alpha"])
    return ObjectImage(data, keywords, metadata, names, paths)


def _check_channels(keywords: dict[str, Any], channel_count: int) -> None:
    for name in ("channel", "seed_channel"):
        if keywords.get(name) not in (None, *range(channel_count)):
            raise OptionValueError(
                t"{Option(name)} is {keywords[name]}, but the image has {channel_count} channels, "
                t"counted from 0 (for a file without axis names, pass {Option('channel_axis')})"
            )
