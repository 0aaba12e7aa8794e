import json
from pathlib import Path

import numpy as np
import pytest
from napari.components import ViewerModel
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import ndimage
from support.partitions import make_blob_image

import napari_sna as sna
from napari_sna import layers

DATA = Path(__file__).parents[1] / "data"
# The shape of each image, the keywords of its layer, and those of `segment`.
CASES = {
    "gray": ((20, 24), {}, {}),
    "rgb": ((20, 24, 3), {"rgb": True}, {}),
    "volume": ((5, 10, 12), {}, {"channel_axis": None}),
    "frames": ((5, 10, 12), {}, {"frame_axis": 0}),
    "frames and channels": ((5, 2, 10, 12), {}, {"frame_axis": 0, "channel_axis": 1}),
    "channels and frames": ((2, 5, 10, 12), {}, {"frame_axis": 1, "channel_axis": 0}),
}


@pytest.fixture
def viewer_model():
    return ViewerModel()


@pytest.fixture(params=CASES)
def regions(request, viewer_model):
    shape, keywords, options = CASES[request.param]
    image = viewer_model.add_image(make_blob_image(shape, 1, seed=0)[..., 0], **keywords)
    return layers.add(viewer_model, sna.segment(image.data, **options), like=image, live=True)[0]


@pytest.fixture
def reopen(viewer_model, tmp_path):
    """A function that saves a layer, and opens the file in a new viewer."""

    def save_and_open(layer):
        layers.save_hierarchy(viewer_model, layer, tmp_path / "a.sna", overwrite=True)
        return layers.open_hierarchy(ViewerModel(), tmp_path / "a.sna")[0]

    return save_and_open


def test_level_and_transform_are_restored(regions, reopen):
    rng, ndim = np.random.default_rng(0), regions.ndim
    layers.show_level(regions, 1)
    affine = np.eye(ndim + 1)
    affine[-3:-1, -3:] += rng.uniform(-0.3, 0.3, (2, 3))
    regions.scale, regions.translate = rng.uniform(0.5, 3, (2, ndim))
    regions.rotate, regions.affine, regions.opacity = 30, affine, 0.9
    regions.units, regions.axis_labels = ("nm",) * ndim, tuple("abde"[:ndim])
    regions.new_colormap(seed=3)
    reopened = reopen(reopen(regions))

    point = rng.uniform(0, 5, ndim)
    assert_allclose(reopened.data_to_world(point), regions.data_to_world(point))
    for name in ("units", "axis_labels", "opacity"):
        assert getattr(reopened, name) == getattr(regions, name)
    assert_array_equal(reopened.get_color(3), regions.get_color(3))
    assert reopened.features.equals(regions.features)
    assert_array_equal(reopened.data, regions.data)
    for layer in (regions, reopened):
        layers.show_level(layer, 0)
    assert_array_equal(reopened.data, regions.data)


def test_load_returns_the_displayed_level_of_each_frame(regions, reopen, tmp_path):
    layers.show_level(regions, 1)
    reopen(regions)
    loaded, record = sna.load(tmp_path / "a.sna"), regions.metadata["sna"]
    assert isinstance(loaded, list) == isinstance(record["result"], list)
    pairs = zip(record["levels"].frames, record["levels"].own_levels(1), strict=True)
    assert_equal([h.labels for h in layers.Levels(loaded).frames], [h[i] for h, i in pairs])


def test_painting_is_restored_and_can_be_continued(viewer_model, regions, reopen):
    layer, has_channels = layers.keep(viewer_model, regions, 1), regions.ndim == 4
    for label, columns in [(900, np.s_[2:5]), (0, np.s_[4:7]), (1, np.s_[-2:])]:
        layer.data[..., 3:8, columns] = label
        expected = layer.data.copy()
        if has_channels:  # napari paints on the displayed channel only.
            record = layer.metadata["sna"]
            layer.data[:, 0] = record["levels"].labels(record["level"])
        layer = reopen(layer)
        assert layer.editable
        assert_array_equal(layer.data, expected)
    assert_array_equal(reopen(layer).data, expected)


def test_painted_regions_are_measured_on_the_image(viewer_model, reopen):
    image = viewer_model.add_image(make_blob_image((20, 24), 1, seed=0)[..., 0])
    (layer,) = layers.add(viewer_model, sna.segment(image.data), like=image)
    layer.features = layer.features.assign(note=["a", *[None] * (len(layer.features) - 1)])
    layer.data[3:9, 4:11] = 500
    features = reopen(layer).features
    assert_array_equal(features["num_pixels"], np.bincount(layer.data.ravel()))
    assert features["intensity_mean"][500] == pytest.approx(
        ndimage.mean(image.data, layer.data, 500)
    )
    assert features["note"].dropna().tolist() == ["a"]


def test_format_1_opens_as_live_layer(viewer_model):
    (layer,) = layers.open_hierarchy(viewer_model, DATA / "format_1.sna")
    assert layer.data.tolist() == [[1, 1, 2, 2], [1, 0, 2, 3]]
    assert (layer.name, tuple(layer.scale)) == ("format_1", (2, 1))
    assert layer.features["num_pixels"].tolist() == [0, 3, 3, 1]
    layers.show_level(layer, -1)
    assert layer.data.max() == 1


def test_format_2_opens_with_frames_and_edits(viewer_model):
    regions, strokes = layers.open_hierarchy(viewer_model, DATA / "format_2.sna")
    assert np.asarray(regions.data).tolist() == [[[1, 1, 1, 1, 3, 3]], [[4, 8, 5, 5, 6, 6]]]
    assert strokes.data.tolist() == [[[0] * 6], [[1, 2, 0, 0, 0, 0]]]
    assert (tuple(regions.scale), str(regions.units[-1])) == ((1, 2, 0.5), "micrometer")
    correction = regions.metadata["sna"]["correction"]
    assert correction.history.edits[0].together == [[(0, 0), (0, 2)]]
    assert correction.originals[0].labels.tolist() == [[1, 1, 2, 2, 3, 3]]


def test_corrupt_layer_state_is_reported(viewer_model, tmp_path):
    (layer,) = layers.add(viewer_model, sna.segment(np.eye(5)))
    layers.save_hierarchy(viewer_model, layer, path := tmp_path / "a.sna")
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].tobytes())
    for key in ("level", "result_levels", "layout", "attributes", "input", "correction"):
        text = json.dumps(header | {"viewer": header["viewer"] | {key: [99]}})
        with path.open("wb") as file:
            np.savez(file, **arrays | {"header": np.frombuffer(text.encode(), np.uint8)})
        with pytest.raises(ValueError, match="corrupt"):
            layers.open_hierarchy(viewer_model, path)
