"""Synthetic images of shaded, glossy objects, with ground-truth labels.

They follow the dichromatic reflection model (Shafer, "Using Color to Separate Reflection
Components"): a pixel is the material color times the diffuse shading, plus the illuminant color
times the specular term. Values are linear in intensity.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_sna._utils.validation import validate_integer, validate_seed

Floats = NDArray[np.float64]

_BACKGROUND = (95, 130, 190)
_MATERIALS = (
    (205, 40, 35),
    (45, 170, 60),
    (215, 190, 35),
    (150, 150, 150),
    (165, 50, 180),
    (220, 115, 30),
    (35, 175, 170),
)
# The direction to the light as (down, right, toward the viewer), and the ambient fraction.
_LIGHT = np.array([-0.45, -0.4, 0.8]) / np.linalg.norm([-0.45, -0.4, 0.8])
_AMBIENT = 0.14


@dataclass(frozen=True)
class Rendering:
    """A rendered image and its ground truth."""

    image: NDArray[np.uint8]  # (row, column, RGB)
    matte: NDArray[np.uint8]  # the image without highlights
    labels: NDArray[np.uint32]  # the ground-truth regions, from 1
    colors: Floats  # the material color of each label, under full white light


def glossy_objects(
    shape: tuple[int, int] = (360, 480),
    *,
    noise: float = 3.0,
    gloss: float = 170.0,
    white: ArrayLike = (1, 1, 1),
    seed: int = 0,
) -> Rendering:
    """Render spheres and tori, one of them gray, that cast shadows on an unevenly lit background.

    `noise` is a standard deviation and `gloss` the peak of a highlight, both on a scale of 0-255.
    `white` is the illuminant color. `seed` perturbs the objects and permutes their colors.
    """
    height, width = _validate_shape(shape)
    rng = np.random.default_rng(validate_seed(seed))
    y, x = np.mgrid[:height, :width] + 0.5
    shading = 0.9 - 0.3 * y / height - 0.2 * x / width
    highlights, labels = np.zeros(shading.shape), np.ones(shading.shape, np.uint32)
    size = min(width / 8.8, height / 5)
    halfway = np.add(_LIGHT, (0, 0, 1)) / np.linalg.norm(np.add(_LIGHT, (0, 0, 1)))
    for index in range(len(_MATERIALS)):
        row, column = divmod(index, 4)
        radius = size * rng.uniform(0.9, 1.1)
        center_y = height * (0.31 + 0.36 * row) + size * rng.uniform(-0.2, 0.2)
        center_x = width * (0.15 + 0.23 * (column + row / 2)) + size * rng.uniform(-0.1, 0.1)
        v, u = (y - center_y) / radius, (x - center_x) / radius
        tube = 0.36 if index % 3 == 2 else 1.0  # A torus with a tube radius of 1 is a sphere.
        shadow = _compute_tube_offsets(v + 0.5 * _LIGHT[0], u + 0.5 * _LIGHT[1], tube)
        shading *= 0.45 + 0.55 * np.clip(3 * (np.hypot(*shadow) - 0.85), 0, 1)
        down, right = _compute_tube_offsets(v, u, tube)
        inside = down**2 + right**2 < 1
        down, right = down[inside], right[inside]
        normals = np.stack([down, right, np.sqrt(np.maximum(1 - down**2 - right**2, 0))], axis=-1)
        shading[inside] = _AMBIENT + (1 - _AMBIENT) * np.maximum(normals @ _LIGHT, 0)
        highlights[inside] = np.maximum(normals @ halfway, 0) ** rng.uniform(30, 90)
        labels[inside] = index + 2
    colors = np.vstack([_BACKGROUND, rng.permutation(np.array(_MATERIALS))]).astype(np.float64)
    # The background inside a torus is the same material, so it has the same label.
    return _compose_image(labels, colors, shading, gloss * highlights, white, noise, rng)


def color_bands(
    shape: tuple[int, int] = (96, 128),
    *,
    noise: float = 6.0,
    white: ArrayLike = (1, 1, 1),
    seed: int = 0,
) -> Rendering:
    """Render three color bands that brighten from black at the left, with a saturated highlight.

    It follows the description of Figure 7.2 of Wesolkowski, "Stochastic Nested Aggregation for
    Images and Random Fields". The parameters are those of `glossy_objects`.
    """
    height, width = _validate_shape(shape)
    y, x = np.mgrid[:height, :width]
    labels = (1 + 3 * y // height).astype(np.uint32)
    colors = np.array([(220, 50, 40), (50, 200, 60), (50, 70, 220)], np.float64)
    highlights = 330 * np.exp(-(((x / width - 0.85) / 0.05) ** 2))
    rng = np.random.default_rng(validate_seed(seed))
    return _compose_image(labels, colors, x / width, highlights, white, noise, rng)


def _validate_shape(shape: tuple[int, int]) -> tuple[int, int]:
    if np.shape(shape) != (2,):
        raise ValueError(f"shape must be (rows, columns), got {shape!r}")
    height, width = (validate_integer("shape", side, minimum=8) for side in shape)
    return height, width


def _compute_tube_offsets(v: Floats, u: Floats, tube: float) -> tuple[Floats, Floats]:
    """Return the offset from the tube's center line in tube radii. The outer radius is 1."""
    distance = np.maximum(np.hypot(v, u), 1e-9)
    scale = (distance - (1 - tube)) / distance / tube
    return v * scale, u * scale


def _compose_image(
    labels: NDArray[np.uint32],
    colors: Floats,
    shading: Floats,
    highlights: Floats,
    white: ArrayLike,
    noise: float,
    rng: np.random.Generator,
) -> Rendering:
    light = np.asarray(white, np.float64)
    if light.shape != (3,) or not (np.isfinite(light) & (light > 0)).all():
        raise ValueError(f"white must be three positive numbers, got {white!r}")
    if not (0 <= noise < np.inf and np.isfinite(highlights).all() and highlights.min() >= 0):
        raise ValueError("noise and gloss must be finite and non-negative")
    light = light / light.max()
    matte = light * colors[labels - 1] * shading[..., None]
    matte += rng.normal(0, noise, matte.shape)
    glossy = matte + light * highlights[..., None]
    image, matte_image = (np.clip(np.rint(x), 0, 255).astype(np.uint8) for x in (glossy, matte))
    return Rendering(image, matte_image, labels, colors)
