"""Which column of a table is the label: proposed by names, and checked against the cells."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ...errors import InputError, listing
from ...labels import LABEL_COLUMNS, canonical, words
from ...table_files import NUMBER
from ...tables import Table, key
from ...types import Array
from .label_cells import cell_texts

SUBJECTS = (
    "class_label", "label_name", "label_id", "class_index", "class_idx", "category_id", "classes",
    "diagnosis", "dx", "species", "breed", "disease", "finding", "finding_labels", "tags",
)  # fmt: skip
WEAK = ("fine_label", "class", "class_name", "class_id", "category")
LABEL_TIERS = ([name for name in LABEL_COLUMNS if name not in (*WEAK, "y")], WEAK, SUBJECTS)
"""Names of the label column. One of an earlier tier wins, and those of one tier must agree."""
LABEL_NAMES = (*LABEL_COLUMNS, *SUBJECTS)
CONTEXT_WORDS = {
    "id", "index", "unnamed", "patient", "subject", "site", "camera", "source", "location", "group",
    "fold", "valid", "date", "time", "timestamp", "width", "height", "size", "x", "y", "caption",
    "text", "url", "license", "author", "path", "mask",
}  # fmt: skip
"""In the names of columns that describe an image, and are taken for its label only on request."""


@dataclass(frozen=True)
class LabelColumns:
    """One column of labels, or several that are one-hot."""

    columns: list[int]
    name: str
    is_guess: bool = False
    """Whether only its cells, and no name or flag, say that it is the label."""


def choose_label(table: Table, free: Sequence[int], given: str | None) -> LabelColumns:
    """Choose among the `free` columns, or raise an error that says how to."""
    if given:
        wanted = [given] if key(given) in map(key, table.names) else given.split(",")
        return _as_label(table, [table.require("label", [], name.strip()) for name in wanted])
    for tier in LABEL_TIERS:
        if found := [n for name in tier if (n := table.find([name])) is not None and n in free]:
            return _agreed(table, found, free)
    try:
        one_hot = table.one_hot(n for n in free if table.names[n])
    except InputError as error:
        raise InputError(
            f"{error}. If one column is the label, give it as --label-column"
        ) from None
    if not (one_hot and all(one_hot.labels)):
        _check_no_spoilt_one_hot(table, free)
    if one_hot and _stands_alone(table, one_hot.columns, free):
        return _as_label(table, one_hot.columns, is_guess=True)
    if (y := table.find(["y"])) is not None and table.find(["x"]) is None and not one_hot:
        return _as_label(table, [y])
    if len(candidates := plausible_labels(table, free)) == 1 and not one_hot:
        return _as_label(table, candidates, is_guess=True)
    example = table.names[candidates[0]] if candidates else "NAME"
    if one_hot:
        example = ",".join(table.names[n] for n in one_hot.columns)
    raise InputError(
        f"{table.path} has no column that is clearly the label among: {listing(table.names)};"
        f" name it, as in --label-column '{example}'"
    )


def choose_unnamed_label(table: Table, free: Sequence[int], path: int) -> LabelColumns:
    """Choose in a table with no header: the column after the path, or else the one before it."""
    later = [n for n in free if n > path]
    with suppress(InputError):
        one_hot = table.one_hot(later)
        if one_hot and one_hot.columns == later and all(one_hot.labels):
            return _as_label(table, later)
    if not free:
        raise InputError(f"{table.path} lists images, but no labels")
    column = later[0] if later else free[-1]
    values = table.text(column, allow_blank=True)
    # As in 'a.png p07 cat', where a patient comes before the class.
    coded = all(re.search(r"\d", value) for value in set(values))
    rivals = [
        n
        for n in plausible_labels(table, free)
        if coded and n != column and _is_words(table, n) and not _same_classes(table, n, column)
    ]
    if later[1:] and table.one_hot(later) and all(_is_binary(table, n) for n in later):
        rivals += later[1:]
    if rivals or (free != later[:1] and not _is_class_like(table, column)):
        choices = " or ".join(f"--label-column {table.names[n]}" for n in [column, *rivals[:2]])
        raise InputError(f"{table.path} has no header to say which column is the label; {choices}")
    return _as_label(table, [column])


def _as_label(table: Table, columns: list[int], *, is_guess: bool = False) -> LabelColumns:
    names = listing((table.names[n] for n in columns), 4)
    return LabelColumns(columns, names if len(columns) == 1 else f"one-hot in {names}", is_guess)


def _agreed(table: Table, named: list[int], free: Sequence[int]) -> LabelColumns:
    """Take the first of the columns with a label's name, if the others say the same."""
    first, *others = named
    if key(table.names[first]) != "label" and _is_binary(table, first):
        # A class may be called 'target' or 'true', too.
        with suppress(InputError):
            one_hot = table.one_hot(free)
            if one_hot and len(one_hot.columns) > 2 and all(one_hot.labels):
                return _as_label(table, one_hot.columns)
    for other in others:
        if not _same_classes(table, first, other):
            one, another = table.names[first], table.names[other]
            raise InputError(
                f"{table.path} has labels in both '{one}' and '{another}', which differ; choose"
                f" --label-column '{one}' or --label-column '{another}'"
            )
    return _as_label(table, [first])


