"""The Python examples of the README and of each page in the manual run without error."""

import re
from pathlib import Path

import h5py
import numpy as np
import PIL.Image
import pytest
import tifffile
from skimage import data
from support import plates, rasters

from napari_sna.simulation import simulate

ROOT = Path(__file__).parents[2]
NAV_PAGE_NAMES = re.findall(r"[\w-]+\.md$", (ROOT / "mkdocs.yml").read_text(encoding="utf-8"), re.M)
PAGES = [
    ROOT / "README.md",
    *(page for page in ROOT.glob("docs/*.md") if page.name in NAV_PAGE_NAMES),
]


def extract_examples(page):
    """Return each Python block, padded so that tracebacks have the line numbers of `page`."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, block.start(1)) + block[1]
        for block in re.finditer(r"^```python\n(.*?)^```", text, re.M | re.S)
    ]


@pytest.fixture
def namespace(tmp_path, monkeypatch):
    """The global variables that the examples assume, in a directory with their input files."""
    monkeypatch.chdir(tmp_path)
    photo, pair = data.coffee()[::4, ::4], simulate()
    igram, coherence = pair.igram[:96, :96], pair.coherence[:96, :96]
    PIL.Image.fromarray(photo).save("photo.jpg")
    tifffile.imwrite("cells.ome.tif", np.moveaxis(photo, -1, 0), metadata={"axes": "ZYX"})
    tifffile.imwrite("slide.ome.tif", photo)
    plates.write_field("plate/A01.tif", plates.make_field(3))
    for name in ("a", "pair"):
        rasters.write_geotiff(f"{name}.int.tif", igram)
        rasters.write_geotiff(f"{name}.cor.tif", coherence)
    superpixels = np.arange(1, 28).reshape(3, 3, 3).repeat(2, axis=2)
    for name, values in (("ws", superpixels), ("p1", superpixels / 27)):
        with h5py.File(f"test-{name}.lzf.h5", "w") as file:
            file["stack"] = values
    rasters.write_geotiff("srtm.tif", pair.height[:96, :96])
    rasters.write_envi("pair.int", igram, igram.shape)
    return {
        "__name__": "__main__",
        "np": np,
        "photo": photo,
        "edges": [(0, 1), (1, 2)],
        "costs": [1.0, -1.0],
        "igram": igram,
        "coherence": coherence,
        "corr": coherence,
        "scan": np.stack([igram] * 5),
        "stack": np.stack([igram] * 2),
    }


@pytest.mark.parametrize(
    "page", sorted(filter(extract_examples, PAGES)), ids=lambda page: page.name
)
def test_examples_run(page, namespace, request):
    blocks = extract_examples(page)
    if any("viewer" in block for block in blocks):
        namespace["viewer"] = request.getfixturevalue("viewer")
        namespace["viewer"].add_image(namespace["photo"], name="coffee")
    for block in blocks:
        exec(compile(block, page, "exec"), namespace)
