"""The `sna` command. Each module in `COMMANDS` defines subcommands with its `add_parser`."""

import argparse
import atexit
import gc
import io
import signal
import sys
from collections.abc import Sequence

from napari_sna.cli.commands import classes, dem, demo, distance_map, objects, segment, unwrap
from napari_sna.cli.messages import format_error
from napari_sna.cli.settings import apply_settings

COMMANDS = (objects, segment, distance_map, classes, unwrap, dem, demo)
_EXIT_USAGE, _EXIT_INTERRUPTED = 2, 130  # The conventions of argparse, and of shells for SIGINT.
_EXAMPLES = """examples:
  sna segment-objects plate/ -o results/ --channel DAPI --batch-table objects.csv
  sna segment photo.jpg -o labels.tif --preview
  sna unwrap pair.int.tif --corr pair.cor.tif -o phase.tif --preview

sna COMMAND --help lists the options of a command."""


class _VersionAction(argparse.Action):
    """Print the version. Unlike ``action="version"``, this defers the slow metadata lookup."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"napari-sna {version('napari-sna')}")
        parser.exit()


def _skip_final_collection() -> None:
    """Garbage collection at exit takes 10% of a short run. Without it, PyTorch reports leaks."""
    if "torch" not in sys.modules:
        gc.freeze()


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand and return its exit status. Without `argv`, also configure the process."""
    if argv is None:
        argv = sys.argv[1:]
        atexit.register(_skip_final_collection)
        # A job scheduler's SIGTERM unwinds like Ctrl-C, so that no temporary file remains.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        if isinstance(sys.stdout, io.TextIOWrapper):  # File names may not be encodable.
            sys.stdout.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(
        prog="sna",
        description="Count objects, segment images and unwrap phase, by nested aggregation.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("--version", action=_VersionAction, nargs=0, help="show the version")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in COMMANDS:
        command.add_parser(subparsers)
    if not argv:
        parser.exit(_EXIT_USAGE, parser.format_help())
    options = vars(parser.parse_args(argv))
    try:
        return int(options.pop("run")(**apply_settings(options)))
    except (OSError, ValueError, ModuleNotFoundError) as error:
        print(f"sna: {format_error(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("sna: interrupted", file=sys.stderr)
        return _EXIT_INTERRUPTED
