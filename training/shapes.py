"""Random label images: objects of many shapes, scattered, clustered, packed or piled."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import ndimage


@dataclass(frozen=True)
class Layout:
    """Objects, and for each pixel its object's normalized radius: 0 at the center, 1 at the rim."""

    labels: np.ndarray
    radius: np.ndarray


def draw_log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_texture(rng: Generator, side: int, sigma: float, elongation: float = 1) -> np.ndarray:
    """Return Gaussian noise of unit variance, smoothed by `sigma` and more along one direction."""
    rows, columns = np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side)
    angle = rng.uniform(0, np.pi)
    along = (rows * np.cos(angle) + columns * np.sin(angle)) * elongation
    across = columns * np.cos(angle) - rows * np.sin(angle)
    gain = 1 / (1 + (2 * np.pi * sigma) ** 2 * (along**2 + across**2) / 3) ** 3
    gain[0, 0] = 0
    texture = np.fft.irfft2(np.fft.rfft2(rng.standard_normal((side, side), np.float32)) * gain)
    return (texture / texture.std()).astype(np.float32)


def draw_warp(rng: Generator, side: int, sigma: float, amplitude: float) -> np.ndarray:
    """Return smoothly displaced (row, column) coordinates."""
    displacement = [amplitude * draw_texture(rng, side, sigma) for _ in range(2)]
    return np.indices((side, side), np.float32) + displacement


def compute_radius(
    rng: Generator, kind: str, u: np.ndarray, v: np.ndarray, aspect: float
) -> np.ndarray:
    """Return the normalized radius of one shape of about unit size, at coordinates (u, v)."""
    if kind == "rod":
        return np.hypot(np.maximum(np.abs(u) * aspect**0.5 - (aspect - 1), 0), v * aspect**0.5)
    u, v = u / aspect**0.5, v * aspect**0.5
    if kind == "box":
        power = rng.uniform(3, 10)
        return 1.1 * (np.abs(u) ** power + np.abs(v) ** power) ** (1 / power)
    if kind == "polygon":
        count = rng.integers(3, 9)
        angles = (np.arange(count) + rng.uniform(-0.25, 0.25, count)) * 2 * np.pi / count
        return np.max([(u * np.cos(a) + v * np.sin(a)) * rng.uniform(1, 1.25) for a in angles], 0)
    roughness = {"sphere": 0.005, "ellipse": 0.035, "blob": 0.12}[kind]
    angle = np.arctan2(u, v)
    waves = sum(rng.normal(0, 2 / k) * np.cos(k * angle + rng.uniform(0, 7)) for k in range(2, 7))
    return np.hypot(u, v) / np.exp(roughness * waves)


def scatter_objects(
    rng: Generator,
    side: int,
    diameter: float,
    kind: str,
    coverage: float,
    *,
    is_piled: bool = False,
) -> Layout:
    """Add objects one at a time. Overlaps are divided between them, or occluded if `is_piled`."""
    labels, radius = np.zeros((side, side), np.int32), np.full((side, side), np.inf, np.float32)
    size_spread, clustering = rng.uniform(0.03, 0.35), rng.choice([0, 0.5, 0.9])
    max_aspect = {"sphere": 1.05, "rod": rng.uniform(2, 6)}.get(
        kind, draw_log_uniform(rng, 1.2, 3.2)
    )
    max_overlap = rng.choice([0.01, 0.08, 0.2, 0.35 if is_piled else 0.2])
    direction, disorder = rng.uniform(0, np.pi), rng.choice([0.3, 3, 3])
    centers, covered_area = [], 0
    for _ in range(int(8 * coverage * (side / diameter) ** 2) + 1):
        size = diameter / 2 * np.exp(np.clip(rng.normal(), -2, 2) * size_spread)
        aspect = rng.uniform(1 + (max_aspect - 1) * 0.6 * (kind == "rod"), max_aspect)
        center = rng.uniform(0, side, 2) if centers else rng.uniform(0.3, 0.7, 2) * side
        if centers and rng.random() < clustering:
            (neighbor, neighbor_size), angle = (
                centers[rng.integers(len(centers))],
                rng.uniform(0, 7),
            )
            distance = (size + neighbor_size) * rng.uniform(0.7, 1.1)
            center = (neighbor + distance * np.array([np.cos(angle), np.sin(angle)])) % side
        reach = 1.5 * size * aspect**0.5 + 1
        box = tuple(slice(max(int(c - reach), 0), min(int(c + reach) + 1, side)) for c in center)
        rows, columns = (axis - c for axis, c in zip(np.ogrid[box], center, strict=True))
        angle = direction + rng.normal(0, disorder)
        u = (rows * np.cos(angle) + columns * np.sin(angle)) / size
        v = (columns * np.cos(angle) - rows * np.sin(angle)) / size
        new_radius = compute_radius(rng, kind, u, v, aspect)
        is_inside = new_radius < 1
        covered = labels[box][is_inside]
        if not is_inside.any() or np.mean(covered > 0) > max_overlap:
            continue
        if not is_piled:
            is_inside &= new_radius < radius[box]
        centers.append((center, size))
        labels[box][is_inside], radius[box][is_inside] = len(centers), new_radius[is_inside]
        if (covered_area := covered_area + is_inside.sum()) > coverage * side**2:
            break
    return Layout(labels, np.minimum(radius, 1))


def tessellate_cells(rng: Generator, side: int, diameter: float) -> Layout:
    """Return a sheet of cells: warped Voronoi regions, with gaps where they are far from a seed."""
    seeds = scatter_objects(rng, side, diameter * 0.7, "ellipse", rng.uniform(0.3, 0.5)).labels
    distance, nearest = ndimage.distance_transform_edt(seeds == 0, return_indices=True)
    labels = np.where(distance < diameter * rng.choice([0.3, 0.6, 2]), seeds[tuple(nearest)], 0)
    warp = draw_warp(rng, side, diameter / 3, diameter * rng.uniform(0, 0.08))
    labels = ndimage.map_coordinates(labels, warp, order=0, mode="mirror")
    return Layout(labels, np.clip(1 - 2 * measure_edge_distance(labels) / diameter, 0, 1))


def measure_edge_distance(labels: np.ndarray) -> np.ndarray:
    """Return each pixel's distance from the nearest boundary between two labels."""
    is_edge = ndimage.maximum_filter(labels, 3) != ndimage.minimum_filter(labels, 3)
    return ndimage.distance_transform_edt(~is_edge).astype(np.float32) + 0.5
