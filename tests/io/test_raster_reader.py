"""Values, units and band selection. See test_sidecars.py for header files."""

import os
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pytest
import rasterio.shutil
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import netcdf_file
from support.rasters import (
    AMPLITUDE,
    COHERENCE,
    COLUMNS,
    IGRAM,
    PHASE,
    ROWS,
    TRANSFORM,
    write_envi,
    write_gamma,
    write_geotiff,
    write_isce,
    write_roi_pac,
    write_vrt,
)

from napari_sna import io


def write_npy(path, data):
    np.save(path, data)
    return Path(path)


def write_tiff(path, data):
    tifffile.imwrite(path, data)
    return Path(path)


def write_hdf5(path, **datasets):
    with h5py.File(path, "w") as file:
        file.create_group("science/HH").update(datasets)
    return Path(path)


def write_nifti(path, data, slope=None):
    image = nibabel.Nifti1Image(data.T, np.diag([2.0, 3, 4, 1]))
    image.header.set_slope_inter(slope, slope and 0)
    image.to_filename(path)
    return Path(path)


def write_gmt(path, data):
    rasterio.shutil.copy(write_geotiff("source.tif", data), path, driver="netCDF")
    return Path(path)


def write_snap_pair():
    Path("pair.data").mkdir()
    Path("pair.dim").write_text("<Dimap_Document/>")
    write_envi("pair.data/q_ifg_VV.img", IGRAM.imag)
    return write_envi("pair.data/i_ifg_VV.img", IGRAM.real)


# For each format: a writer, the expected values, and the sidecars that can be opened instead.
FORMATS = {
    "geotiff": (lambda: write_geotiff("a.tif", IGRAM), IGRAM, []),
    "tiff": (lambda: write_tiff("a.TIF", PHASE), PHASE, []),
    "complex tiff": (lambda: write_tiff("a.tif", IGRAM), IGRAM, []),
    "npy": (lambda: write_npy("a.npy", np.asfortranarray(IGRAM).astype(">c8")), IGRAM, []),
    "envi": (lambda: write_envi("a.int", IGRAM), IGRAM, ["a.hdr"]),
    "snap": (
        write_snap_pair,
        IGRAM,
        ["pair.dim", "pair.data/q_ifg_VV.img", "pair.data/q_ifg_VV.hdr"],
    ),
    "isce": (lambda: write_isce("a.flat", IGRAM), IGRAM, ["a.flat.xml"]),
    "isce with amplitude": (lambda: write_isce("a.unw", AMPLITUDE, PHASE), PHASE, ["a.unw.xml"]),
    "vrt": (lambda: write_vrt("a.geo", PHASE), PHASE, ["a.geo.vrt"]),
    "roi_pac": (lambda: write_roi_pac("a.int", IGRAM), IGRAM, ["a.int.rsc"]),
    "roi_pac with amplitude": (
        lambda: write_roi_pac("a.unw", AMPLITUDE, PHASE),
        PHASE,
        ["a.unw.rsc"],
    ),
    "gamma": (lambda: write_gamma("a.diff", IGRAM), IGRAM, ["scene.dem_par"]),
    "gmt": (lambda: write_gmt("a.grd", PHASE), PHASE, []),
    "hdf5": (
        lambda: write_hdf5("a.h5", wrappedInterferogram=IGRAM, coherence=COHERENCE),
        IGRAM,
        [],
    ),
    "nifti": (lambda: write_nifti("a.nii", PHASE), PHASE, []),
    "nifti.gz": (lambda: write_nifti("a.nii.gz", IGRAM), IGRAM, []),
}


@pytest.mark.parametrize("name", FORMATS)
def test_read_phase_from_each_format_and_its_sidecars(name):
    write, expected, sidecars = FORMATS[name]
    for path in [write(), *sidecars]:
        assert_array_equal(io.read_phase(path).data, expected, strict=True)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("fraction", [0, 0.5, 0.9])
def test_read_phase_rejects_truncated_file(name, fraction):
    path = FORMATS[name][0]()
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * fraction)])
    with pytest.raises(ValueError, match=f"cannot read .*{path.name}"):
        io.read_phase(path)


