"""Units of length and time. `Metadata` holds them as the symbols of OME-XML."""

# Maps a symbol to its name in OME-Zarr, and to its size in micrometers or seconds.
_LENGTH_UNITS = {
    **{"pm": ("picometer", 1e-6), "Å": ("angstrom", 1e-4), "nm": ("nanometer", 1e-3)},
    **{"µm": ("micrometer", 1.0), "mm": ("millimeter", 1e3), "cm": ("centimeter", 1e4)},
    **{"dm": ("decimeter", 1e5), "m": ("meter", 1e6), "km": ("kilometer", 1e9)},
    **{"in": ("inch", 25400.0), "ft": ("foot", 304800.0)},
}
_TIME_UNITS = {
    **{"ps": ("picosecond", 1e-12), "ns": ("nanosecond", 1e-9), "µs": ("microsecond", 1e-6)},
    **{"ms": ("millisecond", 1e-3), "s": ("second", 1.0), "min": ("minute", 60.0)},
    **{"h": ("hour", 3600.0), "d": ("day", 86400.0)},
}
_UNITS = _LENGTH_UNITS | _TIME_UNITS
_SYMBOLS_BY_NAME = {
    **{name: symbol for symbol, (name, _) in _UNITS.items()},
    **{"um": "µm", "micron": "µm", "inche": "in", "feet": "ft"},
    **{"us": "µs", "usec": "µs", "µsec": "µs", "msec": "ms", "sec": "s", "min": "min", "hr": "h"},
}
_PLACEHOLDERS = ("", "pixel", "px", "frame", "reference frame", "dimensionless", "unknown")


def normalize_unit(unit: str | None) -> str | None:
    """Return the symbol of a unit's name, or None for a placeholder such as "pixel".

    An unknown unit is returned unchanged.
    """
    # ImageJ escapes non-ASCII characters. The Greek mu and the angstrom sign have two code points.
    unit = (unit or "").strip().replace("\\u00B5", "µ").replace("\\u00C5", "Å")
    unit = unit.replace("\N{GREEK SMALL LETTER MU}", "µ").replace("\N{ANGSTROM SIGN}", "Å")
    if unit in _UNITS:
        return unit
    name = unit.lower().replace("metre", "meter")
    if name.removesuffix("s") in _PLACEHOLDERS:
        return None
    return _SYMBOLS_BY_NAME.get(name) or _SYMBOLS_BY_NAME.get(name.removesuffix("s"), unit)


def get_unit_name(symbol: str | None) -> str | None:
    """Return the name of a unit in OME-Zarr and pint, or None if the unit is unknown."""
    return _UNITS[symbol][0] if symbol in _UNITS else None


def get_micrometers(symbol: str | None) -> float | None:
    """Return the size of a unit of length in micrometers, or None for any other unit."""
    return _LENGTH_UNITS[symbol][1] if symbol in _LENGTH_UNITS else None


def get_seconds(symbol: str | None) -> float | None:
    """Return the size of a unit of time in seconds, or None for any other unit."""
    return _TIME_UNITS[symbol][1] if symbol in _TIME_UNITS else None
