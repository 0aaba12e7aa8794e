"""The manual's plots, each drawn from the rows of one suite."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from measurements import Row

MARKER_STYLES = ("ko", "C1s", "C0D", "C2^", "C3v", "C4<")


def plot_dots(rows: dict[str, Row], columns: list[str], minimum: float = 0) -> tuple[Figure, Axes]:
    """Draw a logarithmic dot plot, with a line per row and a marker per column."""
    figure = Figure(figsize=(8, 1.3 + 0.22 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for column, style in zip(columns, MARKER_STYLES, strict=False):
        values = [max(row[column].value, minimum) if row[column] else None for row in rows.values()]
        axes.plot(values, list(rows), style, label=column, alpha=0.8)
    axes.set(xscale="log", ylim=(len(rows) - 0.4, -0.6))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.25)
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    return figure, axes


def plot_speedups(rows: list[Row]) -> Figure:
    cases = {f"{row['Call']} / {row['Peer']}".replace("`", ""): row for row in rows if row["Peer"]}
    figure, axes = plot_dots(cases, [column for column in rows[0] if column.startswith("Speedup")])
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xlabel("Speedup over the peer")
    return figure


def plot_cycle_errors(rows: list[Row]) -> Figure:
    scenes = {row["Scene"]: row for row in rows if "Scene" in row}
    excluded = ("Scene", "Best peer", "Seeds on target")
    columns = [column for column in rows[0] if column not in excluded]
    figure, axes = plot_dots(scenes, columns, minimum=0.01)
    axes.set_xlabel("Percent of pixels on a wrong cycle, shown as at least 0.01")
    return figure


PLOTTERS = {"api-speed": plot_speedups, "unwrap": plot_cycle_errors}
