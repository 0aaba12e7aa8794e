"""The default model finds the same objects under the changes that ordinary images have."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage import data, metrics, segmentation

import napari_sna as sna

SEEDS = range(2)


def make_discs(rng, shape=(150, 180), pitch=30, radius=7):
    """Return the labels of separate discs or spheres on a jittered grid, with background 0."""
    truth, grid = np.zeros(shape, int), np.indices(shape, sparse=True)
    jitter = int(pitch / 2 - radius - 2)
    for label, cell in enumerate(np.ndindex(*(side // pitch for side in shape)), 1):
        center = pitch * np.array(cell) + pitch // 2 + rng.integers(-jitter, jitter + 1, len(shape))
        truth[sum((x - c) ** 2 for x, c in zip(grid, center, strict=True)) <= radius**2] = label
    return truth


def render_discs(rng, truth, contrast=100, noise=5):
    """Return a blurred image on a background of 500. `contrast` is a value or a cycle of values."""
    signal = np.append(0.0, np.resize(contrast, truth.max()))[truth]
    return 500 + ndimage.gaussian_filter(signal, 1) + rng.normal(0, noise, truth.shape)


def make_vignette(shape):
    rows, columns = np.meshgrid(*(np.linspace(-1, 1, side) for side in shape), indexing="ij")
    return np.exp(-((rows - 0.2) ** 2 + columns**2) / 2)


def assert_objects_match(labels, truth, max_extra_count=0):
    """Assert that each true region has a region with an intersection over union above 0.5."""
    rows = np.unique(labels, return_inverse=True)[1].ravel()
    overlap = np.zeros((rows.max() + 1, truth.max() + 1))
    np.add.at(overlap, (rows, truth.ravel()), 1)
    iou = overlap / (overlap.sum(axis=0) + overlap.sum(axis=1, keepdims=True) - overlap)
    assert iou.max(axis=0).min() > 0.5
    assert len(iou) <= truth.max() + 1 + max_extra_count


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda image: image + 20_000, id="offset"),
        pytest.param(lambda image: image * -1e-3, id="negative gain"),
        pytest.param(lambda image: image * np.linspace(0.3, 1, image.shape[1]), id="ramp"),
        pytest.param(lambda image: image * make_vignette(image.shape), id="vignette"),
        pytest.param(lambda image: image[..., None] * [0.3, 0.5, 0.2], id="rgb"),
        pytest.param(lambda image: image[..., None] + [1e9, -3e10, 0], id="channel offsets"),
        pytest.param(lambda image: np.where(image == image.min(), 0, image + 1e10), id="one zero"),
    ],
)
def test_objects_are_invariant_to_intensity_changes(change, seed):
    rng = np.random.default_rng(seed)
    truth = make_discs(rng)
    assert_objects_match(sna.segment(change(render_discs(rng, truth))).labels, truth)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("flip", [np.flipud, np.fliplr, np.transpose])
def test_objects_are_invariant_to_flips(flip, seed):
    rng = np.random.default_rng(seed)
    image = render_discs(rng, make_discs(rng), [300, 60])
    expected, actual = sna.segment(image).labels, flip(sna.segment(flip(image)).labels)
    assert_objects_match(actual, expected.astype(int) - 1)
    assert np.mean((actual == actual[0, 0]) != (expected == expected[0, 0])) < 0.01


@pytest.mark.parametrize("fill_value", [0, 500, 65535])
@pytest.mark.parametrize("width", [1, 12, 70])
def test_objects_are_invariant_to_border(width, fill_value):
    rng = np.random.default_rng(width)
    truth = make_discs(rng)
    image = np.pad(render_discs(rng, truth), width, constant_values=fill_value).astype(np.uint16)
    assert_objects_match(sna.segment(image).labels[width:-width, width:-width], truth, 1)


@pytest.mark.parametrize("channel_count", [1, 3])
@pytest.mark.parametrize("value", [0, 900, 65535])
def test_objects_are_invariant_to_outlier_pixels(value, channel_count):
    rng = np.random.default_rng(value)
    truth = make_discs(rng)
    image = np.dstack([render_discs(rng, truth) for _ in range(channel_count)]).astype(np.uint16)
    image.flat[rng.choice(image.size, 30)] = value
    assert_objects_match(sna.segment(image, channel_axis=-1).labels, truth)


@pytest.mark.parametrize("side", [3, 16])
def test_objects_are_invariant_to_saturated_speck(side):
    rng = np.random.default_rng(side)
    truth = np.pad(make_discs(rng), ((40, 0), (0, 0)))
    image = render_discs(rng, truth).astype(np.uint16)
    image[10 : 10 + side, 50 : 50 + side] = 65535
    assert_objects_match(sna.segment(image).labels, truth, 1)


@pytest.mark.parametrize("block_size", [47, 128])
@pytest.mark.parametrize("offsets", [[0], [1e9, 2e9]])
def test_illumination_is_invariant_to_block_size(block_size, offsets):
    rng = np.random.default_rng(block_size)
    truth = make_discs(rng)
    image = (render_discs(rng, truth, 60) * make_vignette(truth.shape))[..., None] + offsets
    hierarchy = sna.segment(image, channel_axis=-1, block_size=block_size)
    labels = np.asarray(hierarchy.labels)
    assert_objects_match(labels, truth)
    expected_means = ndimage.mean(image[..., -1], labels, np.arange(1, labels.max() + 1))
    assert_allclose(list(hierarchy.table().values())[-1], expected_means, rtol=0, atol=0.01)


@pytest.mark.parametrize("contrast", [[1000, 200, 200], [2000, 150], [100, -100]], ids=str)
@pytest.mark.parametrize("shape", [(150, 180), (30, 60, 90)], ids=str)
def test_dim_objects_beside_bright_ones_are_found(shape, contrast):
    rng = np.random.default_rng(0)
    truth = make_discs(rng, shape)
    assert_objects_match(sna.segment(render_discs(rng, truth, contrast)).labels, truth, 1)


@pytest.mark.parametrize("seed", SEEDS)
def test_sparse_objects_on_varying_background_are_found(seed):
    rng = np.random.default_rng(seed)
    truth = make_discs(rng, (300, 300), pitch=100, radius=6)
    variation = ndimage.gaussian_filter(rng.normal(size=truth.shape), 30)
    image = render_discs(rng, truth, 30, noise=10) + 10 * variation / variation.std()
    assert_objects_match(sna.segment(image).labels, truth)


@pytest.mark.parametrize("radius", [3, 5])
def test_sparse_spots_keep_their_area(radius):
    rng = np.random.default_rng(radius)
    truth = make_discs(rng, (300, 300), pitch=100, radius=radius)
    areas = np.bincount(sna.segment(render_discs(rng, truth)).labels.ravel())[1:]
    assert np.median(areas) == pytest.approx(np.count_nonzero(truth == 1), rel=0.25)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "make_noise",
    [
        pytest.param(lambda rng: rng.poisson(0.05, (160, 160)), id="photon counts"),
        pytest.param(lambda rng: rng.poisson(900 * make_vignette((160, 160))), id="vignette"),
        pytest.param(lambda rng: ndimage.gaussian_filter(rng.random((160, 160)), 0.7), id="blur"),
        pytest.param(lambda rng: rng.normal(10, 2, (160, 160, 3)).astype(np.uint8), id="dark rgb"),
        pytest.param(lambda rng: rng.normal(size=(20, 40, 40)), id="volume"),
    ],
)
def test_noise_is_one_region(make_noise, seed):
    assert sna.segment(make_noise(np.random.default_rng(seed))).labels.max() == 1


def test_photograph_is_invariant_to_camera_offset():
    photo = data.coffee()[::2, ::2].astype(np.uint16)
    expected, actual = sna.segment(photo).labels, sna.segment(photo + 500).labels
    assert metrics.adapted_rand_error(expected, actual)[0] < 0.02


def test_highlights_in_downsampled_photograph_are_not_objects():
    areas = np.bincount(sna.segment(data.coffee()[::2, ::2]).labels.ravel())[1:]
    assert areas.min() > 40


def simulate_membranes(rng):
    """Return a membrane stain and its 12 cells, labeled from 0."""
    markers = segmentation.clear_border(make_discs(rng, (135, 180), pitch=45, radius=1))
    cells = segmentation.expand_labels(markers, 100) - 1
    walls = ndimage.gaussian_filter(segmentation.find_boundaries(cells).astype(float), 1)
    return rng.poisson(10 + 200 * walls / walls.max()), cells


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("fault", ["offset", "hot pixels", "zero border", "saturated border"])
def test_cells_are_invariant_to_boundary_map_faults(fault, seed):
    rng = np.random.default_rng(seed)
    stain, cells = simulate_membranes(rng)
    stain = np.pad(stain + 500, 8, constant_values=4095 * (fault == "saturated border"))
    if fault == "hot pixels":
        stain.flat[rng.choice(stain.size, 20)] = 65535
    inner = (slice(8, -8),) * 2
    if not fault.endswith("border"):
        stain, inner = stain[inner], ()
    assert_objects_match(sna.segment(stain, boundaries=stain / stain.max()).labels[inner], cells, 1)


def test_boundary_map_of_noise_is_one_region():
    stain = 500 + np.random.default_rng(0).poisson(10, (128, 128))
    assert sna.segment(stain, boundaries=stain / stain.max()).labels.max() == 1


def test_thin_lines_on_constant_background_are_not_noise():
    walls = np.zeros((97, 97))
    walls[::12], walls[:, ::12] = 1, 1
    assert sna.segment(walls, boundaries=walls).labels.max() == 64


@pytest.mark.parametrize("offsets", [[1e9, 0], [-1e12, 3e11]], ids=str)
def test_channel_offsets_keep_distances_and_means(offsets, tmp_path):
    assert sna.distance(offsets, np.add(offsets, [3, 4])) == pytest.approx(25)
    labels = np.ones((20, 20), int)
    labels[:, 10:] = 2
    image = labels[..., None] * [3.0, 4.0] + offsets
    sna.segment(image, channel_axis=-1).save(tmp_path / "result.sna")
    assert_array_equal(sna.load(tmp_path / "result.sna").mean_image(), image)
