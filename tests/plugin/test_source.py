"""Common inputs through the widgets, their Open buttons and the writers.

These tests use a `ViewerModel`, which is much faster than a viewer with a window.
"""

import dask.array
import numpy as np
import PIL.Image
import pytest
import rasterio
import skimage.data
import skimage.measure
import skimage.util
import tifffile
from napari.components import ViewerModel
from numpy.testing import assert_allclose, assert_array_equal

import napari_sna as sna
from napari_sna import io, layers
from napari_sna.cli.commands.demo import has_display
from napari_sna.plugin import files
from napari_sna.plugin.widgets.classes import ClassesWidget
from napari_sna.plugin.widgets.distances import DistanceWidget
from napari_sna.plugin.widgets.segment import SegmentWidget
from napari_sna.plugin.widgets.unwrap import UnwrapWidget

pytestmark = [
    pytest.mark.skipif(not has_display(), reason="needs a display: `make test` brings its own"),
    pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning"),
]

PHOTO = skimage.data.coffee()[::8, ::8]
GRAY = PHOTO[..., 0]
STAINS = np.dstack([PHOTO, (GRAY > 245) * np.uint8(200)])
NODATA_MASK = np.zeros(GRAY.shape, bool)
NODATA_MASK[:, 30:34] = True
RAMP = np.add.outer(0.9 * np.arange(50), 1.5 * np.arange(75))
PHASE = np.angle(np.exp(1j * RAMP))
COHERENCE = np.full(RAMP.shape, 0.8)


@pytest.fixture
def viewer_model(npe2pm):
    npe2pm.register("napari")
    return ViewerModel()


@pytest.fixture
def open_files(wait_until_idle):
    """A function that opens files with a widget's Open button, and returns its message."""

    def open_and_wait(widget, *paths):
        widget.opener.open_files(list(map(str, paths)))
        wait_until_idle(widget.opener)
        return widget.opener.runner.message.value

    return open_and_wait


def get_labels(widget):
    return np.asarray(widget.levels.layer.data)


def assert_unwrapped(viewer_model, missing=False):
    (layer,) = (layer for layer in viewer_model.layers if layer.name.endswith(" unwrapped"))
    rows, columns = layer.data.shape
    error = layer.data - RAMP[:rows, :columns]
    assert_array_equal(np.isnan(error), missing)
    assert_allclose(error[~np.isnan(error)], error[0, 0], atol=0.03)


def test_regions_are_independent_of_dtype_and_memory_layout(viewer_model, click_and_wait, tmp_path):
    np.save(tmp_path / "a.npy", PHOTO)
    widget, expected = SegmentWidget(viewer_model), sna.segment(PHOTO).labels
    for image in (
        PHOTO / 255,
        PHOTO.astype(np.float32),
        PHOTO.astype(">u2") * 16,
        np.asfortranarray(PHOTO),
        np.load(tmp_path / "a.npy", mmap_mode="r"),
        np.dstack([PHOTO, np.full_like(GRAY, 255)]),
        dask.array.from_array(PHOTO),
    ):
        widget.image.value = viewer_model.add_image(image)
        assert click_and_wait(widget) == ""
        assert_array_equal(get_labels(widget), expected)


@pytest.mark.parametrize("widget_type", [SegmentWidget, DistanceWidget, ClassesWidget])
def test_nodata_pixels_are_masked(viewer_model, click_and_wait, widget_type):
    widget = widget_type(viewer_model)
    for image in (
        np.where(NODATA_MASK, np.nan, GRAY),
        np.where(NODATA_MASK, np.inf, GRAY),
        np.ma.masked_array(GRAY, NODATA_MASK),
        np.dstack([PHOTO, ~NODATA_MASK * np.uint8(255)]),
    ):
        viewer_model.layers.clear()
        viewer_model.add_image(image, contrast_limits=(0, 255))
        assert click_and_wait(widget) == ""
        result = viewer_model.layers[1].data
        assert_array_equal(
            np.isnan(result) if widget_type is DistanceWidget else result == 0, NODATA_MASK
        )


