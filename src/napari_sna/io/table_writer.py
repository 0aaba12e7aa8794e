"""Writing tables as CSV."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_sna._utils.files import PathLike, open_atomic

# A spreadsheet evaluates a cell that starts with one of these as a formula.
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r", "\n")


def write_table(path: PathLike, table: Mapping[str, ArrayLike], *, overwrite: bool = False) -> None:
    """Atomically write columns, such as those of `Hierarchy.table`, as CSV.

    Text that a spreadsheet would evaluate as a formula is escaped with a leading apostrophe.
    """
    columns = {name: _list_cells(column) for name, column in table.items()}
    lengths = {name: len(column) for name, column in columns.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"the columns of table differ in length: {lengths}")
    with _open_writer(path, overwrite) as writer:
        writer.writerow(map(_escape_formula, columns))
        writer.writerows(zip(*columns.values(), strict=True))


def concatenate_tables(
    path: PathLike,
    parts: Sequence[tuple[Mapping[str, object], Path]],
    *,
    columns: Sequence[str] = (),
    overwrite: bool = False,
) -> None:
    """Join files of `write_table` one row at a time, and write them atomically.

    Each part is a mapping of constant leading columns, and a file. The result has `columns` and
    those of all parts, which are empty where a part lacks them. A file's own column takes
    precedence over a constant.
    """
    names = dict.fromkeys([*columns, *(name for constants, _ in parts for name in constants)])
    for _, part_path in parts:
        with part_path.open(encoding="utf-8", newline="") as file:
            names |= dict.fromkeys(next(csv.reader(file)))
    with _open_writer(path, overwrite) as writer:
        writer.writerow(names)
        for constants, part_path in parts:
            with part_path.open(encoding="utf-8", newline="") as file:
                rows, cells = csv.reader(file), ["", *map(_escape_formula, constants.values())]
                indices = {name: index for index, name in enumerate([*constants, *next(rows)], 1)}
                select_cells = itemgetter(*(indices.get(name, 0) for name in names))
                writer.writerows(select_cells(cells + row) for row in rows)


@contextmanager
def _open_writer(path: PathLike, overwrite: bool) -> Iterator[Any]:
    with open_atomic(path, overwrite=overwrite) as file:
        # A file name that is not valid UTF-8 has surrogates.
        text_file = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
        yield csv.writer(text_file)
        text_file.detach()


def _list_cells(column: ArrayLike) -> list[object]:
    if isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
        return list(column.tolist())
    return [_escape_formula(cell) for cell in np.asarray(column, dtype=object)]


def _escape_formula(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_PREFIXES)
    return f"'{cell}" if is_formula else cell
