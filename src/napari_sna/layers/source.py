"""A layer as the input of a computation: its pixel data and its coordinate transform."""

import math
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from napari.layers import Layer, Points
from napari.utils.transforms import CompositeAffine
from numpy.typing import NDArray

from napari_sna._utils.arrays import load_array
from napari_sna.io import Metadata
from napari_sna.io.windows import Size, choose_chunk_shape
from napari_sna.layers.axes import Axis, has_alpha, is_rgba, resolve_axes
from napari_sna.layers.calibration import check_same_position, get_file_metadata, resample_metadata


@dataclass(frozen=True)
class Layout:
    """How a result, which has no channel axis, is aligned with the axes of its input."""

    frame_axis: int | None = None  # An axis of the result.
    channel_axis: int | None = None  # An axis of the layer, if the output layer must have it too.
    n_channels: int = 1

    @property
    def layer_axes(self) -> tuple[int | None, int | None]:
        """The channel axis and the frame axis of the output layer."""
        channel_axis, frame_axis = self.channel_axis, self.frame_axis
        if frame_axis is not None and channel_axis is not None:
            frame_axis += channel_axis <= frame_axis
        return channel_axis, frame_axis

    def to_frames(self, data: Any) -> Any:
        """Return a view of `data`, which has no channel axis, with the frames first."""
        return data[None] if self.frame_axis is None else np.moveaxis(data, self.frame_axis, 0)

    def align_frames(self, frames: Any) -> Any:
        """Return a view of `frames`, whose first axis is the frame axis, as layer data."""
        data = frames[0] if self.frame_axis is None else np.moveaxis(frames, 0, self.frame_axis)
        return self.broadcast_channels(data)

    def broadcast_channels(self, data: Any) -> Any:
        """Return a view of `data` that is broadcast along `channel_axis`, if there is one."""
        if self.channel_axis is None:
            return data
        shape = list(data.shape)
        shape.insert(self.channel_axis, self.n_channels)
        return np.broadcast_to(data[(slice(None),) * self.channel_axis + (None,)], shape)


