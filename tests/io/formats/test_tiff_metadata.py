import numpy as np
import PIL.Image
import pytest
import rasterio
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

from napari_sna import io

IMAGE = np.random.default_rng(0).integers(256, size=(24, 32), dtype=np.uint8)


@pytest.mark.parametrize(
    ("resolution", "unit", "expected"),
    [
        ((20_000, 40_000), "centimeter", (0.25, 0.5)),
        ((50_800, 50_800), "inch", (0.5, 0.5)),
        ((10, 10), "millimeter", (100, 100)),
        *(((dpi, dpi), "inch", None) for dpi in (1, 72, 96, 220, 300, 1200)),
        *(((value, value), "centimeter", None) for value in (1, 28.35, 37.8, 118.11)),
        ((5000, 5000), "none", None),
    ],
)
def test_resolution_is_spacing_unless_for_display(resolution, unit, expected):
    tifffile.imwrite("a.tif", IMAGE, resolution=resolution, resolutionunit=unit)
    image = io.read_image("a.tif")
    assert (image.spacing, image.unit) == (expected, expected and "µm")


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
@pytest.mark.parametrize(("dpi", "expected"), [((72, 72), None), ((25_400, 50_800), (0.5, 1))])
def test_pillow_resolution_is_spacing_unless_for_display(name, dpi, expected):
    PIL.Image.fromarray(IMAGE).save(name, dpi=dpi)
    assert io.read_image(name).spacing == expected


def test_orientation_transposes_spacing():
    options = {"resolution": (2, 4), "resolutionunit": "micrometer"}
    tifffile.imwrite("a.tif", IMAGE, extratags=[(274, "H", 1, 6)], **options)
    assert io.read_image("a.tif").spacing == (0.5, 0.25)


def test_svs_has_spacing():
    description = "Aperio Image Library v12.0.15\r\n32x24 (16x16) RAW|AppMag = 40|MPP = 0.2527"
    options = {"tile": (16, 16), "description": description, "metadata": None}
    tifffile.imwrite("a.svs", np.dstack([IMAGE] * 3), **options)
    image = io.read_image("a.svs")
    assert (image.spacing, image.unit) == ((0.2527, 0.2527), "µm")


def test_ome_without_z_size_has_cubic_voxels():
    metadata = {"axes": "ZYX", "PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25}
    tifffile.imwrite("a.tif", np.array([IMAGE] * 5), ome=True, metadata=metadata)
    image = io.read_image("a.tif")
    assert image.metadata == io.Metadata(spacing=(0.25,) * 3, unit="µm", uncalibrated_axes=(0,))
    io.write_labels("b.tif", image.data, metadata=image.metadata)
    with tifffile.TiffFile("b.tif") as file:
        assert "PhysicalSizeZ" not in file.ome_metadata


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({"Channel": [{"Name": "DAPI"}, {"Fluor": "GFP"}]}, ("DAPI", "GFP")),
        ({"Channel": [{}, {"Name": "GFP"}]}, ("0", "GFP")),
        ({"Labels": ["DAPI", "GFP"] * 3}, ("DAPI", "GFP")),
        ({"Labels": ["c:1/2 - a.czi #1", "c:2/2 - a.czi #1"] * 3}, None),
        (
            {
                "Info": "".join(
                    f" Information|Image|Channel|Name #{n}\n" for n in ("2 = B", "1 = A")
                )
            },
            ("A", "B"),
        ),
    ],
)
def test_channel_names(metadata, expected):
    kind = "ome" if "Channel" in metadata else "imagej"
    stack = np.array([[IMAGE] * 2] * 3)
    tifffile.imwrite("a.tif", stack, metadata={"axes": "ZCYX"} | metadata, **{kind: True})
    assert io.read_image("a.tif").metadata.channel_names == expected


def test_ome_has_channel_names_and_plane_times():
    planes = {"DeltaT": [5, 5, 7, 7, 9, 9], "DeltaTUnit": ["min"] * 6}
    metadata = {"axes": "TCYX", "Channel": {"Name": ["DAPI", "GFP"]}, "Plane": planes}
    tifffile.imwrite("a.tif", np.array([[IMAGE] * 2] * 3), ome=True, metadata=metadata)
    expected = io.Metadata(
        channel_names=("DAPI", "GFP"), time_step=2, start_time=5, time_unit="min"
    )
    assert io.read_image("a.tif").metadata == expected


def test_labels_have_baseline_resolution():
    io.write_labels("a.tif", IMAGE, spacing=(0.5, 0.25), unit="µm")
    with tifffile.TiffFile("a.tif") as file:
        assert_allclose(file.pages.first.get_resolution("centimeter"), (40_000, 20_000))


@pytest.mark.parametrize(
    ("crs", "transform", "expected"),
    [
        ("EPSG:32611", (30, 0, 5e5, 0, -10, 4e6), (10, 30)),
        ("EPSG:32611", (3, 4, 5e5, 4, -3, 4e6), (5, 5)),
        ("EPSG:2227", (3937, 0, 6e6, 0, -3937, 2e6), (1200, 1200)),  # US survey feet
        ("EPSG:4326", (0.1, 0, 10, 0, -0.1, 50), None),
    ],
)
def test_projected_geotiff_has_spacing_in_meters(crs, transform, expected):
    profile = {"dtype": "uint8", "crs": crs, "transform": rasterio.Affine(*transform)}
    with rasterio.open("a.tif", "w", "GTiff", 32, 24, 1, **profile) as file:
        file.write(IMAGE, 1)
    image = io.read_image("a.tif")
    assert (image.spacing, image.unit) == (pytest.approx(expected), expected and "m")


def test_georeferenced_image_is_not_reoriented():
    geotags = [(33550, "d", 3, (30, 30, 0)), (33922, "d", 6, (0, 0, 0, 5e5, 4e6, 0))]
    tifffile.imwrite("a.tif", IMAGE, extratags=[(274, "H", 1, 3), *geotags])
    assert_array_equal(io.read_image("a.tif").data, IMAGE)


@pytest.mark.parametrize(
    ("options", "frame_axis"),
    [
        ({"subfiletype": 2}, 0),
        ({"extratags": [(255, "H", 1, 3)]}, 0),
        ({"subfiletype": 2, "software": "InsightToolkit"}, None),
        ({}, None),
    ],
)
def test_document_pages_are_frames(options, frame_axis):
    with tifffile.TiffWriter("a.tif") as file:
        for _ in range(5):
            file.write(IMAGE, metadata=None, **options)
    image = io.read_image("a.tif")
    assert (image.data.shape, image.frame_axis) == ((5, *IMAGE.shape), frame_axis)


def test_smaller_document_page_is_not_skipped():
    with tifffile.TiffWriter("a.tif") as file:
        for page in (IMAGE, IMAGE[:20, :30]):
            file.write(page, metadata=None, subfiletype=2)
    with pytest.raises(ValueError, match="2 separate images"):
        io.read_image("a.tif")


def test_four_planes_of_an_array_are_channels():
    tifffile.imwrite("a.tif", np.array([IMAGE] * 4), photometric="rgb", planarconfig="separate")
    assert not io.read_image("a.tif").alpha
