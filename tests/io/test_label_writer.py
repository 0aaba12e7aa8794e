import numpy as np
import pytest
from numpy.testing import assert_array_equal

from napari_sna.io import read_image, write_labels


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("a.png", (30, 40)),
        ("a.TIF", (30, 40)),
        ("a.tif", (300, 300)),
        ("a.tif", (3, 5, 3)),
        ("a.npy", (300, 300)),
    ],
)
def test_labels_round_trip(name, shape, tmp_path):
    labels = np.arange(np.prod(shape), dtype=np.uint32).reshape(shape)
    write_labels(tmp_path / name, labels)
    assert_array_equal(read_image(tmp_path / name).data, labels)


def test_tiff_records_frames_and_spacing(tmp_path):
    labels = np.ones((2, 3, 4, 5), int)
    write_labels(tmp_path / "a.tif", labels, frames=True, spacing=(2, 0.5, 0.25), unit="µm")
    file = read_image(tmp_path / "a.tif")
    assert (file.frame_axis, file.channel_axis, file.spacing) == (0, None, (2, 0.5, 0.25))


@pytest.mark.parametrize(
    ("name", "labels", "message"),
    [
        ("a.png", [[65536]], "up to 65,535"),
        ("a.png", [[[1]]], "2-D"),
        ("a.jpg", [[1]], "labels are written as"),
        (".tif", [[1]], "name before its suffix"),
        ("a.tif", [[-1]], "non-negative"),
        ("a.tif", [[0.5]], "integers"),
    ],
)
def test_write_labels_rejects_unsupported_input(name, labels, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        write_labels(tmp_path / name, labels)
    assert list(tmp_path.iterdir()) == []
