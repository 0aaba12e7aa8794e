"""Validation of an image and its per-pixel maps: axes, valid pixels and value range."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_sna._utils.arrays import (
    compute_value_range,
    intersect_masks,
    load_array,
    to_array_like,
    to_bool_mask,
)
from napari_sna._utils.errors import Option, OptionValueError
from napari_sna._utils.validation import is_auto, validate_integer, validate_positive
from napari_sna.inputs.offset import LargeOffset, find_large_offset

ChannelAxis = int | Literal["auto"] | None

# The engine indexes pixels and their edges with 32 bits.
MAX_PIXELS = 2**30

_ENGINE_DTYPES = (np.dtype(np.uint8), np.dtype(np.uint16), np.dtype(np.float32))
# Between this and its inverse, the square of a value is still a normal float32.
_MAX_SCALE = 1e15
# If the ratio of magnitude to data_range is outside this interval, their units must differ.
_MIN_EXPOSURE, _MAX_EXPOSURE = 1e-12, 1e4
# The rounding error that is accepted in a probability outside [0, 1].
_PROBABILITY_TOLERANCE = 1e-3
# Resampling undershoots zero slightly. Below this fraction of data_range, the data are not RGB.
_MAX_UNDERSHOOT = 0.25


@dataclass(frozen=True)
class EngineValues:
    """Pixel values in the engine's format. The image is ``offset + scale * values``."""

    values: NDArray[Any]  # (z, y, x, channel) in C order
    white: float  # The engine divides `values` by this.
    offset: float | list[float] = 0.0  # one for all channels, or one for each
    scale: float = 1.0

    @property
    def unit(self) -> float:
        """The difference of image values that corresponds to 1 in the engine."""
        return self.white * self.scale


@dataclass(frozen=True)
class Image:
    """A validated image. `values` is a view of the caller's array, and is never modified."""

    values: NDArray[Any]  # (z, y, x, channel), without alpha
    mask: NDArray[np.bool_] | None  # (z, y, x), True where valid; None if all pixels are
    shape: tuple[int, ...]  # without channels
    channel_axis: int | None
    spacing: tuple[float, ...]
    data_range: float
    low: Any  # The range of the valid values, in the image's dtype to avoid rounding.
    high: Any
    has_dropped_channel: bool = False  # alpha, or a constant fourth channel
    large_offset: LargeOffset | None = None

    @property
    def n_channels(self) -> int:
        return int(self.values.shape[-1])

    @property
    def n_valid(self) -> int:
        return math.prod(self.shape) if self.mask is None else int(np.count_nonzero(self.mask))

    @property
    def magnitude(self) -> float:
        return max(-float(self.low), float(self.high))

    @property
    def is_rgb(self) -> bool:
        """Whether the values could be sRGB colors."""
        is_signed = float(self.low) < -_MAX_UNDERSHOOT * self.data_range
        return self.n_channels == 3 and not is_signed and self.large_offset is None

    def exclude_pixels(self, missing: NDArray[np.bool_]) -> Image:
        """Return a copy in which the `missing` pixels are also masked."""
        return replace(self, mask=intersect_masks(self.mask, ~missing))

    def to_engine(self, *, may_shift: bool) -> EngineValues:
        """Convert the pixels, without a copy if the engine supports their dtype and layout.

        `may_shift` allows subtracting an offset. Set it if only differences of values matter.
        """
        values, scale = self.values, self.data_range
        offset: float | list[float] = 0.0
        # Masked floats may have any value, such as NaN or a no-data value of -3e38.
        must_clear = self.mask is not None and values.dtype.kind == "f"
        with np.errstate(over="ignore", invalid="ignore"):
            if may_shift and self.large_offset is not None:
                values, scale = self.large_offset.subtract(values), self.large_offset.scale
                offset = np.asarray(self.large_offset.origin, float).tolist()
            elif (native := values.dtype.newbyteorder("=")) in _ENGINE_DTYPES and (
                not must_clear and 1 / _MAX_SCALE < scale < _MAX_SCALE
            ):
                return EngineValues(np.require(values, native, ["C", "A"]), white=scale)
            # A power of two divides exactly, so the engine sees the same ratios in every encoding.
            power = math.ldexp(0.5, math.frexp(scale)[1])
            scaled = np.empty(values.shape, np.float32)
            np.divide(values, power, out=scaled, dtype=np.result_type(values.dtype, np.float64))
        if self.mask is not None:
            scaled[~self.mask] = 0
        return EngineValues(scaled, white=scale / power, offset=offset, scale=power)


