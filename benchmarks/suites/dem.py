"""The accuracy of `sna dem` on simulated interferograms."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import scenes
from harness import find_data_files, register_suite
from measurements import Measurement, Row, Rows, make_ratio
from scipy import ndimage

from napari_sna import io

NLOOKS = 8
N_TIE_POINTS = 20
# The height of ambiguity puts this phase slope, in radians per pixel, at the 99th percentile.
FRINGE_RATE = 2.0
REFERENCE_BLUR = 8  # pixels


def compute_rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


@register_suite
def benchmark_dem(args: argparse.Namespace) -> Rows:
    """`sna dem` on a pair simulated over each SRTM tile: height error and phase noise."""
    rng = np.random.default_rng(args.seed)
    for path in find_data_files(args, "dem/*.hgt"):
        height = scenes.read_srtm(path)
        slope = np.hypot(*np.gradient(height))
        radians_per_meter = FRINGE_RATE / np.quantile(slope, 0.99)
        gamma = (
            0.8
            + 0.08 * scenes.make_fractal_field(rng, height.shape, 1.4)
            - 0.1 * radians_per_meter * slope
        )
        scene = scenes.simulate_interferogram(
            rng, path.stem, radians_per_meter * height, gamma, NLOOKS
        )
        ambiguity = scenes.TAU / radians_per_meter
        reference = ndimage.gaussian_filter(height, REFERENCE_BLUR)
        # The most coherent pixel of evenly spaced rows simulates a corner reflector.
        rows = np.linspace(0, len(height) - 1, N_TIE_POINTS + 2).astype(int)[1:-1]
        tie_pixels = zip(rows, scene.coherence[rows].argmax(axis=1), strict=True)
        points = ";".join(f"{row},{column},{height[row, column]}" for row, column in tie_pixels)
        noise = np.angle(scene.igram * np.exp(-1j * scene.true_phase)) / radians_per_meter
        with tempfile.TemporaryDirectory() as directory:
            inputs = {
                "a.int.tif": scene.igram,
                "a.cor.tif": scene.coherence,
                "coarse.tif": reference,
            }
            for name, values in inputs.items():
                io.write_raster(Path(directory, name), values, like=io.read_dem(path))
            reference_error = compute_rms(reference - height)
            for name, option in {
                f"{N_TIE_POINTS} tie points": f"--tie-points {points}",
                f"Reference, {reference_error:.0f} m error": "--reference coarse.tif",
            }.items():
                line = f"dem a.int.tif --corr a.cor.tif --nlooks {NLOOKS} {option} --overwrite"
                line += f" --height-of-ambiguity {ambiguity}"
                command = [sys.executable, "-m", "napari_sna", *line.split()]
                subprocess.check_output(command, cwd=directory)
                error = io.read_dem(Path(directory, "a.dem.tif")).data - height
                tile = f"{path.stem}, {ambiguity:.0f} m per cycle"
                yield {"Tile": tile, "Tied by": name, **score_heights(error, noise, ambiguity)}


def score_heights(error: np.ndarray, noise: np.ndarray, ambiguity: float) -> Row:
    is_valid = np.isfinite(error)
    error, noise = error[is_valid], noise[is_valid]
    return {
        "RMS error": Measurement(compute_rms(error), "{:.2f} m"),
        "Relative to phase noise": make_ratio(
            compute_rms(error) / compute_rms(noise), maximum=1.05
        ),
        "Cycle errors": Measurement(np.mean(abs(error - noise) > ambiguity / 2), "{:.3%}"),
        "Coverage": Measurement(is_valid.mean(), "{:.2%}", minimum=0.95),
    }
