"""`segment`: invariants of the hierarchy, units, frames and option validation."""

import doctest
import itertools
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from skimage import color, data, measure
from support.partitions import (
    assert_canonical,
    is_nested,
    is_same_partition,
    iter_neighbor_pairs,
    make_blob_image,
    make_quadrant_image,
    make_quadrant_labels,
)

import napari_sna as sna
from napari_sna.segmentation import api

HYPOTHESIS_SETTINGS = settings(max_examples=150, deadline=None, derandomize=True, database=None)


@st.composite
def generate_problems(draw):
    """Draw a small image and a combination of options."""
    shape = tuple(draw(st.lists(st.integers(1, 12), min_size=2, max_size=3)))
    seed = draw(st.integers(0, 1000))
    rng = np.random.default_rng(seed)
    distance = draw(st.sampled_from(["sqeuclidean", "lab", "angle"]))
    typical_beta = {"sqeuclidean": 200, "lab": 10, "angle": 0.01}[distance]
    options = {
        "channel_axis": -1,
        "data_range": 255,
        "distance": distance,
        "beta": draw(
            st.sampled_from(
                ["auto", 0, typical_beta, [typical_beta / 4, typical_beta / 2, typical_beta]]
            )
        ),
        "min_size": draw(st.sampled_from(["auto", 5])),
        "sampler": draw(st.sampled_from(["auto", "icm", "anneal"])),
        "nested": draw(st.booleans()),
        "refine": draw(st.booleans()),
        "connectivity": draw(st.integers(1, len(shape))),
        "spacing": draw(st.sampled_from([None, (3, 0.5, 1)[: len(shape)]])),
        "mask": rng.random(shape) < 0.8 if draw(st.booleans()) else None,
        "regions": rng.integers(-1, 3, shape) if draw(st.booleans()) else None,
        "seed": seed,
    }
    return make_blob_image(shape, 3, seed) * 255, options


def compute_dissimilarity(a, b, distance):
    if distance == "sqeuclidean":
        return ((a - b) ** 2).sum(-1)
    if distance == "lab":
        return np.linalg.norm(color.rgb2lab(a / 255) - color.rgb2lab(b / 255), axis=-1)
    return 1 - (a * b).sum(-1) ** 2 / ((a * a).sum(-1) * (b * b).sum(-1))


def compute_potts_energy(image, labels, hierarchy):
    """Sum the distances of neighbors in one region, and beta for neighbors in two."""
    pairs = list(iter_neighbor_pairs(labels.shape, hierarchy.parameters["connectivity"]))
    lengths = [np.linalg.norm(np.multiply(step, hierarchy.spacing)) for step, _, _ in pairs]
    energy = 0
    for length, (_, u, v) in zip(lengths, pairs, strict=True):
        distances = compute_dissimilarity(image[u], image[v], hierarchy.parameters["distance"])
        costs = np.where(labels[u] == labels[v], distances, hierarchy.beta)
        energy += costs[(labels[u] > 0) & (labels[v] > 0)].sum() * min(lengths) / length
    return energy


@HYPOTHESIS_SETTINGS
@given(generate_problems())
def test_levels_are_nested_connected_and_cover_mask(problem):
    image, options = problem
    hierarchy, connectivity = sna.segment(image, **options), options["connectivity"]
    mask = np.ones(hierarchy.shape, bool) if options["mask"] is None else options["mask"]
    for labels, count in zip(hierarchy, hierarchy.n_regions, strict=True):
        assert_canonical(labels, count, connectivity)
        assert_array_equal(labels > 0, mask)
    assert all(is_nested(fine, coarse) for fine, coarse in itertools.pairwise(hierarchy))
    assert is_same_partition(hierarchy[-1], measure.label(mask, connectivity=connectivity))
    assert (np.diff(hierarchy.heights) >= 0).all()
    assert (
        len(hierarchy.heights)
        == len(hierarchy.energies)
        == len(hierarchy.site_visits)
        == len(hierarchy)
    )


@HYPOTHESIS_SETTINGS
@given(generate_problems())
def test_cut_returns_requested_region_count(problem):
    image, options = problem
    hierarchy = sna.segment(image, **options)
    counts = np.unique(np.linspace(hierarchy.n_regions[-1], hierarchy.n_regions[0], 12).astype(int))
    cuts = [hierarchy.cut(n_regions=count) for count in counts]
    for labels, count in zip(cuts, counts, strict=True):
        assert_canonical(labels, count, options["connectivity"])
    assert all(is_nested(fine, coarse) for coarse, fine in itertools.pairwise(cuts))


