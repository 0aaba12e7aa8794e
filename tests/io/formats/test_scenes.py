"""CZI, ND2, LIF and HDF5. The libraries of CZI and ND2 cannot write, so they are mocked."""

import json
import pickle
import struct
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace as Record
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from napari_sna import io
from napari_sna.io import windows

# (position, t, z, y, x, channel)
PIXELS = np.random.default_rng(0).integers(1, 4000, (2, 3, 4, 10, 13, 2), np.uint16)
METADATA = io.Metadata(
    spacing=(2, 0.5, 0.25), unit="µm", time_step=1.5, time_unit="s", channel_names=("DAPI", "GFP")
)
CZI_XML = """<ImageDocument><Information><Image><Dimensions>
<Channels><Channel Name="Cy5"/><Channel Name="DAPI"/><Channel Name="GFP"/></Channels>
<S><Scenes><Scene Index="3" Name="P1"><Shape Name="D6"/></Scene><Scene Index="5" Name="P2"/>
</Scenes></S></Dimensions></Image></Information></ImageDocument>"""


@pytest.fixture(autouse=True)
def _use_small_windows(monkeypatch):
    monkeypatch.setattr(windows, "choose_block_size", lambda *_: 6)


class MockCziImage:
    """Like czifile's, it has absolute coordinates, and a selection moves its axes to the front."""

    dtype, pixeltype = np.dtype(np.uint16), None
    coord_scales = {"T": 9.0, "Z": 2e-6, "Y": 5e-7, "X": 2.5e-7}  # noqa: RUF012
    subblock_sizes = {"Y": 5, "X": 5}  # noqa: RUF012

    def __init__(self, values, starts):
        self.values, self.starts, self.shape = values, starts, values.shape
        self.dims, self.start = tuple(starts), tuple(starts.values())
        self.sizes = dict(zip(self.dims, self.shape, strict=True))

    def __call__(self, *, roi, pixeltype, **ranges):
        ranges |= {"Y": range(roi[1], roi[1] + roi[3]), "X": range(roi[0], roi[0] + roi[2])}
        values = self.values
        for dim, indices in ranges.items():
            values = values.take(np.subtract(indices, self.starts[dim]), self.dims.index(dim))
        if not values.any():
            raise ValueError("selection matches no subblocks")
        starts = {dim: indices.start for dim, indices in reversed(ranges.items())} | {"S": 0}
        return MockCziImage(values.transpose(list(map(self.dims.index, starts))), starts)

    def asarray(self):
        return self.values


def mock_czi(monkeypatch, pixels=PIXELS):
    starts = {"B": 0, "T": 0, "C": 1, "Z": 7, "Y": -20, "X": 300, "S": 0}
    images = [MockCziImage(np.moveaxis(x, -1, 1)[None, ..., None], starts) for x in pixels]
    file = Record(
        scenes=dict(zip((3, 5), images, strict=True)),
        xml_element=ElementTree.fromstring(CZI_XML),
        timestamps=np.array([10, 11.4, 13]),
    )
    monkeypatch.setitem(sys.modules, "czifile", Record(CziFile=lambda *_, **__: nullcontext(file)))
    Path("a.czi").write_bytes(b"ZISRAWFILE")
    return "a.czi", ["D6-P1", "P2"]


def mock_nd2(monkeypatch, **fields):
    planes = np.moveaxis(PIXELS, [0, -1], [1, 3]).reshape(-1, 2, 10, 13)
    volume = Record(axesCalibrated=(True, True, True))
    timing = Record(periodMs=0.0, periodDiff=Record(avg=1500.0))
    defaults = {
        "sizes": {"T": 3, "P": 2, "Z": 4, "C": 2, "Y": 10, "X": 13},
        "dtype": PIXELS.dtype,
        "is_legacy": False,
        "attributes": Record(compressionType=None),
        "voxel_size": lambda: (0.25, 0.5, 2.0),
        "metadata": Record(
            channels=[Record(channel=Record(name=name), volume=volume) for name in ("DAPI", "GFP")]
        ),
        "experiment": [
            Record(type="TimeLoop", parameters=timing),
            Record(
                type="XYPosLoop", parameters=Record(points=[Record(name=n) for n in ("A1", "")])
            ),
        ],
        "read_frame": planes.__getitem__,
    }
    file = Record(**defaults | fields)
    monkeypatch.setitem(sys.modules, "nd2", Record(ND2File=lambda _: nullcontext(file)))
    Path("a.nd2").write_bytes(b"\xda\xce\xbe\x0a")
    return "a.nd2", ["A1", "1"]


