"""The "Unwrap and DEM" widget."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from magicgui.widgets import PushButton
from napari.components import ViewerModel
from napari.layers import Image, Layer

from napari_sna.io.settings import Settings
from napari_sna.layers import Source
from napari_sna.layers.output import LayerSpec
from napari_sna.layers.rasters import infer_quantity
from napari_sna.layers.record import LayerRecord, find_live_outputs, get_record, is_live
from napari_sna.plugin.controls import options
from napari_sna.plugin.controls.dem import DemControls
from napari_sna.plugin.controls.file_open import RasterOpener
from napari_sna.plugin.runner import Step
from napari_sna.plugin.script import format_layers_add
from napari_sna.plugin.widgets.base import LevelWidget
from napari_sna.unwrapping.api import unwrap
from napari_sna.unwrapping.options import COSTS, METHODS

_NO_GEOMETRY = "For a DEM, enter the height of ambiguity, or the geometry under DEM options."


class UnwrapWidget(LevelWidget):
    """Runs `napari_sna.unwrap` on an Image layer, and `napari_sna.height` on its result."""

    image_label = "Phase"
    has_channels = False
    opener_type = RasterOpener

    def __init__(self, napari_viewer: ViewerModel) -> None:
        viewer = napari_viewer
        button = PushButton(text="Unwrap", tooltip="Unwrap the phase, and compute its DEM.")
        self.coherence = options.create_map_box(
            viewer, "corr", "From 0 to 1. By default it is estimated from the phase.", "Coherence"
        )
        aligned = [
            options.create_map_box(viewer, "mask", "Unwrap only where this layer is not 0."),
            options.create_map_box(viewer, "weights", "A reliability, such as an MRI magnitude."),
        ]
        settings = options.OptionsForm([unwrap], _create_options())
        super().__init__(viewer, [unwrap], button, settings, aligned, [self.coherence])
        self.dem = DemControls(viewer, self._add_tie_point)
        self.column.insert(self.column.index(self.levels), self.dem)
        self.companions.add_boxes(self.dem.reference)
        self.dem.update_button.clicked.connect(self.update_dem)

        self._image_id: object = None
        self.image.changed.connect(self._on_image_changed)
        phases = [layer for layer in self.image.choices if _get_quantity(layer) == "phase"]
        if phases and self.image.value not in phases:
            self.image.value = phases[-1]
        self._on_image_changed()

    @staticmethod
    def is_valid_input(layer: Layer) -> bool:
        return isinstance(layer, Image) and options.is_static_map(layer)

    def should_select(self, layer: Layer, current: Layer) -> bool:
        is_same_scene = _get_quantity(current) == "phase" and current.data.shape == layer.data.shape
        return _get_quantity(layer) == "phase" and not is_same_scene

    def build_arguments(self, source: Source) -> dict[str, Any]:
        return {} if source.frame_axis is None else {"frame_axis": source.frame_axis}

    def get_settings(self) -> Settings:
        values, dem_values = self.settings.get_changed_values(), self.dem.get_options()
        return Settings("height" if dem_values else "unwrap", values | dem_values)

    def apply_settings(self, settings: Settings) -> set[str]:
        values = {name: x for name, x in settings.options.items() if not isinstance(x, Path)}
        self.dem.ambiguity.set_parsed_value(values.get("height_of_ambiguity"))
        names = self.settings.set_values(values) | self.dem.settings.set_values(values)
        return (names | {"height_of_ambiguity"}) & values.keys()

    def list_settings_functions(self) -> list[str]:
        return ["unwrap", "height"]

    def build_extra_steps(self, source: Source, specs: list[LayerSpec]) -> list[Step]:
        if len(source.shape) != 2 or source.window or source.blockwise:
            return []
        compute_dem = self.dem.prepare_dem(source)
        return [] if compute_dem is None else [lambda _: compute_dem(specs[0].record)]

    def show_result(self, source: Source, specs: list[LayerSpec]) -> Iterator[None]:
        # Remove stale layers that this result does not update, such as a DEM of the old phase.
        layers, roles = self._viewer.layers, {spec.role for spec in specs}
        is_dem = "height" in roles
        if is_dem or self.runner.is_on_last_step:
            for role, layer in find_live_outputs(layers, source.layer).items():
                is_stale = "height_call" in get_record(layer) or (role == "residues" and not is_dem)
                if is_stale and role not in roles:
                    layers.remove(layer)
                    yield
        yield from super().show_result(source, specs)
        outputs = find_live_outputs(layers, source.layer)
        if specs[0].role in outputs:
            layers.selection.active = outputs[specs[0].role]
        if "unwrapped" in outputs and "residues" in outputs and not source.window:
            message = _summarize_residues(outputs["residues"])
            if len(source.shape) == 2 and not is_dem and self.runner.is_on_last_step:
                message += f" {_NO_GEOMETRY}"
            self.runner.show_message(message)

    def update_dem(self) -> None:
        """Compute the DEM from the last unwrapped phase, unwrapping first if there is none."""
        with self.runner.report_input_errors():
            source, record = self._get_dem_input()
            if (compute_dem := self.dem.prepare_dem(source)) is None:
                raise ValueError(_NO_GEOMETRY)
            if record and self.runner.job is None:
                on_result = partial(self.show_result, source)
                self.runner.start([lambda _: compute_dem(record)], on_result)
            else:
                self.run()

    def format_output_code(self, record: LayerRecord) -> str:
        merged = LayerRecord()  # The records of all layers of the same run.
        for other in [*map(get_record, filter(is_live, self._viewer.layers)), record]:
            if other.get("recipe") is record["recipe"]:
                merged |= other
        code = super().format_output_code(merged)
        if call := merged.get("height_call"):
            keywords: dict[str, Any] = {"n_vertices": merged.get("n_vertices", 0)}
            if "exaggeration" in merged:
                keywords["exaggeration"] = merged["exaggeration"]
            if "tie_points" in call.options:
                keywords["tie_points"] = call.options["tie_points"]
            code += call.format_code(self._viewer.layers, "heights", "result")
            code += format_layers_add("heights", keywords)
        return code

    def _get_dem_input(self) -> tuple[Source, LayerRecord]:
        """Return the source and record of the last run, or the current source and {}."""
        source, record = self.get_source(), LayerRecord()
        layer = find_live_outputs(self._viewer.layers, source.layer).get("unwrapped")
        if layer is not None and "recipe" in get_record(layer):
            record = get_record(layer)
            source = Source(source.layer, **record["recipe"].selection)
        if source.window or source.blockwise:
            raise ValueError("A DEM requires the full phase in memory, not a preview or blocks.")
        return source, record

    def _add_tie_point(self, position: Sequence[float]) -> None:
        with self.runner.report_input_errors():
            source, record = self._get_dem_input()
            points = self.dem.tie_points.parse_points()
            height, pixel = self.dem.known_height.parse_value() or 0.0, source.pixel_at(position)
            if isinstance(height, list):
                raise ValueError(f"Known height must be one number, got {height}")
            if record:
                components = record["result"].components
                if components[pixel] == 0:
                    raise ValueError("That pixel is unreliable or has no data. Click another.")
                if not self.dem.settings["fit_ramp"].value:  # A ramp needs three per component.
                    points = [p for p in points if _get_label(components, p) != components[pixel]]
            self.dem.tie_points.set_points([*points, (*pixel, height)])
            self.update_dem()

    def _on_layer_inserted(self, event: Any) -> None:
        super()._on_layer_inserted(event)
        if _get_quantity(event.value) == "coherence" and self.coherence.value is None:
            self.coherence.value = self._find_coherence()

    def _on_image_changed(self) -> None:
        """Reset the settings that are specific to one interferogram, from the layer's record."""
        layer = self.image.value
        self.dem.visible = layer is not None and layer.ndim == 2
        if layer is None or layer.unique_id == self._image_id:
            return
        self._image_id, known = layer.unique_id, get_record(layer).get("known", {})
        if self.coherence.value is None:
            self.coherence.value = self._find_coherence()
        self.settings["nlooks"].value = str(known.get("nlooks", ""))
        self.dem.ambiguity.value = str(known.get("height_of_ambiguity", ""))
        self.dem.settings["baseline"].value = ""
        self.dem.tie_points.set_points(known.get("tie_points", []))

    def _on_close(self) -> None:
        super()._on_close()
        self.dem.picker.native.setChecked(False)

    def _find_coherence(self) -> Layer | None:
        """Return the input's coherence if only one phase and one coherence have its shape."""
        image = self.image.value
        shape = None if image is None else image.data.shape
        candidates = [layer for layer in self.image.choices if layer and layer.data.shape == shape]
        coherences = [layer for layer in candidates if _get_quantity(layer) == "coherence"]
        phases = [layer for layer in candidates if _get_quantity(layer) == "phase"]
        return coherences[0] if phases == [image] and len(coherences) == 1 else None


