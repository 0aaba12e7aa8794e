"""build_region_graph against a NumPy version."""

from collections import defaultdict

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.partitions import is_same_partition, iter_neighbor_pairs, make_quadrant_labels

import napari_sna as sna


@pytest.mark.parametrize("background", [0, None, 5])
@pytest.mark.parametrize("names", [[0, 5, 2, 900, 7, 8], [0, 5, -2, 2**40, 7, 8]], ids=str)
@pytest.mark.parametrize("spacing", [(2.0,), (0.5, 3.0), (4.0, 1.0, 2.0)])
def test_graph_matches_pixel_pairs(spacing, names, background):
    rng, shape = np.random.default_rng(0), (9, 8, 7)[: len(spacing)]
    labels, values = rng.choice(names, shape), rng.random(shape)
    pair_values, pair_areas = defaultdict(list), defaultdict(list)
    for step, first, second in iter_neighbor_pairs(shape):
        means = (values[first] + values[second]) / 2
        for u, v, mean in zip(labels[first].flat, labels[second].flat, means.flat, strict=True):
            if u != v and background not in (u, v):
                pair_values[min(u, v), max(u, v)].append(mean)
                pair_areas[min(u, v), max(u, v)].append(np.prod(spacing) / np.dot(step, spacing))
    graph = sna.build_region_graph(labels, values, background=background, spacing=spacing)
    pairs = sorted(pair_values)
    assert_array_equal(graph.labels[graph.edges], pairs)
    assert_allclose(graph.boundary_sizes, [sum(pair_areas[pair]) for pair in pairs], rtol=1e-5)
    expected = [np.average(pair_values[pair], weights=pair_areas[pair]) for pair in pairs]
    assert_allclose(graph.boundary_means, expected, rtol=1e-5)
    assert_array_equal(
        (graph.labels, graph.sizes), np.unique(labels[labels != background], return_counts=True)
    )


def test_superpixels_to_labels():
    expected = make_quadrant_labels((36, 48))
    superpixels = np.add.outer(np.arange(36) // 4 * 12, np.arange(48) // 4) + 1
    boundaries = np.zeros(expected.shape, np.uint8)
    boundaries[11:13] = boundaries[:, 23:25] = 230
    superpixels[-8:, -8:-4] = superpixels[-8:-4, -4:] = 0  # Isolates the last node.
    expected[superpixels == 0], expected[-4:, -4:] = 0, 5
    graph = sna.build_region_graph(superpixels, boundaries)
    actual = graph.to_image(sna.multicut(graph.edges, graph.compute_costs()).labels)
    assert_array_equal(actual, expected)
    merged = graph.to_image(sna.multicut(graph.edges, graph.compute_costs(0.95)).labels)
    assert is_same_partition(merged, np.choose(expected, [0, 1, 1, 1, 1, 2]))


@pytest.mark.parametrize("label", [0, 3])
def test_image_of_one_label_has_no_edges(label):
    graph = sna.build_region_graph(np.full((4, 5), label), np.zeros((4, 5)))
    labels = graph.to_image(sna.multicut(graph.edges, graph.compute_costs()).labels)
    assert_array_equal(labels, np.full((4, 5), label > 0))