def write_lif(_=None):
    """Write a tile scan in version 2 of the format, with the axes (tile, t, z, channel, y, x)."""
    data = np.ascontiguousarray(np.moveaxis(PIXELS, -1, 3))
    axes = {
        0: (10, 1, ""),
        1: (4, 1.5, "s"),
        2: (3, -2e-6, "m"),
        4: (2, 5e-7, "m"),
        5: (1, 2.5e-7, "m"),
    }
    dimensions = "".join(
        f'<DimensionDescription DimID="{number}" NumberOfElements="{data.shape[axis]}" Origin="0" '
        f'Length="{step * (data.shape[axis] - 1)}" Unit="{unit}" BitInc="0" '
        f'BytesInc="{data.strides[axis]}"/>'
        for axis, (number, step, unit) in axes.items()
    )
    channels = "".join(
        '<ChannelDescription DataType="0" ChannelTag="0" Resolution="12" NameOfMeasuredQuantity="" '
        'Min="0" Max="4095" Unit="" LUTName="Gray" IsLUTInverted="0" BitInc="0" '
        f'BytesInc="{index * data.strides[3]}"><ChannelProperty><Key>DyeName</Key>'
        f"<Value>Leica/{name}</Value></ChannelProperty></ChannelDescription>"
        for index, name in enumerate(("DAPI", "GFP"))
    )
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="a"><Children><Element Name="Scan">'
        f"<Data><Image><ImageDescription><Channels>{channels}</Channels><Dimensions>{dimensions}"
        f'</Dimensions></ImageDescription></Image></Data><Memory Size="{data.nbytes}" '
        'MemoryBlockID="Block"/></Element></Children></Element></LMSDataContainerHeader>'
    )
    header = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le")
    block = struct.pack("<IIBQBI", 0x70, 24, 0x2A, data.nbytes, 0x2A, 5) + "Block".encode(
        "utf-16-le"
    )
    Path("a.lif").write_bytes(header + block + data.tobytes())
    return "a.lif", ["Scan-0", "Scan-1"]


def write_hdf5(_=None):
    with h5py.File("a.h5", "w") as file:
        file["times"] = np.arange(3)
        first = file.create_dataset("a/raw", data=np.moveaxis(PIXELS[0], -1, 0), chunks=True)
        for dimension, label in zip(first.dims, "ctzyx", strict=True):
            dimension.label = label
        second = file.create_dataset("b", data=PIXELS[1], compression="gzip")
        second.attrs["axistags"] = json.dumps({"axes": [{"key": key} for key in "tzyxc"]})
        for dataset in (first, second):
            dataset.attrs.update(element_size_um=[2, 0.5, 0.25], channel_names=["DAPI", "GFP"])
    return "a.h5", ["a/raw", "b"]


parametrize_formats = pytest.mark.parametrize("create", [mock_czi, mock_nd2, write_lif, write_hdf5])


@parametrize_formats
@pytest.mark.parametrize("lazy", [False, True])
def test_each_series_has_pixels_and_metadata(monkeypatch, create, lazy):
    path, names = create(monkeypatch)
    assert io.list_series(path) == dict(enumerate(names))
    expected = METADATA.override(time_step=None, time_unit=None) if path == "a.h5" else METADATA
    for series, pixels in enumerate(PIXELS):
        image = io.read_image(path, series=series, lazy=lazy)
        assert hasattr(image.data, "dask") == lazy
        assert_array_equal(pickle.loads(pickle.dumps(image.data)), pixels, strict=True)
        assert (image.frame_axis, image.channel_axis) == (0, -1)
        assert image.metadata.override(unit="µm") == expected


