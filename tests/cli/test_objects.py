import json
import re
import shutil
from inspect import signature
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import roifile
import tifffile
from cli.helpers import list_names, run_command
from numpy.testing import assert_allclose, assert_array_equal
from support.plates import CHANNELS, DIAMETER, make_field, read_rows, write_field

import napari_sna as sna
from napari_sna import io
from napari_sna.pipelines import training

COMMAND = "segment-objects in -o out --channel DAPI --diameter 8um --batch-table objects.csv"


def read_counts(*names):
    return read_rows("objects_counts.csv", "file", *names, "count", "status")


@pytest.mark.parametrize(
    ("command", "function"), [("segment-objects", sna.segment_objects), ("train", sna.train_model)]
)
def test_command_has_every_option_of_its_function(command, function, capsys):
    with pytest.raises(SystemExit):
        run_command(f"{command} --help")
    flags = re.findall(r"^  --([\w-]+)", capsys.readouterr().out, re.MULTILINE)
    expected = signature(function).parameters.keys() - {"image", "images", "labels", "progress"}
    assert expected <= {flag.replace("-", "_") for flag in flags}


def test_batch_writes_one_table_and_marks_empty_and_failed_files(capsys):
    write_field("in/=a.tif", field := make_field(3))
    Path("in/b.tif").write_bytes(b"II*\0broken")
    write_field("in/c.tif", make_field(0))
    # Another magnification and channel order.
    write_field("in/d.tif", make_field(2, 2)[::-1], channels=CHANNELS[::-1], pixel_size=0.25)
    assert run_command(f"{COMMAND} --outlines geojson --preview --threads 2") == 1
    assert "in/b.tif" in capsys.readouterr().err
    assert read_counts() == [
        ("'=a.tif", "3", "ok"),
        ("b.tif", "", "failed"),
        ("c.tif", "0", "ok"),
        ("d.tif", "2", "ok"),
    ]
    labels = tifffile.imread("out/=a_labels.tif")
    assert_array_equal(labels, sna.segment_objects(field[1], diameter=DIAMETER).labels)
    assert read_rows("objects.csv", "file", "label", "unit") == [
        (name, str(label), "µm")
        for name, count in (("'=a.tif", 3), ("d.tif", 2))
        for label in range(1, count + 1)
    ]
    areas, means = np.array(read_rows("objects.csv", "area", "intensity_mean-GFP"), float).T
    assert_allclose(means[:3], [field[0][labels == label].mean() for label in (1, 2, 3)])
    assert_allclose(sorted(means[3:]), [400, 500], atol=3)
    assert_allclose(areas, np.pi * 4**2, rtol=0.35)
    assert len(json.loads(Path("out/=a_labels.geojson").read_text())["features"]) == 3
    assert PIL.Image.open("out/contact_sheet_01.png").width > 4 * 300


def test_scenes_and_frames_have_their_own_rows():
    Path("in").mkdir()
    with tifffile.TiffWriter("in/a.tif", ome=True) as tiff:
        write_field(tiff, np.stack([make_field(2), make_field(0)]), "TCYX", name="A1")
        write_field(tiff, make_field(1), name="B1")
    assert run_command(f"{COMMAND} --outlines imagej") == 0
    assert read_counts("series", "scene", "frame") == [
        ("a.tif", "0", "A1", "0", "2", "ok"),
        ("a.tif", "0", "A1", "1", "0", "ok"),
        ("a.tif", "1", "B1", "0", "1", "ok"),
    ]
    assert read_rows("objects.csv", "scene", "frame") == [("A1", "0"), ("A1", "0"), ("B1", "0")]
    assert len(roifile.roiread("out/a_s000_labels_rois.zip")) == 2
    # `{name}` includes the scene.
    seeds = "--seeds out/{name}_labels.tif --series 1"
    assert run_command(f"segment-objects in -o cells --channel 0 --diameter 30 {seeds}") == 0
    assert list_names("cells") == [".sna-batch", "a_s001_labels.tif"]


