"""NIfTI volumes. The axes are reversed to (echo, z, y, x), the order that viewers expect."""

import gzip
import json
import math
import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from napari_sna._utils.files import get_stem
from napari_sna._utils.optional import import_optional
from napari_sna._utils.units import get_micrometers, get_seconds
from napari_sna.io.image_file import ImageFile
from napari_sna.io.interface import ReadRequest, WriteRequest, read_signature
from napari_sna.io.metadata import Metadata
from napari_sna.io.phase_units import ARBITRARY_UNIT
from napari_sna.io.raster import Band, EncodedRaster, Raster, check_file_size
from napari_sna.io.text import read_text
from napari_sna.io.windows import should_read_lazily

NIFTI_SUFFIXES = (".nii", ".nii.gz")
# A NIfTI-1, Analyze or NIfTI-2 header starts with its size, in either byte order.
_HEADER_SIGNATURES = tuple(n.to_bytes(4, order) for n in (348, 540) for order in ("little", "big"))
_MAX_GZIP_RATIO = 1032
_READ_CHUNK_BYTES = 2**20  # gzip makes a temporary copy of each read.
_LENGTH_UNIT_NAMES = {"m": "meter", "mm": "mm", "µm": "micron"}
_TIME_UNIT_NAMES = {"s": "sec", "ms": "msec", "µs": "usec"}
_PHASE_FILE_NAME = re.compile(r"_(ph|part-phase|phase[12]|phasediff)(_|$)")  # dcm2niix and BIDS.


def is_nifti(request: ReadRequest) -> bool:
    return request.path.name.lower().endswith(NIFTI_SUFFIXES) or is_nifti_pair(request.path)


def is_nifti_pair(path: Path) -> bool:
    """Return whether `path` is the ``.img`` of a NIfTI or Analyze pair. ENVI has the same names."""
    if path.name.lower().endswith(".img.gz"):
        return True
    if path.suffix.lower() != ".img":
        return False
    header = path.with_suffix(".HDR" if path.suffix.isupper() else ".hdr")
    return header.is_file() and read_signature(header).startswith(_HEADER_SIGNATURES)


def read_image(request: ReadRequest) -> ImageFile:
    """Read the whole file, with its scale factor applied and its spacing in micrometers."""
    encoded = _load_volume(request.path)
    data, metadata = encoded.raster.data, encoded.raster.metadata
    if is_color := data.dtype.names is not None:  # The datatypes RGB24 and RGBA32.
        data = data.view(np.uint8).reshape(*data.shape, -1)
    elif (encoded.scale, encoded.offset) != (1, 0):
        data = data * np.float32(encoded.scale) + np.float32(encoded.offset)
    if metadata.unit in ("mm", "m"):
        metadata = replace(metadata.convert_unit("µm"), storage_unit=metadata.unit)
    alpha = is_color and data.shape[-1] == 4
    channel_axis = -1 if is_color else None
    return ImageFile(data, channel_axis, encoded.raster.frame_axis, alpha, metadata=metadata)


def list_bands(request: ReadRequest) -> list[Band]:
    return [Band(partial(_load_volume, request.path))]


def get_voxel_to_world(raster: Raster) -> NDArray[Any] | None:
    """Return the affine matrix for (x, y, z, 1). An identity matrix is a placeholder for None."""
    header = raster.nifti_header
    if header is None or not (header["sform_code"] or header["qform_code"]):
        return None
    affine: NDArray[Any] = header.get_best_affine()
    return None if np.array_equal(affine, np.eye(4)) else affine


