"""Changes to the test images that the model never saw in training."""

import re
import zlib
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


def _rotate(images: Pixels, degrees: float) -> Pixels:
    if degrees % 90 == 0 and images.shape[1] == images.shape[2]:
        return np.ascontiguousarray(np.rot90(images, int(degrees // 90), (1, 2)))
    return _each(images, lambda image: image.rotate(degrees, Image.Resampling.BILINEAR))


def _noise(images: Pixels, deviation: float) -> Pixels:
    # Seeded by each image, so that its features do not depend on its batch, and can be cached.
    generators = (np.random.default_rng(zlib.crc32(image.tobytes())) for image in images)
    noise = np.stack([rng.standard_normal(images.shape[1:], np.float32) for rng in generators])
    return np.rint(images + noise * (255 * deviation)).clip(0, 255).astype(np.uint8)


def _blur(images: Pixels, radius: float) -> Pixels:
    return _each(images, lambda image: image.filter(ImageFilter.GaussianBlur(radius)))


SHIFTS = {"rotate": _rotate, "noise": _noise, "blur": _blur}


def shift(name: str) -> Callable[[Pixels], Pixels]:
    """Look up the change that a name such as 'noise0.1' stands for."""
    parts = re.fullmatch(r"([a-z]+)(\d{1,3}(?:\.\d+)?)", name)
    if not parts or parts[1] not in SHIFTS:
        raise InputError(
            f"unknown shift '{name}'; choose from: rotateDEGREES, noiseDEVIATION, blurPIXELS or"
            " none, as in rotate30, noise0.1, blur1"
        )
    return lambda images: SHIFTS[parts[1]](images, float(parts[2]))
