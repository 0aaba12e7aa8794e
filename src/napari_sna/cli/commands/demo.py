"""`sna demo`: count nuclei, segment a photograph and compute a DEM, in napari or as files."""

import os
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from napari_sna._utils.files import check_writable, publish_together, to_local_path
from napari_sna.cli.messages import format_sentence
from napari_sna.cli.options import Subparsers
from napari_sna.segmentation.api import segment
from napari_sna.terrain.api import height
from napari_sna.unwrapping.api import unwrap

# The widget and the sample of each window. The last window is in front.
_WINDOWS = (("Unwrap and DEM", "mountains"), ("Segment", "coffee"), ("Objects", "nuclei"))
_FILE_NAMES = {
    "Nuclei": "nuclei-labels.tif",
    "Table": "nuclei.csv",
    "Overlay": "nuclei-preview.png",
    "Labels": "coffee-labels.tif",
    "Preview": "coffee-preview.png",
    "Phase": "mountains.unw.tif",
    "DEM": "mountains.dem.tif",
    "Relief": "mountains-preview.png",
}


def has_display() -> bool:
    """Return whether a window can open. Without a display, Qt aborts instead of raising."""
    if sys.platform in ("darwin", "win32"):
        return True
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def add_parser(subparsers: Subparsers) -> None:
    summary = "count nuclei, segment a photograph and compute a DEM, in napari"
    parser = subparsers.add_parser("demo", help=summary, description=format_sentence(summary))
    parser.add_argument("-o", "--output", type=Path, metavar="DIRECTORY", help="write files here")
    parser.set_defaults(run=run_demo)


def run_demo(output: Path | None = None) -> int:
    """Open the demo in napari. With an `output` directory or without a display, write files."""
    if find_spec("napari") is None:
        raise ModuleNotFoundError('the demo needs napari: in the checkout, pip install ".[all]"')
    if output is not None:
        _write_files(to_local_path("output", output))
    elif has_display():
        _open_viewers()
    else:
        print("There is no display, so the results are written to files.")
        _write_files(Path(tempfile.mkdtemp(prefix="sna-demo-")))
    return 0


def _open_viewers() -> None:
    import napari
    from qtpy.QtWidgets import QApplication

    # Separate viewers, since one sample has coordinates in meters and the others in pixels.
    for widget_name, sample in _WINDOWS:
        viewer = napari.Viewer(title=f"napari-sna: {widget_name}")
        _, widget = viewer.window.add_plugin_dock_widget("napari-sna", widget_name)
        QApplication.processEvents()  # Resize the canvas before the image is fitted to it.
        viewer.open_sample("napari-sna", sample)
        widget.run()
    print("Three windows are open: nuclei, a segmented photograph, and a DEM (press View in 3-D).")
    napari.run()


def _write_files(output_directory: Path) -> None:
    paths = {title: output_directory / name for title, name in _FILE_NAMES.items()}
    output_directory.mkdir(parents=True, exist_ok=True)
    for path in paths.values():
        check_writable(path, overwrite=False)
    with publish_together():
        _write_objects(paths["Nuclei"], paths["Table"], paths["Overlay"])
        _write_segmentation(paths["Labels"], paths["Preview"])
        _write_terrain(paths["Phase"], paths["DEM"], paths["Relief"])
    for title, path in paths.items():
        print(f"{title + ':':8} {path}")


def _write_objects(labels_path: Path, table_path: Path, preview_path: Path) -> None:
    from napari_sna.io import write_labels, write_table
    from napari_sna.measurements.objects import measure_objects
    from napari_sna.objects.api import segment_objects
    from napari_sna.plugin.samples import load_nuclei
    from napari_sna.visualization.preview import save_preview

    channels = {keywords["name"]: data for data, keywords, _ in load_nuclei()}
    labels = segment_objects(channels["nuclei"]).labels
    image = np.stack(list(channels.values()), axis=-1)
    write_labels(labels_path, labels)
    write_table(table_path, measure_objects(labels, image, channel_names=list(channels)))
    save_preview(preview_path, channels["nuclei"], labels)
    print(f"Found {labels.max()} nuclei, and measured them in {len(channels)} channels.")


def _write_segmentation(labels_path: Path, preview_path: Path) -> None:
    from napari_sna.io import write_labels
    from napari_sna.plugin.samples import load_coffee
    from napari_sna.visualization.preview import save_preview

    ((image, _, _),) = load_coffee()
    labels = segment(image).labels
    write_labels(labels_path, labels)
    save_preview(preview_path, image, labels)
    print(f"Segmented a photograph into {labels.max()} regions.")


def _write_terrain(phase_path: Path, dem_path: Path, preview_path: Path) -> None:
    from napari_sna.io import write_phase, write_raster
    from napari_sna.simulation import simulate
    from napari_sna.visualization.phase import render_dem_preview, render_unwrap_preview
    from napari_sna.visualization.preview import save_png

    pair = simulate()
    unwrapped = unwrap(pair.igram, pair.coherence, pair.nlooks)
    heights = height(unwrapped, pair.height_of_ambiguity, tie_points=pair.tie_point)
    write_phase(phase_path, unwrapped.phase)
    write_raster(dem_path, heights)
    panels = [render_unwrap_preview(*unwrapped), render_dem_preview(heights)]
    save_png(preview_path, np.hstack(panels))
    error = np.nanmedian(np.abs(heights - pair.height))
    print(f"Computed a DEM from a simulated radar pair, with a median error of {error:.1f} m.")
