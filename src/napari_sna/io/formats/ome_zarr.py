"""OME-Zarr images and plain Zarr arrays in local directories."""

import itertools
import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from napari_sna._utils.arrays import is_lazy
from napari_sna._utils.errors import Option, OptionValueError
from napari_sna._utils.files import PathLike
from napari_sna._utils.optional import import_optional
from napari_sna._utils.pyramid import compute_pyramid_strides
from napari_sna._utils.validation import resolve_thread_count
from napari_sna.io.formats import geozarr, ngff
from napari_sna.io.formats.map_units import add_map_spacing
from napari_sna.io.image_file import ImageFile, build_image_file, move_channels_last
from napari_sna.io.interface import ReadRequest, WriteRequest
from napari_sna.io.maps import split_into_bands
from napari_sna.io.metadata import AxisCalibration, Metadata
from napari_sna.io.raster import Band
from napari_sna.io.windows import create_lazy_array, infer_axes, should_read_lazily

ZARR_SUFFIX = ".zarr"
_MAX_CHUNK_PIXELS = 2**21
# Beyond both limits, enumerating the chunks costs more than storing their values.
_MAX_CHUNK_COUNT, _MIN_CHUNK_VALUES = 2**20, 2**10


def is_zarr_name(path: PathLike) -> bool:
    """Return whether a result with this path is written as OME-Zarr."""
    return Path(path).suffix.lower() == ZARR_SUFFIX


def read_image(request: ReadRequest) -> ImageFile:
    """Read the full-resolution level, with the frame axis first and the channel axis last."""
    zarr = import_optional("zarr", "dask", "Zarr")
    with zarr.config.set({"array.rectilinear_chunks": True}):
        root = zarr.open(request.path.resolve(), mode="r")
        if isinstance(root, zarr.Array):
            return _read_plain_array(request, root)
        group, multiscale = _select_image(root, request.series)
        array = group[multiscale["datasets"][0]["path"]]
    names = ngff.parse_channel_names(_get_attributes(group))
    return _read_axes(request, array, *ngff.parse_multiscale(multiscale), channel_names=names)


def list_series(request: ReadRequest) -> dict[int, str]:
    zarr = import_optional("zarr", "dask", "Zarr")
    with zarr.config.set({"array.rectilinear_chunks": True}):
        groups = _list_image_groups(zarr.open(request.path.resolve(), mode="r"))
    scenes, index = {}, 0
    for group in groups:  # Further entries of a group are other pyramids of the same image.
        if multiscales := _get_attributes(group).get("multiscales"):
            scenes[index] = str(multiscales[0].get("name", ""))
            index += len(multiscales)
    return scenes or {0: ""}


def list_bands(request: ReadRequest) -> list[Band]:
    return split_into_bands(read_image(request), request.path)


