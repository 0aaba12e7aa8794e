"""Clustering of pixels by color: k-means, principal components and a Markov random field."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_sna import _core
from napari_sna._utils.errors import Option, OptionValueError
from napari_sna._utils.progress import Progress, validate_progress
from napari_sna._utils.validation import (
    resolve_thread_count,
    validate_bool,
    validate_choice,
    validate_integer,
    validate_seed,
)
from napari_sna.color.distances import KINDS, SCALE_FREE, DistanceOptions, Noise, NoiseGain
from napari_sna.color.inputs import (
    ColorInputs,
    Threshold,
    choose_statistical_distance,
    resolve_seeds,
)
from napari_sna.color.result import Classes, build_classes
from napari_sna.inputs.image import ChannelAxis, Image, to_volume_spacing, validate_image

METHODS = ("kmeans", "principal-components", "mrf")
UPDATES = ("auto", *_core.PrototypeUpdate.__members__)
DISTANCES = ("auto", *KINDS)
MAX_CLASSES = 4096

_SATURATION_FRACTION = 0.9999  # Of data_range; below 1 to allow for rounding.


def cluster(
    image: ArrayLike,
    n_classes: int | None = None,
    *,
    method: str = "kmeans",
    distance: str = "auto",
    prototypes: ArrayLike | None = None,
    points: ArrayLike | None = None,
    painted: ArrayLike | None = None,
    update: str = "auto",
    beta: Threshold = "auto",
    reliability: bool = True,
    sweeps: int = 40,
    noise: Noise = "auto",
    noise_gain: NoiseGain = 0.0,
    ignore_highlights: bool = False,
    keep_grey: bool = True,
    white: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    data_range: float | None = None,
    alpha: bool = False,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Classes:
    """Cluster the pixels into color classes, which need not be connected.

    Parameters
    ----------
    image : array_like
        See `segment`, also for `channel_axis` and the parameters after it.
    n_classes : int, optional
        The number of classes to find. They are sorted by decreasing size, and empty ones are
        dropped. Not needed if `prototypes`, `points` or `painted` defines the classes.
    method : {"kmeans", "principal-components", "mrf"}
        "kmeans" assigns each pixel to the nearest mean. "principal-components" assigns it to the
        nearest principal direction, which is invariant to shading. "mrf" adds a boundary cost,
        so that dark, noisy and specular pixels take the class of their neighbors.
    distance : str
        "auto", or a `kind` of `distance_map`. "auto" is "sqeuclidean" for "kmeans", "angle" for
        "principal-components", and "same-class" for "mrf" ("mahalanobis" for a grayscale image).
    prototypes : array_like, optional
        One color per class, in the units of the image.
    points : array_like, optional
        One seed pixel per class, as (row, column) or (plane, row, column).
    painted : array_like of int, optional
        A label image with seed pixels for each class, and 0 elsewhere. Its labels are preserved.
    update : {"auto", "fixed", "mean", "sample"}
        Whether prototypes are fixed, move to the mean or principal direction of their pixels, or
        (for "mrf") are sampled from them. "auto" is "fixed" for user-defined classes, else "mean".
    beta : float or "auto"
        For "mrf", the cost per unit of boundary length, in the units of the distance.
    reliability : bool
        For "mrf", whether to downweight pixels by their noise, where their neighbors disagree,
        and where an ignored highlight saturates. This replaces "angle" with "same-class", its
        noise-weighted form.
    sweeps : int
        For "mrf", the number of annealing sweeps. Each samples every pixel once.
    noise, noise_gain, ignore_highlights, white
        See `distance_map`.
    keep_grey : bool
        With `ignore_highlights`, whether gray remains a distinct color. Otherwise it has no hue
        and matches any class.

    Returns
    -------
    Classes

    Examples
    --------
    >>> classes = cluster(np.array([[10, 12, 11, 200]]), 2)
    >>> classes.labels.tolist(), classes.prototypes.tolist()
    ([[1, 1, 1, 2]], [[11.0], [200.0]])
    """
    validate_choice("method", method, METHODS)
    if validate_choice("update", update, UPDATES) == "sample" and method != "mrf":
        raise OptionValueError(
            t"{Option('update', update)} requires {Option('method', 'mrf')}, got {method!r}"
        )
    reliability, alpha = validate_bool("reliability", reliability), validate_bool("alpha", alpha)
    sweeps = validate_integer("sweeps", sweeps, minimum=0)
    seed, threads = validate_seed(seed), resolve_thread_count(threads)
    validated = validate_image(
        image,
        channel_axis=channel_axis,
        alpha=alpha,
        mask=mask,
        spacing=spacing,
        data_range=data_range,
    )
    kind = _resolve_distance(distance, method, reliability, validated)
    options = DistanceOptions(noise, noise_gain, white, ignore_highlights)
    inputs = ColorInputs(validated, kind, options, keep_gray=keep_grey)
    seeds = resolve_seeds(validated, points, painted, prototypes)
    initial = None if prototypes is None else inputs.to_engine_colors("prototypes", prototypes)
    if seeds is not None:
        initial = inputs.compute_centers(seeds, threads)
    n_classes = _resolve_class_count(n_classes, initial)
    if update == "auto":
        update = "mean" if initial is None else "fixed"

    pixels, is_principal = inputs.pixels, method != "kmeans" and kind in SCALE_FREE
    saturation = _SATURATION_FRACTION * (validated.data_range - np.max(pixels.offset)) / pixels.unit
    mrf = _core.MrfOptions(
        inputs.to_engine_threshold("beta", beta), reliability, saturation, sweeps
    )
    result = _core.cluster_pixels(
        pixels.values,
        pixels.white,
        inputs.engine_distance,
        white_fraction=inputs.white_fraction,
        mask=validated.mask,
        spacing=to_volume_spacing(validated.spacing),
        prototypes=initial,
        options=_core.ClusterOptions(
            class_count=n_classes,
            center_rule=_core.CenterRule.principal if is_principal else _core.CenterRule.mean,
            update=_core.PrototypeUpdate[update],
            mrf=mrf if method == "mrf" else None,
            seed=seed,
        ),
        threads=threads,
        progress=validate_progress(progress),
    )
    parameters = {
        "n_classes": n_classes,
        "method": method,
        "update": update,
        "spacing": list(validated.spacing),
        "seed": seed,
    }
    if method == "mrf":
        beta = inputs.from_engine_distance(result.beta)
        parameters |= {"beta": beta, "reliability": reliability, "sweeps": sweeps}
    classes = build_classes(result, inputs, seeds, parameters, alpha, threads, sort=initial is None)
    if progress is not None:
        progress(1.0)
    return classes


def _resolve_distance(distance: str, method: str, reliability: bool, image: Image) -> str:
    validate_choice("distance", distance, DISTANCES)
    if method == "principal-components":
        if image.n_channels == 1:
            raise ValueError(f"method {method!r} requires a color image, but image has one channel")
        if distance not in ("auto", *SCALE_FREE):
            raise ValueError(
                f"method {method!r} compares directions, so distance must be one of "
                f"{', '.join(map(repr, SCALE_FREE))}, got {distance!r}"
            )
        return "angle" if distance == "auto" else distance
    if method == "kmeans":
        return "sqeuclidean" if distance == "auto" else distance
    if distance == "angle" and reliability and image.n_channels > 1:
        return "same-class"
    return choose_statistical_distance(image) if distance == "auto" else distance


def _resolve_class_count(n_classes: int | None, prototypes: NDArray[np.float32] | None) -> int:
    if n_classes is not None:
        count = validate_integer("n_classes", n_classes, minimum=1)
    elif prototypes is not None:
        count = len(prototypes)
    else:
        raise ValueError("one of n_classes, prototypes, points or painted is required")
    if prototypes is not None and count != len(prototypes):
        raise ValueError(f"n_classes is {count}, but {len(prototypes)} classes are defined")
    if count > MAX_CLASSES:
        raise ValueError(f"the number of classes must be at most {MAX_CLASSES}, got {count}")
    return count
