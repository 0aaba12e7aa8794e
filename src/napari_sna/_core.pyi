"""
The engine behind napari_sna. Private: its signatures may change at any time.
"""
from __future__ import annotations
import collections.abc
import enum
import numpy
import numpy.typing
import typing
__all__: list[str] = ['BlockGraphSolution', 'CenterRule', 'ClusterOptions', 'ColorClasses', 'Contradiction', 'CorrectedTree', 'DistanceOptions', 'DistanceSpec', 'EdgeList', 'Exponents', 'GrowthOptions', 'MIN_CONFIDENCE', 'MrfOptions', 'NoPath', 'PhaseStatistics', 'PottsModel', 'PottsOptimizer', 'PottsUnwrapOptions', 'PrototypeUpdate', 'Reduction', 'RegionGraph', 'SegmentOptions', 'Superpixels', 'Tree', 'UNLABELED_CONFIDENCE_FACTOR', 'UnwrappedArrays', 'UnwrappedBlock', 'apply_label_map', 'build_adjacency_graph', 'build_region_graph', 'cluster_pixels', 'compute_class_centers', 'compute_distances', 'compute_hcf_labels', 'compute_intensities', 'compute_label_map', 'compute_lower_bound', 'compute_merge_links', 'compute_neighbor_distances', 'compute_region_geometry', 'compute_region_sums', 'compute_saliency', 'compute_shapes', 'correct_tree', 'count_contour_steps', 'count_intercepts', 'estimate_phase_statistics', 'find_nearby_pairs', 'find_runs', 'find_superpixels', 'group_must_links', 'grow_regions', 'impose_labels', 'list_distances', 'make_bridge_edges', 'match_labels', 'merge_superpixels', 'pool_edges', 'refine_contours', 'sample_gibbs_chain', 'segment_affinities', 'segment_graph', 'segment_image', 'solve_block_graph', 'solve_multicut', 'trace_outlines', 'unwrap', 'unwrap_block']
class Tree:
    @property
    def base(self) -> numpy.typing.NDArray[numpy.uint32]:
        ...
    @property
    def beta(self) -> float:
        ...
    @property
    def energies(self) -> numpy.typing.NDArray[numpy.float64]:
        ...
    @property
    def heights(self) -> numpy.typing.NDArray[numpy.float64]:
        ...
    @property
    def level(self) -> int:
        ...
    @property
    def merges(self) -> numpy.typing.NDArray[numpy.uint32]:
        ...
    @property
    def n_regions(self) -> numpy.typing.NDArray[numpy.int64]:
        ...
    @property
    def site_visits(self) -> numpy.typing.NDArray[numpy.int64]:
        ...
class DistanceSpec:
    @property
    def has_image_units(self) -> bool:
        ...
    @property
    def is_scale_free(self) -> bool:
        ...
    @property
    def is_shift_invariant(self) -> bool:
        ...
    @property
    def is_statistical(self) -> bool:
        ...
    @property
    def name(self) -> str:
        ...
class DistanceOptions:
    def __init__(self, kind: str, noise: collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex] = (), noise_gain: typing.SupportsFloat | typing.SupportsIndex = 0, white: collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex] = (), ignore_highlights: bool = False) -> None:
        ...
class Reduction(enum.Enum):
    max: typing.ClassVar[Reduction]
    mean: typing.ClassVar[Reduction]
    @classmethod
    def __new__(cls, value):
        ...
class CenterRule(enum.Enum):
    mean: typing.ClassVar[CenterRule]
    principal: typing.ClassVar[CenterRule]
    @classmethod
    def __new__(cls, value):
        ...
class PrototypeUpdate(enum.Enum):
    fixed: typing.ClassVar[PrototypeUpdate]
    mean: typing.ClassVar[PrototypeUpdate]
    sample: typing.ClassVar[PrototypeUpdate]
    @classmethod
    def __new__(cls, value):
        ...
