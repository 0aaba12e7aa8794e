"""Import of optional dependencies."""

import importlib
from typing import Any


def import_optional(name: str, extra: str, purpose: str) -> Any:
    """Import the module `name`, or raise an error that names the `extra` to install."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        message = f'{purpose} needs {name.partition(".")[0]}: pip install "napari-sna[{extra}]"'
        raise ModuleNotFoundError(message, name=name) from error
