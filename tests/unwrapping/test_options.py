import dataclasses
import inspect

import numpy as np

import napari_sna as sna
from napari_sna.unwrapping.options import UnwrapOptions
from napari_sna.unwrapping.snaphu import SnaphuKeywords


def test_defaults_match_unwrap_signature():
    parameters = inspect.signature(sna.unwrap).parameters
    for field in dataclasses.fields(UnwrapOptions):
        if field.name not in SnaphuKeywords.__optional_keys__:
            assert parameters[field.name].default == field.default


def test_parameters_omit_potts_options_for_default_method():
    assert UnwrapOptions().parameters == {"nlooks": None, "frame_axis": None, "method": "auto"}


def test_parameters_are_normalized_to_builtin_types():
    parameters = UnwrapOptions(method="potts", nlooks=np.int8(4), beta=np.arange(2)).parameters
    assert repr((parameters["nlooks"], parameters["beta"])) == "(4.0, [0.0, 1.0])"
