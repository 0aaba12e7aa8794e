"""A short training run on a user's images."""

from collections.abc import Callable, Sequence

import torch

from napari_sna.objects.training.crops import CropSampler, TrainingImage
from napari_sna.objects.training.export import export_network, import_network
from napari_sna.objects.training.network import Network
from napari_sna.objects.training.optimization import Recipe, Trainer


def fine_tune(
    images: Sequence[TrainingImage],
    base_content: bytes | None,
    steps: int,
    learning_rate: float,
    seed: int,
    threads: int,
    progress: Callable[[float], object] | None,
) -> bytes:
    """Return the ONNX model that training makes of `base_content`, or of random weights.

    PyTorch's thread count and random state are left as they were.
    """
    recipe = Recipe(
        steps=steps,
        batch_size=8,
        crop_side=112,
        learning_rate=learning_rate,
        augmentation_strength=0.3,
        scale_spread=1.35,
    )
    previous_threads = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            network = Network() if base_content is None else import_network(base_content)
        generator = torch.Generator("cuda" if torch.cuda.is_available() else "cpu").manual_seed(
            seed
        )
        trainer = Trainer(network.to(generator.device), CropSampler(images, generator), recipe)
        for step in range(steps):
            trainer.run_step(step)
            if progress is not None:
                progress(step / steps)
    finally:
        torch.set_num_threads(previous_threads)
    content = export_network(network, images[0].diameter)
    if progress is not None:
        progress(1.0)
    return content
