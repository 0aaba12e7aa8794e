import gc
import inspect
import threading
import time
import weakref
from concurrent.futures import CancelledError

import dask.array
import numpy as np
import pytest
from napari.components import ViewerModel
from qtpy.QtCore import QEvent
from qtpy.QtGui import QOpenGLContext
from qtpy.QtWidgets import QApplication, QWidget

import napari_sna as sna
from napari_sna.plugin import samples
from napari_sna.plugin.controls import features, levels
from napari_sna.plugin.widgets.segment import SegmentWidget

PHOTO = samples.load_coffee()[0][0][::4, ::4]


@pytest.fixture
def widget(open_widget):
    return open_widget("Segment")


@pytest.fixture
def paused_segment(widget, monkeypatch):
    """An event that the widget's `segment` call waits for, while it reports progress."""
    released = threading.Event()

    def segment_when_released(*arguments, progress, **options):
        while not released.is_set():
            progress(0.25)
            time.sleep(0.001)
        return sna.segment(*arguments, progress=progress, **options)

    monkeypatch.setattr(SegmentWidget, "get_function", lambda _: segment_when_released)
    yield released
    released.set()


def test_default_run_level_slider_and_keep_buttons(
    viewer, widget, click_and_wait, find_missing_tooltips, qtbot
):
    click_and_wait(widget)
    assert "Open an image" in widget.runner.message.value

    viewer.add_image(PHOTO, name="cup")
    click_and_wait(widget)
    layer, hierarchy = viewer.layers["cup regions"], sna.segment(PHOTO)
    np.testing.assert_array_equal(layer.data, hierarchy.labels)
    np.testing.assert_array_equal(layer.metadata["sna"]["result"].labels, hierarchy.labels)
    assert f"{hierarchy.n_regions[hierarchy.level]} regions" in widget.levels.summary.value
    plot = widget.levels.plot.grab().toImage()
    assert (widget.levels.slider.value, widget.levels.slider.max) == (
        hierarchy.level,
        len(hierarchy) - 1,
    )
    qtbot.waitUntil(lambda: len(layer.features) - 1 == hierarchy.n_regions[hierarchy.level])

    for level in (len(hierarchy) - 1, 0, 1):
        widget.levels.slider.value = level
        np.testing.assert_array_equal(layer.data, hierarchy[level])
        assert len(layer.features) in (0, hierarchy.n_regions[level] + 1)  # Never stale.
    qtbot.waitUntil(lambda: len(layer.features) == hierarchy.n_regions[1] + 1)

    assert widget.levels.plot.grab().toImage() != plot

    click_and_wait(widget, widget.levels.keep_one)
    np.testing.assert_array_equal(viewer.layers["cup regions, level 1"].data, hierarchy[1])
    viewer.layers.remove("cup regions, level 1")
    click_and_wait(widget, widget.levels.keep_all)
    assert len(viewer.layers) == 2 + len(hierarchy)
    for level in range(len(hierarchy)):
        kept = viewer.layers[f"cup regions, level {level}"]
        np.testing.assert_array_equal(kept.data, hierarchy[level])
        assert len(kept.features) == hierarchy.n_regions[level] + 1

    assert find_missing_tooltips(widget.column, widget.aligned, widget.settings) == []
    assert not widget.settings.visible


def test_every_segment_option_has_control(widget):
    implicit_options = {"image", "channel_axis", "frame_axis", "alpha", "spacing", "progress"}
    implicit_options |= {"block_size", "store"}
    implicit_options |= {"together", "apart", "strokes"}  # These come from clicks and strokes.
    names = {control.name for control in (*widget.aligned, *widget.settings)}
    assert names == inspect.signature(sna.segment).parameters.keys() - implicit_options


def test_distance_options_are_passed_to_segment(viewer, widget, click_and_wait):
    viewer.add_image(PHOTO)
    widget.settings["ignore_highlights"].value = True
    widget.settings["white"].value = "255 230 200"
    widget.settings["noise_gain"].value = "auto"
    click_and_wait(widget)
    hierarchy = sna.segment(PHOTO, ignore_highlights=True, white=(255, 230, 200), noise_gain="auto")
    np.testing.assert_array_equal(viewer.layers[-1].data, hierarchy.labels)
    assert viewer.layers[-1].metadata["sna"]["parameters"] == hierarchy.parameters


