"""Reading of an image and its per-pixel maps as keyword arguments."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeGuard

from napari_sna import io
from napari_sna._utils.arrays import is_lazy
from napari_sna._utils.files import PathLike, to_local_path
from napari_sna.inputs.image import validate_spacing
from napari_sna.io.grids import check_same_georeference
from napari_sna.io.naming import expand_name_pattern
from napari_sna.io.raster import wrap_read_errors
from napari_sna.io.windows import Lazy


def is_path(value: object) -> TypeGuard[PathLike]:
    return isinstance(value, str | os.PathLike)


def pop_keywords(keywords: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: keywords.pop(name) for name in names if name in keywords}


def resolve_companions(
    source: PathLike, options: dict[str, Any], names: Iterable[str]
) -> dict[str, Path]:
    """Return the options among `names` that are paths, with ``{name}`` expanded for `source`."""
    return {
        name: expand_name_pattern(to_local_path(name, options[name]), source)
        for name in names
        if is_path(options.get(name))
    }


def read_inputs(
    source: PathLike, options: dict[str, Any], map_names: Sequence[str], lazy: Lazy = False
) -> tuple[io.ImageFile, dict[str, Any], list[Path]]:
    """Return the image, its keywords with the paths of `map_names` read, and all input paths."""
    source, options = to_local_path("source", source), dict(options)
    map_paths = resolve_companions(source, options, map_names)
    file = io.read_image(source, series=options.pop("series", None), lazy=lazy)
    if axes := pop_keywords(options, ("channel_axis", "frame_axis")):
        file = file.reassign_axes(**axes)
    metadata = file.metadata.override(unit=None) if "spacing" in options else file.metadata
    keywords = io.resolve_options(file.options | options, metadata)
    for name, path in map_paths.items():
        companion = io.read_map_file(path, lazy=is_lazy(file.data), role=name)
        with wrap_read_errors(path):
            shape = companion.data.shape[-2:]
            check_same_georeference(companion.georeference, file.georeference, shape, source.name)
        keywords[name] = companion.data
    return file, keywords, [source, *map_paths.values()]


def get_result_metadata(file: io.ImageFile, options: dict[str, Any], ndim: int) -> io.Metadata:
    """Return the metadata of a result with `ndim` spatial axes and no channels.

    A "spacing" in `options` replaces the file's, and has no unit.
    """
    metadata = replace(file.metadata, channel_names=None).fit_axes(ndim)
    if "spacing" not in options:
        return metadata
    spacing = None if options["spacing"] is None else validate_spacing(options["spacing"], ndim)
    return metadata.override(spacing=spacing, unit=None)
