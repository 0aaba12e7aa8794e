"""Outlines of objects on their image, and contact sheets of such overlays."""

import functools
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from napari_sna.visualization.colormaps import sample_evenly

TILE_SIDE, TILES_PER_SHEET = 384, 24
_SHEET_COLUMNS, _CAPTION_HEIGHT, _MARGIN, _FONT_SIZE = 6, 24, 4, 15
_SHEET_COLOR, _FAILURE_COLOR = (48, 48, 48), (150, 20, 20)
# Objects that are close in raster order differ in color, so a split is visible.
_OUTLINE_COLORS = [(255, 235, 0), (0, 225, 255), (255, 90, 220), (80, 255, 80), (255, 140, 0)]
_SEED_COLOR, _GRAY_COUNT = (255, 40, 40), 250
_GRAYS = np.linspace((0, 0, 0), (255, 255, 255), _GRAY_COUNT).round()
_PALETTE = np.vstack([_GRAYS, _OUTLINE_COLORS, _SEED_COLOR]).astype(np.uint8)
_SATURATED_PERCENT = 0.1
# White is at least this many times the noise above black, so that an empty field looks empty.
_MIN_CONTRAST_TO_NOISE, _NOISE_ROW_COUNT = 30, 16


class Tile(NamedTuple):
    """An entry of a contact sheet. `overlay` is None for a failure."""

    name: str
    summary: str
    overlay: PIL.Image.Image | None


def render_background(pixels: NDArray[Any]) -> PIL.Image.Image:
    """Return (y, x, channel) `pixels` as RGB if they are three 8-bit channels, and else as gray.

    Gray is the sum of the channels, in the levels of the palette of `render_overlay`.
    """
    if pixels.dtype == np.uint8 and pixels.shape[-1] == 3:
        return PIL.Image.fromarray(np.ma.filled(pixels, 0))
    channels = (np.ma.filled(c.astype(np.float32), np.nan) for c in np.moveaxis(pixels, -1, 0))
    values = functools.reduce(np.add, channels)
    low, contrast = _estimate_contrast(values)
    values -= low
    values *= (_GRAY_COUNT - 1) / contrast
    values[~(values > 0)] = 0  # This includes NaN.
    return PIL.Image.fromarray(values.clip(None, _GRAY_COUNT - 1, out=values).astype(np.uint8))


def render_overlay(
    background: PIL.Image.Image,
    labels: NDArray[Any],
    seeds: NDArray[Any] | None,
    side: int | None = None,
) -> PIL.Image.Image:
    """Draw the outlines of `labels` and `seeds` on the result of `render_background`.

    With `side`, the image is first resized so that its longer side has that length. A gray image
    gets a palette, with which a PNG is encoded three times as fast as RGB.
    """
    if side is not None:
        scale = side / max(background.size)
        width, height = (max(round(length * scale), 1) for length in background.size)
        background = background.resize((width, height), PIL.Image.Resampling.BOX)
    pixels = np.array(background)
    colors = np.arange(len(_PALETTE), dtype=np.uint8) if pixels.ndim == 2 else _PALETTE
    if seeds is not None:
        pixels[_find_outlines(_resize_labels(seeds, pixels.shape[:2]))] = colors[-1]
    labels = _resize_labels(labels, pixels.shape[:2])
    is_outline = _find_outlines(labels)
    indices = labels[is_outline].astype(np.int64) % len(_OUTLINE_COLORS)
    pixels[is_outline] = colors[_GRAY_COUNT + indices]
    overlay = PIL.Image.fromarray(pixels)
    if pixels.ndim == 2:
        overlay.putpalette(_PALETTE.tobytes())
    return overlay


def render_contact_sheet(tiles: Sequence[Tile]) -> PIL.Image.Image:
    """Return a grid of captioned overlays, each of at most `TILE_SIDE` pixels a side."""
    from PIL import ImageDraw, ImageFont  # Imported here, because most commands draw no text.

    heights = [tile.overlay.height for tile in tiles if tile.overlay is not None]
    tile_height, font = max(heights, default=TILE_SIDE), ImageFont.load_default(_FONT_SIZE)
    cell_width, cell_height = TILE_SIDE + _MARGIN, tile_height + _CAPTION_HEIGHT + _MARGIN
    column_count = min(len(tiles), _SHEET_COLUMNS)
    size = column_count * cell_width + _MARGIN, -(-len(tiles) // column_count) * cell_height
    draw = ImageDraw.Draw(sheet := PIL.Image.new("RGB", size, _SHEET_COLOR))
    for index, (name, summary, overlay) in enumerate(tiles):
        row, column = divmod(index, column_count)
        left, top = _MARGIN + column * cell_width, _CAPTION_HEIGHT + row * cell_height
        if overlay is None:
            sheet.paste(_FAILURE_COLOR, (left, top, left + TILE_SIDE, top + tile_height))
        else:
            sheet.paste(overlay, (left, top))
        # The names of a plate usually differ at the end.
        names = [name, *(f"...{name[start:]}" for start in range(4, len(name)))]
        captions = (f"{_convert_to_ascii(text)}: {summary}" for text in names)
        caption = next((text for text in captions if font.getlength(text) <= TILE_SIDE), summary)
        draw.text((left, top - _CAPTION_HEIGHT + _MARGIN), caption, "white", font)
    return sheet


def _estimate_contrast(values: NDArray[np.float32]) -> tuple[float, float]:
    """Return the value of black, and the difference between white and black."""
    sample = sample_evenly(values)
    if not (sample := sample[np.isfinite(sample)]).size:
        return 0, 1
    low, high = np.percentile(sample, [_SATURATED_PERCENT, 100 - _SATURATED_PERCENT]).tolist()
    rows = values[:: max(len(values) // _NOISE_ROW_COUNT, 1)]
    steps = np.abs(np.diff(np.where(np.isfinite(rows), rows, np.nan)))
    noise = float(np.median(steps)) if (steps := steps[np.isfinite(steps)]).size else 0.0
    return low, max(high - low, _MIN_CONTRAST_TO_NOISE * noise) or float(np.ptp(sample)) or 1


def _convert_to_ascii(text: str) -> str:
    """Pillow's own font lacks accents. A line break would overlap the tile."""
    text = unicodedata.normalize("NFKD", " ".join(text.replace("µ", "u").split()))
    return (
        "".join(c for c in text if not unicodedata.combining(c)).encode("ascii", "replace").decode()
    )


def _resize_labels(labels: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    for axis, (old, new) in enumerate(zip(labels.shape, shape, strict=True)):
        if old != new:
            labels = labels.take((2 * np.arange(new) + 1) * old // (2 * new), axis)
    return labels


def _find_outlines(labels: NDArray[Any]) -> NDArray[np.bool_]:
    """Return the pixels of objects that have a neighbor with another label."""
    is_outline = np.zeros(labels.shape, bool)
    for values, flags in ((labels, is_outline), (labels.T, is_outline.T)):
        differs = values[1:] != values[:-1]
        flags[1:] |= differs
        flags[:-1] |= differs
    return np.asarray(is_outline & (labels > 0))
