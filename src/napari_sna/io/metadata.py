"""The metadata record that every reader returns and every writer receives."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from napari_sna._utils.units import get_micrometers, get_seconds, normalize_unit

# Editors and cameras store a screen or print resolution, which says nothing about the subject. In
# inches it may have any value. In other units, these are the defaults, and 1 pixel per centimeter.
_MAX_PRINT_DPI = 1200
_DEFAULT_DPI = (2.54, 72, 96, 100, 120, 144, 150, 180, 200, 240, 300, 350, 600)


@dataclass(frozen=True)
class Georeference:
    """The relation of pixels to map coordinates. Each field is optional."""

    # x = a·column + b·row + c and y = d·column + e·row + f, from the first pixel's outer corner.
    transform: tuple[float, ...] | None = None
    crs: str | None = None  # WKT, or a code such as "EPSG:4326".
    gcps: tuple[tuple[float, ...], ...] = ()  # Control points: (row, column, x, y, z).
    # Rational polynomial coefficients, with the keys and values of GDAL's RPC metadata domain.
    rpcs: Mapping[str, str] | None = field(default=None, hash=False)


@dataclass(frozen=True, kw_only=True)
class Metadata:
    """The calibration and position of an array. A field is None if the file does not specify it.

    `axis_names`, `spacing` and `translation` have one element for each spatial axis, in the order
    of the array. They exclude the frame axis and the channel axis.

    Attributes
    ----------
    axis_names : tuple of str
        None means the last of z, y and x.
    spacing : tuple of float
        The distance between pixel centers, in `unit`.
    unit : str
        A symbol, such as ``"µm"``. A name, such as ``"micrometer"``, is converted to its symbol.
    storage_unit : str
        The file's own unit, if the reader has converted it. Writers convert back to it.
    uncalibrated_axes : tuple of int
        The indices in `spacing` of values that are assumed, because the file calibrates only the
        other axes. Writers do not record them as a calibration.
    translation : tuple of float
        The position of the first pixel's center, in `unit`.
    time_step, start_time : float
        The interval between frames and the time of the first frame, in `time_unit`.
    time_unit : str
        A symbol, such as ``"s"`` or ``"min"``.
    channel_names : tuple of str
        One for each channel.
    georeference : Georeference
        It applies to the last two spatial axes.
    nifti_header : nibabel.Nifti1Header
        The header of a NIfTI input, with its orientation.
    """

    axis_names: tuple[str, ...] | None = None
    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    storage_unit: str | None = None
    uncalibrated_axes: tuple[int, ...] = ()
    translation: tuple[float, ...] | None = None
    time_step: float | None = None
    start_time: float | None = None
    time_unit: str | None = None
    channel_names: tuple[str, ...] | None = None
    georeference: Georeference | None = None
    nifti_header: Any = field(default=None, hash=False)

    def __post_init__(self) -> None:
        element_types = {"spacing": float, "translation": float}
        for name in ("axis_names", "spacing", "translation", "channel_names"):
            if (values := getattr(self, name)) is not None:
                object.__setattr__(self, name, tuple(map(element_types.get(name, str), values)))
        for name in ("unit", "storage_unit", "time_unit"):
            object.__setattr__(self, name, normalize_unit(getattr(self, name)))

    def select_axes(self, indices: Sequence[int | None]) -> Self:
        """Return the record of an array with these spatial axes. None adds an uncalibrated axis."""

        def select[T](values: Sequence[T] | None, default: T) -> tuple[T, ...] | None:
            return tuple(default if i is None else values[i] for i in indices) if values else None

        is_assumed = [index is None or index in self.uncalibrated_axes for index in indices]
        sizes = [size for size in select(self.spacing, math.inf) or () if size < math.inf]
        spacing = select(self.spacing, min(sizes)) if sizes and not all(is_assumed) else None
        translation = select(self.translation, 0.0)
        return replace(
            self,
            axis_names=None if None in indices else select(self.axis_names, ""),
            spacing=spacing,
            unit=self.unit if spacing or translation else None,
            uncalibrated_axes=tuple(i for i, flag in enumerate(is_assumed) if flag and spacing),
            translation=translation,
        )

    def fit_axes(self, spatial_ndim: int) -> Self:
        """Return the record for `spatial_ndim` axes, by dropping or adding leading axes."""
        count = len(self.spacing or self.translation or self.axis_names or ())
        if count in (0, spatial_ndim):
            return self
        return self.select_axes([i if i >= 0 else None for i in range(count - spatial_ndim, count)])

    def override(self, **fields: Any) -> Self:
        """Return a copy with `fields` replaced, except those whose value is ``...``.

        A new `spacing` is complete. The translation is rescaled to stay the same in pixels.
        """
        fields = {name: value for name, value in fields.items() if value is not ...}
        if "spacing" in fields:
            spacing, translation = fields["spacing"], None
            if self.translation and spacing is not None and len(spacing) == len(self.translation):
                sizes = zip(spacing, self.spacing or [1.0] * len(spacing), strict=True)
                pairs = zip(self.translation, sizes, strict=True)
                translation = tuple(offset * (new / old) for offset, (new, old) in pairs)
            fields = {"uncalibrated_axes": (), "translation": translation} | fields
        if "unit" in fields:
            fields = {"storage_unit": None} | fields
        return replace(self, **fields) if fields else self

    def convert_unit(self, unit: str | None) -> Self:
        """Return the record in another unit of length, or unchanged if either unit is unknown."""
        old_size, new_size = get_micrometers(self.unit), get_micrometers(normalize_unit(unit))
        if not old_size or not new_size or old_size == new_size:
            return self
        spacing, translation = (
            values and tuple(_round(value * old_size / new_size) for value in values)
            for values in (self.spacing, self.translation)
        )
        return replace(self, spacing=spacing, translation=translation, unit=unit, storage_unit=None)


NO_METADATA = Metadata()


class AxisCalibration(NamedTuple):
    """What a file records about one axis. `size` and `offset` are both in `unit`."""

    size: float | None = None
    unit: str | None = None
    offset: float | None = None

    def with_offset(self, offset: float, unit: str | None) -> Self:
        """Return the calibration with an offset in `unit`, which is ignored if not convertible."""
        old_unit, new_unit = normalize_unit(unit), normalize_unit(self.unit)
        for get_size in (get_micrometers, get_seconds):
            if (old_size := get_size(old_unit)) and (new_size := get_size(new_unit)):
                return self._replace(offset=offset * old_size / new_size)
        return self._replace(offset=offset if old_unit == new_unit else None)


def calibrate_resolution(resolution: Sequence[float], unit: str) -> dict[str, AxisCalibration]:
    """Return the calibration of X and Y from pixels per `unit`, unless it is only for display."""
    size = get_micrometers(unit) or math.nan
    dpi = max(resolution) * 25400 / size
    is_for_display = (unit == "in" and dpi < 1.001 * _MAX_PRINT_DPI) or any(
        math.isclose(dpi, default, rel_tol=0.005) for default in _DEFAULT_DPI
    )
    if is_for_display or not min(resolution) > 0:
        return {}
    pairs = zip("XY", resolution, strict=True)
    return {axis: AxisCalibration(size / value, "µm") for axis, value in pairs}


def complete_channel_names(names: Sequence[str | None]) -> list[str] | None:
    """Return `names` with the index for each that is missing, or None if all are."""
    return [str(name or index) for index, name in enumerate(names)] if any(names) else None


def build_metadata(
    space: Sequence[AxisCalibration], time: AxisCalibration | None = None, **fields: Any
) -> Metadata:
    """Return the record for these spatial axes and time axis, with lengths in micrometers.

    An axis without a valid size, or without a unit where others have one, is uncalibrated.
    """
    if time and (step := _get_valid_size(time)):
        start = _get_valid_offset(time) or None
        fields |= {"time_step": step, "start_time": start, "time_unit": time.unit}
    sizes, units = [_get_valid_size(a) for a in space], [normalize_unit(a.unit) for a in space]
    known_units = [unit for unit, size in zip(units, sizes, strict=True) if unit and size]
    unit = known_units[-1] if known_units else None
    if not any(sizes) or (len(set(known_units)) > 1 and not all(map(get_micrometers, known_units))):
        return Metadata(**fields)
    factors = [get_micrometers(axis_unit or unit) or 1.0 for axis_unit in units]
    spacing = [s and _round(s * factor) for s, factor in zip(sizes, factors, strict=True)]
    offsets = [_round(_get_valid_offset(a) * f) for a, f in zip(space, factors, strict=True)]
    is_converted = get_micrometers(unit) not in (None, 1.0)
    return Metadata(
        # Cubic voxels are the assumption for an image without any calibration too.
        spacing=tuple(size or min(filter(None, spacing)) for size in spacing),
        unit="µm" if is_converted else unit,
        storage_unit=unit if is_converted else None,
        uncalibrated_axes=tuple(i for i, s in enumerate(sizes) if not s or (unit and not units[i])),
        translation=tuple(offsets) if any(offsets) else None,
        **fields,
    )


def _round(value: float) -> float:
    """Remove the rounding error of a conversion, as in 0.30000000000000004."""
    return float(f"{value:.14g}")


def _get_valid_size(axis: AxisCalibration) -> float | None:
    return _round(axis.size) if axis.size and 0 < axis.size < math.inf else None


def _get_valid_offset(axis: AxisCalibration) -> float:
    return float(axis.offset) if axis.offset and math.isfinite(axis.offset) else 0.0
