"""Schedulers, worker failure, the store, and memory limits."""

import copy
import gc
import os
import pickle
import subprocess
import sys
import time
from concurrent.futures import CancelledError
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import psutil
import pytest
from distributed import Client, Future, LocalCluster
from numpy.testing import assert_array_equal
from support.partitions import make_blob_image
from support.phases import make_smooth_phase, simulate_speckle

import napari_sna as sna
from napari_sna import _core
from napari_sna._utils import memory
from napari_sna.blockwise import store as store_module
from napari_sna.blockwise.grid import Grid
from napari_sna.blockwise.store import Store
from napari_sna.blockwise.tasks import compute_blocks, make_lazy_array

IMAGE = make_blob_image((150, 200), 3, 0)
IGRAM, CORR = simulate_speckle(make_smooth_phase((150, 200)), coherence=0.5)


def run_segment(image=IMAGE, **options):
    h = sna.segment(da.from_array(image, chunks=(70, 45, 3)), block_size=48, **options)
    return (*da.compute(h.labels, h.base), h.merges, h.table()["intensity_mean-0"])


def run_unwrap(**options):
    u = sna.unwrap(da.from_array(IGRAM, chunks=(70, 45)), CORR, block_size=48, **options)
    return da.compute(u.phase, u.components, u.confidence)


def assert_all_equal(actual, expected):
    for actual_array, expected_array in zip(actual, expected, strict=True):
        assert_array_equal(actual_array, expected_array)


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as local_cluster:
        yield local_cluster


@pytest.mark.parametrize("run", [run_segment, run_unwrap])
def test_result_survives_worker_failure(run, cluster):
    with dask.config.set(scheduler="synchronous"):
        expected = run(threads=1)
    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=60)
        worker, kill_fractions = psutil.Process(cluster.workers[0].pid), []

        def kill_once(fraction):
            if fraction > 0.35 and not kill_fractions:
                worker.kill()
                kill_fractions.append(fraction)

        assert_all_equal(run(progress=kill_once), expected)
        assert kill_fractions[0] < 0.6
        assert any("sna_block" in key for key in cluster.scheduler.task_prefixes)


def test_errors_and_cancellation_propagate_from_cluster(cluster):
    with Client(cluster):
        with pytest.raises(ValueError, match="integer-coded"):
            sna.unwrap(da.ones((40, 40), dtype=int), block_size=16)
        with pytest.raises(ZeroDivisionError):
            run_unwrap(progress=lambda fraction: 1 / (fraction < 0.3))


def test_cancelled_futures_raise_cancelled_error(cluster):
    def cancel_futures(fraction):
        if fraction > 0:
            client.cancel([Future(key, client) for key in client.futures])

    with Client(cluster) as client, pytest.raises(CancelledError):
        compute_blocks(lambda _: time.sleep(0.05), Grid((800,), 8), cancel_futures)


def test_tasks_refer_to_a_temporary_store_without_copying_it(cluster, monkeypatch):
    monkeypatch.setattr(store_module, "check_available_memory", lambda *_: pytest.fail("copied"))
    with Client(cluster):
        labels = sna.segment(IMAGE, block_size=128).labels
        assert labels.min().compute() == 1


@pytest.mark.parametrize("block_size", [128, 256])
@pytest.mark.parametrize("serialize", [pickle.dumps, copy.deepcopy])
def test_copy_of_result_outlives_original(serialize, block_size, tmp_path):
    def load_arrays(hierarchy, unwrapped, derived):
        return da.compute(hierarchy.cut(n_regions=3), *unwrapped, unwrapped.hierarchy.base, derived)

    with dask.config.set({"temporary-directory": tmp_path}):
        results = [sna.segment(IMAGE, block_size=block_size)]
        results += [sna.unwrap(IGRAM, block_size=block_size), results[0].labels[5:] + 1]
        expected, copied = load_arrays(*results), serialize(results)
        del results
        gc.collect()
        copied = pickle.loads(copied) if isinstance(copied, bytes) else copied
    assert_all_equal(load_arrays(*copied), expected)
    del copied
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_store_url_is_rejected(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=r"store.*URL"):
        sna.segment(IMAGE, store="memory://blocks")
    assert not list(tmp_path.iterdir())


def test_query_planning_gives_the_same_result():
    script = """import dask.array as da, numpy as np, napari_sna as sna
stack = np.random.default_rng(0).random((2, 20, 30))
options = {"block_size": 16, "frame_axis": 0}
for call in (lambda a: sna.segment(a, **options)[1].base, lambda a: sna.unwrap(a, **options).phase):
    assert np.array_equal(call(da.from_array(stack, chunks=12) + 1), call(stack + 1))"""
    environment = os.environ | {"DASK_ARRAY__QUERY_PLANNING": "True"}
    subprocess.run([sys.executable, "-c", script], check=True, env=environment)


