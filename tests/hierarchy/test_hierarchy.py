import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage import measure
from support.partitions import iter_neighbor_pairs, make_blob_image, make_quadrant_image

import napari_sna as sna
from napari_sna import _core


@pytest.fixture
def small_hierarchy():
    """Five regions and no image, small enough to verify by hand."""
    return sna.Hierarchy(
        base=np.array([[1, 2, 2, 3], [4, 4, 0, 5]], np.uint32),
        merges=np.array([[5, 3], [4, 1], [2, 4], [5, 1]], np.uint32),
        n_regions=np.array([5, 3, 2, 1]),
        heights=np.array([0.5, 1, 1, 4]),
        energies=np.zeros(4),
        site_visits=np.zeros(4, np.int64),
        level=1,
        beta=1.0,
        spacing=(1.0, 1.0),
    )


def test_levels_and_cuts(small_hierarchy):
    assert small_hierarchy.labels.tolist() == [[1, 2, 2, 3], [1, 1, 0, 3]]
    assert small_hierarchy[-2].tolist() == [[1, 1, 1, 2], [1, 1, 0, 2]]
    assert small_hierarchy.cut(n_regions=4).tolist() == [[1, 2, 2, 3], [4, 4, 0, 3]]
    assert [small_hierarchy.cut(height=h).max() for h in (0, 0.9, 1, 3.9, 4, np.inf)] == [
        5,
        5,
        2,
        2,
        1,
        1,
    ]
    assert [labels.max() for labels in small_hierarchy] == [5, 3, 2, 1]
    assert small_hierarchy.saliency().tolist() == [[1, 1, 4, 1], [0, 0, 0, 0]]
    assert small_hierarchy.table()["num_pixels"].tolist() == [3, 2, 2]
    assert "4 levels from 5 to 1 regions, 3 at level 1" in repr(small_hierarchy)


def test_relabel_changes_only_the_result(small_hierarchy):
    relabeled = small_hierarchy.relabel({1: 9, 3: 1})
    assert relabeled.labels.tolist() == relabeled.cut(3).tolist() == [[9, 2, 2, 1], [9, 9, 0, 1]]
    assert relabeled.table()["label"].tolist() == [1, 2, 9]
    assert relabeled.table()["bbox-1"].tolist() == [3, 1, 0]
    assert_array_equal(relabeled[2], small_hierarchy[2])
    assert_array_equal(relabeled.children((0, 0)), small_hierarchy.children((0, 0)))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda h: h[4], IndexError, "levels are 0 to 3"),
        (lambda h: h[1.0], TypeError, "must be an integer"),
        (lambda h: h.cut(n_regions=6), ValueError, "has 1 to 5"),
        (lambda h: h.cut(n_regions=0), ValueError, "has 1 to 5"),
        (lambda h: h.cut(), TypeError, "either"),
        (lambda h: h.cut(2, height=1), TypeError, "either"),
        (lambda h: h.cut(height=np.nan), ValueError, "NaN"),
        (lambda h: h.table(0, n_regions=2), TypeError, "not both"),
        (lambda h: h.relabel({4: 5}), ValueError, "key 4, which is not in labels"),
        (lambda h: h.relabel({1: 2}), ValueError, "several regions the label 2"),
        (lambda h: h.relabel({1: 0}), ValueError, "must be from 1"),
        (lambda h: h.mean_image(), ValueError, "not made from an image"),
    ],
)
def test_methods_reject_invalid_arguments(small_hierarchy, call, error, message):
    with pytest.raises(error, match=message):
        call(small_hierarchy)


def test_hierarchy_is_independent_of_input_and_output_arrays():
    image = make_quadrant_image()
    h = sna.segment(image)
    labels, means = h.labels.copy(), h.mean_image()
    image[:], h.labels[:], h[0][:] = 0, 0, 0
    assert_array_equal(h.labels, labels)
    assert_array_equal(h.mean_image(), means)
    assert_array_equal(pickle.loads(pickle.dumps(h)).labels, labels)


@pytest.mark.threaded
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("shape", "channels", "spacing"),
    [((300, 250), 3, (2, 0.5)), ((6, 20, 25), 1, (3, 1, 1)), ((20, 25), 5, (1, 1))],
)
def test_measurements_match_scikit_image(shape, channels, spacing, threads):
    image = make_blob_image(shape, channels, seed=0) * 1000
    image, axis = (image[..., 0], None) if channels == 1 else (image, -1)
    mask = np.random.default_rng(0).random(shape) < 0.95
    h = sna.segment(image, channel_axis=axis, spacing=spacing, mask=mask, threads=threads)
    names = ("label", "num_pixels", "area", "centroid", "bbox", "intensity_mean")
    for count in (h.n_regions[-1] + 10, min(h.n_regions[0], 100)):
        labels, table = h.cut(count), h.table(n_regions=count)
        expected = measure.regionprops_table(labels, image, names, spacing=spacing)
        assert list(table) == list(expected)
        for name, column in table.items():
            assert_allclose(column, expected[name], rtol=1e-6, err_msg=name)
        mean_image = h.mean_image(n_regions=count)
        assert mean_image.shape == image.shape
        assert not mean_image[~mask].any()
        assert_allclose(mean_image[labels == 7][0], image[labels == 7].mean(axis=0), rtol=1e-6)


def test_mean_image_preserves_dtype():
    image = np.array([[10, 11, 11, 254, 255, 255]], np.uint8)
    mean_image = sna.segment(image, beta=100).mean_image()
    assert mean_image.dtype == np.uint8
    assert mean_image.tolist() == [[11, 11, 11, 255, 255, 255]]


@pytest.mark.parametrize("shape", [(200, 190), (8, 9, 10)])
def test_saliency_equals_merge_height(shape):
    h = sna.segment(make_blob_image(shape, 3, seed=1))
    expected = np.zeros(shape)
    for level in range(1, len(h)):
        finer = h[level - 1]
        for _, u, v in iter_neighbor_pairs(shape):
            expected[u][finer[u] != finer[v]] = h.heights[level]
    assert_array_equal(h.saliency(), expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda: _core.compute_merge_links([[1, 9]], 3, 1),
        lambda: _core.compute_merge_links([[1, 2], [2, 1]], 3, 1),
        lambda: _core.compute_label_map([[0, 0], [7, 0]], 1),
        lambda: _core.apply_label_map([5], [0, 1], 1),
        lambda: _core.compute_saliency([[[1, 9]]], [[1, 2]], 2, [0, 1], 1),
        lambda: _core.compute_region_geometry([[[1, 9]]], 2, 1),
        lambda: _core.compute_region_sums([1, 9], 2, np.zeros((2, 1)), 1),
    ],
)
def test_core_rejects_labels_out_of_range(call):
    with pytest.raises(ValueError, match=r"label|merge"):
        call()
