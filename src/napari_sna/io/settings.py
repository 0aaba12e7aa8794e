"""Settings files: the name of a function and its keyword arguments, as JSON."""

import difflib
import inspect
import json
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from napari_sna._utils.files import PathLike, open_atomic, to_local_path
from napari_sna.color.clustering import cluster
from napari_sna.color.distance_maps import distance_map
from napari_sna.color.region_growing import grow_regions
from napari_sna.io.portable_options import check_portable_options
from napari_sna.io.text import read_text
from napari_sna.objects.api import segment_objects
from napari_sna.objects.model import MODEL_NAMES
from napari_sna.segmentation.api import segment
from napari_sna.terrain.api import height
from napari_sna.unwrapping.api import unwrap

FORMAT_VERSION = 1
_KEYS = ("version", "function", "options")
_MAX_BYTES = 2**20
# Each function, and the options that its command adds to those of its signature.
_FUNCTIONS: dict[str, tuple[Callable[..., object], tuple[str, ...]]] = {
    "segment_objects": (segment_objects, ("seed_channel", "seed_diameter", "seed_model", "unit")),
    "segment": (segment, ("n_regions",)),
    "cluster": (cluster, ("frame_axis",)),
    "grow_regions": (grow_regions, ("frame_axis",)),
    "distance_map": (distance_map, ("frame_axis",)),
    "unwrap": (unwrap, ()),
    "height": (height, ()),
}
# The options in which a string is the path of a file.
_FILE_OPTIONS = {
    *("mask", "regions", "boundaries", "beta_map", "strokes", "painted", "seeds", "reference"),
    *("corr", "weights", "components", "tie_points", "flat_earth", "store"),
    *("height_of_ambiguity", "wavelength", "baseline", "slant_range", "incidence"),
}


class Settings(NamedTuple):
    """The name of a function of `napari_sna`, and its keyword arguments."""

    function: str
    options: dict[str, Any]


def write_settings(
    path: PathLike, function_name: str, options: Mapping[str, Any], *, overwrite: bool = False
) -> None:
    """Atomically write the keyword arguments of a function as JSON, for ``--settings``.

    Parameters
    ----------
    function_name : str
        "segment_objects", "segment", "cluster", "grow_regions", "distance_map", "unwrap", or
        "height", which also takes the options of "unwrap".
    options : mapping
        Numbers, strings, None, and lists or arrays of them. A per-pixel map or a model is a path.
        Sizes and channels may be as `resolve_options` takes them.
    """
    _check_options(function_name, options)
    directory, lines = to_local_path("path", path).resolve().parent, []
    for name, value in options.items():
        if _is_file_option(function_name, name, value):
            file = Path(value).resolve()  # A relative path lets the two files move together.
            is_inside = file.is_relative_to(directory)
            value = (file.relative_to(directory) if is_inside else file).as_posix()
        try:
            text = json.dumps(value, ensure_ascii=False, default=_convert_numpy)
        except TypeError:
            raise ValueError(f"{name} must be a literal or a path, got {value!r}") from None
        lines.append(f'\n    "{name}": {text}')
    header = f'{{\n  "version": {FORMAT_VERSION},\n  "function": "{function_name}",\n'
    with open_atomic(path, overwrite=overwrite) as output:
        output.write(f'{header}  "options": {{{",".join(lines)}\n  }}\n}}\n'.encode())


def read_settings(path: PathLike, function_name: str | None = None) -> Settings:
    """Read a file of `write_settings`. Its paths are relative to its directory, and become `Path`s.

    If `function_name` is given, the file must be for that function. "unwrap" and "height" accept
    each other's files, and "unwrap" then gets only its own options.
    """
    path = to_local_path("path", path)
    try:
        function, options = _parse_settings(read_text(path, _MAX_BYTES))
    except json.JSONDecodeError as error:
        cause = f"{error.msg} (line {error.lineno}, column {error.colno})"
        raise ValueError(f"{path} is not valid JSON: {cause}") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: {error}") from None
    if function_name not in (None, function):
        if {function, function_name} != {"unwrap", "height"}:
            raise ValueError(f"{path} has settings for {function}, not for {function_name}")
        function, names = function_name, _list_options(function_name)
        options = {name: value for name, value in options.items() if name in names}
    for name, value in options.items():
        if _is_file_option(function, name, value):
            options[name] = path.resolve().parent / to_local_path(name, value).expanduser()
    return Settings(function, options)


def _parse_settings(text: str) -> Settings:
    if "\ufffd" in text:
        raise ValueError("the text is not Unicode: save it as UTF-8")
    content = json.loads(text, object_pairs_hook=_build_object)
    if not isinstance(content, dict) or not {"function", "options"} <= set(content):
        raise ValueError(f"a settings file must be a JSON object with the keys {', '.join(_KEYS)}")
    if (version := content.get("version", FORMAT_VERSION)) != FORMAT_VERSION:
        remedy = ": upgrade napari-sna" if isinstance(version, int) else ""
        raise ValueError(f"version must be the number {FORMAT_VERSION}, got {version!r}{remedy}")
    _check_names(content, _KEYS, "key")
    if not isinstance(content["options"], dict):
        raise ValueError(f"options must be a JSON object, got {content['options']!r}")
    _check_options(content["function"], content["options"])
    return Settings(content["function"], content["options"])


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key {name!r} occurs {count} times")
    return dict(pairs)


def _check_options(function_name: str, options: Mapping[str, Any]) -> None:
    if function_name not in list(_FUNCTIONS):
        choices = ", ".join(_FUNCTIONS)
        raise ValueError(f"function must be one of {choices}, got {function_name!r}")
    _check_names(options, _list_options(function_name), f"option of {function_name}")
    check_portable_options(options)


def _check_names(names: Iterable[str], known: Iterable[str], noun: str) -> None:
    known, descriptions = sorted(known), []
    for name in names:
        if name not in known:
            matches = difflib.get_close_matches(name.lower(), known, 1)
            descriptions.append(
                repr(name) + (f" (did you mean {matches[0]!r}?)" if matches else "")
            )
    if descriptions:
        raise ValueError(f"unknown {noun}: {', '.join(descriptions)}")


def _list_options(function_name: str) -> set[str]:
    function, extra_names = _FUNCTIONS[function_name]
    _, *parameters = inspect.signature(function).parameters.values()
    names = {each.name for each in parameters if each.kind is not each.VAR_KEYWORD} - {"progress"}
    if function_name == "height":
        names |= _list_options("unwrap")
    return names.union(extra_names)


def _is_file_option(function_name: str, name: str, value: object) -> bool:
    if function_name == "segment_objects" and name in ("model", "seed_model"):
        return isinstance(value, str | os.PathLike) and value not in MODEL_NAMES
    return isinstance(value, str | os.PathLike) and name in _FILE_OPTIONS


def _convert_numpy(value: object) -> object:
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError
    return value.tolist()
