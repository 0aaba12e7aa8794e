"""`segment_objects`: instances on a background."""

import os
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_sna import _core
from napari_sna._utils.files import PathLike
from napari_sna._utils.progress import Progress, scale_progress, validate_progress
from napari_sna._utils.validation import (
    resolve_thread_count,
    validate_bool,
    validate_integer,
    validate_positive,
)
from napari_sna.graph.affinities import segment_affinities
from napari_sna.hierarchy.api import Hierarchy, get_label_ids
from napari_sna.inputs.frames import FrameInputs, map_frames
from napari_sna.inputs.image import (
    ChannelAxis,
    to_volume_spacing,
    validate_image,
    validate_pixel_map,
)
from napari_sna.measurements.regions import ChannelSums
from napari_sna.objects.diameter import estimate_diameter
from napari_sna.objects.model import ObjectModel, Predictor, load_model
from napari_sna.objects.prediction import predict_affinities
from napari_sna.objects.preparation import prepare_image
from napari_sna.objects.result import Objects, validate_score

MIN_DIAMETER, MAX_DIAMETER = 3, 2000
# The defaults below were set on held-out images of the training sets.
# A region below this fraction of the diameter merges with a neighbor, or else is dropped.
_MIN_DIAMETER_FRACTION = 0.2
DEFAULT_MIN_SCORE = 0.7
# The fractions of the progress at which the diameter and the affinities are known.
_DIAMETER_DONE, _PREDICTION_DONE = 0.1, 0.85


@dataclass(frozen=True)
class _Options:
    """The validated options that all frames share."""

    model: ObjectModel
    diameter: float | None
    channel: int | None
    min_size: int | None
    min_score: float
    exclude_border: bool
    spacing: ArrayLike | None
    alpha: bool


