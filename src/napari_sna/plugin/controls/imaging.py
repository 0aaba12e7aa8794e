"""Controls and arguments shared by the widgets that compare colors."""

from typing import Any

from magicgui.widgets import CheckBox

from napari_sna.layers import Source
from napari_sna.plugin.controls.options import (
    Control,
    NumberField,
    NumberOrAutoField,
    create_check_box,
)


def get_channel_arguments(source: Source) -> dict[str, Any]:
    return {"channel_axis": source.channel_axis} | ({"alpha": True} if source.alpha else {})


def create_highlights_box() -> CheckBox:
    return create_check_box(
        "ignore_highlights",
        "Project out the illuminant color, so that a highlight matches its surface. Red and pink "
        "then also match. It does not apply to lab.",
    )


def create_imaging_controls() -> list[Control]:
    """Return the controls for the sensor noise and the illuminant."""
    noise = (
        "The standard deviation in image units: one value, or one per channel. The Mahalanobis "
        "distance and the three statistical tests use it."
    )
    noise_gain = "The noise variance per unit of signal. Enter auto to estimate it."
    white = "The illuminant color at any brightness, such as 255 230 180."
    return [
        NumberField("noise", noise),
        NumberOrAutoField("noise_gain", noise_gain, placeholder="0"),
        NumberField("white", white, label="Light", placeholder="neutral"),
        NumberField("data_range", "The value of white. By default, the maximum of the image."),
    ]
