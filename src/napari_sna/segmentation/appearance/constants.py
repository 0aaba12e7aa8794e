"""The appearance model's constants, as tuned by `benchmarks/tune_appearance.py`."""

from typing import NamedTuple


class Exponents(NamedTuple):
    """The dissimilarity of two regions is a product of powers. `merging.hpp` defines the terms."""

    size: float = 0
    union_size: float = 0
    boundary_length: float = 0
    boundary_strength: float = 0
    interior_strength: float = 0
    contrast: float = 0
    histogram: float = 0
    mean_difference: float = 0
    strength_floor: float = 0
    histogram_floor: float = 0


class Constants(NamedTuple):
    """The constants for one kind of input."""

    blur: float  # the Gaussian's standard deviation, in pixels of the finest axis
    superpixel_area: float  # in pixels; with 0, each watershed basin is a superpixel
    exponents: Exponents
    threshold: float  # the default score at which merging stops, with areas as image fractions


COLOR_IMAGE = Constants(
    blur=1.0,
    superpixel_area=40,
    exponents=Exponents(
        size=0.434,
        union_size=0.187,
        boundary_length=-0.73,
        boundary_strength=1.57,
        interior_strength=-0.706,
        contrast=0.932,
        histogram=2.2,
        mean_difference=-0.593,
        strength_floor=0.2,
        histogram_floor=0.02,
    ),
    threshold=-4.16,
)
BOUNDARY_MAP = Constants(
    blur=0.649,
    superpixel_area=0,
    exponents=Exponents(
        size=0.024,
        union_size=0.022,
        boundary_length=-0.024,
        boundary_strength=1,
        interior_strength=-0.262,
        strength_floor=1,
    ),
    threshold=0,
)
