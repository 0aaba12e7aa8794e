"""The appearance model, compared with synthetic background truth."""

import contextlib
import itertools
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, spatial
from skimage import data, measure, metrics, segmentation
from support.partitions import (
    assert_canonical,
    is_nested,
    is_same_partition,
    make_blob_image,
    make_quadrant_image,
    make_quadrant_labels,
)

import napari_sna as sna
from napari_sna import _core
from napari_sna.segmentation.appearance.constants import Exponents
from napari_sna.segmentation.appearance.model import SuperpixelGraph

HYPOTHESIS_SETTINGS = settings(max_examples=120, deadline=None, derandomize=True, database=None)


def compute_variation_of_information(truth, labels):
    return metrics.variation_of_information(truth, labels).sum()


def simulate_nuclei(shape, radius, noise, spacing=1):
    """Return spheres of random intensity on a jittered grid over a ramp, and their labels."""
    rng = np.random.default_rng(0)
    positions = np.moveaxis(np.indices(shape), 0, -1) * spacing
    pitch = 4 * radius
    cells = (positions // pitch).astype(int)
    counts = cells.reshape(-1, len(shape)).max(axis=0) + 1
    index = np.ravel_multi_index(np.moveaxis(cells, -1, 0), counts)
    centers = pitch / 2 + rng.uniform(-radius / 2, radius / 2, (index.max() + 1, len(shape)))
    truth = (index + 1) * (np.linalg.norm(positions % pitch - centers[index], axis=-1) < radius)
    intensity = np.append(0, rng.uniform(0.6, 1, index.max() + 1))[truth]
    background = np.linspace(0.1, 0.2, shape[-1])
    return ndimage.gaussian_filter(intensity, 0.6) + background + rng.normal(0, noise, shape), truth


@st.composite
def generate_problems(draw):
    dimensions = draw(st.integers(1, 3))
    shape = tuple(draw(st.integers(1, (200, 45, 14)[dimensions - 1])) for _ in range(dimensions))
    seed = draw(st.integers(0, 1000))
    rng = np.random.default_rng(seed)
    image = make_blob_image(shape, draw(st.sampled_from([1, 2, 3, 7])), seed)
    return image, {
        "channel_axis": -1,
        "min_size": draw(st.sampled_from(["auto", 0, 12])),
        "connectivity": draw(st.integers(1, dimensions)),
        "spacing": draw(st.sampled_from([None, (3, 0.5, 1)[:dimensions]])),
        "mask": rng.random(shape) < 0.85 if draw(st.booleans()) else np.ones(shape, bool),
        "regions": draw(st.sampled_from([None, None, rng.integers(0, 3, shape)])),
        "boundaries": draw(st.sampled_from([None, None, image[..., 0]])),
    }


@HYPOTHESIS_SETTINGS
@given(generate_problems())
def test_cuts_are_nested_connected_and_exact(problem):
    image, options = problem
    hierarchy, connectivity = sna.segment(image, **options), options["connectivity"]
    counts = np.union1d(
        hierarchy.n_regions, np.arange(hierarchy.n_regions[-1], hierarchy.n_regions[0])[:30]
    )
    cuts = [hierarchy.cut(count) for count in counts]
    for labels, count in zip(cuts, counts, strict=True):
        assert_canonical(labels, count, connectivity)
        assert_array_equal(labels > 0, options["mask"])
    assert all(is_nested(fine, coarse) for coarse, fine in itertools.pairwise(cuts))
    assert is_same_partition(
        hierarchy[-1], measure.label(options["mask"], connectivity=connectivity)
    )
    assert (np.diff(hierarchy.heights) >= 0).all()
    assert_array_equal(hierarchy.cut(height=hierarchy.beta), hierarchy.labels)
    sizes, component_sizes = (
        np.bincount(labels.ravel())[labels] for labels in (hierarchy.labels, hierarchy[-1])
    )
    assert (sizes >= np.minimum(hierarchy.parameters["min_size"], component_sizes)).all()
    if options["regions"] is not None:
        superpixels = (options["regions"] + 1) * options["mask"]
        assert is_same_partition(
            measure.label(superpixels, connectivity=connectivity), hierarchy[0]
        )


def test_masked_values_do_not_affect_result():
    photo = data.astronaut()[:200, 100:330].astype(np.float32)
    photo[0, 0] = 255
    mask = np.hypot(*(np.indices(photo.shape[:2]) - 100)) > 40
    other = np.where(mask[..., None], photo, 17)
    assert_array_equal(sna.segment(photo, mask=mask).base, sna.segment(other, mask=mask).base)


def test_parameters_reproduce_result():
    hierarchy = sna.segment(data.coins())
    repeated = sna.segment(data.coins(), **json.loads(json.dumps(hierarchy.parameters)))
    assert_array_equal(repeated.base, hierarchy.base)
    assert_array_equal(repeated.merges, hierarchy.merges)


@pytest.mark.parametrize("zoom", [1, 3])
def test_portrait_has_few_regions(zoom):
    portrait = ndimage.zoom(data.astronaut()[20:260, 120:340], (zoom, zoom, 1), order=1)
    labels = sna.segment(portrait).labels
    assert 3 <= labels.max() <= 20
    forehead, wall = labels[65 * zoom, 105 * zoom], labels[100 * zoom, 195 * zoom]
    assert forehead != wall


@pytest.mark.parametrize(
    ("shape", "radius", "noise", "spacing"),
    [
        ((240, 280), 10, 0.05, 1),
        ((600, 600), 6, 0.1, 1),
        ((200, 200), 10, 0.25, 1),
        ((32, 64, 96), 8, 0.1, (2, 1, 1)),
    ],
)
def test_selected_level_recovers_nuclei(shape, radius, noise, spacing):
    image, truth = simulate_nuclei(shape, radius, noise, spacing)
    labels = sna.segment(image, spacing=spacing).labels
    assert abs(int(labels.max()) - (truth.max() + 1)) <= 0.05 * truth.max()
    background = labels == np.bincount(labels.ravel()).argmax()
    assert np.mean(background == (truth == 0)) > 0.96


@pytest.mark.parametrize("channels", [1, 3])
def test_hot_pixel_does_not_affect_nucleus_count(channels):
    image, truth = simulate_nuclei((240, 280), 10, 0.05)
    counts = (100 + 200 * image[..., None] * [1, 0.5, 0][:channels]).astype(np.uint16)
    counts[3, 3] = 65535
    assert 0 <= sna.segment(counts, channel_axis=-1).labels.max() - (truth.max() + 1) <= 1


def test_small_object_in_large_image_is_recovered():
    image = np.pad(np.ones((8, 8)), 700)
    assert_array_equal(sna.segment(image).labels, image + 1)


def test_linear_ramp_is_one_region():
    assert sna.segment(np.indices((400, 400)).sum(axis=0)).labels.max() == 1


@pytest.mark.parametrize("slope", [0, 2])
def test_noisy_ramp_is_one_region(slope):
    image = np.random.default_rng(0).normal(size=(300, 300)) + np.linspace(0, slope, 300)
    assert sna.segment(image).labels.max() == 1


@pytest.mark.parametrize("tile", [8, 30])
def test_uniform_tiles_are_recovered(tile):
    rows, columns = np.indices((6 * tile, 7 * tile)) // tile
    image = np.array([20, 120, 240], np.uint8)[(rows + columns) % 3]
    labels = sna.segment(image).labels
    assert labels.max() == 42
    # At each of the 30 junctions, a few pixels may not move, to keep coarser levels connected.
    assert np.count_nonzero(labels != 1 + 7 * rows + columns) <= 5 * 30


def test_textures_with_equal_means_are_separated():
    inside = np.hypot(*(np.indices((256, 256)) - 128)) < 70
    image = np.random.default_rng(0).normal(size=inside.shape) * np.where(inside, 25, 3) + 128
    assert compute_variation_of_information(inside.astype(int), sna.segment(image).cut(2)) < 0.3


@pytest.mark.parametrize("channels", [2, 4, 60])
def test_boundary_in_single_channel_is_detected(channels):
    rng = np.random.default_rng(channels)
    spectra = rng.random((4, channels))
    spectra[1, :-1] = spectra[0, :-1]
    spectra[1, -1] = spectra[0, -1] + 1
    truth = make_quadrant_labels((80, 100))
    cube = spectra[truth - 1] + rng.normal(0, 0.01, (80, 100, channels))
    assert np.count_nonzero(sna.segment(cube, channel_axis=-1).labels != truth) <= 1


@pytest.mark.parametrize("shape", [(200, 240), (40, 50, 60)])
@pytest.mark.parametrize(("gain", "noise"), [(1, 0), (0.8, 0.05), (0.05, 0.003)])
def test_membrane_boundary_map_recovers_cells(shape, gain, noise):
    rng = np.random.default_rng(1)
    positions = np.moveaxis(np.indices(shape), 0, -1)
    truth = spatial.KDTree(rng.random((14, len(shape))) * shape).query(positions)[1] + 1
    membranes = ndimage.gaussian_filter(segmentation.find_boundaries(truth) * 1.0, 0.7)
    stain = np.clip(gain * membranes + rng.normal(noise, noise, shape), 0, 1)
    labels = sna.segment(stain, boundaries=stain).labels
    assert abs(int(labels.max()) - 14) <= 1
    assert compute_variation_of_information(truth, labels) < 0.45


def test_refinement_recovers_corners():
    truth = np.ones((60, 70), int)
    truth[15:45, 20:50] = 2
    image = 100.0 * truth
    assert_array_equal(sna.segment(image).labels, truth)


def find_superpixels(image, **options):
    defaults = dict.fromkeys(["axes", "mask", "regions", "boundaries", "codebook", "progress"])
    defaults |= {"data_range": 255, "spacing": (1, 1, 1), "connectivity": 1, "threads": 2}
    defaults |= {"blur": 1, "target_area": 10, "noise": 1, "despeckle": True}
    defaults |= {"value_range": (0, 1), "limits": np.empty((0, 2))}
    return _core.find_superpixels(image[None], **defaults | options)


def merge_superpixels(graph, exponents, min_size=0):
    exponents = _core.Exponents(**exponents._asdict())
    options = {"dimensions": 2, "min_size": min_size, "threads": 1, "progress": None}
    return _core.merge_superpixels(*graph, exponents=exponents, threshold=0, noise=1, **options)[0]


def test_superpixel_areas_histograms_and_boundary_lengths():
    superpixels = find_superpixels(data.astronaut()[:90, :110].copy())
    base, areas = superpixels.base[0].astype(int) - 1, superpixels.features["area"]
    assert_array_equal(areas, np.bincount(base.ravel()))
    assert_allclose(superpixels.histograms.sum(axis=1), areas, rtol=1e-4)
    expected_lengths = np.zeros((base.max() + 1,) * 2)
    for a, b in ((base[1:], base[:-1]), (base[:, 1:], base[:, :-1])):
        np.add.at(expected_lengths, (np.minimum(a, b), np.maximum(a, b)), a != b)
    assert np.count_nonzero(expected_lengths) == len(superpixels.endpoints)
    _, lengths = superpixels.edges.T
    assert_array_equal(lengths, expected_lengths[tuple(superpixels.endpoints.T)])


def test_merge_order_matches_brute_force():
    graph = SuperpixelGraph.from_superpixels(find_superpixels(data.astronaut()[:60, :60].copy()))
    graph = graph._replace(histograms=graph.histograms[:0])  # Then no merge is reordered.
    merges = merge_superpixels(graph, Exponents(boundary_strength=1, histogram_floor=1))
    sums = np.zeros((len(graph.features),) * 2 + (2,))
    sums[tuple(graph.endpoints.T)] = graph.edges
    sums += sums.transpose(1, 0, 2).copy()
    for survivor, absorbed in merges[["survivor", "absorbed"]]:
        means = np.where(sums[..., 1] > 0, sums[..., 0] / (sums[..., 1] + 1e-30), np.inf)
        assert means[survivor, absorbed] <= means.min() * 1.001
        sums[survivor] += sums[absorbed]
        sums[:, survivor] += sums[:, absorbed]
        sums[absorbed] = sums[:, absorbed] = sums[survivor, survivor] = 0
    assert not sums.any()


@pytest.mark.parametrize("value", [np.nan, np.inf, -1, 0, 1e38])
def test_engine_tolerates_extreme_values(value):
    image = make_quadrant_image().astype(np.float32)
    corrupted = np.where(image > 150, np.float32(value), image)
    superpixels = find_superpixels(image)
    for options in (
        {"blur": value},
        {"target_area": value},
        {"noise": value, "blur": 3},
        {"value_range": (0, value)},
        {"limits": np.full((3, 2), value)},
        {"axes": np.full((2, 4), value)},
        {"codebook": np.full_like(superpixels.codebook, value)},
        {"boundaries": corrupted[..., 0]},
        {"spacing": (1, value, 1)},
    ):
        with contextlib.suppress(ValueError):
            assert find_superpixels(corrupted, **options).base.min() == 1
    endpoints, *arrays = SuperpixelGraph.from_superpixels(superpixels)
    graph = [endpoints, *(np.full_like(array, value) for array in arrays)]
    merges = merge_superpixels(graph, Exponents(*[value] * 10), min_size=value)
    assert len(merges) == len(superpixels.features) - 1


@pytest.mark.parametrize("n_channels", [2, 3, 4])
@pytest.mark.parametrize("photons", [0, 30, 1000])
def test_dim_stain_is_amplified_but_noise_is_not(n_channels, photons):
    radii = np.hypot(*(np.indices((200, 200)) % 100 - 50))
    cells, nuclei = radii < 38, (radii < 16) & (photons > 0)
    stains = [100 + 2000.0 * cells, 2.0 + photons * nuclei, *[np.full(radii.shape, 3.0)] * 2]
    intensity = ndimage.gaussian_filter(np.dstack(stains[:n_channels]), (1, 1, 0))
    image = np.random.default_rng(0).poisson(intensity) * [20, 1, 1, 1][:n_channels]
    truth = measure.label(1 + cells + nuclei)
    labels = sna.segment(image, channel_axis=-1).labels
    assert labels.max() == truth.max()
    assert compute_variation_of_information(truth, labels) < 0.25
