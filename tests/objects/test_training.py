from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.nuclei import compute_object_f1, make_ball_labels, render_fluorescence

import napari_sna as sna
from napari_sna.objects.model import Predictor, load_model

TRUTH = make_ball_labels()
IMAGE = render_fluorescence(TRUTH)


def test_fine_tuning_learns_from_partial_labels(tmp_path):
    """The user calls the dim objects background, and leaves the right part unlabeled."""
    expected = TRUTH * (TRUTH % 2)
    image = np.where((TRUTH > 0) & (expected == 0), IMAGE // 3 + 75, IMAGE)
    labels = np.where(np.indices(TRUTH.shape)[1] < 92, expected, -1)
    model = sna.train_model([image], [labels], steps=25, threads=1)
    assert model.diameter == pytest.approx(18, rel=0.05)
    model.save(tmp_path / "bright.onnx")
    objects = sna.segment_objects(image, model=tmp_path / "bright.onnx")
    assert objects.diameter == model.diameter
    assert_array_equal(objects.labels, sna.segment_objects(image, model=model).labels)
    before = compute_object_f1(sna.segment_objects(image).labels, expected)
    assert compute_object_f1(objects.labels, expected) > before + 0.1
    assert str(Path(sna.__file__).parent).encode() not in model.content


def test_pytorch_network_matches_the_onnx_model():
    import torch

    from napari_sna.objects.training.export import import_network

    planes, model = np.random.default_rng(0).random((2, 48, 80), np.float32), load_model("general")
    with torch.no_grad():
        expected = import_network(model.content)(
            torch.tensor(planes[:, None]), torch.ones(2, 1, 1, 1)
        )
    for actual, logits in zip(
        Predictor(model, True, 1).compute_logits(planes), expected, strict=True
    ):
        assert_allclose(actual, logits, atol=2e-3, rtol=1e-3)
    assert len(model.content) < 4e6


def test_crops_keep_intensities_on_their_labels():
    import torch

    from napari_sna.objects.training.crops import CropSampler, TrainingImage

    image = TrainingImage((TRUTH > 0).astype(np.float32), TRUTH, diameter=18)
    batch = CropSampler([image], torch.Generator().manual_seed(0)).sample(16, 64, 2, 0)
    assert ((batch.intensity > 0.5) != (batch.labels > 0)).float().mean() < 0.015


def test_training_command_resumes(tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "training")
    import synthetic
    import train

    for render in synthetic.RENDERERS:
        image, labels = render(np.random.default_rng(0), 96, 20)
        assert np.isfinite(image).all()
        assert (labels.max() > 0) == (render is not synthetic.render_empty_field)
    for name in train.DATA_SETS:
        for kind, array in (("images", IMAGE), ("labels", TRUTH.astype(np.uint16))):
            (tmp_path / name / kind).mkdir(parents=True)
            PIL.Image.fromarray(array).save(tmp_path / name / kind / "a.png")
    monkeypatch.setattr(train, "CHECKPOINT_INTERVAL", 1)
    monkeypatch.setattr(train, "export_network", lambda *_: b"model")  # tested above
    arguments = [tmp_path, tmp_path / "a.onnx", "--checkpoint", tmp_path / "a.pt"]
    for steps in (2, 3):
        train.main([*map(str, arguments), f"--steps={steps}", "--synthetic-count=2"])
    lines = capsys.readouterr().out.splitlines()
    assert [line.partition(":")[0] for line in lines] == ["step 1", "step 2", "step 3"]
    assert (tmp_path / "a.onnx").read_bytes() == b"model"


@pytest.mark.parametrize(
    ("images", "labels", "pattern"),
    [
        (IMAGE, TRUTH, "lists"),
        ([IMAGE], [TRUTH, TRUTH], "entries"),
        ([IMAGE], [TRUTH[1:]], r"labels\[0\] has shape"),
        ([IMAGE], [0 * TRUTH], "at least one object"),
        ([IMAGE], [TRUTH > 0], "its own label"),
        ([IMAGE], [TRUTH - 2], "from -1"),
    ],
)
def test_invalid_training_data_is_rejected(images, labels, pattern):
    with pytest.raises((TypeError, ValueError), match=pattern):
        sna.train_model(images, labels)
