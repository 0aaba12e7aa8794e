"""The count, the filters, the split/merge slider and the export buttons of an objects layer."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from magicgui.widgets import CheckBox, FloatSlider, Label, PushButton, Slider
from napari.components import ViewerModel
from napari.layers import Labels, Layer

from napari_sna._utils.units import get_micrometers
from napari_sna.layers.objects.channels import describe_source
from napari_sna.layers.objects.display import filter_objects, get_object_levels, is_objects_layer
from napari_sna.layers.objects.levels import Filters
from napari_sna.layers.objects.measuring import prepare_export
from napari_sna.layers.record import get_record
from napari_sna.layers.strokes import find_input, get_grid
from napari_sna.measurements.regions import Table
from napari_sna.objects.api import DEFAULT_MIN_SCORE
from napari_sna.plugin.containers import Form, Row
from napari_sna.plugin.controls.dialogs import ask_save_path
from napari_sna.plugin.controls.levels import LevelBrowser

DEFAULT_FILTERS = Filters(min_size=None, min_score=DEFAULT_MIN_SCORE)
_TABLE_TYPES = {"Table": ".csv"}
_OUTLINE_TYPES = {"GeoJSON for QuPath": ".geojson", "ImageJ ROI set": ".zip"}


class ObjectBrowser(LevelBrowser):
    """Controls the objects layer that was last computed or selected.

    `filters` are those of that layer, and apply to the next run.
    """

    def __init__(self, viewer: ViewerModel) -> None:
        self.filters = DEFAULT_FILTERS
        super().__init__(viewer)

    @staticmethod
    def accepts_layer(layer: Layer) -> bool:
        return is_objects_layer(layer)

    def set_filters(self, filters: Filters) -> None:
        self.filters = filters
        if self.layer is not None:
            filter_objects(self.layer, **asdict(filters))
            self._attach_layer(self.layer)

    def _add_controls(self) -> None:
        self.slider.label = "Split / merge"
        self.slider.tooltip = "Left splits objects, and right merges those that touch."
        self.details = Label(tooltip="The diameter that the model assumed. Set it under Options.")
        self.min_size = Slider(label="Minimum size", tooltip="Hide objects of fewer pixels.")
        self.min_score = FloatSlider(
            label="Minimum score",
            max=1,
            step=0.01,
            tooltip="Hide objects whose mean foreground probability is lower.",
        )
        self.exclude_border = CheckBox(
            text="Exclude border", tooltip="Hide objects that touch the border of the image."
        )
        self.table_button = PushButton(
            text="Export table…", tooltip="Write the measurements in every channel as CSV."
        )
        self.outlines_button = PushButton(
            text="Export outlines…", tooltip="Write GeoJSON for QuPath, or ROIs for ImageJ."
        )
        form = Form([self.slider, self.min_size, self.min_score, self.exclude_border])
        buttons = Row([self.table_button, self.outlines_button])
        self.extend([self.summary, self.details, form, buttons, self.runner])
        for name in asdict(self.filters):
            getattr(self, name).changed.connect(partial(self._on_filter_changed, name))
        self.table_button.clicked.connect(self._export_table)
        self.outlines_button.clicked.connect(self._export_outlines)

    def _attach_layer(self, layer: Labels | None) -> None:
        super()._attach_layer(layer)
        if layer is None:
            return
        levels = get_object_levels(layer)
        self.filters, min_size = levels.filters, levels.get_min_size(0)
        sizes = levels.select_objects(0, levels.level)[0].sizes
        for name, value in (asdict(levels.filters) | {"min_size": min_size}).items():
            with (control := getattr(self, name)).changed.blocked():
                if control is self.min_size:
                    control.max = min(max(value, int(np.percentile(sizes, 90)), 10), 2**31 - 1)
                control.value = value
        for control in (self.slider, self.min_size, self.min_score):
            control.visible = not levels.is_seeded
        diameter = float(np.median([frame.objects.diameter for frame in levels.object_frames]))
        grid = describe_source(get_grid(layer))
        pixel_size = (get_micrometers(grid.unit) or 0) * (grid.spacing or [0])[-1]
        note = f" ({diameter * pixel_size:.3g} µm)" if pixel_size else ""
        self.details.value = f"Diameter: {diameter:.1f} pixels{note}"

    def _describe_level(self, layer: Labels) -> None:
        levels, level = get_object_levels(layer), get_record(layer)["level"]
        count, hidden = levels.count_objects(level)
        text = f"<b>{count:,} object{'' if count == 1 else 's'}</b>"
        if len(levels.frames) > 1:
            text += f" in {len(levels.frames)} frames"
        notes = [f"{hidden:,} filtered out"] if hidden else []
        if step := level - levels.level:
            notes.append(f"{'merged' if step > 0 else 'split'} by {abs(step)}")
        self.summary.value = ", ".join([text, *notes])

    def _on_filter_changed(self, name: str, value: Any) -> None:
        value = round(value, 2) if isinstance(value, float) else value
        self.filters = replace(self.filters, **{name: value})
        if self.layer is not None:
            filter_objects(self.layer, **{name: value})
            self._on_level_changed(self.layer)

    def _export_table(self) -> None:
        self._export_layer("Export table", _TABLE_TYPES)

    def _export_outlines(self) -> None:
        self._export_layer("Export outlines", _OUTLINE_TYPES)

    def _export_layer(self, title: str, file_types: dict[str, str]) -> None:
        layer, layers = self.layer, self._viewer.layers
        if layer is not None and (path := ask_save_path(self, title, layer.name, file_types)):
            has_image = find_input(layers, get_record(layer)) is not None
            step = prepare_export(layers, layer, path, overwrite=True)
            self.runner.start([step], partial(self._show_export, path, has_image))

    def _show_export(self, path: Path, has_image: bool, table: Table) -> None:
        note = "" if has_image else " It has no intensities, since the image is not open."
        self.runner.show_message(f"Wrote {len(table['label']):,} objects to {path.name}.{note}")
