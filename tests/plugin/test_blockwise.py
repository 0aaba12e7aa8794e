"""Previews and blockwise runs of large layers in a real viewer."""

import dask.array
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

import napari_sna as sna
from napari_sna import io, layers
from napari_sna._utils import pyramid
from napari_sna.blockwise import grid
from napari_sna.layers import multiscale, rasters, view
from napari_sna.plugin import samples
from napari_sna.plugin.controls import blockwise

PHOTO = samples.load_coffee()[0][0][::2, ::2]  # 200 by 300
RAMP = np.fromfunction(lambda y, x: 0.7 * x + 0.004 * (y - 40) ** 2, (150, 170))


@pytest.fixture(autouse=True)
def lower_size_thresholds(monkeypatch):
    monkeypatch.setattr(grid, "_BLOCK_PIXELS_2D", 112**2)
    monkeypatch.setattr(pyramid, "_COARSEST_SIDE", 64)
    for module, name in [
        (blockwise, "_LARGE_PIXELS"),
        (blockwise, "_BLOCKWISE_PIXELS"),
        (multiscale, "_MAX_CACHED_PIXELS"),
        (rasters, "_MAX_EAGER_PIXELS"),
        (view, "_MAX_PREVIEW_PIXELS"),
    ]:
        monkeypatch.setattr(module, name, 10_000)


def set_camera(viewer, center, width):
    viewer.scene.camera.center = center
    viewer.scene.camera.zoom = max(viewer.canvas.size) / width


def get_window(layer):
    return tuple(slice(*span) for span in layer.metadata["sna"]["recipe"].selection["window"])


def test_preview_reads_only_visible_blocks_and_full_run_is_lazy(
    viewer, open_widget, click_and_wait, qtbot
):
    blocks_read = set()

    def record_read(block, block_id=None):
        blocks_read.add(block_id[:2])
        return block

    lazy = dask.array.from_array(PHOTO, (50, 50, 3)).map_blocks(record_read, meta=PHOTO)
    image = viewer.add_image([lazy, PHOTO[::2, ::2]], scale=(2, 2), translate=(10, 20), name="a")
    viewer.window.resize(1000, 700)
    viewer.show()
    widget = open_widget("Segment")
    set_camera(viewer, (10 + 2 * 125, 20 + 2 * 175), 2 * 40)
    blocks_read.clear()
    assert "preview of the view" in click_and_wait(widget, widget.blockwise.preview_button)
    preview = viewer.layers["a regions"]
    rows, columns = window = get_window(preview)
    assert blocks_read == {(2, 3)}
    assert abs(rows.start + rows.stop - 251) <= 2 >= abs(columns.start + columns.stop - 351)
    assert 40 <= max(preview.data.shape) <= 42
    assert_array_equal(preview.data, sna.segment(PHOTO[window], spacing=2).labels)
    assert_array_equal(
        preview.data_to_world((0, 0)), image.data_to_world((rows.start, columns.start))
    )

    assert click_and_wait(widget) == ""
    _, full_result = viewer.layers
    expected = sna.segment(lazy, spacing=2)
    assert full_result.multiscale
    assert_array_equal(full_result.data[0], expected.labels)
    qtbot.waitUntil(lambda: len(full_result.features) - 1 == expected.n_regions[expected.level])
    screenshots = []
    for level in (0, len(expected) - 1):
        widget.levels.slider.value = level
        for index, data in enumerate(full_result.data):
            assert isinstance(data, dask.array.Array)
            assert_array_equal(data, expected[level].compute()[:: 2**index, :: 2**index])
        image.visible = False
        qtbot.wait(50)
        screenshots.append(viewer.screenshot(flash=False)[50:-50, 50:-50].reshape(-1, 4))
        assert full_result.data_level == 0
    finest, coarsest = (np.unique(screenshot[::97], axis=0) for screenshot in screenshots)
    assert len(finest) > 5
    assert len(coarsest) == 1
    assert coarsest[0, :3].any()

    click_and_wait(widget, widget.levels.keep_one)
    assert all(layer.multiscale for layer in viewer.layers)
    click_and_wait(widget, widget.corrections.paint)
    assert "cannot be corrected" in widget.corrections.runner.message.value
    assert len(viewer.layers) == 3


