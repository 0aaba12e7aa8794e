"""The result of clustering and region growing: labels, each with a prototype color."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna import _core
from napari_sna.color.inputs import ClassSeeds, ColorInputs


@dataclass(frozen=True, eq=False)
class Classes:
    """A label image with a prototype color for each label.

    Attributes
    ----------
    labels : ndarray of uint32
        The shape of the image without its channel axis. Masked and unassigned pixels are 0.
    prototypes : ndarray of float64
        Shape (classes, channels), in the units of the image.
    ids : ndarray of uint32
        The label of each class: consecutive from 1, or the labels in `painted`.
    sizes : ndarray of int64
        The pixel count of each class.
    energy : float or None
        The sum of distances from pixels to their prototypes (the inertia, for k-means). For
        "mrf", the sum is weighted and includes the boundary cost. None for `grow_regions`.
    parameters : dict
        Keyword arguments that reproduce the result from the same image, mask and seeds.
    """

    labels: NDArray[np.uint32] = field(repr=False)
    prototypes: NDArray[np.float64]
    ids: NDArray[np.uint32]
    sizes: NDArray[np.int64]
    energy: float | None
    parameters: dict[str, Any] = field(repr=False)

    def __len__(self) -> int:
        return len(self.ids)

    def table(self) -> dict[str, NDArray[Any]]:
        """Return the label, size and prototype columns, with one row per class."""
        colors = {f"prototype-{index}": column for index, column in enumerate(self.prototypes.T)}
        return {"label": self.ids, "num_pixels": self.sizes, **colors}

    def prototype_image(self) -> NDArray[np.float64]:
        """Return each pixel's prototype, or 0 for label 0, with the channel axis of the input."""
        colors = np.vstack([np.zeros(self.prototypes.shape[1]), self.prototypes])
        image = colors[np.searchsorted(self.ids, self.labels, side="right")]
        axis = self.parameters["channel_axis"]
        return image[..., 0] if axis is None else np.moveaxis(image, -1, axis)


def build_classes(
    result: _core.ColorClasses,
    inputs: ColorInputs,
    seeds: ClassSeeds | None,
    parameters: dict[str, Any],
    alpha: bool,
    threads: int,
    *,
    sort: bool,
) -> Classes:
    """Convert `result` to the user's labels and units. `sort` ranks nonempty classes by size."""
    prototypes = inputs.from_engine_colors(result.prototypes)
    sizes = _core.compute_region_geometry(result.labels, len(prototypes), threads)["size"]
    rows = np.arange(len(sizes))
    if sort:
        rows = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    ids = np.arange(1, len(rows) + 1, dtype=np.uint32) if seeds is None else seeds.ids
    label_map = np.zeros(len(sizes) + 1, np.uint32)
    label_map[rows + 1] = ids
    labels = _core.apply_label_map(result.labels, label_map, threads).reshape(inputs.image.shape)
    parameters = parameters | {
        **inputs.distance.to_parameters(),
        "keep_grey": inputs.keep_gray,
        "channel_axis": inputs.image.channel_axis,
        "data_range": inputs.image.data_range,
        "alpha": alpha,
    }
    energy = None if result.energy is None else inputs.from_engine_distance(result.energy)
    return Classes(labels, prototypes[rows], ids, sizes[rows], energy, parameters)
