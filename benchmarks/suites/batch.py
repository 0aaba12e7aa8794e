"""The time and memory of `segment_objects_batch`, compared with the calls alone."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path

import numpy as np
import tifffile
from harness import register_suite
from measurements import Measurement, Rows, make_duration

import napari_sna as sna
from napari_sna import pipelines

IMAGE_COUNT, SIDE, CHANNELS = 200, 1024, ("DAPI", "GFP", "RFP")
MAX_TIME_RATIO, MAX_MEMORY_RATIO = 1.15, 1.15
OUTPUTS = {
    "Labels, table, GeoJSON": {"outlines": "geojson"},
    "The same, and previews": {"outlines": "geojson", "preview": True},
}
PEAK_MEMORY_SCRIPT = """
import sys
from napari_sna import pipelines
output, *inputs = sys.argv[1:]
pipelines.segment_objects_batch(inputs, output, channel="DAPI", batch_table=f"{output}/all.csv")
print(1024 * int(next(row for row in open("/proc/self/status") if "VmHWM" in row).split()[1]))
"""


def write_plate(directory: Path, count: int, seed: int) -> list[Path]:
    """Write mosaics of the nuclei sample with shot noise, as 16-bit OME-TIFF."""
    with files("napari_sna").joinpath("data/nuclei.tif").open("rb") as file:
        mosaic = np.pad(tifffile.imread(file)[0], (0, 2 * SIDE), "symmetric")
    rng, paths = np.random.default_rng(seed), [directory / f"{i:03}.tif" for i in range(count)]
    metadata = {"axes": "CYX", "Channel": {"Name": CHANNELS}}
    metadata |= {"PhysicalSizeX": 0.65, "PhysicalSizeY": 0.65}
    for path in paths:
        row, column = rng.integers(SIDE, size=2)
        field = mosaic[row : row + SIDE, column : column + SIDE]
        values = rng.poisson(100 + np.multiply.outer([8.0, 2, 1], field)).astype(np.uint16)
        tifffile.imwrite(path, values, ome=True, photometric="minisblack", metadata=metadata)
    return paths


def measure_seconds(call: Callable[[], object]) -> np.ndarray:
    """Return the elapsed time, and the CPU time of all threads."""
    start = np.array([time.perf_counter(), time.process_time()])
    call()
    return np.array([time.perf_counter(), time.process_time()]) - start


def measure_calls(paths: list[Path]) -> np.ndarray:
    planes = (tifffile.imread(path, key=0) for path in paths)
    return sum(measure_seconds(partial(sna.segment_objects, plane)) for plane in planes)


def measure_batch(paths: list[Path], output: Path, **options: object) -> np.ndarray:
    shutil.rmtree(output, ignore_errors=True)
    options |= {"channel": "DAPI", "batch_table": output / "all.csv"}
    return measure_seconds(partial(pipelines.segment_objects_batch, paths, output, **options))


def measure_peak_bytes(paths: list[Path], output: Path) -> int:
    shutil.rmtree(output, ignore_errors=True)
    return int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY_SCRIPT, output, *paths]))


@register_suite
def benchmark_batch(args: argparse.Namespace) -> Rows:
    """A plate of 200 three-channel images of 1024², compared with `segment_objects` alone."""
    with tempfile.TemporaryDirectory() as directory:
        paths, output = write_plate(Path(directory), IMAGE_COUNT, args.seed), Path(directory, "out")
        measure_calls(paths[:1])  # Load the model.
        call_seconds = measure_calls(paths)
        for name, options in OUTPUTS.items():
            seconds = measure_batch(paths, output, **options)
            time_ratio, cpu_ratio = seconds / call_seconds
            yield {
                "Outputs": name,
                "Time": make_duration(seconds[0]),
                "Relative to the calls": Measurement(time_ratio, "{:.2f}×", maximum=MAX_TIME_RATIO),
                "CPU time": Measurement(cpu_ratio, "{:.2f}×"),
            }
        few, many = (measure_peak_bytes(part, output) for part in (paths[: len(paths) // 5], paths))
        yield {
            "Files": str(len(paths)),
            "Peak memory": Measurement(many / 1e6, "{:,.0f} MB"),
            "Relative to a fifth of them": Measurement(
                many / few, "{:.2f}×", maximum=MAX_MEMORY_RATIO
            ),
        }
