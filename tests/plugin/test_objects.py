"""The Objects widget. No test depends on the exact result of the shipped model."""

import sys
import threading
from concurrent.futures import CancelledError

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from support.driver import WidgetDriver

import napari_sna as sna
from napari_sna import io, layers
from napari_sna.layers.objects import training
from napari_sna.objects.model import load_model
from napari_sna.plugin import samples

CYTOPLASM, NUCLEI = (data[200:330, 250:400] for data, _, _ in samples.load_nuclei())
DIAMETER = 25


def write_field(path, pixel_size=0.5, names=("GFP", "DAPI")):
    sizes = {"PhysicalSizeX": pixel_size, "PhysicalSizeY": pixel_size}
    image = np.stack([NUCLEI if name == "DAPI" else CYTOPLASM for name in names])
    tifffile.imwrite(path, image, metadata={"axes": "CYX", "Channel": {"Name": names}, **sizes})
    return path


def find_largest_objects(labels, count):
    """Return a central pixel of each of the largest objects."""
    table = sna.measure_objects(labels)
    rows = np.argsort(-table["area"] * (table["solidity"] > 0.85))[:count]
    return [(int(table["centroid-0"][row]), int(table["centroid-1"][row])) for row in rows]


@pytest.fixture
def driver(viewer, open_widget, qtbot, tmp_path):
    driver = WidgetDriver(viewer, open_widget("Objects"), qtbot)
    layers.open_image(viewer, write_field(tmp_path / "a.ome.tif"))
    driver.widget.settings["diameter"].value = f"{DIAMETER / 2} um"
    driver.run_segment()
    assert driver.widget.runner.message.value == ""
    return driver


def test_run_filter_correct_and_export(driver, choose_file, find_missing_tooltips, tmp_path):
    widget, corrections = driver.widget, driver.corrections
    assert find_missing_tooltips(widget.column, widget.aligned, widget.settings) == []
    expected = sna.segment_objects(NUCLEI, diameter=DIAMETER)
    assert_array_equal(driver.labels > 0, expected.labels > 0)
    assert f"{len(expected)} objects" in widget.levels.summary.value
    assert "25.0 pixels (12.5 µm)" in widget.levels.details.value
    widget.levels.exclude_border.value, widget.levels.min_size.value = True, 100
    expected = sna.segment_objects(NUCLEI, diameter=DIAMETER, exclude_border=True, min_size=100)
    assert_array_equal(driver.labels > 0, expected.labels > 0)
    widget.levels.exclude_border.value, widget.levels.min_size.value = False, 0

    start = driver.labels
    first, second, third = find_largest_objects(start, 3)
    driver.click_button(corrections.merge)
    driver.click_pixels(first, second)
    driver.click_button(corrections.delete)
    driver.click_pixels(third)
    edited = np.where(start == start[second], start[first], start) * (start != start[third])
    assert_array_equal(driver.labels, edited)
    driver.click_pixels(third)
    assert "no object" in driver.message

    driver.click_button(corrections.paint)
    corrections.brush.paint(third, 1)
    driver.qtbot.waitUntil(lambda: bool(driver.labels[third] > start.max()))
    driver.drag_mouse(first, (first[0], first[1] + 4))
    assert driver.labels[first] == start[first]
    driver.click_button(corrections.erase)
    driver.drag_mouse(first, (first[0], first[1] + 4))
    assert driver.labels[first] == 0
    driver.click_button(corrections.erase)
    assert "brush" not in driver.viewer.layers
    for _ in range(3):
        driver.click_button(corrections.undo)
    assert_array_equal(driver.labels, edited)

    driver.assert_script_reproduces()
    driver.qtbot.waitUntil(lambda: "intensity_mean-GFP" in driver.regions.features)
    message = choose_file(widget.levels, widget.levels.table_button, tmp_path / "table")
    assert message == f"Wrote {len(np.unique(edited)) - 1} objects to table.csv."

    layers.save_hierarchy(driver.viewer, driver.regions, tmp_path / "a.sna")
    driver.viewer.layers.pop()
    layers.open_hierarchy(driver.viewer, tmp_path / "a.sna")
    driver.run_segment()
    assert len(driver.viewer.layers) == 2
    assert_array_equal(driver.labels, edited)
    driver.click_button(corrections.undo_all)
    assert_array_equal(driver.labels, start)


