"""The selection of input files in a directory."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from cli.helpers import list_names, run_command
from support.phases import make_ramp
from support.rasters import write_envi

from napari_sna import pipelines

IGRAM = np.exp(1j * make_ramp((24, 32), 0.3, 0.5)).astype(np.complex64)
IMAGE = np.angle(IGRAM)


@pytest.mark.parametrize("command", ["segment", "unwrap", "dem --height-of-ambiguity 9"])
def test_every_entry_is_processed_or_reported(command, capsys):
    Path("nested").mkdir()
    names = ["a.tif", ".b.tif", "c_labels.tif", "d_mask.tif", "e.unknown", "f", "g.unw.tif"]
    for name in names:
        tifffile.imwrite(name, IMAGE)
    assert run_command(f"{command} . -o out") == 0
    lines = capsys.readouterr().err.splitlines()
    skipped = {name for line in lines for name in line.partition("): ")[2].split(", ")}
    processed = {name for name in names for output in list_names("out") if output[0] == name[0]}
    assert "a.tif" in processed
    assert skipped == {*names, "nested"} - processed


@pytest.mark.parametrize("command", ["segment --table", "unwrap --confidence", "distance-map"])
def test_rerun_does_not_process_its_results(command):
    tifffile.imwrite("a.tif", IMAGE)
    np.save("a.npy", IMAGE)
    assert run_command(f"{command} . --preview") == 0
    before = list_names()
    assert run_command(f"{command} . --preview --overwrite") == 0
    assert list_names() == before


@pytest.mark.parametrize(("command", "option"), [("unwrap", "corr"), ("segment", "mask")])
def test_input_that_resembles_companion_is_processed(command, option, capsys):
    for name in ("peru", "chile"):
        tifffile.imwrite(f"{name}.tif", IMAGE)
        tifffile.imwrite(f"c{name}.tif", np.full(IMAGE.shape, 0.9))
    assert run_command(f"{command} . --{option} c{{name}}.tif -o out") == 0
    assert {name[:4] for name in list_names("out")} == {"peru", "chil"}
    assert f"(used as --{option}): cchile.tif, cperu.tif" in capsys.readouterr().err


def test_companion_that_is_named_by_its_sidecar_is_not_an_input():
    write_envi("a.int", IGRAM, IGRAM.shape)
    write_envi("a_w.img", np.ones(IGRAM.shape, np.float32), IGRAM.shape)
    assert run_command("unwrap . --weights {name}_w.hdr -o out") == 0
    assert list_names("out") == ["a.unw.conncomp.tif", "a.unw.tif"]


def test_unexpected_exception_does_not_stop_other_files(monkeypatch, capsys):
    def segment_file(source, target, **options):
        return original(source, target, **options) if source.stem == "b" else {}[source.stem]

    original = pipelines.segment_file
    monkeypatch.setattr(pipelines, "segment_file", segment_file)
    for name in "ab":
        np.save(name, IMAGE)
    assert run_command("segment . -o out") == 1
    assert list_names("out") == ["b_labels.tif"]
    assert "KeyError" in capsys.readouterr().err


@pytest.mark.parametrize(
    "command", ["segment a.npy -o", "unwrap a.npy -o", "unwrap a.npy --store", "demo -o"]
)
def test_url_does_not_become_directory(command, capsys):
    np.save("a.npy", IMAGE)
    assert run_command(f"{command} file:///results/") == 1
    assert "must be a local path" in capsys.readouterr().err
    assert list_names() == ["a.npy"]
