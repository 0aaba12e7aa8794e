"""Preview images: plane extraction, PNG output and the preview of a segmentation."""

from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import ArrayLike, NDArray

from napari_sna._utils.arrays import to_array_like
from napari_sna._utils.files import PathLike, open_atomic
from napari_sna.inputs.image import (
    ChannelAxis,
    find_channel_axis,
    validate_image,
    validate_pixel_map,
    validate_spatial_shape,
)
from napari_sna.visualization.colormaps import rescale_to_uint8

_MAX_SIDE = 2048  # One-pixel boundaries stay visible when the preview is fitted to a screen.
_BOUNDARY_COLOR = (255, 235, 0)


def extract_middle_plane(
    values: Any,
    *,
    frame_axis: int | None = None,
    channel_axis: int | None = None,
    max_side: int = _MAX_SIDE,
) -> NDArray[Any]:
    """Return the middle slice of the middle frame, subsampled to at most `max_side` pixels a side.

    Channels move to the last axis. A lazy array is read only at the returned pixels.
    """
    array = to_array_like(values)
    plane_axes = [a for a in range(len(array.shape)) if a not in (frame_axis, channel_axis)][-2:]
    step = -(-max(array.shape[axis] for axis in plane_axes) // max_side)
    slices = dict.fromkeys(plane_axes, np.s_[::step]) | {channel_axis: np.s_[:]}
    index = (slices.get(axis, slice(n // 2, n // 2 + 1)) for axis, n in enumerate(array.shape))
    plane: NDArray[Any] = np.asanyarray(array[tuple(index)])
    height, width = (1, *(plane.shape[axis] for axis in plane_axes))[-2:]
    if channel_axis is None:
        return plane.reshape(height, width)
    return np.moveaxis(plane, channel_axis, -1).reshape(height, width, -1)


def render_preview(
    image: ArrayLike, labels: ArrayLike, *, channel_axis: ChannelAxis = "auto", alpha: bool = False
) -> NDArray[np.uint8]:
    """Return the middle plane of `image` as 8-bit RGB, with the boundaries of `labels` overlaid.

    The first three channels are shown, each contrast-stretched unless the image is 8-bit RGB.
    Label 0 is black. The options are those of `segment`.
    """
    image_array, label_array = to_array_like(image), to_array_like(labels)
    axis = find_channel_axis(tuple(image_array.shape), channel_axis, alpha=alpha)
    shape = validate_spatial_shape(tuple(image_array.shape), axis, in_memory=False)
    if tuple(label_array.shape) != shape:
        validate_pixel_map("labels", label_array, shape)  # Raises the shape error.
    plane = extract_middle_plane(label_array)
    pixels = extract_middle_plane(image_array, channel_axis=axis)
    validated = validate_image(pixels, channel_axis=None if axis is None else -1, alpha=alpha)
    mask = plane != 0 if validated.mask is None else (plane != 0) & validated.mask[0]
    rgb = _convert_to_rgb(validated.values[0], mask)
    rgb[:-1][plane[:-1] != plane[1:]] = _BOUNDARY_COLOR
    rgb[:, :-1][plane[:, :-1] != plane[:, 1:]] = _BOUNDARY_COLOR
    return rgb


def save_preview(
    path: PathLike,
    image: ArrayLike,
    labels: ArrayLike,
    *,
    channel_axis: ChannelAxis = "auto",
    alpha: bool = False,
    overwrite: bool = False,
) -> None:
    """Write the result of `render_preview` with `save_png`."""
    rgb = render_preview(image, labels, channel_axis=channel_axis, alpha=alpha)
    save_png(path, rgb, overwrite=overwrite)


def save_png(
    path: PathLike, image: NDArray[np.uint8] | PIL.Image.Image, *, overwrite: bool = False
) -> None:
    """Write an 8-bit grayscale or RGB `image` as PNG, atomically."""
    if Path(path).suffix.lower() != ".png":
        raise ValueError(f"the path of a preview must end in .png, got {path}")
    with open_atomic(path, overwrite=overwrite) as file:
        (PIL.Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(
            file, "PNG", compress_level=1
        )


def _convert_to_rgb(values: NDArray[Any], mask: NDArray[np.bool_]) -> NDArray[np.uint8]:
    if values.dtype == np.uint8 and values.shape[-1] == 3:
        rgb = values.copy()
        rgb[~mask] = 0
        return rgb
    planes = [rescale_to_uint8(channel, mask) for channel in np.moveaxis(values, -1, 0)[:3]]
    # One channel becomes gray. With two, blue is 0.
    return np.dstack(planes * 3 if len(planes) == 1 else [*planes, np.zeros_like(mask)][:3])
