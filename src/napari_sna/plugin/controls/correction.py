"""The Merge, Split, Paint, Undo and Clear buttons."""

from collections.abc import Callable
from functools import partial

from magicgui.widgets import PushButton
from napari.components import ViewerModel
from napari.layers import Labels
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication
from superqt.utils import QSignalDebouncer

from napari_sna._utils.progress import Progress
from napari_sna.correction.edits import Edits, Pixel
from napari_sna.layers import Source
from napari_sna.layers.corrections import Correction, History
from napari_sna.layers.record import LayerRecord, find_layer, get_record, get_role
from napari_sna.layers.regions import show_correction
from napari_sna.layers.strokes import (
    align_strokes,
    find_input,
    find_strokes,
    get_correction,
    has_edits,
    read_input_frame,
    read_strokes,
    show_strokes,
)
from napari_sna.plugin.containers import Row
from napari_sna.plugin.controls.editing import EditControls
from napari_sna.plugin.controls.levels import LevelBrowser

Edit = Callable[[Correction], History]

# napari emits an event for a stroke but not for its undo, so strokes are checked after redraws.
_DEBOUNCE_MS = 300


class CorrectionControls(EditControls):
    """Corrects regions by constraints on their hierarchy."""

    def __init__(self, viewer: ViewerModel, browser: LevelBrowser) -> None:
        super().__init__(viewer, browser, "Click a region to split it into its children.")
        self.paint = PushButton(
            text="Paint",
            tooltip="Paint strokes. Strokes of one color end up in one region, and strokes of "
            "different colors in different regions. Press again for a new color.",
        )
        self.insert(0, Row([self.merge, self.split, self.paint, self.undo, self.undo_all]))
        self._debouncer = QSignalDebouncer(parent=self.native)
        self._debouncer.setTimeout(_DEBOUNCE_MS)
        self._debouncer.triggered.connect(self._submit_strokes_when_idle)

        self.paint.clicked.connect(self._start_painting)
        viewer.layers.selection.events.active.connect(self._on_selection_changed)
        self._on_selection_changed()

    def disconnect_viewer(self) -> None:
        super().disconnect_viewer()
        self._debouncer.cancel()

    def restore_edits(self, layer: Labels, old: LayerRecord) -> None:
        """Apply the edits in a layer's `old` record to the result that replaced it."""
        if not has_edits(old):
            return
        record, edits = get_record(layer), old["correction"].history.edits
        if (old["input"].shape, old["input"].selection) == (
            record["input"].shape,
            record["input"].selection,
        ):
            self._submit_edit(layer, lambda correction: correction.history.push(edits))
            if (strokes := find_strokes(self._viewer.layers, layer)) is not None:
                align_strokes(strokes, layer)
        else:
            if (strokes := find_strokes(self._viewer.layers, layer)) is not None:
                strokes.metadata["sna"].clear()  # It becomes an ordinary layer.
            self.runner.show_message("The corrections no longer apply to the new input pixels.")

    def _check_correctable(self, layer: Labels) -> bool:
        """Return whether `layer` can be corrected, and show a message if not."""
        record = get_record(layer)
        is_preview = "recipe" in record and "window" in record["recipe"].selection
        if is_preview or record["levels"].is_lazy:
            self.runner.show_message("A preview or a blockwise result cannot be corrected.")
            return False
        return True

    def _submit_clicks(self, layer: Labels, pixels: list[Pixel]) -> None:
        axis = get_record(layer)["layout"].frame_axis
        edit = partial(Correction.record_clicks, pixels=pixels, frame_axis=axis)
        self._submit_edit(layer, edit, strict=True)

    def _start_painting(self) -> None:
        if (layer := self._browser.layer) is None or not self._check_correctable(layer):
            return
        if (strokes := find_strokes(self._viewer.layers, layer)) is None:
            strokes = show_strokes(self._viewer, layer, get_correction(get_record(layer)))
        align_strokes(strokes, layer)
        self._viewer.dims.ndisplay = 2
        self._viewer.layers.selection.active = strokes
        self._on_selection_changed()
        strokes.visible, strokes.mode = True, "paint"
        strokes.selected_label = int(strokes.data.max()) + 1
        self.runner.show_message("Each color marks one region. Press Paint again for a new color.")

    def _on_selection_changed(self) -> None:
        strokes = self._viewer.layers.selection.active
        if strokes is not None and get_role(strokes) == "strokes":
            self.uncheck_tools()
            regions = find_layer(self._viewer.layers, get_record(strokes)["slot"][1])
            self._browser.try_attach(regions)
            strokes.events.paint.connect(self._submit_strokes)
            strokes.events.set_data.connect(self._restart_debounce)
            self._restart_debounce()  # It may have been painted on while the widget was closed.

    def _restart_debounce(self) -> None:
        self._debouncer.throttle()

    def _submit_strokes_when_idle(self) -> None:
        if QApplication.mouseButtons() != Qt.MouseButton.NoButton or self.runner.job is not None:
            self._restart_debounce()
        else:
            self._submit_strokes()

    def _submit_strokes(self) -> None:
        layer = self._browser.layer
        if layer is not None and (strokes := find_strokes(self._viewer.layers, layer)) is not None:
            edit = partial(_record_strokes, strokes, get_record(layer))
            self._submit_edit(layer, edit, redraw_strokes=False)

    def _undo_edit(self) -> None:
        if self._browser.layer is not None:
            self._submit_edit(self._browser.layer, _pop_history)

    def _clear_edits(self) -> None:
        if self._browser.layer is not None:
            self._submit_edit(self._browser.layer, _push_empty_edits)

    def _submit_edit(
        self, layer: Labels, edit: Edit, *, strict: bool = False, redraw_strokes: bool = True
    ) -> None:
        """Queue `edit`. If it is unsatisfiable, discard it only if `strict`; strokes never are."""
        if not self._check_correctable(layer):
            return
        start_edit = partial(self._start_edit, layer, edit, strict, redraw_strokes)
        if get_record(layer)["levels"].frames[0].channel_sums is None:
            self.runner.show_message(f"{layer.name!r} is not a result of Segment.")
        else:
            self._enqueue_edit(start_edit)

    def _start_edit(self, layer: Labels, edit: Edit, strict: bool, redraw_strokes: bool) -> None:
        layers, record, message = self._viewer.layers, get_record(layer), self.runner.message.value
        source, before = find_input(layers, record), get_correction(record)
        displayed = before.retarget_history(record["levels"].own_levels(record["level"]))
        read_frame = partial(read_input_frame, source)

        def apply_edit(progress: Progress) -> Correction | str:
            """Return the correction, or a message if nothing changes."""
            try:
                current = before.apply(displayed, read_frame, progress)
                history = edit(current)
            except ValueError as error:
                return str(error)
            if history is current.history:
                return message
            after = current.apply(history, read_frame, progress)
            return _format_error(after, source) if strict and after.error_message else after

        def show_outcome(after: Correction | str) -> None:
            if isinstance(after, str):
                self.runner.show_message(after)
            elif get_record(layer)["levels"] is record["levels"]:  # No run has replaced the result.
                show_correction(layer, after)
                if redraw_strokes and _has_new_strokes(before, after) and layer in layers:
                    show_strokes(self._viewer, layer, after)
                self._browser.try_attach(layer)
                self.runner.show_message(_format_error(after, source))
            self._start_next_edit()

        self.runner.start([apply_edit], show_outcome)


def _record_strokes(strokes: Labels, record: LayerRecord, correction: Correction) -> History:
    return correction.record_strokes(read_strokes(strokes, record))


def _pop_history(correction: Correction) -> History:
    if correction.history.previous is None:
        raise ValueError("There is nothing to undo.")
    return correction.history.previous


def _push_empty_edits(correction: Correction) -> History:
    return correction.history.push([Edits() if old else old for old in correction.history.edits])


def _has_new_strokes(before: Correction, after: Correction) -> bool:
    pairs = zip(before.history.edits, after.history.edits, strict=True)
    return any(not old.has_strokes(new.stroke_indices, new.stroke_labels) for old, new in pairs)


def _format_error(correction: Correction, source: Source | None) -> str:
    note = "" if source else " The image that was segmented is not open."
    return correction.error_message and f"Cannot apply the edit: {correction.error_message}.{note}"
