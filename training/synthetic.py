"""Synthetic micrographs with exact labels, for the modalities that the real sets lack."""

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont
from numpy.random import Generator
from scipy import ndimage, special
from shapes import (
    Layout,
    draw_log_uniform,
    draw_texture,
    draw_warp,
    measure_edge_distance,
    scatter_objects,
    tessellate_cells,
)

type Sample = tuple[np.ndarray, np.ndarray]  # intensity, labels


def blur(values: np.ndarray, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter(values.astype(np.float32), sigma)


def draw_per_object(rng: Generator, labels: np.ndarray, spread: float) -> np.ndarray:
    """Return a log-normal factor for each object, as an image."""
    return np.exp(spread * rng.normal(size=labels.max() + 1).clip(-2, 2))[labels]


def draw_spots(rng: Generator, side: int, sigma: float, threshold: float) -> np.ndarray:
    """Return small blobs in 0-1, fewer for a higher `threshold`."""
    return special.expit(5 * (draw_texture(rng, side, sigma) - threshold))


def draw_fibers(rng: Generator, side: int, diameter: float) -> np.ndarray:
    """Return a wavy, oriented texture of unit variance."""
    sigma = max(diameter * draw_log_uniform(rng, 0.03, 0.2), 0.6)
    texture = draw_texture(rng, side, sigma, draw_log_uniform(rng, 1, 10))
    warp = draw_warp(rng, side, 2 * diameter, diameter * rng.uniform(0, 0.6))
    return ndimage.map_coordinates(texture, warp, order=1, mode="mirror")


def render_chromatin(
    rng: Generator, layout: Layout, diameter: float, hollowness: float
) -> np.ndarray:
    """Return nuclei with chromatin texture, nucleoli, and a bright or a fading rim."""
    labels, radius, side = layout.labels, layout.radius, len(layout.labels)
    rim = np.exp(-measure_edge_distance(labels) / (diameter * rng.uniform(0.04, 0.12)))
    hollow = np.clip(hollowness * draw_per_object(rng, labels, 0.6), 0, 0.85)
    profile = (1 - hollow * (1 - rim)) * (1 - rng.uniform(0, 0.7) ** 2 * radius**2)
    texture = sum(
        draw_texture(rng, side, max(diameter * scale, 0.6)) * rng.uniform(0, 0.27)
        for scale in (0.04, 0.1)
    )
    profile *= np.exp(texture * draw_per_object(rng, labels, 0.4))
    profile += rng.choice([0, 0.5, 1]) * draw_spots(
        rng, side, diameter * 0.07, rng.uniform(1.5, 2.5)
    )
    if rng.random() < 0.4:  # One large nucleolus, which excludes a DNA stain.
        shifted = np.roll(radius, rng.integers(-1, 2, 2) * int(diameter / 10), (0, 1))
        size = rng.uniform(0.2, 0.5) * draw_per_object(rng, labels, 0.25)
        profile *= 1 + rng.uniform(-0.9, 0.5) * special.expit((size - shifted) * 15)
    profile *= 1 - rng.uniform(0, 0.5) * (hollowness < 0.2) * rim
    return profile * (labels > 0)


def render_fluorescence(rng: Generator, side: int, diameter: float) -> Sample:
    kind = rng.choice(["sphere", "ellipse", "blob", "rod"], p=[0.1, 0.65, 0.2, 0.05])
    layout = scatter_objects(rng, side, diameter, kind, draw_log_uniform(rng, 0.04, 0.9))
    labels = layout.labels
    image = render_chromatin(rng, layout, diameter, rng.choice([0, 0, 0.15, 0.5]))
    image *= draw_per_object(rng, labels, rng.uniform(0.05, 0.55))
    haze = blur(image, diameter * rng.uniform(0.2, 0.8)) * np.exp(
        0.3 * draw_fibers(rng, side, diameter)
    )
    image += haze * rng.choice([0, 0.2, 0.6]) * rng.random()
    image += rng.choice([0, 0.15]) * rng.random() * np.exp(0.5 * draw_fibers(rng, side, diameter))
    image += rng.choice([0, 0, 1]) * draw_spots(rng, side, max(diameter * 0.04, 0.6), 3.3)
    image = blur(image, diameter * draw_log_uniform(rng, 0.015, 0.08))
    photons = draw_log_uniform(rng, 1.5, 500)
    counts = rng.poisson(photons * (image.clip(0) + draw_log_uniform(rng, 0.01, 0.5)))
    image = blur(counts, rng.choice([0, 0.6, 1.0]))
    return np.minimum(image, np.percentile(image, rng.choice([100, 100, 100, 97]))), labels


def render_tissue(rng: Generator, side: int, diameter: float) -> Sample:
    """Return the hematoxylin density of nuclei in cytoplasm and stroma, with empty lumens."""
    kind = rng.choice(["ellipse", "blob"], p=[0.65, 0.35])
    layout = scatter_objects(rng, side, diameter, kind, draw_log_uniform(rng, 0.05, 0.6))
    labels = layout.labels
    # Lymphocytes and fibroblasts lie between the larger nuclei.
    small = scatter_objects(rng, side, diameter * 0.6, "ellipse", rng.choice([0, 0.02, 0.05]))
    is_small = (small.labels > 0) & ~np.isin(small.labels, small.labels[labels > 0])
    level = draw_log_uniform(rng, 0.2, 1.1)
    stroma = level * np.exp(
        rng.uniform(0.12, 0.45) * draw_fibers(rng, side, diameter)
        + rng.uniform(0, 0.3) * draw_texture(rng, side, diameter)
        + rng.uniform(0.05, 0.3) * draw_texture(rng, side, max(diameter * 0.04, 0.6))
    )
    if rng.random() < 0.4:  # Red cells, vacuoles and cut cytoplasm are round too.
        others = scatter_objects(rng, side, diameter * rng.uniform(0.5, 2), "blob", 0.2).labels
        stroma *= np.where(others > 0, draw_per_object(rng, others, 0.2) * rng.uniform(0.2, 1.1), 1)
    if rng.random() < 0.4:
        membranes = measure_edge_distance(tessellate_cells(rng, side, 2 * diameter).labels)
        stroma *= 1 + rng.uniform(-0.7, 0.7) * np.exp(-membranes / (0.06 * diameter))
    distance = ndimage.distance_transform_edt(labels == 0) / diameter
    stroma *= 1 + rng.uniform(-0.8, 0.6) * np.exp(-distance / rng.uniform(0.1, 0.5))
    gaps = draw_texture(rng, side, diameter * draw_log_uniform(rng, 0.15, 1.5), rng.uniform(1, 3))
    gaps += 0.4 * draw_fibers(rng, side, diameter) - 1.5 * np.exp(-distance / 0.3)
    stroma *= special.expit(6 * (rng.uniform(-0.3, 1.8) - gaps))
    nuclei = render_chromatin(rng, layout, diameter, rng.choice([0.1, 0.3, 0.6]))
    nuclei *= draw_per_object(rng, labels, rng.uniform(0.1, 0.4))
    image = np.where(labels > 0, nuclei + rng.uniform(0.6, 1.1) * level, stroma)
    image = np.where(
        is_small, level + render_chromatin(rng, small, diameter * 0.6, 0.05) * 1.3, image
    )
    image += rng.choice([0, 0.7]) * draw_spots(rng, side, max(diameter * 0.06, 0.6), 3)
    image = blur(image, diameter * draw_log_uniform(rng, 0.02, 0.06))
    image += draw_log_uniform(rng, 0.005, 0.05) * draw_texture(rng, side, 0.7)
    return image, np.where(is_small, small.labels + labels.max(), labels)


def render_particles(rng: Generator, side: int, diameter: float) -> Sample:
    """Return particles as a scanning or transmission electron microscope shows them."""
    kind = rng.choice(
        ["sphere", "ellipse", "blob", "rod", "box", "polygon"],
        p=[0.3, 0.15, 0.12, 0.13, 0.15, 0.15],
    )
    is_scanning = rng.random() < 0.55
    coverage = draw_log_uniform(rng, 0.03, 1.2)
    layout = scatter_objects(rng, side, diameter, kind, coverage, is_piled=is_scanning)
    labels, radius = layout.labels, layout.radius
    height = np.sqrt(1 - radius ** rng.choice([2, 2, 4, 12]))
    texture = draw_texture(rng, side, max(diameter * draw_log_uniform(rng, 0.01, 0.08), 0.6))
    roughness = draw_log_uniform(rng, 0.01, 0.25)
    if is_scanning:
        slopes = np.tanh(np.array(np.gradient(blur(height, 0.8))) * diameter / 3)
        objects = (
            1
            + rng.uniform(-0.5, 1.2) * (1 - height)
            + np.tensordot(rng.normal(0, 0.25, 2), slopes, 1)
        )
        depth = labels / max(labels.max(), 1)  # Particles that lie deeper in a pile are darker.
        objects *= 1 - rng.uniform(0, 0.6) * (1 - depth)
        shadow = blur(ndimage.maximum_filter(labels, int(diameter * 0.08) * 2 + 3) > labels, 1)
    else:
        objects = height ** rng.uniform(0.1, 1) * (
            1 - rng.choice([0, 0, 0, 0.7]) * (radius < rng.uniform(0.5, 0.85))
        )
        objects += 0.15
        shadow = np.exp(-measure_edge_distance(labels) / 1.5) * rng.random()
    if rng.random() < 0.25:  # Smaller features on a particle are not particles.
        objects += rng.uniform(-0.5, 0.7) * draw_spots(
            rng, side, max(diameter * 0.03, 0.6), rng.uniform(0.5, 2)
        )
    objects *= draw_per_object(rng, labels, rng.uniform(0.02, 0.3)) * np.exp(roughness * texture)
    substrate = draw_fibers(rng, side, diameter) * draw_log_uniform(rng, 0.005, 0.12)
    substrate += draw_texture(rng, side, 2 * diameter) * rng.uniform(0, 0.08)
    level = rng.choice([0.1, 0.3, 0.6, 0.85]) * rng.uniform(0.6, 1) * is_scanning
    image = np.where(labels > 0, objects, level + substrate) - shadow * rng.uniform(0.05, 0.4)
    image = blur(image, draw_log_uniform(rng, 0.4, max(diameter * 0.04, 0.6)))
    image += draw_log_uniform(rng, 0.01, 0.25) * draw_texture(rng, side, rng.uniform(0.2, 1))
    return annotate_figure(rng, image, labels) if rng.random() < 0.6 else (image, labels)


def annotate_figure(rng: Generator, image: np.ndarray, labels: np.ndarray) -> Sample:
    """Draw panel letters, scale bars and a data bar, which are background."""
    side = len(image)
    overlay = PIL.Image.new("L", (side, side), 128)
    canvas, ink = PIL.ImageDraw.Draw(overlay), int(rng.choice([0, 255]))
    if rng.random() < 0.3:
        canvas.rectangle((0, side * rng.uniform(0.85, 0.93), side, side), 255 - ink)
    letter = rng.choice(list("abcdefABCDEF"))
    length = f"{rng.choice([1, 2, 5, 10, 20, 50, 100, 200, 500])} {rng.choice(['nm', 'um'])}"
    texts = [(rng.choice([letter, f"({letter})"]), 0.03), (length, rng.uniform(0.8, 0.92))]
    for text, top in texts:
        font = PIL.ImageFont.load_default(side * rng.uniform(0.03, 0.11))
        corner = (side * rng.uniform(0, 0.7), side * top)
        left, upper, right, lower = canvas.textbbox(corner, text, font)
        if rng.random() < 0.3:
            canvas.rectangle((left - 4, upper - 4, right + 4, lower + 10), 255 - ink)
        canvas.text(corner, text, ink, font, stroke_width=rng.choice([0, 0, 1]))
    canvas.rectangle((left, lower + 3, right, lower + 3 + side * rng.uniform(0.004, 0.025)), ink)
    drawing, margin = np.asarray(overlay), np.ptp(image) * rng.uniform(0, 0.5)
    ink_values = np.interp(drawing, [0, 255], [image.min() - margin, image.max() + margin])
    return np.where(drawing == 128, image, ink_values), np.where(drawing == 128, labels, 0)


def render_membranes(rng: Generator, side: int, diameter: float) -> Sample:
    """Return a sheet of cells with stained walls, stained cytoplasm, or both."""
    layout = tessellate_cells(rng, side, diameter)
    labels = layout.labels
    walls = np.exp(
        -((measure_edge_distance(labels) / max(diameter * rng.uniform(0.02, 0.08), 0.9)) ** 2)
    )
    walls *= np.exp(rng.uniform(0.1, 0.5) * draw_texture(rng, side, diameter * 0.3))
    cytoplasm = draw_per_object(rng, labels, rng.uniform(0, 0.4)) * (labels > 0)
    cytoplasm *= np.exp(
        rng.uniform(0.05, 0.35) * draw_texture(rng, side, max(diameter * 0.05, 0.6))
    )
    cytoplasm *= 1 + rng.choice([0, -0.7, 0.7]) * special.expit((0.45 - layout.radius) * 20)
    cytoplasm += rng.choice([0, 2]) * draw_spots(rng, side, diameter * 0.05, 2.2) * (labels > 0)
    if rng.random() < 0.7:
        image = walls + rng.uniform(0, 0.45) * cytoplasm
    else:
        image = cytoplasm * (1 - rng.uniform(0.3, 0.8) * walls.clip(max=1))
    image = blur(image, rng.uniform(0.4, 1.2))
    return rng.poisson(draw_log_uniform(rng, 4, 300) * (image.clip(0) + 0.05)), labels


def render_transmitted_light(rng: Generator, side: int, diameter: float) -> Sample:
    """Return unstained cells in bright field, phase contrast or differential interference."""
    kind = rng.choice(["sphere", "ellipse", "blob", "rod"])
    layout = scatter_objects(rng, side, diameter, kind, draw_log_uniform(rng, 0.05, 0.8))
    labels, sigma = layout.labels, max(diameter * rng.uniform(0.02, 0.06), 0.6)
    thickness = np.sqrt(1 - layout.radius**2) * np.minimum(measure_edge_distance(labels) / 2, 1)
    thickness *= draw_per_object(rng, labels, 0.2)
    thickness *= 1 + rng.uniform(0.02, 0.2) * draw_texture(rng, side, sigma)
    phase = blur(thickness + 0.3 * draw_spots(rng, side, sigma, 3.2), sigma)
    match rng.integers(3):
        case 0:
            image = -ndimage.laplace(phase)
        case 1:
            image = phase - rng.uniform(0.6, 1) * blur(phase, diameter * rng.uniform(0.1, 0.4))
        case _:
            image = np.tensordot(rng.normal(size=2), np.gradient(phase), 1)
    image = image / np.abs(image).max() + rng.uniform(-0.15, 0.15) * phase
    return image + draw_log_uniform(rng, 0.01, 0.12) * draw_texture(rng, side, 0.4), labels


def render_empty_field(rng: Generator, side: int, diameter: float) -> Sample:
    """Return noise under uneven illumination."""
    shading = np.exp(
        rng.choice([0, 0.05, 0.4]) * draw_texture(rng, side, side * rng.uniform(0.2, 1))
    )
    counts = rng.poisson(draw_log_uniform(rng, 0.03, 3000) * shading)
    counts = counts + rng.choice([0, 1]) * rng.normal(size=(side, side))
    return blur(counts, rng.choice([0, 0, 0.6, 1.2])), np.zeros((side, side), np.int32)


# Each modality's fraction of the synthetic images.
RENDERERS = {
    render_fluorescence: 0.24,
    render_tissue: 0.27,
    render_particles: 0.30,
    render_membranes: 0.08,
    render_transmitted_light: 0.07,
    render_empty_field: 0.04,
}


def render_sample(seed: int) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return an image, its labels, and whether it is a stain's density."""
    rng = np.random.default_rng(seed)
    render = rng.choice(list(RENDERERS), p=list(RENDERERS.values()))
    if rng.random() < (0.3 if render is render_particles else 0.06):
        side, diameter = 384, draw_log_uniform(rng, 45, 300 if render is render_particles else 110)
    else:
        side, diameter = 256, draw_log_uniform(rng, 12, 45)
    image, labels = render(rng, side, diameter)
    return image.astype(np.float32), labels.astype(np.int32), render is render_tissue
