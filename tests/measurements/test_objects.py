import math

import dask.array as da
import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from skimage import measure
from support.labels import make_random_labels

import napari_sna as sna
from napari_sna.measurements import runs

PROPERTIES = [
    *("label", "num_pixels", "area", "centroid", "bbox", "equivalent_diameter_area"),
    *("axis_major_length", "axis_minor_length", "area_convex", "solidity"),
    *("intensity_mean", "intensity_min", "intensity_max", "intensity_std"),
]
LABELS = make_random_labels((30, 41), seed=0)
IMAGE = np.random.default_rng(0).integers(4000, size=(30, 41, 2), dtype=np.uint16)


def assert_tables_close(actual, expected, atol=1e-6):
    for name, column in expected.items():
        assert_allclose(actual[name], column, rtol=1e-9, atol=atol, err_msg=name)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("spacing", [None, (0.3, 0.3), (2.0, 0.7)])
def test_image_agrees_with_scikit_image(seed, spacing):
    labels = make_random_labels((37, 45), seed, sigma=seed / 2, label_count=40 - 4 * seed)
    image = np.random.default_rng(seed).normal(size=(*labels.shape, 3))
    properties = [*PROPERTIES, "eccentricity", "orientation"]
    if spacing is None or spacing[0] == spacing[1]:
        properties.append("perimeter")
    expected = measure.regionprops_table(labels, image, properties, spacing=spacing)
    actual = sna.measure_objects(labels, image, spacing=spacing)
    # The orientation is defined modulo π, and not for a circle.
    angles = actual["orientation"] - expected.pop("orientation")
    assert_allclose(np.sin(angles)[actual["eccentricity"] > 1e-3], 0, atol=1e-9)
    assert_tables_close(actual, expected)
    assert_allclose(
        actual["intensity_sum-2"], expected["intensity_mean-2"] * expected["num_pixels"]
    )


@pytest.mark.parametrize("seed", range(5))
def test_volume_agrees_with_scikit_image(seed):
    labels = make_random_labels((11, 16, 19), seed, sigma=seed / 3, label_count=6)
    image = np.random.default_rng(seed).integers(-500, 500, labels.shape, np.int16)
    expected = measure.regionprops_table(labels, image, PROPERTIES, spacing=(2.5, 0.5, 0.4))
    assert_tables_close(sna.measure_objects(labels, image, spacing=(2.5, 0.5, 0.4)), expected)


def test_degenerate_objects_in_volume_are_convex():
    """scikit-image finds no hull for an object whose voxels are coplanar."""
    labels = np.zeros((6, 6, 6), np.uint8)
    labels[0, 5, 0], labels[:, 0, 5], labels[5, 2:, :3] = 1, 2, 3
    labels[range(5), range(5), range(5)] = 4
    assert_array_equal(sna.measure_objects(labels)["solidity"], 1)


def test_anisotropic_perimeter_scales_each_side():
    labels = np.pad(np.ones((11, 21), int), 1)
    perimeter = sna.measure_objects(labels, spacing=(3, 1))["perimeter"]
    assert_allclose(perimeter, 2 * (10 * 3 + 20 * 1))


@pytest.mark.parametrize("spacing", [(1, 1, 1), (3, 1, 1), (0.5, 1, 2)])
def test_surface_area_of_sphere(spacing):
    axes = [np.arange(-22, 22, step) + 0.3 for step in spacing]
    ball = sum(np.square(x) for x in np.ix_(*axes)) < 20**2
    table = sna.measure_objects(ball.astype(np.uint8), spacing=spacing)
    assert_allclose(table["surface_area"], 4 * math.pi * 20**2, rtol=0.01)
    assert_allclose(table["axis_major_length"], 40, rtol=0.01)


def test_touches_border():
    labels = np.zeros((5, 6), int)
    labels[0, 2], labels[2, 2], labels[2, 5], labels[4, 1], labels[1, 0] = 1, 2, 3, 4, 5
    for array in (labels, labels[None]):
        assert sna.measure_objects(array)["touches_border"].tolist() == [1, 0, 1, 1, 1]


@pytest.mark.parametrize("shape", [(30, 41), (7, 12, 15)])
@pytest.mark.parametrize("wrap", [np.asarray, da.from_array, zarr.array])
def test_blocks_do_not_change_table(shape, wrap, monkeypatch):
    labels = make_random_labels(shape, seed=1)
    labels[..., :6, :] = 0
    image = np.random.default_rng(1).normal(1e6, size=(2, *shape))
    expected = sna.measure_objects(labels, image)
    monkeypatch.setattr(runs, "_BLOCK_PIXELS", 25)
    if wrap is not np.asarray:
        labels, image = (wrap(x, chunks=(6,) * x.ndim) for x in (labels, image))
    assert_tables_close(sna.measure_objects(labels, image), expected, atol=0)


@pytest.mark.threaded
def test_thread_count_does_not_change_table():
    labels = np.tile(LABELS, (12, 12)) * np.kron(
        np.arange(144).reshape(12, 12), np.ones_like(LABELS)
    )
    image = np.random.default_rng(0).random(labels.shape, np.float32)
    assert_equal(*(sna.measure_objects(labels, image, threads=count) for count in (1, 5)))


