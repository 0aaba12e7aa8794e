"""`sna unwrap` and `sna dem`."""

import re
import subprocess
import sys
from inspect import signature
from pathlib import Path

import nibabel
import numpy as np
import PIL.Image
import pytest
import rasterio
import tifffile
from cli.helpers import list_names, run_command
from numpy.testing import assert_allclose, assert_array_equal
from support.rasters import TRANSFORM, write_envi, write_geotiff

import napari_sna as sna
from napari_sna import pipelines
from napari_sna.io.raster_reader import ReadOptions
from napari_sna.simulation import simulate

ROWS, COLUMNS = np.mgrid[:40, :60]
RAMP = (0.5 * ROWS + 0.8 * COLUMNS + 0.1).astype(np.float32)
IGRAM = np.exp(1j * RAMP).astype(np.complex64)
HEIGHTS = RAMP * 100 / (2 * np.pi)
HEIGHT_OPTIONS = f"--height-of-ambiguity 100 --tie-points 5,6,{HEIGHTS[5, 6]}"


@pytest.fixture(autouse=True)
def input_directory(working_directory):
    Path("in").mkdir()
    write_geotiff("in/a.int.tif", IGRAM)


def assert_is_ramp(phase, ramp=RAMP):
    cycles = (phase - ramp) / (2 * np.pi)
    assert_allclose(cycles, np.rint(cycles.flat[0]), atol=1e-4)


def test_help_imports_no_file_format():
    command = [sys.executable, "-X", "importtime", "-m", "napari_sna", "dem", "--help"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split()[-1] for line in process.stderr.splitlines()}
    assert "--height-of-ambiguity" in process.stdout
    assert not imported & {"rasterio", "nibabel", "tifffile", "PIL", "napari"}


@pytest.mark.parametrize(
    ("command", "functions", "excluded"),
    [
        ("unwrap", [pipelines.unwrap_file, pipelines.Blocks, sna.unwrap], set()),
        (
            "dem",
            [pipelines.dem_file, sna.unwrap, sna.height],
            {"phase", "frame_axis", "block_size", "store"},
        ),
    ],
)
def test_options_match_api_signatures(command, functions, excluded, capsys):
    with pytest.raises(SystemExit):
        run_command(f"{command} --help")
    flags = re.findall(r"^  --([\w-]+)", capsys.readouterr().out, re.MULTILINE)
    keywords = {name for function in functions for name in signature(function).parameters}
    keywords |= ReadOptions.__optional_keys__ | {"corr_band", "settings"}
    keywords -= excluded | {"source", "target", "igram", "options", "progress", "lazy"}
    keywords -= {"init", "snaphu_options"}
    assert {flag.replace("-", "_") for flag in flags} - {"flat_earth_phase"} == keywords


def test_unwrap_writes_georeferenced_phase_and_components(capsys):
    write_geotiff("coh.tif", np.full(RAMP.shape, 240, np.uint8))
    assert run_command("unwrap in/a.int.tif --corr coh.tif --nlooks 5 -o phase.tif") == 0
    assert capsys.readouterr().out == "phase.tif: 100.0% of the phase in 1 component\n"
    with rasterio.open("phase.tif") as phase, rasterio.open("phase.conncomp.tif") as components:
        assert_is_ramp(phase.read(1))
        assert_array_equal(components.read(1), np.ones(RAMP.shape, np.uint16), strict=True)
        assert phase.transform[:6] == components.transform[:6] == TRANSFORM


def test_unwrap_outputs_match_api():
    mask = abs(COLUMNS - 25) > 2
    PIL.Image.fromarray(mask).save("mask.png")
    command_line = "unwrap in/a.int.tif --mask mask.png -o out --preview --confidence --hierarchy"
    assert run_command(command_line) == 0
    expected = sna.unwrap(IGRAM, mask=mask)
    assert_array_equal(tifffile.imread("out/a.unw.tif"), expected.phase)
    assert_array_equal(tifffile.imread("out/a.unw.conncomp.tif"), expected.components)
    assert_array_equal(tifffile.imread("out/a.unw.confidence.tif"), expected.confidence)
    assert_array_equal(sna.load("out/a.unw.sna").labels, expected.hierarchy.labels)
    preview = np.asarray(PIL.Image.open("out/a.unw_preview.png"))
    assert_array_equal(preview[:, :60].any(axis=-1), mask)


def test_potts_options_reach_api():
    options = "--method potts --beta 0.1,0.4 --coherence-exponent 3 --phase-weight 0.5"
    assert run_command(f"unwrap in/a.int.tif {options} --hierarchy") == 0
    parameters = sna.load("in/a.unw.sna").parameters
    assert (parameters["beta"], parameters["coherence_exponent"], parameters["phase_weight"]) == (
        [0.1, 0.4],
        3,
        0.5,
    )
    assert run_command(f"dem in/a.int.tif {HEIGHT_OPTIONS} --method potts --cost residual") == 0
    assert_allclose(tifffile.imread("in/a.dem.tif"), HEIGHTS, atol=0.01)


