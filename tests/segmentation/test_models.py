"""The region models, compared with NumPy references and with synthetic ground truth."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage
from skimage import color, data, measure
from support.partitions import (
    assert_canonical,
    is_nested,
    iter_neighbor_pairs,
    make_blob_image,
    make_quadrant_image,
    make_quadrant_labels,
)

import napari_sna as sna
from napari_sna.segmentation.api import DISTANCES, MODELS, SAMPLERS

RED, GREEN, BLUE, GRAY = np.array([(200, 50, 40), (50, 180, 60), (50, 70, 200), (150, 150, 150)])
SCALE_FREE_DISTANCES = ["same-class", "same-class-exact", "common-mean", "angle"]


def simulate_camera(scene, noise=3, seed=0):
    """Blur `scene`, add Gaussian noise, and clip to uint8."""
    noise_values = np.random.default_rng(seed).normal(0, noise, scene.shape)
    blurred = ndimage.gaussian_filter(scene.astype(float), (0.8, 0.8, 0))
    return np.clip(blurred + noise_values, 0, 255).astype(np.uint8)


def compute_min_iou(labels, truth):
    """Return the minimum over true regions of the intersection over union with the best match."""
    intersection = np.zeros((labels.max() + 1, truth.max() + 1))
    np.add.at(intersection, (labels, truth), 1)
    union = intersection.sum(0) + intersection.sum(1)[:, None] - intersection
    return (intersection / np.maximum(union, 1)).max(0)[np.unique(truth)].min()


@pytest.mark.parametrize("distance", DISTANCES[1:])
@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("model", MODELS[1:])
def test_option_combinations_give_valid_hierarchy(model, sampler, distance):
    seed = sum(f"{model}{sampler}{distance}".encode())
    rng = np.random.default_rng(seed)
    for shape, refine in itertools.product([(13, 18), (4, 7, 9)], [False, True]):
        mask = rng.random(shape) < rng.choice([0, 0.7, 0.9, 1, 1])
        regions = rng.integers(3, size=shape) if rng.random() < 0.3 else None
        connectivity, min_size = int(rng.integers(1, len(shape) + 1)), int(rng.choice([0, 0, 6]))
        hierarchy = sna.segment(
            make_blob_image(shape, 3, seed),
            model=model,
            sampler=sampler,
            distance=distance,
            ignore_highlights=distance != "lab" and rng.random() < 0.5,
            n_labels=[None, None, 2, 8][rng.integers(4)],
            nested=rng.random() < 0.7,
            refine=refine,
            mask=mask,
            regions=regions,
            connectivity=connectivity,
            min_size=min_size,
        )
        levels = list(hierarchy)
        for labels, count in zip(levels, hierarchy.n_regions, strict=True):
            assert_canonical(labels, count, connectivity)
            assert_array_equal(labels > 0, mask)
        assert all(is_nested(fine, coarse) for fine, coarse in itertools.pairwise(levels))
        assert hierarchy.n_regions[-1] == measure.label(mask, connectivity=connectivity).max()
        assert np.isfinite([hierarchy.heights, hierarchy.energies]).all()
        assert (np.diff(hierarchy.heights) >= 0).all()
        sizes, component_sizes = (
            np.bincount(labels.ravel())[labels] for labels in (hierarchy.labels, hierarchy[-1])
        )
        assert (sizes >= np.minimum(min_size, component_sizes)).all()
        if regions is not None:
            assert is_nested(
                measure.label((regions + 1) * mask, connectivity=connectivity), hierarchy[0]
            )


@pytest.mark.parametrize("distance", DISTANCES[1:])
@pytest.mark.parametrize("model", ["auto", "mean", "mixed", "histogram"])
def test_automatic_beta_recovers_uniform_quadrants(model, distance):
    labels = sna.segment(make_quadrant_image((80, 100)), model=model, distance=distance).labels
    assert compute_min_iou(labels, make_quadrant_labels((80, 100))) > 0.97


@pytest.mark.threaded
@pytest.mark.parametrize("sampler", ["auto", "metropolis"])
@pytest.mark.parametrize("model", MODELS[2:])
def test_result_is_independent_of_thread_count(model, sampler):
    options = {"model": model, "sampler": sampler, "ignore_highlights": True}
    expected, actual = (
        sna.segment(data.astronaut()[:260, :300], threads=n, **options) for n in (1, 3)
    )
    for name in ("base", "merges", "heights", "energies", "site_visits"):
        assert_array_equal(getattr(actual, name), getattr(expected, name))


@pytest.mark.parametrize("value", [0, 128, 255])
@pytest.mark.parametrize("model", MODELS[2:])
def test_constant_image_is_one_region(model, value):
    for distance, shape in itertools.product(DISTANCES[1:], [(1, 1), (1, 30), (20, 20)]):
        image = np.full((*shape, 3), value, np.uint8)
        options = {"distance": distance, "ignore_highlights": distance != "lab"}
        assert sna.segment(image, model=model, **options).labels.max() == 1


def compute_principal_direction(pixels):
    return np.linalg.eigh(pixels.T @ pixels)[1][:, -1]


def compute_region_distance(a, b, distance):
    if distance == "sqeuclidean":
        return ((a.mean(0) - b.mean(0)) ** 2).sum()
    if distance == "lab":
        return np.linalg.norm(color.rgb2lab(a).mean(0) - color.rgb2lab(b).mean(0))
    return 1 - (compute_principal_direction(a) @ compute_principal_direction(b)) ** 2


@pytest.mark.parametrize(
    ("distance", "channels", "margin"),
    [("sqeuclidean", 5, 1e-3), ("lab", 3, 1e-3), ("angle", 3, 1e-3), ("angle", 12, 0.03)],
)
def test_regions_merge_when_beta_exceeds_mean_distance(distance, channels, margin):
    rng = np.random.default_rng(1)
    regions = np.broadcast_to(np.arange(12) >= 5, (9, 12)).astype(int)
    # Bright and dark pixels differ in color, so the mean's direction is not the principal one.
    is_bright = rng.random(regions.shape) < 0.4
    colors = rng.uniform(0.4, 0.9, (2, 2, channels)) * [[0.3], [1]]
    image = colors[regions, is_bright.astype(int)]
    phi = compute_region_distance(image[regions == 0], image[regions == 1], distance)
    options = {"model": "mean", "distance": distance, "regions": regions, "data_range": 1}
    counts = [
        sna.segment(image, beta=phi * factor, channel_axis=-1, **options).labels.max()
        for factor in (1 - margin, 1 + margin)
    ]
    assert counts == [2, 1]


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize(("distance", "beta"), [("sqeuclidean", 0.004), ("angle", 0.002)])
@pytest.mark.parametrize("model", ["mean", "mixed"])
def test_adjacent_means_differ_by_more_than_beta(model, distance, beta, sampler):
    image = make_blob_image((40, 50), 3, seed=2)
    options = {"model": model, "distance": distance, "sampler": sampler, "min_size": 0}
    labels = sna.segment(image, beta=[beta / 4, beta], refine=False, **options).labels
    pairs = {
        (a, b)
        for _, u, v in iter_neighbor_pairs(labels.shape)
        for a, b in zip(labels[u].flat, labels[v].flat, strict=True)
        if a != b
    }
    distances = [
        compute_region_distance(image[labels == a], image[labels == b], distance) for a, b in pairs
    ]
    assert 0.999 * beta < min(distances) < 1.3 * beta


def test_mixed_model_prevents_leakage_along_ramp():
    ramp = np.broadcast_to(np.clip(np.linspace(-1, 2, 90), 0, 1), (20, 90))
    edge, mean = (
        sna.segment(ramp, model=model, beta=[0.0001, 0.002, 0.02]).labels
        for model in ("edge", "mixed")
    )
    assert edge.max() == 1
    assert mean[0, 0] != mean[0, -1]


@pytest.mark.parametrize(("model", "expected"), [("mean", 1), ("mixed", 2)])
def test_mean_model_filters_isolated_pixels(model, expected):
    image = np.zeros((7, 7))
    image[3, 3] = 1
    hierarchy = sna.segment(image, model=model, beta=0.1, sampler="icm", refine=False)
    assert hierarchy.labels.max() == expected


def test_histogram_model_separates_textures_with_equal_means():
    truth = np.broadcast_to(1 + (np.arange(96) >= 45), (64, 96))
    signs = np.random.default_rng(0).choice([-1, 1], truth.shape)
    image = 128 + signs * np.where(truth == 1, 30, 60)
    assert compute_min_iou(sna.segment(image, model="histogram").labels, truth) > 0.9
    assert compute_min_iou(sna.segment(image, model="mean").labels, truth) < 0.6


def test_regions_merge_when_beta_exceeds_histogram_divergence():
    fractions = np.array([(0.5, 0.3, 0.2), (0.2, 0.3, 0.5)])
    image = np.array([np.repeat([0, 1, 2], (10_000 * row).astype(int)) for row in fractions])
    phi = 1 - np.exp(
        -((fractions[0] - fractions[1]) * np.log(fractions[0] / fractions[1])).sum() / 2
    )
    regions = np.indices(image.shape)[0]
    counts = [
        sna.segment(image, model="histogram", regions=regions, beta=beta).labels.max()
        for beta in (0.88 * phi, phi)  # Padding the bins lowers the divergence a little.
    ]
    assert counts == [2, 1]


@pytest.mark.parametrize("distance", SCALE_FREE_DISTANCES)
@pytest.mark.parametrize("gray", [70, 150, 250])
def test_gray_object_is_separated_from_colored_neighbors(gray, distance):
    truth = np.broadcast_to(1 + (np.arange(120) >= 60), (90, 120)).copy()
    truth[30:60, 45:75] = 3
    scene = np.array([RED, BLUE, [gray] * 3])[truth - 1]
    hierarchy = sna.segment(simulate_camera(scene), distance=distance, ignore_highlights=True)
    assert compute_min_iou(hierarchy.labels, truth) > 0.85


@pytest.mark.parametrize("ignore_highlights", [False, True])
@pytest.mark.parametrize("distance", SCALE_FREE_DISTANCES[:3])
@pytest.mark.parametrize("width", [2, 10, 40])
def test_dark_pixels_do_not_connect_two_colors(width, distance, ignore_highlights):
    x = np.arange(160) - 79.5
    illumination = np.clip((np.abs(x) - width / 2) / 25, 0, 1)
    scene = np.broadcast_to(
        np.where(x[:, None] < 0, RED, GREEN) * illumination[:, None], (80, 160, 3)
    )
    options = {"distance": distance, "ignore_highlights": ignore_highlights}
    labels = sna.segment(simulate_camera(scene), **options).labels
    left, right = (np.unique(labels[:, side * x > width / 2 + 8]) for side in (-1, 1))
    assert len(left) == len(right) == 1
    assert left != right


@pytest.mark.parametrize("white", [(1, 1, 1), (1, 0.8, 0.5)])
@pytest.mark.parametrize("strength", [80, 400])
def test_sphere_is_one_region_despite_shading_shadow_and_highlight(strength, white):
    y, x = np.mgrid[-1.4:1.4:140j, -1.4:1.4:140j]
    truth = 1 + (x**2 + y**2 < 1)
    shading = np.clip(0.3 * x + 0.95 * np.sqrt(np.clip(1 - x**2 - y**2, 0, 1)), 0, 1)[..., None]
    sphere = (0.2 + 0.8 * shading) * (190, 120, 40) + strength * shading**80
    scene = (
        np.where(truth[..., None] == 2, sphere, 0.7 * BLUE) * np.where(y > 0.5, 0.5, 1)[..., None]
    )
    image = simulate_camera(scene * white)
    hierarchy = sna.segment(image, ignore_highlights=True, white=white)
    assert hierarchy.labels.max() == 2
    assert compute_min_iou(hierarchy.labels, truth) > 0.97
    if strength > 255:
        assert sna.segment(image, distance="same-class", white=white).labels.max() > 2


def test_thin_line_is_region_but_blurred_edge_is_not():
    truth = np.broadcast_to(1 + (np.arange(100) >= 60), (60, 100)).copy()
    image = simulate_camera(np.array([RED, GREEN])[truth - 1], noise=1)
    image[10:50, 20:22], truth[10:50, 20:22] = BLUE, 3
    labels = sna.segment(image, distance="lab").labels
    assert labels.max() == 3
    assert compute_min_iou(labels, truth) > 0.95


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ({"distance": "angle"}, "pooled"),
        ({"ignore_highlights": True}, "pooled"),
        ({"distance": "angle", "beta": 0.01}, "edge"),
        ({"distance": "angle", "beta_map": np.ones((40, 52))}, "edge"),
    ],
)
def test_parameters_record_resolved_model(options, model):
    hierarchy = sna.segment(make_quadrant_image(), **options)
    assert hierarchy.parameters["model"] == model
    assert_array_equal(
        sna.segment(make_quadrant_image(), **options | hierarchy.parameters).merges,
        hierarchy.merges,
    )


def test_region_model_rejects_boundary_map():
    with pytest.raises(ValueError, match="use model='edge'"):
        sna.segment(make_quadrant_image(), model="mean", boundaries=np.zeros((40, 52)))
