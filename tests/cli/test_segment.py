"""`sna segment`."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import tifffile
from cli.helpers import list_names, run_command
from numpy.testing import assert_array_equal
from support.partitions import make_blob_image, make_quadrant_image, make_quadrant_labels

import napari_sna as sna
from napari_sna.cli import batch
from napari_sna.io import read_image


@pytest.fixture(autouse=True)
def input_directory(working_directory):
    Path("in").mkdir()
    PIL.Image.fromarray(make_quadrant_image()).save("in/a.png")


def run_segment(arguments):
    return run_command(f"segment {arguments}")


def test_segment_does_not_import_napari():
    command = ["-X", "importtime", "-m", "napari_sna", "segment", "in/a.png", "-o", "labels.tif"]
    process = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True)
    assert process.stdout == "labels.tif: 4 regions\n"
    imported = {arguments.split()[-1] for arguments in process.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"napari", "qtpy"}
    assert_array_equal(tifffile.imread("labels.tif"), make_quadrant_labels())


def test_n_regions_applies_to_all_outputs():
    assert run_segment("in/a.png -o out.png --n-regions 3 --preview --table --hierarchy") == 0
    assert list_names(".") == ["in", "out.csv", "out.png", "out.sna", "out_preview.png"]
    labels = read_image("out.png").data
    assert_array_equal(labels, sna.load("out.sna").cut(3))
    assert_array_equal(pd.read_csv("out.csv")["num_pixels"], np.bincount(labels.ravel())[1:])


def test_options_reach_api():
    image = np.moveaxis(make_blob_image((30, 40), 3, seed=0), -1, 0)
    mask = make_quadrant_labels((30, 40)) > 1
    np.save("image.npy", image)
    PIL.Image.fromarray(mask).save("mask.png")
    arguments = (
        "image.npy -o out.npy --channel-axis 0 --mask mask.png --beta 0.001,0.004 --spacing 2,1 "
        "--distance sqeuclidean --sampler anneal --no-refine --connectivity 2 --seed 7"
    )
    assert run_segment(arguments) == 0
    expected = sna.segment(
        image,
        channel_axis=0,
        mask=mask,
        beta=[0.001, 0.004],
        spacing=(2, 1),
        distance="sqeuclidean",
        sampler="anneal",
        refine=False,
        connectivity=2,
        seed=7,
    )
    assert_array_equal(np.load("out.npy"), expected.labels)


def test_frame_axis_overrides_file_axes():
    stack = np.stack(
        [make_quadrant_labels(), make_quadrant_labels() > 2, make_quadrant_labels()]
    ).astype(np.uint8)
    metadata = {"axes": "ZYX", "spacing": 5, "unit": "um"}
    tifffile.imwrite("z.tif", stack, imagej=True, resolution=(2, 2), metadata=metadata)
    assert run_segment("z.tif -o out.tif --frame-axis 0 --table --hierarchy --preview") == 0
    file = read_image("out.tif")
    assert (file.frame_axis, file.spacing, file.unit) == (0, (0.5, 0.5), "µm")
    assert pd.read_csv("out.csv")["frame"].tolist() == [0] * 4 + [1] * 2 + [2] * 4
    assert_array_equal(sna.load("out_0001.sna").labels, file.data[1])


def test_batch_continues_after_failure(capsys):
    Path("in/0 broken.png").write_text("not an image")
    Path("in/notes.txt").write_text("not an input")
    tifffile.imwrite("in/a.TIF", make_quadrant_image())
    assert run_segment("in missing.png -o out") == 1
    assert list_names("out") == ["a_TIF_labels.tif", "a_png_labels.tif"]
    errors = capsys.readouterr().err
    assert all(part in errors for part in ("0 broken.png", "missing.png", "2 of 4 files failed"))


def test_outputs_require_overwrite_and_are_skipped_as_inputs(capsys):
    assert run_segment("in --preview") == 0
    assert run_segment("in --n-regions 2") == 1
    assert "overwrite" in capsys.readouterr().err
    assert tifffile.imread("in/a_labels.tif").max() == 4
    assert run_segment("in --n-regions 2 --overwrite") == 0
    assert tifffile.imread("in/a_labels.tif").max() == 2
    assert list_names("in") == ["a.png", "a_labels.tif", "a_labels_preview.png"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in/a.png -o in/a.png --overwrite", "is an input"),
        ("in/a.png -o out.jpg", "labels are written as"),
        ("in -o out.tif", "must be a directory"),
        ("in/a.png other/a.png -o out", "collides with the output of"),
        ("in/a.png --n-regions 99999 --hierarchy", "n_regions is 99999"),
        ("in/a.png --beta 2,1", "beta must be non-decreasing"),
        (". -o out", "contains no input files"),
    ],
)
def test_failure_reports_cause_and_writes_nothing(arguments, message, capsys):
    assert run_segment(arguments) == 1
    assert message in capsys.readouterr().err
    assert (list_names("."), list_names("in")) == (["in"], ["a.png"])
    assert_array_equal(read_image("in/a.png").data, make_quadrant_image())


def test_channels_first_error_suggests_valid_flag(capsys):
    np.save("first.npy", np.moveaxis(make_quadrant_image(), -1, 0))
    assert run_segment("first.npy") == 1
    assert "--channel-axis 0 for channels, or --channel-axis none" in capsys.readouterr().err
    assert run_segment("first.npy --channel-axis 0") == run_segment("in/a.png") == 0
    assert_array_equal(read_image("first_labels.tif").data, read_image("in/a_labels.tif").data)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_bar_requires_terminal(is_terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(batch, "_BAR_DELAY_SECONDS", 0)
    assert run_segment("in/a.png") == 0
    assert ("%|" in stream.getvalue()) == is_terminal


def test_corrections_constrain_labels(capsys):
    strokes = np.zeros((40, 52, 3), np.uint8)
    strokes[30:, 2], strokes[30:, 9] = (255, 0, 0), (0, 0, 255)
    PIL.Image.fromarray(strokes).save("strokes.png")
    options = "--strokes strokes.png --together 0,0;0,51 --apart 20,40;38,40"
    assert run_segment(f"in/a.png -o out.tif {options}") == 0
    labels = tifffile.imread("out.tif")
    assert labels[0, 0] == labels[0, 51]
    assert labels[20, 40] != labels[38, 40]
    assert (labels[30:, 2] != labels[30:, 9]).all()
    assert run_segment("in/a.png -o bad.tif --together 0,0;0,5 --apart 0,5;0,0") == 1
    assert "kept apart by apart[0]" in capsys.readouterr().err
    assert not Path("bad.tif").exists()
