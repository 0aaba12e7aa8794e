import numpy as np
import pytest
from napari.components import ViewerModel

import napari_sna as sna
from napari_sna import layers
from napari_sna.layers import phase

pytestmark = pytest.mark.filterwarnings("ignore:Non-orthogonal slicing")

OBLIQUE_TRANSFORM = {
    "scale": (2, 3),
    "translate": (5, -7),
    "rotate": 20,
    "shear": [0.1],
    "affine": [[1, 0.2, 4], [0, 1, 9], [0, 0, 1]],
    "units": ("km", "km"),
}
ROWS, COLUMNS = np.mgrid[:30, :40]
VORTEX = np.arctan2(ROWS - 10.5, COLUMNS - 20.5)
HILL = (900 - np.hypot(ROWS - 12, COLUMNS - 25) ** 2).astype(np.float32)


@pytest.fixture
def viewer_model():
    return ViewerModel()


def test_add_unwrapped_copies_transform_and_updates_in_place(viewer_model):
    image = viewer_model.add_image(VORTEX, name="a", **OBLIQUE_TRANSFORM)
    result = sna.unwrap(VORTEX)
    added = unwrapped, confidence, components, regions, residues = layers.add(
        viewer_model, result, like=image, live=True
    )
    np.testing.assert_array_equal(unwrapped.data, result.phase)
    np.testing.assert_array_equal(confidence.data, result.confidence)
    np.testing.assert_array_equal(components.data, result.components)
    np.testing.assert_array_equal(regions.data, result.hierarchy.labels)
    assert residues.data.tolist() == [[10.5, 20.5]]
    assert image.colormap.name == "twilight"
    np.testing.assert_allclose(image.contrast_limits, (-np.pi, np.pi))
    for layer in added:
        np.testing.assert_allclose(layer.data_to_world((3, 4)), image.data_to_world((3, 4)))
        assert layer.units == image.units

    color = residues.face_color.copy()
    image.colormap = "hsv"
    for values, signs in [(0.3 * ROWS, []), (-VORTEX, [-1])]:
        assert layers.add(viewer_model, sna.unwrap(values), like=image, live=True) == added
        assert list(residues.features["sign"]) == signs
    assert (residues.face_color != color).any()
    assert (len(viewer_model.layers), image.colormap.name) == (6, "hsv")


def test_add_unwrapped_subsamples_residues(viewer_model, monkeypatch):
    monkeypatch.setattr(phase, "_MAX_RESIDUE_POINTS", 50)
    noise = np.random.default_rng(0).uniform(-np.pi, np.pi, (40, 40))
    points = layers.add(viewer_model, sna.unwrap(noise))[-1]
    expected_signs = {
        tuple(position): sign for position, sign in zip(*sna.residues(noise), strict=True)
    }
    assert (len(points.data), points.metadata["sna"]["n_residues"]) == (50, len(expected_signs))
    assert [expected_signs[tuple(position)] for position in points.data] == list(
        points.features["sign"]
    )


@pytest.mark.parametrize("has_input", [True, False])
def test_add_unwrapped_supports_any_frame_axis(viewer_model, has_input):
    stack = np.stack([VORTEX, 0.2 * ROWS], axis=1)
    result = sna.unwrap(stack, frame_axis=1)
    *pixel_layers, residues = layers.add(
        viewer_model, result, like=viewer_model.add_image(stack) if has_input else None
    )
    assert {layer.data.shape for layer in pixel_layers} == {stack.shape}
    assert residues.data.tolist() == [[10.5, 0, 20.5]]


def test_surface_is_aligned_with_input_and_true_to_scale(viewer_model):
    image = viewer_model.add_image(VORTEX, **OBLIQUE_TRANSFORM)
    heights = np.where(ROWS == 3, np.nan, HILL)
    height_image, surface = layers.add(viewer_model, heights, like=image, live=True, exaggeration=1)
    np.testing.assert_array_equal(height_image.data, heights.astype(np.float32))
    assert 3 not in surface.vertices[surface.faces, 1]
    summit = surface.vertices[surface.vertices[:, 0].argmax()]
    rise_in_km = (900 - np.nanmin(heights)) / 1000
    position = image.data_to_world((12, 25))
    np.testing.assert_allclose(surface.data_to_world(summit), (rise_in_km, *position), rtol=1e-6)
    layers.exaggerate(surface, 4)
    np.testing.assert_allclose(
        surface.data_to_world(summit), (4 * rise_in_km, *position), rtol=1e-6
    )

    assert layers.add(viewer_model, -HILL, like=image, live=True) == [height_image, surface]
    assert surface.vertices[:, 0].min() == -900
    surface.name = "renamed"
    layers.add(viewer_model, HILL, like=image, live=True, n_vertices=300)
    assert (len(viewer_model.layers), len(viewer_model.layers["renamed"].vertices)) == (3, 300)


@pytest.mark.parametrize("value", [np.nan, 5.0])
def test_constant_or_nan_heights_have_finite_extent(viewer_model, value):
    layers.add(viewer_model, np.full((4, 5), value))
    assert np.isfinite(viewer_model.layers.extent.world).all()


def test_add_rejects_heights_of_wrong_shape(viewer_model):
    with pytest.raises(ValueError, match=r"\(40, 30\).*\(30, 40\)"):
        layers.add(viewer_model, HILL.T, like=viewer_model.add_image(VORTEX))
