"""PGM and PPM images. Pillow would stretch their values to the full range of the data type."""

import math
import re

import numpy as np

from napari_sna.io.image_file import ImageFile, build_image_file
from napari_sna.io.interface import ReadRequest
from napari_sna.io.maps import split_into_bands
from napari_sna.io.raster import Band, check_file_size
from napari_sna.io.windows import create_lazy_memmap, should_read_lazily

NETPBM_SUFFIXES = (".pgm", ".ppm", ".pnm")
_MAX_HEADER_BYTES = 2**16
_COMMENT = rb"#[^\r\n]*+"
# The magic number, then width, height and maxval, then a single whitespace character.
_HEADER = re.compile(
    rb"P([2356])" + (rb"(?:\s|%b)++(\d++)" % _COMMENT) * 3 + rb"(?:%b)?\s" % _COMMENT
)


def is_netpbm(request: ReadRequest) -> bool:
    return re.match(rb"P[2356](\s+[\d#]|#)", request.signature) is not None


def read_image(request: ReadRequest) -> ImageFile:
    """Read the stored values, as uint16 if maxval exceeds 255. Probabilities are divided by it."""
    with request.path.open("rb") as file:
        header = _HEADER.match(file.read(_MAX_HEADER_BYTES))
    if header is None or not 0 < int(header[4]) < 2**16:
        raise ValueError("the PGM or PPM header is truncated or damaged")
    kind, width, height, max_value = map(int, header.groups())
    shape = (height, width, 3 if kind in (3, 6) else 1)
    dtype, is_text = np.dtype(np.uint8 if max_value < 2**8 else np.uint16), kind in (2, 3)
    value_count = math.prod(shape)
    check_file_size(request.path, header.end() + value_count * (1 if is_text else dtype.itemsize))
    is_windowed = should_read_lazily(not is_text and request.lazy, shape, "YXS", dtype)
    if is_text:
        tokens = re.sub(_COMMENT, b"", request.path.read_bytes()[header.end() :]).split()
        if len(tokens) < value_count:
            raise ValueError(f"the file is truncated: expected {value_count:,} values")
        data = np.array(list(map(int, tokens[:value_count])), dtype).reshape(shape)
    else:
        memmap = np.memmap(request.path, dtype.newbyteorder(">"), "r", header.end(), shape)
        data = (
            create_lazy_memmap(request.path, memmap, "YXS")
            if is_windowed
            else np.array(memmap, dtype)
        )
    if request.content == "probabilities" and max_value not in (2**8 - 1, 2**16 - 1):
        data = data / np.float32(max_value)
    return build_image_file(data, "YX", "YX", {})


def list_bands(request: ReadRequest) -> list[Band]:
    return split_into_bands(read_image(request), request.path, is_single=True)
