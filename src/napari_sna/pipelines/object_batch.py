"""Object segmentation of many files, with one table. A repeated call resumes."""

import hashlib
import inspect
import json
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from napari_sna._utils.errors import Option, OutputExistsError
from napari_sna._utils.files import OUTPUT_TAGS, PathLike, is_plain_directory, to_local_path
from napari_sna._utils.progress import Progress, validate_progress
from napari_sna._utils.validation import resolve_thread_count
from napari_sna.io.portable_options import normalize_options
from napari_sna.objects.api import segment_objects
from napari_sna.objects.model import load_model
from napari_sna.pipelines.inputs import is_path
from napari_sna.pipelines.object_inputs import MAP_NAMES, list_scenes, make_scene_tag
from napari_sna.pipelines.object_jobs import ImageResult, ObjectJob
from napari_sna.pipelines.object_summaries import Summaries
from napari_sna.pipelines.objects import SEED_OPTIONS, check_object_options, plan_outputs
from napari_sna.pipelines.records import make_record_path
from napari_sna.pipelines.targets import check_collisions, plan_image_jobs
from napari_sna.pipelines.tasks import Task, run_tasks

_TAG = OUTPUT_TAGS["segment-objects"]
# One thread for each of several images is faster than several threads for each in turn.
_MAX_CONCURRENT_IMAGES = 8
_LOGGER = logging.getLogger(__name__)


@dataclass(frozen=True)
class BatchResult:
    """The outcome for each image in order, and the tables and contact sheets that were written."""

    images: list[ImageResult]
    summary_paths: list[Path]


def segment_objects_batch(
    inputs: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    *,
    batch_table: PathLike | None = None,
    table: bool = False,
    outlines: str | None = None,
    preview: bool = False,
    overwrite: bool = False,
    series: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    on_result: Callable[[ImageResult], object] | None = None,
    **options: Any,
) -> BatchResult:
    """Do the work of `segment_objects_file` for each image, as ``sna segment-objects`` does.

    A failure in one image is returned in its result, and does not stop the others. Labels from an
    earlier call are reused if the settings and the pixels are the same. If they were edited since,
    they are kept and measured again.

    Parameters
    ----------
    inputs : path or list of path
        Image files, and directories of them.
    output : path, optional
        The directory for ``NAME_labels.tif`` and the other outputs. By default, each input's own.
    batch_table : path, optional
        A CSV file for the objects of all images, with a ``file`` column. ``NAME_counts.csv`` next
        to it gets a row for each image and frame. It implies `table`.
    preview : bool
        Also write each image's preview, and ``contact_sheet_01.png`` and so on.
    overwrite : bool
        Whether to replace outputs that have other settings or are not from an earlier call.
    series : int, optional
        The only scene to process in each file. By default all, as ``NAME_s000_labels.tif``.
    on_result : callable, optional
        Called with each `ImageResult`, in order. Like `progress`, it runs on the calling thread.
    table, outlines, threads, progress, **options
        As for `segment_objects_file`.
    """
    threads, progress = resolve_thread_count(threads), validate_progress(progress)
    options, settings = _prepare_options(options)
    sources = [to_local_path("inputs", path) for path in ([inputs] if is_path(inputs) else inputs)]  # type: ignore[union-attr]
    if not sources:
        raise ValueError("inputs is empty")
    pairs = plan_image_jobs(sources, None if output is None else os.fspath(output), options, _TAG)
    images = [image for pair in pairs for image in _list_images(*pair, series)]
    check_collisions([(image.source, image.target) for image in images])
    summaries = Summaries(
        images[0].target.parent,
        None if batch_table is None else to_local_path("batch_table", batch_table),
        has_sheets=preview and (len(images) > 1 or is_plain_directory(sources[0])),
        overwrite=overwrite,
    )
    jobs = []
    for image in images:
        paths = plan_outputs(image.target, table or bool(batch_table), outlines, preview, options)
        if summaries.has_sheets:
            paths = {"thumbnail": make_record_path(image.target, ".png"), **paths}
        jobs.append(ObjectJob(image, paths, options | {"series": series}, settings, overwrite))
    if not overwrite:
        _check_settings(jobs)
    summaries.check(images)

    results, reported_names = [], set[tuple[str, ...]]()
    loaders = [partial(_load_task, job, reported_names) for job in jobs]
    with closing(run_tasks(loaders, threads, _MAX_CONCURRENT_IMAGES, progress)) as outcomes:
        for image, outcome in zip(images, outcomes, strict=True):
            results.append(
                replace(image, error=outcome) if isinstance(outcome, Exception) else outcome
            )
            if on_result is not None:
                on_result(results[-1])
    return BatchResult(results, summaries.write(results))


def _prepare_options(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the options with their models loaded, and all that determines the labels as JSON."""
    from importlib.metadata import version  # Imported here, because it is slow.

    _, *parameters = inspect.signature(segment_objects).parameters.values()
    defaults = {each.name: each.default for each in parameters} | SEED_OPTIONS | {"unit": None}
    if unknown := sorted(set(options) - set(defaults)):
        raise TypeError(f"segment_objects_batch got unknown options: {', '.join(unknown)}")
    check_object_options(options)
    options, settings = dict(options), normalize_options(defaults | options)
    for name in ("model", "seed_model") if options.get("seed_channel") is not None else ("model",):
        options[name] = load_model(settings[name], name)
        settings[name] = hashlib.sha256(options[name].content).hexdigest()[:12]
    for name in MAP_NAMES:  # Their content is part of each image's input.
        settings[name] = settings[name] is not None
        if is_path(options.get(name)):
            options[name] = to_local_path(name, options[name])
    settings["version"] = version("napari-sna")
    return options, json.loads(json.dumps(settings, default=lambda value: value.tolist()))


def _list_images(source: Path, target: Path, series: int | None) -> Iterator[ImageResult]:
    if not (scenes := list_scenes(source)):
        yield ImageResult(source, target)
        return
    base, tag = (target.stem.removesuffix(_TAG), _TAG if target.stem.endswith(_TAG) else "")
    for index in scenes if series is None else [series]:
        scene_target = target.with_stem(f"{base}{make_scene_tag(index)}{tag}")
        yield ImageResult(source, scene_target, index, scenes.get(index, ""))


def _check_settings(jobs: Sequence[ObjectJob]) -> None:
    """Raise before any work if labels exist that were made with other settings."""
    for job in jobs:
        if changes := job.find_changed_settings():
            causes = "; ".join(
                "{} was {}, and is {}".format(name, *("unset" if x is None else x for x in values))
                for name, values in changes.items()
            )
            raise OutputExistsError(
                t"{job.identity.target} was made with other settings ({causes}): choose another "
                t"output directory, or pass {Option('overwrite', True)} to replace all such labels "
                t"and their corrections"
            )


def _load_task(job: ObjectJob, reported_names: set[tuple[str, ...]]) -> Task[ImageResult]:
    image = job.read_image()
    names = image.channel_names or ()
    is_summed = image.keywords.get("channel") is None and image.select_channel().shape[-1] > 1
    is_rgb = [name[:1].lower() for name in names[:3]] == list("rgb")
    if is_summed and names and not is_rgb and names not in reported_names:
        reported_names.add(names)
        _LOGGER.warning("no channel is selected, so %s are segmented together", ", ".join(names))
    return job.make_task(image)