def _get_quantity(layer: Layer | None) -> str | None:
    if layer is None:
        return None
    return get_record(layer).get("quantity") or infer_quantity(Path(layer.source.path or "").name)


def _get_label(labels: Any, point: Sequence[float]) -> int:
    pixel = np.clip(np.floor(np.add(point[:2], 0.5)), 0, np.subtract(labels.shape, 1))
    return int(labels[tuple(pixel.astype(int))])


def _summarize_residues(layer: Layer) -> str:
    count, n_points = get_record(layer)["n_residues"], len(layer.data)
    note = f", of which the layer shows a random {n_points:,}" if n_points < count else ""
    return f"Residues: {count:,}{note}."


def _create_options() -> list[options.Control]:
    return [
        options.NumberField("nlooks", "The number of independent looks per pixel.", label="Looks"),
        options.create_combo_box(
            "method", METHODS, "'auto' is the most accurate. 'potts' is the published method."
        ),
        options.create_combo_box(
            "cost",
            list(COSTS),
            "For 'potts': compare neighbors by coherence and phase, or by the probability that "
            "no residue lies between them.",
            label="Potts cost",
        ),
        options.NumberField(
            "beta", "For 'potts': the boundary cost, or an increasing schedule.", label="Potts β"
        ),
        options.NumberField(
            "coherence_exponent",
            "For the coherence cost of 'potts': the exponent of 1 − coherence.",
            label="Exponent",
            placeholder="2",
        ),
        options.NumberField(
            "phase_weight",
            "For the coherence cost of 'potts': the weight of the squared phase difference.",
            placeholder="0.4",
        ),
        options.create_threads_field(),
    ]
