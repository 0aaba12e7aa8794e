"""The arguments that the readers and writers of every format receive."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from napari_sna._utils.arrays import is_lazy
from napari_sna.io.metadata import NO_METADATA, Metadata
from napari_sna.io.raster import Raster
from napari_sna.io.windows import Lazy
from napari_sna.measurements.outlines import Outline

_SIGNATURE_BYTES = 32

# What the caller expects in a file. It decides, for example, whether a palette is applied.
type Content = Literal["image", "mask", "labels", "probabilities", "values"]


@dataclass(frozen=True)
class ReadRequest:
    """A file to read, and the options of `read_image` or `read_raster`."""

    path: Path  # The file or Zarr directory that holds the values.
    signature: bytes  # Its first bytes; empty for a directory.
    lazy: Lazy = False
    series: int | None = None
    sidecar: Path | None = None  # Set if the caller opened a header file instead of `path`.
    width: int | None = None
    dtype: DTypeLike | None = None
    par: Path | None = None
    like: Raster | None = None
    content: Content = "values"


@dataclass(frozen=True)
class WriteRequest:
    """The description of an array to write. Each format stores the metadata that it supports."""

    file_name: str  # The final name. A writer's output has a temporary name.
    frames: bool = False  # Whether axis 0 is the frame axis.
    metadata: Metadata = NO_METADATA  # For the spatial axes of the array.


@dataclass(frozen=True)
class OutlineRequest:
    """The options of `write_outlines`. Each format stores those that it supports."""

    object_type: str
    get_measurements: Callable[[Outline], dict[str, float]] | None


def read_signature(path: Path) -> bytes:
    """Return the first bytes of a file, which identify its format."""
    with path.open("rb") as file:
        return file.read(_SIGNATURE_BYTES)


def downcast_labels(labels: NDArray[Any]) -> NDArray[Any]:
    """Cast to the smallest sufficient dtype of at least 16 bits. A lazy array is unchanged."""
    if is_lazy(labels):
        return labels
    return labels.astype(np.promote_types(np.min_scalar_type(labels.max()), np.uint16), copy=False)