@overload
def segment_objects(image: ArrayLike, *, frame_axis: None = None, **options: Any) -> Objects: ...
@overload
def segment_objects(image: ArrayLike, *, frame_axis: int, **options: Any) -> list[Objects]: ...
def segment_objects(  # type: ignore[misc]
    image: ArrayLike,
    *,
    model: str | PathLike | ObjectModel = "general",
    diameter: float | None = None,
    channel: int | None = None,
    seeds: ArrayLike | None = None,
    min_size: int | None = None,
    min_score: float = DEFAULT_MIN_SCORE,
    exclude_border: bool = False,
    channel_axis: ChannelAxis = "auto",
    frame_axis: int | None = None,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    alpha: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Objects | list[Objects]:
    """Find nuclei, cells or particles in an image or a volume. It requires the `objects` extra.

    Parameters
    ----------
    image : array_like
        Real values with 2 or 3 spatial axes. Objects may be bright or dark.
    model : str, path or ObjectModel
        "general", or a model from `train_model` or its file.
    diameter : float, optional
        The typical diameter of the objects, in pixels along the last axis. By default it is
        estimated from the image, or is the one that the model was trained on.
    channel : int, optional
        The index of the channel to segment. By default, the hematoxylin density of a stained
        section, and else the sum of the channels.
    seeds : array_like of int, optional
        A label image, such as nuclei. Each seed gives exactly one object, with the seed's label.
    min_size : int, optional
        Objects of fewer pixels are dropped. By default, those under a fifth of the diameter.
    min_score : float
        Objects with a lower score are dropped. Neither this nor `min_size` applies to `seeds`.
    exclude_border : bool
        Whether to drop objects that touch the border of the image.
    channel_axis, frame_axis, mask, spacing, alpha, threads, progress
        As for `segment`. A volume with anisotropic voxels needs its `spacing`.

    Returns
    -------
    Objects or list of Objects
        A list, with one for each frame, if `frame_axis` is given.
    """
    if diameter is not None:
        diameter = validate_positive("diameter", diameter)
        if not MIN_DIAMETER <= diameter <= MAX_DIAMETER:
            raise ValueError(
                f"diameter must be from {MIN_DIAMETER} to {MAX_DIAMETER} pixels, got {diameter:g}"
            )
    loaded = load_model(model)
    options = _Options(
        model=loaded,
        diameter=diameter or loaded.diameter,
        channel=None if channel is None else validate_integer("channel", channel),
        min_size=None if min_size is None else validate_integer("min_size", min_size, minimum=0),
        min_score=validate_score(min_score),
        exclude_border=validate_bool("exclude_border", exclude_border),
        spacing=spacing,
        alpha=validate_bool("alpha", alpha),
    )
    model_parameter = {} if model is loaded else {"model": os.fspath(model)}  # type: ignore[arg-type]
    inputs = FrameInputs(
        image, channel_axis, {"mask": mask, "seeds": seeds}, validate_progress(progress)
    )
    segment_frame = partial(_segment_frame, options, model_parameter)
    frames = list(
        map_frames(
            segment_frame, inputs, frame_axis, alpha=alpha, threads=resolve_thread_count(threads)
        )
    )
    return frames[0] if frame_axis is None else frames


def compute_default_min_size(
    diameter: float, spacing: tuple[float, ...], shape: tuple[int, ...]
) -> int:
    """Return the default `min_size` in pixels, for a `diameter` in pixels along the last axis."""
    sides = _MIN_DIAMETER_FRACTION * diameter * spacing[-1] / np.array(spacing)
    return round(float(np.prod(np.clip(sides, 1, shape))))


def _segment_frame(
    options: _Options, model_parameter: dict[str, str], frame: FrameInputs, threads: int
) -> Objects:
    image = validate_image(
        frame.image,
        channel_axis=frame.channel_axis,
        alpha=options.alpha,
        mask=frame.maps["mask"],
        spacing=options.spacing,
        keep_channels=options.channel == 3,
    )
    if (ndim := len(image.shape)) < 2:
        raise ValueError(f"image must have 2 or 3 spatial axes, got shape {image.shape}")
    if (seeds := frame.maps["seeds"]) is not None:
        seeds = validate_pixel_map("seeds", seeds, image.shape).reshape(image.shape)
    stage, spacing = partial(scale_progress, frame.progress), to_volume_spacing(image.spacing)

    prepared = prepare_image(image, options.channel)
    predictor = Predictor(options.model, prepared.is_stain, threads)
    diameter = options.diameter or estimate_diameter(
        predictor, prepared.intensity, spacing[1] / spacing[2], stage(0, _DIAMETER_DONE)
    )
    prediction = predict_affinities(
        predictor, prepared.intensity, spacing, diameter, stage(_DIAMETER_DONE, _PREDICTION_DONE)
    )
    foreground = prediction.foreground > 127
    if prepared.mask is not None:
        foreground &= prepared.mask
    del prepared

    speck_size = compute_default_min_size(diameter, image.spacing, image.shape)
    hierarchy = segment_affinities(
        prediction.affinities.reshape(-1, *image.shape),
        [offset[-ndim:] for offset in prediction.offsets],
        mask=foreground.reshape(image.shape),
        seeds=seeds,
        min_size=speck_size,
        spacing=image.spacing,
        threads=threads,
        progress=stage(_PREDICTION_DONE, 1),
    )
    min_size = speck_size if options.min_size is None else options.min_size
    pixels = image.to_engine(may_shift=True)
    hierarchy = replace(
        hierarchy,
        channel_sums=ChannelSums.measure(
            hierarchy.base, int(hierarchy.n_regions[0]), image, pixels, threads
        ),
        parameters=model_parameter
        | {
            "diameter": diameter,
            "channel": options.channel,
            "channel_axis": image.channel_axis,
            "min_size": min_size,
            "min_score": options.min_score,
            "exclude_border": options.exclude_border,
            "spacing": list(image.spacing),
            "alpha": options.alpha,
        },
    )
    objects = Objects(hierarchy, _compute_scores(hierarchy, prediction.foreground), diameter)
    is_kept = objects.select(exclude_border=options.exclude_border)
    if frame.progress is not None:
        frame.progress(1.0)
    if seeds is not None:
        return objects.filter(is_kept & np.isin(objects.table()["label"], np.ma.filled(seeds, 0)))
    objects = objects.filter(
        is_kept & objects.select(min_size=min_size, min_score=options.min_score)
    )
    consecutive = replace(objects.hierarchy, label_ids=None, n_reserved_labels=0)
    return replace(objects, hierarchy=consecutive)


def _compute_scores(hierarchy: Hierarchy, foreground: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Return the mean foreground probability of each object, in the order of their labels."""
    count = int(hierarchy.n_regions[hierarchy.level])
    labels = replace(hierarchy, label_ids=None).labels
    sums = _core.compute_region_sums(labels, count, foreground.reshape(-1, 1), 1)[:, 0]
    sizes = np.bincount(labels.ravel(), minlength=count + 1)[1:]
    return (sums / sizes / 255).astype(np.float32)[np.argsort(get_label_ids(hierarchy))]
