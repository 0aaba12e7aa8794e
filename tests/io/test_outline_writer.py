import json

import dask.array as da
import numpy as np
import pytest
import roifile
import shapely
from numpy.testing import assert_array_equal
from skimage import measure
from support.labels import make_random_labels

import napari_sna as sna
from napari_sna import io
from napari_sna.measurements import runs

LABELS = make_random_labels((20, 27), seed=0)


def read_features(path):
    collection = json.loads(path.read_text(), parse_constant=pytest.fail)
    assert collection["type"] == "FeatureCollection"
    return collection["features"]


def rasterize_geojson(path, shape):
    """Return (t, z, y, x) labels, after checking that each polygon is valid."""
    labels, (y, x) = np.zeros(shape, int), np.indices(shape[2:]) + 0.5
    for feature in read_features(path):
        geometry = shapely.from_geojson(json.dumps(feature["geometry"]))  # Rings must be closed.
        assert shapely.is_valid_reason(geometry) == "Valid Geometry"
        for polygon in shapely.get_parts(geometry):  # The right-hand rule of RFC 7946.
            assert polygon.exterior.is_ccw
            assert not any(hole.is_ccw for hole in polygon.interiors)
        is_inside = shapely.contains_xy(geometry, x, y)
        assert geometry.area == is_inside.sum()
        plane = feature["geometry"].get("plane", {"t": 0, "z": 0})
        labels[plane["t"], plane["z"]] += int(feature["properties"]["name"]) * is_inside
    return labels


def rasterize_rois(path, shape):
    """Return (t, z, y, x) labels, by the even-odd rule that ImageJ uses."""
    labels = np.zeros(shape, int)
    for roi in roifile.roiread(path):
        rings = roi.coordinates(multi=True)
        count = sum(measure.grid_points_in_poly(shape[2:], ring[:, ::-1] - 0.5) for ring in rings)
        if min(shape[:2]) > 1:
            plane = labels[roi.t_position - 1, roi.z_position - 1]
        else:
            plane = labels.reshape(-1, *shape[2:])[max(roi.position - 1, 0)]
        plane += int(roi.name.partition("_")[0]) * (count % 2)
    return labels


RASTERIZERS = {".geojson": rasterize_geojson, ".zip": rasterize_rois}


@pytest.mark.parametrize("suffix", RASTERIZERS)
@pytest.mark.parametrize("seed", range(6))
def test_outlines_rasterize_to_labels(tmp_path, suffix, seed):
    """Noise has pixels and holes that touch diagonally, and islands inside holes."""
    labels = make_random_labels((25, 31), seed, sigma=seed / 3, label_count=3)
    noise = np.random.default_rng(seed).random(labels.shape) < 0.5 + seed / 15
    for array in (labels, noise.astype(np.uint8)):
        io.write_outlines(path := tmp_path / f"a{suffix}", array, overwrite=True)
        assert_array_equal(RASTERIZERS[suffix](path, (1, 1, 25, 31))[0, 0], array)


@pytest.mark.parametrize("suffix", RASTERIZERS)
@pytest.mark.parametrize(("frame_count", "depth"), [(1, 3), (3, 1), (2, 3)])
def test_planes_of_lazy_labels(tmp_path, monkeypatch, suffix, frame_count, depth):
    monkeypatch.setattr(runs, "_BLOCK_PIXELS", 25)
    labels = make_random_labels((frame_count, depth, 9, 12), seed=0, label_count=3)
    array = da.from_array(labels.squeeze(), chunks=7)
    io.write_outlines(path := tmp_path / f"a{suffix}", array, frames=frame_count > 1)
    assert_array_equal(RASTERIZERS[suffix](path, labels.shape), labels)


def test_feature_has_members_of_qupath(tmp_path):
    labels, image = [[0, 0, 0], [0, 7, 7]], np.full((2, 3), np.nan)
    table = sna.measure_objects(labels, image, spacing=0.5, units="µm")
    io.write_outlines(tmp_path / "a.geojson", labels, measurements=table, object_type="annotation")
    (feature,) = read_features(tmp_path / "a.geojson")
    measurements = feature["properties"].pop("measurements")
    assert feature == {
        "type": "Feature",
        "geometry": {"type": "Polygon", "coordinates": [[[1, 1], [3, 1], [3, 2], [1, 2], [1, 1]]]},
        "properties": {"objectType": "annotation", "name": "7"},
    }
    assert measurements["area"] == 0.5
    assert not measurements.keys() & {"intensity_mean", "unit"}
    assert {type(value) for value in measurements.values()} == {float}


def test_measurements_are_matched_by_frame_and_label(tmp_path):
    labels = np.stack([LABELS, LABELS[::-1] * (LABELS > 0)])
    table = {name: x[::-1] for name, x in sna.measure_objects(labels, frame_axis=0).items()}
    io.write_outlines(tmp_path / "a.geojson", labels, frames=True, measurements=table)
    for feature in read_features(tmp_path / "a.geojson"):
        area = shapely.geometry.shape(feature["geometry"]).area
        assert feature["properties"]["measurements"]["area"] == area


def test_roi_beyond_16_bits_keeps_coordinates(tmp_path):
    labels = np.zeros((2, 70_000), np.uint8)
    labels[1, 69_000:69_005] = 1
    io.write_outlines(tmp_path / "a.zip", labels)
    (ring,) = roifile.roiread(tmp_path / "a.zip")[0].coordinates(multi=True)
    assert ring[:4].tolist() == [[69_000, 1], [69_005, 1], [69_005, 2], [69_000, 2]]


def test_empty_labels_give_empty_collection(tmp_path):
    table = sna.measure_objects(0 * LABELS)
    for suffix in RASTERIZERS:
        io.write_outlines(tmp_path / f"a{suffix}", 0 * LABELS, measurements=table)
    assert read_features(tmp_path / "a.geojson") == roifile.roiread(tmp_path / "a.zip") == []


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"overwrite": False}, FileExistsError, "exists"),
        ({"path": "a.txt"}, ValueError, r"outlines are written as \.geojson"),
        ({"labels": LABELS[None, None]}, ValueError, "frames=True"),
        ({"labels": LABELS + 0.5}, ValueError, "integers"),
        ({"object_type": "cell"}, ValueError, "object_type"),
        ({"measurements": {"area": [1]}}, ValueError, "column 'label'"),
        ({"measurements": {"label": [1, 1]}}, ValueError, "several rows"),
        ({"measurements": {"label": [999]}}, ValueError, "no row for label"),
    ],
)
def test_error_leaves_old_file(tmp_path, arguments, error, message):
    (path := tmp_path / "a.geojson").write_text("old")
    with pytest.raises(error, match=message):
        io.write_outlines(**{"path": path, "labels": LABELS, "overwrite": True} | arguments)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
