"""Layers for image files, with the axis labels and pixel size that napari's reader omits."""

from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from napari_sna import io
from napari_sna._utils.files import PathLike
from napari_sna.layers.calibration import to_layer_keywords
from napari_sna.layers.rasters import LayerData, is_large


def open_image(viewer: ViewerModel, path: PathLike, *, series: int | None = None) -> Layer:
    """Read an image with `napari_sna.io.read_image`, as ``sna segment`` does, and add its layer.

    An image with three channels or with alpha becomes an RGB layer. Otherwise the channel axis
    comes first, and is labeled ``c``.
    """
    return viewer.add_layer(Layer.create(*read_image_layer(path, series=series)))


def read_image_layer(path: PathLike, *, series: int | None = None) -> LayerData:
    file = io.read_image(path, series=series, lazy=is_large)
    data = file.data
    record = {"file_metadata": file.metadata}
    name = Path(path).stem + ("" if series is None else f" scene {series}")
    keywords: dict[str, Any] = {"name": name, "metadata": {"sna": record}}
    has_roles, has_frames = file.channel_axis != "auto", file.frame_axis is not None
    if not (has_roles or has_frames or file.spacing):
        return data, keywords, "image"
    has_channels = has_roles and file.channel_axis is not None
    roles = "t" * has_frames + "s" * (data.ndim - has_frames - has_channels)
    keywords["rgb"] = has_channels and (file.alpha or data.shape[-1] == 3)
    if file.alpha and data.shape[-1] == 2:
        data = data[..., [0, 0, 0, 1]]
    elif has_channels and not keywords["rgb"]:
        data, roles = np.moveaxis(data, -1, 0), "c" + roles
    keywords |= to_layer_keywords(file.metadata, roles)
    if not has_roles:  # A label would declare that the axis is not a channel axis.
        labels = keywords["axis_labels"]
        unknown = map(str, range(has_frames - data.ndim, -2))
        keywords["axis_labels"] = (*labels[:has_frames], *unknown, *labels[-2:])
    return data, keywords, "image"
