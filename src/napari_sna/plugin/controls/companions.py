"""Selectors of layers that belong to one input, such as its mask."""

from collections.abc import Callable, Hashable

from napari_sna.plugin.controls.options import LayerComboBox


class Companions:
    """Keeps a separate selection for each layer of `image`, so that none applies to another."""

    def __init__(self, image: LayerComboBox, show_message: Callable[[str], None]) -> None:
        self._image, self._show_message = image, show_message
        self._boxes: list[LayerComboBox] = []
        self._image_id = _get_selected_id(image)
        self._selections: dict[Hashable, list[Hashable]] = {}  # Layer IDs, by that of the input.
        image.changed.connect(self._on_image_changed)

    def add_boxes(self, *boxes: LayerComboBox) -> None:
        self._boxes += boxes

    def _on_image_changed(self) -> None:
        if (image_id := _get_selected_id(self._image)) == self._image_id:
            return
        self._selections[self._image_id] = list(map(_get_selected_id, self._boxes))
        self._image_id, changes = image_id, []
        selection = self._selections.get(image_id, [None] * len(self._boxes))
        for box, layer_id in zip(self._boxes, selection, strict=True):
            layer = next((x for x in box.choices if x and x.unique_id == layer_id), None)
            if _get_selected_id(box) != (layer and layer.unique_id):
                box.value = layer
                changes.append(f"{box.label} is {'empty' if layer is None else repr(layer.name)}")
        if changes:  # The boxes may be in a collapsed section.
            self._show_message(f"For this input, {' and '.join(changes)}.")


def _get_selected_id(box: LayerComboBox) -> Hashable:
    return None if box.value is None else box.value.unique_id
