"""The appearance model's steps: find superpixels, merge them, select a level, and refine it."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from napari_sna import _core
from napari_sna._utils.progress import Progress, scale_progress
from napari_sna.hierarchy.tree import Tree
from napari_sna.inputs.image import EngineValues, to_volume_spacing
from napari_sna.segmentation.appearance import constants
from napari_sna.segmentation.appearance.color_transform import (
    ColorTransform,
    estimate_color_transform,
    estimate_map_transform,
    make_zero_transform,
)
from napari_sna.segmentation.appearance.illumination import Coordinates, Illumination
from napari_sna.segmentation.appearance.levels import HEIGHT_EPSILON, MergeSequence, build_levels
from napari_sna.segmentation.appearance.sample import NO_LIMITS, PixelSample, PixelSource
from napari_sna.segmentation.appearance.stopping import choose_map_height
from napari_sna.segmentation.plan import Plan, SegmentInputs, compute_region_lookup

_MAX_SUPERPIXEL_FRACTION = 2e-4  # of the image, so that a small one still has hundreds
# In an image below this area, regions have less detail and count as a smaller fraction of it.
# The exponent was measured on photographs downsampled to a quarter and a sixteenth of that area.
_FULL_AREA, _SMALL_AREA_EXPONENT = 150_000, 0.56
_OUTLINE_WIDTH = 2  # in pixels, so that the blur preserves its strength
# In a noisy image, refinement would only shrink an object with a contrast below this many sigma.
_MIN_NOISY_STEP = 5
# The mean gradient magnitude of unit white noise after a blur of 1, in 1 to 3 dimensions.
_NOISE_GRADIENTS = (0.3, 0.25, 0.16)


class SuperpixelGraph(NamedTuple):
    """A region adjacency graph. `_core.Superpixels` documents the fields."""

    endpoints: NDArray[np.uint32]
    edges: NDArray[np.float32]
    features: NDArray[np.void]
    histograms: NDArray[np.float32]

    @classmethod
    def from_superpixels(cls, superpixels: _core.Superpixels) -> Self:
        """Share the arrays of `superpixels`."""
        return cls(*(getattr(superpixels, name) for name in cls._fields))


@dataclass(frozen=True)
class AppearanceModel:
    """The settings for one image. All its blocks share them."""

    constants: constants.Constants
    transform: ColorTransform
    illumination: Illumination | None
    superpixel_area: float
    connectivity: int
    min_size: int
    should_refine: bool
    codebook: NDArray[np.float32] | None = None  # None to fit one in `find_superpixels`

    @classmethod
    def from_inputs(
        cls, inputs: SegmentInputs, plan: Plan, source: PixelSource | None = None
    ) -> Self:
        """Fit the settings to `inputs`, or to the full image `source` if they are a part of it."""
        image, source = inputs.image, source or _make_pixel_source(inputs)
        transform, illumination = make_zero_transform(image), None
        if source.n_valid:
            sample = PixelSample.read(source)
            illumination = sample.illumination
            if inputs.boundaries is None:
                transform = estimate_color_transform(sample, image, inputs.pixels)
            else:
                transform = estimate_map_transform(sample, image)
        tuned = constants.COLOR_IMAGE if inputs.boundaries is None else constants.BOUNDARY_MAP
        area = min(tuned.superpixel_area, _MAX_SUPERPIXEL_FRACTION * source.n_valid)
        has_maps = inputs.regions is not None or inputs.boundaries is not None
        should_refine = plan.optimizer.refine and not has_maps
        area = 0 if transform.is_noisy else area
        return cls(
            tuned, transform, illumination, area, plan.connectivity, plan.min_size, should_refine
        )

    def correct_inputs(self, inputs: SegmentInputs, coordinates: Coordinates) -> SegmentInputs:
        """Return the inputs for `find_superpixels` and `refine_contours`.

        Uneven illumination is subtracted. In a boundary map, a border's fill is outlined, so
        that it is one region and does not connect the cells that touch it.
        """
        values, white = get_segmented_values(inputs)
        if self.illumination is not None:
            values = self.illumination.subtract(values, white, coordinates)
        if inputs.boundaries is None:
            return replace(inputs, pixels=replace(inputs.pixels, values=values))
        boundaries = values[..., 0]
        for low, high in self.transform.limits:
            is_fill = (boundaries < low) | (boundaries > high)
            baseline, peak = np.float32(self.transform.value_range)
            boundaries = np.where(is_fill, np.where(_erode(is_fill), baseline, peak), boundaries)
        return replace(inputs, boundaries=boundaries)

    def find_superpixels(
        self, inputs: SegmentInputs, threads: int = 1, progress: Progress | None = None
    ) -> _core.Superpixels:
        """Return the finest regions, their features and their adjacency graph."""
        return _core.find_superpixels(
            inputs.pixels.values,
            data_range=inputs.pixels.white,
            axes=self.transform.axes,
            value_range=self.transform.value_range,
            limits=self.transform.limits if inputs.boundaries is None else NO_LIMITS,
            mask=inputs.image.mask,
            spacing=to_volume_spacing(inputs.image.spacing),
            connectivity=self.connectivity,
            regions=inputs.regions,
            boundaries=inputs.boundaries,
            blur=self.constants.blur * self.transform.blur_factor,
            noise=self.transform.noise,
            despeckle=self.transform.should_despeckle,
            target_area=self.superpixel_area,
            codebook=self.codebook,
            threads=threads,
            progress=progress,
        )

    def merge_superpixels(
        self,
        graph: SuperpixelGraph,
        shape: tuple[int, ...],
        threads: int = 1,
        progress: Progress | None = None,
    ) -> MergeSequence:
        """Merge until each connected component is one region. `shape` is that of the image."""
        exponents, dimensions = self.constants.exponents, max(sum(side > 1 for side in shape), 1)
        area = max(graph.features["area"].sum(dtype=float), 1)
        effective_area = max(area, _FULL_AREA * (area / _FULL_AREA) ** _SMALL_AREA_EXPONENT)
        size_exponent = exponents.size + exponents.union_size
        threshold = self.constants.threshold + size_exponent * math.log(effective_area)
        blur = self.constants.blur * self.transform.blur_factor
        noise_gain = _NOISE_GRADIENTS[dimensions - 1] / blur ** (1 + dimensions / 2)
        merges, n_selected = _core.merge_superpixels(
            *graph,
            dimensions=dimensions,
            exponents=_core.Exponents(**exponents._asdict()),
            min_size=self.min_size,
            threshold=threshold,
            noise=noise_gain * self.transform.noise,
            threads=threads,
            progress=progress,
        )
        scores = merges["score"].astype(float) - threshold
        if len(graph.histograms):  # Reordered merges may be on the other side of the threshold.
            selected, remaining = scores[:n_selected], scores[n_selected:]
            np.minimum(selected, 0, out=selected)
            remaining -= remaining[:1].min(initial=HEIGHT_EPSILON) - HEIGHT_EPSILON
        forced = np.flatnonzero(merges["smaller_area"] < self.min_size)
        return MergeSequence(
            n_superpixels=len(graph.features),
            pairs=np.column_stack([merges["survivor"], merges["absorbed"]]) + np.uint32(1),
            scores=scores,
            boundary_lengths=merges["boundary_length"],
            boundary_strengths=merges["boundary_strength"],
            n_forced=int(forced.max(initial=-1)) + 1,
        )

    def build_levels(
        self,
        graph: SuperpixelGraph,
        shape: tuple[int, ...],
        threads: int = 1,
        progress: Progress | None = None,
    ) -> Tree:
        """Return the tree above the superpixels, with its selected level."""
        merges = self.merge_superpixels(graph, shape, threads, progress)
        report = progress or (lambda _: None)  # Lets the caller cancel between the NumPy steps.
        report(1)
        height = (
            0
            if len(graph.histograms)
            else choose_map_height(merges, graph.features, self.transform.noise)
        )
        report(1)
        return build_levels(merges, height)

    def refine_contours(
        self,
        pixels: EngineValues,
        base: NDArray[np.uint32],
        features: NDArray[np.void],
        region_lookup: NDArray[np.uint32],
        threads: int = 1,
        progress: Progress | None = None,
    ) -> NDArray[np.uint32]:
        """Refine and renumber `base` in place, and return the new label for each old label."""
        return _core.refine_contours(
            pixels.values,
            data_range=pixels.white,
            axes=self.transform.axes,
            value_range=self.transform.value_range,
            limits=self.transform.limits,
            connectivity=self.connectivity,
            base=base,
            features=features,
            region_lookup=region_lookup,
            noise=self.transform.noise,
            min_step=_MIN_NOISY_STEP * self.transform.noise if self.transform.is_noisy else 0,
            min_size=self.min_size,
            threads=threads,
            progress=progress,
        )


def get_segmented_values(inputs: SegmentInputs) -> tuple[NDArray[Any], float]:
    """Return the (z, y, x, channel) values that the model segments, and their value of white."""
    if inputs.boundaries is None:
        return inputs.pixels.values, inputs.pixels.white
    return inputs.boundaries[..., None], 1


def _erode(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Erode by `_OUTLINE_WIDTH` pixels, but not from the array's border."""
    eroded = mask.copy()
    for axis in range(mask.ndim):
        view = np.moveaxis(eroded, axis, 0)
        for _ in range(_OUTLINE_WIDTH):
            view[1:] &= view[:-1]
            view[:-1] &= view[1:]
    return eroded


