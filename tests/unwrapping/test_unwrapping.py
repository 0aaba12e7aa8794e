import json
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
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

hypothesis_settings = settings(max_examples=25, deadline=None, derandomize=True)
shapes = st.lists(st.integers(1, 24), min_size=1, max_size=3).map(tuple)
seeds = st.integers(0, 2**16)


@pytest.mark.parametrize(
    "shape", [(1,), (9,), (1, 1), (1, 40), (40, 1), (2, 2), (5, 5), (2, 70_000), (70_000, 2)]
)
def test_small_and_thin_shapes(unwrap, shape):
    truth = 2.5 + make_ramp(shape, *(1.3, -0.9)[: len(shape)])
    phase, components = unwrap(np.exp(1j * truth))
    assert_exact(phase, truth)
    assert phase.shape == components.shape == shape


@pytest.mark.parametrize("shape", [(1,), (9,), (1, 40), (5, 5), (48, 60)])
def test_noise_free_ramp_is_one_component(unwrap, shape):
    truth = 2.5 + make_ramp(shape, *(1.3, -0.9)[: len(shape)])
    assert (unwrap(np.exp(1j * truth)).components == 1).all()


def test_components_are_labeled_by_decreasing_size(unwrap):
    for seed in range(30):
        rng = np.random.default_rng(seed)
        igram, corr = simulate_speckle(make_smooth_phase((10, 18), seed, 2), rng.random(), 2, seed)
        _, components = unwrap(igram, corr if seed % 2 else None, mask=rng.random(corr.shape) < 0.7)
        sizes = np.bincount(components.ravel())[1:]
        assert sizes.all()
        assert (np.diff(sizes) <= 0).all()


