"""The shape that every model is brought into."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partialmethod
from itertools import takewhile
from typing import Self

import torch
from torch import Tensor, nn

from ..data.augment import moved


class Normalise(nn.Module):
    """Standardises each channel, and hands the images on in the layout that the model needs."""

    mean: Tensor
    std: Tensor

    def __init__(
        self, mean: Sequence[float], std: Sequence[float], *, contiguous: bool = False
    ) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1))
        self.register_buffer("std", torch.tensor(std).view(-1, 1, 1))
        self.contiguous = contiguous

    def forward(self, images: Tensor) -> Tensor:
        images = (images - self.mean) / self.std
        # `contiguous()` would leave grey images with their channels-last strides.
        return images.clone(memory_format=torch.contiguous_format) if self.contiguous else images


class Backbone(nn.Sequential):
    """Turns images from 0 to 1 into features: `Normalise`, then a model's layers.

    Any dropout for MC passes is at this top level. Saved weights are keyed by the layers' numbers,
    so the parts are named by properties.
    """

    # The parameters themselves, so that `tensors.restore` can give them their saved shapes.
    state_dict = partialmethod(nn.Sequential.state_dict, keep_vars=True)

    @property
    def normalise(self) -> Normalise:
        normalise, *_ = self
        assert isinstance(normalise, Normalise)
        return normalise

    @property
    def stem(self) -> nn.Module:
        """The layer that gets the normalised images. For a library's model, that is all of it."""
        _, stem, *_ = self
        return stem

    @property
    def feature_dropout(self) -> "Backbone":
        """The dropout at the end, if any, as a backbone for features that are already extracted."""
        return Backbone(*takewhile(lambda layer: isinstance(layer, nn.Dropout), reversed(self)))


class Network(nn.Module):
    """Turns images from 0 to 1 into logits, by a backbone and a linear head."""

    def __init__(self, backbone: Backbone, head: nn.Linear) -> None:
        super().__init__()
        self.backbone, self.head = backbone, head

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.head(self.backbone(images))
        return logits

    def place_on(self, device: torch.device) -> Self:
        """Move the network to a device, in the fastest memory layout that is safe there."""
        normalise = self.backbone.normalise
        # On MPS, BatchNorm's gradients are wrong for channels-last input (pytorch issues 175189
        # and 188371).
        if device.type == "mps":
            normalise.contiguous = True
        layout = torch.contiguous_format if normalise.contiguous else torch.channels_last
        for layer in self.to(device).modules():
            if device.type == "cpu" and _breaks_channels_last(layer):
                layer.register_forward_pre_hook(_contiguous_for_gradients)
                continue
            for parameter in layer.parameters(recurse=False):
                if parameter.ndim == 4:
                    parameter.data = parameter.data.to(memory_format=layout)
        return self


def _breaks_channels_last(layer: nn.Module) -> bool:
    """Tell a strided 1×1 convolution of few channels, as in the stems of RepVGG and FastViT.

    On channels-last input, oneDNN gives its weights a wrong gradient, or crashes, where the
    channels do not fill a vector register (uxlfoundation/oneDNN issue 6035).
    """
    return (
        isinstance(layer, nn.Conv2d)
        and layer.kernel_size == (1, 1)
        and layer.stride != (1, 1)
        and layer.in_channels < 16
    )


def _contiguous_for_gradients(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    (maps,) = inputs
    return maps.clone(memory_format=torch.contiguous_format) if torch.is_grad_enabled() else maps


@dataclass(frozen=True)
class Architecture:
    """A built-in network's layers, from normalised images to features."""

    layers: Sequence[nn.Module]
    width: int
    """Of the features."""


class GlobalAverage(nn.Module):
    """Averages each map. Unlike adaptive pooling, its gradient is deterministic on CUDA."""

    def forward(self, x: Tensor) -> Tensor:
        return x.mean(dim=(2, 3))


def dropout(rate: float) -> list[nn.Module]:
    """Make a dropout layer, or none for a rate of 0."""
    return [nn.Dropout(rate)] if rate else []


class _Mask(nn.Module):
    """Dropout with a fixed mask."""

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
        """Yield the images, then each kind of copy."""
        yield images
        other_side = images
        if self.mirrored:
            other_side = images.flip(3)
            yield other_side
        if self.moved:
            step = max(min(images.shape[2:]) // 32, 1)
            yield moved(images, step)
            yield moved(other_side, -step)


class Extractor(nn.Module):
    """Runs a backbone at inference, and gives features as (passes, samples, width).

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
        """Replace each dropout among the layers by one draw of its mask."""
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