def test_seed_channel_equals_two_runs_and_joins_the_tables():
    write_field("in/a.tif", make_field(4))
    cells = "segment-objects in --channel GFP --diameter 15um --table"
    assert run_command(COMMAND) == 0
    assert run_command(f"{cells} -o two --seeds out/{{name}}_labels.tif") == 0
    assert run_command(f"{cells} -o one --seed-channel DAPI --seed-diameter 8um") == 0
    labels, seeds = map(tifffile.imread, ("one/a_labels.tif", "one/a_labels_seeds.tif"))
    assert_array_equal(labels, tifffile.imread("two/a_labels.tif"))
    assert_array_equal(seeds, tifffile.imread("out/a_labels.tif"))
    assert_array_equal(labels[seeds > 0], seeds[seeds > 0])
    expected = read_rows("objects.csv", "label", "area")
    assert read_rows("one/a_labels.csv", "label", "seed_area") == expected


def test_results_next_to_inputs_are_not_inputs_of_a_rerun():
    write_field("in/a.tif", make_field(1))
    command = "segment-objects in --channel 0 --seed-channel 1 --preview --batch-table objects.csv"
    assert run_command(command) == run_command(command) == 0
    assert read_rows("objects_counts.csv", "file") == [("a.tif",)]


def test_spacing_calibrates_files_without_metadata(capsys):
    Path("in").mkdir()
    np.save("in/a.npy", make_field(2))
    command = COMMAND.replace("DAPI", "1")
    assert run_command(command) == 1
    assert "--spacing and --unit" in capsys.readouterr().err
    assert run_command(f"{command} --spacing 0.5 --unit um") == 0
    assert read_rows("objects.csv", "unit") == [("µm",)] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--channel RFP", "'GFP' (0), 'DAPI' (1)"),
        ("--channel 2", "has 2 channels"),
        ("--diameter 8,5um", "such as 10um"),
        ("--seed-diameter 9", "requires --seed-channel"),
        ("--model missing.onnx", "missing.onnx"),
        ("--batch-table objects.xlsx", "must end in .csv"),
        ("--batch-table missing/objects.csv", "does not exist"),
    ],
)
def test_invalid_option_names_the_cause(options, message, capsys):
    write_field("in/a.tif", make_field(1))
    assert run_command(f"{COMMAND} {options}") == 1
    assert message in capsys.readouterr().err
    assert not Path("out/a_labels.tif").exists()


@pytest.fixture
def training_calls(monkeypatch):
    def train_model(images, labels, **options):
        calls.append((images, labels, options))
        return Model(b"weights")

    class Model(sna.ObjectModel):
        diameter = 16.0

    calls = []
    monkeypatch.setattr(training, "train_model", train_model)
    write_field("in/a.ome.tif", make_field(2))
    write_field("in/b.tif", make_field(3)[::-1], channels=CHANNELS[::-1])
    Path("in/unlabeled.tif").write_bytes(b"II*\0broken")
    Path("masks").mkdir()
    for count, name in ((2, "a.png"), (3, "b_labels.tif")):
        io.write_labels(f"masks/{name}", (make_field(count)[1] > 600) * count)
    return calls


@pytest.mark.parametrize("directory", ["masks", "in"])
def test_train_pairs_files_by_name(training_calls, directory, capsys):
    if directory == "in":
        shutil.move("masks/a.png", "in/a.ome_masks.png")
        shutil.move("masks/b_labels.tif", "in")
    assert run_command(f"train in {directory} -o m.onnx --channel DAPI --base-model none") == 0
    ((images, labels, options),) = training_calls
    assert_array_equal(images, [make_field(count)[1, ..., None] for count in (2, 3)])
    assert [each.max() for each in labels] == [2, 3]
    assert options["base_model"] is None
    assert "): unlabeled.tif\n" in capsys.readouterr().err
    assert run_command(f"train in {directory} -o m.onnx") == 1
    assert len(training_calls) == 1


def test_train_rejects_unusable_labels(training_calls, capsys):
    write_field("in/b.tif", make_field(3), pixel_size=1)
    assert run_command("train in masks -o m.onnx") == 1
    assert "one magnification" in capsys.readouterr().err
    io.write_labels("masks/a.png", (make_field(2)[1] > 600) * 255, overwrite=True)
    assert run_command("train in masks -o m.onnx") == 1
    assert "a.png is a binary mask" in capsys.readouterr().err
    assert run_command("train in masks/{name}.tif -o m.onnx") == 1
    assert "no image in in has labels" in capsys.readouterr().err
    assert not training_calls
