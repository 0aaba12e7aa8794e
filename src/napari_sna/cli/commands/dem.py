"""`sna dem`: convert interferograms to heights."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from napari_sna.cli.options import AddArgument, Subparsers
from napari_sna.cli.parsers import parse_number_or_path, parse_points_or_path
from napari_sna.cli.phase_options import add_phase_command, add_phase_options
from napari_sna.terrain.tie_points import KEEP_CHOICES

_BOOLEAN = argparse.BooleanOptionalAction


def add_parser(subparsers: Subparsers) -> None:
    summary, note = "convert interferograms to heights", "The output is on the grid of the input."
    parser, _ = add_phase_command(subparsers, "dem", summary, note, _process_file)
    _add_geometry_options(parser)
    _add_tie_point_options(parser.add_argument_group("tie points and holes").add_argument)
    add = add_phase_options(parser)
    add("--unwrapped", action=_BOOLEAN, help="the input is already unwrapped")
    add("--components", type=Path, metavar="FILE", help="the components of an unwrapped input")


def _add_geometry_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("geometry", "M (meters) and DEG (degrees) may be a FILE.")
    meters: dict[str, Any] = {"type": parse_number_or_path, "metavar": "M"}
    add = group.add_mutually_exclusive_group(required=True).add_argument
    add("--height-of-ambiguity", **meters, help="the height gain per phase cycle")
    add("--baseline", **meters, help="the perpendicular baseline; requires the next three options")
    add = group.add_argument
    add("--wavelength", **meters, help="the radar wavelength")
    add("--slant-range", **meters, help="the distance from the first antenna to the pixel")
    add("--incidence", type=parse_number_or_path, metavar="DEG", help="the angle from the vertical")
    add("--single-transmitter", action=_BOOLEAN, help="one antenna transmits and both receive")
    add("--range-spacing", type=float, metavar="STEP", help="meters of slant range per pixel")
    add("--range-axis", type=int, metavar="AXIS", help="the axis of slant range (default: -1)")
    add = group.add_mutually_exclusive_group().add_argument
    add("--flat-earth", action=_BOOLEAN, help="compute and subtract the flat-earth phase")
    add("--flat-earth-phase", dest="flat_earth", type=Path, metavar="FILE", help="or subtract FILE")


def _add_tie_point_options(add: AddArgument) -> None:
    points_help = "ROW,COLUMN,HEIGHT, several separated by ';', or a CSV FILE"
    add("--tie-points", type=parse_points_or_path, metavar="POINTS", help=points_help)
    add("--reference", type=Path, metavar="FILE", help="a coarse DEM that sets component offsets")
    add("--fit-ramp", action=_BOOLEAN, help="remove a phase ramp fitted to the known heights")
    add("--keep", choices=KEEP_CHOICES, help="the components that get heights (default: tied)")
    add("--fill-holes", action=_BOOLEAN, help="interpolate the pixels that have no height")


def _process_file(source: Path, target: Path, **options: Any) -> str:
    from napari_sna.pipelines import dem_file

    heights = dem_file(source, target, **options)
    if not (valid_fraction := np.count_nonzero(np.isfinite(heights)) / heights.size):
        return "no pixel has a height"
    low, high = np.nanmin(heights), np.nanmax(heights)
    summary = f"{low:,.0f} to {high:,.0f} m at {valid_fraction:.1%} of the pixels"
    is_tied = "tie_points" in options or "reference" in options
    return summary if is_tied else f"{summary}, up to a constant (no --tie-points or --reference)"
