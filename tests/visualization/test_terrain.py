import numpy as np
import pytest

from napari_sna.visualization.terrain import build_mesh, render_shaded_relief


@pytest.mark.parametrize("shape", [(9, 7), (300, 200), (2, 5000), (1, 4)])
def test_mesh_samples_pixels_and_omits_faces_at_nan(shape):
    rng = np.random.default_rng(0)
    heights = rng.normal(500, 50, shape).astype(np.float32)
    heights[rng.random(shape) < 0.1] = np.nan
    mesh = build_mesh(heights, 1000)
    assert 0.8 * min(heights.size, 1000) <= len(mesh.vertices) <= 1100
    assert np.isfinite(mesh.vertices).all()
    assert mesh.vertices[-1, 1:].tolist() == [shape[0] - 1, shape[1] - 1]
    height, row, column = mesh.vertices[mesh.faces.ravel()].T
    np.testing.assert_array_equal(height, heights[row.astype(int), column.astype(int)])


def test_mesh_faces_sum_to_grid_area():
    mesh = build_mesh(np.zeros((40, 30)), 200)
    corners = mesh.vertices[mesh.faces, 1:]
    areas = np.linalg.det(corners[:, 1:] - corners[:, :1]) / 2
    assert areas.min() > 0
    assert areas.sum() == pytest.approx(39 * 29)


def test_shaded_relief_is_lit_from_top_left():
    cone = -np.hypot(*np.mgrid[-10:11, -10:11])
    brightness = render_shaded_relief(cone).sum(axis=-1)
    assert brightness[5, 5] > brightness[5, 15] > brightness[15, 15]
