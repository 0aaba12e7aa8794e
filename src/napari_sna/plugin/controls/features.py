"""Background measurement of regions layers, after their level changes or they are painted on."""

import zlib
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels
from qtpy.QtCore import QObject
from superqt.utils import QSignalDebouncer

from napari_sna._utils.progress import Progress
from napari_sna.layers import Source
from napari_sna.layers.features import MAX_MEASURED_REGIONS, get_annotations, set_features
from napari_sna.layers.objects.levels import ObjectLevels
from napari_sna.layers.objects.measuring import prepare_measurement, to_layer_features
from napari_sna.layers.painting import apply_painting
from napari_sna.layers.record import LayerRecord, get_record, is_live
from napari_sna.layers.strokes import find_input
from napari_sna.measurements.regions import Table
from napari_sna.plugin.runner import Job

# Measurement starts once the user has been idle this long, so that it never slows a drag.
_DEBOUNCE_MS = 150


class FeatureUpdater:
    """Keeps the features of regions layers up to date, measuring one layer at a time."""

    def __init__(self, viewer: ViewerModel, parent: QObject) -> None:
        self._viewer = viewer
        self._pending: list[Labels] = []
        self._running: tuple[Labels, LayerRecord, Job] | None = None
        self._checksums: dict[Hashable, int] = {}  # Of each editable layer, when last measured.
        self._debouncer = QSignalDebouncer(parent=parent)
        self._debouncer.setTimeout(_DEBOUNCE_MS)
        self._debouncer.triggered.connect(self._poll_job)
        viewer.layers.selection.events.active.connect(self._on_selection_changed)
        self._on_selection_changed()

    def request_update(self, layer: Labels) -> None:
        if layer not in self._pending:
            self._pending.append(layer)
        self._debouncer.throttle()

    def _on_selection_changed(self) -> None:
        layer = self._viewer.layers.selection.active
        if layer is not None and _is_paintable(layer):
            layer.events.paint.connect(self._on_painted)

    def _on_painted(self, event: Any) -> None:
        # napari emits an event for a stroke but not for its undo, so redraws are checked too.
        event.source.events.set_data.connect(self._on_painted)
        self.request_update(event.source)

    def _poll_job(self) -> None:
        """Collect a finished measurement and start the next, polling until none remain."""
        if self._running is not None:
            self._debouncer.throttle()
            layer, record, job = self._running
            if not job.future.done():
                return
            self._running = None
            self._show_result(layer, record, job.future.result())
        self._pending = list(filter(_needs_measurement, self._pending))
        if self._pending:
            layer = self._pending.pop()
            record = get_record(layer)
            step = partial(measure_level, record)
            if isinstance(record["levels"], ObjectLevels):
                step = partial(_measure_objects, prepare_measurement(self._viewer.layers, layer))
            elif not is_live(layer):
                source = find_input(self._viewer.layers, record)
                step = partial(self._measure_painting, layer.unique_id, layer.data, record, source)
            self._running = (layer, record, Job(step))
            self._debouncer.throttle()

    def _show_result(self, layer: Labels, record: LayerRecord, features: Any) -> None:
        if get_record(layer) is not record:  # The level changed during the measurement.
            self.request_update(layer)
        elif features is not None and _needs_measurement(layer):
            set_features(layer, features, get_annotations(layer.features))

    def _measure_painting(
        self, key: Hashable, data: Any, record: LayerRecord, source: Source | None, _: Progress
    ) -> Any:
        """Return the features of the labels `data`, or None if they have not changed."""
        data = np.array(data, order="C")  # The user may paint during the measurement.
        if self._checksums.get(key) == (checksum := zlib.crc32(data.data)):
            return None
        self._checksums[key] = checksum
        return measure_level(apply_painting(record, data, source), _)


def measure_level(record: LayerRecord, _: Progress) -> Any:
    import pandas  # The slow import and the copy to a DataFrame both run off the GUI thread.

    return pandas.DataFrame(record["levels"].features(record["level"]))


def _measure_objects(compute_table: Callable[[Progress], Table], progress: Progress) -> Any:
    import pandas

    return pandas.DataFrame(to_layer_features(compute_table(progress)))


def _is_paintable(layer: Labels) -> bool:
    record = get_record(layer)
    return "levels" in record and not is_live(layer) and isinstance(layer.data, np.ndarray)


def _needs_measurement(layer: Labels) -> bool:
    record = get_record(layer)
    count = record["levels"].n_regions[record["level"]]
    is_measurable = 0 < count <= MAX_MEASURED_REGIONS or isinstance(record["levels"], ObjectLevels)
    is_unmeasured = layer.features.empty and is_measurable
    return _is_paintable(layer) or (is_live(layer) and bool(is_unmeasured))
