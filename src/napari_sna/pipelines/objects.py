"""File-to-file object segmentation: labels, measurements, outlines and previews."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from napari_sna import io
from napari_sna._utils.errors import Option, OptionValueError
from napari_sna._utils.files import PathLike, publish_together, to_local_path
from napari_sna._utils.progress import Progress, scale_progress
from napari_sna._utils.validation import validate_choice
from napari_sna.io.label_writer import validate_label_path
from napari_sna.io.portable_options import check_portable_options
from napari_sna.io.registry import select_format
from napari_sna.measurements.objects import measure_objects
from napari_sna.measurements.regions import Table
from napari_sna.objects.api import segment_objects
from napari_sna.objects.result import Objects
from napari_sna.pipelines.inputs import pop_keywords
from napari_sna.pipelines.object_inputs import ObjectImage, read_object_image
from napari_sna.pipelines.outputs import (
    OUTLINE_SUFFIXES,
    check_outputs,
    make_outlines_path,
    make_preview_path,
    make_seeds_path,
    make_table_path,
)
from napari_sna.visualization.objects import TILE_SIDE, render_background, render_overlay
from napari_sna.visualization.preview import extract_middle_plane, save_png

type Role = Literal["labels", "seeds", "table", "outlines", "preview", "thumbnail"]

# Each replaces the option without the prefix when the seeds are segmented.
SEED_OPTIONS = {"seed_channel": None, "seed_diameter": None, "seed_model": "general"}


def segment_objects_file(
    source: PathLike,
    target: PathLike,
    *,
    table: bool = False,
    outlines: str | None = None,
    preview: bool = False,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> list[Objects]:
    """Find the objects in `source` and write their labels to `target`, with any frames first.

    Parameters
    ----------
    table, preview : bool
        Also write, for a `target` of ``NAME.tif``: the columns of `measure_objects` for all
        channels and ``score`` as ``NAME.csv``, and ``NAME_preview.png``.
    outlines : {"geojson", "imagej"}, optional
        Also write ``NAME.geojson`` for QuPath, or ``NAME_rois.zip`` for ImageJ.
    overwrite : bool
        Whether to replace existing outputs. An input is never replaced.
    **options
        The options of `segment_objects`, with sizes and channels as `io.resolve_options` takes
        them. `mask`, `seeds`, `series` and the axes are as for `segment_file`. `unit` is the unit
        of `spacing`. With `seed_channel`, the seeds are the objects of that channel, found with
        `seed_model`, `seed_diameter`, `min_size` and `min_score`. They are written to
        ``NAME_seeds.tif``, and measured in columns that start with ``seed_``.

    Returns
    -------
    list of Objects
        One per frame. An image without frames gives a list of length 1.
    """
    check_object_options(options)
    paths = plan_outputs(to_local_path("target", target), table, outlines, preview, options)
    image = read_object_image(to_local_path("source", source), options)
    *others, labels_path = paths.values()
    check_outputs(labels_path, others, image.paths, overwrite)
    frames, labeled = segment_image(image, threads, progress)
    with publish_together():
        for role, path in paths.items():
            labeled.write(role, path, overwrite)
    return frames


def check_object_options(options: Mapping[str, Any]) -> None:
    """Raise ValueError for options that no image could satisfy."""
    check_portable_options(options)
    if options.get("seed_channel") is None:
        for name, default in SEED_OPTIONS.items():
            if options.get(name, default) != default:
                raise OptionValueError(t"{Option(name)} requires {Option('seed_channel')}")
    elif options.get("seeds") is not None:
        raise OptionValueError(t"pass {Option('seeds')} or {Option('seed_channel')}, not both")
    elif options.get("channel") is None:
        raise OptionValueError(t"{Option('seed_channel')} requires the cells' {Option('channel')}")


def plan_outputs(
    target: Path, table: bool, outlines: str | None, preview: bool, options: Mapping[str, Any]
) -> dict[Role, Path]:
    """Return the requested outputs. The labels are last, so their existence implies the others."""
    validate_label_path(target)
    paths: dict[Role, Path] = {}
    if table:
        paths["table"] = make_table_path(target)
    if outlines is not None:
        outline_format = validate_choice("outlines", outlines, tuple(OUTLINE_SUFFIXES))
        paths["outlines"] = make_outlines_path(target, outline_format)
        select_format(paths["outlines"], "write_outlines")  # Raises if an extra is missing.
    if preview:
        paths["preview"] = make_preview_path(target)
    if options.get("seed_channel") is not None:
        paths["seeds"] = make_seeds_path(target)
    return paths | {"labels": target}


@dataclass(frozen=True)
class LabeledImage:
    """An image and its labels, from which all outputs follow."""

    image: ObjectImage
    labels: NDArray[Any]
    scores: list[float] | None  # By frame and label. None if the labels were corrected.
    get_seeds: Callable[[], NDArray[Any] | None]  # The objects of the seed channel.
    threads: int | None

    def write(self, role: Role, path: Path, overwrite: bool) -> None:
        """Write one output atomically."""
        keywords: dict[str, Any] = {"frames": self.image.has_frames, "overwrite": overwrite}
        if role in ("labels", "seeds"):
            labels: Any = self.labels if role == "labels" else self.get_seeds()
            io.write_labels(path, labels, metadata=self.image.metadata, **keywords)
        elif role == "table":
            io.write_table(path, self._table, overwrite=overwrite)
        elif role == "outlines":
            io.write_outlines(path, self.labels, threads=self.threads, **keywords)
        else:
            side = TILE_SIDE if role == "thumbnail" else None
            save_png(path, render_overlay(*self._planes, side), overwrite=overwrite)

    @cached_property
    def _table(self) -> Table:
        table = self._measure(self.labels)
        if self.scores is not None:
            table["score"] = np.round(np.array(self.scores, float), 4)
        if (seeds := self.get_seeds()) is not None:
            table |= _join_seed_columns(table, self._measure(seeds))
        return table

    @cached_property
    def _planes(self) -> tuple[PIL.Image.Image, NDArray[Any], NDArray[Any] | None]:
        values, seeds = self.image.select_channel(), self.get_seeds()
        return (
            render_background(extract_middle_plane(values, channel_axis=values.ndim - 1)),
            extract_middle_plane(self.labels),
            None if seeds is None else extract_middle_plane(seeds),
        )

    def _measure(self, labels: NDArray[Any]) -> Table:
        image, names = self.image, ("channel_axis", "frame_axis", "alpha", "spacing")
        return measure_objects(
            labels,
            image.data,
            channel_names=image.channel_names,
            units=image.metadata.unit,
            threads=self.threads,
            **{name: image.keywords[name] for name in names},
        )


def segment_image(
    image: ObjectImage, threads: int | None, progress: Progress | None
) -> tuple[list[Objects], LabeledImage]:
    """Return the objects of each frame, and the source of their outputs."""
    keywords, stage = dict(image.keywords), partial(scale_progress, progress)
    pop_keywords(keywords, SEED_OPTIONS)
    if (seeds := segment_seeds(image, threads, stage(0, 0.5))) is not None:
        keywords["seeds"], progress = seeds, stage(0.5, 1)
    frames, labels = _segment_frames(image, keywords | {"threads": threads, "progress": progress})
    scores = np.concatenate([frame.scores for frame in frames]).tolist()
    return frames, LabeledImage(image, labels, scores, lambda: seeds, threads)


def segment_seeds(
    image: ObjectImage, threads: int | None, progress: Progress | None
) -> NDArray[np.uint32] | None:
    """Return the labels of the seed channel, or None if there is none."""
    keywords = image.keywords | {"exclude_border": False, "threads": threads, "progress": progress}
    for name, default in SEED_OPTIONS.items():
        keywords[name.removeprefix("seed_")] = keywords.pop(name, default)
    return None if keywords["channel"] is None else _segment_frames(image, keywords)[1]


def _segment_frames(
    image: ObjectImage, keywords: dict[str, Any]
) -> tuple[list[Objects], NDArray[np.uint32]]:
    result: Objects | list[Objects] = segment_objects(image.data, **keywords)
    if isinstance(result, Objects):
        return [result], result.labels
    return result, np.stack([frame.labels for frame in result])


def _join_seed_columns(table: Table, seed_table: Table) -> Table:
    """Return the measurements of the seed with each row's frame and label, or else NaN."""
    key_names = [name for name in ("frame", "label") if name in table]
    keys, seed_keys = (
        zip(*(each[name].tolist() for name in key_names), strict=True)
        for each in (table, seed_table)
    )
    seed_rows = {key: row for row, key in enumerate(seed_keys)}
    rows = np.array([seed_rows.get(key, -1) for key in keys], np.intp)
    return {
        f"seed_{name}": np.append(column.astype(object), np.nan)[rows]
        for name, column in seed_table.items()
        if name not in (*key_names, "unit")
    }
