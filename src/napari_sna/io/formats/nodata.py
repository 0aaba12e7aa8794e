"""The missing pixels of an image: no-data values, and the sidecars in which GDAL marks them."""

import math
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from tifffile import TiffFile

from napari_sna._utils.arrays import is_lazy
from napari_sna._utils.optional import import_optional
from napari_sna.io.formats.tiff_pixels import parse_nodata, read_series
from napari_sna.io.formats.tiff_validation import check_page_chain
from napari_sna.io.image_file import move_channels_last
from napari_sna.io.raster import is_nodata
from napari_sna.io.text import read_text


def find_valid_pixels(path: Path, data: Any, nodata: float = math.nan) -> Any:
    """Return a one-channel mask of the valid pixels, or None if none is marked as missing.

    `data` has the stored values with the channel axis last. The no-data value of an ``.aux.xml``
    sidecar overrides `nodata`, and a ``.msk`` sidecar (GDAL RFC 15) applies in addition.
    """
    valid_mask = _read_mask_sidecar(path, data)
    if math.isnan(nodata := _read_sidecar_nodata(path, nodata)):
        return valid_mask
    missing = is_nodata(data, nodata)
    # In an 8-bit image, a single channel of a valid pixel often equals the no-data value.
    is_valid = ~(missing.all if data.itemsize == 1 else missing.any)(axis=-1, keepdims=True)
    return is_valid if valid_mask is None else is_valid & valid_mask


def mask_pixels(data: Any, valid_mask: Any) -> Any:
    """Return a masked NumPy or Dask array, or `data` if the one-channel `valid_mask` is None."""
    if valid_mask is None:
        return data
    module = import_optional("dask.array", "dask", "a Dask array") if is_lazy(data) else np
    return module.ma.masked_array(data, ~valid_mask.repeat(data.shape[-1], axis=-1))


def _read_mask_sidecar(path: Path, data: Any) -> Any:
    sidecars = filter(Path.is_file, (Path(f"{path}{suffix}") for suffix in (".msk", ".MSK")))
    if (sidecar := next(sidecars, None)) is None:
        return None
    try:
        with TiffFile(sidecar) as tiff:
            check_page_chain(sidecar, tiff)
            values = read_series(sidecar, tiff, 0, is_lazy(data))
            mask, _ = move_channels_last(values, tiff.series[0].axes)
    except ValueError as error:
        raise ValueError(f"the sidecar {sidecar.name} is damaged: {error}") from error
    if mask.shape[:-1] != data.shape[-3:-1]:
        raise ValueError(
            f"the sidecar {sidecar.name} has shape {mask.shape[:-1]}, but the image has "
            f"{data.shape[-3:-1]}"
        )
    return np.broadcast_to((mask > 0).all(axis=-1, keepdims=True), (*data.shape[:-1], 1))


def _read_sidecar_nodata(path: Path, default: float) -> float:
    if not (sidecar := Path(f"{path}.aux.xml")).is_file():
        return default
    try:
        text = ElementTree.fromstring(read_text(sidecar)).findtext("PAMRasterBand/NoDataValue")
    except ElementTree.ParseError:  # GDAL ignores such a sidecar too.
        return default
    return parse_nodata(text) if text else default
