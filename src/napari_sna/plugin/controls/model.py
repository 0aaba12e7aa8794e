"""Selecting, training and saving the model of the Objects widget."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from magicgui.widgets import CheckBox, ComboBox, PushButton, Widget
from napari.components import ViewerModel
from napari.layers import Labels

from napari_sna.layers import Source
from napari_sna.layers.objects.display import get_object_levels
from napari_sna.layers.objects.training import train_on_edits
from napari_sna.layers.record import get_record
from napari_sna.layers.strokes import find_input
from napari_sna.objects.model import MODEL_NAMES, ObjectModel, load_model
from napari_sna.plugin.containers import Column, Form, Row, create_collapsible
from napari_sna.plugin.controls.dialogs import ask_open_path, ask_save_path
from napari_sna.plugin.controls.levels import LevelBrowser
from napari_sna.plugin.runner import Runner

Model = str | ObjectModel  # A name, a path, or a trained model that is not saved.

_FILE_TYPES = {"Model": ".onnx"}


class ModelControls(Column):
    """After training, `on_trained` receives the corrected layer and its input."""

    def __init__(
        self,
        viewer: ViewerModel,
        browser: LevelBrowser,
        on_trained: Callable[[Labels, Source], None],
    ) -> None:
        self._viewer, self._browser, self._on_trained = viewer, browser, on_trained
        self._models: list[Model] = list(MODEL_NAMES)
        self.train_button = PushButton(
            text="Train on my corrections",
            tooltip="Adapt the model to the corrected objects and their neighbors, and run again. "
            "It takes a few minutes without a GPU.",
        )
        self.box = ComboBox(label="Model", choices=self._get_choices, tooltip="For the next run.")
        self.whole_frames = CheckBox(
            text="Train on the whole image",
            tooltip="Check it if every object is now correct, and not only those near your edits.",
        )
        self.open_button = PushButton(text="Open model…", tooltip="Select a trained model's file.")
        self.save_button = PushButton(text="Save model…", tooltip="Write the model as ONNX.")
        self.runner = Runner()
        self._forms = [
            Form([self.box, self.whole_frames]),
            Row([self.open_button, self.save_button]),
        ]
        section = create_collapsible("Model", "Select, open or save a model.", self._forms)
        super().__init__([self.train_button, self.runner, section])
        self.train_button.clicked.connect(self._train_model)
        self.open_button.clicked.connect(self._open_model)
        self.save_button.clicked.connect(self._ask_to_save_model)

    @property
    def model(self) -> Model:
        return self._models[int(self.box.value)]

    def select_model(self, model: Model) -> None:
        if model not in self._models:
            self._models.append(model)
            self.box.reset_choices()
        self.box.value = self._models.index(model)

    def save_model(self, path: Path, *, overwrite: bool) -> None:
        """Write the selected model, and select its file."""
        load_model(self.model).save(path, overwrite=overwrite)
        self.select_model(str(path))

    def _get_choices(self, _: Widget) -> list[tuple[str, int]]:
        names = [Path(x).name if isinstance(x, str) else "trained, not saved" for x in self._models]
        return [
            (f"{name} ({index})" if names.count(name) > 1 else name, index)
            for index, name in enumerate(names)
        ]

    def _open_model(self) -> None:
        if path := ask_open_path(self, "Open model", _FILE_TYPES):
            self.runner.start([lambda _: load_model(path)], lambda _: self.select_model(str(path)))

    def _ask_to_save_model(self) -> None:
        if path := ask_save_path(self, "Save model", "model", _FILE_TYPES):
            with self.runner.report_input_errors():
                self.save_model(path, overwrite=True)
                self.runner.show_message(f"Saved {path.name}.")

    def _train_model(self) -> None:
        layer = self._browser.layer
        if layer is None or not (levels := get_object_levels(layer)).patches:
            self.runner.show_message("Find objects and correct a few of them first.")
        elif (source := find_input(self._viewer.layers, get_record(layer))) is None:
            self.runner.show_message(f"Open the image of {layer.name!r} first.")
        else:
            step = partial(
                train_on_edits,
                levels,
                get_record(layer)["level"],
                source,
                whole_frames=self.whole_frames.value,
                base_model=self.model,
            )
            self.runner.start([step], partial(self._show_model, layer, source))
            self.runner.show_message("Training. This takes a few minutes without a GPU.")

    def _show_model(self, layer: Labels, source: Source, model: ObjectModel) -> None:
        self.select_model(model)
        self.runner.show_message("Trained. To keep the model, save it under Model.")
        self._on_trained(layer, source)