class MrfOptions:
    def __init__(self, beta: typing.SupportsFloat | typing.SupportsIndex | None, reliability: bool, saturation: typing.SupportsFloat | typing.SupportsIndex, sweep_count: typing.SupportsInt | typing.SupportsIndex) -> None:
        ...
class ClusterOptions:
    def __init__(self, class_count: typing.SupportsInt | typing.SupportsIndex, center_rule: CenterRule, update: PrototypeUpdate, mrf: MrfOptions | None, seed: typing.SupportsInt | typing.SupportsIndex) -> None:
        ...
class GrowthOptions:
    def __init__(self, tolerance: typing.SupportsFloat | typing.SupportsIndex | None, step_tolerance: typing.SupportsFloat | typing.SupportsIndex | None, min_size: typing.SupportsInt | typing.SupportsIndex) -> None:
        ...
class ColorClasses:
    @property
    def beta(self) -> float:
        ...
    @property
    def energy(self) -> float | None:
        ...
    @property
    def labels(self) -> numpy.typing.NDArray[numpy.uint32]:
        ...
    @property
    def prototypes(self) -> numpy.typing.NDArray[numpy.float32]:
        ...
    @property
    def step_tolerance(self) -> float:
        ...
    @property
    def tolerance(self) -> float:
        ...
class CorrectedTree:
    @property
    def base(self) -> numpy.typing.NDArray[numpy.uint32] | None:
        ...
    @property
    def merges(self) -> numpy.typing.NDArray[numpy.uint32]:
        ...
    @property
    def n_base(self) -> int:
        ...
    @property
    def original_labels(self) -> numpy.typing.NDArray[numpy.uint32]:
        ...
    @property
    def sizes(self) -> numpy.typing.NDArray[numpy.uint32]:
        ...
    @property
    def steps(self) -> numpy.typing.NDArray[numpy.uint32]:
        ...
class Contradiction:
    @property
    def group(self) -> int:
        ...
    @property
    def pixel(self) -> int:
        ...
class NoPath:
    @property
    def source(self) -> int:
        ...
    @property
    def target(self) -> int:
        ...
class PottsModel(enum.Enum):
    edge: typing.ClassVar[PottsModel]
    histogram: typing.ClassVar[PottsModel]
    mean: typing.ClassVar[PottsModel]
    mixed: typing.ClassVar[PottsModel]
    pooled: typing.ClassVar[PottsModel]
    @classmethod
    def __new__(cls, value):
        ...
class PottsOptimizer(enum.Enum):
    anneal: typing.ClassVar[PottsOptimizer]
    dominant: typing.ClassVar[PottsOptimizer]
    hcf: typing.ClassVar[PottsOptimizer]
    icm: typing.ClassVar[PottsOptimizer]
    metropolis: typing.ClassVar[PottsOptimizer]
    @classmethod
    def __new__(cls, value):
        ...
class SegmentOptions:
    """
    See sna/segmentation/segment.hpp.
    """
    def __init__(self, *, model: PottsModel, betas: collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex], min_size: typing.SupportsInt | typing.SupportsIndex, optimizer: PottsOptimizer, temperatures: collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex], n_labels: typing.SupportsInt | typing.SupportsIndex, relabel: bool, nested: bool, refine: bool, seed: typing.SupportsInt | typing.SupportsIndex) -> None:
        ...
