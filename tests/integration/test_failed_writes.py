"""Writes are atomic when the disk is full or a signal terminates the process."""

import signal
import subprocess
import sys

import numpy as np
import pytest
from support.rasters import TRANSFORM

import napari_sna as sna
from napari_sna import io

resource = pytest.importorskip("resource")

NOISE = np.random.default_rng(0).integers(1, 60_000, (96, 96))
GEOREFERENCED = io.Raster(NOISE, io.Georeference(TRANSFORM, "EPSG:4326"))
WRITERS = {
    **{
        f"labels{suffix}": lambda path, **options: io.write_labels(path, NOISE, **options)
        for suffix in (".tif", ".png", ".npy")
    },
    **{
        f"phase{suffix}": lambda path, **options: io.write_phase(path, NOISE, **options)
        for suffix in (".tif", ".nii", ".nii.gz")
    },
    "map.tif": lambda path, **options: io.write_phase(path, NOISE, like=GEOREFERENCED, **options),
    "table.csv": lambda path, **options: io.write_table(path, {"value": NOISE.ravel()}, **options),
    "levels.sna": lambda path, **options: sna.segment(NOISE, beta=1).save(path, **options),
}


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.mark.parametrize("name", WRITERS)
def test_full_disk_leaves_directory_unchanged(name, tmp_path):
    """RLIMIT_FSIZE makes the system calls fail, so it also affects writes from C libraries."""
    WRITERS[name](tmp_path / name)
    before = read_files(tmp_path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for max_size in (0, 200, len(before[name]) // 2, len(before[name]) - 1):
        for target in (name, f"new-{name}"):
            resource.setrlimit(resource.RLIMIT_FSIZE, (max_size, limits[1]))
            try:
                with pytest.raises(OSError, match=r"large|written"):
                    WRITERS[name](tmp_path / target, overwrite=True)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            assert read_files(tmp_path) == before


SIGNAL_DURING_WRITE_SCRIPT = """
import os, signal, sys
from napari_sna import cli
signal.signal(signal.SIGINT, signal.default_int_handler)
os.fsync = lambda _: signal.raise_signal(int(sys.argv[1]))
sys.exit(cli.main(["segment", "image.npy", "-o", "labels.tif", "--overwrite"]))
"""


@pytest.mark.parametrize(
    ("name", "exit_code", "temporary_count"), [("SIGINT", 130, 0), ("SIGKILL", -9, 1)]
)
def test_interrupted_command_preserves_existing_output(name, exit_code, temporary_count, tmp_path):
    np.save(tmp_path / "image.npy", NOISE)
    (tmp_path / "labels.tif").write_bytes(b"old")
    before = read_files(tmp_path)
    command = [sys.executable, "-c", SIGNAL_DURING_WRITE_SCRIPT, str(getattr(signal, name).value)]
    assert subprocess.run(command, cwd=tmp_path).returncode == exit_code
    assert read_files(tmp_path).items() >= before.items()
    assert (
        len(list(tmp_path.glob(".sna-*.part"))) == len(read_files(tmp_path)) - 2 == temporary_count
    )
