"""Headers and other sidecar files, and rasters that have no header."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from support.rasters import (
    COHERENCE,
    COLUMNS,
    IGRAM,
    PAR,
    PHASE,
    ROWS,
    TRANSFORM,
    write_envi,
    write_gamma,
    write_isce,
    write_roi_pac,
    write_vrt,
)

from napari_sna import io


@pytest.mark.parametrize(("write", "suffix"), [(write_isce, ".xml"), (write_roi_pac, ".rsc")])
def test_header_suffix_may_be_uppercase(write, suffix):
    raster = write("a.int", IGRAM)
    header = Path(f"{raster}{suffix}").rename(f"{raster}{suffix.upper()}")
    for path in (raster, header):
        assert_array_equal(io.read_phase(path).data, IGRAM, strict=True)


@pytest.mark.parametrize("shape", [(10**9, 10**9), (30_000, 30_000), (0, 5), (-3, 5)])
def test_rejects_header_with_invalid_shape(shape):
    with pytest.raises(ValueError, match="cannot read"):
        io.read_phase(write_envi("a.int", IGRAM, shape))


def test_rejects_header_with_wrong_size_or_byte_order():
    write_envi("a.cor", COHERENCE)
    IGRAM.astype(">c8").tofile("a.int")
    with pytest.raises(ValueError, match="belongs to another file"):
        io.read_phase("a.int")
    with pytest.raises(ValueError, match="other byte order"):
        io.read_phase(write_roi_pac("b.int", IGRAM.byteswap()))


def test_vrt_offset_counts_toward_file_size():
    header = Path(f"{write_vrt('a.int', IGRAM)}.vrt")
    header.write_text(header.read_text().replace("<Source", "<ImageOffset>8</ImageOffset><Source"))
    with pytest.raises(ValueError, match="truncated"):
        io.read_phase(header)
    Path("a.int").write_bytes(bytes(8) + IGRAM.tobytes())
    assert_array_equal(io.read_phase(header).data, IGRAM)


@pytest.mark.parametrize(("write", "processor"), [(write_gamma, "gamma"), (write_isce, "isce")])
def test_mintpy_rsc_does_not_override_layout(write, processor):
    content = f"WIDTH {COLUMNS}\nFILE_LENGTH {ROWS}\nPROCESSOR    {processor}\n"
    Path(f"{write('a.cor', COHERENCE)}.rsc").write_text(content)
    assert_array_equal(io.read_coherence("a.cor").data, COHERENCE)


def test_headerless_file_requires_width_and_byte_order():
    IGRAM.astype(">c8").tofile("a.int")
    assert_array_equal(io.read_phase("a.int", width=COLUMNS, dtype=">c8").data, IGRAM)
    for options, message in [
        ({}, "pass width and dtype"),
        ({"width": 7, "dtype": ">c8"}, "not a multiple of 7"),
        ({"width": COLUMNS, "dtype": "<c8"}, "set dtype to '>c8'"),
    ]:
        with pytest.raises(ValueError, match=message):
            io.read_phase("a.int", **options)


@pytest.mark.parametrize(
    "content",
    [
        PAR.replace("\n", "\r\n").encode("utf-8-sig"),
        PAR.replace("\n", "\r").encode("cp1252"),
        PAR.replace("  ", "\t").encode("utf-16"),
        PAR.upper().replace("-", "−").strip().encode(),
    ],
    ids=["windows", "old mac", "utf-16", "upper case"],
)
def test_par_file_accepts_text_variants(content):
    write_gamma("a.int", IGRAM)
    Path("scene.dem_par").write_bytes(content)
    phase = io.read_phase("a.int")
    assert_array_equal(phase.data, IGRAM)
    assert_allclose(phase.georeference.transform, TRANSFORM)


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.upper().encode(),
        lambda text: text.lower().replace("-34", "−34").encode(),
        lambda text: f"\n{text}".replace("\n", "\n \n").encode(),
    ],
    ids=["windows", "utf-16", "upper case", "lower case", "blank lines"],
)
@pytest.mark.parametrize("lazy", [False, True])
def test_envi_and_roi_pac_headers_accept_text_variants(encode, lazy):
    Path("a.img").write_bytes(bytes(4000) + IGRAM.astype(">c8").tobytes())
    IGRAM.tofile("b.int")
    headers = {
        "a.hdr": "ENVI\nsamples = 20\nlines = 12\nbands = 1\nheader offset = 4000\ndata type = 6\n"
        "byte order = 1\nmap info = {Geographic Lat/Lon, 1, 1, 150, -34, 0.001, 0.002}\n",
        "b.int.rsc": "X_FIRST 150\nY_FIRST -34\nX_STEP 0.001\nY_STEP -0.002\nWIDTH 20\n"
        "FILE_LENGTH 12\n",
    }
    for name, text in headers.items():
        Path(name).write_bytes(encode(text))
        phase = io.read_phase(name, lazy=lazy)
        assert_array_equal(phase.data, IGRAM)
        assert phase.georeference.transform == TRANSFORM


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("lazy", [False, True])
def test_isce_and_esri_headers_accept_any_encoding(encoding, lazy):
    xml = Path(f"{write_isce('a.int', IGRAM)}.xml")
    xml.write_text(xml.read_text(), encoding=encoding)
    assert_array_equal(io.read_phase("a.int", lazy=lazy).data, IGRAM)
    heights = np.arange(6, dtype="<i2").reshape(2, 3)
    heights.tofile("b.bil")
    Path("b.hdr").write_text("BYTEORDER I\nNROWS 2\nNCOLS 3\nNBITS 16\n", encoding=encoding)
    Path("b.bil.xml").write_text("<metadata/>", encoding=encoding)  # ArcGIS adds this file.
    assert_array_equal(io.read_dem("b.bil", lazy=lazy).data, heights)


def test_aux_xml_sidecar_does_not_hide_tiff_pages():
    stack = np.stack([PHASE] * 5)
    tifffile.imwrite("a.tif", stack)
    Path("a.tif.aux.xml").write_text("<PAMDataset/>")
    assert_array_equal(io.read_phase("a.tif").data, stack)


def test_rejects_header_with_decimal_commas():
    with Path(f"{write_roi_pac('a.int', IGRAM)}.rsc").open("a") as header:
        header.write("X_FIRST 150,5\nY_FIRST -34\nX_STEP 0,001\nY_STEP -0,002\n")
    with pytest.raises(ValueError, match="decimal commas"):
        io.read_phase("a.int")


def test_conflicting_par_files_require_par_option():
    write_gamma("a.int", IGRAM)
    Path("transposed.par").write_text(f"range_samples: {ROWS}\nazimuth_lines: {COLUMNS}\n")
    with pytest.raises(ValueError, match="match the file size but differ"):
        io.read_phase("a.int")
    assert io.read_phase("a.int", par="transposed.par").data.shape == (COLUMNS, ROWS)