def test_large_level_is_measured_only_when_kept(viewer, widget, click_and_wait, qtbot, monkeypatch):
    for module in (features, levels):
        monkeypatch.setattr(module, "MAX_MEASURED_REGIONS", 1)
    viewer.add_image(PHOTO, name="cup")
    click_and_wait(widget)
    live = viewer.layers["cup regions"]
    click_and_wait(widget, widget.levels.keep_one)
    qtbot.wait(500)
    assert len(viewer.layers[1].features) == live.data.max() + 1
    assert live.features.empty
    assert "unmeasured" in widget.levels.summary.value


def test_copied_script_reproduces_layer(viewer, widget, click_and_wait):
    frames = np.stack([np.roll(PHOTO, 9 * t, axis=1) for t in range(5)]).transpose(0, 3, 1, 2)
    pyramid = [dask.array.from_array(frames), dask.array.from_array(frames[..., ::2, ::2])]
    image = viewer.add_image(pyramid, scale=(1, 1, 2, 3), translate=(0, 0, 5, 7))
    mask = viewer.add_labels((PHOTO[..., 0] > 60).astype(np.uint8))
    click_and_wait(widget)
    assert "axis 1 may be a channel axis" in widget.runner.message.value

    widget.source_controls.channel_axis.value = 1
    widget.source_controls.frame_axis.value = 0
    widget.source_controls.resolution.value = 1
    widget.source_controls.frames.value = (1, 3)
    widget.aligned["mask"].value = mask
    widget.settings["distance"].value = "sqeuclidean"
    widget.settings["refine"].value = False
    widget.settings["beta"].value = "0,5"
    click_and_wait(widget)
    assert "β must be a number such as 0.5, got '0,5'" in widget.runner.message.value
    widget.settings["beta"].value = "100, 400 900"
    click_and_wait(widget)
    assert widget.runner.message.value == ""
    layer = viewer.layers[-1]
    assert layer.data.shape == (3, 3, 50, 75)
    expected_mask = PHOTO[1::2, 1::2, 0] > 60
    np.testing.assert_array_equal(np.asarray(layer.data)[0, 0] > 0, expected_mask)

    widget.levels.slider.value -= 1
    widget.settings["beta"].value = "1"  # Not run, so the script must not contain it.
    image.name, mask.name = 'it\'s "{new}"\n', "back\\slash"
    click_and_wait(widget, widget.copy_button)
    exec(QApplication.clipboard().text(), {})
    copy = viewer.layers[-1]
    assert copy.unique_id != layer.unique_id
    np.testing.assert_array_equal(copy.data, layer.data)
    np.testing.assert_array_equal(copy.extent.world, layer.extent.world)


def test_rerun_updates_layer_and_slider_tracks_selection(viewer, widget, click_and_wait):
    rgba = np.dstack([PHOTO, np.full(PHOTO.shape[:2], 255, np.uint8)])
    rgba[:20, :, 3] = 0
    viewer.add_image(rgba, name="a")
    click_and_wait(widget)
    first = viewer.layers["a regions"]
    np.testing.assert_array_equal(first.data > 0, rgba[..., 3] > 0)

    first.name, first.opacity = "renamed", 0.2
    widget.settings["min_size"].value = "300"
    click_and_wait(widget)
    assert (len(viewer.layers), first.name, first.opacity) == (2, "renamed", 0.2)
    np.testing.assert_array_equal(first.data, sna.segment(rgba, alpha=True, min_size=300).labels)

    widget.image.value = viewer.add_image(PHOTO[..., 0], name="b")
    click_and_wait(widget)
    assert widget.levels.layer.name == "b regions"
    viewer.layers.selection.active = first
    assert widget.levels.layer.name == "renamed"
    viewer.layers.clear()
    assert widget.levels.layer is None


def test_regions_and_boundaries_layers_are_passed_to_segment(viewer, widget, click_and_wait):
    viewer.add_image(np.zeros((12, 12)))
    boundaries = np.zeros((12, 12), np.float32)
    boundaries[:, 5:7] = 1
    superpixels = np.arange(16).reshape(4, 4).repeat(3, axis=0).repeat(3, axis=1)
    widget.aligned["boundaries"].value = viewer.add_image(boundaries)
    widget.aligned["regions"].value = viewer.add_labels(superpixels)
    click_and_wait(widget)
    hierarchy = sna.segment(np.zeros((12, 12)), regions=superpixels, boundaries=boundaries)
    assert hierarchy.labels.max() > 1
    np.testing.assert_array_equal(viewer.layers[-1].data, hierarchy.labels)


