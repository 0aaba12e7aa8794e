"""The base class of `ImageFile` and `Raster`: an array, the roles of its axes and its metadata."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from napari_sna._utils.validation import validate_integer
from napari_sna.io.metadata import Georeference, Metadata

# For each axis of the file, its axis in the array, or None if the reader has removed it.
type FileAxes = tuple[int | None, ...]


class ArrayFile:
    """An array that a reader returns."""

    data: NDArray[Any]
    frame_axis: int | None
    metadata: Metadata
    file_axes: FileAxes | None  # None if the array has the axes of the file.

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """The pixel size along each spatial axis, in `unit`."""
        return self.metadata.spacing

    @property
    def unit(self) -> str | None:
        """The unit of `spacing`."""
        return self.metadata.unit

    @property
    def georeference(self) -> Georeference | None:
        """The relation of the last two spatial axes to map coordinates."""
        return self.metadata.georeference

    def translate_axis(self, axis: int, name: str = "axis") -> int | None:
        """Return the axis of `data` for an axis of the file, as tifffile or zarr number them.

        Return None if the reader has removed that axis, as it does for an axis of length 1.
        `name` is the parameter that an error message refers to.
        """
        axis, axes = validate_integer(name, axis), self.file_axes or tuple(range(self.data.ndim))
        if not -len(axes) <= axis < len(axes):
            raise ValueError(f"{name} is {axis}, but the file has {len(axes)} axes")
        return axes[axis]

    def _list_spatial_axes(self, other_axes: Sequence[int | None]) -> list[int]:
        return [axis for axis in range(self.data.ndim) if axis not in other_axes]

    def _adapt_metadata(
        self,
        old_axes: Sequence[int | None],
        new_axes: Sequence[int | None],
        order: Sequence[int] = (),
    ) -> Metadata:
        """Return the metadata after a change of (frame axis, channel axis), both nonnegative.

        `order` is the new order of the spatial axes, if the array is transposed.
        """
        old, new = (
            self._list_spatial_axes(old_axes),
            list(order) or self._list_spatial_axes(new_axes),
        )
        metadata = self.metadata
        if new != old:
            indices = [old.index(axis) if axis in old else None for axis in new]
            metadata = metadata.fit_axes(len(old)).select_axes(indices)
        if new[-2:] != old[-2:]:
            metadata = replace(metadata, georeference=None)
        if new_axes[0] != old_axes[0]:
            metadata = replace(metadata, time_step=None, start_time=None, time_unit=None)
        return metadata if new_axes[1] == old_axes[1] else replace(metadata, channel_names=None)

    def _set_fields(self, **fields: Any) -> None:
        """Initialize the fields of a frozen subclass."""
        vars(self).update(fields)