class Exponents:
    def __init__(self, *, size: typing.SupportsFloat | typing.SupportsIndex, union_size: typing.SupportsFloat | typing.SupportsIndex, boundary_length: typing.SupportsFloat | typing.SupportsIndex, boundary_strength: typing.SupportsFloat | typing.SupportsIndex, interior_strength: typing.SupportsFloat | typing.SupportsIndex, contrast: typing.SupportsFloat | typing.SupportsIndex, histogram: typing.SupportsFloat | typing.SupportsIndex, mean_difference: typing.SupportsFloat | typing.SupportsIndex, strength_floor: typing.SupportsFloat | typing.SupportsIndex, histogram_floor: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
class Superpixels:
    @property
    def base(self) -> numpy.typing.NDArray[numpy.uint32]:
        """
        Labels from 1, as (z, y, x).
        """
    @property
    def codebook(self) -> numpy.typing.NDArray[numpy.float32]:
        ...
    @property
    def edges(self) -> numpy.typing.NDArray[numpy.float32]:
        """
        Rows of summed strength and length.
        """
    @property
    def endpoints(self) -> numpy.typing.NDArray[numpy.uint32]:
        """
        Pairs of labels minus 1.
        """
    @property
    def features(self) -> numpy.typing.NDArray[numpy.void]:
        """
        area, boundary_strength and mean.
        """
    @property
    def histograms(self) -> numpy.typing.NDArray[numpy.float32]:
        """
        In pixels; empty for a map.
        """
class EdgeList:
    @property
    def edges(self) -> numpy.typing.NDArray[numpy.float32]:
        """
        Rows of summed dissimilarity and length.
        """
    @property
    def endpoints(self) -> numpy.typing.NDArray[numpy.uint32]:
        ...
class RegionGraph(EdgeList):
    @property
    def base(self) -> numpy.typing.NDArray[numpy.uint32]:
        """
        Each pixel's node plus 1, or 0.
        """
    @property
    def dissimilarity(self) -> float:
        """
        The sum over all pixel edges.
        """
    @property
    def first_pixels(self) -> numpy.typing.NDArray[numpy.uint32]:
        """
        A flat index for each node.
        """
class PottsUnwrapOptions:
    def __init__(self, betas: collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex], coherence_cost: tuple[typing.SupportsFloat | typing.SupportsIndex, typing.SupportsFloat | typing.SupportsIndex] | None) -> None:
        ...
class UnwrappedArrays:
    @property
    def components(self) -> numpy.typing.NDArray[numpy.uint32]:
        ...
    @property
    def confidence(self) -> numpy.typing.NDArray[numpy.float32]:
        ...
    @property
    def nlooks(self) -> float:
        ...
    @property
    def phase(self) -> numpy.typing.NDArray[numpy.float32]:
        ...
    @property
    def tree(self) -> Tree:
        ...
class PhaseStatistics:
    @property
    def nlooks(self) -> float:
        ...
    @property
    def weight_threshold(self) -> float:
        ...
class UnwrappedBlock:
    @property
    def adjacency(self) -> numpy.typing.NDArray[numpy.void]:
        ...
    @property
    def anchors(self) -> numpy.typing.NDArray[numpy.uint32]:
        ...
    @property
    def base(self) -> numpy.typing.NDArray[numpy.uint32]:
        ...
    @property
    def bridges(self) -> numpy.typing.NDArray[numpy.void]:
        ...
    @property
    def confidence(self) -> numpy.typing.NDArray[numpy.float32]:
        ...
    @property
    def is_residue_free(self) -> bool:
        ...
    @property
    def line_endpoints(self) -> numpy.typing.NDArray[numpy.void]:
        ...
    @property
    def magnitude(self) -> numpy.typing.NDArray[numpy.void]:
        ...
    @property
    def phase(self) -> numpy.typing.NDArray[numpy.float32]:
        ...
class BlockGraphSolution:
    @property
    def components(self) -> numpy.typing.NDArray[numpy.uint32]:
        ...
    @property
    def cycles(self) -> numpy.typing.NDArray[numpy.int32]:
        ...
    @property
    def tree(self) -> Tree:
        ...
def apply_label_map(base: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], lookup: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], threads: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.uint32]:
    ...
