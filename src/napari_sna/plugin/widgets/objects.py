"""The "Objects" widget."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import Any

from magicgui.widgets import PushButton
from napari.components import ViewerModel
from napari.layers import Labels, Layer

from napari_sna.io import make_portable, resolve_options
from napari_sna.io.settings import Settings
from napari_sna.layers import Source
from napari_sna.layers.objects.channels import describe_source, find_channel_layers, show_channel
from napari_sna.layers.objects.display import get_object_levels, is_objects_layer
from napari_sna.layers.objects.levels import Filters, ObjectLevels
from napari_sna.layers.objects.replacing import carry_over_edits
from napari_sna.layers.output import LayerSpec
from napari_sna.layers.record import LayerRecord, get_record, get_role
from napari_sna.layers.strokes import find_input, get_grid
from napari_sna.objects.api import segment_objects
from napari_sna.objects.model import MODEL_NAMES, ObjectModel
from napari_sna.plugin.containers import Form
from napari_sna.plugin.controls import imaging, options
from napari_sna.plugin.controls.channel import ChannelBox
from napari_sna.plugin.controls.file_open import CalibratedImageOpener
from napari_sna.plugin.controls.model import ModelControls
from napari_sna.plugin.controls.object_editing import ObjectEditControls
from napari_sna.plugin.controls.objects import DEFAULT_FILTERS, ObjectBrowser
from napari_sna.plugin.script import Expression, format_layers_add
from napari_sna.plugin.widgets.base import FunctionWidget


class ObjectsWidget(FunctionWidget):
    """Runs `napari_sna.segment_objects` without filters, which the layer then applies."""

    opener_type = CalibratedImageOpener

    def __init__(self, napari_viewer: ViewerModel) -> None:
        viewer = napari_viewer
        button = PushButton(text="Find objects", tooltip="Find nuclei, cells or particles.")
        self.seeds = options.LayerComboBox(
            viewer,
            _may_be_seeds,
            nullable=True,
            name="seeds",
            label="Seeds",
            tooltip="Labels, such as nuclei. Each grows into one object with the same label.",
        )
        mask = options.create_map_box(viewer, "mask", "Search only where this layer is not 0.")
        diameter = options.SizeField(
            "diameter", "The typical diameter of the objects: 30 for pixels, or 10 um."
        )
        settings = options.OptionsForm(
            [segment_objects], [diameter, options.create_threads_field()]
        )
        super().__init__(viewer, [segment_objects], button, settings, [mask], [self.seeds])
        self.channel = ChannelBox(viewer, self.source_controls)
        self.insert_controls([Form([self.channel])])
        self.levels = ObjectBrowser(viewer)
        self.corrections = ObjectEditControls(viewer, self.levels)
        self.levels.insert(self.levels.index(self.levels.runner) - 1, self.corrections)
        self.models = ModelControls(viewer, self.levels, self._rerun_layer)
        for controls in (self.levels, self.models):
            self.column.insert(self.column.index(self.copy_button), controls)
        self._loaded_min_size: str | None = None  # A physical size, until the slider moves.
        self.levels.min_size.changed.connect(self._forget_loaded_min_size)
        self.channel.select_default()
        for event in (viewer.layers.events.inserted, viewer.layers.events.removed):
            event.connect(self._on_layers_changed)
        self._on_layers_changed()

    def build_arguments(self, source: Source) -> dict[str, Any]:
        metadata = describe_source(source)
        arguments = imaging.get_channel_arguments(source) | {"min_size": 0, "min_score": 0}
        arguments |= resolve_options(self.settings.get_changed_values(), metadata)
        if (channel := self.channel.get_index()) is not None:
            arguments["channel"] = channel
        if self.models.model != MODEL_NAMES[0]:
            arguments["model"] = self.models.model
        if source.frame_axis is not None:
            arguments["frame_axis"] = source.frame_axis
        if set(source.spacing) != {1}:
            arguments["spacing"] = source.spacing
        return arguments

    def get_layer_options(self, source: Source) -> dict[str, Any]:
        filters = asdict(self.levels.filters)
        if self._loaded_min_size:
            filters |= resolve_options({"min_size": self._loaded_min_size}, describe_source(source))
        return filters | {"measure": False, "seeded": self.seeds.value is not None}

    def show_result(self, source: Source, specs: list[LayerSpec]) -> Iterator[None]:
        self.corrections.uncheck_tools()  # The brush may belong to another layer.
        spec = carry_over_edits(self._viewer.layers, specs[0], source)
        if isinstance(model := spec.record["recipe"].call.options.get("model"), ObjectModel):
            spec.record["model"] = model
        yield from super().show_result(source, [spec])
        show_channel(self._viewer, source, spec.record["parameters"]["channel"])

    def on_layer_shown(self, layer: Layer) -> None:
        self.levels.try_attach(layer)

    def get_attached_layer(self) -> Layer | None:
        return self.levels.layer

    def format_script(self, layer: Layer) -> str:
        record, code = get_record(layer), f"viewer.layers[{layer.name!r}]"
        recipe, levels = record["recipe"], record["levels"]
        assert isinstance(levels, ObjectLevels)
        if "model" in record:
            model = {"model": Expression(f"{code}.metadata['sna']['model']")}
            recipe = replace(recipe, call=replace(recipe.call, options=recipe.call.options | model))
        keywords = {"level": record["level"], **asdict(levels.filters)}
        if levels.is_seeded:
            keywords["seeded"] = True
        if levels.patches:
            keywords["edits"] = Expression(f"layers.get_edits({code})")
        return str(recipe.format_code(self._viewer.layers)) + format_layers_add("result", keywords)

    def get_settings(self) -> Settings:
        source = self.source_controls.try_get_source()
        values = self.settings.get_changed_values() | _get_changed_filters(self.levels.filters)
        if self._loaded_min_size:
            values["min_size"] = self._loaded_min_size
        if source is not None:
            values = make_portable(values, describe_source(source))
        if (channel := self.channel.get_portable_value()) is not None:
            values["channel"] = channel
        if self.models.model != MODEL_NAMES[0]:
            values["model"] = self.models.model
        return Settings(segment_objects.__name__, values | self._get_seed_settings())

    def save_settings(self, path: Path) -> list[str]:
        notes = []
        if isinstance(self.models.model, ObjectModel):
            names = (f"{path.stem}{f'-{n}' if n else ''}.onnx" for n in count())
            model_path = next(file for file in map(path.with_name, names) if not file.exists())
            self.models.save_model(model_path, overwrite=False)
            notes.append(f"Its model is {model_path.name}.")
        if (layer := self.levels.layer) and get_record(layer)["level"] != (
            get_object_levels(layer).level
        ):
            notes.append("It omits Split / merge.")
        return notes + super().save_settings(path)

    def list_unsaved_layers(self) -> list[Layer]:
        layers, has_seeds = self.get_aligned_layers(), bool(self._get_seed_settings())
        return [layer for name, layer in layers.items() if not (has_seeds and name == "seeds")]

    def apply_settings(self, settings: Settings) -> set[str]:
        values = settings.options
        filters = {name: values[name] for name in asdict(DEFAULT_FILTERS).keys() & values.keys()}
        size = filters.pop("min_size") if isinstance(filters.get("min_size"), str) else None
        if size and (layer := self.levels.layer) is not None:
            filters |= resolve_options({"min_size": size}, describe_source(get_grid(layer)))
        try:
            self.levels.set_filters(replace(DEFAULT_FILTERS, **filters))
        except TypeError as error:
            raise ValueError(str(error)) from None
        self._loaded_min_size = size
        self.models.select_model(str(values.get("model", MODEL_NAMES[0])))
        self.channel.set_portable_value(values.get("channel"))
        return super().apply_settings(settings) | {*asdict(DEFAULT_FILTERS), "model", "channel"}

    def _get_seed_settings(self) -> dict[str, Any]:
        """Return the options with which a batch finds the seeds, if this widget found them."""
        layer, layers = self.seeds.value, self._viewer.layers
        record = get_record(layer) if layer and is_objects_layer(layer) else LayerRecord()
        if "recipe" not in record or (source := find_input(layers, record)) is None:
            return {}
        used = record["recipe"].call.options
        values = {f"seed_{n}": used[n] for n in ("channel", "diameter", "model") if n in used}
        values |= _get_changed_filters(get_object_levels(layer).filters)
        values.pop("exclude_border", None)  # In a batch, it applies to the cells.
        if len(find_channel_layers(layers, source)) > 1:
            values["seed_channel"] = source.layer.name
        if isinstance(values.get("seed_model"), ObjectModel):
            raise ValueError(f"Save the model of {layer.name!r}, and find the seeds with its file.")
        return make_portable(values, describe_source(source)) if "seed_channel" in values else {}

    def _forget_loaded_min_size(self) -> None:
        self._loaded_min_size = None

    def _rerun_layer(self, layer: Labels, source: Source) -> None:
        """Run the selected model on the input of `layer`, which may not be the selected one."""
        if layer not in self._viewer.layers or source.layer not in self._viewer.layers:
            return
        record = get_record(layer)
        self.image.value = source.layer
        self.levels.try_attach(layer)
        self.channel.set_portable_value(record["parameters"].get("channel"))
        with self.runner.report_input_errors():
            if not get_object_levels(layer).is_seeded:
                self.seeds.value = None
            elif self.seeds.value is None:
                raise ValueError("Select the Seeds, and press Find objects.")
            self._start_run(source)

    def _on_layers_changed(self) -> None:
        self.seeds.visible = any(map(_may_be_seeds, self._viewer.layers))

    def _on_layer_inserted(self, event: Any) -> None:
        super()._on_layer_inserted(event)
        if event.value.source.path or event.value.source.sample:
            self.channel.select_nuclear_layer(event.value)

    def _on_close(self) -> None:
        super()._on_close()
        self.corrections.disconnect_viewer()
        self.levels.runner.cancel()
        self.models.runner.cancel()


def _get_changed_filters(filters: Filters) -> dict[str, Any]:
    return {name: x for name, x in asdict(filters).items() if x != getattr(DEFAULT_FILTERS, name)}


def _may_be_seeds(layer: Layer) -> bool:
    if is_objects_layer(layer):
        return not get_object_levels(layer).is_seeded
    return isinstance(layer, Labels) and options.is_static_map(layer) and get_role(layer) != "brush"
