"""A plot of energy and region count by level.

It uses QPainter, because importing a plotting library would block the viewer as the widget opens.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QLineF, QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from napari_sna.layers import Levels

# Mid tones, which are legible in both of napari's themes. The curves are energy and region count.
_CURVE_COLORS = (QColor("#e08a1e"), QColor("#3d9be0"))
_FRAME_COLOR = QColor("#868e93")
_HEIGHT_IN_LINES = 10
_PADDING = 5


class LevelPlot(QWidget):
    """A solid line marks the displayed level, and a dotted line the level of the result."""

    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(_HEIGHT_IN_LINES * self.fontMetrics().height())
        self.setToolTip("Energy and regions by level, finest first. The dotted line is the result.")
        self.show_level(None)

    def show_level(self, levels: Levels | None, level: int = 0, *, corrected: bool = False) -> None:
        self._levels, self._level = levels, level
        self._energy_name = "Unedited energy" if corrected else "Energy"
        self.update()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        if (levels := self._levels) is None:
            return
        energies, counts = levels.energies, levels.n_regions
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            title = f"{self._energy_name} {energies[self._level]:.5g} (lowest {energies.min():.5g})"
            self._paint_panel(painter, 0, title, energies, levels.level)
            title = f"Regions {counts[0]:,} to {counts[-1]:,} (log scale)"
            self._paint_panel(painter, 1, title, np.log(counts.clip(1)), levels.level)

    def _paint_panel(
        self, painter: QPainter, row: int, title: str, values: NDArray[Any], result_level: int
    ) -> None:
        panel = QRectF(0, row * self.height() / 2, self.width(), self.height() / 2)
        frame = panel.adjusted(0.5, self.fontMetrics().height() + 2.5, -0.5, -2.5)
        area = frame.adjusted(_PADDING, _PADDING, -_PADDING, -_PADDING)
        ys = np.interp(values, (values.min(), values.max()), (area.bottom(), area.top()))
        xs = np.linspace(area.left(), area.right(), len(values))
        painter.setPen(_FRAME_COLOR)
        painter.drawRect(frame)
        markers = [(result_level, Qt.PenStyle.DotLine), (self._level, Qt.PenStyle.SolidLine)]
        for level, style in markers:
            painter.setPen(QPen(_FRAME_COLOR, 1.5, style))
            painter.drawLine(QLineF(xs[level], frame.top(), xs[level], frame.bottom()))
        curve = QPolygonF([QPointF(x, y) for x, y in np.column_stack([xs, ys])])
        painter.setPen(QPen(_CURVE_COLORS[row], 1.5))
        painter.drawText(panel, Qt.AlignmentFlag.AlignLeft, title)
        painter.drawPolyline(curve)
        painter.setPen(QPen(_CURVE_COLORS[row], 4, cap=Qt.PenCapStyle.RoundCap))
        painter.drawPoints(curve)
