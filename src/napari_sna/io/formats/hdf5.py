"""Images in HDF5 files, through h5py. Rasters in HDF5 are read through GDAL."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna._utils.optional import import_optional
from napari_sna.blockwise.grid import Box
from napari_sna.io.formats.ngff import get_axis_letters
from napari_sna.io.formats.scenes import Scene
from napari_sna.io.interface import ReadRequest
from napari_sna.io.metadata import AxisCalibration

HDF5_EXTRA = ("h5py", "microscopy")
HDF5_SUFFIXES = (".h5", ".hdf5")


def is_hdf5(request: ReadRequest) -> bool:
    """The signature may also follow a user block, so the suffix suffices."""
    return request.signature.startswith(b"\x89HDF") or request.path.suffix.lower() in HDF5_SUFFIXES


def list_scenes(path: Path) -> list[Scene]:
    """Describe each real dataset that has at least two axes. Links are not followed."""
    h5py, scenes = import_optional(*HDF5_EXTRA, "HDF5"), []

    def add_scene(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.ndim > 1 and item.dtype.kind in "biuf":
            scenes.append(_describe_dataset(path, name, item))

    with _open_file(path) as file:
        file.visititems(add_scene)
    return scenes


def _open_file(path: Path) -> Any:
    return import_optional(*HDF5_EXTRA, "HDF5").File(path, "r")


def _describe_dataset(path: Path, name: str, dataset: Any) -> Scene:
    # Fiji's HDF5 plugin and U-Net record the voxel size in this attribute, as (z, y, x) or (y, x).
    sizes = np.ravel(dataset.attrs.get("element_size_um", []))[-min(dataset.ndim, 3) :].tolist()
    pairs = zip("ZYX"[3 - len(sizes) :], sizes, strict=True)
    calibrations = {letter: AxisCalibration(float(size), "µm") for letter, size in pairs}
    axes = _read_axes(dataset) or ("".join(calibrations) if len(sizes) == dataset.ndim else None)
    names = np.ravel(dataset.attrs.get("channel_names", [])).tolist()
    names = [text.decode() if isinstance(text, bytes) else str(text) for text in names]
    index_names = {axes.index("C"): names} if axes and "C" in axes else {}
    read_window = partial(_read_window, path, name)
    shape, dtype = dataset.shape, dataset.dtype
    return Scene(name, axes, shape, dtype, read_window, calibrations, index_names, dataset.chunks)


def _read_axes(dataset: Any) -> str | None:
    """Return the letters for ilastik's ``axistags`` or the dimension labels, if all are known."""
    names = [dimension.label for dimension in dataset.dims]
    if "axistags" in dataset.attrs:
        names = [axis["key"] for axis in json.loads(dataset.attrs["axistags"])["axes"]]
    letters = get_axis_letters([{"name": name} for name in names])
    return letters if len(set(letters) - {"Q"}) == dataset.ndim == len(letters) else None


def _read_window(path: Path, name: str, box: Box) -> NDArray[Any]:
    with _open_file(path) as file:
        dataset = file[name]
        # Its values could come from any file, and HDF5 fills in a missing source without an error.
        if dataset.is_virtual or dataset.external:
            raise ValueError(f"the dataset {name!r} is stored in other files: open those instead")
        return np.asarray(dataset[box])
