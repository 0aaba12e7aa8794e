"""Reading raster files as layers."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from numpy.typing import NDArray

from napari_sna import io
from napari_sna._utils.arrays import is_lazy
from napari_sna._utils.files import PathLike
from napari_sna.io import sidecars
from napari_sna.layers import colormaps
from napari_sna.layers.calibration import to_layer_keywords
from napari_sna.layers.multiscale import build_pyramid, load_coarsest_level, to_layer_data
from napari_sna.visualization.colormaps import estimate_contrast_limits

LayerData = tuple[Any, dict[str, Any], str]  # napari's (data, keywords, layer type).

# The words that InSAR processors use for each quantity in file names.
_QUANTITY_WORDS = {
    "phase": "phase phi pha int ifg igram interferogram wrap wrapped unw unwrapped diff flat",
    "coherence": "coh coherence cor corr correlation cc phsig",
    "height": "dem hgt height elevation",
    "labels": "conncomp components",
    "mask": "mask",
    "other": "amp amplitude mag magnitude mli confidence",
}
_QUANTITIES = {word: key for key, words in _QUANTITY_WORDS.items() for word in words.split()}
_READERS: dict[str, Callable[..., io.Raster]] = {
    "phase": io.read_phase,
    "coherence": io.read_coherence,
    "height": io.read_dem,
    "mask": io.read_mask,
    "labels": io.read_raster,
    "other": io.read_raster,
}
# Radar amplitude has a long tail, so the upper contrast limit is this multiple of the median.
_AMPLITUDE_LIMIT_FACTOR = 4
_MIN_PHASE_RANGE = 6.0  # Radians: almost one cycle.
_MAX_EAGER_PIXELS = 2**26  # A larger raster is read lazily, as a multiscale layer.


def open_raster(
    viewer: ViewerModel, path: PathLike, quantity: str | None = None, **options: Any
) -> list[Layer]:
    """Add a raster file to the viewer. Complex values become two layers, amplitude and phase.

    Parameters
    ----------
    viewer
        The napari viewer.
    path
        The raster, or its sidecar.
    quantity : {"phase", "coherence", "height", "mask", "labels", "other"}, optional
        What the file contains. By default it is inferred from the file name and the values.
    **options
        Passed to `napari_sna.io.read_raster`, such as ``width`` and ``dtype``.
    """
    layers = read_raster_layers(path, quantity, **options)
    return [viewer.add_layer(Layer.create(*layer_data)) for layer_data in layers]


def read_raster_layers(
    path: PathLike, quantity: str | None = None, **options: Any
) -> list[LayerData]:
    if quantity is not None and quantity not in _READERS:
        raise ValueError(f"quantity must be one of {', '.join(_READERS)}, got {quantity!r}")
    name = sidecars.find_data_path(Path(path)).name
    options.setdefault("lazy", is_large)
    quantity = quantity or infer_quantity(name)
    raster = _READERS[quantity or "other"](path, **options)
    if quantity is None and _is_wrapped_phase(raster.data):
        quantity, raster = "phase", io.read_phase(path, **options)
    return build_raster_layers(raster, name, quantity or "other")


def infer_quantity(file_name: str) -> str | None:
    """Return the quantity of the last word of `file_name` that denotes one, or None."""
    words = reversed(re.findall("[a-z]+", file_name.lower()))
    return next(filter(None, map(_QUANTITIES.get, words)), None)


def build_raster_layers(raster: io.Raster, name: str, quantity: str) -> list[LayerData]:
    """Return the layers that show `raster`, from bottom to top."""
    values, amplitude = raster.data, raster.amplitude
    if values.ndim < 2:
        raise ValueError(f"a layer requires at least 2 axes, but {name} has shape {values.shape}")
    if values.dtype.kind == "c":
        quantity, amplitude = "phase", np.abs(values)
        has_phase = (amplitude > 0) & np.isfinite(values)
        values = np.where(has_phase, np.angle(values), np.float32(np.nan))
    if amplitude is None:
        return [_build_layer(raster, values, name, quantity)]
    return [
        _build_layer(raster, amplitude, f"{name} amplitude", "amplitude"),
        _build_layer(raster, values, f"{name} phase", quantity),
    ]


def is_large(size: io.Size) -> bool:
    return size.pixels > _MAX_EAGER_PIXELS


def _is_wrapped_phase(values: NDArray[Any]) -> bool:
    if values.dtype.kind != "f":
        return False
    if is_lazy(values):
        values = load_coarsest_level(build_pyramid(values, None))
    low, high = estimate_contrast_limits(values)
    return high - low > _MIN_PHASE_RANGE and bool(colormaps.get_cyclic_style(low, high))


def _build_layer(raster: io.Raster, values: NDArray[Any], name: str, quantity: str) -> LayerData:
    roles = "".join("t" if axis == raster.frame_axis else "s" for axis in range(values.ndim))
    keywords = to_layer_keywords(raster.metadata, roles)
    if not 2 < values.ndim <= 4 and raster.metadata.axis_names is None:
        del keywords["axis_labels"]
    record = {"quantity": quantity, "file_metadata": raster.metadata}
    keywords |= {"name": name, "metadata": {"sna": record}}
    if is_labels := quantity in ("mask", "labels"):
        values = np.nan_to_num(values).clip(min=0).astype(np.uint32)
    data = sample = values
    if is_lazy(values):
        levels = build_pyramid(values, raster.frame_axis, raster.spacing)
        data, sample = to_layer_data(levels), load_coarsest_level(levels)
    if is_labels:
        return data, keywords, "labels"
    return data, keywords | {"rgb": False} | _choose_style(sample, quantity), "image"


def _choose_style(values: NDArray[Any], quantity: str) -> dict[str, Any]:
    low, high = estimate_contrast_limits(values)
    if quantity == "coherence":
        low, high = 0, 1
    elif quantity == "amplitude":
        sample = values.flat[:: 1 + values.size // 2**16]
        if (positive := sample[sample > 0]).size:
            low, high = 0, min(high, _AMPLITUDE_LIMIT_FACTOR * float(np.median(positive)))
    colormap = {"phase": colormaps.UNWRAPPED, "height": colormaps.TERRAIN}.get(quantity, "gray")
    cyclic = colormaps.get_cyclic_style(low, high) if quantity == "phase" else {}
    return cyclic or {"colormap": colormap, "contrast_limits": (low, high)}
