"""Region properties: size, centroid, bounding box and mean intensity."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna import _core
from napari_sna.inputs.image import EngineValues, Image

Table = dict[str, NDArray[Any]]
# A record for each region: its "size", and along (z, y, x) its "position_sum", "begin" and "end".
Geometry = NDArray[np.void]


@dataclass(frozen=True)
class ChannelSums:
    """The sum of each channel in each base region, which gives the means at every level."""

    sums: NDArray[np.float64]  # (base region, channel), of (value - offset) / scale
    offset: float | list[float]  # one for all channels, or one for each
    scale: float
    channel_axis: int | None
    dtype: str  # of the image

    @classmethod
    def measure(
        cls,
        base: NDArray[np.uint32],
        n_regions: int,
        image: Image,
        pixels: EngineValues,
        threads: int,
    ) -> ChannelSums:
        rows = pixels.values.reshape(-1, image.n_channels)
        sums = _core.compute_region_sums(base, n_regions, rows, threads)
        return cls(sums, pixels.offset, pixels.scale, image.channel_axis, image.values.dtype.name)

    def compute_means(
        self, lookup: NDArray[np.uint32], sizes: NDArray[np.int64], threads: int
    ) -> NDArray[np.float64]:
        """Return (region, channel) means, where `lookup` maps base labels to regions."""
        if len(sizes) == 0:
            return self.sums.copy()
        means = (
            _core.compute_region_sums(lookup[1:], len(sizes), self.sums, threads) / sizes[:, None]
        )
        return means * self.scale + self.offset

    def to_colors(self, means: NDArray[np.float64]) -> NDArray[Any]:
        """Return `means` in the image's dtype, after a row of zeros for label 0."""
        colors = np.zeros((len(means) + 1, means.shape[1]), self.dtype)
        if colors.dtype.kind != "f":
            limits = np.iinfo(colors.dtype)
            # As a float, the largest 64-bit integer rounds up to a value that is out of range.
            maximum = math.nextafter(limits.max + 1, 0)
            means = np.clip(np.rint(np.nan_to_num(means)), limits.min, maximum)
        colors[1:] = means
        return colors

    def to_columns(self, means: NDArray[np.float64]) -> Table:
        """Return `means` with the column names of scikit-image's `regionprops_table`."""
        suffixes = None if self.channel_axis is None else range(means.shape[1])
        return make_channel_columns("intensity_mean", means, suffixes)


def make_channel_columns(
    name: str, values: NDArray[np.float64], suffixes: Sequence[object] | None
) -> Table:
    """Split (region, channel) `values` into columns. `suffixes` is None for a grayscale image."""
    if suffixes is None:
        return {name: values[:, 0]}
    return {f"{name}-{suffix}": column for suffix, column in zip(suffixes, values.T, strict=True)}


def concatenate_frames(tables: Sequence[Table]) -> Table:
    """Concatenate per-frame tables. The columns of a channel that a frame lacks are NaN."""
    row_counts = [len(table["label"]) for table in tables]
    columns = {"frame": np.repeat(np.arange(len(tables)), row_counts)}
    for name in max(tables, key=len):
        parts = [table.get(name, np.full(len(table["label"]), np.nan)) for table in tables]
        columns[name] = np.concatenate(parts)
    return columns


def merge_geometry(parts: Geometry, regions: NDArray[np.uint32], n_regions: int) -> Geometry:
    """Return the geometry of unions of `parts`. `regions` has each part's 0-based region."""
    merged = np.zeros(n_regions, parts.dtype)
    merged["begin"] = np.iinfo(np.int64).max
    np.add.at(merged["size"], regions, parts["size"])
    for name, ufunc in (("position_sum", np.add), ("begin", np.minimum), ("end", np.maximum)):
        for axis in range(3):  # ufunc.at is much faster on one column at a time.
            ufunc.at(merged[name][:, axis], regions, parts[name][:, axis])
    return merged


def make_geometry_table(geometry: Geometry, spacing: tuple[float, ...]) -> Table:
    """Return the columns for label, size, area, centroid and bounding box."""
    sizes, axes = geometry["size"].copy(), slice(-len(spacing), None)
    table: Table = {
        "label": np.arange(1, len(sizes) + 1),
        "num_pixels": sizes,
        "area": sizes * math.prod(spacing),
    }
    for axis, position_sum in enumerate(geometry["position_sum"].T[axes]):
        table[f"centroid-{axis}"] = position_sum / sizes * spacing[axis]
    for index, bound in enumerate([*geometry["begin"].T[axes], *geometry["end"].T[axes]]):
        table[f"bbox-{index}"] = bound.copy()
    return table
