"""Random crops and mirrors for a whole batch, as one gather."""

import torch
from torch import Tensor


def to_float(images: Tensor) -> Tensor:
    """Bytes as (n, height, width, channels) to 0–1 as (n, channels, height, width), unmoved."""
    return images.permute(0, 3, 1, 2).float().div_(255)


def crop_and_mirror(images: Tensor, rows: Tensor, offsets: Tensor, mirror: Tensor) -> Tensor:
    """`images[rows]`, each moved by its (down, right) offset with reflected edges."""
    _, height, width, _ = images.shape
    ys = _reflected(height, offsets[:, 0])
    xs = _reflected(width, offsets[:, 1])
    xs = torch.where(mirror[:, None], xs.flip(1), xs)
    return images[rows[:, None, None], ys[:, :, None], xs[:, None, :]]


def moved(images: Tensor, by: int) -> Tensor:
    """(n, channels, height, width), moved down and right with reflected edges."""
    return torch.nn.functional.pad(images, (by, -by, by, -by), "reflect")


def _reflected(size: int, offsets: Tensor) -> Tensor:
    positions = (torch.arange(size, device=offsets.device) + offsets[:, None]) % (2 * size - 2)
    return torch.minimum(positions, 2 * size - 2 - positions)
