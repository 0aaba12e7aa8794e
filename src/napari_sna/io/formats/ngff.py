"""The metadata of OME-Zarr (NGFF): versions 0.1 to 0.6 are parsed, and 0.5 is written."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna._utils.optional import import_optional
from napari_sna._utils.units import get_micrometers, get_seconds, get_unit_name
from napari_sna.io.metadata import AxisCalibration, Metadata, complete_channel_names

type AxisSpec = dict[str, Any]

_LETTERS_BY_TYPE = {"time": "T", "channel": "C"}
_LETTERS_BY_NAME = {
    **{letter.lower(): letter for letter in "TCZYX"},
    **{"time": "T", "channel": "C", "band": "C"},
}


def parse_multiscale(multiscale: dict[str, Any]) -> tuple[list[AxisSpec], list[AxisCalibration]]:
    """Return the axes of an entry of ``multiscales``, and their calibration at full resolution."""
    transforms = list(multiscale["datasets"][0].get("coordinateTransformations", []))
    global_transforms = multiscale.get("coordinateTransformations", [])
    if "coordinateSystems" in multiscale:
        systems = {system["name"]: system["axes"] for system in multiscale["coordinateSystems"]}
        name = _get_system_name(transforms[0], "output")
        axes = systems[name]
        # Version 0.6 may link further systems. Follow a link that is unique and keeps the axes.
        links = [link for link in global_transforms if _get_system_name(link, "input") == name]
        if len(links) == 1 and all(map(_is_axis_aligned, _list_steps(links))):
            linked_axes = systems.get(_get_system_name(links[0], "output"), [])
            if get_axis_letters(linked_axes) == get_axis_letters(axes):
                axes, transforms = linked_axes, transforms + links
    else:
        # Before version 0.4, axes were plain names, or implicitly these five.
        axes = [{"name": a} if isinstance(a, str) else a for a in multiscale.get("axes", "tczyx")]
        transforms += global_transforms
    steps = zip(axes, *_compose_transforms(transforms, len(axes)), strict=True)
    calibrations = [AxisCalibration(abs(size), a.get("unit"), offset) for a, size, offset in steps]
    # Writers must state a scale. They use 1 without a unit for an unknown time step or spacing.
    is_time = [letter == "T" for letter in get_axis_letters(axes)]
    calibrated = {flag for flag, c in zip(is_time, calibrations, strict=True) if c != (1, None, 0)}
    pairs = zip(is_time, calibrations, strict=True)
    return axes, [c if flag in calibrated else AxisCalibration() for flag, c in pairs]


def get_axis_letters(axes: Sequence[AxisSpec]) -> str:
    """Return tifffile's axis letters. Space axes may have any names, in the order z, y, x."""
    letters = [
        _LETTERS_BY_TYPE.get(axis.get("type", ""))
        or _LETTERS_BY_NAME.get(axis["name"].lower(), "Q")
        for axis in axes
    ]
    space_indices = [index for index, axis in enumerate(axes) if axis.get("type") == "space"]
    if not {letters[index] for index in space_indices} <= set("ZYX"):
        for index, letter in zip(reversed(space_indices), "XYZ", strict=False):
            letters[index] = letter
    return "".join(letters)


def parse_channel_names(attributes: Any) -> list[str] | None:
    """Return the labels of the ``omero`` channels, or None if none has one."""
    channels = (attributes.get("omero") or {}).get("channels", [])
    return complete_channel_names([channel.get("label") for channel in channels])


def build_attributes(
    file_name: str,
    metadata: Metadata,
    frames: bool,
    pyramid: Sequence[Sequence[int]],
    is_labels: bool,
) -> Any:
    """Return the ``ome`` attribute of a group. `pyramid` has the strides of each level."""
    models = import_optional("yaozarrs.v05", "dask", "OME-Zarr")
    ndim = len(pyramid[0]) - frames
    unit = get_unit_name(metadata.unit) if get_micrometers(metadata.unit) else None
    axes = [
        models.SpaceAxis(name=name, unit=None if index in metadata.uncalibrated_axes else unit)
        for index, name in enumerate(metadata.axis_names or "zyx"[-ndim:])
    ]
    scale, translation = metadata.spacing or (1.0,) * ndim, metadata.translation or (0.0,) * ndim
    if frames:
        time_unit = get_unit_name(metadata.time_unit) if get_seconds(metadata.time_unit) else None
        axes.insert(0, models.TimeAxis(name="t", unit=time_unit))
        scale = (metadata.time_step or 1.0, *scale)
        translation = (metadata.start_time or 0.0, *translation)
    # Every level starts with the same pixel, so all have the same translation.
    shift = [models.TranslationTransformation(translation=list(translation))] * any(translation)
    datasets = [
        models.Dataset(
            path=str(index),
            coordinateTransformations=[
                models.ScaleTransformation(scale=np.multiply(scale, strides).tolist()),
                *shift,
            ],
        )
        for index, strides in enumerate(pyramid)
    ]
    name = Path(file_name).stem.encode(errors="replace").decode()  # JSON must be valid Unicode.
    multiscale = models.Multiscale(name=name, axes=axes, datasets=datasets, type="nearest")
    if is_labels:
        image = models.LabelImage(multiscales=[multiscale], image_label=models.ImageLabel())
    else:
        image = models.Image(multiscales=[multiscale])
    return image.model_dump(mode="json", by_alias=True, exclude_none=True)


def _get_system_name(transform: dict[str, Any], key: str) -> Any:
    """Return the name of the input or output system. Drafts of version 0.6 had a plain string."""
    reference = transform.get(key)
    return reference.get("name") if isinstance(reference, dict) else reference


def _list_steps(transforms: Sequence[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for transform in transforms:
        if transform.get("type") == "sequence":
            yield from _list_steps(transform["transformations"])
        else:
            yield transform


def _is_axis_aligned(step: dict[str, Any]) -> bool:
    return step.get("type") == "identity" or "scale" in step or "translation" in step


def _compose_transforms(
    transforms: Sequence[dict[str, Any]], ndim: int
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the scale and the translation that apply `transforms` in order."""
    scale, translation = np.ones(ndim), np.zeros(ndim)
    for step in _list_steps(transforms):
        factors, offsets = step.get("scale", [1] * ndim), step.get("translation", [0] * ndim)
        if not len(factors) == len(offsets) == ndim:
            raise ValueError(f"the metadata has {ndim} axes, but a transformation is {step}")
        scale, translation = scale * factors, translation * factors + offsets
    return scale, translation