def build_adjacency_graph(labels: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], values: typing.Annotated[numpy.typing.ArrayLike, numpy.float32] | None, *, background: typing.SupportsInt | typing.SupportsIndex | None, spacing: typing.Annotated[collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex], "FixedSize(3)"], threads: typing.SupportsInt | typing.SupportsIndex) -> tuple[numpy.typing.NDArray[numpy.uint32], numpy.typing.NDArray[numpy.uint32], numpy.typing.NDArray[numpy.uint32], numpy.typing.NDArray[numpy.uint32], numpy.typing.NDArray[numpy.float32]]:
    ...
def build_region_graph(labels: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], *, spacing: typing.Annotated[collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex], "FixedSize(3)"], connectivity: typing.SupportsInt | typing.SupportsIndex, image: numpy.ndarray | None = None, data_range: typing.SupportsFloat | typing.SupportsIndex = 1, distance: DistanceOptions | None = None, boundaries: typing.Annotated[numpy.typing.ArrayLike, numpy.float32] | None = None, threads: typing.SupportsInt | typing.SupportsIndex) -> RegionGraph:
    """
    Return the graph of the connected components of the nonzero `labels`.
    """
def cluster_pixels(image: numpy.ndarray, data_range: typing.SupportsFloat | typing.SupportsIndex, distance: DistanceOptions, *, white_fraction: typing.SupportsFloat | typing.SupportsIndex, mask: typing.Annotated[numpy.typing.ArrayLike, numpy.bool_] | None, spacing: typing.Annotated[collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex], "FixedSize(3)"], prototypes: typing.Annotated[numpy.typing.ArrayLike, numpy.float32] | None, options: ClusterOptions, threads: typing.SupportsInt | typing.SupportsIndex, progress: typing.Any) -> ColorClasses:
    """
    If `prototypes` is None, they are fitted.
    """
def compute_class_centers(image: numpy.ndarray, data_range: typing.SupportsFloat | typing.SupportsIndex, distance: DistanceOptions, *, white_fraction: typing.SupportsFloat | typing.SupportsIndex, labels: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], class_count: typing.SupportsInt | typing.SupportsIndex, center_rule: CenterRule, threads: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.float32]:
    ...
def compute_distances(a: numpy.ndarray, b: numpy.ndarray, data_range: typing.SupportsFloat | typing.SupportsIndex, distance: DistanceOptions, mask: typing.Annotated[numpy.typing.ArrayLike, numpy.bool_] | None, threads: typing.SupportsInt | typing.SupportsIndex, *, progress: typing.Any) -> numpy.typing.NDArray[numpy.float32]:
    """
    Return one distance per color of `a`, flattened.
    """
def compute_hcf_labels(edges: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], costs: typing.Annotated[numpy.typing.ArrayLike, numpy.float32], *, n_nodes: typing.SupportsInt | typing.SupportsIndex, n_labels: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.uint32]:
    ...
@typing.overload
def compute_intensities(runs: typing.Annotated[numpy.typing.ArrayLike, numpy.int32], offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64], values: numpy.typing.NDArray[numpy.uint8], threads: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.void]:
    ...
@typing.overload
def compute_intensities(runs: typing.Annotated[numpy.typing.ArrayLike, numpy.int32], offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64], values: numpy.typing.NDArray[numpy.uint16], threads: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.void]:
    ...
@typing.overload
def compute_intensities(runs: typing.Annotated[numpy.typing.ArrayLike, numpy.int32], offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64], values: numpy.typing.NDArray[numpy.float32], threads: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.void]:
    ...
@typing.overload
def compute_intensities(runs: typing.Annotated[numpy.typing.ArrayLike, numpy.int32], offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64], values: numpy.typing.NDArray[numpy.float64], threads: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.void]:
    ...
def compute_label_map(links: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], n_merges: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.uint32]:
    ...
def compute_lower_bound(edges: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], costs: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], *, n_nodes: typing.SupportsInt | typing.SupportsIndex, progress: typing.Any) -> float:
    ...
