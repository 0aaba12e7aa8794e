"""Controls that select the axes, resolution and frames of the input layer."""

from magicgui.widgets import CheckBox, ComboBox, RangeSlider, Widget

from napari_sna.layers import Source
from napari_sna.layers.axes import has_alpha, is_rgba
from napari_sna.plugin.containers import Form
from napari_sna.plugin.controls.options import LayerComboBox

_NO_AXIS = "none"  # In magicgui, None means that no item is selected.


class SourceControls(Form):
    """Builds the `Source` of the layer in `image`. Only the controls that apply are shown."""

    def __init__(self, image: LayerComboBox, *, has_channels: bool) -> None:
        self.image, self._has_channels = image, has_channels
        self.channel_axis = ComboBox(
            label="Channel axis",
            choices=self._get_axis_choices,
            tooltip="The axis that indexes measurements of the same pixel, such as stains.",
        )
        self.frame_axis = ComboBox(
            label="Frame axis",
            choices=self._get_axis_choices,
            tooltip="The axis of independent frames, such as time. With None, a stack is 3-D.",
        )
        self.frames = RangeSlider(label="Frames", tooltip="The first and last frame to process.")
        self.resolution = ComboBox(
            label="Resolution",
            choices=self._get_resolution_choices,
            tooltip="The level of the multiscale image. A coarse level gives a fast preview.",
        )
        self.alpha = CheckBox(
            text="Transparency",
            tooltip="Mask the pixels whose fourth channel is 0. Uncheck it if that channel is a "
            "measurement, such as a fourth stain.",
        )
        axes = [self.channel_axis, self.frame_axis, self.frames]
        super().__init__([*axes, self.resolution, self.alpha])
        self._layer_key: object = ()
        image.changed.connect(self._on_layer_changed)
        self.channel_axis.changed.connect(self._on_axes_changed)
        self.frame_axis.changed.connect(self._on_axes_changed)
        self._on_layer_changed()

    def get_source(self) -> Source:
        """Return the selected part of the layer. Raise ValueError if the selection is invalid."""
        self._on_layer_changed()
        first, last = map(int, self.frames.value)
        is_subset = self._n_frames > 1 and (first, last) != (0, self._n_frames - 1)
        return self._build_source((first, last + 1) if is_subset else None)

    def try_get_source(self) -> Source | None:
        """Return `get_source()`, or None if it fails. A run reports the error."""
        try:
            return self.get_source()
        except ValueError:
            return None

    def _build_source(self, frames: tuple[int, int] | None = None) -> Source:
        if self.image.value is None:
            raise ValueError("Open an image first, for example from File > Open Sample.")
        channel_axis, frame_axis = (
            None if box.value == _NO_AXIS else box.value
            for box in (self.channel_axis, self.frame_axis)
        )
        return Source(
            self.image.value,
            channel_axis=channel_axis if self._has_channels else None,
            frame_axis=frame_axis,
            resolution=self.resolution.value,
            frames=frames,
            opaque=not self.alpha.value,
        )

    def _get_axis_choices(self, _: Widget) -> list[tuple[str, int | str]]:
        layer = self.image.value
        shape = () if layer is None else layer.data.shape[: layer.ndim]
        axes = [(f"{axis} (length {length})", axis) for axis, length in enumerate(shape)]
        return [("auto", "auto"), ("None", _NO_AXIS), *axes]

    def _get_resolution_choices(self, _: Widget) -> list[tuple[str, int]]:
        layer = self.image.value
        if layer is None or not layer.multiscale:
            return [("full", 0)]
        return [(" × ".join(map(str, shape)), i) for i, shape in enumerate(layer.level_shapes)]

    def _on_layer_changed(self) -> None:
        layer = self.image.value
        key = None if layer is None else (layer.unique_id, layer.data.shape)
        if key == self._layer_key:
            return
        self._layer_key = key
        for box in (self.channel_axis, self.frame_axis, self.resolution):
            with box.changed.blocked():
                box.reset_choices()
                box.value = box.choices[0]
        self.frame_axis.visible = is_stack = layer is not None and layer.ndim > 2
        self.channel_axis.visible = self._has_channels and is_stack and not layer.rgb
        self.alpha.visible = is_alpha_shown = layer is not None and is_rgba(layer)
        self.alpha.value = is_alpha_shown and has_alpha(layer)
        self.resolution.visible = layer is not None and layer.multiscale
        self._on_axes_changed()

    def _on_axes_changed(self) -> None:
        try:
            source = self._build_source()
        except ValueError:  # The selection may be incomplete. A run reports the error.
            self._n_frames = 0
        else:
            axis = source.layout.frame_axis
            self._n_frames = 0 if axis is None else source.shape[axis]
        self.frames.visible = self._n_frames > 1
        if self._n_frames > 1:
            self.frames.max = self._n_frames - 1
            self.frames.value = (0, self._n_frames - 1)
