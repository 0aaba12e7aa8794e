"""An interferogram simulated over real terrain, with its ground truth.

The terrain is the Presidential Range of New Hampshire, a crop of tile N44W072 of the Shuttle Radar
Topography Mission (NASA and USGS; public domain). The tile has no voids. The lakes are synthetic.
"""

from dataclasses import dataclass
from importlib.resources import files

import numpy as np
import tifffile
from numpy.typing import NDArray

# The row and column spacing in meters: three arc seconds at 44.3° north.
SPACING = (92.6, 66.5)
_WATER_LEVEL = 250  # meters; floods the lowest valleys
# Geometric decorrelation: the coherence of flat ground, and the slope that divides it by e.
_MAX_COHERENCE, _DECORRELATION_SLOPE = 0.9, 0.9


@dataclass(frozen=True)
class Simulation:
    """An interferogram without the flat-Earth phase, and its ground truth."""

    igram: NDArray[np.complex64]  # 0 on water
    coherence: NDArray[np.float32]  # the sample coherence of the looks; 0 on water
    nlooks: int
    height_of_ambiguity: float  # meters per cycle
    height: NDArray[np.float32]  # ground truth, in meters
    phase: NDArray[np.float32]  # ground truth, unwrapped and noise-free
    water: NDArray[np.bool_]

    @property
    def tie_point(self) -> tuple[int, int, int]:
        """The row, column and true height of the most coherent pixel near the center."""
        start = np.array(self.height.shape) // 3
        center = self.coherence[start[0] : -start[0], start[1] : -start[1]]
        row, column = start + np.unravel_index(center.argmax(), center.shape)
        return int(row), int(column), round(float(self.height[row, column]))


def terrain() -> NDArray[np.float32]:
    """Return the elevation model in meters, with north up and a pixel size of `SPACING`."""
    with (files("napari_sna") / "data" / "white_mountains.tif").open("rb") as file:
        return np.asarray(tifffile.imread(file), np.float32)


def simulate(*, height_of_ambiguity: float = 200.0, nlooks: int = 8, seed: int = 0) -> Simulation:
    """Simulate an interferogram of `terrain` from `nlooks` looks of circular Gaussian speckle.

    The phase increases by one cycle per `height_of_ambiguity` meters.
    """
    if nlooks < 1 or not 0 < abs(height_of_ambiguity) < np.inf:
        raise ValueError(
            "nlooks must be at least 1, and height_of_ambiguity finite and nonzero, "
            f"got {nlooks} and {height_of_ambiguity}"
        )
    height = np.maximum(terrain(), _WATER_LEVEL)
    water = height == _WATER_LEVEL
    phase = height * np.float32(2 * np.pi / height_of_ambiguity)
    slope = np.hypot(*np.gradient(height, *SPACING))
    true_coherence = (_MAX_COHERENCE * np.exp(-slope / _DECORRELATION_SLOPE)).astype(np.float32)

    normal = np.random.default_rng(seed).standard_normal((2, nlooks, *height.shape, 2), np.float32)
    first, uncorrelated = normal.view(np.complex64)[..., 0]
    second = true_coherence * first + np.sqrt(1 - true_coherence**2) * uncorrelated
    igram = np.mean(first * second.conj(), axis=0) * np.exp(1j * phase)
    power = np.mean(np.abs(first) ** 2, axis=0) * np.mean(np.abs(second) ** 2, axis=0)
    igram[water] = 0
    coherence = np.minimum(np.abs(igram) / np.sqrt(power), 1)
    return Simulation(igram, coherence, nlooks, height_of_ambiguity, height, phase, water)
