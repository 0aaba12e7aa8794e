"""Lazy reading must match eager reading, and Dask arrays must be written unchanged."""

from pathlib import Path

import dask.array
import numpy as np
import pytest
import rasterio
import tifffile
import yaozarrs
import zarr
from numpy.testing import assert_array_equal

from napari_sna import io
from napari_sna.blockwise import grid
from napari_sna.io import windows
from napari_sna.io.formats import tiff_writer

RNG = np.random.default_rng(0)
RGB = RNG.integers(256, size=(70, 90, 3), dtype=np.uint8)
STACK = RNG.integers(2**16, size=(2, 5, 2, 40, 50), dtype=np.uint16)  # TZCYX
PHASE = RNG.uniform(-3, 3, (70, 90)).astype(np.float32)
GEOREFERENCE = io.Georeference((30.0, 0.0, 5e5, 0.0, -30.0, 4e6), "EPSG:32611")
TILE_OPTIONS = {"tile": (16, 16), "compression": "zlib"}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(grid, "_BLOCK_PIXELS_2D", 32**2)
    monkeypatch.setattr(grid, "_BLOCK_PIXELS_3D", 24**3)
    monkeypatch.setattr(windows, "_MAX_STRIP_BYTES", 2**14)
    for module in (windows, tiff_writer):
        monkeypatch.setattr(module, "TILE_SIZE", 32)


def read_eager_and_lazy(read, path, **options):
    eager, lazy = read(path, **options), read(path, lazy=True, **options)
    assert isinstance(eager.data, np.ndarray)
    assert lazy.data.npartitions > 1
    assert lazy.data.compute().dtype == lazy.data.dtype
    assert_array_equal(lazy.data.compute(), eager.data)
    return eager, lazy


def write_geotiff(path, bands, **options):
    count, height, width = bands.shape
    profile = {"crs": GEOREFERENCE.crs, "transform": rasterio.Affine(*GEOREFERENCE.transform)}
    with rasterio.open(
        path, "w", "GTiff", width, height, count, dtype=bands.dtype, **profile, **options
    ) as file:
        file.write(bands)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (RGB, TILE_OPTIONS),
        (RGB, {"rowsperstrip": 8, "compression": "lzw"}),
        (RGB, {"tile": (16, 16), "compression": "jpeg"}),
        (RGB, {"extratags": [(274, "H", 1, 6, True)]}),
        (
            np.moveaxis(RGB, -1, 0),
            {"photometric": "rgb", "planarconfig": "separate", **TILE_OPTIONS},
        ),
        (RGB[..., 0], {"photometric": "miniswhite", **TILE_OPTIONS}),
        (RGB[..., 0], {"colormap": RNG.integers(2**16, size=(3, 256), dtype=np.uint16)}),
        (PHASE, {"byteorder": ">"}),
        (STACK, {"imagej": True, "metadata": {"axes": "TZCYX", "spacing": 3, "unit": "um"}}),
        (STACK, {"ome": True, "metadata": {"axes": "TZCYX"}, **TILE_OPTIONS}),
    ],
)
def test_lazy_tiff_matches_eager(data, options):
    tifffile.imwrite("a.tif", data, **options)
    eager, lazy = read_eager_and_lazy(io.read_image, "a.tif")
    assert lazy.options == eager.options


def test_pyramidal_tiff_is_read_at_full_resolution():
    with tifffile.TiffWriter("a.tif", ome=True) as file:
        file.write(RGB, subifds=1, **TILE_OPTIONS)
        file.write(RGB[::2, ::2], subfiletype=1, **TILE_OPTIONS)
    assert_array_equal(read_eager_and_lazy(io.read_image, "a.tif")[1].data, RGB)


def test_damaged_tile_fails_only_its_window():
    tifffile.imwrite("a.tif", RGB, **TILE_OPTIONS)
    with tifffile.TiffFile("a.tif") as file:
        last = file.pages.first.dataoffsets[-1]
    with Path("a.tif").open("r+b") as file:
        file.seek(last)
        file.write(b"damage")
    data = io.read_image("a.tif", lazy=True).data
    assert_array_equal(data[:32, :32], RGB[:32, :32])
    with pytest.raises(ValueError, match=r"cannot read a\.tif"):
        data.compute()