def test_directory_selects_interferograms_and_expands_name_pattern(capsys):
    write_envi("in/b.int", IGRAM.conj(), RAMP.shape)
    Path("in/broken.tif").write_bytes(b"II*\0")
    for name, nan_row in (("a", 10), ("b", 20)):
        np.save(f"in/{name}_q.npy", np.where((nan_row == ROWS) & (COLUMNS == 9), np.nan, 0.9))
    write_geotiff("in/amp_vv.tif", abs(IGRAM))
    for _ in range(2):  # The second run must skip the outputs of the first.
        assert run_command("unwrap in --corr in/{name}_q.npy --overwrite") == 1
        errors = capsys.readouterr().err
        assert "amp_vv.tif" in errors
        assert "1 of 3 files failed" in errors
    for name, nan_row in (("a", 10), ("b", 20)):
        assert np.argwhere(np.isnan(tifffile.imread(f"in/{name}.unw.tif"))).tolist() == [
            [nan_row, 9]
        ]


def test_unwrap_headerless_file_with_scale_and_nodata():
    codes = np.rint(RAMP * 100 / np.pi).astype(int) % 200
    np.where(ROWS < 38, codes, 255).astype(np.uint8).tofile("a.pha")
    assert run_command("unwrap a.pha --width 60 --dtype uint8 --scale 2pi/200 --nodata 255") == 0
    phase = tifffile.imread("a.unw.tif")
    assert np.isnan(phase[38:]).all()
    assert np.ptp((phase - RAMP)[:38]) < 2 * np.pi / 199


def test_degrees_error_suggests_valid_scale(capsys):
    np.save("a.npy", np.angle(np.exp(1j * RAMP), deg=True))
    assert run_command("unwrap a.npy") == 1
    assert "in degrees: pass --scale pi/180" in capsys.readouterr().err
    assert run_command("unwrap a.npy --scale pi/180") == 0
    assert_is_ramp(np.load("a.unw.npy"), RAMP)


def test_unwrap_writes_1d_phase_as_row():
    np.save("a.npy", np.exp(1j * RAMP[0]))
    assert run_command("unwrap a.npy -o a.tif") == 0
    assert_is_ramp(tifffile.imread("a.tif"), RAMP[:1])


def test_unwrap_multi_echo_nifti_writes_nifti():
    volume = RAMP + 0.3 * np.arange(6)[:, None, None]
    echoes = np.stack([volume, 2 * volume])
    affine = np.diag([1, 2, 3, 1.0])
    nibabel.Nifti1Image(np.angle(np.exp(1j * echoes)).T, affine).to_filename("a.nii.gz")
    nibabel.Nifti1Image(np.ones(volume.shape).T, affine).to_filename("mag.nii")
    assert run_command("unwrap a.nii.gz --weights mag.nii --preview") == 0
    result = nibabel.load("a.unw.nii.gz")
    assert_array_equal(result.affine, affine)
    for phase, expected in zip(result.get_fdata().T, echoes, strict=True):
        assert_is_ramp(phase, expected)
    assert {"a.unw.conncomp.nii.gz", "a.unw_preview.png"} < set(list_names("."))


def test_unwrap_accepts_last_frame_axis():
    np.save("a.npy", np.dstack([IGRAM, IGRAM.conj()]))
    np.save("coh.npy", np.full(RAMP.shape, 0.9))
    assert run_command("unwrap a.npy --frame-axis -1 --corr coh.npy") == 0
    assert_is_ramp(np.load("a.unw.npy")[..., 1], -RAMP)


def test_output_requires_overwrite_and_never_replaces_input(capsys):
    Path("in/a.unw.conncomp.tif").write_text("existing")
    assert run_command("unwrap in/a.int.tif") == 1
    assert list_names("in") == ["a.int.tif", "a.unw.conncomp.tif"]
    before = write_geotiff("old.tif", HEIGHTS).read_bytes()
    command_line = f"dem in/a.int.tif {HEIGHT_OPTIONS} --reference old.tif -o old.tif --overwrite"
    assert run_command(command_line) == 1
    assert "is an input" in capsys.readouterr().err
    assert Path("old.tif").read_bytes() == before


