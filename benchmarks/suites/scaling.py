"""Scaling with the input size and the thread count, and the latency of cancellation."""

import argparse
import contextlib
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from harness import make_mosaic, register_suite, time_call
from measurements import Measurement, Row, Rows, make_duration, make_ratio
from scenes import build_pixel_graph

import napari_sna as sna

TILE_SIDE, IMAGE_SIDE = 1024, 4096
ROUNDS = 3
segment = partial(sna.segment, model="edge")


class CancelledError(Exception):
    pass


def time_images(images: list[np.ndarray], threads: int) -> float:
    return sum(
        time_call(partial(segment, image, threads=threads), repeats=1)[1] for image in images
    )


def measure_cancel_latency(call: Callable[..., object], delay: float) -> float:
    """Cancel `call` after `delay` seconds, and return the further seconds until it ends."""
    cancel_time = time.perf_counter() + delay

    def check_canceled(_: float) -> None:
        if time.perf_counter() > cancel_time:
            raise CancelledError

    with contextlib.suppress(CancelledError):
        call(progress=check_canceled)
    return time.perf_counter() - cancel_time


def measure_latencies(name: str, call: Callable[..., object]) -> Row:
    """Measure the longest interval between progress calls, and the slowest of 3 cancellations."""
    timestamps = [time.perf_counter()]
    call(progress=lambda _: timestamps.append(time.perf_counter()))
    gaps = np.diff([*timestamps, time.perf_counter()])
    # The first delay is the worst case: the start of the longest interval.
    delays = (timestamps[gaps.argmax()] - timestamps[0], gaps.sum() / 4, gaps.sum() / 2)
    return {
        "Call": name,
        "Longest `progress` interval": make_duration(gaps.max(), maximum=0.1),
        "Cancellation latency": make_duration(
            max(measure_cancel_latency(call, delay) for delay in delays), maximum=0.1
        ),
    }


@register_suite
def benchmark_scaling(args: argparse.Namespace) -> Rows:
    """The edge model's time per pixel by size, its two-thread speedup, and cancellation latency."""
    image = make_mosaic(args, IMAGE_SIDE)
    # The small images are the large one's tiles, so that both sizes hold the same pixels.
    count = IMAGE_SIDE // TILE_SIDE
    tiles = [tile.copy() for row in np.vsplit(image, count) for tile in np.hsplit(row, count)]
    # Interleaved, so that a temporary slowdown of the machine does not bias one configuration.
    runs = [(tiles, 2), ([image], 2), ([image], 1)]
    tiles_seconds, image_seconds, serial_seconds = np.min(
        [[time_images(*run) for run in runs] for _ in range(ROUNDS)], 0
    )

    yield {
        f"Time per pixel at {IMAGE_SIDE}²": Measurement(
            1e9 * image_seconds / IMAGE_SIDE**2, "{:.0f} ns"
        ),
        f"Relative to {TILE_SIDE}²": make_ratio(image_seconds / tiles_seconds, maximum=1.3),
        "Speedup with two threads": make_ratio(serial_seconds / image_seconds, minimum=1.6),
    }

    yield measure_latencies(f"`segment`, {IMAGE_SIDE}²", partial(sna.segment, image))
    yield measure_latencies(f"`segment`, edge model, {IMAGE_SIDE}²", partial(segment, image))
    edges, costs = build_pixel_graph(image, beta=7)
    yield measure_latencies(
        f"`multicut`, {IMAGE_SIDE}² pixels", partial(sna.multicut, edges, costs)
    )

    rng = np.random.default_rng(args.seed)
    edges, costs = rng.integers(500_000, size=(2_000_000, 2)), rng.normal(size=2_000_000)
    yield measure_latencies(
        "`multicut`, 2 million random edges", partial(sna.multicut, edges, costs)
    )
    edges, costs = build_pixel_graph(make_mosaic(args, 2048), beta=7)
    thorough = partial(sna.multicut, edges, costs, effort="thorough")
    yield measure_latencies("`multicut`, thorough, 2048² pixels", thorough)
