"""The commands from disk to disk, on files that are too large to read into memory."""

import argparse
import itertools
import math
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import dask.array
import numpy as np
import psutil
import tifffile
from harness import make_mosaic, register_suite, time_call
from measurements import Measurement, Row, Rows, make_duration, make_ratio
from scenes import GEOREFERENCE, make_cell_volume, simulate_deformation

import napari_sna as sna
from napari_sna import io

MEMORY_LIMIT_BYTES = 4 * 10**9
IMAGE_SIDE, VOLUME_SIDE = 20_000, 640
# The sides of the scenes that are repeated to fill a file, and timed in memory.
IMAGE_SCENE_SIDE, VOLUME_SCENE_SIDE = 4000, 320

# Writes an input with the specified side length, and returns the arguments of `sna`.
type InputWriter = Callable[[Path, int], list[str]]


class ResourceUsage(NamedTuple):
    seconds: float
    peak_bytes: int  # the maximum total resident memory of all processes
    disk_bytes: int  # the maximum size of the store and the temporary files


def tile_mirrored(scene: np.ndarray, side: int, ndim: int) -> dask.array.Array:
    """Tile mirror images of `scene`, perturbed so that the store cannot deduplicate them."""
    length, channel_shape = len(scene), scene.shape[ndim:]
    chunks = dask.array.empty(
        (side,) * ndim + channel_shape, chunks=(length,) * ndim + channel_shape
    ).chunks

    def make_block(block_id: tuple[int, ...]) -> np.ndarray:
        flipped = np.flip(scene, [axis for axis in range(ndim) if block_id[axis] % 2])
        block = flipped[tuple(slice(sizes[i]) for sizes, i in zip(chunks, block_id, strict=True))]
        if scene.dtype != np.uint8:
            return block * np.float32(1 - 1e-4 * np.ravel_multi_index(block_id, [99] * ndim) / 99)
        return block ^ np.random.default_rng(block_id).integers(2, size=block.shape, dtype=np.uint8)

    return dask.array.map_blocks(make_block, chunks=chunks, meta=scene[(np.s_[:0],) * scene.ndim])


def iter_tiles(image: dask.array.Array, side: int = 512) -> Iterator[np.ndarray]:
    for top in range(0, len(image), 8 * side):
        band = image[top : top + 8 * side].compute()
        for y, x in itertools.product(range(0, len(band), side), range(0, band.shape[1], side)):
            yield band[y : y + side, x : x + side]


def run_command(arguments: list[str], directory: Path) -> ResourceUsage:
    """Run `sna`, and monitor it and its child processes."""
    command = [sys.executable, "-m", "napari_sna", *arguments, "--memory", str(MEMORY_LIMIT_BYTES)]
    start, peak_bytes, min_free = time.perf_counter(), 0, shutil.disk_usage(directory).free
    initial_free = min_free
    with psutil.Popen(command, cwd=directory, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                processes = [process, *process.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in processes))
            min_free = min(min_free, shutil.disk_usage(directory).free)
            time.sleep(0.1)
    if process.returncode:
        sys.exit(f"sna {' '.join(arguments)} failed")
    return ResourceUsage(time.perf_counter() - start, peak_bytes, initial_free - min_free)


def measure_command(
    name: str, write_input: InputWriter, side: int, ndim: int, in_memory_seconds: float
) -> Row:
    """Run a command at two sizes. `in_memory_seconds` is the in-memory time per pixel."""
    runs, sides = [], (round(side / 10 ** (1 / ndim)), side)
    for input_side in sides:
        with tempfile.TemporaryDirectory() as directory:
            runs.append(run_command(write_input(Path(directory), input_side), Path(directory)))
    small, large = runs
    slowdown = large.seconds / side**ndim / in_memory_seconds
    growth = large.seconds / small.seconds
    return {
        "Command": f"`{name}`, {side:,}{'²³'[ndim - 2]}",
        "Time": make_duration(large.seconds),
        "Memory": Measurement(
            large.peak_bytes / 1e9, "{:.1f} GB", maximum=MEMORY_LIMIT_BYTES / 1e9
        ),
        "Disk": Measurement(large.disk_bytes / 1e9, "{:.1f} GB"),
        "Time per pixel relative to in-memory": make_ratio(slowdown, maximum=2),
        "Time relative to 1/10 of the pixels": make_ratio(growth, maximum=12),
    }


@register_suite
def benchmark_large_segment(args: argparse.Namespace) -> Rows:
    """`sna segment` from a tiled RGB TIFF of 20,000² pixels to OME-Zarr, in 4 GB."""
    scene = make_mosaic(args, IMAGE_SCENE_SIDE)

    def write_input(directory: Path, side: int) -> list[str]:
        image = tile_mirrored(scene, side, 2)
        layout = {"shape": image.shape, "dtype": image.dtype, "tile": (512, 512), "bigtiff": True}
        tifffile.imwrite(directory / "slide.tif", iter_tiles(image), compression="zstd", **layout)
        return ["segment", "slide.tif", "-o", "labels.zarr"]

    first_block = tile_mirrored(scene, len(scene), 2).compute()
    seconds = time_call(lambda: sna.segment(first_block).labels)[1]
    yield measure_command(
        "segment", write_input, IMAGE_SIDE, 2, seconds / math.prod(scene.shape[:2])
    )


@register_suite
def benchmark_large_unwrap(args: argparse.Namespace) -> Rows:
    """`sna unwrap` from GeoTIFFs of 20,000² pixels to tiled GeoTIFFs, in 4 GB."""
    scene = simulate_deformation(args.seed, IMAGE_SCENE_SIDE)

    def write_input(directory: Path, side: int) -> list[str]:
        for name, values in [("a.int.tif", scene.igram), ("a.cor.tif", scene.coherence)]:
            data = tile_mirrored(values, side, 2)
            io.write_raster(directory / name, data, like=io.Raster(data, GEOREFERENCE))
        return ["unwrap", "a.int.tif", "--corr", "a.cor.tif", "--nlooks", str(scene.nlooks)]

    seconds = time_call(lambda: sna.unwrap(scene.igram, scene.coherence, scene.nlooks))[1]
    yield measure_command("unwrap", write_input, IMAGE_SIDE, 2, seconds / scene.igram.size)


@register_suite
def benchmark_large_volume(args: argparse.Namespace) -> Rows:
    """`sna segment` from a Zarr volume of 640³ voxels to OME-Zarr, in 4 GB."""
    scene = make_cell_volume(args.seed, VOLUME_SCENE_SIDE)

    def write_input(directory: Path, side: int) -> list[str]:
        tile_mirrored(scene, side, 3).rechunk(64).to_zarr(directory / "cells.zarr")
        return ["segment", "cells.zarr", "-o", "labels.zarr"]

    seconds = time_call(lambda: sna.segment(scene).labels)[1]
    yield measure_command("segment", write_input, VOLUME_SIDE, 3, seconds / scene.size)
