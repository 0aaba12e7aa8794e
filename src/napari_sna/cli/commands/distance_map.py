"""`sna distance-map`: write color distance maps."""

from pathlib import Path
from typing import Any

import numpy as np

from napari_sna.cli.image_options import add_image_command, add_image_options, add_imaging_options
from napari_sna.cli.options import Subparsers, add_execution_options
from napari_sna.cli.parsers import parse_color_or_path
from napari_sna.color.distance_maps import REDUCTIONS
from napari_sna.color.distances import KINDS


def add_parser(subparsers: Subparsers) -> None:
    summary = "compute each pixel's color distance to its neighbors or to a reference"
    parser, _ = add_image_command(subparsers, "distance-map", summary, _process_file)
    add_image_options(parser.add_argument_group("image").add_argument, frames=True, spacing=False)
    add = parser.add_argument_group("distance").add_argument
    add("--kind", choices=KINDS, help="default: same-class, or sqeuclidean for a grayscale image")
    reference_help = "a color, or a FILE with the mask of a region (default: the neighbors)"
    add("--reference", type=parse_color_or_path, metavar="R,G,B", help=reference_help)
    add("--reduce", choices=REDUCTIONS, help="the reduction over the neighbors (default: max)")
    add("--connectivity", type=int, metavar="N", help="orthogonal steps to a neighbor (default: 1)")
    add_imaging_options(add)
    add_execution_options(add)


def _process_file(source: Path, target: Path, **options: Any) -> str:
    from napari_sna.pipelines import distance_map_file

    distances = distance_map_file(source, target, **options)
    low, high = np.fmin.reduce(distances, axis=None), np.fmax.reduce(distances, axis=None)
    return "no pixel has a distance" if np.isnan(low) else f"distances from {low:.4g} to {high:.4g}"
