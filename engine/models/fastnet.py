"""The default network, after Jordan's "94% on CIFAR-10 in 3.29 seconds" (2024)."""

import torch
from torch import Tensor, nn

from ..config.options import Config
from ..geometry import Geometry
from .network import Architecture, GlobalAverage, dropout
from .winograd import Convolution

COMPONENTS = 8
"""Patch directions kept at stride 1. A colour patch has 12, but the last are mostly noise."""


class Whitening(nn.Conv2d):
    """A frozen first layer: the leading principal directions of patches, with both signs."""

    def __init__(self, channels: int, stride: int) -> None:
        size = 2 * stride
        components = min(
            channels * size**2, COMPONENTS * min(stride, 2) if channels > 1 else COMPONENTS
        )
        super().__init__(channels, 2 * components, size, stride, stride // 2, bias=False)
        self.requires_grad_(False)

    @torch.no_grad()
    def fit(self, images: Tensor) -> None:
        """Set the filters from the patches of normalised images."""
        size = self.kernel_size[0]
        patches = (
            nn.functional.unfold(images.cpu(), size, stride=size).transpose(1, 2).flatten(0, 1)
        )
        variance, directions = torch.linalg.eigh(patches.T @ patches / len(patches))
        filters = (directions / (variance.clamp(min=0) + 5e-4).sqrt()).T[-self.out_channels // 2 :]
        self.weight.copy_(torch.cat([filters, -filters]).view(self.weight.shape))


def fastnet(config: Config, geometry: Geometry) -> Architecture:
    """Build a whitening stem, then a block of two convolutions for each of `config.widths`."""
    stem = Whitening(geometry.channels, config.stride)
    layers: list[nn.Module] = [stem, nn.GELU()]
    width = stem.out_channels
    side = min(geometry.height, geometry.width) // config.stride - 1
    for block, out in enumerate(config.widths, 1):
        # On large maps, no padding saves a fifth of the work, and pooling then drops no edge.
        padding = 1 if side < 14 else 0
        layers.append(_convolution(width, out, padding))
        side -= 2 * (1 - padding)
        # Pooling before BatchNorm and GELU leaves them a quarter of the work.
        if side >= 6:
            layers.append(nn.MaxPool2d(2))
            side //= 2
        layers += [_norm(out), nn.GELU()]
        if block == len(config.widths):
            layers += dropout(config.dropout)
        layers += [_convolution(out, out), _norm(out), nn.GELU()]
        width = out
    return Architecture([*layers, GlobalAverage(), *dropout(config.dropout)], width)


def _convolution(channels: int, out: int, padding: int = 1) -> nn.Conv2d:
    """Make a convolution that starts as the identity, so a deep stack trains like a shallow one."""
    layer = Convolution(channels, out, padding)
    nn.init.dirac_(layer.weight[:channels])
    return layer


def _norm(channels: int) -> nn.BatchNorm2d:
    """Make a BatchNorm with no learned scale, whose statistics keep up with a short training."""
    layer = nn.BatchNorm2d(channels, momentum=0.4)
    layer.weight.requires_grad = False
    return layer
