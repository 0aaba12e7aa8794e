"""Micrographs and hyperspectral images with ground truth, and a baseline method for each kind."""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import h5py
import numpy as np
import peers
import tifffile
from harness import find_data_files
from scipy import ndimage
from skimage import feature, filters, measure, segmentation


@dataclass
class Micrograph:
    name: str
    image: np.ndarray
    truth: np.ndarray
    baseline: Callable[[Micrograph], Iterator[np.ndarray]]  # yields labels for each setting
    options: dict[str, Any] = field(default_factory=dict)
    ignore_label: int = -1

    def compute_vi(self, labels: np.ndarray) -> float:
        """Return the variation of information, in bits."""
        scored = self.truth != self.ignore_label
        actual, expected = labels[scored].astype(np.int64), self.truth[scored].astype(np.int64)

        def compute_entropy(values: np.ndarray) -> float:
            fractions = np.unique(values, return_counts=True)[1] / len(values)
            return -fractions @ np.log2(fractions)

        return (
            2 * compute_entropy(actual << 32 | expected)
            - compute_entropy(actual)
            - compute_entropy(expected)
        )


def choose_region_counts(max_count: int) -> np.ndarray:
    """Return the region counts at which every hierarchy is cut."""
    return np.unique(np.geomspace(1, min(max_count, 2000), 80).round().astype(int))


def run_watershed_gaec(micrograph: Micrograph) -> Iterator[np.ndarray]:
    """Run GAEC on the log odds of the mean boundary probability, with and without area weights."""
    import higra as hg

    probabilities = micrograph.options["boundaries"]
    grid = hg.get_6_adjacency_graph(probabilities.shape)
    for sigma in (0.5, 1, 2):
        superpixels = micrograph.options.get("regions")
        if superpixels is None:
            superpixels = segmentation.watershed(ndimage.gaussian_filter(probabilities, sigma))
        rag = hg.make_region_adjacency_graph_from_labelisation(grid, superpixels)
        weights = hg.weight_graph(grid, probabilities, hg.WeightFunction.mean)
        mean = hg.rag_accumulate_on_edges(rag, hg.Accumulators.mean, weights).clip(1e-3, 1 - 1e-3)
        for bias in (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9):
            for area in (1, hg.attribute_edge_length(rag)):
                costs = area * np.log((1 - mean) / mean * bias / (1 - bias))
                labels = peers.run_gaec(np.column_stack(rag.edge_list()), costs.astype(float))
                yield hg.rag_back_project_vertex_weights(rag, labels.astype(np.int64))


def run_watershed_hierarchy(micrograph: Micrograph) -> Iterator[np.ndarray]:
    """Cut watershed hierarchies of the smoothed membrane stain, or else of the gradient."""
    import higra as hg

    grid = hg.get_6_adjacency_graph(micrograph.image.shape)
    spacing = np.array(micrograph.options["spacing"])
    is_stain = "boundaries" in micrograph.options
    apply_filter = ndimage.gaussian_filter if is_stain else ndimage.gaussian_gradient_magnitude
    for sigma in (1, 2, 3):
        edge_map = apply_filter(micrograph.image.astype(float), sigma * spacing.min() / spacing)
        weights = hg.weight_graph(grid, edge_map, hg.WeightFunction.mean)
        for build in (hg.watershed_hierarchy_by_volume, hg.watershed_hierarchy_by_dynamics):
            tree, altitudes = build(grid, weights)
            cuts = hg.HorizontalCutExplorer(tree, altitudes)
            for count in choose_region_counts(200):
                yield cuts.horizontal_cut_from_num_regions(count).labelisation_leaves(tree)


def run_threshold_watershed(micrograph: Micrograph) -> Iterator[np.ndarray]:
    """Apply Otsu's or Li's threshold, and split at the peaks of the distance transform."""
    for sigma in (1, 2, 3):
        smoothed = ndimage.gaussian_filter(micrograph.image.astype(float), sigma)
        for threshold in (filters.threshold_otsu, filters.threshold_li):
            foreground = smoothed > threshold(smoothed)
            distance = ndimage.distance_transform_edt(foreground)
            for min_distance in (5, 7, 10):
                peaks = feature.peak_local_max(
                    distance, min_distance=min_distance, exclude_border=False
                )
                seeds = np.zeros(distance.shape, int)
                seeds[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
                yield segmentation.watershed(-distance, seeds, mask=foreground)


def run_slic_ward(micrograph: Micrograph) -> Iterator[np.ndarray]:
    """Merge SLIC superpixels by Ward's criterion on their mean spectra."""
    import higra as hg

    cube = micrograph.image / micrograph.image.max()

    for n_segments in (200, 800):
        for compactness in (0.1, 0.3, 1):
            superpixels = segmentation.slic(cube, n_segments, compactness, channel_axis=-1)
            rag, tree, altitudes = peers.run_higra_ward(cube, superpixels)
            cuts = hg.HorizontalCutExplorer(tree, altitudes)
            for count in choose_region_counts(rag.num_vertices()):
                yield cuts.horizontal_cut_from_num_regions(count).labelisation_leaves(tree)


BASELINE_NAMES = {
    run_watershed_gaec: "watershed and GAEC",
    run_watershed_hierarchy: "watershed hierarchy",
    run_threshold_watershed: "threshold and watershed",
    run_slic_ward: "SLIC and Ward merging",
}


def iter_cases(args: argparse.Namespace) -> Iterator[Micrograph]:
    for path in find_data_files(args, "images/gala_fibsem/*-image.h5"):
        split = path.name.split("-")[0]
        image, probabilities, superpixels, truth = (
            h5py.File(path.with_name(f"{split}-{part}.h5"))["stack"][:]
            for part in ("image", "p1.lzf", "ws.lzf", "gt.lzf")
        )
        for name, options in (("", {}), (" from fragments", {"regions": superpixels})):
            options = {"boundaries": probabilities, **options}
            yield Micrograph(f"EM {split}{name}", image, truth, run_watershed_gaec, options, 0)
    for path in find_data_files(args, "images/plantseg/*.h5"):
        with h5py.File(path) as file:
            image, truth = file["raw"][:], file["label"][:]
            options = {"spacing": tuple(file["raw"].attrs["element_size_um"])}
        # Cells that fill their volume have a membrane stain. The others have a nuclear stain.
        if np.mean(truth == 0) < 0.1:
            options["boundaries"] = image
        yield Micrograph(f"plant {path.stem}", image, truth, run_watershed_hierarchy, options)
    (path,) = find_data_files(args, "images/nuclei_he/img2d.tif")
    truth = tifffile.imread(path.with_name("mask2d.tif"))
    yield Micrograph("nuclei", tifffile.imread(path), truth, run_threshold_watershed)
    for path in find_data_files(args, "images/hyperspectral/*.npz"):
        data = np.load(path)
        truth = measure.label(data["labels"], background=-1, connectivity=1)
        yield Micrograph(path.stem, data["cube"], truth, run_slic_ward, {"channel_axis": -1})
