"""What a reader takes each column or array to be, before that is checked against the data."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

import numpy as np

from ..errors import InputError, listing, unknown
from ..labels import canonical
from ..text import printable
from ..types import Array, Bools, Ints

ArrayRole = Literal[
    "labels", "predictions", "logits", "probs", "scores", "confidences", "features", "paths"
]
"""`scores` are logits or probabilities whose name does not say which."""
SCORE_ROLES: tuple[ArrayRole, ...] = ("logits", "probs", "scores")
SharedRole = Literal["weight", "bias", "train_counts", "classes"]


@dataclass(frozen=True)
class ImportFlags:
    """What the user says of a file, as typed. The names of columns serve for arrays too."""

    scores: str | None = None
    labels: Path | None = None
    label_column: str | None = None
    prediction_column: str | None = None
    confidence_column: str | None = None
    score_columns: str | None = None
    score_class: str | None = None
    id_column: str | None = None
    ignore: str | None = None
    classes: str | None = None
    train_counts: str | None = None

    def __post_init__(self) -> None:
        if self.scores not in (None, "logits", "probs"):
            raise unknown("kind of scores", str(self.scores), ("logits", "probs"))
        if self.score_columns and self.confidence_column:
            raise InputError("give --score-columns or --confidence-column, not both")
        if self.id_column and not self.labels:
            raise InputError("--id-column joins two files, so it needs --labels")


def matching(patterns: str, names: list[str]) -> list[int]:
    """Find the names that a flag such as 'a,b,out_*' lists, in the flag's order."""
    found: list[int] = []
    for pattern in map(str.strip, patterns.lower().split(",")):
        literal = pattern.replace("[", "[[]")
        matches = [n for n, name in enumerate(names) if fnmatchcase(name.lower(), literal)]
        if not matches:
            raise InputError(f"nothing is named '{pattern}' among: {listing(names)}")
        found += matches
    return list(dict.fromkeys(found))


def _class_name(text: str) -> str:
    """Spell a label in the one way. numpy.savetxt writes class 2 as 2.000e+00."""
    is_scientific = re.fullmatch(r"-?\d(\.\d+)?[eE]\+0\d", text)
    return canonical(str(float(text)) if is_scientific else text)


@dataclass
class Named:
    """An array under the name that the user gave it."""

    name: str
    values: Array
    table_rows: Ints | None = None
    """The data row of each value, if it came from a table."""
    classes: list[str] | None = None
    """The class that the header names for each column of scores, or of one-hot labels."""
    remarks: list[str] = field(default_factory=list)
    """What was concluded from the data, for the user to read."""

    def __post_init__(self) -> None:
        if self.values.dtype.kind == "S":
            self.values = np.strings.decode(self.values, errors="replace")
        elif self.values.dtype.kind == "O":
            self.values = self.values.astype(np.dtypes.StringDType())

    @property
    def quoted(self) -> str:
        """The name as it must be typed in a shell."""
        return shlex.quote(self.name)

    @property
    def is_text(self) -> bool:
        return self.values.dtype.kind in "UT"

    @property
    def is_matrix(self) -> bool:
        return self.values.ndim > 1 and self.values.size > len(self.values)

    def subset(self, rows: Ints) -> "Named":
        table_rows = None if self.table_rows is None else self.table_rows[rows]
        return replace(
            self, values=self.values[rows], table_rows=table_rows, remarks=list(self.remarks)
        )

    def distinct(self) -> tuple[list[str], Ints]:
        """List the classes that a column mentions, and each row's place in that list."""
        if self.is_text:
            # Far quicker than NumPy's sort of strings.
            places: dict[str, int] = {}
            rows = [places.setdefault(text, len(places)) for text in self.values.tolist()]
            return [_class_name(text) for text in places], np.array(rows)
        values, index = np.unique(self.values, return_inverse=True)
        if values.dtype.kind == "b":
            values = values.astype(int)
        return [canonical(str(value)) for value in values], index

    def mentioned(self) -> set[str]:
        return set(self.distinct()[0])

    def refuse(self, bad: Bools, problem: str) -> None:
        """Raise an error that names the first bad row, if there is one."""
        if not bad.any():
            return
        row, problem = int(bad.argmax()), printable(problem)
        if self.table_rows is None:
            raise InputError(f"{self.name}, row {row} (counting from 0): {problem}")
        raise InputError(f"{self.name}, data row {self.table_rows[row] + 1}: {problem}")


ByRole = dict[ArrayRole, Named]
"""The arrays of one split."""


@dataclass
class Proposal:
    splits: dict[str, ByRole]
    shared: dict[SharedRole, Named] = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)
    columns: dict[str, Array] = field(default_factory=dict)
    """A table's further columns, for slices: by name, the text of every data row."""

    def arrays(self, *roles: ArrayRole) -> Iterator[Named]:
        """Go through the arrays of every split that have one of these roles."""
        return (split[role] for split in self.splits.values() for role in roles if role in split)

    def reading(self) -> str | None:
        """Say in one line what was taken for what, unless the names say it all."""
        by_title: dict[str, list[Named]] = {}
        is_plain = not self.unused
        for name, split in self.splits.items():
            for role, array in split.items():
                by_title.setdefault("scores" if role in SCORE_ROLES else role, []).append(array)
                is_plain &= array.name in (role, f"{name}_{role}", f"{role}_{name}")
                is_plain &= array.remarks in ([], ["logits"], ["probabilities"])
        for shared, array in self.shared.items():
            if array.name != shared:
                by_title[shared], is_plain = [array], False
        if is_plain:
            return None
        parts = [f"{title}: {_described(arrays)}" for title, arrays in by_title.items()]
        if self.unused:
            parts.append(f"not used: {listing(dict.fromkeys(self.unused), 6)}")
        return f"Read {'; '.join(parts)}"


def _described(arrays: list[Named]) -> str:
    names = listing(dict.fromkeys(array.name for array in arrays), 4)
    remarks = listing(dict.fromkeys(remark for array in arrays for remark in array.remarks))
    return f"{names} ({remarks})" if remarks else names
