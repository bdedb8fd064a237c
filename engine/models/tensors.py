"""Named tensors on disk, written whole."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from ..files import replacing


def save_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    """Write tensors from any device as one safetensors file."""
    plain = torch.contiguous_format
    copies = {
        name: t.detach().to("cpu", memory_format=plain, copy=True) for name, t in tensors.items()
    }
    with replacing(path) as file:
        file.write(save(copies))


@torch.no_grad()
def restore(path: Path, tensors: Mapping[str, Tensor]) -> None:
    """Read saved values into the tensors in place, which keeps their devices and layouts.

    A parameter, as `Backbone.state_dict` gives it, also takes the saved shape: a backbone
    can hold layers whose size is a checkpoint's number of classes, such as an auxiliary head.
    """
    saved = load_file(path)
    for name, tensor in tensors.items():
        if isinstance(tensor, nn.Parameter) and tensor.shape != saved[name].shape:
            tensor.data = tensor.new_empty(saved[name].shape)
        tensor.copy_(saved[name])


def prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Put a prefix and a dot before each name."""
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}
