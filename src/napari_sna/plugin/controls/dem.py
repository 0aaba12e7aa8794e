"""Controls for converting unwrapped phase to a DEM, and for its surface."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from magicgui.widgets import FloatSlider, PushButton
from napari.components import ViewerModel
from napari.layers import Layer

from napari_sna.layers import Source, exaggerate, view_in_3d
from napari_sna.layers.heights import DEFAULT_EXAGGERATION, DEFAULT_VERTEX_COUNT
from napari_sna.layers.output import LayerSpec, build_layer_specs
from napari_sna.layers.record import LayerRecord, get_record, get_role, is_live
from napari_sna.plugin.containers import Column, Form, Row, create_collapsible
from napari_sna.plugin.controls.options import (
    Control,
    NumberField,
    OptionsForm,
    create_check_box,
    create_combo_box,
    create_map_box,
    create_spin_box,
)
from napari_sna.plugin.controls.picker import ClickHandler, Picker
from napari_sna.plugin.controls.tie_points import TiePointField
from napari_sna.plugin.script import bind_arguments
from napari_sna.terrain.api import height
from napari_sna.terrain.tie_points import KEEP_CHOICES

_GEOMETRY_OPTIONS = {"height_of_ambiguity", "wavelength", "baseline", "slant_range", "incidence"}


class DemControls(Column):
    """The arguments of `napari_sna.height`. `on_click` receives the position of a tie point."""

    def __init__(self, viewer: ViewerModel, on_click: ClickHandler) -> None:
        self._viewer = viewer
        self.ambiguity = NumberField(
            "ambiguity",
            "The height of ambiguity: the height change in meters per cycle, negative if phase "
            "decreases uphill. A DEM requires either this or the radar geometry.",
            placeholder="meters per cycle",
        )
        self.tie_points = TiePointField()
        self.known_height = NumberField(
            "known_height", "The height of the next clicked tie point, in meters.", placeholder="0"
        )
        tooltip = "Then click the pixel of known height. It replaces its component's tie points."
        self.picker = Picker(viewer, on_click, text="Click a tie point", tooltip=tooltip)
        self.update_button = PushButton(
            text="Update DEM", tooltip="Recompute the heights without unwrapping again."
        )
        self.reference = create_map_box(
            viewer, "reference", "Approximate heights on the same grid, instead of tie points."
        )
        self.settings = OptionsForm([height], _create_options())
        tooltip = "The surface has about the square of this many vertices. 0 omits the surface."
        self.mesh_size = create_spin_box(
            "mesh", tooltip, max=4096, value=round(DEFAULT_VERTEX_COUNT**0.5)
        )
        self.exaggeration = FloatSlider(
            label="Exaggeration",
            min=0.1,
            max=20,
            value=DEFAULT_EXAGGERATION,
            tooltip="The vertical scale of the surface. 1 is true to scale if the phase layer's "
            "units are lengths.",
        )
        self.view_button = PushButton(
            text="View in 3-D",
            tooltip="Show the surface. 2-D layers are hidden until the view is 2-D again.",
        )
        self._forms = [Form([self.reference]), self.settings, Form([self.mesh_size])]
        self._surface_controls = [Form([self.exaggeration]), self.view_button]
        super().__init__([Form([self.ambiguity, self.tie_points, self.known_height])])
        self.append(create_collapsible("DEM options", "Radar geometry and more.", self._forms))
        self.extend([Row([self.picker, self.update_button]), *self._surface_controls])

        self.exaggeration.changed.connect(self._on_exaggeration_changed)
        self.view_button.clicked.connect(lambda: view_in_3d(viewer))
        viewer.layers.events.inserted.connect(self._on_layers_changed)
        viewer.layers.events.removed.connect(self._on_layers_changed)
        self._on_layers_changed()

    def get_options(self) -> dict[str, Any]:
        """Return the keywords of `height` other than tie points, or {} without a geometry."""
        options = self.settings.get_changed_values()
        if (ambiguity := self.ambiguity.parse_value()) is not None:
            options = {"height_of_ambiguity": ambiguity} | options
        return options if _GEOMETRY_OPTIONS & options.keys() else {}

    def prepare_dem(self, source: Source) -> Callable[[LayerRecord], list[LayerSpec]] | None:
        """Return a function from the unwrapped layer's record to DEM specs, given a geometry."""
        if not (options := self.get_options()):
            return None
        if points := self.tie_points.parse_points():
            options["tie_points"] = points
        aligned = {} if self.reference.value is None else {"reference": self.reference.value}
        compute_heights, call = bind_arguments(height, source, aligned, options)
        surface = {"exaggeration": self.exaggeration.value, "n_vertices": self.mesh_size.value**2}

        def compute_dem(unwrapped: LayerRecord) -> list[LayerSpec]:
            dem = compute_heights(unwrapped["result"])
            specs = build_layer_specs(dem, source, live=True, tie_points=points or None, **surface)
            for spec in specs:
                spec.record.update({"recipe": unwrapped["recipe"], "height_call": call})
            import_module("scipy.spatial.transform")  # For napari's 3-D camera, off the GUI thread.
            return specs

        return compute_dem

    def _find_surfaces(self) -> list[Layer]:
        live_layers = filter(is_live, self._viewer.layers)
        return [layer for layer in live_layers if get_role(layer) == "surface"]

    def _on_layers_changed(self) -> None:
        for control in self._surface_controls:
            control.visible = bool(self._find_surfaces())

    def _on_exaggeration_changed(self, exaggeration: float) -> None:
        for layer in self._find_surfaces():
            if get_record(layer)["exaggeration"] != exaggeration:
                exaggerate(layer, exaggeration)


def _create_options() -> list[Control]:
    numbers = {
        "wavelength": ("meters", "Of the radar. With the next three, it replaces Ambiguity."),
        "baseline": ("meters", "The perpendicular baseline. Positive if phase decreases uphill."),
        "slant_range": ("meters", "From the antenna to the scene center."),
        "incidence": ("degrees", "The angle from the vertical at the scene center."),
        "range_spacing": ("meters", "The increase in slant range per column."),
    }
    flags = {
        "single_transmitter": "One antenna transmitted and both received, which halves the phase.",
        "flat_earth": "Subtract the flat-earth phase. This also requires the range spacing.",
        "fit_ramp": "Remove the phase plane that best fits the reference or the tie points.",
        "fill_holes": "Interpolate the pixels that have no height.",
    }
    return [
        *(NumberField(name, tip, placeholder=unit) for name, (unit, tip) in numbers.items()),
        *(create_check_box(name, tooltip) for name, tooltip in flags.items()),
        create_combo_box(
            "keep",
            KEEP_CHOICES,
            "Which pixels get a height: components with a tie point, if any has one; all "
            "components, with estimated cycle offsets; or also unreliable pixels.",
        ),
    ]
