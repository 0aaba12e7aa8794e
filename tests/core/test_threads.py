"""Concurrent calls from several Python threads, and calls from a forked process."""

import copy
import dataclasses
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import dask
import pytest
from numpy.testing import assert_equal
from support.calls import make_method_calls, make_public_calls, to_comparable

import napari_sna as sna

# Large enough for several chunks, so that each call starts engine threads.
CALLS = make_public_calls(140)


class CancelledError(Exception):
    pass


def run_concurrently(calls):
    """Run each of `calls` on a separate thread, and return the results."""
    barrier = threading.Barrier(len(calls))

    def run_call(call):
        barrier.wait()
        return to_comparable(call())

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run_call, calls))


def assert_cancels(call):
    def cancel_after_start(fraction):
        if fraction > 0:
            raise CancelledError

    with pytest.raises(CancelledError):
        call(progress=cancel_after_start)


@pytest.fixture(scope="module")
def expected():
    return {name: to_comparable(call()) for name, call in CALLS.items()}


@pytest.mark.threaded
def test_concurrent_calls_match_serial_while_others_are_canceled(expected):
    slow_call = partial(CALLS["segment anneal"], temperature=[90.0] * 10**5, threads=3)
    canceled_calls = [slow_call, CALLS["segment"], CALLS["unwrap blocks"]]
    results = run_concurrently(
        [*CALLS.values()] * 2 + [partial(assert_cancels, call) for call in canceled_calls]
    )
    assert_equal(results[: -len(canceled_calls)], [*expected.values()] * 2)


@pytest.mark.threaded
@pytest.mark.parametrize("name", ["segment", "segment blocks"])
def test_threads_share_one_result(name):
    def list_method_calls(hierarchy, classes):
        return [*make_method_calls(hierarchy, classes).values()] * 2

    hierarchy, classes = CALLS[name](), CALLS["cluster"]()
    serial_results = [to_comparable(call()) for call in list_method_calls(hierarchy, classes)]
    # A new object has nothing cached, so the threads race to fill its caches.
    calls = list_method_calls(dataclasses.replace(hierarchy), copy.deepcopy(classes))
    assert_equal(run_concurrently(calls), serial_results)


@pytest.mark.threaded
def test_threads_save_load_and_correct_one_hierarchy(tmp_path, expected):
    correct, path = CALLS["correct"], tmp_path / "shared.sna"
    hierarchy = dataclasses.replace(correct.keywords["result"])

    def save_and_load():
        hierarchy.save(path, overwrite=True)
        return sna.load(path).labels

    results = run_concurrently([save_and_load, partial(correct, result=hierarchy)] * 3)
    assert_equal(results, [hierarchy.labels, expected["correct"]] * 3)


def assert_same_results(expected):
    # The engine's threads end with each call. Dask's persist, and a fork does not copy them.
    with dask.config.set(pool=ThreadPoolExecutor(2)):
        for name, result in expected.items():
            assert_equal(to_comparable(CALLS[name]()), result, name)


# Not marked `threaded`, because TSan does not support new threads after a fork.
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="requires fork")
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_forked_process_gives_same_results(expected):
    child = multiprocessing.get_context("fork").Process(target=assert_same_results, args=[expected])
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0
