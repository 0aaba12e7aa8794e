"""The estimates of required and available memory, and the guard of a running call."""

import numpy as np
import pytest

import napari_sna as sna
from napari_sna._utils import memory
from napari_sna.segmentation.models import MODELS

IMAGE = np.random.default_rng(0).integers(0, 255, (100, 100, 3), np.uint8)


def set_available_memory(monkeypatch, get_size):
    monkeypatch.setattr(memory, "_MAX_UNCHECKED_BYTES", 0)
    monkeypatch.setattr(memory, "get_available_memory", get_size)


@pytest.mark.parametrize(
    ("image", "options"),
    [
        *((IMAGE, {"model": model}) for model in MODELS[1:]),
        (IMAGE, {"beta": 8}),
        (IMAGE.astype(float), {}),
        (IMAGE.reshape(30, 25, 40)[:10].copy(), {"connectivity": 3, "channel_axis": None}),
    ],
)
def test_estimate_depends_on_options(image, options, monkeypatch):
    set_available_memory(monkeypatch, lambda: 42 * 100**2)
    sna.segment(IMAGE)
    with pytest.raises(MemoryError, match="needs about"):
        sna.segment(image, **options)


def test_estimate_depends_on_channel_count_and_method(monkeypatch):
    set_available_memory(monkeypatch, lambda: 100 * 100**2)
    sna.segment(IMAGE, model="mean")
    with pytest.raises(MemoryError, match="needs about"):
        sna.segment(np.tile(IMAGE, 5), model="mean", channel_axis=2)
    sna.unwrap(np.zeros((100, 180)))
    with pytest.raises(MemoryError, match="needs about"):
        sna.unwrap(np.zeros((100, 180)), method="potts")


def test_running_call_stops_before_memory_runs_out(monkeypatch):
    sizes = iter([10**6, 10**6, 10**5])
    set_available_memory(monkeypatch, lambda: next(sizes, 0))
    with pytest.raises(MemoryError, match=r"needs more than the .* GB.*block by block"):
        sna.segment(IMAGE)


@pytest.mark.parametrize(
    ("membership", "limit_path"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/job/memory.limit_in_bytes")],
)
def test_limit_of_a_nested_cgroup_applies(membership, limit_path, tmp_path, monkeypatch):
    (tmp_path / "cgroup").write_text(f"2:cpu:/other\n{membership}\n")
    (tmp_path / limit_path).parent.mkdir(parents=True)
    (tmp_path / limit_path).write_text("1000\n")
    monkeypatch.setattr(memory, "_CGROUP_MEMBERSHIP_PATH", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUP_LIMIT_PATH", tmp_path / "memory.max")
    assert memory.get_available_memory() == 0