def compute_merge_links(merges: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], n_regions: typing.SupportsInt | typing.SupportsIndex, threads: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.uint32]:
    """
    Return, for each base label, the lower label that it joins and the merge's number.
    """
def compute_neighbor_distances(image: numpy.ndarray, data_range: typing.SupportsFloat | typing.SupportsIndex, distance: DistanceOptions, mask: typing.Annotated[numpy.typing.ArrayLike, numpy.bool_] | None, connectivity: typing.SupportsInt | typing.SupportsIndex, reduction: Reduction, threads: typing.SupportsInt | typing.SupportsIndex, *, progress: typing.Any) -> numpy.typing.NDArray[numpy.float32]:
    ...
def compute_region_geometry(labels: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], n_regions: typing.SupportsInt | typing.SupportsIndex, threads: typing.SupportsInt | typing.SupportsIndex) -> numpy.ndarray:
    ...
@typing.overload
def compute_region_sums(labels: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], n_regions: typing.SupportsInt | typing.SupportsIndex, values: numpy.typing.NDArray[numpy.uint8], threads: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.float64]:
    """
    Sum the rows of `values` for each label.
    """
@typing.overload
def compute_region_sums(labels: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], n_regions: typing.SupportsInt | typing.SupportsIndex, values: numpy.typing.NDArray[numpy.uint16], threads: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.float64]:
    """
    Sum the rows of `values` for each label.
    """
@typing.overload
def compute_region_sums(labels: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], n_regions: typing.SupportsInt | typing.SupportsIndex, values: numpy.typing.NDArray[numpy.float32], threads: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.float64]:
    """
    Sum the rows of `values` for each label.
    """
@typing.overload
def compute_region_sums(labels: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], n_regions: typing.SupportsInt | typing.SupportsIndex, values: numpy.typing.NDArray[numpy.float64], threads: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.float64]:
    """
    Sum the rows of `values` for each label.
    """
def compute_saliency(base: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], merges: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], n_regions: typing.SupportsInt | typing.SupportsIndex, heights: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], threads: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.float64]:
    """
    `heights` has an entry for no merge, then one for each merge.
    """
def compute_shapes(runs: typing.Annotated[numpy.typing.ArrayLike, numpy.int32], offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64], shape: typing.Annotated[collections.abc.Sequence[typing.SupportsInt | typing.SupportsIndex], "FixedSize(3)"], threads: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.void]:
    ...
def correct_tree(base: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], merges: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], sums: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], *, level_step: typing.SupportsInt | typing.SupportsIndex, spacing: typing.Annotated[collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex], "FixedSize(3)"], connectivity: typing.SupportsInt | typing.SupportsIndex, must_links: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], cannot_links: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], n_sets: typing.SupportsInt | typing.SupportsIndex, threads: typing.SupportsInt | typing.SupportsIndex, progress: typing.Any, image: numpy.ndarray | None = None, data_range: typing.SupportsFloat | typing.SupportsIndex = 1.0) -> CorrectedTree | Contradiction | NoPath | None:
    """
    Solve a correction::Problem. Return None if that requires `image`.
    """
def count_contour_steps(runs: typing.Annotated[numpy.typing.ArrayLike, numpy.int32], offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64], shape: typing.Annotated[collections.abc.Sequence[typing.SupportsInt | typing.SupportsIndex], "FixedSize(3)"], threads: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.float64]:
    """
    Return each object's steps along y, along x and along a diagonal.
    """
def count_intercepts(runs: typing.Annotated[numpy.typing.ArrayLike, numpy.int32], offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64], shape: typing.Annotated[collections.abc.Sequence[typing.SupportsInt | typing.SupportsIndex], "FixedSize(3)"], directions: typing.Annotated[numpy.typing.ArrayLike, numpy.int32], threads: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.int64]:
    ...
