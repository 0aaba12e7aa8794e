"""One image of a batch: it is segmented, or its earlier labels are reused."""

import math
import os
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from napari_sna import io
from napari_sna._utils.errors import Option, OutputExistsError
from napari_sna._utils.files import check_replaceable, get_stem, publish_together
from napari_sna._utils.progress import Progress
from napari_sna.pipelines.inputs import resolve_companions
from napari_sna.pipelines.object_inputs import (
    MAP_NAMES,
    ObjectImage,
    make_scene_tag,
    read_object_image,
)
from napari_sna.pipelines.objects import LabeledImage, Role, segment_image, segment_seeds
from napari_sna.pipelines.outputs import check_outputs
from napari_sna.pipelines.records import (
    compute_digest,
    compute_file_digest,
    make_record_path,
    read_record,
    write_record,
)
from napari_sna.pipelines.tasks import Task

type Status = Literal["segmented", "reused", "corrected", "failed"]

# Larger images run one at a time, to bound memory. This covers the frame of an sCMOS camera.
_MAX_CONCURRENT_PIXELS = 2**23


@dataclass(frozen=True)
class ImageResult:
    """The outcome for one file of a batch, or for one scene of a file that has several.

    Attributes
    ----------
    source, target : Path
        The image and its labels.
    series : int or None
        The index of the scene, or None if the file has only one.
    scene : str
        The name of the scene, which may be empty.
    status : {"segmented", "reused", "corrected", "failed"}
        "reused" labels are from an earlier run. "corrected" ones were edited since, and measured.
    counts, diameters : tuple
        For each frame, the number of objects and the diameter in pixels. Empty after a failure.
    has_frames : bool
        Whether the image is a time series.
    ndim : int
        The number of spatial axes.
    unit : str or None
        The unit of the measurements.
    error : Exception or None
        The cause of a failure.
    """

    source: Path
    target: Path
    series: int | None = None
    scene: str = ""
    status: Status = "failed"
    counts: tuple[int, ...] = ()
    diameters: tuple[float, ...] = ()
    has_frames: bool = False
    ndim: int = 0
    unit: str | None = None
    error: Exception | None = None


