"""What one list or one folder contributes to a data set, and the source that parts make."""

import errno
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from stat import S_ISREG

import numpy as np

from ...errors import InputError, listing
from ...labels import encode_labels
from ...types import Array
from .source import Source, digest, path_end

SPLITS = ("train", "val", "test")
NO_SUCH_FILE = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG)


@dataclass(frozen=True)
class Part:
    origin: Path
    """The list or the folder."""
    paths: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    """Per image, or '' if it has none."""
    splits: list[str] = field(default_factory=list)
    """Per image, or '' if nothing says."""
    reading: str = ""
    """What was taken for what."""
    columns: dict[str, Array] = field(default_factory=dict)
    label_column: str | None = None
    folders: list[str] | None = None
    """Where classes are folders: all their names."""
    notes: list[str] = field(default_factory=list)
    problem: str = ""
    """Why it has no labels."""
    rivals_folders: bool = False
    """Whether its columns, though none was taken, may be the labels rather than class folders."""

    @property
    def is_labelled(self) -> bool:
        return any(self.labels)

    @property
    def is_list(self) -> bool:
        """Whether it has labels, and from a list."""
        return self.folders is None and self.is_labelled

    def unlabelled(self) -> "Part":
        return replace(self, labels=[""] * len(self.paths))

    def only(self, rows: list[int]) -> "Part":
        return replace(
            self,
            paths=[self.paths[row] for row in rows],
            labels=[self.labels[row] for row in rows],
            splits=[self.splits[row] for row in rows],
            columns={name: values[rows] for name, values in self.columns.items()},
        )


def blank_column(count: int) -> Array:
    return np.full(count, "", np.dtypes.StringDType())


def joined_columns(tables: Sequence[dict[str, Array]], counts: Sequence[int]) -> dict[str, Array]:
    """Put the columns of several tables end to end, blank where a table lacks one."""
    return {
        name: np.concatenate(
            [
                table[name] if name in table else blank_column(count)
                for table, count in zip(tables, counts, strict=True)
            ]
        )
        for name in dict.fromkeys(chain.from_iterable(tables))
    }


def left_out(noun: str, items: Sequence[str], why: str = "") -> list[str]:
    """Write the note for some things that were left out, if there are any."""
    ends = [path_end(item) for item in items[:3]]
    counted = f"{len(items):,} {noun}{'s' if len(items) > 1 else ''} {why}".strip()
    return [f"Left out {counted}: {listing([*ends, *items[3:]], 3)}"] if items else []


def to_source(parts: Sequence[Part], notes: Sequence[str]) -> Source:
    """Join the labelled images of parts. A file counts once, in the earliest split that has it."""
    paths = list(chain.from_iterable(part.paths for part in parts))
    labels = list(chain.from_iterable(part.labels for part in parts))
    splits = [split or "train" for part in parts for split in part.splits]
    first_rows: dict[int | str, int] = {}
    missing, repeated = [], []

    def stamps() -> Iterator[object]:
        """Sort the rows out while stamping them, so that each file is asked about only once."""
        for row in (n for name in SPLITS for n, s in enumerate(splits) if s == name and labels[n]):
            path = paths[row]
            try:
                status = os.stat(path)
            except (OSError, ValueError) as error:
                if getattr(error, "errno", errno.ENOENT) in NO_SUCH_FILE:
                    missing.append(path)
                elif first_rows.setdefault(path, row) == row:
                    yield (path,)
                continue
            if not S_ISREG(status.st_mode):
                missing.append(path)
                continue
            identity = status.st_dev << 64 | status.st_ino if status.st_ino else path
            first = first_rows.setdefault(identity, row)
            if first == row:
                yield path, status.st_size, status.st_mtime_ns
            elif labels[first] == labels[row]:
                repeated.append(path)
            else:
                raise InputError(
                    f"{path} has two labels, '{labels[first]}' and '{labels[row]}'; ltui needs one"
                    " class per image, not several labels"
                )
        yield [labels[row] for row in first_rows.values()]
        yield [splits[row] for row in first_rows.values()]

    fingerprint = digest(stamps())
    rows = list(first_rows.values())
    if not rows:
        raise InputError(f"none of the labelled images is there, such as {missing[0][:200]}")
    kept = [paths[row] for row in rows]
    classes, numbers = encode_labels([labels[row] for row in rows])
    columns = joined_columns([part.columns for part in parts], [len(part.paths) for part in parts])
    folders = sorted({name for part in parts for name in part.folders or ()})
    return Source(
        classes,
        numbers,
        np.array([splits[row] for row in rows]),
        lambda row: Path(kept[row]),
        fingerprint,
        kept,
        notes=[
            *notes,
            *left_out("row", missing, "whose image is missing"),
            *left_out("repeat", repeated, "of the same file"),
        ],
        folders=folders if {*classes} <= {*folders} else None,
        columns={name: values[rows] for name, values in columns.items()},
        files=kept,
    )
