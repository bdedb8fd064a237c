"""Changes to a whole batch of images at once."""

import torch
from torch import Tensor

MIRRORED, UPSIDE_DOWN, TRANSPOSED = 1, 2, 4
POSES = 8
"""Their sums give every flip and quarter turn."""

LARGEST_CUT = 0.6
"""Of an image's area. The mean is then about that of CutMix's boxes, which the edges clip."""


def to_float(images: Tensor) -> Tensor:
    """Turn bytes of (n, height, width, channels) into 0–1 of (n, channels, height, width)."""
    return images.permute(0, 3, 1, 2).float().div_(255)


def crop_and_orient(images: Tensor, rows: Tensor, offsets: Tensor, poses: Tensor) -> Tensor:
    """Gather `images[rows]`, each moved by its (down, right) offset and put in its pose.

    Edges are reflected. A pose is a sum of `MIRRORED`, `UPSIDE_DOWN` and `TRANSPOSED`; only square
    images are transposed.
    """
    _, height, width, _ = images.shape
    ys = _reflected(height, offsets[:, 0])[:, :, None]
    xs = _reflected(width, offsets[:, 1])[:, None, :]
    poses = poses[:, None, None]
    xs = torch.where(poses & MIRRORED > 0, xs.flip(2), xs)
    ys = torch.where(poses & UPSIDE_DOWN > 0, ys.flip(1), ys)
    places = ys * width + xs
    if height == width:
        places = torch.where(poses & TRANSPOSED > 0, places.mT, places)
    return images.flatten(1, 2)[rows[:, None, None], places]


def cut_and_mix(images: Tensor, area: float, down: float, right: float) -> float:
    """Replace a box of each image by that of the one before it: CutMix (Yun et al., 2019).

    The box's area and place are shares of what is possible. Returns the share that each one keeps.
    """
    height, width = images.shape[2:]
    part = images[:, :, _stretch(height, area, down), _stretch(width, area, right)]
    part.copy_(part.roll(1, 0))
    return 1 - part.numel() / images.numel()


def moved(images: Tensor, by: int) -> Tensor:
    """Move images of (n, channels, height, width) down and right, with reflected edges."""
    return torch.nn.functional.pad(images, (by, -by, by, -by), "reflect")


def _stretch(side: int, area: float, place: float) -> slice:
    size = int(side * (area * LARGEST_CUT) ** 0.5)
    start = int(place * (side - size + 1))
    return slice(start, start + size)


def _reflected(size: int, offsets: Tensor) -> Tensor:
    positions = (torch.arange(size, device=offsets.device) + offsets[:, None]) % (2 * size - 2)
    return torch.minimum(positions, 2 * size - 2 - positions)
