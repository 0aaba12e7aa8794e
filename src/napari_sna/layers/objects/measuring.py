"""The table and the outlines of an objects layer."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer

from napari_sna import io
from napari_sna._utils.files import PathLike
from napari_sna._utils.progress import Progress
from napari_sna.layers.features import to_features
from napari_sna.layers.objects.channels import (
    describe_source,
    find_channel_layers,
    list_channel_names,
)
from napari_sna.layers.objects.levels import ObjectLevels
from napari_sna.layers.record import get_record, is_live
from napari_sna.layers.source import Source
from napari_sna.layers.strokes import find_input, get_grid
from napari_sna.measurements.objects import measure_objects
from napari_sna.measurements.regions import Table


def measure_layer(viewer: ViewerModel, layer: Labels) -> Table:
    """Return the `measure_objects` table of a result's layer as it is shown, in every channel.

    Channels may be separate layers. There are no intensities if the input is not in the viewer.
    """
    return prepare_measurement(viewer.layers, layer)(None)


def export_layer(
    viewer: ViewerModel, layer: Labels, path: PathLike, *, overwrite: bool = False
) -> None:
    """Write the table of `measure_layer` as ``.csv``, or outlines as ``.geojson`` or ``.zip``."""
    prepare_export(viewer.layers, layer, path, overwrite=overwrite)(None)


def prepare_measurement(
    layers: Sequence[Layer], layer: Labels
) -> Callable[[Progress | None], Table]:
    """Return a function that computes `measure_layer` as of now, and may run on any thread."""
    record, grid = get_record(layer), get_grid(layer)
    labels, metadata = _snapshot_labels(layer), describe_source(grid)
    levels, source = record["levels"], find_input(layers, record)
    is_computed = is_live(layer)
    keywords: dict[str, Any] = {"frame_axis": grid.layout.frame_axis}
    sources = []
    if source is not None:
        sources = [Source(x, **source.selection) for x in find_channel_layers(layers, source)]
        names = [x.layer.name for x in sources] if len(sources) > 1 else list_channel_names(source)
        keywords = {
            "channel_names": names if any(names) else None,
            "channel_axis": -1 if len(sources) > 1 else source.channel_axis,
            "frame_axis": source.frame_axis,
            "alpha": source.alpha,
        }

    def compute_table(progress: Progress | None) -> Table:
        images = [source.read() for source in sources]
        image = np.ma.stack(images, axis=-1) if len(images) > 1 else next(iter(images), None)
        table = measure_objects(
            labels,
            image,
            spacing=metadata.spacing,
            units=metadata.unit,
            progress=progress,
            **keywords,
        )
        if isinstance(levels, ObjectLevels) and (
            is_computed
            or np.array_equal(grid.layout.to_frames(labels), levels.labels(record["level"]))
        ):
            table["score"] = levels.get_scores(record["level"])
        return table

    return compute_table


def prepare_export(
    layers: Sequence[Layer], layer: Labels, path: PathLike, *, overwrite: bool
) -> Callable[[Progress | None], Table]:
    """Return a function that does `export_layer` and returns the table."""
    measure, labels = prepare_measurement(layers, layer), _snapshot_labels(layer)
    axis = get_record(layer)["layout"].frame_axis

    def write_file(progress: Progress | None) -> Table:
        table = measure(progress)
        if Path(path).suffix.lower() == ".csv":
            io.write_table(path, table, overwrite=overwrite)
        else:
            frames = labels if axis is None else np.moveaxis(labels, axis, 0)
            has_frames = axis is not None
            io.write_outlines(
                path, frames, frames=has_frames, measurements=table, overwrite=overwrite
            )
        return table

    return write_file


def to_layer_features(table: Table) -> Table:
    columns = dict(table)
    return to_features({"index": columns.pop("label"), **columns})


def _snapshot_labels(layer: Labels) -> Any:
    """Return the labels without a channel axis. Only a live layer's data is never modified."""
    data, axis = layer.data, get_record(layer)["layout"].channel_axis
    if axis is not None:
        data = data[(slice(None),) * axis + (0,)] if is_live(layer) else data.max(axis)
    return data if is_live(layer) else data.copy()
