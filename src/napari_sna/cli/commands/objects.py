"""`sna segment-objects` and `sna train`: count and measure objects, and adapt the model."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari_sna.cli.image_options import add_axis_options
from napari_sna.cli.messages import format_count, format_sentence
from napari_sna.cli.options import Subparsers, add_execution_options, add_file_command
from napari_sna.cli.parsers import parse_length, parse_numbers, parse_size

if TYPE_CHECKING:
    from napari_sna.pipelines import ImageResult

_CHANNEL_HELP = "the channel to segment, by name or by index from 0"
_STATUS_NOTES = {"segmented": "", "reused": " (reused)", "corrected": " (corrected labels)"}


def add_parser(subparsers: Subparsers) -> None:
    summary = "count and measure nuclei, cells or particles"
    note = "Repeat the command to resume it, or to measure labels that you have corrected."
    parser, add = add_file_command(
        subparsers, "segment-objects", summary, note, "IMAGE", "_labels.tif"
    )
    parser.set_defaults(run=_segment_objects)
    add("--table", action="store_true", help="also write each image's measurements as CSV")
    table_help = "also write one table of all objects, and NAME_counts.csv with a row per image"
    add("--batch-table", metavar="NAME.csv", help=table_help)
    add("--outlines", choices=("geojson", "imagej"), help="also write them, for QuPath or ImageJ")

    add = parser.add_argument_group("objects").add_argument
    add("--channel", metavar="NAME", help=f"{_CHANNEL_HELP}; all channels are measured")
    add("--model", help="'general', the default, or a file from sna train")
    diameter_help = "in pixels, or such as 10um (default: estimated for each image)"
    add("--diameter", type=parse_length, metavar="SIZE", help=diameter_help)
    size_help = "drop smaller objects: in pixels, or such as 20um2 or 50um3"
    add("--min-size", type=parse_size, metavar="SIZE", help=size_help)
    add("--min-score", type=float, metavar="SCORE", help="drop objects below it, from 0 to 1")
    border_help = "drop objects that touch the image's border"
    add("--exclude-border", action=argparse.BooleanOptionalAction, help=border_help)
    add_execution_options(add)

    group = parser.add_argument_group("cells around nuclei", "Each cell gets its seed's label.")
    add = group.add_mutually_exclusive_group().add_argument
    add("--seeds", type=Path, metavar="FILE", help="a label image, such as of nuclei")
    add("--seed-channel", metavar="NAME", help="or find the seeds in this channel")
    add = group.add_argument
    add("--seed-model", metavar="MODEL", help="the model for that channel")
    add("--seed-diameter", type=parse_length, metavar="SIZE", help="the diameter in that channel")

    add = parser.add_argument_group("image", "By default, from each file.").add_argument
    add_axis_options(add, frames=True)
    add("--spacing", type=parse_numbers, metavar="Z,Y,X", help="the pixel size, or one per axis")
    add("--unit", help="the unit of --spacing, such as um")
    add("--series", type=int, metavar="N", help="only this scene of a file (default: all)")
    add("--alpha", action=argparse.BooleanOptionalAction, help="the last channel is opacity")
    add("--mask", type=Path, metavar="FILE", help="process only the pixels where FILE is nonzero")
    _add_train_parser(subparsers)


def _add_train_parser(subparsers: Subparsers) -> None:
    summary = "train a model for segment-objects on labeled images"
    parser = subparsers.add_parser(
        "train",
        help=summary,
        description=f"{format_sentence(summary)} Images without a label file are skipped.",
        usage="%(prog)s IMAGES LABELS -o MODEL.onnx [options]",
        argument_default=argparse.SUPPRESS,
    )
    parser.set_defaults(run=_train_model)
    add = parser.add_argument
    add("images", type=Path, metavar="IMAGES", help="a file or directory")
    labels_help = "a file, a pattern with {name}, or a directory with NAME_labels.tif or NAME.tif"
    add("labels", type=Path, metavar="LABELS", help=labels_help)
    add("-o", "--output", type=Path, required=True, metavar="MODEL.onnx", help="the model file")
    add("--overwrite", action="store_true", help="replace an existing model file")
    add("--channel", metavar="NAME", help=_CHANNEL_HELP)
    base_help = "'general', the default, a model file, or 'none' for random weights"
    add("--base-model", type=lambda text: None if text == "none" else text, help=base_help)
    add("--steps", type=int, metavar="N", help="the number of gradient steps")
    add_axis_options(add, frames=True)
    add_execution_options(add, seed=True)


def _segment_objects(inputs: Sequence[Path], output: str | None = None, **options: Any) -> int:
    from napari_sna.cli.batch import open_console
    from napari_sna.pipelines import segment_objects_batch

    def print_result(result: ImageResult) -> None:
        if result.error is not None:
            scene = "" if result.series is None else f", series {result.series}"
            console.write_failure(f"{result.source}{scene}", result.error)
            return
        summary = format_count(sum(result.counts), "object")
        if len(result.counts) > 1:
            summary += f" in {len(result.counts)} frames"
        console.write_line(f"{result.target}: {summary}{_STATUS_NOTES[result.status]}", sys.stdout)

    with open_console() as console:
        batch = segment_objects_batch(
            inputs, output, on_result=print_result, progress=console.update_bar, **options
        )
    for path in batch.summary_paths:
        print(f"Wrote {path}")
    return console.report_failures(len(batch.images), "images")


def _train_model(images: Path, labels: Path, output: Path, **options: Any) -> int:
    from napari_sna.cli.batch import open_console
    from napari_sna.pipelines import train_model_files

    with open_console() as console:
        model = train_model_files(images, labels, output, progress=console.update_bar, **options)
    print(f"{output}: a model for objects of diameter {model.diameter:.1f} pixels")
    return 0