@pytest.mark.parametrize("nodata", [-9999, 0, np.finfo(np.float32).min])
def test_read_phase_masks_nodata(nodata):
    is_missing = COHERENCE < 0.3
    phase = io.read_phase(
        write_geotiff("a.tif", np.where(is_missing, nodata, PHASE), nodata=nodata)
    )
    assert_array_equal(phase.data, np.where(is_missing, np.nan, PHASE))
    assert phase.georeference.transform == TRANSFORM


@pytest.mark.parametrize(
    ("data", "nodata", "header_value"),
    [(PHASE, np.finfo(np.float32).min, "-3.40282e+38"), (IGRAM, -9999 - 9999j, "-9999")],
)
def test_nodata_mask_matches_gdal(data, nodata, header_value):
    write_envi("a.img", np.where(COHERENCE < 0.95, nodata, data))
    with Path("a.hdr").open("a") as header:
        header.write(
            f"data ignore value = {header_value}\nmap info = {{UTM,1,1,9,9,2,2,3,North}}\n"
        )
    with rasterio.open("a.img") as file:
        missing = file.read_masks(1) == 0
    assert missing.any()
    assert_array_equal(np.isnan(io.read_phase("a.img").data), missing)


@pytest.mark.parametrize("read", [io.read_phase, io.read_coherence, io.read_dem])
def test_alpha_band_is_used_as_mask(read):
    write_geotiff("a.tif", np.stack([COHERENCE, np.float32(255) * (PHASE > 0)]), alpha="yes")
    assert_array_equal(read("a.tif").data, np.where(PHASE > 0, COHERENCE, np.nan))


@pytest.mark.parametrize(
    ("unit", "meters_per_unit"), [("ft", 0.3048), ("US survey foot", 0.30480061), ("m", 1)]
)
def test_read_dem_converts_to_meters(unit, meters_per_unit):
    write_geotiff("a.tif", AMPLITUDE, tags={"units": [unit]})
    assert_allclose(io.read_dem("a.tif").data, AMPLITUDE * meters_per_unit, rtol=3e-7)


@pytest.mark.parametrize("step", [2, -2, None])
def test_netcdf_is_flipped_only_for_ascending_y(step):
    with netcdf_file("a.grd", "w") as file:
        for name, size, unit in (("y", ROWS, step), ("x", COLUMNS, 3)):
            file.createDimension(name, size)
            if step:
                file.createVariable(name, "f8", (name,))[:] = unit * np.arange(size)
        file.createVariable("z", "f4", ("y", "x"))[:] = PHASE
    phase = io.read_phase("a.grd")
    assert_array_equal(phase.data, PHASE[::-1] if step == 2 else PHASE)
    if step:
        assert phase.georeference.transform == (3, 0, -1.5, 0, -2, max(step, 0) * (ROWS - 1) + 1)


def test_read_hdf5_converts_degrees():
    with h5py.File(write_hdf5("a.h5", phase=np.degrees(PHASE), coherence=COHERENCE), "a") as file:
        file["science/HH/phase"].attrs["units"] = "degrees"
    assert_allclose(io.read_phase("a.h5").data, PHASE, atol=1e-6)


def test_read_mask_rejects_other_nifti_orientation():
    like = io.read_phase(write_nifti("a.nii", PHASE[None]))
    mask = nibabel.load(write_nifti("mask.nii", np.uint8(PHASE[None] > 0)))
    mask.as_reoriented([[0, -1], [1, 1], [2, 1]]).to_filename("mirrored.nii")
    nibabel.Nifti1Image(mask.dataobj, np.eye(4)).to_filename("identity.nii")
    for name in ("mask.nii", "identity.nii"):
        assert_array_equal(io.read_mask(name, like=like).data[0], PHASE > 0)
    with pytest.raises(ValueError, match="offset by up to"):
        io.read_mask("mirrored.nii", like=like)


def test_read_nifti_verifies_gzip_checksum():
    content = bytearray(write_nifti("a.nii.gz", np.tile(PHASE, (99, 1, 1))).read_bytes())
    content[-6] ^= 1
    Path("a.nii.gz").write_bytes(content)
    with pytest.raises(ValueError, match="CRC"):
        io.read_phase("a.nii.gz")


