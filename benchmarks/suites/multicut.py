"""Multicut compared with greedy additive edge contraction (GAEC) and Kernighan-Lin."""

import argparse
from collections import defaultdict
from functools import partial

import numpy as np
import peers
import scores
from harness import find_data_files, make_mosaic, register_suite, time_call
from measurements import Measurement, Row, Rows, make_duration, make_ratio
from scenes import build_pixel_graph
from scipy import ndimage, sparse, special
from skimage.metrics import variation_of_information

import napari_sna as sna

AFFINITY_OFFSETS = [tuple(-n * np.eye(3, dtype=int)[axis]) for n in (1, 3, 9) for axis in range(3)]


def compare_with_peer(
    name: str,
    edges: np.ndarray,
    costs: np.ndarray,
    effort: str,
    min_speedup: float,
    **lifted: np.ndarray,
) -> Row:
    labels, seconds = time_call(lambda: sna.multicut(edges, costs, effort=effort, **lifted).labels)
    run_peer = peers.run_lifted_gaec if lifted else peers.run_gaec
    peer_labels, peer_seconds = time_call(
        lambda: run_peer(edges, costs, **lifted, kernighan_lin=effort == "thorough")
    )
    if lifted:
        edges = np.r_[edges, lifted["lifted_edges"].astype(edges.dtype)]
        costs = np.r_[costs, lifted["lifted_costs"]]
    cost = scores.compute_cut_cost(edges, costs, labels)
    peer_cost = scores.compute_cut_cost(edges, costs, peer_labels)
    return {
        "Graph": name,
        "Effort": effort,
        "Cost": Measurement(cost, maximum=peer_cost + 1e-7 * abs(peer_cost)),
        "Peer cost": Measurement(peer_cost),
        "Time": make_duration(seconds),
        "Speedup": make_ratio(peer_seconds / seconds, minimum=min_speedup),
    }


@register_suite
def benchmark_multicut(args: argparse.Namespace) -> Rows:
    """Default effort against GAEC; thorough against GAEC + Kernighan-Lin and known optima."""
    beta = np.random.default_rng(args.seed).uniform(5, 10)
    for side, effort in ((512, "default"), (2048, "default"), (384, "thorough")):
        yield compare_with_peer(
            f"Pixels, {side}²", *build_pixel_graph(make_mosaic(args, side), beta), effort, 10
        )
    for path in find_data_files(args, "graphs/em/*_test.npz"):
        graph, name = np.load(path), path.stem.removesuffix("_test")
        yield compare_with_peer(name, graph["uv"], graph["costs"], "default", 4)
        yield compare_with_peer(name, graph["uv"], graph["costs"], "thorough", 2)
    solved = []
    for path in find_data_files(args, "graphs/small_optima/*.npz"):
        batch = dict(np.load(path))
        for start, stop, optimum in zip(
            batch["offsets"], batch["offsets"][1:], batch["optimum"], strict=False
        ):
            edges, costs = batch["uv"][start:stop], batch["costs"][start:stop]
            cost = scores.compute_cut_cost(
                edges, costs, sna.multicut(edges, costs, effort="thorough").labels
            )
            solved.append(cost <= optimum + 1e-5 * max(abs(optimum), 1e-2))
    yield {
        "Small graphs with a known optimum": Measurement(len(solved)),
        "Solved at thorough effort": Measurement(np.mean(solved), "{:.1%}", minimum=0.98),
    }


def simulate_lifted_edges(seed: int, edges: np.ndarray, costs: np.ndarray) -> dict[str, np.ndarray]:
    """Return the ends of random walks, with noisy costs from the partition of a perturbed graph."""
    rng, size, scale = np.random.default_rng(seed), int(edges.max()) + 1, np.abs(costs).mean()
    prior = peers.run_gaec(edges, costs + rng.normal(0, scale / 2, len(costs)))
    arcs = edges.ravel(), edges[:, ::-1].ravel()
    adjacency = sparse.csr_array((np.ones(edges.size), arcs), (size, size))
    degrees = np.diff(adjacency.indptr)
    starts = ends = rng.choice(np.flatnonzero(degrees), len(edges))
    for _ in range(3):
        ends = adjacency.indices[adjacency.indptr[ends] + rng.integers(degrees[ends])]
    pairs = np.unique(np.sort(np.c_[starts, ends], axis=1), axis=0)
    pairs = pairs[(pairs[:, 0] != pairs[:, 1]) & (adjacency[*pairs.T] == 0)]
    means = np.where(np.equal(*prior[pairs.T]), 0.5, -0.5)
    return {"lifted_edges": pairs, "lifted_costs": scale * rng.normal(means, 0.5)}


@register_suite
def benchmark_multicut_lifted(args: argparse.Namespace) -> Rows:
    """Connectomics graphs with lifted edges, against lifted GAEC and lifted Kernighan-Lin."""
    for path in find_data_files(args, "graphs/em/*_test.npz"):
        edges, costs = (np.load(path)[key] for key in ("uv", "costs"))
        lifted = simulate_lifted_edges(args.seed, edges, costs)
        name = f"{path.stem.removesuffix('_test')}, lifted"
        for effort in ("default", "thorough"):
            yield compare_with_peer(name, edges, costs, effort, 3, **lifted)


