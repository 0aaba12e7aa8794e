import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_array_equal
from support.partitions import make_quadrant_image, make_quadrant_labels
from support.rasters import write_geotiff

import napari_sna as sna
from napari_sna.io import read_image, read_map


def segment_file(path):
    file = read_image(path)
    return sna.segment(file.data, **file.options)


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "lzw"},
        {"byteorder": ">", "tile": (16, 16), "bigtiff": True},
        {"planarconfig": "separate", "photometric": "rgb"},
    ],
)
def test_storage_options_do_not_affect_pixels(options, tmp_path):
    pixels = make_quadrant_image().astype(np.uint16) * 16
    stored = np.moveaxis(pixels, -1, 0) if "planarconfig" in options else pixels
    tifffile.imwrite(tmp_path / "a.TIF", stored, **options)
    assert_array_equal(read_image(tmp_path / "a.TIF").data, pixels)


def test_miniswhite_is_inverted(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.uint8([[0, 55]]), photometric="miniswhite")
    assert read_image(tmp_path / "a.tif").data.tolist() == [[255, 200]]


OME_SIZES = {
    "PhysicalSizeZ": 2,
    "PhysicalSizeY": 0.25,
    "PhysicalSizeX": 500,
    "PhysicalSizeXUnit": "nm",
}


@pytest.mark.parametrize(
    "options",
    [
        {"ome": True, "metadata": {"axes": "TZCYX", **OME_SIZES}},
        {
            "imagej": True,
            "resolution": (2, 4),
            "metadata": {"axes": "TZCYX", "spacing": 2, "unit": "micron"},
        },
    ],
)
def test_reads_ome_and_imagej_axes_and_spacing(options, tmp_path):
    stack = np.random.default_rng(0).integers(0, 999, (2, 3, 4, 8, 9), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", stack, **options)
    file = read_image(tmp_path / "a.tif")
    assert_array_equal(file.data, np.moveaxis(stack, 2, -1))
    assert (file.alpha, file.unit) == (False, "µm")
    frames = segment_file(tmp_path / "a.tif")
    assert [(h.shape, h.spacing) for h in frames] == [((3, 8, 9), (2, 0.25, 0.5))] * 2


def test_declared_z_axis_is_not_a_channel_axis(tmp_path):
    volume = np.zeros((3, 8, 9), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", volume, imagej=True, metadata={"axes": "ZYX"})
    assert segment_file(tmp_path / "a.tif").shape == (3, 8, 9)
    tifffile.imwrite(tmp_path / "b.tif", volume, photometric="minisblack")
    with pytest.raises(ValueError, match="channel_axis"):
        segment_file(tmp_path / "b.tif")


def test_multiple_images_require_series_option(tmp_path):
    for seed in range(2):
        tifffile.imwrite(tmp_path / "a.tif", make_quadrant_image(seed=seed), append=True)
    with pytest.raises(ValueError, match="2 separate images"):
        read_image(tmp_path / "a.tif")
    assert_array_equal(read_image(tmp_path / "a.tif", series=1).data, make_quadrant_image(seed=1))


def test_imagej_inverting_lookup_table_is_ignored(tmp_path):
    options = {"description": "ImageJ=1.54f\n", "photometric": "miniswhite", "metadata": None}
    tifffile.imwrite(tmp_path / "a.tif", np.uint8([[0, 255]]), **options)
    assert read_map(tmp_path / "a.tif").tolist() == [[0, 255]]


@pytest.mark.parametrize(
    ("band_count", "dtype", "nodata"),
    [(1, "f4", -9999), (3, "u1", 0), (5, "u2", 65535), (1, "u1", None), (3, "u1", None)],
)
@pytest.mark.parametrize("lazy", [False, True])
def test_mask_matches_gdal(band_count, dtype, nodata, lazy, tmp_path):
    bands = np.moveaxis(make_quadrant_image(noise=0), -1, 0)[np.arange(band_count) % 3].astype(
        dtype
    )
    bands[1:2, :2] = 0  # A zero in a single channel is valid.
    bands[:, make_quadrant_labels() == 4] = nodata or 0
    with rasterio.open(write_geotiff(tmp_path / "a.tif", bands, nodata=nodata), "r+") as file:
        if nodata is None:
            file.write_mask(make_quadrant_labels() != 4)
        valid = file.dataset_mask() > 0
    image = read_image(tmp_path / "a.tif", lazy=lazy)
    blocks = {"block_size": 16} if lazy else {}
    assert_array_equal(
        np.asarray(sna.segment(image.data, **image.options, **blocks).labels) > 0, valid
    )
    if band_count == 1:
        assert_array_equal(read_map(tmp_path / "a.tif", lazy=lazy), bands[0] * valid)
