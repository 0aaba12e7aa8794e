from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import rasterio
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from support.partitions import is_same_partition, make_quadrant_image, make_quadrant_labels
from support.rasters import write_geotiff

from napari_sna import io

INDICES = (make_quadrant_labels() - 1).astype(np.uint8)
PALETTE_FILES = ["a.png", "a.tif", "a.bmp"]


def write_palette_image(path, palette, **options):
    image = PIL.Image.fromarray(INDICES)
    image.putpalette(np.uint8(palette).tobytes())
    image.save(path, **options)


@pytest.mark.parametrize("name", PALETTE_FILES)
@pytest.mark.parametrize("role", [None, "mask", "regions", "boundaries"])
def test_color_palette_gives_indices(name, role):
    write_palette_image(name, [(68, 1, 84), (128, 0, 0), (0, 0, 0), (128, 0, 0)])
    assert_array_equal(io.read_map(name, role=role), INDICES)
    assert_array_equal(io.read_mask(name).data, INDICES > 0)


@pytest.mark.parametrize("name", PALETTE_FILES)
def test_gray_palette_gives_levels_only_for_continuous_map(name):
    levels = np.uint8([200, 0, 255, 90])
    write_palette_image(name, levels.repeat(3))
    assert_array_equal(io.read_map(name), INDICES)
    boundaries = io.read_map(name, role="boundaries")
    assert_array_equal(boundaries >> 8 * (boundaries.itemsize - 1), levels[INDICES])


def test_animated_palette_gives_indices():
    second = PIL.Image.fromarray(3 - INDICES)
    second.putpalette(range(12))
    write_palette_image("a.png", np.arange(12), save_all=True, append_images=[second])
    assert_array_equal(io.read_map("a.png"), [INDICES, 3 - INDICES])


def test_transparent_index_is_zero():
    write_palette_image("a.png", np.arange(12), transparency=3)
    assert_array_equal(io.read_map("a.png"), INDICES % 3)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("band_count", [2, 3])
def test_band_is_selected_by_name(band_count, lazy):
    bands = np.stack([255 - INDICES, INDICES, 2 * INDICES])[:band_count]
    with rasterio.open(write_geotiff("a.tif", bands), "r+") as file:
        file.descriptions = ("interior", "Boundaries", "background")[:band_count]
    assert_array_equal(io.read_map("a.tif", role="boundaries", lazy=lazy), INDICES)
    with pytest.raises(ValueError, match=r"different channels \(interior, Boundaries"):
        io.read_map("a.tif", role="mask", lazy=lazy)


def test_colors_are_labels_but_not_probabilities():
    PIL.Image.fromarray(make_quadrant_image(noise=0)).save("a.png")
    assert is_same_partition(io.read_map("a.png", role="regions"), INDICES + 1)
    for role in ("boundaries", "beta_map"):
        with pytest.raises(ValueError, match=r"a\.png.* 3 different channels"):
            io.read_map("a.png", role=role)


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_jpeg_mask_ignores_compression_noise(mode):
    mask = np.hypot(*(np.indices((40, 50)) - 21)) < 13
    PIL.Image.fromarray(mask).convert(mode).save("a.jpg")
    assert_array_equal(io.read_map("a.jpg", role="mask") > 0, mask)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("bit_depth", [2, 4])
def test_png_labels_of_few_bits_are_not_stretched(bit_depth):
    profile = {"count": 1, "dtype": "uint8", "nbits": bit_depth}
    with rasterio.open("a.png", "w", "PNG", *INDICES.shape[::-1], **profile) as file:
        file.write(INDICES, 1)
    assert_array_equal(io.read_map("a.png"), INDICES)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_alpha_is_not_a_band(name):
    PIL.Image.fromarray(np.dstack([INDICES * 85, (INDICES != 2) * np.uint8(255)])).save(name)
    assert_allclose(io.read_coherence(name).data, np.where(INDICES == 2, np.nan, INDICES / 3), 1e-6)


def test_probabilities_in_pgm_are_relative_to_maxval():
    Path("a.pgm").write_bytes(b"P2 3 1 1000 0 250 1000")
    assert io.read_map("a.pgm", role="boundaries").tolist() == [[0, 0.25, 1]]


def test_map_file_has_metadata_of_one_channel():
    tifffile.imwrite("a.tif", np.dstack([INDICES] * 3), resolution=(2, 2), resolutionunit=5)
    file = io.read_map_file("a.tif")
    assert (file.data.shape, file.channel_axis, file.spacing) == (INDICES.shape, None, (0.5, 0.5))
