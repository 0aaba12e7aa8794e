"""File dialogs. `file_types` maps the name of each type to its suffix."""

import re
from collections.abc import Mapping
from pathlib import Path

from magicgui.widgets import Widget
from qtpy.QtWidgets import QFileDialog


def ask_open_path(parent: Widget, title: str, file_types: Mapping[str, str]) -> Path | None:
    filters = ";;".join([*_format_filters(file_types), "All files (*)"])
    path = QFileDialog.getOpenFileName(parent.native, title, "", filters)[0]
    return Path(path) if path else None


def ask_save_path(
    parent: Widget, title: str, stem: str, file_types: Mapping[str, str]
) -> Path | None:
    """Return a path with one of the suffixes. If the file exists, the user agreed to replace it."""
    suffixes = _format_filters(file_types)
    name, selected = re.sub(r'[\\/:*?"<>|]+', "_", stem), next(iter(suffixes))
    if len(suffixes) == 1:  # Otherwise the suffix would override the type that the user selects.
        name += suffixes[selected]
    while True:
        name, selected = QFileDialog.getSaveFileName(
            parent.native, title, name, ";;".join(suffixes), selected
        )
        if not name or name.lower().endswith(tuple(suffixes.values())):
            return Path(name) if name else None
        name += suffixes[selected]
        if not Path(name).exists():  # Else ask again, since the dialog checked another name.
            return Path(name)


def _format_filters(file_types: Mapping[str, str]) -> dict[str, str]:
    return {f"{name} (*{suffix})": suffix for name, suffix in file_types.items()}
