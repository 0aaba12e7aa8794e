"""Blockwise segmentation, compared with ground truth, NumPy and the in-memory result."""

import dask.array as da
import numpy as np
import pytest
import scenes
import scores
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage import data
from support.partitions import (
    assert_canonical,
    is_nested,
    is_same_partition,
    make_blob_image,
    make_quadrant_image,
    make_quadrant_labels,
)

import napari_sna as sna
from napari_sna._utils import memory
from napari_sna.blockwise import sampling
from napari_sna.segmentation.blockwise import appearance

PHOTO = data.astronaut()[30:223, 140:301]  # One pixel more than a multiple of 32 on each axis.
BLOCKWISE_MODELS = pytest.mark.parametrize(
    "options", [{}, {"model": "edge", "min_size": 20}], ids=str
)


def assert_valid_hierarchy(hierarchy, connectivity=1):
    """Assert that the levels are nested, connected and numbered in raster order."""
    levels = list(hierarchy.compute())
    for labels, count in zip(levels, hierarchy.n_regions, strict=True):
        assert_canonical(labels, count, connectivity)
    assert all(map(is_nested, levels, levels[1:], strict=False))
    assert_array_equal(hierarchy.labels, levels[hierarchy.level])


@BLOCKWISE_MODELS
def test_regions_cross_block_borders(options):
    hierarchy = sna.segment(make_quadrant_image((65, 97)), block_size=32, **options)
    assert isinstance(hierarchy, sna.Hierarchy)
    assert isinstance(hierarchy.labels, da.Array)
    assert hierarchy.parameters["block_size"] == 32
    assert is_same_partition(hierarchy.cut(n_regions=4).compute(), make_quadrant_labels((65, 97)))


@BLOCKWISE_MODELS
@pytest.mark.parametrize("connectivity", [1, 2])
def test_masked_blocks_give_valid_hierarchy(options, connectivity):
    mask = np.ones(PHOTO.shape[:2], bool)
    mask[60:130, :70] = mask[:, 127] = False
    hierarchy = sna.segment(PHOTO, mask=mask, connectivity=connectivity, block_size=64, **options)
    assert_valid_hierarchy(hierarchy, connectivity)
    assert_array_equal(hierarchy.labels > 0, mask)
    assert hierarchy.n_regions[-1] == 2


@BLOCKWISE_MODELS
@pytest.mark.parametrize("shape", [(150,), (1, 70), (17, 33, 20)])
def test_1d_and_3d_images_give_valid_hierarchy(options, shape):
    spacing = (2.5, 1, 1)[: len(shape)]
    image = make_blob_image(shape, 1, 0)[..., 0]
    assert_valid_hierarchy(sna.segment(image, spacing=spacing, block_size=16, **options))


@BLOCKWISE_MODELS
def test_fully_masked_image_has_no_regions(options):
    hierarchy = sna.segment(np.full((20, 30), np.nan), block_size=16, **options)
    assert not hierarchy.labels.any().compute()
    assert len(hierarchy.table()["label"]) == 0


@pytest.mark.threaded
def test_result_is_independent_of_chunks_array_type_and_channel_axis(tmp_path):
    expected = sna.segment(PHOTO, block_size=100)
    uneven = da.from_array(PHOTO, chunks=((7, 185, 1), (64, 3, 94), (1, 2)))
    channels_first = zarr.create_array(
        tmp_path / "a.zarr", data=PHOTO.transpose(2, 0, 1), chunks=(1, 70, 90)
    )
    opaque = np.dstack([PHOTO, np.full(PHOTO.shape[:2], 255, np.uint8)])
    for image, axis in ((uneven, 2), (channels_first, 0), (opaque, 2)):
        hierarchy = sna.segment(image, **expected.parameters | {"channel_axis": axis})
        assert_array_equal(hierarchy.base, expected.base)
        assert_array_equal(hierarchy.merges, expected.merges)


@pytest.mark.parametrize("options", [{}, {"refine": False}, {"model": "edge"}], ids=str)
def test_measurements_match_in_memory_values(options, tmp_path):
    image = (PHOTO.transpose(2, 0, 1) / 7).astype(np.float32)
    image[:, :9, :9] = np.nan
    lazy = sna.segment(image, channel_axis=0, spacing=(2, 1), block_size=100, **options)
    lazy.save(tmp_path / "saved.sna")
    in_memory, table = sna.load(tmp_path / "saved.sna"), lazy.table(n_regions=9)
    for name, column in in_memory.table(n_regions=9).items():
        assert_allclose(table[name], column)
    labels = in_memory.cut(n_regions=9)
    means = [image[1][labels == label].mean(dtype=float) for label in range(1, 10)]
    assert_allclose(table["intensity_mean-1"], means)
    assert_array_equal(lazy.mean_image(), in_memory.mean_image())
    assert_array_equal(lazy.saliency(), in_memory.saliency())


