"""Small fluorescence fields with a known number of nuclei, as files."""

import csv
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage

DIAMETER = 16
CHANNELS = ("GFP", "DAPI")
_CENTERS = [(20, 20), (20, 60), (60, 20), (60, 60), (40, 92)]


def make_field(count, zoom=1):
    """Return (channel, y, x) values: cells of brightness 300, 400, ..., and their nuclei."""
    rows, columns = np.indices((80 * zoom, 112 * zoom)) / zoom
    field = np.zeros((2, *rows.shape))
    for index, (row, column) in enumerate(_CENTERS[:count]):
        distances = np.hypot(rows - row, columns - column)
        field[0, distances < 15] = 300 + 100 * index
        field[1, distances < DIAMETER / 2] = 1000
    noise = np.random.default_rng(count).normal(100, 5, field.shape)
    return (ndimage.gaussian_filter(field, (0, zoom, zoom)) + noise).astype(np.uint16)


def write_field(path, values, axes="CYX", channels=CHANNELS, pixel_size=0.5, name=None):
    """Write an OME-TIFF, or add a scene if `path` is a `TiffWriter`."""
    metadata = {"axes": axes, "Channel": {"Name": list(channels)}, "Name": name or ""}
    if pixel_size:
        metadata |= {"PhysicalSizeX": pixel_size, "PhysicalSizeY": pixel_size}
    if isinstance(path, tifffile.TiffWriter):
        path.write(values, photometric="minisblack", metadata=metadata)
        return
    Path(path).parent.mkdir(exist_ok=True)
    tifffile.imwrite(path, values, ome=True, photometric="minisblack", metadata=metadata)


def read_rows(path, *names):
    """Return the cells of the columns `names` in each row of a CSV file."""
    with Path(path).open(encoding="utf-8", newline="") as file:
        return [tuple(row[name] for name in names) for row in csv.DictReader(file)]
