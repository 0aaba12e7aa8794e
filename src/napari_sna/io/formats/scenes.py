"""What the container formats share: a file is a list of scenes, which are read by windows."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from napari_sna._utils.errors import Option, OptionValueError
from napari_sna.blockwise.grid import Box, get_box_shape
from napari_sna.io.image_file import ImageFile, build_image_file, move_channels_last
from napari_sna.io.interface import ReadRequest
from napari_sna.io.metadata import AxisCalibration, build_metadata, complete_channel_names
from napari_sna.io.windows import CHANNEL_AXES, create_lazy_array, infer_axes, should_read_lazily

SERIES_AXIS = "R"  # Each index along it, such as a stage position or a view, is a separate image.
RGB_NAMES = ("red", "green", "blue")
_MAX_LISTED_NAMES = 8
_MAX_SERIES_COUNT = 2**18


@dataclass(frozen=True)
class Scene:
    """The description of an array in a file."""

    name: str
    axes: str | None  # tifffile's letters or `SERIES_AXIS`. None if the file does not name them.
    shape: tuple[int, ...]
    dtype: DTypeLike
    read_window: Callable[[Box], NDArray[Any]]  # It is pickled, so it must open the file itself.
    calibrations: Mapping[str, AxisCalibration]  # By axis letter.
    index_names: Mapping[int, Sequence[str]] = field(default_factory=dict)  # By axis index.
    tile_shape: Sequence[int] | None = None  # The smallest window that can be decoded.

    def get_index_names(self, axis: int) -> list[str]:
        """Return a name for each index along `axis`, which is the index if the file has none."""
        names, size = complete_channel_names(self.index_names.get(axis, ())), self.shape[axis]
        return names if names and len(names) == size else list(map(str, range(size)))


type SceneLister = Callable[[Path], Sequence[Scene]]
type _Series = tuple[str, Scene, dict[int, int]]  # A name, and the index along each series axis.


def list_series(list_scenes: SceneLister, request: ReadRequest) -> dict[int, str]:
    return dict(enumerate(name for name, _, _ in _split_scenes(list_scenes, request.path)))


def read_image(list_scenes: SceneLister, request: ReadRequest) -> ImageFile:
    """Read one series, without axes of length 1 other than y and x."""
    scene, indices = _select_series(_split_scenes(list_scenes, request.path), request.series)
    if scene.axes is None:
        data = _read_array(request, scene, infer_axes(scene.shape), {})
        return ImageFile(data, metadata=build_metadata(list(scene.calibrations.values())))
    for axis, letter in enumerate(scene.axes):
        if scene.shape[axis] == 1 and letter not in "YX":
            indices[axis] = 0
    file_letters = "".join("-" if i in indices else letter for i, letter in enumerate(scene.axes))
    letters = file_letters.replace("-", "")
    data, letters = move_channels_last(_read_array(request, scene, letters, indices), letters)
    space = letters.replace("T", "").lower()
    fields: dict[str, Any] = {
        "channel_names": _name_channels(scene),
        "axis_names": None if "zyx".endswith(space) else tuple(space),
    }
    return build_image_file(data, file_letters, letters, scene.calibrations, **fields)


def assemble_planes(
    read_plane: Callable[[dict[int, int]], NDArray[Any]],
    outer_axes: Sequence[int],
    box: Box,
    dtype: DTypeLike,
) -> NDArray[Any]:
    """Return the window `box` of an array whose planes are ``read_plane({outer axis: index})``."""
    window = np.empty(get_box_shape(box), dtype)
    planes = np.moveaxis(window, outer_axes, range(len(outer_axes)))
    plane_box = tuple(side for axis, side in enumerate(box) if axis not in outer_axes)
    for offsets in np.ndindex(planes.shape[: len(outer_axes)]):
        pairs = zip(outer_axes, offsets, strict=True)
        planes[offsets] = read_plane({axis: box[axis].start + i for axis, i in pairs})[plane_box]
    return window


def _split_scenes(list_scenes: SceneLister, path: Path) -> list[_Series]:
    try:
        scenes = list_scenes(path.absolute())
    except MemoryError, ImportError:
        raise
    except Exception as error:  # The libraries name only the structure that they could not parse.
        raise ValueError(f"the file is truncated, damaged or unsupported ({error})") from error
    series: list[_Series] = []
    for scene in scenes:
        axes = [i for i, letter in enumerate(scene.axes or "") if letter == SERIES_AXIS]
        shape = [scene.shape[axis] for axis in axes]
        if len(series) + np.prod(shape, dtype=float) > _MAX_SERIES_COUNT:
            raise ValueError("the file declares more images than the limit of 2**18")
        index_names = [scene.get_index_names(axis) for axis in axes]
        for indices in np.ndindex(*shape):
            pairs = zip(index_names, indices, strict=True)
            parts = [scene.name, *(names[index] for names, index in pairs if len(names) > 1)]
            name = "-".join(filter(None, parts))
            series.append((name, scene, dict(zip(axes, indices, strict=True))))
    if not series:
        raise ValueError("the file contains no image")
    return series


def _select_series(series: Sequence[_Series], index: int | None) -> tuple[Scene, dict[int, int]]:
    if index is None and len(series) > 1:
        names = [f"{i}: {name}" for i, (name, _, _) in enumerate(series[:_MAX_LISTED_NAMES])]
        listing = ", ".join(names + ["..."] * (len(series) > len(names)))
        raise OptionValueError(
            t"the file has {len(series)} separate images ({listing}): select one with the "
            t"{Option('series')} option"
        )
    if not 0 <= (index or 0) < len(series):
        raise ValueError(f"series must be in the range [0, {len(series) - 1}], got {index}")
    return series[index or 0][1:]


def _name_channels(scene: Scene) -> list[str] | None:
    """Return a name for each combination of indices along the channel axes, as in "DIC red"."""
    axes = [axis for axis, letter in enumerate(scene.axes or "") if letter in CHANNEL_AXES]
    axes = [axis for axis in axes if scene.shape[axis] > 1] or axes[:1]
    if not any(any(scene.index_names.get(axis, ())) for axis in axes):
        return None
    return list(map(" ".join, itertools.product(*map(scene.get_index_names, axes))))


def _read_array(request: ReadRequest, scene: Scene, letters: str, indices: dict[int, int]) -> Any:
    """Read `scene` at the `indices` of some axes. `letters` describes the remaining ones."""
    axes = [axis for axis in range(len(scene.shape)) if axis not in indices]
    shape = [scene.shape[axis] for axis in axes]
    read_window = partial(_read_indexed_window, scene.read_window, indices)
    if not should_read_lazily(request.lazy, shape, letters, scene.dtype):
        return read_window(tuple(slice(0, size) for size in shape))
    tile_shape = scene.tile_shape and [scene.tile_shape[axis] for axis in axes]
    return create_lazy_array(request.path, read_window, shape, scene.dtype, letters, tile_shape)


def _read_indexed_window(
    read_window: Callable[[Box], NDArray[Any]], indices: dict[int, int], box: Box
) -> NDArray[Any]:
    sides = list(box)
    for axis, index in sorted(indices.items()):
        sides.insert(axis, slice(index, index + 1))
    return read_window(tuple(sides)).squeeze(tuple(indices))
