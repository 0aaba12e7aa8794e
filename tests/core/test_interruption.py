"""Progress callbacks, cancellation and Ctrl-C. benchmarks/ measures their latency."""

import _thread
import subprocess
import sys
import threading

import numpy as np
import pytest

import napari_sna as sna

IMAGE = np.random.default_rng(0).integers(256, size=(700, 700, 3), dtype=np.uint8)
EDGES = np.random.default_rng(0).integers(50_000, size=(200_000, 2))
COSTS = np.random.default_rng(1).normal(size=len(EDGES))
CALLS = {
    "segment": lambda **options: sna.segment(IMAGE, **options),
    "anneal": lambda **options: sna.segment(IMAGE, sampler="anneal", **options),
    "multicut": lambda **options: sna.multicut(EDGES, COSTS, effort="thorough", **options),
}


class CancelledError(Exception):
    pass


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_progress_is_monotonic_in_unit_interval(call):
    fractions = []
    call(progress=fractions.append)
    assert fractions == sorted(fractions)
    assert 0 <= fractions[0] < fractions[-1] <= 1


@pytest.mark.threaded
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_exception_from_progress_cancels_call(call, threads):
    fractions = []

    def record_and_cancel(fraction):
        fractions.append(fraction)
        if len(fractions) == 2:
            raise CancelledError

    with pytest.raises(CancelledError):
        call(progress=record_and_cancel, threads=threads)
    assert len(fractions) == 2


@pytest.mark.threaded
def test_keyboard_interrupt_from_thread_that_needs_gil():
    # A built-in method runs no bytecode, so only the engine can detect the signal.
    fractions = []

    def interrupt_once_started():
        while not fractions:
            threading.Event().wait(0.001)
        _thread.interrupt_main()

    thread = threading.Thread(target=interrupt_once_started, daemon=True)
    thread.start()
    with pytest.raises(KeyboardInterrupt):
        sna.segment(IMAGE, sampler="anneal", nested=False, progress=fractions.append)
    assert fractions[-1] < 0.7


EXIT_DURING_CALL_SCRIPT = """
import sys, threading, time, types
import numpy as np
import napari_sna as sna

class SlowExit:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)

def segment_forever():
    image = np.random.default_rng(0).random((700, 700))
    while True:
        sna.segment(image, sampler="anneal", nested=False, progress={progress})

sys.modules["slow_exit"] = types.ModuleType("slow_exit")
sys.modules["slow_exit"].finalizer = SlowExit()
threading.Thread(target=segment_forever, daemon=True).start()
time.sleep(0.3)
"""


@pytest.mark.threaded
@pytest.mark.parametrize("progress", ["None", "lambda _, sleep=time.sleep: sleep(0.05)"])
def test_interpreter_exits_cleanly_with_daemon_thread_in_engine(progress):
    script = EXIT_DURING_CALL_SCRIPT.format(progress=progress)
    python = [sys.executable, *["-S"] * sys.flags.no_site]  # -S selects the sanitized build.
    process = subprocess.run([*python, "-c", script], capture_output=True, timeout=60)
    assert (process.returncode, process.stderr) == (0, b"")


@pytest.mark.threaded
@pytest.mark.parametrize("report_count", [3, 16, 32])
def test_progress_cancels_during_merging(report_count):
    """One region per pixel prolongs the merge queue, which runs in a multiversioned function."""
    fractions = []

    def record_and_cancel(fraction):
        fractions.append(fraction)
        if sum(value >= 0.7 for value in fractions) == report_count:
            raise CancelledError

    with pytest.raises(CancelledError):
        sna.segment(
            IMAGE, regions=np.arange(700 * 700).reshape(700, 700), progress=record_and_cancel
        )
