import inspect
import threading
import time

import numpy as np
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QApplication

import napari_sna as sna
from napari_sna import simulation
from napari_sna.plugin.widgets.unwrap import UnwrapWidget

ROWS, COLUMNS = np.mgrid[:40, :50]
RAMP = 0.3 * ROWS + 0.5 * COLUMNS


def wrap_phase(phase):
    return np.angle(np.exp(1j * phase))


@pytest.fixture
def widget(open_widget):
    return open_widget("Unwrap and DEM")


def test_default_run_recovers_sample_terrain(viewer, widget, click_and_wait):
    viewer.show()
    viewer.open_sample("napari-sna", "mountains")
    assert widget.coherence.value.name == "mountains coherence"
    click_and_wait(widget)
    error = viewer.layers["mountains height"].data - simulation.simulate().height
    assert (np.abs(error) < 30).mean() > 0.85
    assert widget.levels.layer.name == "mountains regions"

    assert viewer.screenshot(flash=False)[..., 1].std() > 10
    widget.dem.view_button.native.click()
    assert [layer.name for layer in viewer.layers if layer.visible] == ["mountains surface"]
    oblique = viewer.screenshot(flash=False)
    widget.dem.exaggeration.value = 9
    exaggerated = viewer.screenshot(flash=False)
    assert oblique[..., 1].std() > 10
    assert (oblique != exaggerated).any(axis=-1).mean() > 0.1
    viewer.dims.ndisplay = 2
    assert viewer.layers["mountains height"].visible
    assert not viewer.layers["mountains components"].visible

    widget.image.value = viewer.add_image(wrap_phase(RAMP))
    assert (widget.coherence.value, widget.dem.ambiguity.value) == (None, "")
    assert (widget.settings["nlooks"].value, widget.dem.tie_points.value) == ("", "")


def test_clicked_tie_point_updates_dem_without_unwrapping(
    viewer, widget, click_and_wait, wait_until_idle, qtbot, monkeypatch
):
    viewer.show()
    image = viewer.add_image(wrap_phase(RAMP), name="a", scale=(3, 2), translate=(70, -9))
    click_and_wait(widget)
    assert "height of ambiguity" in widget.runner.message.value
    monkeypatch.setattr(UnwrapWidget, "get_function", lambda _: pytest.fail("unwrapped again"))
    widget.dem.ambiguity.value, widget.dem.settings["keep"].value = "100", "all"
    canvas = viewer.__wrapped__.window._qt_viewer.canvas.native
    for pixel, height in [((7, 31), 500), ((22, 4), -20)]:
        widget.dem.known_height.value = str(height)
        widget.dem.picker.native.click()
        viewer.scene.camera.center = image.data_to_world(pixel)
        center = QPoint(canvas.width() // 2, canvas.height() // 2)
        qtbot.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=center)
        wait_until_idle(widget)
        assert widget.dem.tie_points.parse_points() == [(*pixel, height)]
        expected = height + (RAMP - RAMP[pixel]) * 100 / (2 * np.pi)
        np.testing.assert_allclose(viewer.layers["a height"].data, expected, atol=0.01)
        assert viewer.layers["a tie points"].data.tolist() == [list(pixel)]
        assert not widget.dem.picker.native.isChecked()


def test_copied_script_reproduces_layers(viewer, widget, click_and_wait):
    name = 'it\'s "a"\\'
    noise = np.random.default_rng(0).normal(0, 0.7, RAMP.shape)
    viewer.add_image(wrap_phase(RAMP + noise), name=name, scale=(3, 2))
    widget.aligned["mask"].value = viewer.add_labels((ROWS > 2).astype(int))
    widget.dem.reference.value = viewer.add_image(RAMP * 8 + 300)
    widget.settings["nlooks"].value = "4"
    widget.dem.ambiguity.value = "40"
    click_and_wait(widget)
    widget.dem.ambiguity.value, widget.dem.mesh_size.value = "50", 20
    widget.dem.tie_points.value = "20 20 7"
    click_and_wait(widget, widget.dem.update_button)
    widget.dem.exaggeration.value, widget.levels.slider.value = 7, 0
    widget.copy_button.native.click()
    expected_layers = {layer.name: layer for layer in list(viewer.layers)[3:]}
    assert len(expected_layers) == 8
    del viewer.layers[3:]
    exec(QApplication.clipboard().text(), {})
    assert [layer.name for layer in viewer.layers][3:] == list(expected_layers)
    for name, layer in expected_layers.items():
        np.testing.assert_equal(viewer.layers[name].data, layer.data)
        np.testing.assert_allclose(viewer.layers[name].extent.world, layer.extent.world)


