"""Reducing an image to one value per pixel: masks, labels, probabilities and raster bands."""

import math
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna._utils.arrays import is_lazy
from napari_sna.io.image_file import ImageFile
from napari_sna.io.interface import Content
from napari_sna.io.raster import Band, EncodedRaster, Raster

_CHANNEL_PATTERNS = {
    "mask": r"mask|^valid",
    "labels": r"label|region|segment|class|stroke",
    "probabilities": r"boundar|edge|border|contour|membrane",
}
_COLOR_NAMES = (None, ("red", "green", "blue"), ("r", "g", "b"))


def uses_palette_indices(content: Content, palette: NDArray[Any]) -> bool:
    """Return whether the values are the indices into `palette`, which has a row for each color.

    A continuous map is its gray levels if it has any, because encoders reorder a palette.
    """
    if content in ("mask", "labels"):
        return True
    return content != "image" and not (palette == palette[:, :1]).all()


def is_color_image(image: ImageFile) -> bool:
    """Return whether the channels are 8-bit colors, as in a painted mask, rather than bands."""
    return _has_color_channels(image) and image.data.dtype == np.uint8


def to_scalar_map(image: ImageFile, content: Content) -> ImageFile:
    """Reduce `image` to one value per pixel, as `read_map` documents."""
    channels, valid_mask = _split_channels(image)
    if valid_mask is not None:
        channels = [np.where(valid_mask, channel, channel.dtype.type(0)) for channel in channels]
    return replace(
        _drop_channel_axis(image),
        data=_reduce_channels(image, channels, content),
    )


def split_into_bands(
    image: ImageFile, path: Path, nodata: float = math.nan, *, is_single: bool = False
) -> list[Band]:
    """Return a raster band for each channel, or one for a color image or if `is_single`."""
    channels, valid_mask = _split_channels(image)
    names = image.metadata.channel_names or [""] * len(channels)
    if is_single or is_color_image(image):
        channels, names = [to_scalar_map(image, "labels").data], [""]
    plane = _drop_channel_axis(image)
    fields: dict[str, Any] = {"metadata": plane.metadata, "file_axes": plane.file_axes}
    rasters = (Raster(c, frame_axis=image.frame_axis, files=(path,), **fields) for c in channels)
    return [
        Band(partial(EncodedRaster, raster, nodata=nodata, valid_mask=valid_mask), name)
        for raster, name in zip(rasters, names, strict=False)
    ]


def _has_color_channels(image: ImageFile) -> bool:
    names = image.metadata.channel_names
    color_names = names and tuple(name.lower() for name in names[:3])
    is_rgb = image.channel_axis == -1 and image.data.shape[-1] - image.alpha == 3
    return is_rgb and color_names in _COLOR_NAMES


def _split_channels(image: ImageFile) -> tuple[list[Any], Any]:
    """Return the channels without alpha, and the mask of valid pixels or None."""
    data: Any = image.data if image.channel_axis == -1 else image.data[..., None]
    valid_mask = None
    if np.ma.isMaskedArray(getattr(data, "_meta", data)):  # Dask's `_meta` is an empty chunk.
        valid_mask = ~_map_chunks(np.ma.getmaskarray, data[..., 0])
        data = _map_chunks(np.ma.getdata, data)
    channels = list(np.moveaxis(data, -1, 0))
    if image.alpha:
        is_opaque = channels.pop() > 0
        valid_mask = is_opaque if valid_mask is None else valid_mask & is_opaque
    return channels, valid_mask


def _map_chunks(function: Any, array: Any) -> Any:
    return array.map_blocks(function) if is_lazy(array) else function(array)


def _drop_channel_axis(image: ImageFile) -> ImageFile:
    """Return the image with the attributes of a single channel. `data` is unchanged."""
    if image.channel_axis != -1:
        return image
    channel_axis = image.data.ndim - 1
    file_axes = image.file_axes or range(image.data.ndim)
    return replace(
        image,
        channel_axis=None,
        alpha=False,
        metadata=replace(image.metadata, channel_names=None),
        file_axes=tuple(None if axis == channel_axis else axis for axis in file_axes),
    )


def _reduce_channels(image: ImageFile, channels: list[Any], content: Content) -> Any:
    first, names = channels[0], image.metadata.channel_names or ()
    if len(channels) > 1 and (pattern := _CHANNEL_PATTERNS.get(content)):
        matches = [
            c for c, n in zip(channels, names, strict=False) if re.search(pattern, n.lower())
        ]
        if len(matches) == 1:
            return matches[0]
    if all((channel == first).all() for channel in channels[1:]):
        return first
    is_color = _has_color_channels(image) and first.dtype in (np.uint8, np.uint16)
    if not is_color or content not in ("mask", "labels"):
        listed_names = f" ({', '.join(names)})" if names else ""
        raise ValueError(
            f"expected one value per pixel, got {len(channels)} different channels{listed_names}: "
            "save the map as a single band"
        )
    packed = first.astype(np.uint64)
    for channel in channels[1:]:
        packed <<= np.uint64(8 * first.itemsize)
        packed |= channel
    return packed
