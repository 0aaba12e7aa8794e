from pathlib import Path

from napari_sna.cli import main


def run_command(command_line):
    """Run `sna` in this process, and return its exit status."""
    return main(command_line.split())


def list_names(directory="."):
    return sorted(path.name for path in Path(directory).iterdir())
