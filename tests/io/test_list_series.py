import numpy as np
import tifffile
import zarr

from napari_sna import io

PLANE = np.arange(48, dtype=np.uint16).reshape(6, 8)


def test_ome_tiff_lists_scenes_of_any_size_without_thumbnails(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.ome.tif") as tiff:
        for name, step in (("A1", 1), ("macro image", 2), ("A2", 2)):
            tiff.write(PLANE[::step], metadata={"Name": name})
    assert io.list_series(path) == {0: "A1", 2: "A2"}


def test_plain_tiff_with_thumbnail_has_one_series(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", PLANE)
    tifffile.imwrite(path, PLANE[::2], append=True)
    assert list(io.list_series(path)) == [0]
    tifffile.imwrite(path, PLANE, append=True)
    assert list(io.list_series(path)) == [0, 1, 2]


def test_multi_file_ome_tiff_lists_each_scene_once(tmp_path):
    images = "".join(
        f'<Image ID="Image:{i}" Name="P{i}"><Pixels ID="Pixels:{i}" DimensionOrder="XYCZT" '
        'Type="uint16" SizeX="8" SizeY="6" SizeC="1" SizeZ="1" SizeT="1"><TiffData IFD="0" '
        f'PlaneCount="1"><UUID FileName="{i}.ome.tif">urn:uuid:{i}</UUID></TiffData>'
        "</Pixels></Image>"
        for i in range(2)
    )
    for i in range(2):
        xml = f'<?xml version="1.0"?><OME UUID="urn:uuid:{i}">{images}</OME>'
        tifffile.imwrite(
            tmp_path / f"{i}.ome.tif", PLANE, description=xml, metadata=None, ome=False
        )
    assert [io.list_series(tmp_path / f"{i}.ome.tif") for i in range(2)] == [{0: "P0"}, {1: "P1"}]


def test_zarr_and_single_image_formats(tmp_path):
    zarr.create_group(path := tmp_path / "a.zarr", attributes={"bioformats2raw.layout": 3})
    for index in range(2):
        io.write_labels(tmp_path / "image.zarr", PLANE)
        (tmp_path / "image.zarr").rename(path / str(index))
    np.save(tmp_path / "a.npy", PLANE)
    assert list(io.list_series(path)) == [0, 1]
    assert io.list_series(tmp_path / "a.npy") == {0: ""}
