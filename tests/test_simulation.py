import numpy as np
import pytest

from napari_sna.simulation import simulate, terrain


def test_terrain_has_expected_summit_and_no_voids():
    heights = terrain()
    assert heights.max() == pytest.approx(1917, abs=15)
    assert heights.min() > 100


def test_phase_noise_matches_cramer_rao_bound():
    simulation = simulate(height_of_ambiguity=-150, nlooks=16)
    assert (simulation.igram.dtype, simulation.coherence.dtype) == (np.complex64, np.float32)
    np.testing.assert_array_equal(simulation.igram == 0, simulation.water)
    assert 0.005 < simulation.water.mean() < 0.1
    noise = np.angle(simulation.igram * np.exp(2j * np.pi * simulation.height / 150))
    band = abs(simulation.coherence - 0.8) < 0.05
    cramer_rao = np.sqrt((1 - 0.8**2) / (2 * 16 * 0.8**2))
    assert np.sqrt(np.mean(noise[band] ** 2)) == pytest.approx(cramer_rao, rel=0.2)


@pytest.mark.parametrize("options", [{"nlooks": 0}, {"height_of_ambiguity": 0}])
def test_invalid_arguments_raise(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        simulate(**options)
