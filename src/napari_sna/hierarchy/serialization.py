"""The file format of a saved hierarchy: a NumPy ``.npz`` archive with a JSON header.

Every later release must read every earlier format, so the keys must not change. Nothing is pickled.

Format 1 holds one hierarchy. Format 2 adds its `label_ids`, further hierarchies, whose arrays have
the prefixes "1/", "2/" and so on, and the state of a napari layer, whose arrays have the prefix
"viewer/". A file that needs none of these is written as format 1.
"""

import json
import math
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna import _core
from napari_sna._utils.files import PathLike, open_atomic
from napari_sna._utils.validation import validate_integer, validate_positive
from napari_sna.hierarchy.tree import Tree
from napari_sna.inputs.image import validate_spatial_shape
from napari_sna.measurements.regions import ChannelSums

FORMAT_NAME = "napari-sna hierarchy"
FORMAT_VERSION = 2
MAX_LABEL = 2**32 - 1

_VIEWER_PREFIX = "viewer/"
_ARRAY_DTYPES = {
    "base": np.uint32,
    "merges": np.uint32,
    "n_regions": np.int64,
    "heights": np.float64,
    "energies": np.float64,
    "site_visits": np.int64,
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Archive(Tree):
    """The fields of a `Hierarchy` that are saved."""

    base: NDArray[np.uint32]
    spacing: tuple[float, ...]
    parameters: dict[str, Any]
    channel_sums: ChannelSums | None
    label_ids: NDArray[np.uint32] | None
    n_reserved_labels: int


@dataclass(frozen=True, eq=False)
class Document:
    """The content of a file. `layers.saving` defines and validates the viewer's part."""

    frames: list[Archive]
    has_frames: bool = False  # False if `frames` is a single image's hierarchy
    viewer_state: dict[str, Any] = field(default_factory=dict)  # JSON-serializable
    viewer_arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    viewer_hierarchies: list[Archive] = field(default_factory=list)


class _NewerFormatError(ValueError): ...


def write_document(path: PathLike, document: Document, *, overwrite: bool) -> None:
    arrays: dict[str, Any] = {_VIEWER_PREFIX + k: v for k, v in document.viewer_arrays.items()}
    first, *others = (
        _serialize_archive(archive, _get_prefix(index), arrays)
        for index, archive in enumerate([*document.frames, *document.viewer_hierarchies])
    )
    header = {"format": FORMAT_NAME, "version": 1, **first}
    if others or document.has_frames or document.viewer_state or "label_ids" in arrays:
        header |= {
            "version": FORMAT_VERSION,
            "other_hierarchies": others,
            "n_frames": len(document.frames) if document.has_frames else None,
            "viewer": document.viewer_state,
        }
    with open_atomic(path, overwrite=overwrite) as file:
        text = np.frombuffer(json.dumps(header).encode(), np.uint8)
        np.savez(file, allow_pickle=False, header=text, **arrays)


def _get_prefix(index: int) -> str:
    return f"{index}/" if index else ""


def _serialize_archive(archive: Archive, prefix: str, arrays: dict[str, Any]) -> dict[str, Any]:
    """Add the arrays of `archive` to `arrays`, and return its part of the header."""
    arrays |= {prefix + name: getattr(archive, name) for name in _ARRAY_DTYPES}
    header: dict[str, Any] = {
        "level": archive.level,
        "beta": archive.beta,
        "spacing": archive.spacing,
        "parameters": archive.parameters,
        "image": None,
    }
    if (sums := archive.channel_sums) is not None:
        arrays[prefix + "channel_sums"] = sums.sums
        header["image"] = {
            "offset": sums.offset,
            "scale": sums.scale,
            "channel_axis": sums.channel_axis,
            "dtype": sums.dtype,
        }
    if archive.label_ids is not None:
        arrays[prefix + "label_ids"] = archive.label_ids
        header["n_reserved_labels"] = archive.n_reserved_labels
    return header


def read_document(path: PathLike) -> Document:
    """Read and validate a file. Raise ValueError for any invalid content."""
    with Path(path).open("rb") as file:
        try:
            _require(file.read(2) == b"PK", "it is not an .npz archive")
            with zipfile.ZipFile(file) as zip_file:
                _check_array_sizes(zip_file, Path(path).stat().st_size)
            file.seek(0)
            with np.load(file, allow_pickle=False) as npz:
                return _parse_document(npz)
        except _NewerFormatError as error:
            raise ValueError(f"{path} {error}") from None
        # zipfile, zlib, json and NumPy raise nearly any type of exception for corrupt data.
        except Exception as error:
            raise ValueError(f"{path} is not a saved hierarchy, or is corrupt: {error}") from error


def _check_array_sizes(zip_file: zipfile.ZipFile, file_size: int) -> None:
    """Reject oversized arrays: NumPy allocates the size in a header before it reads any data."""
    for member in zip_file.infolist():
        _require(member.compress_type == zipfile.ZIP_STORED, "it was compressed after saving")
        with zip_file.open(member) as stream:
            _require(np.lib.format.read_magic(stream) == (1, 0), "an .npy version is not 1.0")
            shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        fits = 0 <= math.prod(shape) * dtype.itemsize <= file_size
        _require(fits, f"{member.filename} declares the shape {shape}, larger than the file")


def _parse_document(npz: Mapping[str, NDArray[Any]]) -> Document:
    header = json.loads(npz["header"].tobytes())
    _require(header["format"] == FORMAT_NAME, "its header names another format")
    if validate_integer("version", header["version"], minimum=1) > FORMAT_VERSION:
        raise _NewerFormatError(
            f"has format version {header['version']}, but this release reads up to "
            f"{FORMAT_VERSION}: upgrade napari-sna"
        )
    headers = [header, *header.get("other_hierarchies", [])]
    archives = [_parse_archive(npz, _get_prefix(i), part) for i, part in enumerate(headers)]
    has_frames = header.get("n_frames") is not None
    n_frames = validate_integer("n_frames", header["n_frames"], minimum=1) if has_frames else 1
    _require(n_frames <= len(archives), f"it has {len(archives)} of its {n_frames} frames")
    _require(len({archive.base.shape for archive in archives}) == 1, "its frames differ in shape")
    names = [name for name in npz if name.startswith(_VIEWER_PREFIX)]
    arrays = {name.removeprefix(_VIEWER_PREFIX): npz[name] for name in names}
    state = dict(header.get("viewer", {}))
    return Document(archives[:n_frames], has_frames, state, arrays, archives[n_frames:])


def _parse_archive(npz: Mapping[str, NDArray[Any]], prefix: str, header: dict[str, Any]) -> Archive:
    def read_array(name: str, dtype: type) -> Any:
        return npz[prefix + name].astype(dtype, order="C", casting="equiv", copy=False)

    sums = None
    if (image := header["image"]) is not None:
        axis = image["channel_axis"]
        sums = ChannelSums(
            sums=read_array("channel_sums", np.float64),
            offset=np.asarray(image["offset"], float).tolist(),
            scale=validate_positive("scale", image["scale"]),
            channel_axis=None if axis is None else validate_integer("channel_axis", axis, 0),
            dtype=str(image["dtype"]),
        )
    archive = Archive(
        **{name: read_array(name, dtype) for name, dtype in _ARRAY_DTYPES.items()},
        level=validate_integer("level", header["level"], minimum=0),
        beta=float(header["beta"]),
        spacing=tuple(validate_positive("spacing", step) for step in header["spacing"]),
        parameters=dict(header["parameters"]),
        channel_sums=sums,
        label_ids=read_array("label_ids", np.uint32) if "n_reserved_labels" in header else None,
        n_reserved_labels=validate_integer("n_reserved", header.get("n_reserved_labels", 0), 0),
    )
    _check_levels(archive)
    _check_regions(archive)
    return archive


def _check_levels(tree: Tree) -> None:
    counts, heights = tree.n_regions, tree.heights
    shapes = {column.shape for column in (counts, heights, tree.energies, tree.site_visits)}
    _require(shapes == {(counts.size,)}, "its per-level arrays differ in shape")
    _require(tree.level < counts.size, f"its level {tree.level} is out of range")
    _require(counts[-1] >= 0 and (counts[1:] <= counts[:-1]).all(), "its n_regions increase")
    _require((heights[1:] >= heights[:-1]).all(), "its heights decrease")


def _check_regions(archive: Archive) -> None:
    n_base, n_top, base = int(archive.n_regions[0]), int(archive.n_regions[-1]), archive.base
    validate_spatial_shape(base.shape, None)
    _require(len(archive.spacing) == base.ndim, "its spacing does not match its axes")
    running_max = np.maximum.accumulate(base.ravel())
    _require(running_max[-1] == n_base <= base.size, "its base labels are misnumbered")
    labels = np.arange(1, n_base + 1, dtype=base.dtype)
    is_ordered = (running_max[np.searchsorted(running_max, labels)] == labels).all()
    _require(is_ordered, "its base labels are not in the order of their first pixels")
    _require(archive.merges.shape == (n_base - n_top, 2), "its merges do not match its levels")
    _core.compute_merge_links(archive.merges, n_base, 1)  # Raises unless the merges form a forest.
    if (label_ids := archive.label_ids) is not None:
        _require(
            label_ids.shape == np.unique(label_ids[label_ids > 0]).shape
            and n_top <= len(label_ids) <= n_base
            and archive.n_reserved_labels <= MAX_LABEL,
            "its label_ids are not distinct labels of a cut",
        )
    if (sums := archive.channel_sums) is not None:
        _require(
            sums.sums.ndim == 2
            and len(sums.sums) == n_base
            and (sums.channel_axis or 0) <= base.ndim
            and np.shape(sums.offset) in ((), sums.sums.shape[1:])
            and np.isfinite(sums.offset).all()
            and np.dtype(sums.dtype).kind in "iuf",
            "its channel_sums do not match its regions",
        )


def _require(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)
