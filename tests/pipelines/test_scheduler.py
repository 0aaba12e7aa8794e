import threading

import dask
import distributed
import numpy as np
import psutil
import pytest
from support.partitions import make_quadrant_image

from napari_sna import pipelines
from napari_sna.pipelines.scheduler import activate_scheduler

IN_PROCESS_CLIENT = {
    "processes": False,
    "protocol": "inproc://",
    "n_workers": 1,
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": "127.0.0.1:0",
}


def list_sockets_and_children():
    process = psutil.Process()
    sockets = {socket.laddr for socket in process.net_connections() if socket.status == "LISTEN"}
    return sockets | {child.pid for child in process.children(recursive=True)}


def test_local_job_opens_no_socket_and_starts_no_process(tmp_path):
    np.save(tmp_path / "a.npy", make_quadrant_image())
    before, during = list_sockets_and_children(), []
    pipelines.segment_file(
        tmp_path / "a.npy",
        tmp_path / "b.npy",
        block_size=32,
        workers=2,
        memory="8GB",
        progress=lambda _: during.append(list_sockets_and_children()),
    )
    assert during
    assert set().union(*during) <= before


def test_workers_run_concurrently():
    barrier = threading.Barrier(3, timeout=60)

    def get_thread_id():
        barrier.wait()
        return threading.get_ident()

    with activate_scheduler(None, 3, 8 * 10**9, None):
        thread_ids = dask.compute(*(dask.delayed(get_thread_id)() for _ in range(9)))
    assert len(set(thread_ids)) == 3


@pytest.mark.parametrize(("workers", "uses_client"), [(None, True), (1, False)])
def test_active_client_is_used_unless_workers_are_configured(workers, uses_client):
    with (
        distributed.Client(**IN_PROCESS_CLIENT),
        activate_scheduler(None, workers, workers and 8 * 10**9, None),
    ):
        thread_name = dask.delayed(lambda: threading.current_thread().name)().compute()
    assert ("Dask" in thread_name) == uses_client
