"""Buttons that open files with this package's readers, regardless of the file name."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from magicgui.widgets import LineEdit, PushButton
from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtWidgets import QFileDialog, QInputDialog

from napari_sna._utils.parsing import parse_scale
from napari_sna.io import list_series
from napari_sna.layers.images import read_image_layer
from napari_sna.layers.rasters import LayerData, read_raster_layers
from napari_sna.plugin.containers import Column, Form, create_collapsible
from napari_sna.plugin.controls.options import LayerComboBox, NumberField
from napari_sna.plugin.runner import Runner, Step


class FileOpener(Column):
    """Reads files in the background, and warns if napari's reader opened the input TIFF."""

    file_kind: str
    metadata_kinds: str  # The metadata that napari's reader discards.
    min_warning_ndim = 2

    def __init__(self, viewer: ViewerModel, image: LayerComboBox) -> None:
        self._viewer, self._image = viewer, image
        tooltip = f"Open {self.file_kind}, with their {self.metadata_kinds}."
        self.button = PushButton(text=f"Open {self.file_kind}…", tooltip=tooltip)
        self.runner = Runner()
        super().__init__([self.button, self.runner])
        self.button.clicked.connect(self._show_dialog)
        image.changed.connect(self._update_warning)
        self._update_warning()

    def open_files(self, paths: Sequence[str]) -> None:
        with self.runner.report_input_errors():
            self.runner.start([self._build_read_step(path) for path in paths], self._add_layers)

    def _build_read_step(self, path: str) -> Step:
        raise NotImplementedError

    def _add_layers(self, layers: list[LayerData]) -> Iterator[None]:
        for layer_data in layers:
            self._viewer.add_layer(Layer.create(*layer_data))
            yield

    def _show_dialog(self) -> None:
        if paths := QFileDialog.getOpenFileNames(self.native, f"Open {self.file_kind}")[0]:
            self.open_files(paths)

    def _update_warning(self) -> None:
        layer = self._image.value
        lacks_metadata = (
            layer is not None
            and layer.ndim >= self.min_warning_ndim
            and layer.source.reader_plugin == "napari"
            and str(layer.source.path).lower().endswith((".tif", ".tiff"))
        )
        warning = f"napari's reader discards {self.metadata_kinds}. Use this button."
        self.runner.show_message(warning if lacks_metadata else "")


class ImageOpener(FileOpener):
    """The button for `layers.open_image`."""

    file_kind, metadata_kinds, min_warning_ndim = "images", "voxel size and axis labels", 3

    def _build_read_step(self, path: str) -> Step:
        series = self._ask_for_series(path)
        return lambda _: [read_image_layer(path, series=series)]

    def _ask_for_series(self, path: str) -> int | None:
        """Return the index of the image to open, or None if the file has only one."""
        if len(names := list_series(path)) < 2:
            return None
        items = {f"{index}: {name}" if name else str(index): index for index, name in names.items()}
        item, is_accepted = QInputDialog.getItem(
            self.native, "Open images", f"Scene of {Path(path).name}", list(items), editable=False
        )
        if not is_accepted:
            raise ValueError("No scene was selected.")
        return items[item]

    def _add_layers(self, layers: list[LayerData]) -> Iterator[None]:
        for _ in super()._add_layers(layers):
            self._image.value = self._viewer.layers[-1]
            yield


class CalibratedImageOpener(ImageOpener):
    """An `ImageOpener` for measurements, which need the metadata of 2-D images too."""

    metadata_kinds, min_warning_ndim = "pixel size and channel names", 2


class RasterOpener(FileOpener):
    """The button for `layers.open_raster`, with fields for metadata that a file may lack."""

    file_kind, metadata_kinds = "rasters", "no-data values, scale and georeferencing"

    def __init__(self, viewer: ViewerModel, image: LayerComboBox) -> None:
        super().__init__(viewer, image)
        self.row_length = NumberField(
            "row_length", "The number of values per row of a headerless file.", "Width", parser=int
        )
        self.dtype = LineEdit(
            label="Type", tooltip="The NumPy dtype, such as complex64, uint8, or >f4 (big-endian)."
        )
        self.scale = NumberField(
            "scale", "A factor for the values, such as 2pi/256 for 8-bit phase.", parser=parse_scale
        )
        self.nodata = NumberField("nodata", "The stored value of a missing pixel.", "No data")
        self.dtype.native.setPlaceholderText("auto")
        self._fields = Form([self.row_length, self.dtype, self.scale, self.nodata])
        self.append(create_collapsible("File options", "For the next files.", [self._fields]))

    def _build_read_step(self, path: str) -> Step:
        options = {
            "width": self.row_length.parse_value(),
            "dtype": self.dtype.value.strip() or None,
            "scale": self.scale.parse_value(),
            "nodata": self.nodata.parse_value(),
        }
        return lambda _: read_raster_layers(path, **options)

    def _add_layers(self, layers: list[LayerData]) -> Iterator[None]:
        for field in self._fields:  # Hidden values must not apply to the next file.
            field.value = ""
        yield from super()._add_layers(layers)