def test_read_hdf5_stack_masks_fill_value():
    stack = np.stack([PHASE, np.where(COHERENCE < 0.3, -9999, PHASE)])
    with h5py.File(write_hdf5("a.h5", wrapPhase=stack, coherence=COHERENCE), "a") as file:
        file["science/HH/wrapPhase"].attrs["_FillValue"] = np.float32(-9999)
    phase = io.read_phase("a.h5")
    assert_array_equal(phase.data, np.where(stack == -9999, np.nan, stack))
    assert phase.frame_axis == 0


def test_read_netcdf_selects_variable_by_name_north_up():
    with netcdf_file("a.nc", "w") as file:
        for name, axis, size in (("lat", "north", ROWS), ("lon", "east", COLUMNS)):
            file.createDimension(name, size)
            file.createVariable(name, "f8", (name,))[:] = np.arange(size)
            file.variables[name].units = f"degrees_{axis}"
        for name, values in {"phase": PHASE, "coherence": COHERENCE}.items():
            file.createVariable(name, "f4", ("lat", "lon"))[:] = values[::-1]
    phase = io.read_phase("a.nc")
    assert_array_equal(phase.data, PHASE)
    assert phase.georeference.transform == (1, 0, -0.5, 0, -1, ROWS - 0.5)
    assert_array_equal(io.read_coherence("a.nc", like=phase).data, COHERENCE)


def test_zero_block_is_nodata_but_isolated_zero_is_valid():
    phase = PHASE.copy()
    phase[5, 5] = 0
    assert_array_equal(io.read_phase(write_geotiff("a.tif", phase, nodata=np.nan)).data, phase)
    phase[:3, :3] = 0
    assert np.isnan(io.read_phase(write_geotiff("a.tif", phase, nodata=np.nan)).data[:3, :3]).all()


def test_integer_phase_requires_scale():
    step = np.pi / 2**14
    quantized = np.rint(PHASE / step).astype(np.int16)
    for phase in (
        io.read_phase(write_geotiff("a.tif", quantized, tags={"scales": [step]})),
        io.read_phase(write_geotiff("b.tif", np.degrees(PHASE), tags={"units": ["degrees"]})),
        io.read_phase(write_nifti("c.nii", quantized, slope=step)),
        io.read_phase(write_npy("d.npy", quantized), scale=step),
    ):
        assert_allclose(phase.data, PHASE, atol=step)
    with pytest.raises(ValueError, match="stored as int16 without a scale"):
        io.read_phase("d.npy")


def test_read_nifti_ignores_stale_slope():
    assert_array_equal(io.read_phase(write_nifti("a.nii", PHASE, slope=0.00117)).data, PHASE)


def test_read_nifti_returns_echo_axis_first_and_spacing():
    echoes = np.stack([[PHASE] * 3, [-PHASE] * 3])
    phase = io.read_phase(write_nifti("a.nii", echoes))
    assert_array_equal(phase.data, echoes)
    assert (phase.frame_axis, phase.spacing) == (0, (4, 3, 2))


def test_read_coherence_from_each_encoding():
    like = io.read_phase(write_npy("a.npy", PHASE))
    Path("headerless").mkdir()
    COHERENCE.astype(">f4").tofile("headerless/big")
    COHERENCE.tofile("headerless/little")
    quantized = np.rint(COHERENCE * 255).astype(np.uint8)
    quantized.tofile("headerless/bytes")
    for path in (
        *Path("headerless").iterdir(),
        write_geotiff("bytes.tif", quantized),
        write_geotiff("two.tif", np.stack([AMPLITUDE, COHERENCE])),
        write_isce("isce.cor", AMPLITUDE, COHERENCE),
        write_roi_pac("roi.cor", AMPLITUDE, COHERENCE),
        write_npy("complex.npy", COHERENCE * np.exp(1j * PHASE)),
        write_hdf5("a.h5", wrappedInterferogram=IGRAM, coherenceMagnitude=COHERENCE),
    ):
        assert_allclose(io.read_coherence(path, like=like).data, COHERENCE, atol=0.002)


def test_ambiguous_bands_require_band_option():
    write_geotiff("a.tif", np.stack([PHASE, -PHASE, PHASE / 2]))
    with pytest.raises(ValueError, match="3 bands"):
        io.read_phase("a.tif")
    assert_array_equal(io.read_phase("a.tif", band=2).data, -PHASE)
    write_hdf5("a.h5", one=PHASE, two=-PHASE)
    with pytest.raises(ValueError, match="science/HH/one, science/HH/two"):
        io.read_phase("a.h5")
    assert_array_equal(io.read_phase("a.h5", band="two").data, -PHASE)