def test_blockwise_run_supports_frames_mask_and_script(
    viewer, open_widget, click_and_wait, tmp_path
):
    stack = np.stack([PHOTO[:120, :130, 0], PHOTO[80:, 170:, 1]])
    viewer.add_image(zarr.array(stack, chunks=(1, 32, 32)), axis_labels=("t", "y", "x"), name="a")
    mask = np.ones(stack.shape[1:], np.uint8)
    mask[:30] = 0
    widget = open_widget("Segment")
    widget.aligned["mask"].value = viewer.add_labels(mask)
    viewer.dims.set_point(0, 1)
    assert "center of the view" in click_and_wait(widget, widget.blockwise.preview_button)
    preview = viewer.layers["a regions"]
    window = get_window(preview)
    assert preview.translate[0] == 1
    assert_array_equal(preview.data[0], sna.segment(stack[1][window], mask=mask[window]).labels)

    click_and_wait(widget)
    full_result = viewer.layers["a regions"]
    first, second = (sna.segment(frame, mask=mask, block_size=112).labels for frame in stack)
    expected = np.stack([first, (second + first.max()) * mask]).compute()
    assert_array_equal(full_result.data[0], expected)
    assert_array_equal(full_result.data[1], expected[:, ::2, ::2])
    exec(widget.build_script(), {})
    assert_array_equal(viewer.layers[-1].data[0], expected)
    full_result.save(str(tmp_path / "a.zarr"), plugin="napari-sna")
    assert_array_equal(zarr.open(tmp_path / "a.zarr" / "0"), expected)


def test_large_geotiff_opens_lazily_and_unwraps_blockwise(
    viewer, open_widget, click_and_wait, tmp_path
):
    georeference = io.Georeference((30.0, 0.0, 5e5, 0.0, -30.0, 4e6), "EPSG:32611")
    io.write_raster(tmp_path / "a.int.tif", np.exp(1j * RAMP), like=io.Raster(RAMP, georeference))
    _, phase = layers.open_raster(viewer, tmp_path / "a.int.tif")
    assert phase.multiscale
    widget = open_widget("Unwrap and DEM")
    assert "preview" in click_and_wait(widget, widget.blockwise.preview_button)
    preview = viewer.layers[f"{phase.name} unwrapped"]
    assert np.ptp(preview.data - RAMP[get_window(preview)]) < 1e-3

    click_and_wait(widget)
    assert [layer.multiscale for layer in viewer.layers] == [True] * 6
    full_result = viewer.layers[f"{phase.name} unwrapped"]
    assert np.ptp(full_result.data[0].compute() - RAMP) < 1e-3
    assert "full phase in memory" in click_and_wait(widget, widget.dem.update_button)
    layers.save_raster(full_result, tmp_path / "b.tif")
    saved = io.read_raster(tmp_path / "b.tif")
    assert saved.georeference.transform == georeference.transform
    assert np.ptp(saved.data - RAMP) < 1e-3


def test_visible_part_returns_slab_and_controls_hide_for_small_layers(
    viewer, open_widget, monkeypatch
):
    monkeypatch.setattr(view, "_MAX_PREVIEW_PIXELS", 10**6)
    source = layers.Source(viewer.add_image(np.zeros((100, 40, 50), np.uint8)))
    viewer.dims.set_point(0, 70)
    (low, high), *plane = layers.visible_part(viewer, source)[0].window
    assert (low < 70 < high, high - low, plane) == (True, 32, [(0, 40), (0, 50)])
    set_camera(viewer, (500, 500), 10)
    with pytest.raises(ValueError, match="No part"):
        layers.visible_part(viewer, source)
    widget = open_widget("Segment")
    assert not widget.blockwise.native.isHidden()
    assert not widget.blockwise.check_box.value
    widget.image.value = viewer.add_image(np.zeros((40, 50)))
    assert widget.blockwise.native.isHidden()
