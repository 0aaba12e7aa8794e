import numpy as np
import pytest
from napari.components import ViewerModel

import napari_sna as sna
from napari_sna import layers

# The transforms are deliberately non-orthogonal.
pytestmark = pytest.mark.filterwarnings("ignore:Non-orthogonal slicing")


def make_block_image(*leading_shape):
    """Return twelve constant 4 × 4 blocks, permuted independently for each leading index."""
    rng = np.random.default_rng(0)
    values = rng.permuted(np.broadcast_to(np.arange(12.0), (*leading_shape, 12)), axis=-1)
    return values.reshape(*leading_shape, 3, 4).repeat(4, axis=-2).repeat(4, axis=-1)


def make_random_transform(rng, ndim):
    affine = np.eye(ndim + 1)
    affine[:-1] += rng.uniform(-0.3, 0.3, (ndim, ndim + 1))
    return {
        "scale": rng.uniform(0.5, 3, ndim),
        "translate": rng.uniform(-9, 9, ndim),
        "rotate": float(rng.uniform(0, 90)),
        "shear": rng.uniform(-0.3, 0.3, ndim * (ndim - 1) // 2),
        "affine": affine,
        "units": ("um",) * ndim,
    }


@pytest.fixture
def viewer_model():
    return ViewerModel()


@pytest.mark.parametrize("leading_shape", [(), (5,)])
def test_add_copies_input_transform_and_updates_it_on_rerun(viewer_model, leading_shape):
    rng, pixels = np.random.default_rng(1), make_block_image(*leading_shape)
    image = viewer_model.add_image(pixels, **make_random_transform(rng, pixels.ndim))
    hierarchy = sna.segment(pixels, channel_axis=None)
    (first,) = layers.add(viewer_model, hierarchy, like=image, live=True)
    point = rng.uniform(0, 5, pixels.ndim)
    np.testing.assert_allclose(first.data_to_world(point), image.data_to_world(point))
    assert first.units == image.units

    first.name = "renamed"
    for name, value in make_random_transform(rng, pixels.ndim).items():
        setattr(image, name, value)
    (second,) = layers.add(viewer_model, hierarchy, like=image, live=True, level=0)
    assert second is first
    assert [layer.name for layer in viewer_model.layers] == [image.name, "renamed"]
    np.testing.assert_array_equal(first.data, hierarchy[0])
    for layer in (first, layers.keep(viewer_model, first)):
        np.testing.assert_allclose(layer.data_to_world(point), image.data_to_world(point))


def test_add_aligns_coarse_resolution_and_frame_range(viewer_model):
    full = make_block_image(6)
    image = viewer_model.add_image(
        [full, full[:, ::2, ::2]], **make_random_transform(np.random.default_rng(2), 3)
    )
    source = layers.Source(image, frame_axis=0, resolution=1, frames=(2, 5))
    (layer,) = layers.add(viewer_model, sna.segment(source.read(), frame_axis=0), like=source)
    assert layer.data.shape == (3, 6, 8)
    for coarse, fine in [((0, -0.5, -0.5), (2, -0.5, -0.5)), ((2, 5.5, 7.5), (4, 11.5, 15.5))]:
        np.testing.assert_allclose(layer.data_to_world(coarse), image.data_to_world(fine))


@pytest.mark.parametrize(
    ("leading_shape", "axes", "shape"),
    [
        ((2,), {"channel_axis": 0}, (12, 16)),
        ((5, 2), {"channel_axis": 1, "frame_axis": 0}, (5, 2, 12, 16)),
        ((2, 5), {"channel_axis": 0, "frame_axis": 1}, (5, 12, 16)),
        ((5, 6), {"channel_axis": None, "frame_axis": 1}, (5, 6, 12, 16)),
    ],
)
def test_add_aligns_channel_and_frame_axes(viewer_model, leading_shape, axes, shape):
    pixels = make_block_image(*leading_shape)
    image = viewer_model.add_image(pixels, scale=range(1, pixels.ndim + 1))
    (layer,) = layers.add(viewer_model, sna.segment(pixels, **axes), like=image)
    assert layer.data.shape == shape
    np.testing.assert_array_equal(layer.scale, image.scale[-len(shape) :])
    layer.data[0] = 0  # The data must be writable.


def test_features_have_one_row_per_region_and_frame(viewer_model):
    pixels = make_block_image(5)
    pixels[1] = 0  # This frame has only one level.
    result = sna.segment(pixels, frame_axis=0, beta=0.5)
    (layer,) = layers.add(viewer_model, result, live=True)
    for frame, hierarchy in zip(np.asarray(layer.data), result, strict=True):
        np.testing.assert_array_equal(frame - frame.min() + 1, hierarchy.labels)
    for level in range(len(layers.Levels(result))):
        layers.show_level(layer, level)
        labels, sizes = np.unique(np.asarray(layer.data), return_counts=True)
        np.testing.assert_array_equal(layer.features["index"], [0, *labels])
        np.testing.assert_array_equal(layer.features["num_pixels"], [0, *sizes])


def test_editable_layers_are_never_replaced(viewer_model):
    image = viewer_model.add_image(make_block_image())
    hierarchy = sna.segment(image.data, beta=0.5)
    expected = hierarchy.labels.copy()
    (static,) = layers.add(viewer_model, hierarchy, like=image)
    (live,) = layers.add(viewer_model, hierarchy, like=image, live=True)
    kept = layers.keep(viewer_model, live)
    duplicate = viewer_model.add_layer(type(live).create(*live.as_layer_data_tuple()))
    duplicate.data = duplicate.data.copy()
    viewer_model.layers.move(viewer_model.layers.index(live), len(viewer_model.layers))
    for layer in (static, kept, duplicate):
        layer.data[:] = 99
    layers.add(viewer_model, hierarchy, like=image, live=True)
    layers.show_level(live, -1)
    assert not live.editable
    np.testing.assert_array_equal(hierarchy.labels, expected)
    for layer in (static, kept, duplicate):
        assert layer.editable
        assert (layer.data == 99).all()
        with pytest.raises(ValueError, match="not live"):
            layers.show_level(layer, 0)


def test_add_rejects_invalid_results(viewer_model):
    image = viewer_model.add_image(np.zeros((5, 6)), name="small")
    hierarchy = sna.segment(make_block_image())
    with pytest.raises(ValueError, match=r"shape \(12, 16\), but 'small' has \(5, 6\)"):
        layers.add(viewer_model, hierarchy, like=image)
    with pytest.raises(ValueError, match=r"level must be in the range .* got 99"):
        layers.add(viewer_model, hierarchy, level=99)
    for result in (hierarchy.labels, [], [hierarchy.labels]):
        with pytest.raises(TypeError, match="cannot create layers"):
            layers.add(viewer_model, result)
    assert len(viewer_model.layers) == 1
    cube = viewer_model.add_image(np.zeros((5, 5, 5)))
    with pytest.raises(ValueError, match=r"frame axis .* is ambiguous"):
        layers.add(viewer_model, sna.segment(cube.data, frame_axis=1), like=cube)


def test_add_aligns_grayscale_result_with_rgb_layer(viewer_model):
    image = viewer_model.add_image(np.dstack([make_block_image() / 12] * 3), rgb=True, scale=(2, 3))
    (layer,) = layers.add(viewer_model, sna.segment(make_block_image()), like=image)
    np.testing.assert_array_equal(layer.extent.world, image.extent.world)
