"""The "Distance map" and "Colour classes" widgets."""

import inspect
import threading
import time
from concurrent.futures import CancelledError

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QApplication

import napari_sna as sna
from napari_sna import comparison, layers
from napari_sna.plugin.widgets import classes
from napari_sna.rendering import color_bands

BANDS = color_bands((36, 48))
IMAGE = BANDS.image
PIXELS = [(5, 30), (18, 30), (30, 30)]
TRANSFORM = {"scale": (3, 2), "translate": (70, -9), "rotate": 20, "units": ("mm", "mm")}


@pytest.fixture
def distance_widget(open_widget):
    return open_widget("Distance map")


@pytest.fixture
def classes_widget(open_widget):
    return open_widget("Colour classes")


def assert_script_reproduces(viewer, widget, names):
    layer_count = len(viewer.layers)
    widget.copy_button.native.click()
    exec(QApplication.clipboard().text(), {})
    for copy, name in zip(viewer.layers[layer_count:], names, strict=True):
        assert_array_equal(copy.data, viewer.layers[name].data)
        assert_allclose(copy.extent.world, viewer.layers[name].extent.world)


@pytest.mark.parametrize(
    ("name", "functions", "separate_controls"),
    [
        ("Distance map", [sna.distance_map], "kind reference"),
        ("Colour classes", [sna.cluster, sna.grow_regions], "n_classes method points painted"),
    ],
)
def test_default_run_accepts_rgb_and_gray_and_all_options_have_controls(
    viewer, open_widget, click_and_wait, find_missing_tooltips, name, functions, separate_controls
):
    widget = open_widget(name)
    assert "Open an image" in click_and_wait(widget)
    for pixels in (IMAGE, IMAGE[..., 1]):
        viewer.layers.clear()
        image = viewer.add_image(pixels, **TRANSFORM)
        assert click_and_wait(widget) == ""
        assert len(viewer.layers) > 1
        for layer in viewer.layers:
            assert_allclose(layer.data_to_world((7, 31)), image.data_to_world((7, 31)))
            assert layer.units == image.units
    assert find_missing_tooltips(widget.column, widget.aligned, widget.settings) == []
    assert not widget.settings.visible
    options = {key for function in functions for key in inspect.signature(function).parameters}
    options -= {"image", "channel_axis", "alpha", "spacing", "progress", "ignore_highlights"}
    options -= set(separate_controls.split())
    assert {control.name for control in (*widget.aligned, *widget.settings)} == options


def test_distance_maps_use_grid_and_update_on_rerun(viewer, distance_widget, click_and_wait):
    viewer.add_image(IMAGE, name="a")
    distance_widget.kinds["lab"].value = distance_widget.highlights.value = True
    assert click_and_wait(distance_widget) == ""
    assert viewer.canvas.grid.enabled
    assert_array_equal(viewer.layers["a lab distance"].data, sna.distance_map(IMAGE, "lab"))
    layer = viewer.layers["a same-class distance"]
    assert_array_equal(layer.data, sna.distance_map(IMAGE, ignore_highlights=True))

    layer.name, distance_widget.side_by_side.value = "renamed", False
    distance_widget.kinds["lab"].value = distance_widget.kinds["sqeuclidean"].value = False
    distance_widget.settings["noise"].value = "2"
    click_and_wait(distance_widget)
    assert not viewer.canvas.grid.enabled
    assert [added.name for added in viewer.layers] == ["a", "renamed"]
    assert_array_equal(layer.data, sna.distance_map(IMAGE, ignore_highlights=True, noise=2))
    distance_widget.kinds["same-class"].value = False
    assert "at least one" in click_and_wait(distance_widget)


