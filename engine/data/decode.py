"""From an image file to the pixels that a viewer would show, at a model's size."""

import io

import numpy as np
from PIL import Image, ImageOps

from ..geometry import Geometry
from ..types import Pixels
from .sources.source import Encoded

UNREADABLE = (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError)
# Not every format that Pillow knows: it would hand EPS to Ghostscript, which runs it.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")


def open_image(encoded: Encoded) -> Image.Image:
    if isinstance(encoded, np.ndarray):
        return Image.fromarray(encoded[..., 0] if encoded.shape[-1] == 1 else encoded)
    return Image.open(
        io.BytesIO(encoded) if isinstance(encoded, bytes) else encoded, formats=FORMATS
    )


def decode(encoded: Encoded, geometry: Geometry) -> Pixels:
    """(height, width, channels). Raises one of `UNREADABLE`."""
    with open_image(encoded) as image:
        if geometry.draft:
            side = 2 * (geometry.resize or max(geometry.height, geometry.width))
            image.draft(None, (side, side))
        ImageOps.exif_transpose(image, in_place=True)
        shown = _flatten(image).convert("L" if geometry.channels == 1 else "RGB")
    return np.asarray(_fit(shown, geometry)).reshape(geometry.shape)


def _flatten(image: Image.Image) -> Image.Image:
    """Eight bits and no transparency: Pillow's conversions clip the one and ignore the other."""
    if image.mode.startswith("I") or image.mode == "F":
        values = np.asarray(image, np.float32)
        scale = (255 if values.max() <= 1 else 1) if image.mode == "F" else 1 / 257
        return Image.fromarray(np.rint(values * scale).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image


def _fit(image: Image.Image, geometry: Geometry) -> Image.Image:
    method = Image.Resampling[geometry.interpolation.upper()]
    if geometry.resize is None:
        return image.resize((geometry.width, geometry.height), method)
    short = min(image.size)
    width, height = (
        geometry.resize * (short if geometry.squash else s) // short for s in image.size
    )
    corner = int if geometry.floor_crop else round
    left = corner((width - geometry.width) / 2)
    top = corner((height - geometry.height) / 2)
    box = (left, top, left + geometry.width, top + geometry.height)
    if geometry.torch_resize and geometry.interpolation in ("bilinear", "bicubic"):
        return _torch_resize(image, height, width, geometry.interpolation).crop(box)
    return image.resize((width, height), method).crop(box)


def _torch_resize(image: Image.Image, height: int, width: int, method: str) -> Image.Image:
    from torchvision.transforms.v2 import InterpolationMode, functional

    pixels = functional.pil_to_tensor(image)
    resized: Image.Image = functional.to_pil_image(
        functional.resize(pixels, [height, width], InterpolationMode(method))
    )
    return resized
