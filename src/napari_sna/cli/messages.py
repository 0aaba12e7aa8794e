"""Formatting of text for the terminal."""

from napari_sna._utils.errors import Advice, Option, OptionError, format_template

_POSITIONAL_NAMES = {"source": "the input", "target": "--output"}  # Those of the pipelines.


def format_error(error: Exception) -> str:
    """Return the message of `error`, with keyword arguments written as command-line flags."""
    if isinstance(error, OptionError):
        return format_template(error.template, _format_as_flag)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or "out of memory"  # A failed allocation has no message.


def format_count(count: int, noun: str, plural_suffix: str = "s") -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}{plural_suffix}"


def format_sentence(phrase: str) -> str:
    return f"{phrase[0].upper()}{phrase[1:]}."


def _format_as_flag(field: object) -> object:
    if isinstance(field, Advice):
        return field.for_files
    if not isinstance(field, Option):
        return field
    if field.name in _POSITIONAL_NAMES:
        return _POSITIONAL_NAMES[field.name]
    flag = field.name.replace("_", "-")
    if field.value is ... or field.value is True:
        return f"--{flag}"
    if field.value is False:
        return f"--no-{flag}"
    return f"--{flag} {'none' if field.value is None else field.value}"
