"""The network: a residual U-Net that is small enough for a CPU."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_sna.objects.conventions import DIAMETER_CLASSES, INPUT_MULTIPLE, OFFSETS

# The channels at 1/2, 1/4, 1/8 and 1/16 of the resolution. Multiples of 8 suit AVX2.
WIDTHS = (24, 40, 64, 96)
_LOCAL_WINDOW = 5  # in cells of INPUT_MULTIPLE pixels
_MIN_LOCAL_VARIANCE = 0.02**2


class ResidualBlock(nn.Module):
    """Two convolutions that start as the identity, which makes batch normalization unnecessary."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1)
        nn.init.kaiming_normal_(self.first.weight)
        nn.init.zeros_(self.second.weight)

    def forward(self, features: Tensor) -> Tensor:
        return functional.relu(features + self.second(functional.relu(self.first(features))))


class Network(nn.Module):
    """Predicts the logits of foreground, of affinities and of the objects' diameter."""

    def __init__(self) -> None:
        super().__init__()
        steps = list(itertools.pairwise(WIDTHS))
        self.stem = nn.Conv2d(3, WIDTHS[0], 4, stride=2, padding=1)
        self.encoder = nn.ModuleList(
            nn.Sequential(nn.Conv2d(fine, coarse, 3, 2, 1), nn.ReLU(), ResidualBlock(coarse))
            for fine, coarse in steps
        )
        self.context = ResidualBlock(WIDTHS[-1])
        self.projections = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in steps[::-1])
        self.decoder = nn.ModuleList(ResidualBlock(fine) for fine, _ in steps[::-1])
        self.pixel_head = nn.Conv2d(WIDTHS[0], 4 * (1 + len(OFFSETS)), 1)
        self.diameter_head = nn.Conv2d(WIDTHS[-2], 1 + len(DIAMETER_CLASSES), 1)
        for name, parameter in self.named_parameters():
            if name == "stem.weight" or (name.startswith("encoder") and name.endswith(".0.weight")):
                nn.init.kaiming_normal_(parameter)

    def forward(self, intensity: Tensor, is_stain: Tensor) -> tuple[Tensor, Tensor]:
        """Map (n, 1, y, x) intensities and (n, 1, 1, 1) flags to pixel and diameter logits."""
        features = [functional.relu(self.stem(_compute_inputs(intensity, is_stain)))]
        for stage in self.encoder:
            features.append(stage(features[-1]))
        decoded = [self.context(features.pop())]
        for projection, block in zip(self.projections, self.decoder, strict=True):
            upsampled = functional.interpolate(projection(decoded[-1]), scale_factor=2.0)
            decoded.append(block(features.pop() + upsampled))
        pixel_logits = functional.pixel_shuffle(self.pixel_head(decoded[-1]), 2)
        return pixel_logits, self.diameter_head(decoded[1])


def _compute_inputs(intensity: Tensor, is_stain: Tensor) -> Tensor:
    """Stack the compressed intensity, its local z-score and the flag.

    The z-score shows dim objects and ignores illumination. The intensity tells them from debris.
    """

    def average_locally(values: Tensor) -> Tensor:
        cells = functional.avg_pool2d(values, INPUT_MULTIPLE)
        return functional.avg_pool2d(
            cells, _LOCAL_WINDOW, 1, _LOCAL_WINDOW // 2, count_include_pad=False
        )

    def upsample(cells: Tensor) -> Tensor:
        return functional.interpolate(cells, scale_factor=float(INPUT_MULTIPLE), mode="bilinear")

    mean = average_locally(intensity)
    variance = functional.relu(average_locally(intensity * intensity) - mean * mean)
    z_score = (intensity - upsample(mean)) / upsample(torch.sqrt(variance + _MIN_LOCAL_VARIANCE))
    compressed = 4 * intensity / (1 + intensity.abs())
    return torch.cat([compressed, z_score / 2, is_stain.expand_as(intensity)], dim=1)
