import numpy as np
import pytest

from napari_sna import rendering


@pytest.mark.parametrize("render", [rendering.glossy_objects, rendering.color_bands])
def test_rendering_follows_dichromatic_model(render):
    light = np.array([1, 0.8, 0.6])
    scene = render((90, 120), noise=0, white=light)
    assert np.unique(scene.labels).tolist() == list(range(1, len(scene.colors) + 1))
    unclipped = scene.image.max(axis=-1) < 255
    specular = (scene.image * 1.0 - scene.matte)[unclipped]
    assert specular.max() > 50
    for values, direction in (
        (scene.matte, light * scene.colors[scene.labels - 1]),
        (specular, light),
    ):
        unit = direction / np.linalg.norm(direction, axis=-1, keepdims=True)
        assert np.linalg.norm(np.cross(values, unit), axis=-1).max() < 1.8  # rounding


def test_seed_determines_scene():
    first, repeated, other = (rendering.glossy_objects((40, 50), seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first.image, repeated.image)
    assert not np.array_equal(first.labels, other.labels)


@pytest.mark.parametrize("options", [{"shape": (2, 50)}, {"noise": -1}, {"white": (1, 1)}])
def test_glossy_objects_rejects_invalid_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        rendering.glossy_objects(**options)
