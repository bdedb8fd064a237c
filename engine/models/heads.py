"""Taking someone else's model apart into features and one linear head."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn

from ..errors import InputError

Pointwise = nn.Linear | nn.Conv2d
"""A layer that can give class scores: linear, or a 1×1 convolution."""


@dataclass(frozen=True)
class HeadLayers:
    """The layers that give a model's logits."""

    names: tuple[str, ...]
    """One, or the two whose scores a distilled model averages."""
    rectified: bool = False
    """The scores pass a ReLU before they are pooled, as in SqueezeNet."""

    def outputs(self, module: nn.Module) -> int:
        return len(pointwise_layer(module, self.names[-1]).weight)


class Body(nn.Module):
    """A library's model, whose output is a tensor even where the library wraps it in an object."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, images: Tensor) -> Tensor:
        output = self.module(images)
        result: Tensor = getattr(output, "logits", output)
        return result


@dataclass(frozen=True)
class _Scores:
    """A layer's output as (images, channels), with and without a ReLU before the pooling."""

    layer: str
    pooled: Tensor
    rectified: Tensor


@torch.no_grad()
def find_head(module: nn.Module, probe: Tensor) -> HeadLayers:
    """Find the layers that give the logits, by running the model with noise for their outputs.

    Noise makes the answer the same for any weights. Real outputs would not: a new head is often
    all zeros, and an export must take apart an untrained model just as its run did a trained one.
    """
    generator = torch.Generator().manual_seed(0)
    ran: list[_Scores] = []

    def noise_for(name: str, layer: nn.Module, _: object, output: Tensor) -> Tensor | None:
        if isinstance(layer, nn.Linear) and output.ndim != 2:
            return None
        noise = torch.empty_like(output).uniform_(-1, 1, generator=generator)
        ran.append(_Scores(name, _pooled(noise), _pooled(noise.relu())))
        return noise

    hooks = [
        layer.register_forward_hook(partial(noise_for, name))
        for name, layer in module.named_modules()
        if is_pointwise(layer)
    ]
    output = Body(module).eval()(probe)
    for hook in hooks:
        hook.remove()
    if not ran:
        raise InputError("the model has no linear layer or 1×1 convolution to be its head")
    if not isinstance(output, Tensor):
        raise InputError(f"the model returns a {type(output).__name__}; return the logits alone")

    candidates = [scores for scores in ran if scores.pooled.shape == output.shape]
    is_output = partial(torch.allclose, output, atol=1e-4)
    for scores in candidates:
        if is_output(scores.pooled):
            return HeadLayers((scores.layer,))
        if isinstance(module.get_submodule(scores.layer), nn.Conv2d) and is_output(
            scores.rectified
        ):
            return HeadLayers((scores.layer,), rectified=True)
    for first, second in pairwise(candidates):
        if first.layer != second.layer and is_output((first.pooled + second.pooled) / 2):
            return HeadLayers((first.layer, second.layer))
    raise InputError(
        f"the model's output is not that of its last linear layer, '{ran[-1].layer}'; return the"
        " logits, with no softmax after them"
    )


def is_pointwise(layer: nn.Module) -> bool:
    if isinstance(layer, nn.Conv2d):
        return layer.kernel_size == (1, 1) and layer.groups == 1
    return isinstance(layer, nn.Linear)


def pointwise_layer(module: nn.Module, name: str) -> Pointwise:
    layer = module.get_submodule(name)
    assert isinstance(layer, Pointwise)
    return layer


def _pooled(scores: Tensor) -> Tensor:
    return scores.mean(dim=(2, 3)) if scores.ndim == 4 else scores.clone()


class _Slot(nn.Module):
    """Stands for one of two averaged heads, so that the average is their inputs side by side."""

    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.padding = (before, after)

    def forward(self, features: Tensor) -> Tensor:
        return nn.functional.pad(2 * features, self.padding)


class _WithInput(nn.Module):
    """Gives a convolution's input and then its output, as the channels of one map."""

    def __init__(self, convolution: nn.Module) -> None:
        super().__init__()
        self.convolution = convolution

    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat([maps, self.convolution(maps)], dim=1)


@torch.no_grad()
def detach_head(module: nn.Module, head: HeadLayers) -> tuple[Body, nn.Linear]:
    """Make the model give features, and return it with the linear layer that gives its logits."""
    layers = [pointwise_layer(module, name) for name in head.names]
    weights = [layer.weight.flatten(1) for layer in layers]
    biases = [layer.bias for layer in layers if layer.bias is not None]
    replacements: list[nn.Module]
    if head.rectified:
        # These logits are linear in no earlier layer, so they join the features themselves.
        (convolution,), (weight,) = layers, weights
        replacements = [_WithInput(convolution)]
        linear = _linear(torch.cat([torch.zeros_like(weight), torch.eye(len(weight))], dim=1), None)
    else:
        replacements = [nn.Identity()]
        if len(layers) == 2:
            first, second = (weight.shape[1] for weight in weights)
            replacements = [_Slot(0, second), _Slot(first, 0)]
        bias = torch.stack(biases).sum(0) / len(layers) if biases else None
        linear = _linear(torch.cat(weights, dim=1) / len(layers), bias)
    for name, replacement in zip(head.names, replacements, strict=True):
        module.set_submodule(name, replacement)
    return Body(module).eval(), linear


def _linear(weight: Tensor, bias: Tensor | None) -> nn.Linear:
    outputs, width = weight.shape
    # On the meta device, so that no random numbers are drawn for weights that are replaced.
    layer = nn.Linear(width, outputs, bias=bias is not None, device="meta")
    layer.weight = nn.Parameter(weight)
    if bias is not None:
        layer.bias = nn.Parameter(bias)
    return layer
