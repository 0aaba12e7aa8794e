"""Corrupt files are read, or rejected with a message, without exhausting memory."""

import gzip
import re
import struct
import warnings
import zipfile
import zlib
from functools import partial
from io import BytesIO
from pathlib import Path
from random import Random

import nibabel
import numpy as np
import PIL.Image
import pytest
import rasterio
import tifffile
import zarr
from support import rasters
from support.memory import limit_address_space
from support.partitions import make_blob_image
from support.rasters import IGRAM, PHASE, TRANSFORM

import napari_sna as sna
from napari_sna import io

MUTATION_COUNT = 150
MEMORY_ALLOWANCE = 2**29
EXTREME_NUMBERS = [b"0", b"-1", b"0.5", b"30000", b"4294967297", b"9" * 30, b"1e999", b"nan", b""]
EXTREME_UINT32 = [0, 1, 30_000, 2**31 - 1, 2**32 - 1]


@pytest.fixture(autouse=True)
def _working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_with_memory_limit(read, path):
    """Return `read(path)` under a limit on address space, or the ValueError that rejects it."""
    try:
        with limit_address_space(MEMORY_ALLOWANCE), warnings.catch_warnings(action="ignore"):
            return read(path)
    except MemoryError as error:
        if "is available" not in str(error):  # Only check_available_memory has this text.
            raise
        return ValueError(str(error))
    except ValueError as error:
        cause = error
        while cause is not None:
            if isinstance(cause, MemoryError):
                raise
            cause = cause.__cause__ or cause.__context__
        return error


def mutate_bytes(content, random):
    """Return `content` truncated, or with one number, uint32, byte or byte range changed."""
    offset = random.randrange(min(len(content), random.choice([300, len(content)])))
    numbers = list(re.finditer(rb"\d+(\.\d+)?", content))
    match random.randrange(6):
        case 0:
            return content[:offset]
        case 1 | 2 if numbers:
            number = random.choice(numbers)
            replacement = random.choice(EXTREME_NUMBERS)
            return content[: number.start()] + replacement + content[number.end() :]
        case 3:
            offset -= offset % 2
            replacement = struct.pack("<I", random.choice(EXTREME_UINT32))
            return content[:offset] + replacement + content[offset + 4 :]
        case 4:
            return content[:offset] + content[random.randrange(len(content)) :]
    return content[:offset] + random.randbytes(1) + content[offset + 1 :]


def fuzz_file(mutated_path, read, path=None):
    """Read mutations of `mutated_path`, and return the results that were not rejected.

    `path` is the file to open, if `mutated_path` is its header or a part of it.
    """
    mutated_path, random = Path(mutated_path), Random(0)
    content, results = mutated_path.read_bytes(), []
    read(path or mutated_path)
    for _ in range(MUTATION_COUNT):
        mutated_path.write_bytes(mutate_bytes(content, random))
        results.append(read_with_memory_limit(read, path or mutated_path))
    accepted = [result for result in results if not isinstance(result, ValueError)]
    assert len(accepted) < MUTATION_COUNT
    return accepted


@pytest.mark.parametrize(
    "text",
    [
        "3 4 1250.5\n10 17 -12\n",
        'Name;Height (m);Row;Col\n"Pic; nord";1.250,5;3;4\n',
        "# WGS 84\nlat,lon,elevation\n-34.007,150.0045,1250.5\n",
        "x\ty\tz\n150.0045\t-34.007\t1250.5\n",
    ],
)
def test_fuzz_tie_points(text):
    Path("ties.csv").write_text(text)
    like = io.Raster(PHASE, io.Georeference(TRANSFORM, "EPSG:4326"))
    for points in fuzz_file("ties.csv", lambda path: io.read_tie_points(path, like=like)):
        assert points.shape[1] == 3
        assert np.isfinite(points).all()


@pytest.mark.parametrize(
    "text",
    ["\n" * 10**6, "1 2 " + "3" * 10**5 + "x", "a,b;c d\n" * 10**6],
    ids=["blank lines", "one long number", "no header"],
)
def test_long_malformed_text_is_rejected(text):
    """Each of these takes minutes or hours if a regular expression backtracks."""
    Path("a.par").write_text(text + "?")
    IGRAM.tofile("a.diff")
    assert isinstance(read_with_memory_limit(io.read_tie_points, "a.par"), ValueError)
    assert isinstance(read_with_memory_limit(io.read_phase, "a.diff"), ValueError)