class Source:
    """The part of a layer that is the input of a computation.

    Parameters
    ----------
    layer
        An Image or Labels layer. Its data may be lazy or multiscale.
    channel_axis, frame_axis
        Axes of the layer's data, or None. ``"auto"`` infers them from ``layer.rgb`` and the axis
        labels, and treats the first of four axes as the frame axis. An unlabeled axis of length
        2 to 4 in a stack is ambiguous, and raises ValueError.
    resolution
        The level of a multiscale layer. 0 is full resolution.
    frames
        The ``(start, stop)`` range of frames to read. None reads all frames.
    window
        A ``(start, stop)`` range for each spatial axis, in pixels of `resolution`.
    blockwise
        Whether `read` and `read_aligned` return Dask arrays, for blockwise processing.
    opaque
        Whether the fourth channel of an RGBA layer is data rather than alpha. ``"auto"`` takes it
        for alpha if its file specifies so, if most of its nonzero values are fully opaque, or if
        it has 8 bits and no zeros.
    """

    def __init__(
        self,
        layer: Layer,
        *,
        channel_axis: Axis = "auto",
        frame_axis: Axis = "auto",
        resolution: int = 0,
        frames: tuple[int, int] | None = None,
        window: Sequence[tuple[int, int]] | None = None,
        blockwise: bool = False,
        opaque: bool | Literal["auto"] = "auto",
    ) -> None:
        pyramid = _get_pyramid(layer)
        if not 0 <= resolution <= (last := len(pyramid) - 1):
            raise ValueError(f"resolution must be in the range [0, {last}], got {resolution}")
        self.layer = layer = _strip_proxy(layer)
        self.channel_axis, self.frame_axis = resolve_axes(layer, channel_axis, frame_axis)
        self.resolution = resolution
        self.frames = frames
        self.window = window
        self.blockwise = blockwise
        self.opaque = is_rgba(layer) and (not has_alpha(layer) if opaque == "auto" else opaque)
        self._data = pyramid[resolution]
        self._shape = tuple(self._data.shape)
        self._full_shape = tuple(pyramid[0].shape)
        self._result_axes = [axis for axis in range(layer.ndim) if axis != self.channel_axis]
        self._spatial_axes = [axis for axis in self._result_axes if axis != self.frame_axis]
        self._crop = [slice(0, length) for length in self._shape]
        if frames is not None:
            if self.frame_axis is None:
                raise ValueError(f"frames is {frames}, but the layer has no frame axis")
            n_frames = self._shape[self.frame_axis]
            if not 0 <= frames[0] < frames[1] <= n_frames:
                raise ValueError(f"frames is {frames}, but the layer has {n_frames} frames")
            self._crop[self.frame_axis] = slice(*frames)
        if window is not None:
            lengths = tuple(self._shape[axis] for axis in self._spatial_axes)
            pairs = zip(window, lengths, strict=False)
            if len(window) != len(lengths) or not all(0 <= a < b <= n for (a, b), n in pairs):
                raise ValueError(f"window is {window}, but the layer's spatial shape is {lengths}")
            for axis, span in zip(self._spatial_axes, window, strict=True):
                self._crop[axis] = slice(*span)

    @property
    def selection(self) -> dict[str, Any]:
        """The keyword arguments that recreate this source from its layer."""
        axes = {"channel_axis": self.channel_axis, "frame_axis": self.frame_axis}
        names = ("resolution", "frames", "window", "blockwise")
        options = {name: value for name in names if (value := getattr(self, name))}
        return axes | options | ({"opaque": self.opaque} if is_rgba(self.layer) else {})

    @property
    def size(self) -> Size:
        """The size of the array that `read` returns."""
        axis = self.layout.frame_axis
        n_frames = 1 if axis is None else self.shape[axis]
        n_values = math.prod(crop.stop - crop.start for crop in self._crop)
        n_bytes = n_values * np.dtype(self._data.dtype).itemsize
        return Size(math.prod(self.shape) // n_frames, n_frames, n_bytes)

    @property
    def is_lazy(self) -> bool:
        """Whether the layer's data is anything other than a NumPy array."""
        return not isinstance(self._data, np.ndarray)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the array that `read` returns, without the channel axis."""
        return tuple(self._crop[axis].stop - self._crop[axis].start for axis in self._result_axes)

    @property
    def alpha(self) -> bool:
        """Whether the last channel is alpha."""
        return is_rgba(self.layer) and not self.opaque

    @property
    def spacing(self) -> tuple[float, ...]:
        """The pixel size along each spatial axis, in the unit of the last one."""
        to_world = self.layer.affine.linear_matrix @ self._linear_matrix
        sizes = np.linalg.norm(to_world, axis=0) * self._downsample_factors
        units, last_axis = self.layer.units, self._spatial_axes[-1]
        for axis in self._spatial_axes:
            if units[axis].is_compatible_with(units[last_axis]):
                sizes[axis] = (sizes[axis] * units[axis]).m_as(units[last_axis])
        # Rounded, so that a rotation does not make equal sizes differ in the last bit.
        return tuple(float(f"{sizes[axis]:.12g}") for axis in self._spatial_axes)

    @property
    def layout(self) -> Layout:
        """The alignment of a result of `shape` with the layer's axes."""
        frame_axis = None if self.frame_axis is None else self._result_axes.index(self.frame_axis)
        # napari aligns layers by their trailing axes, so only a leading axis can be omitted.
        if self.channel_axis in (None, 0, self.layer.ndim):
            return Layout(frame_axis)
        return Layout(frame_axis, self.channel_axis, self._shape[self.channel_axis])

    @property
    def file_metadata(self) -> Metadata:
        """The metadata of the layer's file, with its georeferencing moved to this source's grid."""
        factors = self._downsample_factors[self._spatial_axes].tolist()
        starts = [self._crop[axis].start for axis in self._spatial_axes]
        return resample_metadata(get_file_metadata(self.layer.metadata), factors, starts)

    def changed(self, **keywords: Any) -> Source:
        """Return a copy with these constructor arguments replaced."""
        return Source(self.layer, **self.selection | keywords)

    def check_shape(self, shape: tuple[int, ...]) -> None:
        """Raise ValueError unless a result's `shape` equals that of this source."""
        if shape != self.shape:
            name = self.layer.name
            raise ValueError(f"the result has shape {shape}, but {name!r} has {self.shape}")

    def read(self) -> Any:
        """Return the pixels as a NumPy array, or as a Dask array if `blockwise`."""
        if self.blockwise:
            return _to_dask(self._data, self.frame_axis, self.channel_axis)[tuple(self._crop)]
        return load_array(self._data[tuple(self._crop)])

    def read_aligned(self, other: Layer) -> Any:
        """Read a layer on the same pixel grid, such as a mask, as an array of `shape`.

        If `other` has no frame axis, it is broadcast to every frame. If it has the channel axis,
        as a new Labels layer does, the maximum over the channels is used.
        """
        other = _strip_proxy(other)
        for shape in (self._shape, self._full_shape):
            for data in _get_pyramid(other):
                for axes in (self._result_axes, list(range(self.layer.ndim)), self._spatial_axes):
                    if tuple(data.shape) == tuple(shape[axis] for axis in axes):
                        check_same_position(other, self.layer)
                        return self._resample(data, axes)
        raise ValueError(
            f"{other.name!r} has shape {tuple(other.data.shape)}, but {self.layer.name!r} has "
            f"{tuple(self._full_shape[axis] for axis in self._result_axes)}"
        )

    def placement(self) -> dict[str, Any]:
        """Return the layer attributes that align a result with this source in world coordinates."""
        layer, factors = self.layer, self._downsample_factors
        # A coarse pixel is centered on the fine pixels that it covers.
        origin = (factors - 1) / 2 + factors * [crop.start for crop in self._crop[: layer.ndim]]
        axes = slice(1 if self.channel_axis == 0 else 0, None)
        return {
            "scale": (layer.scale * factors)[axes],
            "translate": (layer.translate + self._linear_matrix @ origin)[axes],
            "rotate": layer.rotate[axes, axes].copy(),
            "shear": _compute_shear_matrix(layer)[axes, axes],
            "affine": layer.affine.affine_matrix[axes, axes].copy(),
            "units": layer.units[axes],
            "axis_labels": layer.axis_labels[axes],
        }

    def place_of(self, position: Sequence[float]) -> list[float]:
        """Convert a world `position` to pixel coordinates in which pixel i spans [i, i + 1)."""
        point = (np.asarray(self.layer.world_to_data(position)) + 0.5) / self._downsample_factors
        return [float(point[axis]) - self._crop[axis].start for axis in self._result_axes]

    def pixel_at(self, position: Sequence[float]) -> tuple[int, ...]:
        """Return the index, into an array of `shape`, of the pixel at a world `position`."""
        index = tuple(map(math.floor, self.place_of(position)))
        if not all(0 <= i < length for i, length in zip(index, self.shape, strict=True)):
            raise ValueError(f"pixel {index} is outside {self.layer.name!r}")
        return index

    def pixels_of(self, points: Points) -> list[tuple[int, ...]]:
        """Return the `pixel_at` index of each point in a Points layer."""
        if not len(points.data):
            raise ValueError(f"{points.name!r} has no points")
        min_ndim = self.layer.ndim - (self.channel_axis == 0)
        if points.ndim < min_ndim:
            raise ValueError(f"{points.name!r} must have {min_ndim} axes, got {points.ndim}")
        pixels = []
        for index, point in enumerate(points.data):
            try:
                pixels.append(self.pixel_at((0, *points.data_to_world(point))))
            except ValueError:
                message = f"point {index} of {points.name!r} is outside {self.layer.name!r}"
                raise ValueError(message) from None
        return pixels

    def color_at(self, position: Sequence[float]) -> list[float]:
        """Return the channel values, without alpha, of the pixel at a world `position`."""
        index: list[int | slice] = list(self._crop)
        for axis, offset in zip(self._result_axes, self.pixel_at(position), strict=True):
            index[axis] = self._crop[axis].start + offset
        values: list[float] = np.asarray(self._data[tuple(index)], np.float64).ravel().tolist()
        return values[:3] if self.alpha else values

    @property
    def _downsample_factors(self) -> NDArray[np.float64]:
        return np.array([self._full_shape[a] / self._shape[a] for a in range(self.layer.ndim)])

    @property
    def _linear_matrix(self) -> Any:
        layer = self.layer
        return CompositeAffine(layer.scale, rotate=layer.rotate, shear=layer.shear).linear_matrix

    def _resample(self, data: Any, axes: list[int]) -> Any:
        """Sample `data`, which has the layer's `axes`, at the nearest pixels to this source's."""
        if self.blockwise:
            roles = (self.frame_axis, self.channel_axis)
            data = _to_dask(data, *(axes.index(axis) if axis in axes else None for axis in roles))
        for index, axis in enumerate(axes):
            crop, step = self._crop[axis], data.shape[index] / self._shape[axis]
            nearest = ((np.arange(crop.start, crop.stop) + 0.5) * step).astype(int)
            data = data[(slice(None),) * index + (crop if step == 1 else nearest,)]
        fill_value = np.nan if data.dtype.kind == "f" else 0
        pixels = data if self.blockwise else np.ma.filled(load_array(data), fill_value)
        if self.channel_axis in axes:
            pixels = pixels.max(axis=self.channel_axis)
        if self.frame_axis is not None and self.frame_axis not in axes:
            pixels = np.expand_dims(pixels, self._result_axes.index(self.frame_axis))
        return np.broadcast_to(pixels, self.shape)


def get_placement(layer: Layer) -> dict[str, Any]:
    """Return a copy of the attributes of any layer that `Source.placement` sets."""
    names = ("scale", "translate", "rotate", "units", "axis_labels")
    matrices = {"shear": _compute_shear_matrix(layer), "affine": layer.affine.affine_matrix.copy()}
    return {name: copy(getattr(layer, name)) for name in names} | matrices


def set_placement(layer: Layer, placement: Mapping[str, Any]) -> None:
    """Set the attributes in `placement` that differ, since setting one redraws the layer."""
    old = get_placement(layer)
    for name, value in placement.items():
        if not np.array_equal(old[name], value):
            setattr(layer, name, value)


def _compute_shear_matrix(layer: Layer) -> Any:
    return CompositeAffine(scale=np.ones(layer.ndim), shear=layer.shear).linear_matrix


def _strip_proxy(layer: Layer) -> Layer:
    """napari's plugin proxy modifies the global `warnings` state, so it is not thread-safe."""
    return getattr(layer, "__wrapped__", layer)


def _get_pyramid(layer: Layer) -> list[Any]:
    return list(layer.data) if layer.multiscale else [layer.data]


def _to_dask(data: Any, frame_axis: int | None, channel_axis: int | None) -> Any:
    import dask.array  # Slow to import, and seldom needed.

    if isinstance(data, dask.array.Array):
        return data
    letters = "".join({frame_axis: "T", channel_axis: "C"}.get(a, "Q") for a in range(data.ndim))
    chunks = tuple(choose_chunk_shape(data.shape, letters, [1] * data.ndim))
    return dask.array.from_array(_SliceReader(data), chunks, name=False, asarray=False, fancy=False)


class _SliceReader:
    """A wrapper that only supports slicing, so that Dask does not copy or hash the array."""

    def __init__(self, data: Any) -> None:
        self._data, self.shape, self.dtype, self.ndim = data, data.shape, data.dtype, data.ndim

    def __getitem__(self, index: Any) -> Any:
        return np.asanyarray(self._data[index])