@parametrize_formats
def test_series_must_be_selected(monkeypatch, create):
    path, names = create(monkeypatch)
    with pytest.raises(
        ValueError, match=rf"2 separate images \(0: {names[0]}, 1: .* series option"
    ):
        io.read_image(path)
    with pytest.raises(ValueError, match=r"series must be in the range \[0, 1\], got 2"):
        io.read_image(path, series=2)


@pytest.mark.parametrize("create", [write_lif, write_hdf5])
@pytest.mark.parametrize("fraction", [0.02, 0.99])
def test_truncated_file_is_rejected(create, fraction):
    content = (path := Path(create()[0])).read_bytes()
    path.write_bytes(content[: int(fraction * len(content))])
    with pytest.raises(ValueError, match="truncated"):
        io.read_image(path, series=0)


@pytest.mark.parametrize(
    ("name", "signature"), [("a.czi", b"ZISRAWFILE"), ("a.nd2", b"\xda\xce\xbe\x0a")]
)
def test_library_rejects_header_alone(name, signature):
    Path(name).write_bytes(signature)
    with pytest.raises(ValueError, match=f"cannot read {name}: the file is truncated"):
        io.read_image(name)


def test_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "liffile", None)
    with pytest.raises(ModuleNotFoundError, match=r"napari-sna\[microscopy\]"):
        io.read_image(write_lif()[0])


def test_czi_window_without_tiles_is_zero(monkeypatch):
    pixels = PIXELS.copy()
    pixels[:, :, :, :6, :6] = 0
    path, _ = mock_czi(monkeypatch, pixels)
    assert_array_equal(io.read_image(path, series=1, lazy=True).data, pixels[1])


def test_nd2_color_is_rgb_and_uncalibrated(monkeypatch):
    bgr = np.arange(24, dtype=np.uint16).reshape(2, 4, 3)
    channel = Record(channel=Record(name="Mono"), volume=Record(axesCalibrated=[False] * 3))
    path, _ = mock_nd2(
        monkeypatch,
        sizes={"Y": 2, "X": 4, "S": 3},
        voxel_size=lambda: (1, 1, 1),
        metadata=Record(channels=[channel]),
        experiment=[],
        read_frame=[bgr].__getitem__,
    )
    image = io.read_image(path)
    assert_array_equal(image.data, bgr[..., ::-1])
    assert image.metadata == io.Metadata(channel_names=("red", "green", "blue"))


def test_hdf5_without_axes_is_a_plain_array():
    with h5py.File("a.hdf5", "w", userblock_size=512) as file:
        file["image"] = PIXELS[0, 0]
    image = io.read_image("a.hdf5")
    assert_array_equal(image.data, PIXELS[0, 0])
    assert (image.channel_axis, image.metadata) == ("auto", io.Metadata())


def test_hdf5_with_voxel_size_is_a_volume():
    with h5py.File("a.h5", "w") as file:
        file["volume"] = PIXELS[0, 0, ..., 0]
        file["volume"].attrs["element_size_um"] = [2, 0.5, 0.25]
    image = io.read_image("a.h5")
    assert (image.channel_axis, image.spacing, image.unit) == (None, (2, 0.5, 0.25), "µm")


def test_hdf5_reads_no_other_file():
    write_hdf5()
    with h5py.File("b.h5", "w") as file:
        file["link"] = h5py.ExternalLink("a.h5", "b")
    with pytest.raises(ValueError, match="contains no image"):
        io.read_image("b.h5")
    with h5py.File("b.h5", "w") as file:
        file.create_dataset("image", (4, 4), "u1", external=[("a.h5", 0, 16)])
    with pytest.raises(ValueError, match="stored in other files"):
        io.read_image("b.h5")
