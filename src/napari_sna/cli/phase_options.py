"""Options and input selection that `sna unwrap` and `sna dem` share."""

import argparse
import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from napari_sna._utils.parsing import parse_scale
from napari_sna.cli.options import (
    AddArgument,
    FileCommand,
    Subparsers,
    add_execution_options,
    add_file_command,
)
from napari_sna.cli.parsers import parse_band, parse_numbers, report_expected
from napari_sna.unwrapping.options import COSTS, METHODS

# Each command inserts its tag before the suffix of the output.
_OUTPUT_TAGS = {"unwrap": "unw", "dem": "dem"}


def add_phase_command(
    subparsers: Subparsers, name: str, summary: str, note: str, process_file: Callable[..., str]
) -> FileCommand:
    """Add a subcommand that calls ``process_file(source, target, **options)`` for each raster."""
    tag = _OUTPUT_TAGS[name]
    parser, add = add_file_command(subparsers, name, summary, note, "IGRAM", f".{tag}.tif")
    parser.set_defaults(run=partial(_run_command, process_file, tag))
    return parser, add


def add_phase_options(parser: argparse.ArgumentParser) -> AddArgument:
    """Add the unwrapping and reading options. Return the function that extends the former."""
    add = add_unwrapping_option = parser.add_argument_group("unwrapping").add_argument
    add("--corr", type=Path, metavar="FILE", help="the coherence (default: estimated)")
    add("--nlooks", type=float, metavar="N", help="the number of looks (default: estimated)")
    add("--mask", type=Path, metavar="FILE", help="unwrap only the pixels where FILE is nonzero")
    add("--weights", type=Path, metavar="FILE", help="reliability weights, such as MRI magnitude")
    add("--method", choices=METHODS, help="'auto', the default, is the most accurate")
    add_execution_options(add)

    add = parser.add_argument_group("for --method potts").add_argument
    add("--cost", choices=COSTS, help="the pairwise cost (default: coherence)")
    add("--beta", type=parse_numbers, metavar="B[,B...]", help="merge regions below this mean cost")
    add("--coherence-exponent", type=float, metavar="POWER", help="the power of 1 - coherence")
    add("--phase-weight", type=float, metavar="WEIGHT", help="of the squared phase difference")

    add = parser.add_argument_group("reading").add_argument
    add("--band", type=parse_band, help="the phase's band number (from 1) or dataset name")
    add("--corr-band", type=parse_band, metavar="BAND", help="the same for the coherence")
    add("--width", type=int, metavar="N", help="the row length of a headerless file")
    add("--dtype", metavar="TYPE", help="its data type, such as complex64, or '>f4' if big-endian")
    add("--par", type=Path, metavar="PAR", help="the GAMMA parameter file")
    parse = report_expected("a number or a fraction of pi")(parse_scale)
    add("--scale", type=parse, metavar="RADIANS", help="radians per stored unit, such as 2pi/256")
    add("--nodata", type=float, metavar="VALUE", help="the stored no-data value")
    return add_unwrapping_option


def _run_command(
    process_file: Callable[..., str],
    tag: str,
    inputs: Sequence[Path],
    output: str | None = None,
    **options: Any,
) -> int:
    """Process each raster. In a directory, skip those whose names indicate another role."""
    # These load the file formats, which --help must not.
    from napari_sna.cli.batch import run_jobs
    from napari_sna.io.naming import PHASE_SUFFIXES, infer_role, make_result_name
    from napari_sna.pipelines.targets import plan_jobs

    for path in inputs:
        if path.is_file() and infer_role(path) == "other" and not path.name.startswith("q_"):
            print(f"sna: reading {path} as phase, but its name suggests otherwise", file=sys.stderr)

    @cache
    def select_input_role(directory: Path) -> str:
        """Only `sna dem` takes unwrapped files: by default, if there are no wrapped ones."""
        files = (file for file in directory.iterdir() if file.name.lower().endswith(PHASE_SUFFIXES))
        is_unwrapped = tag == "dem" and "wrapped" not in map(infer_role, files)
        return "unwrapped" if options.get("unwrapped", is_unwrapped) else "wrapped"

    def get_skip_reason(file: Path) -> str:
        role = select_input_role(file.parent)
        return "" if infer_role(file) == role else f"not named like {role} phase"

    make_name = partial(make_result_name, kind=tag)
    plan = partial(plan_jobs, inputs, output, options, PHASE_SUFFIXES, make_name, get_skip_reason)
    return run_jobs(plan, process_file, options)
