"""Base classes of the widgets: input selection, options, background runs and scripts."""

from collections.abc import Iterator, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from magicgui.widgets import Container, PushButton, Widget
from napari.components import ViewerModel
from napari.layers import Image, Layer
from qtpy.QtWidgets import (  # type: ignore[attr-defined]
    QApplication,
    QMainWindow,
    QOpenGLWidget,
    QScrollArea,
)

from napari_sna._utils.progress import Progress
from napari_sna.io import read_settings, write_settings
from napari_sna.io.settings import Settings
from napari_sna.layers import Source, visible_part
from napari_sna.layers.output import LayerSpec, add_or_update_layer, build_layer_specs
from napari_sna.layers.record import LayerRecord, find_outputs, get_record, get_role
from napari_sna.plugin.containers import Column, Form, create_collapsible
from napari_sna.plugin.controls.blockwise import BlockwiseControls
from napari_sna.plugin.controls.companions import Companions
from napari_sna.plugin.controls.file_open import FileOpener, ImageOpener
from napari_sna.plugin.controls.levels import RegionBrowser
from napari_sna.plugin.controls.options import LayerComboBox, OptionsForm
from napari_sna.plugin.controls.settings_file import SettingsFileControls
from napari_sna.plugin.controls.source import SourceControls
from napari_sna.plugin.runner import CloseListener, Runner, Step
from napari_sna.plugin.script import (
    Function,
    LayerReference,
    Recipe,
    bind_arguments,
    format_layers_add,
)

_MIN_WIDTH_IN_CHARACTERS = 48


