"""The region adjacency graph of a label image, and its multicut costs."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_sna import _core
from napari_sna._utils.arrays import to_array_like
from napari_sna._utils.validation import resolve_thread_count, validate_integer, validate_positive
from napari_sna.inputs.image import (
    to_volume_spacing,
    validate_label_map,
    validate_pixel_map,
    validate_probability_map,
    validate_spacing,
    validate_spatial_shape,
)

_MIN_PROBABILITY = 1e-3  # Keeps the costs finite.


@dataclass(frozen=True, eq=False)
class RegionGraph:
    """The result of `build_region_graph`. Its nodes are the regions, in order of label.

    Attributes
    ----------
    labels, sizes : (N,) ndarray
        Each node's label in the image, and its number of pixels.
    edges : (E, 2) ndarray
        The sorted pairs of adjacent nodes.
    boundary_sizes : (E,) ndarray
        The length of each boundary, or its area in a volume, in the units of `spacing`.
    boundary_means : (E,) ndarray or None
        The mean of `boundaries` over the pixels on both sides of each boundary.
    """

    labels: NDArray[Any]
    sizes: NDArray[np.uint32]
    edges: NDArray[np.uint32]
    boundary_sizes: NDArray[np.float64]
    boundary_means: NDArray[np.float64] | None
    # The engine numbers regions by first pixel, and the background last.
    _pixel_regions: NDArray[np.uint32] = field(repr=False)
    _region_nodes: NDArray[np.uint32] = field(repr=False)

    def compute_costs(self, threshold: float = 0.5) -> NDArray[np.float64]:
        """Return each edge's log odds of being no boundary, times its size over the mean size.

        An edge repels if its boundary mean is above `threshold`, so a lower one gives more regions.
        """
        if self.boundary_means is None:
            raise ValueError("compute_costs needs a graph that was built with boundaries")
        if validate_positive("threshold", threshold) >= 1:
            raise ValueError(f"threshold must be below 1, got {threshold}")
        means = self.boundary_means.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
        log_odds = np.log((1 - means) / means * threshold / (1 - threshold))
        weights = self.boundary_sizes * len(means) / (self.boundary_sizes.sum() or 1)
        return np.asarray(log_odds * weights)

    def to_image(self, node_labels: ArrayLike) -> NDArray[np.uint32]:
        """Return the image of a label for each node, such as `multicut`'s. The background is 0.

        `multicut` omits isolated nodes after the last endpoint. Those get new labels.
        """
        labels, count = np.asarray(node_labels), len(self.labels)
        min_count = int(self.edges.max()) + 1 if self.edges.size else 0
        if labels.ndim != 1 or not min_count <= len(labels) <= count:
            raise ValueError(f"node_labels has shape {labels.shape}, but there are {count} nodes")
        new_labels = int(labels.max(initial=0)) + 1 + np.arange(count - len(labels))
        lookup = np.append(np.append(labels, new_labels)[self._region_nodes], 0)
        if not np.array_equal(lookup, converted := lookup.astype(np.uint32)):
            raise ValueError("node_labels must be integers from 0 to 2**32 - 1")
        return _core.apply_label_map(self._pixel_regions, converted, resolve_thread_count(None))


def build_region_graph(
    labels: ArrayLike,
    boundaries: ArrayLike | None = None,
    *,
    background: int | None = 0,
    spacing: ArrayLike | None = None,
    threads: int | None = None,
) -> RegionGraph:
    """Return the graph of the regions of a label image, with an edge where two share a pixel face.

    Parameters
    ----------
    labels : array of int
        An image or a volume of superpixels. Labels need not be consecutive.
    boundaries : array, optional
        The probability of a boundary at each pixel, as floats in 0-1 or integers in 0-255 or
        0-65535. A NaN pixel is not part of any boundary.
    background : int or None
        The label that is not a node. Pass None if the superpixels are numbered from 0.
    spacing : float or sequence of float, optional
        The size of a pixel along each axis.
    threads : int, optional
        By default, one for each CPU.

    Examples
    --------
    >>> graph = build_region_graph([[3, 3, 7], [0, 9, 7]])
    >>> graph.labels.tolist(), graph.edges.tolist()
    ([3, 7, 9], [[0, 1], [0, 2], [1, 2]])
    """
    source = to_array_like(labels)
    shape = validate_spatial_shape(tuple(source.shape), None)
    pixel_size = validate_spacing(spacing, len(shape))
    image = np.asarray(validate_pixel_map("labels", source, shape))
    codes = validate_label_map("labels", image.reshape(shape), shape)
    background_code = None
    if background is not None:
        first = (image == validate_integer("background", background)).argmax()
        background_code = int(codes.flat[first]) if image.flat[first] == background else None
    regions, region_codes, sizes, pairs, sums = _core.build_adjacency_graph(
        codes,
        None if boundaries is None else validate_probability_map("boundaries", boundaries, shape),
        background=background_code,
        spacing=to_volume_spacing(pixel_size),
        threads=resolve_thread_count(threads),
    )
    order = np.argsort(region_codes)
    nodes = np.argsort(order).astype(np.uint32)
    edges = np.sort(nodes[pairs], axis=1)
    edge_order = np.lexsort(edges.T[::-1])
    dissimilarities, lengths = sums[edge_order].T.astype(np.float64)
    # The engine's unit is the largest face between two pixels.
    steps = [step for step, side in zip(pixel_size, shape, strict=True) if side > 1]
    is_renumbered = codes.max() != image.max() or image.min() < 0
    return RegionGraph(
        labels=np.unique(image)[region_codes[order]] if is_renumbered else region_codes[order],
        sizes=sizes[order],
        edges=edges[edge_order],
        boundary_sizes=lengths * math.prod(pixel_size) / min(steps, default=1),
        boundary_means=None if boundaries is None else dissimilarities / lengths,
        _pixel_regions=regions.reshape(shape),
        _region_nodes=nodes,
    )
