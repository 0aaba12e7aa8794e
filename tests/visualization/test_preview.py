import numpy as np
import PIL.Image
from numpy.testing import assert_array_equal
from support.partitions import make_quadrant_image, make_quadrant_labels

from napari_sna.visualization.preview import render_preview, save_preview

YELLOW = (255, 235, 0)


def test_preview_overlays_boundaries_on_unscaled_rgb(tmp_path):
    save_preview(tmp_path / "p.png", make_quadrant_image(), make_quadrant_labels())
    expected = make_quadrant_image()
    expected[12], expected[:, 25] = YELLOW, YELLOW
    assert_array_equal(PIL.Image.open(tmp_path / "p.png"), expected)


def test_preview_stretches_middle_slice_of_volume():
    volume = np.full((5, 2, 6), np.nan)
    volume[2, :, :4] = [1000, 1000, 1002, 1002]
    assert_array_equal(
        render_preview(volume, np.ones(volume.shape, int))[0].T, [[0, 0, 255, 255, 0, 0]] * 3
    )


def test_preview_stretches_each_channel_separately():
    channels = np.stack(
        [60_000 * (make_quadrant_labels() == 1), 9 * (make_quadrant_labels() == 2)]
    ).astype(np.uint16)
    preview = render_preview(channels, np.ones_like(make_quadrant_labels()), channel_axis=0)
    assert_array_equal(preview[0, [0, -1]], [(255, 0, 0), (0, 255, 0)])


def test_preview_subsamples_large_image():
    assert render_preview(np.zeros((30, 5000)), np.zeros((30, 5000), int)).shape == (10, 1667, 3)
