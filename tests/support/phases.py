"""Synthetic phase with ground truth, and comparisons that ignore a constant cycle offset."""

import numpy as np
from scipy import ndimage

TAU = 2 * np.pi


def wrap_phase(phase):
    return np.angle(np.exp(1j * phase))


def make_smooth_phase(shape=(48, 60), seed=0, steepest=1.0):
    """Return a smooth field whose largest difference between neighbors is `steepest` radians."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 8)
    steps = [np.abs(np.diff(field, axis=axis)).max(initial=1e-9) for axis in range(len(shape))]
    return field * steepest / max(steps)


def make_ramp(shape, *slopes):
    return np.tensordot(slopes, np.indices(shape), 1)


def simulate_speckle(truth, coherence=0.8, nlooks=8, seed=0):
    """Return a multilooked interferogram of circular Gaussian speckle, and its sample coherence."""
    normal = np.random.default_rng(seed).normal(size=(2, nlooks, *truth.shape, 2))
    first, independent = normal.view(complex)[..., 0]
    second = coherence * first + np.sqrt(1 - coherence**2) * independent
    power = (abs(first) ** 2).sum(axis=0) * (abs(second) ** 2).sum(axis=0)
    noise = (first * second.conj()).sum(axis=0) / np.sqrt(power)
    return (noise * np.exp(1j * truth)).astype(np.complex64), abs(noise).astype(np.float32)


def compute_cycle_error_rate(phase, truth, where=...):
    """Return the fraction of pixels that are NaN or not at the most common cycle offset."""
    cycles = np.rint((phase - truth)[where] / TAU)
    counts = np.unique(cycles[np.isfinite(cycles)], return_counts=True)[1]
    return 1 - counts.max(initial=0) / cycles.size


def assert_exact(phase, truth, where=...):
    """Assert that `phase` equals `truth` plus a constant cycle offset, to float32 precision."""
    error = (phase - truth)[where].ravel()
    assert (
        np.abs(error - TAU * np.rint(error[0] / TAU)).max()
        < 1e-4 + 3e-7 * np.abs(phase[where]).max()
    )