class FunctionWidget(Column):
    """A widget that calls a function of `napari_sna` on an Image layer.

    Parameters
    ----------
    viewer
        The napari viewer.
    functions
        The functions that it may call. Each takes the image first, and a ``progress`` callback.
    run_button
        The button that starts a run.
    settings
        The controls for the function's keyword arguments.
    aligned_boxes, visible_boxes
        Selectors of other input layers, each named after the argument that receives its data.
        The first go in the collapsed Options section, and the second are always visible.
    """

    image_label = "Image"
    has_channels = True
    opener_type: type[FileOpener] = ImageOpener

    def __init__(
        self,
        viewer: ViewerModel,
        functions: Sequence[Function],
        run_button: PushButton,
        settings: OptionsForm,
        aligned_boxes: Sequence[LayerComboBox],
        visible_boxes: Sequence[LayerComboBox] = (),
    ) -> None:
        self._viewer, self._functions = viewer, functions
        self.run_button, self.settings = run_button, settings
        self.image = LayerComboBox(
            viewer, self.is_valid_input, label=self.image_label, tooltip="The input layer."
        )
        active = viewer.layers.selection.active
        for layer in self.image.choices:  # If a result is selected, start with its input.
            if not get_role(layer) and active in (layer, *find_outputs(viewer.layers, layer)):
                self.image.value = layer
        self.opener = self.opener_type(viewer, self.image)
        self.source_controls = SourceControls(self.image, has_channels=self.has_channels)
        self._layer_boxes = [*visible_boxes, *aligned_boxes]
        self.aligned = Form(aligned_boxes)
        self.runner = Runner()
        self.companions = Companions(self.image, self.runner.show_message)
        self.companions.add_boxes(*self._layer_boxes)
        self.copy_button = PushButton(
            text="Copy as Python",
            tooltip="Copy a script for napari's console that reproduces the selected result.",
        )
        self.settings_file = SettingsFileControls(self.save_settings, self.load_settings)
        forms = [self.aligned, settings]
        options = create_collapsible("Options", "The defaults suit most images.", forms)
        self.column = Container[Any](labels=False)
        self.column.extend([self.opener, Form([self.image, *visible_boxes]), self.source_controls])
        # The options are below the button, since expanding them would push it out of view.
        self.column.extend([run_button, self.runner, options, self.copy_button, self.settings_file])
        super().__init__()
        self.native.layout().addWidget(_create_scroll_area(self.column))
        run_button.clicked.connect(self.run)
        self.copy_button.clicked.connect(self._copy_script)
        viewer.layers.events.inserted.connect(self._on_layer_inserted, position="last")
        viewer.layers.events.removing.connect(self._make_canvas_context_current)
        CloseListener(self.native, self._on_close)

    @staticmethod
    def is_valid_input(layer: Layer) -> bool:
        return isinstance(layer, Image)

    def should_select(self, layer: Layer, current: Layer) -> bool:
        """Return whether a new layer is the next input, rather than a mask or map of `current`."""
        is_from_file = layer.source.path or layer.source.sample
        shapes = [image.data.shape[: image.ndim][-2:] for image in (layer, current)]
        return bool(is_from_file and (layer.rgb or tuple(shapes[0]) != tuple(shapes[1])))

    def insert_controls(self, controls: Sequence[Widget]) -> None:
        """Insert controls that are always visible, above the run button."""
        for index, control in enumerate(controls, self.column.index(self.source_controls) + 1):
            self.column.insert(index, control)

    def get_function(self) -> Function:
        return self._functions[0]

    def get_source(self) -> Source:
        return self.source_controls.get_source()

    def get_aligned_layers(self) -> dict[str, Layer]:
        """Return the other input layers, by argument name."""
        return {box.name: box.value for box in self._layer_boxes if box.value is not None}

    def build_arguments(self, source: Source) -> dict[str, Any]:
        """Return the keyword arguments that are not in `settings`, such as the layer's axes."""
        raise NotImplementedError

    def get_layer_options(self, source: Source) -> dict[str, Any]:
        """Return the keyword arguments of `layers.add`."""
        return {}

    def build_extra_steps(self, source: Source, specs: list[LayerSpec]) -> list[Step]:
        """Return steps that follow the function. `specs` contains its output when they run."""
        return []

    def get_settings(self) -> Settings:
        """Return the options that apply to other images too."""
        return Settings(self.get_function().__name__, self.settings.get_changed_values())

    def apply_settings(self, settings: Settings) -> set[str]:
        """Set the controls, and return the names of the options that they represent."""
        return self.settings.set_values(settings.options)

    def list_settings_functions(self) -> list[str]:
        """Return the names of the functions whose settings files the widget loads."""
        return [function.__name__ for function in self._functions]

    def save_settings(self, path: Path) -> list[str]:
        """Write or replace a settings file, and return notes on what it omits."""
        write_settings(path, *self.get_settings(), overwrite=True)
        return [f"It omits the layer {layer.name!r}." for layer in self.list_unsaved_layers()]

    def list_unsaved_layers(self) -> list[Layer]:
        """Return the input layers that `get_settings` does not describe."""
        return list(self.get_aligned_layers().values())

    def load_settings(self, path: Path) -> set[str]:
        """Apply a settings file, and return the names of the options that were ignored."""
        settings, names = read_settings(path), self.list_settings_functions()
        if settings.function not in names:
            raise ValueError(f"{path} has settings for {settings.function}, not for {names[0]}")
        return settings.options.keys() - self.apply_settings(settings)

    def run(self) -> None:
        """Start a background run with the current settings. The results become live layers."""
        with self.runner.report_input_errors():
            self._start_run(self.get_source())

    def _start_run(self, source: Source) -> None:
        specs: list[LayerSpec] = []
        options = self.settings.get_changed_values() | self.build_arguments(source)
        aligned, extra_steps = self.get_aligned_layers(), self.build_extra_steps(source, specs)
        function, call = bind_arguments(self.get_function(), source, aligned, options)
        image = LayerReference(source.layer.unique_id, source.layer.name)
        recipe, layer_options = (
            Recipe(image, source.selection, call),
            self.get_layer_options(source),
        )

        def compute_specs(progress: Progress) -> list[LayerSpec]:
            result = function(source.read(), progress=progress)
            specs.extend(build_layer_specs(result, source, live=True, **layer_options))
            for spec in specs:
                spec.record["recipe"] = recipe
            import_module("pandas")  # The layers need it, and importing would block the GUI thread.
            return specs

        self.runner.start([compute_specs, *extra_steps], partial(self.show_result, source))

    def show_result(self, source: Source, specs: list[LayerSpec]) -> Iterator[None]:
        """Add or update the layers, yielding to the event loop after each."""
        for spec in specs:
            for layer in add_or_update_layer(self._viewer, spec, source, live=True):  # noqa: B007
                yield
            fits_view = layer.ndim >= self._viewer.dims.ndisplay
            if spec.style.get("visible", True) and fits_view and not layer.visible:
                layer.visible = True
            self.on_layer_shown(layer)

    def on_layer_shown(self, layer: Layer) -> None:
        """Handle a layer that `show_result` has added or updated."""

    def get_attached_layer(self) -> Layer | None:
        """Return the result layer that the widget's slider or swatches show."""
        return None

    def build_script(self) -> str | None:
        """Return code that reproduces the selected, else attached, else topmost result."""
        layers = self._viewer.layers
        for layer in [layers.selection.active, self.get_attached_layer(), *reversed(list(layers))]:
            record = LayerRecord() if layer is None else get_record(layer)
            if "recipe" in record and record["recipe"].call.function in self._functions:
                return self.format_script(layer)
        return None

    def format_script(self, layer: Layer) -> str:
        record, layers = get_record(layer), self._viewer.layers
        return str(record["recipe"].format_code(layers)) + self.format_output_code(record)

    def format_output_code(self, record: LayerRecord) -> str:
        """Return the script's statements that follow the assignment of ``result``."""
        return format_layers_add("result", {"level": record["level"]} if "level" in record else {})

    def _copy_script(self) -> None:
        script, clipboard = self.build_script(), QApplication.clipboard()
        if script is None or clipboard is None:
            self.runner.show_message(f"There is no result yet. Press {self.run_button.text} first.")
        else:
            clipboard.setText(script)
            self.runner.show_message("Copied. Paste it into napari's console.")

    def _on_layer_inserted(self, event: Any) -> None:
        layer, current = event.value, self.image.value
        if (
            current is not None
            and self.is_valid_input(layer)
            and self.should_select(layer, current)
        ):
            self.image.value = layer

    def _make_canvas_context_current(self) -> None:
        """napari 0.10 frees a removed layer's buffers in whichever OpenGL context is current.

        If that is not the canvas's context, a later draw call may crash.
        """
        window = self.native
        while window.parentWidget() is not None:
            window = window.parentWidget()
        if isinstance(window, QMainWindow) and (central_widget := window.centralWidget()):
            for canvas in filter(QOpenGLWidget.isValid, central_widget.findChildren(QOpenGLWidget)):
                canvas.makeCurrent()

    def _on_close(self) -> None:
        self.runner.cancel()
        self.opener.runner.cancel()


