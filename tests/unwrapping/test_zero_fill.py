"""0 is a no-data value of real phase only where the phase does not continue into it."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.phases import TAU, assert_exact, make_ramp, make_smooth_phase, wrap_phase

import napari_sna as sna

ROWS, COLUMNS = np.indices((64, 96))
RADIUS = np.hypot(ROWS - 32, COLUMNS - 48)
NOISE = np.random.default_rng(0).normal(0, 0.3, ROWS.shape)
FOOTPRINTS = {
    "swath": abs(COLUMNS - 0.3 * ROWS - 35) < 25,
    "block border": COLUMNS >= 32,
    "thin border": (ROWS > 1) & (COLUMNS > 0),
    "lake": RADIUS > 10,
    "scattered": np.random.default_rng(1).random(ROWS.shape) > 0.1,
}
PHASES = {
    "ramp": wrap_phase(0.13 + make_ramp(ROWS.shape, 0.3, 0.5)),
    "steep ramp": (0.13 + make_ramp(ROWS.shape, 1.7, -2.3)) % TAU,
    "noise without wraps": NOISE,
    "hills": wrap_phase(make_smooth_phase(ROWS.shape) + NOISE),
}


@pytest.mark.parametrize("footprint", FOOTPRINTS)
@pytest.mark.parametrize("name", PHASES)
def test_zero_fill_gives_same_result_as_mask(name, footprint):
    phase, mask = PHASES[name], FOOTPRINTS[footprint]
    assert_array_equal(tuple(sna.unwrap(phase * mask)), tuple(sna.unwrap(phase, mask=mask)))
    assert_array_equal(sna.residues(phase * mask).signs, sna.residues(phase, mask=mask).signs)


@pytest.mark.parametrize("footprint", ["swath", "block border"])
def test_zero_fill_is_detected_in_blocks(footprint):
    mask = FOOTPRINTS[footprint]
    phase = sna.unwrap(PHASES["hills"] * mask, block_size=32).phase.compute()
    assert_array_equal(np.isfinite(phase), mask)


@pytest.mark.parametrize(
    "truth",
    [
        np.zeros((20, 20)),
        0.7 * np.clip(COLUMNS - 40, 0, None),
        0.05 * (ROWS - 32) * (COLUMNS - 48),
        0.4 * np.sqrt(np.clip(25**2 - RADIUS**2, 0, None)),
        np.clip(9 - 0.5 * RADIUS, 0, None),
        2.0 * (RADIUS < 20),
        np.rint((make_smooth_phase(ROWS.shape) + 0.3 * NOISE) * 16 / TAU) * TAU / 16,
        np.rint(0.2 * NOISE * 256 / TAU) * TAU / 256,
    ],
    ids=["zero", "ramp", "saddle", "sphere", "cone", "plateau", "4 bits", "8-bit noise"],
)
def test_zeros_of_continuous_or_quantized_phase_are_data(truth):
    assert_exact(sna.unwrap(wrap_phase(truth)).phase, truth)


def test_zero_fill_of_unwrapped_phase_has_no_height():
    mask = FOOTPRINTS["swath"]
    assert_array_equal(np.isfinite(sna.height((9 + NOISE) * mask, 50)), mask)
