"""The "Segment" widget."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from magicgui.widgets import PushButton
from napari.components import ViewerModel
from napari.layers import Layer

from napari_sna.color.distances import STATISTICAL
from napari_sna.layers import Source
from napari_sna.layers.output import LayerSpec
from napari_sna.layers.record import LayerRecord, find_live_outputs, find_outputs, get_record
from napari_sna.layers.strokes import find_or_add_strokes, has_edits
from napari_sna.plugin.controls import imaging, options
from napari_sna.plugin.controls.correction import CorrectionControls
from napari_sna.plugin.script import format_correction, format_relabeling
from napari_sna.plugin.widgets.base import LevelWidget
from napari_sna.segmentation.api import DISTANCES, MODELS, SAMPLERS, segment
from napari_sna.segmentation.models import MODEL_SPECS, resolve_model
from napari_sna.segmentation.options import SegmentOptions

_DEFAULTS = {name: p.default for name, p in inspect.signature(segment).parameters.items()}
# With the maps, these determine the model, so they are always shown.
_MODEL_SELECTORS = ("model", "distance", "ignore_highlights", "beta", "sampler")


class SegmentWidget(LevelWidget):
    """Runs `napari_sna.segment` on an Image layer."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        button = PushButton(text="Segment", tooltip="Compute a hierarchy of regions.")
        settings = options.OptionsForm([segment], _create_options())
        super().__init__(napari_viewer, [segment], button, settings, _create_maps(napari_viewer))
        self.corrections = CorrectionControls(napari_viewer, self.levels)
        self.levels.append(self.corrections)
        for control in (settings, self.aligned):
            control.changed.connect(self._hide_ignored_options)
        self._hide_ignored_options()

    def get_aligned_layers(self) -> dict[str, Layer]:
        layers = super().get_aligned_layers().items()
        return {name: layer for name, layer in layers if self._accepts_map(name)}

    def build_arguments(self, source: Source) -> dict[str, Any]:
        arguments = imaging.get_channel_arguments(source)
        if source.frame_axis is not None:
            arguments["frame_axis"] = source.frame_axis
        if set(source.spacing) != {1}:
            arguments["spacing"] = source.spacing
        return arguments

    def run_preview(self) -> None:
        image = self.image.value
        outputs = [] if image is None else find_outputs(self._viewer.layers, image)
        if any(record["live"] and has_edits(record) for record in map(get_record, outputs)):
            self.runner.show_message("A preview would replace your corrections. Clear them first.")
        else:
            super().run_preview()

    def show_result(self, source: Source, specs: list[LayerSpec]) -> Iterator[None]:
        layers = self._viewer.layers
        layer = find_live_outputs(layers, source.layer).get("regions")
        old_record = LayerRecord() if layer is None else get_record(layer)
        yield from super().show_result(source, specs)
        if layer is not None and layer in layers:
            self.corrections.restore_edits(layer, old_record)

    def format_output_code(self, record: LayerRecord) -> str:
        code = super().format_output_code(record)
        if (correction := record.get("correction")) is None:
            return code
        keywords = correction.build_keywords(record["layout"].frame_axis)
        strokes = find_or_add_strokes(self._viewer, record) if correction.has_strokes else None
        if not keywords and strokes is None:
            return code
        if frame_axis := record["recipe"].selection["frame_axis"]:
            keywords["frame_axis"] = frame_axis
        relabelings = (
            format_relabeling(renumbering, None if frame_axis is None else index)
            for index, renumbering in enumerate(correction.history.renumberings)
            if renumbering
        )
        return "".join([format_correction(keywords, strokes), *relabelings, code])

    def _accepts_map(self, name: str) -> bool:
        model = self.settings["model"].value
        return model == "auto" or name in MODEL_SPECS[model].accepted_maps

    def _hide_ignored_options(self) -> None:
        for box in self.aligned:
            box.visible = self._accepts_map(box.name)
        with suppress(ValueError):  # A field may be incomplete. A run reports the error.
            keywords = _DEFAULTS | self.settings.get_changed_values(_MODEL_SELECTORS)
            map_names = self.get_aligned_layers().keys()
            spec = resolve_model(SegmentOptions.from_keywords(keywords), map_names)
            ignored, distance = set(spec.ignored_options), keywords["distance"]
            is_same_class = distance == "auto" and keywords["ignore_highlights"]
            if not (distance in STATISTICAL or is_same_class):
                ignored |= {"noise", "noise_gain"}
            if not self.settings["n_labels"].value.strip():
                ignored.add("relabel")
            self.settings.set_excluded(ignored)

    def _on_close(self) -> None:
        super()._on_close()
        self.corrections.disconnect_viewer()


def _create_maps(viewer: ViewerModel) -> list[options.LayerComboBox]:
    tooltips = {
        "mask": "Segment only where this layer is not 0.",
        "regions": "Start from these superpixels, which are never split.",
        "boundaries": "The boundary probability of each pixel, used instead of the distance. "
        "For cells with stained membranes, select the image itself.",
        "beta_map": "A per-pixel factor for β. Boundaries cost more where it is large.",
    }
    return [
        options.create_map_box(viewer, name, tooltip, label="β map" if name == "beta_map" else "")
        for name, tooltip in tooltips.items()
    ]


def _create_options() -> dict[str, list[options.Control]]:
    noise, noise_gain, white, data_range = imaging.create_imaging_controls()
    regions = [
        options.create_combo_box(
            "model",
            MODELS,
            "'auto' merges by color, texture, boundary contrast and size. The others compare β "
            "with the distance between neighboring pixels (edge), between region means (mean), "
            "both in sequence (mixed), or between region histograms. 'pooled' is 'mean' with "
            "corrections for noise, blur and highlights.",
        ),
        options.NumberField(
            "beta",
            "The cost per unit of boundary, in distance units. Larger values give fewer regions. "
            "Increasing values separated by spaces define a schedule.",
            label="β",
        ),
        options.NumberField(
            "min_size", "Regions with fewer pixels are merged.", label="Minimum size", parser=int
        ),
        options.create_connectivity_box(),
        options.create_check_box("refine", "Move pixels between regions to lower the energy."),
    ]
    distance = options.create_combo_box(
        "distance",
        DISTANCES,
        "The color distance. The angle and the three statistical tests after it ignore "
        "shading. To segment materials, select same-class and ignore highlights.",
    )
    optimizer = [
        options.create_combo_box(
            "sampler",
            SAMPLERS,
            "How merges are selected: by nearly dominant edges (auto), iterated conditional "
            "modes, annealing with Gibbs or Metropolis updates, or Highest Confidence First.",
        ),
        options.NumberField(
            "temperature",
            "For samplers other than auto: one value per sweep, in units of β, decreasing to 0.",
            label="Temperatures",
        ),
        options.NumberField(
            "n_labels",
            "The number of labels for samplers other than auto. Non-adjacent regions may share a "
            "label, so this is not the number of regions.",
            label="Labels",
            parser=int,
            placeholder="unlimited",
        ),
        options.create_check_box("relabel", "Reassign a limited number of labels at each level."),
        options.create_check_box("nested", "Contract the merged regions and repeat at each level."),
        options.create_seed_box(),
        options.create_threads_field(),
    ]
    return {
        "Regions": regions,
        "Color": [distance, imaging.create_highlights_box(), white, data_range],
        "Sensor noise": [noise, noise_gain],
        "Optimization": optimizer,
    }
