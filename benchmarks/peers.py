"""The alternative packages, each called as its documentation recommends."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scenes import Scene


def run_gaec(edges: np.ndarray, costs: np.ndarray, *, kernighan_lin: bool = False) -> np.ndarray:
    """Run greedy additive edge contraction on an edge list, and optionally Kernighan-Lin."""
    from bioimage_cpp.graph import UndirectedGraph, multicut

    solvers = [multicut.GreedyAdditiveMulticut()]
    if kernighan_lin:
        solvers.append(multicut.KernighanLinMulticut(number_of_outer_iterations=5))
    graph = UndirectedGraph.from_edges(int(edges.max()) + 1, edges.astype(np.uint64))
    return multicut.ChainedMulticutSolvers(solvers).optimize(
        multicut.MulticutObjective(graph, costs)
    )


def run_skimage_unwrap(scene: Scene) -> np.ndarray:
    from skimage.restoration import unwrap_phase

    return unwrap_phase(np.ma.array(np.angle(scene.igram), mask=~scene.mask)).filled(np.nan)


def run_whirlwind(scene: Scene, **options: object) -> np.ndarray:
    import whirlwind

    result = whirlwind.unwrap(
        scene.igram, scene.coherence, scene.nlooks, mask=scene.mask, **options
    )
    return result[0]


def run_snaphu(scene: Scene, cost: str) -> np.ndarray:
    import snaphu

    stdout = os.dup(1)  # SNAPHU's child process logs to stdout.
    with Path(os.devnull).open("w") as null:
        os.dup2(null.fileno(), 1)
    try:
        return snaphu.unwrap(scene.igram, scene.coherence, scene.nlooks, cost, mask=scene.mask)[0]
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)


def run_skimage_felzenszwalb(image: np.ndarray) -> object:
    from skimage.segmentation import felzenszwalb

    return felzenszwalb(image, scale=500, sigma=0.8, min_size=500)


def run_opencv_felzenszwalb(image: np.ndarray) -> object:
    import cv2

    return cv2.ximgproc.segmentation.createGraphSegmentation(0.8, 500, 500).processImage(image)


def run_higra_watershed(image: np.ndarray) -> object:
    import higra as hg

    graph = hg.get_4_adjacency_graph(image.shape[:2])
    weights = hg.weight_graph(graph, image.astype(np.float32), hg.WeightFunction.L2)
    return hg.watershed_hierarchy_by_volume(graph, weights)


def run_higra_watershed_3d(volume: np.ndarray) -> object:
    import higra as hg

    graph = hg.get_6_adjacency_graph(volume.shape)
    weights = hg.weight_graph(graph, volume.astype(np.float32), hg.WeightFunction.L1)
    return hg.watershed_hierarchy_by_volume(graph, weights)


def run_higra_on_boundaries(boundaries: np.ndarray) -> object:
    import higra as hg

    graph = hg.get_4_adjacency_graph(boundaries.shape)
    weights = hg.weight_graph(graph, boundaries, hg.WeightFunction.mean)
    return hg.watershed_hierarchy_by_dynamics(graph, weights)


def run_higra_ward(image: np.ndarray, superpixels: np.ndarray) -> object:
    """Merge superpixels by Ward's criterion. Return their graph, the tree and its altitudes."""
    import higra as hg

    grid = hg.get_4_adjacency_graph(superpixels.shape)
    rag = hg.make_region_adjacency_graph_from_labelisation(grid, superpixels)
    means = hg.rag_accumulate_on_vertices(rag, hg.Accumulators.mean, image.astype(float))
    return rag, *hg.binary_partition_tree_ward_linkage(rag, means, hg.attribute_vertex_area(rag))


def compute_mean_image(labels: np.ndarray, image: np.ndarray) -> np.ndarray:
    index = labels.ravel().astype(np.intp)
    sums = [np.bincount(index, channel) for channel in image.reshape(len(index), -1).T]
    means = np.transpose(sums) / np.bincount(index).clip(1)[:, None]
    return means.round().astype(image.dtype).take(labels, axis=0)


UNWRAPPERS: dict[str, Callable[[Scene], np.ndarray]] = {
    "scikit-image": run_skimage_unwrap,
    "whirlwind": run_whirlwind,
    "whirlwind, filtered": lambda scene: run_whirlwind(
        scene, goldstein_alpha=0.7, connect_gaps=True
    ),
    "SNAPHU smooth": lambda scene: run_snaphu(scene, "smooth"),
    "SNAPHU defo": lambda scene: run_snaphu(scene, "defo"),
}
SEGMENTERS = {
    "scikit-image": run_skimage_felzenszwalb,
    "OpenCV": run_opencv_felzenszwalb,
    "higra": run_higra_watershed,
}


def run_lifted_gaec(
    edges: np.ndarray,
    costs: np.ndarray,
    lifted_edges: np.ndarray,
    lifted_costs: np.ndarray,
    *,
    kernighan_lin: bool,
) -> np.ndarray:
    from bioimage_cpp.graph import UndirectedGraph, lifted_multicut

    solvers = [lifted_multicut.LiftedGreedyAdditiveMulticut()]
    if kernighan_lin:
        solvers.append(lifted_multicut.LiftedKernighanLinMulticut(number_of_outer_iterations=5))
    graph = UndirectedGraph.from_edges(int(edges.max()) + 1, edges.astype(np.uint64))
    objective = lifted_multicut.LiftedMulticutObjective(
        graph, costs, lifted_uvs=lifted_edges.astype(np.uint64), lifted_costs=lifted_costs
    )
    return lifted_multicut.LiftedChainedSolvers(solvers).optimize(objective)


def run_mutex_watershed(affinities: np.ndarray, offsets: list, stride: int) -> np.ndarray:
    """The first `ndim` channels attract. The others repel, and are sampled at `stride`."""
    from bioimage_cpp.segmentation import mutex_watershed

    ndim = affinities.ndim - 1
    weights = np.concatenate([affinities[:ndim], 1 - affinities[ndim:]])
    return mutex_watershed(weights, offsets, ndim, strides=(stride,) * ndim)
