from dataclasses import replace

import nibabel
import numpy as np
import pytest
import rasterio
from napari.components import ViewerModel
from napari.layers import Image, Labels
from numpy.testing import assert_allclose, assert_array_equal

import napari_sna as sna
from napari_sna import io, layers
from napari_sna.plugin import files

BLOCKS = np.kron(np.arange(1, 13, dtype=np.uint16).reshape(3, 4), np.ones((4, 4), np.uint16))
TRANSFORM = rasterio.Affine(30, 0, 3e5, 0, -30, 49e5)


@pytest.fixture
def viewer_model():
    return ViewerModel()


def write_geotiff(path, transform=TRANSFORM):
    options = {"dtype": "uint16", "crs": "EPSG:32619", "transform": transform}
    with rasterio.open(path, "w", "GTiff", 16, 12, 1, **options) as file:
        file.write(BLOCKS, 1)
    return path


@pytest.mark.parametrize("suffix", [".tif", ".zarr"])
def test_calibration_passes_from_file_to_result_file(viewer_model, tmp_path, suffix):
    metadata = io.Metadata(spacing=(0.5, 0.25), unit="µm", translation=(10, -20))
    metadata = replace(metadata, time_step=2.5, time_unit="min")
    io.write_labels(tmp_path / "in.zarr", np.stack([BLOCKS] * 5), frames=True, metadata=metadata)
    image = layers.open_image(viewer_model, tmp_path / "in.zarr")
    assert_allclose(image.data_to_world((2, 2, 4)), (5, 11, -19))
    assert list(map(str, image.units)) == ["minute", "micrometer", "micrometer"]

    source = layers.Source(image)
    (regions,) = layers.add(viewer_model, sna.segment(source.read(), frame_axis=0), like=source)
    layers.save_raster(regions, tmp_path / f"out{suffix}")
    saved = io.read_image(tmp_path / f"out{suffix}")
    assert saved.frame_axis == 0
    for name in ("spacing", "unit", "translation", "time_step", "time_unit"):
        assert getattr(saved.metadata, name) == getattr(metadata, name)


@pytest.mark.parametrize("suffix", [".tif", ".zarr", ".nii"])
@pytest.mark.parametrize("dtype", [np.uint16, np.float64])
def test_any_layer_is_written_with_its_transform(tmp_path, suffix, dtype):
    layer_type, write = (
        (Labels, files.write_labels) if dtype is np.uint16 else (Image, files.write_image)
    )
    data = (np.stack([BLOCKS] * 5) * 1.1).astype(dtype)
    affine = np.diag([1.0, 2, 2, 1])
    affine[2, 3] = 7
    layer = layer_type(
        data, scale=(0.003, 1, 0.5), translate=(0, 4, 0), affine=affine, units=("mm", "um", "um")
    )
    (path,) = write(str(tmp_path / f"a{suffix}"), *layer.as_layer_data_tuple()[:2])
    if suffix == ".nii":
        image = nibabel.load(path)
        assert_allclose(image.affine[:3], [[1, 0, 0, 7], [0, 2, 0, 8], [0, 0, 3, 0]])
        assert_array_equal(image.get_fdata().T, data)
    else:
        saved = io.read_image(path)
        assert (saved.spacing, saved.unit, saved.metadata.translation) == (
            (3, 2, 1),
            "µm",
            (0, 8, 7),
        )
        assert_array_equal(saved.data, data)


def test_rotation_that_a_file_cannot_hold_is_reported(tmp_path):
    with pytest.warns(UserWarning, match="rotated"):
        layers.save_raster(Labels(BLOCKS, scale=(2, 3), rotate=30), tmp_path / "a.zarr")
    assert_allclose(io.read_image(tmp_path / "a.zarr").spacing, (2, 3))


def test_georeference_follows_window_and_survives_sna_file(viewer_model, tmp_path):
    image = layers.open_image(viewer_model, write_geotiff(tmp_path / "in.tif"))
    source = layers.Source(image, window=[(4, 12), (2, 10)])
    (regions,) = layers.add(viewer_model, sna.segment(source.read()), like=source)
    layers.save_hierarchy(viewer_model, regions, tmp_path / "a.sna")
    layers.save_raster(
        *layers.open_hierarchy(viewer_model, tmp_path / "a.sna"), tmp_path / "out.tif"
    )
    with rasterio.open(tmp_path / "out.tif") as file:
        assert (file.crs, file.shape) == ("EPSG:32619", (8, 8))
        assert file.transform == rasterio.Affine(30, 0, 3e5 + 60, 0, -30, 49e5 - 120)


def test_nifti_orientation_follows_window_and_survives_sna_file(viewer_model, tmp_path):
    affine = np.array([[0, -2, 0, 5], [1, 0, 0, 6], [0, 0, 3, 7], [0, 0, 0, 1.0]])
    nibabel.Nifti1Image(np.stack([BLOCKS] * 5).T, affine).to_filename(tmp_path / "in.nii")
    (image,) = layers.open_raster(viewer_model, tmp_path / "in.nii")
    source = layers.Source(image, window=[(1, 5), (4, 12), (2, 10)])
    hierarchy = sna.segment(source.read(), channel_axis=None)
    layers.save_hierarchy(
        viewer_model, *layers.add(viewer_model, hierarchy, like=source), tmp_path / "a.sna"
    )
    layers.save_raster(
        *layers.open_hierarchy(viewer_model, tmp_path / "a.sna"), tmp_path / "out.nii"
    )
    expected = nibabel.load(tmp_path / "in.nii").slicer[2:10, 4:12, 1:5].affine
    assert_allclose(nibabel.load(tmp_path / "out.nii").affine, expected, atol=1e-5)


def test_companion_at_another_position_is_rejected(viewer_model, tmp_path):
    image = layers.open_image(viewer_model, write_geotiff(tmp_path / "in.tif"))
    shifted = write_geotiff(tmp_path / "mask.tif", rasterio.Affine(30, 0, 4e5, 0, -30, 49e5))
    with pytest.raises(ValueError, match=r"'mask\.tif' is not on the grid of 'in'"):
        layers.Source(image).read_aligned(*layers.open_raster(viewer_model, shifted))
