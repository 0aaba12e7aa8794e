"""Conversion between a file's `Metadata` and a layer's transform, units and axis labels."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from napari.layers import Layer
from napari.utils.transforms import CompositeAffine
from numpy.typing import NDArray

from napari_sna._utils.units import get_unit_name
from napari_sna.io import Georeference, Metadata, Raster
from napari_sna.io.grids import check_same_grid
from napari_sna.io.metadata import NO_METADATA, AxisCalibration, build_metadata


def get_file_metadata(layer_metadata: Mapping[str, Any]) -> Metadata:
    """Return the metadata of the file that a layer, or its input, was read from."""
    record = layer_metadata.get("sna")
    return record.get("file_metadata", NO_METADATA) if isinstance(record, dict) else NO_METADATA


def to_layer_keywords(metadata: Metadata, roles: str) -> dict[str, Any]:
    """Return the keywords of a layer. `roles` has "t", "c" or "s" (spatial) for each axis."""
    count = roles.count("s")
    metadata = metadata.fit_axes(count)
    default_names = [str(axis) for axis in range(-count, -3)] + list("zyx"[-count:])
    spatial = zip(
        metadata.axis_names or default_names,
        metadata.spacing or [1.0] * count,
        metadata.translation or [0.0] * count,
        [metadata.unit] * count,
        strict=True,
    )
    others = {
        "t": ("t", metadata.time_step or 1.0, metadata.start_time or 0.0, metadata.time_unit),
        "c": ("c", 1.0, 0.0, None),
    }
    names, scale, translate, units = zip(
        *(others.get(r) or next(spatial) for r in roles), strict=True
    )
    units = tuple(get_unit_name(unit) or "pixel" for unit in units)
    return {"axis_labels": names, "scale": scale, "translate": translate, "units": units}


def to_metadata(attributes: Mapping[str, Any], roles: str) -> Metadata:
    """Return the metadata to write for a layer. Its `attributes` override those of its file.

    `roles` is as in `to_layer_keywords`.
    """
    spatial_axes = [axis for axis, role in enumerate(roles) if role == "s"]
    file = get_file_metadata(attributes["metadata"]).fit_axes(len(spatial_axes))
    sizes, offsets = _decompose_transform(attributes)
    units = [None if str(unit) == "pixel" else str(unit) for unit in attributes["units"]]
    axes = list(map(AxisCalibration, sizes, units, offsets, strict=True))
    space, time = [axes[a] for a in spatial_axes], axes[roles.find("t")] if "t" in roles else None
    if set(space) == {(1, None, 0)} and not file.spacing:
        space = []
    layer = build_metadata(space, None if time == (1, None, 0) else time)
    layer = layer.convert_unit(layer.storage_unit)
    names = tuple(str(attributes["axis_labels"][axis]) for axis in spatial_axes)
    has_names = len(set(names)) == len(names) and all(name.isidentifier() for name in names)
    unchanged = [
        axis for axis in file.uncalibrated_axes if (file.spacing or ())[axis] == space[axis].size
    ]
    return replace(
        file,
        axis_names=names if has_names and names != tuple("zyx")[-len(names) :] else None,
        spacing=layer.spacing,
        # A layer cannot have a unit that pint does not define.
        unit=layer.unit or (None if get_unit_name(file.unit) else file.unit),
        storage_unit=file.storage_unit if layer.unit == file.unit else None,
        uncalibrated_axes=tuple(sorted({*layer.uncalibrated_axes, *unchanged})),
        translation=layer.translation,
        time_step=layer.time_step,
        start_time=layer.start_time,
        time_unit=layer.time_unit,
        channel_names=None,
    )


def resample_metadata(
    metadata: Metadata, factors: Sequence[float], starts: Sequence[float]
) -> Metadata:
    """Return `metadata` with the georeference and the NIfTI header of a cropped or coarser grid.

    Along each spatial axis, the grid's pixel i starts at ``factor * (start + i)`` in the file's.
    """
    if set(factors) == {1} and not any(starts):
        return metadata
    corners = np.multiply(factors, starts).tolist()
    if (georeference := metadata.georeference) is not None:
        georeference = _resample_georeference(georeference, factors[-2:], corners[-2:])
    if (header := metadata.nifti_header) is not None:
        to_file, axes = np.eye(4), range(min(len(factors), 3))
        to_file[axes, axes] = factors[::-1][:3]
        to_file[axes, 3] = (corners + (np.asarray(factors) - 1) / 2)[::-1][:3]
        affine, header = header.get_best_affine() @ to_file, header.copy()
        header.set_sform(affine, int(header["sform_code"]))
        header.set_qform(affine, int(header["qform_code"]))
    return replace(metadata, georeference=georeference, nifti_header=header)


def check_same_position(layer: Layer, like: Layer) -> None:
    """Raise ValueError if the files of two layers of one shape have different world positions."""
    shape, like_shape = (tuple(each.data.shape[: each.ndim]) for each in (layer, like))
    if shape[-2:] != like_shape[-2:]:  # They are different levels of a pyramid.
        return
    data = np.broadcast_to(0, shape[-3:])
    raster, like_raster = (
        Raster(data, metadata=get_file_metadata(x.metadata)) for x in (layer, like)
    )
    try:
        check_same_grid(raster, like_raster)
    except ValueError as error:
        raise ValueError(f"{layer.name!r} is not on the grid of {like.name!r}: {error}") from None


def compute_linear_matrix(attributes: Mapping[str, Any]) -> NDArray[np.float64]:
    """Return the product of a layer's rotation, shear and scale."""
    keywords = {name: attributes[name] for name in ("scale", "rotate", "shear")}
    return np.asarray(CompositeAffine(**keywords).linear_matrix)


def _decompose_transform(attributes: Mapping[str, Any]) -> tuple[list[float], list[float]]:
    """Return the pixel size along each axis, and the world position of the first pixel."""
    affine = np.asarray(attributes["affine"])
    matrix = affine[:-1, :-1] @ compute_linear_matrix(attributes)
    sizes, offsets = np.linalg.norm(matrix, axis=0), (affine @ [*attributes["translate"], 1])[:-1]
    if not np.allclose(matrix / sizes, np.eye(len(sizes))):
        message = "is rotated, sheared or flipped, so its pixel size is saved without a position"
        warnings.warn(f"{attributes['name']!r} {message}", stacklevel=1)
        offsets[:] = 0
    return sizes.tolist(), offsets.tolist()


def _resample_georeference(
    georeference: Georeference, factors: Sequence[float], corners: Sequence[float]
) -> Georeference:
    (row_factor, column_factor), (top, left) = factors, corners
    transform, rpcs = georeference.transform, georeference.rpcs
    if transform:
        to_file = [[column_factor, 0, left], [0, row_factor, top], [0, 0, 1]]
        transform = tuple((np.reshape(transform, (2, 3)) @ to_file).ravel().tolist())
    gcps = tuple(
        ((row - top) / row_factor, (column - left) / column_factor, *position)
        for row, column, *position in georeference.gcps
    )
    if rpcs:
        rpcs = dict(rpcs)
        for axis, factor, corner in zip(("LINE", "SAMP"), factors, corners, strict=True):
            offset, scale = (float(rpcs[f"{axis}_{key}"].split()[0]) for key in ("OFF", "SCALE"))
            # RPCs count from the first pixel's center.
            rpcs[f"{axis}_OFF"] = repr((offset + 0.5 - corner) / factor - 0.5)
            rpcs[f"{axis}_SCALE"] = repr(scale / factor)
    return replace(georeference, transform=transform, gcps=gcps, rpcs=rpcs)