def test_click_picks_color_in_single_and_grid_view(viewer, distance_widget, qtbot):
    viewer.show()
    image = viewer.add_image(np.dstack([IMAGE, IMAGE[..., 0] | 1]), name="a", **TRANSFORM)
    canvas = viewer.__wrapped__.window._qt_viewer.canvas.native
    for pixel, grid_size in zip(PIXELS, (1, 2), strict=False):
        distance_widget.picker.native.click()
        qtbot.wait(100)
        viewer.scene.camera.center = image.data_to_world(pixel)
        center = QPoint(canvas.width() // (2 * grid_size), canvas.height() // (2 * grid_size))
        qtbot.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=center)
        qtbot.waitUntil(lambda: distance_widget.runner.job is None)
        assert distance_widget.color.parse_value() == IMAGE[pixel].tolist()
        expected = ((IMAGE - IMAGE[pixel].astype(float)) ** 2).sum(axis=-1)
        assert_allclose(viewer.layers["a sqeuclidean distance"].data, expected, rtol=1e-5)
    assert viewer.screenshot(flash=False)[..., 0].std() > 10
    assert_script_reproduces(
        viewer, distance_widget, ["a sqeuclidean distance", "a same-class distance"]
    )


def test_painted_reference_region_applies_to_all_frames(viewer, distance_widget, click_and_wait):
    stack = np.stack([IMAGE, IMAGE[::-1], IMAGE // 2]).transpose(0, 3, 1, 2)
    viewer.add_image(stack, name="it's", axis_labels=("t", "c", "y", "x"))
    distance_widget.target.value = "a painted region"
    assert "paint a region" in click_and_wait(distance_widget)
    distance_widget.region.value = painted = viewer.add_labels(np.zeros(stack.shape, np.uint8))
    assert "marks no valid pixel" in click_and_wait(distance_widget)
    painted.data[1, 2, 3:6, 20:25] = 4
    assert click_and_wait(distance_widget) == ""
    color = stack[1, :, 3:6, 20:25].mean(axis=(1, 2))
    expected = ((stack - color[:, None, None]) ** 2).sum(axis=1)
    assert_allclose(viewer.layers["it's sqeuclidean distance"].data[:, 0], expected, rtol=1e-4)
    assert_script_reproduces(
        viewer, distance_widget, ["it's sqeuclidean distance", "it's same-class distance"]
    )


def test_swatches_show_prototypes_and_isolate_clicked_class(viewer, classes_widget, click_and_wait):
    colors = np.array([(255, 0, 0), (0, 128, 0), (10, 20, 200)], np.uint8)
    truth = np.repeat([0, 0, 0, 1, 1, 2], 8).reshape(6, 8)
    viewer.add_image(colors[truth], name="a", rgb=True)
    classes_widget.n_classes.value = 3
    click_and_wait(classes_widget)
    layer, swatches = viewer.layers["a classes"], classes_widget.swatches
    assert_array_equal(layer.data, truth + 1)
    assert_array_equal(viewer.layers["a prototypes"].data, colors[truth])
    assert layer.features["num_pixels"].tolist() == [0, 24, 16, 8]
    assert swatches.item(0).text() == "1: 50.0%"
    for row, color in enumerate(colors.tolist()):
        icon = swatches.item(row).icon().pixmap(swatches.iconSize()).toImage()
        assert list(icon.pixelColor(30, 10).getRgb()[:3]) == color
    swatches.itemClicked.emit(swatches.item(1))
    assert (layer.selected_label, layer.show_selected_label) == (2, True)

    classes_widget.n_classes.value = 2
    click_and_wait(classes_widget)
    assert (len(viewer.layers), swatches.count(), layer.show_selected_label) == (3, 2, False)
    viewer.layers.remove(layer)
    assert swatches.count() == 0


@pytest.mark.parametrize("method", ["principal-components", "mrf", "region growing"])
def test_prototypes_from_points_and_painted_labels(viewer, classes_widget, click_and_wait, method):
    def compute_expected(**seeds):
        if method == "region growing":
            return sna.grow_regions(IMAGE, **seeds).labels
        sweeps = {"sweeps": 7} if method == "mrf" else {}
        return sna.cluster(IMAGE, method=method, spacing=(3, 2), **sweeps, **seeds).labels

    image = viewer.add_image(IMAGE, name="a", **TRANSFORM)
    classes_widget.settings["sweeps"].value = 7  # Region growing must ignore this.
    classes_widget.method.value = method
    classes_widget.seeds.value = points = viewer.add_points(ndim=2, name="p", units=image.units)
    assert click_and_wait(classes_widget) == "'p' has no points"
    points.data = [(0, -1000)]
    assert click_and_wait(classes_widget) == "point 0 of 'p' is outside 'a'"
    points.data = [image.data_to_world(pixel) for pixel in PIXELS]
    assert click_and_wait(classes_widget) == ""
    assert_array_equal(viewer.layers["a classes"].data, compute_expected(points=PIXELS))

    painted = np.zeros(BANDS.labels.shape, np.uint16)
    painted[2::6, 28:33] = 300 * BANDS.labels[2::6, 28:33]
    classes_widget.seeds.value = viewer.add_labels(painted, **TRANSFORM)
    assert click_and_wait(classes_widget) == ""
    assert_array_equal(viewer.layers["a classes"].data, compute_expected(painted=painted))
    sizes = viewer.layers["a classes"].features["num_pixels"]
    assert np.flatnonzero(sizes).tolist() == [300, 600, 900]
    assert_script_reproduces(viewer, classes_widget, ["a classes", "a prototypes"])


def test_prototypes_from_text_field(viewer, classes_widget, click_and_wait):
    viewer.add_image(IMAGE, name="a")
    classes_widget.settings["prototypes"].value = "200 40 30; 20 90"
    assert "equal lengths" in click_and_wait(classes_widget)
    classes_widget.settings["prototypes"].value = "200 40 30; 20, 90, 30;"
    assert click_and_wait(classes_widget) == ""
    distances = np.square(IMAGE[:, :, None] - np.array([[200, 40, 30], [20, 90, 30]])).sum(-1)
    assert_array_equal(viewer.layers["a classes"].data, distances.argmin(-1) + 1)
    assert_script_reproduces(viewer, classes_widget, ["a classes", "a prototypes"])


def test_frames_share_class_labels(viewer, classes_widget, click_and_wait):
    stack = np.stack([IMAGE, IMAGE[::-1]] * 3)
    viewer.add_image(stack, name="a", axis_labels=("t", "y", "x"))
    assert click_and_wait(classes_widget) == ""
    labels = viewer.layers["a classes"].data
    assert_array_equal(labels[0], labels[1, ::-1])
    classes_widget.image.value = viewer.add_image(np.stack([stack] * 5))
    assert "at most 3" in click_and_wait(classes_widget)


@pytest.mark.parametrize(
    ("name", "module", "function"),
    [("Distance map", comparison, "distance_map"), ("Colour classes", classes, "cluster")],
)
def test_closing_widget_cancels_run(
    viewer, open_widget, qtbot, monkeypatch, name, module, function
):
    started = threading.Event()

    def run_until_cancelled(*_, progress, **__):
        started.set()
        while True:
            progress(0.5)
            time.sleep(0.001)

    widget = open_widget(name)
    monkeypatch.setattr(module, function, run_until_cancelled)
    viewer.add_image(IMAGE)
    widget.run()
    job = widget.runner.job
    qtbot.waitUntil(started.is_set)
    viewer.window.remove_dock_widget("all")
    qtbot.waitUntil(job.future.done)
    assert isinstance(job.future.exception(), CancelledError)
    assert len(viewer.layers) == 1


def test_add_distinguishes_distances_from_heights_and_copies_labels(viewer):
    photo, gray = viewer.add_image(IMAGE, name="a"), viewer.add_image(IMAGE[..., 0], name="b")
    distances = sna.distance_map(IMAGE, "angle")
    assert [added.name for added in layers.add(viewer, distances, like=photo)] == ["a distance"]
    (layer,) = layers.add(viewer, distances, like=gray, kind="angle")
    assert layer.name == "b angle distance"
    assert layers.add(viewer, distances, like=gray)[0].name == "b height"
    with pytest.raises(ValueError, match="has shape"):
        layers.add(viewer, distances[1:], like=photo)

    result = sna.cluster(IMAGE, 3)
    labels, _ = layers.add(viewer, result, like=photo)
    labels.data[:] = 0
    assert result.labels.all()
