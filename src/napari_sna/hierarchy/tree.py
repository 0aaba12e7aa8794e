"""The merges and levels of a hierarchy, without its finest label image."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from napari_sna import _core


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Tree:
    """What a model builds above the finest regions. `Hierarchy` documents the fields."""

    merges: NDArray[np.uint32]
    n_regions: NDArray[np.int64]
    heights: NDArray[np.float64]
    energies: NDArray[np.float64]
    site_visits: NDArray[np.int64]
    level: int
    beta: float

    @classmethod
    def from_tree(cls, tree: Tree | _core.Tree, **other_fields: Any) -> Self:
        """Copy the fields of `tree`. `other_fields` replace them, or are those of a subclass."""
        return cls(**{f.name: getattr(tree, f.name) for f in fields(Tree)} | other_fields)
