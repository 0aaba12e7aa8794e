import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from support.partitions import COLORS, make_quadrant_image, make_quadrant_labels

import napari_sna as sna
from napari_sna.io import read_image, read_map


def segment_file(path):
    file = read_image(path)
    return sna.segment(file.data, **file.options)


def make_palette_image():
    image = PIL.Image.fromarray((make_quadrant_labels() - 1).astype(np.uint8))
    image.putpalette(COLORS.astype(np.uint8).tobytes())
    return image


@pytest.mark.parametrize("name", ["a.png", "a.gif", "a.bmp", "a.TIF"])
def test_palette_is_converted_to_rgb(name, tmp_path):
    make_palette_image().save(tmp_path / name)
    pixels = read_image(tmp_path / name).data
    assert_array_equal(pixels >> 8 * (pixels.itemsize - 1), make_quadrant_image(noise=0))
    assert_array_equal(segment_file(tmp_path / name).labels, make_quadrant_labels())
    assert_array_equal(read_map(tmp_path / name), make_quadrant_labels() - 1)


@pytest.mark.parametrize(
    ("mode", "name"), [("P", "a.png"), ("LA", "a.png"), ("RGBA", "a.png"), ("RGBA", "a.tif")]
)
def test_transparent_pixels_are_masked(mode, name, tmp_path):
    image = make_palette_image()
    image.info["transparency"] = 3
    (image if mode == "P" else image.convert("RGBA").convert(mode)).save(tmp_path / name)
    assert_array_equal(segment_file(tmp_path / name).labels, make_quadrant_labels() % 4)


@pytest.mark.parametrize(("name", "options"), [("a.jpg", {"quality": 100}), ("a.tif", {})])
def test_cmyk_is_converted_to_rgb(name, options, tmp_path):
    PIL.Image.fromarray(make_quadrant_image(noise=0)).convert("CMYK").save(
        tmp_path / name, **options
    )
    file = read_image(tmp_path / name)
    assert not file.alpha
    assert_allclose(file.data * (235 / file.data.max()), make_quadrant_image(noise=0), atol=3)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied(orientation, tmp_path):
    exif = PIL.Image.Exif()
    exif[274] = orientation
    PIL.Image.fromarray(make_quadrant_image()).save(tmp_path / "a.jpg", exif=exif)
    with PIL.Image.open(tmp_path / "a.jpg") as stored:
        expected = np.asarray(PIL.ImageOps.exif_transpose(stored))
        tags = [(274, "H", 1, orientation)]
        tifffile.imwrite(tmp_path / "a.tif", np.asarray(stored), extratags=tags)
    assert_array_equal(read_image(tmp_path / "a.jpg").data, expected)
    assert_array_equal(read_image(tmp_path / "a.tif").data, expected)


@pytest.mark.parametrize("shape", [(6, 7), (6, 7, 2), (6, 7, 3), (6, 7, 4)])
def test_png_keeps_16_bits(shape, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 4096, shape, np.uint16)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(pixels))
    assert_array_equal(read_image(tmp_path / "a.png").data, pixels)


def test_animation_has_frame_axis(tmp_path):
    first, second = (
        PIL.Image.fromarray(a)
        for a in (make_quadrant_image(noise=0), make_quadrant_image(noise=0)[::-1])
    )
    first.save(tmp_path / "a.gif", save_all=True, append_images=[second])
    assert [h.labels.max() for h in segment_file(tmp_path / "a.gif")] == [4, 4]
    assert_array_equal(read_image(tmp_path / "a.gif").data, [first, second])


def test_signature_overrides_suffix(tmp_path):
    PIL.Image.fromarray(make_quadrant_image()).save(tmp_path / "a.tif", "PNG")
    assert_array_equal(read_image(tmp_path / "a.tif").data, make_quadrant_image())


def test_read_map_reduces_gray_rgb_to_one_channel(tmp_path):
    mask = (make_quadrant_labels() > 2) * np.uint8(255)
    PIL.Image.fromarray(mask).convert("RGBA").save(tmp_path / "a.png")
    assert_array_equal(read_map(tmp_path / "a.png"), mask)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.npy"])
@pytest.mark.parametrize("fraction", [0, 0.5])
def test_read_image_rejects_truncated_file(name, fraction, tmp_path):
    path = tmp_path / name
    if name == "a.npy":
        np.save(path, make_quadrant_image())
    else:
        PIL.Image.fromarray(make_quadrant_image()).save(path)
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    with pytest.raises(ValueError, match=f"cannot read .*{name}"):
        read_image(path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.png", b"", "the file is empty"),
        ("a.txt", b"some words", "another format; .* TIFF"),
        ("a.bufr", b"BUFR" + bytes(100), "the file is BUFR; .* CZI"),
    ],
    ids=["empty", "text", "BUFR"],
)
def test_unsupported_file_error_lists_supported_formats(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_image(tmp_path / name)


@pytest.mark.parametrize("shape", [(6, 7), (6, 7, 3)])
def test_jpeg_2000_keeps_12_bits(shape, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 4096, shape, np.uint16)
    content = imagecodecs.jpeg2k_encode(pixels, bitspersample=12, reversible=True)
    (tmp_path / "a.jp2").write_bytes(content)
    assert_array_equal(read_image(tmp_path / "a.jp2").data, pixels)


def test_animation_keeps_16_bits(tmp_path):
    frames = np.random.default_rng(0).integers(0, 4096, (2, 6, 7), np.uint16)
    (tmp_path / "a.png").write_bytes(imagecodecs.apng_encode(frames))
    assert_array_equal(read_image(tmp_path / "a.png").data, frames)