class LevelWidget(FunctionWidget):
    """A widget whose result is a hierarchy, with a level slider and a preview."""

    def __init__(self, viewer: ViewerModel, *arguments: Any) -> None:
        super().__init__(viewer, *arguments)
        self.levels = RegionBrowser(viewer)
        self.column.insert(self.column.index(self.copy_button), self.levels)
        self.blockwise = BlockwiseControls(self.get_function().__name__, self.source_controls)
        self.column.insert(self.column.index(self.run_button), self.blockwise)
        self.blockwise.preview_button.clicked.connect(self.run_preview)
        self._is_cropped = False

    def get_source(self) -> Source:
        return self.blockwise.configure_source(super().get_source())

    def get_layer_options(self, source: Source) -> dict[str, Any]:
        return {"measure": False}  # `LevelBrowser` measures later.

    def run_preview(self) -> None:
        """Start a run on the visible part of the layer. A later `run` replaces the result."""
        with self.runner.report_input_errors():
            source, self._is_cropped = visible_part(self._viewer, self.source_controls.get_source())
            self._start_run(source)

    def show_result(self, source: Source, specs: list[LayerSpec]) -> Iterator[None]:
        yield from super().show_result(source, specs)
        if source.window:
            part = "the center of the view" if self._is_cropped else "the view"
            hint = f"Press {self.run_button.text} for the full image."
            self.runner.show_message(f"This is a preview of {part}. {hint}")

    def on_layer_shown(self, layer: Layer) -> None:
        self.levels.try_attach(layer)

    def get_attached_layer(self) -> Layer | None:
        return self.levels.layer

    def _on_close(self) -> None:
        super()._on_close()
        self.levels.runner.cancel()


def _create_scroll_area(column: Container[Any]) -> QScrollArea:
    """napari removes a scrollable container's own scroll area, so this one is nested inside."""
    column.native.layout().addStretch()
    area = QScrollArea()
    area.setWidgetResizable(True)
    area.setFrameShape(QScrollArea.Shape.NoFrame)
    area.setMinimumWidth(_MIN_WIDTH_IN_CHARACTERS * area.fontMetrics().averageCharWidth())
    area.setWidget(column.native)
    return area
