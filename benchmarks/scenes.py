"""Inputs: interferograms and rendered images with their ground truth, volumes and pixel graphs."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage import color

from napari_sna.io import Georeference

TAU = 2 * np.pi
GEOREFERENCE = Georeference((30.0, 0.0, 5e5, 0.0, -30.0, 4e6), "EPSG:32611")


@dataclass(frozen=True)
class Scene:
    """An unwrapper's inputs, the true phase, and the mask of the pixels to score."""

    name: str
    igram: np.ndarray
    coherence: np.ndarray
    nlooks: int
    mask: np.ndarray
    true_phase: np.ndarray
    score_mask: np.ndarray


def read_srtm(path: Path) -> np.ndarray:
    """Return heights in meters, with voids filled from the nearest valid sample."""
    height = np.fromfile(path, ">i2").reshape(1201, 1201).astype(float)
    nearest = ndimage.distance_transform_edt(
        height < -1000, return_distances=False, return_indices=True
    )
    return height[tuple(nearest)]


def read_ghiglia_pritt(stem: Path) -> Scene:
    """Read a scene such as `longs.152x458`. Its ground truth is invalid on the mask's border."""
    name, size = stem.name.split(".")
    width = int(size.split("x")[0])

    def read_raster(suffix: str, dtype: str = "u1") -> np.ndarray:
        return np.fromfile(f"{stem}.{suffix}", dtype).reshape(-1, width)

    mask = read_raster("mask") > 0
    igram = (np.exp(1j * TAU * (read_raster("phase") / 256)) * mask).astype(np.complex64)
    coherence = (read_raster("corr") / 255 * mask).astype(np.float32)
    score_mask = ndimage.binary_erosion(mask, np.ones((3, 3)))
    return Scene(
        name, igram, coherence, 5, mask, read_raster("surf", ">f4").astype(float), score_mask
    )


def make_fractal_field(
    rng: np.random.Generator, shape: tuple[int, ...], slope: float
) -> np.ndarray:
    """Return a unit-variance random field whose amplitude spectrum is frequency^-slope."""
    frequency = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1]))
    frequency[0, 0] = np.inf
    field = np.fft.irfft2(np.fft.rfft2(rng.normal(size=shape)) * frequency**-slope, shape)
    return field / field.std()


def simulate_interferogram(
    rng: np.random.Generator,
    name: str,
    truth: np.ndarray,
    gamma: np.ndarray,
    nlooks: int,
    mask: np.ndarray | None = None,
) -> Scene:
    """Multilook two correlated speckle images; the coherence is the sample estimate.

    A pixel is scored if its true coherence `gamma` is at least 0.3 and its phase noise is under a
    quarter cycle, so that its cycle offset is unambiguous.
    """
    mask = np.ones(truth.shape, bool) if mask is None else mask
    gamma = np.clip(gamma, 0.02, 0.97).astype(np.float32)
    product = np.zeros(truth.shape, np.complex64)
    power = np.zeros((2, *truth.shape), np.float32)
    for _ in range(nlooks):
        speckle = rng.standard_normal((2, *truth.shape, 2), np.float32)
        first, independent = speckle.view(np.complex64)[..., 0]
        second = gamma * first + np.sqrt(1 - gamma**2) * independent
        product += first * second.conj()
        power += np.abs([first, second]) ** 2
    noise = product / np.sqrt(power[0] * power[1]) * mask
    score_mask = mask & (gamma >= 0.3) & (np.abs(np.angle(noise)) < TAU / 4)
    igram = (noise * np.exp(1j * truth)).astype(np.complex64)
    return Scene(name, igram, np.abs(noise), nlooks, mask, truth, score_mask)


