"""Conversion of results to napari layers, and of layers to input arrays."""

from napari_sna.layers import classes, distances, phase  # noqa: F401 (register their result types)
from napari_sna.layers.heights import exaggerate, view_in_3d
from napari_sna.layers.images import open_image
from napari_sna.layers.levels import Levels
from napari_sna.layers.objects.display import (
    delete_object,
    filter_objects,
    get_edits,
    merge_objects,
    split_object,
    undo_edit,
)
from napari_sna.layers.objects.measuring import export_layer, measure_layer
from napari_sna.layers.output import add
from napari_sna.layers.rasters import open_raster
from napari_sna.layers.regions import keep, show_level
from napari_sna.layers.saving import open_hierarchy, save_hierarchy
from napari_sna.layers.source import Source
from napari_sna.layers.view import visible_part
from napari_sna.layers.writing import save_raster

__all__ = [
    "Levels",
    "Source",
    "add",
    "delete_object",
    "exaggerate",
    "export_layer",
    "filter_objects",
    "get_edits",
    "keep",
    "measure_layer",
    "merge_objects",
    "open_hierarchy",
    "open_image",
    "open_raster",
    "save_hierarchy",
    "save_raster",
    "show_level",
    "split_object",
    "undo_edit",
    "view_in_3d",
    "visible_part",
]
