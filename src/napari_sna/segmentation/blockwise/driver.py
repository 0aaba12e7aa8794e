"""The blockwise driver: copy a frame to the store, resolve one plan for it, and run the model."""

from functools import partial
from pkgutil import resolve_name

from napari_sna import _core
from napari_sna._utils.errors import Advice, Option, OptionValueError
from napari_sna._utils.progress import scale_progress
from napari_sna.blockwise.grid import Grid, choose_block_size
from napari_sna.blockwise.hierarchy import LazyHierarchy
from napari_sna.blockwise.image import StoredImage
from napari_sna.blockwise.options import BlockOptions
from napari_sna.blockwise.store import Store
from napari_sna.blockwise.tasks import get_frame_arrays, split_frames_lazily
from napari_sna.hierarchy.api import Hierarchy
from napari_sna.inputs.frames import FrameInputs
from napari_sna.measurements.regions import ChannelSums
from napari_sna.segmentation.blockwise.plan import BlockwisePlan
from napari_sna.segmentation.driver import build_result, get_map_names, segment_frame, validate_axes
from napari_sna.segmentation.models import resolve_model, resolve_plan
from napari_sna.segmentation.options import SegmentOptions

IN_MEMORY_ADVICE = Advice(
    "pass a NumPy array and no block_size", t"take a part that fits in memory at once"
)


def segment_frames(
    stack: FrameInputs, frame_axis: int | None, options: SegmentOptions, blocks: BlockOptions
) -> list[Hierarchy]:
    """Segment each frame of `stack` block by block."""
    frames = split_frames_lazily(stack, frame_axis, alpha=options.image.alpha)
    store = Store(blocks.store)
    return [_segment_blockwise(frame, options, blocks.size, store) for frame in frames]


def _segment_blockwise(
    frame: FrameInputs, options: SegmentOptions, block_size: int | None, store: Store
) -> Hierarchy:
    threads, map_names = options.execution.threads, get_map_names(frame)
    channel_axis, shape = validate_axes(frame, options, in_memory=False)
    n_channels = 1 if channel_axis is None else frame.image.shape[channel_axis]
    grid = Grid(shape, block_size or choose_block_size(shape, n_channels))
    if len(grid) == 1:
        return LazyHierarchy.from_memory(segment_frame(options, frame, threads), store)
    build_tree = resolve_name(_get_builder_name(options, map_names))  # Fails before the copy.
    stored_image = StoredImage.from_arrays(
        get_frame_arrays(frame, "image"),
        grid,
        store,
        channel_axis=channel_axis,
        alpha=options.image.alpha,
        spacing=options.image.spacing,
        data_range=options.image.data_range,
        progress=scale_progress(frame.progress, 0, 0.1),
    )
    sample, _ = stored_image.read_sample()
    plan = resolve_plan(options, map_names, sample, stored_image.n_valid)
    plan = BlockwisePlan(**vars(plan), stored_image=stored_image)
    labels, tree = build_tree(plan, threads, scale_progress(frame.progress, 0.1, 1))
    pixels, sums = sample.to_engine(may_shift=plan.distance.may_shift), labels.read_column("sums")
    if len(sums):
        sums = _core.compute_region_sums(labels.label_map, tree.n_regions[0], sums, threads)
    sums = ChannelSums(sums, pixels.offset, pixels.unit, channel_axis, sample.values.dtype.name)
    create = partial(LazyHierarchy.from_blocks, labels, tree, sums)
    return build_result(
        create, sample, plan, options, threads, frame.progress, block_size=grid.size
    )


def _get_builder_name(options: SegmentOptions, map_names: set[str]) -> str:
    """Return the model's `build_tree_blockwise`, or raise if an option does not support blocks."""
    spec, sampler = resolve_model(options, map_names), options.optimizer.resolve_sampler()
    if spec.build_tree_blockwise is None:
        unsupported = Option("model", spec.name)
    elif sampler != "dominant":
        unsupported = Option("sampler", sampler)
    elif in_memory_maps := map_names & {"regions", "beta_map"}:
        unsupported = Option(max(in_memory_maps))
    else:
        return spec.build_tree_blockwise
    raise OptionValueError(
        t"{unsupported} cannot work block by block: use the default model or "
        t"{Option('model', 'edge')} without it, or {IN_MEMORY_ADVICE}"
    )
