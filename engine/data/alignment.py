"""How closely two small pictures match, at the best shift and zoom of one over the other."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

SIDE = 32
ZOOMS = (1.0, 0.92, 0.85, 0.77)
"""The shares of a picture's side that are tried against the whole of another."""


def miniatures(images: Tensor) -> Tensor:
    """Bring bytes of (n, height, width, channels) to floats of (n, channels, SIDE, SIDE)."""
    planes = images.permute(0, 3, 1, 2).float()
    if planes.shape[2:] != (SIDE, SIDE):
        planes = functional.interpolate(planes, (SIDE, SIDE), mode="bilinear", antialias=True)
    return planes.contiguous()


def outlines(pictures: Tensor, details: Tensor) -> Tensor:
    """Describe each miniature by a unit vector that a small shift leaves much the same.

    It holds the broad shapes, and which frequencies stand out in the details.
    """
    fine, broad = (_blur(width).view(-1, 4, SIDE).mean(1) for width in (1.5, 8))
    shapes = _filtered(pictures, fine) - _filtered(pictures, broad)
    shapes -= shapes.mean((2, 3), keepdim=True)
    strength = _spectra(details, 1).roll(7, 2)[:, :, :15, :8].abs().mean(1).sqrt()
    strength -= functional.avg_pool2d(strength, 3, 1, 1, count_include_pad=False)
    parts = [
        functional.normalize(shapes.flatten(1)),
        0.7 * functional.normalize(strength.flatten(1)),
    ]
    return functional.normalize(torch.cat(parts, dim=1))


def details(pictures: Tensor) -> Tensor:
    """Keep each miniature's edges and texture, as signed bytes.

    Contrast is evened out, so that one strong outline cannot make two pictures match.
    """
    band = _filtered(pictures, _blur(0.8)) - _filtered(pictures, _blur(2.5))
    energy = band.square().mean(1, keepdim=True)
    contrast = (_filtered(energy, _blur(3)) + 0.3 * energy.mean((2, 3), keepdim=True) + 1e-3).sqrt()
    return (32 * band / contrast).round().clamp(-127, 127).to(torch.int8)


def mismatches(queries: Tensor, others: Tensor) -> Tensor:
    """One less the highest correlation of each query's details with each of its others'.

    `queries` is (n, channels, SIDE, SIDE), `others` (n, k, channels, SIDE, SIDE), and the result
    (n, k).
    """
    # A product of spectra gives the correlations at all shifts at once.
    spectra = _spectra(others, 1).conj_physical()
    peaks = []
    for zoom in ZOOMS:
        own = _spectra(queries, zoom)[:, None]
        product = own[:, :, 0] * spectra[:, :, 0]
        for channel in range(1, own.shape[2]):
            product.addcmul_(own[:, :, channel], spectra[:, :, channel])
        peaks.append(torch.fft.irfft2(product).amax((2, 3)))
    return (1 - torch.stack(peaks).amax(0)).clamp(min=0)


def _spectra(maps: Tensor, zoom: float) -> Tensor:
    seen = _filtered(maps.float(), _lens(zoom))
    length = torch.linalg.vector_norm(seen, dim=(-3, -2, -1), keepdim=True)
    spectra: Tensor = torch.fft.rfft2(seen / length.clamp(min=1e-6))
    return spectra


def _filtered(maps: Tensor, matrix: Tensor) -> Tensor:
    """Apply one linear filter along both rows and columns."""
    matrix = matrix.to(maps.device)
    return matrix @ maps @ matrix.T


@cache
def _blur(width: float) -> Tensor:
    places = torch.arange(SIDE)
    return (-((places[:, None] - places) ** 2) / (2 * width**2)).softmax(1)


@cache
def _lens(zoom: float) -> Tensor:
    """A filter that enlarges the middle, and fades the edges, which a shift would wrap around."""
    places = torch.arange(SIDE) - (SIDE - 1) / 2
    window = torch.cos(torch.pi * places / (SIDE + 1))
    return window[:, None] * torch.sinc(zoom * places[:, None] - places)
