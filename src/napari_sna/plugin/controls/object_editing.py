"""The buttons that merge, split, delete, paint and erase objects."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from magicgui.widgets import PushButton
from napari.components import ViewerModel
from napari.layers import Labels
from qtpy.QtCore import QTimer

from napari_sna._utils.progress import Progress
from napari_sna.correction.edits import Pixel
from napari_sna.layers.objects.brush import create_brush_layer, pop_stroke, prepare_stroke
from napari_sna.layers.objects.display import add_patch, prepare_edit, undo_edit
from napari_sna.layers.objects.edits import FrameEditor
from napari_sna.layers.objects.frames import Patch
from napari_sna.layers.record import find_layer, get_record
from napari_sna.plugin.containers import Row
from napari_sna.plugin.controls.editing import EditControls
from napari_sna.plugin.controls.levels import LevelBrowser


class ObjectEditControls(EditControls):
    """While Paint or Erase is checked, a temporary layer receives the strokes."""

    noun = "object"

    def __init__(self, viewer: ViewerModel, browser: LevelBrowser) -> None:
        super().__init__(viewer, browser, "Click an object to divide it at its strongest boundary.")
        self.delete = self._create_picker("Delete", "Click an object to delete it.")
        paint_tooltip = (
            "Draw an outline from the background for a new object, or from an object to extend "
            "it. What the stroke encloses is filled."
        )
        self.paint = self._add_tool(PushButton(text="Paint", tooltip=paint_tooltip))
        erase_tooltip = "Erase part of an object, or a line across it to divide it."
        self.erase = self._add_tool(PushButton(text="Erase", tooltip=erase_tooltip))
        self.insert(0, Row([self.merge, self.split, self.delete]))
        self.insert(1, Row([self.paint, self.erase, self.undo, self.undo_all]))
        self.brush: Labels | None = None
        self._stroke_start: Sequence[float] | None = None
        self._stroke_timer = QTimer(self.native)
        self._stroke_timer.setSingleShot(True)
        self._stroke_timer.timeout.connect(self._submit_stroke)
        viewer.layers.events.removed.connect(self._on_layer_removed)
        viewer.layers.selection.events.active.connect(self._on_selection_changed)

    def _submit_clicks(self, layer: Labels, pixels: list[Pixel]) -> None:
        edit: Callable[..., Patch] = FrameEditor.merge_objects
        if len(pixels) == 1:
            is_split = self.split.native.isChecked()
            edit = FrameEditor.split_object if is_split else FrameEditor.delete_object
        self._submit_edit(layer, partial(prepare_edit, layer, edit, pixels))

    def _undo_edit(self) -> None:
        if (layer := self._browser.layer) is not None:
            self._enqueue_edit(partial(self._finish_edit, layer, partial(undo_edit, layer)))

    def _clear_edits(self) -> None:
        if (layer := self._browser.layer) is not None:
            self._enqueue_edit(partial(self._finish_edit, layer, partial(add_patch, layer, None)))

    def _submit_edit(self, layer: Labels, prepare: Callable[[], Callable[[], Patch]]) -> None:
        def start_edit() -> None:
            with self.runner.report_input_errors():
                self.runner.start([partial(_compute_patch, prepare())], show_patch)
                return
            self._start_next_edit()

        def show_patch(patch: Patch | str) -> None:
            if isinstance(patch, str):
                self.runner.show_message(patch)
                self._start_next_edit()
            else:
                self._finish_edit(layer, partial(add_patch, layer, patch))

        self._enqueue_edit(start_edit)

    def _finish_edit(self, layer: Labels, update_layer: Callable[[], None]) -> None:
        self.runner.show_message("")
        with self.runner.report_input_errors():
            update_layer()
            if layer in self._viewer.layers:
                layer.visible = True
                self._browser.try_attach(layer)
        self._start_next_edit()

    def _on_tool_toggled(self, tool: PushButton, is_checked: bool) -> None:
        super()._on_tool_toggled(tool, is_checked)
        if not (self.paint.native.isChecked() or self.erase.native.isChecked()):
            self._remove_brush()
        elif is_checked and (layer := self._browser.layer) is not None:
            brush = self.brush or self._add_brush(layer)
            self._viewer.dims.ndisplay = 2
            self._viewer.layers.selection.active = brush
            brush.visible, brush.mode, brush.selected_label = True, "paint", 1

    def _add_brush(self, layer: Labels) -> Labels:
        brush = create_brush_layer(layer)
        brush.events.paint.connect(self._on_painted)
        brush.mouse_drag_callbacks.insert(0, self._on_mouse_press)
        self.brush = self._viewer.add_layer(brush)
        return self.brush

    def _remove_brush(self) -> None:
        brush, self.brush = self.brush, None
        if brush is not None and brush in self._viewer.layers:
            layer, selection = self._browser.layer, self._viewer.layers.selection
            if selection.active == brush and layer is not None and layer in self._viewer.layers:
                selection.active = layer
            self._viewer.layers.remove(brush)

    def _find_painted_layer(self) -> Labels | None:
        brush, layers = self.brush, self._viewer.layers
        if brush is None or brush not in layers:
            return None
        return find_layer(layers, get_record(brush)["slot"][1])

    def _on_mouse_press(self, _: Labels, event: Any) -> None:
        self._stroke_start = tuple(event.position)

    def _on_painted(self) -> None:
        self._stroke_timer.start()  # Some tools emit the event before they modify the data.

    def _submit_stroke(self) -> None:
        start, self._stroke_start = self._stroke_start, None
        if (layer := self._find_painted_layer()) is not None:
            with self.runner.report_input_errors():
                stroke, erase = pop_stroke(self.brush, layer), self.erase.native.isChecked()
                prepare = partial(prepare_stroke, layer, *stroke, start, erase=erase)
                self._submit_edit(layer, prepare)

    def _on_selection_changed(self) -> None:
        if self.brush is not None and self._viewer.layers.selection.active == self.brush:
            self._browser.try_attach(self._find_painted_layer())

    def _on_layer_removed(self) -> None:
        if self.brush is not None and self._find_painted_layer() is None:
            self.brush.editable, self.brush = False, None  # The layer list is being modified.
            self.uncheck_tools()


def _compute_patch(compute: Callable[[], Patch], _: Progress) -> Patch | str:
    """Return a message instead of raising, so that the queued edits still run."""
    try:
        return compute()
    except ValueError as error:
        return str(error)
