"""The georeference of each format, from the file or its sidecars."""

from pathlib import Path

import dask.array
import h5py
import numpy as np
import PIL.Image
import pytest
import rasterio
import tifffile
from numpy.testing import assert_allclose
from rasterio.rpc import RPC
from support.rasters import IGRAM, PHASE, write_geotiff, write_isce, write_roi_pac, write_vrt

from napari_sna import io
from napari_sna.io.formats.geotiff import find_georeference

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
UTM_TRANSFORM = (30.5, 0, 500_000, 0, -30.5, 4_100_000)
WORLD_FILE = "30.5\n0\n0\n-30.5\n500015.25\n4099984.75\n"
IMAGE = np.uint8(PHASE > 0)


def get_epsg(georeference):
    return georeference.crs and rasterio.CRS.from_user_input(georeference.crs).to_epsg()


def insert_before(path, end_tag, text):
    Path(path).write_text(Path(path).read_text().replace(end_tag, text + end_tag))


def write_isce_grid(x, dx, y, dy):
    """Write both headers as ISCE does, which labels any coordinates as WGS 84."""
    write_vrt("a.int", IGRAM)
    grid = f"<SRS>EPSG:4326</SRS><GeoTransform>{x}, {dx}, 0, {y}, 0, {dy}</GeoTransform>"
    insert_before("a.int.vrt", "</VRTDataset>", grid)
    write_isce("a.int", IGRAM)
    for axis, start, step in ((1, x, dx), (2, y, dy)):
        insert_before(
            "a.int.xml",
            "</imageFile>",
            f'<component name="coordinate{axis}"><property name="startingvalue"><value>{start}'
            f'</value></property><property name="delta"><value>{step}</value></property>'
            "</component>",
        )
    return [io.read_phase(name).georeference for name in ("a.int", "a.int.vrt")]


@pytest.mark.parametrize("grid", [(0, 1, 0, 1), (4, 9, 1, 3), (0.5, 2, 0, 1), (0, 20, 0, 4)])
def test_isce_pixel_offsets_are_not_a_georeference(grid):
    assert write_isce_grid(*grid) == [None, None]


@pytest.mark.parametrize(("grid", "epsg"), [((4, 0.1, 1, -0.1), 4326), ((5e5, 30, 4e6, -30), None)])
def test_isce_coordinates_are_wgs_84_only_in_range_of_degrees(grid, epsg):
    for georeference in write_isce_grid(*grid):
        assert (georeference.transform[0], get_epsg(georeference)) == (grid[1], epsg)


@pytest.mark.parametrize(
    ("fields", "epsg"),
    [
        ("X_FIRST 150\nY_FIRST -34\nX_STEP 0.01\nY_STEP -0.01", 4326),
        ("X_FIRST 5e5\nY_FIRST 4e6\nX_STEP 30\nY_STEP -30\nEPSG 32611", 32611),
    ],
)
def test_roi_pac_grid_has_crs(fields, epsg):
    insert_before(f"{write_roi_pac('a.int', IGRAM)}.rsc", "WIDTH", f"{fields}\n")
    assert get_epsg(io.read_phase("a.int").georeference) == epsg


def test_vrt_control_points_are_read():
    points = '<GCPList Projection="EPSG:4326"><GCP Pixel="1" Line="2" X="3" Y="4" Z="5"/></GCPList>'
    insert_before(f"{write_vrt('a.int', IGRAM)}.vrt", "</VRTDataset>", points)
    georeference = io.read_phase("a.int").georeference
    assert (georeference.gcps, get_epsg(georeference)) == (((2, 1, 3, 4, 5),), 4326)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("field", ["crs", "rpcs"])
def test_crs_and_rpcs_are_kept_without_transform(field, lazy):
    names = ("height", "lat", "long", "line", "samp")
    rpcs = RPC(
        **{f"{name}_{kind}": 2.5 for name in names for kind in ("off", "scale")},
        **{f"{a}_{b}_coeff": list(range(20)) for a in names[3:] for b in ("num", "den")},
    )
    profile = {"crs": "EPSG:32611"} if field == "crs" else {"crs": None, "rpcs": rpcs}
    like = io.read_phase(write_geotiff("a.tif", PHASE, None, **profile))
    io.write_phase("b.tif", dask.array.from_array(PHASE) if lazy else PHASE, like=like)
    with rasterio.open("a.tif") as expected, rasterio.open("b.tif") as actual:
        assert getattr(expected, field)
        assert (actual.crs, actual.rpcs) == (expected.crs, expected.rpcs)
    assert sorted(path.name for path in Path().iterdir()) == ["a.tif", "b.tif"]


