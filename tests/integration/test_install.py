"""The metadata of the installed distribution."""

import tomllib
from pathlib import Path

import pytest
from npe2 import PluginManager

import napari_sna


def test_version_matches_pyproject():
    pyproject = (Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8")
    assert napari_sna.__version__ == tomllib.loads(pyproject)["project"]["version"]


def test_unknown_package_attribute_raises():
    with pytest.raises(AttributeError, match="has no attribute 'version'"):
        _ = napari_sna.version


def test_napari_discovers_plugin_widgets():
    plugins = PluginManager()
    plugins.discover()
    widgets = plugins.get_manifest("napari-sna").contributions.widgets
    assert {widget.display_name for widget in widgets} == {
        "Objects",
        "Segment",
        "Distance map",
        "Colour classes",
        "Unwrap and DEM",
    }
