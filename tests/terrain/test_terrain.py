import numpy as np
import pytest
from scipy import ndimage

import napari_sna as sna

TAU = 2 * np.pi
EARTH_RADIUS, ALTITUDE, WAVELENGTH, SPACING = 6_371_000.0, 700_000.0, 0.056, 20.0
SHAPE = (60, 201)
RANGES = 850_000 + SPACING * (np.arange(SHAPE[1]) - 100)
FIRST_ANTENNA = np.array([0, EARTH_RADIUS + ALTITUDE])


def make_terrain(shape=SHAPE, seed=0):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 6)
    return 300 + 80 * field / field.std()


def compute_ground_positions(heights):
    """Return the (x, z) position at each slant range and height."""
    radius = EARTH_RADIUS + heights
    z = (radius**2 + FIRST_ANTENNA[1] ** 2 - RANGES**2) / (2 * FIRST_ANTENNA[1])
    return np.stack([np.sqrt(radius**2 - z**2), z], axis=-1)


def compute_pair_phase(first_path, second_path):
    """Return the phase of first x conj(second), from the path length of each echo."""
    return TAU * (-first_path + second_path) / WAVELENGTH


def simulate_acquisition(heights, offset, single_transmitter=False):
    """Return the exact phase, and the flat-Earth geometry that a processor would report."""
    second = np.linalg.norm(compute_ground_positions(heights) - FIRST_ANTENNA - offset, axis=-1)
    phase = compute_pair_phase(2 * RANGES, second + (RANGES if single_transmitter else second))
    flat = compute_ground_positions(np.zeros(SHAPE[1]))
    look_vector = (flat - FIRST_ANTENNA) / RANGES[:, None]
    return phase - phase.mean(), {
        "wavelength": WAVELENGTH,
        "baseline": look_vector[:, 0] * offset[1] - look_vector[:, 1] * offset[0],
        "slant_range": RANGES,
        "incidence": np.degrees(np.arccos(-(look_vector * flat).sum(axis=1) / EARTH_RADIUS)),
        "single_transmitter": single_transmitter,
    }


@pytest.mark.parametrize("single_transmitter", [False, True])
@pytest.mark.parametrize("offset", [(0, 150), (0, -150), (120, 30), (-200, 40)])
def test_heights_match_exact_geometry(offset, single_transmitter):
    truth = make_terrain()
    phase, geometry = simulate_acquisition(truth, offset, single_transmitter)
    heights = sna.height(phase, **geometry, flat_earth=True, tie_points=(7, 9, truth[7, 9]))
    assert heights.dtype == np.float32
    # The linear model omits the terms in squared height and in the parallel baseline.
    incidence = np.radians(geometry["incidence"])
    parallel = np.sqrt(np.dot(offset, offset) - geometry["baseline"] ** 2)
    look_angle = np.arcsin(np.sin(incidence) * EARTH_RADIUS / FIRST_ANTENNA[1])
    curvature = (1 / np.tan(look_angle) + parallel / np.abs(geometry["baseline"])) / np.sin(
        incidence
    )
    tolerance = curvature / (2 * RANGES) * np.abs(truth**2 - truth[7, 9] ** 2)
    tolerance += parallel / RANGES * (np.abs(RANGES - RANGES[9]) + np.abs(truth - truth[7, 9]))
    assert tolerance.max() < 0.005 * np.ptp(truth)
    assert (np.abs(heights - truth) - tolerance).max() < 0.02


def test_positive_baseline_means_phase_decreases_with_height():
    (low, geometry), (high, _) = (
        simulate_acquisition(np.array([[0], [h]]), (0, 150)) for h in (0, 10)
    )
    assert (geometry["baseline"] > 0).all()
    assert ((high[1] - high[0]) < (low[1] - low[0])).all()


