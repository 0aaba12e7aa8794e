"""The "Distance map" widget."""

import inspect
import math
from collections.abc import Iterator, Sequence
from typing import Any

from magicgui.widgets import CheckBox, PushButton
from napari.components import ViewerModel
from napari.layers import Layer

from napari_sna._utils.validation import validate_choice
from napari_sna.color.distance_maps import REDUCTIONS, distance_map
from napari_sna.color.distances import KINDS, SCALE_FREE
from napari_sna.comparison import distance_maps
from napari_sna.io.settings import Settings
from napari_sna.layers import Source
from napari_sna.layers.output import LayerSpec
from napari_sna.layers.record import find_outputs, get_record, get_role, is_live
from napari_sna.plugin.containers import Form
from napari_sna.plugin.controls import imaging, options
from napari_sna.plugin.controls.picker import Picker
from napari_sna.plugin.widgets.base import FunctionWidget

_TARGETS = _NEIGHBORS, _COLOR, _REGION = "neighbours", "a colour", "a painted region"
_DEFAULT_KINDS = ("sqeuclidean", "same-class")
_DEFAULT_KIND = inspect.signature(distance_map).parameters["kind"].default
_TOOLTIPS = {
    "sqeuclidean": "The squared Euclidean distance.",
    "lab": "The perceptual difference, in CIELAB.",
    "mahalanobis": "The squared distance, in units of the noise.",
    "angle": "The angle between colors. It ignores shading, but is noisy in dark areas.",
    "same-class": "A test of whether two pixels are shades of one color, given the noise.",
    "same-class-exact": "The same test, without its quadratic approximation.",
    "common-mean": "The deviation of two pixels from the direction of their mean, given the noise.",
}


