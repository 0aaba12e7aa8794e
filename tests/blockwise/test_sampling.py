"""Samples of a stored image, compared with NumPy indexing."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from napari_sna.blockwise.grid import Grid
from napari_sna.blockwise.image import StoredImage
from napari_sna.blockwise.sampling import find_valid_pixels
from napari_sna.blockwise.store import Store


@pytest.mark.parametrize("valid_fraction", [0.02, 0.7, 0.999, 1])
@pytest.mark.parametrize("shape", [(300,), (37, 50), (11, 19, 21)])
def test_valid_pixels_are_read_in_raster_order(shape, valid_fraction):
    rng = np.random.default_rng(0)
    image, mask = rng.random((*shape, 2)), rng.random(shape) < valid_fraction
    options = {"alpha": False, "spacing": None, "data_range": None, "progress": None}
    sources = {"image": image, "mask": mask}
    stored = StoredImage.from_arrays(
        sources, Grid(shape, 8), Store(None), channel_axis=len(shape), **options
    )
    ranks = rng.integers(mask.sum(), size=500)
    assert_array_equal(
        stored.read_pixels(find_valid_pixels(stored.inputs, ranks))[0].values[0, 0],
        image[mask][ranks],
    )