def test_settings_transfer_and_seeds_keep_labels(driver, choose_file, tmp_path):
    widget, controls, path = driver.widget, driver.widget.settings_file, tmp_path / "a.json"
    widget.levels.min_size.value = 40
    nuclei = driver.regions
    choose_file(controls, controls.save_button, path)
    expected = {"diameter": "12.5 um", "min_size": "10 µm²", "channel": "DAPI"}
    assert io.read_settings(path) == ("segment_objects", expected)

    widget.channel.value, widget.seeds.value = 0, nuclei
    driver.run_segment()
    assert [layer.name for layer in driver.viewer.layers[1:]] == [
        "a.ome DAPI objects",
        "a.ome GFP cells",
    ]
    assert_array_equal(driver.labels * (nuclei.data > 0), nuclei.data)
    assert_array_equal(np.unique(driver.labels), np.unique(nuclei.data))
    driver.assert_script_reproduces()
    assert widget.get_settings().options["seed_channel"] == "DAPI"

    assert choose_file(controls, controls.load_button, path) == "Loaded a.json."
    other = write_field(tmp_path / "b.ome.tif", 1.0, ("DAPI", "GFP"))
    widget.image.value = layers.open_image(driver.viewer, other)
    driver.run_segment()
    parameters = driver.regions.metadata["sna"]["parameters"]
    assert (parameters["diameter"], parameters["channel"]) == (12.5, 0)
    assert widget.levels.min_size.value == 10


def test_training_runs_in_background_and_reruns(
    driver, click_and_wait, choose_file, monkeypatch, tmp_path
):
    widget, models = driver.widget, driver.widget.models
    assert "correct a few" in click_and_wait(models, models.train_button)
    (pixel,) = find_largest_objects(driver.labels, 1)
    layers.delete_object(driver.regions, pixel)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "torch", None)
        assert "[train]" in click_and_wait(models, models.train_button)

    calls, stopped = [], threading.Event()

    def train_until_cancelled(*_, progress, **__):
        try:
            while not stopped.wait(0.01):
                progress(0.5)
        finally:
            stopped.set()

    def record_training(images, labels, **options):
        calls.append((images, labels, options))
        return sna.ObjectModel(load_model("general").content)

    monkeypatch.setattr(training, "train_model", train_until_cancelled)
    models.train_button.native.click()
    driver.qtbot.waitUntil(lambda: models.runner.bar.value == 500)
    models.runner.cancel_button.native.click()
    assert stopped.wait(10)
    assert models.model == "general"

    monkeypatch.setattr(training, "train_model", record_training)
    click_and_wait(models, models.train_button)
    driver.wait_until_idle()
    (((image,), (labels,), options),) = calls
    assert_array_equal(image.take(options["channel"], options["channel_axis"]), NUCLEI)
    assert (labels[pixel], labels.min(), driver.labels[pixel]) == (0, -1, 0)
    assert driver.regions.metadata["sna"]["model"] is models.model
    driver.assert_script_reproduces()

    path = tmp_path / "a.json"
    assert "a.onnx" in choose_file(widget.settings_file, widget.settings_file.save_button, path)
    assert io.read_settings(path).options["model"] == tmp_path / "a.onnx"


def test_pytorch_optimizer_starts_in_process_with_canvas(viewer):
    """With Mesa and the CUDA build of PyTorch, importing Triton was a segmentation fault."""
    pytest.importorskip("torch")
    viewer.show()
    viewer.screenshot(flash=False)

    def cancel_training(_):
        raise CancelledError

    with pytest.raises(CancelledError):
        sna.train_model([NUCLEI], [(NUCLEI > 40).astype(int)], progress=cancel_training, threads=1)