def write_raster(file: BinaryIO, array: Any, request: WriteRequest) -> None:
    """Write with the input's header, or else with a header that is made from the metadata."""
    nibabel = import_optional("nibabel", "mri", "NIfTI")
    data, header = np.asarray(array), request.metadata.nifti_header
    if header is not None and math.prod(header.get_data_shape()) == data.size:
        data = data.reshape(header.get_data_shape()[::-1])
    elif request.frames:  # NIfTI stores frames along its fourth axis.
        data = data.reshape(len(data), *[1] * (4 - data.ndim), *data.shape[1:])
    needs_nifti2 = isinstance(header, nibabel.Nifti2Header) or max(data.shape) >= 2**15
    image_class = nibabel.Nifti2Image if needs_nifti2 else nibabel.Nifti1Image
    image = image_class(data.T, None, header, dtype=data.dtype)
    stored = None if header is None else _build_metadata(header)
    _set_geometry(image.header, request.metadata, stored)
    if request.frames and data.ndim > 3:
        _set_timing(image.header, request.metadata)
    image.header["cal_min"] = image.header["cal_max"] = 0  # The input's display range would clip.
    if request.file_name.lower().endswith(".gz"):
        file.write(imagecodecs.gzip_encode(image.to_bytes(), level=1))
    else:
        image.to_stream(file)


