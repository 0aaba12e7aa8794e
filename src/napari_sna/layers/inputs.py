"""The link from a result to its input, which also works after both were saved and reopened."""

import zlib
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from napari.layers import Image, Layer

from napari_sna.layers.source import Source

_CHECKSUM_SAMPLE_COUNT = 4096


@dataclass(frozen=True)
class InputReference:
    """Identifies the pixels that a result was computed from. Its fields are JSON-serializable."""

    name: str
    shape: list[int]
    checksum: int | None  # Of a sample of the values. None for a lazy array.
    selection: dict[str, Any]  # The keyword arguments of `Source`.

    @classmethod
    def from_source(cls, source: Source) -> Self:
        layer, selection = source.layer, source.selection
        selection.pop("blockwise", None)
        selection = {name: np.asarray(value).tolist() for name, value in selection.items()}
        return cls(layer.name, _get_shape(layer), _compute_checksum(layer), selection)

    @property
    def frame_range(self) -> tuple[int, int] | None:
        """The first frame of the result, and the number of frames of the input, if it has any."""
        if (axis := self.selection["frame_axis"]) is None:
            return None
        return self.selection.get("frames", [0])[0], self.shape[axis]

    def find_source(self, layers: Iterable[Layer], unique_id: Hashable) -> Source | None:
        """Return the layer with `unique_id`, or else an Image layer with the same pixels."""
        candidates = [layer for layer in layers if self._has_shape(layer)]
        candidates.sort(key=lambda layer: (layer.unique_id != unique_id, layer.name != self.name))
        for layer in candidates:
            if layer.unique_id == unique_id or self._has_same_pixels(layer):
                return Source(layer, **self.selection)
        return None

    def _has_shape(self, layer: Layer) -> bool:
        return hasattr(layer.data, "shape") and _get_shape(layer) == self.shape

    def _has_same_pixels(self, layer: Layer) -> bool:
        if not isinstance(layer, Image):
            return False
        checksum = _compute_checksum(layer)
        if checksum is None or self.checksum is None:
            return bool(layer.name == self.name)
        return checksum == self.checksum


def _get_shape(layer: Layer) -> list[int]:
    return list(map(int, layer.data.shape))


def _compute_checksum(layer: Layer) -> int | None:
    if not isinstance(layer.data, np.ndarray):
        return None
    values = np.asarray(layer.data)
    indices = np.linspace(0, values.size - 1, _CHECKSUM_SAMPLE_COUNT, dtype=np.intp)
    return zlib.crc32(values[np.unravel_index(indices, values.shape)].astype("<f8").tobytes())
