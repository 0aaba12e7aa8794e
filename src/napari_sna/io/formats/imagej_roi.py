"""Outlines as a set of ImageJ ROIs: the ZIP file that the ROI Manager opens."""

import zipfile
from collections.abc import Iterable
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from numpy.typing import NDArray

from napari_sna.io.interface import OutlineRequest
from napari_sna.measurements.outlines import Outline, Ring

if TYPE_CHECKING:
    from roifile import ImagejRoi

# A polygon has 16-bit coordinates and a 16-bit vertex count. A composite ROI has floats.
_MAX_POLYGON_VALUE = 2**15 - 1
_MOVE_TO, _LINE_TO, _CLOSE = 0, 1, 4  # The segment types of java.awt.geom.PathIterator.


def write_outlines(file: BinaryIO, outlines: Iterable[Outline], request: OutlineRequest) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for outline in outlines:
            roi = _build_roi(outline)
            # Unlike a name, a ZipInfo has a fixed date, so equal labels give equal files.
            archive.writestr(zipfile.ZipInfo(f"{roi.name}.roi"), roi.tobytes())


def _build_roi(outline: Outline) -> ImagejRoi:
    from roifile import ROI_TYPE, ImagejRoi

    rings = [ring for polygon in outline.polygons for ring in polygon]
    vertices = np.concatenate(rings)
    (left, top), (right, bottom) = vertices.min(axis=0).tolist(), vertices.max(axis=0).tolist()
    # Positions count from 1, and 0 means every slice or frame.
    z, t = (0 if index is None else index + 1 for index in (outline.z, outline.frame))
    # The ROI Manager would take the first number of a name with hyphens for a slice.
    name = str(outline.label) + (f"_t{t}" if t else "") + (f"_z{z}" if z else "")
    roi = ImagejRoi(name=name, left=left, top=top, right=right, bottom=bottom)
    if z and t:
        roi.z_position, roi.t_position = z, t
    else:  # A plain stack ignores the hyperstack position, and a hyperstack also applies this one.
        roi.position = z or t
    if len(rings) == 1 and max(right, bottom, len(vertices)) <= _MAX_POLYGON_VALUE:
        roi.roitype, roi.n_coordinates = ROI_TYPE.TRACED, len(vertices)
        roi.integer_coordinates = vertices - np.array([left, top], np.int32)
    else:
        roi.multi_coordinates = np.concatenate(list(map(_encode_path, rings)))
        roi.roitype, roi.shape_roi_size = ROI_TYPE.RECT, len(roi.multi_coordinates)
    return roi


def _encode_path(ring: Ring) -> NDArray[np.float32]:
    segments = np.column_stack([np.full(len(ring), _LINE_TO), ring])
    segments[0, 0] = _MOVE_TO
    return np.append(segments, _CLOSE).astype(np.float32)
