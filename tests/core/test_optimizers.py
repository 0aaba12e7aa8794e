"""The optimizers of the thesis, against reference implementations and known solutions."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.partitions import is_same_partition, make_quadrant_image, make_quadrant_labels

import napari_sna as sna
from napari_sna import _core

THESIS_OPTIONS = {"model": "edge", "refine": False}
CONSTANT_IMAGE = np.zeros((32, 32))


def compute_reference_hcf(costs, n_labels):
    """Equation 2.25, with every stability recomputed at each step."""
    labels = np.full(len(costs), -1)
    while True:
        label_weights = costs @ (labels[:, None] == np.arange(n_labels))
        second, best = np.sort(label_weights, axis=1)[:, -2:].T
        confidence = best - np.where(
            labels < 0, second, label_weights[np.arange(len(costs)), labels]
        )
        if confidence.max() > 0:
            u = confidence.argmax()
        elif (labels < 0).any():
            u = (labels < 0).argmax()
        else:
            return labels
        if best[u] == 0 and n_labels > len(costs):
            labels[u] = labels.max() + 1
        else:
            labels[u] = label_weights[u].argmax()


@pytest.mark.parametrize("n_labels", [0, 2, 3])
@pytest.mark.parametrize("seed", range(25))
def test_hcf_matches_reference(seed, n_labels):
    rng = np.random.default_rng(seed)
    # Multiples of a power of two sum without rounding.
    costs = np.triu(rng.integers(-4000, 4000, (9, 9)) / 1024 * (rng.random((9, 9)) < 0.5), 1)
    edges = np.argwhere(costs)
    labels = _core.compute_hcf_labels(edges, costs[costs != 0], n_nodes=9, n_labels=n_labels)
    assert is_same_partition(labels, compute_reference_hcf(costs + costs.T, n_labels or 100))


@pytest.mark.parametrize("beta", [3000, [300, 1000, 3000]])
@pytest.mark.parametrize("n_labels", [None, 10])
@pytest.mark.parametrize("sampler", ["icm", "anneal", "metropolis", "hcf"])
def test_nested_optimizer_reaches_minimum_and_flat_is_no_lower(sampler, n_labels, beta):
    options = {"sampler": sampler, "n_labels": n_labels, "beta": beta, "distance": "sqeuclidean"}
    nested, flat = (
        sna.segment(make_quadrant_image(), nested=n, **options, **THESIS_OPTIONS)
        for n in (True, False)
    )
    assert_array_equal(nested.labels, make_quadrant_labels())
    assert flat.labels.max() < flat.labels.size / 3
    assert flat.energies[flat.level] >= nested.energies[nested.level] * (1 - 1e-5)


def test_nested_icm_escapes_local_minimum_of_flat_icm():
    options = {"beta": 1, "sampler": "icm", "n_labels": 5, **THESIS_OPTIONS}
    assert sna.segment(CONSTANT_IMAGE, nested=False, **options).labels.max() > 10
    assert sna.segment(CONSTANT_IMAGE, **options).labels.max() == 1


def test_site_visits_equal_nodes_times_sweeps():
    hierarchy = sna.segment(
        CONSTANT_IMAGE, beta=1, n_labels=10, temperature=[0.3, 0.2, 0.1], **THESIS_OPTIONS
    )
    expected = 3 * np.array([CONSTANT_IMAGE.size, *hierarchy.n_regions[: hierarchy.level]])
    assert hierarchy.level >= 2
    assert_array_equal(hierarchy.site_visits[: hierarchy.level + 1], expected)


def test_relabeling_prevents_merges_from_label_collisions():
    image = np.kron(np.random.default_rng(0).permutation(400).reshape(20, 20), np.ones((4, 4)))
    options = {"beta": 0.5, "sampler": "icm", "n_labels": 8, **THESIS_OPTIONS}
    relabeled, unrelabeled = (sna.segment(image, relabel=r, **options) for r in (True, False))
    assert_array_equal(relabeled[0], unrelabeled[0])
    assert unrelabeled.labels.max() < relabeled.labels.max() <= 400


def test_temperature_has_units_of_beta():
    image, schedule = make_quadrant_image().astype(np.float32), np.array([900, 300, 0])
    small, large, cold = (
        sna.segment(
            image * k, distance="sqeuclidean", beta=200 * k**2, temperature=t, **THESIS_OPTIONS
        )
        for k, t in ((1, schedule), (16, schedule * 256), (1, schedule / 100))
    )
    assert_array_equal(small.base, large.base)
    assert small.n_regions[0] != cold.n_regions[0]


@pytest.mark.parametrize("sampler", ["auto", "icm", "hcf"])
def test_beta_map_scales_beta_of_each_edge(sampler):
    rng = np.random.default_rng(0)
    row, factors = rng.random(200), rng.uniform(0, 2, 200)
    edge_betas, phi = 0.1 * (factors[1:] + factors[:-1]) / 2, np.diff(row) ** 2
    hierarchy = sna.segment(
        row, beta=0.1, beta_map=factors, sampler=sampler, refine=sampler == "auto"
    )
    # A chain has no cycle, so each edge is cut independently of the others.
    assert_array_equal(np.diff(hierarchy.labels) > 0, phi > edge_betas)
    assert hierarchy.energies[hierarchy.level] == pytest.approx(
        np.minimum(phi, edge_betas).sum(), rel=1e-4
    )


@pytest.mark.threaded
@pytest.mark.parametrize(("sampler", "nested"), [*itertools.product(["icm", "hcf"], [False, True])])
def test_fixed_label_count_is_independent_of_thread_count(sampler, nested):
    options = {"sampler": sampler, "nested": nested, "n_labels": 6, **THESIS_OPTIONS}
    serial, parallel = (
        sna.segment(make_quadrant_image((150, 170), 20), threads=n, **options) for n in (1, 3)
    )
    assert_array_equal(serial.labels, parallel.labels)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_labels": 1}, "n_labels must be at least 2"),
        ({"temperature": [0, 1]}, "temperature must be non-increasing"),
        ({"temperature": -1}, "not negative"),
        ({"temperature": [1, 0], "sampler": "icm"}, "is deterministic"),
        ({"beta_map": np.full((32, 32), np.nan)}, "beta_map must hold factors"),
        ({"beta_map": np.ones(3)}, "beta_map has shape"),
    ],
)
def test_invalid_optimizer_option_raises(options, message):
    with pytest.raises(ValueError, match=message):
        sna.segment(CONSTANT_IMAGE, **options)
