"""The buttons that save a widget's options to a settings file, and load them."""

from collections.abc import Callable, Collection
from pathlib import Path

from magicgui.widgets import PushButton

from napari_sna.plugin.containers import Column, Row
from napari_sna.plugin.controls.dialogs import ask_open_path, ask_save_path
from napari_sna.plugin.runner import Runner

_FILE_TYPES = {"Settings": ".json"}


class SettingsFileControls(Column):
    """`save` writes a file and returns notes on it. `load` returns the options that it ignored."""

    def __init__(
        self, save: Callable[[Path], list[str]], load: Callable[[Path], Collection[str]]
    ) -> None:
        self._write_settings, self._read_settings = save, load
        self.save_button = PushButton(
            text="Save settings…",
            tooltip="Write the options to a file, for this widget or for sna's --settings.",
        )
        self.load_button = PushButton(
            text="Load settings…", tooltip="Replace the options with those in a settings file."
        )
        self.runner = Runner()
        super().__init__([Row([self.save_button, self.load_button]), self.runner])
        self.save_button.clicked.connect(self._save_file)
        self.load_button.clicked.connect(self._load_file)

    def _save_file(self) -> None:
        if path := ask_save_path(self, "Save settings", "settings", _FILE_TYPES):
            with self.runner.report_input_errors():
                self.runner.show_message(
                    " ".join([f"Saved {path.name}.", *self._write_settings(path)])
                )

    def _load_file(self) -> None:
        if path := ask_open_path(self, "Load settings", _FILE_TYPES):
            with self.runner.report_input_errors():
                ignored = ", ".join(sorted(self._read_settings(path)))
                note = ignored and f" This widget ignores its {ignored}."
                self.runner.show_message(f"Loaded {path.name}.{note}")
