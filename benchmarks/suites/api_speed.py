"""The speed of every public function on small, medium and large inputs, and the startup time."""

import argparse
import platform
import subprocess
import sys
from collections import defaultdict
from functools import partial
from importlib.metadata import version
from pathlib import Path

import psutil
from api_cases import CASE_GENERATORS, BenchmarkCase
from harness import register_suite, time_call
from measurements import Row, Rows, make_duration, make_ratio

SIDES = (64, 512, 1620)  # The last has ten times the pixels of the second.
MAX_GROWTH = 2  # of the time per pixel, from the second size to the third
MIN_SPEEDUP = 2
PEER_TIME_LIMIT_SECONDS = 5  # A peer that exceeds it is not run on larger inputs.
PEER_PACKAGES = (
    *("bioimage-cpp", "higra", "numpy", "opencv-contrib-python-headless"),
    *("scikit-image", "scikit-learn", "snaphu", "whirlwind-insar"),
)


def make_row(case: BenchmarkCase, times: list[float], peer_times: list[float]) -> Row:
    row: Row = {"Call": case.name}
    row |= {f"{side}²": make_duration(seconds) for side, seconds in zip(SIDES, times, strict=True)}
    row["Growth"] = make_ratio(times[2] / times[1] * (SIDES[1] / SIDES[2]) ** 2, maximum=MAX_GROWTH)
    row["Peer"] = case.peer_name
    for index, side in enumerate(SIDES):
        row[f"Speedup, {side}²"] = (
            make_ratio(peer_times[index] / times[index], minimum=MIN_SPEEDUP)
            if index < len(peer_times)
            else ""
        )
    return row


@register_suite
def benchmark_api_speed(args: argparse.Namespace) -> Rows:
    """Each public function at 64, 512 and 1620 pixels per side, compared with a peer."""
    for iter_cases in CASE_GENERATORS:
        times, peer_times = defaultdict(list), defaultdict(list)
        for side, repeats in zip(SIDES, (15, 4, 2), strict=True):
            for case in iter_cases(args, side):
                times[case.name].append(time_call(case.call, repeats)[1])
                if case.peer_call and sum(peer_times[case.name]) < PEER_TIME_LIMIT_SECONDS:
                    peer_times[case.name].append(time_call(case.peer_call, repeats)[1])
                if side == SIDES[-1]:
                    yield make_row(case, times[case.name], peer_times[case.name])


@register_suite
def benchmark_startup(_: argparse.Namespace) -> Rows:
    """The import time in addition to NumPy's, and the time of `sna --help`."""

    def time_python(*arguments: str) -> float:
        return time_call(partial(subprocess.check_output, [sys.executable, *arguments]), 9)[1]

    import_seconds = time_python("-c", "import napari_sna") - time_python("-c", "import numpy")
    yield {
        "`import napari_sna`, excluding NumPy": make_duration(import_seconds, maximum=0.05),
        "`sna --help`": make_duration(time_python("-m", "napari_sna", "--help"), maximum=0.3),
    }


@register_suite
def benchmark_machine(_: argparse.Namespace) -> Rows:
    """The machine, and the versions of the peers."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    processor = next(line for line in lines if line.startswith("model name")).partition(": ")[2]
    memory = psutil.virtual_memory().total / 1e9
    yield {
        "Machine": f"{psutil.cpu_count()} cores of {processor}, {memory:.0f} GB",
        "Python": platform.python_version(),
        "Peers": ", ".join(f"{name} {version(name)}" for name in PEER_PACKAGES),
    }