@pytest.mark.parametrize(
    "content",
    [
        WORLD_FILE.encode(),
        WORLD_FILE.replace("\n", "\r\n").encode("utf-8-sig"),
        WORLD_FILE.replace(".", ",").encode("utf-16"),
    ],
    ids=["plain", "windows", "decimal commas"],
)
@pytest.mark.parametrize("names", ["a.png a.pgw", "a.JPG a.JGW", "a.bmp a.wld", "a.tif a.tfw"])
def test_world_file_and_prj_are_read(names, content):
    image, world_file = map(Path, names.split())
    PIL.Image.fromarray(IMAGE).save(image)
    assert find_georeference(image) is None
    world_file.write_bytes(content)
    Path("a.prj").write_text(rasterio.CRS.from_epsg(32611).to_wkt(version="WKT1_ESRI"))
    georeference = find_georeference(image)
    assert_allclose(georeference.transform, UTM_TRANSFORM)
    assert get_epsg(georeference) == 32611


def test_world_file_opens_its_raster_and_must_be_complete():
    tifffile.imwrite("a.tif", PHASE)
    Path("a.tfw").write_text(WORLD_FILE)
    assert_allclose(io.read_phase("a.tfw").georeference.transform, UTM_TRANSFORM)
    Path("a.tfw").write_text(WORLD_FILE[5:])
    with pytest.raises(ValueError, match=r"a\.tfw must have 6 numbers"):
        io.read_phase("a.tif")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_aux_xml_of_png_is_read(encoding):
    write_geotiff("a.png", IMAGE, UTM_TRANSFORM, "EPSG:32611", driver="PNG")
    Path("a.png.aux.xml").write_text(Path("a.png.aux.xml").read_text(), encoding=encoding)
    georeference = find_georeference(Path("a.png"))
    assert (georeference.transform, get_epsg(georeference)) == (UTM_TRANSFORM, 32611)


def test_hdf5_with_cf_coordinates_is_georeferenced():
    with h5py.File("a.h5", "w") as file:
        group = file.create_group("science/HH")
        group["projection"] = 32611
        group["projection"].attrs["spatial_ref"] = np.bytes_(rasterio.CRS.from_epsg(32611).wkt)
        for name, values in {"wrappedInterferogram": IGRAM, "coherence": PHASE}.items():
            group.create_dataset(name, data=values).attrs["grid_mapping"] = np.bytes_("projection")
        for axis, (name, start, step) in enumerate([("y", 4.1e6, -30.5), ("x", 5e5, 30.5)]):
            group[name] = start + step * (np.arange(IGRAM.shape[axis]) + 0.5)
            group[name].make_scale()
            group[name].attrs["standard_name"] = np.bytes_(f"projection_{name}_coordinate")
            group["wrappedInterferogram"].dims[axis].attach_scale(group[name])
            group["coherence"].dims[axis].attach_scale(group[name])
    phase = io.read_phase("a.h5")
    assert_allclose(phase.data, IGRAM)
    assert (phase.georeference.transform, get_epsg(phase.georeference)) == (UTM_TRANSFORM, 32611)


def test_hdf5_with_mintpy_attributes_is_georeferenced():
    with h5py.File("a.h5", "w") as file:
        file.update(wrapPhase=PHASE, coherence=PHASE)
        file.attrs.update(
            X_FIRST="5e5", X_STEP="30.5", Y_FIRST="4.1e6", Y_STEP="-30.5", EPSG="32611"
        )
    georeference = io.read_phase("a.h5").georeference
    assert (georeference.transform, get_epsg(georeference)) == (UTM_TRANSFORM, 32611)


def test_crs_without_geotiff_keys_is_written():
    crs = rasterio.CRS.from_user_input("+proj=eqearth +lon_0=11 +datum=WGS84")
    io.write_raster("a.tif", PHASE, like=io.Raster(PHASE, io.Georeference(UTM_TRANSFORM, crs.wkt)))
    with rasterio.open("a.tif") as file:
        assert file.crs.to_dict() == crs.to_dict()
