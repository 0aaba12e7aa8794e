"""Leica LIF files, through liffile."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna._utils.optional import import_optional
from napari_sna.blockwise.grid import Box
from napari_sna.io.formats.scenes import SERIES_AXIS, Scene, assemble_planes
from napari_sna.io.interface import ReadRequest
from napari_sna.io.metadata import AxisCalibration
from napari_sna.io.raster import check_file_size

LIF_EXTRA = ("liffile", "microscopy")
# λ and Λ are the emission and excitation wavelengths. Any other axis, such as tiles, is a series.
_LETTERS = {letter: letter for letter in "TZYXCS"} | {"λ": "E", "Λ": "E"}


def is_lif(request: ReadRequest) -> bool:
    """Four bytes are a weak signature, so the marker of the XML header must follow them."""
    return request.signature.startswith(b"\x70\0\0\0") and request.signature[8:9] == b"\x2a"


def list_scenes(path: Path) -> list[Scene]:
    """Describe each image, except FLIM histograms, which liffile cannot decode."""
    with _open_file(path) as file:
        images = enumerate(file.images)
        return [_describe_image(path, i, image) for i, image in images if not image.is_flim]


def _open_file(path: Path) -> Any:
    return import_optional(*LIF_EXTRA, "LIF").LifFile(path)


def _describe_image(path: Path, index: int, image: Any) -> Scene:
    calibrations, index_names = {}, {}
    for axis, dim in enumerate(image.dims):
        if (coordinates := image.coords.get(dim)) is None:
            continue
        if dim in ("T", "Z", "Y", "X"):
            step = abs(coordinates[1] - coordinates[0])
            calibrations[dim] = AxisCalibration(step, _get_unit(image, dim))
        elif dim in ("C", "S"):
            index_names[axis] = coordinates.tolist()
        elif dim in ("λ", "Λ"):
            index_names[axis] = [f"{1e9 * meters:.4g} nm" for meters in coordinates]
    return Scene(
        image.path,
        "".join(_LETTERS.get(dim, SERIES_AXIS) for dim in image.dims),
        image.shape,
        image.dtype,
        partial(_read_window, path, index),
        calibrations,
        index_names,
        [image.frames.frame_sizes.get(dim, 1) for dim in image.dims],
    )


def _get_unit(image: Any, dim: str) -> str | None:
    """Return the unit of an axis, which liffile does not expose. It is empty if uncalibrated."""
    path = "./Data/Image/ImageDescription/Dimensions/DimensionDescription"
    element = image.xml_element.find(f"{path}[@DimID='{'XYZT'.index(dim) + 1}']")
    return str(element.get("Unit", ""))


def _read_window(path: Path, index: int, box: Box) -> NDArray[Any]:
    with _open_file(path) as file:
        image = file.images[index]
        check_file_size(path, image.memory_block.offset + image.nbytes)
        if any(dim.startswith("C") and dim != "C" for dim in image.dims):
            return np.asarray(image.asarray()[box])  # `frame` supports only one channel axis.
        outer_axes = [i for i, dim in enumerate(image.dims) if dim not in image.frames.frame_dims]

        def read_plane(indices: dict[int, int]) -> Any:
            return image.frame(**{image.dims[axis]: i for axis, i in indices.items()})

        return assemble_planes(read_plane, outer_axes, box, image.dtype)
