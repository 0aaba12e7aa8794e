import itertools

import color_formulas as formulas
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage import measure
from support.partitions import (
    COLORS,
    is_same_partition,
    iter_neighbor_pairs,
    make_blob_image,
    make_quadrant_image,
    make_quadrant_labels,
)

import napari_sna as sna
from napari_sna import rendering
from napari_sna.color.clustering import METHODS
from napari_sna.color.distances import KINDS

CALLS = {
    **{
        name: lambda image, name=name, **options: sna.cluster(image, 4, method=name, **options)
        for name in METHODS
    },
    "sampled": lambda image, **options: sna.cluster(
        image, 4, method="mrf", update="sample", **options
    ),
    "grown": sna.grow_regions,
}
parametrize_calls = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def compute_accuracy(labels, truth):
    """Return the minimum of purity and inverse purity. Label 0 counts as an error."""
    table = np.zeros((labels.max() + 1, truth.max() + 1))
    np.add.at(table, (labels, truth), 1)
    return min(table[1:].max(axis=0).sum(), table[1:].max(axis=1).sum()) / truth.size


@parametrize_calls
def test_four_colors_are_recovered(call):
    result = call(make_quadrant_image())
    assert is_same_partition(result.labels, make_quadrant_labels())
    assert_allclose(result.prototype_image(), COLORS[make_quadrant_labels() - 1], atol=15)
    assert_array_equal(result.table()["num_pixels"], np.bincount(result.labels.ravel())[1:])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", ["kmeans", "mrf"])
def test_cluster_recovers_colors_with_each_distance(method, kind):
    result = sna.cluster(make_quadrant_image(), 4, method=method, distance=kind)
    assert is_same_partition(result.labels, make_quadrant_labels())
    assert_allclose(result.prototype_image(), COLORS[make_quadrant_labels() - 1], atol=1)


@pytest.mark.parametrize("channels", [1, 3, 7])
def test_kmeans_converges_to_lloyd_fixed_point(channels):
    image = make_blob_image((150, 160), channels, seed=1)
    result = sna.cluster(image, 5, channel_axis=-1)
    squares = formulas.compute_sqeuclidean(image[:, :, None], result.prototypes)
    assigned = np.take_along_axis(squares, result.labels[..., None] - 1, axis=-1)[..., 0]
    assert_allclose(assigned, squares.min(axis=-1), rtol=1e-4, atol=1e-9)
    assert result.energy == pytest.approx(assigned.sum(), rel=1e-4)
    means = [image[result.labels == label].mean(axis=0) for label in result.ids]
    assert_allclose(result.prototypes, means, atol=2e-3)
    assert (np.diff(result.sizes) <= 0).all()


def test_kmeans_assigns_class_to_rare_outliers():
    image = np.random.default_rng(0).normal(100, 1, (700, 700))
    image[5, 5:8] = 60000
    assert sna.cluster(image, 2).sizes.tolist() == [700 * 700 - 3, 3]


def test_principal_components_are_eigenvectors_of_uncentered_moments():
    image = make_quadrant_image(noise=25) * np.linspace(0.1, 1, 52)[:, None]
    result = sna.cluster(image, 4, method="principal-components")
    for label, prototype in zip(result.ids, result.prototypes, strict=True):
        members = image[result.labels == label]
        principal = np.abs(np.linalg.eigh(members.T @ members)[1][:, -1])
        assert formulas.compute_angle(prototype, principal) < 1e-6
    nearest = formulas.compute_angle(image[:, :, None], result.prototypes).argmin(axis=-1)
    assert np.mean(nearest + 1 == result.labels) > 0.999


def compute_mrf_energy(image, prototypes, labels, beta, lengths):
    """Equation 7.2 of Wesolkowski's thesis."""
    boundary_length = sum(
        lengths[step.index(1)] * np.sum(labels[sources] != labels[targets])
        for step, sources, targets in iter_neighbor_pairs(labels.shape)
    )
    return (
        formulas.compute_sqeuclidean(image, prototypes[labels - 1]).sum() + beta * boundary_length
    )


def test_mrf_matches_brute_force_minimum():
    prototypes, optimal_count = np.array([[0.2], [0.8]]), 0
    options = {"method": "mrf", "distance": "sqeuclidean", "reliability": False, "sweeps": 300}
    for seed in range(10):
        image = np.random.default_rng(seed).random((3, 3))
        result = sna.cluster(image, prototypes=prototypes, beta=0.08, **options)
        minimum = min(
            compute_mrf_energy(
                image[..., None], prototypes, np.reshape(labels, (3, 3)), 0.08, (1, 1)
            )
            for labels in itertools.product((1, 2), repeat=9)
        )
        assert result.energy > minimum - 1e-5
        optimal_count += result.energy < minimum + 1e-5
    assert optimal_count >= 8


