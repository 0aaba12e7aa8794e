"""Format-independent reading of images and scalar maps."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from napari_sna._utils.files import PathLike, is_zarr
from napari_sna.io.formats.map_units import add_map_spacing
from napari_sna.io.image_file import ImageFile
from napari_sna.io.interface import Content, ReadRequest, read_signature
from napari_sna.io.maps import to_scalar_map
from napari_sna.io.raster import wrap_read_errors
from napari_sna.io.registry import detect_format, list_suffixes
from napari_sna.io.windows import Lazy

IMAGE_SUFFIXES = list_suffixes("read_image")
_CONTENT_BY_ROLE: dict[str, Content] = {
    "mask": "mask",
    "boundaries": "probabilities",
    "beta_map": "values",
}


def read_image(path: PathLike, *, series: int | None = None, lazy: Lazy = False) -> ImageFile:
    """Read TIFF, OME-Zarr, CZI, ND2, LIF, HDF5, NIfTI, ``.npy``, or any image that Pillow opens.

    Palettes and CMYK are converted to RGB, and the EXIF orientation is applied. A file with a
    no-data value or a mask gives a masked array.

    Parameters
    ----------
    series : int, optional
        The index of the image, in a file that contains several.
    lazy : bool or callable, optional
        Return a Dask array, except for NIfTI and Pillow. A callable decides from the `Size`.

    Raises
    ------
    ValueError
        If the file is damaged or is not an image.
    MemoryError
        If the image does not fit in memory.
    """
    return _read_file(Path(path), "image", series, lazy)


def list_series(path: PathLike) -> dict[int, str]:
    """Return the index and name of each scene or position in a file, without reading its pixels.

    An index is a `series` for `read_image`, and a name may be empty. Thumbnails are omitted.
    """
    path = Path(path)
    request = ReadRequest(path, b"" if is_zarr(path) else read_signature(path))
    with wrap_read_errors(path):
        file_format = detect_format(request, "read_image")
        return file_format.list_series(request) if file_format.list_series else {0: ""}


def read_map(path: PathLike, *, lazy: Lazy = False, role: str | None = None) -> NDArray[Any]:
    """Read one value per pixel: a mask, labels or boundary probabilities.

    Transparent and masked pixels are 0. A palette image gives its indices, and grayscale that was
    saved as RGB gives one channel. Otherwise, each color is mapped to a distinct integer.

    Parameters
    ----------
    role : str, optional
        The parameter of `segment` that the map is for. It selects one of several named bands.
        ``"boundaries"`` and ``"beta_map"`` are continuous: they take the gray levels of a gray
        palette, and must not be in color. A ``"mask"`` in JPEG is thresholded.
    """
    return read_map_file(path, lazy=lazy, role=role).data


def read_map_file(path: PathLike, *, lazy: Lazy = False, role: str | None = None) -> ImageFile:
    """Like `read_map`, but return the values with their metadata."""
    content = _CONTENT_BY_ROLE.get(role or "", "labels")
    image = _read_file(Path(path), content, None, lazy)
    with wrap_read_errors(Path(path)):
        return to_scalar_map(image, content)


def _read_file(path: Path, content: Content, series: int | None, lazy: Lazy) -> ImageFile:
    signature = b"" if is_zarr(path) else read_signature(path)
    request = ReadRequest(path, signature, lazy, series, content=content)
    with wrap_read_errors(path):
        file_format = detect_format(request, "read_image")
        if series not in (None, 0) and not file_format.list_series:
            raise ValueError(f"series must be 0 for a format with a single image, got {series}")
        assert file_format.read_image
        image = file_format.read_image(request)
        spatial_ndim = image.data.ndim - (image.channel_axis == -1) - (image.frame_axis == 0)
        return replace(image, metadata=add_map_spacing(image.metadata, spatial_ndim))
