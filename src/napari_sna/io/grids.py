"""Comparison and resampling of raster grids, and conversion of map coordinates."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna._utils.validation import resolve_thread_count
from napari_sna.io.formats.gdal_dataset import open_gdal_session
from napari_sna.io.formats.nifti import get_voxel_to_world
from napari_sna.io.metadata import Georeference
from napari_sna.io.raster import Raster

# In pixels. Processors disagree on whether a coordinate is a pixel's corner or its center.
_MAX_GRID_OFFSET = 0.51
_MIN_RESAMPLING_OFFSET = 1e-3


def check_same_grid(raster: Raster, like: Raster | None) -> Raster:
    """Return `raster`. Raise if `like` is on a different grid; its frame axis may be omitted."""
    if like is None:
        return raster
    shape, like_shape = raster.data.shape, like.data.shape
    frame_shape = tuple(size for axis, size in enumerate(like_shape) if axis != like.frame_axis)
    like_name = like.files[0].name if like.files else "the phase"
    if shape not in (like_shape, frame_shape):
        raise ValueError(f"the raster has shape {shape}, but {like_name} has {like_shape}")
    check_same_georeference(raster.georeference, like.georeference, shape[-2:], like_name)
    matrix, like_matrix = get_voxel_to_world(raster), get_voxel_to_world(like)
    if matrix is not None and like_matrix is not None:
        corners = _list_corners((*shape[::-1], 1, 1)[:3])
        _check_offset(_compute_offset(matrix @ corners, like_matrix, corners), like_name)
    return raster


def check_same_georeference(
    georeference: Georeference | None,
    like: Georeference | None,
    shape: Sequence[int],
    like_name: str,
) -> None:
    """Raise if two georeferences put a grid of `shape` (rows, columns) at different positions.

    Two CRSs are compared by the positions that they give, so equivalent definitions are accepted.
    """
    if not (georeference and like):
        return
    offset = _compute_map_offset(georeference, like, shape)
    if offset > _MAX_GRID_OFFSET and not _is_same_crs(georeference.crs, like.crs):
        raise ValueError(
            f"the raster has the CRS {_format_crs(georeference.crs)}, but {like_name} has "
            f"{_format_crs(like.crs)}: reproject it to the same grid"
        )
    _check_offset(offset, like_name)


def resample_to_grid(raster: Raster, like: Raster) -> Raster:
    """Resample bilinearly to the grid of `like` if both are georeferenced, padding with NaN."""
    source, target, shape = raster.georeference, like.georeference, like.data.shape[-2:]
    if not (
        source and source.transform and source.crs and target and target.transform and target.crs
    ) or (
        raster.data.shape == shape
        and _compute_map_offset(source, target, shape) < _MIN_RESAMPLING_OFFSET
    ):
        return check_same_grid(raster, like)
    data = np.full(shape, np.nan, np.float32)
    with open_gdal_session() as rasterio:
        from rasterio.warp import Resampling, reproject

        reproject(
            raster.data,
            data,
            src_transform=rasterio.Affine(*source.transform),
            src_crs=source.crs,
            src_nodata=np.nan,
            dst_transform=rasterio.Affine(*target.transform),
            dst_crs=target.crs,
            dst_nodata=np.nan,
            resampling=Resampling.bilinear,
            num_threads=resolve_thread_count(None),
        )
    if np.isnan(data).all():
        raise ValueError("the DEM has no valid heights within the extent of the phase")
    return replace(raster, data=data, metadata=like.metadata)


def map_to_pixels(points: NDArray[Any], like: Raster | None, *, in_degrees: bool) -> NDArray[Any]:
    """Convert rows of (x, y) in map units, or of (longitude, latitude), to (row, column)."""
    if like is None or like.georeference is None or not like.georeference.transform:
        raise ValueError("the phase has no map transform, so points must have a row and a column")
    matrix, (x, y) = _to_matrix(like.georeference.transform), points.T
    if in_degrees and (np.abs(y) > 90).any():
        raise ValueError(f"latitude must be in the range [-90, 90], got {y[np.abs(y).argmax()]:g}")
    if in_degrees and (crs := like.georeference.crs):
        with open_gdal_session():
            from rasterio.warp import transform

            x, y = np.array(transform("EPSG:4326", crs, x, y))
        in_degrees = _is_geographic(crs)
    if in_degrees:  # GMT's longitudes often range from 0 to 360.
        center_longitude = matrix[0] @ [*np.divide(like.data.shape[:-3:-1], 2), 1]
        x = x + 360 * np.round((center_longitude - x) / 360)
    columns, rows, _ = np.linalg.solve(matrix, [x, y, np.ones(len(x))])
    return np.column_stack([rows - 0.5, columns - 0.5])


def _to_matrix(transform: Sequence[float]) -> NDArray[Any]:
    """Return the matrix that maps (column, row, 1), from the outer corner, to (x, y, 1)."""
    return np.reshape([*transform, 0, 0, 1], (3, 3))


def _list_corners(sizes: Sequence[int]) -> NDArray[Any]:
    """Return the corners of a grid as columns of homogeneous coordinates."""
    return np.transpose(list(itertools.product(*((0, size) for size in sizes), [1])))


def _compute_offset(positions: NDArray[Any], matrix: NDArray[Any], corners: NDArray[Any]) -> float:
    """Return the largest offset in pixels of world `positions` from `corners` under `matrix`."""
    return float(np.abs(np.linalg.solve(matrix, positions) - corners).max())


def _check_offset(offset: float, like_name: str) -> None:
    if offset > _MAX_GRID_OFFSET:
        raise ValueError(f"the raster is offset by up to {offset:,.1f} pixels from {like_name}")


def _compute_map_offset(source: Georeference, like: Georeference, shape: Sequence[int]) -> float:
    """Return the largest offset in pixels between corresponding corners, or 0 if unknown."""
    is_same_crs = _is_same_crs(source.crs, like.crs)
    if not (source.transform and like.transform):
        is_comparable = not (source.gcps or like.gcps)  # Control points have their own CRS.
        return math.inf if is_comparable and not is_same_crs else 0.0
    corners, like_matrix = _list_corners((*shape[::-1], 1)[:2]), _to_matrix(like.transform)
    positions = _to_matrix(source.transform) @ corners
    if not is_same_crs:
        with open_gdal_session():
            from rasterio._err import CPLE_BaseError
            from rasterio.warp import transform

            try:
                positions[:2] = transform(source.crs, like.crs, *positions[:2])
            except CPLE_BaseError:  # The corners are outside the domain of a CRS.
                return math.inf
        if not np.isfinite(positions).all():
            return math.inf
    offset = _compute_offset(positions, like_matrix, corners)
    if offset > _MAX_GRID_OFFSET and _is_geographic(like.crs or source.crs):
        # Longitudes range from -180 to 180 or from 0 to 360.
        positions[0] += 360 * np.round((like_matrix[0] @ corners - positions[0]) / 360)
        return _compute_offset(positions, like_matrix, corners)
    return offset


def _is_same_crs(crs: str | None, other: str | None) -> bool:
    """Return whether two definitions are equal, or at least one is missing."""
    if not (crs and other) or crs == other:
        return True
    with open_gdal_session() as rasterio:
        return bool(rasterio.CRS.from_user_input(crs) == rasterio.CRS.from_user_input(other))


def _is_geographic(crs: str | None) -> bool:
    if not crs or find_spec("rasterio") is None:
        return crs == "EPSG:4326"
    with open_gdal_session() as rasterio:
        return bool(rasterio.CRS.from_user_input(crs).is_geographic)


def _format_crs(crs: str | None) -> str:
    with open_gdal_session() as rasterio:
        return str(rasterio.CRS.from_user_input(crs).to_string())
