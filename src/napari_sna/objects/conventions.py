"""The conventions that the network's training and its use share."""

import numpy as np

# The keys of a model file's metadata. A trained model records the diameter that it was trained on.
FORMAT_KEY, DIAMETER_KEY = "napari-sna.format", "napari-sna.diameter"
FORMAT_VERSION = 1

# The network predicts whether pixels p and p + offset belong to the same object.
OFFSETS = ((1, 0), (0, 1), (4, 0), (0, 4))
# The height and width of its input are multiples of this.
INPUT_MULTIPLE = 16
# For each cell of this side, it classifies the diameter of the objects there. Class 0 is "none".
DIAMETER_CELL = 8
DIAMETER_CLASSES = 2 ** np.arange(2, 7.5, 0.5)

_NATIVE_DIAMETER, _DIAMETER_EXPONENT = 20.0, 0.35


def choose_working_diameter(diameter: float) -> float:
    """Return the diameter to which objects are rescaled. Larger objects keep some more detail."""
    return float(_NATIVE_DIAMETER * (diameter / _NATIVE_DIAMETER) ** _DIAMETER_EXPONENT)
