"""The table of models, and the rules that resolve the options left at "auto"."""

from collections.abc import Callable, Set
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_sna._utils.errors import Option, OptionValueError
from napari_sna._utils.progress import Progress
from napari_sna.color.distances import Distance
from napari_sna.hierarchy.tree import Tree
from napari_sna.inputs.image import MAX_PIXELS, Image
from napari_sna.segmentation import potts
from napari_sna.segmentation.appearance import model as appearance
from napari_sna.segmentation.options import SegmentOptions
from napari_sna.segmentation.plan import Plan, SegmentInputs

# The automatic `min_size` is a fraction of the valid pixels, set by visual inspection of
# photographs and nuclei. It has a floor, since noise regions are no smaller in a small image, and
# a cap, since a larger micrograph shows more cells, not larger ones.
_MIN_SIZE_FRACTION, _MIN_SIZE_FLOOR, _MIN_SIZE_CAP = 3e-4, 8, 100
# In a tiny image even the floor is the size of a real region, so this fraction overrides it.
_MIN_SIZE_MAX_FRACTION = 0.01


@dataclass(frozen=True)
class ModelSpec:
    """A segmentation model."""

    name: str
    # Takes the thread count third, and returns the finest label image and the tree above it.
    build_tree: Callable[
        [SegmentInputs, Plan, int, Progress | None], tuple[NDArray[np.uint32], Tree]
    ]
    build_tree_blockwise: str | None = None  # "module:function", since importing it needs Dask
    accepted_maps: Set[str] = frozenset({"mask", "regions"})
    beta_is_distance: bool = True  # whether beta has the units of the color distance
    min_size_fraction: float = _MIN_SIZE_FRACTION
    ignored_options: Set[str] = frozenset()  # keywords of `segment`, which the widget hides


DEFAULT_MODEL = ModelSpec(
    "appearance",
    appearance.build_tree,
    "napari_sna.segmentation.blockwise.appearance:build_tree",
    accepted_maps={"mask", "regions", "boundaries"},
    beta_is_distance=False,
    min_size_fraction=0,  # Its merge score already depends on the region size.
    ignored_options={"white", "temperature", "n_labels", "relabel", "nested", "seed"},
)
MODEL_SPECS = {
    spec.name: spec
    for spec in (
        DEFAULT_MODEL,
        ModelSpec(
            "edge",
            potts.build_tree,
            "napari_sna.segmentation.blockwise.potts:build_tree",
            accepted_maps={"mask", "regions", "boundaries", "beta_map"},
        ),
        ModelSpec("mean", potts.build_tree),
        ModelSpec("mixed", potts.build_tree),
        ModelSpec("histogram", potts.build_tree, beta_is_distance=False),
        ModelSpec("pooled", potts.build_tree),
    )
}
# The values of the `model` option. Only "auto" selects the default model.
MODELS = ("auto", *(name for name in MODEL_SPECS if name != DEFAULT_MODEL.name))


def resolve_plan(
    options: SegmentOptions, map_names: Set[str], image: Image, valid_count: int
) -> Plan:
    """Resolve `options` for an image with `valid_count` valid pixels. `image` may be a sample."""
    spec, kind = resolve_model(options, map_names), options.distance
    if kind == "auto" and options.distance_options.ignore_highlights:
        kind = "same-class"
    elif kind == "auto":
        kind = "lab" if image.is_rgb else "sqeuclidean"
    return Plan(
        model=spec.name,
        distance=Distance.from_image(image, kind, options.distance_options),
        beta_is_distance=spec.beta_is_distance and "boundaries" not in map_names,
        min_size=_resolve_min_size(options, spec, valid_count),
        optimizer=options.optimizer,
        connectivity=options.image.connectivity,
        seed=options.execution.seed,
    )


def resolve_model(options: SegmentOptions, map_names: Set[str]) -> ModelSpec:
    """Return the model for `options` and the per-pixel maps that the caller passed."""
    if options.model != "auto":
        if unsupported := sorted(map_names - MODEL_SPECS[options.model].accepted_maps):
            raise OptionValueError(
                t"{Option('model', options.model)} compares regions and does not accept "
                t"{' or '.join(unsupported)}: use {Option('model', 'edge')}"
            )
        return MODEL_SPECS[options.model]
    spec = edge_model = MODEL_SPECS["edge"]
    optimizer, distance_options = options.optimizer, options.distance_options
    if options.distance != "auto" or distance_options.ignore_highlights:
        spec = MODEL_SPECS["pooled"]
    elif distance_options.white is None and optimizer.resolve_sampler() == "dominant":
        spec = DEFAULT_MODEL
    return spec if map_names <= spec.accepted_maps and not optimizer.betas else edge_model


def _resolve_min_size(options: SegmentOptions, spec: ModelSpec, valid_count: int) -> int:
    if options.optimizer.min_size != "auto":
        return min(options.optimizer.min_size, MAX_PIXELS)
    if options.optimizer.betas or options.model == "edge":
        return 0
    size = max(round(spec.min_size_fraction * valid_count), _MIN_SIZE_FLOOR)
    return min(size, _MIN_SIZE_CAP, int(_MIN_SIZE_MAX_FRACTION * valid_count))