def estimate_phase_statistics(igram: numpy.ndarray, *, coherence: typing.Annotated[numpy.typing.ArrayLike, numpy.float32] | None, weights: typing.Annotated[numpy.typing.ArrayLike, numpy.float32] | None, mask: typing.Annotated[numpy.typing.ArrayLike, numpy.bool_] | None, threads: typing.SupportsInt | typing.SupportsIndex) -> PhaseStatistics:
    ...
def find_nearby_pairs(edges: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], is_selected: typing.Annotated[numpy.typing.ArrayLike, numpy.bool_], *, max_distance: typing.SupportsInt | typing.SupportsIndex, threads: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.uint32]:
    ...
@typing.overload
def find_runs(labels: numpy.typing.NDArray[numpy.uint8], threads: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.int32]:
    """
    Return a row (z, y, begin, end) for each run of equal nonzero labels.
    """
@typing.overload
def find_runs(labels: numpy.typing.NDArray[numpy.uint16], threads: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.int32]:
    """
    Return a row (z, y, begin, end) for each run of equal nonzero labels.
    """
@typing.overload
def find_runs(labels: numpy.typing.NDArray[numpy.uint32], threads: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.int32]:
    """
    Return a row (z, y, begin, end) for each run of equal nonzero labels.
    """
@typing.overload
def find_runs(labels: numpy.typing.NDArray[numpy.uint64], threads: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.int32]:
    """
    Return a row (z, y, begin, end) for each run of equal nonzero labels.
    """
def find_superpixels(image: numpy.ndarray, *, data_range: typing.SupportsFloat | typing.SupportsIndex, axes: typing.Annotated[numpy.typing.ArrayLike, numpy.float32] | None, value_range: typing.Annotated[collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex], "FixedSize(2)"], limits: typing.Annotated[numpy.typing.ArrayLike, numpy.float32], mask: typing.Annotated[numpy.typing.ArrayLike, numpy.bool_] | None, spacing: typing.Annotated[collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex], "FixedSize(3)"], connectivity: typing.SupportsInt | typing.SupportsIndex, regions: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32] | None, boundaries: typing.Annotated[numpy.typing.ArrayLike, numpy.float32] | None, blur: typing.SupportsFloat | typing.SupportsIndex, noise: typing.SupportsFloat | typing.SupportsIndex, despeckle: bool, target_area: typing.SupportsFloat | typing.SupportsIndex, codebook: typing.Annotated[numpy.typing.ArrayLike, numpy.float32] | None, threads: typing.SupportsInt | typing.SupportsIndex, progress: typing.Any) -> Superpixels:
    ...
def group_must_links(edges: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], costs: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], *, n_nodes: typing.SupportsInt | typing.SupportsIndex, first_lifted: typing.SupportsInt | typing.SupportsIndex, connect_lifted: bool, progress: typing.Any) -> tuple[numpy.typing.NDArray[numpy.uint32], list[int]]:
    ...
def grow_regions(image: numpy.ndarray, data_range: typing.SupportsFloat | typing.SupportsIndex, distance: DistanceOptions, *, white_fraction: typing.SupportsFloat | typing.SupportsIndex, mask: typing.Annotated[numpy.typing.ArrayLike, numpy.bool_] | None, seeds: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32] | None, seed_count: typing.SupportsInt | typing.SupportsIndex, options: GrowthOptions, threads: typing.SupportsInt | typing.SupportsIndex, progress: typing.Any) -> ColorClasses:
    """
    If `seeds` is None, regions grow from brightness peaks.
    """
def impose_labels(base: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], merges: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], sums: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], *, level_step: typing.SupportsInt | typing.SupportsIndex, spacing: typing.Annotated[collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex], "FixedSize(3)"], connectivity: typing.SupportsInt | typing.SupportsIndex, labels: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], threads: typing.SupportsInt | typing.SupportsIndex, progress: typing.Any) -> CorrectedTree:
    """
    Return the tree whose level at `level_step` is the partition `labels`.
    """
def list_distances() -> list[DistanceSpec]:
    ...
