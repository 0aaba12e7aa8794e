"""Blockwise commands, on local threads and on a cluster on the loopback interface."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import distributed
import numpy as np
import PIL.Image
import pytest
import rasterio
import tifffile
import zarr
from cli.helpers import list_names, run_command
from numpy.testing import assert_array_equal

import napari_sna as sna
from napari_sna import io
from napari_sna._utils import memory
from napari_sna.blockwise import grid
from napari_sna.blockwise.store import Store
from napari_sna.pipelines import scheduler

GEOREFERENCE = io.Georeference((30.0, 0.0, 5e5, 0.0, -30.0, 4e6), "EPSG:32611")
RAMP = np.fromfunction(lambda y, x: 0.7 * x + 0.004 * (y - 40) ** 2, (90, 110))


def make_mosaic_image(seed, shape=(5, 6)):
    rng = np.random.default_rng(seed)
    tiles = np.kron(rng.integers(20, 236, size=(*shape, 3)), np.ones((19, 19, 1), int))
    return (tiles + rng.integers(-5, 6, size=tiles.shape)).astype(np.uint8)


def get_block_mtimes(directory):
    """Return the modification time of each completed block."""
    paths = (path for path in Path(directory).glob("*") if "." not in path.name)
    return {path.name: path.stat().st_mtime_ns for path in paths if path.name != "staging"}


@pytest.fixture(scope="module")
def address():
    """The address of a local cluster whose workers have a different working directory."""
    options = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster:
        yield cluster.scheduler_address


@pytest.fixture(params=["threads", "cluster"])
def run_on_each_scheduler(request, address):
    options = "--memory 8GB" if request.param == "threads" else f"--scheduler {address}"
    return lambda command_line: run_command(f"{command_line} {options} --block-size 48")


def run_blockwise(command_line):
    return run_command(f"{command_line} --memory 8GB --block-size 48")


def test_segment_tiled_tiff_writes_ome_zarr_and_all_extra_outputs(run_on_each_scheduler):
    image, mask = make_mosaic_image(0), np.ones((95, 114), np.uint8)
    mask[:48, :60] = 0
    tifffile.imwrite("a.tif", image, tile=(16, 16), compression="zlib")
    np.save("mask.npy", mask)
    options = "--mask mask.npy --table --preview --hierarchy"
    assert run_on_each_scheduler(f"segment a.tif -o b.zarr {options}") == 0
    expected = sna.segment(image, mask=mask, block_size=48).labels.compute()
    assert_array_equal(zarr.open("b.zarr/0"), expected)
    assert_array_equal(sna.load("b.sna").labels, expected)
    assert len(Path("b.csv").read_text().splitlines()) == expected.max() + 1
    assert PIL.Image.open("b_preview.png").size == (114, 95)
    assert list_names() == ["a.tif", "b.csv", "b.sna", "b.zarr", "b_preview.png", "mask.npy"]


def test_geotiff_outputs_keep_georeference(run_on_each_scheduler, capsys):
    like = io.Raster(RAMP, GEOREFERENCE)
    io.write_raster("a.int.tif", np.exp(1j * RAMP), like=like)
    io.write_raster("a.cor.tif", np.full(RAMP.shape, 0.9), like=like)
    options = "--corr a.cor.tif --nlooks 8 --preview --confidence"
    assert run_on_each_scheduler(f"unwrap a.int.tif {options}") == 0
    assert "100.0% of the phase in 1 component" in capsys.readouterr().out
    assert np.ptp(io.read_raster("a.unw.tif").data - RAMP) < 1e-3
    assert run_on_each_scheduler("segment a.cor.tif -o labels.tif") == 0
    for name in ("a.unw.tif", "a.unw.conncomp.tif", "a.unw.confidence.tif", "labels.tif"):
        with rasterio.open(name) as file:
            assert file.profile["tiled"]
            assert tuple(file.transform)[:6] == GEOREFERENCE.transform
            assert file.crs == GEOREFERENCE.crs


def test_zarr_image_is_one_input_and_is_never_overwritten(capsys):
    Path("in").mkdir()
    zarr.create_array("in/a.zarr", data=make_mosaic_image(0))
    for _ in range(2):
        assert run_command("segment in --overwrite") == 0
    assert list_names("in") == ["a.zarr", "a_labels.zarr"]
    assert run_command("segment in/a_labels.zarr/0 -o in/a_labels.zarr --overwrite") == 1
    assert "contains an input" in capsys.readouterr().err
    assert_array_equal(zarr.open("in/a_labels.zarr/0"), sna.segment(make_mosaic_image(0)).labels)


def test_blockwise_is_automatic_only_if_file_exceeds_memory(monkeypatch, capsys):
    monkeypatch.setattr(grid, "_BLOCK_PIXELS_2D", 48**2)
    monkeypatch.setattr(scheduler, "get_available_memory", lambda: 10**9)
    tifffile.imwrite("a.tif", make_mosaic_image(0))
    peak_bytes = 3 * 95 * 114 + memory.estimate_memory("segment", (95, 114))
    for available, is_blockwise in [(1.25 * peak_bytes, False), (0.99 * peak_bytes, True)]:
        monkeypatch.setattr(memory, "get_available_memory", lambda available=available: available)
        assert run_command("segment a.tif --hierarchy --overwrite") == 0
        assert ("block_size" in sna.load("a_labels.sna").parameters) == is_blockwise
        assert ("processed blockwise" in capsys.readouterr().err) == is_blockwise


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
def test_blockwise_is_automatic_if_only_selected_model_exceeds_memory(name, monkeypatch, capsys):
    monkeypatch.setattr(grid, "_BLOCK_PIXELS_2D", 48**2)
    monkeypatch.setattr(memory, "_MAX_UNCHECKED_BYTES", 0)
    available = 0.99 * memory.estimate_memory("segment", (190, 190), model="edge", channel_count=3)
    monkeypatch.setattr(memory, "get_available_memory", lambda: available)
    PIL.Image.fromarray(make_mosaic_image(0, (10, 10))).save(name)
    assert run_command(f"segment {name} --model edge --hierarchy") == 0
    assert "block_size" in sna.load("a_labels.sna").parameters
    assert capsys.readouterr().err.count("processed blockwise") == 1


def test_interrupt_during_write_leaves_no_output_and_resumes(monkeypatch):
    def raise_interrupt(*_, **__):
        raise KeyboardInterrupt

    np.save("a.npy", np.exp(1j * RAMP))
    with monkeypatch.context() as patch:
        patch.setattr(io, "write_phase", raise_interrupt)
        assert run_blockwise("unwrap a.npy -o b.tif") == 130
    assert list_names() == ["a.npy", "b.tif.sna-blocks"]
    assert run_blockwise("unwrap a.npy -o b.tif") == 0
    assert list_names() == ["a.npy", "b.conncomp.tif", "b.tif"]


def test_store_reuses_blocks_only_for_same_input_and_options():
    def segment_with_store(options=""):
        command_line = f"segment a.npy -o b.npy --store store --overwrite --model edge {options}"
        assert run_blockwise(command_line) == 0
        return np.load("b.npy")

    image = make_mosaic_image(0)
    np.save("a.npy", image)
    first, before, file_stat = segment_with_store(), get_block_mtimes("store"), Path("a.npy").stat()
    assert_array_equal(segment_with_store(), first)
    assert get_block_mtimes("store") == before

    image[40:56, 40:56] = 128
    np.save("a.npy", image)
    os.utime("a.npy", ns=(file_stat.st_atime_ns, file_stat.st_mtime_ns))
    second, third = segment_with_store(), segment_with_store("--beta 40")
    assert_array_equal(second, sna.segment(image, model="edge", block_size=48).labels)
    assert_array_equal(third, sna.segment(image, model="edge", beta=40, block_size=48).labels)
    assert (first != second).any()
    assert (second != third).any()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_signal_leaves_only_blocks_and_rerun_reuses_them(signal_name, monkeypatch):
    image = make_mosaic_image(1, (10, 10))
    tifffile.imwrite("a.tif", image)
    command_line = "-m napari_sna segment a.tif -o b.zarr --workers 1 --block-size 48"
    process = subprocess.Popen(
        [sys.executable, *command_line.split()],
        stderr=subprocess.PIPE,
        text=True,
    )
    # Unlike a copied input block, a solved block has a key with a dash before its index.
    store = "b.zarr.sna-blocks"
    while process.poll() is None and not any("-" in key for key in get_block_mtimes(store)):
        time.sleep(0.005)
    process.send_signal(getattr(signal, signal_name))
    errors = process.communicate(timeout=60)[1]
    if signal_name == "SIGINT":
        assert (process.returncode, errors) == (130, "sna: interrupted\n")
    lock_names = [path.name for path in Path().glob(".sna-*.lock")]
    assert len(lock_names) == (signal_name == "SIGKILL")
    assert list_names() == [*lock_names, "a.tif", "b.zarr.sna-blocks"]

    before, after, make_temporary = get_block_mtimes(store), {}, Store.make_temporary

    def record_blocks(self):
        after.update(get_block_mtimes(store))
        make_temporary(self)

    monkeypatch.setattr(Store, "make_temporary", record_blocks)
    assert run_blockwise("segment a.tif -o b.zarr") == 0
    assert before.items() < after.items()
    assert_array_equal(zarr.open("b.zarr/0"), sna.segment(image, block_size=48).labels)
    assert list_names() == ["a.tif", "b.zarr"]


@pytest.mark.parametrize("options", ["-o b.png", "--block-size 20000"])
def test_memory_limit_applies_to_steps_outside_blocks(options, capsys):
    """A single block is solved in memory, and a PNG is assembled there."""
    zarr.create_array("a.zarr", shape=(20_000, 20_000), dtype="u1")
    assert run_command(f"segment a.zarr --memory 2GB --workers 1 {options}") == 1
    assert re.search(r"needs about .* but [01]\.\d+ GB is available", capsys.readouterr().err)
    assert list_names() == ["a.zarr"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--memory invalid", "--memory must be a size such as 4GB"),
        ("--memory 1GB", "needs 1.5 GB of memory, but 1.0 GB is allowed"),
        ("--memory 2GB --workers 4", "with 4 workers needs"),
        ("--workers 0", "workers"),
        ("--workers 2 --scheduler {address}", "cannot be combined with --scheduler"),
        ("--scheduler {address} --block-size 48 --model mean", "cannot work block by block"),
    ],
)
def test_invalid_options_report_cause_and_write_nothing(options, message, address, capsys):
    np.save("a.npy", make_mosaic_image(0))
    assert run_command(f"segment a.npy {options.format(address=address)}") == 1
    assert message in capsys.readouterr().err
    assert list_names() == ["a.npy"]