@HYPOTHESIS_SETTINGS
@given(generate_problems())
def test_energies_match_potts_energy_in_image_units(problem):
    image, options = problem
    hierarchy = sna.segment(image, **options)
    expected = [compute_potts_energy(image, labels, hierarchy) for labels in hierarchy]
    assert_allclose(hierarchy.energies, expected, rtol=1e-3, atol=1e-5 * max(expected))


@HYPOTHESIS_SETTINGS
@given(generate_problems())
def test_segment_respects_regions_and_min_size(problem):
    image, options = problem
    hierarchy = sna.segment(image, **options)
    if options["regions"] is not None:
        superpixels = (options["regions"] + 2) * (hierarchy[0] > 0)
        assert is_nested(
            measure.label(superpixels, connectivity=options["connectivity"]), hierarchy[0]
        )
    # A region may be below min_size only if it is an entire connected component of the mask.
    sizes, component_sizes = (
        np.bincount(labels.ravel())[labels] for labels in (hierarchy.labels, hierarchy[-1])
    )
    assert (sizes >= np.minimum(hierarchy.parameters["min_size"], component_sizes)).all()


@pytest.mark.threaded
@pytest.mark.parametrize("sampler", ["auto", "icm", "anneal"])
def test_result_is_independent_of_thread_count(sampler):
    image = data.astronaut()[:400, :330] / np.float32(255)
    expected, *results = (sna.segment(image, sampler=sampler, threads=n) for n in (1, 2, 5))
    for actual in results:
        for name in ("base", "merges", "heights", "energies", "labels"):
            assert_array_equal(getattr(actual, name), getattr(expected, name))
        np.testing.assert_equal(actual.table(), expected.table())


@pytest.mark.parametrize("distance", ["auto", "sqeuclidean", "lab", "angle"])
def test_defaults_recover_uniform_quadrants(distance):
    assert_array_equal(
        sna.segment(make_quadrant_image(), distance=distance).labels, make_quadrant_labels()
    )


def test_angle_distance_is_invariant_to_shading():
    shading = np.random.default_rng(0).uniform(0.2, 1, (40, 52, 1))
    hierarchy = sna.segment(make_quadrant_image(noise=0) * shading, distance="angle", beta=0.01)
    assert_array_equal(hierarchy.labels, make_quadrant_labels())


@pytest.mark.parametrize(("beta", "expected"), [(890, 2), (910, 1), ([100, 910], 1)])
def test_beta_uses_image_units(beta, expected):
    image = np.repeat([[10, 40]], 4, axis=1).astype(np.uint8)
    hierarchy = sna.segment(image, beta=beta)
    assert hierarchy.labels.max() == expected
    assert hierarchy.beta == np.max(beta) == hierarchy.heights[hierarchy.level]
    assert_array_equal(hierarchy.cut(height=hierarchy.beta), hierarchy.labels)


@pytest.mark.parametrize(
    ("options", "min_size"),
    [({}, 8), ({"distance": "lab"}, 12), ({"beta": 5}, 0), ({"model": "edge"}, 0)],
)
def test_automatic_min_size_depends_on_model_and_beta(options, min_size):
    assert (
        sna.segment(make_quadrant_image((200, 200)), **options).parameters["min_size"] == min_size
    )


