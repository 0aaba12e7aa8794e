"""The state of an objects layer in a ``.sna`` file. Its keys must not change."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from napari_sna.correction.painting import impose_labels
from napari_sna.hierarchy.api import Hierarchy
from napari_sna.hierarchy.serialization import Document
from napari_sna.layers.objects.frames import Patch
from napari_sna.layers.objects.levels import ObjectLevels
from napari_sna.layers.source import Source
from napari_sna.layers.strokes import read_input_frame
from napari_sna.objects.result import Objects


def iterate_shown_frames(
    levels: ObjectLevels, level: int, source: Source | None
) -> Iterator[Hierarchy]:
    """Yield a hierarchy for each frame, whose `labels` are those that the layer shows."""
    for index, own_level in enumerate(levels.own_levels(level)):
        frame, image = replace(levels.frames[index], level=own_level), None
        if len(levels.object_frames[index].edited_indices):
            image = read_input_frame(source, index)
        labels = levels.render_frame(index, level)
        yield impose_labels(frame, labels, image, estimate_means=image is None)


def encode_objects(levels: ObjectLevels, arrays: dict[str, Any]) -> dict[str, Any]:
    """Return the JSON of `levels` other than its `frames`, and add its arrays to `arrays`."""
    for index, frame in enumerate(levels.object_frames):
        arrays[f"scores/{index}"] = frame.objects.scores
    for index, patch in enumerate(levels.history):
        if patch is not None:
            arrays[f"patches/{index}"] = np.stack([patch.indices.astype(np.uint32), patch.labels])
    return {
        "diameters": [frame.objects.diameter for frame in levels.object_frames],
        "patch_frames": [patch and int(patch.frame) for patch in levels.history],
        "options": {"seeded": levels.is_seeded, **asdict(levels.filters)},
    }


def decode_objects(state: dict[str, Any], document: Document) -> tuple[list[Objects], Any]:
    """Return the result of each frame, and the options of `layers.add` that restore the layer."""
    arrays, results = document.viewer_arrays, []
    rows = zip(document.viewer_hierarchies, state["diameters"], strict=True)
    for index, (archive, diameter) in enumerate(rows):
        scores = arrays[f"scores/{index}"].astype(np.float32)
        if scores.shape != (archive.n_regions[archive.level],):
            raise ValueError("its scores do not match its objects")
        results.append(Objects(Hierarchy(**vars(archive)), scores, float(diameter)))
    edits = tuple(
        None if frame is None else _decode_patch(frame, arrays[f"patches/{index}"])
        for index, frame in enumerate(state["patch_frames"])
    )
    return results, state["options"] | {"edits": edits}


def _decode_patch(frame: int, array: Any) -> Patch:
    indices, labels = array.astype(np.uint32, casting="equiv")
    return Patch(frame, indices.astype(np.intp), labels)
