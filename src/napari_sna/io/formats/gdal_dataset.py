"""Opening GDAL datasets, restricted to local files."""

import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, NamedTuple

from napari_sna._utils.optional import import_optional
from napari_sna.io.formats.tiff_validation import TIFF_SIGNATURES
from napari_sna.io.interface import read_signature
from napari_sna.io.text import to_utf8_name

_CACHE_BYTES = 2**25  # Each block is read once, so a larger cache would only duplicate the data.


class Source(NamedTuple):
    """The arguments that open a GDAL dataset. Unlike the dataset, they can be pickled."""

    path: Path  # Absolute, so that GDAL never interprets it as a URL.
    drivers: tuple[str, ...]  # Other drivers may follow URLs in a file, so they are never tried.
    sidecars: Mapping[str, bytes] = {}  # By file name, the content that GDAL gets instead.
    subdataset: tuple[str, str] | None = None  # GDAL's prefix for the format, and a dataset name.
    vrt: str | None = None  # The XML of a VRT that refers to `to_gdal_name(path.name)`.
    buffer_name: str | None = None  # GDAL's name for an in-memory copy of the file.


class _GlobalSettings:
    """Process-wide settings. The first thread to enter applies them; the last restores them."""

    def __init__(self) -> None:
        self._lock, self._user_count, self._exit_stack = threading.Lock(), 0, ExitStack()

    @contextmanager
    def apply(self, rasterio: Any) -> Iterator[None]:
        with self._lock:
            if not self._user_count:
                set_cache = partial(rasterio.env.set_gdal_config, "GDAL_CACHEMAX")
                self._exit_stack.callback(set_cache, rasterio.env.get_gdal_config("GDAL_CACHEMAX"))
                set_cache(_CACHE_BYTES)
                self._exit_stack.enter_context(warnings.catch_warnings())
                warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            self._user_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._user_count -= 1
                if not self._user_count:
                    self._exit_stack.close()


_GLOBAL_SETTINGS = _GlobalSettings()


@contextmanager
def open_gdal_session() -> Iterator[Any]:
    """Yield the rasterio module, configured for local files that need not be georeferenced."""
    rasterio = import_optional("rasterio", "geo", "this format")
    environment = rasterio.Env(
        CPL_VSIL_CURL_ALLOWED_FILENAME="none",
        GDAL_NETCDF_VERIFY_DIMS="NO",
        GDAL_NETCDF_IGNORE_XY_AXIS_NAME_CHECKS="YES",
    )
    with environment, _GLOBAL_SETTINGS.apply(rasterio):
        try:
            yield rasterio
        except rasterio.errors.RasterioError as error:
            raise ValueError(str(error.__cause__ or error)) from error


@contextmanager
def open_dataset(source: Source) -> Iterator[Any]:
    with open_gdal_session() as rasterio, link_for_gdal(source.path) as path:
        source = source._replace(path=path)
        with _create_reader(rasterio, source) as dataset:
            lacks_coordinates = dataset.driver == "netCDF" and dataset.transform.is_identity
            if not lacks_coordinates or "NC_GLOBAL#GDAL" in dataset.tags():
                yield dataset
                return
        # Without coordinates, GDAL assumes the bottom-up row order that it writes itself.
        with rasterio.Env(GDAL_NETCDF_BOTTOMUP="NO"), _create_reader(rasterio, source) as dataset:
            yield dataset


def to_gdal_name(name: str) -> str:
    """Replace the characters that GDAL cannot accept: invalid UTF-8, and a subdataset's quotes."""
    return to_utf8_name(name).replace('"', "_")


@contextmanager
def link_for_gdal(path: Path) -> Iterator[Path]:
    """Yield `path`, or if GDAL cannot accept it, a temporary link among links to its sidecars."""
    if to_gdal_name(str(path)) == str(path):
        yield path
        return
    with TemporaryDirectory(prefix="sna-") as directory:
        for file in path.parent.iterdir():
            if file.name.startswith(path.stem):
                Path(directory, to_gdal_name(file.name)).symlink_to(file.absolute())
        yield Path(directory, to_gdal_name(path.name))


def check_auxiliary_files(path: Path) -> None:
    """Require mask and overview sidecars to be TIFF, because GDAL opens them with any driver."""
    names = {f"{path.name}{suffix}".lower() for suffix in (".msk", ".ovr")}
    for file in path.parent.iterdir():
        if file.name.lower() in names and not read_signature(file).startswith(TIFF_SIGNATURES):
            raise ValueError(f"the sidecar {file.name} is not a TIFF file: move or rename it")


def _create_reader(rasterio: Any, source: Source) -> Any:
    name, drivers = source.buffer_name or str(source.path), list(source.drivers)
    if source.vrt:
        return rasterio.io.DatasetReader(source.vrt, drivers, ROOT_PATH=str(source.path.parent))
    if source.subdataset:
        name = f'{source.subdataset[0]}:"{name}":{source.subdataset[1]}'
    if not source.sidecars:
        return rasterio.io.DatasetReader(name, drivers)
    # GDAL tries only some spellings of a suffix if it cannot list the directory.
    sidecars = {to_gdal_name(key).lower(): content for key, content in source.sidecars.items()}

    def open_file(name: str, mode: str = "rb") -> BinaryIO:
        content = sidecars.get(Path(name).name.lower())
        return Path(name).open("rb") if content is None else BytesIO(content)

    return rasterio.open(name, driver=drivers[0], opener=open_file)