@pytest.mark.parametrize(
    "encode",
    [
        lambda p: p,
        lambda p: np.rint(p * 255).astype(np.uint8),
        lambda p: np.rint(p * 65535).astype(">u2"),
        lambda p: p > 0.5,
    ],
)
@pytest.mark.parametrize("model", ["auto", "edge"])
def test_boundary_map_separates_cells(encode, model):
    membrane = np.full((20, 21), 0.1)
    membrane[:, 10] = 0.9
    regions = np.broadcast_to(np.arange(21) // 2, (20, 21)) * 2**40
    hierarchy = sna.segment(
        np.zeros((20, 21)), boundaries=encode(membrane), regions=regions, model=model
    )
    assert hierarchy.labels[0].tolist() == [1] * 10 + [2] * 11


def test_nan_boundary_values_are_masked():
    boundaries = np.zeros((5, 5))
    boundaries[2] = np.nan
    labels = sna.segment(np.zeros((5, 5)), boundaries=boundaries).labels
    assert labels[:, 0].tolist() == [1, 1, 0, 2, 2]


def test_parameters_reproduce_result():
    image = make_blob_image((60, 70), 3, seed=5).astype(np.float32)
    hierarchy = sna.segment(image, spacing=np.array([2, 1]), sampler="anneal", seed=np.int64(4))
    repeated = sna.segment(image, **json.loads(json.dumps(hierarchy.parameters)))
    assert_array_equal(repeated.base, hierarchy.base)
    assert_array_equal(repeated.merges, hierarchy.merges)


@pytest.mark.parametrize(
    ("order", "frame_axis", "channel_axis"),
    [((0, 1, 2, 3), 0, "auto"), ((1, 2, 3, 0), -1, "auto"), ((3, 0, 1, 2), 1, 0)],
)
def test_frames_are_independent(order, frame_axis, channel_axis):
    frames = np.stack([make_blob_image((20, 24), 3, seed) for seed in range(3)])
    masks = np.random.default_rng(0).random((3, 20, 24)) < 0.9
    regions = np.arange(20 * 24).reshape(20, 24) // 2
    fractions = []
    hierarchies = sna.segment(
        frames.transpose(order),
        frame_axis=frame_axis,
        channel_axis=channel_axis,
        mask=masks.transpose([axis for axis in order if axis < 3]),
        regions=regions,
        progress=fractions.append,
    )
    for hierarchy, frame, mask in zip(hierarchies, frames, masks, strict=True):
        assert is_same_partition(
            hierarchy.labels, sna.segment(frame, mask=mask, regions=regions).labels
        )
    assert fractions == sorted(fractions)
    assert {1 / 3, 2 / 3, 1} <= set(fractions)


@pytest.mark.threaded
def test_progress_exception_cancels_segment():
    def cancel(fraction):
        assert fraction < 1
        raise InterruptedError

    with pytest.raises(InterruptedError):
        sna.segment(make_quadrant_image(), progress=cancel)


def test_docstring_example():
    assert doctest.testmod(api) == (0, 4)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"model": "best"}, ValueError, "model must be one of 'auto', 'edge'"),
        ({"distance": None}, ValueError, "distance must be one of"),
        ({"distance": "angle"}, ValueError, "one channel"),
        ({"distance": "lab", "channel_axis": 0}, ValueError, "has 5 channels"),
        ({"sampler": "dominant"}, ValueError, "sampler must be one of"),
        ({"beta": -1}, ValueError, "not negative"),
        ({"beta": np.nan}, ValueError, "finite"),
        ({"beta": []}, ValueError, "beta must be 'auto'"),
        ({"beta": "high"}, ValueError, "beta must be 'auto'"),
        ({"beta": 1e30}, ValueError, "beta must be at most"),
        ({"alpha": np.ones((5, 6))}, TypeError, "True or False"),
        ({"beta": [2, 1]}, ValueError, "beta must be non-decreasing"),
        ({"min_size": 2.5}, TypeError, "min_size must be an integer"),
        ({"refine": "no"}, TypeError, "True or False"),
        ({"connectivity": 8}, ValueError, "connectivity is 8"),
        ({"threads": 0}, ValueError, "threads must be at least 1"),
        ({"seed": -1}, ValueError, "seed must be at least 0"),
        ({"seed": 2**64}, ValueError, "seed must be below"),
        ({"progress": True}, TypeError, "progress must be a function"),
        ({"regions": np.full((5, 6), 0.5)}, ValueError, "integer labels"),
        ({"boundaries": np.full((5, 6), 200.0)}, ValueError, "values from 200 to 200"),
        ({"frame_axis": 2}, ValueError, "frame_axis is 2"),
        ({"frame_axis": 0, "channel_axis": -2}, ValueError, "both axis 0"),
        ({"frame_axis": 0, "mask": np.ones(5)}, ValueError, r"needs \(5, 6\), or \(6,\)"),
    ],
)
def test_invalid_option_raises(options, error, message):
    with pytest.raises(error, match=message):
        sna.segment(np.ones((5, 6)), **options)
