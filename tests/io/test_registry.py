import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.rasters import PHASE, write_envi

from napari_sna import io
from napari_sna._utils.errors import Option, format_template
from napari_sna.io import registry
from napari_sna.io.interface import WriteRequest


def test_suffix_lists():
    tiff, arrays = {".tif", ".tiff"}, {".npy", ".zarr"}
    pillow = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".pgm", ".ppm", ".jp2"}
    variants = {".btf", ".lsm", ".svs", ".qptiff", ".ndpi", ".scn", ".stk", ".tf8"}
    assert set(io.IMAGE_SUFFIXES) > {*tiff, *variants, *pillow, ".pnm", ".avif", *arrays}
    assert sorted(io.LABEL_SUFFIXES) == sorted({*tiff, ".png", *arrays})
    assert sorted(io.RASTER_SUFFIXES) == sorted({*tiff, ".nii", ".nii.gz", *arrays})


def test_one_row_adds_a_format(monkeypatch):
    received = []

    def write_labels(file, labels, metadata):
        received.append(metadata)
        file.write(b"TOY" + bytes(labels.tolist()))

    row = registry.Format(
        "Toy",
        (".toy",),
        lambda request: request.signature.startswith(b"TOY"),
        read_image=lambda request: io.ImageFile(np.fromfile(request.path, np.uint8, offset=3)),
        write_labels=write_labels,
    )
    monkeypatch.setattr(registry, "FORMATS", (row, *registry.FORMATS))
    io.write_labels("a.TOY", [1, 2, 3], spacing=(0.5,), unit="mm")
    assert received == [WriteRequest("a.TOY", metadata=io.Metadata(spacing=(0.5,), unit="mm"))]
    assert io.read_image(Path("a.TOY").rename("no_suffix")).data.tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="series must be 0"):
        io.read_image("no_suffix", series=1)
    with pytest.raises(ValueError, match="rasters are written as"):
        io.write_raster("b.toy", PHASE)


def test_raster_signature_overrides_suffix_and_sidecar():
    with write_envi("a.png", -PHASE).open("wb") as file:
        np.save(file, PHASE)
    assert_array_equal(io.read_phase("a.png").data, PHASE)


def test_raw_raster_may_start_with_tiff_byte_order_mark():
    Path("a.raw").write_bytes(b"IIII")
    assert io.read_raster("a.raw", width=2, dtype="u1").data.tolist() == [[73, 73], [73, 73]]


def test_read_error_keeps_its_options_and_can_be_pickled():
    PHASE.tofile("a.raw")
    with pytest.raises(ValueError, match=r"cannot read a\.raw") as raised:
        io.read_phase("a.raw")
    message = format_template(
        pickle.loads(pickle.dumps(raised.value)).template,
        lambda value: f"--{value.name}" if isinstance(value, Option) else value,
    )
    assert message.endswith("pass --width and --dtype")
