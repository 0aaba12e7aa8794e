"""Every writer keeps the values of every reader, and all metadata that its format can store."""

from dataclasses import replace
from functools import partial

import nibabel
import numpy as np
import PIL.Image
import pytest
import rasterio
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.control import GroundControlPoint
from support import rasters

from napari_sna import io
from napari_sna.io import Georeference, Metadata, registry

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

STACK = np.random.default_rng(0).integers(1, 200, (2, 3, *rasters.PHASE.shape), np.uint8)  # TZYX
PLANE = STACK[0, 0]
UTM = Georeference((30.0, 0.0, 5e5, 0.0, -10.0, 4e6), "EPSG:32611")
GEOGRAPHIC = Georeference(rasters.TRANSFORM, "EPSG:4326")
GCPS = ((0, 0, 10, 50, 1), (0, 20, 11, 50, 2), (12, 0, 10, 49, 3))
RPCS = {
    **{f"{name}_OFF": "12" for name in ("LINE", "SAMP", "LAT", "LONG", "HEIGHT")},
    **{f"{name}_SCALE": "2" for name in ("LINE", "SAMP", "LAT", "LONG", "HEIGHT")},
    **{
        f"{name}_COEFF": "1" + " 0" * 19
        for name in ("LINE_NUM", "LINE_DEN", "SAMP_NUM", "SAMP_DEN")
    },
}
TIME_SERIES = Metadata(
    spacing=(2, 0.5, 0.25), translation=(-6, 10, 20), unit="µm", time_step=30, time_unit="ms"
)
MICROGRAPH = Metadata(spacing=(0.5, 0.25), unit="µm")
UTM_MAP = Metadata(spacing=(10, 30), unit="m", georeference=UTM)


