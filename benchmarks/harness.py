"""The suite registry, the command line, time and memory measurement, and data loading."""

import argparse
import importlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scenes
import scores
from measurements import Row, Rows, check_targets, format_cell
from skimage import io

type Suite = Callable[[argparse.Namespace], Rows]
SUITES: dict[str, Suite] = {}
MAX_REPEATED_SECONDS = 2
PEAK_MEMORY_SCRIPT = """
import sys, numpy as np, napari_sna as sna
def read_peak_bytes():
    return 1024 * int(next(row for row in open("/proc/self/status") if "VmHWM" in row).split()[1])
function, arrays = getattr(sna, sys.argv[1]), [np.load(path) for path in sys.argv[2:]]
baseline = read_peak_bytes()
result = function(*(array if array.ndim else array.item() for array in arrays))
np.asarray(result.labels if sys.argv[1] == "segment" else result.confidence)
print(read_peak_bytes() - baseline)
"""


def register_suite(function: Suite) -> Suite:
    """Register `benchmark_some_name` as the suite "some-name", with its docstring as the help."""
    SUITES[function.__name__.removeprefix("benchmark_").replace("_", "-")] = function
    return function


def load_suites() -> dict[str, Suite]:
    for path in sorted(Path(__file__).with_name("suites").glob("*.py")):
        importlib.import_module(f"suites.{path.stem}")
    return SUITES


def parse_arguments(description: str) -> argparse.Namespace:
    suites = load_suites()
    summaries = (f"  {name:15} {suite.__doc__.splitlines()[0]}" for name, suite in suites.items())
    parser = argparse.ArgumentParser(
        description=description,
        epilog="\n".join(["suites:", *summaries]),
        formatter_class=argparse.RawTextHelpFormatter,
    )
    parser.add_argument("suites", nargs="*", metavar="suite")
    parser.add_argument("--data", type=Path, help="the directory of public data")
    parser.add_argument("--seed", type=int, default=0, help="the random seed of the inputs")
    parser.add_argument("--split", default="val", help="the BSDS500 split of the photographs")
    args = parser.parse_args()
    if unknown := set(args.suites) - set(suites):
        parser.error(f"unknown suite {unknown.pop()!r}; --help lists the suites")
    return args


def run_suite(name: str, args: argparse.Namespace) -> list[Row]:
    """Print each row as it is measured, and return all rows."""
    rows = []
    for row in load_suites()[name](args):
        outcomes = check_targets(row)
        text = "; ".join(f"{key}: {format_cell(cell)}" for key, cell in row.items() if cell != "")
        print("    " if not outcomes else "ok  " if all(outcomes) else "MISS", text, flush=True)
        rows.append(row)
    return rows


def time_call[T](call: Callable[[], T], repeats: int = 3) -> tuple[T, float]:
    """Return the result and the minimum time. A call above MAX_REPEATED_SECONDS runs only once."""
    min_seconds = np.inf
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        min_seconds = min(min_seconds, time.perf_counter() - start)
        if min_seconds > MAX_REPEATED_SECONDS:
            break
    return result, min_seconds


def measure_peak_bytes(function_name: str, *arrays: Any) -> int:
    """Return the peak memory that one call adds to a new process that has loaded `arrays`."""
    with tempfile.TemporaryDirectory() as directory:
        paths = [f"{directory}/{index}.npy" for index in range(len(arrays))]
        for path, array in zip(paths, arrays, strict=True):
            np.save(path, array)
        command = [sys.executable, "-c", PEAK_MEMORY_SCRIPT, function_name, *paths]
        return int(subprocess.check_output(command))


def find_data_files(args: argparse.Namespace, pattern: str) -> list[Path]:
    if args.data is None:
        sys.exit(f"this suite requires --data, a directory that contains {pattern}")
    return sorted(args.data.glob(pattern)) or sys.exit(f"no file in {args.data} matches {pattern}")


def iter_labeled_photos(args: argparse.Namespace) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
    """Yield each photograph of the BSDS500 split with its ground-truth segmentations."""
    for path in find_data_files(args, f"images/bsds500/images/{args.split}/*.jpg"):
        truth_path = path.parents[2] / "groundTruth" / args.split / f"{path.stem}.mat"
        yield io.imread(path), scores.read_bsds_truths(truth_path)


def load_dem(args: argparse.Namespace, seed: int) -> np.ndarray:
    paths = find_data_files(args, "dem/*.hgt")
    return scenes.read_srtm(paths[seed % len(paths)])


def iter_phase_scenes(args: argparse.Namespace, seed: int) -> Iterator[scenes.Scene]:
    """Yield Ghiglia and Pritt's scenes that have ground truth, then the simulated scenes."""
    for path in find_data_files(args, "phase/ghiglia_pritt/*.corr"):
        yield scenes.read_ghiglia_pritt(path.with_suffix(""))
    yield from scenes.simulate_scenes(load_dem(args, seed), seed)


def make_mosaic(args: argparse.Namespace, side: int) -> np.ndarray:
    """Return a square mosaic of BSDS500 photographs, selected by `args.seed`."""
    paths = find_data_files(args, f"images/bsds500/images/{args.split}/*.jpg")
    grid = np.random.default_rng(args.seed).integers(len(paths), size=(-(-side // 320),) * 2)
    mosaic = np.vstack([np.hstack([io.imread(paths[i])[:320, :320] for i in row]) for row in grid])
    return np.ascontiguousarray(mosaic[:side, :side])
