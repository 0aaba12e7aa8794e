"""The features table of a Labels layer."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from napari.layers import Labels
from numpy.typing import ArrayLike

from napari_sna.measurements.regions import Table

# napari indexes a layer's features on the GUI thread, which takes about 0.1 s for this many rows.
MAX_MEASURED_REGIONS = 250_000
_MEASURED_COLUMNS = re.compile(r"(index|frame|num_pixels|area|centroid|bbox|intensity_mean)(-\d+)?")
# Above this many, empty rows would cost more memory and GUI time than the measurements do.
_MAX_EMPTY_ROWS = 2**20
_EMPTY_INTEGERS = {"frame": -1}  # Other integer columns are 0 in an empty row.


def to_features(table: Mapping[str, ArrayLike]) -> Table:
    """Return `table` with label n in row n, as napari's table widget requires.

    The rows of unused labels, such as 0, have no pixels and NaN for real values. The rows stay
    as they are if a label repeats, or if the labels are too sparse. napari's status bar then still
    finds them by the ``index`` column.
    """
    columns = {name: np.asarray(column) for name, column in table.items()}
    labels = columns["index"]
    row_count = int(labels.max(initial=0)) + 1
    if row_count - len(labels) > _MAX_EMPTY_ROWS or np.bincount(labels, minlength=1).max() > 1:
        return columns
    features: Table = {}
    for name, column in columns.items():
        empty = {"f": np.nan, "U": ""}.get(column.dtype.kind, _EMPTY_INTEGERS.get(name, 0))
        features[name] = np.full(row_count, empty, column.dtype)
        features[name][labels] = column
    return features | {"index": np.arange(row_count)}


def get_annotations(features: Any, *, include_measured: bool = False) -> Table:
    """Return the columns that a user has added to the features of a regions layer."""
    names = [x for x in features if include_measured or not _MEASURED_COLUMNS.fullmatch(str(x))]
    # pandas has several missing values, and only None is valid JSON.
    return {str(name): features[name].to_numpy(object, na_value=None) for name in names}


def set_features(layer: Labels, features: Any, annotations: Mapping[str, Any]) -> None:
    """Set the DataFrame `features`, with the columns `annotations` padded to its length."""
    import pandas  # Slow to import, but napari has imported it for any layer with features.

    names = [name for name in annotations if name not in features]
    columns = {name: pandas.Series(list(annotations[name])) for name in names}
    layer.features = features.assign(**columns) if columns else features
