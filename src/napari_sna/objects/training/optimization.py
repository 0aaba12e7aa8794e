"""The loss and the training loop."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from napari_sna.objects.conventions import DIAMETER_CELL, DIAMETER_CLASSES, OFFSETS
from napari_sna.objects.training.augmentation import augment_batch
from napari_sna.objects.training.crops import Batch, CropSampler
from napari_sna.objects.training.network import Network

# Affinities are also trained this far outside objects, where the foreground may be overestimated.
_LABEL_MARGIN = 2
_CUT_WEIGHT, _AFFINITY_LOSS_WEIGHT, _DIAMETER_LOSS_WEIGHT = 3.0, 3.0, 0.1
# Crops outside this range of diameters train mostly the diameter.
_SEGMENTED_DIAMETERS, _OTHER_DIAMETER_WEIGHT = (9, 80), 0.15
_WARMUP_FRACTION, _WEIGHT_DECAY = 0.03, 0.05


@dataclass(frozen=True)
class Recipe:
    """The hyperparameters of a training run."""

    steps: int
    batch_size: int
    crop_side: int
    learning_rate: float
    augmentation_strength: float
    scale_spread: float
    any_scale_fraction: float = 0.0


class Trainer:
    """Runs the steps of a recipe, on the device of the sampler."""

    def __init__(self, network: Network, sampler: CropSampler, recipe: Recipe) -> None:
        self.network, self.sampler, self.recipe = network, sampler, recipe
        network.to(memory_format=torch.channels_last)
        self.optimizer = torch.optim.AdamW(
            network.parameters(), betas=(0.9, 0.98), weight_decay=_WEIGHT_DECAY, fused=True
        )

    def run_step(self, step: int) -> Tensor:
        """Update the network from one batch, and return the loss."""
        recipe, fraction = self.recipe, (step + 0.5) / self.recipe.steps
        rate = min(fraction / _WARMUP_FRACTION, 1, 1.5 * (1 - fraction))
        self.optimizer.param_groups[0]["lr"] = recipe.learning_rate * rate
        batch = self.sampler.sample(
            recipe.batch_size, recipe.crop_side, recipe.scale_spread, recipe.any_scale_fraction
        )
        batch = augment_batch(batch, self.sampler, recipe.augmentation_strength)
        with torch.autocast("cuda", torch.bfloat16, enabled=batch.intensity.is_cuda):
            pixel_logits, diameter_logits = self.network(batch.intensity, batch.is_stain)
        loss = compute_pixel_loss(pixel_logits.float(), batch)
        if recipe.any_scale_fraction:
            loss = loss + _DIAMETER_LOSS_WEIGHT * compute_diameter_loss(diameter_logits, batch)
        self.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        self.optimizer.step()
        return loss.detach()


def compute_pixel_loss(logits: Tensor, batch: Batch) -> Tensor:
    """Return the cross-entropy of the foreground and the affinities, over the labeled pixels."""
    labels, (smallest, largest) = batch.labels.float(), _SEGMENTED_DIAMETERS
    is_segmented = (batch.diameter > smallest) & (batch.diameter < largest)
    crop_weight = torch.where(is_segmented, 1.0, _OTHER_DIAMETER_WEIGHT)
    expanded = labels
    for _ in range(_LABEL_MARGIN):
        neighbors = functional.max_pool2d(expanded, 3, 1, 1).clamp(min=0)
        expanded = torch.where(expanded == 0, neighbors, expanded)
    # Pixels in and beside objects count twice, since most of an image is easy background.
    weight = crop_weight * (labels >= 0) * (1 + (expanded > 0))
    loss = functional.binary_cross_entropy_with_logits(logits[:, :1], (labels > 0).float(), weight)
    for channel, (down, right) in enumerate(OFFSETS, 1):
        starts = (..., slice(-down or None), slice(-right or None))
        first, second = expanded[starts], expanded[..., down:, right:]
        is_same = first == second
        weight = crop_weight * ((first > 0) & (second > 0)) * torch.where(is_same, 1, _CUT_WEIGHT)
        loss = loss + functional.binary_cross_entropy_with_logits(
            logits[:, channel : channel + 1][starts], is_same.float(), weight
        ) * (_AFFINITY_LOSS_WEIGHT / len(OFFSETS))
    return loss


def compute_diameter_loss(logits: Tensor, batch: Batch) -> Tensor:
    """Return the cross-entropy of the diameter classes, each weighted by the cell's foreground."""
    foreground = functional.avg_pool2d((batch.labels > 0).float(), DIAMETER_CELL)
    class_step = math.log(DIAMETER_CLASSES[1] / DIAMETER_CLASSES[0])
    classes = torch.arange(len(DIAMETER_CLASSES), device=logits.device)[:, None, None]
    position = (batch.diameter / DIAMETER_CLASSES[0]).log() / class_step
    membership = functional.relu(1 - (position.clamp(0, len(classes) - 1) - classes).abs())
    target = torch.cat([1 - foreground, foreground * membership], dim=1)
    return functional.cross_entropy(logits.float(), target)
