"""Named tensors on disk, written whole."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import save
from torch import Tensor, nn

from ..errors import InputError, listing
from ..files import replacing
from ..tensor_files import load_tensors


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
    saved = load_tensors(path)
    unfit = [
        name
        for name, tensor in tensors.items()
        if name not in saved
        or not (isinstance(tensor, nn.Parameter) or tensor.shape == saved[name].shape)
    ]
    if unfit:
        raise InputError(
            f"{path} does not fit the model as it is built today, at {listing(unfit, 3)}; its code"
            " or its library has changed"
        )
    for name, tensor in tensors.items():
        if isinstance(tensor, nn.Parameter) and tensor.shape != saved[name].shape:
            tensor.data = tensor.new_empty(saved[name].shape)
        tensor.copy_(saved[name])


def prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Put a prefix and a dot before each name."""
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}
