"""PNG, JPEG and the other formats that Pillow reads."""

import itertools
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageFile
import PIL.ImageSequence
from numpy.typing import NDArray

from napari_sna._utils.memory import check_available_memory
from napari_sna.io.formats.geotiff import find_georeference
from napari_sna.io.formats.nodata import find_valid_pixels, mask_pixels
from napari_sna.io.image_file import (
    ORIENTATION_TAG,
    ImageFile,
    apply_orientation,
    build_image_file,
    is_transposed,
)
from napari_sna.io.interface import Content, ReadRequest, WriteRequest, downcast_labels
from napari_sna.io.maps import split_into_bands, uses_palette_indices
from napari_sna.io.metadata import calibrate_resolution
from napari_sna.io.raster import Band, check_file_size

PILLOW_SUFFIXES = (
    *(".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".jp2", ".j2k", ".jpf", ".jpx"),
    *(".bmp", ".dib", ".gif", ".webp", ".avif", ".pbm", ".pfm", ".tga", ".pcx", ".qoi", ".psd"),
)
# Their further images are previews, depth maps or layers.
_SINGLE_FRAME_FORMATS = ("MPO", "PSD")
_PNG_MAX_DPI = 0.0254 * (2**31 - 1)
_PNG_BIT_DEPTH_OFFSET = 24
# Deflate compresses bits by a factor of at most 1032, and JPEG needs a bit for 64 pixels.
_MAX_PIXELS_PER_BYTE = {"PNG": 8 * 1032, "JPEG": 8 * 64, "MPO": 8 * 64}
_SUPPORTED_FORMATS = (
    "supported image formats include TIFF, OME-Zarr, CZI, ND2, LIF, .npy, PNG and JPEG"
)


def read_image(request: ReadRequest) -> ImageFile:
    """Read grayscale or RGB pixels, with any alpha channel. An animation has a frame axis."""
    with _open_image(request.path) as image:
        frame_count = 1 if image.format in _SINGLE_FRAME_FORMATS else getattr(image, "n_frames", 1)
        if max_ratio := _MAX_PIXELS_PER_BYTE.get(image.format or ""):
            check_file_size(request.path, image.width * image.height // max_ratio)
        # Conversion to an array copies the pixels twice.
        pixel_bytes = 1 if image.mode in ("1", "L") else 4
        n_bytes = (2 * frame_count + 1) * image.width * image.height * pixel_bytes
        check_available_memory(n_bytes, f"an image of {image.size} pixels", "save it as tiled TIFF")
        data = _decode_frames(request, image, frame_count)
        if image.mode == "P" and Path(f"{request.path}.aux.xml").is_file():
            stored_values = np.asarray(image)[..., None]  # A no-data value is an index.
        else:
            stored_values = data
        # The PNG subclass's `getexif` would decode the pixels again.
        orientation = PIL.Image.Image.getexif(image).get(ORIENTATION_TAG, 1)
        calibrations = calibrate_resolution(tuple(map(float, image.info.get("dpi", (0, 0)))), "in")
    data = mask_pixels(data, find_valid_pixels(request.path, stored_values))
    axes = file_axes = "TYX" if frame_count > 1 else "YX"
    if not (georeference := find_georeference(request.path)):  # It describes the stored pixels.
        data = apply_orientation(data, orientation, axes.index("Y"))
        axes = axes.replace("YX", "XY") if is_transposed(orientation) else axes
    return build_image_file(
        data, file_axes, axes, calibrations, alpha=True, georeference=georeference
    )


def list_bands(request: ReadRequest) -> list[Band]:
    return split_into_bands(read_image(request), request.path, is_single=True)


def write_png_labels(file: BinaryIO, labels: Any, request: WriteRequest) -> None:
    labels = downcast_labels(np.asarray(labels))
    if labels.ndim != 2 or labels.dtype != np.uint16:
        raise ValueError(
            f"PNG supports 2-D labels up to 65,535, got shape {labels.shape} "
            f"and maximum {labels.max():,}: write .tif"
        )
    metadata, options = request.metadata.convert_unit("µm"), {}
    if metadata.spacing and metadata.unit == "µm" and not request.frames:
        dpi = tuple(25400 / size for size in reversed(metadata.spacing))
        if calibrate_resolution(dpi, "in") and max(dpi) < _PNG_MAX_DPI:
            options["dpi"] = dpi
    PIL.Image.fromarray(labels).save(file, "PNG", compress_level=1, **options)


def _decode_frames(request: ReadRequest, image: PIL.Image.Image, frame_count: int) -> NDArray[Any]:
    """Return the pixels with a channel axis, and with a frame axis if there are several frames."""
    bit_depth = request.signature[_PNG_BIT_DEPTH_OFFSET] if image.format == "PNG" else None
    # Pillow would keep 8 bits of these colors, and shift 12-bit JPEG 2000 to 16 bits.
    if bit_depth == 16:
        decode = imagecodecs.apng_decode if frame_count > 1 else imagecodecs.png_decode
        data = decode(request.path.read_bytes())
    elif image.format == "JPEG2000" and image.mode in ("I;16", "RGB", "RGBA"):
        data = imagecodecs.jpeg2k_decode(request.path.read_bytes(), planar=False)
    else:
        mode = _choose_mode(image, request.content, frame_count)
        frames = [
            _convert_frame(frame, mode)
            for frame in itertools.islice(PIL.ImageSequence.Iterator(image), frame_count)
        ]
        data = np.stack(frames) if frame_count > 1 else frames[0]
        if request.content == "labels" and bit_depth in (2, 4) and image.mode == "L":
            data = data // (255 // (2**bit_depth - 1))  # Pillow stretches the values to 8 bits.
    if request.content == "mask" and image.format in ("JPEG", "MPO"):
        data = (data > data.max() // 2) * np.uint8(255)  # Compression leaves noise in the zeros.
    return data if data.ndim == 3 + (frame_count > 1) else data[..., None]


def _convert_frame(frame: PIL.Image.Image, mode: str) -> NDArray[Any]:
    if mode == "PA":  # Pillow's conversion would ignore a palette's transparency.
        return np.dstack([np.asarray(frame), np.asarray(frame.convert("RGBA"))[..., -1]])
    return np.asarray(frame if frame.mode == mode else frame.convert(mode))


def _open_image(path: Path) -> PIL.Image.Image:
    try:
        image = PIL.Image.open(path)
    except PIL.UnidentifiedImageError:
        if not path.stat().st_size:
            raise ValueError("the file is empty") from None
        raise ValueError(
            f"the file is damaged or in another format; {_SUPPORTED_FORMATS}"
        ) from None
    if isinstance(image, PIL.ImageFile.StubImageFile):  # Pillow identifies it, but has no decoder.
        image.close()
        raise ValueError(f"the file is {image.format}; {_SUPPORTED_FORMATS}")
    return image


def _choose_mode(image: PIL.Image.Image, content: Content, frame_count: int) -> str:
    """Return the Pillow mode to convert to: L, P or RGB with optional alpha, or a numeric mode."""
    if image.mode.startswith(("I", "F")):
        return image.mode
    if content == "mask" and image.format in ("JPEG", "MPO"):
        return "L"
    alpha = "A" if image.has_transparency_data else ""
    if image.mode != "P":
        return ("L" if PIL.Image.getmodebase(image.mode) == "L" else "RGB") + alpha
    if image.format == "GIF" and frame_count > 1:  # Each frame may have its own palette.
        return "RGB" + alpha
    palette = np.reshape(image.getpalette() or [], (-1, 3))
    if uses_palette_indices(content, palette):
        return "P" + alpha
    return ("L" if (palette == palette[:, :1]).all() else "RGB") + alpha
