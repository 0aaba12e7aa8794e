from importlib.resources import files

import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
from napari.components import ViewerModel
from npe2 import PluginManifest
from qtpy.QtWidgets import QInputDialog

import napari_sna as sna
from napari_sna import layers
from napari_sna.plugin.files import write_image
from napari_sna.plugin.widgets.objects import ObjectsWidget

RAMP = np.add.outer(0.3 * np.arange(20), 0.5 * np.arange(30))
IGRAM = (2 * np.exp(1j * RAMP)).astype(np.complex64)
IGRAM[5, 6] = 0
GEOREFERENCE = {"crs": "EPSG:32619", "transform": rasterio.Affine(30, 0, 3e5, 0, -30, 49e5)}


@pytest.fixture
def viewer_model(npe2pm):
    npe2pm.register(PluginManifest.from_file(str(files("napari_sna") / "napari.yaml")))
    return ViewerModel()


def write_georeferenced(path, values, driver="GTiff"):
    height, width = values.shape
    with rasterio.open(
        path, "w", driver, width, height, 1, dtype=values.dtype, **GEOREFERENCE
    ) as file:
        file.write(values, 1)


@pytest.mark.parametrize(
    ("driver", "name", "opened_name"),
    [
        ("GTiff", "a.int.tif", "a.int.tif"),
        ("ENVI", "a.img", "a.hdr"),
        ("ROI_PAC", "a.int", "a.int.rsc"),
    ],
)
def test_complex_raster_round_trip_preserves_georeference(
    viewer_model, tmp_path, driver, name, opened_name
):
    write_georeferenced(tmp_path / name, IGRAM, driver)
    amplitude, phase = viewer_model.open(tmp_path / opened_name, plugin="napari-sna")
    np.testing.assert_allclose(amplitude.data, np.abs(IGRAM))
    np.testing.assert_array_equal(phase.data, np.where(IGRAM == 0, np.nan, np.angle(IGRAM)))
    assert (phase.name, phase.colormap.name) == (f"{name} phase", "twilight")

    unwrapped, _, components, *_ = layers.add(viewer_model, sna.unwrap(phase.data), like=phase)
    for layer in (unwrapped, components):
        (path,) = layer.save(str(tmp_path / "out.tif"), plugin="napari-sna")
        with rasterio.open(path) as file:
            assert file.transform == GEOREFERENCE["transform"]
            np.testing.assert_allclose(file.read(1), layer.data, atol=1e-30)
    with pytest.raises(FileExistsError):
        layers.save_raster(unwrapped, path)


def test_ordinary_images_use_builtin_reader_and_writer(viewer_model, npe2pm, tmp_path):
    for name in ("a.tif", "a.ome.tif", "phase.tiff", "a.png", "a.jpg", "a.npy", "a.xml"):
        assert not list(npe2pm.iter_compatible_readers([name]))
    photo = np.random.default_rng(0).integers(256, size=(8, 9, 3), dtype=np.uint8)
    (path,) = write_image(
        str(tmp_path / "a.tif"), *viewer_model.add_image(photo).as_layer_data_tuple()[:2]
    )
    with tifffile.TiffFile(path) as file:
        assert file.pages.first.photometric.name == "RGB"
        assert file.asarray().tobytes() == photo.tobytes()


def test_open_raster_infers_quantity_from_name_and_values(viewer_model, tmp_path):
    cases = {
        "topophase.cor.tif": (np.full((4, 4), 204, np.uint8), "coherence", 0.8),
        "a.unw.conncomp.tif": (np.ones((4, 4), np.uint16), "labels", 1),
        "b.tif": (np.angle(IGRAM[1:, 7:]), "phase", RAMP[1, 7] - 2 * np.pi),
        "c.tif": (np.full((4, 4), 700, np.int16), "other", 700),
    }
    for name, (values, quantity, first_value) in cases.items():
        write_georeferenced(tmp_path / name, values)
        (layer,) = layers.open_raster(viewer_model, tmp_path / name)
        assert layer.metadata["sna"]["quantity"] == quantity
        assert layer.data[0, 0] == pytest.approx(first_value)


def test_nifti_echoes_open_as_frames_and_preserve_header(viewer_model, tmp_path):
    echoes = np.random.default_rng(0).uniform(-np.pi, np.pi, (7, 6, 5, 3)).astype(np.float32)
    affine = np.diag([0.5, 1, 2, 1])
    nibabel.Nifti1Image(echoes, affine).to_filename(tmp_path / "phase.nii.gz")
    (layer,) = viewer_model.open(tmp_path / "phase.nii.gz", plugin="napari-sna")
    source = layers.Source(layer)
    assert (source.frame_axis, source.spacing) == (0, (2, 1, 0.5))
    (path,) = layer.save(str(tmp_path / "out.nii"), plugin="napari-sna")
    np.testing.assert_array_equal(nibabel.load(path).affine, affine)
    np.testing.assert_array_equal(nibabel.load(path).get_fdata(), echoes)


def test_saved_hierarchy_opens_with_all_levels(viewer_model, tmp_path):
    hierarchy = sna.segment(RAMP // 3, spacing=(2, 1))
    (path,) = layers.add(viewer_model, hierarchy)[0].save(str(tmp_path / "a.sna"))
    (layer,) = viewer_model.open(path, plugin="napari-sna")
    np.testing.assert_array_equal(layer.data, hierarchy.labels)
    assert tuple(layer.scale) == (2, 1)
    layers.show_level(layer, -1)
    assert layer.data.max() == 1


def test_open_images_asks_for_scene(viewer_model, wait_until_idle, monkeypatch, tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for value in (1, 2):
            file.write(np.full((8, 9), value, np.uint8))
    monkeypatch.setattr(QInputDialog, "getItem", lambda *given, **_: (given[3][1], True))
    widget = ObjectsWidget(viewer_model)
    widget.opener.open_files([str(tmp_path / "a.ome.tif")])
    wait_until_idle(widget.opener)
    assert (widget.image.value.name, widget.image.value.data.max()) == ("a.ome scene 1", 2)
