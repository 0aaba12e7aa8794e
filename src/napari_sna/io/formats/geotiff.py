"""Detecting GeoTIFF, and reading and writing it through GDAL."""

import math
import struct
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile

from napari_sna._utils.arrays import is_lazy
from napari_sna.io.formats import gdal
from napari_sna.io.formats.gdal_dataset import (
    Source,
    check_auxiliary_files,
    link_for_gdal,
    open_dataset,
    open_gdal_session,
)
from napari_sna.io.formats.georeference import (
    IMAGE_DRIVERS,
    get_georeference,
    has_georeference_sidecar,
    normalize_sidecars,
)
from napari_sna.io.formats.tiff_validation import TIFF_SIGNATURES, check_page
from napari_sna.io.interface import ReadRequest, WriteRequest, downcast_labels, read_signature
from napari_sna.io.metadata import Georeference
from napari_sna.io.raster import Band
from napari_sna.io.windows import TILE_SIZE, iter_row_strips

# The tags of GeoTIFF and of RPCs, and GDAL's for scales and band names.
_GDAL_TAGS = (33550, 33922, 34264, 34735, 50844, 42112)


def is_geotiff(request: ReadRequest) -> bool:
    """Return whether the file is a TIFF with a georeference, scale or mask, even in a sidecar."""
    if not request.signature.startswith(TIFF_SIGNATURES):
        return False
    with tifffile.TiffFile(request.path) as tiff:
        has_tags = any(tag in tiff.pages.first.tags for tag in _GDAL_TAGS)
        if has_tags or any(page.aspage().is_mask for page in tiff.pages[1:2]):
            return True
        if _is_stack(tiff):  # QGIS creates an .aux.xml for any file that it opens, even a stack.
            return False
    return has_georeference_sidecar(request.path) or Path(f"{request.path}.msk").is_file()


def find_georeference(path: Path) -> Georeference | None:
    """Return the georeference in an image file or in its sidecars, if rasterio is installed."""
    if path.is_dir():
        return None
    request = ReadRequest(path, read_signature(path))
    driver = next((d for s, d in IMAGE_DRIVERS.items() if request.signature.startswith(s)), None)
    if is_geotiff(request):
        driver = "GTiff"
    elif not (driver and (driver == "JP2OpenJPEG" or has_georeference_sidecar(path))):
        return None
    if find_spec("rasterio") is None:
        return None
    source = _create_source(path, driver)
    check_auxiliary_files(source.path)
    with open_dataset(source) as dataset:
        return get_georeference(dataset, source.path)


def list_bands(request: ReadRequest) -> list[Band]:
    with tifffile.TiffFile(request.path) as tiff:
        check_page(request.path, tiff.pages.first)
        if _is_stack(tiff):
            raise ValueError("the GeoTIFF has several pages: save them as bands or as files")
    return gdal.list_bands(request, _create_source(request.path, "GTiff"))


def write_labels(file: BinaryIO, labels: Any, request: WriteRequest) -> None:
    write_raster(file, downcast_labels(labels), request)


def write_raster(file: BinaryIO, array: Any, request: WriteRequest) -> None:
    """Write each plane as a band. A Dask array is written in tiles."""
    georeference, (height, width) = request.metadata.georeference, array.shape[-2:]
    assert georeference
    # GDAL must not write an .aux.xml, which would keep the temporary name.
    with open_gdal_session() as rasterio, rasterio.Env(GDAL_PAM_ENABLED="NO"):
        profile = {
            "driver": "GTiff",
            "count": math.prod(array.shape[:-2]),
            "height": height,
            "width": width,
            "dtype": array.dtype,
            "nodata": np.nan if array.dtype.kind == "f" else None,
            "crs": georeference.crs or rasterio.CRS(),
            "transform": georeference.transform and rasterio.Affine(*georeference.transform),
            "gcps": [rasterio.control.GroundControlPoint(*p) for p in georeference.gcps] or None,
            "rpcs": georeference.rpcs and dict(georeference.rpcs),
            "bigtiff": "if_safer",
        }
        if georeference.crs and not _fits_geotiff_keys(georeference.crs):
            profile["geotiff_keys_flavor"] = "ESRI_PE"
        if array.dtype.kind in "iu":
            profile |= {"compress": "deflate", "zlevel": 1}
        if is_lazy(array):
            _write_tiles(rasterio, Path(file.name), array, profile)
            return
        with rasterio.MemoryFile() as memory_file:
            with memory_file.open(**profile) as dataset:
                dataset.write(array.reshape(-1, height, width))
            file.write(memory_file.getbuffer())


def _create_source(path: Path, driver: str) -> Source:
    return Source(path.absolute(), (driver,), normalize_sidecars(path))


@lru_cache
def _fits_geotiff_keys(crs: str) -> bool:
    """Return whether the standard keys can hold `crs`. GDAL drops it otherwise."""
    with open_gdal_session() as rasterio, rasterio.MemoryFile() as file:
        file.open("GTiff", 1, 1, 1, crs, dtype="uint8").close()
        with file.open() as dataset:
            return bool(dataset.crs)


def _is_stack(tiff: tifffile.TiffFile) -> bool:
    """Return whether a second page has the shape of the first. GDAL would ignore it."""
    second_page = (page.aspage() for page in tiff.pages[1:2])
    return any(page.shape == tiff.pages.first.shape and not page.is_mask for page in second_page)


def _write_tiles(rasterio: Any, path: Path, array: Any, profile: dict[str, Any]) -> None:
    tiling = {"tiled": True, "blockxsize": TILE_SIZE, "blockysize": TILE_SIZE, "interleave": "band"}
    message = "some tiles were not written: the disk may be full"
    try:
        with (
            link_for_gdal(path.absolute()) as link,
            rasterio.open(link, "w", **profile, **tiling, num_threads="all_cpus") as dataset,
        ):
            for plane_index, first_row, strip in iter_row_strips(array):
                window = ((first_row, first_row + len(strip)), (0, dataset.width))
                dataset.write(strip[None], [plane_index + 1], window=window)
    except rasterio.errors.RasterioIOError as error:
        raise OSError(f"{message} ({error.__cause__ or error})") from error
    # GDAL flushes the last tiles and the tags on close, and does not report a failure there.
    if not _has_all_tiles(path):
        raise OSError(message)


def _has_all_tiles(path: Path) -> bool:
    size = path.stat().st_size
    try:
        with tifffile.TiffFile(path) as tiff:
            page = tiff.pages.first
            tiles = list(zip(page.dataoffsets, page.databytecounts, strict=True))
    except ValueError, IndexError, struct.error:  # The header or the tags are incomplete.
        return False
    return bool(tiles) and all(count and offset + count <= size for offset, count in tiles)
