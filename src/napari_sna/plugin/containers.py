"""Containers without margins."""

from collections.abc import Iterable
from typing import Any

from magicgui.widgets import Container, Widget
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import QComboBox
from superqt import QCollapsible


class Column(Container[Any]):
    def __init__(self, children: Iterable[Widget] = (), **keywords: Any) -> None:
        keywords.setdefault("labels", False)
        super().__init__(**keywords)
        self.extend(children)
        self.margins = (0, 0, 0, 0)


class Row(Column):
    def __init__(self, children: Iterable[Widget], **keywords: Any) -> None:
        super().__init__(children, layout="horizontal", **keywords)


class Form(Column):
    """A column of controls with labels of equal width."""

    def __init__(self, controls: Iterable[Widget]) -> None:
        super().__init__(controls, labels=True)
        self.native.setStyleSheet("QLabel { min-width: 6.8em; }")
        # A long item, such as a layer's name, must not widen the dock.
        for box in self.native.findChildren(QComboBox):
            box.setSizeAdjustPolicy(box.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)


def create_collapsible(title: str, tooltip: str, forms: Iterable[Column]) -> Column:
    """Return a section with `forms` that is initially collapsed."""
    # The arrow is part of the text, since an icon would stay black in napari's dark theme.
    section = QCollapsible(f"▶ {title}", expandedIcon=QIcon(), collapsedIcon=QIcon())
    section.toggled.connect(lambda is_open: section.setText(f"{'▼' if is_open else '▶'} {title}"))
    section.toggleButton().setToolTip(tooltip)
    if layout := section.layout():
        layout.setContentsMargins(0, 0, 0, 0)
    for form in forms:
        section.addWidget(form.native)
    wrapper = Column()
    wrapper.native.layout().addWidget(section)
    return wrapper
