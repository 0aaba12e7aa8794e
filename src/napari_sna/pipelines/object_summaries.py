"""The outputs that cover a whole batch: its table, its counts and its contact sheets."""

import itertools
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import PIL.Image

from napari_sna import io
from napari_sna._utils.errors import Option, OptionValueError, OutputExistsError
from napari_sna._utils.files import check_writable, publish_together
from napari_sna.io.table_writer import concatenate_tables
from napari_sna.pipelines.object_jobs import ImageResult
from napari_sna.pipelines.outputs import SHEET_PREFIX, make_table_path
from napari_sna.pipelines.records import (
    compute_file_digest,
    make_record_path,
    read_record,
    write_record,
)
from napari_sna.visualization.objects import TILES_PER_SHEET, Tile, render_contact_sheet
from napari_sna.visualization.preview import save_png

_LOGGER = logging.getLogger(__name__)


@dataclass(frozen=True)
class Summaries:
    """Their record has, by file name, the ``digests`` and, for a table, the ``sources``."""

    directory: Path
    table_path: Path | None
    has_sheets: bool
    overwrite: bool

    def check(self, images: Sequence[ImageResult]) -> None:
        """Raise unless each output is missing, or is an earlier run's and would lose no image."""
        record = read_record(self._record_path)
        if path := self.table_path:
            image_tables = {make_table_path(image.target).resolve() for image in images}
            if path.suffix.lower() != ".csv" or path.resolve() in image_tables:
                raise OptionValueError(
                    t"{Option('batch_table')} must end in .csv, and differ from the table of each "
                    t"image, got {path}"
                )
            omitted = set(record.get("sources", {}).get(path.name, ())) - _list_sources(images)
            source = next(filter(os.path.exists, sorted(omitted)), None)
            if source and path.exists() and not self.overwrite:
                raise OutputExistsError(
                    t"{path} also covers {source}, which is not an input of this run; "
                    t"it is replaced only with {Option('overwrite', True)}"
                )
        for path in self._list_tables() + self._list_sheets(len(images)):
            check_writable(path, overwrite=self.overwrite or _is_unedited(path, record))

    def write(self, images: Sequence[ImageResult]) -> list[Path]:
        """Write the outputs together, and return their paths."""
        sheet_paths, table_paths = self._list_sheets(len(images)), self._list_tables()
        if not (paths := table_paths + sheet_paths):
            return []
        self.check(images)
        record: dict[str, Any] = {"digests": {}, "sources": {}} | read_record(self._record_path)
        self._record_path.parent.mkdir(exist_ok=True)
        keys = _make_keys(images)
        with publish_together():
            for index, path in enumerate(sheet_paths):
                page = slice(index * TILES_PER_SHEET, (index + 1) * TILES_PER_SHEET)
                tiles = list(map(_read_tile, images[page], keys[page], strict=True))
                save_png(path, render_contact_sheet(tiles), overwrite=True)
            if table_paths:
                _write_tables(images, keys, *table_paths)
                record["sources"][table_paths[0].name] = sorted(_list_sources(images))
            record["digests"] |= {path.name: compute_file_digest(path) for path in paths}
            write_record(self._record_path, record)
        if sheet_paths:  # Remove the further sheets of a larger batch.
            others = map(self._make_sheet_path, itertools.count(len(sheet_paths)))
            for path in itertools.takewhile(lambda path: _is_unedited(path, record), others):
                path.unlink()
        return paths

    @property
    def _record_path(self) -> Path:
        return make_record_path(self.directory / "summaries")

    def _list_tables(self) -> list[Path]:
        path = self.table_path
        return [path, path.with_stem(f"{path.stem}_counts")] if path else []

    def _list_sheets(self, image_count: int) -> list[Path]:
        sheet_count = -(-image_count // TILES_PER_SHEET) if self.has_sheets else 0
        return list(map(self._make_sheet_path, range(sheet_count)))

    def _make_sheet_path(self, index: int) -> Path:
        return self.directory / f"{SHEET_PREFIX}{index + 1:02}.png"


def _is_unedited(path: Path, record: dict[str, Any]) -> bool:
    digest = record.get("digests", {}).get(path.name)
    return digest is not None and digest == compute_file_digest(path)


def _list_sources(images: Sequence[ImageResult]) -> set[str]:
    return {os.path.realpath(image.source) for image in images}


def _make_keys(images: Sequence[ImageResult]) -> list[dict[str, Any]]:
    """Return the columns that identify each image. A path starts below the common directory."""
    paths = [Path(os.path.abspath(image.source)) for image in images]  # noqa: PTH100
    levels = zip(*(path.parent.parts for path in paths), strict=False)
    depth = len(list(itertools.takewhile(lambda names: len(set(names)) == 1, levels)))
    keys: list[dict[str, Any]] = [{"file": Path(*path.parts[depth:]).as_posix()} for path in paths]
    if any(image.series is not None for image in images):
        for key, image in zip(keys, images, strict=True):
            key |= {"series": image.series or 0, "scene": image.scene}
    return keys


def _write_tables(
    images: Sequence[ImageResult], keys: list[dict[str, Any]], table_path: Path, counts_path: Path
) -> None:
    has_frames, parts, rows = any(image.has_frames for image in images), [], []
    for image, key in zip(images, keys, strict=True):
        # A still image among time series is frame 0.
        key = key | ({"frame": 0} if has_frames else {})
        if image.error is None:
            parts.append((key, make_table_path(image.target)))
        for frame, (count, diameter) in enumerate(zip(image.counts, image.diameters, strict=True)):
            status = "corrected" if image.status == "corrected" else "ok"
            row = key | {"frame": frame} if has_frames else key
            rows.append(
                row | {"count": count, "status": status, "diameter_pixels": round(diameter, 1)}
            )
        if image.error is not None:
            message = str(image.error) or type(image.error).__name__
            rows.append(key | {"frame": None, "status": "failed", "error": message})
    names = [*keys[0], *["frame"] * has_frames, "count", "status", "diameter_pixels", "error"]
    columns: dict[str, Any] = {name: [row.get(name) for row in rows] for name in names}
    io.write_table(counts_path, columns, overwrite=True)
    concatenate_tables(table_path, parts, columns=list(keys[0]), overwrite=True)
    measured = [image for image in images if any(image.counts)]
    if len(kinds := {f"{each.ndim}-D in {each.unit or 'pixels'}" for each in measured}) > 1:
        _LOGGER.warning(
            "the sizes in %s are not comparable, because its images are %s",
            *(table_path, " and ".join(sorted(kinds))),
        )


def _read_tile(image: ImageResult, key: dict[str, Any]) -> Tile:
    name = key["file"]
    if image.series is not None:
        name += f" [{image.scene or image.series}]"
    if image.error is not None:
        return Tile(name, "failed", None)
    frame = len(image.counts) // 2
    summary = f"{image.counts[frame]:,}" + (f" in frame {frame}" if image.has_frames else "")
    with PIL.Image.open(make_record_path(image.target, ".png")) as thumbnail:
        return Tile(name, summary, thumbnail.copy())
