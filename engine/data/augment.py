"""Changes to a whole batch of images at once."""

import torch
from torch import Tensor

LARGEST_CUT = 0.6
"""Of an image's area. The mean is then about that of CutMix's boxes, which the edges clip."""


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


def cut_and_mix(images: Tensor, area: float, down: float, right: float) -> float:
    """CutMix (Yun et al., 2019): a box of each image is replaced by that of the one before it.

    The box's area and place are shares of what is possible. Returns the share that each one keeps.
    """
    box = []
    for side, place in zip(images.shape[2:], (down, right), strict=True):
        size = int(side * (area * LARGEST_CUT) ** 0.5)
        start = int(place * (side - size + 1))
        box.append(slice(start, start + size))
    part = images[:, :, box[0], box[1]]
    part.copy_(part.roll(1, 0))
    return 1 - part.numel() / images.numel()


def moved(images: Tensor, by: int) -> Tensor:
    """(n, channels, height, width), moved down and right with reflected edges."""
    return torch.nn.functional.pad(images, (by, -by, by, -by), "reflect")


def _reflected(size: int, offsets: Tensor) -> Tensor:
    positions = (torch.arange(size, device=offsets.device) + offsets[:, None]) % (2 * size - 2)
    return torch.minimum(positions, 2 * size - 2 - positions)
