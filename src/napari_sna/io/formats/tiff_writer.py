"""Writing TIFF and OME-TIFF. A Dask array is streamed in tiles."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import tifffile
from numpy.typing import NDArray

from napari_sna._utils.arrays import is_lazy
from napari_sna._utils.units import get_micrometers, get_seconds
from napari_sna.io.formats.tiff_pixels import GDAL_NODATA_TAG
from napari_sna.io.interface import WriteRequest, downcast_labels
from napari_sna.io.metadata import Metadata
from napari_sna.io.windows import TILE_SIZE, iter_row_strips

_MAX_CLASSIC_TIFF_BYTES = 2**31
_MAX_RATIONAL = 2**32 - 1


def write_labels(file: BinaryIO, labels: Any, request: WriteRequest) -> None:
    labels = downcast_labels(labels)
    ndim = labels.ndim - request.frames
    if not 1 <= ndim <= 3 or labels.dtype == np.uint64:
        raise ValueError(
            f"TIFF does not support {labels.dtype} labels of shape {labels.shape}: "
            "use .zarr or .npy"
        )
    _write_ome(file, labels, request)


def write_raster(file: BinaryIO, array: Any, request: WriteRequest) -> None:
    """Write OME-TIFF if there is a calibration and OME supports the array, or else plain TIFF."""
    frames, metadata = request.frames, request.metadata
    nodata_tags = [(GDAL_NODATA_TAG, "s", 0, "nan", True)] if array.dtype.kind == "f" else []
    is_supported = 1 <= array.ndim - frames <= 3 and array.dtype not in (np.int64, np.uint64)
    if is_supported and (metadata.spacing or metadata.translation or metadata.time_step):
        _write_ome(file, array, request, extratags=nodata_tags)
        return
    array = array[(None,) * (2 - array.ndim)]  # A 1-D array is stored as one row.
    axes = ("T" * frames + "QQZYX"[5 + frames - array.ndim :]) if array.ndim <= 5 else None
    options = _build_resolution(metadata.fit_axes(2))
    _write_planes(
        file, array, extratags=nodata_tags, metadata={"axes": axes} if axes else {}, **options
    )


def _write_ome(file: BinaryIO, array: Any, request: WriteRequest, **options: Any) -> None:
    if array.ndim - request.frames == 1:
        array = array[..., None, :]
    metadata = request.metadata.fit_axes(array.ndim - request.frames)
    fields = _build_ome_fields(
        array.shape, request.frames, metadata.convert_unit(metadata.storage_unit)
    )
    _write_planes(file, array, ome=True, metadata=fields, **_build_resolution(metadata), **options)


def _write_planes(file: BinaryIO, array: Any, **options: Any) -> None:
    """Write grayscale pages, with `options` for `tifffile.imwrite`. Integers are compressed."""
    options |= {"photometric": "minisblack", "bigtiff": array.nbytes > _MAX_CLASSIC_TIFF_BYTES}
    if array.dtype.kind in "iu":
        options |= {"compression": "zlib", "compressionargs": {"level": 1}}
    if is_lazy(array):
        # Tile sizes must be multiples of 16. The tiles in the buffer are encoded concurrently.
        tile = tuple(min(TILE_SIZE, -(-size // 16) * 16) for size in array.shape[-2:])
        options |= {"shape": array.shape, "dtype": array.dtype, "tile": tile, "buffersize": 2**25}
        array = _iter_tiles(array)
    tifffile.imwrite(file, array, **options)


def _build_resolution(metadata: Metadata) -> dict[str, Any]:
    """Return the baseline tags, from which ImageJ and other programs without OME read a scale."""
    if not (metadata.spacing and (micrometers := get_micrometers(metadata.unit))):
        return {}
    resolution = tuple(1e4 / (size * micrometers) for size in metadata.spacing[:-3:-1])
    if not all(1 / _MAX_RATIONAL < value < _MAX_RATIONAL for value in resolution):
        return {}
    return {"resolution": resolution, "resolutionunit": "CENTIMETER"}


def _build_ome_fields(shape: tuple[int, ...], frames: bool, metadata: Metadata) -> dict[str, Any]:
    """Return tifffile's description of an OME image. Its axes are page, row and column."""
    axes = "ZYX"[frames - len(shape) :]
    fields: dict[str, Any] = {"axes": "T" * frames + axes}
    spacing, unit = metadata.spacing or (1.0,) * len(axes), metadata.unit or "pixel"
    # The position of each plane, by the name of its attribute.
    indices = dict(zip(fields["axes"], np.indices(shape[:-2]), strict=False))
    positions: dict[str, tuple[Any, str]] = {}
    for index, (axis, size) in enumerate(zip(axes, spacing, strict=True)):
        if (metadata.spacing or metadata.translation) and index not in metadata.uncalibrated_axes:
            fields |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": unit}
        if metadata.translation:
            offsets = metadata.translation[index] + size * indices.get(axis, 0)
            positions[f"Position{axis}"] = offsets, unit
    if frames and metadata.time_step and (get_seconds(time_unit := metadata.time_unit or "s")):
        fields |= {"TimeIncrement": metadata.time_step, "TimeIncrementUnit": time_unit}
        if metadata.start_time:
            positions["DeltaT"] = metadata.start_time + metadata.time_step * indices["T"], time_unit
    for name, (values, value_unit) in positions.items():
        plane_values = np.broadcast_to(values, shape[:-2]).ravel().tolist()
        plane_fields = {name: plane_values, f"{name}Unit": [value_unit] * len(plane_values)}
        fields.setdefault("Plane", {}).update(plane_fields)
    return fields


def _iter_tiles(array: Any) -> Iterator[NDArray[Any]]:
    for _, _, strip in iter_row_strips(array):
        for row in range(0, strip.shape[0], TILE_SIZE):
            for column in range(0, strip.shape[1], TILE_SIZE):
                yield strip[row : row + TILE_SIZE, column : column + TILE_SIZE].copy()
