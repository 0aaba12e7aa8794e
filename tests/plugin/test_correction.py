import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.driver import WidgetDriver
from support.partitions import (
    assert_unchanged_regions_keep_labels,
    is_same_partition,
    make_blob_image,
    make_quadrant_image,
    make_quadrant_labels,
)

import napari_sna as sna
from napari_sna import layers

TRANSFORM = {"scale": (2, 2), "translate": (30, -7)}


@pytest.fixture
def driver(viewer, open_widget, qtbot):
    return WidgetDriver(viewer, open_widget("Segment"), qtbot)


def test_merge_split_and_undo(driver):
    driver.run_segment(make_quadrant_image(), **TRANSFORM)
    start = driver.labels
    assert_array_equal(start, make_quadrant_labels())
    color = driver.regions.get_color(4)

    driver.click_button(driver.corrections.merge)
    driver.click_pixels((5, 5), (5, 6))
    assert "one region" in driver.message
    driver.click_pixels((5, 5), (5, 40))
    merged = np.where(start == 2, 1, start)
    assert_array_equal(driver.labels, merged)
    assert_array_equal(driver.regions.get_color(4), color)
    assert "3 regions" in driver.widget.levels.summary.value
    driver.qtbot.waitUntil(lambda: len(driver.regions.features) == 5)
    driver.assert_script_reproduces()

    driver.click_button(driver.corrections.split)
    assert not driver.corrections.merge.native.isChecked()
    driver.click_pixels((5, 5))
    assert_array_equal(driver.labels, start)
    assert len({tuple(driver.regions.get_color(label)) for label in range(1, 5)}) == 4
    driver.assert_script_reproduces()

    for expected in (merged, start, start):
        driver.click_button(driver.corrections.undo)
        assert_array_equal(driver.labels, expected)
    assert "nothing to undo" in driver.message


def test_clicks_apply_to_displayed_level_in_order(driver):
    driver.run_segment(make_quadrant_image())
    driver.widget.levels.slider.value = driver.widget.levels.slider.max
    driver.click_button(driver.corrections.split)
    driver.click_pixels((5, 5))
    assert driver.labels.max() == 2
    driver.assert_script_reproduces()
    driver.widget.levels.slider.value = sna.segment(make_quadrant_image()).level
    driver.click_button(driver.corrections.merge)
    driver.click_pixels((5, 5), (5, 40), (30, 5), (30, 40))
    assert is_same_partition(driver.labels, make_quadrant_labels() > 2)
    driver.assert_script_reproduces()


def test_strokes_are_applied_undone_and_restored_after_rerun(driver):
    driver.run_segment(make_quadrant_image(), **TRANSFORM)
    driver.click_button(driver.corrections.paint)
    driver.drag_mouse((20, 10), (20, 40))
    strokes = driver.viewer.layers["a strokes"]
    assert (strokes.data[20, 11:40] == 1).all()
    merged = np.minimum(make_quadrant_labels(), 3)
    assert_array_equal(driver.labels, merged)

    driver.click_button(driver.corrections.paint)
    driver.drag_mouse((35, 10), (35, 40))
    painted = strokes.data > 0
    assert strokes.data.max() == 2
    assert is_same_partition(driver.labels[painted], strokes.data[painted])
    driver.assert_script_reproduces()
    driver.widget.settings["model"].value = "mean"
    driver.run_segment()
    assert_array_equal(
        driver.labels, sna.segment(make_quadrant_image(), model="mean", strokes=strokes.data).labels
    )

    strokes.undo()  # napari's undo, not the widget's.
    driver.qtbot.waitUntil(lambda: is_same_partition(driver.labels, merged))
    merged = driver.labels
    driver.click_button(driver.corrections.undo_all)
    assert not strokes.data.any()
    assert_array_equal(driver.labels, make_quadrant_labels())
    driver.click_button(driver.corrections.undo)
    assert_array_equal(driver.labels, merged)
    driver.viewer.layers.remove("a strokes")
    driver.assert_script_reproduces()


def test_unsatisfiable_stroke_is_kept_and_reported(driver):
    driver.run_segment(make_quadrant_image())
    driver.click_button(driver.corrections.paint)
    driver.drag_mouse((5, 5), (5, 40))
    before = driver.labels
    driver.click_button(driver.corrections.paint)
    driver.drag_mouse((-1, 15), (40, 15))
    assert "no path was found" in driver.message
    assert_array_equal(driver.labels, before)
    assert (driver.viewer.layers["a strokes"].data[:, 15] == 2).all()
    driver.click_button(driver.corrections.undo)
    assert driver.message == ""
    assert driver.viewer.layers["a strokes"].data.max() == 1


def test_only_displayed_frame_is_corrected(driver):
    stack = np.stack([make_quadrant_image(seed=seed) for seed in range(4)])
    driver.viewer.add_image(stack, name="a", rgb=True, axis_labels=("t", "y", "x"))
    driver.widget.source_controls.frames.value = (1, 3)
    driver.run_segment()
    driver.viewer.dims.set_point(0, 2)
    driver.click_button(driver.corrections.merge)
    driver.click_pixels((5, 5), (5, 40))
    driver.viewer.dims.set_point(0, 3)
    driver.click_button(driver.corrections.paint)
    driver.click_pixels((30, 5))
    driver.click_button(driver.corrections.paint)
    driver.click_pixels((30, 7))
    assert [len(np.unique(frame)) for frame in driver.labels] == [4, 3, 5]
    assert driver.viewer.layers["a strokes"].data.any(axis=(1, 2)).tolist() == [0, 0, 0, 1]
    driver.assert_script_reproduces()


