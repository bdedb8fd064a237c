"""From an image file to the pixels that a viewer would show, at a model's size."""

import io
import re
import struct
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from ..errors import first_line, missing_extra
from ..geometry import Geometry, ValueRange
from ..types import Array, Pixels
from .depth import to_eight_bits
from .sources.files import HEIC_SUFFIXES
from .sources.source import Encoded

MISTYPED_TAG = (TypeError, AttributeError, LookupError, OverflowError, struct.error)
"""What Pillow raises for metadata of a type that it does not expect."""
UNREADABLE = (
    OSError, ValueError, SyntaxError, EOFError, RuntimeError, Image.DecompressionBombError,
    *MISTYPED_TAG,
)  # fmt: skip
# Not every format that Pillow knows: it would hand EPS to Ghostscript, which runs it.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
DEEP_COLOUR = re.compile(r"RGB[AX]?;16[BLN]")
"""Pillow's raw modes of 16 bits a channel: big-endian, little-endian or native."""
GDAL_NODATA = 42113
"""The TIFF tag with the value that marks pixels outside a map."""
MOST_CROPPED = 16
"""Where a resized image would be this many times its crop, only the crop is computed."""


def decode(encoded: Encoded, geometry: Geometry) -> Pixels:
    """Decode to (height, width, channels). Raises one of `UNREADABLE`."""
    with open_image(encoded) as image:
        if geometry.draft:
            side = 2 * (geometry.resize or max(geometry.height, geometry.width))
            image.draft(None, (side, side))
        if is_deep(image):
            shown = _from_deep(deep_values(encoded), geometry.value_range)
        else:
            shown = _upright(image)
        shown = _over_white(shown).convert("L" if geometry.channels == 1 else "RGB")
    return np.asarray(_fit(shown, geometry)).reshape(geometry.shape)


def why_unreadable(error: BaseException) -> str:
    if isinstance(error, UnidentifiedImageError):
        return "not an image"
    return getattr(error, "strerror", None) or first_line(error)


def open_image(encoded: Encoded) -> Image.Image:
    """Open an image, reading only its header."""
    if isinstance(encoded, np.ndarray):
        return Image.fromarray(encoded[..., 0] if encoded.shape[-1] == 1 else encoded)
    file = io.BytesIO(encoded) if isinstance(encoded, bytes) else encoded
    try:
        return Image.open(file, formats=FORMATS)
    except UnidentifiedImageError:
        # Whatever the suffix: phones also export HEIC under the name .jpg.
        if _register_heic():
            return Image.open(file, formats=["HEIF"])
        if isinstance(file, Path) and file.suffix.lower() in HEIC_SUFFIXES:
            raise missing_extra("pillow-heif", "heic") from None
        raise


@cache
def _register_heic() -> bool:
    try:
        from pillow_heif import register_heif_opener
    except ImportError:
        return False
    register_heif_opener()
    return True


def _upright(image: Image.Image) -> Image.Image:
    """Load the pixels, and turn them as their EXIF says."""
    image.load()
    # Pillow turns the pixels first. It then writes the tags back, which one bad tag can fail.
    with suppress(*UNREADABLE):
        ImageOps.exif_transpose(image, in_place=True)
    return image


def _over_white(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image


def is_grey(image: Image.Image) -> bool:
    return Image.getmodebase(image.mode) == "L"


def is_deep(image: Image.Image) -> bool:
    """Say whether an image that is not yet loaded has more than eight bits a channel."""
    if image.mode.startswith(("I", "F")):
        return True
    tiles = getattr(image, "tile", None)
    return bool(tiles and DEEP_COLOUR.fullmatch(str(_arguments(tiles[0])[0])))


def deep_values(encoded: Encoded) -> Array:
    """Read all the bits of an image that `is_deep`, as (height, width, 1, 3 or 4 channels)."""
    with open_image(encoded) as image:
        nodata = getattr(image, "tag_v2", {}).get(GDAL_NODATA)
        values = np.atleast_3d(np.asarray(_upright(image)))
    if values.dtype == np.uint8:
        return values.astype(np.uint16) << 8 | _low_bytes(encoded)
    if nodata is None:
        return values
    return np.where(values == np.float32(nodata), np.float32("nan"), values)


def _low_bytes(encoded: Encoded) -> Pixels:
    """Pillow keeps the high byte of 16-bit colour. Told the wrong byte order, it keeps the low."""
    opposite = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
    with open_image(encoded) as image:
        assert isinstance(image, ImageFile.ImageFile)
        for number, tile in enumerate(image.tile):
            mode, *rest = _arguments(tile)
            swapped = str(mode)[:-1] + opposite[str(mode)[-1]]
            image.tile[number] = tile._replace(args=(swapped, *rest) if rest else swapped)
        return np.asarray(_upright(image))


def _arguments(tile: "ImageFile._Tile") -> tuple[object, ...]:
    """List the arguments of a tile's decoder, which start with the raw mode."""
    return tile.args if isinstance(tile.args, tuple) else (tile.args,)


def _from_deep(values: Array, value_range: ValueRange | None) -> Image.Image:
    """Scale to eight bits: by the data set's range, or without one as a viewer does."""
    if value_range is None and values.dtype.kind == "f":
        value_range = (0, 255) if (values > 1).any() else (0, 1)
    pixels = to_eight_bits(values, value_range or (0, 65535))
    if values.shape[-1] == 4:
        pixels[..., 3] = values[..., 3] >> 8
    return open_image(pixels)


def _fit(image: Image.Image, geometry: Geometry) -> Image.Image:
    """Resize and crop."""
    method = Image.Resampling[geometry.interpolation.upper()]
    size = (geometry.width, geometry.height)
    if geometry.resize is None:
        return image.resize(size, method)
    short = min(image.size)
    width, height = (
        geometry.resize * (short if geometry.squash else s) // short for s in image.size
    )
    corner = int if geometry.floor_crop else round
    left = corner((width - geometry.width) / 2)
    top = corner((height - geometry.height) / 2)
    right, bottom = left + geometry.width, top + geometry.height
    if width * height > MOST_CROPPED * geometry.width * geometry.height and min(left, top) >= 0:
        across, down = image.width, image.height
        region = (left * across / width, top * down / height)
        return image.resize(size, method, (*region, right * across / width, bottom * down / height))
    if geometry.torch_resize and geometry.interpolation in ("bilinear", "bicubic"):
        resized = _torch_resize(image, height, width, geometry.interpolation)
    else:
        resized = image.resize((width, height), method)
    return resized.crop((left, top, right, bottom))


def _torch_resize(image: Image.Image, height: int, width: int, method: str) -> Image.Image:
    from torchvision.transforms.v2 import InterpolationMode, functional

    pixels = functional.pil_to_tensor(image)
    resized: Image.Image = functional.to_pil_image(
        functional.resize(pixels, [height, width], InterpolationMode(method))
    )
    return resized