def write_array(directory: Path, array: Any, request: WriteRequest) -> None:
    """Write an OME-Zarr 0.5 pyramid. An integer array is marked as a label image.

    Each level takes every second pixel of the previous one, so labels are never interpolated.
    """
    zarr = import_optional("zarr", "dask", "Zarr")
    dask_array = import_optional("dask.array.core", "dask", "Zarr")
    frames = request.frames
    if array.ndim - frames == 1:
        array = array[..., None, :]
    ndim = array.ndim - frames
    if ndim not in (2, 3):
        raise ValueError(f"OME-Zarr does not support an image of shape {array.shape}: use .npy")
    metadata = request.metadata.fit_axes(ndim)
    metadata = metadata.convert_unit(metadata.storage_unit)
    if metadata.spacing is None:
        metadata = add_map_spacing(metadata, ndim)
    pixel_size = (1.0,) * frames + (metadata.spacing or (1.0,) * ndim)
    pyramid = compute_pyramid_strides(array.shape, range(frames, array.ndim), pixel_size)
    is_labels = array.dtype.kind in "iu"
    attributes = ngff.build_attributes(request.file_name, metadata, frames, pyramid, is_labels)
    axis_names = [axis["name"] for axis in attributes["multiscales"][0]["axes"]]
    map_attributes = geozarr.build_attributes(metadata.georeference, axis_names)
    chunk_shape = _choose_storage_chunks(array, frames)
    group = zarr.create_group(directory.absolute())
    # With name=False, Dask does not hash the array.
    level = array if is_lazy(array) else dask_array.from_array(array, chunk_shape, name=False)
    # After a failure, Dask's default pool would keep running and recreate the deleted directory.
    with ThreadPoolExecutor(resolve_thread_count(None)) as pool:
        for index, (previous, strides) in enumerate(itertools.pairwise([pyramid[0], *pyramid])):
            level = level[tuple(np.s_[:: a // b] for a, b in zip(strides, previous, strict=True))]
            target = group.create_array(
                str(index),
                shape=level.shape,
                dtype=level.dtype,
                chunks=tuple(map(min, chunk_shape, level.shape, strict=False)),
                compressors=zarr.codecs.BloscCodec(cname="lz4", shuffle="shuffle"),
                dimension_names=axis_names,
                attributes={} if index else map_attributes,
                config={"write_empty_chunks": True},  # Detecting them is slower than writing them.
            )
            _align_chunks(level, target.chunks).store(target, lock=False, pool=pool)
            doubled_chunks = (1,) * frames + tuple(2 * size for size in target.chunks[frames:])
            level = dask_array.from_array(target, doubled_chunks, name=False)
    group.attrs["ome"] = attributes


def _read_plain_array(request: ReadRequest, array: Any) -> ImageFile:
    """Read an array without OME metadata. Its dimension names apply if each has a known meaning."""
    if request.series not in (None, 0):
        raise ValueError(f"series must be 0 for a plain Zarr array, got {request.series}")
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    axes = [{"name": name or ""} for name in names or ()]
    if (letters := ngff.get_axis_letters(axes)) and "Q" not in letters:
        return _read_axes(request, array, axes, [AxisCalibration()] * len(axes))
    metadata = Metadata(georeference=geozarr.parse_georeference(array.attrs))
    return ImageFile(_read_array(request, array, infer_axes(array.shape)), metadata=metadata)


def _read_axes(
    request: ReadRequest,
    array: Any,
    axes: list[ngff.AxisSpec],
    calibrations: list[AxisCalibration],
    **fields: Any,
) -> ImageFile:
    """Read an array with these axes, without those of length 1 other than y and x."""
    letters = ngff.get_axis_letters(axes)
    if len(letters) != array.ndim:
        raise ValueError(f"the metadata has {len(letters)} axes, but the shape is {array.shape}")
    pairs = zip(letters, array.shape, strict=True)
    file_letters = "".join(letter if size > 1 or letter in "YX" else "-" for letter, size in pairs)
    index = tuple(0 if letter == "-" else slice(None) for letter in file_letters)
    data = _read_array(request, array, letters)[index]
    data, other_letters = move_channels_last(data, file_letters.replace("-", ""))
    names = [a["name"] for a, letter in zip(axes, file_letters, strict=True) if letter not in "TC-"]
    if names != list("zyx"[-len(names) :]):
        fields["axis_names"] = names
    if other_letters.endswith("YX"):
        fields["georeference"] = geozarr.parse_georeference(array.attrs)
    by_letter = dict(zip(letters, calibrations, strict=True))
    return build_image_file(data, file_letters, other_letters, by_letter, **fields)


def _get_attributes(group: Any) -> Any:
    return group.attrs.get("ome", group.attrs)


def _list_image_groups(root: Any) -> list[Any]:
    if "bioformats2raw.layout" not in _get_attributes(root):
        return [root]
    names = itertools.takewhile(root.__contains__, map(str, itertools.count()))
    return [root[name] for name in names]


def _select_image(root: Any, series: int | None) -> tuple[Any, dict[str, Any]]:
    """Return the group and the ``multiscales`` entry of the image with index `series`."""
    groups = _list_image_groups(root)
    images = [(g, spec) for g in groups for spec in _get_attributes(g).get("multiscales", [])]
    if not images:
        raise ValueError("the group has no OME-Zarr image: pass the path of an image or an array")
    if series is None and len(groups) > 1:
        raise OptionValueError(
            t"the group has {len(images)} images: select one with the {Option('series')} option"
        )
    if not 0 <= (series or 0) < len(images):
        raise ValueError(f"series must be in the range [0, {len(images) - 1}], got {series}")
    return images[series or 0]


def _read_array(request: ReadRequest, array: Any, axes: str) -> Any:
    shape, dtype = array.shape, array.dtype
    try:
        chunks = array.chunks
    except NotImplementedError:  # A rectilinear grid has chunks of different sizes.
        chunks = tuple(map(max, array.read_chunk_sizes))
    if array.nchunks > _MAX_CHUNK_COUNT and math.prod(chunks) < _MIN_CHUNK_VALUES:
        raise ValueError(f"shape {shape} is too large for chunks of shape {chunks}")
    if should_read_lazily(request.lazy, shape, axes, dtype):
        return create_lazy_array(request.path, array.__getitem__, shape, dtype, axes, chunks)
    return array[...]


def _choose_storage_chunks(array: Any, frames: bool) -> tuple[int, ...]:
    """Halve the array's chunks until they are small, so that each can be written independently."""
    sizes = list(array.chunksize if is_lazy(array) else array.shape)[frames:]
    while math.prod(sizes) > _MAX_CHUNK_PIXELS:
        largest = max(sizes)
        sizes = [-(-size // 2) if 2 * size > largest else size for size in sizes]
    return (1,) * frames + tuple(sizes)


def _align_chunks(array: Any, storage_chunks: tuple[int, ...]) -> Any:
    """Rechunk `array` if two of its chunks would write to the same storage chunk."""
    pairs = zip(array.chunks, storage_chunks, strict=True)
    is_aligned = all(
        size % storage_size == 0 for sizes, storage_size in pairs for size in sizes[:-1]
    )
    return array if is_aligned else array.rechunk(storage_chunks)
