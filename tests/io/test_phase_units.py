"""Phase in the units of MRI scanners, as dcm2niix stores it, and in declared units."""

import json
from pathlib import Path

import nibabel
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.rasters import write_geotiff

from napari_sna import io

PHASE = np.random.default_rng(0).uniform(-np.pi, np.pi, (4, 12, 20))
SHALLOW_PHASE = 0.3 * PHASE + 0.5


def to_12_bits(phase):
    return (np.rint((phase + np.pi) * 2048 / np.pi) % 4096).astype(np.int16)


def write_nifti(stored, slope=None, intercept=None, name="a.nii", **sidecar):
    image = nibabel.Nifti1Image(stored.T, np.eye(4))
    image.header.set_slope_inter(slope, intercept)
    image.to_filename(name)
    if sidecar:
        Path(name.partition(".")[0] + ".json").write_text(json.dumps(sidecar))
    return name


def assert_same_angle(raster, expected):
    assert np.abs(raster.data).max() < np.pi + 2e-3
    assert_allclose(np.exp(1j * raster.data), np.exp(1j * expected), atol=3e-3)


@pytest.mark.parametrize("phase", [PHASE, SHALLOW_PHASE], ids=["full range", "partial range"])
@pytest.mark.parametrize("sidecar", [{}, {"Units": "rad"}, {"Units": "arbitrary"}])
@pytest.mark.parametrize(
    ("slope", "intercept"),
    [(2, -4096), (1.53455, -3142), (1 / 651.74, -3142 / 1.53455 / 651.74), (1, -2048)],
    ids=["siemens", "philips display value", "philips float value", "offset only"],
)
def test_scanner_rescaling_gives_radians(phase, sidecar, slope, intercept):
    path = write_nifti(to_12_bits(phase), slope, intercept, **sidecar)
    assert_same_angle(io.read_phase(path), phase)


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
@pytest.mark.parametrize("period", [2000 * np.pi, 8192, 4096], ids=["ge", "siemens", "12 bits"])
def test_centered_scanner_range_gives_radians(dtype, period):
    stored = np.rint(PHASE * period / (2 * np.pi)).astype(dtype)
    assert_same_angle(io.read_phase(write_nifti(stored)), PHASE)


def test_unsigned_range_requires_phase_marker():
    stored = to_12_bits(PHASE)
    with pytest.raises(ValueError, match="int16 without a scale"):
        io.read_phase(write_nifti(stored))
    write_nifti(stored, name="b.nii.gz", ImageType=["ORIGINAL", "PRIMARY", "P", "ND"])
    for path in ("b.nii.gz", "b.json", write_nifti(stored, name="sub-1_part-phase_MEGRE.nii")):
        assert_same_angle(io.read_phase(path), PHASE)


@pytest.mark.parametrize("phase", [PHASE, SHALLOW_PHASE], ids=["full range", "partial range"])
@pytest.mark.parametrize("scale", [2 * np.pi / 4096, np.pi / 4096], ids=["stored", "scaled"])
def test_scale_refers_to_stored_or_scaled_values(phase, scale):
    path = write_nifti(to_12_bits(phase), 2, -4096)
    assert_same_angle(io.read_phase(path, scale=scale), phase)
    assert_same_angle(io.read_phase(path, scale=-scale), -phase)


def test_unknown_scanner_coding_requires_scale():
    path = write_nifti(to_12_bits(PHASE), 1000 / 4096, -500)
    with pytest.raises(ValueError, match=r"in steps of 0\.244"):
        io.read_phase(path)
    assert_same_angle(io.read_phase(path, scale=np.pi / 500), PHASE)


def test_field_map_is_not_read_as_phase():
    with pytest.raises(ValueError, match="field map"):
        io.read_phase(write_nifti(np.float32(PHASE), Units="Hz"))


def test_unwrapped_radians_keep_their_scale():
    image = nibabel.Nifti1Image(30 * PHASE.T, np.eye(4), dtype=np.int16)
    image.to_filename("a.nii")
    assert_allclose(io.read_phase("a.nii").data, 30 * PHASE, atol=3e-3)


@pytest.mark.parametrize(("unit", "period"), [("mrad", 2000 * np.pi), ("Cycles", 1), ("deg", 360)])
def test_declared_unit_gives_radians(unit, period):
    stored = np.float32(SHALLOW_PHASE * period / (2 * np.pi))
    assert_same_angle(io.read_phase(write_nifti(stored, Units=unit)), SHALLOW_PHASE)
    path = write_geotiff("a.tif", stored[0], tags={"units": [unit]})
    assert_same_angle(io.read_phase(path), SHALLOW_PHASE[0])
