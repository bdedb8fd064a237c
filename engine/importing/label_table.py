"""Labels from a second table, put in the order of the scores."""

from dataclasses import dataclass, replace
from pathlib import Path
from posixpath import basename, splitext

import numpy as np

from ..errors import InputError, listing
from ..labels import canonical
from ..tables import Table, key
from ..types import Ints
from . import checks, rivals
from .proposal import ImportFlags, Named
from .roles import ID, spelled, usual_role
from .table import class_column, label_columns, text_column


@dataclass(frozen=True)
class Join:
    ids: Named
    """Those of the scores."""
    rows: Ints
    """For each of them, its row among the labels, or -1."""


def read_labels(table: Table, flags: ImportFlags) -> Named:
    """Read the label column, one-hot columns, or the only column that is not an id."""
    found: list[Named] = []
    if table.has_header or flags.label_column:
        found, _ = label_columns(table, flags)
    elif one_hot := _headerless_one_hot(table):
        found = [one_hot]
    if not found:
        ids = _id_positions(table, flags)
        others = [n for n, name in enumerate(table.names) if n not in ids and name]
        if len(others) != 1:
            raise InputError(
                f"{table.path} has no label column among: {listing(table.names)}; pass"
                " --label-column NAME"
            )
        found = [class_column(table, others[0])]
    for column in found:
        checks.as_column(column)
    labels = rivals.choose_labels(found, [], None)
    name = f"{labels.name} in {table.path.name}" if table.has_header else table.path.name
    return replace(labels, name=name)


def _headerless_one_hot(table: Table) -> Named | None:
    everything = range(len(table.names))
    if len(everything) < 2 or not all(map(table.holds_numbers, everything)):
        return None
    if not (found := table.one_hot(everything)) or len(found.columns) < len(everything):
        return None
    matrix = np.stack([table.numbers(index) for index in everything], axis=1)
    return Named(table.path.name, matrix, np.arange(table.rows))


def id_columns(table: Table, flags: ImportFlags, other: Table | None = None) -> list[Named]:
    """Read the columns that could say which sample a row is."""
    return [text_column(table, index) for index in _id_positions(table, flags, other)]


def _id_positions(table: Table, flags: ImportFlags, other: Table | None = None) -> list[int]:
    if not table.has_header:
        is_id = len(table.names) > 1 and table.holds_text(0) and _is_unique(table, 0)
        return [0] if is_id and (len(table.names) == 2 or not table.holds_numbers(0)) else []
    flagged = [key(name) for name in (flags.id_column or "").split(",") if name]
    if named := [n for n, name in enumerate(table.names) if key(name) in flagged]:
        return named
    shared = {key(name) for name in other.names if name} if other else set()
    return [
        n
        for n, name in enumerate(table.names)
        if table.holds_text(n)
        and (
            spelled(name, ID)
            or usual_role(name) == "paths"
            or (key(name) in shared and _is_unique(table, n) and not _is_row_number(table, n))
            or (n == 0 and not table.holds_numbers(n) and _is_unique(table, n))
        )
    ]


def _is_unique(table: Table, index: int) -> bool:
    """Tell whether no two cells are alike, and they are not measurements."""
    cells = text_column(table, index)
    if table.holds_lists(index) or (
        table.holds_numbers(index) and "." in canonical(cells.values[0])
    ):
        return False
    return len(cells.mentioned()) == table.rows


def _is_row_number(table: Table, index: int) -> bool:
    """Tell pandas' index, which two files share even when their rows are in different orders."""
    return table.text(index, allow_blank=True) == list(map(str, range(table.rows)))


def join(score_ids: list[Named], label_ids: list[Named], labels: Path) -> Join:
    """Match ids as they are or, failing that, without their folder and extension."""
    joins = [Join(ours, _rows(ours, theirs)) for ours in score_ids for theirs in label_ids]
    whole = [found for found in joins if (found.rows >= 0).all()]
    if not whole:
        best = max(joins, key=lambda found: int((found.rows >= 0).sum()))
        missing = best.rows < 0
        best.ids.refuse(
            missing,
            f"'{best.ids.values[missing.argmax()]}' is not in {labels} exactly once"
            f" ({missing.sum():,} of {len(missing):,} are not); --id-column says what to join by",
        )
    first, *others = whole
    for other in others:
        if not np.array_equal(first.rows, other.rows):
            names = dict.fromkeys(ids.name for ids in (*score_ids, *label_ids))
            raise InputError(
                f"the files can be joined in two ways, by {listing(names)}; pass --id-column NAME"
            )
    return first


def _rows(ours: Named, theirs: Named) -> Ints:
    def stem(text: str) -> str:
        return canonical(splitext(basename(text.replace("\\", "/")))[0])

    our_ids, their_ids = (list(map(str, ids.values.tolist())) for ids in (ours, theirs))
    attempts = []
    for spell in (str.strip, stem):
        places: dict[str, int] = {}
        for row, text in enumerate(map(spell, their_ids)):
            places[text] = -1 if text in places else row
        wanted = list(map(spell, our_ids))
        if spell is stem and len(set(wanted)) < len(set(our_ids)):
            break
        attempts.append(np.array([places.get(text, -1) for text in wanted]))
        if (attempts[-1] >= 0).all():
            break
    return max(attempts, key=lambda rows: int((rows >= 0).sum()))
