"""The georeference of a GDAL dataset, and the sidecars that can supply it."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from napari_sna.io.metadata import Georeference
from napari_sna.io.text import parse_transform, read_text, read_xml

IMAGE_DRIVERS = {  # By signature. GDAL reads only the georeference of these formats.
    b"\x89PNG": "PNG",
    b"\xff\xd8": "JPEG",
    b"BM": "BMP",
    b"GIF8": "GIF",
    b"RIFF": "WEBP",
    b"P5": "PNM",
    b"P6": "PNM",
    b"\0\0\0\x0cjP": "JP2OpenJPEG",
}
_WORLD_FILE_DRIVERS = ("GTiff", "EHdr", *IMAGE_DRIVERS.values())
_RPC_SUFFIXES = (".rpb", "_rpc.txt")
_MAX_LONGITUDE, _MAX_LATITUDE = 361, 91  # A pixel's corner may lie beyond a pole.
_RADAR_DRIVERS = ("ISCE", "ROI_PAC", "VRT", "HDF5Image")


def has_georeference_sidecar(path: Path) -> bool:
    """Return whether `path` has a world file, a file of RPCs or GDAL's ``.aux.xml``."""
    suffixes = (f"{path.suffix}.aux.xml", *_RPC_SUFFIXES, *_list_world_suffixes(path))
    return _find_sidecar(path, *suffixes) is not None


def normalize_sidecars(path: Path) -> dict[str, bytes]:
    """Validate the ``.aux.xml`` of `path`, and return it by name if GDAL needs it re-encoded.

    GDAL silently ignores a sidecar that it cannot parse.
    """
    if not (auxiliary := _find_sidecar(path, f"{path.suffix}.aux.xml")):
        return {}
    text = read_text(auxiliary).strip()
    if not re.search("<(GeoTransform|SRS|GCPList|NoDataValue)", text):
        return {}  # A file with only statistics is irrelevant, even if it is damaged.
    if transform := read_xml(auxiliary).findtext("GeoTransform"):
        parse_transform(transform.split(","), "GeoTransform", auxiliary)
    return select_changed({auxiliary: text})


def select_changed(texts: dict[Path, str]) -> dict[str, bytes]:
    """Encode the texts that differ from their files by more than line endings, by file name."""
    return {
        path.name: text.encode() + b"\n"
        for path, text in texts.items()
        if text.encode() != b"\n".join(path.read_bytes().rstrip().splitlines())
    }


def get_georeference(dataset: Any, path: Path) -> Georeference | None:
    """Return the georeference of an open dataset, whose data file is `path`."""
    transform: tuple[float, ...] | None = tuple(dataset.transform)[:6]
    if not np.isfinite(dataset.transform).all():
        raise ValueError(f"the transform is not finite: {transform}")
    if dataset.transform.is_degenerate:
        raise ValueError(f"the transform has a pixel size of 0: {transform}")
    crs = dataset.crs
    gcps: tuple[tuple[float, ...], ...] = ()
    if dataset.transform.is_identity:
        transform, (points, gcp_crs) = None, dataset.gcps
        gcps = tuple((point.row, point.col, point.x, point.y, point.z) for point in points)
        crs = gcp_crs or crs
    world_file = _find_sidecar(path, *_list_world_suffixes(path))
    if world_file and dataset.driver in _WORLD_FILE_DRIVERS and not gcps:
        used_suffixes = {Path(name).suffix for name in dataset.files}
        if transform is None or world_file.suffix in used_suffixes:
            transform = _read_world_file(world_file)
    crs_text = crs.wkt if crs else None
    if dataset.driver == "HDF5Image" and not (transform or gcps):
        transform = _get_mintpy_transform(dataset.tags())
    if dataset.driver in _RADAR_DRIVERS and not gcps:
        transform, crs_text = _correct_radar_grid(dataset, transform, crs_text)
    if transform and not crs_text and (projection := _find_sidecar(path, ".prj")):
        crs_text = _read_projection(projection)
    rpcs = dataset.tags(ns="RPC") or None
    has_fields = transform or crs_text or gcps or rpcs
    return Georeference(transform, crs_text, gcps, rpcs) if has_fields else None


def _get_mintpy_transform(tags: dict[str, str]) -> tuple[float, ...] | None:
    """Return the transform in the attributes that MintPy copies from ROI_PAC headers."""
    keys = ("X_STEP", "X_FIRST", "Y_STEP", "Y_FIRST")
    if not all(key in tags for key in keys):
        return None
    dx, x, dy, y = (float(tags[key]) for key in keys)
    return dx, 0.0, x, 0.0, dy, y


def _correct_radar_grid(
    dataset: Any, transform: tuple[float, ...] | None, crs: str | None
) -> tuple[tuple[float, ...] | None, str | None]:
    """Return the transform and CRS of a raster whose header only implies degrees.

    GDAL, and ISCE in its VRTs, label any coordinates as WGS 84. After multilooking they are pixel
    offsets, with the number of looks as the step. It labels few ROI_PAC and MintPy grids.
    """
    if not (dataset.crs.is_geographic if crs else dataset.driver != "VRT"):
        return transform, crs
    if transform is None or min(transform[0], transform[4]) >= 1:
        return None, None
    corners = np.reshape(transform, (2, 3)) @ [[0, dataset.width], [0, dataset.height], [1, 1]]
    if (np.abs(corners).max(axis=1) <= (_MAX_LONGITUDE, _MAX_LATITUDE)).all():
        return transform, crs or "EPSG:4326"
    epsg = (dataset.tags() | dataset.tags(ns="ROI_PAC")).get("EPSG", "")  # MintPy adds this key.
    return transform, f"EPSG:{epsg}" if epsg.isdecimal() else None


def _read_world_file(path: Path) -> tuple[float, ...]:
    """Return the transform. GDAL ignores or misreads a file with a byte order mark."""
    values = read_text(path).replace(",", ".").split()  # ArcGIS writes the locale's decimal mark.
    a, d, b, e, x, y = parse_transform(values, "the transform", path)
    if a * e == b * d:
        raise ValueError(f"the transform in {path.name} has a pixel size of 0")
    return a, b, x - (a + b) / 2, d, e, y - (d + e) / 2  # (x, y) is the first pixel's center.


def _read_projection(path: Path) -> str | None:
    """Return the CRS in an ESRI ``.prj`` file, or None if it has the format that predates WKT."""
    from rasterio.crs import CRS

    if "[" not in (text := read_text(path).strip()):
        return None
    try:
        return str(CRS.from_wkt(text).wkt)
    except ValueError as error:
        raise ValueError(f"{path.name} does not contain a valid CRS: {error}") from None


def _list_world_suffixes(path: Path) -> tuple[str, ...]:
    """Return ``.tfw``, ``.tifw`` and ``.wld`` for ``.tif``, in GDAL's order of priority."""
    suffix = path.suffix.lower()
    return (f"{suffix[:2]}{suffix[-1]}w", f"{suffix}w", ".wld") if suffix else (".wld",)


def _find_sidecar(path: Path, *suffixes: str) -> Path | None:
    """Return the first file with the stem of `path` and one of `suffixes`, in either case."""
    names = (path.stem + spelling for suffix in suffixes for spelling in (suffix, suffix.upper()))
    return next(filter(Path.is_file, map(path.with_name, names)), None)
