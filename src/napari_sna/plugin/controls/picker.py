"""A toggle button that captures clicks on the canvas."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from magicgui.widgets import PushButton
from napari.components import ViewerModel

ClickHandler = Callable[[Sequence[float]], None]

_MAX_CLICK_DISTANCE = 4  # In screen pixels. A longer movement is a drag, which pans the view.


class Picker(PushButton):
    """While checked, it passes the world position of a canvas click to `on_click`.

    It unchecks itself after one click, unless `repeat` is true.
    """

    def __init__(
        self, viewer: ViewerModel, on_click: ClickHandler, *, repeat: bool = False, **keywords: Any
    ) -> None:
        super().__init__(**keywords)
        self._viewer, self._on_click, self._repeat = viewer, on_click, repeat
        self.native.setCheckable(True)
        self.native.toggled.connect(self._on_toggled)

    def _on_toggled(self, is_checked: bool) -> None:
        if is_checked:
            self._viewer.dims.ndisplay = 2  # In 3-D a click defines a ray, not a point.
            self._viewer.mouse_drag_callbacks.append(self._on_mouse_press)
        else:
            self._viewer.mouse_drag_callbacks.remove(self._on_mouse_press)

    def _on_mouse_press(self, _: ViewerModel, event: Any) -> Iterator[None]:
        start, position = tuple(event.pos), tuple(event.position)
        yield
        while event.type == "mouse_move":
            yield
        if math.dist(start, event.pos) <= _MAX_CLICK_DISTANCE and self._viewer.dims.ndisplay == 2:
            self.native.setChecked(self._repeat)
            self._on_click(position)
