"""Train the general object model on the permitted data sets and on synthetic images.

    python training/train.py DATA_DIRECTORY src/napari_sna/objects/weights/general.onnx

A rerun resumes from the checkpoint. See training/README.md.
"""

import argparse
import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import PIL.Image
import torch
from synthetic import render_sample

from napari_sna.objects import intensity
from napari_sna.objects.training.crops import CropSampler, TrainingImage, measure_diameter
from napari_sna.objects.training.export import export_network, import_network
from napari_sna.objects.training.network import Network
from napari_sna.objects.training.optimization import Recipe, Trainer

RECIPE = Recipe(
    steps=9000,
    batch_size=8,
    crop_side=128,
    learning_rate=2e-3,
    augmentation_strength=1.0,
    scale_spread=1.5,
    any_scale_fraction=0.3,
)
# Only these sets may enter the shipped weights. The stained images of the first form a group.
DATA_SETS = ("dsb2018_train", "emps_train", "usiigaci_train")
GROUP_FRACTIONS = {
    "dsb2018_train": 0.25,
    "stained": 0.13,
    "emps_train": 0.09,
    "usiigaci_train": 0.15,
    "synthetic": 0.38,
}
STAIN_VARIANTS = 6
CHECKPOINT_INTERVAL = 250


def make_training_image(values: np.ndarray, labels: np.ndarray, is_stain: bool) -> TrainingImage:
    normalized = intensity.estimate_normalization(values, None).apply(values)
    diameter = np.nan_to_num(measure_diameter(labels), nan=20)
    return TrainingImage(normalized, labels.astype(np.int32), float(diameter), is_stain)


def load_real_images(path: Path) -> list[tuple[str, TrainingImage]]:
    """Return an image with its group. A stained one is unmixed in several ways, as stains vary."""
    pixels = np.asarray(PIL.Image.open(path))
    data_set = path.parents[1]
    labels = np.asarray(PIL.Image.open(data_set / "labels" / f"{path.stem}.png"))
    if pixels.ndim == 2 or not intensity.is_stained_section(intensity.sample_pixels(pixels, None)):
        gray = pixels if pixels.ndim == 2 else pixels.mean(axis=-1)
        return [(data_set.name, make_training_image(gray, labels, False))]
    rng = np.random.default_rng(list(path.stem.encode()))
    green_weights = rng.uniform(-0.2, 0.7, STAIN_VARIANTS) * (np.arange(STAIN_VARIANTS) > 1)
    weights = intensity.HEMATOXYLIN_WEIGHTS + np.outer(green_weights, [0, 1, 0])
    densities = [intensity.unmix_hematoxylin(pixels, pixels.max(), row) for row in weights]
    images = [make_training_image(density, labels, True) for density in densities]
    # Grayscale scans of stained sections are not recognized as such.
    return [("stained", i) for i in [*images, make_training_image(pixels.mean(-1), labels, False)]]


def render_synthetic_image(seed: int) -> tuple[str, TrainingImage]:
    values, labels, is_stain = render_sample(seed)
    return "synthetic", make_training_image(values, labels, is_stain and seed % 8 > 0)


def load_images(data_directory: Path, synthetic_count: int) -> list[TrainingImage]:
    """Return all images, weighted by their group and, within it, by the root of their objects."""
    paths = [p for name in DATA_SETS for p in sorted((data_directory / name / "images").iterdir())]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        entries = [entry for entries in pool.map(load_real_images, paths) for entry in entries]
        entries += pool.map(render_synthetic_image, range(synthetic_count))
    weights = [1 if group == "synthetic" else (i.labels.max() + 10) ** 0.5 for group, i in entries]
    totals = Counter()
    for (group, _), weight in zip(entries, weights, strict=True):
        totals[group] += weight
    return [
        replace(image, weight=float(GROUP_FRACTIONS[group] * weight / totals[group]))
        for (group, image), weight in zip(entries, weights, strict=True)
    ]


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--checkpoint", type=Path, default=Path("build/training.pt"))
    parser.add_argument("--initial-model", type=Path, help="an ONNX model to start from")
    parser.add_argument("--steps", type=int, default=RECIPE.steps)
    parser.add_argument("--batch-size", type=int, default=RECIPE.batch_size)
    parser.add_argument("--synthetic-count", type=int, default=1000)
    args = parser.parse_args(argv)

    images = load_images(args.data_directory, args.synthetic_count)
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    generator = torch.Generator("cuda" if torch.cuda.is_available() else "cpu")
    network = import_network(args.initial_model.read_bytes()) if args.initial_model else Network()
    network.to(generator.device)
    recipe = replace(RECIPE, steps=args.steps, batch_size=args.batch_size)
    trainer, first_step = Trainer(network, CropSampler(images, generator), recipe), 0
    if args.checkpoint.exists():
        state = torch.load(args.checkpoint, map_location=generator.device)
        network.load_state_dict(state["network"])
        trainer.optimizer.load_state_dict(state["optimizer"])
        first_step = state["step"]

    args.checkpoint.parent.mkdir(parents=True, exist_ok=True)
    for start in range(first_step, recipe.steps, CHECKPOINT_INTERVAL):
        stop, start_time = min(start + CHECKPOINT_INTERVAL, recipe.steps), time.monotonic()
        generator.manual_seed(start)
        loss = torch.stack([trainer.run_step(step) for step in range(start, stop)]).mean().item()
        print(f"step {stop}: loss {loss:.4f}, {time.monotonic() - start_time:.1f} s", flush=True)
        state = {"network": network.state_dict(), "optimizer": trainer.optimizer.state_dict()}
        temporary_path = args.checkpoint.with_suffix(".part")
        torch.save(state | {"step": stop}, temporary_path)
        temporary_path.replace(args.checkpoint)
    args.output.write_bytes(export_network(network, None))


if __name__ == "__main__":
    main()
