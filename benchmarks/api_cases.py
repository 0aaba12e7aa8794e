"""A call of each public function on an input of any size, with a peer's closest equivalent."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import color_formulas
import numpy as np
import peers
import scenes
import tifffile
from harness import make_mosaic
from skimage import io, measure, restoration

import napari_sna as sna
import napari_sna.io as sna_io


class BenchmarkCase(NamedTuple):
    name: str
    call: Callable[[], object]
    peer_name: str = ""
    peer_call: Callable[[], object] | None = None


def iter_segment_cases(args: argparse.Namespace, side: int) -> Iterator[BenchmarkCase]:
    def make_case(name: str, image: np.ndarray, **options: object) -> BenchmarkCase:
        peer_call = partial(peers.run_opencv_felzenszwalb, image)
        call = partial(sna.segment, image, **options)
        return BenchmarkCase(f"`segment`, {name}", call, "OpenCV", peer_call)

    rng, image = np.random.default_rng(args.seed), make_mosaic(args, side)
    y, x = np.indices((side, side))
    yield make_case("a photograph", image)
    yield make_case("in float64", image / 255)
    yield make_case("40% masked at random", image, mask=rng.random((side, side)) < 0.6)
    yield make_case("same-class", image, distance="same-class", ignore_highlights=True)
    yield make_case("flat", np.zeros((side, side), np.uint8))
    yield make_case("a ramp", (x + y).astype(np.float32))
    yield make_case("stripes", (x // 4 % 2 * 200).astype(np.uint8))
    yield make_case("checkerboard", ((x // 6 + y // 6) % 2 * 200).astype(np.uint8))
    yield make_case("pure noise", rng.integers(256, size=(side, side, 3), dtype=np.uint8))
    yield make_case("one column", rng.random((side * side, 1), np.float32).cumsum(axis=0))

    frames = image[: side // 64 * 64, : side // 64 * 64].reshape(side // 64, 64, -1, 64, 3)
    frames = frames.swapaxes(1, 2).reshape(-1, 64, 64, 3)
    call = partial(sna.segment, frames, frame_axis=0)
    segment_frames = partial(map, peers.run_opencv_felzenszwalb, frames)
    yield BenchmarkCase("`segment`, frames of 64²", call, "OpenCV", lambda: list(segment_frames()))
    volume = scenes.make_cell_volume(args.seed, 2 * round(side ** (2 / 3) / 2))
    peer_call = partial(peers.run_higra_watershed_3d, volume)
    yield BenchmarkCase("`segment`, a volume", partial(sna.segment, volume), "higra", peer_call)
    cube = image @ rng.random((3, 32), np.float32) + rng.random((side, side, 32), np.float32)
    call = partial(sna.segment, cube, channel_axis=-1)
    peer_call = partial(peers.run_higra_watershed, cube)
    yield BenchmarkCase("`segment`, 32 bands", call, "higra", peer_call)
    boundaries = np.tanh(sna.distance_map(image, "lab") / 20)
    call = partial(sna.segment, image, boundaries=boundaries)
    peer_call = partial(peers.run_higra_on_boundaries, boundaries)
    yield BenchmarkCase("`segment`, `boundaries`", call, "higra", peer_call)
    superpixels = sna.segment(image).base
    call = partial(sna.segment, image, regions=superpixels)
    peer_call = partial(peers.run_higra_ward, image, superpixels)
    yield BenchmarkCase("`segment`, `regions`", call, "higra", peer_call)


def iter_graph_cases(args: argparse.Namespace, side: int) -> Iterator[BenchmarkCase]:
    rng, image, n_edges = np.random.default_rng(args.seed), make_mosaic(args, side), side * side
    peer_call = partial(peers.run_gaec, *scenes.build_pixel_graph(image, 8))
    call = partial(sna.segment, image, beta=8)
    yield BenchmarkCase("`segment`, edge model", call, "GAEC", peer_call)
    nodes = np.arange(1, n_edges + 1)
    for name, edges in {
        "a star": np.column_stack([0 * nodes, nodes]),
        "a chain": np.column_stack([nodes - 1, nodes]),
        "random edges": rng.integers(n_edges // 3, size=(n_edges, 2)),
    }.items():
        # The peer requires unique edges without self-loops.
        graph = np.unique(np.sort(edges[edges[:, 0] != edges[:, 1]]), axis=0)
        arguments = graph, rng.normal(size=len(graph))
        call, peer_call = partial(sna.multicut, *arguments), partial(peers.run_gaec, *arguments)
        yield BenchmarkCase(f"`multicut`, {name}", call, "GAEC", peer_call)


def iter_hierarchy_cases(args: argparse.Namespace, side: int) -> Iterator[BenchmarkCase]:
    import higra as hg

    hg.set_auto_cache_state(False)  # Otherwise a repeated call returns a cached result.
    image = make_mosaic(args, side)
    hierarchy, (tree, altitudes) = sna.segment(image), peers.run_higra_watershed(image)
    cuts = hg.HorizontalCutExplorer(tree, altitudes)
    peer_call = partial(cuts.horizontal_cut_from_num_regions(5).labelisation_leaves, tree)
    yield BenchmarkCase("`cut`", partial(hierarchy.cut, n_regions=5), "higra", peer_call)
    peer_call = partial(hg.saliency, tree, altitudes)
    yield BenchmarkCase("`saliency`", hierarchy.saliency, "higra", peer_call)
    columns = ("label", "num_pixels", "area", "centroid", "bbox", "intensity_mean")
    peer_call = partial(measure.regionprops_table, hierarchy.labels, image, columns)
    yield BenchmarkCase("`table`", hierarchy.table, "scikit-image", peer_call)
    peer_call = partial(peers.compute_mean_image, hierarchy.labels, image)
    yield BenchmarkCase("`mean_image`", hierarchy.mean_image, "NumPy", peer_call)
    strokes = np.zeros((side, side), np.uint8)
    strokes[side // 4, : side // 2], strokes[side // 2, : side // 2] = 1, 2
    yield BenchmarkCase("`correct`", partial(sna.correct, hierarchy, image, strokes=strokes))
    with tempfile.TemporaryDirectory() as directory:
        path, peer_path = f"{directory}/h.sna", f"{directory}/h.tree"
        peer_call = partial(hg.save_tree, peer_path, tree, {"altitudes": altitudes})
        call = partial(hierarchy.save, path, overwrite=True)
        yield BenchmarkCase("`save`", call, "higra", peer_call)
        peer_call = partial(hg.read_tree, peer_path)
        yield BenchmarkCase("`load`", partial(sna.load, path), "higra", peer_call)


def iter_color_cases(args: argparse.Namespace, side: int) -> Iterator[BenchmarkCase]:
    from sklearn.cluster import KMeans

    image = np.maximum(make_mosaic(args, side), 1)  # The printed formulas are undefined at black.
    values = image.astype(np.float32)
    call = partial(sna.distance, values, values[::-1], "angle")
    peer_call = partial(color_formulas.compute_angle, values, values[::-1])
    yield BenchmarkCase("`distance`", call, "NumPy", peer_call)
    peer_call = partial(
        color_formulas.compute_neighbor_distances, image, color_formulas.compute_same_class
    )
    call = partial(sna.distance_map, image, "same-class")
    yield BenchmarkCase("`distance_map`", call, "NumPy", peer_call)
    peer_call = partial(KMeans(6, random_state=0).fit, values.reshape(-1, 3))
    yield BenchmarkCase("`cluster`", partial(sna.cluster, image, 6), "scikit-learn", peer_call)
    for method in ("principal-components", "mrf"):
        yield BenchmarkCase(f"`cluster`, {method}", partial(sna.cluster, image, 6, method=method))
    yield BenchmarkCase("`grow_regions`", partial(sna.grow_regions, image))


def iter_phase_cases(args: argparse.Namespace, side: int) -> Iterator[BenchmarkCase]:
    def make_case(name: str, scene: scenes.Scene, **options: object) -> BenchmarkCase:
        arguments = scene.igram, scene.coherence, scene.nlooks
        call = partial(sna.unwrap, *arguments, mask=scene.mask, **options)
        peer_call = partial(peers.run_whirlwind, scene)
        return BenchmarkCase(f"`unwrap`, {name}", call, "whirlwind", peer_call)

    rng, scene = np.random.default_rng(args.seed), scenes.simulate_deformation(args.seed, side)
    mask = rng.random((side, side)) < 0.6
    yield make_case("a radar frame", scene)
    yield make_case(
        "40% masked at random",
        scenes.simulate_interferogram(rng, "", scene.true_phase, 0.8 * mask, 8, mask),
    )
    yield make_case(
        "pure noise",
        scenes.simulate_interferogram(rng, "", scene.true_phase, 0 * scene.true_phase, 8),
    )
    yield make_case("Potts method", scene, method="potts")
    z, y, x = np.indices((round(side ** (2 / 3)),) * 3) / side ** (2 / 3)
    paraboloid = side ** (2 / 3) / 3 * (z**2 + y**2 + x**2) + rng.normal(0, 0.3, z.shape)
    for name, phase in {
        "phase alone": np.angle(scene.igram),
        "flat": np.zeros((side, side), np.float32),
        "a volume": np.angle(np.exp(1j * paraboloid)),
    }.items():
        peer_call = partial(restoration.unwrap_phase, phase)
        call = partial(sna.unwrap, phase)
        yield BenchmarkCase(f"`unwrap`, {name}", call, "scikit-image", peer_call)
    line = np.angle(np.exp(1j * rng.normal(0.2, 0.3, side * side).cumsum()))
    peer_call = partial(np.unwrap, line)
    yield BenchmarkCase("`unwrap`, a line", partial(sna.unwrap, line), "NumPy", peer_call)
    yield BenchmarkCase("`residues`", partial(sna.residues, scene.igram))

    unwrapped = sna.unwrap(scene.igram, scene.coherence, scene.nlooks)
    height_with_reference = partial(
        sna.height, unwrapped, 50, reference=scene.true_phase * 50 / scenes.TAU
    )
    yield BenchmarkCase("`height`", partial(sna.height, unwrapped, 50))
    yield BenchmarkCase("`height`, with a reference", height_with_reference)
    call = partial(height_with_reference, fit_ramp=True, fill_holes=True)
    yield BenchmarkCase("`height`, ramp and holes too", call)
    yield BenchmarkCase("`displacement`", partial(sna.displacement, unwrapped, 0.056))


def iter_io_cases(args: argparse.Namespace, side: int) -> Iterator[BenchmarkCase]:
    import pandas as pd
    import rasterio

    def read_band(path: Path) -> np.ndarray:
        with rasterio.open(path) as source:
            return source.read(1)

    image, scene = make_mosaic(args, side), scenes.simulate_deformation(args.seed, side)
    hierarchy, template = sna.segment(image), sna_io.Raster(scene.igram, scenes.GEOREFERENCE)
    with tempfile.TemporaryDirectory() as directory:
        for suffix in ("jpg", "png", "tif"):
            io.imsave(path := Path(directory, f"photo.{suffix}"), image)
            call, peer_call = partial(sna_io.read_image, path), partial(io.imread, path)
            yield BenchmarkCase(f"`read_image`, .{suffix}", call, "scikit-image", peer_call)
        call = partial(sna_io.write_labels, path, hierarchy.labels, overwrite=True)
        peer_call = partial(tifffile.imwrite, path, hierarchy.labels, compression="zlib")
        yield BenchmarkCase("`write_labels`", call, "tifffile", peer_call)
        table, path = hierarchy.table(0), Path(directory, "regions.csv")
        call = partial(sna_io.write_table, path, table, overwrite=True)
        peer_call = partial(pd.DataFrame(table).to_csv, path)
        yield BenchmarkCase("`write_table`", call, "pandas", peer_call)
        path = Path(directory, "a.int.tif")
        call = partial(sna_io.write_raster, path, scene.igram, like=template, overwrite=True)
        yield BenchmarkCase("`write_raster`", call)
        call()
        call, peer_call = partial(sna_io.read_phase, path), partial(read_band, path)
        yield BenchmarkCase("`read_phase`", call, "rasterio", peer_call)


CASE_GENERATORS = (
    iter_segment_cases,
    iter_graph_cases,
    iter_hierarchy_cases,
    iter_color_cases,
    iter_phase_cases,
    iter_io_cases,
)
