"""Saving and loading the settings of each widget."""

import pytest
from napari.components import ViewerModel

from napari_sna import io
from napari_sna.plugin.widgets.classes import ClassesWidget
from napari_sna.plugin.widgets.distances import DistanceWidget
from napari_sna.plugin.widgets.segment import SegmentWidget
from napari_sna.plugin.widgets.unwrap import UnwrapWidget

pytestmark = pytest.mark.usefixtures("qtbot")


@pytest.mark.parametrize(
    ("widget_type", "function", "options"),
    [
        (SegmentWidget, "segment", {"model": "mean", "beta": [1.5, 4], "refine": False, "seed": 2}),
        (ClassesWidget, "cluster", {"method": "mrf", "prototypes": [[1, 2], [3, 4]], "beta": 2}),
        (ClassesWidget, "grow_regions", {"tolerance": 3, "ignore_highlights": True}),
        (DistanceWidget, "distance_map", {"kind": "angle", "reference": [1, 2, 3]}),
        (UnwrapWidget, "height", {"nlooks": 4, "height_of_ambiguity": -50, "keep": "all"}),
    ],
)
def test_settings_round_trip(widget_type, function, options, choose_file, tmp_path):
    io.write_settings(tmp_path / "a.json", function, options)
    widget = widget_type(ViewerModel())
    controls = widget.settings_file
    assert choose_file(controls, controls.load_button, tmp_path / "a.json") == "Loaded a.json."
    assert choose_file(controls, controls.save_button, tmp_path / "b") == "Saved b.json."
    assert io.read_settings(tmp_path / "b.json") == (function, options)


def test_load_resets_other_options_and_reports_problems(choose_file, tmp_path):
    widget, path = SegmentWidget(ViewerModel()), tmp_path / "a.json"

    def load_settings(function, **options):
        io.write_settings(path, function, options, overwrite=True)
        return choose_file(widget.settings_file, widget.settings_file.load_button, path)

    widget.settings["beta"].value = "3"
    assert load_settings("segment", min_size=5, n_regions=9).endswith("ignores its n_regions.")
    assert widget.settings.get_changed_values() == {"min_size": 5}
    assert "for unwrap, not for segment" in load_settings("unwrap")
    assert "model must be one of" in load_settings("segment", model="other")
    assert "refine must have the type bool" in load_settings("segment", refine="no")