def test_lazy_callback_receives_size():
    tifffile.imwrite("a.tif", STACK, ome=True, metadata={"axes": "TZCYX"})
    sizes = []
    assert isinstance(io.read_image("a.tif", lazy=sizes.append).data, np.ndarray)
    assert sizes == [io.Size(pixels=5 * 40 * 50, frames=2, n_bytes=STACK.nbytes)]


@pytest.mark.parametrize(
    ("version", "names"), [("0.4", "zyx"), ("0.5", "zyx"), ("0.5", ["depth", "row", "column"])]
)
def test_read_ome_zarr_axes_and_spacing(version, names):
    data = STACK.swapaxes(1, 2)
    group = zarr.create_group("a.zarr", zarr_format=2 if version == "0.4" else 3)
    group.create_array("s0", data=data, chunks=(1, 1, 2, 16, 16))
    axes = [{"name": "t", "type": "time"}, {"name": "stain", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "nanometer"} for name in names]
    scale = [{"type": "scale", "scale": [1, 1, 40, 4, 4]}]
    images = [{"axes": axes, "datasets": [{"path": "s0", "coordinateTransformations": scale}]}]
    attributes = {"multiscales": images}
    group.attrs.update(
        attributes if version == "0.4" else {"ome": attributes | {"version": version}}
    )
    file = read_eager_and_lazy(io.read_image, "a.zarr")[1]
    assert_array_equal(file.data, np.moveaxis(STACK, 2, -1))
    assert (file.frame_axis, file.channel_axis, file.unit) == (0, -1, "µm")
    assert file.spacing == pytest.approx((0.04, 0.004, 0.004))


def test_rejects_zarr_group_without_image():
    zarr.create_group("a.zarr").create_array("raw", data=RGB, chunks=(16, 16, 3))
    with pytest.raises(ValueError, match="no OME-Zarr image"):
        io.read_image("a.zarr")
    assert_array_equal(read_eager_and_lazy(io.read_image, "a.zarr/raw")[1].data, RGB)


def test_lazy_geotiff_has_nodata_scale_and_georeference():
    quantized = np.rint(PHASE * 1000).astype(np.int16)
    quantized[60:, 80:] = -9999
    write_geotiff("a.tif", quantized[None], nodata=-9999, tiled=True, blockxsize=16, blockysize=16)
    eager, lazy = read_eager_and_lazy(io.read_phase, "a.tif", scale=0.001)
    assert np.isnan(lazy.data).sum() == np.count_nonzero(quantized == -9999)
    assert lazy.georeference == eager.georeference


def test_encoding_is_inferred_from_all_windows():
    filled = PHASE.copy()
    filled[31:33, 31:33] = filled[5, 5] = 0  # The only 2×2 block spans four windows.
    write_geotiff("filled.tif", filled[None])
    assert np.isnan(read_eager_and_lazy(io.read_phase, "filled.tif")[1].data[5, 5])
    coherence = np.ones((1, 70, 90), np.uint8)
    coherence[0, -1, -1] = 255
    write_geotiff("coherence.tif", coherence, blockysize=8)
    assert read_eager_and_lazy(io.read_coherence, "coherence.tif")[1].data[0, 0] < 0.01


def test_lazy_phase_matches_eager_for_each_encoding():
    write_geotiff("complex.tif", np.exp(1j * PHASE)[None])
    write_geotiff("pair.tif", np.stack([np.abs(PHASE).round(), PHASE]))
    write_geotiff("parts.tif", np.stack([np.cos(PHASE), np.sin(PHASE)]))
    with rasterio.open("parts.tif", "r+") as file:
        file.descriptions = ("i", "q")
    np.save("a.npy", np.asfortranarray(PHASE))
    np.exp(1j * PHASE).astype(">c8").tofile("a.int")
    Path("a.off").write_text("interferogram_width: 90\ninterferogram_azimuth_lines: 70\n")
    for name in ("complex.tif", "pair.tif", "parts.tif", "a.npy", "a.int"):
        read_eager_and_lazy(io.read_phase, name)