class DistanceWidget(FunctionWidget):
    """Runs `napari_sna.distance_map` on an Image layer, for one or more kinds of distance."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        viewer = napari_viewer
        button = PushButton(text="Map", tooltip="Create a layer for each checked distance.")
        mask = options.create_map_box(viewer, "mask", "Measure only where this layer is not 0.")
        settings = options.OptionsForm([distance_map], _create_options())
        super().__init__(viewer, [distance_maps], button, settings, [mask])
        self.target = options.create_combo_box(
            "target", _TARGETS, "What each pixel is compared with.", label="Distance to"
        )
        self.color = options.NumberField(
            "color", "One value per channel.", label="Colour", placeholder="200 40 30"
        )
        self.region = options.create_map_box(
            viewer, "region", "The pixels where this layer is not 0 define the reference color."
        )
        self.companions.add_boxes(self.region)
        tooltip = "Then click a pixel to map the distance to its color."
        self.picker = Picker(viewer, self._on_click, text="Click a colour", tooltip=tooltip)
        self.kinds = Form(
            CheckBox(name=kind, text=kind, value=kind in _DEFAULT_KINDS, tooltip=_TOOLTIPS[kind])
            for kind in KINDS
        )
        self.highlights = imaging.create_highlights_box()
        self.side_by_side = CheckBox(
            text="Side by side",
            value=True,
            tooltip="Show multiple maps in napari's grid, with one cell per visible layer.",
        )
        sections = [Form([self.target, self.color, self.region]), self.picker, self.kinds]
        self.insert_controls([*sections, Form([self.highlights, self.side_by_side])])
        self.target.changed.connect(self._on_target_changed)
        self.side_by_side.changed.connect(self._set_grid_enabled)
        for box in (self.image, self.source_controls.channel_axis):
            box.changed.connect(self._on_channels_changed)
        self._on_target_changed()
        self._on_channels_changed()

    def build_arguments(self, source: Source) -> dict[str, Any]:
        arguments = self._get_visible_options() | imaging.get_channel_arguments(source)
        if source.frame_axis is not None:
            arguments["frame_axis"] = source.frame_axis
        return arguments

    def get_settings(self) -> Settings:
        values = self._get_visible_options() | self.settings.get_changed_values()
        if len(kinds := values.pop("kinds")) > 1 or self.target.value == _REGION:
            raise ValueError("A settings file holds one distance, to neighbors or to a color.")
        return Settings(distance_map.__name__, {"kind": kinds[0]} | values)

    def apply_settings(self, settings: Settings) -> set[str]:
        values = settings.options
        kind = validate_choice("kind", values.get("kind", _DEFAULT_KIND), KINDS)
        for box in self.kinds:
            box.value = box.name == kind
        options.set_control_value(self.highlights, values.get("ignore_highlights", False))
        has_color = isinstance(reference := values.get("reference"), list | float | int)
        self.target.value = _COLOR if has_color else _NEIGHBORS
        self.color.set_parsed_value(reference if has_color else None)
        names = {"kind", "ignore_highlights", *["reference"] * has_color}
        return super().apply_settings(settings) | names

    def list_settings_functions(self) -> list[str]:
        return [distance_map.__name__]

    def _get_visible_options(self) -> dict[str, Any]:
        self._on_channels_changed()
        kinds = [box.name for box in self.kinds if box.value and box.enabled]
        if not kinds:
            raise ValueError("Select at least one distance.")
        arguments: dict[str, Any] = {"kinds": kinds}
        if self.highlights.value and self.highlights.enabled:
            arguments["ignore_highlights"] = True
        if self.target.value == _COLOR:
            arguments["reference"] = self.color.parse_value()
            if arguments["reference"] is None:
                raise ValueError("Enter a color, or click one in the image.")
        return arguments

    def get_aligned_layers(self) -> dict[str, Layer]:
        if self.target.value != _REGION:
            return super().get_aligned_layers()
        if self.region.value is None:
            raise ValueError("Add a Labels layer, paint a region on it, and select it as Region.")
        return super().get_aligned_layers() | {"reference": self.region.value}

    def show_result(self, source: Source, specs: list[LayerSpec]) -> Iterator[None]:
        # Remove stale maps, which may have been computed for another reference.
        roles = {spec.role for spec in specs}
        for layer in find_outputs(self._viewer.layers, source.layer):
            if _is_live_map(layer) and get_role(layer) not in roles:
                self._viewer.layers.remove(layer)
                yield
        yield from super().show_result(source, specs)
        if len(specs) > 1 and self.side_by_side.value:
            self._set_grid_enabled(True)

    def _set_grid_enabled(self, enabled: bool) -> None:
        if self._viewer.canvas.grid.enabled != enabled:
            self._viewer.canvas.grid.enabled = enabled
            self._viewer.fit_to_view()
        for layer in filter(_is_live_map, self._viewer.layers):
            layer.name_overlay.visible = enabled

    def _on_click(self, position: Sequence[float]) -> None:
        with self.runner.report_input_errors():
            color = self.get_source().color_at(position)
            if not all(map(math.isfinite, color)):
                raise ValueError("That pixel has no data. Click another.")
            self.target.value, self.color.value = _COLOR, " ".join(f"{c:.9g}" for c in color)
            self.run()

    def _on_target_changed(self) -> None:
        target = self.target.value
        self.color.visible, self.region.visible = target == _COLOR, target == _REGION
        self.settings.set_excluded(() if target == _NEIGHBORS else ("reduce", "connectivity"))

    def _on_channels_changed(self) -> None:
        """Disable the options that require a color direction if the input is grayscale."""
        source = self.source_controls.try_get_source()
        for box in (self.highlights, *(self.kinds[kind] for kind in SCALE_FREE)):
            box.enabled = source is None or source.channel_axis is not None

    def _on_close(self) -> None:
        super()._on_close()
        self.picker.native.setChecked(False)


def _is_live_map(layer: Layer) -> bool:
    return is_live(layer) and "kind" in get_record(layer)


def _create_options() -> list[options.Control]:
    return [
        options.create_combo_box("reduce", REDUCTIONS, "The reduction over a pixel's neighbors."),
        options.create_connectivity_box(),
        *imaging.create_imaging_controls(),
        options.create_threads_field(),
    ]