@pytest.mark.parametrize("slopes", [(0.3, 2.8), (-2.9, 2.5), (3.05, 0)])
def test_steep_ramp_with_holes_is_exact(unwrap, slopes):
    truth = make_ramp((60, 70), *slopes)
    mask = np.random.default_rng(0).random(truth.shape) > 0.03
    mask[10:25, 20:45] = mask[40:44, :50] = False
    assert_exact(unwrap(np.exp(1j * truth), mask=mask).phase, truth, mask)


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize(
    "strip", [np.s_[:, 45:54], np.s_[35:41], make_ramp((60, 80), 1, 1) // 6 == 14]
)
def test_ramp_is_extrapolated_across_masked_strip(unwrap, strip, noisy):
    truth = make_ramp((60, 80), 0.8, -1.1)
    mask = np.ones(truth.shape, bool)
    mask[strip] = False
    arrays = simulate_speckle(truth) if noisy else [np.exp(1j * truth)]
    phase, components = unwrap(*arrays, mask=mask)
    assert compute_cycle_error_rate(phase, truth, mask) == 0
    assert components.max() == 2
    assert (components == ndimage.label(mask)[0]).mean() > 0.98


@pytest.mark.parametrize("slip", [5, 9])
def test_interior_discontinuity_is_preserved(unwrap, slip):
    y, x = np.indices((100, 120))
    profile = np.clip(1 - ((x - 60) / 35) ** 2, 0, None) ** 1.5
    truth = slip / 2 * profile * np.sign(y - 49.5) * np.exp(-abs(y - 49.5) / 25) + 0.2 * x
    # A surface rupture decorrelates.
    corr = np.where((abs(y - 49.5) < 1) & (profile > 0), 0.2, 0.9)
    if unwrap.keywords.get("cost") == "residual" and slip > TAU:
        # A documented limit: at the default beta, a fringe crosses a jump of over one cycle.
        phase = unwrap(np.exp(1j * truth), corr, 8).phase
        assert compute_cycle_error_rate(phase, truth, corr > 0.5) > 0.1
        unwrap = partial(unwrap, beta=0.05)
    phase = unwrap(np.exp(1j * truth), corr, 8).phase
    assert compute_cycle_error_rate(phase, truth, corr > 0.5) == 0


@hypothesis_settings
@given(shapes, seeds, st.booleans())
def test_result_is_congruent_and_well_formed(unwrap, shape, seed, with_corr):
    rng = np.random.default_rng(seed)
    igram, corr = simulate_speckle(make_smooth_phase(shape, seed, 2), rng.random(), 2, seed)
    mask = rng.random(shape) < rng.uniform(0.4, 1.3)
    originals = igram.copy(), corr.copy()
    result = unwrap(igram, corr if with_corr else None, mask=mask)
    np.testing.assert_array_equal((igram, corr), originals)
    assert result.phase.dtype == result.confidence.dtype == np.float32
    np.testing.assert_array_equal(np.isfinite(result.phase), mask)
    assert np.abs(wrap_phase(result.phase - np.angle(igram))[mask]).max(initial=0) < 1e-4
    assert ((result.confidence >= 0) & (result.confidence <= 1)).all()
    assert not result.components[~mask].any()
    hierarchy = result.hierarchy
    assert (np.diff(hierarchy.heights) >= 0).all()
    assert [level.max() for level in hierarchy] == hierarchy.n_regions.tolist()
    np.testing.assert_array_equal(hierarchy[0] > 0, mask)


@hypothesis_settings
@given(shapes, seeds, st.floats(-10, 10))
def test_smooth_phase_is_exact_under_offset_and_transpose(unwrap, shape, seed, constant):
    truth = make_smooth_phase(shape, seed, 1.5) + constant
    assert_exact(unwrap(np.exp(1j * truth)).phase, truth)
    assert_exact(unwrap(np.exp(1j * truth).T).phase, truth.T)


@hypothesis_settings
@given(seeds, st.floats(-10, 10))
def test_noisy_phase_is_stable_under_offset_and_transpose(unwrap, seed, constant):
    igram, corr = simulate_speckle(make_smooth_phase(seed=seed), 0.75, 6, seed)
    phase = unwrap(igram, corr, 6).phase
    # Tie-breaking and fringe borders can change pixels with nearly half a cycle of noise.
    shifted = unwrap(igram * np.exp(1j * constant), corr, 6).phase
    assert compute_cycle_error_rate(shifted - constant, phase) < 2e-3
    assert compute_cycle_error_rate(unwrap(igram.T, corr.T, 6).phase.T, phase) < 2e-3


@pytest.mark.threaded
@pytest.mark.parametrize("shape", [(260, 300), (30, 40, 50)])
def test_result_is_independent_of_thread_count(unwrap, shape):
    igram, corr = simulate_speckle(make_smooth_phase(shape, steepest=2), 0.45, 3)
    mask = abs(make_smooth_phase(shape, 1)) > 0.2
    for coherence in (corr, None):
        serial, parallel = (unwrap(igram, coherence, mask=mask, threads=n) for n in (1, 5))
        for name in ("phase", "components", "confidence", "nlooks"):
            np.testing.assert_array_equal(getattr(serial, name), getattr(parallel, name))
        np.testing.assert_array_equal(serial.hierarchy.base, parallel.hierarchy.base)
        np.testing.assert_array_equal(serial.hierarchy.merges, parallel.hierarchy.merges)


@pytest.mark.parametrize("scale", [1e-20, 1, 4095, 1e30])
def test_volume_with_magnitude_as_weights(unwrap, scale):
    z, y, x = np.indices((24, 36, 36)) - np.reshape([12, 18, 18], (3, 1, 1, 1))
    head = 2 * z**2 + y**2 + x**2 < 15**2
    truth = 0.03 * (y**2 + x**2) + 0.7 * z
    noise = np.random.default_rng(0).normal(0, 0.1, (*head.shape, 2)).view(complex)[..., 0]
    scan = head * np.exp(1j * truth) + noise
    result = unwrap(np.angle(scan), weights=abs(scan) * scale)
    assert compute_cycle_error_rate(result.phase, truth, head) == 0
    assert (result.components[head] == 1).mean() > 0.95


def test_branch_cut_follows_low_weights(unwrap):
    y, x = np.indices((40, 40)) - 19.5
    for direction in (1, -1):
        weights = np.where((direction * x < 0) & (abs(y) < 1), 0.01, 1)
        phase = unwrap(y * 1j + x, weights=weights).phase
        expected = np.angle(direction * (y * 1j + x)) + np.angle(direction)
        assert compute_cycle_error_rate(phase, expected, abs(y) > 1) == 0


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_frames_are_unwrapped_independently(unwrap, axis):
    frames = [simulate_speckle(make_smooth_phase(seed=seed), seed=seed) for seed in range(3)]
    igram, corr = (np.stack(arrays, axis) for arrays in zip(*frames, strict=True))
    mask = abs(make_smooth_phase(seed=9)) > 0.2
    fractions = []
    result = unwrap(igram, corr, mask=mask, frame_axis=axis, progress=fractions.append)
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1
    for index, frame in enumerate(frames):
        single_frame = unwrap(*frame, mask=mask)
        np.testing.assert_array_equal(result.phase.take(index, axis), single_frame.phase)
        np.testing.assert_array_equal(result.components.take(index, axis), single_frame.components)
        np.testing.assert_array_equal(result.hierarchy[index].labels, single_frame.hierarchy.labels)
        assert result.nlooks[index] == single_frame.nlooks


def test_parameters_and_hierarchy_round_trip(unwrap, tmp_path):
    igram, corr = simulate_speckle(make_smooth_phase(), 0.4, 2)
    result = unwrap(igram, corr)
    repeated = sna.unwrap(igram, corr, **json.loads(json.dumps(result.parameters)))
    np.testing.assert_array_equal(repeated.phase, result.phase)
    result.hierarchy.save(tmp_path / "hierarchy.sna")
    np.testing.assert_array_equal(sna.load(tmp_path / "hierarchy.sna")[1], result.hierarchy[1])


@pytest.mark.threaded
def test_progress_exception_cancels(unwrap):
    def cancel(fraction):
        raise InterruptedError(fraction)

    with pytest.raises(InterruptedError) as raised:
        unwrap(*simulate_speckle(np.zeros((500, 500)), 0.3, 1), progress=cancel)
    assert raised.value.args[0] < 1


def test_heights_are_recovered_within_noise(unwrap):
    truth = 40 * make_smooth_phase()
    igram, corr = simulate_speckle(truth * TAU / 300)
    heights = sna.height(unwrap(igram, corr, 8), 300, reference=truth.round(-1))
    noise = wrap_phase(np.angle(igram) - truth * TAU / 300) * 300 / TAU
    assert np.isfinite(heights).mean() > 0.98
    assert np.nanmax(np.abs(heights - truth - noise)) < 1


@hypothesis_settings
@given(st.lists(st.integers(1, 6), min_size=1, max_size=3), seeds)
def test_residues_match_brute_force(shape, seed):
    rng = np.random.default_rng(seed)
    phase, mask = rng.uniform(-np.pi, np.pi, shape), rng.random(shape) < 0.9
    expected, axes = {}, np.eye(len(shape), dtype=int)
    for corner in np.ndindex(*shape):
        for down, right in axes[np.transpose(np.triu_indices(len(shape), 1))]:
            loop = corner + np.array([0 * down, right, right + down, down, 0 * down])
            if (loop < shape).all() and mask[*loop.T].all():
                charge = round(wrap_phase(np.diff(phase[*loop.T])).sum() / TAU)
                expected |= {tuple(loop[:4].mean(axis=0)): charge} if charge else {}
    positions, signs = sna.residues(np.exp(1j * phase), mask=mask)
    assert dict(zip(map(tuple, positions), signs, strict=True)) == expected


def test_residue_positions_include_frame_index():
    vortex = np.array([[0.0, 1.6], [4.8, 3.2]])
    positions, signs = sna.residues(np.stack([vortex, 0 * vortex, -vortex], 1), frame_axis=1)
    assert positions.tolist() == [[0.5, 0, 0.5], [0.5, 2, 0.5]]
    assert signs.tolist() == [1, -1]
