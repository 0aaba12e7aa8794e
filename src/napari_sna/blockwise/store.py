"""The directory in which blocks cache their results, for other blocks and for later runs.

A record is a file of raw arrays, followed by a line of JSON that lists them. Its key is a hash of
all its inputs, so a stale record is never read. One file for each block needs one atomic rename
and one mmap: ``.npy`` would need both for each array, and ``.npz`` cannot be memory-mapped.
"""

import inspect
import json
import mmap
import shutil
import tempfile
import traceback
import uuid
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import dask
import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray

from napari_sna._utils.files import PathLike
from napari_sna._utils.memory import check_available_memory
from napari_sna.blockwise.grid import Box, FlatIndices, Grid, get_box_shape

Arrays = Mapping[str, Any]  # array-likes by name; an entry that is None is not stored

_ALIGNMENT = 64
# The modules that pickle tasks, to hash them or to send them to workers.
_SUBMITTING_MODULES = ("dask.multiprocessing", "dask.tokenize", "distributed.client")


def to_contiguous_arrays(arrays: Arrays) -> dict[str, NDArray[Any]]:
    """Return the entries of `arrays` that are not None, as C-contiguous arrays."""
    return {name: np.asarray(a, order="C") for name, a in arrays.items() if a is not None}


class Store:
    """A directory of records. A temporary one is deleted with this object, not with its copies."""

    def __init__(self, directory: PathLike | None) -> None:
        self.is_temporary = directory is None
        if directory is None:
            parent = Path(dask.config.get("temporary-directory", None) or tempfile.gettempdir())
            parent.mkdir(parents=True, exist_ok=True)
            directory = tempfile.mkdtemp(prefix="sna-", dir=parent)
            weakref.finalize(self, shutil.rmtree, directory, ignore_errors=True)
        self.directory = Path(directory).resolve()
        self.directory.mkdir(parents=True, exist_ok=True)

    def __dask_tokenize__(self) -> str:
        return "store"  # Keys do not depend on the path, so a store can be moved.

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"is_temporary": False}  # A copy does not own the directory.

    def make_temporary(self) -> None:
        """Move the directory to a temporary name, and delete it with this object."""
        temporary_path = self.directory.with_name(f".sna-{uuid.uuid4().hex}.part")
        self.directory, self.is_temporary = self.directory.rename(temporary_path), True
        weakref.finalize(self, shutil.rmtree, self.directory, ignore_errors=True)

    def write_if_missing(self, key: str, compute_arrays: Callable[[], Arrays]) -> None:
        """Compute and write the record `key`, unless it exists."""
        path = self.get_path(key)
        if path.exists():
            return
        arrays = to_contiguous_arrays(compute_arrays())
        temporary_path = self.directory / f"{uuid.uuid4().hex}.part"
        try:
            with temporary_path.open("xb") as file:
                index = {}
                for name, values in arrays.items():
                    file.write(bytes(-file.tell() % _ALIGNMENT))
                    index[name] = (values.shape, dtype_to_descr(values.dtype), file.tell())
                    file.write(values.reshape(-1).view(np.uint8).data)  # `tofile` hides errors.
                file.write(b"\n" + json.dumps(index).encode())
            if not path.exists():  # Another worker may have written the same record concurrently.
                temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)

    def open(self, key: str) -> dict[str, NDArray[Any]]:
        """Return the arrays of the record `key`, memory-mapped and read-only."""
        with self.get_path(key).open("rb") as file:
            try:
                data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                index = json.loads(data[data.rfind(b"\n") :])
                return {
                    name: np.ndarray(shape, descr_to_dtype(descr), data, offset)
                    for name, (shape, descr, offset) in index.items()
                }
            except (ValueError, TypeError, AttributeError) as error:
                raise OSError(f"{file.name} is corrupt: delete it and run again") from error

    def get_path(self, key: str) -> Path:
        """Return the path of the record `key`, which need not exist."""
        if not self.directory.is_dir():
            raise FileNotFoundError(
                f"the store {self.directory} was deleted, or this worker cannot access it: "
                "pass a store that every worker shares, and keep it while results are in use"
            )
        return self.directory / key


@dataclass(frozen=True)
class Records:
    """One record for each block of a grid."""

    store: Store
    grid: Grid
    keys: tuple[str, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        """Include temporary records, which a pickle may outlive, unless it is a task of Dask."""
        if not self.store.is_temporary or _is_submitting_tasks():
            return Records, (self.store, self.grid, self.keys)
        paths = {key: self.store.get_path(key) for key in self.keys}
        size = 2 * sum(path.stat().st_size for path in paths.values())
        check_available_memory(size, "pickling this result", "pass a store, to pickle its path")
        contents = {key: path.read_bytes() for key, path in paths.items()}
        return _restore_records, (self.grid, self.keys, contents)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # It is immutable, and keeps a temporary store alive.

    def read(self, block: int, name: str) -> NDArray[Any]:
        """Return the array `name` of `block`, memory-mapped."""
        return self.store.open(self.keys[block])[name]

    def read_all(self, name: str) -> list[NDArray[Any]]:
        """Load the array `name` of every block into memory."""
        return [self.read(block, name).copy() for block in range(len(self.keys))]

    def count_bytes(self, name: str) -> int:
        """Return the total size of the array `name` of every block, without reading it."""
        return sum(self.read(block, name).nbytes for block in range(len(self.keys)))

    def read_window(self, name: str, box: Box) -> NDArray[Any]:
        """Assemble `box` of the per-pixel array `name` from the blocks that it overlaps."""
        values = None
        for block, source, target in self.grid.iter_overlaps(box):
            stored = self.read(block, name)
            if values is None:
                values = np.empty(get_box_shape(box) + stored.shape[3:], stored.dtype)
            values[target] = stored[source]
        assert values is not None
        return values

    def read_mask(self, box: Box) -> NDArray[np.bool_] | None:
        """Assemble `box` of "mask", which a block omits if all its pixels are valid."""
        valid = None
        for block, source, target in self.grid.iter_overlaps(box):
            if (stored := self.store.open(self.keys[block]).get("mask")) is not None:
                valid = np.ones(get_box_shape(box), bool) if valid is None else valid
                valid[target] = stored[source]
        return valid

    def read_pixels(self, name: str, pixels: FlatIndices) -> NDArray[Any]:
        """Return the values of the per-pixel array `name` at `pixels`, with any channels."""
        first = self.read(0, name)
        values = np.empty((len(pixels), *first.shape[3:]), first.dtype)
        for block, indices, coordinates in self.grid.group_by_block(pixels):
            values[indices] = self.read(block, name)[coordinates]
        return values


def _is_submitting_tasks() -> bool:
    """Return whether Dask is the caller. The pickle protocol does not tell who is pickling."""
    frames = traceback.walk_stack(inspect.currentframe())
    return any(frame.f_globals.get("__name__") in _SUBMITTING_MODULES for frame, _ in frames)


def _restore_records(grid: Grid, keys: tuple[str, ...], contents: dict[str, bytes]) -> Records:
    store = Store(None)
    for key, content in contents.items():
        store.get_path(key).write_bytes(content)
    return Records(store, grid, keys)
