"""The table of file formats, and dispatch to their readers and writers."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, Literal

from napari_sna._utils.files import PathLike, create_directory_atomic, open_atomic
from napari_sna._utils.optional import import_optional
from napari_sna.io.formats import (
    czi,
    dimap,
    gamma,
    gdal,
    geojson,
    geotiff,
    hdf5,
    headers,
    imagej_roi,
    lif,
    nd2,
    netpbm,
    nifti,
    npy,
    ome_zarr,
    pillow,
    raw,
    scenes,
    tiff,
    tiff_writer,
    vrt,
)
from napari_sna.io.image_file import ImageFile
from napari_sna.io.interface import OutlineRequest, ReadRequest, WriteRequest
from napari_sna.io.metadata import Georeference
from napari_sna.io.raster import Band
from napari_sna.measurements.outlines import Outline

type ReadOperation = Literal["read_image", "list_bands"]
type WriteOperation = Literal["write_labels", "write_raster", "write_outlines"]
# Called with the file or directory from `Format.open_output`, and a NumPy or Dask array.
type Writer = Callable[[Any, Any, WriteRequest], None]


@dataclass(frozen=True)
class Format:
    """A row of `FORMATS`. A reader or writer is None if the format does not support it."""

    name: str
    suffixes: tuple[str, ...] = ()  # Lowercase. They select the writer.
    matches: Callable[[ReadRequest], bool] | None = None  # Selects the reader; None tests suffixes.
    extra: tuple[str, str] | None = None  # A required module, and the extra that installs it.
    read_image: Callable[[ReadRequest], ImageFile] | None = None
    list_bands: Callable[[ReadRequest], list[Band]] | None = None  # The raster reader.
    write_labels: Writer | None = None
    write_raster: Writer | None = None
    write_outlines: Callable[[BinaryIO, Iterable[Outline], OutlineRequest], None] | None = None
    # For a format whose files may contain several images: their indices and names.
    list_series: Callable[[ReadRequest], dict[int, str]] | None = None
    needs_georeference: bool = False  # Whether the writers skip data without a georeference.
    open_output: Callable[..., AbstractContextManager[Any]] = open_atomic

    def find_suffix(self, path: PathLike) -> str:
        """Return the member of `suffixes` that `path` ends with, or an empty string."""
        name = Path(path).name.lower()
        return next((suffix for suffix in self.suffixes if name.endswith(suffix)), "")

    def check_extra(self) -> None:
        """Raise ModuleNotFoundError if the required module is not installed."""
        if self.extra:
            import_optional(*self.extra, self.name)


def _make_container_format(
    name: str,
    suffixes: tuple[str, ...],
    matches: Callable[[ReadRequest], bool],
    extra: tuple[str, str],
    list_scenes: scenes.SceneLister,
) -> Format:
    read_image = partial(scenes.read_image, list_scenes)
    list_series = partial(scenes.list_series, list_scenes)
    return Format(name, suffixes, matches, extra, read_image, list_series=list_series)


_GEO = ("rasterio", "geo")
# The first row that supports an operation and matches the file is used. Signatures precede
# suffixes, which may be missing or wrong, and a header in the file precedes a sidecar.
FORMATS = (
    Format(
        "OME-Zarr",
        (ome_zarr.ZARR_SUFFIX,),
        lambda request: request.path.is_dir(),
        extra=("zarr", "dask"),
        read_image=ome_zarr.read_image,
        list_bands=ome_zarr.list_bands,
        write_labels=ome_zarr.write_array,
        write_raster=ome_zarr.write_array,
        list_series=ome_zarr.list_series,
        open_output=create_directory_atomic,
    ),
    Format(
        "GeoTIFF",
        (".tif", ".tiff"),
        geotiff.is_geotiff,
        extra=_GEO,
        list_bands=geotiff.list_bands,
        write_labels=geotiff.write_labels,
        write_raster=geotiff.write_raster,
        needs_georeference=True,
    ),
    Format(
        "TIFF",
        (".tif", ".tiff"),
        tiff.is_tiff,
        list_bands=tiff.list_bands,
        write_labels=tiff_writer.write_labels,
        write_raster=tiff_writer.write_raster,
    ),
    # Vendors' variants share only the byte order mark, with which a raw raster might also start.
    Format(
        "TIFF and its variants",
        tiff.TIFF_SUFFIXES,
        lambda request: request.signature.startswith((b"II", b"MM")),
        read_image=tiff.read_image,
        list_series=tiff.list_series,
    ),
    Format(
        "NumPy",
        (".npy",),
        npy.is_npy,
        read_image=npy.read_image,
        list_bands=npy.list_bands,
        write_labels=npy.write_array,
        write_raster=npy.write_array,
    ),
    Format(
        "PGM or PPM",
        netpbm.NETPBM_SUFFIXES,
        netpbm.is_netpbm,
        read_image=netpbm.read_image,
        list_bands=netpbm.list_bands,
    ),
    Format(
        "NIfTI",
        nifti.NIFTI_SUFFIXES,
        nifti.is_nifti,
        extra=("nibabel", "mri"),
        read_image=nifti.read_image,
        list_bands=nifti.list_bands,
        write_raster=nifti.write_raster,
    ),
    _make_container_format("CZI", (".czi",), czi.is_czi, czi.CZI_EXTRA, czi.list_scenes),
    _make_container_format("ND2", (".nd2",), nd2.is_nd2, nd2.ND2_EXTRA, nd2.list_scenes),
    _make_container_format("LIF", (".lif",), lif.is_lif, lif.LIF_EXTRA, lif.list_scenes),
    _make_container_format(
        "HDF5", hdf5.HDF5_SUFFIXES, hdf5.is_hdf5, hdf5.HDF5_EXTRA, hdf5.list_scenes
    ),
    Format("PNG", (".png",), list_bands=pillow.list_bands, write_labels=pillow.write_png_labels),
    Format("BMP, PBM or JPEG", (".bmp", ".pbm", ".jpg", ".jpeg"), list_bands=pillow.list_bands),
    Format("GeoJSON", (".geojson", ".json"), write_outlines=geojson.write_outlines),
    Format("ImageJ ROI set", (".zip",), write_outlines=imagej_roi.write_outlines),
    Format("BEAM-DIMAP", (), dimap.is_dimap_opened, _GEO, list_bands=dimap.list_bands),
    Format("VRT", (), vrt.is_vrt_opened, _GEO, list_bands=vrt.list_bands),
    Format("HDF5, netCDF, Surfer or SRTM", (), gdal.is_grid, _GEO, list_bands=gdal.list_bands),
    Format("ENVI, ISCE or ROI_PAC", (), headers.has_header, _GEO, list_bands=headers.list_bands),
    Format("VRT", (), vrt.has_vrt_sidecar, _GEO, list_bands=vrt.list_bands),
    Format("raw", (), raw.has_layout_options, list_bands=raw.list_bands),
    # The fallbacks for rasters and for images match every file, so they must be last.
    Format("GAMMA or headerless", (), lambda _: True, list_bands=gamma.list_bands),
    Format("Pillow", pillow.PILLOW_SUFFIXES, lambda _: True, read_image=pillow.read_image),
)


def list_suffixes(operation: ReadOperation | WriteOperation) -> tuple[str, ...]:
    """Return the suffixes of the formats that support `operation`, without duplicates."""
    rows = (row for row in FORMATS if getattr(row, operation))
    return tuple(dict.fromkeys(suffix for row in rows for suffix in row.suffixes))


def detect_format(request: ReadRequest, operation: ReadOperation) -> Format:
    """Return the first format that supports `operation` and matches the file."""
    file_format = next(
        row
        for row in FORMATS
        if getattr(row, operation)
        and (row.matches(request) if row.matches else row.find_suffix(request.path))
    )
    file_format.check_extra()
    return file_format


def select_format(
    path: PathLike, operation: WriteOperation, georeference: Georeference | None = None
) -> Format:
    """Return the first format that supports `operation` and the suffix of `path`."""
    for row in FORMATS:
        is_usable = getattr(row, operation) and (georeference or not row.needs_georeference)
        if is_usable and row.find_suffix(path):
            row.check_extra()
            return row
    noun = "rasters" if operation == "write_raster" else operation.removeprefix("write_")
    raise ValueError(f"{noun} are written as {', '.join(list_suffixes(operation))}, got {path}")


def write_file(
    path: PathLike, operation: WriteOperation, array: Any, request: WriteRequest, overwrite: bool
) -> None:
    """Write `array` atomically, in the format that `select_format` returns."""
    file_format = select_format(path, operation, request.metadata.georeference)
    with file_format.open_output(path, overwrite=overwrite) as output:
        getattr(file_format, operation)(output, array, request)
