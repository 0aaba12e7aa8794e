import numpy as np
import pytest
from numpy.testing import assert_array_equal
from skimage.segmentation import find_boundaries
from support.plates import make_field

from napari_sna.visualization.objects import (
    TILE_SIDE,
    Tile,
    render_background,
    render_contact_sheet,
    render_overlay,
)

NUCLEI = make_field(3)[1, ..., None]
LABELS = (NUCLEI[..., 0] > 600) * np.arange(1, 81)[:, None].clip(20, 21)


@pytest.mark.parametrize(
    "pixels",
    [
        NUCLEI,
        np.where(NUCLEI < 95, np.nan, NUCLEI),
        np.ma.masked_less(NUCLEI, 95),
        np.full(NUCLEI.shape, np.inf),
        np.repeat(NUCLEI // 8, 3, -1).astype(np.uint8),
    ],
)
def test_only_outlines_are_colored(pixels):
    rgb = np.asarray(render_overlay(render_background(pixels), LABELS, None).convert("RGB"))
    assert_array_equal(np.ptp(rgb, axis=-1) > 0, find_boundaries(LABELS, mode="inner"))


def test_empty_field_is_dark():
    assert np.mean(render_background(make_field(0)[1, ..., None])) < 40
    assert np.median(np.asarray(render_background(NUCLEI))[LABELS > 0]) > 200


def test_contact_sheet_has_six_columns():
    overlay = render_overlay(render_background(NUCLEI), LABELS, LABELS, TILE_SIDE)
    tiles = [Tile("µ\n\udcff" * 50, "3", overlay)] * 6 + [Tile("b.tif", "failed", None)]
    sheet = render_contact_sheet(tiles)
    assert (sheet.width // TILE_SIDE, sheet.height // overlay.height) == (6, 2)
