"""What all models share: their input arrays, and the options resolved for the full image."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_sna import _core
from napari_sna.color.distances import Distance
from napari_sna.hierarchy.tree import Tree
from napari_sna.inputs.image import EngineValues, Image
from napari_sna.segmentation.options import OptimizerOptions


@dataclass(frozen=True)
class SegmentInputs:
    """A validated frame, or a window of one, with its per-pixel maps as (z, y, x)."""

    image: Image
    pixels: EngineValues
    regions: NDArray[np.uint32] | None = None
    boundaries: NDArray[np.float32] | None = None
    beta_map: NDArray[np.float32] | None = None


@dataclass(frozen=True)
class Plan:
    """Everything but the arrays that determines the result. `models.resolve_plan` creates it.

    Dask pickles it and hashes it into store keys, so it holds no thread count or `_core` object.
    """

    model: str  # a key of `models.MODEL_SPECS`
    distance: Distance
    beta_is_distance: bool  # whether beta has the units of `distance`, or is dimensionless
    min_size: int
    optimizer: OptimizerOptions
    connectivity: int
    seed: int

    def get_beta_unit(self, pixels: EngineValues) -> float:
        """Return the square root of the factor from the engine's beta to the caller's."""
        return self.distance.get_unit(pixels) if self.beta_is_distance else 1.0


def compute_region_lookup(
    tree: Tree | _core.Tree, threads: int, extra_regions: int = 0
) -> NDArray[np.uint32]:
    """Return the region of each base label, `extra_regions` merges before `tree.level`."""
    n_base, n_selected = tree.n_regions[[0, tree.level]]
    links = _core.compute_merge_links(tree.merges, n_base, threads)
    return _core.compute_label_map(links, max(n_base - n_selected - extra_regions, 0))