@dataclass(frozen=True)
class ObjectJob:
    """The work for one image.

    Its record, which is published with its outputs, has the ``settings``, the ``source`` path,
    the digests of the ``input`` and of the ``segmented`` labels, their ``scores`` and
    ``diameters``, and the ``counts`` of the current labels. By file name, ``written`` has the
    digest of every output, and ``current`` of those that match the current labels.
    """

    identity: ImageResult
    paths: dict[Role, Path]
    options: dict[str, Any]
    settings: dict[str, Any]  # The options as JSON, by which runs are compared.
    overwrite: bool

    def read_image(self) -> ObjectImage:
        """Read the image. For a scene, ``{name}`` in a path includes its tag."""
        source, series = self.identity.source, self.identity.series
        if series is None:
            return read_object_image(source, self.options)
        scene_path = source.with_name(f"{get_stem(source)}{make_scene_tag(series)}.tif")
        maps = resolve_companions(scene_path, self.options, MAP_NAMES)
        return read_object_image(source, self.options | maps | {"series": series})

    def make_task(self, image: ObjectImage) -> Task[ImageResult]:
        is_small = math.prod(image.label_shape) <= _MAX_CONCURRENT_PIXELS
        return Task(partial(self._run, image), is_small)

    def find_changed_settings(self) -> dict[str, tuple[Any, Any]]:
        """Return the old and new value of each setting that differs from the existing labels'."""
        target = self.identity.target
        old = read_record(make_record_path(target)).get("settings") if target.exists() else None
        names = {**old, **self.settings} if old else ()
        pairs = {name: (old.get(name), self.settings.get(name)) for name in names if old}
        return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}

    def _run(self, image: ObjectImage, threads: int, progress: Progress) -> ImageResult:
        target = self.identity.target
        record, input_digest = read_record(make_record_path(target)), _compute_input_digest(image)
        digests = {path.name: compute_file_digest(path) for path in self.paths.values()}
        is_corrected = digests[target.name] != record.get("segmented")
        is_same = (record.get("settings"), record.get("input")) == (self.settings, input_digest)
        current = record.get("current", {}) if is_same else {}
        if digests[target.name] != current.get(target.name):
            current = {}
        outdated = {
            role: path
            for role, path in self.paths.items()
            if digests[path.name] is None or digests[path.name] != current.get(path.name)
        }
        status: Status = "corrected" if is_corrected else "reused"
        if outdated:
            labels = self._read_labels(image) if is_same and digests[target.name] else None
            if labels is None:
                self._check_labels_replaceable(record, is_corrected)
            else:
                outdated.pop("labels", None)
            self._check_outputs(image, outdated, digests, record, should_warn=not current)
            if labels is None:
                frames, labeled = segment_image(image, threads, progress)
                status, record = "segmented", {"written": record.get("written", {})}
                record |= {"settings": self.settings, "input": input_digest}
                record |= {"scores": labeled.scores, "diameters": [f.diameter for f in frames]}
                record["counts"] = list(map(len, frames))
            else:
                get_seeds = cache(partial(segment_seeds, image, threads, progress))
                scores = None if is_corrected else record["scores"]
                labeled = LabeledImage(image, labels, scores, get_seeds, threads)
                record["counts"] = _count_objects(labels, image.has_frames)
            self._write_outputs(labeled, outdated, record | {"current": current})
        return replace(
            self.identity,
            status=status,
            counts=tuple(record["counts"]),
            diameters=tuple(record["diameters"]),
            has_frames=image.has_frames,
            ndim=len(image.label_shape) - image.has_frames,
            unit=image.metadata.unit,
        )

    def _read_labels(self, image: ObjectImage) -> NDArray[Any] | None:
        """Return the existing labels, or None if they are invalid and may be overwritten."""
        target, shape = self.identity.target, image.label_shape
        try:
            labels = io.read_map(target, role="labels")
            if labels.squeeze().shape != tuple(side for side in shape if side > 1):
                raise ValueError(f"{target} has shape {labels.shape}, but its image has {shape}")
        except ValueError:
            if self.overwrite:
                return None
            raise
        return labels.reshape(shape)

    def _check_labels_replaceable(self, record: dict[str, Any], is_corrected: bool) -> None:
        """Without `overwrite`, only the uncorrected labels of a changed input are replaced."""
        target = self.identity.target
        if self.overwrite or not (target.exists() and record):
            return
        if record["source"] != self._get_source_key():
            cause = f"is the result for {record['source']}"
        elif record["settings"] != self.settings:
            cause = "was made with other settings"
        elif is_corrected:
            cause = "was corrected, and its input has changed since"
        else:
            return
        raise OutputExistsError(
            t"{target} {cause}; it is replaced only with {Option('overwrite', True)}"
        )

    def _check_outputs(
        self,
        image: ObjectImage,
        outdated: dict[Role, Path],
        digests: dict[str, str | None],
        record: dict[str, Any],
        should_warn: bool,
    ) -> None:
        """Raise unless each of the `outdated` files is missing, or is as an earlier run left it."""
        for role, path in reversed(outdated.items()):
            is_unedited = digests[path.name] == record.get("written", {}).get(path.name)
            if role != "thumbnail":
                check_replaceable(path, overwrite=self.overwrite or is_unedited)
        make_record_path(self.identity.target).parent.mkdir(exist_ok=True)
        if should_warn:
            check_outputs(self.identity.target, list(self.paths.values()), image.paths, True)

    def _write_outputs(
        self, labeled: LabeledImage, paths: dict[Role, Path], record: dict[str, Any]
    ) -> None:
        target = self.identity.target
        with publish_together():
            for role, path in paths.items():
                labeled.write(role, path, overwrite=True)
            digests = {path.name: compute_file_digest(path) for path in {*paths.values(), target}}
            record["current"] |= digests
            record["written"] |= {path.name: digests[path.name] for path in paths.values()}
            record["source"] = self._get_source_key()
            record.setdefault("segmented", digests[target.name])
            write_record(make_record_path(target), record)

    def _get_source_key(self) -> str:
        return os.path.realpath(self.identity.source)


def _compute_input_digest(image: ObjectImage) -> str:
    """Hash what was read rather than the files, which may be copied, or have parts elsewhere."""
    keywords = (*MAP_NAMES, "channel_axis", "frame_axis", "alpha")
    calibration = replace(image.metadata, nifti_header=None)
    return compute_digest(
        [image.data, *map(image.keywords.get, keywords), calibration, image.channel_names]
    )


def _count_objects(labels: NDArray[Any], has_frames: bool) -> list[int]:
    return [len(np.unique(frame[frame > 0])) for frame in (labels if has_frames else [labels])]
