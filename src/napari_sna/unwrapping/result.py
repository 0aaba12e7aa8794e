"""The result of phase unwrapping."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna._utils.arrays import is_lazy
from napari_sna.hierarchy.api import Hierarchy

# The fields of `Unwrapped` that have one value per pixel.
ARRAY_DTYPES = {"phase": np.float32, "components": np.uint32, "confidence": np.float32}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Unwrapped:
    """The result of `unwrap`. It unpacks and indexes as the tuple ``phase, components``.

    Attributes
    ----------
    phase : ndarray of float32
        The input phase plus integer cycles, in radians. NaN where the input is missing or masked.
    components : ndarray of uint32
        Consistently unwrapped connected components, labeled from 1 by decreasing size. The cycle
        offset between two components is only an estimate. 0 marks unreliable or missing pixels.
    confidence : ndarray of float32
        The confidence, from 0 to 1, that a pixel is on the same cycle as the rest of its component.
    hierarchy : Hierarchy, or a list with one per frame
        The regions, in the order in which they were merged.
    nlooks : float, or a list with one per frame
        The specified or estimated number of looks.
    parameters : dict
        JSON-serializable keyword arguments that reproduce this result from the same arrays.
    """

    phase: NDArray[np.float32]
    components: NDArray[np.uint32]
    confidence: NDArray[np.float32]
    hierarchy: Hierarchy | list[Hierarchy]
    nlooks: float | list[float]
    parameters: dict[str, Any]

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return iter((self.phase, self.components))

    def __len__(self) -> int:
        return 2

    def __getitem__(self, index: int | slice) -> Any:
        return (self.phase, self.components)[index]

    def __repr__(self) -> str:
        if not isinstance(self.components, np.ndarray):
            location = "blocks" if is_lazy(self.components) else "output arrays"
            return f"<Unwrapped of shape {self.phase.shape}, in {location}>"
        fraction = np.count_nonzero(self.components) / self.components.size
        return f"<Unwrapped of shape {self.phase.shape}: {fraction:.1%} of pixels in components>"
