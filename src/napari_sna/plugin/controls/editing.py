"""What the controls that correct regions and objects share: clicks, undo and a queue of edits."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

from magicgui.widgets import PushButton
from napari.components import ViewerModel
from napari.layers import Labels
from napari.utils.events import disconnect_events

from napari_sna.correction.edits import Pixel
from napari_sna.layers.strokes import get_grid
from napari_sna.plugin.containers import Column
from napari_sna.plugin.controls.levels import LevelBrowser
from napari_sna.plugin.controls.picker import Picker
from napari_sna.plugin.runner import Runner


class EditControls(Column):
    """Edits the layer of a `LevelBrowser`. Edits are queued, and run in the background."""

    noun = "region"

    def __init__(self, viewer: ViewerModel, browser: LevelBrowser, split_tooltip: str) -> None:
        self._viewer, self._browser = viewer, browser
        self._tools: list[PushButton] = []
        self._first_click: tuple[Labels, Pixel] | None = None
        self._queue: deque[Callable[[], None]] = deque()
        self.merge = self._create_picker("Merge", f"Click two {self.noun}s to merge them.")
        self.split = self._create_picker("Split", split_tooltip)
        self.undo = PushButton(text="Undo", tooltip="Undo the last click or stroke.")
        self.undo_all = PushButton(text="Clear", tooltip="Undo every click and stroke.")
        self.runner = Runner()
        super().__init__([self.runner])
        self.undo.clicked.connect(self._undo_edit)
        self.undo_all.clicked.connect(self._clear_edits)
        self.runner.cancel_button.clicked.connect(self._cancel_edits)

    def disconnect_viewer(self) -> None:
        """Stop handling events, which a closed widget would receive until garbage collection."""
        self._cancel_edits()
        disconnect_events(self._viewer.layers.events, self)
        disconnect_events(self._viewer.layers.selection.events, self)
        for layer in self._viewer.layers:
            disconnect_events(layer.events, self)

    def _submit_clicks(self, layer: Labels, pixels: list[Pixel]) -> None:
        """Apply the checked picker to its pixels: two for Merge, and otherwise one."""
        raise NotImplementedError

    def _undo_edit(self) -> None:
        raise NotImplementedError

    def _clear_edits(self) -> None:
        raise NotImplementedError

    def _create_picker(self, text: str, tooltip: str) -> PushButton:
        picker = Picker(self._viewer, self._on_click, repeat=True, text=text, tooltip=tooltip)
        return self._add_tool(picker)

    def _add_tool(self, button: PushButton) -> PushButton:
        """Make `button` a toggle that unchecks the other tools."""
        self._tools.append(button)
        button.native.setCheckable(True)
        button.native.toggled.connect(partial(self._on_tool_toggled, button))
        return button

    def uncheck_tools(self, spared: PushButton | None = None) -> None:
        for tool in self._tools:
            if tool is not spared:
                tool.native.setChecked(False)

    def _on_tool_toggled(self, tool: PushButton, is_checked: bool) -> None:
        self._first_click = None
        self.runner.show_message("")
        if is_checked:
            self.uncheck_tools(tool)
            if isinstance(tool, Picker) and self._browser.layer is not None:
                # A click would paint on selected strokes.
                self._viewer.layers.selection.active = self._browser.layer

    def _on_click(self, position: Sequence[float]) -> None:
        if (layer := self._browser.layer) is None:
            return
        try:
            pixels = [get_grid(layer).pixel_at(position)]
        except ValueError:
            self.runner.show_message(f"The clicked position is outside the {self.noun}s.")
            return
        if self.merge.native.isChecked():
            first, self._first_click = self._first_click, None
            if first is None or first[0] is not layer:
                self._first_click = (layer, pixels[0])
                self.runner.show_message(f"Now click the {self.noun} to merge it with.")
                return
            pixels.insert(0, first[1])
        self._submit_clicks(layer, pixels)

    def _enqueue_edit(self, start_edit: Callable[[], None]) -> None:
        """Call `start_edit` once earlier edits are done. It must end with `_start_next_edit`."""
        if self.runner.job is None:
            self._queue.clear()  # A failed job may have left entries.
            start_edit()
        else:
            self._queue.append(start_edit)

    def _start_next_edit(self) -> None:
        if self._queue:
            self._queue.popleft()()

    def _cancel_edits(self) -> None:
        self._queue.clear()
        self.runner.cancel()
        self.uncheck_tools()