def make_bridge_edges(nodes: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], endpoints: numpy.typing.NDArray[numpy.void], lengths: typing.Annotated[numpy.typing.ArrayLike, numpy.float32], phase_drops: typing.Annotated[numpy.typing.ArrayLike, numpy.float32], ndim: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.void]:
    """
    Return one edge across each gap between two blocks.
    """
def match_labels(old_labels: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], regions: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], sizes: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], n_regions: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.uint32]:
    """
    Return the old label that each region inherits by overlap, or 0.
    """
def merge_superpixels(endpoints: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], edges: typing.Annotated[numpy.typing.ArrayLike, numpy.float32], features: numpy.typing.NDArray[numpy.void], histograms: typing.Annotated[numpy.typing.ArrayLike, numpy.float32], *, dimensions: typing.SupportsInt | typing.SupportsIndex, exponents: Exponents, min_size: typing.SupportsFloat | typing.SupportsIndex, threshold: typing.SupportsFloat | typing.SupportsIndex, noise: typing.SupportsFloat | typing.SupportsIndex, threads: typing.SupportsInt | typing.SupportsIndex, progress: typing.Any) -> tuple[numpy.typing.NDArray[numpy.void], int]:
    """
    Return the merges, and how many of them give the result.
    """
def pool_edges(endpoints: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], edges: typing.Annotated[numpy.typing.ArrayLike, numpy.float32], n_nodes: typing.SupportsInt | typing.SupportsIndex, threads: typing.SupportsInt | typing.SupportsIndex) -> EdgeList:
    """
    Sum parallel edges, and drop self-loops.
    """
def refine_contours(image: numpy.ndarray, *, data_range: typing.SupportsFloat | typing.SupportsIndex, axes: typing.Annotated[numpy.typing.ArrayLike, numpy.float32] | None, value_range: typing.Annotated[collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex], "FixedSize(2)"], limits: typing.Annotated[numpy.typing.ArrayLike, numpy.float32], connectivity: typing.SupportsInt | typing.SupportsIndex, base: numpy.typing.NDArray[numpy.uint32], features: numpy.typing.NDArray[numpy.void], region_lookup: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], noise: typing.SupportsFloat | typing.SupportsIndex, min_step: typing.SupportsFloat | typing.SupportsIndex, min_size: typing.SupportsFloat | typing.SupportsIndex, threads: typing.SupportsInt | typing.SupportsIndex, progress: typing.Any) -> numpy.typing.NDArray[numpy.uint32]:
    """
    Refine and renumber `base` in place, and return the new label for each old label.
    """
def sample_gibbs_chain(edges: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], costs: typing.Annotated[numpy.typing.ArrayLike, numpy.float32], *, n_nodes: typing.SupportsInt | typing.SupportsIndex, n_labels: typing.SupportsInt | typing.SupportsIndex, temperature: typing.SupportsFloat | typing.SupportsIndex, n_sweeps: typing.SupportsInt | typing.SupportsIndex, seed: typing.SupportsInt | typing.SupportsIndex, metropolis: bool = False) -> numpy.typing.NDArray[numpy.uint32]:
    ...
def segment_affinities(affinities: numpy.ndarray, offsets: collections.abc.Sequence[typing.Annotated[collections.abc.Sequence[typing.SupportsInt | typing.SupportsIndex], "FixedSize(3)"]], *, mask: typing.Annotated[numpy.typing.ArrayLike, numpy.bool_] | None, seeds: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32] | None, min_size: typing.SupportsInt | typing.SupportsIndex | None, spacing: typing.Annotated[collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex], "FixedSize(3)"], threads: typing.SupportsInt | typing.SupportsIndex, progress: typing.Any) -> tuple[Tree, numpy.typing.NDArray[numpy.uint32], int]:
    ...
