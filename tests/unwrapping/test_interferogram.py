import tracemalloc

import numpy as np
import pytest
from support.phases import (
    TAU,
    assert_exact,
    compute_cycle_error_rate,
    make_ramp,
    make_smooth_phase,
    simulate_speckle,
    wrap_phase,
)

import napari_sna as sna
from napari_sna.unwrapping.interferogram import infer_coherence_unit, validate_interferogram

TRUTH = make_smooth_phase()
IGRAM, CORR = simulate_speckle(TRUTH)


@pytest.mark.parametrize(
    "convert",
    [
        lambda z: z.astype(np.complex128) * 1e200,
        lambda z: z * np.float32(1e-25),
        lambda z: z * np.float32(1e25),
        lambda z: z.astype(">c8"),
        np.asfortranarray,
        np.ndarray.tolist,
        np.angle,
        lambda z: np.angle(z).astype(float) % TAU,
        lambda z: TRUTH + wrap_phase(np.angle(z) - TRUTH),
    ],
)
def test_phase_representations_give_same_cycles(unwrap, convert):
    assert_exact(unwrap(convert(IGRAM), CORR, 8).phase, unwrap(IGRAM, CORR, 8).phase)


@pytest.mark.parametrize(
    ("scale", "dtype", "message"),
    [
        (128, np.int8, "integer-coded"),
        (2048, np.int16, "integer-coded"),
        (180, float, "degrees"),
        (0.5, float, "in cycles"),
        (1, float, "units of pi"),
    ],
)
def test_non_radian_units_are_reported(unwrap, scale, dtype, message):
    with pytest.raises(ValueError, match=message):
        unwrap((np.angle(IGRAM) / np.pi * scale).astype(dtype))


def test_unmasked_nodata_value_raises(unwrap):
    phase = wrap_phase(TRUTH)
    phase[:3] = -9999
    with pytest.raises(ValueError, match="-9999, which looks like a no-data value"):
        unwrap(phase)
    assert_exact(unwrap(np.ma.masked_equal(phase, -9999)).phase, TRUTH, np.s_[3:])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[(name, value) for name in ("igram", "corr", "weights") for value in (np.nan, np.inf)],
        ("igram", 0),
        ("igram", complex(1, np.nan)),
        ("radians", np.nan),
        ("radians", -np.inf),
        ("corr", -np.inf),
        ("mask", False),
    ],
)
def test_missing_pixels_are_nan_and_component_0(unwrap, name, value):
    missing = np.random.default_rng(0).random(TRUTH.shape) < 0.03
    arrays = {
        "igram": wrap_phase(TRUTH) if name == "radians" else np.exp(1j * TRUTH),
        "corr": np.full(TRUTH.shape, 0.9),
        "weights": np.ones(TRUTH.shape),
        "mask": np.ones(TRUTH.shape, bool),
    }
    arrays.get(name, arrays["igram"])[missing] = value
    result = unwrap(**arrays)
    np.testing.assert_array_equal(np.isnan(result.phase), missing)
    np.testing.assert_array_equal(result.hierarchy.base == 0, missing)
    assert not result.components[missing].any()
    assert not result.confidence[missing].any()
    assert_exact(result.phase, TRUTH, ~missing)


@pytest.mark.parametrize(
    "arrays",
    [
        {"igram": IGRAM, "mask": np.zeros(IGRAM.shape)},
        {"igram": IGRAM, "corr": CORR * np.nan},
        {"igram": IGRAM * 0},
        {"igram": TRUTH * np.nan},
    ],
)
def test_no_valid_pixels(unwrap, arrays):
    result = unwrap(**arrays)
    assert np.isnan(result.phase).all()
    assert not result.components.any()
    assert not result.hierarchy.labels.any()
    assert 1 <= result.nlooks < np.inf


@pytest.mark.parametrize(
    ("dtype", "unit"), [(np.uint8, 255), (np.float32, 255), (np.uint16, 65_535)]
)
def test_integer_coherence_is_normalized(unwrap, dtype, unit):
    codes = np.rint(CORR * unit)
    encoded, normalized = unwrap(IGRAM, codes.astype(dtype), 8), unwrap(IGRAM, codes / unit, 8)
    np.testing.assert_array_equal(encoded.phase, normalized.phase)
    np.testing.assert_array_equal(encoded.confidence, normalized.confidence)


@pytest.mark.parametrize(
    ("maximum", "dtype", "expected"),
    [(1.2, "f4", 1), (1, "u1", 1), (120, "u1", 255), (200, "f4", 255), (40_000, "u2", 65_535)],
)
def test_infer_coherence_unit(maximum, dtype, expected):
    assert infer_coherence_unit(np.float32([0, maximum]), np.dtype(dtype)) == expected


