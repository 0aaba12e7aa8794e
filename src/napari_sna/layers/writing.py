"""Writing a layer's pixels, with its calibration and its input's georeferencing."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Layer

from napari_sna import io
from napari_sna._utils.arrays import to_array_like
from napari_sna._utils.files import PathLike
from napari_sna.io.interface import WriteRequest
from napari_sna.io.metadata import NO_METADATA
from napari_sna.io.registry import write_file
from napari_sna.io.windows import to_numpy_or_dask
from napari_sna.layers.axes import infer_axis_roles
from napari_sna.layers.calibration import to_metadata


def save_raster(layer: Layer, path: PathLike, *, overwrite: bool = False) -> None:
    """Write a layer as TIFF, OME-Zarr, NIfTI or ``.npy``.

    The file gets the layer's scale, translation and units, and its input's georeferencing.
    """
    data, attributes, layer_type = layer.as_layer_data_tuple()
    write_layer_data(path, data, attributes, is_labels=layer_type == "labels", overwrite=overwrite)


def is_ordinary_image(attributes: Mapping[str, Any]) -> bool:
    """Return whether a layer has channels or lacks metadata, and is not a result or a raster."""
    if attributes.get("rgb"):
        return True
    if _is_from_package(attributes):
        return False
    roles = _get_axis_roles(attributes)
    return "c" in roles or to_metadata(attributes, roles) == NO_METADATA


def write_layer_data(
    path: PathLike, data: Any, attributes: Mapping[str, Any], *, is_labels: bool, overwrite: bool
) -> None:
    record, roles = attributes["metadata"].get("sna", {}), _get_axis_roles(attributes)
    data = to_numpy_or_dask(to_array_like(data[0] if attributes["multiscale"] else data))
    metadata = to_metadata(attributes, roles)
    if "c" in roles and "slot" in record and _is_constant(data, roles.index("c")):
        data, roles = np.take(data, 0, axis=roles.index("c")), roles.replace("c", "")
    roles += "c" * bool(attributes.get("rgb"))
    order = sorted(range(len(roles)), key=lambda axis: "tcs".index(roles[axis]))
    data, has_frames = data.transpose(order), "t" in roles
    metadata = metadata.fit_axes(data.ndim - has_frames)

    like = io.Raster(data, frame_axis=0 if has_frames else None, metadata=metadata)
    is_label_format = Path(path).suffix.lower() in io.LABEL_SUFFIXES and not like.georeference
    if is_labels and is_label_format and (data.dtype.kind == "u" or data.min() >= 0):
        io.write_labels(path, data, frames=has_frames, metadata=metadata, overwrite=overwrite)
    elif record.get("quantity") == "phase" or "unwrapped" in record.get("slot", ()):
        io.write_phase(path, data, like=like, overwrite=overwrite)
    elif _is_from_package(attributes) or is_labels or data.dtype.kind == "b":
        io.write_raster(path, data, like=like, overwrite=overwrite)
    else:  # `io.write_raster` would change the dtype.
        request = WriteRequest(Path(path).name, has_frames, metadata)
        write_file(path, "write_raster", data, request, overwrite)


def _is_from_package(attributes: Mapping[str, Any]) -> bool:
    return bool({"slot", "quantity"} & set(attributes["metadata"].get("sna", ())))


def _is_constant(data: Any, axis: int) -> bool:
    """Return whether a result is still broadcast along `axis`. Only painting can change that."""
    if not isinstance(data, np.ndarray) or data.dtype.kind == "f":
        return True
    return bool((data == np.take(data, [0], axis=axis)).all())


def _get_axis_roles(attributes: Mapping[str, Any]) -> str:
    layout = attributes["metadata"].get("sna", {}).get("layout")
    if layout is None:
        return infer_axis_roles(attributes["axis_labels"], attributes["units"])
    channel_axis, frame_axis = layout.layer_axes
    roles = {channel_axis: "c", frame_axis: "t"}
    return "".join(roles.get(axis, "s") for axis in range(len(attributes["scale"])))
