"""Image validation, tested through `segment`: dtypes, memory layouts, channels and masks."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data, measure, metrics
from support.partitions import (
    assert_canonical,
    is_same_partition,
    make_blob_image,
    make_quadrant_image,
    make_quadrant_labels,
)

import napari_sna as sna
from napari_sna.inputs.image import infer_probability_scale, validate_image


@pytest.mark.parametrize("is_gray", [False, True])
@pytest.mark.parametrize(
    "encode",
    [
        lambda image: image / 255,
        lambda image: (image / 255).astype(np.float32),
        lambda image: image.astype(np.float32),
        lambda image: image.astype(np.float16),
        lambda image: image.astype(np.uint16) * 16,
        lambda image: image.astype(np.uint16) * 257,
        lambda image: image.astype(np.int64) << 50,
        lambda image: image * 1e-140,
        lambda image: image * 1e140,
        lambda image: image.astype(np.float32) * np.float32(1e35),
    ],
)
def test_segment_is_invariant_to_encoding(encode, is_gray):
    photo = (data.camera() if is_gray else data.astronaut())[60:220, 150:310]
    expected, actual = sna.segment(photo).labels, sna.segment(encode(photo)).labels
    assert expected.max() > 5
    assert metrics.adapted_rand_error(expected, actual)[0] < 0.05


@pytest.mark.parametrize(
    ("dtype", "offset"), [(np.float64, 1e12), (np.int64, 2**62), (np.int64, -(2**62))]
)
def test_large_offset_preserves_contrast(dtype, offset):
    image = make_quadrant_image()
    shifted = image.astype(dtype) + dtype(offset)
    assert_array_equal(sna.segment(shifted).labels, make_quadrant_labels())
    unshifted, actual = (sna.segment(x, distance="sqeuclidean", beta=900) for x in (image, shifted))
    assert_allclose(actual.energies[actual.level], unshifted.energies[unshifted.level], rtol=1e-4)
    means = unshifted.table()["intensity_mean-1"] + offset
    assert_allclose(actual.table()["intensity_mean-1"], means, rtol=1e-15)


def make_memory_mapped(image, directory):
    np.save(directory / "image.npy", image)
    return np.load(directory / "image.npy", mmap_mode="r")


def make_misaligned(image, _):
    return np.frombuffer(b"\0" + image.tobytes(), image.dtype, offset=1).reshape(image.shape)


@pytest.mark.parametrize("dtype", [np.uint16, np.float32, np.float64])
@pytest.mark.parametrize(
    "convert",
    [
        lambda image, _: image.astype(image.dtype.newbyteorder(">")),
        lambda image, _: np.asfortranarray(image),
        lambda image, _: image.repeat(2, axis=1)[:, ::2],
        lambda image, _: image[::-1].copy()[::-1],
        lambda image, _: np.broadcast_to(image, image.shape),
        lambda image, _: da.from_array(image, chunks=17),
        lambda image, _: image.tolist(),
        make_memory_mapped,
        make_misaligned,
    ],
)
def test_segment_is_invariant_to_memory_layout(convert, dtype, tmp_path):
    image = (make_blob_image((30, 40), 3, seed=1) * 4000).astype(dtype)
    converted = convert(image.copy(), tmp_path)
    assert_array_equal(sna.segment(converted).labels, sna.segment(image).labels)
    assert_array_equal(converted, image)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_to_engine_does_not_copy_supported_dtypes(dtype):
    image = make_quadrant_image().astype(dtype)
    assert np.shares_memory(validate_image(image).to_engine(may_shift=True).values, image)


def test_multiscale_data_is_read_at_full_resolution():
    layers = pytest.importorskip("napari.layers")
    layer = layers.Image(
        [make_quadrant_image(), make_quadrant_image()[::2, ::2]], multiscale=True, rgb=True
    )
    assert_array_equal(sna.segment(layer.data).labels, make_quadrant_labels())


@pytest.mark.parametrize(("fourth_channel", "alpha"), [(255, True), (255, False), (0, False)])
def test_constant_fourth_channel_is_dropped(fourth_channel, alpha):
    rgb = (make_blob_image((30, 40), 3, seed=2) * 200).astype(np.uint8)
    rgba = np.dstack([rgb, np.full((30, 40), fourth_channel, np.uint8)])
    assert_array_equal(sna.segment(rgba, alpha=alpha).labels, sna.segment(rgb).labels)


@pytest.mark.parametrize("channels", [1, 3])
def test_transparent_pixels_are_masked(channels):
    image, opacity = make_quadrant_image()[..., :channels], np.full((40, 52), 128, np.uint8)
    opacity[5:20, 10:30] = 0
    actual = sna.segment(np.dstack([image, opacity]), alpha=True).labels
    assert_array_equal(actual, sna.segment(image, channel_axis=-1, mask=opacity > 0).labels)
    assert_array_equal(actual == 0, opacity == 0)


def test_varying_fourth_channel_is_kept():
    image = np.full((30, 30, 4), [100, 100, 100, 0], np.uint16)
    image[5:12, 5:12, 3] = 900
    assert_array_equal(sna.segment(image).labels, 1 + (image[..., 3] > 0))


def test_grayscale_volume_has_no_channel_axis():
    volume = np.zeros((20, 32, 32), bool)
    volume[5:12, 8:20, 8:20] = True
    assert_array_equal(sna.segment(volume).labels, 1 + volume)


@pytest.mark.parametrize("shape", [(3, 150, 226), (2, 9, 9), (4, 9, 9), (9, 9, 2)])
def test_ambiguous_shape_requires_channel_axis(shape):
    with pytest.raises(ValueError, match="pass channel_axis"):
        sna.segment(np.zeros(shape))
    assert sna.segment(np.zeros(shape), channel_axis=None).shape == shape


def test_channels_first_matches_channels_last():
    image = make_blob_image((30, 40), 3, seed=3)
    first, last = sna.segment(np.moveaxis(image, -1, 0), channel_axis=0), sna.segment(image)
    assert_array_equal(first.labels, last.labels)
    assert_array_equal(first.mean_image(), np.moveaxis(last.mean_image(), -1, 0))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("missing_value", [np.nan, np.inf, -np.inf, "masked", "no-data"])
def test_missing_values_are_equivalent_to_mask(missing_value, dtype):
    image = make_blob_image((30, 40), 3, seed=4).astype(dtype)
    valid = np.random.default_rng(0).random((30, 40)) > 0.1
    expected = sna.segment(image, mask=valid)
    incomplete = np.ma.array(image.copy()) if missing_value == "masked" else image.copy()
    incomplete[~valid, 1] = {"masked": np.ma.masked, "no-data": -3e38}.get(
        missing_value, missing_value
    )
    original = np.array(incomplete)
    actual = sna.segment(incomplete, mask=valid if missing_value == "no-data" else None)
    assert_array_equal(actual.labels, expected.labels)
    assert_array_equal(actual.labels > 0, valid)
    assert_array_equal(actual.energies, expected.energies)
    assert_array_equal(np.asarray(incomplete), original)


@pytest.mark.parametrize("value", [0, 7, -2.5])
@pytest.mark.parametrize("shape", [(20, 30), (20, 30, 3), (1, 1), (1, 50), (50, 1), (50,), (1,)])
def test_constant_image_has_one_region(shape, value):
    assert_array_equal(sna.segment(np.full(shape, value)).labels, np.ones(shape[:2]))


def test_image_without_valid_pixels_has_no_regions(tmp_path):
    sna.segment(np.full((5, 6), np.nan)).save(tmp_path / "empty.sna")
    h = sna.load(tmp_path / "empty.sna")
    for result in (h.labels, h.saliency(), h.mean_image()):
        assert_array_equal(result, np.zeros((5, 6)))
    assert {len(column) for column in h.table().values()} == {0}


@pytest.mark.parametrize("encode", [np.asarray, lambda m: m * np.uint8(255), lambda m: m * 1.0])
def test_disconnected_mask_gives_connected_labels(encode):
    mask = np.ones((40, 52), bool)
    mask[:, 10], mask[20:25, 30:40] = False, False
    h = sna.segment(make_quadrant_image(), mask=encode(mask))
    assert_array_equal(h.labels, measure.label(make_quadrant_labels() * mask, connectivity=1))
    assert_canonical(h[-1], 2)


def test_spacing_scales_boundary_areas():
    # The corner pixel differs equally from the region above it and the region to its left.
    image = np.array([[0, 0], [2, 1]], float)
    regions = np.array([[0, 0], [1, 2]])
    options = {"regions": regions, "beta": 1.5}
    wide = sna.segment(image, spacing=(1, 10), **options).labels
    tall = sna.segment(image, spacing=(10, 1), **options).labels
    assert wide.tolist() == [[1, 1], [2, 1]]
    assert tall.tolist() == [[1, 1], [2, 2]]


def test_signed_channels_are_not_treated_as_rgb():
    image = make_quadrant_image() - 300.0
    assert sna.segment(image, model="edge").parameters["distance"] == "sqeuclidean"
    assert is_same_partition(sna.segment(image).labels, make_quadrant_labels())


@pytest.mark.parametrize(
    ("image", "options", "error", "message"),
    [
        (np.zeros((0, 5)), {}, ValueError, r"empty: it has shape \(0, 5\)"),
        (3.0, {}, ValueError, "0 spatial axes"),
        (np.zeros((5, 5, 5, 5)), {}, ValueError, "channel_axis or frame_axis"),
        (np.zeros((5, 5), complex), {}, TypeError, "real numbers, got complex128"),
        ("photo.png", {}, TypeError, "array of numbers, got str"),
        (None, {}, TypeError, "got NoneType"),
        (np.broadcast_to(0.0, (2**16, 2**16)), {}, ValueError, r"limit is 2\*\*30"),
        (np.ones((5, 6)), {"channel_axis": 2}, ValueError, "channel_axis is 2"),
        (np.ones((5, 6)), {"mask": np.ones((6, 5))}, ValueError, r"\(6, 5\).*\(5, 6\)"),
        (np.ones((5, 6)), {"spacing": (1, 1, 1)}, ValueError, "2 spatial axes"),
        (np.ones((5, 6)), {"spacing": (1, 0)}, ValueError, "spacing must be positive"),
        (np.ones((5, 6)), {"data_range": np.nan}, ValueError, "data_range must be positive"),
        (np.ones((5, 6)), {"data_range": 1e-9}, ValueError, r"max\(abs\(image\)\) is 1"),
        (np.ones((5, 6)), {"data_range": 1e30}, ValueError, r"max\(abs\(image\)\) is 1"),
        (np.ones((5, 6, 3)), {"alpha": True}, ValueError, "2 or 4 channels"),
    ],
)
def test_segment_rejects_invalid_image(image, options, error, message):
    with pytest.raises(error, match=message):
        sna.segment(image, **options)


@pytest.mark.parametrize(
    ("high", "dtype", "expected"),
    [(0, "u1", 1), (1, "u1", 1), (2, "u1", 255), (255, "i8", 255), (256, "u2", 65535)]
    + [(high, "f4", 1) for high in (0.5, 1.0005, np.nan)],
)
def test_infer_probability_scale(high, dtype, expected):
    assert infer_probability_scale("boundaries", 0, high, np.dtype(dtype)) == expected