@pytest.mark.parametrize("shape", [(70, 90), (1, 90), (5, 70, 33), (2, 5, 20, 33)])
def test_lazy_labels_round_trip(shape):
    labels = RNG.integers(2**20, size=shape, dtype=np.uint32)
    for name in ("a.tif", "a.npy", "a.zarr"):
        io.write_labels(name, dask.array.from_array(labels, 24), frames=len(shape) == 4)
    assert_array_equal(tifffile.imread("a.tif").reshape(shape), labels)
    assert_array_equal(np.load("a.npy"), labels)
    assert_array_equal(zarr.open("a.zarr/0")[...], labels)
    with tifffile.TiffFile("a.tif") as file:
        assert file.pages.first.is_tiled


def test_ome_zarr_labels_are_a_valid_pyramid():
    labels = RNG.integers(2**40, size=(3, 1100, 37), dtype=np.uint64)
    uneven = dask.array.from_array(labels, (2, (301, 500, 298, 1), 37))
    io.write_labels("a.zarr", uneven, spacing=(1.0, 0.5, 0.5), unit="µm")
    yaozarrs.validate_zarr_store("a.zarr")
    group = zarr.open_group("a.zarr")
    assert "image-label" in group.attrs["ome"]
    levels = group.attrs["ome"]["multiscales"][0]["datasets"]
    for level, steps in zip(levels, [(1, 1, 1), (1, 2, 2), (2, 4, 4)], strict=True):
        assert_array_equal(group[level["path"]], labels[tuple(np.s_[::n] for n in steps)])
        scale = level["coordinateTransformations"][0]["scale"]
        assert scale == np.multiply(steps, (1, 0.5, 0.5)).tolist()
    assert io.read_image("a.zarr").spacing == (1.0, 0.5, 0.5)


def test_lazy_geotiff_is_tiled_and_georeferenced():
    phase = np.where(PHASE > 2.9, 0, np.where(PHASE < -2.9, np.nan, PHASE))
    like = io.Raster(phase, GEOREFERENCE)
    io.write_phase("eager.tif", phase, like=like)
    io.write_phase("lazy.tif", dask.array.from_array(phase, 24), like=like)
    with rasterio.open("eager.tif") as eager, rasterio.open("lazy.tif") as lazy:
        assert lazy.block_shapes == [(512, 512)]
        assert (lazy.transform, lazy.crs) == (eager.transform, eager.crs)
        assert_array_equal(lazy.read(), eager.read())


@pytest.mark.parametrize("name", ["a.zarr", "a.tif"])
def test_failed_write_preserves_existing_output(name, tmp_path):
    def fail_on_last_block(block, block_id=None):
        if block_id == (2, 3):
            raise OSError("the disk is full")
        return block

    io.write_labels(name, RGB[..., 0])
    new = dask.array.from_array(RGB[..., 1], 24)
    with pytest.raises(FileExistsError):
        io.write_labels(name, new)
    with pytest.raises(OSError, match="full"):
        io.write_labels(name, new.map_blocks(fail_on_last_block, dtype=np.uint8), overwrite=True)
    assert_array_equal(io.read_image(name).data, RGB[..., 0])
    io.write_labels(name, new, overwrite=True)
    assert_array_equal(io.read_image(name).data, RGB[..., 1])
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_overwrite_does_not_replace_non_zarr_directory(tmp_path):
    (tmp_path / "a.zarr").mkdir()
    (tmp_path / "a.zarr" / "notes.txt").write_text("mine")
    with pytest.raises(IsADirectoryError):
        io.write_labels("a.zarr", RGB[..., 0], overwrite=True)
    assert (tmp_path / "a.zarr" / "notes.txt").read_text() == "mine"
