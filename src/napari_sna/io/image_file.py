"""An image with its axis metadata, and the conversions that the format readers share."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import EllipsisType
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from napari_sna.inputs.image import ChannelAxis
from napari_sna.io.array_file import ArrayFile, FileAxes
from napari_sna.io.metadata import NO_METADATA, AxisCalibration, Metadata, build_metadata
from napari_sna.io.windows import CHANNEL_AXES

ORIENTATION_TAG = 274  # The same in EXIF and TIFF.
_MAX_INFERRED_CHANNELS = 4


@dataclass(frozen=True, eq=False, init=False)
class ImageFile(ArrayFile):
    """Pixels and their metadata: ``sna.segment(file.data, **file.options)``.

    The arguments `spacing` and `unit` override those of `metadata`.
    """

    data: NDArray[Any]  # A Dask array if the file is read lazily.
    channel_axis: ChannelAxis = "auto"  # "auto" if the file does not specify it.
    frame_axis: int | None = None
    alpha: bool = False
    metadata: Metadata = NO_METADATA
    file_axes: FileAxes | None = None

    def __init__(
        self,
        data: NDArray[Any],
        channel_axis: ChannelAxis = "auto",
        frame_axis: int | None = None,
        alpha: bool = False,
        spacing: Sequence[float] | EllipsisType | None = ...,
        unit: str | EllipsisType | None = ...,
        *,
        metadata: Metadata = NO_METADATA,
        file_axes: FileAxes | None = None,
    ) -> None:
        self._set_fields(data=data, channel_axis=channel_axis, frame_axis=frame_axis, alpha=alpha)
        self._set_fields(
            metadata=metadata.override(spacing=spacing, unit=unit), file_axes=file_axes
        )

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments for `segment`."""
        names = ("channel_axis", "frame_axis", "alpha", "spacing")
        return {name: getattr(self, name) for name in names}

    def reassign_axes(
        self,
        *,
        channel_axis: ChannelAxis = "auto",
        frame_axis: int | EllipsisType | None = ...,
    ) -> Self:
        """Return the image with other roles for its axes, and with the metadata that matches them.

        The axes are numbered as in the file (see `translate_axis`). An omitted role stays with its
        axis, unless the other role takes that axis. If the file has a channel axis, -1 and the last
        axis of `data` also refer to it. `data` is transposed if necessary, so that its spatial axes
        are in the order of the file.
        """
        old_frame, old_channel = (
            axis % self.data.ndim if isinstance(axis, int) else None
            for axis in (self.frame_axis, self.channel_axis)
        )
        frame, channel = old_frame, old_channel
        if frame_axis is not ...:
            frame = None if frame_axis is None else self.translate_axis(frame_axis, "frame_axis")
        if channel_axis == "auto":
            channel = None if channel == frame else channel
        elif channel_axis is None:
            channel = None
        elif channel_axis not in (-1, self.data.ndim - 1) or old_channel is None:
            channel = self.translate_axis(channel_axis, "channel_axis")
        if frame_axis is ... and frame == channel:
            frame = None
        file_axes = self.file_axes or tuple(range(self.data.ndim))
        spatial_axes = self._list_spatial_axes((frame, channel))
        in_file_order = sorted(spatial_axes, key=file_axes.index)
        order = list(range(self.data.ndim))
        for position, axis in zip(spatial_axes, in_file_order, strict=True):
            order[position] = axis
        is_unchanged = channel == old_channel and (channel is not None or channel_axis == "auto")
        return replace(
            self,
            data=self.data if in_file_order == spatial_axes else self.data.transpose(order),
            channel_axis=self.channel_axis if is_unchanged else channel,
            frame_axis=frame,
            alpha=self.alpha and channel == old_channel,
            metadata=self._adapt_metadata(
                (old_frame, old_channel), (frame, channel), in_file_order
            ),
            file_axes=tuple(None if axis is None else order.index(axis) for axis in file_axes),
        )


def is_transposed(orientation: int) -> bool:
    """Return whether an EXIF or TIFF orientation swaps rows and columns."""
    return orientation in (5, 6, 7, 8)


def apply_orientation(data: NDArray[Any], orientation: int, row_axis: int = 0) -> NDArray[Any]:
    """Apply an EXIF or TIFF orientation. The column axis is ``row_axis + 1``."""
    if is_transposed(orientation):
        data = data.swapaxes(row_axis, row_axis + 1)
    if orientation in (3, 4, 7, 8):
        data = np.flip(data, row_axis)
    if orientation in (2, 3, 6, 7):
        data = np.flip(data, row_axis + 1)
    return data


def move_channels_last(data: NDArray[Any], axes: str) -> tuple[NDArray[Any], str]:
    """Merge all channel axes into one last axis. Also return the letters of the other axes."""
    channel_axes = [index for index, axis in enumerate(axes) if axis in CHANNEL_AXES]
    other_axes = "".join(axis for axis in axes if axis not in CHANNEL_AXES)
    if not channel_axes:
        return data[..., None], other_axes
    data = np.moveaxis(data, channel_axes, range(len(other_axes), len(axes)))
    return data.reshape(*data.shape[: len(other_axes)], -1), other_axes


def build_image_file(
    data: NDArray[Any],
    file_letters: str,
    letters: str,
    calibrations: Mapping[str, AxisCalibration],
    *,
    alpha: bool = False,
    **fields: Any,
) -> ImageFile:
    """Build an `ImageFile` with the frame axis first, and with `fields` in its metadata.

    `data` and `letters` are the result of `move_channels_last`. `file_letters` has the axes of the
    file, with "-" for one that the reader has removed. `calibrations` is indexed by axis letter.
    """
    has_frames, has_channels = "T" in letters, data.shape[-1] > 1
    if has_frames:
        data = np.moveaxis(data, letters.index("T"), 0)
    channel_role: ChannelAxis = -1 if has_channels else None
    if not has_channels and not set(letters) <= set("TZYX"):
        channel_role = "auto"
        if data.shape[-2] <= _MAX_INFERRED_CHANNELS:  # The last axis may not be X after all.
            calibrations = {}
    space = [calibrations.get(letter, AxisCalibration()) for letter in letters.replace("T", "")]
    if len(fields.get("channel_names") or ()) != data.shape[-1]:
        fields["channel_names"] = None
    spatial_axes = itertools.count(has_frames)
    channel_axis = data.ndim - 1 if has_channels else None
    other_axes = {"T": 0, "-": None} | dict.fromkeys(CHANNEL_AXES, channel_axis)
    file_axes = [other_axes[a] if a in other_axes else next(spatial_axes) for a in file_letters]
    if has_channels and channel_axis not in file_axes:  # A palette has added the channel axis.
        file_axes.append(channel_axis)
    return ImageFile(
        data if has_channels else data[..., 0],
        channel_axis=channel_role,
        frame_axis=0 if has_frames else None,
        alpha=alpha and data.shape[-1] in (2, 4),
        metadata=build_metadata(space, calibrations.get("T") if has_frames else None, **fields),
        file_axes=tuple(file_axes),
    )
