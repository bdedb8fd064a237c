"""Finds the columns of a table that together hold a score for each class, or features."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from os.path import commonprefix

import numpy as np

from ..errors import InputError, listing
from ..labels import canonical, is_index
from ..tables import Table
from ..types import Floats
from .proposal import SCORE_ROLES, ArrayRole, Named
from .roles import CONFIDENCES, FEATURES, LOGITS, PREDICTED, PROBS, SCORES, usual_role
from .score_kinds import common_total

WORD = (
    rf"(?:y_)?(?:(?:{PREDICTED})_)?(?:(?P<logits>{LOGITS})|(?P<probs>{PROBS}|{CONFIDENCES}|p)"
    rf"|(?P<features>{FEATURES})|{SCORES}|{PREDICTED}|out|class|z)"
)
GAP = r"[ _.:\-(\[]+"
MEMBER_NAMES = (
    re.compile(rf"class(?:{GAP}|(?=\d))(?P<name>.+?){GAP}(?P<word>{WORD})", re.I),
    re.compile(rf"\.?(?P<word>{WORD})[ _]class(?:{GAP}|(?=\d))(?P<name>.+)", re.I),
    re.compile(rf"\.?(?P<word>{WORD})(?:{GAP}|(?=\d))(?P<name>.+)", re.I),
    re.compile(rf"(?P<name>.+?){GAP}(?P<word>{WORD})[)\]]?", re.I),
)
"""Such as prob_cat, logit3, P(cat) and cat_score."""
SUMMARIES = re.compile(
    r"max|min|mean|sum|std|top_?\d*|true.*|gt|target|label|pred.*|margin|entropy|value", re.I
)
"""A column such as prob_max belongs to no class."""
FEWEST_RANKED_ROWS = 10
WHOLE_TOLERANCE = 0.02


@dataclass(frozen=True)
class ColumnSet:
    """Columns whose names differ only in the class."""

    role: ArrayRole
    word: str
    """What their names share; blank if they are the bare names of classes."""
    classes: dict[int, str]
    """The class that each column names, by the column's position."""

    @property
    def is_numbered(self) -> bool:
        return all(map(is_index, self.classes.values()))

    def only(self, names: set[str]) -> "ColumnSet":
        kept = {n: name for n, name in self.classes.items() if name.casefold() in names}
        return replace(self, classes=kept)

    def matrix(self, table: Table) -> Floats:
        first, *others = self.classes
        if not others:
            return table.numbers(first)
        dtype = np.result_type(table.numbers(first), np.float32)
        matrix = np.empty((len(self.classes), table.rows), dtype)
        for row, index in zip(matrix, self.classes, strict=True):
            if (numbers := table.numbers(index)).ndim > 1:
                raise table.error(index, 0, "is a list, not a number")
            row[:] = numbers
        return matrix.T

    def read(self, table: Table) -> Named:
        """Read the columns as one array, with numbered ones in the order of their numbers."""
        ordered = self
        if self.is_numbered:
            by_number = sorted(self.classes.items(), key=lambda item: int(item[1]))
            ordered = replace(self, classes=dict(by_number))
        classes = list(ordered.classes.values())
        if len(set(classes)) < len(classes):
            raise InputError(f"{table.path} has two score columns for one class")
        values = ordered.matrix(table)
        names_classes = all(classes) and values.size == table.rows * len(classes)
        return Named(
            self._pattern(table), values, np.arange(table.rows), classes if names_classes else None
        )

    def _pattern(self, table: Table) -> str:
        """Name the columns as --score-columns would."""
        names = [table.names[index] for index in self.classes]
        if len(names) == 1:
            return names[0]
        if not self.word:
            return ",".join(names) if len(names) <= 6 else f"{names[0]} … {names[-1]}"
        first = next(iter(self.classes))
        before, found, after = table.names[first].rpartition(self.classes[first])
        if found and all(name.startswith(before) and name.endswith(after) for name in names):
            return f"{before}*{after}"
        return f"{_shared_start(names)}*"


def _shared_start(names: list[str]) -> str:
    return commonprefix(names)  # noqa: RUF071


def requested(table: Table, indices: list[int], labels: list[set[str]]) -> ColumnSet:
    """Take exactly the columns that --score-columns lists."""
    first, *others = _by_name(table, indices, labels)
    if first.word and not others and first.role in SCORE_ROLES:
        return replace(first, classes={index: first.classes[index] for index in indices})
    names = [table.names[index] for index in indices]
    if len(names) == 1:
        role = usual_role(names[0])
        owner = canonical(names[0]) if any(canonical(names[0]) in some for some in labels) else ""
        return ColumnSet(role if role in SCORE_ROLES else "scores", "", {indices[0]: owner})
    stem = "" if _covers(names, labels) else _shared_start(names).rstrip("0123456789")
    short = [canonical(name.removeprefix(stem)) for name in names]
    if not (_covers(short, labels) or all(map(is_index, short)) or stem.endswith("_")):
        stem, short = "", names
    return ColumnSet("scores", stem, dict(zip(indices, short, strict=True)))


