"""`sna segment`: write label images."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

from napari_sna.cli.image_options import add_image_command, add_image_options, add_imaging_options
from napari_sna.cli.messages import format_count
from napari_sna.cli.options import AddArgument, Subparsers, add_block_options, add_execution_options
from napari_sna.cli.parsers import parse_numbers, parse_pixels, parse_size
from napari_sna.segmentation.api import DISTANCES, MODELS, SAMPLERS


def add_parser(subparsers: Subparsers) -> None:
    parser, add = add_image_command(subparsers, "segment", "segment images", _process_file)
    add("--n-regions", type=int, metavar="N", help="cut at exactly N regions, not the best level")
    add("--table", action="store_true", help="also write the measurements as CSV")
    add("--hierarchy", action="store_true", help="also write every level, for napari_sna.load")
    add = parser.add_argument_group("image").add_argument
    add_image_options(add, frames=True, spacing=True)
    add("--regions", type=Path, metavar="FILE", help="initial superpixels")
    add("--boundaries", type=Path, metavar="FILE", help="boundary probabilities")
    add = parser.add_argument_group("corrections").add_argument
    add_pixels = partial(add, type=parse_pixels, action="append", metavar="'Y,X;Y,X...'")
    add_pixels("--together", help="pixels that must be in one region; may be repeated")
    add_pixels("--apart", help="pixels that must be in different regions; may be repeated")
    add("--strokes", type=Path, metavar="FILE", help="scribbles; each color gets its own region")
    _add_model_options(parser.add_argument_group("model").add_argument)
    _add_optimizer_options(parser.add_argument_group("optimizer").add_argument)
    add_block_options(parser)


def _add_model_options(add: AddArgument) -> None:
    add("--model", choices=MODELS, help="the dissimilarity that is compared with beta")
    add("--distance", choices=DISTANCES, help="the color distance")
    add_imaging_options(add)
    beta_help = "the cost per unit of boundary, or an increasing schedule; larger merges more"
    add("--beta", type=parse_numbers, metavar="B[,B...]", help=beta_help)
    add("--beta-map", type=Path, metavar="FILE", help="a per-pixel factor on beta")
    add("--min-size", type=parse_size, metavar="SIZE", help="merge smaller regions: 50, or 20um2")
    add("--connectivity", type=int, metavar="N", help="orthogonal steps to a neighbor (default: 1)")


def _add_optimizer_options(add: AddArgument) -> None:
    add("--sampler", choices=SAMPLERS, help="the rule that selects merges")
    add("--temperature", type=parse_numbers, metavar="T[,T...]", help="per sweep, decreasing to 0")
    add("--n-labels", type=int, metavar="N", help="the sampler's label count (default: unlimited)")
    add_boolean = partial(add, action=argparse.BooleanOptionalAction)
    add_boolean("--relabel", help="reassign those labels at each level (default)")
    add_boolean("--nested", help="contract merged regions and merge again (default)")
    add_boolean("--refine", help="move pixels between regions to lower the energy (default)")
    add_execution_options(add, seed=True)


def _process_file(source: Path, target: Path, **options: Any) -> str:
    from napari_sna.pipelines import segment_file

    frames = segment_file(source, target, **options)
    region_count = sum(options.get("n_regions", frame.n_regions[frame.level]) for frame in frames)
    summary = format_count(region_count, "region")
    return summary if len(frames) == 1 else f"{summary} in {len(frames)} frames"