def write_ome_tiff():
    sizes = {"PhysicalSizeZ": 2, "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.25}
    planes = {"PositionZ": [-6, -4, -2] * 2, "PositionY": [10] * 6, "PositionX": [0.02] * 6}
    planes["PositionXUnit"] = ["mm"] * 6
    metadata = {"axes": "TZYX", "TimeIncrement": 30, "TimeIncrementUnit": "ms", "Plane": planes}
    tifffile.imwrite("in.tif", STACK, ome=True, metadata=metadata | sizes)
    return "in.tif", TIME_SERIES


def write_imagej():
    origins = {"zorigin": 3, "yorigin": -20, "xorigin": -80}
    metadata = {"axes": "TZYX", "spacing": 2, "unit": "um", "finterval": 30, "tunit": "msec"}
    tifffile.imwrite("in.tif", STACK, imagej=True, resolution=(4, 2), metadata=metadata | origins)
    return "in.tif", TIME_SERIES


def write_baseline_tiff():
    tifffile.imwrite("in.tif", PLANE, resolution=(40_000, 20_000), resolutionunit="centimeter")
    return "in.tif", MICROGRAPH


def write_png():
    PIL.Image.fromarray(PLANE).save("in.png", dpi=(101_600, 50_800))
    return "in.png", MICROGRAPH


def write_pgm():
    PIL.Image.fromarray(PLANE).save("in.pgm")
    return "in.pgm", Metadata()


def write_npy():
    np.save("in.npy", PLANE)
    return "in.npy", Metadata()


def write_ome_zarr():
    axes = [{"name": name, "type": "space", "unit": "millimeter"} for name in "xyz"]
    axes.insert(0, {"name": "t", "type": "time", "unit": "millisecond"})
    transforms = [
        {"type": "scale", "scale": [30, 0.002, 0.0005, 0.00025]},
        {"type": "translation", "translation": [90, -0.006, 0.01, 0.02]},
    ]
    multiscale = {
        "axes": axes,
        "datasets": [{"path": "0", "coordinateTransformations": transforms}],
    }
    attributes = {"ome": {"version": "0.5", "multiscales": [multiscale]}}
    zarr.create_group("in.zarr", attributes=attributes).create_array("0", data=STACK)
    return "in.zarr", replace(TIME_SERIES, axis_names=("x", "y", "z"), start_time=90)


def write_nifti():
    affine = nibabel.affines.from_matvec(np.diag([0.25, 0.5, 2]), [20, 10, -6])
    image = nibabel.Nifti1Image(STACK.T, affine)
    image.header.set_xyzt_units("micron", "msec")
    image.header["pixdim"][4] = 30
    image.to_filename("in.nii")
    return "in.nii", TIME_SERIES


def write_with_gdal(name, driver, expected):
    georeference = expected.georeference
    profile = {
        "crs": georeference.crs,
        "transform": georeference.transform and rasterio.Affine(*georeference.transform),
        "gcps": [GroundControlPoint(*point) for point in georeference.gcps] or None,
        "rpcs": georeference.rpcs,
    }
    with rasterio.open(name, "w", driver, *PLANE.shape[::-1], 1, dtype="uint8", **profile) as file:
        file.write(PLANE, 1)
    return name, expected


def write_map(name, driver, georeference):
    return write_with_gdal(name, driver, Metadata(georeference=georeference))


def write_gamma():
    return rasters.write_gamma("in.dem", np.float32(PLANE)), Metadata(georeference=GEOGRAPHIC)


IMAGE_SOURCES = {
    "OME-TIFF": write_ome_tiff,
    "ImageJ": write_imagej,
    "TIFF": write_baseline_tiff,
    "PNG": write_png,
    "PGM": write_pgm,
    "NumPy": write_npy,
    "OME-Zarr": write_ome_zarr,
    "GeoTIFF": partial(write_with_gdal, "in.tif", "GTiff", UTM_MAP),
    "PNG map": partial(write_with_gdal, "in.png", "PNG", UTM_MAP),
    "control points": partial(write_map, "in.tif", "GTiff", Georeference(None, "EPSG:4326", GCPS)),
    "RPCs": partial(write_map, "in.tif", "GTiff", Georeference(rpcs=RPCS)),
    "CRS only": partial(write_map, "in.tif", "GTiff", Georeference(crs="EPSG:32611")),
}
RASTER_SOURCES = IMAGE_SOURCES | {
    "NIfTI": write_nifti,
    "ENVI": partial(write_map, "in.img", "ENVI", GEOGRAPHIC),
    "Surfer": partial(write_map, "in.grd", "GS7BG", replace(GEOGRAPHIC, crs=None)),
    "GAMMA": write_gamma,
}
TIMING = ("time_step", "start_time", "time_unit")
GEOMETRY = ("spacing", "unit", "translation")
STORED_FIELDS = {
    ".zarr": ("axis_names", *GEOMETRY, *TIMING, "georeference"),
    ".tif": (*GEOMETRY, *TIMING, "georeference"),
    ".nii": (*GEOMETRY, *TIMING),
    ".png": ("spacing", "unit"),
    ".npy": (),
}


def assert_same_georeference(actual, expected):
    assert (actual is None) == (expected is None)
    if expected:
        assert_allclose(actual.transform or (), expected.transform or ())
        assert_allclose(actual.gcps, expected.gcps)
        crs_pair = [
            g.crs and rasterio.CRS.from_user_input(g.crs).to_epsg() for g in (actual, expected)
        ]
        assert crs_pair[0] == crs_pair[1]
        for key, text in (expected.rpcs or {}).items():
            assert list(map(float, actual.rpcs[key].split())) == list(map(float, text.split()))


def assert_same_fields(actual, expected, names):
    actual = actual.convert_unit(expected.unit)
    for name in names:
        if name == "georeference":
            assert_same_georeference(actual.georeference, expected.georeference)
        else:
            assert getattr(actual, name) == pytest.approx(getattr(expected, name)), name


def test_every_writer_is_covered():
    formats = (row for row in registry.FORMATS if row.write_labels or row.write_raster)
    assert {row.suffixes[0] for row in formats} == STORED_FIELDS.keys()


@pytest.mark.parametrize("suffix", [".zarr", ".tif", ".png", ".npy"])
@pytest.mark.parametrize("source", IMAGE_SOURCES)
def test_labels_keep_metadata_of_image(source, suffix):
    path, expected = IMAGE_SOURCES[source]()
    image = io.read_image(path, lazy=suffix == ".tif")
    assert_same_fields(image.metadata, expected, STORED_FIELDS[".zarr"])
    labels, frames = image.data, image.frame_axis == 0
    if suffix == ".png":
        labels, frames = labels[(0,) * (labels.ndim - 2)], False
        # PNG has whole pixels per meter, and no way to tell a coarse scale from a print size.
        expected = expected.fit_axes(2) if expected.unit == "µm" else Metadata()
    io.write_labels(f"out{suffix}", labels, frames=frames, metadata=image.metadata)
    output = io.read_image(f"out{suffix}")
    assert_array_equal(output.data, labels)
    assert output.frame_axis == (0 if frames and suffix != ".npy" else None)
    assert_same_fields(output.metadata, expected, STORED_FIELDS[suffix])


@pytest.mark.parametrize("suffix", [".zarr", ".tif", ".nii", ".npy"])
@pytest.mark.parametrize("source", RASTER_SOURCES)
def test_raster_keeps_metadata_of_raster(source, suffix):
    path, expected = RASTER_SOURCES[source]()
    raster = io.read_raster(path)
    # The georeference of a raster stands for its spacing.
    fields = ("georeference",) if expected.georeference else STORED_FIELDS[".zarr"]
    assert_same_fields(raster.metadata, expected, fields)
    io.write_raster(f"out{suffix}", raster.data / 2, like=raster)
    output = io.read_raster(f"out{suffix}")
    assert_array_equal(output.data, raster.data / 2)
    assert output.frame_axis == (None if suffix == ".npy" else raster.frame_axis)
    if suffix == ".nii" and expected.spacing is None:  # NIfTI always has a voxel size.
        return
    if suffix == ".nii" and expected.axis_names:  # The affine matrix maps each name to its axis.
        affine = output.nifti_header.get_best_affine()
        assert_allclose(affine @ (1, 1, 1, 1), [*np.add(expected.translation, expected.spacing), 1])
        expected = replace(expected, translation=None)
    assert_same_fields(output.metadata, expected, set(fields) & set(STORED_FIELDS[suffix]))
