"""GAMMA rasters: big-endian raw files, with a parameter file that a directory often shares."""

import math
import re
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from napari_sna.io.formats.raw import read_on_reference_grid, read_raw
from napari_sna.io.interface import ReadRequest
from napari_sna.io.metadata import Georeference, Metadata
from napari_sna.io.raster import Band, EncodedRaster
from napari_sna.io.text import read_text

_SIZE_KEYS = (
    ("width", "nlines"),
    ("interferogram_width", "interferogram_azimuth_lines"),
    ("range_samples", "azimuth_lines"),
    ("range_samp_1", "az_samp_1"),
)
_DTYPES_BY_ITEMSIZE = {1: "u1", 2: ">i2", 4: ">f4", 8: ">c8"}
_COMPLEX_SUFFIXES = (".int", ".diff", ".flt")
_ENTRY_PATTERN = re.compile(r"^[^\S\n]*(\w+)[^\S\n]*:(.*)$", re.MULTILINE)
_UTM_SOUTH_FALSE_NORTHING = 1e7

_Entries = dict[str, list[str]]


@dataclass(frozen=True)
class Grid:
    """The raster geometry and DEM scaling in a parameter file."""

    width: int
    line_count: int
    georeference: Georeference | None
    height_scale: float
    height_offset: float

    def infer_dtype(self, path: Path) -> str | None:
        """Infer the dtype from the file size: the declared one applies only to the SLC or DEM."""
        itemsize, remainder = divmod(path.stat().st_size, self.width * self.line_count)
        # A truncated file must not match a smaller dtype. Only DEMs use int16.
        minimum = 8 if path.suffix.lower() in _COMPLEX_SUFFIXES else 1 if _is_dem(path) else 4
        return None if remainder or itemsize < minimum else _DTYPES_BY_ITEMSIZE.get(itemsize)


def is_parameter_file(path: Path) -> bool:
    return path.name.lower().endswith((".par", "_par", ".off"))


def list_bands(request: ReadRequest) -> list[Band]:
    return [Band(partial(_load_raster, request))]


def read_grid(par: Path) -> Grid | None:
    """Parse a parameter file. Return None if it is of a type that has no raster size."""
    entries: _Entries = {}
    for key, value in _ENTRY_PATTERN.findall(read_text(par)):
        entries.setdefault(key.lower(), []).append((value.split() or [""])[0])
    try:
        for keys in _SIZE_KEYS:
            if all(key in entries for key in keys):
                sizes = [_parse_number(entries, key) for key in keys]
                if not all(size >= 1 and size.is_integer() for size in sizes):
                    raise ValueError(f"{' and '.join(keys)} must be positive integers, got {sizes}")
                scale = _parse_number(entries, "dem_scale", 1)
                offset = _parse_number(entries, "dem_hgt_offset", 0)
                width, line_count = map(int, sizes)
                return Grid(width, line_count, _parse_georeference(entries), scale, offset)
    except ValueError as error:
        raise ValueError(f"in {par.name}, {error}") from None
    return None


def _load_raster(request: ReadRequest) -> EncodedRaster:
    """Read a GAMMA raster. If no parameter file matches, use the grid of `request.like`."""
    path, sidecar = request.path, request.sidecar
    grid = _find_grid(path, sidecar if sidecar and is_parameter_file(sidecar) else request.par)
    if grid is None:
        return EncodedRaster(read_on_reference_grid(request))
    raster = read_raw(replace(request, width=grid.width, dtype=grid.infer_dtype(path)))
    raster = replace(raster, metadata=Metadata(georeference=grid.georeference))
    scale, offset = (grid.height_scale, grid.height_offset) if _is_dem(path) else (1, 0)
    # GAMMA reserves 0 for no data in every raster. Complex 0 is already invalid.
    nodata = None if raster.data.dtype.kind == "c" else 0
    return EncodedRaster(raster, scale, offset, nodata, format_name="GAMMA")


def _find_grid(path: Path, par: Path | None) -> Grid | None:
    """Use `par`, or else a parameter file with the same name, or else one that matches in size."""
    candidates = [] if par else sorted(filter(is_parameter_file, path.parent.iterdir()))
    same_name = [file for file in candidates if file.name[:-4] in (path.name, path.stem)]
    if par := par or max(same_name, key=lambda file: len(file.name), default=None):
        if (grid := read_grid(par)) is None:
            raise ValueError(f"{par.name} does not specify a width and a number of lines")
        if grid.infer_dtype(path) is None:
            raise ValueError(
                f"{path.stat().st_size:,} bytes do not match the shape ({grid.line_count}, "
                f"{grid.width}) in {par.name}: the file is truncated, or has other parameters"
            )
        return grid
    grids = {grid: f.name for f in candidates if (grid := read_grid(f)) and grid.infer_dtype(path)}
    if len(grids) > 1:
        names = " and ".join(grids.values())
        raise ValueError(f"{names} match the file size but differ: select one with the par option")
    return next(iter(grids), None)


def _is_dem(path: Path) -> bool:
    return path.name.lower().endswith(("dem", "dem_seg"))


def _parse_number(entries: _Entries, key: str, default: float | None = None) -> float:
    if key not in entries:
        if default is None:
            raise ValueError(f"{key} is missing")
        return float(default)
    try:
        (number,) = {float(text) for text in entries[key]}
    except ValueError:
        raise ValueError(f"{key} must be one number, such as 1.5, got {entries[key]}") from None
    if not math.isfinite(number):
        raise ValueError(f"{key} must be finite, got {number}")
    return number


def _parse_georeference(entries: _Entries) -> Georeference | None:
    projection = entries.get("dem_projection", [""])[0].upper()
    if not projection:
        return None
    axes = ("lon", "lat") if projection == "EQA" else ("east", "north")
    x, y = (_parse_number(entries, f"corner_{axis}") for axis in axes)
    dx, dy = (_parse_number(entries, f"post_{axis}") for axis in axes)
    crs = None
    if entries.get("ellipsoid_name", ["WGS"])[0].upper().startswith("WGS"):
        if projection == "EQA":
            crs = "EPSG:4326"
        elif projection == "UTM":
            zone = int(_parse_number(entries, "projection_zone"))
            is_south = (
                zone < 0 or _parse_number(entries, "false_northing", 0) == _UTM_SOUTH_FALSE_NORTHING
            )
            crs = f"EPSG:{(32700 if is_south else 32600) + abs(zone)}"
    # GAMMA's corner coordinates refer to the center of the first pixel.
    return Georeference((dx, 0.0, x - dx / 2, 0.0, dy, y - dy / 2), crs)
