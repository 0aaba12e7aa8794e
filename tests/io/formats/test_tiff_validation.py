import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import tifffile
from numpy.testing import assert_array_equal
from support.partitions import make_quadrant_image, make_quadrant_labels

from napari_sna.io import read_image


@pytest.mark.parametrize(
    "options",
    [
        {"metadata": None},
        {"imagej": True, "metadata": {"axes": "ZYX"}},
        {
            "imagej": True,
            "metadata": {"axes": "ZYX"},
            "truncate": True,
        },  # As ImageJ does above 4 GB.
        {"ome": True, "metadata": {"axes": "ZYX"}},
        {"compression": "zlib"},
        {"compression": "jpeg", "tile": (16, 16)},
    ],
    ids=str,
)
@pytest.mark.parametrize("lazy", [False, True])
def test_rejects_truncated_stack(options, lazy, tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(
        path, np.random.default_rng(0).integers(256, size=(8, 30, 40), dtype="u1"), **options
    )
    content = path.read_bytes()
    assert_array_equal(read_image(path, lazy=lazy).data, tifffile.imread(path))
    for fraction in (0.3, 0.5, 0.7, 0.85):
        path.write_bytes(content[: int(fraction * len(content))])
        with pytest.raises(ValueError, match="truncated"):
            read_image(path, lazy=lazy)


def test_accepts_slice_with_inherited_stack_description(tmp_path):
    description = "ImageJ=1.54f\nimages=50\nslices=50\n"
    PIL.Image.fromarray(make_quadrant_image()).save(tmp_path / "a.tif", description=description)
    assert_array_equal(read_image(tmp_path / "a.tif").data, make_quadrant_image())


def test_multifile_ome_tiff_requires_all_files(tmp_path):
    planes = np.uint8([make_quadrant_labels(), 2 * make_quadrant_labels()])
    files = "".join(
        f'<TiffData FirstZ="{z}" PlaneCount="1"><UUID FileName="{z}.tif">{z}</UUID></TiffData>'
        for z in range(2)
    )
    for z, plane in enumerate(planes):
        description = (
            f'<OME UUID="{z}"><Image><Pixels DimensionOrder="XYZCT" SizeX="{plane.shape[1]}" '
            f'SizeY="{len(plane)}" SizeZ="2" SizeC="1" SizeT="1">{files}</Pixels></Image></OME>'
        )
        tifffile.imwrite(tmp_path / f"{z}.tif", plane, description=description, metadata=None)
    assert_array_equal(read_image(tmp_path / "0.tif").data, planes)
    (tmp_path / "1.tif").unlink()
    with pytest.raises(ValueError, match="planes are missing"):
        read_image(tmp_path / "0.tif")


def test_rejects_truncated_ifd(tmp_path):
    path, black = tmp_path / "a.tif", PIL.Image.new("L", (300, 300))
    black.save(path, save_all=True, append_images=[black] * 2)
    with tifffile.TiffFile(path) as tiff:
        start, tag_count = tiff.pages[1].offset, len(tiff.pages[1].tags)
    content = path.read_bytes()
    for end in range(start, start + 12 * tag_count + 6):
        path.write_bytes(content[:end])
        with pytest.raises(ValueError, match="truncated"):
            read_image(path)
