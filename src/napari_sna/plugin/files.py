"""The reader and writers of napari's File menu."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari import current_viewer
from napari_builtins.io import napari_write_image, napari_write_labels

from napari_sna.io import list_series
from napari_sna.layers.images import read_image_layer
from napari_sna.layers.rasters import read_raster_layers
from napari_sna.layers.saving import read_regions, write_regions
from napari_sna.layers.writing import is_ordinary_image, write_layer_data

_Paths = str | list[str]

_MICROSCOPY_SUFFIXES = (".czi", ".nd2", ".lif")


def get_reader(path: _Paths) -> Callable[[_Paths], list[Any]] | None:
    """Return the reader of one image, raster or saved hierarchy, or None for a stack of files."""
    return _read_layers if isinstance(path, str) or len(path) == 1 else None


def write_image(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Write an Image layer as a raster."""
    return _write_layer(path, data, attributes, is_labels=False)


def write_labels(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Write a Labels layer as a raster."""
    return _write_layer(path, data, attributes, is_labels=True)


def write_hierarchy(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Write a regions layer with every level of its hierarchy."""
    viewer = current_viewer()
    layers = [] if viewer is None else list(getattr(viewer, "__wrapped__", viewer).layers)
    write_regions(path, data, attributes, layers, overwrite=True)
    return [path]


def _read_layers(paths: _Paths) -> list[Any]:
    path = Path(paths if isinstance(paths, str) else paths[0])
    if path.suffix.lower() in _MICROSCOPY_SUFFIXES:
        if (count := len(list_series(path))) > 1:
            raise ValueError(f"{path} has {count} scenes: select one with a widget's Open images")
        return [read_image_layer(path)]
    return read_regions(path) if path.suffix.lower() == ".sna" else read_raster_layers(path)


def _write_layer(path: str, data: Any, attributes: dict[str, Any], *, is_labels: bool) -> list[str]:
    # napari may select this plugin for any TIFF, so other layers go to its built-in writer.
    if path.lower().endswith((".tif", ".tiff")) and is_ordinary_image(attributes):
        builtin_writer = napari_write_labels if is_labels else napari_write_image
        return list(filter(None, [builtin_writer(path, data, attributes)]))
    # napari's dialog has confirmed the replacement.
    write_layer_data(path, data, attributes, is_labels=is_labels, overwrite=True)
    return [path]