def recognised(table: Table, free: list[int], labels: list[set[str]]) -> list[ColumnSet]:
    """Find the sets that their names or their sums show to be scores; a count that fits does not.

    `labels` has the classes of each column that could be the labels.
    """
    numeric = [index for index in free if table.holds_numbers(index)]
    found = [_confirmed(table, columns, labels) for columns in _by_name(table, numeric, labels)]
    confirmed = [columns for columns in found if columns]
    for columns in confirmed:
        _check_not_ranked(table, columns)
    return confirmed


def _by_name(table: Table, indices: list[int], labels: list[set[str]]) -> list[ColumnSet]:
    known = set().union(*labels)
    grouped: dict[tuple[ArrayRole, str], dict[int, str]] = defaultdict(dict)
    roles: tuple[ArrayRole, ...] = ("logits", "probs", "features")
    for index in indices:
        name = table.names[index]
        readings = filter(None, (pattern.fullmatch(name) for pattern in MEMBER_NAMES))
        parts = max(readings, key=lambda found: canonical(found["name"]) in known, default=None)
        if parts and canonical(name) not in known:
            role: ArrayRole = next((role for role in roles if parts[role]), "scores")
            is_bracketed = name[: parts.start("name")].endswith(("(", "["))
            owner = parts["name"][:-1] if is_bracketed else parts["name"]
            grouped[role, parts["word"].lower()][index] = canonical(owner)
        else:
            grouped["scores", ""][index] = canonical(name)
    return [ColumnSet(role, word, classes) for (role, word), classes in grouped.items()]


def _covers(names: list[str], labels: list[set[str]]) -> bool:
    folded = {canonical(name).casefold() for name in names}
    return any({label.casefold() for label in some} <= folded for some in labels)


def _confirmed(table: Table, columns: ColumnSet, labels: list[set[str]]) -> ColumnSet | None:
    known = {label.casefold() for some in labels for label in some}
    names = {name.casefold() for name in columns.classes.values()}
    numbers = set(filter(is_index, names))
    if len(numbers) > 1 and not (names - numbers) & known:
        return columns.only(numbers)
    columns = columns.only({n for n in names if n in known or not SUMMARIES.fullmatch(n)})
    labelled = columns.only(known)
    says_what = columns.role in ("logits", "probs")
    if columns.role == "features" or not columns.classes:
        return None
    is_covered = len(labelled.classes) > 1 and _covers(list(labelled.classes.values()), labels)
    # A column that no label names is a class if the rows add up better with it.
    if is_covered and labelled != columns:
        with_others = _distance_from_whole(table, columns)
        if _distance_from_whole(table, labelled) < min(with_others, WHOLE_TOLERANCE):
            return labelled
    if len(columns.classes) > 1 and (
        says_what
        or labelled == columns
        or (is_covered and columns.word)
        or _distance_from_whole(table, columns) < WHOLE_TOLERANCE
    ):
        return columns
    if is_covered:
        others = [table.names[n] for n in columns.classes if n not in labelled.classes]
        raise InputError(
            f"{table.path}: no label is {listing(others)}, which may be classes or not; list the"
            " scores with --score-columns, or leave the others out with --ignore"
        )
    if all(len(some) > 2 for some in labels):
        return None
    if len(labelled.classes) == 1:
        return labelled
    return columns if says_what else None


def _distance_from_whole(table: Table, columns: ColumnSet) -> float:
    """Measure how far the rows are, as a share, from adding up to 1 or to 100."""
    matrix = columns.matrix(table)
    total = common_total(matrix)
    return float(np.abs(matrix.sum(axis=1) / total - 1).mean()) if total else np.inf


def _check_not_ranked(table: Table, columns: ColumnSet) -> None:
    """Refuse prob_1, prob_2… that go with pred_1, pred_2…, and so are a top few, not classes."""
    if columns.role == "features" or not columns.is_numbered or table.rows < FEWEST_RANKED_ROWS:
        return
    first = min(columns.classes, key=lambda index: int(columns.classes[index]))
    partner = re.compile(rf"({PREDICTED}|top|class|label)\D*{columns.classes[first]}", re.I)
    partners = [n for n, name in enumerate(table.names) if n != first and partner.fullmatch(name)]
    if partners and len(columns.classes) > 1 and (np.diff(columns.read(table).values) <= 0).all():
        raise InputError(
            f"{table.path} has the best few answers, not a score for each class; pass"
            f" --prediction-column {table.names[partners[0]]} --confidence-column"
            f" {table.names[first]}"
        )
