"""Color distances and the validation of their noise and illumination options."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from napari_sna import _core
from napari_sna._utils.errors import Option, OptionValueError
from napari_sna._utils.validation import is_auto, validate_bool, validate_choice, validate_positive
from napari_sna.inputs.image import EngineValues, Image
from napari_sna.inputs.noise import estimate_noise

# The table and its properties are defined in cpp/sna/color/distance.hpp.
_SPECS = {spec.name: spec for spec in _core.list_distances()}
KINDS = tuple(_SPECS)
SCALE_FREE = tuple(kind for kind in KINDS if _SPECS[kind].is_scale_free)
STATISTICAL = tuple(kind for kind in KINDS if _SPECS[kind].is_statistical)

Noise = ArrayLike | Literal["auto"]
NoiseGain = float | Literal["auto"]

# Limits on noise / pixel values and on max(white) / min(white), so that squares fit in float32.
_MAX_NOISE_RATIO, _MAX_WHITE_RATIO = 1e10, 1e4


@dataclass(frozen=True)
class DistanceOptions:
    """The noise and illumination options of `distance_map`, before an image is known."""

    noise: Noise = "auto"
    noise_gain: NoiseGain = 0.0
    white: ArrayLike | None = None
    ignore_highlights: bool = False

    def __post_init__(self) -> None:
        validate_bool("ignore_highlights", self.ignore_highlights)
        if parse_auto_or_number("noise_gain", self.noise_gain) == math.inf:
            raise ValueError("noise_gain must be finite, got inf")


@dataclass(frozen=True)
class Distance:
    """A distance with its options resolved for one image, in the units of that image."""

    kind: str
    noise: tuple[float, ...] = ()  # per channel; empty unless the kind is statistical
    noise_gain: float = 0.0
    white: tuple[float, ...] = ()  # per channel, with a maximum of 1; empty for white light
    ignore_highlights: bool = False

    @classmethod
    def from_image(cls, image: Image, kind: str, options: DistanceOptions) -> Distance:
        """Validate `kind` and `options` against `image`, and estimate options that are "auto"."""
        validate_choice("distance", kind, KINDS)
        noise, ignore_highlights = options.noise, bool(options.ignore_highlights)
        _check_channel_count(kind, image.n_channels, ignore_highlights)
        white = () if options.white is None else _validate_white(options.white, image)
        sigmas = () if is_auto(noise) else _validate_per_channel("noise", noise, image)
        if kind not in STATISTICAL:
            return cls(kind, white=white, ignore_highlights=ignore_highlights)
        gain = parse_auto_or_number("noise_gain", options.noise_gain)
        if kind not in SCALE_FREE and ignore_highlights and gain != 0:
            raise OptionValueError(
                t"distance {kind!r} does not support both {Option('ignore_highlights')} and "
                t"{Option('noise_gain')}: omit one, or use 'same-class'"
            )
        if not sigmas or gain is None:
            estimate, gain = estimate_noise(image, gain)
            sigmas = sigmas or tuple(estimate.tolist())
        return cls(kind, sigmas, gain, white, ignore_highlights)

    @property
    def may_shift(self) -> bool:
        """Whether adding a constant to the image leaves the distance unchanged."""
        return _SPECS[self.kind].is_shift_invariant and not self.noise_gain

    def get_unit(self, pixels: EngineValues) -> float:
        """Return u such that ``engine_distance * u * u`` is in user units. u**2 may overflow."""
        return pixels.unit if _SPECS[self.kind].has_image_units else 1.0

    def to_engine(self, pixels: EngineValues) -> _core.DistanceOptions:
        """Return the distance in the units of `pixels`, as an argument for `_core`."""
        noise = [sigma / pixels.unit for sigma in self.noise]
        gain = self.noise_gain / pixels.unit
        if not all(1 / _MAX_NOISE_RATIO < sigma < _MAX_NOISE_RATIO for sigma in noise):
            raise ValueError(
                f"noise must be in the units of the image, whose values are about {pixels.unit:g}, "
                f"got {list(self.noise)}"
            )
        if gain > _MAX_NOISE_RATIO:
            limit = _MAX_NOISE_RATIO * pixels.unit
            raise ValueError(f"noise_gain must be at most {limit:g}, got {self.noise_gain:g}")
        return _core.DistanceOptions(self.kind, noise, gain, self.white, self.ignore_highlights)

    def to_parameters(self) -> dict[str, Any]:
        """Return the JSON-serializable keyword arguments that reproduce this distance."""
        return {
            "distance": self.kind,
            "noise": list(self.noise) or "auto",
            "noise_gain": self.noise_gain,
            "white": list(self.white) or None,
            "ignore_highlights": self.ignore_highlights,
        }


def parse_auto_or_number(name: str, value: object) -> float | None:
    """Return a non-negative `value` as a float, or None for "auto"."""
    if is_auto(value):
        return None
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be 'auto' or a number, got {value!r}")
    if not float(value) >= 0:
        raise ValueError(f"{name} must be non-negative, got {value}")
    return float(value)


def _check_channel_count(kind: str, count: int, ignore_highlights: bool) -> None:
    if kind == "lab" and count not in (1, 3):
        raise OptionValueError(
            t"distance 'lab' requires an RGB or grayscale image, but image has {count} channels: "
            t"use 'sqeuclidean' or 'angle', or {Option('alpha', True)} if the last is opacity"
        )
    if kind == "lab" and ignore_highlights:
        raise ValueError(
            "distance 'lab' cannot ignore highlights, which are not additive in CIELAB: "
            "use 'same-class'"
        )
    if kind in SCALE_FREE and count == 1:
        raise ValueError(f"distance {kind!r} requires a color image, but image has one channel")
    if ignore_highlights and count < (minimum := 2 + (kind in SCALE_FREE)):
        raise ValueError(
            f"ignore_highlights with distance {kind!r} requires {minimum} channels, got {count}"
        )


def _validate_per_channel(name: str, value: ArrayLike, image: Image) -> tuple[float, ...]:
    array, count = np.asarray(value), image.n_channels
    if array.dtype.kind not in "iuf":
        raise TypeError(f"{name} must be a number or one number per channel, got {value!r}")
    if image.has_dropped_channel and array.shape == (count + 1,):
        array = array[:-1]
    if array.shape not in ((), (1,), (count,)):
        raise ValueError(f"{name} has shape {array.shape}, but image has {count} channels")
    return tuple(validate_positive(name, item) for item in np.broadcast_to(array, count).tolist())


def _validate_white(white: ArrayLike, image: Image) -> tuple[float, ...]:
    values = _validate_per_channel("white", white, image)
    if min(values) < (minimum := max(values) / _MAX_WHITE_RATIO):
        raise ValueError(f"white must be at least {minimum:g} in every channel, got {list(values)}")
    return tuple(value / max(values) for value in values)
