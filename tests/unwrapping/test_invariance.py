"""The default method under flips, transposes, a phase offset, a gain and the block size."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.partitions import assert_canonical, is_same_partition
from support.phases import compute_cycle_error_rate, make_smooth_phase, simulate_speckle

import napari_sna as sna


def make_scene(shape, seed):
    """Return an interferogram whose coherence varies from 0 to 0.9, and its sample coherence."""
    field = make_smooth_phase(shape, seed + 100)
    coherence = np.clip(0.5 + 0.3 * (field - field.mean()) / field.std(), 0, 0.9)
    return simulate_speckle(make_smooth_phase(shape, seed, 2), coherence, 4, seed)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "shape", [(301,), (75, 75), (131, 70), (5, 30, 37), (21, 21, 21), (70, 1, 67), (3, 66, 66)]
)
def test_flips_and_transposes_give_identical_results(shape, seed):
    rng = np.random.default_rng(seed)
    igram, corr = make_scene(shape, seed)
    maps = [{}, {"corr": corr}, {"weights": corr}, {"corr": corr, "mask": rng.random(shape) < 0.8}]
    original = sna.unwrap(igram, **maps[seed])
    for _ in range(3):
        axes, flips = rng.permutation(len(shape)), np.flatnonzero(rng.random(len(shape)) < 0.5)

        def transform(array, axes=axes, flips=flips):
            return np.flip(array, flips).transpose(axes)

        result = sna.unwrap(transform(igram), **{k: transform(v) for k, v in maps[seed].items()})
        for name in ("phase", "components", "confidence"):
            assert_array_equal(getattr(result, name), transform(getattr(original, name)))
        for level, count in enumerate(original.hierarchy.n_regions):
            assert_canonical(result.hierarchy[level], count)
            assert is_same_partition(result.hierarchy[level], transform(original.hierarchy[level]))


@pytest.mark.parametrize("seed", range(6))
def test_phase_offset_and_gain_do_not_change_cycles(seed):
    rng = np.random.default_rng(seed)
    igram, corr = make_scene((90, 140), seed)
    original = sna.unwrap(igram, corr, 4)
    offset, gain = rng.uniform(-10, 10), 10 ** rng.uniform(-6, 6, igram.shape)
    scaled = sna.unwrap(igram * gain, corr, 4)
    assert compute_cycle_error_rate(scaled.phase, original.phase) < 0.002
    shifted = sna.unwrap(igram * np.exp(1j * offset), corr, 4)
    is_reliable = original.components == 1
    assert compute_cycle_error_rate(shifted.phase - offset, original.phase, is_reliable) < 0.002
    assert np.mean((shifted.components > 0) != (original.components > 0)) < 0.01


@pytest.mark.parametrize(("seed", "block_size"), [(0, 40), (1, 56), (2, 96)])
def test_block_size_does_not_change_reliable_cycles(seed, block_size):
    igram, corr = make_scene((110, 170), seed)
    expected = sna.unwrap(igram, corr, 4)
    phase = sna.unwrap(igram, corr, 4, block_size=block_size).phase.compute()
    assert compute_cycle_error_rate(phase, expected.phase, expected.components == 1) < 0.005