def validate_axis(name: str, axis: Any, shape: tuple[int, ...]) -> int:
    """Return `axis` as a non-negative index into `shape`."""
    index = validate_integer(name, axis)
    if not -len(shape) <= index < len(shape):
        raise ValueError(f"{name} is {index}, but image has shape {shape}")
    return index % len(shape)


def find_channel_axis(
    shape: tuple[int, ...], channel_axis: ChannelAxis = "auto", *, alpha: bool = False
) -> int | None:
    """Return the non-negative index of the channel axis, or None for a grayscale image."""
    if channel_axis is None:
        return None
    if not is_auto(channel_axis):
        return validate_axis("channel_axis", channel_axis, shape)
    if len(shape) < 3:
        return None
    if shape[-1] in (3, 4) or (alpha and shape[-1] == 2):
        return len(shape) - 1
    if len(shape) == 3 and (shape[-1] == 2 or 2 <= shape[0] <= 4):
        likely_axis = Option("channel_axis", -1 if shape[-1] == 2 else 0)
        raise OptionValueError(
            t"image has shape {shape}, which may be multichannel or a volume: "
            t"pass {likely_axis} for channels, or {Option('channel_axis', None)} for a volume"
        )
    return None


def validate_spatial_shape(
    shape: tuple[int, ...], channel_axis: int | None, *, in_memory: bool = True
) -> tuple[int, ...]:
    """Return `shape` without its channel axis. It must have 1 to 3 axes, and not be empty."""
    spatial = tuple(int(n) for axis, n in enumerate(shape) if axis != channel_axis)
    if 0 in shape:
        raise ValueError(f"image is empty: it has shape {shape}")
    if not 1 <= len(spatial) <= 3:
        hint = t"; specify the others with {Option('channel_axis')} or {Option('frame_axis')}"
        raise OptionValueError(
            t"image has shape {shape}, with {len(spatial)} spatial axes, but 1 to 3 are "
            t"supported{hint if spatial else ''}"
        )
    if in_memory and math.prod(spatial) > MAX_PIXELS:
        raise ValueError(
            f"image has {math.prod(spatial):,} pixels, but the limit is 2**30 in memory: "
            "segment accepts larger images as Dask or Zarr arrays"
        )
    return spatial


def check_connectivity(connectivity: int, shape: tuple[int, ...]) -> None:
    """Raise ValueError if `connectivity` exceeds the number of spatial axes."""
    if connectivity > len(shape):
        raise ValueError(
            f"connectivity is {connectivity}, but the image has {len(shape)} spatial axes"
        )


