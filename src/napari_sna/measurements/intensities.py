"""The columns that describe the pixel values of objects."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna import _core
from napari_sna._utils.arrays import load_array
from napari_sna.measurements.regions import Table, make_channel_columns
from napari_sna.measurements.runs import ObjectRuns

# An (object, channel) array of records: "count", "sum", "squared_deviation", "min" and "max".
Intensities = NDArray[np.void]

_ENGINE_DTYPES = (np.uint8, np.uint16, np.float32, np.float64)


def measure_block(
    objects: ObjectRuns, block: Any, channel_axis: int | None, alpha: bool, threads: int
) -> Intensities:
    """Load `block` of the image, and measure the pixels of `objects` that are not missing."""
    values = load_array(block)
    if values.dtype.kind not in "biuf":
        raise TypeError(f"image must hold real numbers, got {values.dtype}")
    values = values[..., None] if channel_axis is None else np.moveaxis(values, channel_axis, -1)
    is_missing = np.ma.getmask(values)
    if alpha:
        is_transparent = ~np.ma.filled(values[..., -1:] > 0, False)
        values = values[..., :-1]
        is_missing = np.ma.getmask(values) | is_transparent
    dtype = next((d for d in _ENGINE_DTYPES if np.can_cast(values.dtype, d)), np.float64)
    values = np.require(np.asarray(values), dtype, "A")
    if np.any(is_missing):
        values = np.where(is_missing, np.float32(np.nan), values)
    volume = values[(None,) * (4 - values.ndim)]
    return _core.compute_intensities(objects.runs, objects.offsets, volume, threads)


def merge_intensities(parts: Intensities, labels: NDArray[Any]) -> Intensities:
    """Combine the rows of `parts` that have the same label, in the order of the labels."""
    order = np.argsort(labels, kind="stable")
    _, starts, counts = np.unique(labels[order], return_index=True, return_counts=True)
    parts = parts[order]
    merged = parts[starts]
    for name, ufunc in {"count": np.add, "sum": np.add, "min": np.fmin, "max": np.fmax}.items():
        merged[name] = ufunc.reduceat(parts[name], starts)
    part_means, means = (rows["sum"] / rows["count"].clip(1) for rows in (parts, merged))
    between_parts = parts["count"] * (part_means - np.repeat(means, counts, axis=0)) ** 2
    merged["squared_deviation"] = np.add.reduceat(
        parts["squared_deviation"] + between_parts, starts
    )
    return merged


def make_intensity_table(records: Intensities, channel_names: Sequence[object] | None) -> Table:
    """Return the statistics of each channel. They are NaN for an object without valid pixels."""
    is_valid = records["count"] > 0
    counts = np.where(is_valid, records["count"], np.nan)
    statistics = {
        "intensity_mean": records["sum"] / counts,
        "intensity_sum": records["sum"],
        "intensity_min": records["min"],
        "intensity_max": records["max"],
        "intensity_std": np.sqrt(records["squared_deviation"] / counts),
    }
    table: Table = {}
    for name, values in statistics.items():
        table |= make_channel_columns(name, np.where(is_valid, values, np.nan), channel_names)
    return table
