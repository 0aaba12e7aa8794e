"""Outlines as a GeoJSON feature collection (RFC 7946), with the members that QuPath reads."""

import json
import math
from collections.abc import Iterable
from typing import Any, BinaryIO

from napari_sna.io.interface import OutlineRequest
from napari_sna.measurements.outlines import Outline, Ring


def write_outlines(file: BinaryIO, outlines: Iterable[Outline], request: OutlineRequest) -> None:
    """Write one feature on each line, so that the collection is never in memory."""
    encoder = json.JSONEncoder(separators=(",", ":"), check_circular=False)
    file.write(b'{"type":"FeatureCollection","features":[')
    for index, outline in enumerate(outlines):
        file.write(b",\n" if index else b"\n")
        file.write(encoder.encode(_build_feature(outline, request)).encode())
    file.write(b"\n]}\n")


def _build_feature(outline: Outline, request: OutlineRequest) -> dict[str, Any]:
    polygons = [list(map(_close_ring, polygon)) for polygon in outline.polygons]
    geometry: dict[str, Any] = {"type": "MultiPolygon", "coordinates": polygons}
    if len(polygons) == 1:
        geometry = {"type": "Polygon", "coordinates": polygons[0]}
    if outline.z is not None or outline.frame is not None:
        geometry["plane"] = {"c": -1, "z": outline.z or 0, "t": outline.frame or 0}
    properties: dict[str, Any] = {"objectType": request.object_type, "name": str(outline.label)}
    if request.get_measurements:
        # JSON has no NaN, and QuPath shows a measurement that an object lacks as NaN.
        values = request.get_measurements(outline).items()
        properties["measurements"] = {name: x for name, x in values if math.isfinite(x)}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _close_ring(ring: Ring) -> list[list[int]]:
    vertices = ring.tolist()
    return [*vertices, vertices[0]]
