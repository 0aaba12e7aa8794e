"""Discovery of a command's input files, and naming of their outputs."""

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path
from typing import Any

from napari_sna._utils.files import (
    OUTPUT_TAGS,
    TEMPORARY_PREFIX,
    get_stem,
    is_plain_directory,
    to_local_path,
)
from napari_sna.io.formats.ome_zarr import is_zarr_name
from napari_sna.io.image_reader import IMAGE_SUFFIXES
from napari_sna.io.naming import expand_name_pattern
from napari_sna.io.raster_writer import make_sibling_path
from napari_sna.io.sidecars import find_data_path, is_sidecar
from napari_sna.pipelines.outputs import PREVIEW_SUFFIX, SEEDS_TAG, SHEET_PREFIX, make_preview_path

_RESULT_NAME = re.compile(
    rf".*({'|'.join(OUTPUT_TAGS.values())})(({SEEDS_TAG})?\.(tif|zarr)|{PREVIEW_SUFFIX})"
    rf"|{SHEET_PREFIX}\d+\.png"
)
_MAX_LISTED_NAMES = 20
_LOGGER = logging.getLogger(__name__)


def plan_image_jobs(
    inputs: Sequence[Path], output: str | None, options: dict[str, Any], tag: str
) -> list[tuple[Path, Path]]:
    """Call `plan_jobs` for images. In a directory, skip the outputs of any image command."""

    def make_name(source: Path) -> tuple[str, str]:
        return get_stem(source), tag + (".zarr" if source.is_dir() else ".tif")

    return plan_jobs(inputs, output, options, IMAGE_SUFFIXES, make_name, _get_image_skip_reason)


def list_images(path: Path) -> list[Path]:
    """Return the file `path`, or the images that `plan_image_jobs` finds in the directory."""
    return _list_sources([path], {}, IMAGE_SUFFIXES, _get_image_skip_reason)[0]


def format_names(paths: Sequence[Path]) -> str:
    """Return the names of the first `paths`, and the number of the others."""
    names = ", ".join(path.name for path in paths[:_MAX_LISTED_NAMES])
    other_count = len(paths) - _MAX_LISTED_NAMES
    return f"{names} and {other_count:,} more" if other_count > 0 else names


def _get_image_skip_reason(file: Path) -> str:
    return "named like results" if _RESULT_NAME.fullmatch(file.name) else ""


def plan_jobs(
    inputs: Sequence[Path],
    output: str | None,
    options: dict[str, Any],
    suffixes: tuple[str, ...],
    make_name: Callable[[Path], tuple[str, str]],
    get_skip_reason: Callable[[Path], str],
) -> list[tuple[Path, Path]]:
    """Return a ``(source, target)`` pair for each input file.

    A directory expands to its files that have one of `suffixes` and an empty skip reason, except
    the companions that `options` names. All its other entries are reported. Unless `output` is a
    file, ``make_name(source)`` gives the base name and the suffix of each target.
    """
    if output is not None:
        to_local_path("output", output)
    if output is not None and _is_file_name(output):
        if len(inputs) > 1 or is_plain_directory(inputs[0]):
            raise ValueError(f"--output must be a directory for several inputs, got {output}")
        return [(inputs[0], Path(output))]
    sources, skipped = _list_sources(inputs, options, suffixes, get_skip_reason)

    def make_target(source: Path, keep_suffix: bool = False) -> Path:
        name, suffix = make_name(source)
        directory = source.parent if output is None else Path(output)
        return directory / ((source.name.replace(".", "_") if keep_suffix else name) + suffix)

    # Sources such as a.png and a.jpg keep their suffix in the name, so their targets differ.
    keys = {source: _make_collision_key(make_target(source)) for source in sources}
    key_counts = Counter(keys.values())
    jobs = [(source, make_target(source, key_counts[key] > 1)) for source, key in keys.items()]
    _log_skipped(skipped, {target.absolute() for _, target in jobs})
    source_directories = {source.absolute().parent for source in sources}
    for path in filter(is_plain_directory, inputs):
        if path.absolute() not in source_directories:
            raise ValueError(f"{path} contains no input files ({', '.join(suffixes)})")
    check_collisions(jobs)
    if output is not None:
        Path(output).mkdir(parents=True, exist_ok=True)
    return jobs


