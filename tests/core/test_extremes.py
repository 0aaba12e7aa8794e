"""Degenerate images, and extreme arguments that only a direct call of `_core` can pass."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from skimage import measure

import napari_sna as sna
from napari_sna import _core

pytestmark = pytest.mark.threaded

SIDE = 192  # Enough for several chunks, so that regions cross them.
NOISE = np.random.default_rng(0).integers(1, 4, size=(SIDE, SIDE))
PATTERNS = {
    "flat": np.ones((SIDE, SIDE), int),
    "checkerboard": np.tile([[1, 2], [2, 1]], (SIDE // 2, SIDE // 2)),
    "dots": np.tile([[2, 1], [1, 1]], (SIDE // 2, SIDE // 2)),
    "noise": NOISE,
    "column": NOISE.reshape(-1, 1),
    "row": NOISE.reshape(1, -1),
    "volume": NOISE.reshape(16, 48, 48),
    "mostly masked": NOISE // 3,
}
IMAGE = np.random.default_rng(1).random((1, 9, 8, 1), np.float32)


def call_segment_image(image, *, optimizer="dominant", betas=(), min_size=0, **arguments):
    options = _core.SegmentOptions(
        model=_core.PottsModel.edge,
        betas=betas,
        min_size=min_size,
        optimizer=_core.PottsOptimizer[optimizer],
        temperatures=[],
        n_labels=0,
        relabel=True,
        nested=True,
        refine=True,
        seed=0,
    )
    defaults = {
        "data_range": 1,
        "distance": _core.DistanceOptions("sqeuclidean"),
        "mask": None,
        "spacing": (1, 1, 1),
        "connectivity": 1,
        "regions": None,
        "boundaries": None,
        "beta_map": None,
        "threads": 2,
        "progress": None,
    }
    return _core.segment_image(image, options=options, **defaults | arguments)


@pytest.mark.parametrize("is_fully_connected", [False, True])
@pytest.mark.parametrize("image", PATTERNS.values(), ids=PATTERNS)
def test_small_beta_finds_connected_components(image, is_fully_connected):
    connectivity = image.ndim if is_fully_connected else 1
    hierarchy = sna.segment(image, beta=1e-6, mask=image > 0, connectivity=connectivity, threads=3)
    assert_array_equal(hierarchy.labels, measure.label(image, connectivity=connectivity))


@pytest.mark.parametrize(
    ("options", "component_count"),
    [
        ({"threads": 0}, 1),
        ({"threads": 2**32 - 1}, 1),
        ({"min_size": 2**32 - 1}, 1),
        ({"connectivity": 99}, 1),
        ({"connectivity": -1}, IMAGE.size),
        ({"betas": [1e20, 0]}, 1),
        ({"data_range": 1e-44}, 1),
        ({"mask": np.zeros(IMAGE.size, bool)}, 0),
        ({"regions": np.full(IMAGE.size, 2**32 - 1, np.uint32)}, 1),
        ({"boundaries": np.resize(np.float32([np.nan, np.inf, -1]), IMAGE.size)}, 1),
        ({"boundaries": np.zeros(4 * IMAGE.size + 1, np.uint8)[1:].view(np.float32)}, 1),
    ],
)
@pytest.mark.parametrize("optimizer", ["dominant", "anneal"])
def test_extreme_arguments_give_complete_tree(options, component_count, optimizer):
    tree = call_segment_image(IMAGE, optimizer=optimizer, **options)
    assert tree.n_regions[-1] == tree.base.max() - len(tree.merges) == component_count


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mask": np.full(IMAGE.size, 255, np.uint8).view(bool)}, "other than 0 and 1"),
        ({"mask": np.ones(3, bool)}, "wrong size"),
        ({"spacing": (1, 0, np.nan)}, "spacings"),
        ({"betas": [np.nan]}, "beta"),
    ],
)
def test_segment_image_rejects_invalid_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        call_segment_image(IMAGE, **options)


@pytest.mark.parametrize("cost", [np.nan, np.inf])
def test_sampler_rejects_non_finite_costs(cost):
    with pytest.raises(ValueError, match="cost"):
        _core.sample_gibbs_chain(
            [(0, 1)], [cost], n_nodes=2, n_labels=1, temperature=1, n_sweeps=1, seed=0
        )


def test_result_writeable_flag_can_be_toggled():
    labels = sna.multicut([(0, 1)], [1.0]).labels
    labels.flags.writeable = False
    labels.flags.writeable = True
    labels += 1
    assert labels.tolist() == [2, 2]


OVERSIZED_COUNT = 2**30 + 1
# A broadcast view uses no memory. A call that read it would hang, and a copy would fail.
OVERSIZED_IMAGE = np.broadcast_to(np.float32(1), (2**21, 2**21))
OVERSIZED_CALLS = {
    "segment": lambda: sna.segment(OVERSIZED_IMAGE),
    "distance_map": lambda: sna.distance_map(OVERSIZED_IMAGE),
    "cluster": lambda: sna.cluster(OVERSIZED_IMAGE, 2),
    "grow_regions": lambda: sna.grow_regions(OVERSIZED_IMAGE),
    "unwrap": lambda: sna.unwrap(OVERSIZED_IMAGE),
    "residues": lambda: sna.residues(OVERSIZED_IMAGE),
    "nodes": lambda: sna.multicut([(0, OVERSIZED_COUNT - 1)], [1.0]),
    "edges": lambda: sna.multicut(np.broadcast_to([0, 1], (2**31, 2)), np.broadcast_to(1, 2**31)),
    "_core nodes": lambda: _core.pool_edges(np.zeros((0, 2)), np.zeros((0, 2)), OVERSIZED_COUNT, 1),
    "_core regions": lambda: _core.compute_merge_links(np.zeros((0, 2)), OVERSIZED_COUNT, 1),
    "_core pixels": lambda: call_segment_image(np.empty((1, 1, OVERSIZED_COUNT, 1), np.uint8)),
    "_core phase": lambda: _core.estimate_phase_statistics(
        OVERSIZED_IMAGE[None], coherence=None, weights=None, mask=None, threads=1
    ),
}


@pytest.mark.parametrize("call", OVERSIZED_CALLS.values(), ids=OVERSIZED_CALLS)
def test_sizes_above_index_limit_are_rejected(call):
    with pytest.raises((ValueError, MemoryError), match=r"2\*\*3[01]|block by block"):
        call()
