"""The shape that every model is brought into."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ..data.augment import moved


class Network(nn.Module):
    """Images from 0 to 1 in, logits out. Any dropout is at the backbone's top level."""

    def __init__(self, backbone: nn.Sequential, head: nn.Linear) -> None:
        super().__init__()
        self.backbone, self.head = backbone, head

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.head(self.backbone(images))
        return logits


class Normalise(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1))
        self.register_buffer("std", torch.tensor(std).view(-1, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std


class GlobalAverage(nn.Module):
    """Unlike adaptive pooling, its gradient is deterministic on CUDA."""

    def forward(self, x: Tensor) -> Tensor:
        return x.mean(dim=(2, 3))


def dropout(rate: float) -> list[nn.Module]:
    return [nn.Dropout(rate)] if rate else []


class _Mask(nn.Module):
    mask: Tensor

    def __init__(self, mask: Tensor) -> None:
        super().__init__()
        self.register_buffer("mask", mask)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.mask


@dataclass(frozen=True)
class Views:
    """The copies of an image, beside itself, whose features are averaged."""

    mirrored: bool = False
    moved: bool = False

    def of(self, images: Tensor) -> Iterator[Tensor]:
        sides = [images, images.flip(3)] if self.mirrored else [images]
        yield from sides
        if self.moved:
            step = max(min(images.shape[2:]) // 32, 1)
            yield moved(sides[0], step)
            yield moved(sides[-1], -step)


class Extractor(nn.Module):
    """A backbone at inference: features as (passes, samples, width).

    Each MC pass is one thinned network, with the same dropout masks for every image. A result
    therefore does not depend on its batch, and an exported model can repeat it exactly. The
    layers before the first dropout run once for all passes, and BatchNorm stays in eval mode.
    """

    def __init__(
        self, backbone: nn.Sequential, example: Tensor, views: Views = Views(), passes: int = 0
    ) -> None:
        super().__init__()
        layers = list(backbone.eval())
        first = next((n for n, layer in enumerate(layers) if isinstance(layer, nn.Dropout)), 0)
        split = first if passes else len(layers)
        self.views = views
        self.shared = nn.Sequential(*layers[:split])
        tails = [self._thinned(layers[split:], example, seed) for seed in range(passes)]
        self.tails = nn.ModuleList(tails or [nn.Identity()])

    @torch.no_grad()
    def _thinned(self, layers: list[nn.Module], example: Tensor, seed: int) -> nn.Sequential:
        generator = torch.Generator().manual_seed(seed)
        x, thinned = self.shared(example[:1]), nn.Sequential()
        for layer in layers:
            x = layer(x)
            if isinstance(layer, nn.Dropout):
                kept = torch.rand(x.shape, generator=generator) >= layer.p
                thinned.append(_Mask((kept / (1 - layer.p)).to(x.device)))
            else:
                thinned.append(layer)
        return thinned

    def forward(self, images: Tensor) -> Tensor:
        return torch.stack([self._passes(view) for view in self.views.of(images)]).mean(0)

    def _passes(self, images: Tensor) -> Tensor:
        shared = self.shared(images)
        return torch.stack([tail(shared).float() for tail in self.tails])
