"""`sna cluster` and `sna grow-regions`: write the labels and prototypes of color classes."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari_sna.cli.image_options import add_image_command, add_image_options, add_imaging_options
from napari_sna.cli.messages import format_count
from napari_sna.cli.options import AddArgument, Subparsers, add_execution_options
from napari_sna.cli.parsers import parse_numbers, parse_rows, parse_size
from napari_sna.color.clustering import DISTANCES, METHODS, UPDATES

_BOOLEAN = argparse.BooleanOptionalAction


def add_parser(subparsers: Subparsers) -> None:
    parser = _add_command(subparsers, "cluster", "cluster pixels into color classes", _cluster_file)
    group = parser.add_argument_group("classes", "One of these is required.")
    add = group.add_mutually_exclusive_group(required=True).add_argument
    add("-n", "--n-classes", type=int, metavar="N", help="the number of classes to find")
    add("--prototypes", type=parse_rows, metavar="R,G,B;...", help="one color per class")
    _add_seed_options(add)
    add = parser.add_argument_group("method").add_argument
    add("--method", choices=METHODS, help="the clustering method (default: kmeans)")
    add("--update", choices=UPDATES, help="the prototype update; 'auto' fixes supplied prototypes")
    add("--beta", type=parse_numbers, metavar="B", help="for mrf, the cost per unit of boundary")
    add("--reliability", action=_BOOLEAN, help="for mrf, weight pixels by reliability (default)")
    add("--sweeps", type=int, metavar="N", help="for mrf, the number of sampling sweeps")
    add_execution_options(add, seed=True)

    parser = _add_command(subparsers, "grow-regions", "grow regions from seeds", _grow_regions)
    group = parser.add_argument_group("seeds", "By default, the local maxima of brightness.")
    _add_seed_options(group.add_mutually_exclusive_group().add_argument)
    add = parser.add_argument_group("method").add_argument
    add("--tolerance", type=parse_numbers, metavar="D", help="maximum distance to the prototype")
    add("--step-tolerance", type=parse_numbers, metavar="D", help="maximum distance to a neighbor")
    add("--min-size", type=parse_size, metavar="SIZE", help="without seeds, drop smaller regions")
    add_execution_options(add)


def _add_command(
    subparsers: Subparsers, name: str, summary: str, process_file: Callable[..., str]
) -> argparse.ArgumentParser:
    parser, add = add_image_command(subparsers, name, summary, process_file)
    add("--table", action="store_true", help="also write the sizes and prototypes as CSV")
    add = parser.add_argument_group("image").add_argument
    add_image_options(add, frames=False, spacing=name == "cluster")
    add = parser.add_argument_group("distance").add_argument
    add("--distance", choices=DISTANCES, help="the distance between a pixel and a prototype")
    add_imaging_options(add)
    add("--keep-grey", action=_BOOLEAN, help="if highlights are ignored, gray is a color (default)")
    return parser


def _add_seed_options(add: AddArgument) -> None:
    add("--points", type=parse_rows, metavar="ROW,COLUMN;...", help="one seed pixel per label")
    add("--painted", type=Path, metavar="FILE", help="a label image of seeds, with 0 elsewhere")


def _cluster_file(source: Path, target: Path, **options: Any) -> str:
    from napari_sna.pipelines import cluster_file

    return format_count(len(cluster_file(source, target, **options)), "class", "es")


def _grow_regions(source: Path, target: Path, **options: Any) -> str:
    from napari_sna.pipelines import grow_regions_file

    regions = grow_regions_file(source, target, **options)
    labeled_fraction = regions.sizes.sum() / regions.labels.size
    return f"{labeled_fraction:.1%} of the pixels in {format_count(len(regions), 'region')}"