# rasterio prints an unraisable exception if a GDAL message has bytes that are not UTF-8.
@pytest.mark.qt_no_exception_capture
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    ("write", "header"),
    [
        (rasters.write_gamma, "scene.dem_par"),
        (rasters.write_envi, "a.hdr"),
        (rasters.write_isce, "a.int.xml"),
        (rasters.write_roi_pac, "a.int.rsc"),
        (rasters.write_vrt, "a.int.vrt"),
        (rasters.write_geotiff, "a.int"),
    ],
)
def test_fuzz_raster_headers(write, header):
    for raster in fuzz_file(header, io.read_raster, write("a.int", IGRAM)):
        assert raster.data.nbytes < 2**24
        if raster.georeference and raster.georeference.transform:
            assert np.isfinite(raster.georeference.transform).all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"ome": True},
        {"imagej": True},
        *({"compression": name} for name in ("zlib", "zstd", "jpeg")),
        {"compression": "zstd", "tile": (16, 16)},
    ],
    ids=str,
)
def test_fuzz_tiff(options):
    stack = np.arange(120, dtype=np.uint8).reshape(2, 2, 5, 6)
    tifffile.imwrite("a.tif", stack, metadata={"axes": "TCYX"}, **options)
    for file in fuzz_file("a.tif", io.read_image):
        assert file.data.nbytes < 2**24


def write_sparse_tiff(side):
    tiles = {"tiled": True, "blockxsize": 16, "blockysize": 16, "sparse_ok": True}
    profile = {"transform": rasterio.Affine(*TRANSFORM), "nodata": -9, "dtype": "float32"}
    with rasterio.open("a.tif", "w", "GTiff", side, side, 1, **tiles, **profile) as file:
        file.write(PHASE[None], window=((0, 12), (0, 20)))
    return "a.tif"


@pytest.mark.parametrize("read", [io.read_image, io.read_raster])
def test_fuzz_sparse_tiff(read):
    for file in fuzz_file(write_sparse_tiff(48), read):
        assert file.data.nbytes < 2**24


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".gif", ".bmp", ".webp", ".ppm", ".npy"])
def test_fuzz_pillow_formats_and_npy(suffix):
    pixels = np.uint8(255 * np.stack([rasters.COHERENCE] * 3, axis=-1))
    name = f"a{suffix}"
    np.save(name, pixels) if suffix == ".npy" else PIL.Image.fromarray(pixels).save(name)
    fuzz_file(name, io.read_image)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_fuzz_nifti(name):
    def compress_and_read(_):
        Path("a.nii.gz").write_bytes(gzip.compress(Path("a.nii").read_bytes(), 1))
        return io.read_phase(name)

    nibabel.Nifti1Image(PHASE.reshape(4, 3, 10, 2), np.eye(4)).to_filename("a.nii")
    for raster in fuzz_file("a.nii", compress_and_read):
        assert raster.data.size <= 8 * PHASE.size


@pytest.mark.parametrize(
    ("mutated_path", "lazy"),
    [("zarr.json", False), ("0/zarr.json", False), ("0/zarr.json", True), ("0/c/0/0", False)],
)
def test_fuzz_ome_zarr(mutated_path, lazy):
    io.write_raster("a.zarr", PHASE)
    fuzz_file(f"a.zarr/{mutated_path}", partial(io.read_image, lazy=lazy), "a.zarr")


def write_oversized_header(name, side):
    """Write a small file whose header declares `side` by `side` pixels."""
    path, pixels = Path(name), np.ones((16, 16), np.uint8)
    if path.suffix == ".tif":
        tifffile.imwrite(path, pixels, compression=path.stem, metadata=None)
        with tifffile.TiffFile(path, mode="r+b") as tiff:
            for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
                tiff.pages.first.tags[tag].overwrite(side)
    elif path.suffix == ".npy":
        with path.open("wb") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": (side, side)}
            np.lib.format.write_array_header_1_0(file, header)
    elif ".nii" in name:
        header = nibabel.Nifti1Header()
        header.set_data_shape((side, side))
        content = header.binaryblock + bytes(260)
        path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    else:
        PIL.Image.fromarray(pixels).save(path)
        content = bytearray(path.read_bytes())
        if path.suffix == ".png":
            struct.pack_into(">2I", content, 16, side, side)
            struct.pack_into(">I", content, 29, zlib.crc32(content[12:29]))
        else:
            struct.pack_into(">2H", content, content.index(b"\xff\xc0") + 5, side, side)
        path.write_bytes(content)
    return path


@pytest.mark.parametrize(
    "name", ["zstd.tif", "jpeg.tif", "lzma.tif", "a.png", "a.jpg", "a.npy", "a.nii", "a.nii.gz"]
)
def test_oversized_header_is_rejected_even_if_array_fits_in_memory(name):
    path = write_oversized_header(name, 6000)
    assert "truncated" in str(read_with_memory_limit(io.read_raster, path))


