"""Parsers of option values, for the `type` argument of argparse."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

type Parser = Callable[[str], object]


def report_expected(expected: str) -> Callable[[Parser], Parser]:
    """Make a parser report the `expected` syntax. By default, argparse prints its function name."""

    def decorate(parse: Parser) -> Parser:
        def parse_or_report(text: str) -> object:
            try:
                return parse(text)
            except ValueError:
                raise argparse.ArgumentTypeError(f"expected {expected}, got {text!r}") from None

        return parse_or_report

    return decorate


@report_expected("an integer or 'none'")
def parse_axis(text: str) -> int | None:
    return None if text.lower() == "none" else int(text)


def parse_length(text: str) -> float | str:
    """Return a number of pixels, or else the text, whose unit the pipeline converts."""
    try:
        return float(text)
    except ValueError:
        return text


def parse_size(text: str) -> int | str:
    """Like `parse_length`, for a pixel count, an area or a volume."""
    return int(text) if re.fullmatch(r"-?\d+", text) else text


@report_expected("comma-separated numbers or 'auto'")
def parse_numbers(text: str) -> float | list[float] | str:
    if text == "auto":
        return text
    return _parse_floats(text) if "," in text else float(text)


@report_expected("rows of equal length, such as '1,2;3,4'")
def parse_rows(text: str) -> list[list[float]]:
    rows = [_parse_floats(row) for row in text.split(";") if row.strip()]
    if len({len(row) for row in rows}) != 1:
        raise ValueError(text)
    return rows


@report_expected("integer coordinates, such as '1,2;3,4'")
def parse_pixels(text: str) -> list[list[int]]:
    return [[int(index) for index in pixel.split(",")] for pixel in text.split(";")]


@report_expected("'ROW,COLUMN,HEIGHT;...' or a file")
def parse_points_or_path(text: str) -> list[list[float]] | Path:
    if not re.fullmatch(r"[-+\d.,; ]*,[-+\d.,; ]*", text):
        return Path(text)
    points = [_parse_floats(point) for point in text.split(";")]
    if any(len(point) != 3 for point in points):
        raise ValueError(text)
    return points


def parse_band(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def parse_number_or_path(text: str) -> float | Path:
    try:
        return float(text)
    except ValueError:
        return Path(text)


def parse_color_or_path(text: str) -> list[float] | Path:
    try:
        return _parse_floats(text)
    except ValueError:
        return Path(text)


def _parse_floats(text: str) -> list[float]:
    return [float(number) for number in text.split(",")]
