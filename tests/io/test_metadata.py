import pickle
from dataclasses import replace

import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_array_equal
from support.rasters import write_geotiff

from napari_sna import io

GEOREFERENCE = io.Georeference((30.0, 0.0, 5e5, 0.0, -30.0, 4e6), "EPSG:32611")
STACK = np.random.default_rng(0).integers(256, size=(2, 3, 4, 8, 9), dtype=np.uint8)  # TZCYX


def read_stack(data=STACK, axes="TZCYX"):
    metadata = {"axes": axes, "unit": "um", "spacing": 2, "finterval": 30, "xorigin": -10}
    tifffile.imwrite("a.tif", data, imagej=True, resolution=(4, 2), metadata=metadata)
    return io.read_image("a.tif")


def test_constructor_arguments_are_stored_in_metadata():
    raster = io.Raster(STACK, GEOREFERENCE, 0, (2, 3), "mm", "header")
    fields = {
        "spacing": (2, 3),
        "unit": "mm",
        "georeference": GEOREFERENCE,
        "nifti_header": "header",
    }
    assert raster.metadata == io.Metadata(**fields)
    assert {name: getattr(raster, name) for name in fields} == fields
    assert replace(raster, data=STACK[0]).metadata == raster.metadata
    assert replace(raster, georeference=None).metadata == io.Metadata(
        **fields | {"georeference": None}
    )
    image = pickle.loads(pickle.dumps(io.ImageFile(STACK, None, 0, False, (2, 3), "mm")))
    assert (image.spacing, image.unit, image.frame_axis) == ((2, 3), "mm", 0)


@pytest.mark.parametrize(
    ("name", "symbol"),
    [
        *((name, "µm") for name in ("um", "Microns", "micrometre", "\\u00B5m", "\u03bcm")),
        *(("seconds", "s"), ("msec", "ms"), ("inches", "in"), ("pixels", None), ("Mm", "Mm")),
    ],
)
def test_unit_is_normalized(name, symbol):
    assert io.Metadata(unit=name).unit == symbol


def test_new_spacing_keeps_translation_in_pixels():
    metadata = io.Metadata(spacing=(2, 0.5), translation=(4, 5), uncalibrated_axes=(0,))
    assert metadata.override(spacing=(1, 1)) == io.Metadata(spacing=(1, 1), translation=(2, 10))


@pytest.mark.parametrize("axis", range(-5, 5))
def test_translate_axis_finds_axis_of_same_length(axis):
    image = read_stack()
    assert image.data.shape[image.translate_axis(axis)] == STACK.shape[axis]


def test_translate_axis_rejects_missing_axis():
    with pytest.raises(ValueError, match="channel_axis is 5, but the file has 5 axes"):
        read_stack().reassign_axes(channel_axis=5)


def test_axes_of_length_one_are_counted():
    zarr.create_array("a.zarr", data=STACK[:1, :, 0], dimension_names=list("czyx"))
    image = io.read_image("a.zarr")
    assert [image.translate_axis(axis) for axis in range(4)] == [None, 0, 1, 2]
    assert image.reassign_axes(channel_axis=0, frame_axis=1).options == image.options | {
        "frame_axis": 0
    }


@pytest.mark.parametrize(
    "options", [{}, {"channel_axis": 2, "frame_axis": 0}, {"channel_axis": -1}, {"channel_axis": 4}]
)
def test_declared_roles_change_nothing(options):
    image = read_stack()
    reassigned = image.reassign_axes(**options)
    assert (reassigned.options, reassigned.metadata) == (image.options, image.metadata)


def test_slices_as_frames_lose_their_spacing():
    image = read_stack(STACK[0], "ZCYX").reassign_axes(frame_axis=0)
    assert image.metadata == io.Metadata(spacing=(0.5, 0.25), translation=(0, 2.5), unit="µm")


def test_frames_as_slices_are_uncalibrated():
    metadata = read_stack(STACK[:, 0, 0], "TYX").reassign_axes(frame_axis=None).metadata
    assert (metadata.spacing, metadata.uncalibrated_axes) == ((0.25, 0.5, 0.25), (0,))
    assert metadata.time_step is None


def test_channels_as_slices_return_to_their_position():
    image = read_stack(STACK[0, 0], "CYX").reassign_axes(channel_axis=None)
    assert_array_equal(image.data, STACK[0, 0])
    assert (image.channel_axis, image.spacing[1:]) == (None, (0.5, 0.25))
    assert image.translate_axis(0) == 0


def test_channels_as_frames_keep_georeference():
    metadata = io.Metadata(georeference=GEOREFERENCE)
    image = io.ImageFile(STACK[0, 0].T, -1, metadata=metadata, file_axes=(2, 0, 1))
    frames = image.reassign_axes(frame_axis=0)
    assert (frames.channel_axis, frames.frame_axis, frames.georeference) == (None, 2, GEOREFERENCE)
    assert image.reassign_axes(channel_axis=None).georeference == GEOREFERENCE
    assert image.reassign_axes(frame_axis=1).georeference is None


def test_raster_reassigns_frame_axis():
    raster = io.Raster(STACK[0, 0], spacing=(3, 2, 1)).reassign_axes(frame_axis=-3)
    assert (raster.frame_axis, raster.spacing) == (0, (2, 1))


@pytest.mark.parametrize("interleave", ["pixel", "band"])
def test_bands_of_geotiff_are_axis_zero(interleave):
    image = io.read_image(write_geotiff("a.tif", STACK[0, :, 0], interleave=interleave))
    assert image.reassign_axes(channel_axis=0).options == image.options
    assert_array_equal(image.reassign_axes(channel_axis=None).data, STACK[0, :, 0])
