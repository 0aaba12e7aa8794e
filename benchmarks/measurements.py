"""Measured values with optional targets, and their formatting as Markdown tables."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Measurement:
    """A value, its format string, and an optional target: a `minimum` or a `maximum`."""

    value: float
    template: str = "{:,.0f}"
    minimum: float | None = None
    maximum: float | None = None

    def __str__(self) -> str:
        return "–" if math.isnan(self.value) else self.template.format(self.value).replace("-", "−")

    @property
    def is_on_target(self) -> bool | None:
        """None if there is no target. NaN misses every target."""
        if self.minimum is not None:
            return bool(self.value >= self.minimum)
        return None if self.maximum is None else bool(self.value <= self.maximum)

    @property
    def target(self) -> str:
        """The target without trailing zeros, such as "≥ 2×", or an empty string."""
        sign, bound = ("≤", self.maximum) if self.minimum is None else ("≥", self.minimum)
        text = "" if bound is None else f"{sign} {Measurement(bound, self.template)}"
        return re.sub(r"\.0+\b|(\.\d*[1-9])0+\b", r"\1", text)


# Maps each column's heading to a cell. Consecutive rows with the same headings form one table.
type Row = dict[str, str | Measurement]
type Rows = Iterator[Row]

# A column whose heading ends with this counts targets, and is omitted when they are.
TARGET_COUNT_SUFFIX = "on target"


def make_duration(seconds: float, maximum: float | None = None) -> Measurement:
    if seconds >= 1:
        return Measurement(seconds, "{:.1f} s", maximum=maximum)
    digits = 2 if seconds < 0.001 else int(seconds < 0.01)
    return Measurement(1e3 * seconds, f"{{:.{digits}f}} ms", maximum=maximum and 1e3 * maximum)


def make_ratio(
    value: float, minimum: float | None = None, maximum: float | None = None
) -> Measurement:
    """Return a ratio with more digits near its target, so that rounding cannot hide a miss."""
    target = minimum or maximum or math.inf
    digits = 2 if min(value, abs(value - target)) < 0.1 or target % 1 > 0 else int(value < 10)
    return Measurement(value, f"{{:,.{digits}f}}×", minimum, maximum)


def check_targets(row: Row) -> list[bool]:
    """Return whether each target in `row` is met."""
    outcomes = (cell.is_on_target for cell in row.values() if isinstance(cell, Measurement))
    return [outcome for outcome in outcomes if outcome is not None]


def format_cell(cell: str | Measurement, *, append_target: bool = True) -> str:
    """Return the text of `cell`, in bold if it misses its target."""
    if isinstance(cell, str) or cell.is_on_target is None:
        return str(cell)
    text = str(cell) if cell.is_on_target else f"**{cell}**"
    return f"{text} ({cell.target})" if append_target else text


def format_tables(rows: Iterable[Row], *, show_targets: bool) -> str:
    """Return `rows` as Markdown tables.

    With `show_targets`, misses are bold, and each target follows its value in parentheses, or its
    heading if the whole column has the same target.
    """
    tables = []
    for headings, group in itertools.groupby(rows, key=tuple):
        table = list(group)
        columns = [
            _format_column(heading, [row[heading] for row in table], show_targets)
            for heading in headings
            if show_targets or not heading.endswith(TARGET_COUNT_SUFFIX)
        ]
        tables.append("\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True)))
    return "\n\n".join(tables)


def _format_column(heading: str, cells: list[str | Measurement], show_targets: bool) -> list[str]:
    measurements = [cell for cell in cells if isinstance(cell, Measurement)]
    alignment = "--:" if measurements else "---"
    if not show_targets:
        return [heading, alignment, *map(str, cells)]
    bounds = {(cell.minimum, cell.maximum) for cell in measurements}
    common_target = len(bounds) == 1 and measurements[0].target
    texts = (format_cell(cell, append_target=not common_target) for cell in cells)
    return [f"{heading} ({common_target})" if common_target else heading, alignment, *texts]
