"""Error messages in command-line syntax."""

import pytest

from napari_sna._utils.errors import Advice, Option, OptionValueError, add_context
from napari_sna.cli import main
from napari_sna.cli.messages import format_error


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        (Option("width"), "--width"),
        (Option("alpha", True), "--alpha"),
        (Option("unwrapped", False), "--no-unwrapped"),
        (Option("channel_axis", None), "--channel-axis none"),
        (Option("channel_axis", 0), "--channel-axis 0"),
        (Option("frame_axis", 1), "--frame-axis 1"),
        (Option("model", "edge"), "--model edge"),
        (Advice("np.radians", t"{Option('scale', 'pi/180')}"), "--scale pi/180"),
        ("alpha=True.png", "alpha=True.png"),
    ],
)
def test_format_error_writes_options_as_flags(field, expected):
    error = OptionValueError(t"pass {field}")
    assert format_error(error) == f"pass {expected}"
    assert format_error(add_context("a.tif: ", error)) == f"a.tif: pass {expected}"


def test_format_error_describes_system_errors():
    assert format_error(FileNotFoundError(2, "No such file", "a.tif")) == "a.tif: No such file"
    assert format_error(MemoryError()) == "out of memory"


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("segment a.png --channel-axis last", "expected an integer or 'none', got 'last'"),
        ("cluster a.png --points 1,2;3", "expected rows of equal length"),
        ("unwrap a.tif --scale tau", "expected a number or a fraction of pi, got 'tau'"),
    ],
)
def test_invalid_value_reports_expected_syntax(command_line, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(command_line.split())
    assert message in capsys.readouterr().err
