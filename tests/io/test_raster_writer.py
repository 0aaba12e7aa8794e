from pathlib import Path

import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.control import GroundControlPoint
from support.rasters import IGRAM, PHASE, TRANSFORM, write_gamma, write_geotiff

from napari_sna import io


@pytest.mark.parametrize("write", [write_geotiff, write_gamma])
def test_write_geotiff_preserves_georeference(write):
    io.write_phase("out.tif", PHASE.astype(float), like=io.read_phase(write("a.int", IGRAM)))
    with rasterio.open("out.tif") as file:
        assert_allclose(file.transform[:6], TRANSFORM)
        assert file.crs.to_epsg() == 4326
        assert np.isnan(file.nodata)
        assert_array_equal(file.read(1), PHASE, strict=True)


def test_write_geotiff_preserves_control_points():
    points = [(0, 0, 10.0, 50.0, 5.0), (0, 20, 10.5, 50.1, 6.0), (12, 0, 9.9, 49.5, 7.0)]
    write_geotiff("a.tif", PHASE, None, gcps=[GroundControlPoint(*point) for point in points])
    io.write_raster("out.tif", PHASE, like=io.read_phase("a.tif"))
    with rasterio.open("out.tif") as file:
        assert [(p.row, p.col, p.x, p.y, p.z) for p in file.gcps[0]] == points
        assert file.gcps[1].to_epsg() == 4326


def test_write_phase_replaces_exact_zeros():
    io.write_phase("out.tif", [[0, np.nan], [-0.0, 1]])
    stored = tifffile.imread("out.tif")
    assert stored.all()
    assert_allclose(stored, [[0, np.nan], [0, 1]], atol=1e-30)


@pytest.mark.parametrize(("max_label", "dtype"), [(65_534, np.uint16), (65_535, np.uint32)])
def test_write_raster_uses_uint16_if_labels_fit(max_label, dtype):
    labels = np.linspace(0, max_label, PHASE.size).astype(np.uint32).reshape(PHASE.shape)
    io.write_raster("out.tif", labels, like=io.read_phase(write_geotiff("a.tif", PHASE)))
    assert_array_equal(tifffile.imread("out.tif"), labels.astype(dtype), strict=True)


@pytest.mark.parametrize("name", ["out.nii", "out.nii.gz"])
def test_write_nifti_preserves_affine_and_resets_scale(name):
    affine = np.array([[0, -2, 0, 9], [3, 0, 0, 8], [0, 0, 4, 7], [0, 0, 0, 1.0]])
    image = nibabel.Nifti1Image(np.arange(120, dtype=np.int16).reshape(5, 4, 3, 2), affine)
    image.header.set_slope_inter(0.01, -1)
    image.to_filename("a.nii")
    phase = io.read_phase("a.nii")
    io.write_phase(name, phase.data, like=phase)
    assert_array_equal(nibabel.load(name).affine, affine)
    assert_allclose(nibabel.load(name).get_fdata(), nibabel.load("a.nii").get_fdata(), atol=1e-6)


def test_spacing_and_frames_are_preserved_across_formats():
    like = io.Raster(np.stack([[PHASE] * 3] * 2), frame_axis=0, spacing=(4, 3, 0.5), unit="mm")
    for name in ("a.nii", "a.tif"):
        io.write_phase(name, like.data, like=like)
    header = nibabel.load("a.nii").header
    assert (header.get_zooms()[:3], header.get_xyzt_units()[0]) == ((0.5, 3, 4), "mm")
    with tifffile.TiffFile("a.tif") as file:
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
    assert [pixels[f"PhysicalSize{axis}"] for axis in ("Z", "Y", "X", "XUnit")] == [4, 3, 0.5, "mm"]
    assert (pixels["SizeT"], pixels["SizeZ"]) == (2, 3)
    planes = io.Raster(like.data[:, 0], frame_axis=0)
    io.write_phase("b.nii", planes.data, like=planes)
    assert nibabel.load("b.nii").shape == (20, 12, 1, 2)


def test_write_geotiff_preserves_pixel_is_point_coordinates():
    with rasterio.open(write_geotiff("a.tif", PHASE), "r+") as file:
        file.update_tags(AREA_OR_POINT="Point")
    io.write_phase("out.tif", PHASE, like=io.read_phase("a.tif"))
    with rasterio.open("a.tif") as source, rasterio.open("out.tif") as written:
        assert_allclose(written.xy(0, 0), source.xy(0, 0), rtol=1e-12)


@pytest.mark.parametrize("suffix", [".tif", ".npy", ".nii"])
@pytest.mark.parametrize("shape", [(1, 7), (7, 1), (3, 5, 4), (4, 5, 3), (2, 2**15)])
def test_raster_round_trip(suffix, shape):
    values = np.random.default_rng(0).random(shape, np.float32)
    io.write_raster(f"out{suffix}", values)
    assert_array_equal(io.read_raster(f"out{suffix}").data, values)


def test_write_raster_requires_overwrite_and_is_atomic(monkeypatch):
    io.write_raster("out.npy", PHASE)
    with pytest.raises(FileExistsError):
        io.write_raster("out.npy", -PHASE)

    def raise_disk_full(file, array):
        file.write(b"half")
        raise OSError("no space left")

    monkeypatch.setattr(np, "save", raise_disk_full)
    with pytest.raises(OSError, match="no space"):
        io.write_raster("out.npy", -PHASE, overwrite=True)
    assert list(Path().iterdir()) == [Path("out.npy")]
    assert_array_equal(np.load("out.npy"), PHASE)