@pytest.mark.parametrize("dtype", ["u1", ">u2", "i4", "u8", "f4"])
def test_dtype_and_layout_do_not_change_table(dtype):
    labels = np.asfortranarray(LABELS.astype(dtype))
    image = np.ascontiguousarray(IMAGE[::-1].astype(">i4" if dtype == "i4" else "u2"))[::-1]
    assert_equal(sna.measure_objects(labels, image), sna.measure_objects(LABELS, IMAGE))


def test_any_positive_label_is_an_object():
    assert sna.measure_objects([[2**62, -1, 0, 7]])["label"].tolist() == [7, 2**62]
    labels = np.array([[2**64 - 1, 2**64 - 2]], np.uint64)
    assert sna.measure_objects(labels)["label"].tolist() == [2**64 - 2, 2**64 - 1]


@pytest.mark.parametrize("block_pixels", [10, 10**6])
def test_empty_labels_give_every_column(block_pixels, monkeypatch):
    monkeypatch.setattr(runs, "_BLOCK_PIXELS", block_pixels)
    table, expected = (sna.measure_objects(x, IMAGE) for x in (0 * LABELS, LABELS))
    assert [(name, column.dtype, len(column)) for name, column in table.items()] == [
        (name, column.dtype, 0) for name, column in expected.items()
    ]


def test_missing_values_are_ignored():
    labels, values = [[1, 1, 1, 2]], np.array([[3, 9, 5, 9]], np.uint8)
    for image, options in [
        (np.where(values == 9, np.nan, values), {}),
        (np.ma.masked_equal(values, 9), {}),
        (np.dstack([values, values != 9]), {"alpha": True}),
    ]:
        table = sna.measure_objects(labels, image, channel_names=["a"], **options)
        statistics = [table[f"intensity_{name}-a"] for name in ("mean", "sum", "min", "max", "std")]
        assert_array_equal(np.transpose(statistics), [[4, 8, 3, 5, 1], [np.nan] * 5])


@pytest.mark.parametrize(
    ("names", "suffixes"),
    [
        (None, ["0", "1"]),
        (["DAPI", "GFP"], ["DAPI", "GFP"]),
        (["A", ""], ["A", "1"]),
        (["A", "A"], ["A-0", "A-1"]),
    ],
)
@pytest.mark.parametrize("axis", range(3))
def test_channels_are_found_and_named(names, suffixes, axis):
    table = sna.measure_objects(LABELS, np.moveaxis(IMAGE, -1, axis), channel_names=names)
    for channel, suffix in enumerate(suffixes):
        expected = sna.measure_objects(LABELS, IMAGE[..., channel])["intensity_mean"]
        assert_array_equal(table[f"intensity_mean-{suffix}"], expected)


def test_units_are_converted_to_the_last():
    table = sna.measure_objects(LABELS, spacing=(500, 0.25), units=["nm", "micrometer"])
    assert set(table["unit"]) == {"µm"}
    assert_tables_close(table, sna.measure_objects(LABELS, spacing=(0.5, 0.25)))
    assert "unit" not in sna.measure_objects(LABELS, units="µm")


def test_frames_are_measured_separately():
    labels, stack = np.stack([LABELS, 0 * LABELS, LABELS[::-1]]), np.stack([IMAGE] * 3)
    fractions = []
    table = sna.measure_objects(
        labels, np.moveaxis(stack, -1, 0), frame_axis=1, progress=fractions.append
    )
    for frame in range(3):
        rows = {name: column[table["frame"] == frame] for name, column in table.items()}
        assert_tables_close(rows, sna.measure_objects(labels[frame], IMAGE))
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1
    assert_equal(sna.measure_objects(labels, frame_axis=0)["area"], table["area"])
    repeated = sna.measure_objects(LABELS, stack, frame_axis=0)
    assert_equal(repeated["area"], np.tile(sna.measure_objects(LABELS)["area"], 3))


def test_hierarchy_table_has_the_same_columns():
    hierarchy = sna.segment(IMAGE, channel_axis=-1, spacing=(2, 0.5))
    table = sna.measure_objects(hierarchy[0], IMAGE, spacing=(2, 0.5))
    assert_tables_close(table, hierarchy.table(0))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"labels": LABELS > 0}, TypeError, "connected components"),
        ({"labels": LABELS + 0.5}, ValueError, "must be integers, got the value"),
        ({"labels": LABELS[0]}, ValueError, "2 or 3 spatial axes"),
        ({"labels": LABELS[None, None]}, ValueError, "pass frame_axis"),
        ({"labels": LABELS[:0]}, ValueError, "empty"),
        ({"image": IMAGE[1:]}, ValueError, r"\(30, 41\), but image has \(29, 41, 2\)"),
        ({"image": IMAGE, "channel_axis": 0}, ValueError, "labels has shape"),
        ({"image": np.ones((30, 30, 41))}, ValueError, "pass channel_axis"),
        ({"image": IMAGE, "channel_names": ["a"]}, ValueError, "has 2 channels"),
        ({"image": IMAGE * 1j}, TypeError, "real numbers"),
        ({"spacing": (1, 2, 3)}, ValueError, "2 spatial axes"),
        ({"spacing": 1, "units": ["s", "m"]}, ValueError, "units of length"),
    ],
)
def test_invalid_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        sna.measure_objects(**{"labels": LABELS} | arguments)
