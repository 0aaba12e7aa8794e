"""Consistency of the lists of `segment`'s options, and of the table of models."""

import argparse
import inspect
import typing
from dataclasses import fields, replace
from pkgutil import resolve_name

import pytest
from magicgui.widgets import ComboBox
from napari.components import ViewerModel
from support.partitions import make_quadrant_image

import napari_sna as sna
from napari_sna import _core
from napari_sna.cli.commands import segment as segment_command
from napari_sna.color.distances import DistanceOptions
from napari_sna.plugin.widgets.segment import SegmentWidget
from napari_sna.segmentation import potts
from napari_sna.segmentation.api import DISTANCES, MODELS, SAMPLERS, SegmentKeywords
from napari_sna.segmentation.models import MODEL_SPECS
from napari_sna.segmentation.options import (
    ExecutionOptions,
    ImageOptions,
    OptimizerOptions,
    SegmentOptions,
)

PARAMETERS = inspect.signature(sna.segment).parameters
DEFAULTS = {name: p.default for name, p in PARAMETERS.items() if p.kind is p.KEYWORD_ONLY}
CHOICES = {"model": MODELS, "distance": DISTANCES, "sampler": SAMPLERS}
GROUPS = (DistanceOptions, ImageOptions, OptimizerOptions, ExecutionOptions)
OPTION_NAMES = ["model", "distance", *(field.name for group in GROUPS for field in fields(group))]
# The keywords that `segment` passes to `FrameInputs`, `correct` and `resolve_block_options`.
AXES = {"channel_axis", "frame_axis"}
MAPS = {"mask", "regions", "boundaries", "beta_map"}
CONSTRAINTS = {"together", "apart", "strokes"}
BLOCK_OPTIONS = {"block_size", "store"}


def test_typed_dict_matches_signature():
    expected = typing.get_type_hints(sna.segment)
    for name in ("image", "frame_axis", "return"):  # The overloads declare these.
        del expected[name]
    assert typing.get_type_hints(SegmentKeywords) == expected


def test_option_groups_match_signature():
    other_names = AXES | MAPS | CONSTRAINTS | BLOCK_OPTIONS | {"progress"}
    assert sorted([*OPTION_NAMES, *other_names]) == sorted(DEFAULTS)


def test_parameters_record_every_option_that_affects_result():
    parameters = sna.segment(make_quadrant_image()).parameters
    assert parameters.keys() == {*OPTION_NAMES, "channel_axis"} - {"threads"}


def test_command_matches_signature():
    commands = argparse.ArgumentParser().add_subparsers()
    segment_command.add_parser(commands)
    actions = {action.dest: action for action in commands.choices["segment"]._actions}
    file_options = {"inputs", "settings", "series", "output", "overwrite"}
    output_options = {"n_regions", "preview", "table", "hierarchy"}
    command_options = file_options | output_options | {"help", "scheduler", "workers", "memory"}
    assert actions.keys() - command_options == DEFAULTS.keys() - {"progress"}
    assert {name: tuple(a.choices) for name, a in actions.items() if a.choices} == CHOICES


@pytest.mark.usefixtures("qtbot")
def test_widget_matches_signature():
    widget = SegmentWidget(ViewerModel())
    layer_options = {"spacing", "alpha"}  # The widget reads these from the selected layer.
    assert {control.name for control in widget.settings} == set(OPTION_NAMES) - layer_options
    assert {control.name for control in widget.aligned} == MAPS
    combo_boxes = [control for control in widget.settings if isinstance(control, ComboBox)]
    assert {box.name: box.choices for box in combo_boxes} == CHOICES


def test_model_table_matches_engine():
    potts_names = [
        name for name, spec in MODEL_SPECS.items() if spec.build_tree is potts.build_tree
    ]
    assert potts_names == [model.name for model in _core.PottsModel]
    assert {"dominant", *SAMPLERS} - {"auto"} == {item.name for item in _core.PottsOptimizer}
    for spec in MODEL_SPECS.values():
        assert spec.accepted_maps <= MAPS
        assert spec.build_tree_blockwise is None or callable(
            resolve_name(spec.build_tree_blockwise)
        )


def test_option_validation_is_idempotent():
    options = SegmentOptions.from_keywords(DEFAULTS | {"beta": [1, 2]})
    assert options.optimizer.betas == (1.0, 2.0)
    for group in (options.image, options.optimizer, options.execution):
        assert replace(group) == group
    with pytest.raises(ValueError, match="n_labels must be at least 2"):
        replace(options.optimizer, n_labels=1)
