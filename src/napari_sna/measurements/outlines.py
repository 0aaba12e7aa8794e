"""Polygons along the pixel edges of the objects in a label image."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_sna import _core
from napari_sna.inputs.image import to_volume_shape
from napari_sna.measurements.runs import encode_labels

# Rows of (x, y) pixel corners, without a repeat of the first. The image's corner is (0, 0).
type Ring = NDArray[np.int32]


class Outline(NamedTuple):
    """One object in one plane. `z` and `frame` are None if the labels lack that axis."""

    label: int
    z: int | None
    frame: int | None
    polygons: list[list[Ring]]  # For each 4-connected component, its exterior and then its holes.


def trace_outlines(labels: Any, frame: int | None, threads: int) -> Iterator[Outline]:
    """Yield the outlines of one frame of `labels`, sorted by label and z."""
    shape = tuple(labels.shape)
    objects = encode_labels(labels, threads)
    rings, vertices = _core.trace_outlines(
        objects.runs, objects.offsets, to_volume_shape(shape), threads
    )
    start = 0
    for (index, z), rows in itertools.groupby(rings.tolist(), key=lambda row: row[:2]):
        polygons: list[list[Ring]] = []
        for _, _, is_hole, vertex_count in rows:
            if not is_hole:
                polygons.append([])
            polygons[-1].append(vertices[start : start + vertex_count])
            start += vertex_count
        yield Outline(int(objects.labels[index]), z if len(shape) == 3 else None, frame, polygons)
