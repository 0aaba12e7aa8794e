"""Edge cases of input files, file names and interrupts, through the commands."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.ExifTags
import PIL.Image
import pytest
import tifffile
from cli.helpers import list_names, run_command
from numpy.testing import assert_allclose, assert_array_equal
from support import rasters
from support.partitions import assert_canonical, make_quadrant_image, make_quadrant_labels
from support.phases import make_ramp, make_smooth_phase, simulate_speckle, wrap_phase

import napari_sna as sna
from napari_sna import io

IMAGE, LABELS = make_quadrant_image(), make_quadrant_labels()
HOLE = np.zeros(LABELS.shape, bool)
HOLE[20:26, 5:12] = True
RAMP = make_ramp((40, 60), 0.9, 2.4)
PHASE = wrap_phase(RAMP).astype(np.float32)
GAP = np.zeros(RAMP.shape, bool)
GAP[10:18, 20:31] = True
linux_only = pytest.mark.skipif(
    sys.platform != "linux", reason="needs POSIX file names and signals"
)


def save_input(name, data, **options):
    if name.endswith(".npy"):
        np.save(name, data)
    elif name.lower().endswith(".tif"):
        tifffile.imwrite(name, data, **options)
    else:
        image = data if isinstance(data, PIL.Image.Image) else PIL.Image.fromarray(data)
        image.save(name, **options)
    return name


def run_segment(name, options=""):
    assert run_command(f"segment {name} -o out.npy --preview --table --hierarchy {options}") == 0
    return np.load("out.npy")


def run_unwrap(name, options=""):
    command_line = f"unwrap {name} -o out.npy --overwrite --preview --confidence {options}"
    assert run_command(command_line) == 0
    return np.load("out.npy"), np.load("out.conncomp.npy")


def assert_equal_up_to_constant(phase, expected, missing=False):
    assert_array_equal(np.isnan(phase), np.broadcast_to(missing, expected.shape))
    assert np.nanmax(phase - expected) - np.nanmin(phase - expected) < 1e-3


def save_rotated_jpeg():
    exif = PIL.Image.Exif()
    exif[PIL.ExifTags.Base.Orientation] = 6
    return save_input("a.jpg", np.rot90(IMAGE), exif=exif, quality=100, subsampling=0)


def add_alpha(image, alpha):
    return np.dstack([image, np.broadcast_to(alpha, LABELS.shape)]).astype(image.dtype)


PLANES = np.moveaxis(add_alpha(IMAGE, LABELS == 4), -1, 0).astype("u2")
IMAGE_WRITERS = {
    "0-1": lambda: save_input("a.npy", IMAGE / 255),
    "0-255": lambda: save_input("a.tif", IMAGE.astype("f4"), photometric="rgb"),
    "12 bits, big-endian": lambda: save_input("a.TIF", IMAGE.astype("u2") * 16, byteorder=">"),
    "Fortran order": lambda: save_input("a.npy", np.asfortranarray(IMAGE, ">f4")),
    "opaque": lambda: save_input("a.png", add_alpha(IMAGE, 255)),
    "palette": lambda: save_input("a.png", PIL.Image.fromarray(IMAGE).quantize(64)),
    "CMYK": lambda: save_input("a.jpg", PIL.Image.fromarray(IMAGE).convert("CMYK"), quality=100),
    "EXIF": save_rotated_jpeg,
    "fluorescence": lambda: save_input("a.ome.tif", PLANES, metadata={"axes": "CYX"}),
    "fluorescence, last": lambda: save_input("a.npy", np.moveaxis(PLANES, 0, -1)),
}
MASKED_IMAGE_WRITERS = {
    "transparent": lambda: save_input("a.png", add_alpha(IMAGE, 255 * ~HOLE)),
    "gray with alpha": lambda: save_input(
        "a.png", add_alpha((LABELS * 60).astype("u1"), 255 * ~HOLE)
    ),
    "NaN": lambda: save_input("a.npy", np.where(HOLE[..., None], np.nan, IMAGE)),
    "infinity": lambda: save_input("a.npy", np.where(HOLE[..., None], -np.inf, IMAGE)),
    "mask": lambda: f"{save_input('a.png', IMAGE)} --mask {save_input('m.png', ~HOLE)}",
}


@pytest.mark.parametrize("kind", IMAGE_WRITERS | MASKED_IMAGE_WRITERS)
def test_image_encodings_give_same_regions(kind):
    name = (IMAGE_WRITERS | MASKED_IMAGE_WRITERS)[kind]()
    expected = LABELS * ~(HOLE & (kind in MASKED_IMAGE_WRITERS))
    assert_array_equal(run_segment(name), expected)
    command_line = f"cluster {name} -n 4 -o c.npy --distance sqeuclidean --preview --table"
    assert run_command(command_line) == 0
    assert len(np.unique(10 * np.load("c.npy") + expected)) == len(np.unique(expected))
    assert run_command(f"distance-map {name} -o d.npy --preview") == 0
    assert_array_equal(np.isnan(np.load("d.npy")), expected == 0)
    assert run_command(f"grow-regions {name} -o g.npy --preview --table") == 0
    assert not np.load("g.npy")[expected == 0].any()


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50,), (30, 20), (20, 32, 32)])
@pytest.mark.parametrize("value", [7, np.nan])
def test_constant_image_is_one_region_and_nan_image_none(shape, value):
    labels = run_segment(save_input("a.npy", np.full(shape, value)))
    assert_array_equal(labels, np.full(shape, value == 7, labels.dtype), strict=True)
    assert run_command("distance-map a.npy --preview") == 0
    assert run_command("grow-regions a.npy --preview") == 0


def test_disconnected_mask_gives_connected_labels():
    mask = ~HOLE
    mask[:, 10] = False
    assert_canonical(
        run_segment(save_input("a.png", IMAGE), f"--mask {save_input('m.png', mask)}"), 6
    )


def test_label_count_exceeds_uint16(capsys):
    save_input("a.npy", np.indices((260, 260)).sum(axis=0) % 2)
    assert run_command("segment a.npy --beta 0.01 --hierarchy") == 0
    for labels in (tifffile.imread("a_labels.tif"), sna.load("a_labels.sna").labels):
        assert len(np.unique(labels)) == 260**2
    assert run_command("segment a.npy --beta 0.01 -o b.png") == 1
    assert "write .tif" in capsys.readouterr().err


def test_volume_measurements_use_voxel_spacing():
    volume = np.stack([(LABELS * 60).astype("u1")] * 8)
    metadata = {"axes": "ZYX", "PhysicalSizeZ": 3, "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.5}
    assert_array_equal(
        run_segment(save_input("a.ome.tif", volume, metadata=metadata)), [LABELS] * 8
    )
    assert_allclose(pd.read_csv("out.csv")["area"], np.bincount(LABELS.ravel())[1:] * 8 * 0.75)


@pytest.mark.parametrize("command", ["segment", "cluster -n 4", "grow-regions", "distance-map"])
def test_output_keeps_georeference_of_image(command):
    rasters.write_geotiff("a.tif", np.moveaxis(IMAGE, -1, 0))
    assert run_command(f"{command} a.tif -o b.tif") == 0
    assert io.read_raster("b.tif").georeference.transform == rasters.TRANSFORM
    Path("a.tif.ovr").write_text("not a TIFF, so reading the georeference fails")
    before = list_names()
    assert run_command(f"{command} a.tif -o c.tif --preview") == 1
    assert list_names() == before


def write_envi_header():
    return rasters.write_envi("a.int", np.exp(1j * PHASE), RAMP.shape).with_suffix(".hdr")


PHASE_WRITERS = {
    "complex": lambda: save_input("a.npy", np.exp(1j * RAMP)),
    "0 to 2 pi": lambda: save_input("a.tif", RAMP % (2 * np.pi)),
    "negative scale": lambda: f"{save_input('a.npy', -np.degrees(PHASE))} --scale -pi/180",
    "sidecar": write_envi_header,
}
MASKED_PHASE_WRITERS = {
    "NaN": lambda: save_input("a.npy", np.where(GAP, np.nan, PHASE)),
    "infinity": lambda: save_input("a.npy", np.where(GAP, np.inf, PHASE)),
    "complex zero": lambda: save_input("a.npy", np.exp(1j * RAMP) * ~GAP),
    "no-data in metadata": lambda: rasters.write_geotiff(
        "a.tif", np.where(GAP, -9999, PHASE), nodata=-9999
    ),
    "no-data option": lambda: f"{save_input('a.npy', np.where(GAP, -3e38, PHASE))} --nodata -3e38",
    "mask": lambda: f"{save_input('a.npy', PHASE)} --mask {save_input('m.png', ~GAP)}",
    "NaN coherence": lambda: (
        f"{save_input('a.npy', PHASE)} --corr {save_input('c.npy', np.where(GAP, np.nan, 0.9))}"
    ),
}


@pytest.mark.parametrize("kind", PHASE_WRITERS | MASKED_PHASE_WRITERS)
def test_phase_encodings_unwrap_steep_ramp_exactly(kind):
    name, missing = (
        (PHASE_WRITERS | MASKED_PHASE_WRITERS)[kind](),
        GAP & (kind in MASKED_PHASE_WRITERS),
    )
    phase, components = run_unwrap(name)
    assert_equal_up_to_constant(phase, RAMP, missing)
    assert_array_equal(components, ~missing)
    assert run_command(f"dem {name} --height-of-ambiguity {2 * np.pi} -o dem.npy --preview") == 0
    assert_equal_up_to_constant(np.load("dem.npy"), RAMP, missing)


@pytest.mark.parametrize("shape", [(1, 40), (2, 2), (5, 5), (3, 5000)])
def test_unwrap_small_and_elongated_shapes(shape):
    expected = make_ramp(shape, 0.9, 0.2)
    assert_equal_up_to_constant(run_unwrap(save_input("a.npy", wrap_phase(expected)))[0], expected)


def test_unwrap_fully_masked_phase_and_masked_strip():
    phase, components = run_unwrap(save_input("a.npy", PHASE * np.nan))
    assert (np.isnan(phase) & (components == 0)).all()
    strip = GAP[12]
    phase, components = run_unwrap(save_input("a.npy", np.where(strip, np.nan, PHASE)))
    assert_equal_up_to_constant(phase, RAMP, strip)
    assert sorted(components[0, [0, -1]]) == [1, 2]


def test_coherence_encodings_give_same_phase():
    igram, corr = simulate_speckle(make_smooth_phase((60, 80)), coherence=0.7)
    codes = np.rint(255 * corr).astype("u1")
    codes[:9] = 255
    corr = codes / np.float32(255)
    expected = sna.unwrap(igram, corr, 8).phase
    assert np.abs(wrap_phase(expected - np.angle(igram))).max() < 1e-4
    for name in (
        save_input("bytes.png", codes),
        save_input("over.npy", np.where(codes == 255, 1.2, corr)),
        rasters.write_geotiff("bands.tif", np.stack([100 * abs(igram), corr])),
    ):
        assert_allclose(
            run_unwrap(save_input("a.npy", igram), f"--corr {name} --nlooks 8")[0], expected
        )


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("segment empty.npy", "(0, 5)"),
        ("segment absent.png", "sna: absent.png: No such file"),
        ("segment a.npy --mask absent.png", "sna: a.npy: absent.png: No such file"),
        ("segment a.npy -o c.npy", "only with --overwrite"),
        ("segment a.npy --mask c.npy -o c.npy --overwrite", "is an input"),
        ("segment a.npy a_labels_preview.png --preview --overwrite", "and an output of a.npy"),
        ("unwrap a.npy a.unw.conncomp.npy --overwrite", "and an output of a.npy"),
        ("unwrap empty.npy", "(0, 5)"),
        ("unwrap c.npy", "as --scale"),
        ("unwrap a.npy --corr short.npy", "(40, 59)"),
    ],
)
def test_invalid_input_reports_cause_and_writes_nothing(command_line, message, capsys):
    arrays = {"a": PHASE, "c": GAP.astype("u1"), "empty": np.zeros((0, 5)), "short": GAP[:, 1:] / 1}
    before = sorted(save_input(f"{name}.npy", array) for name, array in arrays.items())
    assert run_command(command_line) == 1
    assert message in capsys.readouterr().err
    assert list_names() == before


def test_inputs_with_same_stem_get_distinct_previews():
    command_line = f"unwrap {save_input('a.npy', PHASE)} {save_input('a.tif', -PHASE)} --preview"
    assert run_command(command_line) == 0
    assert {"a_npy.unw_preview.png", "a_tif.unw_preview.png"} < set(list_names())


@linux_only
@pytest.mark.parametrize("command", ["segment", "unwrap"])
def test_unusual_file_names_with_ascii_stdout(command):
    stems = ["żółć 画像", "-o", "=1+1", "[a]*?", "{name} 100%", "a.b.c", os.fsdecode(b"caf\xe9")]
    for stem in stems:
        save_input(f"{stem}.tif", PHASE)
    command_line = [sys.executable, "-m", "napari_sna", command, ".", "-o", "out", "--preview"]
    process = subprocess.run(
        command_line, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert (process.returncode, process.stderr) == (0, b"")
    assert len(process.stdout.splitlines()) == len(stems)
    suffix = "_labels.tif" if command == "segment" else ".unw.tif"
    assert all(Path("out", stem + suffix).is_file() for stem in stems)


@linux_only
@pytest.mark.parametrize("threads", ["1", "2"])
def test_sigint_during_batch_leaves_no_partial_file(threads):
    save_input("0.png", IMAGE)
    for index in range(1, 6):
        save_input(f"{index}.png", make_quadrant_image((900, 900), noise=30))
        Path(f"{index}_labels.tif").write_text("old")
    before = list_names()
    command_line = f"-m napari_sna segment . --overwrite --sampler anneal --threads {threads}"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = subprocess.Popen([sys.executable, *command_line.split()], **pipes)
    assert process.stdout.readline().startswith("0_labels.tif")
    time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert (process.communicate(timeout=60)[1], process.returncode) == ("sna: interrupted\n", 130)
    assert list_names() == sorted([*before, "0_labels.tif"])
    assert {Path(f"{index}_labels.tif").read_text() for index in range(3, 6)} == {"old"}


def test_concurrent_jobs_match_api(capsys):
    images = {f"{seed}.png": make_quadrant_image(noise=40, seed=seed) for seed in range(7)}
    for name, image in images.items():
        save_input(name, image)
    assert run_command("segment . --threads 4") == 0
    targets = [command_line.split(":")[0] for command_line in capsys.readouterr().out.splitlines()]
    for target, image in zip(targets, images.values(), strict=True):
        assert_array_equal(tifffile.imread(target), sna.segment(image).labels)
