"""The selector of the channel to segment."""

from magicgui.widgets import ComboBox, Widget
from napari.components import ViewerModel
from napari.layers import Layer

from napari_sna.io import resolve_options
from napari_sna.layers.objects.channels import (
    describe_source,
    find_channel_layers,
    find_nuclear_channel,
    list_channel_names,
    show_channel,
)
from napari_sna.plugin.controls.source import SourceControls

_ALL_CHANNELS = -1  # In magicgui, None means that no item is selected.


class ChannelBox(ComboBox):
    """Lists the channels of the input. A selection carries over to the next input that has it."""

    def __init__(self, viewer: ViewerModel, source_controls: SourceControls) -> None:
        self._viewer, self._source_controls = viewer, source_controls
        self._preferred: str | int | None = None
        super().__init__(
            label="Channel",
            choices=self._get_choices,
            tooltip="The channel in which to find objects. All channels are measured. 'all' uses "
            "their sum, or the hematoxylin of a stained section.",
        )
        for box in (source_controls.image, source_controls.channel_axis):
            box.changed.connect(self.select_default)
        self.native.activated.connect(self._on_activated)

    def get_index(self) -> int | None:
        return None if self.value == _ALL_CHANNELS else int(self.value)

    def get_portable_value(self) -> str | int | None:
        """Return the channel's name if it is unique, or that of its layer, or else its index."""
        if (source := self._source_controls.try_get_source()) is None:
            return self._preferred
        if len(find_channel_layers(self._viewer.layers, source)) > 1:
            return str(source.layer.name)
        names, index = list_channel_names(source), self.get_index()
        is_named = index is not None and names[index] and names.count(names[index]) == 1
        return names[index] if is_named and index is not None else index

    def set_portable_value(self, channel: str | int | None) -> None:
        """Select a channel by name or index, now and in the next inputs. None selects all."""
        self._preferred = _ALL_CHANNELS if channel is None else channel
        source = self._source_controls.try_get_source()
        layers = [] if source is None else find_channel_layers(self._viewer.layers, source)
        if named := [layer for layer in layers if layer.name == channel]:
            self._source_controls.image.value = named[0]
        elif source is not None and source.channel_axis is not None:
            index = resolve_options({"channel": self._preferred}, describe_source(source))[
                "channel"
            ]
            if index not in self.choices:
                raise ValueError(f"channel is {channel!r}, but the image has no such channel")
            self.value = index
        elif len(layers) > 1 and channel is not None:
            raise ValueError(f"channel is {channel!r}: select the layer of that channel as Image")

    def select_default(self) -> None:
        """Select the preferred channel, else one that is named after a nuclear stain, else all."""
        source = self._source_controls.try_get_source()
        names = [] if source is None else list_channel_names(source)
        self.reset_choices()
        self.visible = len(names) > 1
        index = names.index(self._preferred) if self._preferred in names else self._preferred
        if index not in self.choices:
            index = find_nuclear_channel(names) if len(names) > 1 else None
        self.value = _ALL_CHANNELS if index is None else index

    def select_nuclear_layer(self, layer: Layer) -> None:
        """Select a new layer as the input if it is the nuclear channel of the current one."""
        source = self._source_controls.try_get_source()
        is_nuclear = layer.name == self._preferred or find_nuclear_channel([layer.name]) == 0
        if source and is_nuclear and layer in find_channel_layers(self._viewer.layers, source):
            self._source_controls.image.value = layer

    def _get_choices(self, _: Widget) -> list[tuple[str, int]]:
        source = self._source_controls.try_get_source()
        names = [] if source is None else list_channel_names(source)
        channels = [(f"{i}: {name}" if name else str(i), i) for i, name in enumerate(names)]
        return [("all", _ALL_CHANNELS), *(channels if len(channels) > 1 else [])]

    def _on_activated(self) -> None:
        value = self.get_portable_value()
        self._preferred = _ALL_CHANNELS if value is None else value
        if (source := self._source_controls.try_get_source()) is not None:
            show_channel(self._viewer, source, self.get_index())
