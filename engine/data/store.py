"""Decoded images: in parallel, once, into a per-user cache that need not fit in memory."""

import json
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock

from ..cores import cores
from ..errors import InputError, first_line
from ..files import replacing
from ..geometry import Geometry
from ..types import Ints, Pixels, Progress, silent
from ..user import cache_folder
from .decode import UNREADABLE, decode, open_image
from .sources.source import Encoded, Source, digest

Reader = Callable[[Ints], Pixels]
"""Gives the images in some rows of a source."""

CACHE_BYTES = 20 * 10**9
"""Past this, the decoded sets that were used longest ago are deleted."""

THREADS = min(cores(), 16)


@dataclass(frozen=True)
class Store:
    read: Reader
    unreadable: dict[int, str]


def native_geometry(source: Source) -> Geometry:
    """The median size of a sample of the images; in colour if any of them is."""
    if source.pixels is not None:
        return Geometry(*source.pixels.shape[1:])
    sizes, grey = [], True
    # Consecutive rows in Parquet, where reaching one costs its whole row group.
    stride = max(1, len(source.labels) // 256) if source.paths else 1
    for row in range(0, len(source.labels), stride)[:512]:
        with suppress(*UNREADABLE), open_image(source.fetch(row)) as image:
            sizes.append((image.height, image.width))
            grey &= image.mode in ("1", "L", "LA", "I", "I;16", "F")
    if not sizes:
        raise InputError("none of the images can be read")
    height, width = np.median(sizes, axis=0).astype(int).tolist()
    # A colour image that the sample missed would lose its colour, so grey needs a small picture.
    return Geometry(height, width, 1 if grey and max(height, width) <= 32 else 3)


def decode_each(encoded: Iterable[Encoded], geometry: Geometry) -> Iterator[Pixels | str]:
    """Each image, or why it cannot be read; in order, with a bounded number in flight."""

    def work(batch: list[Encoded]) -> list[Pixels | str]:
        results: list[Pixels | str] = []
        for item in batch:
            try:
                results.append(decode(item, geometry))
            except UNREADABLE as error:
                reason = getattr(error, "strerror", None) or first_line(error)
                results.append("not an image" if reason.startswith("cannot identify") else reason)
        return results

    items = iter(encoded)
    # Tiny images spend their time in Python, where more threads only wait for one another.
    threads = 1 if geometry.resize is None and geometry.height <= 32 else THREADS
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[list[Pixels | str]]] = deque()
        while batch := [item for _, item in zip(range(16), items, strict=False)]:
            pending.append(pool.submit(work, batch))
            if len(pending) > 2 * threads:
                yield from pending.popleft().result()
        for future in pending:
            yield from future.result()


def streamed(fetch: Callable[[int], Encoded], geometry: Geometry) -> Reader:
    """Decodes on every read: for a single pass over images that are known to be readable."""

    def read(rows: Ints) -> Pixels:
        images = list(decode_each(map(fetch, rows.tolist()), geometry))
        if problem := next((image for image in images if isinstance(image, str)), None):
            raise InputError(f"an image changed while it was in use: {problem}")
        return np.stack(images)

    return read


def cached(source: Source, rows: Ints, geometry: Geometry, progress: Progress = silent) -> Store:
    """The images in `rows`, which ascend. The cache is keyed by the fingerprint."""
    if source.pixels is not None and source.pixels.shape[1:] == geometry.shape:
        return Store(source.pixels.__getitem__, {})
    stem = cache_folder() / "decoded" / digest([source.fingerprint, rows, geometry])
    pixels = stem.with_suffix(".pixels")
    index = stem.with_suffix(".json")
    try:
        stem.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(stem.with_suffix(".lock")):
            if not (index.exists() and pixels.exists()):
                _make_room(stem.parent, len(rows) * int(np.prod(geometry.shape)))
                _decode_into(pixels, index, source, rows, geometry, progress)
            pixels.touch()
        # Held open, so that the images stay even if another run evicts the file.
        file = pixels.open("rb", buffering=0)
    except OSError as error:
        raise InputError(
            f"cannot write to {stem.parent}: {error.strerror}; set $LTUI_CACHE to another folder"
        ) from None

    def read(wanted: Ints) -> Pixels:
        # Plain reads, since a memory map would count every image seen as this process's memory.
        images = np.empty((len(wanted), *geometry.shape), np.uint8)
        for image, position in zip(images, np.searchsorted(rows, wanted).tolist(), strict=True):
            os.preadv(file.fileno(), [image.data], position * image.nbytes)
        return images

    return Store(read, {int(row): why for row, why in json.loads(index.read_bytes()).items()})


def _decode_into(
    pixels: Path, index: Path, source: Source, rows: Ints, geometry: Geometry, progress: Progress
) -> None:
    unreadable, blank = {}, np.zeros(geometry.shape, np.uint8)
    with replacing(pixels) as file:
        for done, image in enumerate(decode_each(map(source.fetch, rows.tolist()), geometry)):
            progress("Decoding images", done, len(rows))
            if isinstance(image, str):
                unreadable[int(rows[done])] = image
            file.write((blank if isinstance(image, str) else image).tobytes())
    with replacing(index) as file:
        file.write(json.dumps(unreadable).encode())


def _make_room(folder: Path, needed: int) -> None:
    with suppress(FileNotFoundError):
        for file in sorted(folder.glob("*.pixels"), key=lambda file: -file.stat().st_mtime):
            needed += file.stat().st_size
            if needed > CACHE_BYTES:
                file.unlink()
