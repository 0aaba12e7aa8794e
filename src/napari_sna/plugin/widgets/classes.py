"""The "Colour classes" widget."""

import inspect
from collections.abc import Iterator
from typing import Any

from magicgui.widgets import PushButton
from napari.components import ViewerModel
from napari.layers import Labels, Layer, Points

from napari_sna.color.clustering import DISTANCES, MAX_CLASSES, METHODS, UPDATES, cluster
from napari_sna.color.region_growing import grow_regions
from napari_sna.comparison import check_volume
from napari_sna.io.settings import Settings
from napari_sna.layers import Source
from napari_sna.layers.output import LayerSpec
from napari_sna.layers.record import get_role, is_live
from napari_sna.plugin.containers import Form
from napari_sna.plugin.controls import imaging, options
from napari_sna.plugin.controls.swatches import Swatches
from napari_sna.plugin.script import Function
from napari_sna.plugin.widgets.base import FunctionWidget

_REGION_GROWING = "region growing"
_DEFAULT_CLASS_COUNT = 8
_MRF_OPTIONS = {"beta", "reliability", "sweeps"}


class ClassesWidget(FunctionWidget):
    """Runs `napari_sna.cluster` or `napari_sna.grow_regions` on an Image layer."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        viewer, functions = napari_viewer, (cluster, grow_regions)
        button = PushButton(text="Classify", tooltip="Assign each pixel to a prototype.")
        mask = options.create_map_box(viewer, "mask", "Classify only where this layer is not 0.")
        settings = options.OptionsForm(functions, _create_options())
        super().__init__(viewer, functions, button, settings, [mask])
        self.method = options.create_combo_box(
            "method",
            (*METHODS, _REGION_GROWING),
            "kmeans assigns the nearest mean. principal-components assigns the nearest direction, "
            "which ignores shading. mrf adds a boundary cost. Region growing expands seeds, and "
            "leaves dissimilar pixels unlabeled.",
        )
        self.seeds = options.LayerComboBox(
            viewer,
            lambda layer: isinstance(layer, Points | Labels) and not is_live(layer),
            nullable=True,
            label="Prototypes",
            tooltip="A Points layer with one point per class, or a Labels layer with a painted "
            "sample of each class. Without one, the prototypes are estimated from the image.",
        )
        self.companions.add_boxes(self.seeds)
        self.n_classes = options.create_spin_box(
            "classes", "The number of classes.", min=1, max=MAX_CLASSES, value=_DEFAULT_CLASS_COUNT
        )
        self.highlights = imaging.create_highlights_box()
        self.insert_controls([Form([self.method, self.seeds, self.n_classes, self.highlights])])
        self.swatches = Swatches()
        self.column.native.layout().insertWidget(self.column.index(self.copy_button), self.swatches)

        for control in (self.method, self.seeds, self.settings["prototypes"]):
            control.changed.connect(self._update_visibility)
        viewer.layers.selection.events.active.connect(self._on_selection_changed)
        viewer.layers.events.removed.connect(self._on_layer_removed)
        self._update_visibility()
        self._on_layer_removed()

    def get_function(self) -> Function:
        return grow_regions if self.method.value == _REGION_GROWING else cluster

    def build_arguments(self, source: Source) -> dict[str, Any]:
        check_volume(len(source.shape))
        arguments = imaging.get_channel_arguments(source) | self._get_visible_options()
        has_spacing = source.frame_axis is None and set(source.spacing) != {1}
        if has_spacing and self.method.value != _REGION_GROWING:
            arguments["spacing"] = source.spacing
        if isinstance(self.seeds.value, Points):
            arguments["points"] = source.pixels_of(self.seeds.value)
        return arguments

    def get_settings(self) -> Settings:
        if self.seeds.value is not None:
            raise ValueError("A layer of prototypes applies to one image. Enter Colours instead.")
        name, values = super().get_settings()
        return Settings(name, self._get_visible_options() | values)

    def apply_settings(self, settings: Settings) -> set[str]:
        name, values = settings
        method = values.get("method", METHODS[0]) if name == "cluster" else _REGION_GROWING
        options.set_control_value(self.method, method)
        options.set_control_value(self.n_classes, values.get("n_classes") or _DEFAULT_CLASS_COUNT)
        options.set_control_value(self.highlights, values.get("ignore_highlights", False))
        self.seeds.value = None
        return super().apply_settings(settings) | {"method", "n_classes", "ignore_highlights"}

    def get_aligned_layers(self) -> dict[str, Layer]:
        painted = {"painted": self.seeds.value} if isinstance(self.seeds.value, Labels) else {}
        return super().get_aligned_layers() | painted

    def show_result(self, source: Source, specs: list[LayerSpec]) -> Iterator[None]:
        yield from super().show_result(source, specs)
        if self.swatches.layer in self._viewer.layers:
            self._viewer.layers.selection.active = self.swatches.layer

    def on_layer_shown(self, layer: Layer) -> None:
        if get_role(layer) == "classes":
            if layer.show_selected_label:  # The label now denotes another class.
                layer.show_selected_label = False
            self.swatches.show_classes(layer)

    def get_attached_layer(self) -> Layer | None:
        return self.swatches.layer

    def _get_visible_options(self) -> dict[str, Any]:
        values: dict[str, Any] = {"ignore_highlights": True} if self.highlights.value else {}
        if self.method.value != _REGION_GROWING:
            values["method"] = self.method.value
        return values | ({"n_classes": self.n_classes.value} if self._needs_class_count() else {})

    def _needs_class_count(self) -> bool:
        has_prototypes = self.seeds.value is not None or self.settings["prototypes"].value.strip()
        return self.method.value != _REGION_GROWING and not has_prototypes

    def _update_visibility(self) -> None:
        self.n_classes.visible = self._needs_class_count()
        parameters = inspect.signature(self.get_function()).parameters
        unused = {control.name for control in self.settings if control.name not in parameters}
        self.settings.set_excluded(unused if self.method.value == "mrf" else unused | _MRF_OPTIONS)

    def _on_selection_changed(self) -> None:
        layer = self._viewer.layers.selection.active
        if layer is not None and get_role(layer) == "classes":
            self.swatches.show_classes(layer)

    def _on_layer_removed(self) -> None:
        layers = list(self._viewer.layers)
        if self.swatches.layer not in layers:
            results = (layer for layer in reversed(layers) if get_role(layer) == "classes")
            self.swatches.show_classes(next(results, None))


def _create_options() -> list[options.Control]:
    return [
        options.MatrixField(
            "prototypes",
            "Prototypes in image units, separated by semicolons, instead of a layer.",
            label="Colours",
            placeholder="200 40 30; 20 90 30",
        ),
        options.create_combo_box(
            "distance", DISTANCES, "The pixel-to-prototype distance. 'auto' depends on the method."
        ),
        options.create_combo_box(
            "update",
            UPDATES,
            "Whether prototypes are fixed, set to the mean of their pixels, or (for mrf) sampled "
            "from them. 'auto' fixes only the prototypes that you specify.",
        ),
        options.NumberField("beta", "The cost per unit of boundary, in distance units.", label="β"),
        options.create_check_box(
            "reliability",
            "Give less weight to pixels that are noisy, or whose neighbors disagree.",
            label="Weigh by reliability",
        ),
        options.create_spin_box("sweeps", "The number of annealing sweeps.", max=100_000),
        options.NumberField("tolerance", "The maximum distance to the region's prototype."),
        options.NumberField("step_tolerance", "The maximum distance between adjacent pixels."),
        options.create_spin_box(
            "min_size",
            "Without seeds, regions with fewer pixels are discarded.",
            label="Minimum size",
            max=2**30,
        ),
        options.create_check_box(
            "keep_grey",
            "With highlights ignored, gray has no hue. This treats it as a separate color.",
            label="Keep grey apart",
        ),
        *imaging.create_imaging_controls(),
        options.create_seed_box(),
        options.create_threads_field(),
    ]
