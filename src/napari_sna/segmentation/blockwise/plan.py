"""The plan of a blockwise segmentation, with access to the stored image."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna import _core
from napari_sna.blockwise.grid import Box, Grid
from napari_sna.blockwise.image import StoredImage
from napari_sna.blockwise.labels import LabelArray
from napari_sna.blockwise.subgraph import Subgraph, extract_subgraph
from napari_sna.inputs.image import EngineValues, Image, to_volume_spacing
from napari_sna.segmentation.plan import Plan, SegmentInputs


@dataclass(frozen=True)
class BlockwisePlan(Plan):
    """What all blocks share, so that no block estimates an option from its own pixels."""

    stored_image: StoredImage

    @property
    def grid(self) -> Grid:
        """The grid of blocks."""
        return self.stored_image.inputs.grid

    def read_inputs(self, box: Box | None) -> SegmentInputs:
        """Read a box of the image, or a sample of the full image if `box` is None."""
        stored = self.stored_image
        return self._to_inputs(*(stored.read_sample() if box is None else stored.read_window(box)))

    def read_pixels(self, indices: NDArray[np.intp]) -> SegmentInputs:
        """Read the valid pixels at flat `indices`, as an image of one row."""
        return self._to_inputs(*self.stored_image.read_pixels(indices))

    def _to_inputs(self, image: Image, boundaries: NDArray[np.float32] | None) -> SegmentInputs:
        pixels = image.to_engine(may_shift=self.distance.may_shift)
        return SegmentInputs(image, pixels, boundaries=boundaries)

    def extract_subgraph(
        self, labels: LabelArray, window: Box, block: int, **keywords: Any
    ) -> Subgraph:
        """Call `subgraph.extract_subgraph` with the image's spacing and connectivity."""
        spacing = to_volume_spacing(self.stored_image.template.spacing)
        keywords |= {"spacing": spacing, "connectivity": self.connectivity}
        return extract_subgraph(labels, window, self.grid, block, **keywords)


def sum_channels(
    base: LabelArray, count: int, pixels: EngineValues, box: Box = ()
) -> NDArray[np.float64]:
    """Sum `box` of `pixels` by label, in units of `pixels.unit`, which is equal in all blocks."""
    rows = np.ascontiguousarray(pixels.values[box]).reshape(base.size, -1)
    return _core.compute_region_sums(base, count, rows, 1) / pixels.white
