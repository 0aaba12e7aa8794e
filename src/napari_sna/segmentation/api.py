"""The public `segment` function."""

from functools import partial
from typing import Literal, TypedDict, Unpack, overload

from numpy.typing import ArrayLike

from napari_sna._utils.errors import OptionValueError
from napari_sna._utils.files import PathLike
from napari_sna._utils.progress import Progress, scale_progress, validate_progress
from napari_sna._utils.validation import Schedule, validate_choice
from napari_sna.blockwise.options import resolve_block_options
from napari_sna.color.distances import Noise, NoiseGain
from napari_sna.correction.api import correct
from napari_sna.correction.constraints import PixelSets
from napari_sna.hierarchy.api import Hierarchy
from napari_sna.inputs.frames import FrameInputs, map_frames
from napari_sna.inputs.image import ChannelAxis
from napari_sna.segmentation.driver import segment_frame
from napari_sna.segmentation.models import MODELS
from napari_sna.segmentation.options import DISTANCES, SAMPLERS, SegmentOptions

__all__ = ["DISTANCES", "MODELS", "SAMPLERS", "segment"]


class SegmentKeywords(TypedDict, total=False):
    """The keywords that the overloads of `segment` share."""

    channel_axis: ChannelAxis
    model: str
    distance: str
    noise: Noise
    noise_gain: NoiseGain
    white: ArrayLike | None
    ignore_highlights: bool
    beta: Schedule
    min_size: int | Literal["auto"]
    sampler: str
    temperature: Schedule
    n_labels: int | None
    relabel: bool
    nested: bool
    refine: bool
    mask: ArrayLike | None
    spacing: ArrayLike | None
    connectivity: int
    regions: ArrayLike | None
    boundaries: ArrayLike | None
    beta_map: ArrayLike | None
    together: PixelSets
    apart: PixelSets
    strokes: ArrayLike | None
    data_range: float | None
    alpha: bool
    seed: int
    block_size: int | None
    store: PathLike | None
    threads: int | None
    progress: Progress | None