def test_fourth_stain_is_not_alpha(viewer_model, click_and_wait):
    viewer_model.add_image(STAINS)
    widget = SegmentWidget(viewer_model)
    click_and_wait(widget)
    assert_array_equal(get_labels(widget), sna.segment(STAINS).labels)
    assert get_labels(widget).all()
    assert "opaque=True" in widget.build_script()
    assert "alpha" not in widget.build_script()
    widget.source_controls.alpha.value = True
    click_and_wait(widget)
    assert_array_equal(get_labels(widget) > 0, STAINS[..., 3] > 0)
    assert "opaque=False" in widget.build_script()


def test_constant_tiny_and_disconnected_inputs(viewer_model, click_and_wait):
    widget = SegmentWidget(viewer_model)
    for shape in ((1, 1), (1, 40), (20, 32, 32), NODATA_MASK.shape):
        widget.image.value = viewer_model.add_image(np.ones(shape))
        click_and_wait(widget)
        assert_array_equal(get_labels(widget), np.ones(shape))
    widget.aligned["mask"].value = viewer_model.add_labels(~NODATA_MASK)
    click_and_wait(widget)
    assert_array_equal(get_labels(widget), skimage.measure.label(~NODATA_MASK))


def make_exif_rotation():
    exif = PIL.Image.Exif()
    exif[274] = 6
    return {"exif": exif}


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.png", "P", {}),
        ("a.TIF", "P", {}),
        ("a.png", "LA", {}),
        ("a.jpg", "CMYK", {}),
        ("a.jpg", "RGB", make_exif_rotation()),
    ],
)
def test_open_image_converts_mode_and_orientation(
    viewer_model, click_and_wait, open_files, tmp_path, name, mode, options
):
    image = PIL.Image.fromarray(PHOTO).convert(mode)
    image.save(tmp_path / name, quality=100, subsampling=0, **options)
    expected = np.rot90(image.convert("RGB"), -1 if options else 0)
    widget = SegmentWidget(viewer_model)
    assert open_files(widget, tmp_path / name) == ""
    assert widget.image.value.rgb
    assert_allclose(skimage.util.img_as_ubyte(widget.image.value.data[..., :3]), expected, atol=6)
    click_and_wait(widget)
    assert get_labels(widget).shape == expected.shape[:2]
    assert get_labels(widget).all()


