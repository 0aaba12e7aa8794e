"""Validation of output paths, and atomic writes of files and directories."""

import io
import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from napari_sna._utils.errors import Option, OptionValueError, OutputExistsError
from napari_sna._utils.locking import lock_path

TEMPORARY_PREFIX = ".sna-"
# Each image command appends its tag to the stem of the input to name the output.
OUTPUT_TAGS = {
    "segment": "_labels",
    "segment-objects": "_labels",
    "distance-map": "_distance",
    "cluster": "_classes",
    "grow-regions": "_grown",
}
# GDAL applies these to the file whose name they extend, so they must not outlive its content.
_GDAL_SIDECAR_SUFFIXES = (".aux.xml", ".ovr", ".msk", ".msk.ovr")
_PUBLICATION_TIMEOUT_SECONDS = 60
_ZARR_METADATA_FILES = ("zarr.json", ".zgroup", ".zarray")
# A scheme has at least two characters, unlike a Windows drive. `Path` collapses "//" to "/", and
# fsspec chains protocols with "::".
_URL_PATTERN = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+(::[A-Za-z0-9+.-]+)*:[/\\]")

PathLike = str | os.PathLike[str]


def to_local_path(name: str, path: PathLike) -> Path:
    """Return the argument `name` as a Path. Raise ValueError if it is a URL."""
    if _URL_PATTERN.match(text := os.fspath(path)):
        raise OptionValueError(t"{Option(name)} must be a local path, got the URL {text!r}")
    return Path(path)


def get_stem(path: Path) -> str:
    """Return the file name without its suffix, which may be compound, such as ``.nii.gz``."""
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def is_zarr(path: PathLike) -> bool:
    """Return whether `path` is the directory of a Zarr group or array."""
    return any((Path(path) / name).is_file() for name in _ZARR_METADATA_FILES)


def is_plain_directory(path: Path) -> bool:
    """Return whether `path` is a directory other than a Zarr group or array."""
    return path.is_dir() and not is_zarr(path)


def check_writable(path: PathLike, *, overwrite: bool) -> None:
    """Raise OSError if a file cannot be created at `path`. Call it before expensive work."""
    target = to_local_path("path", path)
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a directory, not a file")
    if target.exists() and not target.is_file():
        raise OSError(f"{target} is not a regular file, so it cannot be replaced")
    _check_overwrite(target, overwrite)
    if not target.parent.is_dir():
        raise FileNotFoundError(f"the directory {target.parent} does not exist")


def check_replaceable(path: PathLike, *, overwrite: bool) -> None:
    """Like `check_writable`, but accept an existing ``.zarr`` store, and no other directory."""
    if is_zarr(path) and Path(path).suffix.lower() == ".zarr":
        _check_overwrite(Path(path), overwrite)
    else:
        check_writable(path, overwrite=overwrite)


