"""The text field for tie points."""

from collections.abc import Sequence

from napari_sna.plugin.controls.options import MatrixField


class TiePointField(MatrixField):
    """The row, column and height of each point, as in ``10 20 350; 90 40 412.5``."""

    def __init__(self) -> None:
        tooltip = (
            "Pixels of known height, each as row, column and meters, separated by semicolons. "
            "Without any, heights have an unknown constant offset."
        )
        super().__init__("tie_points", tooltip, placeholder="row column height; …")

    def parse_points(self) -> list[tuple[float, ...]]:
        points = [tuple(row) for row in self.parse_value() or ()]
        if points and len(points[0]) != 3:
            raise ValueError(f"A tie point must be a row, a column and a height, got {points[0]}")
        return points

    def set_points(self, points: Sequence[Sequence[float]]) -> None:
        self.value = "; ".join(" ".join(f"{number:.10g}" for number in point) for point in points)
