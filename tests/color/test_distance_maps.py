import numpy as np
import pytest
from color_formulas import FORMULAS
from numpy.testing import assert_allclose, assert_array_equal
from support.partitions import iter_neighbor_pairs, make_quadrant_image, make_quadrant_labels

import napari_sna as sna
from napari_sna import _core
from napari_sna.color.distances import KINDS


def make_random_image(shape, seed=0):
    return np.random.default_rng(seed).integers(1, 256, (*shape, 3), dtype=np.uint8)


def compute_neighbor_distances(image, formula, mask, connectivity=1):
    """Return the maximum and the mean distance to valid neighbors."""
    maximum, total, count = np.zeros((3, *mask.shape))
    for _, sources, targets in iter_neighbor_pairs(mask.shape, connectivity):
        valid = mask[sources] & mask[targets]
        values = formula(image[sources] * 1.0, image[targets] * 1.0, 4) * valid
        for endpoints in (sources, targets):
            maximum[endpoints] = np.maximum(maximum[endpoints], values)
            total[endpoints] += values
            count[endpoints] += valid
    return np.where(mask, [maximum, total / np.maximum(count, 1)], np.nan)


@pytest.mark.parametrize("kind", KINDS)
def test_distance_map_matches_formula(kind):
    image, options = make_random_image((30, 41)), {"noise": 4, "data_range": 255}
    expected = compute_neighbor_distances(image, FORMULAS[kind], np.ones((30, 41), bool))[0]
    assert_allclose(sna.distance_map(image, kind, **options), expected, rtol=1e-3)
    expected = FORMULAS[kind](image * 1.0, np.array([200, 90.5, 30]), 4)
    actual = sna.distance_map(image, kind, reference=(200, 90.5, 30), **options)
    assert actual.dtype == np.float32
    assert_allclose(actual, expected, rtol=1e-3)


@pytest.mark.threaded
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("shape", "connectivity"),
    [((1, 1), 1), ((50000,), 1), ((30, 2100), 2), ((2100, 1), 2), ((40, 31, 45), 3)],
)
def test_distance_map_handles_mask_and_connectivity_across_chunks(shape, connectivity, threads):
    image, mask = make_random_image(shape), np.random.default_rng(1).random(shape) > 0.2
    expected = compute_neighbor_distances(image, FORMULAS["sqeuclidean"], mask, connectivity)
    options = {"mask": mask, "connectivity": connectivity, "channel_axis": -1, "threads": threads}
    for reduce, values in zip(("max", "mean"), expected, strict=True):
        actual = sna.distance_map(image, "sqeuclidean", reduce=reduce, **options)
        assert_allclose(actual, values, rtol=1e-6)


def test_reference_region_uses_mean_or_principal_direction():
    image, region = make_quadrant_image(noise=20), make_quadrant_labels() == 2
    inside = image[region] * 1.0
    principal = np.abs(np.linalg.eigh(inside.T @ inside)[1][:, -1])
    for kind, color in (("sqeuclidean", inside.mean(axis=0)), ("angle", principal)):
        actual = sna.distance_map(image, kind, reference=region * 7)
        assert_allclose(actual, FORMULAS[kind](image * 1.0, color), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("highlights", [False, True])
@pytest.mark.parametrize("gain", [0, 0.7])
@pytest.mark.parametrize("kind", KINDS)
def test_single_pixel_reference_region_equals_its_color(kind, gain, highlights):
    image, region = make_random_image((9, 9)), np.zeros((9, 9), bool)
    region[4, 5] = True
    highlights &= kind != "lab" and not (kind == "mahalanobis" and gain > 0)
    options = {"noise": (2, 3, 4), "noise_gain": gain, "ignore_highlights": highlights}
    options["white"] = (1, 0.9, 0.7)
    expected = sna.distance_map(image, kind, reference=image[4, 5], **options)
    actual = sna.distance_map(image, kind, reference=region, **options)
    assert_allclose(actual, expected, rtol=1e-3, atol=1e-5 * expected.max())


def test_distance_map_is_independent_of_encoding():
    image = make_quadrant_image()
    expected = sna.distance_map(image, reference=image[3, 3])
    rgba = np.dstack([image, np.full(image.shape[:2], 255, np.uint8)])
    for encoded in (image / 255, image.astype(">u2") * 16, np.asfortranarray(image), rgba):
        actual = sna.distance_map(encoded, reference=encoded[3, 3])
        assert_allclose(actual, expected, rtol=1e-3, atol=1e-3)


def test_distance_map_handles_extreme_values():
    assert_array_equal(sna.distance_map(np.zeros((3, 4, 3))), 0)
    assert np.isnan(sna.distance_map(np.full((3, 4, 3), np.nan))).all()
    assert_allclose(sna.distance_map([[0, 3e30]], "sqeuclidean"), [[9e60, 9e60]], rtol=1e-6)
    offset = np.array([[1e9, 1e9 + 2]])
    assert_allclose(sna.distance_map(offset, "sqeuclidean", reference=1e9 + 3), [[9, 1]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": (1, 2)}, r"shape \(3,\) for a color or \(40, 52\)"),
        ({"reference": np.ones((40, 51))}, r"got \(40, 51\)"),
        ({"reference": np.zeros((40, 52))}, "marks no valid pixel"),
        ({"reference": (1, np.nan, 3)}, "must be finite"),
        ({"connectivity": 3}, "2 spatial axes"),
        ({"reduce": "sum"}, "reduce must be one of"),
    ],
)
def test_distance_map_rejects_invalid_options(options, message):
    with pytest.raises(ValueError, match=message):
        sna.distance_map(make_quadrant_image(), **options)


@pytest.mark.parametrize(
    "override", [{"kind": "x"}, {"noise": [1.0]}, {"white": [0, 1, 1]}, {"noise_gain": np.nan}]
)
def test_engine_rejects_invalid_distance_options(override):
    valid = {"kind": "same-class", "noise": [], "noise_gain": 0, "white": []}
    distance = _core.DistanceOptions(**valid | override, ignore_highlights=False)
    colors = np.ones((4, 3), np.uint8)
    options = {"data_range": 1, "mask": None, "threads": 1, "progress": None}
    with pytest.raises(ValueError, match=r"distance|noise|white"):
        _core.compute_distances(colors, colors, distance=distance, **options)
