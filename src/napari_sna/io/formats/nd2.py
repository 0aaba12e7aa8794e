"""Nikon ND2 files, through the library nd2."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna._utils.optional import import_optional
from napari_sna.blockwise.grid import Box
from napari_sna.io.formats.scenes import RGB_NAMES, SERIES_AXIS, Scene, assemble_planes
from napari_sna.io.interface import ReadRequest
from napari_sna.io.metadata import AxisCalibration

ND2_EXTRA = ("nd2", "microscopy")
_PLANE_AXES = "CYXS"  # A plane has all channels. The other axes are the experiment's loops.


def is_nd2(request: ReadRequest) -> bool:
    """A legacy file has the signature of JPEG 2000, so only its suffix identifies it."""
    is_modern = request.signature.startswith(b"\xda\xce\xbe\x0a")
    return is_modern or request.path.suffix.lower() == ".nd2"


def list_scenes(path: Path) -> list[Scene]:
    """Describe the file as one array, in which the stage positions are a series axis."""
    with _open_file(path) as file:
        sizes, channels = _get_sizes(file), file.metadata.channels or []
        is_calibrated = channels[0].volume.axesCalibrated if channels else [False] * 3
        calibrations = {
            axis: AxisCalibration(size, "µm")
            for axis, size, flag in zip("XYZ", file.voxel_size(), is_calibrated, strict=True)
            if flag or size != 1  # nd2 returns 1 for an unknown size.
        }
        names: dict[str, Any] = {"C": [channel.channel.name for channel in channels]}
        names["S"] = RGB_NAMES if sizes["S"] > 1 else ()
        for loop in file.experiment:
            if loop.type == "XYPosLoop":
                names["P"] = [point.name for point in loop.parameters.points]
            elif loop.type in ("TimeLoop", "NETimeLoop"):
                calibrations["T"] = AxisCalibration(_get_time_step(loop.parameters), "s")
        is_mapped = not file.is_legacy and file.attributes.compressionType != "lossless"
        scene = Scene(
            "",
            "".join(dim if dim in "TZYXCS" else SERIES_AXIS for dim in sizes),
            tuple(sizes.values()),
            file.dtype,
            partial(_read_window, path),
            calibrations,
            {axis: names.get(dim, ()) for axis, dim in enumerate(sizes)},
            None if is_mapped else [n if dim in _PLANE_AXES else 1 for dim, n in sizes.items()],
        )
    return [scene]


def _open_file(path: Path) -> Any:
    return import_optional(*ND2_EXTRA, "ND2").ND2File(path)


def _get_sizes(file: Any) -> dict[str, int]:
    """Return the sizes of the loops, followed by those of all `_PLANE_AXES`."""
    loops = {dim: size for dim, size in file.sizes.items() if dim not in _PLANE_AXES}
    return loops | {dim: file.sizes.get(dim, 1) for dim in _PLANE_AXES}


def _get_time_step(parameters: Any) -> float | None:
    """Return the seconds between frames, or None if the phases of the experiment differ in it."""
    phases = getattr(parameters, "periods", [parameters])
    if len({phase.periodMs for phase in phases}) != 1:
        return None
    # The requested period is 0 for an acquisition at full speed.
    return float(phases[0].periodDiff.avg or phases[0].periodMs) / 1000


def _read_window(path: Path, box: Box) -> NDArray[Any]:
    with _open_file(path) as file:
        shape = tuple(_get_sizes(file).values())
        loop_count = len(shape) - len(_PLANE_AXES)

        def read_plane(indices: dict[int, int]) -> Any:
            index = np.ravel_multi_index((0, *indices.values()), (1, *shape[:loop_count]))
            plane = file.read_frame(index).reshape(shape[loop_count:])
            return plane if file.is_legacy else plane[..., ::-1]  # Samples are stored as BGR.

        return assemble_planes(read_plane, range(loop_count), box, file.dtype)
