"""Controls for the keyword arguments of a function. A control's `name` is its keyword."""

import inspect
import math
import re
from collections import ChainMap
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, LineEdit, SpinBox, Widget
from magicgui.widgets.bases import ValueWidget
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer
from qtpy.QtWidgets import QLabel

from napari_sna.layers.record import is_live
from napari_sna.plugin.containers import Form

Control = ValueWidget[Any]


class NumberField(LineEdit):
    """A text field for one or more numbers. If it is empty, the function's default applies."""

    def __init__(
        self,
        name: str,
        tooltip: str,
        label: str = "",
        parser: Callable[[str], float] = float,
        placeholder: str = "auto",
    ) -> None:
        super().__init__(name=name, label=label or _format_label(name), tooltip=tooltip)
        self._parser = parser
        self.native.setPlaceholderText(placeholder)

    def parse_value(self) -> Any:
        """Return a number, a list of numbers, or None for the default."""
        text = self.value.strip()
        if text.lower() in ("", "auto"):
            return None
        numbers = self._parse_numbers(text)
        return numbers[0] if len(numbers) == 1 else numbers

    def set_parsed_value(self, value: Any) -> None:
        """Invert `parse_value`."""
        if isinstance(value, list):
            rows = value if value and isinstance(value[0], list) else [value]
            value = "; ".join(" ".join(map(str, row)) for row in rows)
        self.value = "" if value is None else str(value)

    def _parse_numbers(self, text: str) -> list[float]:
        try:
            # A comma must be followed by a space, or "0,5" would silently become two numbers.
            numbers = [self._parser(token) for token in re.split(r",?\s+", text)]
        except ValueError:
            numbers = [math.nan]
        if not all(map(math.isfinite, numbers)):
            example = "12" if self._parser is int else "0.5"
            raise ValueError(f"{self.label} must be a number such as {example}, got {text!r}")
        return numbers


class NumberOrAutoField(NumberField):
    """A field for an option that accepts "auto", but has another default."""

    def parse_value(self) -> Any:
        return "auto" if self.value.strip().lower() == "auto" else super().parse_value()


class SizeField(NumberField):
    """A field for a number of pixels, or a physical size for `io.resolve_options`."""

    def parse_value(self) -> Any:
        text = self.value.strip()
        is_physical = text.lower() != "auto" and any(map(str.isalpha, text))
        return text if is_physical else super().parse_value()


class MatrixField(NumberField):
    """A field for a matrix whose rows are separated by semicolons."""

    def parse_value(self) -> list[list[float]] | None:
        rows = [self._parse_numbers(row.strip()) for row in self.value.split(";") if row.strip()]
        if len(set(lengths := [len(row) for row in rows])) > 1:
            raise ValueError(f"the rows of {self.label} must have equal lengths, got {lengths}")
        return rows or None


class LayerComboBox(ComboBox):
    """A combo box of the viewer's layers that satisfy `predicate`, kept up to date."""

    def __init__(
        self, viewer: ViewerModel, predicate: Callable[[Layer], bool], **keywords: Any
    ) -> None:
        def get_choices(_: Widget) -> list[tuple[str, Layer]]:
            return [(layer.name, layer) for layer in viewer.layers if predicate(layer)]

        super().__init__(choices=get_choices, **keywords)
        for event in ("inserted", "removed", "reordered", "renamed"):
            getattr(viewer.layers.events, event).connect(self.reset_choices)


