"""The missing pixels of an image are those that GDAL reports."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_array_equal

from napari_sna import io

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

BANDS = np.random.default_rng(0).integers(1, 200, (5, 40, 50))
MISSING = np.zeros(BANDS.shape[1:], bool)
MISSING[:16, :32] = MISSING[35, 45] = True
TILED = {"tiled": True, "blockxsize": 16, "blockysize": 16}


@pytest.fixture(params=[False, True], ids=["eager", "lazy"])
def read_bands(request):
    def read(path):
        image = io.read_image(path, lazy=request.param)
        data = image.data.compute() if hasattr(image.data, "compute") else image.data
        return np.moveaxis(np.ma.atleast_3d(data), -1, 0)

    return read


def write_bands(path, bands, driver="GTiff", **profile):
    count, height, width = bands.shape
    with rasterio.open(
        path, "w", driver, width, height, count, dtype=bands.dtype, **profile
    ) as file:
        file.write(bands)


@pytest.mark.parametrize("compress", ["lerc", "lerc_deflate", "lerc_zstd"])
@pytest.mark.parametrize(
    ("count", "layout"),
    [(1, {"blockysize": 7}), (1, TILED), (3, TILED), (3, {"interleave": "band"})],
)
def test_lerc_keeps_nan(compress, count, layout, read_bands):
    bands = np.where(MISSING, np.nan, BANDS[:count]).astype(np.float32)
    bands[-1, 20, 20] = np.nan
    write_bands("a.tif", bands, compress=compress, **layout)
    assert_array_equal(read_bands("a.tif"), bands)


def test_lerc_in_big_endian_file(read_bands):
    write_bands("a.tif", np.uint16(BANDS), compress="lerc", endianness="big")
    assert_array_equal(read_bands("a.tif"), BANDS)


@pytest.mark.parametrize("count", [2, 4])
def test_lerc_keeps_alpha(count, read_bands):
    bands = np.uint8([*BANDS[: count - 1], np.full(MISSING.shape, 255)]) * ~MISSING
    write_bands("a.tif", bands, compress="lerc", alpha="yes", **TILED)
    assert_array_equal(read_bands("a.tif"), bands)


@pytest.mark.parametrize(
    ("dtype", "nodata"),
    [
        ("f4", np.finfo("f4").min),
        ("f8", np.finfo("f8").min),
        ("f4", np.nan),
        ("i2", 9999),
        ("u1", 255),
    ],
)
@pytest.mark.parametrize("compress", ["none", "lerc"])
def test_omitted_block_is_nodata(dtype, nodata, compress, read_bands):
    bands = np.where(MISSING, nodata, BANDS[:1]).astype(dtype)
    write_bands("a.tif", bands, nodata=float(nodata), sparse_ok=True, compress=compress, **TILED)
    with tifffile.TiffFile("a.tif") as file:
        assert 0 in file.pages.first.databytecounts
    assert_array_equal(np.ma.masked_invalid(read_bands("a.tif")).mask[0], MISSING)


@pytest.mark.parametrize(("name", "driver"), [("a.tif", "GTiff"), ("a.png", "PNG")])
@pytest.mark.parametrize("count", [1, 3])
def test_mask_sidecar_applies(name, driver, count, read_bands):
    write_bands(name, np.uint8(BANDS[:count]), driver)
    tifffile.imwrite(f"{name}.msk", ~MISSING * np.uint8(255), compression="zlib")
    assert_array_equal(read_bands(name).mask, [MISSING] * count)
    assert_array_equal(io.read_map(name) == 0, MISSING)


def test_mask_sidecar_of_other_shape_is_rejected():
    write_bands("a.tif", np.uint8(BANDS[:1]))
    tifffile.imwrite("a.tif.msk", np.ones((4, 5), np.uint8))
    with pytest.raises(ValueError, match=r"a\.tif\.msk has shape \(4, 5\)"):
        io.read_image("a.tif")


@pytest.mark.parametrize(("name", "driver"), [("a.tif", "GTiff"), ("a.bmp", "BMP")])
def test_nodata_in_auxiliary_file_applies(name, driver, read_bands):
    write_bands(name, np.uint8(np.where(MISSING, 222, BANDS[:1])), driver)
    band = '<PAMRasterBand band="1"><NoDataValue>2.22E+02</NoDataValue></PAMRasterBand>'
    Path(f"{name}.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    assert_array_equal(read_bands(name).mask[0], MISSING)


@pytest.mark.parametrize("count", [2, 4, 5])
def test_alpha_of_multispectral_image_is_a_mask(count, read_bands):
    samples = np.uint16([*BANDS[:count], ~MISSING * 65535])
    options = {"photometric": "minisblack", "planarconfig": "separate", "metadata": None}
    tifffile.imwrite("a.tif", samples, extrasamples=[0] * (count - 1) + [2], **options)
    bands = read_bands("a.tif")
    assert_array_equal(bands.data, BANDS[:count])
    assert_array_equal(bands.mask, [MISSING] * count)