def segment_graph(endpoints: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], edges: typing.Annotated[numpy.typing.ArrayLike, numpy.float32], sizes: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], *, internal_dissimilarity: typing.SupportsFloat | typing.SupportsIndex, options: SegmentOptions, threads: typing.SupportsInt | typing.SupportsIndex, progress: typing.Any) -> Tree:
    ...
def segment_image(image: numpy.ndarray, *, data_range: typing.SupportsFloat | typing.SupportsIndex, distance: DistanceOptions, mask: typing.Annotated[numpy.typing.ArrayLike, numpy.bool_] | None, spacing: typing.Annotated[collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex], "FixedSize(3)"], connectivity: typing.SupportsInt | typing.SupportsIndex, regions: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32] | None, boundaries: typing.Annotated[numpy.typing.ArrayLike, numpy.float32] | None, beta_map: typing.Annotated[numpy.typing.ArrayLike, numpy.float32] | None, options: SegmentOptions, threads: typing.SupportsInt | typing.SupportsIndex, progress: typing.Any) -> Tree:
    """
    Segment a (z, y, x, channel) image. Betas apply to `image / data_range`.
    """
def solve_block_graph(adjacency: numpy.typing.NDArray[numpy.void], bridges: numpy.typing.NDArray[numpy.void], magnitude: numpy.typing.NDArray[numpy.void], *, is_residue_free: bool, threads: typing.SupportsInt | typing.SupportsIndex, progress: typing.Any) -> BlockGraphSolution:
    ...
def solve_multicut(edges: typing.Annotated[numpy.typing.ArrayLike, numpy.uint32], costs: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], *, n_nodes: typing.SupportsInt | typing.SupportsIndex, first_lifted: typing.SupportsInt | typing.SupportsIndex = 4294967295, thorough: bool, seed: typing.SupportsInt | typing.SupportsIndex, threads: typing.SupportsInt | typing.SupportsIndex, progress: typing.Any) -> tuple[numpy.typing.NDArray[numpy.uint32], float]:
    ...
def trace_outlines(runs: typing.Annotated[numpy.typing.ArrayLike, numpy.int32], offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64], shape: typing.Annotated[collections.abc.Sequence[typing.SupportsInt | typing.SupportsIndex], "FixedSize(3)"], threads: typing.SupportsInt | typing.SupportsIndex) -> tuple[numpy.typing.NDArray[numpy.int64], numpy.typing.NDArray[numpy.int32]]:
    """
    Return rings (object, z, is_hole, vertex_count) and vertices (x, y).
    """
def unwrap(igram: numpy.ndarray, *, coherence: typing.Annotated[numpy.typing.ArrayLike, numpy.float32] | None, nlooks: typing.SupportsFloat | typing.SupportsIndex | None, weights: typing.Annotated[numpy.typing.ArrayLike, numpy.float32] | None, mask: typing.Annotated[numpy.typing.ArrayLike, numpy.bool_] | None, potts: PottsUnwrapOptions | None, threads: typing.SupportsInt | typing.SupportsIndex, progress: typing.Any) -> UnwrappedArrays:
    """
    Unwrap (z, y, x) phase, by the default method if `potts` is None.
    """
def unwrap_block(igram: numpy.ndarray, *, coherence: typing.Annotated[numpy.typing.ArrayLike, numpy.float32] | None, nlooks: typing.SupportsFloat | typing.SupportsIndex, weights: typing.Annotated[numpy.typing.ArrayLike, numpy.float32] | None, weight_threshold: typing.SupportsFloat | typing.SupportsIndex, mask: typing.Annotated[numpy.typing.ArrayLike, numpy.bool_] | None, core_mask: typing.Annotated[numpy.typing.ArrayLike, numpy.bool_], n_regions: typing.SupportsInt | typing.SupportsIndex) -> UnwrappedBlock:
    ...
MIN_CONFIDENCE: float = 0.5
UNLABELED_CONFIDENCE_FACTOR: float = 0.4950000047683716
