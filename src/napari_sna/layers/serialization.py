"""The JSON form of a layer's edits and file metadata, for `saving`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields, replace
from itertools import islice
from typing import Any

import numpy as np

from napari_sna._utils.optional import import_optional
from napari_sna.correction.edits import Edits
from napari_sna.hierarchy.api import Hierarchy
from napari_sna.hierarchy.serialization import Document
from napari_sna.io import Georeference, Metadata
from napari_sna.layers.corrections import Correction, History

_MAX_SAVED_UNDO_STEPS = 50  # Each may hold a copy of the strokes.
_NIFTI2_HEADER_BYTES = 540


def encode_correction(
    correction: Correction,
    strokes: Sequence[Edits],
    arrays: dict[str, Any],
    originals: list[Hierarchy],
) -> dict[str, Any]:
    """Return the JSON of `correction`, and of the edits that the `strokes` layer shows.

    The strokes are added to `arrays`, and each uncorrected hierarchy that differs from its
    corrected one to `originals`.
    """
    entries = list(islice(_iterate_history(correction.history), _MAX_SAVED_UNDO_STEPS + 1))
    unique = dict.fromkeys([*strokes, *(edits for entry in entries for edits in entry.edits)])
    indices = {edits: index for index, edits in enumerate(unique)}
    for edits, index in indices.items():
        if len(edits.stroke_indices):
            arrays[f"strokes/{index}/indices"] = edits.stroke_indices.astype(np.uint32)
            arrays[f"strokes/{index}/labels"] = edits.stroke_labels
    pairs = zip(correction.originals, correction.frames, strict=True)
    is_changed = [original.merges is not frame.merges for original, frame in pairs]
    originals += [h for h, flag in zip(correction.originals, is_changed, strict=True) if flag]
    return {
        "edits": [
            {"together": _to_lists(edits.together), "apart": _to_lists(edits.apart)}
            for edits in indices
        ],
        "history": [
            {
                "edits": [indices[edits] for edits in entry.edits],
                "levels": entry.levels,
                "renumberings": entry.renumberings,
            }
            for entry in entries
        ],
        "strokes": [indices[edits] for edits in strokes],
        "is_changed": is_changed,
        "original_levels": [original.level for original in correction.originals],
        "error_message": correction.error_message,
    }


def decode_correction(
    state: dict[str, Any], frames: list[Hierarchy], document: Document
) -> tuple[Correction, list[Edits]]:
    """Return the `correction` and `strokes` of `encode_correction`, given the corrected frames."""
    all_edits = [
        _decode_edits(edits, f"strokes/{index}/", document)
        for index, edits in enumerate(state["edits"])
    ]
    history = None
    for entry in reversed(state["history"]):
        edits, levels = [all_edits[index] for index in entry["edits"]], entry["levels"]
        renumberings = [
            each and each | {"mapping": {int(old): new for old, new in each["mapping"].items()}}
            for each in entry["renumberings"]
        ]
        if {len(edits), len(levels), len(renumberings)} != {len(frames)}:
            raise ValueError("its history does not match its frames")
        history = History(edits, levels, renumberings, history)
    if history is None:
        raise ValueError("its history is empty")
    saved = [Hierarchy(**vars(archive)) for archive in document.viewer_hierarchies]
    rows = zip(frames, state["is_changed"], state["original_levels"], strict=True)
    originals = [
        saved.pop(0) if is_changed else replace(frame, level=range(len(frame))[level])
        for frame, is_changed, level in rows
    ]
    correction = Correction(originals, frames, history, str(state["error_message"]))
    return correction, [all_edits[index] for index in state["strokes"]]


def encode_metadata(metadata: Metadata) -> dict[str, Any]:
    state = {field.name: getattr(metadata, field.name) for field in fields(metadata)}
    if (georeference := metadata.georeference) is not None:
        rpcs = georeference.rpcs and dict(georeference.rpcs)
        state["georeference"] = asdict(replace(georeference, rpcs=rpcs))
    if (header := metadata.nifti_header) is not None:
        state["nifti_header"] = header.binaryblock.hex()
    return state


def decode_metadata(state: dict[str, Any]) -> Metadata:
    state = state | {"uncalibrated_axes": tuple(state["uncalibrated_axes"])}
    if (saved := state["georeference"]) is not None:
        transform, gcps = (
            saved["transform"] and tuple(saved["transform"]),
            map(tuple, saved["gcps"]),
        )
        state["georeference"] = Georeference(transform, saved["crs"], tuple(gcps), saved["rpcs"])
    if state["nifti_header"] is not None:
        nibabel = import_optional("nibabel", "mri", "NIfTI")
        block = bytes.fromhex(state["nifti_header"])
        is_nifti2 = len(block) == _NIFTI2_HEADER_BYTES
        header_class = nibabel.Nifti2Header if is_nifti2 else nibabel.Nifti1Header
        state["nifti_header"] = header_class(block, check=False)
    return Metadata(**state)


def _iterate_history(history: History | None) -> Iterator[History]:
    while history is not None:
        yield history
        history = history.previous


def _to_lists(groups: Sequence[Sequence[Sequence[int]]]) -> list[Any]:
    return [np.asarray(pixels).tolist() for pixels in groups]


def _decode_edits(state: dict[str, Any], prefix: str, document: Document) -> Edits:
    together, apart = ([list(map(tuple, g)) for g in state[key]] for key in ("together", "apart"))
    if (indices := document.viewer_arrays.get(f"{prefix}indices")) is None:
        return Edits(together, apart)
    labels = document.viewer_arrays[f"{prefix}labels"]
    if indices.shape != labels.shape or indices.max() >= document.frames[0].base.size:
        raise ValueError("its strokes do not match its regions")
    return Edits(together, apart, indices.astype(np.intp, casting="safe"), labels)