def test_mrf_energy_uses_spacing_and_is_local_minimum():
    image = make_blob_image((5, 6, 7), 1, seed=0) + np.random.default_rng(0).normal(
        0, 0.05, (5, 6, 7, 1)
    )
    options = {"distance": "sqeuclidean", "reliability": False, "beta": 1e-3, "channel_axis": -1}
    result = sna.cluster(image, 3, method="mrf", spacing=(4, 1, 2), **options)

    def compute_energy(labels):
        return compute_mrf_energy(image, result.prototypes, labels, 1e-3, (0.25, 1, 0.5))

    assert result.energy == pytest.approx(compute_energy(result.labels), rel=1e-4)
    for pixel, label in itertools.product(np.ndindex(5, 6, 7), result.ids):
        moved = result.labels.copy()
        moved[pixel] = label
        assert compute_energy(moved) > compute_energy(result.labels) - 1e-7


def test_sampled_prototypes_are_pixels_of_their_class():
    image = make_quadrant_image()
    result = CALLS["sampled"](image, distance="sqeuclidean")
    for label, prototype in zip(result.ids, result.prototypes, strict=True):
        assert (image[result.labels == label] == prototype).all(axis=-1).any()


@pytest.mark.parametrize("update", ["mean", "sample"])
def test_mrf_recovers_bands_in_shadows_and_highlights(update):
    def compute_mean_accuracy(**options):
        scenes = (rendering.color_bands(seed=seed) for seed in range(5))
        return np.mean(
            [
                compute_accuracy(
                    sna.cluster(bands.image, 3, ignore_highlights=True, **options).labels,
                    bands.labels,
                )
                for bands in scenes
            ]
        )

    assert compute_mean_accuracy(method="principal-components") < 0.94
    assert compute_mean_accuracy(method="mrf", update=update) > 0.97


@pytest.mark.parametrize("white", [(1, 1, 1), (1, 0.8, 0.55)])
def test_mrf_separates_glossy_objects_including_gray(white):
    scene = rendering.glossy_objects((180, 240), white=white, seed=2)
    result = sna.cluster(scene.image, 8, method="mrf", ignore_highlights=True, white=white)
    assert compute_accuracy(result.labels, scene.labels) > 0.97
    gray = scene.labels == 1 + np.ptp(scene.colors, axis=1).argmin()
    predicted = result.labels == np.bincount(result.labels[gray]).argmax()
    assert (predicted & gray).sum() / (predicted | gray).sum() > 0.8


@pytest.mark.parametrize("method", METHODS)
def test_cluster_accepts_prototypes_points_or_painted(method):
    image, points = make_quadrant_image(), [(2, 2), (2.4, 49.6), (30, 2), (39, 51)]
    from_prototypes = sna.cluster(image, prototypes=COLORS, method=method)
    assert_array_equal(from_prototypes.labels, make_quadrant_labels())
    assert_allclose(from_prototypes.prototypes, COLORS, atol=1e-3)
    assert_array_equal(
        sna.cluster(image, 4, points=points, method=method).labels, make_quadrant_labels()
    )
    ids, painted = np.array([9, 2, 70000, 4]), np.zeros((40, 52), int)
    painted[::5, ::5] = ids[make_quadrant_labels()[::5, ::5] - 1]
    from_painted = sna.cluster(image, painted=painted, method=method)
    assert_array_equal(from_painted.labels, ids[make_quadrant_labels() - 1])
    assert_allclose(from_painted.prototype_image(), COLORS[make_quadrant_labels() - 1], atol=3)
    moved = sna.cluster(image, prototypes=COLORS + 15, update="mean", method=method)
    assert_allclose(moved.prototypes, COLORS, atol=1)


@parametrize_calls
def test_masked_pixels_are_unlabeled_and_do_not_affect_prototypes(call):
    image = make_quadrant_image().astype(float)
    mask = make_quadrant_labels() != 3
    result = call(np.where(mask[..., None], image, np.nan))
    assert_array_equal(result.labels == 0, ~mask)
    assert formulas.compute_angle(result.prototypes, COLORS[2]).min() > 0.1