@pytest.mark.parametrize("action", ["cancel", "close widget", "close viewer"])
def test_cancel_or_close_stops_run(viewer, widget, paused_segment, qtbot, action):
    viewer.add_image(PHOTO, name="cup")
    widget.run_button.native.click()
    job = widget.runner.job
    qtbot.waitUntil(lambda: widget.runner.bar.value == widget.runner.bar.max // 4)
    if action == "cancel":
        widget.runner.cancel_button.native.click()
    elif action == "close widget":
        viewer.window.remove_dock_widget("all")
    else:
        viewer.close()
    qtbot.waitUntil(job.future.done)
    qtbot.wait(50)
    assert isinstance(job.future.exception(), CancelledError)
    assert "cup regions" not in viewer.layers


def test_input_can_be_renamed_and_deleted_during_run(
    viewer, widget, click_and_wait, paused_segment, qtbot
):
    image = viewer.add_image(PHOTO, name="before", translate=(3, 4))
    paused_segment.set()
    click_and_wait(widget)
    paused_segment.clear()
    widget.run_button.native.click()
    image.name = "after"
    viewer.layers.clear()
    paused_segment.set()
    qtbot.waitUntil(lambda: widget.runner.job is None)
    assert [layer.name for layer in viewer.layers] == ["after regions"]
    np.testing.assert_array_equal(viewer.layers[0].translate, (3, 4))


def test_volume_rerun_with_other_axes_and_reopened_widget(viewer, widget, click_and_wait):
    volume = np.stack([np.roll(PHOTO[..., 0], z, axis=0) for z in range(6)])
    viewer.add_image(volume, name="v", scale=(4, 1, 1))
    click_and_wait(widget)
    hierarchy = sna.segment(volume, spacing=(4, 1, 1))
    viewer.dims.ndisplay = 3
    np.testing.assert_array_equal(viewer.layers["v regions"].data, hierarchy.labels)
    viewer.dims.ndisplay = 2
    assert not viewer.layers["v regions"].editable

    widget.source_controls.channel_axis.value = 0
    click_and_wait(widget)
    assert [layer.data.shape for layer in viewer.layers] == [(6, 100, 150), (100, 150)]

    viewer.window.remove_dock_widget("all")
    _, reopened = viewer.window.add_plugin_dock_widget("napari-sna", "Segment")
    reopened.levels.slider.value = 0
    hierarchy = sna.segment(volume, channel_axis=0)
    np.testing.assert_array_equal(viewer.layers["v regions"].data, hierarchy[0])
    assert "channel_axis=0" in reopened.build_script()


def test_opened_image_becomes_input_but_mask_does_not(viewer, widget, tmp_path):
    viewer.open_sample("napari-sna", "coins")
    viewer.open_sample("napari-sna", "coffee")
    np.save(tmp_path / "mask.npy", np.eye(400, 600))
    viewer.open(tmp_path / "mask.npy")
    assert widget.image.value.name == "coffee"


def test_layer_is_freed_in_canvas_context(viewer, widget, qtbot):
    viewer.add_image(PHOTO)
    viewer.show()
    canvas = viewer.__wrapped__.window._qt_viewer.canvas.native
    qtbot.waitUntil(canvas.isValid)
    canvas.doneCurrent()
    contexts = []
    viewer.layers.events.removed.connect(lambda: contexts.append(QOpenGLContext.currentContext()))
    viewer.layers.pop()
    assert contexts == [canvas.context()]


def test_deleted_input_is_garbage_collected(viewer, widget, click_and_wait, qtbot):
    viewer.add_image(PHOTO)
    click_and_wait(widget)
    reference = weakref.ref(viewer.layers[0].__wrapped__)
    viewer.layers.clear()
    qtbot.wait(50)  # Qt deletes the layer's controls later.
    gc.collect()
    assert reference() is None


def test_garbage_collecting_widget_before_qt_destroys_it_does_not_crash(viewer):
    for _ in range(3):
        parent, widget = QWidget(), SegmentWidget(ViewerModel())
        widget.native.setParent(parent)
        parent.reference_cycle = parent
        reference = weakref.ref(widget)
        del parent, widget
        gc.collect()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        assert reference() is None


def test_options_that_model_ignores_are_hidden_and_not_passed(qtbot):
    widget = SegmentWidget(ViewerModel())
    qtbot.addWidget(widget.native)
    settings = widget.settings
    settings["seed"].value, settings["noise"].value = 3, "2"
    assert settings.get_changed_values() == {}
    assert settings["seed"].native.isHidden()
    settings["model"].value = "mean"
    assert settings.get_changed_values() == {"model": "mean", "seed": 3}
    assert [box.name for box in widget.aligned if not box.native.isHidden()] == ["mask", "regions"]
    settings["distance"].value = "mahalanobis"
    assert settings.get_changed_values()["noise"] == 2