def _check_no_spoilt_one_hot(table: Table, free: Sequence[int]) -> None:
    """Refuse columns of 0 and 1 with a stray cell, such as a total, which would lose a class."""
    strays = {}
    for column in (n for n in free if table.names[n] and table.holds_text(n)):
        cells = table.text(column, allow_blank=True)
        marks = {cell for cell in set(cells) if canonical(cell) in ("0", "1")}
        rows = [row for row, cell in enumerate(cells) if cell not in marks]
        if 5 * len(rows) < len(cells):
            strays[column] = [(row, cells[row]) for row in rows if cells[row]]
    for column, found in strays.items():
        if found and len(strays) > 1:
            row, cell = found[0]
            raise table.error(
                column, row, f"is '{cell[:40]}', not 0 or 1; mend it, or give --label-column"
            )


def _stands_alone(table: Table, one_hot: list[int], free: Sequence[int]) -> bool:
    """Say whether one-hot columns are the label. Two may be a mere pair: male and female."""
    return len(one_hot) > 2 or {*plausible_labels(table, free)} <= {*one_hot}


def plausible_labels(table: Table, free: Sequence[int]) -> list[int]:
    return [
        n
        for n in free
        if table.names[n]
        and CONTEXT_WORDS.isdisjoint(words(table.names[n]))
        and _is_class_like(table, n)
    ]


def _distinct(table: Table, column: int) -> list[str]:
    if not table.holds_text(column):
        return []
    values: list[str] = table.strings(column).unique().to_pylist()
    return [value for value in values if value]


def _is_class_like(table: Table, column: int) -> bool:
    """Say whether a column's values repeat, as classes do, and are no measurements."""
    values = _distinct(table, column)
    if not 0 < len(values) <= max(table.rows // 2, 3):
        return False
    return not any(NUMBER.fullmatch(v) and not canonical(v).lstrip("-").isdigit() for v in values)


def _is_words(table: Table, column: int) -> bool:
    values = _distinct(table, column)
    return len(values) > 1 and not any(re.search(r"\d", value) for value in values)


def _is_binary(table: Table, column: int) -> bool:
    return {*map(canonical, _distinct(table, column))} <= {"0", "1"}


def _same_classes(table: Table, one: int, other: int) -> bool:
    return correspond(cell_texts(table, one), cell_texts(table, other))


def correspond(one: Sequence[str], other: Sequence[str]) -> bool:
    """Say whether two labellings differ in their names alone."""
    return len(set(zip(one, other, strict=True))) == len(set(one)) == len(set(other))


def other_columns(table: Table, columns: Sequence[int]) -> dict[str, Array]:
    """Read those of some columns that have a name, and hold a number or a text."""
    found = {}
    for column in columns:
        if table.names[column] and table.holds_text(column):
            with suppress(InputError):
                cells = table.strings(column).to_numpy()
                found[table.names[column]] = cells.astype(np.dtypes.StringDType())
    return found
