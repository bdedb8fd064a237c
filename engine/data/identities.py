"""What an image is, whatever its name, label or place in a list: a hash of its content."""

import hashlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import numpy as np

from ..types import Array, Floats, Ints, Progress, silent
from .sources.source import Encoded, Source
from .store import THREADS

IDENTITY = np.dtype("S16")
"""The first half of a SHA-256."""

CHUNK = 1024


def identify(source: Source, rows: Ints, progress: Progress = silent) -> Array:
    """The identity of every image of the source; blank outside `rows`."""
    identities = np.zeros(len(source.labels), IDENTITY)
    with ThreadPoolExecutor(THREADS) as pool:
        for start in range(0, len(rows), CHUNK):
            progress("Identifying images", start, len(rows))
            chunk = rows[start : start + CHUNK]
            images = [source.fetch(row) for row in chunk.tolist()]
            size = len(images) // THREADS + 1
            shares = (images[first : first + size] for first in range(0, len(images), size))
            identities[chunk] = list(chain.from_iterable(pool.map(_hashes, shares)))
    return identities


def of_texts(texts: Iterable[str]) -> Array:
    """An identity for each text, such as a patient's number."""
    return np.array(_hashes(text.encode(errors="replace") for text in texts), IDENTITY)


def of_files(files: Iterable[Path]) -> Array:
    """The identity of the image in each file."""
    return np.array(_hashes(files), IDENTITY)


def positions(identities: Array) -> Floats:
    """Each identity as a number from 0 to 1: uniformly spread, and the same in any data set."""
    leading = np.ascontiguousarray(identities).view(">u8")[::2]
    return np.asarray((leading >> 11) / 2**53)


def _hashes(images: Iterable[Encoded]) -> list[bytes]:
    return [hashlib.sha256(_content(image)).digest()[: IDENTITY.itemsize] for image in images]


def _content(image: Encoded) -> bytes:
    if isinstance(image, np.ndarray):
        return f"{image.shape}{image.dtype}".encode() + image.tobytes()
    if not isinstance(image, Path):
        return image
    try:
        return image.read_bytes()
    except OSError:
        # Decoding names the files that cannot be read, and leaves them out.
        return b""
