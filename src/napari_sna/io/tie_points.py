"""Parsing tables of known heights at pixel or map coordinates."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_sna._utils.files import PathLike
from napari_sna.io.grids import map_to_pixels
from napari_sna.io.raster import Raster
from napari_sna.io.text import read_text

_HEIGHT_NAMES = "height|elevation|elev|altitude|alt|z|h"
_COLUMN_NAMES = {  # By coordinate system.
    "pixel": ("row|line|axis-0", "column|col|sample|axis-1", _HEIGHT_NAMES),
    "map": ("x|easting", "y|northing", _HEIGHT_NAMES),
    "degrees": ("lon|long|longitude", "lat|latitude", _HEIGHT_NAMES),
}
_UNITS = "m|metres|meters|px|pixels|deg|degrees|°"
_UNIT_SUFFIX = rf"( ?[(\[]({_UNITS})[)\]]|[ _](m|deg))?"
_UNIT_CELL = re.compile(rf"[(\[]?({_UNITS})[)\]]?", re.IGNORECASE)
_DELIMITERS = ";\t, "
_COMMENT_MARK = re.compile(r"\s*(#+|%+|//|sep=.$) *")  # Excel writes "sep=;".
_MAX_HEADER_SEARCH_LINES = 1000
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_AMBIGUOUS_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # Such as 1,250.
# Such as 1 250 and 1,250.5. A no-break space in a legacy code page is decoded as U+FFFD.
_GROUPED_NUMBER = re.compile(
    r"[-+]?\d{1,3}(((?P<space>[\s'\ufffd])\d{3})+([.,]\d+)?"
    r"|((?P<mark>[.,])\d{3})+(?!(?P=mark))[.,]\d+)"
)

_Lines = Sequence[tuple[int, str]]  # (line number, text)
_Row = tuple[int, list[str]]  # (line number, cells)
_Table = tuple[str, list[_Row], str]  # (coordinate system, rows, delimiter)


def read_tie_points(path: PathLike, *, like: Raster | None = None) -> NDArray[np.float64]:
    """Read a table of tie points, and return rows of (row, column, height) for `height`.

    The header names the columns ``row, column, height``. If `like` is georeferenced, it may also
    name ``x, y, height`` or ``lon, lat, height``. It may be a comment, as `numpy.savetxt` writes
    it. A table without a header must have exactly the three columns row, column and height.
    """
    try:
        lines = list(enumerate(read_text(Path(path)).split("\n"), 1))
        system, rows, delimiter = _parse_table(lines)
        points = _parse_numbers(rows, delimiter)
        if system != "pixel":
            points[:, :2] = map_to_pixels(points[:, :2], like, in_degrees=system == "degrees")
        return points
    except (ValueError, csv.Error) as error:
        raise ValueError(f"cannot read {path}: {error}") from error


def _iter_rows(lines: _Lines, delimiter: str) -> Iterator[_Row]:
    texts = (line.strip().replace("\t", " ") if delimiter == " " else line for _, line in lines)
    reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        yield lines[reader.line_num - 1][0], [cell.strip() for cell in cells]


def _split_line(line: str, delimiter: str) -> list[str]:
    return next(_iter_rows([(0, line)], delimiter))[1]


def _parse_table(all_lines: _Lines) -> _Table:
    """Return the coordinate system, the three relevant cells of each row, and the delimiter."""
    lines = [(number, line) for number, line in all_lines if not _COMMENT_MARK.match(line)]
    for header_index, (_, line) in enumerate(lines[:_MAX_HEADER_SEARCH_LINES]):
        for delimiter in _DELIMITERS:
            header = _split_line(line, delimiter)
            if match := _match_header(header):
                return _select_columns(lines[header_index + 1 :], delimiter, header, *match)
    if table := _parse_with_comment_header(all_lines, lines):
        return table
    first_line = next((line for _, line in lines if line.strip(_DELIMITERS)), "")
    for delimiter in _DELIMITERS:
        cells = [cell for cell in _split_line(first_line, delimiter) if cell]
        if len(cells) == _count_numbers(cells) == 3:
            return "pixel", _parse_rows(lines, delimiter, list(_COLUMN_NAMES["pixel"])), delimiter
    raise ValueError(
        "the table needs a header with row and column, x and y, or lon and lat, and height "
        "(in meters); or no header, and only row, column and height on each line"
    )


def _parse_with_comment_header(all_lines: _Lines, lines: _Lines) -> _Table | None:
    """Parse `lines` with the last header among the comments before the first point, if any."""
    point_lines = (
        (index, delimiter)
        for index, (_, line) in enumerate(lines[:_MAX_HEADER_SEARCH_LINES])
        for delimiter in _DELIMITERS
        if _count_numbers(_split_line(line, delimiter)) >= 3
    )
    if (first_point := next(point_lines, None)) is None:
        return None
    index, delimiter = first_point
    line_number, line = lines[index]
    cell_count = len(_split_line(line.rstrip(_DELIMITERS), delimiter))
    comments = [x for x in all_lines if x[0] < line_number and _COMMENT_MARK.match(x[1])]
    for comment_number, text in reversed(comments[-_MAX_HEADER_SEARCH_LINES:]):
        comment = _COMMENT_MARK.sub("", text, count=1)
        for header in _split_comment(comment):
            # An empty first name is the column "#", or the separator after the comment mark.
            names = header[1:] if not header[0] and cell_count < len(header) else header
            if match := _match_header(names):
                rows = [x for x in lines if x[0] > comment_number]
                return _select_columns(rows, delimiter, names, *match)
        _check_default_columns(comment)
    return None


def _count_numbers(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(_remove_digit_grouping(cell))) for cell in cells)


def _select_columns(
    lines: _Lines, delimiter: str, header: list[str], system: str, columns: list[int]
) -> _Table:
    rows = _parse_rows(lines, delimiter, header)
    rows = [(number, [cells[i] for i in columns]) for number, cells in rows]
    if len(rows) > 1 and all(map(_UNIT_CELL.fullmatch, rows[0][1])):
        rows = rows[1:]  # A second header row, with the units.
    return system, rows, delimiter


def _split_comment(comment: str) -> Iterator[list[str]]:
    """Yield the possible headers in a comment. Its delimiter may differ from that of the rows."""
    # Remove a label such as "Columns:", and keep a unit in the cell of its name.
    comment = re.sub(r" +(?=[(\[])", "", comment.rpartition(":")[2])
    for delimiter in _DELIMITERS:
        yield _split_line(comment, delimiter) or [""]


def _check_default_columns(comment: str) -> None:
    """Raise if a comment that is not a valid header contradicts row, column, height in meters."""
    words = re.findall(r"[a-z]+", comment.lower())
    for system, patterns in _COLUMN_NAMES.items():
        first, second = (
            [i for i, w in enumerate(words) if re.fullmatch(p, w)] for p in patterns[:2]
        )
        is_default = system == "pixel" and first < second and not {"ft", "feet", "km"} & {*words}
        if first and second and not is_default:
            raise ValueError(
                f"the comment {comment!r} seems to name the columns, but is not a valid header, "
                "such as row,column,height or lon,lat,height (in meters)"
            )


def _match_header(header: list[str]) -> tuple[str, list[int]] | None:
    """Return the coordinate system and the indices of its columns, or None."""
    names = [cell.lower().lstrip("#% ") for cell in header]
    for system, patterns in _COLUMN_NAMES.items():
        matches = [
            [i for i, name in enumerate(names) if re.fullmatch(f"({pattern}){_UNIT_SUFFIX}", name)]
            for pattern in patterns
        ]
        if all(matches):
            if synonyms := [header[i] for indices in matches if len(indices) > 1 for i in indices]:
                raise ValueError(f"the columns {' and '.join(synonyms)} are synonyms: keep one")
            return system, [indices[0] for indices in matches]
    return None


def _parse_rows(lines: _Lines, delimiter: str, header: list[str]) -> list[_Row]:
    """Return the data rows, padded to the header's length. Skip repeated headers and totals."""
    rows = []
    for line_number, cells in _iter_rows(lines, delimiter):
        if any(cells[len(header) :]):
            raise ValueError(f"line {line_number} has more than {len(header)} values: {cells}")
        if any(cells) and cells != header and cells[0].lower() not in ("total", "sum"):
            rows.append((line_number, (cells + [""] * len(header))[: len(header)]))
    if not rows:
        raise ValueError("the table contains no points")
    return rows


