import pickle

import numpy as np
import pytest
import yaozarrs
import zarr
from numpy.testing import assert_array_equal

from napari_sna import io

IMAGE = np.random.default_rng(0).integers(256, size=(24, 32), dtype=np.uint8)
SCALE = {"type": "scale", "scale": [0.5, 0.25]}
TRANSLATION = {"type": "translation", "translation": [10, 20]}
DOUBLING = {"type": "scale", "scale": [2, 2]}


def make_axes(names, unit="micrometer"):
    return [{"name": name, "type": "space", "unit": unit} for name in names]


def write_image(multiscale, transforms, data=IMAGE, **attributes):
    datasets = [{"path": "0", "coordinateTransformations": transforms}]
    attributes["multiscales"] = [multiscale | {"datasets": datasets}]
    zarr.create_group("a.zarr", attributes={"ome": attributes}).create_array("0", data=data)
    return io.read_image("a.zarr")


def test_global_transform_follows_dataset_transform():
    multiscale = {"axes": make_axes("yx"), "coordinateTransformations": [DOUBLING]}
    image = write_image(multiscale, [SCALE, TRANSLATION])
    assert image.metadata == io.Metadata(spacing=(1, 0.5), translation=(20, 40), unit="µm")


@pytest.mark.parametrize(
    ("links", "factor"),
    [([], 1), ([DOUBLING], 2), ([{"type": "rotation", "rotation": [[0, 1], [-1, 0]]}], 1)],
)
def test_version_0_6_is_read(links, factor):
    systems = [{"name": name, "axes": make_axes("yx")} for name in ("world", "physical")]
    ends = {"input": {"name": "physical"}, "output": {"name": "world"}}
    multiscale = {
        "coordinateSystems": systems,
        "coordinateTransformations": [link | ends for link in links],
    }
    sequence = {"type": "sequence", "transformations": [SCALE, TRANSLATION]}
    ends = {"input": {"path": "0"}, "output": {"name": "physical"}}
    image = write_image(multiscale, [sequence | ends], version="0.6")
    assert_array_equal(image.data, IMAGE)
    assert image.spacing == (0.5 * factor, 0.25 * factor)
    assert image.metadata.translation == (10 * factor, 20 * factor)


def test_output_has_axes_and_unit_of_input():
    axes = [{"name": "x", "type": "space"}, *make_axes("yz", "nanometer")]
    scale = {"type": "scale", "scale": [1, 30, 40]}
    image = write_image({"axes": axes}, [scale], np.stack([IMAGE] * 5))
    assert (image.spacing[1:], image.unit) == ((0.03, 0.04), "µm")
    io.write_labels("b.zarr", image.data, metadata=image.metadata)
    yaozarrs.validate_zarr_store("b.zarr")
    (multiscale,) = zarr.open_group("b.zarr").attrs["ome"]["multiscales"]
    assert multiscale["axes"] == axes
    assert multiscale["datasets"][0]["coordinateTransformations"] == [scale]


def test_channel_names_are_read():
    axes = [{"name": "c", "type": "channel"}, *make_axes("yx")]
    omero = {"channels": [{"label": "DAPI"}, {"label": "GFP"}]}
    image = write_image({"axes": axes}, [], np.stack([IMAGE] * 2), omero=omero)
    assert image.metadata.channel_names == ("DAPI", "GFP")


@pytest.mark.parametrize(
    ("names", "expected"),
    [(("time", "y", "x"), (None, 0)), (("band", "y", "x"), (-1, None)), ("abc", ("auto", None))],
)
def test_dimension_names_of_plain_array_apply(names, expected):
    zarr.create_array("a.zarr", data=np.stack([IMAGE] * 5), dimension_names=list(names))
    image = io.read_image("a.zarr")
    assert (image.channel_axis, image.frame_axis) == expected


@pytest.mark.parametrize("lazy", [False, True])
def test_rectilinear_chunks_are_read(lazy):
    with zarr.config.set({"array.rectilinear_chunks": True}):
        zarr.create_array("a.zarr", data=IMAGE, chunks=[[8, 16], [20, 12]])
    data = io.read_image("a.zarr", lazy=lazy).data
    assert_array_equal(pickle.loads(pickle.dumps(data)), IMAGE)


def test_node_registration_is_moved_to_corner():
    attributes = {"spatial:transform": [30, 0, 15, 0, -30, 85], "spatial:registration": "node"}
    zarr.create_array("a.zarr", data=IMAGE, attributes=attributes)
    assert io.read_image("a.zarr").georeference.transform == (30, 0, 0, 0, -30, 100)


@pytest.mark.parametrize("name", ["~a.zarr", "~a.tif"])
def test_leading_tilde_is_not_expanded(name):
    io.write_labels(name, IMAGE)
    assert_array_equal(io.read_image(name, lazy=True).data, IMAGE)
