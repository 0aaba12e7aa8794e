"""Reading small text files in the encodings that editors and spreadsheets use."""

import codecs
import math
import os
from pathlib import Path
from xml.etree import ElementTree

MAX_TEXT_BYTES = 2**24


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """Read text in which only ASCII is significant. Normalize line endings and minus signs."""
    if (size := path.stat().st_size) > max_bytes:
        raise ValueError(f"{path.name} has {size:,} bytes, but the limit is {max_bytes >> 20} MiB")
    content = path.read_bytes()
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_utf16 else "utf-8-sig", "replace")
    return "\n".join(text.replace("−", "-").splitlines())


def read_xml(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> ElementTree.Element:
    """Parse an XML file, and return its root. Tags lose their namespace."""
    try:
        root = ElementTree.fromstring(read_text(path, max_bytes).strip())
    except ElementTree.ParseError as error:
        raise ValueError(f"{path.name} is not valid XML: {error}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def parse_number(text: str, name: str, path: Path) -> float:
    """Parse the value of the field `name` in the header `path`. GDAL would read "0,5" as 0."""
    try:
        return float(text)
    except ValueError:
        raise ValueError(
            f"{name} in {path.name} must be a number without decimal commas or digit grouping, "
            f"such as 1250.5, got {text.strip()!r}"
        ) from None


def parse_transform(texts: list[str], name: str, path: Path) -> list[float]:
    """Parse the six coefficients of an affine transform."""
    if len(texts) != 6:
        raise ValueError(f"{name} in {path.name} must have 6 numbers, got {len(texts)} values")
    numbers = [parse_number(text, name, path) for text in texts]
    if not all(map(math.isfinite, numbers)):
        raise ValueError(f"{name} in {path.name} must be finite, got {numbers}")
    return numbers


def to_utf8_name(name: str) -> str:
    """Return a file name as `read_text` decodes it, with U+FFFD for invalid UTF-8."""
    return os.fsencode(name).decode("utf-8", "replace")


def find_referenced_file(header: Path, reference: str) -> Path | None:
    """Return the file that a path in the text of `header` refers to, or None if there is none."""
    path = header.parent / reference.strip()
    if path.is_file():
        return path
    siblings = path.parent.iterdir() if "\ufffd" in path.name and path.parent.is_dir() else ()
    return next((file for file in siblings if to_utf8_name(file.name) == path.name), None)