@parametrize_calls
@pytest.mark.parametrize("value", [0, 7, np.nan])
@pytest.mark.parametrize("shape", [(1, 1, 3), (1, 30, 3), (9, 9, 3)])
def test_constant_image_has_one_class(call, shape, value):
    result = call(np.full(shape, value))
    assert_array_equal(result.labels, value == value)
    assert_allclose(result.prototypes, np.full((int(value == value), 3), value), atol=1e-4)


@pytest.mark.threaded
@parametrize_calls
def test_parameters_reproduce_result_with_other_thread_count(call):
    image = make_blob_image((150, 300), 3, seed=2)
    result = call(image, threads=1)
    repeated = (sna.grow_regions if call is sna.grow_regions else sna.cluster)(
        image, threads=3, **result.parameters
    )
    assert_array_equal(repeated.labels, result.labels)
    assert_array_equal(repeated.prototypes, result.prototypes)


@pytest.mark.threaded
@parametrize_calls
def test_progress_exception_cancels_call(call):
    def cancel_call(fraction):
        assert fraction < 1
        raise InterruptedError

    with pytest.raises(InterruptedError):
        call(make_blob_image((300, 300), 3, seed=0), progress=cancel_call)


def test_grow_regions_respects_both_tolerances():
    options = {"points": [(0, 0)], "distance": "sqeuclidean"}
    step = sna.grow_regions([[0, 1, 2, 5, 5]], tolerance=100, step_tolerance=4, **options)
    assert step.labels.tolist() == [[1, 1, 1, 0, 0]]
    # Pixel n is (n + 1) / 2 from the mean of the preceding pixels.
    ramp = sna.grow_regions([np.arange(30)], tolerance=5**2, step_tolerance=4, **options)
    assert (ramp.sizes.tolist(), ramp.prototypes.tolist()) == ([10], [[4.5]])


def test_grow_regions_does_not_leak_through_dark_pixels():
    x = np.linspace(-1, 1, 80)[:, None] * np.ones((30, 1, 1))
    image = np.abs(x) ** 2 * np.where(x < 0, COLORS[0], COLORS[1])
    image += np.random.default_rng(0).normal(0, 3, image.shape)
    labels = sna.grow_regions(image, points=[(15, 0)], ignore_highlights=True).labels
    assert labels[:, :25].mean() > 0.99
    assert not labels[:, 60:].any()


def test_grown_regions_are_connected_and_respect_min_size():
    scene = rendering.glossy_objects((180, 240), seed=1)
    result = sna.grow_regions(scene.image, ignore_highlights=True, min_size=30)
    assert measure.label(result.labels, connectivity=1).max() == len(result)
    assert result.sizes.min() >= 30
    assert compute_accuracy(result.labels, scene.labels) > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "one of n_classes, prototypes, points or painted is required"),
        ({"n_classes": 0}, "at least 1"),
        ({"n_classes": 5000}, "at most 4096, got 5000"),
        ({"n_classes": 3, "prototypes": COLORS}, "n_classes is 3, but 4"),
        ({"n_classes": 3, "method": "fuzzy"}, "method must be one of"),
        ({"n_classes": 3, "update": "sample"}, "requires method='mrf'"),
        ({"n_classes": 3, "method": "mrf", "beta": -1}, "beta must be non-negative"),
        ({"n_classes": 3, "method": "principal-components", "distance": "lab"}, "directions"),
        ({"prototypes": COLORS, "points": [(1, 1)]}, "only one of prototypes and points"),
        ({"prototypes": COLORS[:, :2]}, "image has 3 channels"),
        ({"prototypes": COLORS * 1e9}, "units of the image"),
        ({"points": [(1, 1), (40, 1)]}, r"points\[1\] is \[40, 1\], outside"),
        ({"points": [(1, np.nan)]}, "outside"),
        ({"points": [(1, 1), (1.2, 1)]}, r"the same pixel as points\[0\]"),
        ({"points": [(1, 1)], "mask": make_quadrant_labels() > 1}, "which is masked"),
        ({"points": [(1, 1, 1)]}, "rows of 2 coordinates"),
        ({"painted": np.zeros((40, 52))}, "marks no valid pixel"),
        ({"painted": make_quadrant_labels() / 3}, "integer labels"),
        ({"painted": -make_quadrant_labels()}, "integer labels"),
    ],
)
def test_cluster_rejects_invalid_options(options, message):
    with pytest.raises(ValueError, match=message):
        sna.cluster(make_quadrant_image(), **options)
