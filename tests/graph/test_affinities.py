"""segment_affinities on affinities whose partition is known."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage
from skimage import measure, metrics
from support.partitions import assert_canonical, is_nested

import napari_sna as sna

OFFSETS = [(1, 0), (0, 1), (4, 0), (0, 4)]


def make_cells(shape, count, seed=0):
    """Return the connected components of Voronoi cells."""
    centers = np.zeros(shape, int)
    centers.flat[np.random.default_rng(seed).choice(centers.size, count, False)] = range(
        1, count + 1
    )
    indices = ndimage.distance_transform_edt(centers == 0, return_indices=True)[1]
    return measure.label(centers[tuple(indices)], connectivity=1)


def compute_affinities(labels, offsets, noise=0.0):
    axes = tuple(range(labels.ndim))
    is_same = np.array([labels == np.roll(labels, np.negative(o), axes) for o in offsets])
    noise_values = np.random.default_rng(0).normal(0, noise, is_same.shape)
    return np.clip(is_same + noise_values, 0, 1).astype(np.float32)


@pytest.mark.parametrize(
    ("shape", "offsets"),
    [
        ((90,), [(1,), (-3,)]),
        ((40, 50), OFFSETS),
        ((40, 50), [(0, -1), (3, -2), (-1, 0), (1, 1), (0, 1), (-7, 0), (0, 500)]),
        ((12, 20, 21), [(-1, 0, 0), (0, 1, 0), (0, 0, -1), (2, -3, 3)]),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_exact_affinities_give_their_labels(shape, offsets, seed):
    cells = make_cells(shape, 7, seed)
    h = sna.segment_affinities(compute_affinities(cells, offsets), offsets, min_size=0)
    assert_array_equal(h.labels, cells)


def test_thin_objects_are_kept():
    labels = np.ones((30, 30), int)
    labels[5:25, 10], labels[5:25, 20:22] = 2, 3
    h = sna.segment_affinities(compute_affinities(labels, OFFSETS), OFFSETS, min_size=0)
    assert_array_equal(h.labels, labels)


def test_lifted_edges_add_cost_but_connect_nothing():
    cells = np.repeat([[1, 2]], 20, axis=1).repeat(20, axis=0)
    affinities = compute_affinities(cells, OFFSETS)
    affinities[1, :, 19] = 0.6
    assert sna.segment_affinities(affinities[:2], OFFSETS[:2]).labels.max() == 1
    assert_array_equal(sna.segment_affinities(affinities, OFFSETS).labels, cells)
    mask = np.ones(cells.shape, bool)
    mask[:, 19:21] = False
    h = sna.segment_affinities(np.ones_like(affinities), OFFSETS, mask=mask)
    assert_array_equal(h.labels, cells * mask)
    assert h.n_regions[-1] == 2


@pytest.mark.parametrize("factor", [2, 3, 8])
def test_interpolated_boundaries_leave_no_strips(factor):
    cells = make_cells((48, 48), 7, seed=1)
    blurred = ndimage.gaussian_filter(compute_affinities(cells, OFFSETS), 0.5, axes=(1, 2))
    blurred[:2] **= 3  # Widens the boundaries.
    affinities = ndimage.zoom(blurred, (1, factor, factor), order=1, grid_mode=True, mode="nearest")
    offsets = [(1, 0), (0, 1), (4 * factor, 0), (0, 4 * factor)]
    labels = sna.segment_affinities(affinities, offsets, min_size=4 * factor**2).labels
    expected = np.kron(cells, np.ones((factor, factor), int))
    assert labels.max() == cells.max()
    for label in np.unique(expected):
        is_inside = expected == label
        is_region = labels == np.bincount(labels[is_inside]).argmax()
        assert ndimage.distance_transform_edt(~is_inside)[is_region].max() <= 3 * factor


@pytest.mark.parametrize("shape", [(70, 80), (16, 30, 32)])
def test_noisy_affinities_give_valid_hierarchy(shape, tmp_path):
    cells, offsets = make_cells(shape, 9), np.r_[np.eye(len(shape)), -3 * np.eye(len(shape))]
    mask = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 3) > -0.02
    h = sna.segment_affinities(compute_affinities(cells, offsets, 0.4), offsets, mask=mask)
    expected = measure.label(cells * mask, connectivity=1)
    assert sum(metrics.variation_of_information(expected, h.labels)) < 0.15
    levels = list(h)
    for labels, count in zip(levels, h.n_regions, strict=True):
        assert_canonical(labels, count)
        assert_array_equal(labels > 0, mask)
    assert all(map(is_nested, levels, levels[1:], strict=False))
    assert (np.diff(h.heights) > 0).all()
    assert h.level_at(0.5) == h.level
    assert h.n_regions[-1] == measure.label(mask, connectivity=1).max()
    h.save(tmp_path / "h.sna")
    assert_array_equal(sna.load(tmp_path / "h.sna").labels, h.labels)


def test_levels_follow_mean_affinity():
    affinities = np.ones((2, 30, 100), np.float32)
    affinities[1, :, [19, 39, 59, 79]] = np.array([0.85, 0.15, 0.65, 0.35])[:, None]
    h = sna.segment_affinities(affinities, OFFSETS[:2])
    borders = {0.1: [19, 39, 59, 79], 0.2: [39, 59, 79], 0.5: [39, 79], 0.7: [39], 0.9: []}
    for height, expected in borders.items():
        assert np.flatnonzero(np.diff(h.cut(height=height)[7])).tolist() == expected
    assert h.energies[h.level] == pytest.approx(30 * (0.15 + 0.35 - 1), abs=0.01)
    assert 10 < affinities[0].size / h.n_regions[0] < 100


def test_small_regions_merge_unless_isolated():
    labels = np.repeat([[1, 2]], 20, axis=1).repeat(20, axis=0)
    labels[8:11, 18:21] = 3
    affinities = compute_affinities(labels, OFFSETS[:2])
    affinities[1, 8:11, 20] = 0.3
    mask = np.ones(labels.shape, bool)
    mask[2, :3] = mask[:3, 2] = False
    result = sna.segment_affinities(affinities, OFFSETS[:2], mask=mask).labels
    assert result[9, 19] == result[9, 30]
    assert np.bincount(result.ravel())[result[0, 0]] == 4
    assert sna.segment_affinities(affinities, OFFSETS[:2], min_size=9).labels.max() == 3


@pytest.mark.parametrize("seed", range(12))
def test_each_seed_is_in_one_connected_region(seed):
    rng, cells = np.random.default_rng(seed), make_cells((60, 64), 12, seed)
    mask, seeds = np.ones(cells.shape, bool), np.zeros(cells.shape, np.uint32)
    mask[:, 44:48] = False
    for label, row in zip((70, 3, 2**31, 9), (2, 17, 32, 47), strict=True):
        column = rng.integers(38)
        seeds[row : row + rng.integers(1, 9), column : column + rng.integers(1, 9)] = label
    seeds[58, [1, 30]] = 5  # two components
    affinities = compute_affinities(cells, OFFSETS, 0.3)
    h = sna.segment_affinities(affinities, OFFSETS, mask=mask, seeds=seeds)
    labels = h.labels
    assert_array_equal(labels[seeds > 0], seeds[seeds > 0])
    assert_array_equal(labels > 0, mask | (seeds > 0))
    assert measure.label(labels, connectivity=1).max() == h.n_regions[h.level]
    assert set(np.unique(labels[:, :44])) == {3, 5, 9, 70, 2**31}
    assert labels[:, 48:].min() == 2**31 + 1


def test_seeds_divide_a_uniform_object_evenly():
    seeds = np.zeros((40, 120), int)
    seeds[18:22, 18:22], seeds[18:22, 98:102] = 1, 2
    labels = sna.segment_affinities(np.ones((4, 40, 120)), OFFSETS, seeds=seeds).labels
    assert (labels[:, :48] == 1).all()
    assert (labels[:, 72:] == 2).all()


def test_seed_that_cannot_be_connected_is_reported():
    seeds = np.zeros((9, 9), int)
    seeds[:, 4], seeds[4, [0, 8]] = 1, 7
    with pytest.raises(ValueError, match="seed 7 has several components"):
        sna.segment_affinities(np.ones((4, 9, 9)), OFFSETS, seeds=seeds)


def test_encodings_give_the_same_partition():
    cells = make_cells((40, 50), 6)
    exact = compute_affinities(cells, OFFSETS)
    for affinities in (
        exact.astype(bool),
        exact.astype(np.uint8),
        (exact * 255).astype(np.uint8),
        (exact * 65535).astype(">u2"),
        np.asfortranarray(exact, np.float64),
        list(exact.astype(np.float16)),
    ):
        assert_array_equal(sna.segment_affinities(affinities, OFFSETS, min_size=0).labels, cells)


def test_nan_pixels_are_masked():
    affinities = np.ones((4, 20, 20))
    affinities[:, :, 10] = affinities[2:, -4:] = np.nan
    for array in (affinities, np.ma.masked_invalid(affinities)):
        labels = sna.segment_affinities(array, OFFSETS).labels
        assert_array_equal(labels, np.tile(np.repeat([1, 0, 2], [10, 1, 9]), (20, 1)))


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1)])
def test_degenerate_images(shape):
    affinities = np.ones((4, *shape))
    assert (sna.segment_affinities(affinities, OFFSETS).labels == 1).all()
    assert not sna.segment_affinities(affinities, OFFSETS, mask=np.zeros(shape)).labels.any()


@pytest.mark.threaded
def test_result_is_independent_of_threads():
    affinities = compute_affinities(make_cells((300, 400), 60), OFFSETS, 0.5)
    expected, actual = (sna.segment_affinities(affinities, OFFSETS, threads=n) for n in (1, 3))
    assert_array_equal(actual.base, expected.base)
    assert_array_equal(actual.merges, expected.merges)


def test_progress_can_cancel():
    def cancel(fraction):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        sna.segment_affinities(np.ones((4, 200, 200)), OFFSETS, progress=cancel)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"affinities": np.ones((9, 9, 4))}, r"shape \(9, 9, 4\) and offsets has shape \(4, 2\)"),
        ({"affinities": np.full((4, 9, 9), -2.0)}, "affinities must be probabilities"),
        ({"offsets": [(1, 0), (0, 0), (0, 1), (2, 2)]}, r"offsets\[1\] is 0"),
        ({"offsets": [(2, 0), (0, 2), (1, 1), (2, 2)]}, "a step of 1"),
        ({"seeds": np.full((9, 9), -1)}, "seeds must be from 0"),
        ({"mask": np.ones((9, 8))}, r"mask has shape \(9, 8\)"),
    ],
)
def test_invalid_arguments_are_reported(arguments, message):
    with pytest.raises(ValueError, match=message):
        sna.segment_affinities(**{"affinities": np.ones((4, 9, 9)), "offsets": OFFSETS} | arguments)
