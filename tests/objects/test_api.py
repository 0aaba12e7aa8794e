import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from support.nuclei import compute_object_f1, make_ball_labels, render_fluorescence
from support.partitions import assert_canonical, is_nested

import napari_sna as sna
from napari_sna.objects import prediction

TRUTH = make_ball_labels()
IMAGE = render_fluorescence(TRUTH)


def add_hot_pixels(image):
    result = image.copy()
    result.flat[np.random.default_rng(0).choice(image.size, 10)] = 65535
    return result


def test_default_result_is_consistent():
    objects = sna.segment_objects(IMAGE)
    assert compute_object_f1(objects.labels, TRUTH) == 1
    assert_canonical(objects.labels, TRUTH.max())
    assert len(objects) == len(objects.scores) == TRUTH.max()
    assert ((objects.scores > 0.5) & (objects.scores <= 1)).all()
    assert is_nested(objects.hierarchy[0], objects.labels)
    table = objects.table()
    assert_allclose(table["intensity_mean"], ndimage.mean(IMAGE, objects.labels, table["label"]))
    parameters = json.loads(json.dumps(objects.parameters))
    assert_array_equal(sna.segment_objects(IMAGE, **parameters).labels, objects.labels)


@pytest.mark.parametrize("diameter", [7, 14, 40, 110])
def test_diameter_is_estimated(diameter):
    truth = make_ball_labels((max(4 * diameter, 64),) * 2, diameter)
    objects = sna.segment_objects(render_fluorescence(truth, blur=diameter / 20))
    assert objects.diameter == pytest.approx(diameter, rel=0.25)
    assert compute_object_f1(objects.labels, truth) == 1


@pytest.mark.parametrize(
    "change",
    [
        lambda image: 1000 - image,
        lambda image: 1e9 + image / 7,
        lambda image: image * np.linspace(0.3, 1, image.shape[1]),
        lambda image: image.astype(">u2"),
        lambda image: np.dstack([0 * image, 0 * image, image]),
        add_hot_pixels,
    ],
    ids=["inverted", "offset", "illumination", "big-endian", "blue", "hot pixels"],
)
def test_acquisition_changes_keep_objects(change):
    assert compute_object_f1(sna.segment_objects(change(IMAGE)).labels, TRUTH) == 1


@pytest.mark.parametrize("fill_value", [0, 65535])
@pytest.mark.parametrize("width", [12, [(0, 40), (0, 0)]])
def test_constant_border_is_background(fill_value, width):
    labels = sna.segment_objects(np.pad(IMAGE + 5000, width, constant_values=fill_value)).labels
    assert compute_object_f1(labels, np.pad(TRUTH, width)) == 1


def test_noise_free_background_is_not_a_border():
    assert compute_object_f1(sna.segment_objects(TRUTH > 0).labels, TRUTH) == 1


def test_touching_objects_are_separated():
    rows, columns = np.indices((64, 128))
    distances = np.stack([np.hypot(rows - 32, columns - center) for center in (30, 50, 70, 90)])
    truth = np.where(distances.min(axis=0) < 12, distances.argmin(axis=0) + 1, 0)
    assert compute_object_f1(sna.segment_objects(render_fluorescence(truth)).labels, truth) == 1


def test_stained_section_gives_nuclei_but_not_gaps():
    cells = make_ball_labels((160, 160))
    nuclei = np.where(cells % 3, cells, 0)
    densities = np.dstack([0.08 * (cells == 0) + 0.9 * (nuclei > 0), 0.8 * (cells == 0)])
    densities *= np.random.default_rng(0).normal(1, 0.15, densities.shape)
    densities = ndimage.gaussian_filter(densities, (1, 1, 0))
    image = 240 * np.exp(-densities @ [[0.65, 0.70, 0.29], [0.07, 0.99, 0.11]])
    assert compute_object_f1(sna.segment_objects(image.astype(np.uint8)).labels, nuclei) == 1


