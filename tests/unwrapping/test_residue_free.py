"""Phase without residues has one integral, which the default method must return."""

import numpy as np
import pytest
from scipy import ndimage
from support.phases import assert_exact, make_ramp, make_smooth_phase, wrap_phase

import napari_sna as sna


def make_rough_phase(shape, seed, max_step=3.1):
    """Return the sum of one random walk along each axis, which has no residues."""
    rng = np.random.default_rng(seed)
    walks = [np.cumsum(rng.uniform(-max_step, max_step, length)) for length in shape]
    return sum(np.meshgrid(*walks, indexing="ij"))


@pytest.mark.parametrize("shape", [(200, 300), (300, 200), (3, 130, 250), (1000,), (2, 700)])
@pytest.mark.parametrize("slopes", [(0, 2), (0.5, 2.5), (-3.0, 3.0), (2.8, -0.1)])
@pytest.mark.parametrize("has_noise", [False, True])
def test_steep_plane_has_no_errors_at_tile_borders(shape, slopes, has_noise):
    truth = make_ramp(shape, *(0.4, *slopes)[-len(shape) :])
    igram, is_scored = np.exp(1j * truth), np.ones(shape, bool)
    if has_noise and truth.size > 10_000:
        # Residues in a tile enable the membrane model, which must not bend the rest of the tile.
        is_noise = np.zeros(shape, bool)
        is_noise[..., 40:50, 60:70] = is_noise[..., 100:110, 150:160] = True
        igram[is_noise] = np.exp(7j * np.random.default_rng(0).random(is_noise.sum()))
        is_scored = ~ndimage.binary_dilation(is_noise, iterations=5)
    assert_exact(sna.unwrap(igram).phase, truth, is_scored)


@pytest.mark.parametrize("shape", [(96,), (3000,), (4, 4), (96, 130), (2, 200), (12, 20, 30)])
@pytest.mark.parametrize("coherence", [None, 0.3, 1])
def test_rough_phase_is_exact(shape, coherence):
    truth = make_rough_phase(shape, len(shape))
    corr = None if coherence is None else np.full(shape, coherence)
    result = sna.unwrap(wrap_phase(truth), corr)
    assert_exact(result.phase, truth)
    if len(shape) > 1 and truth.size > 100 and coherence != 0.3:
        assert (result.components == 1).all()


@pytest.mark.parametrize("block_size", [None, 24])
@pytest.mark.parametrize("shape", [(90, 110), (26, 30, 28)])
@pytest.mark.parametrize("kind", ["random", "smooth", "serpentine"])
def test_rough_phase_is_exact_in_each_connected_part_of_mask(shape, kind, block_size):
    truth = make_rough_phase(shape, 0)
    if kind == "random":
        mask = np.random.default_rng(0).random(shape) < 0.65
    elif kind == "smooth":
        field = make_smooth_phase(shape, 1)
        mask = abs(field - field.mean()) > 0.3 * field.std()
    else:
        mask = np.ones(shape, bool)
        mask[..., 4::10, 1:] = mask[..., 9::10, :-1] = False
    phase = np.asarray(sna.unwrap(np.exp(1j * truth), mask=mask, block_size=block_size).phase)
    labels, count = ndimage.label(mask)
    for label in range(1, count + 1):
        assert_exact(phase, truth, labels == label)


@pytest.mark.parametrize("shape", [(700,), (100, 150)])
def test_rough_phase_is_exact_in_blocks(shape):
    truth = make_rough_phase(shape, 2)
    assert_exact(sna.unwrap(np.exp(1j * truth), block_size=40).phase.compute(), truth)


@pytest.mark.parametrize("seed", range(4))
def test_distant_residues_do_not_affect_rough_phase(seed):
    truth = make_rough_phase((160, 200), seed, 2.5)
    igram, is_scored = np.exp(1j * truth), np.ones(truth.shape, bool)
    igram[70:74, 90:94] = np.exp(7j * np.random.default_rng(seed).random((4, 4)))
    is_scored[46:98, 66:118] = False
    assert_exact(sna.unwrap(igram).phase, truth, is_scored)
