"""Mouse input for a widget with correction controls."""

import numpy as np
from numpy.testing import assert_array_equal
from qtpy.QtCore import QEvent, QPoint, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtWidgets import QApplication

LEFT = Qt.MouseButton.LeftButton


class WidgetDriver:
    """Operates the Segment or Objects widget with mouse events."""

    def __init__(self, viewer, widget, qtbot):
        self.viewer, self.widget, self.qtbot = viewer, widget, qtbot
        self.corrections = self.widget.corrections
        self.canvas = viewer.__wrapped__.window._qt_viewer.canvas.native
        viewer.show()

    @property
    def regions(self):
        return self.widget.levels.layer

    @property
    def labels(self):
        return np.asarray(self.regions.data)

    @property
    def message(self):
        return self.corrections.runner.message.value

    def wait_until_idle(self):
        runners = (self.widget.runner, self.corrections.runner)
        self.qtbot.waitUntil(lambda: all(runner.job is None for runner in runners), timeout=30_000)

    def click_button(self, button):
        self.qtbot.mouseClick(button.native, LEFT)
        self.wait_until_idle()

    def to_screen_point(self, pixel):
        camera = self.viewer.scene.camera
        world = self.regions.data_to_world((0,) * (self.regions.ndim - 2) + pixel)
        y, x = (np.array(world[-2:]) - camera.center[-2:]) * camera.zoom
        return QPoint(round(self.canvas.width() / 2 + x), round(self.canvas.height() / 2 + y))

    def click_pixels(self, *pixels):
        for pixel in pixels:
            self.qtbot.mouseClick(self.canvas, LEFT, pos=self.to_screen_point(pixel))
        self.wait_until_idle()

    def drag_mouse(self, start, end):
        self.qtbot.mousePress(self.canvas, LEFT, pos=self.to_screen_point(start))
        end_point = QPointF(self.to_screen_point(end))
        modifiers = Qt.KeyboardModifier.NoModifier
        move = QMouseEvent(
            QEvent.Type.MouseMove, end_point, end_point, Qt.MouseButton.NoButton, LEFT, modifiers
        )
        self.qtbot.wait(50)  # napari throttles mouse move events.
        QApplication.sendEvent(self.canvas, move)
        self.qtbot.wait(50)
        self.qtbot.mouseRelease(self.canvas, LEFT, pos=self.to_screen_point(end))
        self.qtbot.wait(10)  # A stroke is submitted from the event loop.
        self.wait_until_idle()

    def run_segment(self, image=None, **settings):
        if image is not None:
            self.viewer.add_image(image, name="a", **settings)
        self.click_button(self.widget.run_button)
        self.qtbot.wait(100)

    def assert_script_reproduces(self):
        self.click_button(self.widget.copy_button)
        expected, extent = self.labels, self.regions.extent.world
        exec(QApplication.clipboard().text(), {})
        copy = self.viewer.layers.pop()
        assert copy.unique_id != self.regions.unique_id
        assert_array_equal(copy.data, expected)
        assert_array_equal(copy.extent.world, extent)