def test_failed_dem_keeps_phase_and_stale_dem_is_removed(viewer, widget, click_and_wait):
    viewer.add_image(wrap_phase(RAMP), name="a")
    widget.dem.ambiguity.value, widget.dem.tie_points.value = "50", "1,5 2 3"
    click_and_wait(widget)
    assert "a number such as 0.5, got '1,5 2 3'" in widget.runner.message.value
    widget.dem.tie_points.value = "99 2 3"
    click_and_wait(widget)
    assert "outside" in widget.runner.message.value
    assert "a unwrapped" in viewer.layers
    widget.dem.tie_points.value = "9 20 3"
    click_and_wait(widget, widget.dem.update_button)
    assert len(viewer.layers) == 9
    widget.dem.ambiguity.value = ""
    click_and_wait(widget)
    assert len(viewer.layers) == 6


def test_unwrap_volume_and_frame_range(viewer, widget, click_and_wait):
    truth = np.add.outer([0, 1, 2.0], RAMP)
    viewer.add_image(wrap_phase(truth), name="a")
    click_and_wait(widget)
    assert np.ptp(viewer.layers["a unwrapped"].data - truth) < 1e-3
    widget.source_controls.frame_axis.value = 0
    widget.source_controls.frames.value = (1, 2)
    click_and_wait(widget)
    layer = viewer.layers["a unwrapped"]
    assert np.ptp(layer.data - truth[1:], axis=(1, 2)).max() < 1e-3
    assert (layer.translate[0], len(layer.metadata["sna"]["result"].hierarchy)) == (1, 2)


def test_cancel_stops_run_and_adds_no_layer(viewer, widget, monkeypatch, qtbot):
    started = threading.Event()

    def run_until_cancelled(*_, progress, **__):
        while True:
            started.set()
            progress(0.5)
            time.sleep(0.001)

    monkeypatch.setattr(UnwrapWidget, "get_function", lambda _: run_until_cancelled)
    viewer.add_image(wrap_phase(RAMP))
    widget.run()
    job = widget.runner.job
    assert started.wait(10)
    widget.runner.cancel_button.native.click()
    qtbot.waitUntil(job.future.done)
    assert len(viewer.layers) == 1


def test_input_and_widget_can_be_removed_safely(viewer, widget, wait_until_idle, qtbot):
    viewer.add_image(wrap_phase(RAMP), name="a")
    widget.dem.ambiguity.value = "50"
    widget.run()
    viewer.layers.remove("a")
    wait_until_idle(widget)
    assert "a surface" in viewer.layers
    widget.dem.picker.native.click()
    n_callbacks = len(viewer.mouse_drag_callbacks)
    viewer.window.remove_dock_widget(widget.native)
    qtbot.wait(20)
    assert len(viewer.mouse_drag_callbacks) == n_callbacks - 1
    viewer.layers.clear()
    viewer.open_sample("napari-sna", "mountains")


def test_opened_files_are_selected_as_inputs(viewer, widget, qtbot, tmp_path):
    np.save(tmp_path / "coh.npy", np.full(RAMP.shape, 0.8))
    np.save(tmp_path / "x.npy", np.exp(1j * RAMP))
    opener = widget.opener
    opener.open_files([str(tmp_path / name) for name in ("coh.npy", "x.npy", "missing.int")])
    qtbot.waitUntil(lambda: opener.runner.job is None)
    assert (widget.image.value.name, widget.coherence.value.name) == ("x.npy phase", "coh.npy")
    assert "missing.int" in opener.runner.message.value

    np.arange(12, dtype=">i2").tofile(tmp_path / "raw.pha")
    opener.row_length.value, opener.dtype.value, opener.scale.value = "4", ">i2", "0.5"
    opener.open_files([str(tmp_path / "raw.pha")])
    qtbot.waitUntil(lambda: opener.runner.job is None)
    np.testing.assert_array_equal(viewer.layers["raw.pha"].data, np.arange(12).reshape(3, 4) / 2)
    assert opener.scale.value == ""


def test_every_unwrap_option_has_control(widget):
    options = set(inspect.signature(sna.unwrap).parameters)
    options -= {"igram", "corr", "frame_axis", "progress", "block_size", "store"}
    options -= {"init", "snaphu_options"}
    assert {control.name for control in (*widget.aligned, *widget.settings)} == options


def test_every_control_has_tooltip(widget, find_missing_tooltips):
    containers = (widget.column, widget.aligned, widget.settings, widget.dem.settings)
    assert find_missing_tooltips(*containers) == []
