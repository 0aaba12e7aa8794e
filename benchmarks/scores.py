"""Accuracy metrics. They use only NumPy and SciPy, so they are independent of napari_sna."""

from pathlib import Path

import numpy as np
from measurements import Measurement, Row
from scipy.io import loadmat

TAU = 2 * np.pi


def compute_cut_cost(edges: np.ndarray, costs: np.ndarray, labels: np.ndarray) -> float:
    """Return the multicut objective: the total cost of the cut edges. A positive cost attracts."""
    labels = np.ravel(labels)
    return float(costs[labels[edges[:, 0]] != labels[edges[:, 1]]].sum(dtype=np.float64))


def compute_cycle_error_percent(phase: np.ndarray, truth: np.ndarray, mask: np.ndarray) -> float:
    """Return the percentage of `mask` that is NaN or not at the most common cycle offset."""
    cycles = np.rint((phase[mask] - truth[mask]) / TAU)
    _, counts = np.unique(cycles[np.isfinite(cycles)], return_counts=True)
    return 100 * (1 - counts.max(initial=0) / cycles.size)


def read_bsds_truths(path: Path) -> list[np.ndarray]:
    """Return the segmentations of one image by BSDS500's annotators."""
    return [annotation["Segmentation"][0, 0] for annotation in loadmat(path)["groundTruth"][0]]


def score_regions(labels: np.ndarray, truths: list[np.ndarray]) -> np.ndarray:
    """Return covering × annotator count, annotator count, Rand index and VI in bits.

    `pool_scores` sums the first two over images, which gives BSDS500's covering.
    """
    labels = np.unique(labels, return_inverse=True)[1].ravel()
    n_pixels, sizes = labels.size, np.bincount(labels)
    rows = []
    for truth in truths:
        true_labels = truth.ravel().astype(np.int64)
        true_sizes = np.bincount(true_labels)
        pairs, overlaps = np.unique(labels * len(true_sizes) + true_labels, return_counts=True)
        i, j = np.divmod(pairs, len(true_sizes))
        max_iou = np.zeros(len(true_sizes))
        np.maximum.at(max_iou, j, overlaps / (sizes[i] + true_sizes[j] - overlaps))
        disagreements = (sizes**2).sum() + (true_sizes**2).sum() - 2 * (overlaps**2).sum()
        rand_index = 1 - disagreements / (n_pixels * (n_pixels - 1))
        vi = -(overlaps / n_pixels * np.log2(overlaps**2 / (sizes[i] * true_sizes[j]))).sum()
        rows.append((max_iou @ true_sizes / n_pixels, rand_index, vi))
    covering, rand_index, vi = np.mean(rows, axis=0)
    return np.array([covering * len(truths), len(truths), rand_index, vi])


def pool_scores(image_scores: list[np.ndarray]) -> tuple[float, float, float]:
    """Return the covering, Rand index and VI of a data set, from `score_regions` of each image."""
    coverings, annotator_counts, rand_indices, vis = np.transpose(image_scores)
    return coverings.sum() / annotator_counts.sum(), rand_indices.mean(), vis.mean()


def make_score_columns(image_scores: list[np.ndarray], min_covering: float | None = None) -> Row:
    covering, rand_index, vi = pool_scores(image_scores)
    return {
        "Covering": Measurement(covering, "{:.3f}", min_covering),
        "Rand index": Measurement(rand_index, "{:.3f}"),
        "VI": Measurement(vi, "{:.2f}"),
    }
