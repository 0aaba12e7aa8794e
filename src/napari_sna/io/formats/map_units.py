"""The pixel size of a georeferenced grid."""

import math
from dataclasses import replace
from importlib.util import find_spec

from napari_sna.io.formats.gdal_dataset import open_gdal_session
from napari_sna.io.metadata import Metadata

_MAX_SHEAR = 1e-6  # The cosine of the angle between rows and columns.


def add_map_spacing(metadata: Metadata, spatial_ndim: int) -> Metadata:
    """Return `metadata` with the spacing in meters, if it has a rectangular, projected grid."""
    georeference = metadata.georeference
    if not (georeference and georeference.transform and georeference.crs and find_spec("rasterio")):
        return metadata
    with open_gdal_session() as rasterio:
        crs = rasterio.CRS.from_user_input(georeference.crs)
        meters_per_unit = crs.linear_units_factor[1] if crs.is_projected else 0
    a, b, _, d, e, _ = georeference.transform
    height, width = math.hypot(b, e), math.hypot(a, d)
    if not meters_per_unit or abs(a * b + d * e) > _MAX_SHEAR * height * width:
        return metadata
    spacing = (height * meters_per_unit, width * meters_per_unit)
    plane = replace(metadata.fit_axes(2), translation=None).override(spacing=spacing, unit="m")
    return plane.fit_axes(spatial_ndim)