@register_suite
def benchmark_multicut_dense(args: argparse.Namespace) -> Rows:
    """CP-Lib's complete graphs. A gap is a fraction of the optimal weight inside regions."""
    archive, families = np.load(find_data_files(args, "graphs/cplib.npz")[0]), defaultdict(list)
    for name in (key.removesuffix("/weights") for key in archive if key.endswith("/weights")):
        costs, optimum = archive[f"{name}/weights"].astype(float), archive[f"{name}/optimum"]
        edges = np.column_stack(np.triu_indices(int(np.sqrt(2 * len(costs))) + 1, 1))
        thorough, seconds = time_call(partial(sna.multicut, edges, costs, effort="thorough"), 1)
        peer_labels = peers.run_gaec(edges, costs, kernighan_lin=True)
        peer_energy = scores.compute_cut_cost(edges, costs, peer_labels)
        energies = np.array([sna.multicut(edges, costs).energy, peer_energy, thorough.energy])
        families[name.split("/")[0]].append([*(1 - (costs.sum() - energies) / optimum), seconds])
    for family, rows in families.items():
        gaps, peer_gaps, thorough_gaps, seconds = np.transpose(rows)
        yield {
            "CP-Lib family": f"{family} ({len(rows)})",
            "Mean gap": Measurement(gaps.mean(), "{:.2%}", maximum=peer_gaps.mean() + 5e-4),
            "Peer's mean gap": Measurement(peer_gaps.mean(), "{:.2%}"),
            "Optimal at thorough effort": Measurement(np.mean(thorough_gaps < 1e-8), "{:.0%}"),
            "Its longest time": make_duration(seconds.max(), maximum=2),
        }


@register_suite
def benchmark_lower_bound(args: argparse.Namespace) -> Rows:
    """The fraction of the gap from the sum of the negative costs to the energy that it closes."""
    for path in find_data_files(args, "graphs/em/*_test.npz"):
        edges, costs = (np.load(path)[key] for key in ("uv", "costs"))
        solve = partial(sna.multicut, edges, costs, effort="thorough")
        result, seconds = time_call(partial(solve, lower_bound=True))
        trivial_bound = costs.clip(max=0).sum(dtype=float)
        fraction = (result.lower_bound - trivial_bound) / (result.energy - trivial_bound)
        yield {
            "Graph": path.stem.removesuffix("_test"),
            "Cost": Measurement(result.energy),
            "Lower bound": Measurement(result.lower_bound),
            "Gap closed": Measurement(fraction, "{:.1%}", minimum=0.8),
            "Time over thorough alone": make_ratio(seconds / time_call(solve)[1], maximum=2),
        }


def simulate_affinities(seed: int, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the affinities of Voronoi cells with correlated noise in the logits, and the cells."""
    rng, centers = np.random.default_rng(seed), np.zeros((48, 160, 160), np.int32)
    count = centers.size // 6000
    centers.flat[rng.choice(centers.size, count, replace=False)] = np.arange(1, count + 1)
    cells = centers[tuple(ndimage.distance_transform_edt(centers == 0, return_indices=True)[1])]

    def draw_noise(sigma: float) -> np.ndarray:
        field = ndimage.gaussian_filter(rng.standard_normal(cells.shape, np.float32), sigma)
        return 0.7 * noise * field / field.std()

    shared_noise, logits = draw_noise(2.5), []
    for offset in AFFINITY_OFFSETS:
        is_same = (cells == np.roll(cells, np.negative(offset), (0, 1, 2))).astype(np.float32)
        logits.append(
            6 * ndimage.gaussian_filter(is_same, 0.5) - 3.5 + shared_noise + draw_noise(1.5)
        )
    return special.expit(np.array(logits, np.float32)), cells


@register_suite
def benchmark_affinities(args: argparse.Namespace) -> Rows:
    """Variation of information (VI) and time, against the mutex watershed at its best stride."""
    for noise in (1.0, 1.5):
        affinities, cells = simulate_affinities(args.seed, noise)
        run_peer = partial(peers.run_mutex_watershed, affinities, AFFINITY_OFFSETS)
        peer_vi, peer_seconds = min(
            (variation_of_information(cells, labels).sum(), seconds)
            for labels, seconds in (time_call(partial(run_peer, stride), 1) for stride in (2, 3, 4))
        )
        result, seconds = time_call(partial(sna.segment_affinities, affinities, AFFINITY_OFFSETS))
        vi = variation_of_information(cells, result.labels).sum()
        yield {
            "Noise in the affinities": Measurement(noise, "{:.1f}"),
            "VI": Measurement(vi, "{:.3f}", maximum=0.6 * peer_vi),
            "Peer VI": Measurement(peer_vi, "{:.3f}"),
            "Time": make_duration(seconds),
            "Speedup": make_ratio(peer_seconds / seconds, minimum=3),
        }
