"""Labelled images as they were found: not yet decoded, cut or split."""

import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from ...geometry import ValueRange
from ...limits import MAX_SAMPLES, check_size
from ...types import Array, Ints, Pixels

Encoded = Path | bytes | Pixels
"""One image: its file, its file's bytes, or its pixels."""


@dataclass(frozen=True)
class Source:
    classes: list[str]
    labels: Ints
    splits: Array
    """Per image: 'train', 'val' or 'test'. One pool is all 'train'."""
    fetch: Callable[[int], Encoded]
    fingerprint: str
    """Changes when the images or labels do."""
    paths: list[str] | None = None
    pixels: Pixels | None = None
    """All the images, where the source is an array."""
    notes: list[str] = field(default_factory=list)
    """How the data was read, and then what was left out."""
    folders: list[str] | None = None
    """Where classes are folders: all their names, empty ones too, in torchvision's order."""
    columns: dict[str, Array] = field(default_factory=dict)
    """The other columns of a list or a Parquet file: by name, one text per image, or ""."""
    files: Sequence[str] = ()
    """All that `fetch` reads."""
    value_range: ValueRange | None = None
    """Where `pixels` were scaled to eight bits, the values that became black and white."""

    def __post_init__(self) -> None:
        check_size("the data", len(self.labels), "images", MAX_SAMPLES)

    def origin(self, row: int) -> str:
        """Name an image: by its file, or else by its position in the split that it came in."""
        return self.paths[row] if self.paths else f"{self.splits[row]}[{self._positions[row]}]"

    def mention(self, row: int) -> str:
        """Name an image in a note."""
        return path_end(self.origin(row))

    @cached_property
    def _positions(self) -> Ints:
        positions = np.zeros(len(self.splits), np.int64)
        for split in np.unique(self.splits):
            positions[self.splits == split] = np.arange(np.count_nonzero(self.splits == split))
        return positions


def path_end(path: str) -> str:
    """A file's name and folder alone, since notes travel with a report."""
    return "/".join(path.split(os.sep)[-2:])[-100:]


def digest(parts: Iterable[object]) -> str:
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(
            np.ascontiguousarray(part).data
            if isinstance(part, np.ndarray)
            else ascii(part).encode()
        )
    return hasher.hexdigest()[:32]


def stamp(path: str | Path) -> tuple[object, ...]:
    """Describe a file by what changes when it does."""
    with suppress(OSError, ValueError):
        status = os.stat(path)
        return str(path), status.st_size, status.st_mtime_ns
    return (str(path),)