@pytest.mark.parametrize("values", [(0, 90), (0, 9000), (0, 200.5), (-1, 200), (0, 70_000)])
def test_infer_coherence_unit_rejects_ambiguous_range(values):
    with pytest.raises(ValueError, match="corr must be coherence"):
        infer_coherence_unit(np.float32(values), np.dtype("f4"))


def test_coherence_above_1_is_clipped(unwrap):
    at_limit, above_limit = (unwrap(IGRAM, np.full(IGRAM.shape, c), 8) for c in (1, 1.2))
    assert compute_cycle_error_rate(at_limit.phase, TRUTH) == 0
    assert ((at_limit.confidence >= 0) & (at_limit.confidence <= 1)).all()
    np.testing.assert_array_equal(above_limit.confidence, at_limit.confidence)


@pytest.mark.parametrize("arguments", [{}, {"corr": CORR}, {"nlooks": 8}])
def test_coherence_and_nlooks_are_optional(unwrap, arguments):
    result = unwrap(IGRAM, **arguments)
    assert compute_cycle_error_rate(result.phase, TRUTH) == 0
    assert (result.components == 1).mean() > 0.95


@pytest.mark.parametrize("nlooks", [4, 16])
def test_nlooks_is_estimated(unwrap, nlooks):
    igram, corr = simulate_speckle(make_smooth_phase((100, 100), steepest=0.5), 0.7, nlooks)
    assert nlooks / 2 < unwrap(igram, corr).nlooks < nlooks * 2


def test_estimated_coherence_lowers_confidence_in_noise(unwrap):
    truth = make_smooth_phase((80, 80))
    igram, _ = simulate_speckle(truth, np.where(np.arange(80) < 50, 0.9, 0))
    result = unwrap(igram)
    assert compute_cycle_error_rate(result.phase, truth, np.s_[:, :48]) == 0
    assert result.confidence[:, 55:].mean() < result.confidence[:, :45].mean() - 0.1


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"corr": CORR[:, 1:]}, ValueError, r"corr has shape \(48, 59\), but igram has \(48, 60\)"),
        ({"mask": CORR.T}, ValueError, r"mask has shape \(60, 48\)"),
        ({"corr": CORR * 4000}, ValueError, "amplitude as weights"),
        ({"weights": -CORR}, ValueError, "must not be negative"),
        ({"nlooks": 0.5}, ValueError, "nlooks must be at least 1"),
        ({"nlooks": np.nan}, ValueError, "nlooks must be positive"),
        ({"igram": np.ones((0, 3))}, ValueError, "empty"),
        ({"igram": np.ones((2,) * 4)}, ValueError, "frame_axis"),
        ({"igram": [["a"]]}, TypeError, "array of numbers"),
        ({"method": "mcf"}, ValueError, "method must be one of"),
        ({"beta": 1}, ValueError, "beta requires method='potts'"),
        ({"frame_axis": 2}, ValueError, "frame_axis"),
    ],
)
def test_invalid_arguments_raise(arguments, error, message):
    with pytest.raises(error, match=message):
        sna.unwrap(**{"igram": IGRAM} | arguments)


@pytest.mark.parametrize("convert", [np.asarray, np.angle])
def test_engine_compatible_arrays_are_not_copied(convert):
    igram, corr = np.tile(convert(IGRAM), (20, 20)), np.tile(CORR, (20, 20))
    corr[0] = igram[1] = np.nan
    mask = corr > 0.5
    tracemalloc.start()
    validated = validate_interferogram(igram, corr, mask=mask, weights=corr)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < igram.size / 4
    assert np.shares_memory(validated.values, igram)


@pytest.mark.parametrize("sign", [1, -1])
def test_zero_is_not_a_nodata_value(sign):
    truth = sign * np.arange(30.0)
    assert_exact(sna.unwrap(truth).phase, truth)


@pytest.mark.parametrize("block_size", [None, 32])
@pytest.mark.parametrize(
    ("unit", "dtype", "fill", "message"),
    [
        (100, np.uint8, 0, "percent"),
        (100, np.uint8, 255, "percent"),
        (100, np.uint16, 65_535, "percent"),
        (100, np.float32, np.nan, "percent"),
        (10_000, np.uint16, 65_535, "rescale it"),
        (32_767, np.int16, 0, "rescale it"),
    ],
)
def test_coherence_in_other_units_raises(unit, dtype, fill, message, block_size):
    codes = np.rint(CORR * unit).astype(dtype)
    codes[:5] = fill
    with pytest.raises(ValueError, match=message):
        sna.unwrap(IGRAM, codes, 8, block_size=block_size)


def test_two_codes_of_coherence_are_not_percent_with_fill():
    codes = np.where(make_ramp(TRUTH.shape, 0, 1) < 20, 51, 255).astype(np.uint8)
    np.testing.assert_allclose(validate_interferogram(IGRAM, codes).coherence[0], codes / 255)