@overload
def segment(
    image: ArrayLike, *, frame_axis: None = None, **options: Unpack[SegmentKeywords]
) -> Hierarchy: ...
@overload
def segment(
    image: ArrayLike, *, frame_axis: int, **options: Unpack[SegmentKeywords]
) -> list[Hierarchy]: ...
def segment(
    image: ArrayLike,
    *,
    channel_axis: ChannelAxis = "auto",
    frame_axis: int | None = None,
    model: str = "auto",
    distance: str = "auto",
    noise: Noise = "auto",
    noise_gain: NoiseGain = 0.0,
    white: ArrayLike | None = None,
    ignore_highlights: bool = False,
    beta: Schedule = "auto",
    min_size: int | Literal["auto"] = "auto",
    sampler: str = "auto",
    temperature: Schedule = "auto",
    n_labels: int | None = None,
    relabel: bool = True,
    nested: bool = True,
    refine: bool = True,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    connectivity: int = 1,
    regions: ArrayLike | None = None,
    boundaries: ArrayLike | None = None,
    beta_map: ArrayLike | None = None,
    together: PixelSets = (),
    apart: PixelSets = (),
    strokes: ArrayLike | None = None,
    data_range: float | None = None,
    alpha: bool = False,
    seed: int = 0,
    block_size: int | None = None,
    store: PathLike | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Hierarchy | list[Hierarchy]:
    """Segment an image or volume into nested levels of connected regions.

    Parameters
    ----------
    image : array_like
        Real values with 1 to 3 spatial axes. It is not modified.
        A Dask or Zarr array is segmented block by block, and its labels are Dask arrays.
        Pixels that are NaN, infinite or masked in a masked array get the label 0.
    channel_axis : int, None or "auto"
        The channel axis, or None for a grayscale image. "auto" treats a last axis of length 3 or
        4 as channels, and raises ValueError if the shape is ambiguous.
    frame_axis : int, optional
        An axis of independent frames, such as time.
    model : {"auto", "edge", "mean", "mixed", "histogram", "pooled"}
        The dissimilarity that is compared with `beta`: the distance between neighboring pixels
        ("edge"), between region means ("mean"), one and then the other ("mixed"), or the
        divergence of region histograms. "pooled" is "mean" made robust to noise, blur and
        highlights. "auto" merges by color, texture, boundaries and size, and selects its level
        from the image. With an explicit `distance` it is "pooled", and with a `beta`, `beta_map`
        or `sampler`, "edge".
    distance : str
        The color distance: "sqeuclidean", "lab" (for sRGB or grayscale) or "mahalanobis"; or,
        invariant to shading, "angle", "same-class", "same-class-exact" or "common-mean". "auto"
        is "same-class" with `ignore_highlights`, else "lab" for RGB, else "sqeuclidean".
    noise : float, one float for each channel, or "auto"
        The standard deviation of the noise at black, for "mahalanobis" and the three tests.
    noise_gain : float or "auto"
        The noise variance that each unit of signal adds.
    white : sequence of float, optional
        The color of the illuminant, if it is not equal in every channel.
    ignore_highlights : bool
        Whether to exclude the illuminant's color from the distance. Red and pink are then similar.
    beta : float, increasing sequence of float, or "auto"
        The cost of a unit of boundary, in the units of the distance: larger values give fewer
        regions. A sequence is a graduated schedule, and `labels` is the result at its last value.
    min_size : int or "auto"
        Regions of fewer pixels merge with a neighbor. "auto" is 8, or for a Potts model 0.03% of
        the pixels clipped to [8, 100], and at most 1% of the pixels. It is 0 if `beta` is given
        or `model` is "edge".
    sampler : {"auto", "icm", "anneal", "metropolis", "hcf"}
        How merges are selected: along nearly dominant edges, by iterated conditional modes, by
        annealing with Gibbs or Metropolis-Hastings updates, or by Highest Confidence First.
    temperature : decreasing sequence of float, or "auto"
        The temperature of each sweep at a level, in the units of `beta`. End it with zeros, which
        undo merges that increase the energy. "icm" accepts only zeros, one for each sweep.
    n_labels : int, optional
        The number of labels that an explicit `sampler` draws from; unlimited by default. It is
        not the number of regions, since nonadjacent regions may share a label.
    relabel : bool
        Whether the `n_labels` labels are reassigned at each level, so that some are unused.
    nested : bool
        Whether merged regions are contracted and merged again. If not, "auto" samples by "icm".
    refine : bool
        Whether pixels may move between regions after merging, to decrease the energy.
    mask : array_like, optional
        True or nonzero at the pixels to segment. The others get the label 0.
    spacing : float or sequence of float, optional
        The pixel size along each spatial axis. It scales boundary areas and measurements.
    connectivity : int
        The number of axes along which neighbors may differ, from 1 to the number of spatial axes.
    regions : array_like of int, optional
        Superpixels whose connected components are never split. 0 is an ordinary label.
    boundaries : array_like, optional
        The boundary probability at each pixel, used instead of `distance`: floats in 0-1, or
        integers in 0-255 or 0-65535.
    beta_map : array_like, optional
        A factor on `beta` at each pixel, from 0 to 1e6. An edge uses the mean of its endpoints.
    together, apart, strokes : optional
        Must-link and cannot-link constraints on `labels`, as for `correct`.
    data_range : float, optional
        The value of white, for the distance "lab". By default, the largest magnitude among the
        valid pixels. The default model estimates black and white from the image instead.
    alpha : bool
        Whether the last of 2 or 4 channels is opacity. Fully transparent pixels are masked.
    seed : int
        The same input and seed give the same result, for any number of threads.
    block_size : int, optional
        The side length of a block. If given, any array is segmented block by block.
    store : path, optional
        A directory that all workers share, for the blocks' results. A rerun reuses the results
        in it. By default, a temporary directory that lasts as long as the result.
    threads : int, optional
        The number of threads. By default, one for each CPU available to the process.
    progress : callable, optional
        Called with the completed fraction, about every 15 ms. It may raise to cancel the call.

    Returns
    -------
    Hierarchy or list of Hierarchy
        A list with one for each frame, if `frame_axis` is given. `mask`, `regions`, `boundaries`
        and `beta_map` may then have the frame axis too, or apply to every frame.

    Examples
    --------
    >>> import numpy as np
    >>> image = np.zeros((4, 6))
    >>> image[:, 3:] = 1
    >>> segment(image, beta=0.1).labels[0].tolist()
    [1, 1, 1, 2, 2, 2]
    """
    validate_choice("model", model, MODELS)
    options = SegmentOptions.from_keywords(locals())
    maps = {"mask": mask, "regions": regions, "boundaries": boundaries, "beta_map": beta_map}
    stack = FrameInputs(image, channel_axis, maps, validate_progress(progress))
    if block_options := resolve_block_options(image, block_size, store):
        from napari_sna.segmentation.blockwise import driver  # Dask is optional and slow to import.

        if len(together) or len(apart) or strokes is not None:
            raise OptionValueError(
                t"together, apart and strokes cannot work block by block: {driver.IN_MEMORY_ADVICE}"
            )
        hierarchies = driver.segment_frames(stack, frame_axis, options, block_options)
        return hierarchies[0] if frame_axis is None else hierarchies

    threads = options.execution.threads
    work = partial(segment_frame, options)
    hierarchies = list(map_frames(work, stack, frame_axis, alpha=alpha, threads=threads))
    return correct(
        hierarchies[0] if frame_axis is None else hierarchies,
        image,
        together=together,
        apart=apart,
        strokes=strokes,
        frame_axis=frame_axis or 0,
        progress=scale_progress(progress, 1.0, 1.0),  # The callback can still cancel.
    )