@pytest.mark.parametrize(
    "image",
    [
        np.random.default_rng(0).poisson(3, (150, 170)),
        np.zeros((40, 50)),
        np.full((40, 50), np.nan),
        np.ones((1, 1)),
    ],
    ids=["noise", "constant", "missing", "one pixel"],
)
def test_empty_field_has_no_objects(image):
    objects = sna.segment_objects(image)
    assert len(objects) == 0
    assert_array_equal(objects.labels, np.zeros(image.shape))


@pytest.mark.parametrize("depth_step", [1, 2.5])
def test_volume_follows_spacing(depth_step):
    spacing = (depth_step, 1, 1)
    truth = make_ball_labels((round(65 / depth_step), 64, 64), spacing=spacing)
    image = render_fluorescence(truth, blur=(1 / depth_step, 1, 1))
    assert compute_object_f1(sna.segment_objects(image, spacing=spacing).labels, truth) == 1


def test_frames_channels_and_masks():
    mask = np.indices(IMAGE.shape)[1] < 92
    stack = np.stack([np.dstack([0 * frame, frame]) for frame in (IMAGE, IMAGE[::-1])])
    first, second = sna.segment_objects(stack, frame_axis=0, channel_axis=-1, channel=1, mask=mask)
    assert not first.labels[~mask].any()
    assert compute_object_f1(first.labels, TRUTH * mask) == 1
    assert compute_object_f1(second.labels, TRUTH[::-1] * mask) == 1


def test_each_seed_gives_one_object_with_its_label():
    seeds = 10 * TRUTH * (ndimage.distance_transform_edt(TRUTH) > 5) * (TRUTH > 2)
    seeds[-2:, -2:] = 7  # on the background
    labels = sna.segment_objects(IMAGE, seeds=seeds).labels
    assert_array_equal(np.unique(labels), np.unique(seeds))
    assert_array_equal(labels[seeds > 0], seeds[seeds > 0])
    assert compute_object_f1(labels * (labels != 7), TRUTH * (TRUTH > 2)) == 1


def test_filters_drop_objects():
    image, truth = IMAGE[15:], TRUTH[15:]
    inner = truth * ~np.isin(truth, truth[0])
    assert compute_object_f1(sna.segment_objects(image, exclude_border=True).labels, inner) == 1
    assert len(sna.segment_objects(image, min_size=1000)) == 0
    objects = sna.segment_objects(image)
    is_kept = objects.select(min_score=float(np.median(objects.scores)))
    assert 0 < is_kept.sum() < len(objects)
    kept = objects.filter(is_kept)
    assert_array_equal(kept.labels, objects.labels * np.append(False, is_kept)[objects.labels])
    assert_array_equal(kept.scores, objects.scores[is_kept])


def test_result_ignores_threads_and_tiles(monkeypatch):
    image = render_fluorescence(make_ball_labels((300, 420)))
    expected = sna.segment_objects(image, threads=1)
    actual = sna.segment_objects(image, threads=3)
    assert_array_equal(actual.hierarchy.base, expected.hierarchy.base)
    assert_array_equal(actual.scores, expected.scores)
    monkeypatch.setattr(prediction, "TILE_SIDE", 256)
    assert np.mean(sna.segment_objects(image).labels != expected.labels) < 1e-4


def test_progress_rises_and_cancels():
    fractions = []
    sna.segment_objects(IMAGE, progress=fractions.append)
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1
    with pytest.raises(ZeroDivisionError):
        sna.segment_objects(IMAGE, progress=lambda _: 1 / 0)


@pytest.mark.parametrize(
    "options",
    [{"diameter": 0.1}, {"channel": 1}, {"min_score": 2}, {"seeds": np.zeros((3, 3), int)}],
    ids=lambda options: next(iter(options)),
)
def test_invalid_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        sna.segment_objects(IMAGE, **options)


def test_invalid_model_is_rejected(tmp_path):
    with pytest.raises(FileNotFoundError, match="general"):
        sna.segment_objects(IMAGE, model="nuclei")
    (tmp_path / "model.onnx").write_text("text")
    with pytest.raises(ValueError, match="not an ONNX model"):
        sna.segment_objects(IMAGE, model=tmp_path / "model.onnx")
