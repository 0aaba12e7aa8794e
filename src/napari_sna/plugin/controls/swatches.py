"""The list of class prototypes."""

import numpy as np
from napari.layers import Labels
from qtpy.QtCore import QSize
from qtpy.QtGui import QColor, QIcon, QPainter, QPixmap
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from napari_sna.layers.record import get_record
from napari_sna.visualization.color import compute_class_colors

_MAX_SWATCHES = 64
_ICON_SIZE = QSize(56, 20)
_LABEL_WIDTH = 10
_MAX_VISIBLE_ROWS = 9
_MAX_TOOLTIP_CHANNELS = 8


class Swatches(QListWidget):
    """One row per class, with its label color, prototype color and fraction of the pixels."""

    def __init__(self) -> None:
        super().__init__()
        self.layer: Labels | None = None
        self._labels: list[int] = []
        self.setIconSize(_ICON_SIZE)
        self.setToolTip("The prototypes. Click one to show only its class, and again to show all.")
        self.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.itemClicked.connect(self._toggle_class)
        self.hide()

    def show_classes(self, layer: Labels | None) -> None:
        """List the largest `_MAX_SWATCHES` classes of `layer`."""
        self.layer = layer
        self.clear()
        if layer is not None:
            self._add_items(layer)
        self.setVisible(self.count() > 0)

    def _add_items(self, layer: Labels) -> None:
        classes = get_record(layer)["result"]
        rows = np.sort(np.argsort(-classes.sizes, kind="stable")[:_MAX_SWATCHES])
        self._labels, colors = classes.ids[rows].tolist(), compute_class_colors(classes)
        for row, label in zip(rows, self._labels, strict=True):
            icon = QPixmap(_ICON_SIZE)
            icon.fill(QColor(*colors[row].tolist()))
            label_color = QColor.fromRgbF(*map(float, layer.colormap.map(np.uint32(label))))
            with QPainter(icon) as painter:
                painter.fillRect(0, 0, _LABEL_WIDTH, _ICON_SIZE.height(), label_color)
            fraction = classes.sizes[row] / classes.labels.size
            item = QListWidgetItem(QIcon(icon), f"{label}: {fraction:.1%}")
            values = [f"{value:.4g}" for value in classes.prototypes[row]]
            ellipsis = " …" * (len(values) > _MAX_TOOLTIP_CHANNELS)
            item.setToolTip(f"Prototype: {' '.join(values[:_MAX_TOOLTIP_CHANNELS])}{ellipsis}")
            self.addItem(item)
        if len(classes) > len(rows):
            self.addItem(f"and {len(classes) - len(rows):,} smaller")
        self.setFixedHeight(self.sizeHintForRow(0) * min(self.count(), _MAX_VISIBLE_ROWS) + 8)

    def _toggle_class(self, item: QListWidgetItem) -> None:
        layer, row = self.layer, self.row(item)
        if layer is not None and row < len(self._labels):
            was_isolated = layer.show_selected_label and layer.selected_label == self._labels[row]
            layer.selected_label, layer.show_selected_label = self._labels[row], not was_isolated
