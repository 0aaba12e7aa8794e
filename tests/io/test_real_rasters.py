"""Files from real processors, compared with their raw bytes and with each other."""

import shutil

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

from napari_sna import io


@pytest.fixture
def phase_directory(shared_data):
    return shared_data / "phase"


@pytest.mark.parametrize(
    ("name", "nodata"),
    [
        ("eotools_s1_geotiff/phi_vv.tif", -9999),
        ("pyrate_geotiff/20180106-20180130_ifg.tif", 0),
        ("pyrate_geotiff/cropA_20180106-20180518_VV_8rlks_eqa_unw.tif", 0),
    ],
)
def test_read_geotiff_masks_nodata(phase_directory, name, nodata):
    stored = tifffile.imread(phase_directory / name)
    assert (stored == nodata).any()
    assert_array_equal(
        io.read_phase(phase_directory / name).data, np.where(stored == nodata, np.nan, stored)
    )


def test_gamma_and_roi_pac_agree(phase_directory):
    one = io.read_phase(phase_directory / "pyrate_gamma/20060619-20061002_utm.unw")
    other = io.read_phase(phase_directory / "pyrate_roipac/geo_060619-061002.unw.rsc")
    assert_array_equal(one.data, other.data)
    assert np.isnan(one.data).sum() == 89
    assert_array_equal(
        io.read_dem(phase_directory / "pyrate_gamma/20060619_utm_dem.par", like=one).data,
        io.read_dem(phase_directory / "pyrate_roipac/roipac_test_trimmed.dem", like=other).data,
    )


def test_read_headerless_files(phase_directory):
    path = phase_directory / "gipht_sivrice_envisat/psp_16851_28374_ort.pha"
    quantized = np.fromfile(path, np.int8).reshape(1419, 1878)
    phase = io.read_phase(path, width=1878, dtype="int8", scale=np.pi / 128, nodata=122)
    assert_allclose(
        phase.data, np.where(quantized == 122, np.nan, quantized * np.pi / 128), atol=1e-6
    )
    longs = phase_directory / "ghiglia_pritt/longs.152x458"
    phase = io.read_phase(f"{longs}.phase", width=152, dtype="uint8", scale=np.pi / 128)
    surface = io.read_dem(f"{longs}.surf", like=phase)
    assert_array_equal(surface.data.ravel(), np.fromfile(f"{longs}.surf", ">f4"))
    coherence = io.read_coherence(f"{longs}.corr", like=phase)
    assert_allclose(coherence.data.ravel(), np.fromfile(f"{longs}.corr", np.uint8) / 255, 1e-6)


def test_read_mri_phase_ignores_stale_slope(phase_directory):
    phase = io.read_phase(phase_directory / "mri_romeo/Phase.nii")
    assert (phase.data.shape, phase.frame_axis) == ((3, 41, 51, 51), 0)
    assert_allclose([phase.data.min(), phase.data.max()], [-np.pi, np.pi], atol=0.01)


def test_read_synthetic_pixels_with_real_sidecars(phase_directory, tmp_path):
    for header in (phase_directory / "headers_only").iterdir():
        shutil.copyfile(header, tmp_path / header.name)
    rng = np.random.default_rng(0)
    amplitude, phase = rng.uniform(0.1, 1, (2, 2432, 3078)).astype(np.float32)
    np.stack([amplitude, phase], axis=1).tofile(tmp_path / "filt_topophase.unw.geo")
    phase.tofile(tmp_path / "phase.geo")
    phase.tofile(tmp_path / "phsig.cor.geo")
    for name in ("filt_topophase.unw.geo.xml", "phase.geo.xml", "phase.geo.vrt"):
        raster = io.read_phase(tmp_path / name)
        assert np.array_equal(raster.data, phase)
        assert_allclose(raster.georeference.transform[2::3], [-71.528334654, -37.562215048])
    coherence = io.read_coherence(tmp_path / "phsig.cor.geo.xml", like=raster)
    assert np.array_equal(coherence.data, phase)
    real, imaginary = amplitude[:1093, :1301], phase[:1093, :1301]
    for part, values in {"i": real, "q": imaginary}.items():
        values.astype(">f4").tofile(tmp_path / f"{part}_ifg_IW3_VV_25Aug2019_31Aug2019.img")
    pair = io.read_phase(tmp_path / "q_ifg_IW3_VV_25Aug2019_31Aug2019.hdr")
    assert np.array_equal(pair.data, real + 1j * imaginary)
