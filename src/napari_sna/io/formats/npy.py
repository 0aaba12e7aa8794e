"""NumPy ``.npy`` files."""

from typing import Any, BinaryIO

import numpy as np

from napari_sna._utils.arrays import is_lazy
from napari_sna.io.image_file import ImageFile
from napari_sna.io.interface import ReadRequest, WriteRequest
from napari_sna.io.raster import Band, EncodedRaster, Raster
from napari_sna.io.windows import (
    create_lazy_memmap,
    infer_axes,
    iter_row_strips,
    should_read_lazily,
)


def is_npy(request: ReadRequest) -> bool:
    return request.signature.startswith(np.lib.format.MAGIC_PREFIX)


def read_image(request: ReadRequest) -> ImageFile:
    """Memory-map the file, which detects truncation before any value is read."""
    try:
        memmap = np.load(request.path, mmap_mode="r", allow_pickle=False)
    except ValueError as error:
        raise ValueError(f"the file is truncated or contains pickled objects ({error})") from error
    axes = infer_axes(memmap.shape)
    if should_read_lazily(request.lazy, memmap.shape, axes, memmap.dtype):
        return ImageFile(create_lazy_memmap(request.path, memmap, axes))
    return ImageFile(memmap)


def list_bands(request: ReadRequest) -> list[Band]:
    def load() -> EncodedRaster:
        array = read_image(request).data
        data = array if is_lazy(array) else np.array(array)  # The copy releases the memory map.
        return EncodedRaster(Raster(data, files=(request.path,)))

    return [Band(load)]


def write_array(file: BinaryIO, array: Any, request: WriteRequest) -> None:
    if not is_lazy(array):
        np.save(file, array)
        return
    header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
    np.lib.format.write_array_header_1_0(file, header)
    for _, _, strip in iter_row_strips(array):
        file.write(strip.data)
