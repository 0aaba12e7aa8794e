import numpy as np
import pytest
from napari.components import ViewerModel

from napari_sna.plugin.controls.options import LayerComboBox
from napari_sna.plugin.widgets.classes import ClassesWidget
from napari_sna.plugin.widgets.distances import DistanceWidget
from napari_sna.plugin.widgets.segment import SegmentWidget
from napari_sna.plugin.widgets.unwrap import UnwrapWidget


@pytest.mark.parametrize(
    ("widget_type", "box_count"),
    [(SegmentWidget, 4), (DistanceWidget, 2), (ClassesWidget, 2), (UnwrapWidget, 4)],
)
def test_layer_selections_belong_to_one_input(qtbot, monkeypatch, widget_type, box_count):
    boxes, initialize = [], LayerComboBox.__init__

    def record_box(box, *arguments, **keywords):
        initialize(box, *arguments, **keywords)
        boxes.append(box)

    monkeypatch.setattr(LayerComboBox, "__init__", record_box)
    viewer = ViewerModel()
    first, second = (viewer.add_image(np.zeros((8, 9))) for _ in range(2))
    companion = viewer.add_labels(np.ones((8, 9), int), name="map")
    widget = widget_type(viewer)
    qtbot.addWidget(widget.native)
    boxes = [box for box in boxes if box is not widget.image]
    assert len(boxes) == box_count

    widget.image.value = first
    for box in boxes:
        box.value = companion
    first.name = "renamed"
    viewer.layers.move(0, 2)
    assert all(box.value is companion for box in boxes)
    widget.image.value = second
    assert all(box.value is None for box in boxes)
    assert "Mask is empty" in widget.runner.message.value
    widget.image.value = first
    assert all(box.value is companion for box in boxes)
    viewer.layers.remove(first)
    assert all(box.value is None for box in boxes)
    for box in boxes:
        box.value = companion
    viewer.add_labels(np.ones((8, 9), int))
    viewer.layers.remove(companion)
    assert all(box.value is None for box in boxes)
