"""Parsing of numbers that users type in the command and the widgets."""

import math
import re

_FRACTION_OF_PI = re.compile(r"(-?)([\d.]*)\*?(?:pi|π)(?:/([1-9]\d*))?")


def parse_scale(text: str) -> float:
    """Parse a phase scale: a number, or a fraction of pi such as ``2pi/256``."""
    if match := _FRACTION_OF_PI.fullmatch(text.lower().replace(" ", "")):
        sign, factor, divisor = match.groups()
        return float(sign + (factor or "1")) * math.pi / int(divisor or 1)
    return float(text)
