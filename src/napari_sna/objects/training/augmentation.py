"""Random changes of a batch's intensities that leave its objects the same."""

import math
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from napari_sna.objects.training.crops import Batch, CropSampler

_BLUR_RADIUS = 4


def augment_batch(batch: Batch, sampler: CropSampler, strength: float) -> Batch:
    """Vary the optics and the camera. `strength` scales the probability of each change."""
    values, labels = batch.intensity, batch.labels
    count, _, side, _ = values.shape

    def draw(low: float, high: float) -> Tensor:
        return sampler.draw_uniform(count, low, high)

    def choose(probability: float) -> Tensor:
        return draw(0, 1) < probability * strength

    def draw_field(cell_count: int) -> Tensor:
        cells = sampler.draw_noise(count, 1, cell_count, cell_count)
        return functional.interpolate(cells, side, mode="bicubic", align_corners=True)

    curvature = draw(-0.7, 0.7) * choose(0.4)
    values = values * torch.exp(curvature * torch.tanh(values))
    values = values * torch.exp(draw_field(3) * draw(0, 0.4) * choose(0.4))
    values = values + draw_field(3) * draw(0, 0.25) * choose(0.4)
    # Unequal widths imitate the axial planes of a volume.
    width = draw(0, 1.3) * choose(0.3) * (batch.diameter / 20).clamp(max=1)
    values = _blur(values, width, width * torch.where(choose(0.4), draw(1, 2.5), 1))
    noise_width = draw(0, 1) * choose(0.5)
    noise = _blur(sampler.draw_noise(*values.shape), noise_width, noise_width)
    noise = noise / noise.std(dim=(2, 3), keepdim=True)
    noise = noise * torch.where(choose(0.5), (values.clamp(0, 1) + 0.1).sqrt(), 1)
    values = values + noise * draw(math.log(0.005), math.log(0.15)).exp() * choose(0.4)
    is_hot = (sampler.draw_noise(*values.shape) > 3.6) & choose(0.1)
    values = torch.where(is_hot, draw(0.3, 1.5), values)

    # The border of a stitched, registered or masked image.
    axis, angle = torch.linspace(-1, 1, side, device=values.device), draw(0, math.tau)
    is_outside = (axis[:, None] * angle.cos() + axis * angle.sin() > draw(0.3, 1)) & choose(0.06)
    values = torch.where(is_outside, draw(-2, 2) * choose(0.7), values)
    labels = torch.where(is_outside, 0, labels)

    # Stain density is always high in nuclei. Other objects may be bright or dark.
    values = torch.where(choose(0.5) & (batch.is_stain == 0), -values, values)
    gain = torch.where(choose(0.1), draw(-2.5, 2.5), draw(-0.6, 0.6)).exp()
    values = (values + draw(-0.15, 0.15) * choose(0.5)) * gain
    return replace(batch, intensity=values, labels=labels)


def _blur(values: Tensor, row_sigma: Tensor, column_sigma: Tensor) -> Tensor:
    """Apply a Gaussian of its own widths to each crop."""
    taps = torch.arange(-_BLUR_RADIUS, _BLUR_RADIUS + 1, device=values.device)
    planes = functional.pad(values, [_BLUR_RADIUS] * 4, "reflect").transpose(0, 1)
    for sigma, offsets in ((row_sigma, taps[:, None]), (column_sigma, taps[None])):
        kernel = torch.exp(-0.5 * (offsets / sigma.clamp(min=0.01)) ** 2)
        planes = functional.conv2d(planes, kernel / kernel.sum((2, 3), True), groups=len(values))
    return planes.transpose(0, 1)
