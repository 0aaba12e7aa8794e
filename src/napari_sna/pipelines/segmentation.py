"""File-to-file segmentation."""

from typing import Any

import numpy as np

from napari_sna import io
from napari_sna._utils.files import PathLike, to_local_path
from napari_sna.hierarchy.api import Hierarchy
from napari_sna.io.label_writer import validate_label_path
from napari_sna.measurements.regions import concatenate_frames
from napari_sna.pipelines.blocks import Blocks, fall_back_to_blocks
from napari_sna.pipelines.inputs import get_result_metadata, read_inputs
from napari_sna.pipelines.outputs import (
    check_outputs,
    make_hierarchy_paths,
    make_preview_path,
    make_table_path,
)
from napari_sna.segmentation.api import segment
from napari_sna.visualization.preview import save_preview

_MAP_NAMES = ("mask", "regions", "boundaries", "beta_map", "strokes")


@fall_back_to_blocks
def segment_file(
    source: PathLike,
    target: PathLike,
    *,
    n_regions: int | None = None,
    preview: bool = False,
    table: bool = False,
    hierarchy: bool = False,
    overwrite: bool = False,
    series: int | None = None,
    **options: Any,
) -> list[Hierarchy]:
    """Segment the image in `source` and write its labels to `target`, with any frames first.

    Parameters
    ----------
    n_regions : int, optional
        Write the cut with this many regions instead of the best level.
    preview, table, hierarchy : bool
        Also write, for a `target` of ``NAME.tif``: ``NAME_preview.png``, the measurements as
        ``NAME.csv``, and ``NAME.sna`` for `load` (``NAME_0000.sna`` and so on for frames).
    overwrite : bool
        Whether to replace existing outputs. An input is never replaced.
    series : int, optional
        The index of the image in a file that contains several.
    **options
        The options of `segment` and `Blocks`, which override the file's metadata. `mask`,
        `regions`, `boundaries`, `beta_map` and `strokes` are paths, in which ``{name}`` expands to
        the name of `source`. `channel_axis` and `frame_axis` number the axes of the file. A file
        that does not fit in memory is processed blockwise, with a logged warning.

    Returns
    -------
    list of Hierarchy
        One per frame. An image without frames gives a list of length 1.
    """
    validate_label_path(target := to_local_path("target", target))
    blocks = Blocks.take(options)
    lazy = blocks.laziness("segment")
    file, keywords, inputs = read_inputs(source, options | {"series": series}, _MAP_NAMES, lazy)
    axis = keywords.pop("frame_axis")
    frame_count = None if axis is None else file.data.shape[axis]
    hierarchy_paths = make_hierarchy_paths(target, frame_count) if hierarchy else []
    preview_path = make_preview_path(target) if preview else None
    table_path = make_table_path(target) if table else None
    check_outputs(target, [*hierarchy_paths, preview_path, table_path], inputs, overwrite)

    with blocks.open_job(file.data, target, keywords) as job:
        if axis is None:
            frames = [segment(file.data, frame_axis=None, **keywords | job.keywords)]
        else:
            frames = segment(file.data, frame_axis=int(axis), **keywords | job.keywords)
        job.hierarchy = frames[0]
        labels = [frame.labels if n_regions is None else frame.cut(n_regions) for frame in frames]

        for frame, path in zip(frames, hierarchy_paths, strict=False):
            frame.save(path, overwrite=overwrite)
        if table_path:
            tables = [frame.table(n_regions=n_regions) for frame in frames]
            measurements = tables[0] if axis is None else concatenate_frames(tables)
            io.write_table(table_path, measurements, overwrite=overwrite)
        if preview_path:
            middle = len(frames) // 2
            save_preview(
                preview_path,
                file.data if axis is None else np.moveaxis(file.data, axis, 0)[middle],
                labels[middle],
                channel_axis=frames[middle].parameters["channel_axis"],
                alpha=keywords["alpha"],
                overwrite=overwrite,
            )
        # The labels are written last, so their existence implies that the job completed.
        io.write_labels(
            target,
            labels[0] if axis is None else np.stack(labels),
            frames=axis is not None,
            metadata=get_result_metadata(file, options, labels[0].ndim),
            overwrite=overwrite,
        )
    return frames