def test_dem_error_is_within_phase_noise():
    pair = simulate()
    write_geotiff("pair.int.tif", pair.igram)
    write_geotiff("pair.cor.tif", pair.coherence, nodata=0)
    rows, columns = (size // 4 * 4 for size in pair.height.shape)
    reference = pair.height[:rows, :columns].reshape(rows // 4, 4, -1, 4).mean(axis=(1, 3))
    write_geotiff("reference.tif", reference, (0.004, 0.0, 150.0, 0.0, -0.008, -34.0))
    options = f"--nlooks {pair.nlooks} --height-of-ambiguity {pair.height_of_ambiguity}"
    command_line = f"dem pair.int.tif --corr pair.cor.tif {options} --reference reference.tif"
    assert run_command(command_line) == 0
    error = tifffile.imread("pair.dem.tif") - pair.height
    assert np.isnan(error[pair.water]).all()
    is_valid = np.isfinite(error)
    assert is_valid[~pair.water].mean() > 0.97
    noise = np.angle(pair.igram * np.exp(-1j * pair.phase)) * pair.height_of_ambiguity / (2 * np.pi)
    assert np.sqrt(np.mean(error[is_valid] ** 2)) < 1.05 * np.sqrt(np.mean(noise[is_valid] ** 2))


def test_dem_reads_geographic_tie_points_and_geometry_raster():
    Path("points.csv").write_text("lon;lat;height\n150,0065;-34,011;500\n")
    write_geotiff("angle.tif", np.full(RAMP.shape, 30, np.float32))
    geometry = (
        "--wavelength 0.05 --baseline -100 --slant-range 800000 --incidence angle.tif --keep all"
    )
    command_line = f"dem in/a.int.tif {geometry} --tie-points points.csv -o out.tif --preview"
    assert run_command(command_line) == 0
    # 0.05 * 800,000 * sin 30° / (2 * 100) is 100 meters per cycle.
    assert_allclose(tifffile.imread("out.tif"), HEIGHTS - HEIGHTS[5, 6] + 500, atol=0.01)
    assert PIL.Image.open("out_preview.png").size == (60, 40)


def test_dem_keeps_cycles_and_components_of_unwrapped_input(capsys):
    stepped_phase = RAMP + np.float32(6 * np.pi) * (COLUMNS > 30)
    Path("unw").mkdir()
    write_geotiff("unw/b.unw.tif", stepped_phase)
    write_geotiff(
        "unw/b.unw.conncomp.tif", np.where(ROWS < 35, 1, 65535).astype("u2"), nodata=65535
    )
    assert run_command(f"dem unw {HEIGHT_OPTIONS}") == 0
    expected = np.where(ROWS < 35, HEIGHTS + 300 * (COLUMNS > 30), np.nan)
    assert_allclose(tifffile.imread("unw/b.dem.tif"), expected, atol=0.01)
    assert run_command(f"dem unw/b.unw.tif {HEIGHT_OPTIONS} --nlooks 3 -o other.tif") == 1
    assert "--nlooks has no effect: omit it, or pass --no-unwrapped" in capsys.readouterr().err
    command_line = f"dem unw/b.unw.tif {HEIGHT_OPTIONS} --no-unwrapped --keep all -o other.tif"
    assert run_command(command_line) == 0
    assert_allclose(tifffile.imread("other.tif"), HEIGHTS, atol=0.01)


@pytest.mark.parametrize("options", ["", "--block-size 32 --memory 8GB"])
@pytest.mark.parametrize("name", ["b.unw.tif", "b_unw_phase.tif", "with_components.tif"])
def test_unwrap_rejects_unwrapped_product_unless_asked(name, options, capsys):
    write_geotiff(name, RAMP + np.float32(6 * np.pi) * (COLUMNS > 30))
    write_geotiff("with_components.conncomp.tif", np.ones(RAMP.shape, np.uint16))
    assert run_command(f"unwrap {name} -o out.npy {options}") == 1
    assert re.search("already unwrapped.*--rewrap", capsys.readouterr().err)
    assert run_command(f"unwrap {name} -o out.npy {options} --rewrap") == 0
    assert_is_ramp(np.load("out.npy"))


@pytest.mark.parametrize("command", ["unwrap", "dem --height-of-ambiguity 9"])
def test_phase_of_several_cycles_is_reported(command, capsys):
    np.save("b.npy", RAMP)
    np.save("c.npy", np.where(ROWS == 3, np.inf, RAMP % (2 * np.pi)))
    assert run_command(f"{command} b.npy c.npy") == 0
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("sna: b.npy spans 10.6 cycles, so it may be unwrapped already")


def test_unwrap_warns_about_coherence_file_name(capsys):
    write_geotiff("coh.tif", np.full(RAMP.shape, 0.7, np.float32))
    assert run_command("unwrap in/a.int.tif coh.tif") == 0
    expected = "sna: reading coh.tif as phase, but its name suggests otherwise\n"
    assert capsys.readouterr().err == expected


def test_dem_reports_unknown_offset_and_requires_geometry(capsys):
    assert run_command("dem in --height-of-ambiguity 100") == 0
    assert "up to a constant" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="2"):
        run_command("dem in")
