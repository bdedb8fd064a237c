import io
import struct
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from engine.data import store
from engine.data.decode import decode
from engine.errors import InputError
from engine.geometry import Geometry
from tests.engine.data.sources.layouts import opened

SMALL = Geometry(8, 8)


def encoded(image, format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        (encoded(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "JPEG"), (255, 0, 0)),
        (encoded(Image.new("RGB", (8, 8), (0, 0, 255)).quantize()), (0, 0, 255)),
        (encoded(Image.new("RGBA", (8, 8), (0, 0, 0, 0))), (255, 255, 255)),
        (encoded(Image.new("I;16", (8, 8), 128 * 257)), (128, 128, 128)),
        (encoded(Image.new("L", (8, 8), 70)), (70, 70, 70)),
    ],
    ids=["cmyk", "palette", "alpha", "16-bit", "grey"],
)
def test_images_are_read_as_a_viewer_shows_them(data, shown):
    assert decode(data, SMALL)[4, 4] == pytest.approx(shown, abs=2)


def test_exif_rotation_is_applied():
    image, exif = Image.new("L", (8, 8)), Image.Exif()
    image.paste(255, (0, 0, 8, 4))
    exif[0x0112] = 6
    pixels = decode(encoded(image, "JPEG", exif=exif), SMALL)
    assert (pixels[6, 7, 0] > 200, pixels[1, 0, 0] < 50) == (True, True)


def test_a_mistyped_exif_tag_does_not_stop_the_rotation():
    image = Image.new("L", (8, 8))
    image.paste(255, (0, 0, 8, 4))
    # Orientation 6, and an XResolution that is text where it should be a fraction.
    tags = struct.pack("<HHIHH", 0x0112, 3, 1, 6, 0) + struct.pack("<HHI4s", 0x011A, 2, 4, b"abc")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    data = encoded(image, "JPEG", exif=exif, dpi=(72, 72))
    with pytest.raises(TypeError):
        ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    pixels = decode(data, SMALL)
    assert (pixels[6, 7, 0] > 200, pixels[1, 0, 0] < 50) == (True, True)


def test_heic_is_read_with_the_extra_and_asks_for_it_without(monkeypatch):
    Path("data/a").mkdir(parents=True)
    pillow_heif.from_pillow(Image.new("RGB", (64, 64), (200, 30, 30))).save("data/a/1.HEIC")
    source = opened()
    assert decode(source.fetch(0), SMALL)[4, 4] == pytest.approx((200, 30, 30), abs=4)
    monkeypatch.setattr("engine.data.decode._register_heic", lambda: False)
    with pytest.raises(InputError, match=r"longtail-tui\[heic\]"):
        store.native_geometry(source)


def png_of_48_bits(values):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = struct.pack(">IIBBBBB", *values.shape[1::-1], 16, 2, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    )


def tiff_of_48_bits(values, order="<", deflate=False):
    data = values.astype(f"{order}u2").tobytes()
    data = zlib.compress(data) if deflate else data
    height, width, _ = values.shape
    tags = {256: width, 257: height, 258: 16, 259: 8 if deflate else 1, 262: 2, 273: 200, 277: 3}
    tags |= {278: height, 279: len(data)}
    start = struct.pack(f"{order}2sHIH", b"II" if order == "<" else b"MM", 42, 8, len(tags))
    entries = b"".join(struct.pack(f"{order}HHIHH", t, 3, 1, v, 0) for t, v in tags.items())
    return (start + entries).ljust(200, b"\0") + data


@pytest.mark.parametrize(
    "write",
    [png_of_48_bits, tiff_of_48_bits, lambda values: tiff_of_48_bits(values, ">", deflate=True)],
)
def test_deep_colour_keeps_its_low_bits(write):
    shown = np.random.default_rng(0).integers(256, size=(8, 8, 3))
    data = write(1000 + 2 * shown)
    assert (decode(data, replace(SMALL, value_range=(1000, 1510))) == shown).all()


def test_a_thin_image_is_cropped_as_if_it_had_been_resized_whole(monkeypatch):
    strip = np.random.default_rng(0).integers(256, size=(2, 401, 3), dtype=np.uint8)
    whole = np.asarray(Image.fromarray(strip).resize((6416, 32), Image.Resampling.BILINEAR))
    sizes, resize = [], Image.Image.resize

    def watched(image, size, *rest):
        sizes.append(size)
        return resize(image, size, *rest)

    monkeypatch.setattr(Image.Image, "resize", watched)
    found = decode(strip, Geometry(28, 28, 3, 32))
    assert sizes == [(28, 28)]
    assert np.abs(found.astype(int) - whole[2:30, 3194:3222]).max() <= 1
