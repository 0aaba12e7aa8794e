"""The level slider, its plot, and the buttons that copy levels to new layers."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from magicgui.widgets import Label, PushButton, Slider
from napari.components import ViewerModel
from napari.layers import Labels, Layer
from qtpy.QtWidgets import QSizePolicy

from napari_sna._utils.progress import Progress
from napari_sna.layers import keep, show_level
from napari_sna.layers.features import MAX_MEASURED_REGIONS
from napari_sna.layers.objects.display import is_objects_layer
from napari_sna.layers.record import LayerRecord, get_record, is_live
from napari_sna.layers.strokes import has_edits
from napari_sna.plugin.containers import Column, Row
from napari_sna.plugin.controls.features import FeatureUpdater, measure_level
from napari_sna.plugin.controls.plot import LevelPlot
from napari_sna.plugin.runner import Runner


class LevelBrowser(Column):
    """Controls the level of the live Labels layer that was last computed or selected."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self.layer: Labels | None = None
        self.slider = Slider(readout=False, tooltip="The hierarchy level, from finest to coarsest.")
        self.summary = Label(tooltip="The displayed level. The layer's features describe it.")
        self.runner = Runner()
        super().__init__()
        self._add_controls()
        # The text must not determine the width of the dock.
        self.summary.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._features = FeatureUpdater(viewer, self.native)

        self.slider.changed.connect(self._on_slider_changed)
        viewer.layers.selection.events.active.connect(self._on_selection_changed)
        viewer.layers.events.removed.connect(self._on_layer_removed)
        self._attach_topmost_layer()

    @staticmethod
    def accepts_layer(layer: Layer) -> bool:
        raise NotImplementedError

    def try_attach(self, layer: Layer | None) -> None:
        """Attach the controls to `layer` if they apply to it."""
        if layer is not None and self.accepts_layer(layer):
            self._attach_layer(layer)

    def _add_controls(self) -> None:
        """Lay out `summary`, `slider`, `runner` and any other controls."""
        raise NotImplementedError

    def _describe_level(self, layer: Labels) -> None:
        """Update `summary` and any other controls that depend on the displayed labels."""
        raise NotImplementedError

    def _attach_layer(self, layer: Labels | None) -> None:
        self.layer = layer
        self.visible = layer is not None
        if layer is None:
            return
        record = get_record(layer)
        with self.slider.changed.blocked():
            self.slider.max = len(record["levels"]) - 1
            self.slider.value = record["level"]
        self._on_level_changed(layer)

    def _attach_topmost_layer(self) -> None:
        layers = reversed(list(self._viewer.layers))
        self._attach_layer(next(filter(self.accepts_layer, layers), None))

    def _on_selection_changed(self) -> None:
        self.try_attach(self._viewer.layers.selection.active)

    def _on_layer_removed(self) -> None:
        if self.layer is not None and self.layer not in self._viewer.layers:
            self._attach_topmost_layer()

    def _on_slider_changed(self, level: int) -> None:
        if self.layer is not None:
            show_level(self.layer, level, measure=False)
            if not self.layer.visible:  # napari redraws on every assignment.
                self.layer.visible = True
            self._on_level_changed(self.layer)

    def _on_level_changed(self, layer: Labels) -> None:
        self._describe_level(layer)
        self._features.request_update(layer)


class RegionBrowser(LevelBrowser):
    """Adds a plot of the levels, and buttons that copy them."""

    @staticmethod
    def accepts_layer(layer: Layer) -> bool:
        return is_live(layer) and "levels" in get_record(layer) and not is_objects_layer(layer)

    def _add_controls(self) -> None:
        self.summary.tooltip = (
            f"{self.summary.tooltip} Above {MAX_MEASURED_REGIONS:,} regions, keep the level to "
            "compute them."
        )
        self.keep_one = PushButton(
            text="Keep this level", tooltip="Copy this level to an editable layer."
        )
        self.keep_all = PushButton(
            text="Keep every level", tooltip="Copy each level to a separate hidden layer."
        )
        self.extend([self.summary, self.slider, Row([self.keep_one, self.keep_all]), self.runner])
        self.plot = LevelPlot()
        self.native.layout().insertWidget(2, self.plot)
        self.keep_one.clicked.connect(self._keep_current_level)
        self.keep_all.clicked.connect(self._keep_all_levels)

    def _attach_layer(self, layer: Labels | None) -> None:
        super()._attach_layer(layer)
        if layer is None:
            self.plot.show_level(None)

    def _describe_level(self, layer: Labels) -> None:
        record = get_record(layer)
        levels, level = record["levels"], record["level"]
        count = levels.n_regions[level]
        # A second line of text would move the slider during a drag.
        note = " (unmeasured)" if count > MAX_MEASURED_REGIONS else ""
        self.summary.value = f"Level {level}: {count:,} region{'' if count == 1 else 's'}{note}"
        self.plot.show_level(levels, level, corrected=has_edits(record))

    def _keep_current_level(self) -> None:
        self._keep_levels([self.slider.value], visible=True)

    def _keep_all_levels(self) -> None:
        self._keep_levels(list(range(int(self.slider.max) + 1)), visible=False)

    def _keep_levels(self, indices: list[int], *, visible: bool) -> None:
        if (layer := self.layer) is None:
            return
        layers, levels = self._viewer.layers, get_record(layer)["levels"]

        def show_copy(copy: Labels) -> Iterator[None]:
            if layer in layers:  # The copy must not cover the live layer.
                layers.move(len(layers) - 1, layers.index(layer))
            yield
            copy.visible = True

        def add_copy(measurement: tuple[int, Any]) -> Iterator[None] | None:
            level, table = measurement
            if get_record(layer)["levels"] is not levels:
                raise ValueError("The result was replaced before every level was copied.")
            copy = keep(self._viewer, layer, level, features=table, visible=False)
            return show_copy(copy) if visible else None

        steps = [partial(_measure_level, get_record(layer), index) for index in indices]
        self.runner.start(steps, add_copy)


def _measure_level(record: LayerRecord, level: int, progress: Progress) -> tuple[int, Any]:
    return level, measure_level(record | {"level": level}, progress)