@pytest.mark.parametrize(
    ("run", "core_function"), [(run_segment, "build_region_graph"), (run_unwrap, "unwrap_block")]
)
def test_rerun_reuses_finished_blocks(run, core_function, tmp_path, monkeypatch):
    fractions, calls, solve = [], [], getattr(_core, core_function)
    expected = run(progress=fractions.append)
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1

    def interrupt_run(fraction):
        if len(calls) == 7:
            raise KeyboardInterrupt

    monkeypatch.setattr(_core, core_function, lambda *a, **k: calls.append(0) or solve(*a, **k))
    with dask.config.set(scheduler="synchronous"), pytest.raises(KeyboardInterrupt):
        run(store=tmp_path, progress=interrupt_run)
    assert_all_equal(run(store=tmp_path), expected)
    assert len(calls) == 4 * 5


def test_moved_store_is_reused_by_another_process(tmp_path):
    script = """import sys, numpy as np, napari_sna as sna
image = np.random.default_rng(0).random((40, 50))
for call in (sna.segment, sna.unwrap):
    call(3 * image, block_size=24, store=sys.argv[1])"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "first"], check=True)
    store = (tmp_path / "first").rename(tmp_path / "second")
    records = sorted(store.iterdir())
    for call in (sna.segment, sna.unwrap):
        call(3 * np.random.default_rng(0).random((40, 50)), block_size=24, store=store)
    assert sorted(store.iterdir()) == records


def test_changed_input_or_options_invalidate_records(tmp_path):
    run_segment(store=tmp_path)
    changed = IMAGE.copy()
    changed[40:47, 40:47] = 1
    assert_all_equal(run_segment(changed, store=tmp_path), run_segment(changed))
    assert_all_equal(run_segment(connectivity=2, store=tmp_path), run_segment(connectivity=2))


def test_input_is_computed_once():
    calls = []
    lazy = da.from_array(IMAGE, chunks=(70, 45, 3))
    instrumented = lazy.map_blocks(lambda chunk: calls.append(0) or chunk, meta=IMAGE[:0])
    sna.segment(instrumented, block_size=48).labels.compute()
    assert len(calls) == lazy.npartitions


@pytest.mark.parametrize("call", [sna.segment, sna.unwrap])
def test_unknown_chunk_sizes_are_rejected_with_remedy(call):
    rows = da.from_array(CORR, chunks=60)[da.arange(150, chunks=60) % 3 > 0]
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        call(rows)
    call(rows.compute_chunk_sizes())


def test_dask_array_inside_xarray_stays_lazy():
    xarray = pytest.importorskip("xarray")
    wrapped = xarray.DataArray(da.from_array(CORR, chunks=60))
    for lazy, in_memory in zip(sna.unwrap(wrapped), sna.unwrap(CORR), strict=True):
        assert_array_equal(lazy.compute(), in_memory)
    assert_array_equal(sna.segment(wrapped).labels.compute(), sna.segment(CORR).labels)


def test_temporary_store_is_deleted_with_last_result(tmp_path):
    with dask.config.set({"temporary-directory": (tmp_path := tmp_path / "new")}):
        labels = sna.segment(IMAGE, block_size=128).labels
    gc.collect()
    assert labels.min().compute() == 1
    assert len(list(tmp_path.iterdir())) == 1
    del labels
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_corrupt_or_missing_store_raises(tmp_path):
    labels = sna.segment(IMAGE, block_size=128, store=tmp_path / "store").labels
    for record in (tmp_path / "store").iterdir():
        record.write_bytes(record.read_bytes()[:-100])
    with pytest.raises(OSError, match="is corrupt"):
        labels.compute()
    (tmp_path / "store").rename(tmp_path / "elsewhere")
    with pytest.raises(FileNotFoundError, match="store that every worker shares"):
        labels.compute()


@pytest.mark.parametrize("call", [sna.segment, sna.unwrap])
def test_memory_is_checked_before_call_starts(call, monkeypatch, tmp_path):
    limit = tmp_path / "memory.max"
    limit.write_text(str(psutil.Process().memory_info().rss + 10**8))
    monkeypatch.setattr(memory, "_CGROUP_LIMIT_PATH", limit)
    with pytest.raises(MemoryError, match=r"needs about \d+\.\d+ GB.*Dask or Zarr"):
        call(np.broadcast_to(np.float32(0), (20_000, 20_000)))
    call(np.zeros((1400, 1500), np.float32))


def test_package_import_does_not_import_dask():
    script = "import sys, napari_sna; sys.exit('dask' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parent)


@pytest.mark.parametrize("channels", [(), (2,)])
@pytest.mark.parametrize("shape", [(20,), (9, 20), (10, 9, 20)])
def test_make_lazy_array_assembles_blocks(shape, channels):
    grid, expected = Grid(shape, 8), np.random.default_rng(0).random(shape + channels)
    volume = expected.reshape(grid.volume_shape + channels)
    actual = make_lazy_array(lambda block: volume[grid.get_box(block)], grid, float, channels)
    assert_array_equal(actual.compute(), expected, strict=True)


def test_store_preserves_structured_dtypes():
    records = np.ones(3, np.dtype([("label", "u1"), ("color", "f4", 3)], align=True))
    store = Store(None)
    store.write_if_missing("key", lambda: {"records": records})
    assert_array_equal(store.open("key")["records"], records, strict=True)
