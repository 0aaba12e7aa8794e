"""Sample images. Their files ship with scikit-image or this package, so they load offline."""

from importlib.resources import files
from typing import Any

import numpy as np
import skimage.data
import tifffile
from numpy.typing import NDArray

from napari_sna import rendering, simulation
from napari_sna.io import Raster
from napari_sna.layers.rasters import LayerData, build_raster_layers


def load_coffee() -> list[LayerData]:
    """A cup of coffee. CC0, by Rachel Michetti, courtesy of Pikolo Espresso Bar."""
    return [(skimage.data.coffee(), {"name": "coffee", "rgb": True}, "image")]


def load_astronaut() -> list[LayerData]:
    """Eileen Collins. Public domain, by NASA."""
    return [(skimage.data.astronaut(), {"name": "astronaut", "rgb": True}, "image")]


def load_coins() -> list[LayerData]:
    """Greek coins from Pompeii, in grayscale. Brooklyn Museum; no known copyright restrictions."""
    return [(skimage.data.coins(), {"name": "coins"}, "image")]


def load_tissue() -> list[LayerData]:
    """Colonic glands. Center for Microscopy and Molecular Imaging; no known restrictions."""
    return [(skimage.data.immunohistochemistry(), {"name": "tissue", "rgb": True}, "image")]


def load_nuclei() -> list[LayerData]:
    """Stained nuclei, and a cytoplasm that is simulated around them, as one layer per channel.

    The nuclei are a crop of image 3ebd2ab34ba8 of BBBC038 (Caicedo et al., 2019; CC0).
    """
    with files("napari_sna").joinpath("data/nuclei.tif").open("rb") as file:
        nuclei, labels = tifffile.imread(file)
    cytoplasm = _simulate_cytoplasm(labels)
    style = {"colormap": "green", "contrast_limits": (0, 255), "opacity": 0.5}
    return [
        (cytoplasm, {"name": "cytoplasm (simulated)", **style}, "image"),
        (nuclei, {"name": "nuclei", "blending": "additive", "contrast_limits": (0, 110)}, "image"),
    ]


def load_mountains() -> list[LayerData]:
    """The coherence and phase of a radar pair, simulated over public-domain SRTM terrain."""
    pair = simulation.simulate()
    coherence, phase = (
        build_raster_layers(Raster(data, spacing=simulation.SPACING, unit="m"), "", quantity)[-1]
        for data, quantity in [(pair.coherence, "coherence"), (pair.igram, "phase")]
    )
    coherence[1]["name"], phase[1]["name"] = "mountains coherence", "mountains"
    phase[1]["metadata"]["sna"]["known"] = {
        "nlooks": pair.nlooks,
        "height_of_ambiguity": pair.height_of_ambiguity,
        "tie_points": [pair.tie_point],
    }
    return [coherence, phase]


def load_glossy() -> list[LayerData]:
    """Shaded, glossy objects rendered with the dichromatic model, and their ground truth."""
    return _build_scene_layers("glossy", rendering.glossy_objects())


def load_bands() -> list[LayerData]:
    """Three color ramps from black to a highlight, and their ground truth."""
    return _build_scene_layers("bands", rendering.color_bands())


def _simulate_cytoplasm(labels: NDArray[Any]) -> NDArray[np.uint8]:
    """Grow each nucleus into a cell of random brightness and size, and add shot noise."""
    from skimage.filters import gaussian
    from skimage.segmentation import expand_labels, find_boundaries

    generator = np.random.default_rng(0)
    is_large = generator.random(int(labels.max()) + 1) < 0.5
    large, small = expand_labels(labels, 12), expand_labels(labels, 7)
    cells = np.where(is_large[large], large, small)
    brightness = generator.uniform(40, 110, len(is_large))[cells]
    signal = brightness * ((cells > 0) & ~find_boundaries(cells))
    return np.asarray(generator.poisson(gaussian(signal, 1.5) + 6), np.uint8)


def _build_scene_layers(name: str, scene: rendering.Rendering) -> list[LayerData]:
    return [
        (scene.image, {"name": name, "rgb": True}, "image"),
        (scene.labels, {"name": f"{name} true regions", "visible": False}, "labels"),
    ]