@pytest.mark.parametrize(
    ("side", "chunk", "lazy", "message"),
    [
        (30_000, 1000, False, "GB is available"),
        (10**6, 1000, False, r"limit is 2**30"),
        (10**9, 1000, True, "limit of 2**18"),
        (10**6, 10**6, True, "GB is available"),
        (9000, 1, False, "too large for chunks"),
    ],
)
def test_oversized_zarr_is_rejected(side, chunk, lazy, message):
    zarr.create_array("a.zarr", shape=(side, side), chunks=(chunk, chunk), dtype="f4")
    assert message in str(read_with_memory_limit(partial(io.read_image, lazy=lazy), "a.zarr"))


def test_highly_compressed_files_are_accepted():
    blank = np.zeros((3000, 3000), np.uint8)
    for codec in ("packbits", "zlib", "lzw", "zstd", "lzma", "jpeg", "webp"):
        pixels = np.dstack([blank] * 3) if codec == "webp" else blank
        tifffile.imwrite(f"{codec}.tif", pixels, compression=codec, rowsperstrip=3000)
    PIL.Image.fromarray(blank).convert("1").save("a.png", optimize=True)
    PIL.Image.fromarray(blank).save("a.jpg", optimize=True, progressive=True, quality=1)
    Path("a.nii.gz").write_bytes(gzip.compress(nibabel.Nifti1Image(blank, None).to_bytes(), 9))
    zarr.create_array("a.zarr", shape=blank.shape, dtype="u1")
    write_sparse_tiff(3000)
    for path in Path().iterdir():
        assert io.read_raster(path).data.shape == blank.shape


def test_tiff_with_cyclic_page_offsets_is_rejected():
    tifffile.imwrite("a.tif", np.ones((2, 5, 6), np.uint8), metadata=None)
    with tifffile.TiffFile("a.tif") as tiff:
        link, first = tiff.pages.next_page_offset, tiff.pages.first.offset
    with Path("a.tif").open("r+b") as file:
        file.seek(link)
        file.write(struct.pack("<I", first))
    assert "damaged after page 2" in str(read_with_memory_limit(io.read_image, "a.tif"))


def test_nan_geotransform_is_rejected():
    rasters.write_geotiff("a.tif", IGRAM, (*TRANSFORM[:5], np.nan))
    assert "not finite" in str(read_with_memory_limit(io.read_phase, "a.tif"))


def read_members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_archive(path, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def encode_npy(array):
    np.save(stream := BytesIO(), array)
    return stream.getvalue()


@pytest.fixture
def archive_path():
    sna.segment(make_blob_image((12, 14), 3, seed=0)).save("h.sna")
    return "h.sna"


def assert_consistent(hierarchy):
    for level, count in enumerate(hierarchy.n_regions):
        assert hierarchy[level].max() == count == len(hierarchy.table(level)["label"])
    with np.errstate(all="ignore"):
        assert hierarchy.mean_image().shape[:2] == hierarchy.saliency().shape == hierarchy.shape


def test_fuzz_archive(archive_path):
    for hierarchy in fuzz_file(archive_path, sna.load):
        assert_consistent(hierarchy)


def test_fuzz_archive_members_with_valid_checksums(archive_path):
    members, random = read_members(archive_path), Random(0)
    header = np.load(BytesIO(members["header.npy"])).tobytes()
    for name in random.choices(list(members), k=4 * MUTATION_COUNT):
        if name == "header.npy":
            content = encode_npy(np.frombuffer(mutate_bytes(header, random), np.uint8))
        else:
            content = mutate_bytes(members[name], random)
        write_archive(archive_path, members | {name: content})
        if not isinstance(result := read_with_memory_limit(sna.load, archive_path), ValueError):
            assert_consistent(result)


@pytest.mark.parametrize("side", [30_000, 2**31, 10**30])
def test_archive_with_oversized_header_is_rejected(archive_path, side):
    header = {"descr": "<u4", "fortran_order": False, "shape": (side, side)}
    np.lib.format.write_array_header_1_0(stream := BytesIO(), header)
    write_archive(archive_path, read_members(archive_path) | {"base.npy": stream.getvalue()})
    assert "larger than the file" in str(read_with_memory_limit(sna.load, archive_path))


def test_compressed_archive_is_rejected(archive_path):
    members = read_members(archive_path)
    members["base.npy"] = encode_npy(np.ones((1000, 1000), np.uint32))
    write_archive(archive_path, members, zipfile.ZIP_DEFLATED)
    assert "compressed" in str(read_with_memory_limit(sna.load, archive_path))
