"""Every pipeline publishes all its outputs or none, and keeps the metadata of its input."""

import csv
import errno
import itertools
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from support.rasters import write_geotiff

import napari_sna as sna
from napari_sna import io, pipelines

ROWS, COLUMNS = np.mgrid[:24, :32]
# Both are valid as phase and as images, and their results differ.
OLD, NEW = (np.where(axis > 11, 1.5, 0.5).astype(np.float32) for axis in (ROWS, COLUMNS))
BLOCKS = {"block_size": 16, "workers": 1, "memory": "8GB"}
SEGMENT = partial(pipelines.segment_file, table=True, hierarchy=True, preview=True)
UNWRAP = partial(pipelines.unwrap_file, confidence=True, hierarchy=True, preview=True)
PIPELINES = {
    "segment": SEGMENT,
    "segment blockwise": partial(SEGMENT, **BLOCKS),
    "unwrap": UNWRAP,
    "unwrap blockwise": partial(UNWRAP, **BLOCKS),
    "dem": partial(pipelines.dem_file, height_of_ambiguity=40, preview=True),
    "distance map": partial(pipelines.distance_map_file, preview=True),
    "cluster": partial(
        pipelines.cluster_file, n_classes=2, distance="sqeuclidean", table=True, preview=True
    ),
    "grow regions": partial(
        pipelines.grow_regions_file, distance="sqeuclidean", table=True, preview=True
    ),
}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("out").mkdir()
    np.save("old.npy", OLD)
    np.save("new.npy", NEW)


@pytest.fixture(params=PIPELINES)
def pipeline(request):
    return PIPELINES[request.param]


def read_outputs():
    """Return the content of each output file. The blocks that a rerun resumes from are omitted."""
    files = (path for path in Path("out").rglob("*") if ".sna-blocks" not in str(path))
    return {path: path.read_bytes() for path in files if path.is_file()}


def fail_call(function, call_index, error):
    """Wrap `function` so that one call raises `error`."""
    indices = itertools.count()

    def call(*arguments):
        if next(indices) == call_index:
            raise error
        return function(*arguments)

    return call


@pytest.mark.parametrize(("owner", "name"), [(os, "fsync"), (Path, "rename")])
def test_failure_at_any_write_or_rename_keeps_old_outputs(pipeline, owner, name, monkeypatch):
    pipeline("old.npy", "out/a.tif")
    before, error = read_outputs(), OSError(errno.ENOSPC, "No space left on device")
    # Each output is synced once, and renamed twice: the old file, and then the new one.
    for call_index in range(len(before) * (1 if name == "fsync" else 2)):
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, fail_call(getattr(owner, name), call_index, error))
            with pytest.raises(OSError, match="No space"):
                pipeline("new.npy", "out/a.tif", overwrite=True)
        assert read_outputs() == before
    pipeline("new.npy", "out/a.tif", overwrite=True)
    assert read_outputs().keys() == before.keys()
    assert read_outputs() != before


def test_outputs_keep_calibration_and_position(pipeline):
    metadata = io.Metadata(spacing=(0.5, 0.25), translation=(100, -7), unit="µm")
    io.write_raster("a.zarr", OLD, like=io.Raster(OLD, metadata=metadata))
    pipeline("a.zarr", "out/a.zarr")
    for path in Path("out").glob("*.zarr"):
        (multiscale,) = zarr.open_group(path).attrs["ome"]["multiscales"]
        scale, translation = multiscale["datasets"][0]["coordinateTransformations"]
        assert (scale["scale"], translation["translation"]) == ([0.5, 0.25], [100, -7])
        assert {axis["unit"] for axis in multiscale["axes"]} == {"micrometer"}
    for path in Path("out").glob("*.sna"):
        assert sna.load(path).spacing == (0.5, 0.25)
    for path in Path("out").glob("*.csv"):
        for row in csv.DictReader(path.read_text().splitlines()):
            assert float(row["area"]) == int(row["num_pixels"]) / 8


def test_outputs_keep_georeference(pipeline):
    transform = (30.0, 0.0, 5e5, 0.0, -30.0, 4e6)
    like = io.Raster(OLD, io.Georeference(transform, "EPSG:32611"))
    io.write_raster("a.tif", OLD, like=like)
    pipeline("a.tif", "out/a.tif")
    for path in Path("out").glob("*.tif"):
        with rasterio.open(path) as file:
            assert (file.transform[:6], file.crs) == (transform, "EPSG:32611")


