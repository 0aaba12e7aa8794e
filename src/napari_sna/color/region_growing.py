"""Seeded region growing."""

from numpy.typing import ArrayLike

from napari_sna import _core
from napari_sna._utils.progress import Progress, validate_progress
from napari_sna._utils.validation import (
    is_auto,
    resolve_thread_count,
    validate_bool,
    validate_integer,
)
from napari_sna.color.distances import DistanceOptions, Noise, NoiseGain
from napari_sna.color.inputs import (
    ColorInputs,
    Threshold,
    choose_statistical_distance,
    resolve_seeds,
)
from napari_sna.color.result import Classes, build_classes
from napari_sna.inputs.image import MAX_PIXELS, ChannelAxis, validate_image


def grow_regions(
    image: ArrayLike,
    *,
    points: ArrayLike | None = None,
    painted: ArrayLike | None = None,
    distance: str = "auto",
    tolerance: Threshold = "auto",
    step_tolerance: Threshold = "auto",
    min_size: int = 20,
    noise: Noise = "auto",
    noise_gain: NoiseGain = 0.0,
    ignore_highlights: bool = False,
    keep_grey: bool = True,
    white: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    mask: ArrayLike | None = None,
    data_range: float | None = None,
    alpha: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Classes:
    """Grow regions from seeds, adding pixels close to both their neighbor and the prototype.

    Parameters
    ----------
    image : array_like
        See `segment`, also for `channel_axis` and the parameters after it.
    points, painted : array_like, optional
        Seeds as in `cluster`, which grow simultaneously. By default, regions grow one at a time
        from the unassigned local maxima of brightness, the brightest first.
    distance : str
        "auto", or a `kind` of `distance_map`. "auto" is "same-class", or "mahalanobis" for a
        grayscale image. Wesolkowski's thesis uses "angle".
    tolerance : float or "auto"
        The maximum distance from a new pixel to the region's prototype. It prevents leakage
        along gradients and through dark pixels.
    step_tolerance : float or "auto"
        The maximum distance from a new pixel to its neighbor in the region.
    min_size : int
        With automatic seeds, regions with fewer pixels are discarded.
    noise, noise_gain, ignore_highlights, keep_grey, white
        See `cluster`.

    Returns
    -------
    Classes
        One class per region. Unassigned pixels have the label 0.

    Examples
    --------
    >>> ramp = [[0, 1, 2, 9, 9]]
    >>> grow_regions(ramp, points=[(0, 0)], distance="sqeuclidean", tolerance=9).labels.tolist()
    [[1, 1, 1, 0, 0]]
    """
    min_size = min(validate_integer("min_size", min_size, minimum=0), MAX_PIXELS)
    threads, alpha = resolve_thread_count(threads), validate_bool("alpha", alpha)
    validated = validate_image(
        image, channel_axis=channel_axis, alpha=alpha, mask=mask, data_range=data_range
    )
    kind = choose_statistical_distance(validated) if is_auto(distance) else distance
    options = DistanceOptions(noise, noise_gain, white, ignore_highlights)
    inputs = ColorInputs(validated, kind, options, keep_gray=keep_grey)
    seeds = resolve_seeds(validated, points, painted)
    result = _core.grow_regions(
        inputs.pixels.values,
        inputs.pixels.white,
        inputs.engine_distance,
        white_fraction=inputs.white_fraction,
        mask=validated.mask,
        seeds=None if seeds is None else seeds.labels,
        seed_count=0 if seeds is None else len(seeds.ids),
        options=_core.GrowthOptions(
            tolerance=inputs.to_engine_threshold("tolerance", tolerance),
            step_tolerance=inputs.to_engine_threshold("step_tolerance", step_tolerance),
            min_size=min(min_size, validated.n_valid),
        ),
        threads=threads,
        progress=validate_progress(progress),
    )
    parameters = {
        "tolerance": inputs.from_engine_distance(result.tolerance),
        "step_tolerance": inputs.from_engine_distance(result.step_tolerance),
        "min_size": min_size,
    }
    regions = build_classes(result, inputs, seeds, parameters, alpha, threads, sort=False)
    if progress is not None:
        progress(1.0)
    return regions