def to_volume_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return `shape` as (z, y, x), which the engine requires for every image."""
    return (1,) * (3 - len(shape)) + shape


def to_volume_spacing(spacing: tuple[float, ...]) -> tuple[float, ...]:
    """Return `spacing` as (z, y, x)."""
    return (1.0,) * (3 - len(spacing)) + spacing


def check_map_shape(name: str, source: Any, shape: tuple[int, ...]) -> None:
    if (actual := tuple(source.shape)) != shape:
        raise ValueError(f"{name} has shape {actual}, but the image has the spatial shape {shape}")


def validate_pixel_map(name: str, values: ArrayLike, shape: tuple[int, ...]) -> NDArray[Any]:
    """Return a real array that must have the spatial shape `shape`, reshaped to (z, y, x)."""
    check_map_shape(name, source := to_array_like(values), shape)
    return _load_real_array(name, source).reshape(to_volume_shape(shape))


def validate_label_map(name: str, values: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.uint32]:
    """Return integer labels as uint32, renumbered if any is negative or too large."""
    labels = np.asarray(validate_pixel_map(name, values, shape))
    if labels.dtype.kind == "f" and not np.array_equal(labels, np.round(labels)):
        raise ValueError(f"{name} must hold integer labels, but has fractions or NaN")
    if labels.min() < 0 or labels.max().item() >= 2**31:
        labels = np.unique(labels, return_inverse=True)[1].reshape(labels.shape)
    return np.ascontiguousarray(labels, np.uint32)


def infer_probability_scale(name: str, low: Any, high: Any, dtype: np.dtype[Any]) -> int:
    """Return the value that encodes probability 1 in a map with the range [low, high]."""
    scales = (1,) if dtype.kind == "f" else (1, 255, 65535)
    if low < -_PROBABILITY_TOLERANCE or high > scales[-1] + _PROBABILITY_TOLERANCE:
        raise ValueError(
            f"{name} must be probabilities in 0-1, or integers in 0-255 or 0-65535, "
            f"got {dtype.name} values from {low:g} to {high:g}"
        )
    return next((scale for scale in scales if high <= scale + _PROBABILITY_TOLERANCE), 1)


def validate_probability_map(
    name: str, values: ArrayLike, shape: tuple[int, ...]
) -> NDArray[np.float32]:
    """Return probabilities in [0, 1], from floats or scaled integers. NaN marks missing ones."""
    array = validate_pixel_map(name, values, shape)
    with np.errstate(over="ignore"):
        converted = np.ma.filled(array.astype(np.float32, order="C", copy=False), np.nan)
    low, high = np.fmin.reduce(converted, axis=None), np.fmax.reduce(converted, axis=None)
    if low < 0 or high > 1:
        scale = infer_probability_scale(name, low, high, array.dtype)
        converted = np.clip(converted / np.float32(scale), 0, 1)
    return np.asarray(converted)


def validate_spacing(spacing: ArrayLike | None, ndim: int) -> tuple[float, ...]:
    """Return a positive pixel size for each spatial axis. A scalar applies to all axes."""
    sizes = np.asarray(1.0 if spacing is None else spacing)
    if sizes.shape not in ((), (ndim,)):
        raise ValueError(f"spacing is {spacing!r}, but the image has {ndim} spatial axes")
    return tuple(validate_positive("spacing", x) for x in np.broadcast_to(sizes, ndim).tolist())


def validate_image(
    image: ArrayLike,
    *,
    channel_axis: ChannelAxis = "auto",
    alpha: bool = False,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    data_range: float | None = None,
    keep_channels: bool = False,
) -> Image:
    """Validate an image and the arguments that describe it, as `segment` documents them.

    A constant fourth channel is dropped, unless `keep_channels` is set.
    """
    source = to_array_like(image)
    axis = find_channel_axis(tuple(source.shape), channel_axis, alpha=alpha)
    shape = validate_spatial_shape(tuple(source.shape), axis)
    pixel_size = validate_spacing(spacing, len(shape))
    valid = None if mask is None else to_bool_mask(validate_pixel_map("mask", mask, shape))

    array = _load_real_array("image", source)
    array = array[..., None] if axis is None else np.moveaxis(array, axis, -1)
    array = array[(None,) * (3 - len(shape))]
    if np.ma.is_masked(array):
        valid = intersect_masks(valid, ~np.asarray(np.ma.getmaskarray(array).any(axis=-1)))
    values = np.asarray(array)
    if values.dtype == np.bool_:
        values = values.astype(np.uint8)
    if alpha:
        if values.shape[-1] not in (2, 4):
            raise OptionValueError(
                t"{Option('alpha', True)} needs 2 or 4 channels, but image has {values.shape[-1]}"
            )
        values, valid = values[..., :-1], intersect_masks(valid, np.greater(values[..., -1], 0))

    low, high = compute_value_range(values, valid)
    if not (np.isfinite(low) and np.isfinite(high)):
        for channel in range(values.shape[-1]):
            valid = intersect_masks(valid, np.isfinite(values[..., channel]))
        low, high = compute_value_range(values, valid)
    may_drop = values.shape[-1] == 4 and not keep_channels
    dropped = may_drop and bool(np.equal(*compute_value_range(values[..., 3:], valid)))
    if dropped:
        values = values[..., :3]
        low, high = compute_value_range(values, valid)
    if valid is not None:
        valid = None if valid.all() else np.ascontiguousarray(valid)
    white = _resolve_data_range(data_range, magnitude=max(-float(low), float(high)))
    offset = find_large_offset(values, valid, low, high)
    return Image(values, valid, shape, axis, pixel_size, white, low, high, dropped or alpha, offset)


def _load_real_array(name: str, source: Any) -> NDArray[Any]:
    array = load_array(source)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, got {array.dtype}")
    return array


def _resolve_data_range(data_range: float | None, magnitude: float) -> float:
    if data_range is None:
        return magnitude or 1.0
    white = validate_positive("data_range", data_range)
    if magnitude and not _MIN_EXPOSURE <= magnitude / white <= _MAX_EXPOSURE:
        raise ValueError(
            f"data_range (the value of white) is {white:g}, but max(abs(image)) is {magnitude:g}"
        )
    return white
