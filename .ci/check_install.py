"""Use an install that has no extras, from an empty directory. Run it with that install's Python."""

import re
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import chdir
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import tifffile

import napari_sna

SNA = Path(sysconfig.get_path("scripts"), "sna")
FORMATS = {".tif": (tifffile.imwrite, tifffile.imread), ".npy": (np.save, np.load)}


def check_contents():
    assert Path(napari_sna.__file__).is_relative_to(sys.prefix), napari_sna.__file__
    for name in (
        "py.typed",
        "_core.pyi",
        "napari.yaml",
        "data/white_mountains.tif",
        "objects/weights/general.onnx",
    ):
        assert files(napari_sna).joinpath(name).is_file(), f"{name} is not shipped"
    for name in ("napari", "qtpy", "PyQt6", "rasterio", "nibabel", "dask"):
        assert find_spec(name) is None, f"{name} is installed, so this would prove nothing"


def check_commands(suffix, write, read):
    rows, columns = np.indices((48, 64))
    halves = 1 + (columns >= 40)
    write(f"image{suffix}", (80 * halves).astype(np.uint8))
    subprocess.run([SNA, "segment", f"image{suffix}", "-o", f"labels{suffix}"], check=True)
    np.testing.assert_array_equal(read(f"labels{suffix}"), halves)

    ramp = 0.3 * rows + 0.5 * columns
    write(f"igram{suffix}", np.exp(1j * ramp).astype(np.complex64))
    subprocess.run([SNA, "unwrap", f"igram{suffix}", "-o", f"phase{suffix}"], check=True)
    assert np.ptp(read(f"phase{suffix}") - ramp) < 1e-3


def check_missing_extras():
    tifffile.imwrite("map.tif", np.ones((8, 8), "c8"), extratags=[(33550, "d", 3, (1, 1, 0))])
    Path("cells.czi").write_bytes(b"ZISRAWFILE")
    blockwise_script = "import napari_sna as sna; sna.segment([[0, 1]], block_size=64)"
    for extra, command in {
        "geo": [SNA, "unwrap", "map.tif"],
        "mri": [SNA, "unwrap", "igram.npy", "-o", "phase.nii"],
        "microscopy": [SNA, "segment", "cells.czi"],
        "dask": [sys.executable, "-c", blockwise_script],
        "objects": [
            sys.executable,
            "-c",
            "import napari_sna as sna; sna.segment_objects([[0, 1]])",
        ],
        "all": [SNA, "demo"],
    }.items():
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 1, result
        assert re.search(rf"pip install \S+\[{extra}\]", result.stderr.splitlines()[-1]), result


if __name__ == "__main__":
    check_contents()
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        for suffix, (write, read) in FORMATS.items():
            check_commands(suffix, write, read)
        check_missing_extras()
    print("The install works with no extras.")