@pytest.mark.parametrize("has_frames", [False, True])
def test_edits_keep_labels_of_other_regions(driver, has_frames):
    image = np.kron(np.arange(16).reshape(4, 4) * 7 % 16, np.ones((10, 12)))
    image[:, 2::12] += 0.2
    driver.widget.settings["beta"].value = "0.5"
    if has_frames:
        driver.run_segment(np.stack([image] * 5), axis_labels=("t", "y", "x"))
        driver.viewer.dims.set_point(0, 1)
    else:
        driver.run_segment(image)
    states = [driver.labels]
    for button, pixels in [
        (driver.corrections.paint, [(35, 38)]),
        (driver.corrections.paint, [(35, 46)]),
        (driver.corrections.merge, [(15, 5), (15, 17)]),
        (driver.corrections.paint, [(5, 2)]),
        (driver.corrections.paint, [(5, 9)]),
    ]:
        driver.click_button(button)
        driver.click_pixels(*pixels)
        assert_unchanged_regions_keep_labels(states[-1], driver.labels)
        states.append(driver.labels)
    assert len(np.unique(states[-1])) == len(np.unique(states[0])) + 1
    driver.assert_script_reproduces()
    for expected in states[-2::-1]:
        driver.click_button(driver.corrections.undo)
        assert_array_equal(driver.labels, expected)


def test_edit_at_another_level_keeps_displayed_labels(driver):
    driver.run_segment(make_blob_image((40, 52), 3, seed=0), rgb=True)
    driver.widget.levels.slider.value = 2
    driver.click_button(driver.corrections.merge)
    driver.click_pixels((2, 2), (2, 20))
    driver.widget.levels.slider.value -= 1
    before = driver.labels
    driver.click_pixels((30, 2), (30, 20))
    assert driver.labels[30, 2] == driver.labels[30, 20]
    assert_unchanged_regions_keep_labels(before, driver.labels)
    driver.assert_script_reproduces()


@pytest.mark.parametrize("has_frames", [False, True])
def test_reopened_corrections_can_be_continued(driver, tmp_path, has_frames):
    image, viewer, path = make_quadrant_image(), driver.viewer, str(tmp_path / "saved.sna")
    if has_frames:
        image = np.stack([image] * 4)
        viewer.add_image(image, name="a", rgb=True, axis_labels=("t", "y", "x"))
        driver.widget.source_controls.frames.value = (1, 3)
        viewer.dims.set_point(0, 2)
    driver.run_segment(*[] if has_frames else [image], **{} if has_frames else TRANSFORM)
    driver.click_button(driver.corrections.merge)
    driver.click_pixels((5, 5), (5, 40))
    for pixel in [(30, 5), (30, 7)]:
        previous = driver.labels
        driver.click_button(driver.corrections.paint)
        driver.click_pixels(pixel)
    expected, strokes = driver.labels, viewer.layers["a strokes"]
    driver.regions.save(path, plugin="napari-sna")
    for name in ("a strokes", "a regions"):
        viewer.layers.remove(name)
    viewer.layers["a"].name = "renamed"

    _, reopened_strokes = viewer.open(path, plugin="napari-sna")
    assert_array_equal(driver.labels, expected)
    assert_array_equal(reopened_strokes.data, strokes.data)
    assert_array_equal(reopened_strokes.extent.world, strokes.extent.world)
    driver.click_button(driver.corrections.paint)
    driver.click_pixels((30, 6))  # This divides a finest region, which needs the image.
    assert len(np.unique(driver.labels)) == len(np.unique(expected)) + 1
    assert_unchanged_regions_keep_labels(expected, driver.labels)
    for labels in (expected, previous):
        driver.click_button(driver.corrections.undo)
        assert_array_equal(driver.labels, labels)
    driver.click_button(driver.corrections.undo_all)
    assert len(np.unique(driver.labels)) == (12 if has_frames else 4)


def test_features_of_kept_level_follow_painting(driver):
    image = make_quadrant_image()
    driver.run_segment(image)
    kept = layers.keep(driver.viewer, driver.regions)
    kept.features = kept.features.assign(note=list("abcde"))
    kept.paint((13, 26), 7)
    driver.qtbot.waitUntil(lambda: len(kept.features) == 8)
    assert_array_equal(kept.features["num_pixels"], np.bincount(kept.data.ravel()))
    assert kept.features["intensity_mean-0"][7] == pytest.approx(image[kept.data == 7, 0].mean())
    assert kept.features["note"][:5].tolist() == list("abcde")
    kept.undo()
    driver.qtbot.waitUntil(lambda: len(kept.features) == 5)


def test_merge_works_without_input_layer(driver):
    layers.add(driver.viewer, sna.segment(make_quadrant_image()), live=True)
    driver.qtbot.wait(100)
    driver.click_button(driver.corrections.merge)
    driver.click_pixels((5, 5), (5, 40))
    assert np.unique(driver.labels).tolist() == [1, 3, 4]
    driver.click_pixels((-3, 5))
    assert "outside" in driver.message
    driver.widget.native.close()
    assert not driver.corrections.merge.native.isChecked()
