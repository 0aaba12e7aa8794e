"""The option ``--settings``, whose file supplies the options that have no flag."""

import argparse
from pathlib import Path
from typing import Any


class _SettingsAction(argparse.Action):
    """Store a function that merges the file into the parsed options."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, path: Any, *_: Any
    ) -> None:
        groups = parser._mutually_exclusive_groups  # noqa: SLF001
        alternatives = [{action.dest for action in group._group_actions} for group in groups]  # noqa: SLF001
        for group in groups:
            group.required = False  # The file may supply it.

        def merge_settings(flags: dict[str, Any]) -> dict[str, Any]:
            from napari_sna.io import read_settings

            options = read_settings(path, self.const).options
            overridden = set().union(*(names for names in alternatives if names & set(flags)))
            return {name: options[name] for name in options if name not in overridden} | flags

        setattr(namespace, self.dest, merge_settings)


def add_settings_option(parser: argparse.ArgumentParser, function_name: str) -> None:
    """Add ``--settings`` for the files of a function. `apply_settings` reads the file."""
    description = "options that a widget saved; flags override them"
    keywords: dict[str, Any] = {"type": Path, "metavar": "JSON", "help": description}
    parser.add_argument("--settings", action=_SettingsAction, const=function_name, **keywords)


def apply_settings(options: dict[str, Any]) -> dict[str, Any]:
    """Return the parsed `options`, with those of any settings file in place of "settings"."""
    flags = dict(options)
    return flags.pop("settings")(flags) if "settings" in flags else flags
