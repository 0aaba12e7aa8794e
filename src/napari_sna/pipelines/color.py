"""File-to-file distance maps, color clustering and region growing."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna import io
from napari_sna._utils.files import PathLike, publish_together, to_local_path
from napari_sna.color.clustering import cluster
from napari_sna.color.region_growing import grow_regions
from napari_sna.color.result import Classes
from napari_sna.comparison import check_volume, distance_maps, resolve_stack_axes
from napari_sna.io.label_writer import validate_label_path
from napari_sna.io.raster_writer import validate_raster_path
from napari_sna.pipelines.inputs import get_result_metadata, read_inputs
from napari_sna.pipelines.outputs import check_outputs, make_preview_path, make_table_path
from napari_sna.visualization.color import render_classes_preview, render_distance_preview
from napari_sna.visualization.preview import save_png


def distance_map_file(
    source: PathLike,
    target: PathLike,
    *,
    kind: str | None = None,
    preview: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> NDArray[Any]:
    """Write the distance map of the image in `source` to `target`, as float32 with frames first.

    Parameters
    ----------
    kind : str, optional
        As for `distance_map`. By default "same-class", or "sqeuclidean" for a grayscale image.
    preview, overwrite : bool
        As for `segment_file`.
    **options
        `series` and `frame_axis` as for `segment_file`, and the options of `distance_map`, where
        `mask` is a path and `reference` is a color or a path.
    """
    validate_raster_path(target := to_local_path("target", target))
    file, keywords, inputs = read_inputs(source, options, ("mask", "reference"))
    preview_path = make_preview_path(target) if preview else None
    check_outputs(target, [preview_path], inputs, overwrite)
    del keywords["spacing"]
    frame_axis, channel_axis = resolve_stack_axes(
        file.data, keywords["frame_axis"], keywords["channel_axis"], keywords["alpha"]
    )
    is_gray = channel_axis is None or file.data.shape[channel_axis] - keywords["alpha"] == 1
    kind = kind or ("sqeuclidean" if is_gray else "same-class")
    distances = distance_maps(file.data, [kind], **keywords)[kind]
    if distances.dtype != np.float32:
        raise ValueError(f"the {kind} distances do not fit float32: scale the image toward 1")
    if frame_axis is not None:
        distances = np.moveaxis(distances, frame_axis, 0)
    metadata = get_result_metadata(file, {}, distances.ndim - (frame_axis is not None))
    like = io.Raster(distances, frame_axis=None if frame_axis is None else 0, metadata=metadata)
    with publish_together():
        if preview_path:
            save_png(preview_path, render_distance_preview(distances), overwrite=overwrite)
        io.write_raster(target, distances, like=like, overwrite=overwrite)
    return distances


def cluster_file(source: PathLike, target: PathLike, **options: Any) -> Classes:
    """Write the color classes of the image in `source` to `target`, as a label image.

    Parameters
    ----------
    **options
        `preview`, `table`, `overwrite` and `series` as for `segment_file`, and the options of
        `cluster`, where `mask` and `painted` are paths. Frames are processed as one volume. If
        the pixel size is known, the table also has each class's ``area``.
    """
    return _classify_file(cluster, source, target, **options)


def grow_regions_file(source: PathLike, target: PathLike, **options: Any) -> Classes:
    """Write the result of `grow_regions` to `target`. The arguments are as for `cluster_file`."""
    return _classify_file(grow_regions, source, target, **options)


def _classify_file(
    classify: Callable[..., Classes],
    source: PathLike,
    target: PathLike,
    *,
    preview: bool = False,
    table: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> Classes:
    validate_label_path(target := to_local_path("target", target))
    file, keywords, inputs = read_inputs(source, options, ("mask", "painted"))
    preview_path = make_preview_path(target) if preview else None
    table_path = make_table_path(target) if table else None
    check_outputs(target, [preview_path, table_path], inputs, overwrite)
    frame_axis, channel_axis = resolve_stack_axes(
        file.data, keywords.pop("frame_axis"), keywords["channel_axis"], keywords["alpha"]
    )
    if frame_axis is not None:
        check_volume(file.data.ndim - (channel_axis is not None))
    spacing = keywords.pop("spacing")
    if classify is cluster and (frame_axis is None or "spacing" in options):
        keywords["spacing"] = spacing
    classes = classify(file.data, **keywords)
    labels = classes.labels
    if frame_axis is not None:
        labels = np.moveaxis(labels, frame_axis, 0)
        if "spacing" in options and classify is cluster:  # It includes the frame axis.
            options["spacing"] = np.delete(classes.parameters["spacing"], frame_axis)
    has_frames = frame_axis is not None
    metadata = get_result_metadata(file, options, labels.ndim - has_frames)

    with publish_together():
        if table_path:
            columns = classes.table()
            if metadata.spacing is not None:
                columns["area"] = classes.sizes * math.prod(metadata.spacing)
            io.write_table(table_path, columns, overwrite=overwrite)
        if preview_path:
            save_png(preview_path, render_classes_preview(classes), overwrite=overwrite)
        # The labels are written last, so their existence implies that the job completed.
        io.write_labels(target, labels, frames=has_frames, metadata=metadata, overwrite=overwrite)
    return classes
