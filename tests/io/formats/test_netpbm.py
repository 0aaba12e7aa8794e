from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from napari_sna import io


@pytest.mark.parametrize("max_value", [3, 255, 1000, 65535])
@pytest.mark.parametrize("kind", [2, 3, 5, 6])
@pytest.mark.parametrize("lazy", [False, True])
def test_stored_values_are_read(kind, max_value, lazy):
    shape, dtype = (4, 5, 3) if kind in (3, 6) else (4, 5), np.min_scalar_type(max_value)
    values = np.random.default_rng(0).integers(max_value + 1, size=shape).astype(dtype)
    values.flat[0] = min(ord("\n"), max_value)  # Only one whitespace character ends the header.
    binary = values.astype(dtype.newbyteorder(">")).tobytes()
    body = binary if kind > 3 else " ".join(map(str, values.flat)).encode()
    Path("a.pnm").write_bytes(f"P{kind}\n# 7 comment\n5 4\n{max_value}\n".encode() + body)
    assert_array_equal(np.asarray(io.read_image("a.pnm", lazy=lazy).data), values, strict=True)


@pytest.mark.parametrize(
    "content", [b"P5 2 2 255\n123", b"P2 2 2 255\n1 2   3", b"P5 2 2", b"P5 2 2 0\n1234"]
)
def test_incomplete_file_is_rejected(content):
    Path("a.pgm").write_bytes(content)
    with pytest.raises(ValueError, match="truncated"):
        io.read_image("a.pgm")
