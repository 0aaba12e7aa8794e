"""A georeference as the attributes of a Zarr array, in GeoZarr's proj and spatial conventions."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from napari_sna.io.metadata import Georeference

_CONVENTIONS = (
    {"name": "proj", "uuid": "f17cb550-5864-4468-aeb7-f3180cfb622f"},
    {"name": "spatial", "uuid": "689b58e2-cf7b-45e0-9fff-9cfc0883d6b4"},
)
_PRIVATE_KEY = "napari-sna"  # The conventions have no control points and no RPCs.


def build_attributes(
    georeference: Georeference | None, axis_names: Sequence[str]
) -> dict[str, Any]:
    if georeference is None:
        return {}
    attributes: dict[str, Any] = {
        "zarr_conventions": list(_CONVENTIONS),
        "spatial:dimensions": list(axis_names[-2:]),
    }
    if crs := georeference.crs:
        attributes["proj:code" if re.fullmatch(r"\w+:\d+", crs) else "proj:wkt2"] = crs
    if georeference.transform:
        attributes["spatial:transform"] = list(georeference.transform)
    if georeference.gcps or georeference.rpcs:
        attributes[_PRIVATE_KEY] = {
            "gcps": georeference.gcps,
            "rpcs": dict(georeference.rpcs or {}),
        }
    return attributes


def parse_georeference(attributes: Mapping[str, Any]) -> Georeference | None:
    transform, private = attributes.get("spatial:transform"), attributes.get(_PRIVATE_KEY, {})
    if transform:
        a, b, c, d, e, f = map(float, transform[:6])
        if attributes.get("spatial:registration") == "node":  # The transform is of pixel centers.
            c, f = c - (a + b) / 2, f - (d + e) / 2
        transform = (a, b, c, d, e, f)
    georeference = Georeference(
        transform or None,
        attributes.get("proj:code") or attributes.get("proj:wkt2"),
        tuple(map(tuple, private.get("gcps", ()))),
        private.get("rpcs") or None,
    )
    return None if georeference == Georeference() else georeference