def _remove_digit_grouping(cell: str) -> str:
    match = _GROUPED_NUMBER.fullmatch(cell)
    return cell.replace(match["space"] or match["mark"], "") if match else cell


def _parse_numbers(rows: list[_Row], delimiter: str) -> NDArray[np.float64]:
    """Parse cells with a decimal point or comma. Raise if it could be a thousands separator."""
    cells = [(number, _remove_digit_grouping(cell)) for number, row in rows for cell in row]
    unambiguous_text = "".join(cell for _, cell in cells if not _AMBIGUOUS_NUMBER.fullmatch(cell))
    decimal_marks = set(unambiguous_text) & set(".,") or ({"."} if delimiter != ";" else set())
    for line_number, cell in cells:
        if not (_NUMBER.fullmatch(cell) and math.isfinite(float(cell.replace(",", ".")))):
            raise ValueError(f"line {line_number} has {cell!r}, expected a number such as 1.5")
        if _AMBIGUOUS_NUMBER.fullmatch(cell) and decimal_marks != {cell[-4]}:
            raise ValueError(
                f"line {line_number} has {cell}, which may have a thousands separator or a "
                f"decimal mark: write it as {cell[:-4]}{cell[-3:]} or {cell}0"
            )
    return np.array([float(cell.replace(",", ".")) for _, cell in cells]).reshape(-1, 3)
