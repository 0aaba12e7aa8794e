import dask.array
import numpy as np
import pytest
from napari.layers import Image, Labels

from napari_sna.layers import Source


@pytest.mark.parametrize(
    ("shape", "layer_keywords", "channel_axis", "frame_axis"),
    [
        ((3, 40), {}, None, None),
        ((20, 32, 32), {}, None, None),
        ((8, 9, 3), {"rgb": True}, 2, None),
        ((6, 8, 9, 4), {"rgb": True}, 3, None),
        ((3, 8, 9), {"axis_labels": "cyx"}, 0, None),
        ((3, 8, 9), {"axis_labels": "zyx"}, None, None),
        ((3, 8, 9), {"axis_labels": ("Time", "y", "x")}, None, 0),
        ((6, 7, 8, 9), {}, None, 0),
        ((6, 1, 7, 8, 9), {}, 1, 0),
        ((2, 3, 4, 8, 9), {"axis_labels": "tczyx"}, 1, 0),
    ],
)
def test_source_infers_axes(shape, layer_keywords, channel_axis, frame_axis):
    layer_keywords = {
        key: tuple(v) if isinstance(v, str) else v for key, v in layer_keywords.items()
    }
    source = Source(Image(np.zeros(shape), **layer_keywords))
    assert (source.channel_axis, source.frame_axis) == (channel_axis, frame_axis)


@pytest.mark.parametrize(
    ("shape", "arguments", "message"),
    [
        ((3, 8, 9), {}, "axis 0 may be a channel axis"),
        ((6, 2, 8, 9), {}, "axis 1 may be a channel axis"),
        (
            (8, 9),
            {"channel_axis": 2},
            r"channel_axis 2 is out of range for a layer of shape \(8, 9\)",
        ),
        ((6, 8, 9), {"channel_axis": 0, "frame_axis": 0}, "must differ, got 0 for both"),
        ((6, 8, 9), {"frames": (0, 2)}, "no frame axis"),
        ((6, 8, 9), {"frame_axis": 0, "frames": (4, 7)}, "has 6 frames"),
        ((8, 9), {"resolution": 1}, r"resolution must be in the range \[0, 0\], got 1"),
    ],
)
def test_source_rejects_invalid_selection(shape, arguments, message):
    with pytest.raises(ValueError, match=message):
        Source(Image(np.zeros(shape)), **arguments)


def test_read_loads_requested_resolution_of_lazy_pyramid():
    full = np.arange(48.0).reshape(6, 8)
    layer = Image([dask.array.from_array(full), dask.array.from_array(full[::2, ::2])])
    np.testing.assert_array_equal(Source(layer).read(), full)
    np.testing.assert_array_equal(Source(layer, resolution=1).read(), full[::2, ::2])


def test_spacing_accounts_for_scale_affine_and_units():
    volume = np.zeros((6, 8, 9))
    assert Source(Image(volume, scale=(4, -2, 2), rotate=30)).spacing == (4, 2, 2)
    assert Source(Image(volume, affine=np.diag([3, 1, 1, 1]))).spacing == (3, 1, 1)
    assert Source(Image(volume, scale=(2, 50, 50), units=("um", "nm", "nm"))).spacing == (
        2000,
        50,
        50,
    )
    assert Source(Image(volume, scale=(9, 2, 3)), frame_axis=0).spacing == (2, 3)


def test_read_aligned_broadcasts_frames_and_reduces_channels():
    source = Source(Image(np.zeros((6, 2, 8, 9))), channel_axis=1, frame_axis=0, frames=(1, 4))
    painted = np.zeros((6, 2, 8, 9), int)
    painted[2, 1, 3, 4] = 7
    assert np.argwhere(source.read_aligned(Labels(painted))).tolist() == [[1, 3, 4]]
    broadcast = source.read_aligned(Labels(painted[2, 1]))
    assert np.argwhere(broadcast).tolist() == [[0, 3, 4], [1, 3, 4], [2, 3, 4]]
    with pytest.raises(ValueError, match=r"'m' has shape \(8, 8\), but .* \(6, 8, 9\)"):
        source.read_aligned(Labels(np.zeros((8, 8), int), name="m"))


def test_read_aligned_downsamples_full_resolution_mask():
    source = Source(Image([np.zeros((8, 12)), np.zeros((4, 6))]), resolution=1)
    coarse = np.random.default_rng(0).integers(0, 9, (4, 6))
    mask = Labels(np.kron(coarse, np.ones((2, 2), int)))
    np.testing.assert_array_equal(source.read_aligned(mask), coarse)
