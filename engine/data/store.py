"""Decoded images: in parallel, once, into a per-user cache that need not fit in memory."""

import json
import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
from filelock import BaseFileLock, FileLock, Timeout

from ..cores import cores
from ..errors import InputError
from ..files import PARTIAL
from ..geometry import Geometry
from ..types import Ints, Pixels, Progress, silent
from ..user import cache_folder
from .decode import UNREADABLE, decode, why_unreadable
from .native import native_geometry as native_geometry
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


def decode_each(encoded: Iterable[Encoded], geometry: Geometry) -> Iterator[Pixels | str]:
    """Decode each image or say why not: in order, with a bounded number in flight."""

    def work(batch: list[Encoded]) -> list[Pixels | str]:
        results: list[Pixels | str] = []
        for item in batch:
            try:
                results.append(decode(item, geometry))
            except UNREADABLE as error:
                results.append(why_unreadable(error))
        return results

    items = iter(encoded)
    # Tiny images spend their time in Python, where more threads only wait for one another.
    threads = 1 if geometry.resize is None and geometry.height <= 32 else THREADS
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[list[Pixels | str]]] = deque()
        while batch := list(islice(items, 16)):
            pending.append(pool.submit(work, batch))
            if len(pending) > 2 * threads:
                yield from pending.popleft().result()
        for future in pending:
            yield from future.result()


def streamed(fetch: Callable[[int], Encoded], geometry: Geometry) -> Reader:
    """Decode on every read: for a single pass over images that are known to be readable."""

    def read(rows: Ints) -> Pixels:
        images = list(decode_each(map(fetch, rows.tolist()), geometry))
        if problem := next((image for image in images if isinstance(image, str)), None):
            raise InputError(f"an image changed while it was in use: {problem}")
        return np.stack(images)

    return read


def cached(source: Source, rows: Ints, geometry: Geometry, progress: Progress = silent) -> Store:
    """Decode the images in `rows`, which ascend, unless the cache has them."""
    if source.pixels is not None and source.pixels.shape[1:] == geometry.shape:
        return Store(source.pixels.__getitem__, {})
    folder = cache_folder() / "decoded"
    key = digest(chain([source.fingerprint, rows, geometry], map(_version, source.files)))
    entry = CacheEntry(folder / key)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _remove_unfinished(folder)
        with entry.lock():
            unreadable = entry.unreadable()
            if unreadable is None or _any_readable(source, unreadable, geometry):
                entry.remove()
                _make_room(folder, len(rows) * math.prod(geometry.shape))
                unreadable = _decode_into(entry, source, rows, geometry, progress)
            entry.pixels.touch()
            # Held open, so that the images stay even if another run evicts the file.
            file = entry.pixels.open("rb", buffering=0)
    except OSError as error:
        raise InputError(
            f"cannot write to {folder}: {error.strerror}; set $LTUI_CACHE to another folder"
        ) from None

    def read(wanted: Ints) -> Pixels:
        # Plain reads, since a memory map would count every image seen as this process's memory.
        images = np.empty((len(wanted), *geometry.shape), np.uint8)
        for image, position in zip(images, np.searchsorted(rows, wanted).tolist(), strict=True):
            os.preadv(file.fileno(), [image.data], position * image.nbytes)
        return images

    return Store(read, unreadable)


@dataclass(frozen=True)
class CacheEntry:
    """One decoded set. Its index is written last, so pixels without one are unfinished."""

    stem: Path

    @property
    def pixels(self) -> Path:
        return self.stem.with_suffix(".pixels")

    @property
    def index(self) -> Path:
        return self.stem.with_suffix(".json")

    def lock(self, *, wait: bool = True) -> BaseFileLock:
        return FileLock(self.stem.with_suffix(".lock"), timeout=-1 if wait else 0)

    def unreadable(self) -> dict[int, str] | None:
        """Read why some rows could not be decoded. An unfinished or absent entry gives None."""
        with suppress(FileNotFoundError, ValueError):
            if self.pixels.exists():
                return {int(row): why for row, why in json.loads(self.index.read_bytes()).items()}
        return None

    def remove(self) -> None:
        self.index.unlink(missing_ok=True)
        self.pixels.unlink(missing_ok=True)


def _version(file: str) -> tuple[int, int] | None:
    """Tell a file from another that took its place, though names, sizes and times can be copied."""
    with suppress(OSError, ValueError):
        status = os.stat(file)
        return status.st_ino, status.st_ctime_ns
    return None


def _any_readable(source: Source, rows: Iterable[int], geometry: Geometry) -> bool:
    """Try failed rows again: permissions, mounts and decoders change while their files do not."""
    images = decode_each(map(source.fetch, rows), geometry)
    return not all(isinstance(image, str) for image in images)


def _decode_into(
    entry: CacheEntry, source: Source, rows: Ints, geometry: Geometry, progress: Progress
) -> dict[int, str]:
    unreadable, blank = {}, np.zeros(geometry.shape, np.uint8)
    try:
        with entry.pixels.open("wb") as file:
            for done, image in enumerate(decode_each(map(source.fetch, rows.tolist()), geometry)):
                progress("Decoding images", done, len(rows))
                if isinstance(image, str):
                    unreadable[int(rows[done])] = image
                    image = blank
                file.write(image.tobytes())
            file.flush()
            os.fsync(file.fileno())
        entry.index.write_text(json.dumps(unreadable))
    except BaseException:
        entry.remove()
        raise
    return unreadable


def _remove_unfinished(folder: Path) -> None:
    """Delete what killed decodes left. A live one holds its entry's lock."""
    for entry in map(CacheEntry, folder.glob("*.pixels")):
        if not entry.index.exists():
            with suppress(Timeout), entry.lock(wait=False):
                if entry.unreadable() is None:
                    entry.remove()
    # Version 0.2 decoded into hidden files. Nothing writes these now.
    for partial in folder.glob(f"{PARTIAL}*"):
        partial.unlink(missing_ok=True)


def _make_room(folder: Path, needed: int) -> None:
    with suppress(FileNotFoundError):
        for file in sorted(folder.glob("*.pixels"), key=lambda file: -file.stat().st_mtime):
            needed += file.stat().st_size
            if needed > CACHE_BYTES:
                entry = CacheEntry(file)
                with suppress(Timeout), entry.lock(wait=False):
                    entry.remove()
