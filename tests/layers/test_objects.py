"""Filters, edits, measurements and files of an objects layer."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from napari.components import ViewerModel
from numpy.testing import assert_allclose, assert_array_equal
from skimage import measure, segmentation

import napari_sna as sna
from napari_sna import layers
from napari_sna.layers.objects import display
from napari_sna.layers.objects.edits import FrameEditor, transfer_edits
from napari_sna.layers.objects.levels import Filters, ObjectLevels
from napari_sna.layers.objects.training import build_training_labels

# Objects 1 and 2 touch, 3 has two halves, 4 is small, and 5 is on the border.
FIRST, SECOND, HALVES, SMALL, BORDER = (5, 5), (5, 15), (22, 8), (31, 31), (38, 10)
SCORES = np.array([0.9, 0.8, 0.95, 0.9, 0.6], np.float32)


def make_objects(*, growth=0):
    parts = np.zeros((40, 50), int)
    parts[2:12, 2:12], parts[2:12, 12:20], parts[20:28, 4:12], parts[20:28, 12:18] = 1, 2, 3, 6
    parts[30:33, 30:33], parts[34:, 4:14] = 4, 5
    parts = segmentation.expand_labels(parts, growth)
    neighbors = np.stack([np.roll(parts, -1, axis) for axis in (0, 1)])
    affinities = np.select([neighbors == parts, neighbors * parts == 18], [1.0, 0.7], 0.2)
    h = sna.segment_affinities(affinities, [(1, 0), (0, 1)], mask=parts > 0, min_size=0)
    return sna.Objects(replace(h, parameters={"channel": None}), SCORES, 4.0)


@pytest.fixture
def model():
    return ViewerModel()


@pytest.fixture
def layer(model):
    image = model.add_image(np.random.default_rng(0).random((40, 50)), name="DAPI")
    return layers.add(model, make_objects(), like=image, live=True)[0]


def apply_stroke(layer, index, *, start=None, erase=False):
    stroke = np.zeros(layer.data.shape, bool)
    stroke[index] = True
    editor = FrameEditor(display.get_object_levels(layer), layer.metadata["sna"]["level"], 0)
    indices = np.flatnonzero(stroke)
    patch = editor.erase_stroke(indices) if erase else editor.paint_stroke(indices, start)
    display.add_patch(layer, patch)


@pytest.mark.parametrize(
    "filters", [{"min_size": 10}, {"min_score": 0.8}, {"exclude_border": True}, {"min_size": 999}]
)
def test_filters_match_those_of_result(layer, filters):
    objects = make_objects()
    expected = objects.filter(objects.select(**filters))
    assert len(expected) < len(objects)
    layers.filter_objects(layer, **filters)
    assert_array_equal(layer.data, expected.labels)


def test_edits_keep_other_labels_and_undo_in_order(layer):
    states = [layer.data.copy()]
    expected = states[0].copy()

    def check_state():
        assert_array_equal(layer.data, expected)
        states.append(expected.copy())

    layers.merge_objects(layer, SECOND, FIRST)
    expected[expected == 2] = 1
    check_state()
    layers.split_object(layer, HALVES)
    expected[20:28, 12:18] = 6
    check_state()
    layers.delete_object(layer, SMALL)
    expected[expected == 4] = 0
    check_state()
    apply_stroke(layer, np.s_[:, 8], erase=True)
    expected[:, 8], expected[2:12, 2:8], expected[20:28, 9:12], expected[34:, 4:8] = 0, 7, 8, 9
    check_state()
    outline = np.zeros(expected.shape, bool)
    outline[5:15, 30:40], outline[6:14, 31:39] = True, False
    apply_stroke(layer, outline, start=(5, 30))
    expected[5:15, 30:40] = 10
    check_state()
    apply_stroke(layer, np.s_[8:10, 35:45], start=(8, 35))
    expected[8:10, 35:45] = 10
    check_state()

    display.add_patch(layer, None)
    assert_array_equal(layer.data, states[0])
    for state in reversed(states):
        layers.undo_edit(layer)
        assert_array_equal(layer.data, state)
    with pytest.raises(ValueError, match="nothing to undo"):
        layers.undo_edit(layer)


def test_paint_fills_outline_with_gap(layer):
    outline = np.zeros(layer.data.shape, bool)
    outline[5:25, 25:45], outline[7:23, 27:43], outline[12:17, 43:] = True, False, False
    apply_stroke(layer, outline)
    assert (layer.data[5:25, 25:42] == 6).all()
    assert np.count_nonzero(layer.data == 6) <= 20 * 20


def test_split_divides_objects_that_were_merged(layer):
    start = layer.data
    layers.merge_objects(layer, FIRST, BORDER)
    layers.split_object(layer, FIRST)
    assert_array_equal(layer.data, np.where(start == 5, 6, start))
    with pytest.raises(ValueError, match="no inner boundary"):
        layers.split_object(layer, SMALL)


def test_levels_keep_labels_and_edits(layer):
    start = layer.data
    layers.show_level(layer, -1)
    assert_array_equal(layer.data, np.where(start == 2, 1, start))
    layers.show_level(layer, make_objects().hierarchy.level)
    apply_stroke(layer, np.s_[14:18, 30:35])
    layers.delete_object(layer, SECOND)
    for level in range(len(make_objects().hierarchy)):
        layers.show_level(layer, level)
        assert_array_equal(np.argwhere(layer.data == 6)[[0, -1]], [(14, 30), (17, 34)])
        assert [layer.data[p] for p in (FIRST, SECOND, HALVES, BORDER)] == [1, 0, 3, 5]
        assert layer.data[22, 15] != 3 or level > 0
        assert_array_equal(layer.features["num_pixels"][1:], np.bincount(layer.data.ravel())[1:])


def test_edits_replace_their_duplicates_in_new_result(layer):
    layers.delete_object(layer, FIRST)
    layers.delete_object(layer, SECOND)
    result = make_objects(growth=1)
    result = replace(result, scores=SCORES[: len(result)])
    levels = transfer_edits(layers.get_edits(layer), ObjectLevels(result))
    assert_array_equal(levels.render_frame(0, levels.level), result.labels * (result.labels > 2))


def test_table_has_every_channel_layer_in_physical_units(model, tmp_path):
    image = np.random.default_rng(0).integers(0, 999, (2, 40, 50), np.uint16)
    placement = {"scale": (0.5, 0.5), "units": ("um", "um")}
    dapi, _ = model.add_image(image, channel_axis=0, name=["DAPI", "GFP"], **placement)
    model.add_image(image[0] + 1, name="other field", **placement)
    (layer,) = layers.add(model, make_objects(), like=dapi, live=True, min_size=10)
    assert "intensity_max-GFP" in layer.features
    layers.merge_objects(layer, FIRST, SECOND)

    table = layers.measure_layer(model, layer)
    names = ["label", "area", "intensity_mean"]
    expected = measure.regionprops_table(layer.data, image[1], names, spacing=(0.5, 0.5))
    assert [name for name in table if "_mean" in name] == [
        "intensity_mean-DAPI",
        "intensity_mean-GFP",
    ]
    assert_allclose(table["intensity_mean-GFP"], expected["intensity_mean"])
    assert_allclose(table["area"], expected["area"])
    assert_allclose(table["score"], [1, 0.95, 0.6])

    layers.export_layer(model, layer, tmp_path / "a.csv")
    layers.export_layer(model, layer, tmp_path / "a.geojson")
    rows = csv.DictReader((tmp_path / "a.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [(row["label"], row["unit"]) for row in rows] == [("1", "µm"), ("3", "µm"), ("5", "µm")]
    assert len(json.loads((tmp_path / "a.geojson").read_bytes())["features"]) == 3


@pytest.mark.parametrize("has_frames", [False, True])
def test_saved_layer_reopens_with_filters_and_history(model, tmp_path, has_frames):
    result, frame = ([make_objects()] * 2, (1,)) if has_frames else (make_objects(), ())
    (layer,) = layers.add(model, result, live=True, min_size=10)
    start = np.asarray(layer.data)
    layers.split_object(layer, frame + HALVES)
    layers.delete_object(layer, frame + FIRST)
    layers.show_level(layer, -1)
    layers.save_hierarchy(model, layer, tmp_path / "a.sna")

    loaded = sna.load(tmp_path / "a.sna")
    assert_array_equal([h.labels for h in loaded] if has_frames else loaded.labels, layer.data)
    (reopened,) = layers.open_hierarchy(model, tmp_path / "a.sna")
    assert_array_equal(reopened.data, layer.data)
    assert_allclose(reopened.features["score"], layer.features["score"])
    layers.undo_edit(reopened)
    layers.undo_edit(reopened)
    layers.show_level(reopened, make_objects().hierarchy.level)
    assert_array_equal(reopened.data, start)
    layers.filter_objects(reopened, min_size=0)
    assert np.asarray(reopened.data).max() == 5 * (1 + has_frames)


def test_training_labels_cover_whole_objects_near_edits(layer):
    start = layer.data
    layers.delete_object(layer, HALVES)
    levels = display.get_object_levels(layer).replace_filters(Filters(exclude_border=True))
    (labels,) = build_training_labels(levels, levels.level).values()
    assert [labels[p] for p in (HALVES, FIRST, SMALL)] == [0, -1, -1]
    (labels,) = build_training_labels(levels, levels.level, whole_frames=True).values()
    assert_array_equal(labels, np.where(start == 3, 0, start))
