"""Blockwise unwrapping, compared with the ground truth and the in-memory result."""

import dask.array as da
import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from support.partitions import assert_canonical, is_nested
from support.phases import (
    assert_exact,
    compute_cycle_error_rate,
    make_ramp,
    make_smooth_phase,
    simulate_speckle,
    wrap_phase,
)

import napari_sna as sna


def compute_arrays(result):
    return da.compute(result.phase, result.components, result.confidence)


@pytest.mark.parametrize("shape", [(129, 97), (1, 200), (200,), (33, 40, 41), (70, 1, 65)])
def test_noise_free_phase_is_exact_with_one_pixel_last_block(shape):
    truth = make_smooth_phase(shape) + make_ramp(shape, *(0.9, -0.7, 0.5)[: len(shape)])
    result = sna.unwrap(wrap_phase(truth), block_size=32)
    assert isinstance(result, sna.Unwrapped)
    assert result.parameters["block_size"] == 32
    phase, components, _ = compute_arrays(result)
    assert_exact(phase, truth)
    assert (components == 1).all()


@pytest.mark.threaded
def test_result_is_independent_of_chunks_and_array_type(tmp_path):
    igram, corr = simulate_speckle(make_smooth_phase((100, 130)), coherence=0.5)
    expected = compute_arrays(sna.unwrap(igram, corr, block_size=48))
    uneven = da.from_array(igram, chunks=((7, 92, 1), (64, 3, 63)))
    on_disk = zarr.create_array(tmp_path / "igram.zarr", data=igram, chunks=(37, 50))
    for source in (uneven, on_disk):
        result = sna.unwrap(source, da.from_array(corr, chunks=55), block_size=48)
        assert isinstance(result.phase, da.Array)
        assert_array_equal(compute_arrays(result), expected)


def test_noisy_phase_matches_in_memory_result():
    truth = make_smooth_phase((160, 200), steepest=1.2)
    igram, corr = simulate_speckle(truth, coherence=0.55)
    in_memory, blockwise = sna.unwrap(igram, corr), sna.unwrap(igram, corr, block_size=48)
    phase, components, confidence = compute_arrays(blockwise)
    assert np.abs(wrap_phase(phase - np.angle(igram))).max() < 1e-4
    assert compute_cycle_error_rate(phase, in_memory.phase) < 0.002
    assert np.mean(components == in_memory.components) > 0.99
    assert np.abs(confidence - in_memory.confidence).mean() < 0.02
    assert_array_equal(components > 0, confidence >= 0.5)
    assert blockwise.nlooks == pytest.approx(in_memory.nlooks, rel=0.25)


def test_discontinuity_is_preserved_across_blocks():
    y, x = np.mgrid[:120, :330]
    truth = 9 * np.clip(1 - ((x - 165) / 130) ** 2, 0, None) ** 1.5 * np.sign(y - 50.5)
    igram, corr = simulate_speckle(truth, coherence=np.where(abs(y - 50.5) < 1, 0.2, 0.9))
    phase = sna.unwrap(igram, corr, 8, block_size=32).phase.compute()
    assert compute_cycle_error_rate(phase, truth) < 0.01


def test_masked_blocks_and_masked_block_border():
    truth = make_ramp((128, 160), 0.6, 1.1)
    mask = np.ones(truth.shape, bool)
    mask[32:96, 96:] = mask[:, 58:70] = False
    result = sna.unwrap(da.ma.masked_array(wrap_phase(truth), ~mask), block_size=32)
    phase, components, confidence = compute_arrays(result)
    assert_exact(phase, truth, mask)
    assert np.isnan(phase[~mask]).all()
    assert not confidence[~mask].any()
    assert_array_equal(components, mask * np.where(np.arange(160) < 64, 1, 2))


@pytest.mark.parametrize(("shape", "axis"), [((40, 330), 1), ((330, 1, 40), 0), ((9, 330, 12), 1)])
def test_ramp_is_extrapolated_across_masked_blocks(shape, axis):
    truth = make_ramp(shape, *(0.6, 1.1, -0.4)[: len(shape)])
    mask = abs(np.indices(shape)[axis] - 150) > 80
    result = sna.unwrap(wrap_phase(truth), mask=mask, block_size=48)
    assert_exact(result.phase.compute(), truth, mask)
    assert result.components.max().compute() == 2


def test_no_valid_pixels():
    result = sna.unwrap(np.full((40, 50), np.nan), np.ones((40, 50)), block_size=16)
    phase, components, _ = compute_arrays(result)
    assert np.isnan(phase).all()
    assert not components.any()
    assert not result.hierarchy.labels.any().compute()


@pytest.mark.parametrize(("dtype", "unit"), [(np.uint8, 255), (np.uint16, 65535), (float, 255)])
def test_coherence_unit_is_inferred_from_full_image(dtype, unit):
    igram, corr = simulate_speckle(make_smooth_phase((64, 96)))
    corr[:32, :32] = 1 / 255
    codes = np.rint(corr * unit).astype(dtype)
    encoded, normalized = (sna.unwrap(igram, c, 8, block_size=32) for c in (codes, codes / unit))
    assert_allclose(encoded.confidence, normalized.confidence, atol=1e-3)


def test_weight_threshold_is_estimated_from_full_image():
    igram, corr = simulate_speckle(make_smooth_phase((64, 192)))
    weights = np.where(np.arange(192) < 96, 1e-3, 1.0) * np.ones((64, 1))
    in_memory, blockwise = (
        sna.unwrap(igram, corr, 8, weights=weights, block_size=n) for n in (None, 32)
    )
    assert not in_memory.components[:, :32].any()
    assert np.mean(blockwise.components.compute() == in_memory.components) > 0.99


def test_hierarchy_is_nested_and_canonically_labeled():
    igram, corr = simulate_speckle(make_smooth_phase((90, 100)))
    hierarchy = sna.unwrap(igram, corr, 8, block_size=32).hierarchy
    levels = da.compute(*hierarchy)
    for labels, count in zip(levels, hierarchy.n_regions, strict=True):
        assert_canonical(labels, count)
    assert all(map(is_nested, levels, levels[1:], strict=False))


@pytest.mark.parametrize("block_size", [None, 32])
def test_frames_are_unwrapped_independently(block_size):
    truth = np.stack([make_smooth_phase((50, 60), seed) for seed in range(3)], axis=1)
    result = sna.unwrap(zarr.array(wrap_phase(truth)), frame_axis=1, block_size=block_size)
    assert len(result.hierarchy) == 3
    for frame in range(3):
        assert_exact(result.phase[:, frame].compute(), truth[:, frame])


def test_single_block_supports_potts_method():
    igram, corr = simulate_speckle(make_smooth_phase())
    lazy = sna.unwrap(da.from_array(igram, chunks=17), corr, method="potts")
    assert isinstance(lazy.phase, da.Array)
    assert_array_equal(
        compute_arrays(lazy), compute_arrays(sna.unwrap(igram, corr, method="potts"))
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "potts"}, "does not support blockwise processing"),
        ({"corr": np.ones((40, 41))}, r"\(40, 41\).*\(40, 40\)"),
        ({"corr": np.full((40, 40), 7.5)}, "corr must be coherence"),
        ({"block_size": 2}, "block_size must be at least 8"),
    ],
)
def test_invalid_arguments_raise(options, message):
    with pytest.raises(ValueError, match=message):
        sna.unwrap(np.zeros((40, 40)), **{"block_size": 16} | options)
