import numpy as np
import pytest
import tifffile
from cli.helpers import run_command
from numpy.testing import assert_array_equal
from support.plates import make_field, write_field

from napari_sna import io


@pytest.mark.parametrize(
    ("command", "function", "options", "flags"),
    [
        (
            "segment-objects a.tif",
            "segment_objects",
            {"channel": "DAPI", "diameter": "8 µm", "min_size": "2 µm²"},
            "--channel 1 --diameter 16 --min-size 8",
        ),
        ("segment a.tif", "segment", {"min_size": "200 µm²"}, "--min-size 800"),
        ("segment a.tif --n-regions 2", "segment", {"n_regions": 3}, ""),
        ("cluster a.tif", "cluster", {"n_classes": 3}, "-n 3"),
        ("cluster a.tif --points 0,0;20,20", "cluster", {"n_classes": 3}, ""),
        ("grow-regions a.tif", "grow_regions", {"points": [[20, 20]]}, "--points 20,20"),
        ("distance-map a.tif", "distance_map", {"kind": "angle"}, "--kind angle"),
        (
            "distance-map a.tif --no-ignore-highlights",
            "distance_map",
            {"ignore_highlights": True},
            "",
        ),
        ("unwrap p.npy", "height", {"mask": "m.npy", "height_of_ambiguity": 9}, "--mask m.npy"),
        ("dem p.npy", "height", {"height_of_ambiguity": 9}, "--height-of-ambiguity 9"),
    ],
)
def test_settings_equal_flags_which_override_them(command, function, options, flags):
    write_field("a.tif", make_field(3))
    np.save("p.npy", np.exp(0.3j * np.indices((20, 24)).sum(axis=0)))
    np.save("m.npy", np.indices((20, 24))[0] > 4)
    io.write_settings("s.json", function, options)
    assert run_command(f"{command} --settings s.json -o actual.tif") == 0
    assert run_command(f"{command} {flags} -o expected.tif") == 0
    assert_array_equal(tifffile.imread("actual.tif"), tifffile.imread("expected.tif"))


@pytest.mark.parametrize(
    ("command", "message"),
    [("segment", "not for segment"), ("cluster", "n_classes"), ("dem", "not for height")],
)
def test_unsuitable_settings_name_the_cause(command, message, capsys):
    write_field("a.tif", make_field(1))
    io.write_settings("s.json", "cluster", {})
    assert run_command(f"{command} a.tif --settings s.json") == 1
    assert message in capsys.readouterr().err
