import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from napari_sna.visualization.phase import render_dem_preview, render_unwrap_preview
from napari_sna.visualization.terrain import render_shaded_relief


def test_unwrap_preview_uses_twilight_and_viridis():
    phase = np.array([[0, 0, np.nan, 3 * np.pi, 3 * np.pi]])
    preview = render_unwrap_preview(phase, np.array([[0, 1, 1, 1, 1]]))[0]
    wrapped, unwrapped, components = preview[:5], preview[13:18], preview[26:]
    assert_allclose(wrapped[[0, 2, 4]], [(226, 217, 226), (0, 0, 0), (47, 20, 54)], atol=2)
    assert_array_equal(unwrapped[[0, 2, 4]], [(68, 1, 84), (0, 0, 0), (253, 231, 37)])
    assert_array_equal(components[:3], [(90, 90, 90), (70, 130, 200), (0, 0, 0)])


@pytest.mark.parametrize("missing", [np.nan, np.inf])
def test_dem_preview_matches_shaded_relief(missing):
    heights = -np.hypot(*np.mgrid[-10:11, -10:11])
    heights[3, 4] = np.nan
    preview = render_dem_preview(np.nan_to_num(heights, nan=missing))
    assert_allclose(preview, 255 * render_shaded_relief(heights), atol=1)
    assert_array_equal(preview.any(axis=-1), np.isfinite(heights))
