"""Detecting incomplete TIFF files, whose missing parts tifffile would skip or fill with zeros."""

import math
import struct
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import COMPRESSION, TiffFile

from napari_sna.io.raster import check_file_size

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_MAX_COMPRESSION_RATIOS = {  # Other codecs have no useful bound.
    COMPRESSION.NONE: 1,
    COMPRESSION.PACKBITS: 64,
    COMPRESSION.ADOBE_DEFLATE: 1032,
    COMPRESSION.DEFLATE: 1032,
    COMPRESSION.LZW: 4096,
    COMPRESSION.JPEG: 4096,
    COMPRESSION.LZMA: 2**13,
    COMPRESSION.ZSTD: 2**15,
}


def check_page_chain(path: Path, tiff: TiffFile) -> None:
    """Raise if the file ends before its last page."""
    # Counting the pages also breaks a circular chain, on which `tiff.series` would never return.
    if not (page_count := len(tiff.pages)):
        raise ValueError("the file contains no image: it may be truncated")
    if not tiff.is_scanimage:  # tifffile does not follow the offsets of ScanImage pages.
        _check_ifd_offsets(tiff, page_count)
    # ImageJ writes a stack above 4 GB with a single page. A single slice may have inherited the
    # stack's description, but then the file is too short for a second slice.
    page = tiff.pages.first
    if page_count == 1 and page.is_final and page.dataoffsets[0] > page.offset:
        offset, image_count = page.dataoffsets[0], (tiff.imagej_metadata or {}).get("images", 1)
        if tiff.filehandle.size >= offset + 2 * page.nbytes:
            check_file_size(path, offset + image_count * page.nbytes // page.samplesperpixel)


def _check_ifd_offsets(tiff: TiffFile, page_count: int) -> None:
    """Detect a truncated IFD, whose last bytes tifffile would read as the next IFD's offset."""
    file, layout, offset = tiff.filehandle, tiff.tiff, tiff.pages.first.offset
    with suppress(struct.error):
        for _ in range(page_count):
            file.seek(offset)
            (tag_count,) = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))
            file.seek(offset + layout.tagnosize + tag_count * layout.tagsize)
            (offset,) = struct.unpack(layout.offsetformat, file.read(layout.offsetsize))
    if offset:
        raise ValueError(f"the file is truncated or damaged after page {page_count:,}")


def check_series(path: Path, series: Any) -> None:
    """Raise, before memory is allocated, if the files have less data than the header declares."""
    if not series.is_multifile and series.dataoffset is not None:
        check_file_size(path, series.dataoffset + series.nbytes)
        return
    for page in series:
        if page is None:
            raise ValueError(
                "some planes are missing: the file is incomplete, or other files of its "
                "multi-file set are not in its directory"
            )
        if not series.is_multifile:
            check_page(path, page)


def check_page(path: Path, page: Any) -> None:
    """Raise if a strip or tile of `page` is missing. Empty ones, as in sparse files, are valid."""
    keyframe, byte_counts = page.keyframe, page.databytecounts
    if page.is_contiguous:
        check_file_size(path, page.dataoffsets[0] + keyframe.nbytes * keyframe.is_final)
        return
    if len(byte_counts) < (expected := math.prod(keyframe.chunked)):
        raise ValueError(f"expected {expected:,} strips or tiles, got {len(byte_counts):,}")
    check_file_size(path, max(map(sum, zip(page.dataoffsets, byte_counts, strict=True))))
    if any(byte_counts) and keyframe.compression in _MAX_COMPRESSION_RATIOS:
        bit_count = math.prod(keyframe.chunks) * int(np.min(keyframe.bitspersample))
        check_file_size(path, bit_count // 8 // _MAX_COMPRESSION_RATIOS[keyframe.compression])
