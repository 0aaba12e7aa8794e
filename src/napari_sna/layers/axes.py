"""Inference of a layer's channel axis and frame axis."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from napari.layers import Layer

from napari_sna._utils.errors import Option, OptionValueError

Axis = int | Literal["auto"] | None

_CHANNEL_LABELS = {"c", "ch", "channel", "channels", "band", "bands"}
_FRAME_LABELS = {"t", "time", "frame", "frames"}
_SPATIAL_LABELS = {"z", "y", "x"}
_MAX_SPATIAL_AXES = 3
_AMBIGUOUS_LENGTHS = range(2, 5)
_ALPHA_SUFFIXES = (".png", ".gif", ".webp")  # Their fourth channel is always alpha.
_ALPHA_SAMPLE_COUNT = 2**16
_ALPHA_CROP_RADIUS = 128


def resolve_axes(
    layer: Layer, channel_axis: Axis, frame_axis: Axis
) -> tuple[int | None, int | None]:
    """Return the channel and frame axes as non-negative indices or None, inferring "auto"."""
    shape = tuple(layer.data.shape)
    labels = _normalize_labels(layer.axis_labels, layer.units)
    channel = _validate_axis("channel_axis", channel_axis, shape)
    frame = _validate_axis("frame_axis", frame_axis, shape)
    if getattr(layer, "rgb", False):
        if channel not in ("auto", layer.ndim):
            raise ValueError(f"channel_axis of RGB layer {layer.name!r} must be -1, got {channel}")
        channel = int(layer.ndim)
    elif channel == "auto":
        candidates = [axis for axis in range(layer.ndim) if axis != frame]
        channel = _infer_channel_axis(layer.name, shape, labels, candidates)
    if frame == "auto":
        frame = _infer_frame_axis(labels, [axis for axis in range(layer.ndim) if axis != channel])
    if frame is not None and frame == channel:
        raise ValueError(f"channel_axis and frame_axis must differ, got {frame} for both")
    return channel, frame


def is_rgba(layer: Layer) -> bool:
    """Return whether napari displays the layer's fourth channel as alpha."""
    return bool(getattr(layer, "rgb", False) and layer.data.shape[-1] == 4)


def has_alpha(layer: Layer) -> bool:
    """Return whether the fourth channel of an RGBA layer is alpha rather than a measurement.

    napari displays any last axis of length 4 as RGBA. Unless the file specifies alpha, most of
    the channel's nonzero values must be fully opaque, or it must have 8 bits and no zeros.
    """
    is_specified = "file_metadata" in layer.metadata.get("sna", ())
    if is_specified or str(layer.source.path).lower().endswith(_ALPHA_SUFFIXES):
        return True
    data = layer.data[-1] if layer.multiscale else layer.data
    if is_loaded := isinstance(data, np.ndarray):
        channel = np.asarray(data)[..., 3]
        sample = channel.flat[:: channel.size // _ALPHA_SAMPLE_COUNT | 1]
    else:
        *planes, y, x = (length // 2 for length in data.shape[:-1])
        crop = (slice(max(i - _ALPHA_CROP_RADIUS, 0), i + _ALPHA_CROP_RADIUS) for i in (y, x))
        sample = np.asarray(data[*planes, *crop, 3])
    if not (values := sample[sample > 0]).size:
        return not is_loaded
    if values.dtype == np.uint8 and values.size == sample.size:
        return True
    opaque = [np.iinfo(values.dtype).max, 255] if values.dtype.kind in "iu" else [1, 255]
    return bool(np.isin(values, opaque).mean() >= 0.5)


def infer_axis_roles(axis_labels: Sequence[str], units: Sequence[Any]) -> str:
    """Return "c" (channels), "t" (frames) or "s" (spatial) for each axis of a layer."""
    labels = _normalize_labels(axis_labels, units)
    channel = next((axis for axis, label in enumerate(labels) if label in _CHANNEL_LABELS), None)
    frame = _infer_frame_axis(labels, [axis for axis in range(len(labels)) if axis != channel])
    return "".join({channel: "c", frame: "t"}.get(axis, "s") for axis in range(len(labels)))


def _normalize_labels(axis_labels: Sequence[str], units: Sequence[Any]) -> list[str]:
    pairs = zip(axis_labels, units, strict=True)
    return ["t" if unit.is_compatible_with("s") else str(label).lower() for label, unit in pairs]


def _validate_axis(name: str, axis: Axis, shape: tuple[int, ...]) -> Axis:
    if axis is None or axis == "auto":
        return axis
    if not -len(shape) <= axis < len(shape):
        raise ValueError(f"{name} {axis} is out of range for a layer of shape {shape}")
    return axis % len(shape)


def _infer_channel_axis(
    name: str, shape: tuple[int, ...], labels: list[str], candidates: list[int]
) -> int | None:
    for axis in candidates:
        if labels[axis] in _CHANNEL_LABELS:
            return axis
    if len(candidates) < _MAX_SPATIAL_AXES:
        return None
    unlabeled = [axis for axis in candidates if labels[axis] not in _FRAME_LABELS | _SPATIAL_LABELS]
    for axis in unlabeled:
        if shape[axis] in _AMBIGUOUS_LENGTHS:
            raise OptionValueError(
                t"{name!r} has shape {shape}, so axis {axis} may be a channel axis. "
                t"Set {Option('channel_axis', axis)} if it is, or {Option('channel_axis', None)}."
            )
    if len(candidates) > _MAX_SPATIAL_AXES + 1:  # One of five axes must be the channel axis.
        return min(unlabeled, key=shape.__getitem__, default=None)
    return None


def _infer_frame_axis(labels: list[str], candidates: list[int]) -> int | None:
    for axis in candidates:
        if labels[axis] in _FRAME_LABELS and len(candidates) > 2:
            return axis
    return candidates[0] if len(candidates) > _MAX_SPATIAL_AXES else None
