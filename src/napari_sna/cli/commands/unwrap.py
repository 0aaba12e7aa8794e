"""`sna unwrap`: write unwrapped phase and connected components."""

from pathlib import Path
from typing import Any

import numpy as np

from napari_sna._utils.arrays import is_lazy
from napari_sna.cli.messages import format_count
from napari_sna.cli.options import Subparsers, add_block_options
from napari_sna.cli.parsers import parse_axis
from napari_sna.cli.phase_options import add_phase_command, add_phase_options


def add_parser(subparsers: Subparsers) -> None:
    summary = "unwrap interferograms"
    note = "NAME.tif gets the phase in radians, and NAME.conncomp.tif its connected components."
    parser, add = add_phase_command(subparsers, "unwrap", summary, note, _process_file)
    add("--confidence", action="store_true", help="also write the per-pixel confidence")
    add("--hierarchy", action="store_true", help="also write the regions, for napari_sna.load")
    add = add_phase_options(parser)
    add("--rewrap", action="store_true", help="accept unwrapped phase, and discard its cycles")
    add("--frame-axis", type=parse_axis, metavar="AXIS", help="the file's frame axis, or 'none'")
    add_block_options(parser)


def _process_file(source: Path, target: Path, **options: Any) -> str:
    from napari_sna.pipelines import unwrap_file

    result = unwrap_file(source, target, **options)
    component_count, labeled_count, valid_count = _compute_counts(result.phase, result.components)
    if not valid_count:
        return "no pixel has a valid phase"
    components = format_count(component_count, "component")
    if result.parameters["frame_axis"] is not None:
        components = f"{'up to ' if component_count > 1 else ''}{components} per frame"
    return f"{labeled_count / valid_count:.1%} of the phase in {components}"


def _compute_counts(phase: Any, components: Any) -> tuple[Any, Any, Any]:
    """Return the number of components, of pixels in them, and of pixels with a finite phase."""
    if not is_lazy(phase):
        return components.max(), np.count_nonzero(components), np.count_nonzero(np.isfinite(phase))
    import dask

    blocks = zip(phase.to_delayed().flat, components.to_delayed().flat, strict=True)
    counts = np.array(dask.compute(*(dask.delayed(_compute_counts)(*pair) for pair in blocks)))
    return counts[:, 0].max(), counts[:, 1].sum(), counts[:, 2].sum()