def _make_pixel_source(inputs: SegmentInputs) -> PixelSource:
    (values, white), mask = get_segmented_values(inputs), inputs.image.mask
    return PixelSource(
        values.shape,
        inputs.image.n_valid,
        white,
        find_valid_pixels=lambda ranks: ranks if mask is None else np.flatnonzero(mask)[ranks],
        read_pixels=partial(values.reshape(-1, values.shape[-1]).take, axis=0),
    )


def build_tree(
    inputs: SegmentInputs, plan: Plan, threads: int, progress: Progress | None
) -> tuple[NDArray[np.uint32], Tree]:
    """Return the superpixel label image and the tree above it."""
    model = AppearanceModel.from_inputs(inputs, plan)
    coordinates = np.indices(inputs.pixels.values.shape[:3], sparse=True)
    inputs = model.correct_inputs(inputs, coordinates)
    superpixels = model.find_superpixels(inputs, threads, scale_progress(progress, 0, 0.7))
    base, graph = superpixels.base, SuperpixelGraph.from_superpixels(superpixels)
    tree = model.build_levels(graph, base.shape, threads, scale_progress(progress, 0.7, 0.9))
    if not model.should_refine:
        return base, tree
    lookup, progress = compute_region_lookup(tree, threads), scale_progress(progress, 0.9, 1)
    label_map = model.refine_contours(
        inputs.pixels, base, graph.features, lookup, threads, progress
    )
    return base, replace(tree, merges=label_map[tree.merges])
