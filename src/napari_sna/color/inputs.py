"""Conversion of images, colors and seeds from user units to the engine's."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_sna import _core
from napari_sna._utils.validation import validate_bool
from napari_sna.color.distances import SCALE_FREE, Distance, DistanceOptions, parse_auto_or_number
from napari_sna.inputs.image import Image, to_volume_shape, validate_pixel_map

Threshold = float | Literal["auto"]

_MAX_THRESHOLD = 1e30  # Exceeds every distance in the engine, and its sums are finite in float32.
_MAX_COLOR_RATIO = 1e4  # A color this far above white is not in the units of the image.
# The fraction of the white component that is retained when highlights are ignored. The first keeps
# the projection invertible. The second makes gray a separate class; tuned on glossy objects.
_MIN_WHITE_FRACTION, _GRAY_WHITE_FRACTION = 1e-3, 0.25


@dataclass(frozen=True)
class ClassSeeds:
    """Pixels that the user assigned to classes."""

    labels: NDArray[np.uint32]  # (z, y, x): 1 to len(ids), or 0
    ids: NDArray[np.uint32]  # the user's label for each class


class ColorInputs:
    """A validated image and its distance, with conversions to and from the engine's units."""

    def __init__(
        self, image: Image, kind: str, options: DistanceOptions, *, keep_gray: bool = False
    ) -> None:
        self.image, self.distance = image, Distance.from_image(image, kind, options)
        self.keep_gray = validate_bool("keep_grey", keep_gray)
        if kind == "sqeuclidean" and image.values.dtype == np.uint8:
            image = replace(image, data_range=1.0)  # Distances then need no rescaling.
        elif kind != "lab":  # Only CIELAB needs white at 1. Division by a power of two is exact.
            image = replace(image, data_range=math.ldexp(0.5, math.frexp(image.data_range)[1]))
        self.pixels = image.to_engine(may_shift=self.distance.may_shift)
        self.unit = self.distance.get_unit(self.pixels)
        self.engine_distance = self.distance.to_engine(self.pixels)
        has_gray_class = self.keep_gray and kind in SCALE_FREE
        self.white_fraction = _GRAY_WHITE_FRACTION if has_gray_class else _MIN_WHITE_FRACTION

    def to_engine_colors(self, name: str, colors: ArrayLike) -> NDArray[np.float32]:
        """Validate one or more colors in image units, and return them as rows in engine units."""
        array, count = np.asarray(colors), self.image.n_channels
        if array.dtype.kind not in "biuf":
            raise TypeError(f"{name} must contain real numbers, got {array.dtype}")
        rows = array.reshape(-1, 1) if count == 1 and array.ndim < 2 else np.atleast_2d(array)
        if rows.shape[1] == count + 1 and self.image.has_dropped_channel:
            rows = rows[:, :count]
        if rows.ndim > 2 or rows.shape[1] != count or not len(rows):
            raise ValueError(f"{name} has shape {array.shape}, but image has {count} channels")
        scaled = (rows.astype(np.float64) - self.pixels.offset) / self.pixels.unit
        limit = _MAX_COLOR_RATIO * max(self.image.magnitude / self.pixels.unit, 1)
        if not (np.abs(scaled) <= limit).all():
            raise ValueError(
                f"{name} must be finite and in the units of the image, whose range is "
                f"[{self.image.low:g}, {self.image.high:g}], got {np.abs(rows).max():g}"
            )
        return np.ascontiguousarray(scaled, np.float32)

    def from_engine_colors(self, colors: NDArray[np.float32]) -> NDArray[np.float64]:
        return colors.astype(np.float64) * self.pixels.unit + self.pixels.offset

    def to_engine_threshold(self, name: str, value: Threshold) -> float | None:
        """Validate a value in the units of the distance, and convert it. "auto" becomes None."""
        number = parse_auto_or_number(name, value)
        return None if number is None else min(number / self.unit / self.unit, _MAX_THRESHOLD)

    def from_engine_distance(self, value: float) -> float:
        return value * self.unit * self.unit

    def compute_centers(self, seeds: ClassSeeds, threads: int) -> NDArray[np.float32]:
        """Return the mean color or principal direction of each class, in engine units."""
        is_seed, rules = seeds.labels > 0, _core.CenterRule
        return _core.compute_class_centers(
            self.pixels.values[is_seed],
            self.pixels.white,
            self.engine_distance,
            white_fraction=self.white_fraction,
            labels=seeds.labels[is_seed],
            class_count=len(seeds.ids),
            center_rule=rules.principal if self.distance.kind in SCALE_FREE else rules.mean,
            threads=threads,
        )


def choose_statistical_distance(image: Image) -> str:
    return "same-class" if image.n_channels > 1 else "mahalanobis"


def resolve_seeds(
    image: Image,
    points: ArrayLike | None,
    painted: ArrayLike | None,
    prototypes: ArrayLike | None = None,
) -> ClassSeeds | None:
    """Return the seeds of `points` or `painted`. At most one of the three arguments may be set."""
    arguments = {"prototypes": prototypes, "points": points, "painted": painted}
    names = [name for name, value in arguments.items() if value is not None]
    if len(names) > 1:
        raise ValueError(f"pass only one of {' and '.join(names)}")
    if points is not None:
        return _validate_points(points, image)
    return None if painted is None else validate_seed_labels("painted", painted, image)


def validate_seed_labels(name: str, label_image: ArrayLike, image: Image) -> ClassSeeds:
    """Convert a label image, in which 0 is unlabeled, to seeds."""
    values = np.ma.filled(validate_pixel_map(name, label_image, image.shape), 0)
    is_seed = values != 0
    if image.mask is not None:
        is_seed &= image.mask
    ids, indices = np.unique(values[is_seed], return_inverse=True)
    if not len(ids):
        raise ValueError(f"{name} marks no valid pixel: paint at least one with a nonzero label")
    if not (np.array_equal(ids, np.round(ids * 1.0)) and 0 < ids[0] <= ids[-1].item() < 2**32):
        raise ValueError(
            f"{name} must contain integer labels in [0, 2**32), got {ids[0]} to {ids[-1]}"
        )
    labels = np.zeros(values.shape, np.uint32)
    labels[is_seed] = indices + 1
    return ClassSeeds(labels, ids.astype(np.uint32))


def _validate_points(points: ArrayLike, image: Image) -> ClassSeeds:
    """Convert pixel coordinates to seeds, with one class for each point."""
    array: NDArray[Any] = np.atleast_2d(points)
    if array.dtype.kind not in "iuf" or array.shape[1:] != (len(image.shape),) or not len(array):
        raise ValueError(
            f"points must be rows of {len(image.shape)} coordinates, "
            f"got {array.dtype} of shape {array.shape}"
        )
    labels = np.zeros(image.shape, np.uint32)
    for index, point in enumerate(np.floor(array + 0.5)):
        prefix = f"points[{index}] is {array[index].tolist()}"
        if not ((point >= 0) & (point < image.shape)).all():
            raise ValueError(f"{prefix}, outside an image of shape {image.shape}")
        pixel = tuple(point.astype(int))
        if image.mask is not None and not image.mask.reshape(image.shape)[pixel]:
            raise ValueError(f"{prefix}, which is masked")
        if labels[pixel]:
            raise ValueError(f"{prefix}, the same pixel as points[{labels[pixel] - 1}]")
        labels[pixel] = index + 1
    ids = np.arange(1, len(array) + 1, dtype=np.uint32)
    return ClassSeeds(labels.reshape(to_volume_shape(image.shape)), ids)