def test_ome_tiff_round_trip_preserves_axes_and_voxel_size(
    viewer_model, click_and_wait, open_files, tmp_path
):
    volume = np.stack([np.roll(STAINS, z, axis=0) for z in range(3)])
    sizes = {"PhysicalSizeZ": 2.0, "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.5}
    tifffile.imwrite(
        tmp_path / "a.ome.tif",
        np.moveaxis(volume, -1, 1),
        photometric="minisblack",
        metadata={"axes": "ZCYX", **sizes},
    )
    viewer_model.open(tmp_path / "a.ome.tif", plugin="napari")
    widget = SegmentWidget(viewer_model)
    assert "voxel size" in widget.opener.runner.message.value
    assert open_files(widget, tmp_path / "a.ome.tif") == ""
    assert click_and_wait(widget) == ""
    expected = sna.segment(volume, channel_axis=-1, spacing=(2, 0.5, 0.5)).labels
    assert_array_equal(get_labels(widget), expected)
    for name in ("labels.tif", "labels.zarr"):
        layers.save_raster(widget.levels.layer, tmp_path / name)
        saved = io.read_image(tmp_path / name)
        assert_array_equal(saved.data, expected)
        assert (saved.spacing, saved.unit) == ((2, 0.5, 0.5), "µm")


def test_more_than_65535_regions_stay_distinct(viewer_model, tmp_path):
    checkerboard = np.indices((400, 400)).sum(axis=0) % 2 == 0
    (layer,) = layers.add(viewer_model, sna.segment(np.ones(checkerboard.shape), mask=checkerboard))
    data, attributes, _ = layer.as_layer_data_tuple()
    (path,) = files.write_labels(str(tmp_path / "a.tif"), data, attributes)
    assert len(np.unique(tifffile.imread(path)[checkerboard])) == 80_000
    (path,) = files.write_hierarchy(str(tmp_path / "a.sna"), data, attributes)
    assert len(np.unique(files.get_reader(path)(path)[0].data[checkerboard])) == 80_000


@pytest.mark.parametrize(
    ("phase", "coherence", "missing"),
    [
        (RAMP % (2 * np.pi), None, False),
        (PHASE.astype(">f4"), np.full(RAMP.shape, 204, np.uint8), False),
        (PHASE, 1.5 * COHERENCE, False),
        (PHASE[:1], None, False),
        (PHASE[:2, :2], None, False),
        (np.where(NODATA_MASK, np.inf, PHASE), None, NODATA_MASK),
        (np.ma.masked_array(PHASE, NODATA_MASK), None, NODATA_MASK),
        (PHASE, np.where(NODATA_MASK, np.nan, COHERENCE), NODATA_MASK),
        (PHASE, np.ma.masked_array(COHERENCE, NODATA_MASK), NODATA_MASK),
        (PHASE * np.nan, None, True),
    ],
)
def test_unwrap_accepts_phase_and_coherence_variants(
    viewer_model, click_and_wait, phase, coherence, missing
):
    viewer_model.add_image(phase, contrast_limits=(-4, 4))
    widget = UnwrapWidget(viewer_model)
    widget.coherence.value = None if coherence is None else viewer_model.add_image(coherence)
    click_and_wait(widget)
    assert_unwrapped(viewer_model, missing)


@pytest.mark.parametrize(
    ("phase", "coherence", "message"),
    [
        (np.degrees(PHASE), COHERENCE, "degrees"),
        ((40 * PHASE).astype(np.int8), COHERENCE, "integer-coded"),
        (PHASE, COHERENCE[1:], "(49, 75), but 'phase' has (50, 75)"),
    ],
)
def test_unwrap_reports_invalid_input(viewer_model, click_and_wait, phase, coherence, message):
    viewer_model.add_image(phase, name="phase")
    widget = UnwrapWidget(viewer_model)
    widget.coherence.value = viewer_model.add_image(coherence)
    assert message in click_and_wait(widget)
    assert len(viewer_model.layers) == 2


def test_open_raster_applies_scale_nodata_and_band(
    viewer_model, click_and_wait, open_files, tmp_path
):
    quantized = np.where(NODATA_MASK, -9999, np.rint(1000 * PHASE)).astype(np.int16)
    paths = [tmp_path / "pair_corr.tif", tmp_path / "pair_phase.tif"]
    with rasterio.open(paths[0], "w", "GTiff", 75, 50, 2, dtype="float32") as file:
        file.write(np.stack([900 * COHERENCE, COHERENCE]))
    with rasterio.open(paths[1], "w", "GTiff", 75, 50, 1, dtype="int16", nodata=-9999) as file:
        file.write(quantized, 1)
        file.scales = [0.001]
    widget = UnwrapWidget(viewer_model)
    viewer_model.open(paths, plugin="napari")
    assert widget.image.value.name == "pair_phase"
    assert "no-data value" in widget.opener.runner.message.value

    viewer_model.layers.clear()
    assert open_files(widget, *paths) == ""
    assert_allclose(widget.coherence.value.data, COHERENCE)
    click_and_wait(widget)
    assert_unwrapped(viewer_model, NODATA_MASK)


def test_open_headerless_file_with_file_options(viewer_model, click_and_wait, open_files, tmp_path):
    quantized = np.rint(PHASE * 128 / np.pi).clip(-127, 127)
    np.where(NODATA_MASK, -128, quantized).astype(np.int8).tofile(tmp_path / "a.pha")
    widget = UnwrapWidget(viewer_model)
    widget.opener.row_length.value, widget.opener.dtype.value = "75", "int8"
    assert "2pi/256" in open_files(widget, tmp_path / "a.pha")
    widget.opener.scale.value, widget.opener.nodata.value = "2pi/256", "-128"
    assert open_files(widget, tmp_path / "a.pha") == ""
    click_and_wait(widget)
    assert_unwrapped(viewer_model, NODATA_MASK)


def test_new_widget_selects_input_of_selected_result(viewer_model, click_and_wait):
    viewer_model.add_image(GRAY)
    photo = viewer_model.add_image(PHOTO)
    click_and_wait(DistanceWidget(viewer_model))
    assert ClassesWidget(viewer_model).image.value is photo