@pytest.mark.parametrize("seed", range(6))
def test_selected_level_matches_in_memory_for_small_masked_image(seed):
    """No level is distinct here, so a slightly different noise or codebook would select another."""
    image = make_blob_image((140, 100), 3, seed)
    mask = make_blob_image((140, 100), 1, seed + 9)[..., 0] > 0.4
    in_memory, blockwise = (sna.segment(image, mask=mask, block_size=n) for n in (None, 64))
    assert blockwise.n_regions[blockwise.level] == pytest.approx(
        in_memory.n_regions[in_memory.level], rel=0.05
    )


def test_range_noise_and_beta_are_estimated_from_full_image(monkeypatch):
    monkeypatch.setattr(sampling, "_MOSAIC_PIXELS", 30_000)
    noise = np.random.default_rng(0).normal(size=(128, 256, 3))
    image = 100 + noise * np.linspace(1, 9, 256)[:, None]
    options = {"model": "edge", "distance": "mahalanobis"}
    in_memory, blockwise = (sna.segment(image, block_size=n, **options) for n in (None, 64))
    assert blockwise.parameters["data_range"] == image.max()
    assert_allclose(blockwise.parameters["noise"], in_memory.parameters["noise"], rtol=0.15)
    assert blockwise.beta == pytest.approx(in_memory.beta, rel=0.15)
    low_noise_count, high_noise_count = (
        len(np.unique(half)) for half in np.hsplit(blockwise.labels.compute(), 2)
    )
    assert high_noise_count > 5 * low_noise_count


def test_potts_cut_cost_and_energy_match_in_memory():
    edges, costs = scenes.build_pixel_graph(PHOTO, 8)
    in_memory, blockwise = (
        sna.segment(PHOTO, beta=8, data_range=255, block_size=n) for n in (None, 32)
    )
    cost, actual = (
        scores.compute_cut_cost(edges, costs, np.asarray(hierarchy.labels))
        for hierarchy in (in_memory, blockwise)
    )
    assert actual == pytest.approx(cost, rel=1e-3)
    assert blockwise.energies[blockwise.level] == pytest.approx(
        (8 - costs).sum() + actual, rel=1e-3
    )


@BLOCKWISE_MODELS
def test_boundary_map_scale_is_inferred_from_full_image(options):
    boundaries = np.ones((60, 90), np.uint8)
    boundaries[:, 50:52] = boundaries[40:42, 50:] = 250
    hierarchy = sna.segment(
        np.zeros(boundaries.shape), boundaries=boundaries, block_size=16, **options
    )
    labels = hierarchy.labels.compute()
    parts = (labels[:, :49], labels[:39, 53:], labels[43:, 53:])
    assert all(np.ptp(part) == 0 for part in parts)
    assert len({part[0, 0] for part in parts}) == 3


def test_blocks_merge_excess_superpixels(monkeypatch):
    monkeypatch.setattr(appearance, "_MAX_SUPERPIXELS", 60)
    image = make_quadrant_image((130, 200), noise=12)
    hierarchy = sna.segment(image, block_size=64)
    assert hierarchy.n_regions[0] < 150 < sna.segment(image).n_regions[0]
    assert_valid_hierarchy(hierarchy)
    assert np.mean(hierarchy.cut(n_regions=4).compute() == make_quadrant_labels((130, 200))) > 0.99


def make_disc_cluster(rng):
    """Return a noisy image, and the labels of 25 discs that are close together in it."""
    truth, (rows, columns) = np.zeros((200, 240), int), np.ogrid[:200, :240]
    corner = rng.integers(10, (120, 160))
    for label, cell in enumerate(np.ndindex(5, 5), 1):
        row, column = corner + 17 * np.array(cell) + rng.integers(-1, 2, 2)
        truth[(rows - row) ** 2 + (columns - column) ** 2 <= 25] = label
    return ndimage.gaussian_filter(100.0 * (truth > 0), 1) + rng.normal(20, 3, truth.shape), truth


def count_matches(labels, expected):
    """Return the number of `expected` regions that have an IoU above 0.7 with one of `labels`."""
    overlap = np.zeros((labels.max() + 1, expected.max() + 1))
    np.add.at(overlap, (labels, expected), 1)
    union = overlap.sum(axis=0) + overlap.sum(axis=1, keepdims=True) - overlap
    return np.count_nonzero(overlap > 0.7 * union)


