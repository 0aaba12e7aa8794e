"""Options that transfer between images: sizes in physical units, and channels by name."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from napari_sna._utils.errors import Advice, Option, OptionValueError
from napari_sna._utils.units import get_micrometers, normalize_unit
from napari_sna.io.metadata import Metadata

_CHANNEL_OPTIONS = ("channel", "seed_channel")
# The powers of length that each option may have.
_SIZE_POWERS = {"diameter": (1,), "seed_diameter": (1,), "min_size": (2, 3)}
_POWER_SYMBOLS = {1: "", 2: "²", 3: "³"}
_SIZE_PATTERN = re.compile(r"(\d*\.?\d+(?:e[-+]?\d+)?)\s*([^\W\d]+)\^?([23]?)")
_SIGNIFICANT_DIGITS = 10  # Enough that a size converts back to the same number of pixels.
_CALIBRATION_ADVICE = Advice(
    for_arrays="calibrate the image",
    for_files=t"pass {Option('spacing')} and {Option('unit')} to sna segment-objects",
)


class PhysicalSize(NamedTuple):
    """A length, area or volume, in micrometers to the `power`."""

    value: float
    power: int

    def __str__(self) -> str:
        return f"{self.value:.{_SIGNIFICANT_DIGITS}g} µm{_POWER_SYMBOLS[self.power]}"


def parse_size(name: str, text: str) -> PhysicalSize:
    """Parse the value of the size option `name`, such as ``"10um"`` or ``"20 µm²"``."""
    powers = _SIZE_POWERS[name]
    if match := _SIZE_PATTERN.fullmatch(unicodedata.normalize("NFKC", text).strip()):
        unit_size, power = get_micrometers(normalize_unit(match[2])), int(match[3] or 1)
        if unit_size and power in powers and math.isfinite(number := float(match[1])):
            return PhysicalSize(number * unit_size**power, power)
    example = "10um" if powers == (1,) else "20um2 or 50um3"
    raise OptionValueError(
        t"{Option(name)} must be a number of pixels or a size such as {example}, got {text!r}"
    )


def check_portable_options(options: Mapping[str, Any]) -> None:
    """Raise ValueError if a size in `options` has invalid syntax."""
    for name in _SIZE_POWERS:
        if _is_physical(options.get(name)):
            parse_size(name, options[name])


def normalize_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return `options` with one spelling of each size and channel, for comparison."""
    normalized = dict(options)
    for name, value in options.items():
        if name in _CHANNEL_OPTIONS and value is not None:
            normalized[name] = str(value)
        elif name in _SIZE_POWERS and _is_physical(value):
            normalized[name] = str(parse_size(name, value))
    return normalized


def resolve_options(options: Mapping[str, Any], metadata: Metadata) -> dict[str, Any]:
    """Return `options` for one image, with sizes in pixels and channels as indices.

    `diameter` may be a length such as ``"10 µm"``, `min_size` an area or a volume such as
    ``"20 µm²"``, and `channel` a name. `metadata` gives the spacing of the axes that are segmented,
    its unit, and the channel names. All other values are returned unchanged.
    """
    resolved = dict(options)
    for name, value in options.items():
        if name in _CHANNEL_OPTIONS and isinstance(value, str):
            resolved[name] = _find_channel(name, value, metadata.channel_names or ())
        elif name in _SIZE_POWERS and _is_physical(value):
            resolved[name] = _convert_to_pixels(name, value, metadata)
    return resolved


def make_portable(options: Mapping[str, Any], metadata: Metadata) -> dict[str, Any]:
    """Invert `resolve_options`, as far as `metadata` has a pixel size and channel names."""
    portable, names = dict(options), metadata.channel_names or ()
    for name, value in options.items():
        if value is None or isinstance(value, str):
            continue
        if name in _CHANNEL_OPTIONS and 0 <= value < len(names):
            if names[value] and names.count(names[value]) == 1:
                portable[name] = names[value]
        elif name in _SIZE_POWERS and value and (pixel := _measure_pixel(name, metadata)):
            portable[name] = str(PhysicalSize(value * pixel.value, pixel.power))
    return portable


def _is_physical(value: object) -> bool:
    return isinstance(value, str) and value != "auto"


def _measure_pixel(name: str, metadata: Metadata) -> PhysicalSize | None:
    """Return the size of a pixel as the option `name` counts it, or None if it is unknown."""
    spacing, unit_size = metadata.spacing or (), get_micrometers(metadata.unit)
    axes = range(len(spacing))[-1:] if _SIZE_POWERS[name] == (1,) else range(len(spacing))
    if not unit_size or not axes or set(axes) & set(metadata.uncalibrated_axes):
        return None
    return PhysicalSize(math.prod(spacing[axis] * unit_size for axis in axes), len(axes))


def _convert_to_pixels(name: str, text: str, metadata: Metadata) -> float:
    size, pixel = parse_size(name, text), _measure_pixel(name, metadata)
    if pixel is None:
        raise OptionValueError(
            t"{Option(name)} is {text}, but the pixel size of the image is unknown: "
            t"give it in pixels, or {_CALIBRATION_ADVICE}"
        )
    if size.power != pixel.power:
        raise OptionValueError(
            t"{Option(name)} is {text}, but the image has {pixel.power} spatial axes: "
            t"give it in um{pixel.power}"
        )
    pixel_count = float(f"{size.value / pixel.value:.{_SIGNIFICANT_DIGITS - 2}g}")
    return pixel_count if size.power == 1 else math.ceil(pixel_count)


def _find_channel(name: str, text: str, channel_names: Sequence[str]) -> int:
    """Match `text` exactly, else regardless of case. Digits that are no name are an index."""
    matches = [index for index, other in enumerate(channel_names) if other == text] or [
        index
        for index, other in enumerate(channel_names)
        if other.strip().casefold() == text.strip().casefold()
    ]
    if len(matches) == 1:
        return matches[0]
    if text.isdecimal() and not matches:
        return int(text)
    listing = ", ".join(f"{other!r} ({index})" for index, other in enumerate(channel_names))
    cause = f"the channels are {listing}" if listing else "the image has no channel names"
    remedy = "one of the names, or an index" if listing and not matches else "an index"
    raise OptionValueError(t"{Option(name)} is {text!r}, but {cause}: give {remedy}, from 0")
