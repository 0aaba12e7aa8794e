"""Arguments that the image commands and the phase commands share."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

from napari_sna.cli.messages import format_sentence
from napari_sna.cli.settings import add_settings_option

type Subparsers = argparse._SubParsersAction[argparse.ArgumentParser]  # noqa: SLF001
type AddArgument = Callable[..., argparse.Action]
# The parser of a subcommand, and the function that adds an argument to its "output" group.
type FileCommand = tuple[argparse.ArgumentParser, AddArgument]


def add_file_command(
    subparsers: Subparsers, name: str, summary: str, note: str, metavar: str, output_suffix: str
) -> FileCommand:
    """Add a subcommand that takes files and directories, with the common output options."""
    # An omitted option is not passed on, so that the file or the API supplies the default.
    parser = subparsers.add_parser(
        name,
        help=summary,
        description=f"{format_sentence(summary)} {note}",
        usage=f"%(prog)s {metavar} [{metavar} ...] [-o OUTPUT] [options]",
        argument_default=argparse.SUPPRESS,
    )
    # By default, argparse treats values such as -pi/128 and -inf as unknown options.
    parser._negative_number_matcher = re.compile(r"-([\d.π]|pi|inf)")  # noqa: SLF001
    parser.add_argument("inputs", nargs="+", type=Path, metavar=metavar, help="a file or directory")
    add_settings_option(parser, "height" if name == "dem" else name.replace("-", "_"))
    parser.epilog = "In FILE, {name} expands to the name of each input without its suffixes."
    add = parser.add_argument_group("output").add_argument
    default = f"default: {metavar}{output_suffix}"
    add("-o", "--output", help=f"a directory, or a file whose suffix sets the format ({default})")
    add("--preview", action="store_true", help="also write a PNG preview")
    add("--overwrite", action="store_true", help="replace existing outputs")
    return parser, add


def add_execution_options(add: AddArgument, *, seed: bool = False) -> None:
    if seed:
        add("--seed", type=int, metavar="N", help="the random seed (default: 0)")
    add("--threads", type=int, metavar="N", help="the thread count (default: all available CPUs)")


def add_block_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "large files",
        "Any of these options selects blockwise processing, which is automatic for a file that "
        "does not fit in memory. Repeat the command to resume an interrupted run.",
    ).add_argument
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler whose workers share the files")
    add("--workers", type=int, metavar="N", help="local threads (default: up to one per CPU)")
    add("--memory", metavar="SIZE", help="the memory limit, such as 4GB")
    add("--block-size", type=int, metavar="PIXELS", help="the side length of a block")
    add("--store", type=Path, metavar="DIRECTORY", help="store the blocks here, and keep them")
