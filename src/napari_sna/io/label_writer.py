"""Format-independent writing of label images."""

from collections.abc import Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from napari_sna._utils.files import PathLike
from napari_sna.io.interface import WriteRequest
from napari_sna.io.metadata import NO_METADATA, Georeference, Metadata
from napari_sna.io.registry import list_suffixes, select_format, write_file
from napari_sna.io.windows import to_numpy_or_dask

LABEL_SUFFIXES = list_suffixes("write_labels")


def validate_label_path(path: PathLike) -> None:
    """Raise if labels cannot be written in the format that the suffix of `path` selects."""
    if select_format(path, "write_labels").find_suffix(path) == Path(path).name.lower():
        raise ValueError(f"path must have a name before its suffix, got {path}")


def write_labels(
    path: PathLike,
    labels: ArrayLike,
    *,
    frames: bool = False,
    spacing: Sequence[float] | None = None,
    unit: str | None = None,
    georeference: Georeference | None = None,
    metadata: Metadata = NO_METADATA,
    overwrite: bool = False,
) -> None:
    """Atomically write OME-TIFF, OME-Zarr, PNG or ``.npy``, depending on the suffix of `path`.

    Each format records what it supports of `metadata`, such as an `ImageFile`'s, and whether the
    first axis holds `frames`. `spacing`, `unit` and `georeference` override those of `metadata`.

    TIFF uses 16 bits unless the labels need more. With a georeference, it is GeoTIFF. PNG supports
    only 2-D labels up to 65,535. A Dask array is written incrementally in its dtype, and its TIFF
    is tiled.
    """
    validate_label_path(path)
    array = to_numpy_or_dask(labels)
    if array.dtype.kind not in "iu" or array.size == 0:
        raise ValueError(
            f"labels must be a non-empty array of integers, got {array.dtype} of shape "
            f"{array.shape}"
        )
    if array.dtype.kind == "i" and (minimum := int(array.min())) < 0:
        raise ValueError(f"labels must be non-negative, got {minimum}")
    spatial_ndim = array.ndim - frames
    if spacing is not None and len(spacing) != spatial_ndim:
        raise ValueError(f"spacing must have {spatial_ndim} values, got {tuple(spacing)}")
    overrides = {"spacing": spacing, "unit": unit, "georeference": georeference}
    overrides = {name: value for name, value in overrides.items() if value is not None}
    metadata = metadata.fit_axes(spatial_ndim).override(**overrides)
    request = WriteRequest(Path(path).name, frames, metadata)
    write_file(path, "write_labels", array, request, overwrite)
