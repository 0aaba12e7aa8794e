"""Training an object model from files of images and labels."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from napari_sna import io
from napari_sna._utils.errors import add_context
from napari_sna._utils.files import PathLike, get_stem, is_plain_directory, to_local_path
from napari_sna._utils.units import get_micrometers
from napari_sna.io.naming import expand_name_pattern
from napari_sna.objects.fitting import train_model
from napari_sna.objects.model import ObjectModel
from napari_sna.pipelines.inputs import pop_keywords
from napari_sna.pipelines.object_inputs import (
    ObjectImage,
    list_scenes,
    make_scene_tag,
    read_object_image,
)
from napari_sna.pipelines.outputs import check_outputs
from napari_sna.pipelines.targets import format_names, list_images

# What follows the name of an image in the name of its labels, in order of precedence.
_LABEL_TAGS = ("_labels", "_label", "_masks", "_mask", "")
_MAX_PIXEL_SIZE_RATIO = 1.2  # `train_model` takes one diameter for all images.
_LOGGER = logging.getLogger(__name__)


def train_model_files(
    images: PathLike,
    labels: PathLike,
    target: PathLike,
    *,
    overwrite: bool = False,
    **options: Any,
) -> ObjectModel:
    """Call `train_model` on the images that have a label file, and save the model to `target`.

    Parameters
    ----------
    images : path
        An image file, or a directory of them. Every scene and frame is used.
    labels : path
        A label file, a pattern with ``{name}``, or a directory. There, the labels of ``a.tif`` are
        named ``a_labels``, ``a_label``, ``a_masks``, ``a_mask`` or ``a``, with any image suffix.
    overwrite : bool
        Whether to replace an existing `target`.
    **options
        The options of `train_model`. `channel` and the axes are as for `segment_objects_file`.
    """
    images, labels = to_local_path("images", images), to_local_path("labels", labels)
    if (target := to_local_path("target", target)).suffix.lower() != ".onnx":
        raise ValueError(f"the path of a model must end in .onnx, got {target}")
    pairs = _pair_files(images, labels)
    check_outputs(target, [], [path for pair in pairs for path in (pair[0], pair[2])], overwrite)
    read_options = pop_keywords(options, ("channel", "channel_axis", "frame_axis", "alpha"))
    image_arrays, label_arrays, pixel_sizes = [], [], {}
    for source, series, label_path in pairs:
        try:
            image = read_object_image(source, read_options | {"series": series})
        except ValueError as error:
            raise add_context("" if str(source) in str(error) else f"{source}: ", error) from error
        values, objects = image.select_channel(), _read_labels(label_path, image)
        image_arrays += list(values) if image.has_frames else [values]
        label_arrays += list(objects) if image.has_frames else [objects]
        if image.metadata.spacing and (unit_size := get_micrometers(image.metadata.unit)):
            pixel_sizes[image.metadata.spacing[-1] * unit_size] = source
    if pixel_sizes and (high := max(pixel_sizes)) > _MAX_PIXEL_SIZE_RATIO * (
        low := min(pixel_sizes)
    ):
        raise ValueError(
            f"the images must have one magnification, but the pixel size is {low:g} µm in "
            f"{pixel_sizes[low]} and {high:g} µm in {pixel_sizes[high]}"
        )
    model = train_model(image_arrays, label_arrays, channel_axis=-1, **options)
    model.save(target, overwrite=overwrite)
    return model


def _pair_files(images: Path, labels: Path) -> list[tuple[Path, int | None, Path]]:
    """Return the image file, the series and the label file of each labeled image."""
    sources, is_directory = list_images(images), is_plain_directory(labels)
    if not is_directory and "{name}" not in str(labels):
        if len(sources) != 1:
            raise ValueError(f"{labels} must be a directory or contain {{name}} for several images")
        return [(sources[0], None, labels)]
    files_by_stem: dict[str, list[Path]] = {}
    for file in sorted(labels.iterdir()) if is_directory else ():
        if file.name.lower().endswith(io.IMAGE_SUFFIXES):
            files_by_stem.setdefault(get_stem(file), []).append(file)

    def find_labels(source: Path, scene_tag: str) -> Path | None:
        name = get_stem(source) + scene_tag
        if not is_directory:
            path = expand_name_pattern(labels, source.with_name(f"{name}.tif"))
            return path if path.exists() else None
        for stem in (
            base + tag for tag in _LABEL_TAGS for base in (name, name.replace(".ome", ""))
        ):
            files = [file for file in files_by_stem.get(stem, ()) if not file.samefile(source)]
            if len(files) > 1:
                raise ValueError(f"{source} has several label files: {format_names(files)}")
            if files:
                return files[0]
        return None

    pairs = []
    unlabeled: dict[Path, None] = {}
    for source in sources:
        for series in list_scenes(source) or [None]:
            if path := find_labels(source, "" if series is None else make_scene_tag(series)):
                pairs.append((source, series, path))
            else:
                unlabeled[source] = None
    if not pairs:
        raise ValueError(f"no image in {images} has labels in {labels}, such as NAME_labels.tif")
    used = {path.resolve() for pair in pairs for path in (pair[0], pair[2])}
    if skipped := [source for source in unlabeled if source.resolve() not in used]:
        _LOGGER.warning("skipped (no labels in %s): %s", labels, format_names(skipped))
    return pairs


def _read_labels(path: Path, image: ObjectImage) -> Any:
    labels = io.read_map(path, role="labels")
    if labels.shape != image.label_shape:
        raise ValueError(
            f"{path} has shape {labels.shape}, but {image.paths[0]} has {image.label_shape}"
        )
    if labels.dtype == bool or np.unique(labels[labels > 0]).tolist() == [255]:
        raise ValueError(f"{path} is a binary mask, but each object needs its own label")
    return labels
