from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.rasters import IGRAM, PHASE

from napari_sna import io
from napari_sna.io.naming import infer_role, make_result_name

VOLUME = np.stack([PHASE] * 3)
OBLIQUE_AFFINE = np.array([[0, -2, 0, 9], [3, 0, 0, 8], [0, 0, 4, 7], [0, 0, 0, 1.0]])


@pytest.mark.parametrize("compression", ["", ".gz"])
@pytest.mark.parametrize("pair", [nibabel.Nifti1Pair, nibabel.Nifti2Pair, nibabel.AnalyzeImage])
def test_pair_is_read_and_written_as_single_file(pair, compression):
    pair(VOLUME.T, np.diag([1.0, 2, 3, 1])).to_filename(f"a.img{compression}")
    for path in (Path(f"a.hdr{compression}"), Path(f"a.img{compression}")):
        raster = io.read_phase(path)
        assert_array_equal(raster.data, VOLUME)
        assert raster.spacing == (3, 2, 1)
        assert make_result_name(path, "unw") == ("a", ".unw.nii")
    io.write_phase("out.nii", raster.data, like=raster)
    assert_array_equal(nibabel.load("out.nii").get_fdata(), VOLUME.T)
    assert_allclose(nibabel.load("out.nii").affine, nibabel.load(path).affine)


@pytest.mark.parametrize(
    "names", [("a_real.nii", "a_imaginary.nii"), ("a_part-real_T2.nii", "a_part-imag_T2.nii")]
)
def test_real_and_imaginary_files_are_combined(names):
    for name, part in zip(names, (IGRAM.real, IGRAM.imag), strict=True):
        nibabel.Nifti1Image(part.T, np.eye(4)).to_filename(name)
    for name in names:
        assert_array_equal(io.read_phase(name).data, IGRAM)
    assert [infer_role(Path(name)) for name in names] == ["wrapped", "other"]
    Path(names[0]).unlink()
    with pytest.raises(ValueError, match="requires both"):
        io.read_phase(names[1])


def test_magnitude_beside_dcm2niix_phase_is_not_phase():
    paths = [Path("gre_e1.nii.gz"), Path("gre_e1_ph.nii.gz")]
    for path in paths:
        path.touch()
    assert list(map(infer_role, paths)) == ["other", "wrapped"]


def test_metadata_is_written_in_nifti_units():
    metadata = io.Metadata(
        spacing=(400, 200, 100),
        translation=(-1000, 2000, 3000),
        unit="nm",
        time_step=2,
        start_time=1,
        time_unit="min",
    )
    echoes = np.stack([VOLUME] * 2)
    io.write_raster("a.nii", echoes, like=io.Raster(echoes, frame_axis=0, metadata=metadata))
    header = nibabel.load("a.nii").header
    assert (header.get_xyzt_units(), header["toffset"]) == (("micron", "sec"), 60)
    assert_allclose(header.get_zooms(), (0.1, 0.2, 0.4, 120))
    assert_allclose(header.get_best_affine()[:3, 3], (3, 2, -1))
    assert replace(io.read_raster("a.nii").metadata, nifti_header=None) == io.Metadata(
        spacing=(0.4, 0.2, 0.1),
        translation=(-1, 2, 3),
        unit="µm",
        time_step=120,
        start_time=60,
        time_unit="s",
    )


def test_axis_names_select_world_axes():
    metadata = io.Metadata(axis_names=("x", "z", "y"), spacing=(1, 3, 2), translation=(7, 9, 8))
    io.write_raster("a.nii", VOLUME, like=io.Raster(VOLUME, metadata=metadata))
    assert_allclose(nibabel.load("a.nii").affine @ [1, 1, 1, 1], [8, 10, 12, 1])


def test_new_spacing_keeps_orientation_of_header():
    nibabel.Nifti1Image(VOLUME.T, OBLIQUE_AFFINE).to_filename("a.nii")
    like = io.Raster(VOLUME, spacing=(8, 2, 3), metadata=io.read_raster("a.nii").metadata)
    io.write_raster("b.nii", VOLUME, like=like)
    assert_allclose(nibabel.load("b.nii").affine, OBLIQUE_AFFINE * [1, 1, 2, 1])
    assert nibabel.load("b.nii").header.get_zooms() == (3, 2, 8)


@pytest.mark.parametrize("shape", [(3, 5, 4), (2, 3, 5, 4)])
def test_image_is_scaled_volume(shape):
    stored = np.arange(np.prod(shape), dtype=np.int16).reshape(shape)
    nifti = nibabel.Nifti1Image(stored.T, np.diag([0.5, 1, 2, 1]))
    nifti.header.set_slope_inter(2, -1000)
    nifti.header.set_xyzt_units("mm")
    nifti.to_filename("a.nii.gz")
    image = io.read_image("a.nii.gz")
    assert_array_equal(image.data, nibabel.load("a.nii.gz").get_fdata().T)
    assert (image.channel_axis, image.frame_axis) == (None, 0 if len(shape) == 4 else None)
    assert (image.spacing, image.unit) == ((2000, 1000, 500), "µm")
    assert image.metadata.storage_unit == "mm"


def test_rgb_image_has_channels():
    colors = np.arange(180, dtype=np.uint8).reshape(3, 4, 5, 3)
    records = colors.view([(name, "u1") for name in "RGB"])[..., 0]
    nibabel.Nifti1Image(records.T, np.eye(4)).to_filename("a.nii")
    image = io.read_image("a.nii")
    assert_array_equal(image.data, colors)
    assert image.channel_axis == -1
