"""Stacks of small frames, which are processed concurrently."""

import threading

import numpy as np
import pytest
from support.partitions import make_quadrant_image

import napari_sna as sna

pytestmark = pytest.mark.threaded

STACK = np.stack([make_quadrant_image(seed=seed, noise=20) for seed in range(11)])
CALLS = {
    "segment": lambda stack, **options: [h.labels for h in sna.segment(stack, **options)],
    "unwrap": lambda stack, **options: sna.unwrap(np.exp(0.1j * stack[..., 0]), **options).phase,
}
parametrize_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@parametrize_call
@pytest.mark.parametrize("threads", [2, 5, 32])
def test_concurrent_frames_match_single_thread(call, threads):
    actual = call(STACK, frame_axis=0, threads=threads)
    np.testing.assert_array_equal(actual, call(STACK, frame_axis=0, threads=1))


@parametrize_call
def test_progress_increases_to_one_on_calling_thread(call):
    reports = []
    call(
        STACK,
        frame_axis=0,
        threads=3,
        progress=lambda f: reports.append((threading.get_ident(), f)),
    )
    thread_ids, fractions = zip(*reports, strict=True)
    assert set(thread_ids) == {threading.get_ident()}
    assert list(fractions) == sorted(fractions)
    assert fractions[-1] == 1


@parametrize_call
def test_cancellation_joins_all_threads(call):
    def raise_interrupt(_):
        raise KeyboardInterrupt

    initial_threads = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        call(STACK, frame_axis=0, threads=3, progress=raise_interrupt)
    assert set(threading.enumerate()) <= initial_threads


def test_error_in_one_frame_propagates():
    boundaries = np.zeros(STACK.shape[:-1])
    boundaries[7] = 9
    with pytest.raises(ValueError, match="boundaries must be probabilities"):
        sna.segment(STACK, frame_axis=0, boundaries=boundaries, threads=3)