def _load_volume(path: Path) -> EncodedRaster:
    nibabel = import_optional("nibabel", "mri", "NIfTI")
    image = nibabel.load(path.absolute())  # nibabel would expand a leading tilde.
    proxy, is_gzip = image.dataobj, path.suffix.lower() == ".gz"
    n_bytes = int(proxy.offset) + math.prod(proxy.shape) * proxy.dtype.itemsize
    check_file_size(path, n_bytes // _MAX_GZIP_RATIO if is_gzip else n_bytes)
    should_read_lazily(False, proxy.shape, "XYZTTTT"[: proxy.ndim], proxy.dtype)  # Checks the size.
    data = np.empty(proxy.shape[::-1], proxy.dtype)
    with gzip.open(path) if is_gzip else path.open("rb") as stream:
        stream.seek(proxy.offset)
        buffer = data.reshape(-1).view(np.uint8)
        chunks = np.array_split(buffer, len(buffer) // _READ_CHUNK_BYTES + 1)
        if sum(stream.readinto(chunk.data) for chunk in chunks) < len(buffer):
            raise ValueError(f"the file is truncated: expected {n_bytes:,} bytes")
        stream.seek(0, os.SEEK_END)  # gzip verifies its checksum here; nibabel would skip that.
    header, has_frames = image.header, data.ndim > 3
    if not isinstance(header, nibabel.Nifti1Header):  # Analyze 7.5, the predecessor of NIfTI.
        header = nibabel.Nifti1Image(data.T, image.affine, dtype=data.dtype).header
    raster = Raster(
        data.reshape(-1, *data.shape[-3:]) if has_frames else data,
        frame_axis=0 if has_frames else None,
        files=(path,),
        metadata=_build_metadata(header),
    )
    slope, intercept = float(proxy.slope), float(proxy.inter)
    return EncodedRaster(raster, slope, intercept, value_unit=_read_unit(path), format_name="NIfTI")


def _read_unit(path: Path) -> str:
    """Return the unit of the values according to the BIDS sidecar and the file name."""
    sidecar, fields = path.with_name(f"{get_stem(path)}.json"), {}
    if sidecar.is_file():
        try:
            fields = dict(json.loads(read_text(sidecar)))
        except (ValueError, TypeError) as error:
            raise ValueError(f"the sidecar {sidecar.name} is not a JSON object: {error}") from None
    unit, image_type = str(fields.get("Units") or ""), fields.get("ImageType")
    is_phase = isinstance(image_type, list) and ("P" in image_type or "PHASE" in image_type)
    if not unit and get_stem(path).endswith("_fieldmaphz"):
        return "Hz"
    return unit or (ARBITRARY_UNIT if is_phase or _PHASE_FILE_NAME.search(sidecar.stem) else "")


def _to_floats(values: Any) -> list[float]:
    """Convert float32 header fields by their shortest decimals, so that 0.2 stays 0.2."""
    return [float(str(value)) for value in np.asarray(values, np.float32)]


def _build_metadata(header: Any) -> Metadata:
    zooms = _to_floats(header.get_zooms())
    length_unit, time_unit = header.get_xyzt_units()
    spacing = [size if 0 < size < math.inf else 1.0 for size in zooms[:3]]
    fields: dict[str, Any] = {}
    if header["sform_code"] or header["qform_code"]:
        # A translation cannot describe flipped or rotated axes. Only the header keeps those.
        affine, ndim = header.get_best_affine(), len(spacing)
        if np.allclose(affine[:ndim, :ndim], np.diag(spacing)) and affine[:ndim, 3].any():
            fields["translation"] = _to_floats(affine[:ndim, 3])[::-1]
    # 1 without a unit is the default, and the fourth axis may also be a frequency.
    if len(zooms) == 4 and (
        time_unit in _TIME_UNIT_NAMES.values() or (time_unit == "unknown" and zooms[3] != 1)
    ):
        fields["time_step"] = zooms[3] if 0 < zooms[3] < math.inf else None
        fields["start_time"] = _to_floats([header["toffset"]])[0] or None
        fields["time_unit"] = time_unit
    return Metadata(spacing=tuple(spacing[::-1]), unit=length_unit, nifti_header=header, **fields)


def _set_geometry(header: Any, metadata: Metadata, stored: Metadata | None) -> None:
    """Set the voxel size and position, unless the header already has them as `stored`."""
    unit, factor = metadata.unit, 1.0
    if stored and stored.unit and not unit:
        unit = stored.unit
    elif unit not in _LENGTH_UNIT_NAMES and (micrometers := get_micrometers(unit)):
        unit, factor = ("mm", micrometers / 1000) if micrometers > 1000 else ("µm", micrometers)
    header.set_xyzt_units(_LENGTH_UNIT_NAMES.get(unit or ""), header.get_xyzt_units()[1])
    sizes = factor * np.array((metadata.spacing or ())[::-1][:3])
    offsets = factor * np.array((metadata.translation or ())[::-1][:3])
    if stored is None:
        affine, names = np.eye(4), (metadata.axis_names or ())[::-1]
        affine[range(len(sizes)), range(len(sizes))] = sizes
        affine[: len(offsets), 3] = offsets
        if sorted(names) == list("xyz"[: len(names)]):  # Each name keeps its world axis.
            affine[: len(names)] = affine[np.argsort(names)]
        header.set_sform(affine, "aligned")
        header.set_qform(affine, "unknown")
        return
    original = header.get_best_affine()
    affine = original.copy()
    if stored.unit and unit != stored.unit and (micrometers := get_micrometers(unit)):
        affine[:3] *= (get_micrometers(stored.unit) or 1) / micrometers
    stored_sizes = np.linalg.norm(affine[:3, : len(sizes)], axis=0)
    if (metadata.spacing, unit) != (stored.spacing, stored.unit) and stored_sizes.all():
        affine[:3, : len(sizes)] *= sizes / stored_sizes
    if stored.translation or np.array_equal(np.sign(affine), np.eye(4)):
        affine[: len(offsets), 3] = offsets
    if not np.allclose(affine, original, equal_nan=True):
        header.set_sform(affine, int(header["sform_code"]) or "aligned")
        header.set_qform(affine, int(header["qform_code"]))


def _set_timing(header: Any, metadata: Metadata) -> None:
    if metadata.time_step is None and metadata.start_time is None:
        return
    unit, factor = metadata.time_unit, 1.0
    if unit not in _TIME_UNIT_NAMES and (seconds := get_seconds(unit)):
        unit, factor = "s", seconds
    header["pixdim"][4] = factor * (metadata.time_step or 0)
    header["toffset"] = factor * (metadata.start_time or 0)
    header.set_xyzt_units(header.get_xyzt_units()[0], _TIME_UNIT_NAMES.get(unit or ""))
