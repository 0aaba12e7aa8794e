"""File-to-file phase unwrapping and height computation."""

import logging
import math
from dataclasses import replace
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_sna import io
from napari_sna._utils.arrays import is_lazy
from napari_sna._utils.errors import Option, OptionValueError
from napari_sna._utils.files import PathLike, publish_together, to_local_path
from napari_sna.io.naming import find_components_path, infer_role
from napari_sna.io.raster_reader import COMPANIONS, ReadOptions, read_companion
from napari_sna.io.raster_writer import make_sibling_path, validate_raster_path
from napari_sna.pipelines.blocks import Blocks, fall_back_to_blocks
from napari_sna.pipelines.inputs import pop_keywords, resolve_companions
from napari_sna.pipelines.outputs import check_outputs, make_hierarchy_paths, make_preview_path
from napari_sna.terrain.api import height
from napari_sna.unwrapping.api import unwrap
from napari_sna.unwrapping.result import Unwrapped
from napari_sna.visualization.phase import render_dem_preview, render_unwrap_preview
from napari_sna.visualization.preview import save_png

# Wrapped phase spans one cycle. The tolerance covers rounding and interpolation.
_MAX_WRAPPED_CYCLES = 1.05
_LOGGER = logging.getLogger(__name__)


@fall_back_to_blocks
def unwrap_file(
    source: PathLike,
    target: PathLike,
    *,
    confidence: bool = False,
    hierarchy: bool = False,
    preview: bool = False,
    rewrap: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> Unwrapped:
    """Unwrap `source`, and write the phase to `target` and the components next to it.

    Parameters
    ----------
    confidence, hierarchy, preview : bool
        For a `target` of ``NAME.tif``, write ``NAME.confidence.tif``, ``NAME.sna`` for `load`,
        and ``NAME_preview.png``, in addition to ``NAME.conncomp.tif``.
    rewrap : bool
        Whether to accept phase that is already unwrapped, which discards its cycle offsets.
    overwrite : bool
        Whether to replace existing outputs. An input is never replaced.
    **options
        The options of `io.read_phase`, `unwrap` and `Blocks`. `corr`, `mask` and `weights` are
        paths, in which ``{name}`` expands to the name of `source` without its suffixes.
        `corr_band` selects the band of `corr`. `frame_axis` numbers the axes of the file. A file
        that does not fit in memory is processed blockwise, with a logged warning.
    """
    target, blocks = to_local_path("target", target), Blocks.take(options)
    options["lazy"] = blocks.laziness("unwrap")
    file, raster, keywords = _read_phase(source, target, options)
    inputs = [Path(source), *raster.files, *_read_companions(source, raster, keywords, options)]
    axis = raster.frame_axis
    like = file if axis else raster  # A format stores frames only along the first axis.
    frame_count = None if axis is None else raster.data.shape[axis]
    components_path = make_sibling_path(target, "conncomp")
    hierarchy_paths = make_hierarchy_paths(target, frame_count) if hierarchy else []
    confidence_path = make_sibling_path(target, "confidence") if confidence else None
    preview_path = make_preview_path(target) if preview else None
    other_paths = [components_path, *hierarchy_paths, confidence_path, preview_path]
    check_outputs(target, other_paths, inputs, overwrite)
    cycle_count = 0.0 if rewrap else _count_cycles(raster.data)
    if cycle_count > _MAX_WRAPPED_CYCLES and _is_named_unwrapped(raster):
        raise OptionValueError(
            t"{source} is already unwrapped, and unwrapping it again would discard its cycle "
            t"offsets: use the wrapped interferogram, or pass {Option('rewrap', True)}"
        )

    with blocks.open_job(raster.data, target, keywords) as job:
        result = unwrap(raster.data, frame_axis=axis, **keywords | job.keywords)
        _warn_if_rewrapped(source, cycle_count)
        frames = result.hierarchy if isinstance(result.hierarchy, list) else [result.hierarchy]
        job.hierarchy = frames[0]

        for frame, path in zip(frames, hierarchy_paths, strict=False):
            spacing = raster.metadata.fit_axes(len(frame.shape)).spacing
            replace(frame, spacing=spacing or frame.spacing).save(path, overwrite=overwrite)
        if preview_path:
            image = render_unwrap_preview(result.phase, result.components, frame_axis=axis)
            save_png(preview_path, image, overwrite=overwrite)
        if confidence_path:
            io.write_raster(confidence_path, result.confidence, like=like, overwrite=overwrite)
        io.write_raster(components_path, result.components, like=like, overwrite=overwrite)
        # The phase is written last, so its existence implies that the job completed.
        io.write_phase(target, result.phase, like=like, overwrite=overwrite)
    return result


def dem_file(
    source: PathLike,
    target: PathLike,
    *,
    unwrapped: bool | None = None,
    preview: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> NDArray[np.float32]:
    """Unwrap the interferogram in `source` and write its heights to `target`, on the same grid.

    Parameters
    ----------
    unwrapped : bool, optional
        Whether the phase is already unwrapped, so that its cycle offsets are kept. By default, True
        for real phase that has `components` (passed, or in a file next to it), or that is named
        ``unw`` and spans more than one cycle.
    preview, overwrite : bool
        As for `unwrap_file`.
    **options
        The reading and unwrapping options of `unwrap_file`, and the options of `height`, where any
        array may be a path. `tie_points` may be a file for `io.read_tie_points`.
    """
    target = to_local_path("target", target)
    _, raster, keywords = _read_phase(source, target, options)
    if raster.data.ndim > 2:
        raise ValueError(f"the phase must have at most 2 axes, got shape {raster.data.shape}")
    has_components = "components" in keywords
    components_path = None if has_components else find_components_path(raster.files[0])
    cycle_count = _count_cycles(raster.data) if unwrapped is None else 0.0
    if unwrapped is None:
        is_named = cycle_count > 1 and _is_named_unwrapped(raster)
        is_real = raster.data.dtype.kind != "c"
        unwrapped = is_real and (has_components or bool(components_path) or is_named)
    if unwrapped and components_path:
        keywords["components"] = components_path
    inputs = [Path(source), *raster.files, *_read_companions(source, raster, keywords, options)]
    for path in resolve_companions(source, keywords, ["tie_points"]).values():
        inputs.append(path)
        keywords["tie_points"] = io.read_tie_points(path, like=raster)
    preview_path = make_preview_path(target) if preview else None
    check_outputs(target, [preview_path], inputs, overwrite)

    mask, execution = keywords.pop("mask", None), pop_keywords(keywords, ("threads", "progress"))
    unwrap_keywords = pop_keywords(keywords, signature(unwrap).parameters)
    if not unwrapped:
        heights = height(unwrap(raster.data, mask=mask, **unwrap_keywords, **execution), **keywords)
        _warn_if_rewrapped(source, cycle_count)
    elif unwrap_keywords:
        raise OptionValueError(
            t"the phase is already unwrapped, so {Option(next(iter(unwrap_keywords)))} has no "
            t"effect: omit it, or pass {Option('unwrapped', False)} to unwrap the phase again"
        )
    else:
        phase = raster.data if mask is None else np.where(mask, raster.data, np.nan)
        heights = height(phase, **keywords)

    with publish_together():
        if preview_path:
            save_png(preview_path, render_dem_preview(heights), overwrite=overwrite)
        io.write_raster(target, heights, like=raster, overwrite=overwrite)
    return heights


def _read_phase(
    source: PathLike, target: Path, options: dict[str, Any]
) -> tuple[io.Raster, io.Raster, dict[str, Any]]:
    """Return the phase with the file's axes and with `frame_axis`, and the remaining options."""
    validate_raster_path(target)
    keywords = {name: value for name, value in options.items() if value is not None}
    read_options = pop_keywords(keywords, ReadOptions.__optional_keys__)
    file = io.read_phase(to_local_path("source", source), **read_options)
    validate_raster_path(target, file)
    if "frame_axis" not in options:
        return file, file, keywords
    return file, file.reassign_axes(frame_axis=keywords.pop("frame_axis", None)), keywords


def _read_companions(
    source: PathLike, raster: io.Raster, keywords: dict[str, Any], options: dict[str, Any]
) -> list[Path]:
    """Replace each path of a raster in `keywords` with its values. Return the files read."""
    corr_band, par, files = keywords.pop("corr_band", None), options.get("par"), []
    for name, path in resolve_companions(source, keywords, COMPANIONS).items():
        band, lazy = corr_band if name == "corr" else None, is_lazy(raster.data)
        companion = read_companion(path, name, like=raster, band=band, par=par, lazy=lazy)
        keywords[name] = companion.data
        files += [path, *companion.files]
    return files


def _count_cycles(phase: NDArray[Any]) -> float:
    """Return the range of real phase in cycles, or 0 for complex values."""
    if phase.dtype.kind == "c":
        return 0.0
    if is_lazy(phase):
        import dask

        blocks = phase.to_delayed().flat  # type: ignore[attr-defined]
        ranges = np.array(dask.compute(*map(dask.delayed(_compute_finite_range), blocks)))
    else:
        ranges = np.array([_compute_finite_range(phase)])
    return max(float(ranges[:, 1].max() - ranges[:, 0].min()), 0.0) / math.tau


def _compute_finite_range(values: NDArray[Any]) -> tuple[float, float]:
    """Return the minimum and maximum of the finite values, or (inf, -inf) if there are none."""
    low, high = float(np.fmin.reduce(values, axis=None)), float(np.fmax.reduce(values, axis=None))
    if math.isfinite(low) and math.isfinite(high):
        return low, high
    finite = values[np.isfinite(values)]
    return float(finite.min(initial=math.inf)), float(finite.max(initial=-math.inf))


def _is_named_unwrapped(raster: io.Raster) -> bool:
    """Return whether the file's name, or a components file next to it, marks it as unwrapped."""
    path = raster.files[0]
    return infer_role(path) == "unwrapped" or find_components_path(path) is not None


def _warn_if_rewrapped(source: PathLike, cycle_count: float) -> None:
    """Call it after `unwrap`, which has a better message for degrees and no-data values."""
    if cycle_count > _MAX_WRAPPED_CYCLES:
        _LOGGER.warning(
            "%s spans %.1f cycles, so it may be unwrapped already: it was wrapped first, which "
            "discards any cycle offsets",
            *(source, cycle_count),
        )
