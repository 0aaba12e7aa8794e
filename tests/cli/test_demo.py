"""`sna demo`."""

import sys
import tempfile
from pathlib import Path

import napari
import numpy as np
import PIL.Image
import pytest
import skimage.data
import tifffile
from cli.helpers import run_command

import napari_sna as sna
from napari_sna import simulation
from napari_sna.cli.commands import demo


def test_demo_receives_output_directory(monkeypatch):
    directories = []
    monkeypatch.setattr(demo, "run_demo", lambda output: directories.append(output) or 0)
    assert run_command("demo") == run_command("demo -o results") == 0
    assert directories == [None, Path("results")]


def test_demo_without_napari_prints_install_command(monkeypatch, capsys):
    monkeypatch.setattr(demo, "find_spec", lambda name: None)
    assert run_command("demo") == 1
    assert "pip install" in capsys.readouterr().err


def test_demo_without_display_writes_files_and_prints_paths(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    demo.run_demo()
    lines = capsys.readouterr().out.splitlines()
    labels, preview, _, dem, relief = (Path(line.split(maxsplit=1)[1]) for line in lines[-5:])
    nuclei, table, _ = (Path(line.split(maxsplit=1)[1]) for line in lines[-8:-5])
    assert len(table.read_bytes().splitlines()) - 1 == tifffile.imread(nuclei).max() > 50
    np.testing.assert_array_equal(
        tifffile.imread(labels), sna.segment(skimage.data.coffee()).labels
    )
    with PIL.Image.open(preview) as image:
        assert image.size == (600, 400)
    assert np.nanmedian(np.abs(tifffile.imread(dem) - simulation.simulate().height)) < 15
    with PIL.Image.open(relief) as image:
        assert np.std(image) > 10

    labels.write_text("existing")
    with pytest.raises(FileExistsError):
        demo.run_demo(labels.parent)
    assert labels.read_text() == "existing"


def test_demo_with_display_shows_objects_regions_and_dem(
    viewer, make_napari_viewer_proxy, monkeypatch, qtbot
):
    terrain_viewer, objects_viewer = make_napari_viewer_proxy(), make_napari_viewer_proxy()
    viewers = [objects_viewer, viewer, terrain_viewer]

    def is_done():
        return (
            "nuclei objects" in objects_viewer.layers
            and "coffee regions" in viewer.layers
            and "mountains tie points" in terrain_viewer.layers
        )

    monkeypatch.setattr(napari, "Viewer", lambda **_: viewers.pop())
    monkeypatch.setattr(napari, "run", lambda: qtbot.waitUntil(is_done, timeout=60_000))
    viewer.show()
    demo.run_demo()
    with_regions = viewer.screenshot(flash=False)
    viewer.layers["coffee regions"].visible = False
    without_regions = viewer.screenshot(flash=False)
    assert without_regions[..., 0].std() > 10
    assert (with_regions != without_regions).any(axis=-1).mean() > 0.1
