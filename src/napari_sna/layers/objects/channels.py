"""The channels of an input: those along its channel axis, or layers that napari split it into."""

import re
from collections.abc import Iterable

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer

from napari_sna.io import Metadata
from napari_sna.layers.record import get_role
from napari_sna.layers.source import Source

_NUCLEAR_STAINS = re.compile(r"dapi|hoechst|draq|nucle[iu]|nuclear|h2b|\bdna\b", re.IGNORECASE)


def find_channel_layers(layers: Iterable[Layer], source: Source) -> list[Layer]:
    """Return the single-channel layers of the same image as `source`, including its own.

    They have its pixel grid, and come from its file. If no others do, they are those that are
    blended additively with it, as napari shows channels.
    """
    own = source.layer
    if source.channel_axis is not None:
        return [own]
    aligned = [layer for layer in layers if _has_same_grid(layer, own)]
    origin = own.source.path or own.source.sample
    same_file = [x for x in aligned if origin and origin in (x.source.path, x.source.sample)]
    if len(same_file) > 1:
        return same_file
    blended = [x for x in aligned if x == own or "additive" in (x.blending, own.blending)]
    return blended or [own]


def list_channel_names(source: Source) -> list[str]:
    """Return the name of each channel of `source` other than alpha, or "" if it has none."""
    axis, names = source.channel_axis, source.file_metadata.channel_names or ()
    count = 1 if axis is None else source.layer.data.shape[axis] - source.alpha
    return list(names[:count]) if len(names) in (count, count + source.alpha) else [""] * count


def find_nuclear_channel(names: Iterable[str]) -> int | None:
    return next((index for index, name in enumerate(names) if _NUCLEAR_STAINS.search(name)), None)


def describe_source(source: Source) -> Metadata:
    """Return the pixel size and channel names, for `io.resolve_options` and `io.make_portable`."""
    roles = (source.channel_axis, source.frame_axis)
    unit = [str(unit) for axis, unit in enumerate(source.layer.units) if axis not in roles][-1]
    names = list_channel_names(source)
    return Metadata(
        spacing=source.spacing, unit=unit, channel_names=tuple(names) if any(names) else None
    )


def show_channel(viewer: ViewerModel, source: Source, channel: int | None) -> None:
    """Move the viewer's slider to `channel`, if the channel axis of `source` has one."""
    layer, axis = source.layer, source.channel_axis
    if channel is not None and axis is not None and axis < layer.ndim:
        position = layer.data_to_world(channel * np.eye(layer.ndim)[axis])[axis]
        viewer.dims.set_point(viewer.dims.ndim - layer.ndim + axis, position)


def _has_same_grid(layer: Layer, other: Layer) -> bool:
    return bool(
        isinstance(layer, Image)
        and not (layer.rgb or get_role(layer))
        and tuple(layer.data.shape) == tuple(other.data.shape)
        and layer.multiscale == other.multiscale
        and np.array_equal(layer.extent.world, other.extent.world)
    )
