"""Labelled images as they were found: not yet decoded, cut or split."""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...errors import InputError, listing
from ...labels import encode_labels
from ...limits import MAX_SAMPLES, check_size
from ...types import Array, Ints, Pixels

if TYPE_CHECKING:
    import pyarrow as pa

Encoded = Path | bytes | Pixels
"""One image: its file, its file's bytes, or its pixels."""

IMAGE_SUFFIXES = {
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif",
    ".ppm", ".pgm", ".pbm",
}  # fmt: skip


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
    folders: list[str] | None = None
    """Where classes are folders: all their names, empty ones too, in torchvision's order."""
    columns: dict[str, Array] = field(default_factory=dict)
    """The other columns of a list or a Parquet file: by name, one text per image, or ""."""

    def __post_init__(self) -> None:
        check_size("the data", len(self.labels), "images", MAX_SAMPLES)

    def origin(self, row: int) -> str:
        """An image's file, or else its position in the split that it came in."""
        return self.paths[row] if self.paths else f"{self.splits[row]}[{self._positions[row]}]"

    @cached_property
    def _positions(self) -> Ints:
        positions = np.zeros(len(self.splits), np.int64)
        for split in np.unique(self.splits):
            positions[self.splits == split] = np.arange(np.count_nonzero(self.splits == split))
        return positions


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
    """What changes when a file does."""
    with suppress(OSError, ValueError):
        status = os.stat(path)
        return str(path), status.st_size, status.st_mtime_ns
    return (str(path),)


def other_columns(names: Sequence[str], cells: Sequence["pa.ChunkedArray"]) -> dict[str, Array]:
    """The named columns that hold a number or a name, as text that is empty where they are."""
    import pyarrow as pa
    import pyarrow.compute as pc

    columns = {}
    for name, column in zip(names, cells, strict=True):
        with suppress(pa.ArrowException):
            texts = pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("")
            columns[name] = texts.to_numpy().astype(np.dtypes.StringDType())
    columns.pop("", None)
    return columns


def joined_columns(parts: Sequence[dict[str, Array]], counts: Sequence[int]) -> dict[str, Array]:
    """The columns of several tables, end to end, blank where a table lacks one."""
    blanks = [np.full(count, "", np.dtypes.StringDType()) for count in counts]
    return {
        name: np.concatenate([p.get(name, blank) for p, blank in zip(parts, blanks, strict=True)])
        for name in dict.fromkeys(name for part in parts for name in part)
    }


def is_image(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in IMAGE_SUFFIXES


def is_clutter(name: str) -> bool:
    """What editors, archivers and file managers leave among people's files."""
    return name.startswith(".") or name in (
        "__MACOSX",
        "__pycache__",
        "@eaDir",
        "Thumbs.db",
        "desktop.ini",
    )


def from_files(
    items: Sequence[tuple[str, str, str]],
    notes: Sequence[str] = (),
    columns: Mapping[str, Array] | None = None,
) -> Source:
    """A source from (path, label, split). A file counts once, in the earliest split that has it."""
    order = {"train": 0, "val": 1, "test": 2}
    unique: dict[object, tuple[str, str, str]] = {}
    repeated, kept = [], []
    for row, item in sorted(enumerate(items), key=lambda pair: order[pair[1][2]]):
        identity: object = item[0]
        with suppress(OSError, ValueError):
            status = os.stat(item[0])
            identity = (status.st_dev, status.st_ino) if status.st_ino else identity
        first = unique.setdefault(identity, item)
        if first[1] != item[1]:
            raise InputError(f"{item[0]} has two labels: '{first[1]}' and '{item[1]}'")
        if first is not item:
            repeated.append(item[0])
        else:
            kept.append(row)
    if repeated:
        notes = [
            *notes,
            f"Left out {len(repeated):,} repeats of the same file: {listing(repeated, 3)}",
        ]
    paths, names, splits = (list(column) for column in zip(*unique.values(), strict=True))
    found, labels = encode_labels(names)
    fingerprint = digest([*map(stamp, paths), names, splits])
    return Source(
        found,
        labels,
        np.array(splits),
        lambda row: Path(paths[row]),
        fingerprint,
        paths,
        notes=list(notes),
        columns={name: values[kept] for name, values in (columns or {}).items()},
    )
