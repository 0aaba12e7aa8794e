"""Latency of each widget action in a real viewer. On a server, run it under `xvfb-run -a`.

The window is hidden: rendering is the GPU's work, and Xvfb would emulate it on the CPU.
"""

import argparse
import gc
import multiprocessing
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import scenes
import skimage.data
from harness import register_suite
from measurements import Measurement, Row, Rows
from scipy import ndimage

SHAPES = {"64²": (64, 64), "1024²": (1024, 1024), "3240²": (3240, 3240), "volume": (64, 256, 256)}
MAX_STALL_MS = 200
MAX_LATENCY_MS = {"slider, slowest move": 100, "cancel": 100}  # Time to the result.


class Action(NamedTuple):
    name: str
    start: Callable[[], object]
    is_done: Callable[[], bool] = lambda: True


class Timing(NamedTuple):
    """Times in milliseconds, excluding Python's garbage collection."""

    result: float
    stall: float  # The longest event loop iteration.
    with_collection: float  # Including it. It scans all of napari, whatever triggers it.


def make_inputs(shape: tuple[int, ...], seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a photograph, with sensor noise to give many finest regions, and wrapped phase."""
    rng, photograph = np.random.default_rng(seed), skimage.data.astronaut()
    image = np.dstack([ndimage.zoom(band, shape[-1] / 512, order=1) for band in photograph.T])
    phase = np.angle(scenes.simulate_deformation(seed, min(shape[-1], 1024)).igram)
    phase = np.pad(phase, (0, shape[-1] - len(phase)), "symmetric")
    if len(shape) == 3:
        image, phase = (
            np.stack([np.roll(plane, z // 2, axis=0) for z in range(shape[0])])
            for plane in (image[..., 0], phase)
        )
    noise = 3 * rng.standard_normal(image.shape, np.float32)
    return (image + noise).clip(0, 255).astype(np.uint8), phase


def time_action(action: Action) -> Timing:
    """Time an action. An event loop iteration includes any wait for a worker to release the GIL."""
    from qtpy.QtWidgets import QApplication

    collection_times = []  # The start and stop times of garbage collections.
    iteration_ends = []  # The end time of each iteration, and the total collection time until then.

    def mark_iteration() -> None:
        iteration_ends.append(
            (time.perf_counter(), sum(collection_times[1::2]) - sum(collection_times[:-1:2]))
        )

    gc.callbacks.append(lambda *_: collection_times.append(time.perf_counter()))
    mark_iteration()
    action.start()
    while len(iteration_ends) == 1 or not action.is_done():
        mark_iteration()
        time.sleep(0.001)
        QApplication.processEvents()
    mark_iteration()
    gc.callbacks.pop()
    iterations, collection_ms = 1000 * np.diff(iteration_ends, axis=0).T
    return Timing(
        (iterations - collection_ms).sum(), (iterations - collection_ms).max(), iterations.max()
    )


def make_background_action(name: str, start: Callable[[], object], owner: Any) -> Action:
    """Return an action that is done once the runner of `owner` is idle."""
    return Action(name, start, lambda: owner.runner.job is None)


def iter_open_actions(viewer: Any, name: str, data: np.ndarray) -> Iterator[Action]:
    """Yield the actions that open a widget and select a layer, and return the widget."""
    viewer.window.remove_dock_widget("all")
    viewer.layers.clear()
    viewer.add_image(np.eye(8))
    layer = viewer.add_image(data, name="input")
    dock = partial(viewer.window.add_plugin_dock_widget, "napari-sna", name)
    yield Action(f"open {name}", dock)
    widget = dock()[1]
    widget.image.value = viewer.layers[0]
    yield Action(f"pick a layer in {name}", partial(setattr, widget.image, "value", layer))
    return widget


def iter_read_actions(viewer: Any, file_kind: str, path: str) -> Iterator[Action]:
    """napari calls a reader and adds its layers in one iteration, so also time the reader alone."""
    from napari_sna.plugin.files import get_reader

    yield Action(f"read {file_kind}", partial(get_reader(path), path))
    yield Action(f"napari opens {file_kind}", partial(viewer.open, path, plugin="napari-sna"))


def click_canvas(viewer: Any, picker: Any, *positions: np.ndarray) -> None:
    picker.native.setChecked(True)
    for position in positions:
        event = SimpleNamespace(pos=(0, 0), position=position, type="mouse_release")
        list(viewer.mouse_drag_callbacks[-1](viewer, event))


def paint_stroke(layer: Any) -> None:
    with layer.block_history():  # As for a mouse stroke, the event follows the painting.
        layer.paint(np.array(layer.data.shape) // 2, 1)


def iter_napari_actions(viewer: Any, _: np.ndarray, phase: np.ndarray) -> Iterator[Action]:
    labels = np.digitize(phase, [-1, 0, 1]).astype(np.uint32)
    for ordinal in ("first", "second"):
        yield Action(f"napari's {ordinal} add_image", partial(viewer.add_image, phase))
        yield Action(f"napari's {ordinal} add_labels", partial(viewer.add_labels, labels))


def iter_segment_actions(viewer: Any, image: np.ndarray, _: np.ndarray) -> Iterator[Action]:
    widget = yield from iter_open_actions(viewer, "Segment", image)
    levels, corrections = widget.levels, widget.corrections
    yield make_background_action("segment", widget.run, widget)
    yield make_background_action("segment again", widget.run, widget)
    layer, result = levels.layer, levels.slider.value
    for level in range(levels.slider.max + 1):
        yield Action("slider, slowest move", partial(setattr, levels.slider, "value", level))

    from napari_sna.plugin.controls.levels import MAX_MEASURED_REGIONS

    finest = np.argmax(layer.metadata["sna"]["levels"].n_regions <= MAX_MEASURED_REGIONS)
    move = partial(setattr, levels.slider, "value")
    yield Action("measure the finest level", partial(move, finest), lambda: len(layer.features))
    yield Action("slider, slowest move", partial(move, result))
    positions = [np.argwhere(layer.data == label)[0] for label in (1, 2)]
    yield make_background_action(
        "merge", partial(click_canvas, viewer, corrections.merge, *positions), corrections
    )
    yield make_background_action(
        "split", partial(click_canvas, viewer, corrections.split, positions[1]), corrections
    )
    yield Action("start painting", corrections.paint.native.click)
    yield make_background_action(
        "stroke", partial(paint_stroke, viewer.layers.selection.active), corrections
    )
    yield Action("Copy as Python", widget.copy_button.native.click)
    yield make_background_action("undo", corrections.undo.native.click, corrections)
    yield make_background_action("keep this level", levels.keep_one.native.click, levels)
    yield make_background_action("keep every level", levels.keep_all.native.click, levels)
    assert len(viewer.layers) > levels.slider.max, levels.runner.message.value
    with tempfile.TemporaryDirectory() as directory:
        yield Action("save a hierarchy", partial(layer.save, f"{directory}/a.sna"))
        yield from iter_read_actions(viewer, "a hierarchy", f"{directory}/a.sna")
    widget.run()
    job = widget.runner.job
    time_action(Action("", lambda: None, lambda: job.fraction > 0.1 or job.future.done()))
    yield Action("cancel", widget.runner.cancel, job.future.done)


def iter_color_actions(viewer: Any, image: np.ndarray, phase: np.ndarray) -> Iterator[Action]:
    widget = yield from iter_open_actions(viewer, "Distance map", image)
    yield make_background_action("map distances", widget.run, widget)
    center = np.array(phase.shape) // 2
    yield make_background_action(
        "click a colour", partial(click_canvas, viewer, widget.picker, center), widget
    )
    viewer.canvas.grid.enabled = False
    widget = yield from iter_open_actions(viewer, "Colour classes", image)
    yield make_background_action("classify", widget.run, widget)
    yield make_background_action("classify again", widget.run, widget)


def iter_unwrap_actions(viewer: Any, _: np.ndarray, phase: np.ndarray) -> Iterator[Action]:
    widget = yield from iter_open_actions(viewer, "Unwrap and DEM", phase)
    yield make_background_action("unwrap", widget.run, widget)
    if phase.ndim == 2:
        dem = widget.dem
        dem.ambiguity.value = "100"
        yield make_background_action("make a DEM", dem.update_button.native.click, widget)
        position = np.argwhere(viewer.layers["input components"].data)[0]
        yield make_background_action(
            "click a tie point", partial(click_canvas, viewer, dem.picker, position), widget
        )
        yield Action("exaggerate", partial(setattr, dem.exaggeration, "value", 5))
        yield Action("view in 3-D", dem.view_button.native.click)
        yield Action("view in 2-D", partial(setattr, viewer.dims, "ndisplay", 2))
    yield make_background_action("unwrap again", widget.run, widget)
    with tempfile.TemporaryDirectory() as directory:
        path = f"{directory}/a.nii" if phase.ndim == 3 else f"{directory}/a.unw.tif"
        save = viewer.layers["input unwrapped"].save
        yield Action("save a raster", partial(save, path, plugin="napari-sna"))
        yield from iter_read_actions(viewer, "a raster", path)
        yield make_background_action(
            "Open rasters", partial(widget.opener.open_files, [path]), widget.opener
        )


def iter_sample_actions(viewer: Any, *_: np.ndarray) -> Iterator[Action]:
    from napari_sna.plugin import samples

    for key in ("coffee", "astronaut", "coins", "tissue", "glossy", "bands", "mountains"):
        viewer.layers.clear()
        yield Action("make a sample", getattr(samples, f"load_{key}"))
        yield Action("napari opens a sample", partial(viewer.open_sample, "napari-sna", key))


def time_action_groups(
    groups: list[Any], arrays: tuple[np.ndarray, np.ndarray]
) -> dict[str, Timing]:
    """Return each action's maximum times. Run it in a new process, to include first-use costs."""
    import napari

    viewer, results = napari.Viewer(show=False), {}
    for actions in groups:
        for action in actions(viewer, *arrays):
            action_times = time_action(action)
            results[action.name] = Timing(
                *np.maximum(action_times, results.get(action.name, action_times))
            )
    viewer.close()
    return results


def time_all_actions(shape: tuple[int, ...], seed: int) -> dict[str, Timing]:
    plugin_groups = [
        iter_segment_actions,
        iter_color_actions,
        iter_unwrap_actions,
        *[iter_sample_actions] * (shape == SHAPES["64²"]),
    ]
    arrays, results = make_inputs(shape, seed), {}
    for groups in ([iter_napari_actions], plugin_groups):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            results |= process.submit(time_action_groups, groups, arrays).result()
    return results


def format_cells(
    title: str, values: dict[str, float], limit: float | None = None
) -> dict[str, Measurement | str]:
    return {
        f"{title}, {size}": Measurement(values[size], maximum=limit) if size in values else "–"
        for size in SHAPES
    }


@register_suite
def benchmark_viewer(args: argparse.Namespace) -> Rows:
    """Each widget action's longest stall and time, in ms. Needs a display, and no data."""
    measured = {size: time_all_actions(shape, args.seed) for size, shape in SHAPES.items()}
    peers: list[Row] = []
    for name in measured["64²"]:
        action_times = {
            size: results[name] for size, results in measured.items() if name in results
        }
        stalls = {size: times.stall for size, times in action_times.items()}
        if name.startswith("napari"):
            peers.append({"For comparison, in ms": name, **format_cells("Stall", stalls)})
        else:
            latencies = {size: times.result for size, times in action_times.items()}
            row = format_cells("Stall", stalls, MAX_STALL_MS) | format_cells(
                "Time", latencies, MAX_LATENCY_MS.get(name)
            )
            yield {"Action, in ms": name, **row}
    yield from peers
    worst = {
        size: max(times.with_collection for name, times in results.items() if "napari" not in name)
        for size, results in measured.items()
    }
    yield {"For comparison, in ms": "ours, with garbage collection", **format_cells("Stall", worst)}