@pytest.mark.parametrize("layout", ["near first", "far first", "transposed"])
def test_scalar_geometry_is_expanded_across_swath(layout):
    truth = make_terrain()
    phase, geometry = simulate_acquisition(truth, (123, 80))
    geometry = {name: value[100] if np.ndim(value) else value for name, value in geometry.items()}
    geometry["range_spacing"] = SPACING
    if layout == "far first":
        phase, truth, geometry["range_spacing"] = phase[:, ::-1], truth[:, ::-1], -SPACING
    if layout == "transposed":
        phase, truth, geometry["range_axis"] = phase.T, truth.T, 0
    assert (
        np.abs(sna.height(phase, **geometry, flat_earth=True, reference=truth) - truth).max() < 0.5
    )


def test_height_of_ambiguity_with_flat_earth_array():
    truth = make_terrain()
    (phase, geometry), (flat, _) = (
        simulate_acquisition(truth, (0, 150)),
        simulate_acquisition(0 * truth, (0, 150)),
    )
    height_of_ambiguity = (
        -WAVELENGTH
        * RANGES
        * np.sin(np.radians(geometry["incidence"]))
        / (2 * geometry["baseline"])
    )
    assert (
        np.abs(
            sna.height(phase, height_of_ambiguity, flat_earth=flat, reference=truth) - truth
        ).max()
        < 0.5
    )
    with pytest.raises(ValueError, match="anticorrelated: negate height_of_ambiguity"):
        sna.height(phase, -height_of_ambiguity, flat_earth=flat, reference=truth)


def test_uplift_is_displacement_toward_sensor():
    before = compute_ground_positions(np.zeros(SHAPE[1]))
    uplift = np.linspace(0, 0.1, SHAPE[1])
    after = np.linalg.norm(before * (1 + uplift / EARTH_RADIUS)[:, None] - FIRST_ANTENNA, axis=-1)
    phase = compute_pair_phase(2 * RANGES, 2 * after) + 5
    line_of_sight = sna.displacement(phase, WAVELENGTH, reference_point=[0])
    np.testing.assert_allclose(line_of_sight, RANGES - after, atol=1e-6)
    incidence = simulate_acquisition(0 * uplift, (0, 1))[1]["incidence"]
    vertical = sna.displacement(phase, WAVELENGTH, incidence=incidence, reference_point=[0])
    np.testing.assert_allclose(vertical, uplift, atol=1e-6)


def test_reference_point_applies_to_each_frame():
    phase = np.random.default_rng(0).normal(size=(4, 3, 5))
    motion = sna.displacement(phase, 2 * TAU, reference_point=(1, 2), frame_axis=1)
    np.testing.assert_allclose(motion, phase[1, :, 2][:, None] - phase, atol=1e-5)


@pytest.fixture
def component_scene():
    """Three components on different cycles, and an unreliable row."""
    truth = make_terrain()
    components = np.tile(np.repeat([1, 2, 3], [120, 80, 1]), (SHAPE[0], 1))
    components[0] = 0
    return truth, TAU * (truth / 50 + np.array([0, 0, 3, -2])[components]), components


def test_keep_selects_untied_components(component_scene):
    truth, phase, components = component_scene
    options = {"components": components, "tie_points": (5.2, 4.7, truth[5, 5])}
    for keep, errors in {
        "tied": [np.nan, 0, np.nan, np.nan],
        "reliable": [np.nan, 0, 150, -100],
        "all": [0, 0, 150, -100],
    }.items():
        heights = sna.height(phase, 50, **options, keep=keep)
        np.testing.assert_allclose(heights - truth, np.array(errors)[components], atol=1e-3)


def test_tie_points_override_noisy_reference_with_voids(component_scene):
    truth, phase, components = component_scene
    reference = (truth + np.random.default_rng(1).normal(0, 3, SHAPE)).round().astype(np.int16)
    reference[:40] = -32768
    reference[50, :30] += 900
    point = (9, 150, truth[9, 150] + 20)
    heights = sna.height(phase, 50, components=components, reference=reference, tie_points=point)
    np.testing.assert_allclose(heights - truth, np.array([np.nan, 0, 20, 0])[components], atol=2)


def test_smoothed_reference_is_unbiased():
    truth = np.random.default_rng(0).exponential(10, SHAPE)
    heights = sna.height(TAU * truth / 50 + 7, 50, reference=np.full(SHAPE, truth.mean()))
    np.testing.assert_allclose(heights, truth, atol=0.3)


