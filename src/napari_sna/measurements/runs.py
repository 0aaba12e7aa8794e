"""Run-length encoding of a label image, which is read one block at a time."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from napari_sna import _core
from napari_sna._utils.arrays import load_array
from napari_sna._utils.errors import Option, OptionValueError
from napari_sna.inputs.image import to_volume_shape

type Box = tuple[slice, ...]

# Blocks bound the memory for lazy arrays and dtype conversions. Smaller ones split more objects.
_BLOCK_PIXELS = 2**23


@dataclass(frozen=True)
class ObjectRuns:
    """The pixels of objects. Object i has the label ``labels[i]``, and labels ascend."""

    labels: NDArray[Any]
    runs: NDArray[np.int32]  # rows of (z, y, begin, end), in raster order for each object
    offsets: NDArray[np.int64]  # Object i has ``runs[offsets[i] : offsets[i + 1]]``.

    @classmethod
    def from_block(cls, block: Any, threads: int) -> Self:
        """Encode the positive labels of `block`, which is loaded."""
        volume = _load_labels(block)
        runs = _core.find_runs(volume.view(f"u{volume.itemsize}"), threads)
        labels = volume[runs[:, 0], runs[:, 1], runs[:, 2]]
        order = np.argsort(labels, kind="stable")[np.count_nonzero(labels < 0) :]
        return cls._group_runs(labels[order], runs.take(order, axis=0))

    @classmethod
    def join(cls, parts: Sequence[Self], boxes: Sequence[Box]) -> Self:
        """Combine the encodings of the blocks at `boxes`, which are in raster order."""
        if len(parts) == 1:
            return parts[0]
        labels = np.concatenate([np.repeat(part.labels, np.diff(part.offsets)) for part in parts])
        runs = np.concatenate(
            [part.runs + _get_origin(box) for part, box in zip(parts, boxes, strict=True)]
        )
        order = np.lexsort((runs[:, 1], runs[:, 0], labels))
        labels, runs = labels[order], runs.take(order, axis=0)
        is_first = np.ones(len(runs), bool)  # False if a run continues one in the previous block.
        is_first[1:] = (runs[1:, :3] != runs[:-1, [0, 1, 3]]).any(axis=1)
        is_first[1:] |= labels[1:] != labels[:-1]
        joined = runs[is_first]
        joined[:, 3] = runs[np.roll(is_first, -1), 3]
        return cls._group_runs(labels[is_first], joined)

    @classmethod
    def _group_runs(cls, labels: NDArray[Any], runs: NDArray[np.int32]) -> Self:
        starts = np.flatnonzero(np.concatenate([labels[:1] > 0, labels[1:] != labels[:-1]]))
        return cls(labels[starts], runs, np.append(starts, len(runs)))


def encode_labels(labels: Any, threads: int) -> ObjectRuns:
    """Encode an array that has passed `check_label_shape`. It may be lazy."""
    boxes = list(iter_boxes(labels.shape, get_chunk_shape(labels)))
    return ObjectRuns.join([ObjectRuns.from_block(labels[box], threads) for box in boxes], boxes)


def check_label_shape(shape: tuple[int, ...], frame_option: Option) -> None:
    """Raise ValueError unless one frame of labels with this `shape` is an image or a volume."""
    if 0 in shape:
        raise ValueError(f"labels is empty: it has shape {shape}")
    if len(shape) not in (2, 3):
        hint = t"; for a time series, pass {frame_option}" if len(shape) == 4 else ""
        raise OptionValueError(t"labels must have 2 or 3 spatial axes, got shape {shape}{hint}")


def get_chunk_shape(array: Any) -> tuple[int, ...]:
    """Return the shape of the chunks of a Dask, Zarr or HDF5 array, or ones if it has none."""
    chunks = getattr(array, "chunks", None) or (1,) * len(array.shape)
    return tuple(max(size) if isinstance(size, tuple) else size for size in chunks)


def iter_boxes(shape: Sequence[int], chunk_shape: Sequence[int]) -> Iterator[Box]:
    """Yield blocks of whole chunks in raster order, with rows that are as long as possible."""
    block_shape = list(chunk_shape)
    for axis in reversed(range(len(shape))):
        chunk_count = max(_BLOCK_PIXELS // math.prod(block_shape), 1)
        block_shape[axis] = min(block_shape[axis] * chunk_count, shape[axis])
    return itertools.product(
        *(
            [slice(start, min(start + step, size)) for start in range(0, size, step)]
            for size, step in zip(shape, block_shape, strict=True)
        )
    )


def _get_origin(box: Box) -> NDArray[np.int32]:
    z, y, x = [0] * (3 - len(box)) + [side.start for side in box]
    return np.array([z, y, x, x], np.int32)


def _load_labels(block: Any) -> NDArray[Any]:
    """Return `block` as a contiguous (z, y, x) array of integers, with 0 where masked or NaN."""
    labels = np.ma.filled(load_array(block), 0)
    if labels.dtype.kind == "f":  # ImageJ stores more than 65,535 labels as floats.
        values = np.where(np.isnan(labels), 0, labels)
        with np.errstate(invalid="ignore"):
            labels = values.astype(np.int64)
        if (is_invalid := labels != values).any():
            raise ValueError(f"labels must be integers, got the value {values[is_invalid][0]}")
    if labels.dtype.kind not in "iu":
        hint = ": label the mask's connected components first" if labels.dtype == bool else ""
        raise TypeError(f"labels must be integers, got {labels.dtype}{hint}")
    labels = np.require(labels, labels.dtype.newbyteorder("="), ["C", "A"])
    return labels.reshape(to_volume_shape(labels.shape))