def _check_overwrite(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise OutputExistsError(
            t"{path} exists; it is replaced only with {Option('overwrite', True)}"
        )


@dataclass(frozen=True)
class _Output:
    """A file or directory that is written at `temporary_path`, and then renamed to `target`."""

    target: Path  # Resolved, so that a symbolic link is written through.
    temporary_path: Path
    overwrite: bool


@dataclass(frozen=True)
class _Transaction:
    outputs: list[_Output]  # Those that are complete, in the order of their publication.
    staging_directory: Path | None


_TRANSACTION: ContextVar[_Transaction | None] = ContextVar("transaction", default=None)


class _CheckedFile(io.BufferedRandom):
    """A file that hides its descriptor, so that all data passes through `write`.

    Given a descriptor, ``ndarray.tofile`` writes through a C stream, and ignores a failure of the
    last flush. Without one, NumPy, tifffile and Pillow all fall back to `write`, which raises.
    """

    def fileno(self) -> int:
        raise io.UnsupportedOperation("fileno")


@contextmanager
def publish_together(staging_directory: Path | None = None) -> Iterator[None]:
    """Defer this thread's atomic writes until the context exits, then publish all or none of them.

    Temporary files go next to their targets, or into `staging_directory` if that is on the same
    file system. A nested context joins the outer one.
    """
    if _TRANSACTION.get() is not None:
        yield
        return
    transaction = _Transaction([], staging_directory)
    try:
        with _TRANSACTION.set(transaction):
            yield
        if transaction.outputs:
            _publish(transaction.outputs)
    finally:
        for output in transaction.outputs:
            _remove(output.temporary_path)


def get_staged_path(path: PathLike) -> Path:
    """Return where the content last written for `path` is, which `publish_together` may defer."""
    transaction, target = _TRANSACTION.get(), Path(path).resolve()
    outputs = reversed(transaction.outputs if transaction else [])
    return next((output.temporary_path for output in outputs if output.target == target), target)


@contextmanager
def open_atomic(path: PathLike, *, overwrite: bool) -> Iterator[BinaryIO]:
    """Open a temporary file, which is synced and renamed to `path` if no exception occurs."""
    check_writable(path, overwrite=overwrite)
    with (
        _stage_output(path, overwrite) as output,
        _CheckedFile(io.FileIO(os.fspath(output.temporary_path), "x+")) as file,
    ):
        if output.target.exists():  # Before any write, since the content may be private.
            output.temporary_path.chmod(output.target.stat().st_mode | stat.S_IWUSR)
        yield file
        file.flush()
        os.fsync(file.raw.fileno())
        if output.target.exists():
            shutil.copymode(output.target, output.temporary_path)


@contextmanager
def create_directory_atomic(path: PathLike, *, overwrite: bool) -> Iterator[Path]:
    """Create a temporary directory, which is renamed to `path` if no exception occurs."""
    check_replaceable(path, overwrite=overwrite)
    with _stage_output(path, overwrite) as output:
        output.temporary_path.mkdir()
        if output.target.is_dir():
            shutil.copymode(output.target, output.temporary_path)
        yield output.temporary_path


@contextmanager
def _stage_output(path: PathLike, overwrite: bool) -> Iterator[_Output]:
    """Yield a new output, and add it to the current transaction unless an exception occurs."""
    target = Path(path).resolve()
    with publish_together():
        transaction = _TRANSACTION.get()
        assert transaction is not None
        directory = transaction.staging_directory
        if directory is None or directory.stat().st_dev != target.parent.stat().st_dev:
            directory = target.parent
        output = _Output(target, _make_temporary_path(directory, ".part"), overwrite)
        try:
            yield output
            transaction.outputs.append(output)
        except BaseException as error:
            _remove(output.temporary_path)
            temporary_names = (None, str(output.temporary_path))
            if isinstance(error, OSError) and error.errno and error.filename in temporary_names:
                error.filename = os.fspath(path)
            raise


def _publish(outputs: list[_Output]) -> None:
    """Rename `outputs` to their targets. After an exception, every target is as it was.

    Several renames cannot be atomic. All old files therefore leave before a new one arrives, so
    that even a killed process mixes no results, and the last output implies all the others.
    """
    last = outputs[-1]
    if len(outputs) == 1 and last.temporary_path.is_file() and not _list_replaced_paths(last)[1:]:
        _rename_file(last)
        return
    backups = []
    # Outputs such as a.tif and a.png share a.csv, so they share the lock.
    lock_name = last.target.with_name(get_stem(last.target))
    with lock_path(lock_name, _PUBLICATION_TIMEOUT_SECONDS), ExitStack() as rollback:

        def rename(source: Path, destination: Path) -> None:
            rollback.callback(_undo_rename, source, destination)
            source.rename(destination)

        for output in outputs:
            check_replaceable(output.target, overwrite=output.overwrite)
        for output in reversed(outputs):
            for path in _list_replaced_paths(output):
                # Not ".part", which marks a file as safe to delete.
                backups.append(_make_temporary_path(path.parent, ".old"))
                rename(path, backups[-1])
        for output in outputs:
            rename(output.temporary_path, output.target)
        rollback.pop_all()
    for path in backups:
        _remove(path)


def _rename_file(output: _Output) -> None:
    if not output.overwrite:
        # Both calls fail if another writer has created the target since the check.
        try:
            output.target.hardlink_to(output.temporary_path)  # A kill leaves no empty file.
        except OSError:
            output.target.touch(exist_ok=False)  # FAT and some network drives have no hard links.
    output.temporary_path.replace(output.target)


def _undo_rename(source: Path, destination: Path) -> None:
    if not os.path.lexists(source):  # Otherwise the rename itself failed.
        destination.rename(source)


def _list_replaced_paths(output: _Output) -> list[Path]:
    """Return the existing target of `output`, followed by its sidecar files."""
    if not (output.overwrite and output.target.exists()):
        return []
    sidecars = (f"{output.target}{suffix}" for suffix in _GDAL_SIDECAR_SUFFIXES)
    return [output.target, *map(Path, filter(os.path.isfile, sidecars))]


def _make_temporary_path(directory: Path, suffix: str) -> Path:
    return directory / f"{TEMPORARY_PREFIX}{os.urandom(8).hex()}{suffix}"


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()