def test_rejects_multipage_geotiff():
    tifffile.imwrite("a.tif", np.stack([PHASE] * 5), extratags=[(33550, "d", 3, (1, 1, 0))])
    with pytest.raises(ValueError, match="several pages"):
        io.read_phase("a.tif")


def test_read_phase_rejects_color_image():
    tifffile.imwrite("a.tif", np.arange(90, dtype="u1").reshape(5, 6, 3))
    with pytest.raises(ValueError, match="colors"):
        io.read_phase("a.tif", scale=np.pi / 128)


def test_concurrent_reads_restore_global_settings():
    def get_settings():
        return list(warnings.filters), rasterio.env.get_gdal_config("GDAL_CACHEMAX")

    before = get_settings()
    with ThreadPoolExecutor(4) as pool:
        for phase in pool.map(io.read_phase, [write_envi("a.int", IGRAM)] * 40):
            assert_array_equal(phase.data, IGRAM)
    assert get_settings() == before


def test_only_dependent_formats_require_extras(monkeypatch):
    files = {"geo": write_geotiff("a.tif", PHASE), "mri": write_nifti("a.nii", PHASE)}
    monkeypatch.setitem(sys.modules, "rasterio", None)
    monkeypatch.setitem(sys.modules, "nibabel", None)
    for path in (write_tiff("b.tif", PHASE), write_npy("b.npy", PHASE)):
        io.write_phase(f"out{path.suffix}", PHASE, like=io.read_phase(path))
        assert_array_equal(io.read_phase(f"out{path.suffix}").data, PHASE)
    for extra, path in files.items():
        with pytest.raises(ModuleNotFoundError, match=rf'pip install "napari-sna\[{extra}\]"'):
            io.read_phase(path)


def test_single_hdf5_dataset_is_read_as_frames():
    stack = np.stack([PHASE, -PHASE])
    raster = io.read_phase(write_hdf5("a.h5", phase=stack))
    assert raster.frame_axis == 0
    assert_array_equal(raster.data, stack)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("prefix", ["~", os.fsdecode(b"caf\xe9"), 'a "b" #c?d!', "zip:é"])
@pytest.mark.skipif(sys.platform != "linux", reason="requires file names with arbitrary bytes")
def test_unusual_file_and_directory_names_are_read_and_written(name, prefix):
    write, expected, _ = FORMATS[name]
    Path("source").mkdir()
    with chdir("source"):
        path = write()
    directory = Path("source").rename(prefix)
    if name != "snap":
        for file in directory.glob("a.*"):
            file.rename(file.with_name(prefix + file.name))
        path = Path(prefix + path.name)
    with chdir(directory):
        raster = io.read_phase(path, lazy=True)
        assert_array_equal(raster.data, expected)
        for output in (f"{prefix}b.tif", f"{prefix}b.nii"):
            io.write_raster(output, raster.data, like=raster)
            assert_array_equal(io.read_raster(output).data, expected)


@pytest.mark.parametrize("read", [io.read_dem, io.read_coherence, io.read_raster, io.read_phase])
def test_gamma_zero_is_nodata(read):
    path = write_gamma("a.dem", COHERENCE * (PHASE > 0))
    assert_array_equal(read(path).data, np.where(PHASE > 0, COHERENCE, np.nan))


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("fill", [np.int16(-32768), np.int16(-9999), np.finfo(np.float32).min])
def test_read_dem_masks_undeclared_voids(fill, lazy):
    path = write_npy("a.npy", np.where(PHASE > 0, 0, fill))
    assert_array_equal(io.read_dem(path, lazy=lazy).data, np.where(PHASE > 0, 0, np.nan))


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("fill", [0, 255])
def test_coherence_in_percent_requires_scale(fill, lazy):
    path = write_npy("a.npy", np.where(PHASE > 0, np.rint(100 * COHERENCE), fill).astype(np.uint8))
    with pytest.raises(ValueError, match="percent"):
        io.read_coherence(path, lazy=lazy)
    coherence = io.read_coherence(path, scale=0.01, nodata=fill, lazy=lazy).data
    assert_allclose(coherence, np.where(PHASE > 0, COHERENCE, np.nan), atol=0.005)