def _is_file_name(output: str) -> bool:
    path = Path(output)
    is_directory = is_plain_directory(path) or output.endswith(("/", os.sep))
    return is_zarr_name(path) or (bool(path.suffix) and not is_directory)


def _list_sources(
    inputs: Sequence[Path],
    options: dict[str, Any],
    suffixes: tuple[str, ...],
    get_skip_reason: Callable[[Path], str],
) -> tuple[list[Path], dict[Path, str]]:
    """Expand the directories in `inputs`. Return the input files, and why each other is skipped."""

    def classify(file: Path) -> str:
        if file.name.startswith("."):
            return "hidden"
        if is_plain_directory(file):
            return "subdirectories"
        if file.name.lower().endswith(suffixes):
            return get_skip_reason(file)
        return "sidecars" if is_sidecar(file) else "unknown suffix"

    reasons: dict[Path, str] = {}  # Empty for an input file.
    for path in inputs:
        if is_plain_directory(path):
            reasons |= {file: classify(file) for file in _list_directory(path)}
        else:
            reasons[path] = ""
    named_files = set(filterfalse(is_plain_directory, inputs))
    companions = _find_companions([file for file in reasons if not reasons[file]], options)
    skipped = {
        file: reason
        for file in reasons
        if file not in named_files and (reason := reasons[file] or companions.get(file.resolve()))
    }
    sources = {file.absolute(): file for file in reasons if file not in skipped}
    return list(sources.values()), skipped


def _log_skipped(skipped: dict[Path, str], targets: set[Path]) -> None:
    """Log a line for each directory and reason. The line of a job names its own target."""
    groups = defaultdict[tuple[Path, str], list[Path]](list)
    for file, reason in skipped.items():
        if file.absolute() not in targets:
            groups[file.parent, reason].append(file)
    for (directory, reason), files in groups.items():
        _LOGGER.warning("skipped in %s (%s): %s", directory, reason, format_names(files))


def _list_directory(directory: Path) -> list[Path]:
    files = sorted(directory.iterdir())
    return [file for file in files if not file.name.startswith(TEMPORARY_PREFIX)]


def _find_companions(sources: Sequence[Path], options: dict[str, Any]) -> dict[Path, str]:
    """Map each file that an option supplies for one of `sources` to its skip reason."""
    companions = {}
    for name, pattern in options.items():
        if isinstance(pattern, Path):
            for source in sources:
                path = expand_name_pattern(pattern, source)
                if name != "par":  # Another sidecar stands for its data file.
                    with suppress(OSError, ValueError):  # The job reports it.
                        path = find_data_path(path)
                # A source can be its own companion, as when it has a coherence band.
                if path.resolve() != source.resolve():
                    companions[path.resolve()] = f"used as --{name.replace('_', '-')}"
    return companions


def _normalize_path(path: Path) -> str:
    return os.path.realpath(path).casefold()  # Many file systems are case-insensitive.


def _make_collision_key(target: Path) -> str:
    """Drop the suffix: targets with the same stem would share a table, preview and hierarchy."""
    return _normalize_path(target.with_name(get_stem(target)))


def check_collisions(jobs: Sequence[tuple[Path, Path]]) -> None:
    """Raise ValueError if an output of one source is an output of another, or is an input."""
    source_by_path = {_normalize_path(source): source for source, _ in jobs}
    source_by_key: dict[str, Path] = {}
    for source, target in jobs:
        if (other := source_by_key.setdefault(_make_collision_key(target), source)) != source:
            raise ValueError(f"the output {target} of {source} collides with the output of {other}")
        siblings = (make_sibling_path(target, role) for role in ("conncomp", "confidence"))
        for path in (target, make_preview_path(target), *siblings):
            if source_by_path.get(_normalize_path(path), source) != source:
                raise ValueError(
                    f"{path} is both an input and an output of {source}: "
                    "omit it, or pass their directory"
                )
