"""Naming and validation of output paths."""

import itertools
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from napari_sna._utils.files import PathLike, check_replaceable, get_stem
from napari_sna.io.raster_writer import RASTER_SUFFIXES, make_sibling_path

PREVIEW_SUFFIX, SEEDS_TAG, SHEET_PREFIX = "_preview.png", "_seeds", "contact_sheet_"
OUTLINE_SUFFIXES = {"geojson": ".geojson", "imagej": "_rois.zip"}
_LOGGER = logging.getLogger(__name__)


def make_preview_path(target: Path) -> Path:
    return target.with_name(get_stem(target) + PREVIEW_SUFFIX)


def make_table_path(target: Path) -> Path:
    return target.with_suffix(".csv")


def make_outlines_path(target: Path, outline_format: str) -> Path:
    return target.with_name(get_stem(target) + OUTLINE_SUFFIXES[outline_format])


def make_seeds_path(target: Path) -> Path:
    return target.with_stem(target.stem + SEEDS_TAG)


def make_hierarchy_paths(target: Path, frame_count: int | None) -> list[Path]:
    indices = [None] if frame_count is None else range(frame_count)
    return [_make_hierarchy_path(target, index) for index in indices]


def check_outputs(
    target: Path, others: Sequence[Path | None], inputs: Sequence[PathLike], overwrite: bool
) -> None:
    """Raise unless `target` and `others`, except None, can be written without replacing an input.

    If `target` is being replaced, warn about its earlier optional outputs that are not.
    """
    outputs = [target, *filter(None, others)]
    for path in outputs:
        if path.exists() and any(path.samefile(source) for source in inputs):
            raise ValueError(f"{path} is an input, so it cannot be overwritten")
        if any(Path(source).resolve().is_relative_to(path.resolve()) for source in inputs):
            raise ValueError(f"{path} contains an input, so it cannot be overwritten")
        check_replaceable(path, overwrite=overwrite)
    if target.exists():
        for path in sorted(set(_find_optional_outputs(target)) - {*outputs, *map(Path, inputs)}):
            _LOGGER.warning("%s is not rewritten, so it may not match the new %s", path, target)


def _make_hierarchy_path(target: Path, frame_index: int | None) -> Path:
    tag = "" if frame_index is None else f"_{frame_index:04}"
    return target.with_name(f"{get_stem(target)}{tag}.sna")


def _find_optional_outputs(target: Path) -> Iterator[Path]:
    paths = [make_preview_path(target), make_table_path(target), _make_hierarchy_path(target, None)]
    paths += [make_seeds_path(target), *(make_outlines_path(target, f) for f in OUTLINE_SUFFIXES)]
    if target.name.lower().endswith(RASTER_SUFFIXES):
        paths.append(make_sibling_path(target, "confidence"))
    yield from filter(Path.exists, paths)
    frame_paths = (_make_hierarchy_path(target, index) for index in itertools.count())
    yield from itertools.takewhile(Path.exists, frame_paths)
