"""Zeiss CZI files, through czifile."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from napari_sna._utils.optional import import_optional
from napari_sna.blockwise.grid import Box, get_box_shape
from napari_sna.io.formats.scenes import RGB_NAMES, SERIES_AXIS, Scene
from napari_sna.io.interface import ReadRequest
from napari_sna.io.metadata import AxisCalibration

CZI_EXTRA = ("czifile", "microscopy")
_DIMENSIONS_PATH = ".//Information/Image/Dimensions"


def is_czi(request: ReadRequest) -> bool:
    return request.signature.startswith(b"ZISRAWFILE")


def list_scenes(path: Path) -> list[Scene]:
    """Describe each scene at full resolution, with its tiles as one mosaic."""
    status = path.stat()
    return _describe_file(path, (status.st_ino, status.st_size, status.st_ctime_ns))


# Describing a plate takes time quadratic in its scenes, and a batch reads them one after another.
@lru_cache(maxsize=4)
def _describe_file(path: Path, file_version: tuple[int, ...]) -> list[Scene]:
    with _open_file(path) as file:
        root = ElementTree.Element("") if file.xml_element is None else file.xml_element
        channels = root.findall(f"{_DIMENSIONS_PATH}/Channels/Channel") or root.findall(
            ".//DisplaySetting/Channels/Channel"
        )
        channel_names = [
            channel.get("Name") or channel.findtext("Name", "") for channel in channels
        ]
        scene_names = {
            scene.get("Index"): _name_scene(scene)
            for scene in root.iterfind(f"{_DIMENSIONS_PATH}/S/Scenes/Scene")
        }
        return [
            _describe_scene(path, file, key, scene_names.get(str(key), ""), channel_names)
            for key in file.scenes
        ]


def _open_file(path: Path) -> Any:
    return import_optional(*CZI_EXTRA, "CZI").CziFile(path, squeeze=False)


def _name_scene(scene: ElementTree.Element) -> str:
    """Return the names of the well, if there is one, and of the position, as in "D6-P1"."""
    names = [element.get("Name") for element in (*scene.findall("Shape"), scene)]
    return "-".join(dict.fromkeys(filter(None, names)))


def _describe_scene(path: Path, file: Any, key: int, name: str, channel_names: list[str]) -> Scene:
    image = file.scenes[key]
    scales = image.coord_scales
    calibrations = {axis: AxisCalibration(scales.get(axis), "m") for axis in "ZYX"}
    # The timestamps are measured. The scale is the interval that was requested, which may be 0.
    times, frame_count = file.timestamps, image.sizes.get("T", 1)
    is_timed = times is not None and len(times) == frame_count > 1
    time_step = np.diff(times).mean() if is_timed else scales.get("T")
    calibrations["T"] = AxisCalibration(time_step, "s")
    index_names: dict[int, Any] = {}
    for axis, (dim, start, size) in enumerate(
        zip(image.dims, image.start, image.shape, strict=True)
    ):
        if dim == "C":
            index_names[axis] = channel_names[start : start + size]
        elif dim == "S" and size > 1:
            index_names[axis] = (*RGB_NAMES, "alpha")[:size]
    axes = "".join(dim if dim in "TZYXCS" else SERIES_AXIS for dim in image.dims)
    tile_shape = [image.subblock_sizes.get(dim, 1) for dim in image.dims]
    read_window = partial(_read_window, path, key)
    return Scene(
        name, axes, image.shape, image.dtype, read_window, calibrations, index_names, tile_shape
    )


def _read_window(path: Path, key: int, box: Box) -> NDArray[Any]:
    """Return the pixels of `box`, with 0 where nothing was acquired."""
    with _open_file(path) as file:
        image = file.scenes[key]
        window = np.zeros(get_box_shape(box), image.dtype)
        ranges = {
            dim: range(start + side.start, start + side.stop)
            for dim, start, side in zip(image.dims, image.start, box, strict=True)
        }
        roi = (ranges["X"].start, ranges["Y"].start, len(ranges["X"]), len(ranges["Y"]))
        # czifile selects a subblock by its start, so an axis that subblocks span is cropped below.
        selection = {
            dim: indices
            for dim, indices in ranges.items()
            if dim != "S" and dim not in image.subblock_sizes
        }
        try:
            view = image(roi=roi, pixeltype=image.pixeltype, **selection)
        except ValueError as error:
            if "matches no subblocks" in str(error):
                return window
            raise
        values = view.asarray().transpose([view.dims.index(dim) for dim in image.dims])
        starts = dict(zip(view.dims, view.start, strict=True)) | {"X": roi[0], "Y": roi[1]}
    source, target = [], []
    for (dim, indices), size in zip(ranges.items(), values.shape, strict=True):
        offset = starts[dim] - indices.start
        length = max(min(size + offset, len(indices)) - max(offset, 0), 0)
        source.append(slice(max(-offset, 0), max(-offset, 0) + length))
        target.append(slice(max(offset, 0), max(offset, 0) + length))
    window[*target] = values[*source]
    return window
