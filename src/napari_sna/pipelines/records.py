"""The hidden records from which a batch resumes, and the digests that they hold."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from napari_sna._utils.files import TEMPORARY_PREFIX, get_staged_path, open_atomic

_DIRECTORY_NAME = f"{TEMPORARY_PREFIX}batch"


def make_record_path(output: Path, suffix: str = ".json") -> Path:
    """Return the path of a hidden file that describes `output`."""
    return output.parent / _DIRECTORY_NAME / (output.name + suffix)


def read_record(path: Path) -> dict[str, Any]:
    """Return the record, or {} if it is missing or damaged. Its outputs then count as a user's."""
    try:
        record = json.loads(path.read_bytes())
    except FileNotFoundError, NotADirectoryError, ValueError:
        return {}
    return record if isinstance(record, dict) else {}


def write_record(path: Path, record: dict[str, Any]) -> None:
    with open_atomic(path, overwrite=True) as file:
        file.write(json.dumps(record).encode())


def compute_file_digest(path: Path) -> str | None:
    """Return the digest of a file or Zarr directory, even before its publication, or None."""
    if not (path := get_staged_path(path)).exists():
        return None
    digest = hashlib.sha256()
    for file_path in sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]:
        with file_path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def compute_digest(values: Iterable[object]) -> str:
    """Return the digest of the content of arrays, and of the `repr` of other values."""
    digest = hashlib.sha256()
    for value in values:
        if not isinstance(value, np.ndarray):
            digest.update(ascii(value).encode())
            continue
        for array in (np.ma.getdata(value), np.asarray(np.ma.getmask(value))):
            # In memory order, which needs no copy. The strides tell the orders apart.
            digest.update(repr((array.dtype.str, array.shape, array.strides)).encode())
            digest.update(array.ravel("K").view(np.uint8).data)
    return digest.hexdigest()
