"""Changes to the test images that the model never saw in training."""

import re
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageFilter

from ..errors import InputError
from ..types import Pixels
from .decode import open_image

USUAL, NONE = "rotate90", "none"


def _each(images: Pixels, change: Callable[[Image.Image], Image.Image]) -> Pixels:
    return np.stack([np.asarray(change(open_image(image))) for image in images]).reshape(
        images.shape
    )


def _rotate(images: Pixels, degrees: float, seed: int) -> Pixels:
    if degrees % 90 == 0 and images.shape[1] == images.shape[2]:
        return np.ascontiguousarray(np.rot90(images, int(degrees // 90), (1, 2)))
    return _each(images, lambda image: image.rotate(degrees, Image.Resampling.BILINEAR))


def _noise(images: Pixels, deviation: float, seed: int) -> Pixels:
    noise = np.random.default_rng(seed).standard_normal(images.shape, np.float32)
    return np.rint(images + noise * (255 * deviation)).clip(0, 255).astype(np.uint8)


def _blur(images: Pixels, radius: float, seed: int) -> Pixels:
    return _each(images, lambda image: image.filter(ImageFilter.GaussianBlur(radius)))


SHIFTS = {"rotate": _rotate, "noise": _noise, "blur": _blur}


def shift(name: str) -> Callable[[Pixels, int], Pixels]:
    """From a name such as 'noise0.1' to a function of the images and a seed."""
    parts = re.fullmatch(r"([a-z]+)(\d{1,3}(?:\.\d+)?)", name)
    if not parts or parts[1] not in SHIFTS:
        raise InputError(
            f"unknown shift '{name}'; choose from: rotateDEGREES, noiseDEVIATION, blurPIXELS or"
            " none, as in rotate30, noise0.1, blur1"
        )
    return lambda images, seed: SHIFTS[parts[1]](images, float(parts[2]), seed)
