"""`sna distance-map`, `sna cluster` and `sna grow-regions`."""

import re
from inspect import signature
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import tifffile
from cli.helpers import list_names, run_command
from numpy.testing import assert_allclose, assert_array_equal

import napari_sna as sna
from napari_sna.io import read_image
from napari_sna.rendering import color_bands

BANDS = color_bands((36, 48))
IMAGE = BANDS.image


@pytest.fixture(autouse=True)
def input_directory(working_directory):
    Path("in").mkdir()
    PIL.Image.fromarray(IMAGE).save("in/a.png")


@pytest.mark.parametrize(
    ("command", "extra_options"),
    [
        ("segment", "n_regions table hierarchy scheduler workers memory"),
        ("distance-map", "frame_axis"),
        ("cluster", "table"),
        ("grow-regions", "table"),
    ],
)
def test_options_match_api_signature(command, extra_options, capsys):
    with pytest.raises(SystemExit):
        run_command(f"{command} --help")
    flags = re.findall(r"^  (?:-n[^,]*, )?--([\w-]+)", capsys.readouterr().out, re.MULTILINE)
    keywords = signature(getattr(sna, command.replace("-", "_"))).parameters.keys()
    expected = keywords - {"image", "progress"} | {
        "preview",
        "overwrite",
        "series",
        "settings",
        *extra_options.split(),
    }
    assert {flag.replace("-", "_") for flag in flags} == expected


def test_distance_map_to_neighbors_color_and_region():
    assert run_command("distance-map in/a.png --ignore-highlights --noise 4,5,6 --preview") == 0
    expected = sna.distance_map(IMAGE, ignore_highlights=True, noise=(4, 5, 6))
    assert_array_equal(tifffile.imread("in/a_distance.tif"), expected)
    assert np.array(PIL.Image.open("in/a_distance_preview.png")).max() == 255

    assert run_command("distance-map in/a.png --kind sqeuclidean --reference 9,8,7 -o c.npy") == 0
    assert_allclose(np.load("c.npy"), ((IMAGE - [9.0, 8, 7]) ** 2).sum(axis=-1), rtol=1e-5)
    PIL.Image.fromarray(BANDS.labels == 2).save("region.png")
    assert run_command("distance-map in/a.png --kind angle --reference region.png -o r.npy") == 0
    expected = sna.distance_map(IMAGE, "angle", reference=BANDS.labels == 2)
    assert_array_equal(np.load("r.npy"), expected)


def test_distance_map_processes_frames_separately_and_writes_them_first():
    np.save("stack.npy", np.stack([IMAGE, IMAGE[::-1]], axis=1).transpose(3, 0, 1, 2))
    command_line = "distance-map stack.npy --channel-axis 0 --frame-axis 2 --kind lab -o d.tif"
    assert run_command(command_line) == 0
    expected, file = sna.distance_map(IMAGE, "lab"), read_image("d.tif")
    assert_array_equal(file.data, [expected, expected[::-1]])
    assert file.frame_axis == 0


def test_cluster_writes_table_and_preview(capsys):
    command_line = "cluster in/a.png -n 3 --method mrf --seed 2 -o c.png --table --preview"
    assert run_command(command_line) == 0
    assert capsys.readouterr().out == "c.png: 3 classes\n"
    expected = sna.cluster(IMAGE, 3, method="mrf", seed=2)
    assert_array_equal(read_image("c.png").data, expected.labels)
    assert_allclose(pd.read_csv("c.csv").filter(like="prototype"), expected.prototypes)
    assert_allclose(PIL.Image.open("c_preview.png"), expected.prototype_image(), atol=0.5)


def test_explicit_prototypes_and_seeds_match_api():
    np.save("painted.npy", painted := 5 * BANDS.labels * (np.arange(48) == 30))
    for command_line, expected in [
        (
            "cluster --prototypes 200,0,0;0,0,200",
            sna.cluster(IMAGE, prototypes=200 * np.eye(3)[::2]),
        ),
        ("cluster --painted painted.npy", sna.cluster(IMAGE, painted=painted)),
        ("grow-regions --points 5,30;30,30", sna.grow_regions(IMAGE, points=[(5, 30), (30, 30)])),
        ("grow-regions --min-size 50", sna.grow_regions(IMAGE, min_size=50)),
    ]:
        assert run_command(f"{command_line} in/a.png -o out.tif --overwrite") == 0
        assert_array_equal(tifffile.imread("out.tif"), expected.labels)
    with pytest.raises(SystemExit, match="2"):
        run_command("cluster in/a.png")


def test_cluster_preserves_frames_and_spacing():
    metadata = {"axes": "TYX", "PhysicalSizeY": 2.0, "PhysicalSizeX": 0.5}
    stack = np.stack([IMAGE[..., 0], IMAGE[::-1, :, 0]])
    tifffile.imwrite("t.ome.tif", stack, metadata=metadata)
    assert run_command("cluster t.ome.tif -n 4 -o out.tif") == 0
    file = read_image("out.tif")
    assert (file.frame_axis, file.spacing) == (0, (2.0, 0.5))
    assert_array_equal(file.data[0], file.data[1, ::-1])


def test_directory_continues_after_failure_and_skips_outputs_of_other_commands(capsys):
    Path("in/0.png").write_text("not an image")
    for command in ("segment", "distance-map", "cluster -n 2", "grow-regions"):
        assert run_command(f"{command} in --preview") == 1
        assert "1 of 2 files failed" in capsys.readouterr().err
    assert len(list_names("in")) == 2 + 4 * 2
    assert run_command("cluster in/a.png -n 3") == 1
    assert "exists" in capsys.readouterr().err


def test_distance_map_defaults_to_sqeuclidean_for_grayscale():
    np.save("gray.npy", np.array([[1, 1, 4], [1, 1, 4]], np.uint8))
    assert run_command("distance-map gray.npy -o map.npy") == 0
    assert_allclose(np.load("map.npy"), [[0, 9, 9]] * 2, rtol=1e-6)