def simulate_scenes(height: np.ndarray, seed: int, side: int = 640) -> Iterator[Scene]:
    """Yield six kinds of scene, of which three use the elevation model `height`."""
    rng = np.random.default_rng(seed)
    shape = (side, side)
    y, x = np.mgrid[:side, :side] / side

    def sample_topography(fringe_rate: float) -> tuple[np.ndarray, np.ndarray]:
        """Return phase and its slope, whose 99th percentile is `fringe_rate` radians per pixel."""
        top, left = rng.integers(0, np.subtract(height.shape, side // 2))
        phase = ndimage.zoom(height[top : top + side // 2, left : left + side // 2], 2)
        slope = np.hypot(*np.gradient(phase))
        scale = fringe_rate / np.quantile(slope, 0.99)
        return phase * scale, slope * scale

    def make_coherence_field(mean: float, spread: float) -> np.ndarray:
        return mean + spread * make_fractal_field(rng, shape, 1.4)

    def make_atmosphere() -> np.ndarray:
        return 3 * make_fractal_field(rng, shape, 1.5)

    phase, slope = sample_topography(2.0)
    yield simulate_interferogram(
        rng, "hills", phase, make_coherence_field(0.7, 0.12) - 0.1 * slope, 5
    )

    phase, slope = sample_topography(3.6)
    yield simulate_interferogram(
        rng, "cliffs", phase, make_coherence_field(0.9, 0.05) - 0.15 * slope, 8
    )

    phase, slope = sample_topography(1.6)
    yield simulate_interferogram(
        rng, "forest", phase, make_coherence_field(0.42, 0.14) - 0.05 * slope, 4
    )

    row, column = rng.uniform(0.35, 0.65, 2)
    dome = 0.3 * side * np.exp(-((y - row) ** 2 + (x - column) ** 2) / (2 * 0.08**2))
    river = np.abs(make_fractal_field(rng, shape, 2.2)) < 0.08
    yield simulate_interferogram(
        rng, "volcano", dome + make_atmosphere(), make_coherence_field(0.5, 0.22) * ~river, 8
    )

    fault_distance = (
        y - 0.5 - 0.04 * np.sin(9 * x + rng.uniform(0, TAU)) - rng.uniform(-0.3, 0.3) * (x - 0.5)
    )
    slip = rng.uniform(12, 24) * np.clip(1 - ((x - 0.5) / 0.38) ** 2, 0, None) ** 1.5
    coseismic = (
        slip * np.sign(fault_distance) * (1 - np.arctan(np.abs(fault_distance) / 0.05) / (TAU / 4))
    )
    decorrelation = 1 - 0.7 * np.exp(-((fault_distance * side / 2) ** 2)) * (slip > 1)
    yield simulate_interferogram(
        rng,
        "rupture",
        coseismic + make_atmosphere(),
        make_coherence_field(0.65, 0.12) * decorrelation,
        8,
    )

    water = ndimage.distance_transform_edt(np.abs(make_fractal_field(rng, shape, 2.0)) > 0.03) < 5
    ramp = side * (0.35 * x + 0.2 * y)
    yield simulate_interferogram(
        rng, "islands", ramp + make_atmosphere(), make_coherence_field(0.7, 0.1), 8, ~water
    )


def simulate_deformation(seed: int, side: int) -> Scene:
    """Return a deformation interferogram of any size, for measuring time and memory."""
    rng = np.random.default_rng(seed)
    shape = (side, side)
    truth = side / 100 * make_fractal_field(rng, shape, 2.0) + 3 * make_fractal_field(
        rng, shape, 1.4
    )
    return simulate_interferogram(
        rng, f"frame{side}", truth, 0.55 + 0.2 * make_fractal_field(rng, shape, 1.3), 8
    )


def render_glossy_balls(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return an image and its labels: seven balls, one gray, with highlights and shadows."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:360, :480]
    hues = rng.permutation(8) / 8 + rng.uniform()
    colors = 115 + 85 * np.cos(TAU * (hues[:, None] + np.arange(3) / 3))
    colors[rng.integers(1, 7)] = 150
    image = colors[7] * (0.6 + 0.15 * make_fractal_field(rng, x.shape, 2.5))[..., None]
    truth = np.ones(x.shape, int)
    for i, albedo in enumerate(colors[:7]):
        radius = rng.uniform(55, 75)
        u = (x - 70 - 113 * (i % 4) - 56 * (i // 4) - rng.uniform(-12, 12)) / radius
        v = (y - 120 - 120 * (i // 4) - rng.uniform(-20, 20)) / radius
        inside = u**2 + v**2 < 1
        w = np.sqrt(np.clip(1 - u**2 - v**2, 0, 1))
        shading = np.clip(0.45 * u - 0.35 * v + 0.82 * w, 0, 1)[..., None]
        image[inside] = ((0.1 + 0.9 * shading) * albedo + 150 * shading ** rng.uniform(30, 90))[
            inside
        ]
        truth[inside] = i + 2
    image[make_fractal_field(rng, x.shape, 2.2) > 0.5] *= 0.5
    image = ndimage.gaussian_filter(image, (0.7, 0.7, 0)) + rng.normal(0, 4, image.shape)
    return np.clip(image, 0, 255).astype(np.uint8), truth


def make_cell_volume(seed: int, side: int) -> np.ndarray:
    """Return a noisy volume of Voronoi cells, about 24 voxels across."""
    rng = np.random.default_rng(seed)
    is_not_seed = rng.random((side // 2,) * 3) > 12**-3
    nearest = ndimage.distance_transform_edt(
        is_not_seed, return_distances=False, return_indices=True
    )
    intensities = rng.integers(40, 216, is_not_seed.shape, np.uint8)[tuple(nearest)]
    volume = intensities.repeat(2, 0).repeat(2, 1).repeat(2, 2)
    return (volume + 8 * rng.standard_normal(volume.shape, np.float32)).clip(0, 255).astype("u1")


def build_pixel_graph(image: np.ndarray, beta: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the edges and costs of the 4-connected Potts problem on CIELAB distances."""
    index = np.arange(image[..., 0].size, dtype=np.uint32).reshape(image.shape[:2])
    first = np.r_[index[:, :-1].ravel(), index[:-1].ravel()]
    second = np.r_[index[:, 1:].ravel(), index[1:].ravel()]
    lab = color.rgb2lab(image).reshape(-1, 3)
    return np.c_[first, second], beta - np.linalg.norm(lab[first] - lab[second], axis=1)


def simulate_layover(height: np.ndarray, seed: int, side: int = 384) -> Scene:
    """Simulate mountains in slant range, with foreshortened and decorrelated facing slopes."""
    rng = np.random.default_rng(seed)
    top, left = rng.integers(0, np.subtract(height.shape, side))
    oversampling = 8  # ground samples per pixel
    elevation = ndimage.zoom(
        height[top : top + side // 2, left : left + side], (2, 2 * oversampling)
    )
    elevation = (elevation - elevation.mean()) / np.quantile(
        np.gradient(elevation, axis=1) * oversampling, 0.99
    )
    ground_range = np.arange(elevation.shape[1]) / oversampling
    bins = np.clip(np.floor(ground_range - side / 2 - 0.8 * elevation), -1, side).astype(int) + 1
    bins += (side + 2) * np.arange(side)[:, None]

    def sum_range_bins(values: np.ndarray) -> np.ndarray:
        sums = np.bincount(bins.ravel(), values.ravel(), side * (side + 2))
        return sums.reshape(side, -1)[:, 1:-1]

    phase = 0.9 * elevation + 0.3 * ground_range
    count = sum_range_bins(np.ones(phase.shape))
    truth = sum_range_bins(phase) / count
    geometric_coherence = (
        np.hypot(sum_range_bins(np.cos(phase)), sum_range_bins(np.sin(phase))) / count
    )
    gamma = geometric_coherence * (0.8 + 0.08 * make_fractal_field(rng, truth.shape, 1.4))
    return simulate_interferogram(rng, "layover", truth, gamma, 5)
