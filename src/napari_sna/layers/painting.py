"""The hierarchy of a regions layer that was painted on."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_sna.correction.painting import impose_labels
from napari_sna.layers.levels import Levels
from napari_sna.layers.record import LayerRecord
from napari_sna.layers.source import Source
from napari_sna.layers.strokes import read_input_frame


def apply_painting(record: LayerRecord, data: Any, source: Source | None) -> LayerRecord:
    """Return a record whose result has the labels `data`, or `record` itself if its level does.

    Without the input `source`, the parts of a finest region keep its mean.
    """
    levels, layout = record["levels"], record["layout"]
    if levels.is_lazy or not isinstance(data, np.ndarray):
        return record
    computed = np.asarray(levels.labels(record["level"]))
    expected = layout.align_frames(computed)
    if data.shape != expected.shape:
        raise ValueError(f"the layer has shape {data.shape}, but its result has {expected.shape}")
    if not (is_painted := data != expected).any():
        return record
    if (axis := layout.channel_axis) is not None:  # A stroke may be on any one channel.
        data = np.take_along_axis(data, is_painted.argmax(axis, keepdims=True), axis).squeeze(axis)
    frames, own_levels = [], levels.own_levels(record["level"])
    for index, labels in enumerate(layout.to_frames(data)):
        frame = replace(levels.frames[index], level=own_levels[index])
        image = None if np.array_equal(labels, computed[index]) else read_input_frame(source, index)
        frames.append(impose_labels(frame, labels, image, estimate_means=image is None))
    result = frames if isinstance(record["result"], list) else frames[0]
    levels = Levels(result, unique=False)
    painted = record | LayerRecord(
        result=result, levels=levels, level=levels.level, is_painted=True
    )
    painted.pop("correction", None)  # The labels include its effect.
    return painted
