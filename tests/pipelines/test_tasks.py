import threading
from functools import partial

import pytest

from napari_sna.pipelines.tasks import Task, run_tasks


def load_task(index, is_concurrent=True):
    def run(threads, progress):
        progress(0.5)
        return {2: 0}[index] if index == 1 else (index, threads)

    if index == 3:
        raise ValueError("unreadable")
    return Task(run, is_concurrent)


@pytest.mark.parametrize("threads", [1, 2, 8])
def test_outcomes_are_in_order_and_progress_is_on_the_calling_thread(threads):
    reports = []
    loaders = [partial(load_task, index, index != 4) for index in range(7)]
    outcomes = list(
        run_tasks(loaders, threads, 4, lambda x: reports.append((threading.get_ident(), x)))
    )
    assert [type(outcome) for outcome in outcomes[1:4]] == [KeyError, tuple, ValueError]
    assert outcomes[4:] == [(4, threads), (5, -(-threads // 4)), (6, -(-threads // 4))]
    assert reports == sorted(reports)
    assert {identifier for identifier, _ in reports} == {threading.get_ident()}
    assert reports[-1][1] == 1


@pytest.mark.parametrize("threads", [1, 2])
def test_exception_from_progress_cancels_all_tasks(threads):
    def run_until_cancelled(_, progress):
        while True:
            progress(0.5)

    def cancel(fraction):
        if fraction:
            raise ValueError("cancelled")

    with pytest.raises(ValueError, match="cancelled"):
        list(run_tasks([partial(Task, run_until_cancelled, True)] * 5, threads, 4, cancel))
