"""Options and input selection that the image commands share."""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from napari_sna._utils.files import OUTPUT_TAGS
from napari_sna.cli.options import AddArgument, FileCommand, Subparsers, add_file_command
from napari_sna.cli.parsers import parse_axis, parse_numbers


def add_image_command(
    subparsers: Subparsers, name: str, summary: str, process_file: Callable[..., str]
) -> FileCommand:
    """Add a subcommand that calls ``process_file(source, target, **options)`` for each image."""
    note, tag = "By default, axes, alpha and spacing are read from each file.", OUTPUT_TAGS[name]
    parser, add = add_file_command(subparsers, name, summary, note, "IMAGE", f"{tag}.tif")
    parser.set_defaults(run=partial(_run_command, process_file, tag))
    return parser, add


def add_axis_options(add: AddArgument, *, frames: bool) -> None:
    add_axis = partial(add, type=parse_axis, metavar="AXIS")
    add_axis("--channel-axis", help="the file's channel axis, or 'none'")
    if frames:
        add_axis("--frame-axis", help="the file's frame axis, or 'none'")


def add_image_options(add: AddArgument, *, frames: bool, spacing: bool) -> None:
    add_axis_options(add, frames=frames)
    if spacing:
        add("--spacing", type=parse_numbers, metavar="Z,Y,X", help="the pixel size along each axis")
    add("--series", type=int, metavar="N", help="the index of the image in a multi-image file")
    add("--data-range", type=float, metavar="WHITE", help="the value of white")
    add("--alpha", action=argparse.BooleanOptionalAction, help="the last channel is opacity")
    add("--mask", type=Path, metavar="FILE", help="process only the pixels where FILE is nonzero")


def add_imaging_options(add: AddArgument) -> None:
    highlights_help = "remove the illuminant's color component"
    add("--ignore-highlights", action=argparse.BooleanOptionalAction, help=highlights_help)
    add_numbers = partial(add, type=parse_numbers)
    add_numbers("--white", metavar="R,G,B", help="the illuminant's color (default: neutral)")
    add_numbers("--noise", metavar="S[,S...]", help="noise standard deviation (default: estimated)")
    add_numbers("--noise-gain", metavar="G", help="noise variance per unit of signal, or 'auto'")


def _run_command(
    process_file: Callable[..., str],
    tag: str,
    inputs: Sequence[Path],
    output: str | None = None,
    **options: Any,
) -> int:
    # These load the file formats, which --help must not.
    from napari_sna.cli.batch import run_jobs
    from napari_sna.pipelines.targets import plan_image_jobs

    return run_jobs(partial(plan_image_jobs, inputs, output, options, tag), process_file, options)
