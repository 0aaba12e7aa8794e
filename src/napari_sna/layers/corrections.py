"""The edits applied to a regions layer, and their undo history."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from napari_sna._utils.progress import Progress
from napari_sna.correction.api import correct
from napari_sna.correction.edits import Edits, Pixel
from napari_sna.correction.numbering import inherit_labels
from napari_sna.hierarchy.api import Hierarchy, get_label_ids, get_reserved_count

# The keywords of `Hierarchy.relabel` that turn the labels of `correct` into those on display, which
# depend on the order of the edits. It is empty if they agree, and None until the edits are applied.
Renumbering = dict[str, Any] | None


@dataclass(frozen=True)
class History:
    """An entry of the undo stack, with one list item per frame. It references no results."""

    edits: list[Edits]
    levels: list[int]  # The levels of the uncorrected frames that the edits constrain.
    renumberings: list[Renumbering]
    previous: History | None = None

    def push(self, edits: list[Edits]) -> History:
        """Return a new entry with `edits`, or this one if they are unchanged."""
        if edits == self.edits:
            return self
        return History(edits, self.levels, self._keep_renumberings(edits, self.edits), self)

    def replace_levels(self, levels: list[int]) -> History:
        renumberings = self._keep_renumberings(levels, self.levels)
        return replace(self, levels=levels, renumberings=renumberings)

    def get_entry(self, index: int) -> tuple[Edits, int, Renumbering]:
        """Return everything that determines the result of frame `index`."""
        return self.edits[index], self.levels[index], self.renumberings[index]

    def _keep_renumberings(self, new: list[Any], old: list[Any]) -> list[Renumbering]:
        rows = zip(self.renumberings, new, old, strict=True)
        return [renumbering if a == b else None for renumbering, a, b in rows]


@dataclass(frozen=True)
class Correction:
    """A result and its edits. It is immutable, so its methods may run off the GUI thread."""

    originals: list[Hierarchy]
    frames: list[Hierarchy]
    history: History
    error_message: str = ""  # Why some of `frames` still show earlier edits.

    def retarget_history(self, shown_levels: Sequence[int]) -> History:
        """Return the history with its edits constraining these levels of `frames`."""
        rows = zip(shown_levels, self.frames, self.history.levels, self.originals, strict=True)
        levels = [
            min(max(level + shown - frame.level, 0), len(original) - 1)
            for shown, frame, level, original in rows
        ]
        return self.history.replace_levels(levels)

    def apply(
        self, history: History, read_frame: Callable[[int], Any], progress: Progress
    ) -> Correction:
        """Recompute the frames that `history` changes. `read_frame` returns a frame's image."""
        frames, renumberings, message = list(self.frames), list(history.renumberings), ""
        for index in range(len(frames)):
            edits, level, renumbering = entry = history.get_entry(index)
            if entry == self.history.get_entry(index) and not self.error_message:
                continue
            try:
                frame = correct(
                    self.originals[index],
                    read_frame(index) if edits else None,
                    together=edits.together,
                    apart=edits.apart,
                    strokes=edits.render_strokes(self.originals[index].shape),
                    level=level,
                    progress=progress,
                )
            except ValueError as error:
                message = f"in frame {index}, {error}" if len(frames) > 1 else str(error)
                continue
            if renumbering is None:
                renumbering = self._match_displayed_labels(frame, index, level) if edits else {}
            frames[index] = frame.relabel(**renumbering) if renumbering else frame
            renumberings[index] = renumbering
        history = replace(history, renumberings=renumberings)
        return Correction(self.originals, frames, history, message)

    def _match_displayed_labels(self, frame: Hierarchy, index: int, level: int) -> dict[str, Any]:
        """Return the `Renumbering` of `frame`, which replaces frame `index` at `level`."""
        shown = self.frames[index]
        if shown.merges is self.originals[index].merges:  # `correct` has matched these labels.
            return {}
        shown_level = min(max(shown.level + level - self.history.levels[index], 0), len(shown) - 1)
        renumbered = inherit_labels(frame, replace(shown, level=shown_level))
        old, new = get_label_ids(frame), get_label_ids(renumbered)
        mapping = dict(zip(old[old != new].tolist(), new[old != new].tolist(), strict=True))
        reserved = get_reserved_count(renumbered, frame.level)
        if not mapping and reserved == get_reserved_count(frame, frame.level):
            return {}
        return {"mapping": mapping, "n_reserved": reserved}

    def record_clicks(self, pixels: Sequence[Pixel], frame_axis: int | None) -> History:
        """Return the history after a split at one pixel, or a merge at two."""
        index, axis = 0, frame_axis
        if axis is not None:
            index = pixels[0][axis]
            if pixels[-1][axis] != index:
                raise ValueError("Frames are independent. Click two regions in the same frame.")
            pixels = [pixel[:axis] + pixel[axis + 1 :] for pixel in pixels]
        edits, frame = list(self.history.edits), self.frames[index]
        if len(pixels) == 2:
            edits[index] = edits[index].merge(frame, *pixels)
        else:
            original = self.originals[index][self.history.levels[index]]
            edits[index] = edits[index].split(frame, original, *pixels)
        return self.history.push(edits)

    def record_strokes(self, strokes: Any) -> History:
        """Return the history after replacing the strokes with `strokes`, which has frames first."""
        rows = zip(self.history.edits, self.frames, strokes, strict=True)
        return self.history.push([old.replace_strokes(frame, new) for old, frame, new in rows])

    def build_keywords(self, frame_axis: int | None) -> dict[str, Any]:
        """Return the `together`, `apart` and `level` arguments of `correct` for all frames."""
        keywords: dict[str, Any] = {}
        for index, edits in enumerate(self.history.edits):
            for name, groups in (("together", edits.together), ("apart", edits.apart)):
                for pixels in groups:
                    keywords.setdefault(name, []).append(
                        pixels
                        if frame_axis is None
                        else [(*p[:frame_axis], index, *p[frame_axis:]) for p in pixels]
                    )
        if (levels := self.history.levels) != [frame.level for frame in self.originals]:
            keywords["level"] = levels[0] if frame_axis is None else levels
        return keywords

    @property
    def has_strokes(self) -> bool:
        return any(len(edits.stroke_indices) for edits in self.history.edits)
