"""3×3 convolutions in a fifth of the multiplications (Lavin and Gray, 2016).

Training in float32 on a CPU is limited by arithmetic, and PyTorch convolves directly there. On
the small, wide maps of a network's later layers, the same result takes three matrix products
and under half of the time. Autograd derives their gradients, which gain as much.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)
"""With infinity, enough for six outputs a tile. More points would cost digits; these lose one."""
TRANSFORM_COST = 3
"""A multiplication in a transform waits for memory, and takes this many times as long."""
LEAST_BATCH = 16
SUITS_CPU = (
    # Only MKL multiplies many small matrices in one call.
    torch.backends.mkl.is_available()  # type: ignore[no-untyped-call]
    # With AVX-512, a direct convolution is the faster one (measured on Zen 5).
    and torch.backends.cpu.get_cpu_capability() == "AVX2"
)


class Convolution(nn.Conv2d):
    """An ordinary 3×3 `Conv2d` without bias, which takes the short cut wherever that is faster."""

    def __init__(self, channels: int, out: int, padding: int = 1, stride: int = 1) -> None:
        super().__init__(channels, out, 3, stride, padding, bias=False)

    @classmethod
    def like(cls, layer: nn.Conv2d) -> "Convolution":
        same = cls(layer.in_channels, layer.out_channels, int(layer.padding[0]), layer.stride[0])
        same.weight = layer.weight
        return same

    def forward(self, x: Tensor) -> Tensor:
        if not self._gains(x):
            return super().forward(x)
        return convolve(x, self.weight, int(self.padding[0]))

    def _gains(self, x: Tensor) -> bool:
        if torch.compiler.is_exporting() or torch.is_autocast_enabled("cpu"):
            return False
        count, _, height, width = x.shape
        return (
            SUITS_CPU
            and x.is_cpu
            and self.stride == (1, 1)
            and count >= LEAST_BATCH
            and height == width
            and _cheaper(self.in_channels, self.out_channels, height, int(self.padding[0]))
        )


@cache
def _cheaper(channels: int, out: int, side: int, padding: int) -> bool:
    """Tell whether the short cut costs less than a direct convolution of this size."""
    outputs, points = _transforms(side, padding).back.shape
    transforms = channels * side * (side + points) + out * outputs * (outputs + points)
    cost = points * (points * channels * out + TRANSFORM_COST * transforms)
    return cost < 9 * outputs**2 * channels * out


def convolve(x: Tensor, weight: Tensor, padding: int) -> Tensor:
    """Convolve square maps: transform maps and filters, multiply pointwise, transform back."""
    transforms = _transforms(x.shape[2], padding)
    points = len(transforms.maps)
    filters = transforms.filters @ weight.permute(2, 3, 0, 1).reshape(9, -1)
    maps = _both_axes(transforms.maps, x.permute(0, 2, 3, 1)).flatten(1, 2)
    products = maps.transpose(0, 1) @ filters.view(-1, *weight.shape[:2]).mT
    products = products.transpose(0, 1).view(len(x), points, points, -1)
    return _both_axes(transforms.back, products).permute(0, 3, 1, 2)


class _Transforms(NamedTuple):
    maps: Tensor
    filters: Tensor
    back: Tensor


@cache
def _transforms(side: int, padding: int) -> _Transforms:
    """Make Toom–Cook's matrices for a whole line of a map, with tiles and padding folded in."""
    outputs = side + 2 * padding - 2
    tiles = -(-outputs // (len(POINTS) - 1))
    step = -(-outputs // tiles)
    size = step + 2

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack([np.vander(POINTS[: size - 1], terms, increasing=True), np.eye(terms)[-1]])

    line = np.eye(tiles * step + 2)[:, padding : padding + side]
    tile = np.linalg.inv(evaluation(size)).T
    maps = np.vstack([tile @ line[n * step : n * step + size] for n in range(tiles)])
    filters = np.tile(evaluation(3), (tiles, 1))
    back = np.kron(np.eye(tiles), evaluation(step).T)[:outputs]
    return _Transforms(*(torch.tensor(m).float() for m in (maps, np.kron(filters, filters), back)))


def _both_axes(matrix: Tensor, x: Tensor) -> Tensor:
    """Apply a matrix to the height and the width of (n, side, side, channels)."""
    (count, side, _, channels), size = x.shape, len(matrix)
    if max(side, size) <= len(POINTS) + 1:
        # One tile: more arithmetic than two passes, but less memory traffic.
        x = torch.kron(matrix, matrix).expand(count, -1, -1).bmm(x.flatten(1, 2))
    else:
        x = matrix.expand(count, -1, -1).bmm(x.flatten(2))
        x = matrix.expand(count * size, -1, -1).bmm(x.view(-1, side, channels))
    return x.view(count, size, size, channels)
