"""Named tensors on disk, written whole."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor

from ..files import replacing


def save_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    plain = torch.contiguous_format
    copies = {
        name: t.detach().to("cpu", memory_format=plain, copy=True) for name, t in tensors.items()
    }
    with replacing(path) as file:
        file.write(save(copies))


@torch.no_grad()
def restore(path: Path, tensors: Mapping[str, Tensor]) -> None:
    """In place, which keeps each tensor's device and memory layout."""
    saved = load_file(path)
    for name, tensor in tensors.items():
        tensor.copy_(saved[name])


def prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}
