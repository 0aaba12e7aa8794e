"""Readers for images and rasters, and atomic writers for results."""

from napari_sna.io.image_file import ImageFile
from napari_sna.io.image_reader import (
    IMAGE_SUFFIXES,
    list_series,
    read_image,
    read_map,
    read_map_file,
)
from napari_sna.io.label_writer import LABEL_SUFFIXES, write_labels
from napari_sna.io.metadata import Georeference, Metadata
from napari_sna.io.outline_writer import OUTLINE_SUFFIXES, write_outlines
from napari_sna.io.portable_options import make_portable, resolve_options
from napari_sna.io.raster import Raster
from napari_sna.io.raster_reader import read_coherence, read_dem, read_mask, read_phase, read_raster
from napari_sna.io.raster_writer import RASTER_SUFFIXES, write_phase, write_raster
from napari_sna.io.settings import Settings, read_settings, write_settings
from napari_sna.io.table_writer import write_table
from napari_sna.io.tie_points import read_tie_points
from napari_sna.io.windows import Size

__all__ = [
    "IMAGE_SUFFIXES",
    "LABEL_SUFFIXES",
    "OUTLINE_SUFFIXES",
    "RASTER_SUFFIXES",
    "Georeference",
    "ImageFile",
    "Metadata",
    "Raster",
    "Settings",
    "Size",
    "list_series",
    "make_portable",
    "read_coherence",
    "read_dem",
    "read_image",
    "read_map",
    "read_map_file",
    "read_mask",
    "read_phase",
    "read_raster",
    "read_settings",
    "read_tie_points",
    "resolve_options",
    "write_labels",
    "write_outlines",
    "write_phase",
    "write_raster",
    "write_settings",
    "write_table",
]