def test_components_accept_floats_and_large_labels(component_scene):
    truth, phase, components = component_scene
    expected = sna.height(phase, 50, components=components, reference=truth)
    for stored in (np.where(components, components, np.nan), components * 10**12):
        heights = sna.height(phase, 50, components=stored, reference=truth)
        np.testing.assert_array_equal(heights, expected)


def test_ramp_is_fitted_across_components(component_scene):
    truth, phase, components = component_scene
    rows, columns = np.indices(SHAPE)
    points = [(y, x, truth[y, x]) for y, x in [(5, 5), (50, 9), (20, 99), (9, 150), (9, 200)]]
    for calibration in ({"reference": truth}, {"tie_points": points}):
        tilted = phase + 0.3 * rows - 0.2 * columns
        heights = sna.height(tilted, 50, components=components, fit_ramp=True, **calibration)
        np.testing.assert_allclose(heights[1:], truth[1:], atol=0.01)


@pytest.mark.parametrize("shape", [(97, 130), (1, 130), (130,)])
def test_fill_holes_interpolates_only_missing_pixels(shape):
    plane = np.indices(shape).sum(axis=0).astype(np.float32)
    with_holes = plane.copy()
    np.atleast_2d(with_holes)[shape[0] // 3 if len(shape) == 2 else 0 :][:30, 41:75] = np.nan
    with_holes[..., 100] = np.inf
    heights = sna.height(with_holes, TAU, fill_holes=True)
    np.testing.assert_array_equal(heights[np.isfinite(with_holes)], plane[np.isfinite(with_holes)])
    assert np.abs(heights - plane).max() < 1.5
    assert np.isnan(sna.height(np.full(shape, np.nan), TAU, fill_holes=True)).all()


def test_missing_pixels_are_nan_and_input_is_unchanged():
    phase = np.ma.masked_array(np.ones((2, 3), np.float32), [[1, 0, 0], [0, 0, 0]])
    heights = sna.height(phase, [TAU, TAU, 0], flat_earth=[0.5] * 3)
    np.testing.assert_array_equal(heights, [[np.nan, 0.5, np.nan], [0.5, 0.5, np.nan]])
    assert (phase.data == 1).all()


GEOMETRY = {"wavelength": 0.056, "baseline": 100, "slant_range": 850e3, "incidence": 35}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"wavelength": 0.056}, "missing: baseline, slant_range, incidence"),
        (GEOMETRY | {"height_of_ambiguity": 50}, "not both"),
        (GEOMETRY | {"incidence": 0.6}, "np.degrees"),
        (GEOMETRY | {"baseline": 0}, "baseline must not be 0"),
        (GEOMETRY | {"baseline": np.ones(3)}, r"baseline has shape \(3,\), but phase has \(4, 5\)"),
        (GEOMETRY | {"wavelength": -1}, "wavelength must be positive"),
        (GEOMETRY | {"flat_earth": True}, "requires range_spacing"),
        (GEOMETRY | {"slant_range": 850, "range_spacing": 200}, "must be in meters"),
        (GEOMETRY | {"tie_points": (4, 0, 1)}, "outside"),
        (GEOMETRY | {"tie_points": (0, 0, 1)}, "has no data"),
        (GEOMETRY | {"tie_points": (1, 1)}, "2 coordinates and a value"),
        (GEOMETRY | {"tie_points": (1, 2, 0), "components": np.eye(4, 5)}, "unreliable"),
        (GEOMETRY | {"tie_points": [(1, 1, 0), (2, 2, 0)], "fit_ramp": True}, "non-collinear"),
        (GEOMETRY | {"reference": np.full((4, 5), np.nan)}, "reference has no height"),
        ({"height_of_ambiguity": 50, "flat_earth": True}, "use fit_ramp"),
    ],
)
def test_invalid_arguments_raise(options, message):
    phase = np.zeros((4, 5))
    phase[0, 0] = np.nan
    with pytest.raises(ValueError, match=message):
        sna.height(phase, **options)


def test_complex_phase_raises():
    with pytest.raises(TypeError, match="see unwrap"):
        sna.height(np.ones((2, 2), complex), 50)