class OptionsForm(Form):
    """Controls for keyword arguments of `functions`, initialized to their defaults.

    `controls` may be grouped by heading.
    """

    def __init__(
        self,
        functions: Iterable[Callable[..., Any]],
        controls: list[Control] | Mapping[str, list[Control]],
    ) -> None:
        groups = {} if isinstance(controls, list) else controls
        if not isinstance(controls, list):
            controls = [control for group in groups.values() for control in group]
        super().__init__(controls)
        self._headings: list[tuple[QLabel, set[str]]] = []
        for title, group in reversed(list(groups.items())):
            heading = QLabel(f"<b>{title}</b>")
            self.native.layout().insertWidget(controls.index(group[0]), heading)
            self._headings.append((heading, {control.name for control in group}))
        parameters = ChainMap(*(dict(inspect.signature(f).parameters) for f in functions))
        self._excluded: Collection[str] = ()
        self._defaults = {control.name: parameters[control.name].default for control in controls}
        self.set_values({})

    def set_values(self, values: Mapping[str, Any]) -> set[str]:
        """Set the controls to `values` or else their defaults, and return the names that apply."""
        for control in self:
            default = self._defaults[control.name]
            value = values.get(control.name, default)
            is_empty = isinstance(control, NumberField) and value == default
            set_control_value(control, None if is_empty else value)
        defaults = self._defaults.items()
        return {n for n, x in defaults if n not in self._excluded or values.get(n, x) == x}

    def set_excluded(self, names: Collection[str]) -> None:
        """Hide exactly the controls in `names`, and ignore their values."""
        self._excluded = names
        for control in self:
            control.visible = control.name not in names
        for heading, group in self._headings:
            heading.setVisible(not group.issubset(names))

    def get_changed_values(self, names: Collection[str] | None = None) -> dict[str, Any]:
        """Return the arguments that differ from their defaults: `names`, or all not excluded."""
        values = {}
        names = self._defaults.keys() - self._excluded if names is None else names
        for control in (control for control in self if control.name in names):
            value = control.parse_value() if isinstance(control, NumberField) else control.value
            if value is not None and value != self._defaults[control.name]:
                values[control.name] = value
        return values


def set_control_value(control: Control, value: Any) -> None:
    """Set a control to a value from a settings file, which a user may have edited."""
    if isinstance(control, NumberField):
        control.set_parsed_value(value)
    elif isinstance(control, ComboBox) and value not in control.choices:
        raise ValueError(f"{control.name} must be one of {control.choices}, got {value!r}")
    elif not isinstance(control, ComboBox) and not isinstance(value, type(control.value) | int):
        expected = type(control.value).__name__
        raise ValueError(f"{control.name} must have the type {expected}, got {value!r}")
    else:
        control.value = value


def is_static_map(layer: Layer) -> bool:
    """Return whether a layer has one value per pixel and is not live, so a script can read it."""
    return isinstance(layer, Image | Labels) and not is_live(layer) and not getattr(layer, "rgb", 0)


def create_map_box(viewer: ViewerModel, name: str, tooltip: str, label: str = "") -> LayerComboBox:
    """Return a selector for an optional layer whose data becomes the argument `name`."""
    keywords = {"name": name, "label": label or _format_label(name), "tooltip": tooltip}
    return LayerComboBox(viewer, is_static_map, nullable=True, **keywords)


def create_combo_box(name: str, choices: Sequence[str], tooltip: str, label: str = "") -> ComboBox:
    return ComboBox(name=name, label=label or _format_label(name), choices=choices, tooltip=tooltip)


def create_check_box(name: str, tooltip: str, label: str = "") -> CheckBox:
    return CheckBox(name=name, text=label or _format_label(name), tooltip=tooltip)


def create_spin_box(name: str, tooltip: str, label: str = "", **keywords: Any) -> SpinBox:
    return SpinBox(name=name, label=label or _format_label(name), tooltip=tooltip, **keywords)


def create_threads_field() -> NumberField:
    tooltip = "By default, one per CPU. The result does not depend on the thread count."
    return NumberField("threads", tooltip, parser=int)


def create_connectivity_box() -> SpinBox:
    tooltip = "The number of axes along which neighbors may differ. 1 excludes diagonals."
    return create_spin_box("connectivity", tooltip, min=1, max=3)


def create_seed_box() -> SpinBox:
    return create_spin_box("seed", "The same input and seed give the same result.", max=2**31 - 1)


def _format_label(name: str) -> str:
    return name.replace("_", " ").capitalize()