@pytest.mark.parametrize("max_superpixels", [20, 2**19])
@pytest.mark.parametrize("seed", range(5))
def test_objects_are_invariant_to_block_size(seed, max_superpixels, monkeypatch):
    monkeypatch.setattr(appearance, "_MAX_SUPERPIXELS", max_superpixels)
    monkeypatch.setattr(sampling, "_MOSAIC_PIXELS", 8000)
    rng = np.random.default_rng(seed)
    image, truth = make_disc_cluster(rng)
    block_size = int(rng.integers(25, 200))
    expected, actual = (
        np.asarray(sna.segment(image, block_size=n).labels) for n in (None, block_size)
    )
    assert count_matches(actual, truth) == count_matches(expected, truth) == truth.max() + 1
    assert int(actual.max()) == pytest.approx(int(expected.max()), abs=1)


def test_edge_model_keeps_objects_that_the_sample_misses(monkeypatch):
    monkeypatch.setattr(sampling, "_MOSAIC_PIXELS", 1000)
    image = np.zeros((200, 300), np.uint8)
    image[5:10, 5:10], image[5:10, 20:25] = 255, 60
    expected, actual = (sna.segment(image, model="edge", block_size=n).labels for n in (None, 128))
    assert expected.max() == 3
    assert_array_equal(actual, expected)


@pytest.mark.parametrize("max_superpixels", [20, 2**19])
@pytest.mark.parametrize("block_size", [23, 64, 150])
def test_dense_cells_are_invariant_to_block_size(block_size, max_superpixels, monkeypatch):
    monkeypatch.setattr(appearance, "_MAX_SUPERPIXELS", max_superpixels)
    walls = np.zeros((160, 200), np.uint8)
    walls[:61:4, :61] = walls[:61, :61:4] = 255
    labels = sna.segment(walls, boundaries=walls, block_size=block_size).labels.compute()
    assert labels.max() == len(np.unique(labels[2:60:4, 2:60:4])) + 1 == 15 * 15 + 1


def test_block_is_solved_again_if_it_merged_selected_regions(monkeypatch):
    """By itself, a block selects only the strong wall in it. The image selects the weak ones."""
    monkeypatch.setattr(appearance, "_MAX_SUPERPIXELS", 20)
    walls = np.zeros((64, 2000), np.uint8)
    walls[::8] = walls[:, ::8] = 100
    walls[32, :40] = walls[:32, 40] = 255
    expected, actual = (sna.segment(walls, boundaries=walls, block_size=n) for n in (None, 64))
    assert actual.n_regions[actual.level] == expected.n_regions[expected.level] >= 8 * 250


@BLOCKWISE_MODELS
def test_graph_that_exceeds_memory_is_refused(options, monkeypatch):
    monkeypatch.setattr(memory, "_MAX_UNCHECKED_BYTES", 0)
    monkeypatch.setattr(memory, "get_available_memory", lambda: 1000)
    with pytest.raises(MemoryError, match=r"merging [\d,]+ regions needs about"):
        sna.segment(PHOTO, block_size=100, **options)


def test_single_block_frames_accept_any_model():
    stack = np.stack([make_quadrant_image(seed=seed) for seed in range(2)])
    lazy, in_memory = (
        sna.segment(a, frame_axis=0, model="mean") for a in (zarr.array(stack), stack)
    )
    for actual, expected in zip(lazy, in_memory, strict=True):
        assert_array_equal(actual.labels.compute(), expected.labels)


def test_correct_requires_in_memory_hierarchy():
    lazy, pair = sna.segment(make_quadrant_image(), block_size=32), [[(0, 0), (0, 51)]]
    with pytest.raises(TypeError, match="compute"):
        sna.correct(lazy, together=pair)
    labels = sna.correct(lazy.compute(), together=pair).labels
    assert labels[0, 0] == labels[0, 51]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "mean"}, "model='mean' cannot work block by block"),
        ({"sampler": "icm"}, "sampler='icm' cannot work block by block"),
        ({"regions": make_quadrant_labels()}, "regions cannot work block by block"),
        ({"beta_map": np.ones((40, 52))}, "beta_map cannot work block by block"),
        ({"together": [[(0, 0), (1, 1)]]}, "cannot work block by block"),
        ({"mask": np.ones((40, 50))}, r"\(40, 50\).*\(40, 52\)"),
        ({"boundaries": np.full((40, 52), 3.5)}, "must be probabilities"),
        ({"connectivity": 3}, "2 spatial axes"),
        ({"data_range": 1e-9}, r"max\(abs\(image\)\) is"),
    ],
)
def test_invalid_input_raises(options, message):
    with pytest.raises(ValueError, match=message):
        sna.segment(make_quadrant_image(), block_size=16, **options)
