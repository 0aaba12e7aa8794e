import numpy as np
import pytest
from scipy import ndimage
from skimage import measure
from support.partitions import (
    assert_canonical,
    assert_unchanged_regions_keep_labels,
    is_nested,
    is_same_partition,
    make_blob_image,
    make_quadrant_image,
    make_quadrant_labels,
)

import napari_sna as sna
from napari_sna import _core
from napari_sna.correction.edits import Edits


def make_random_case(seed, models=("edge", "mean", "auto")):
    """Return a generator, an image and its hierarchy. `seed` varies mask, connectivity and base."""
    rng = np.random.default_rng(seed)
    shape = [(30, 37), (8, 11, 13)][seed % 2]
    image = make_blob_image(shape, 2, seed)
    options = {"connectivity": 1 + (seed % 3 == 0), "channel_axis": -1}
    if seed % 5 == 0:
        options["mask"] = rng.random(shape) > 0.05
    if seed % 4 < 2:
        options["regions"] = np.ravel_multi_index(tuple(np.indices(shape) // 5), shape)
    h = sna.segment(image, model=models[seed // 2 % 3], **options)
    return rng, image, sna.correct(h, level=rng.integers(len(h)))


def sample_connected_pixels(h, rng, count):
    components = h[-1]
    inside = np.argwhere(components == np.bincount(components[components > 0]).argmax())
    return [tuple(pixel) for pixel in rng.choice(inside, count, replace=False).tolist()]


def assert_connected(labels, count, connectivity):
    assert measure.label(labels, connectivity=connectivity).max() == count
    assert len(np.setdiff1d(labels, [0])) == count


def assert_valid_hierarchy(h, image):
    levels, connectivity = list(h), h.parameters["connectivity"]
    for labels, coarser, count in zip(levels, [*levels[1:], levels[-1]], h.n_regions, strict=True):
        assert_connected(labels, count, connectivity)
        assert is_nested(labels, coarser)
    for count in np.linspace(h.n_regions[0], h.n_regions[-1], 12, dtype=int):
        assert_connected(h.cut(count), count, connectivity)
    for level in (0, h.level):
        table, labels = h.table(level), np.setdiff1d(h[level], [0])
        np.testing.assert_array_equal(table["label"], labels)
        means = ndimage.mean(image[..., 1], h[level], labels)
        np.testing.assert_allclose(table["intensity_mean-1"], means, rtol=1e-5)


@pytest.mark.parametrize("seed", range(60))
def test_random_constraints_are_satisfied_by_valid_hierarchy(seed, tmp_path):
    # In 2D, four random paths may block each other, so these cases avoid the tuned default model.
    rng, image, h = (
        make_random_case(seed) if seed % 2 else make_random_case(seed, ("edge", "mean", "edge"))
    )
    a, b, c, d, e, f, *stroke_pixels = sample_connected_pixels(h, rng, 11)
    strokes = np.zeros(h.shape, int)
    strokes[tuple(np.transpose(stroke_pixels))] = [-3, -3, 7, 7, 2**40]
    constraints = {"together": [[a, b], [c, d]], "apart": [[a, c, e], [e, f]], "strokes": strokes}
    corrected = sna.correct(h, image, **constraints)

    get_label = corrected.labels.__getitem__
    assert get_label(a) == get_label(b)
    assert get_label(c) == get_label(d)
    assert get_label(e) != get_label(f)
    assert len({get_label(a), get_label(c), get_label(e)}) == 3
    assert is_same_partition(corrected.labels[strokes != 0], strokes[strokes != 0])
    assert_valid_hierarchy(corrected, image)
    assert_unchanged_regions_keep_labels(h.labels, corrected.labels)
    assert is_same_partition(corrected[-1], h[-1])
    assert len({corrected[-2][pixel] for pixel in (a, c, e)}) == 3  # They merge last.
    assert corrected.level_at(corrected.heights[-2]) == len(corrected) - 2

    corrected.save(tmp_path / "h.sna")
    loaded = sna.load(tmp_path / "h.sna")
    np.testing.assert_array_equal(loaded.mean_image(), corrected.mean_image())
    np.testing.assert_array_equal(loaded.labels, corrected.labels)


@pytest.mark.parametrize("seed", range(12))
def test_successive_corrections_keep_labels_of_other_regions(seed):
    rng, image, h = make_random_case(seed)
    h = sna.correct(h, level=int(np.argmax(h.n_regions <= 30)))
    for step in range(6):
        before = h.labels
        h = sna.correct(
            h, image, **{["together", "apart"][step % 2]: [sample_connected_pixels(h, rng, 2)]}
        )
        assert_unchanged_regions_keep_labels(before, h.labels)
        assert (np.setdiff1d(h.labels, before) > before.max()).all()
    assert_valid_hierarchy(h, image)


def test_largest_part_keeps_label_and_removed_label_is_not_reused():
    h = sna.segment(np.array([[0.0, 2, 2, 5, 5, 5, 9]]), beta=0.1).relabel({1: 70, 3: 30})
    merged = sna.correct(h, together=[[(0, 0), (0, 1)]])
    assert merged.labels.tolist() == [[2, 2, 2, 30, 30, 30, 4]]
    assert merged.table()["label"].tolist() == [2, 4, 30]
    assert merged.table()["num_pixels"].tolist() == [3, 1, 3]
    split = sna.correct(merged, apart=[[(0, 0), (0, 1)]])
    assert split.labels.tolist() == [[71, 2, 2, 30, 30, 30, 4]]


@pytest.mark.parametrize("seed", range(20))
def test_edited_labels_replace_the_level(seed):
    rng, image, h = make_random_case(seed)
    labels = h.labels
    for label in (labels.max() + 7, 0, 1):
        corner = rng.integers(np.subtract(h.shape, 4))
        labels[tuple(slice(start, start + 4) for start in corner)] = label
    edited = sna.correct(h, image, labels=labels)
    np.testing.assert_array_equal(edited.labels, labels)
    assert all(is_nested(edited[i], edited[i + 1]) for i in range(len(edited) - 1))
    table = edited.table()
    np.testing.assert_array_equal(table["num_pixels"], np.bincount(labels.ravel())[table["label"]])
    means = ndimage.mean(image[..., 1], labels, table["label"])
    np.testing.assert_allclose(table["intensity_mean-1"], means, rtol=1e-5)

    unchanged = sna.correct(h, labels=h.labels)
    np.testing.assert_equal(list(unchanged), list(h))


def test_deleting_a_region_needs_no_image_and_disconnects_its_neighbors():
    h = sna.segment(np.array([[0.0, 0, 4, 4, 9, 9]]), beta=0.1)
    deleted = sna.correct(h, labels=np.where(h.labels == 2, 0, h.labels))
    assert deleted.labels.tolist() == deleted[-1].tolist() == [[1, 1, 0, 0, 3, 3]]
    assert deleted.table()["intensity_mean"].tolist() == [0, 9]
    assert not sna.correct(h, labels=np.zeros(h.shape)).labels.any()
    with pytest.raises(ValueError, match="needs the image"):
        sna.correct(h, labels=[[1, 2, 2, 2, 3, 3]])
    with pytest.raises(ValueError, match=r"labels must be from 0 to .* got -1"):
        sna.correct(h, labels=-np.ones(h.shape, int))


@pytest.mark.parametrize("seed", range(40))
def test_each_edit_changes_only_the_clicked_regions(seed):
    rng, image, h = make_random_case(seed)
    h = sna.correct(h, level=int(np.argmax(h.n_regions <= 8)))
    edits, current = Edits(), h
    for _ in range(12):
        expected = current.labels.astype(int)
        (pixel,) = sample_connected_pixels(h, rng, 1)
        region = expected == expected[pixel]
        neighbors = np.argwhere(ndimage.binary_dilation(region) & ~region & (expected > 0))
        if rng.random() < 0.4 and len(neighbors):
            other = tuple(rng.choice(neighbors).tolist())
            edits = edits.merge(current, pixel, other)
            expected[region] = expected[other]
        elif children := current.children(pixel):
            np.testing.assert_array_equal(children[0] ^ children[1], region)
            edits = edits.split(current, h.labels, pixel)
            expected[children[0]] = expected.max() + 1
        current = sna.correct(h, together=edits.together, apart=edits.apart)
        assert is_same_partition(current.labels, expected)
    assert_valid_hierarchy(current, image)


def test_satisfied_constraints_leave_labels_unchanged():
    h = sna.segment(make_quadrant_image(), beta=20)
    corrected = sna.correct(h, together=[[(0, 0), (5, 5)]], apart=[[(0, 0), (39, 51)]])
    np.testing.assert_array_equal(corrected.labels, h.labels)
    assert sna.correct(h, strokes=np.zeros(h.shape)) is h


def test_apart_splits_at_strongest_boundary():
    image = np.tile(np.repeat([0.0, 1, 2, 6, 7, 9], 4), (5, 1))
    h = sna.segment(image, model="edge", beta=1e3)
    assert h.labels.max() == 1
    labels = sna.correct(h, apart=[[(0, 0), (4, 23)]]).labels
    np.testing.assert_array_equal(labels, 1 + (image > 4))


@pytest.mark.parametrize(("gray", "column"), [(10.0, 0), (-10.0, 7)])
def test_region_between_conflicting_seeds_merges_with_nearer_color(gray, column):
    image = np.full((8, 8), gray)
    image[:4, :4], image[:4, 4:] = 1, -1
    labels = sna.segment(image, model="edge", beta=1e4, apart=[[(0, 0), (0, 7)]]).labels
    assert labels.max() == 2
    assert labels[7, 3] == labels[0, column]


def test_strokes_inside_one_base_region_divide_it_along_its_edge():
    image = make_quadrant_image()[:13]
    h = sna.segment(image, regions=np.zeros((13, 52), int))
    strokes = np.zeros(h.shape, np.uint8)
    strokes[2, 2], strokes[9, 29] = 1, 2
    corrected = sna.correct(h, image, strokes=strokes)
    np.testing.assert_array_equal(corrected.labels, make_quadrant_labels()[:13])
    np.testing.assert_allclose(corrected.mean_image()[0, 0], image[:, :26].mean((0, 1)), atol=0.5)
    with pytest.raises(ValueError, match="needs the image"):
        sna.correct(h, strokes=strokes)
    with pytest.raises(ValueError, match=r"image has shape \(13, 52\), unlike"):
        sna.correct(h, image[..., 0], strokes=strokes)


def test_path_absorbs_small_region_with_weaker_boundaries():
    image = np.zeros((20, 44))
    image[:10, 20:24], image[10:, 20:24] = 9, 2
    labels = sna.segment(image, model="edge", beta=0.1, together=[[(5, 0), (5, 43)]]).labels
    np.testing.assert_array_equal(labels, 1 + (image == 9))


def test_path_through_large_region_is_one_pixel_wide():
    image = np.zeros((20, 40))
    image[8:12, 4:8] = image[8:12, 30:34] = 1
    labels = sna.segment(image, model="edge", beta=0.1, together=[[(9, 5), (9, 31)]]).labels
    assert labels.max() == 2
    assert (labels[image == 1] == 2).all()
    assert (labels == 2).sum() == 32 + 22


@pytest.mark.parametrize("frame_axis", [0, 2, -1])
def test_frames_are_corrected_independently(frame_axis):
    frames = [make_quadrant_image(seed=seed) for seed in range(2)]
    axis = min(frame_axis % 4, 2)
    pair = [[(3, 3), (3, 4)]]
    strokes = np.zeros((40, 52), int)
    strokes[30, 20:30] = 1
    apart = [np.insert(pair[0], axis, 1, axis=1)]
    stack = np.stack(frames, frame_axis)
    corrected = sna.segment(stack, frame_axis=frame_axis, apart=apart, strokes=strokes)
    for h, frame, frame_apart in zip(corrected, frames, [(), pair], strict=True):
        expected = sna.segment(frame, apart=frame_apart, strokes=strokes)
        np.testing.assert_array_equal(h.labels, expected.labels)
        reproduced = sna.segment(frame, strokes=strokes, **h.parameters)
        np.testing.assert_array_equal(reproduced.labels, h.labels)
    with pytest.raises(ValueError, match=r"together\[0\] has pixels of several frames"):
        sna.correct(corrected, together=[[(0, 0, 0), (1, 1, 1)]], frame_axis=frame_axis)


@pytest.mark.threaded
def test_result_is_independent_of_thread_count():
    image = make_blob_image((300, 400), 3, 0)
    strokes = np.zeros((300, 400), int)
    strokes[100, 50:350], strokes[101, 50:350], strokes[280, 10:30] = 1, 2, 1
    expected, actual = (sna.segment(image, strokes=strokes, threads=n) for n in (1, 5))
    np.testing.assert_array_equal(actual.base, expected.base)
    np.testing.assert_array_equal(actual.merges, expected.merges)


def test_hierarchy_without_image_is_divided_by_distance():
    h = sna.unwrap(np.zeros((6, 10))).hierarchy
    corrected = sna.correct(h, apart=[[(2, 4), (2, 5)]])
    assert_canonical(corrected.labels, 2)
    assert corrected.labels[2, 4] != corrected.labels[2, 5]


BARRIER = np.zeros((40, 52), int)
BARRIER[:, 10], BARRIER[0, 0], BARRIER[0, 20] = 1, 2, 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strokes": BARRIER}, r"\(0, 0\) and \(0, 20\) must stay together, but no path"),
        ({"mask": BARRIER != 1, "together": [[(0, 0), (0, 20)]]}, "no path .* the mask"),
        ({"mask": BARRIER != 1, "apart": [[(0, 0), (3, 10)]]}, r"\(3, 10\), which is masked"),
        ({"together": [[(1, 1), (2, 2)]], "apart": [[(2, 2), (1, 1)]]}, r"apart by apart\[0\]"),
        ({"together": [[(0, 0), (0, 10)]], "strokes": BARRIER}, "apart by their strokes"),
        ({"apart": [[(1, 1), (1, 1)]]}, r"among them \(1, 1\)"),
        ({"apart": [[(1, 1), (40, 1)]]}, r"\(40, 1\), outside the shape \(40, 52\)"),
        ({"together": [(1, 1), (2, 2)]}, r"together\[0\] must list pixels of 2 integers"),
        ({"together": [[(1, 1), (2,)]]}, "must list pixels"),
        ({"strokes": BARRIER / 2}, "integer labels"),
        ({"strokes": BARRIER.T}, r"strokes has shape \(52, 40\)"),
    ],
)
def test_unsatisfiable_constraints_report_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        sna.segment(make_quadrant_image(), **options)


def test_strokes_undo_splits_and_reject_conflicting_edits():
    image = make_quadrant_image()
    h = sna.correct(sna.segment(image, model="edge", beta=200), level=-1)
    edits = Edits().split(h, h.labels, (0, 0))
    strokes = np.zeros(h.shape, int)
    strokes[[0, -1]] = strokes[:, 0] = 1
    edits = edits.replace_strokes(sna.correct(h, apart=edits.apart), strokes)
    assert edits.apart == []
    with pytest.raises(ValueError, match="A stroke holds"):
        edits.split(sna.correct(h, image, strokes=strokes), h.labels, (0, 0))
    strokes[20, 40] = 2
    current = sna.correct(h, image, strokes=strokes)
    with pytest.raises(ValueError, match="different colors"):
        edits.replace_strokes(current, strokes).merge(current, (0, 0), (20, 40))


@pytest.mark.parametrize(
    "change",
    [
        {"base": [[[1, 3]]]},
        {"base": [[[1, 1]]]},
        {"base": [[[0, 2]]]},
        {"merges": [[1, 1]]},
        {"must_links": [[2, 0]]},
        {"cannot_links": [[1, 0]]},
        {"level_step": 2},
        {"image": np.zeros((3, 1), np.uint8)},
    ],
)
def test_core_rejects_malformed_problem(change):
    valid = {"base": [[[1, 2]]], "merges": [[1, 2]], "sums": np.zeros((2, 1)), "level_step": 0}
    valid |= {"must_links": [[0, 0]], "cannot_links": [[0, 0]], "n_sets": 1}
    valid |= {"spacing": (1, 1, 1), "connectivity": 1, "threads": 1, "progress": None}
    assert isinstance(_core.correct_tree(**valid), _core.CorrectedTree)
    with pytest.raises(ValueError, match=r"label|masked|merge|range|size|pixels"):
        _core.correct_tree(**valid | change)
