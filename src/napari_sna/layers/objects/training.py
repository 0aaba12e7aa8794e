"""Training labels from the corrected part of an objects layer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna._utils.progress import Progress
from napari_sna.layers.objects.levels import Filters, ObjectLevels
from napari_sna.layers.source import Source
from napari_sna.layers.strokes import read_input_frame
from napari_sna.objects.fitting import train_model
from napari_sna.objects.model import ObjectModel

# The user is assumed to have checked the objects within this many diameters of an edit.
_MARGIN_DIAMETERS = 1.5


def build_training_labels(
    levels: ObjectLevels, level: int, *, whole_frames: bool = False
) -> dict[int, NDArray[np.int64]]:
    """Return the labels of each edited frame, with -1 far from edits unless `whole_frames`.

    An object that only the border filter hides is labeled, since it is no background.
    """
    from scipy import ndimage

    filters, frames = levels.filters, {}
    levels = levels.replace_filters(Filters(filters.min_size, filters.min_score))
    for index in sorted({patch.frame for patch in levels.patches}):
        labels = frames[index] = levels.render_frame(index, level).astype(np.int64)
        if whole_frames:
            continue
        frame, spacing = levels.object_frames[index], np.array(levels.frames[index].spacing)
        radii = np.rint(_MARGIN_DIAMETERS * frame.objects.diameter * spacing[-1] / spacing)
        is_checked = np.zeros(labels.shape, bool)
        np.put(is_checked, frame.edited_indices, True)
        is_checked = ndimage.maximum_filter(is_checked, 2 * radii.astype(int) + 1)
        is_checked |= np.isin(labels, np.setdiff1d(labels[is_checked], 0))
        labels[~is_checked] = -1
    return frames


def train_on_edits(
    levels: ObjectLevels,
    level: int,
    source: Source,
    progress: Progress | None = None,
    *,
    whole_frames: bool = False,
    **options: Any,
) -> ObjectModel:
    """Call `train_model` with `options`, on `build_training_labels` and the input `source`."""
    frames = build_training_labels(levels, level, whole_frames=whole_frames)
    images = [read_input_frame(source, index) for index in frames]
    if source.alpha:
        images = [image[..., :-1] for image in images]
    axes = {name: levels.frames[0].parameters[name] for name in ("channel", "channel_axis")}
    return train_model(images, list(frames.values()), progress=progress, **axes, **options)
