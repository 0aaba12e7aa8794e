"""The size of the graph that stitches the blocks of a large image."""

import argparse
import resource
from collections.abc import Callable
from typing import Any
from unittest import mock

import dask.array as da
import numpy as np
import scenes
from harness import make_mosaic, register_suite
from measurements import Measurement, Row, Rows
from scipy import ndimage

import napari_sna as sna
from napari_sna import _core

SIDE, VOLUME_SIDE = 20_000, 640
# For each engine function that solves a global graph: its edge count, from its array arguments.
EDGE_COUNTERS = {
    "merge_superpixels": lambda endpoints, *_: len(endpoints),
    "solve_block_graph": lambda adjacency, bridges, _: len(adjacency) + len(bridges),
}


def tile_mirrored(tile: np.ndarray, side: int, ndim: int = 2) -> da.Array:
    """Return a lazy array of `tile` and its mirror images."""
    tiled = da.from_array(tile, chunks=-1)
    for axis in range(ndim):
        copies = [da.flip(tiled, axis) if i % 2 else tiled for i in range(-(-side // len(tile)))]
        tiled = da.concatenate(copies, axis)
    return tiled[(slice(side),) * ndim]


def measure_graph(name: str, function_name: str, call: Callable[[], sna.Hierarchy]) -> Row:
    solve, sizes = getattr(_core, function_name), []

    def record_sizes(*arrays: np.ndarray, **options: Any) -> Any:
        # Blocks call the function too, but the last call is for the global graph.
        sizes[:] = EDGE_COUNTERS[function_name](*arrays), sum(array.nbytes for array in arrays)
        return solve(*arrays, **options)

    with mock.patch.object(_core, function_name, record_sizes):
        hierarchy = call()
    store_bytes = sum(
        path.stat().st_size for path in hierarchy.block_labels.records.store.directory.iterdir()
    )
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return {
        "Input": name,
        "Nodes": Measurement(hierarchy.n_regions[0]),
        "Edges": Measurement(sizes[0]),
        "Tables": Measurement(sizes[1] / 1e6, "{:.0f} MB"),
        "Store": Measurement(store_bytes / 1e9, "{:.1f} GB"),
        "Cumulative peak memory": Measurement(peak_bytes / 1e9, "{:.1f} GB"),
    }


@register_suite
def benchmark_block_graphs(args: argparse.Namespace) -> Rows:
    """Nodes, edges and bytes of the global graph, on Dask's threads."""
    image = tile_mirrored(make_mosaic(args, 2048), SIDE)
    yield measure_graph(f"{SIDE:,}², 8-bit RGB", "merge_superpixels", lambda: sna.segment(image))

    frame = scenes.simulate_deformation(args.seed, 2048)
    arguments = (
        tile_mirrored(frame.igram, SIDE),
        tile_mirrored(frame.coherence, SIDE),
        frame.nlooks,
    )
    yield measure_graph(
        f"{SIDE:,}², phase and coherence",
        "solve_block_graph",
        lambda: sna.unwrap(*arguments).hierarchy,
    )

    smooth, noise = np.random.default_rng(args.seed).standard_normal((2, 224, 224, 224), np.float32)
    blobs = 128 + 1500 * ndimage.gaussian_filter(smooth, 3) + 4 * noise
    volume = tile_mirrored(blobs.clip(0, 255).astype(np.uint8), VOLUME_SIDE, 3)
    yield measure_graph(
        f"{VOLUME_SIDE}³, 8-bit grayscale", "merge_superpixels", lambda: sna.segment(volume)
    )
