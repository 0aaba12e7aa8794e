import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal
from support.partitions import make_blob_image

import napari_sna as sna

FORMAT_1_PATH = Path(__file__).parents[1] / "data" / "format_1.sna"


@pytest.fixture
def saved_path(tmp_path):
    sna.segment(make_blob_image((12, 14), 3, seed=0)).save(tmp_path / "h.sna")
    return tmp_path / "h.sna"


def modify_archive(path, header=(), **changes):
    with np.load(path) as archive:
        arrays = dict(archive)
    text = json.dumps(json.loads(arrays["header"].tobytes()) | dict(header))
    arrays["header"] = np.frombuffer(text.encode(), np.uint8)
    with path.open("wb") as file:
        np.savez(file, **arrays | {name: modify(arrays[name]) for name, modify in changes.items()})


def test_save_and_load_round_trip(tmp_path):
    image = np.moveaxis(make_blob_image((5, 12, 14), 2, seed=0), -1, 0)
    h = sna.segment(image, channel_axis=0, spacing=(3, 1, 1), beta=[0.001, 0.002])
    h.save(str(tmp_path / "no suffix"))
    loaded = sna.load(tmp_path / "no suffix")
    for name in [
        "level",
        "beta",
        "shape",
        "spacing",
        "parameters",
        "n_regions",
        "heights",
        "energies",
        "site_visits",
    ]:
        assert_equal(getattr(loaded, name), getattr(h, name))
    for name in ("table", "mean_image", "saliency"):
        assert_equal(getattr(loaded, name)(), getattr(h, name)())
    assert_equal(list(loaded), list(h))


def test_more_than_65535_regions_stay_distinct(tmp_path):
    checkerboard = np.indices((300, 300)).sum(axis=0) % 2
    sna.segment(checkerboard, beta=0.5).save(tmp_path / "h.sna")
    assert_array_equal(sna.load(tmp_path / "h.sna").labels.ravel(), np.arange(1, 90001))


def test_load_format_1():
    h = sna.load(FORMAT_1_PATH)
    assert h.labels.tolist() == [[1, 1, 2, 2], [1, 0, 2, 3]]
    assert h.mean_image().tolist() == [[11, 11, 100, 100], [11, 0, 100, 200]]
    assert (h.spacing, h.beta, h.n_regions[-1]) == ((2.0, 1.0), 50.0, 1)


def test_save_writes_keys_of_format_1(saved_path):
    with np.load(saved_path) as actual, np.load(FORMAT_1_PATH) as expected:
        assert set(actual) == set(expected)
        header, old_header = (json.loads(npz["header"].tobytes()) for npz in (actual, expected))
    assert header.keys() == old_header.keys()
    assert header["image"].keys() == old_header["image"].keys()


def test_label_ids_are_saved_and_validated(saved_path):
    h = sna.load(saved_path).relabel({1: 2**32 - 1})
    h.save(saved_path, overwrite=True)
    loaded = sna.load(saved_path)
    assert_array_equal(loaded.labels, h.labels)
    assert loaded.n_reserved_labels == 2**32 - 1
    modify_archive(saved_path, label_ids=np.zeros_like)
    with pytest.raises(ValueError, match="corrupt: its label_ids"):
        sna.load(saved_path)


def test_save_requires_overwrite(saved_path):
    other = sna.segment(np.zeros((2, 2)))
    with pytest.raises(FileExistsError, match="overwrite"):
        other.save(saved_path)
    assert sna.load(saved_path).shape == (12, 14)
    other.save(saved_path, overwrite=True)
    assert sna.load(saved_path).shape == (2, 2)


def test_load_rejects_newer_format(saved_path):
    modify_archive(saved_path, header={"version": 3})
    with pytest.raises(ValueError, match=r"version 3.*upgrade"):
        sna.load(saved_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"base": lambda a: a + np.uint32(1)}, "misnumbered"),
        ({"base": lambda a: a.astype(object)}, "pickle"),
        ({"base": lambda a: a.astype(float)}, "cast"),
        ({"merges": lambda a: a * np.uint32(1000)}, "names no region"),
        ({"merges": lambda a: a[[0] * len(a)]}, "to itself"),
        ({"merges": lambda a: a[1:]}, "merges do not match"),
        ({"heights": lambda a: a[1:]}, "per-level arrays differ"),
        ({"heights": lambda a: a[::-1]}, "heights decrease"),
        ({"n_regions": lambda a: a[::-1]}, "n_regions increase"),
        ({"channel_sums": lambda a: a[1:]}, "channel_sums do not match"),
        ({"header": {"level": 999}}, "level 999 is out of range"),
        ({"header": {"spacing": [1]}}, "spacing"),
    ],
)
def test_load_rejects_inconsistent_file(saved_path, changes, message):
    modify_archive(saved_path, **changes)
    with pytest.raises(ValueError, match=f"corrupt: .*{message}"):
        sna.load(saved_path)


def test_load_rejects_truncated_file(saved_path):
    content = saved_path.read_bytes()
    for size in range(0, len(content), 97):
        saved_path.write_bytes(content[:size])
        with pytest.raises(ValueError, match="not a saved hierarchy, or is corrupt"):
            sna.load(saved_path)
