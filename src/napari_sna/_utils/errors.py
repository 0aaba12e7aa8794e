"""Exceptions whose messages refer to options, so that each interface can use its own syntax."""

from collections.abc import Callable
from dataclasses import dataclass
from string.templatelib import Template, convert


@dataclass(frozen=True)
class Option:
    """A keyword argument in a message, with a suggested `value` unless that is ``...``."""

    name: str
    value: object = ...

    def __str__(self) -> str:
        return self.name if self.value is ... else f"{self.name}={self.value!r}"


@dataclass(frozen=True)
class Advice:
    """A remedy that depends on whether the caller passes arrays or file names."""

    for_arrays: str
    for_files: Template

    def __str__(self) -> str:
        return self.for_arrays


class OptionError(Exception):
    """An error made from a template, such as ``t"pass {Option('alpha', True)}"``."""

    def __init__(self, message: Template | str) -> None:  # Unpickling passes the str.
        self.template = t"{message}"
        super().__init__(format_template(self.template))


class OptionValueError(OptionError, ValueError): ...


class OptionMemoryError(OptionError, MemoryError): ...


class OutputExistsError(OptionError, FileExistsError): ...


def format_template(
    template: Template, format_value: Callable[[object], object] | None = None
) -> str:
    """Format `template` like an f-string, after applying `format_value` to each value."""
    text = template.strings[0]
    for field, literal in zip(template.interpolations, template.strings[1:], strict=True):
        value = format_value(field.value) if format_value else field.value
        if isinstance(value, Template):
            value = format_template(value, format_value)
        text += format(convert(value, field.conversion), field.format_spec) + literal
    return text


def add_context(context: str, error: Exception) -> ValueError:
    """Return a ValueError with `context` before the message of `error`, keeping its options."""
    message = error.template if isinstance(error, OptionError) else str(error)
    return OptionValueError(t"{context}{message}")
