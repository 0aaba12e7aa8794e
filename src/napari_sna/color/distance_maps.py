"""Distances between colors, and per-pixel distance maps."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_sna import _core
from napari_sna._utils.arrays import to_array_like, to_bool_mask
from napari_sna._utils.progress import Progress, validate_progress
from napari_sna._utils.validation import (
    is_auto,
    resolve_thread_count,
    validate_bool,
    validate_choice,
    validate_integer,
)
from napari_sna.color.distances import DistanceOptions, Noise, NoiseGain
from napari_sna.color.inputs import ColorInputs, validate_seed_labels
from napari_sna.inputs.image import (
    ChannelAxis,
    check_connectivity,
    validate_image,
    validate_pixel_map,
)

REDUCTIONS = tuple(_core.Reduction.__members__)

_MAX_FLOAT32_UNIT = 1e12  # With a larger unit or inverse unit, squares may not fit in float32.
_FLOAT_OVERSHOOT = 2  # Float colors may exceed their data range by this factor.


def distance(
    a: ArrayLike,
    b: ArrayLike,
    kind: str = "sqeuclidean",
    *,
    noise: ArrayLike = 1.0,
    noise_gain: float = 0.0,
    ignore_highlights: bool = False,
    white: ArrayLike | None = None,
    data_range: float | None = None,
    threads: int | None = None,
) -> Any:
    """Compute the distances between two broadcastable arrays of colors.

    Parameters
    ----------
    a, b : array_like
        Colors, with channels on the last axis.
    kind, noise, noise_gain, ignore_highlights, white, threads
        See `distance_map`. `noise` and `noise_gain` cannot be "auto".
    data_range : float, optional
        The value of white, for "lab". The default is 1 for floats up to 2, and otherwise the
        smaller of 255 and 65535 that covers the values.

    Returns
    -------
    float or ndarray of float64
        The broadcast shape without its last axis, computed in single precision. NaN where a
        color is not finite.

    Examples
    --------
    >>> distance([250, 0, 0], [125, 0, 0], "angle").round(6).item()
    0.0
    >>> distance([[250, 0, 0], [0, 1, 0]], [0, 0, 250], "same-class", noise=4).round(1).tolist()
    [3906.2, 0.1]
    """
    if is_auto(noise) or is_auto(noise_gain):
        raise ValueError("noise and noise_gain cannot be estimated without an image: pass numbers")
    a, b = _validate_colors("a", a), _validate_colors("b", b)
    try:
        shape = np.broadcast_shapes(a.shape, b.shape)
    except ValueError:
        raise ValueError(f"cannot broadcast a of shape {a.shape} with b of {b.shape}") from None
    if shape[-1] == 0:
        raise ValueError(f"a and b must have at least one channel, got shape {shape}")
    if 0 in shape:
        return np.empty(shape[:-1])
    pairs = np.stack(np.broadcast_arrays(a, b)).reshape(2, -1, shape[-1])
    if data_range is None and kind == "lab":
        data_range = _infer_data_range(pairs)
    image = validate_image(pairs, channel_axis=-1, data_range=data_range, keep_channels=True)
    inputs = ColorInputs(image, kind, DistanceOptions(noise, noise_gain, white, ignore_highlights))
    first, second = inputs.pixels.values[0]
    mask = None if image.mask is None else image.mask[0, 0] & image.mask[0, 1]
    values = _core.compute_distances(
        first,
        second,
        inputs.pixels.white,
        inputs.engine_distance,
        mask,
        resolve_thread_count(threads),
        progress=None,
    )
    return _to_user_units(values.astype(np.float64), inputs.unit).reshape(shape[:-1])[()]


def distance_map(
    image: ArrayLike,
    kind: str = "same-class",
    *,
    reference: ArrayLike | None = None,
    reduce: str = "max",
    connectivity: int = 1,
    noise: Noise = "auto",
    noise_gain: NoiseGain = 0.0,
    ignore_highlights: bool = False,
    white: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    mask: ArrayLike | None = None,
    data_range: float | None = None,
    alpha: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> NDArray[np.floating[Any]]:
    """Compute each pixel's distance to its neighbors, or to a reference color.

    Parameters
    ----------
    image : array_like
        See `segment`, also for `channel_axis` and the parameters after it.
    kind : str
        "sqeuclidean", "lab" and "mahalanobis" (in units of the noise) measure differences.
        "angle" compares directions, so it is invariant to shading. "same-class",
        "same-class-exact" and "common-mean" test the difference in direction against the noise,
        which downweights dark pixels.
    reference : array_like, optional
        A color in the units of the image, or a region: an array with the spatial shape of the
        image that is nonzero inside. A region is represented by its mean color, or by its
        principal direction if `kind` is invariant to shading.
    reduce : {"max", "mean"}
        Without `reference`, the reduction over the distances to a pixel's neighbors.
    connectivity : int
        The maximum number of axes along which a neighbor is offset.
    noise : float, sequence of float or "auto"
        The standard deviation of the noise, overall or per channel, in the units of the image.
        "auto" estimates it. "sqeuclidean", "lab" and "angle" do not use it.
    noise_gain : float or "auto"
        For signal-dependent noise, whose variance is ``noise**2 + noise_gain * value``.
    ignore_highlights : bool
        Whether to project out the illuminant color, so that a highlight matches its surface. Red
        and pink are then the same color. Not supported by "lab".
    white : sequence of float, optional
        The illuminant color, with one value per channel at any scale. The default is white.

    Returns
    -------
    ndarray
        The shape of the image without its channel axis. Masked pixels are NaN. The dtype is
        float32, unless the squares of the image's values require float64.

    Examples
    --------
    >>> distance_map(np.array([[1, 1, 4]]), "sqeuclidean").tolist()
    [[0.0, 9.0, 9.0]]
    """
    reduction = _core.Reduction[validate_choice("reduce", reduce, REDUCTIONS)]
    connectivity = validate_integer("connectivity", connectivity, minimum=1)
    threads, progress = resolve_thread_count(threads), validate_progress(progress)
    alpha = validate_bool("alpha", alpha)
    validated = validate_image(
        image, channel_axis=channel_axis, alpha=alpha, mask=mask, data_range=data_range
    )
    check_connectivity(connectivity, validated.shape)
    options = DistanceOptions(noise, noise_gain, white, ignore_highlights)
    inputs = ColorInputs(validated, kind, options)
    pixels, metric, mask = inputs.pixels, inputs.engine_distance, validated.mask
    if reference is None:
        values = _core.compute_neighbor_distances(
            pixels.values,
            pixels.white,
            metric,
            mask,
            connectivity,
            reduction,
            threads,
            progress=progress,
        )
    else:
        color = _resolve_reference(reference, inputs, threads) * np.float32(pixels.white)
        values = _core.compute_distances(
            pixels.values, color, pixels.white, metric, mask, threads, progress=progress
        )
    if progress is not None:
        progress(1.0)
    return _to_user_units(values, inputs.unit).reshape(validated.shape)


def _validate_colors(name: str, colors: ArrayLike) -> NDArray[Any]:
    array = np.atleast_1d(np.asanyarray(colors))
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must contain real numbers, got {array.dtype}")
    return np.ma.filled(array * 1.0, np.nan) if np.ma.is_masked(array) else np.asarray(array)


def _infer_data_range(colors: NDArray[Any]) -> float:
    maximum = float(colors.max(initial=0, where=np.isfinite(colors)))
    overshoot = _FLOAT_OVERSHOOT if colors.dtype.kind in "bf" else 1
    if colors.dtype.kind in "bf" and maximum <= overshoot:
        return 1.0
    return 255.0 if maximum <= overshoot * 255 else 65535.0


def _resolve_reference(
    reference: ArrayLike, inputs: ColorInputs, threads: int
) -> NDArray[np.float32]:
    """Return the color that `reference` specifies, in engine units."""
    image, array, count = inputs.image, to_array_like(reference), inputs.image.n_channels
    # A 1-D image can have the shape of a color. Only a boolean array is then a region.
    is_color = array.size == count and array.ndim < 2 and array.dtype.kind != "b"
    if tuple(array.shape) == image.shape and not is_color:
        region = to_bool_mask(validate_pixel_map("reference", array, image.shape))
        seeds = validate_seed_labels("reference", region.reshape(image.shape), image)
        return inputs.compute_centers(seeds, threads)
    if array.ndim > 1 or array.size not in (count, count + image.has_dropped_channel):
        raise ValueError(
            f"reference must have shape ({count},) for a color or {image.shape} for a region, "
            f"got {tuple(array.shape)}"
        )
    return inputs.to_engine_colors("reference", array)


def _to_user_units(values: NDArray[Any], unit: float) -> NDArray[np.floating[Any]]:
    if unit == 1:
        return values
    if 1 / _MAX_FLOAT32_UNIT < unit < _MAX_FLOAT32_UNIT:
        values *= unit * unit
        return values
    with np.errstate(over="ignore"):
        return values.astype(np.float64) * unit * unit
