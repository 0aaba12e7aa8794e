"""An image in the store. Every window is read with the value range of the full image."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from dask.base import tokenize
from numpy.typing import ArrayLike, NDArray

from napari_sna._utils.arrays import compute_value_range
from napari_sna._utils.progress import Progress
from napari_sna.blockwise.grid import Box, Grid
from napari_sna.blockwise.sampling import find_mosaic_coordinates, sample_mosaic
from napari_sna.blockwise.store import Arrays, Records, Store
from napari_sna.blockwise.tasks import copy_blocks
from napari_sna.inputs.image import (
    Image,
    check_map_shape,
    infer_probability_scale,
    validate_image,
    validate_pixel_map,
    validate_spacing,
)
from napari_sna.inputs.offset import find_large_offset

_TILE_PIXELS = 32**2

Window = tuple[Image, NDArray[np.float32] | None]  # the pixels, and any boundary map


@dataclass(frozen=True)
class StoredImage:
    """The blocks of an image in the store, and its global statistics."""

    inputs: Records
    template: Image  # has no pixels, but the full image's channels, spacing and value range
    n_valid: int
    boundary_scale: float | None  # the stored value of probability 1; None without a boundary map

    @classmethod
    def from_arrays(
        cls,
        sources: dict[str, Any],
        grid: Grid,
        store: Store,
        *,
        channel_axis: int | None,
        alpha: bool,
        spacing: ArrayLike | None,
        data_range: float | None,
        progress: Progress | None,
    ) -> StoredImage:
        """Validate and store the array "image" of `sources`, and any "mask" and "boundaries"."""
        pixel_size = validate_spacing(spacing, len(grid.shape))
        for name, source in sources.items():
            if name != "image":
                check_map_shape(name, source, grid.shape)
        arrays = {key: (a, channel_axis if key == "image" else None) for key, a in sources.items()}
        validate = partial(_validate_block, channel_axis=channel_axis, alpha=alpha)
        inputs = copy_blocks(validate, arrays, grid, store, progress)
        counts = np.array(inputs.read_all("n_valid"))
        # An image of the blocks' minima and maxima has the same range and constant channels.
        ranges, mask = np.stack(inputs.read_all("range")), np.repeat(counts[:, None], 2, axis=1)
        summary = validate_image(ranges, channel_axis=-1, mask=mask, data_range=data_range)
        template = replace(
            summary,
            values=summary.values[:0],
            mask=None,
            shape=grid.shape,
            channel_axis=channel_axis,
            spacing=pixel_size,
            has_dropped_channel=summary.has_dropped_channel or alpha,
        )
        scale = None
        if "boundaries" in sources:
            limits, dtype = np.array(inputs.read_all("boundary_range")), sources["boundaries"].dtype
            scale = infer_probability_scale("boundaries", limits.min(), limits.max(), dtype)
        stored = cls(inputs, template, int(counts.sum()), scale)
        sample, _ = stored.read_sample()
        offset = find_large_offset(sample.values, sample.mask, sample.low, sample.high)
        return replace(stored, template=replace(template, large_offset=offset))

    def read_window(self, box: Box) -> Window:
        arrays = {name: self.inputs.read_window(name, box) for name in self._array_names}
        return self._make_window(**arrays, mask=self.inputs.read_mask(box))

    def read_sample(self) -> Window:
        """Read a mosaic of tiles, which is cached in the store."""
        store, key = self.inputs.store, tokenize("mosaic", self.inputs)
        sample = partial(sample_mosaic, self.inputs, self._array_names, _TILE_PIXELS)
        store.write_if_missing(key, sample)
        return self._make_window(**store.open(key))

    def find_sample_coordinates(self) -> tuple[NDArray[np.intp], ...]:
        """Return the z, y and x of each pixel of `read_sample`."""
        return find_mosaic_coordinates(self.inputs, _TILE_PIXELS)

    def read_pixels(self, indices: NDArray[np.intp]) -> Window:
        """Read the valid pixels at flat `indices`, as an image of one row."""
        read = partial(self.inputs.read_pixels, pixels=indices)
        arrays = {name: read(name)[None, None] for name in self._array_names}
        return self._make_window(**arrays, mask=None)

    @property
    def _array_names(self) -> tuple[str, ...]:
        return ("values",) if self.boundary_scale is None else ("values", "boundaries")

    def _make_window(self, values: NDArray[Any], mask: Any, boundaries: Any = None) -> Window:
        shape = values.shape[3 - len(self.template.shape) : 3]
        values = values[..., : self.template.n_channels]
        image = replace(self.template, values=values, mask=mask, shape=shape)
        if self.boundary_scale is None:
            return image, None
        return image, np.clip(boundaries / np.float32(self.boundary_scale), 0, 1)


def _validate_block(
    image: Any, *, channel_axis: int | None, alpha: bool, mask: Any = None, boundaries: Any = None
) -> Arrays:
    """Return a block's record. `boundaries` is not normalized: one block cannot tell its scale."""
    block = validate_image(
        image, channel_axis=channel_axis, alpha=alpha, mask=mask, keep_channels=True
    )
    if boundaries is not None:
        boundaries = validate_pixel_map("boundaries", boundaries, block.shape)
        boundaries = np.ma.filled(boundaries.astype(np.float32), np.nan)
        if (missing := np.isnan(boundaries)).any():
            block, boundaries[missing] = block.exclude_pixels(missing), 0
    ranges = np.repeat([[block.low], [block.high]], block.n_channels, axis=1)
    if block.n_channels == 4:  # The fourth channel is dropped if it is constant over all blocks.
        ranges[:, :3] = np.array(compute_value_range(block.values[..., :3], block.mask))[:, None]
        ranges[:, 3] = compute_value_range(block.values[..., 3:], block.mask)
    return {
        "values": block.values,
        "mask": block.mask,
        "boundaries": boundaries,
        "n_valid": block.n_valid,
        "range": ranges,
        "boundary_range": None if boundaries is None else compute_value_range(boundaries, None),
    }
