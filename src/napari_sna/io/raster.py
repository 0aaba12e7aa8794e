"""Raster data types, and the checks that the format readers share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from types import EllipsisType
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from napari_sna._utils.errors import add_context
from napari_sna.io.array_file import ArrayFile, FileAxes
from napari_sna.io.metadata import NO_METADATA, Georeference, Metadata

# Headers round no-data values above this magnitude, such as -3.40282e+38, to a few digits.
_ROUNDED_NODATA_THRESHOLD = 1e30


@dataclass(frozen=True, eq=False, init=False)
class Raster(ArrayFile):
    """Values in physical units, with NaN for no data: ``sna.unwrap(raster.data)``.

    The arguments `georeference`, `spacing`, `unit` and `nifti_header` override those of `metadata`.
    """

    data: NDArray[Any]
    frame_axis: int | None = None
    amplitude: NDArray[Any] | None = None  # Set if the file has amplitude and phase bands.
    files: tuple[Path, ...] = ()  # The files that the values were read from.
    byte_order: str = "<"  # The default for headerless files that are read `like` this one.
    metadata: Metadata = NO_METADATA
    file_axes: FileAxes | None = None

    def __init__(
        self,
        data: NDArray[Any],
        georeference: Georeference | EllipsisType | None = ...,
        frame_axis: int | None = None,
        spacing: Sequence[float] | EllipsisType | None = ...,
        unit: str | EllipsisType | None = ...,
        nifti_header: Any = ...,
        amplitude: NDArray[Any] | None = None,
        files: tuple[Path, ...] = (),
        byte_order: str = "<",
        *,
        metadata: Metadata = NO_METADATA,
        file_axes: FileAxes | None = None,
    ) -> None:
        metadata = metadata.override(
            georeference=georeference, spacing=spacing, unit=unit, nifti_header=nifti_header
        )
        self._set_fields(data=data, frame_axis=frame_axis, metadata=metadata, file_axes=file_axes)
        self._set_fields(amplitude=amplitude, files=files, byte_order=byte_order)

    @property
    def nifti_header(self) -> Any:
        """The header of a NIfTI file, or None."""
        return self.metadata.nifti_header

    def reassign_axes(self, *, frame_axis: int | None) -> Self:
        """Return the raster with another frame axis, numbered as in the file, and its metadata."""
        axis = None if frame_axis is None else self.translate_axis(frame_axis, "frame_axis")
        metadata = self._adapt_metadata((self.frame_axis, None), (axis, None))
        return replace(self, frame_axis=axis, metadata=metadata)


@dataclass(frozen=True)
class EncodedRaster:
    """The stored values of a raster, and the metadata that converts them to physical units."""

    raster: Raster
    scale: float = 1.0
    offset: float = 0.0
    nodata: float | None = None
    valid_mask: NDArray[Any] | None = None
    value_unit: str = ""
    format_name: str = ""  # A GDAL driver name, "GAMMA" or "NIfTI"; empty for a plain array.


@dataclass(frozen=True)
class Band:
    """A band or dataset of a file, which is loaded only if it is selected."""

    load: Callable[[], EncodedRaster]
    name: str = ""


@contextmanager
def wrap_read_errors(path: Path) -> Iterator[None]:
    """Add `path` to error messages, and convert each decoder's exception types to ValueError."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        prefix = f"cannot read {path}: "
        context = "" if str(error).startswith(prefix) else prefix  # Lazy reads nest this context.
        if isinstance(error, ModuleNotFoundError):
            raise ModuleNotFoundError(f"{context}{error}", name=error.name) from error
        raise add_context(context, error) from error


def is_nodata(data: Any, nodata: float) -> Any:
    """Return the mask of elements that equal `nodata`. Like GDAL, compare the real part."""
    if abs(nodata) > _ROUNDED_NODATA_THRESHOLD:
        limit = np.float64(0.9999 * nodata)
        return data.real <= limit if nodata < 0 else data.real >= limit
    return (data.real if nodata else data) == nodata


def check_file_size(path: Path, min_bytes: int) -> None:
    """Raise if the file is shorter than its header requires. A decoder might pad it silently."""
    if (size := path.stat().st_size) < min_bytes:
        raise ValueError(f"the file is truncated: expected {min_bytes:,} bytes, got {size:,}")