@pytest.mark.parametrize("name", sorted(PIPELINES.keys() - {"dem"}))
def test_outputs_keep_time_step(name):
    metadata = {"axes": "TYX", "TimeIncrement": 30, "PhysicalSizeY": 2, "PhysicalSizeX": 3}
    tifffile.imwrite("a.ome.tif", np.stack([OLD, NEW]), metadata=metadata)
    PIPELINES[name]("a.ome.tif", "out/a.tif")
    for path in Path("out").glob("*.tif"):
        file = io.read_image(path)
        assert (file.frame_axis, file.metadata.time_step, file.spacing) == (0, 30, (2, 3))


def test_companion_on_another_grid_is_rejected(pipeline):
    write_geotiff("a.tif", OLD)
    write_geotiff("mask.tif", np.ones(OLD.shape, np.uint8), (0.001, 0, 10, 0, -0.002, 20))
    with pytest.raises(ValueError, match=r"mask\.tif.*pixels"):
        pipeline("a.tif", "out/a.tif", mask="mask.tif")


@pytest.mark.parametrize("name", ["source", "target", "mask"])
def test_url_is_rejected(pipeline, name):
    arguments = {"source": "old.npy", "target": "out/a.tif", name: "s3://bucket/a.tif"}
    with pytest.raises(ValueError, match=f"{name} must be a local path"):
        pipeline(**arguments)


@pytest.mark.parametrize("channel_axis", [0, -3])
def test_channel_axis_numbers_axes_of_file(channel_axis):
    tifffile.imwrite("a.tif", np.stack([OLD, 2 - OLD]), imagej=True, metadata={"axes": "CYX"})
    pipelines.segment_file("a.tif", "a.npy", channel_axis=channel_axis)
    assert_array_equal(np.load("a.npy"), 1 + (ROWS > 11))


def test_frame_axis_numbers_axes_of_file():
    tifffile.imwrite("a.tif", np.stack([OLD, NEW]), imagej=True, metadata={"axes": "CYX"})
    pipelines.segment_file("a.tif", "a.npy", frame_axis=0)
    assert_array_equal(np.load("a.npy"), [1 + (ROWS > 11), 1 + (COLUMNS > 11)])


def test_unwrap_keeps_spacing_with_last_frame_axis():
    metadata = {"axes": "ZYX", "PhysicalSizeZ": 4, "PhysicalSizeY": 2, "PhysicalSizeX": 3}
    tifffile.imwrite("a.ome.tif", np.stack([OLD[:, :5]] * 6), metadata=metadata)
    pipelines.unwrap_file("a.ome.tif", "b.tif", frame_axis=2)
    assert_allclose(io.read_raster("b.tif").spacing, (4, 2, 3))


def test_overwrite_warns_about_outputs_of_earlier_run(caplog):
    SEGMENT("old.npy", "out/a.tif")
    pipelines.segment_file("new.npy", "out/a.tif", table=True, overwrite=True)
    names = [Path(message.split()[0]).name for message in caplog.messages]
    assert names == ["a.sna", "a_preview.png"]


def run_once_during(job, nested_job):
    """Run `job`, and call `nested_job` when it is half complete."""
    results = []

    def progress(fraction):
        if fraction > 0.5 and not results:
            results.append(nested_job())

    job(progress=progress)
    return results[0]


def run_segment_command(options):
    command = f"-m napari_sna segment new.npy --overwrite --block-size 16 --memory 8GB {options}"
    return subprocess.run([sys.executable, *command.split()], capture_output=True, text=True)


def test_second_blockwise_run_into_same_target_is_refused():
    job = partial(pipelines.segment_file, "old.npy", "out/a.npy", **BLOCKS)
    process = run_once_during(job, partial(run_segment_command, "-o out/a.npy"))
    assert process.returncode == 1
    assert "in use by another run" in process.stderr
    assert_array_equal(np.load("out/a.npy"), 1 + (ROWS > 11))


def test_concurrent_runs_can_share_named_store():
    job = partial(pipelines.segment_file, "old.npy", "out/a.npy", store="store", **BLOCKS)
    process = run_once_during(job, partial(run_segment_command, "-o out/b.npy --store store"))
    assert process.returncode == 0
    assert_array_equal(np.load("out/a.npy"), 1 + (ROWS > 11))
    assert_array_equal(np.load("out/b.npy"), 1 + (COLUMNS > 11))
