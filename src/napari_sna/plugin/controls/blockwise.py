"""The Preview button and the blockwise option, which are shown for large layers."""

import math

from magicgui.widgets import CheckBox, PushButton

from napari_sna.layers import Source
from napari_sna.pipelines.blocks import is_too_large
from napari_sna.plugin.containers import Row
from napari_sna.plugin.controls.source import SourceControls

_LARGE_PIXELS = 2**23
# A result with more pixels than this is slow to draw, unless it is multiscale.
_BLOCKWISE_PIXELS = 2**26


class BlockwiseControls(Row):
    """`function_name` is "segment" or "unwrap"."""

    def __init__(self, function_name: str, source_controls: SourceControls) -> None:
        self._function_name, self._source_controls = function_name, source_controls
        self.preview_button = PushButton(
            text="Preview", tooltip="Run on the visible part of the layer, to try the options."
        )
        self.check_box = CheckBox(
            text="Run whole in blocks",
            tooltip="Process blockwise with Dask, in bounded memory. The results are lazy "
            "multiscale layers. It is checked automatically if the layer requires it.",
        )
        super().__init__([self.preview_button, self.check_box])
        self._source_key: object = ()
        source_controls.image.changed.connect(self._on_source_changed)
        source_controls.changed.connect(self._on_source_changed)
        self._on_source_changed()

    def configure_source(self, source: Source) -> Source:
        """Return `source` with `blockwise` set if the box is checked."""
        self._on_source_changed()
        return source.changed(blockwise=True) if self.check_box.value else source

    def _on_source_changed(self) -> None:
        source = self._source_controls.try_get_source()
        key = source and (source.layer.unique_id, source.size)
        if key != self._source_key:
            self._source_key = key
            self.visible = is_large = source is not None and math.prod(source.shape) > _LARGE_PIXELS
            self.check_box.value = source is not None and is_large and self._needs_blocks(source)

    def _needs_blocks(self, source: Source) -> bool:
        is_slow_to_draw = source.is_lazy and source.size.pixels > _BLOCKWISE_PIXELS
        return is_slow_to_draw or is_too_large(self._function_name, source.size)
