import itertools
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import tifffile

from napari_sna._utils.files import (
    create_directory_atomic,
    open_atomic,
    publish_together,
    to_local_path,
)


def write_file(path, content, *, overwrite, during_write=lambda: None):
    with open_atomic(path, overwrite=overwrite) as file:
        file.write(content)
        during_write()


def raise_interrupt():
    raise KeyboardInterrupt


def test_interrupted_write_leaves_directory_unchanged(tmp_path):
    (tmp_path / "old").write_bytes(b"old")
    for name in ("old", "new"):
        with pytest.raises(KeyboardInterrupt):
            write_file(tmp_path / name, b"partial", overwrite=True, during_write=raise_interrupt)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"old": b"old"}


def test_interrupted_rename_leaves_no_empty_file(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "replace", lambda *_: raise_interrupt())
    with pytest.raises(KeyboardInterrupt):
        write_file(tmp_path / "new", b"content", overwrite=False)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"new": b"content"}


def test_open_atomic_works_without_hard_links(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "hardlink_to", Mock(side_effect=PermissionError))
    write_file(tmp_path / "new", b"content", overwrite=False)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"new": b"content"}


def test_open_atomic_keeps_concurrently_created_file(tmp_path):
    path = tmp_path / "result"
    with pytest.raises(FileExistsError):
        write_file(path, b"new", overwrite=False, during_write=lambda: path.write_bytes(b"other"))
    assert path.read_bytes() == b"other"


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions and links")
def test_overwrite_preserves_permissions_and_symlinks(tmp_path):
    path, link = tmp_path / "private", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    write_file(link, b"new", overwrite=True)
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)


def test_open_atomic_rejects_invalid_path(tmp_path):
    with pytest.raises(IsADirectoryError, match="is a directory"):
        write_file(tmp_path, b"", overwrite=True)
    with pytest.raises(FileNotFoundError, match="missing does not exist"):
        write_file(tmp_path / "missing" / "file", b"", overwrite=True)


@pytest.mark.parametrize("convert", [str, Path])
@pytest.mark.parametrize("url", ["file:///a", "s3://b/a.zarr", "simplecache::gs://b/a"])
def test_to_local_path_rejects_url(url, convert):
    with pytest.raises(ValueError, match="store must be a local path, got the URL"):
        to_local_path("store", convert(url))


@pytest.mark.parametrize("path", ["a.tif", "C://data", "C:\\data", "12:30.tif", "/a/file:/b", "~a"])
def test_to_local_path_accepts_local_path(path):
    assert to_local_path("store", path) == Path(path)


def read_tree(directory):
    files = filter(Path.is_file, directory.rglob("*"))
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


def write_outputs(directory, content, *, overwrite=True, before_publication=lambda: None):
    with publish_together():
        write_file(directory / "a.csv", content, overwrite=overwrite)
        with create_directory_atomic(directory / "a.zarr", overwrite=overwrite) as store:
            (store / "zarr.json").write_bytes(content)
        write_file(directory / "a.tif", content, overwrite=overwrite)
        before_publication()


@pytest.mark.parametrize("has_old_outputs", [False, True])
def test_publication_never_mixes_results_and_rolls_back(tmp_path, monkeypatch, has_old_outputs):
    if has_old_outputs:
        write_outputs(tmp_path, b"old")
    before, rename = read_tree(tmp_path), Path.rename

    def check_rename(source, destination):
        rename(source, destination)
        # This is what a process that is killed now would leave.
        visible = {name: data for name, data in read_tree(tmp_path).items() if name[0] != "."}
        assert len(set(visible.values())) <= 1
        assert "a.tif" not in visible or len(visible) == 3
        if next(countdown) == 0:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", check_rename)
    for rename_index in range(3 + len(before)):
        countdown = itertools.count(rename_index, -1)
        with pytest.raises(KeyboardInterrupt):
            write_outputs(tmp_path, b"new")
        assert read_tree(tmp_path) == before


def test_publication_keeps_concurrently_created_file(tmp_path):
    create_file = partial((tmp_path / "a.tif").write_bytes, b"other")
    with pytest.raises(FileExistsError):
        write_outputs(tmp_path, b"new", overwrite=False, before_publication=create_file)
    assert read_tree(tmp_path) == {"a.tif": b"other"}


def test_concurrent_publications_do_not_interleave(tmp_path):
    barrier = threading.Barrier(4, timeout=60)
    write = partial(write_outputs, tmp_path, before_publication=barrier.wait)
    with ThreadPoolExecutor(4) as pool:
        for _ in range(5):
            list(pool.map(write, [b"a", b"b", b"c", b"d"]))
            files = read_tree(tmp_path)
            assert (len(files), len(set(files.values()))) == (3, 1)


def test_overwrite_removes_sidecars_of_old_file(tmp_path):
    for name in ("a.tif", "a.tif.aux.xml", "a.tif.ovr", "a.tif.msk", "a.tif.txt"):
        (tmp_path / name).write_bytes(b"old")
    write_file(tmp_path / "a.tif", b"new", overwrite=True)
    assert read_tree(tmp_path) == {"a.tif": b"new", "a.tif.txt": b"old"}


@pytest.mark.parametrize("write", [np.save, tifffile.imwrite])
def test_short_write_of_last_buffer_raises(tmp_path, write):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2048, limits[1]))
    try:
        with (
            pytest.raises(OSError, match="output"),
            open_atomic(tmp_path / "output", overwrite=False) as file,
        ):
            write(file, np.ones((24, 32), np.float32))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())
