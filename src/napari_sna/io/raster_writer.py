"""Format-independent writing of unwrapped phase, connected components and heights."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_sna._utils.arrays import is_lazy
from napari_sna._utils.files import PathLike
from napari_sna.io.interface import WriteRequest
from napari_sna.io.raster import Raster
from napari_sna.io.registry import list_suffixes, select_format, write_file
from napari_sna.io.windows import to_numpy_or_dask

RASTER_SUFFIXES = list_suffixes("write_raster")
_DOLPHIN_COMPONENT_NODATA = 2**16 - 1


def validate_raster_path(path: PathLike, like: Raster | None = None) -> str:
    """Return the lowercase suffix of `path`. Raise if its format cannot be written for `like`."""
    georeference = like.georeference if like else None
    return select_format(path, "write_raster", georeference).find_suffix(path)


def make_sibling_path(path: PathLike, role: str) -> Path:
    """Insert `role` before the suffix: ``a.unw.tif`` becomes ``a.unw.conncomp.tif``."""
    name, suffix_start = Path(path).name, -len(validate_raster_path(path))
    return Path(path).with_name(f"{name[:suffix_start]}.{role}{name[suffix_start:]}")


def write_raster(
    path: PathLike, data: ArrayLike, *, like: Raster | None = None, overwrite: bool = False
) -> None:
    """Atomically write TIFF, OME-Zarr, NIfTI or ``.npy``, depending on the suffix of `path`.

    Each format records what it supports of ``like.metadata``.
    Floats are written as float32 with NaN for no data, and labels as uint16 if
    they fit. A Dask array is written incrementally, except to NIfTI, and its TIFF is tiled.
    """
    validate_raster_path(path, like)
    array = _cast_for_storage(to_numpy_or_dask(data))
    like = like or Raster(array)
    if array.shape[-2:] != like.data.shape[-2:]:
        raise ValueError(f"data has shape {array.shape}, but like has {like.data.shape}")
    frames = like.frame_axis == 0 and array.ndim == like.data.ndim
    request = WriteRequest(Path(path).name, frames, like.metadata.fit_axes(array.ndim - frames))
    write_file(path, "write_raster", array, request, overwrite)


def write_phase(
    path: PathLike, phase: ArrayLike, *, like: Raster | None = None, overwrite: bool = False
) -> None:
    """Like `write_raster`, but in TIFF 0 is stored as 1e-38: InSAR tools treat 0 as no data."""
    array = to_numpy_or_dask(phase).astype(np.float32, copy=False)
    if validate_raster_path(path).startswith(".tif"):
        array = array.map_blocks(_replace_zeros) if is_lazy(array) else _replace_zeros(array)
    write_raster(path, array, like=like, overwrite=overwrite)


def _replace_zeros(phase: NDArray[np.float32]) -> NDArray[np.float32]:
    is_zero = phase == 0
    return np.where(is_zero, np.finfo(np.float32).tiny, phase) if is_zero.any() else phase


def _cast_for_storage(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind not in "biufc" or array.size == 0:
        raise ValueError(
            f"data must be a non-empty numeric array, got {array.dtype} of shape {array.shape}"
        )
    if array.dtype.kind in "fc":
        return array.astype(np.float32 if array.dtype.kind == "f" else np.complex64, copy=False)
    if (array.dtype.kind != "i" or array.min() >= 0) and array.max() < _DOLPHIN_COMPONENT_NODATA:
        return array.astype(np.uint16, copy=False)
    return array
