"""Reading the bands and datasets of a raster through GDAL."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_sna.blockwise.grid import Box
from napari_sna.io.formats.gdal_dataset import (
    Source,
    check_auxiliary_files,
    open_dataset,
    open_gdal_session,
)
from napari_sna.io.formats.georeference import get_georeference
from napari_sna.io.formats.raw import is_byte_swapped
from napari_sna.io.interface import ReadRequest, read_signature
from napari_sna.io.raster import Band, EncodedRaster, Raster, check_file_size
from napari_sna.io.windows import Lazy, create_lazy_array, should_read_lazily

_RAW_DRIVERS = ("ENVI", "EHdr", "ISCE", "ROI_PAC", "SRTMHGT", "VRT")
_GRID_DRIVERS = ("netCDF", "HDF5", "HDF5Image", "GSBG", "GS7BG", "SRTMHGT")
_GRID_SIGNATURES = (b"\x89HDF", b"CDF\1", b"CDF\2", b"CDF\5", b"DSBB", b"DSRB")
_SRTM_NAME = re.compile(r"[NS]\d\d[EW]\d{3}.*\.hgt", re.IGNORECASE)


def is_grid(request: ReadRequest) -> bool:
    """Return whether the file is HDF5, netCDF, a Surfer grid or an SRTM tile."""
    is_srtm = _SRTM_NAME.fullmatch(request.path.name) is not None
    return is_srtm or request.signature.startswith(_GRID_SIGNATURES)


def list_bands(request: ReadRequest, source: Source | None = None) -> list[Band]:
    """List the bands or subdatasets of a file. `source` is optional if `is_grid` is true."""
    source = source or Source(request.path.absolute(), _GRID_DRIVERS)
    check_auxiliary_files(source.path)
    load = partial(_load_band, request.lazy)
    with open_dataset(source) as dataset:
        if dataset.count > 1 and dataset.driver in ("netCDF", "HDF5Image"):
            return [Band(partial(load, source))]  # GDAL's bands are the frames of one dataset.
        if dataset.count:
            return [
                Band(partial(load, source, number), description or "")
                for number, description in enumerate(dataset.descriptions, 1)
                if number != _find_alpha_band(dataset)
            ]
        # Only the netCDF driver reads CF coordinates, which NISAR's HDF5 files also have.
        is_cf = dataset.driver == "netCDF" or any("grid_mapping" in key for key in dataset.tags())
        prefix, tags = "NETCDF" if is_cf else "HDF5", dataset.tags(ns="SUBDATASETS")
    # Rebuild the subdataset names, because the stored ones could refer to any location.
    names = [text.rpartition('":')[2] for key, text in tags.items() if key.endswith("_NAME")]
    return [
        Band(partial(load, source._replace(subdataset=(prefix, name))), name.lstrip("/"))
        for name in names
    ]


def _find_alpha_band(dataset: Any) -> int | None:
    """Return the number of the validity band that ``gdalwarp -dstalpha`` appends, or None."""
    return dataset.count if dataset.count > 1 and dataset.colorinterp[-1].name == "alpha" else None


@contextmanager
def _buffer_classic_netcdf(source: Source) -> Iterator[Source]:
    """Yield `source`, or an in-memory copy of classic netCDF, where GDAL detects truncation."""
    path = source.path
    if not read_signature(path).startswith(b"CDF"):
        yield source
        return
    with open_gdal_session() as rasterio, rasterio.MemoryFile(path.read_bytes(), ext=".nc") as file:
        try:
            yield source._replace(buffer_name=file.name)
        except ValueError as error:
            if file.name.rpartition("/")[2] not in str(error):
                raise
            raise ValueError("the file is truncated or damaged") from error


def _load_band(lazy: Lazy, source: Source, band: int | None = None) -> EncodedRaster:
    """Read the band with this 1-based number, or all bands as frames if `band` is None."""
    path = source.path
    with _buffer_classic_netcdf(source) as buffered, open_dataset(buffered) as dataset:
        band = 1 if dataset.count == 1 else band
        shape, index = dataset.shape if band else (dataset.count, *dataset.shape), (band or 1) - 1
        axes, dtype = "TYX"[-len(shape) :], dataset.dtypes[index].replace("_int16", "64")
        if dataset.driver in _RAW_DRIVERS:
            _check_raw_layout(path, dataset, index + 1)
        is_windowed = should_read_lazily(buffered is source and lazy, shape, axes, dtype)

        def read_array(method: str, band: int | None, dtype: str) -> Any:
            if not is_windowed:
                return getattr(dataset, method)(band)
            tile_shape = (1, *dataset.block_shapes[index])[-len(shape) :]
            read_window = partial(_read_window, source, method, band)
            return create_lazy_array(path, read_window, shape, dtype, axes, tile_shape)

        valid_mask = None
        if alpha_band := _find_alpha_band(dataset):
            valid_mask = read_array("read", alpha_band, dataset.dtypes[-1]) > 0
        elif [flag.name for flag in dataset.mask_flag_enums[index]] == ["per_dataset"]:
            valid_mask = read_array("read_masks", band, "uint8") > 0
        raster = Raster(
            read_array("read", band, dtype),
            get_georeference(dataset, path),
            frame_axis=None if band else 0,
            files=(path,),
            byte_order=">" if _get_envi_header(dataset).get("byte_order") == "1" else "<",
        )
        unit = dataset.units[index] or dataset.tags(index + 1).get("units")
        return EncodedRaster(
            raster,
            scale=dataset.scales[index],
            offset=dataset.offsets[index],
            nodata=dataset.nodatavals[index],
            valid_mask=valid_mask,
            value_unit=unit or dataset.tags().get("DATA_UNITS", ""),
            format_name=dataset.driver,
        )


def _read_window(source: Source, method: str, band: int | None, box: Box) -> Any:
    bands = band or list(range(box[0].start + 1, box[0].stop + 1))
    with open_dataset(source) as dataset:
        return getattr(dataset, method)(bands, window=tuple((s.start, s.stop) for s in box[-2:]))


def _get_envi_header(dataset: Any) -> dict[str, str]:
    return {key.lower(): value for key, value in dataset.tags(ns="ENVI").items()}


def _check_raw_layout(path: Path, dataset: Any, band: int) -> None:
    """Raise if the header does not match the size or byte order of `path`. GDAL checks neither."""
    envi = _get_envi_header(dataset)
    if envi.get("file_compression", "0") != "0":
        return
    pixel_bytes = sum(4 if t == "complex_int16" else np.dtype(t).itemsize for t in dataset.dtypes)
    offset = int(envi.get("header_offset", 0))
    n_bytes = pixel_bytes * dataset.width * dataset.height
    check_file_size(path, offset + n_bytes)
    # A VRT may describe only part of a file. ENVI's a.hdr is found for both a.int and a.cor.
    if dataset.driver != "VRT" and (size := path.stat().st_size) >= offset + 2 * n_bytes:
        raise ValueError(
            f"the file has {size:,} bytes, but the header describes {n_bytes:,}: the header has "
            "the wrong type or size, or belongs to another file"
        )
    rows = {dataset.height * eighths // 8 for eighths in range(8)}
    sample = [dataset.read(band, window=((row, row + 1), (0, dataset.width))) for row in rows]
    if is_byte_swapped(np.concatenate(sample)):
        raise ValueError("the values are plausible only in the other byte order: fix the header")
