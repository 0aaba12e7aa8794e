"""Format-independent writing of the outlines of objects."""

import itertools
from collections.abc import Callable, Mapping
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from napari_sna._utils.arrays import get_block_source
from napari_sna._utils.errors import Option
from napari_sna._utils.files import PathLike, open_atomic
from napari_sna._utils.validation import resolve_thread_count, validate_bool, validate_choice
from napari_sna.io.interface import OutlineRequest
from napari_sna.io.registry import list_suffixes, select_format
from napari_sna.measurements.outlines import Outline, trace_outlines
from napari_sna.measurements.runs import check_label_shape

OUTLINE_SUFFIXES = list_suffixes("write_outlines")


def write_outlines(
    path: PathLike,
    labels: ArrayLike,
    *,
    frames: bool = False,
    measurements: Mapping[str, ArrayLike] | None = None,
    object_type: Literal["detection", "annotation"] = "detection",
    threads: int | None = None,
    overwrite: bool = False,
) -> None:
    """Atomically write outlines as GeoJSON for QuPath, or as a ``.zip`` set of ROIs for ImageJ.

    Each object has an outline in each plane that it occupies, named after its label. Outlines
    follow the pixel edges, with holes, and the image's top left corner is (0, 0).

    Parameters
    ----------
    labels : array_like
        A 2-D or 3-D label image, which may be lazy.
    frames : bool
        Whether `labels` has an additional first axis of frames.
    measurements : dict of array_like, optional
        A table with a row for each object, such as that of `measure_objects`. GeoJSON stores its
        numeric columns.
    object_type : {"detection", "annotation"}
        The type of the objects in QuPath. Annotations can be edited, but are slow in thousands.
    """
    writer = select_format(path, "write_outlines").write_outlines
    array, thread_count = get_block_source(labels), resolve_thread_count(threads)
    check_label_shape(tuple(array.shape)[validate_bool("frames", frames) :], Option("frames", True))
    request = OutlineRequest(
        validate_choice("object_type", object_type, ("detection", "annotation")),
        None if measurements is None else _index_measurements(measurements),
    )
    outlines = itertools.chain.from_iterable(
        trace_outlines(array if frame is None else array[frame], frame, thread_count)
        for frame in (range(array.shape[0]) if frames else [None])
    )
    assert writer
    with open_atomic(path, overwrite=overwrite) as file:
        writer(file, outlines, request)


def _index_measurements(table: Mapping[str, ArrayLike]) -> Callable[[Outline], dict[str, float]]:
    """Return a function that looks up the numeric columns of an outline's row."""
    columns = {str(name): np.asarray(column) for name, column in table.items()}
    if "label" not in columns:
        raise ValueError(f"measurements must have the column 'label', got {list(columns)}")
    labels = columns["label"].tolist()
    if any(column.shape != (len(labels),) for column in columns.values()):
        raise ValueError(f"each column of measurements must have {len(labels)} values")
    frames = columns.pop("frame").tolist() if "frame" in columns else [0] * len(labels)
    rows = {key: row for row, key in enumerate(zip(frames, labels, strict=True))}
    if len(rows) < len(labels):
        raise ValueError("measurements has several rows with the same frame and label")
    names = [name for name, column in columns.items() if column.dtype.kind in "biuf"]
    values = np.column_stack([columns[name] for name in names]).astype(float)

    def get_measurements(outline: Outline) -> dict[str, float]:
        if (row := rows.get((outline.frame or 0, outline.label))) is None:
            location = "" if outline.frame is None else f" in frame {outline.frame}"
            raise ValueError(f"measurements has no row for label {outline.label}{location}")
        return dict(zip(names, values[row].tolist(), strict=True))

    return get_measurements
