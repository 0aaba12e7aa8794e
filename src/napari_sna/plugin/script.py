"""Records of the calls that widgets make, and their Python source for "Copy as Python"."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from napari.layers import Layer

from napari_sna import comparison
from napari_sna.layers import Source
from napari_sna.layers.record import find_layer

Function = Callable[..., Any]

_HEADER_TEMPLATE = """\
import napari

import napari_sna as sna
from napari_sna import {modules}

viewer = napari.current_viewer()
source = layers.Source({source})
"""


@dataclass(frozen=True)
class Expression:
    """An argument that has no literal form."""

    code: str

    def __repr__(self) -> str:
        return self.code


@dataclass(frozen=True)
class LayerReference:
    """Identifies a layer across renames, without keeping it alive."""

    unique_id: Hashable
    initial_name: str

    def format_code(self, layers: Iterable[Layer]) -> str:
        layer = find_layer(layers, self.unique_id)
        return f"viewer.layers[{self.initial_name if layer is None else layer.name!r}]"


@dataclass(frozen=True)
class Call:
    """A call to a function of `napari_sna` or `comparison`, without its first argument."""

    function: Function
    aligned: dict[str, LayerReference]  # Arguments that are read from other layers.
    options: dict[str, Any]  # Arguments that are literals.

    @property
    def namespace(self) -> str:
        return "comparison" if self.function.__module__ == comparison.__name__ else "sna"

    def format_code(self, layers: Iterable[Layer], variable: str, first_argument: str) -> str:
        """Return a statement that assigns the result of the call to `variable`."""
        aligned = (
            f"{name}=source.read_aligned({reference.format_code(layers)})"
            for name, reference in self.aligned.items()
        )
        arguments = [first_argument, *aligned, *_format_keywords(self.options)]
        return _format_call(variable, f"{self.namespace}.{self.function.__name__}", arguments)


@dataclass(frozen=True)
class Recipe:
    """A call whose first argument is the data of a layer."""

    image: LayerReference
    selection: dict[str, Any]  # The keyword arguments of `Source`.
    call: Call

    def format_code(self, layers: Iterable[Layer]) -> str:
        """Return code for napari's console that defines ``source`` and ``result``."""
        source = ", ".join([self.image.format_code(layers), *_format_keywords(self.selection)])
        modules = "comparison, layers" if self.call.namespace == "comparison" else "layers"
        header = _HEADER_TEMPLATE.format(modules=modules, source=source)
        return header + self.call.format_code(layers, "result", "source.read()")


def bind_arguments(
    function: Function, source: Source, aligned: Mapping[str, Layer], options: dict[str, Any]
) -> tuple[Function, Call]:
    """Return a partial `function` that reads the `aligned` layers when called, and its record."""

    def call_function(first_argument: object, **keywords: Any) -> Any:
        arrays = {name: source.read_aligned(layer) for name, layer in aligned.items()}
        return function(first_argument, **arrays, **options, **keywords)

    references = {
        key: LayerReference(layer.unique_id, layer.name) for key, layer in aligned.items()
    }
    return call_function, Call(function, references, options)


def format_correction(keywords: Mapping[str, Any], strokes: Layer | None) -> str:
    """Return a statement that corrects the result of a `Recipe`."""
    arguments = ["result", "source.read()", *_format_keywords(keywords)]
    if strokes is not None:
        arguments.append(f"strokes=source.read_aligned(viewer.layers[{strokes.name!r}])")
    return _format_call("result", "sna.correct", arguments)


def format_relabeling(keywords: Mapping[str, Any], frame: int | None) -> str:
    """Return a statement that calls `Hierarchy.relabel` on the result, or on one of its frames."""
    variable = "result" if frame is None else f"result[{frame}]"
    return _format_call(variable, f"{variable}.relabel", _format_keywords(keywords))


def format_layers_add(variable: str, options: Mapping[str, Any]) -> str:
    """Return a statement that adds the result in `variable` to the viewer."""
    arguments = ["viewer", variable, "like=source", *_format_keywords(options)]
    return f"layers.add({', '.join(arguments)})\n"


def _format_call(variable: str, function: str, arguments: Iterable[str]) -> str:
    lines = "".join(f"    {argument},\n" for argument in arguments)
    return f"{variable} = {function}(\n{lines})\n"


def _format_keywords(values: Mapping[str, Any]) -> list[str]:
    return [f"{name}={value!r}" for name, value in values.items()]
