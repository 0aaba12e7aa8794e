import gc
import shutil
import weakref
from pathlib import Path

import pytest
import tifffile
from numpy.testing import assert_array_equal
from support.plates import make_field, read_rows, write_field

from napari_sna import io, pipelines
from napari_sna.pipelines import objects

OPTIONS = {"channel": "DAPI", "diameter": "8um"}


@pytest.fixture(autouse=True)
def segmented_images(tmp_path, monkeypatch):
    """A weak reference to each image that is segmented, in a directory with two inputs."""

    def segment_objects(image, **options):
        references.append(weakref.ref(image))
        return original(image, **options)

    references, original = [], objects.segment_objects
    monkeypatch.setattr(objects, "segment_objects", segment_objects)
    monkeypatch.chdir(tmp_path)
    write_field("in/a.tif", make_field(3))
    write_field("in/b.tif", make_field(2))
    return references


def run_batch(inputs="in", **options):
    keywords = OPTIONS | {"batch_table": "objects.csv"} | options
    images = pipelines.segment_objects_batch(inputs, "out", **keywords).images
    return [(image.status, *image.counts) for image in images]


def read_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def delete_first_object():
    labels = tifffile.imread("out/a_labels.tif")
    io.write_labels("out/a_labels.tif", labels * (labels > 1), overwrite=True)


def test_batch_equals_single_file():
    run_batch(threads=2)
    (result,) = pipelines.segment_objects_file("in/a.tif", "a.tif", table=True, **OPTIONS)
    assert_array_equal(tifffile.imread("out/a_labels.tif"), result.labels)
    assert Path("a.csv").read_bytes() == Path("out/a_labels.csv").read_bytes()


def test_interrupted_batch_resumes(segmented_images):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_batch(on_result=interrupt, threads=1)
    assert not Path("objects.csv").exists()
    assert run_batch(diameter="8.0 µm") == [("reused", 3), ("segmented", 2)]
    files = read_files()
    assert run_batch() == [("reused", 3), ("reused", 2)]
    assert (read_files(), len(segmented_images)) == (files, 2)


def test_further_outputs_and_moved_inputs_need_no_segmentation(segmented_images):
    run_batch(batch_table=None)
    shutil.move("in", "moved")
    assert run_batch("moved", outlines="geojson", preview=True) == [("reused", 3), ("reused", 2)]
    assert all(score for (score,) in read_rows("objects.csv", "score"))
    assert Path("out/b_labels.geojson").exists()
    assert len(segmented_images) == 2


@pytest.mark.parametrize("overwrite", [False, True])
def test_corrected_labels_are_kept_and_measured(overwrite):
    run_batch(outlines="geojson")
    delete_first_object()
    for _ in range(2):
        assert run_batch(overwrite=overwrite) == [("corrected", 2), ("reused", 2)]
    assert read_rows("objects.csv", "label") == [("2",), ("3",), ("1",), ("2",)]
    run_batch(outlines="geojson")
    assert Path("out/a_labels.geojson").read_text().count("Polygon") == 2
    Path("out/a_labels.tif").unlink()
    assert run_batch() == [("segmented", 3), ("reused", 2)]


@pytest.mark.parametrize("change", [{"diameter": 17}, {"channel": "GFP"}, {"exclude_border": True}])
def test_other_settings_require_overwrite(change):
    run_batch()
    Path("out/a_labels.tif").unlink()
    files = read_files()
    with pytest.raises(FileExistsError, match=f"other settings \\({next(iter(change))} was"):
        run_batch(**change)
    assert read_files() == files
    assert [status for status, _ in run_batch(**change, overwrite=True)] == ["segmented"] * 2


def test_changed_input_is_segmented_again_unless_corrected():
    run_batch()
    delete_first_object()
    for name in "ab":
        write_field(f"in/{name}.tif", make_field(4))
    assert run_batch() == [("failed",), ("segmented", 4)]
    assert set(read_rows("objects.csv", "file")) == {("b.tif",)}
    assert tifffile.imread("out/a_labels.tif").max() == 3
    write_field("in/b.tif", make_field(4), channels=("RFP", "DAPI"))
    assert run_batch(overwrite=True) == [("segmented", 4)] * 2


def test_another_plate_does_not_replace_results():
    run_batch()
    write_field("other/a.tif", make_field(1))
    with pytest.raises(FileExistsError, match="also covers"):
        run_batch("other")
    assert run_batch("other", batch_table="other.csv") == [("failed",)]
    assert run_batch() == [("reused", 3), ("reused", 2)]


def test_files_of_the_user_are_not_replaced():
    Path("out").mkdir()
    Path("out/a_labels.tif").write_text("notes")
    assert run_batch() == [("failed",), ("segmented", 2)]
    Path("out/b_labels.csv").write_text("notes")
    assert run_batch() == [("failed",), ("failed",)]
    Path("objects.csv").write_text("notes")
    with pytest.raises(FileExistsError, match=r"objects\.csv"):
        run_batch()
    assert list(read_files().values()).count(b"notes") == 3
    assert run_batch(overwrite=True) == [("segmented", 3), ("reused", 2)]


def test_memory_does_not_grow_with_files(segmented_images):
    def count_images(_):
        gc.collect(1)
        counts.append(sum(reference() is not None for reference in segmented_images))

    counts = []
    for index in range(8):
        shutil.copy("in/a.tif", f"in/{index}.tif")
    for min_score in (2, 0.5):  # The first fails for each image, after it is read.
        run_batch(threads=2, on_result=count_images, min_score=min_score)
    assert len(segmented_images) == 20
    assert max(counts) <= 3
