import json
from pathlib import Path

import numpy as np
import pytest

from napari_sna import io

FIELD = io.Metadata(spacing=(0.5, 0.25), unit="µm", channel_names=("GFP", "DAPI", "640"))


def write_json(directory, function="segment", **options):
    path = directory / "settings.json"
    path.write_text(json.dumps({"version": 1, "function": function, "options": options}))
    return path


def test_settings_round_trip(tmp_path):
    options = {"beta": np.array([0.5, 1]), "seed": np.int64(3), "n_labels": None, "refine": False}
    io.write_settings(tmp_path / "a.json", "segment", options)
    expected = {"beta": [0.5, 1], "seed": 3, "n_labels": None, "refine": False}
    assert io.read_settings(tmp_path / "a.json") == ("segment", expected)
    with pytest.raises(FileExistsError):
        io.write_settings(tmp_path / "a.json", "segment", {})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_survive_editors(tmp_path, encoding):
    io.write_settings(path := tmp_path / "a.json", "segment", {"min_size": "20 µm²"})
    path.write_text(path.read_text("utf-8"), encoding, newline="\r\n")
    assert io.read_settings(path).options == {"min_size": "20 µm²"}


def test_paths_move_with_the_settings_file(tmp_path):
    (old := tmp_path / "old").mkdir()
    io.write_settings(old / "a.json", "segment", {"mask": old / "{name}.png", "model": "edge"})
    new = old.rename(tmp_path / "new")
    assert io.read_settings(new / "a.json").options == {"mask": new / "{name}.png", "model": "edge"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '{"function": "segment", "options": {"minsize": 1, "x": 2}}',
            "'minsize'.*'min_size'.*'x'",
        ),
        ('{"function": "segment", "options": {}, "beta": 1}', "unknown key: 'beta'"),
        ('{"function": "segment", "options": {"seed": 1, "seed": 2}}', "'seed' occurs 2 times"),
        ('{"function": "segment", "options": {"min_size": "1,5 um2"}}', "min_size must be"),
        ('{"function": "segment", "options": {"min_size": "5 um"}}', "min_size must be"),
        ('{"function": "segment", "options": [], "version": 1}', "options must be"),
        ('{"function": "segment", "options": {}, "version": 2}', "upgrade"),
        ('{"function": ["load"], "options": {}}', "function must be one of"),
        ('{"function": "segment",\n"options": {"seed": 1,}}', "line 2"),
        ('{"function": "segment", "options": {"min_size": "5 µm2"}}', "save it as UTF-8"),
        ("[]", "JSON object"),
    ],
)
def test_invalid_settings_name_the_cause(tmp_path, text, message):
    (path := tmp_path / "a.json").write_text(text, "cp1252")
    with pytest.raises(ValueError, match=f"a.json.*{message}"):
        io.read_settings(path)


def test_function_must_match(tmp_path):
    path = write_json(tmp_path, "height", nlooks=4, height_of_ambiguity=30)
    assert io.read_settings(path, "unwrap") == ("unwrap", {"nlooks": 4})
    with pytest.raises(ValueError, match="for height, not for segment"):
        io.read_settings(path, "segment")


def test_write_settings_rejects_objects(tmp_path):
    with pytest.raises(ValueError, match="mask must be a literal or a path"):
        io.write_settings(tmp_path / "a.json", "segment", {"mask": object()})
    assert not list(Path(tmp_path).iterdir())


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        *[("diameter", text, 40) for text in ("10um", "10 µm", "10 μm", "1e4nm", "10 microns", 40)],
        *[("min_size", text, 16) for text in ("2um2", "2 µm²", "2 um^2", "1.9um2", 16)],
        ("min_size", "auto", "auto"),
        *[("channel", text, 1) for text in ("DAPI", "dapi", "1", 1)],
        ("channel", "640", 2),
    ],
)
def test_resolve_options(name, value, expected):
    assert io.resolve_options({name: value}, FIELD) == {name: expected}


@pytest.mark.parametrize(
    ("options", "metadata", "message"),
    [
        ({"diameter": "10um"}, io.Metadata(spacing=(1, 1)), "pixel size of the image is unknown"),
        ({"min_size": "10um3"}, FIELD, "2 spatial axes"),
        ({"channel": "RFP"}, FIELD, r"'GFP' \(0\), 'DAPI' \(1\)"),
        ({"channel": "a"}, io.Metadata(channel_names=("a", "a")), "give an index"),
        ({"channel": "a"}, io.Metadata(), "no channel names"),
    ],
)
def test_resolve_options_never_guesses(options, metadata, message):
    with pytest.raises(ValueError, match=message):
        io.resolve_options(options, metadata)


def test_portable_options_convert_back_exactly():
    rng = np.random.default_rng(0)
    for ndim in [2, 3] * 50:
        metadata = io.Metadata(spacing=rng.uniform(0.1, 3, ndim), unit="nm", channel_names="ab")
        diameter, min_size = round(rng.uniform(3, 200), 2), int(rng.integers(1, 10**5))
        options = {"diameter": diameter, "min_size": min_size, "channel": 1}
        portable = io.make_portable(options, metadata)
        assert all(isinstance(value, str) for value in portable.values())
        assert io.resolve_options(portable, metadata) == options
        assert io.make_portable(options, io.Metadata()) == options
