"""The result of `segment_objects`."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna._utils.validation import validate_bool, validate_integer
from napari_sna.correction.api import correct
from napari_sna.hierarchy.api import Hierarchy
from napari_sna.measurements.regions import Table


@dataclass(frozen=True, eq=False, repr=False)
class Objects:
    """Objects on a background.

    Attributes
    ----------
    hierarchy : Hierarchy
        Its chosen level is `labels`. Finer levels split objects, and coarser ones merge those that
        touch. `correct` accepts it.
    scores : ndarray of float32
        The mean foreground probability of each object, in [0, 1], in the order of their labels.
    diameter : float
        The typical diameter in pixels along the last axis, as given or estimated.
    """

    hierarchy: Hierarchy
    scores: NDArray[np.float32]
    diameter: float

    @property
    def labels(self) -> NDArray[np.uint32]:
        """A new label image, in which 0 is background and each object is connected."""
        return self.hierarchy.labels

    @property
    def parameters(self) -> dict[str, Any]:
        """The keyword arguments that reproduce this result from the same arrays and model."""
        return self.hierarchy.parameters

    def table(self) -> Table:
        """Return the columns of `Hierarchy.table` and ``score``. `measure_objects` gives more."""
        return {name: column.copy() for name, column in self._table.items()}

    def select(
        self, *, min_size: int = 0, min_score: float = 0.0, exclude_border: bool = False
    ) -> NDArray[np.bool_]:
        """Return which objects pass these filters of `segment_objects`, in the order of labels."""
        table, shape = self._table, self.hierarchy.shape
        is_kept = table["num_pixels"] >= validate_integer("min_size", min_size, minimum=0)
        is_kept &= self.scores >= validate_score(min_score)
        if validate_bool("exclude_border", exclude_border):
            for axis, side in enumerate(shape):
                if side > 1:
                    starts, stops = table[f"bbox-{axis}"], table[f"bbox-{axis + len(shape)}"]
                    is_kept &= (starts > 0) & (stops < side)
        return np.asarray(is_kept)

    def filter(self, is_kept: NDArray[np.bool_]) -> Objects:
        """Return only the objects where `is_kept` is true, as from `select`, with their labels."""
        if (is_kept := np.asarray(is_kept)).shape != (len(self),) or is_kept.dtype != bool:
            raise ValueError(
                f"is_kept must be {len(self)} booleans, got {is_kept.dtype} {is_kept.shape}"
            )
        if is_kept.all():
            return self
        labels = self.labels
        labels[np.isin(labels, self._table["label"][~is_kept])] = 0
        hierarchy = correct(self.hierarchy, labels=labels)
        return replace(self, hierarchy=hierarchy, scores=self.scores[is_kept])

    @cached_property
    def _table(self) -> Table:
        return self.hierarchy.table() | {"score": self.scores}

    def __len__(self) -> int:
        return len(self.scores)

    def __repr__(self) -> str:
        shape = self.hierarchy.shape
        return f"<{len(self):,} objects of diameter {self.diameter:.1f} in shape {shape}>"


def validate_score(min_score: float) -> float:
    """Return `min_score` as a float in [0, 1]."""
    if not isinstance(min_score, Real) or not 0 <= min_score <= 1:
        raise ValueError(f"min_score must be a number from 0 to 1, got {min_score!r}")
    return float(min_score)
