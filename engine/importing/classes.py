"""Imported labels and predictions, whether numbers or names, as class numbers."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..analysis.outputs import UNKNOWN
from ..errors import InputError, listing
from ..labels import canonical, check_spellings, is_index
from ..limits import MAX_CLASSES, check_size
from ..text import natural_order
from ..types import Ints
from .proposal import ArrayRole, Named, Proposal

MISSING = {"nan", "na", "n/a", "#n/a", "<na>", "null", "-", "?"}
"""How programs spell a missing value."""
LIST_THEM = "list the classes in column order with --classes"


@dataclass(frozen=True)
class Numbering:
    classes: list[str]
    labels: dict[str, Ints]
    predictions: dict[str, Ints]
    remedy: str | None
    """How the user can say which score goes with which label; None if that is already said."""
    is_sorted: bool
    """Whether the score columns were only assumed to be in the order of the labels' names."""


def columns(proposal: Proposal, role: ArrayRole) -> dict[str, Named]:
    """Gather each split's labels or predictions. Those of unknown samples are no classes."""
    return {
        name: split[role]
        for name, split in proposal.splits.items()
        if role in split and (name, role) != (UNKNOWN, "labels")
    }


def mentioned(proposal: Proposal, role: ArrayRole) -> set[str]:
    return {name for column in columns(proposal, role).values() for name in column.mentioned()}


def number_classes(proposal: Proposal, width: int | None) -> Numbering:
    """Name the classes and number the labels. `width` is that of the scores, if there are any."""
    for role in ("labels", "predictions"):
        for column in columns(proposal, role).values():
            _check_cells(column)
    labels, predictions = mentioned(proposal, "labels"), mentioned(proposal, "predictions")
    given = proposal.shared.get("classes")
    names: list[str] | None = given.values.tolist() if given else None
    is_stated, is_sorted = names is not None, False
    if names is None and width is None:
        names = _classes_without_scores(proposal, labels, predictions)
        is_stated = not _are_numbers(labels)
    elif names is None and (names := _header_classes(proposal, labels)):
        is_stated = labels <= set(names) or not _are_numbers(labels)
    elif width and names is None:
        names = _classes_of_scores(proposal, labels, predictions, width)
        is_sorted = not _are_numbers(labels) and not predictions
    assert names is not None
    check_size("the labels", len(names), "classes", MAX_CLASSES)

    if _are_numbers(names) and not _are_numbers(predictions) and width:
        # Nothing says which numbers these names have, and the scores give the same answers.
        for split in proposal.splits.values():
            if "predictions" in split:
                proposal.unused.append(split.pop("predictions").name)
    # Arrays of integers from 0 hold positions, which no list of classes would change.
    are_positions = "0" in labels and (not predictions or "0" in predictions)
    if are_positions and not any(column.is_text for column in proposal.arrays("labels")):
        is_stated = is_stated or not _header_classes(proposal, labels)
    numbers = {int(name) for name in labels | predictions if is_index(name)}
    from_one = "0" not in labels and max(numbers, default=0) == len(names)
    return Numbering(
        names,
        _numbered(columns(proposal, "labels"), labels, names, from_one=from_one),
        _numbered(columns(proposal, "predictions"), predictions, names, from_one=from_one),
        None if is_stated and (not from_one or labels <= set(names)) else LIST_THEM,
        is_sorted,
    )


def _header_classes(proposal: Proposal, labels: set[str]) -> list[str] | None:
    """Take the classes from the names of score columns, unless those only count the columns."""
    scores = next((a for a in proposal.arrays("logits", "probs") if a.is_matrix), None)
    if not (scores and scores.classes):
        return None
    header = scores.classes
    if not _are_numbers(header):
        return header
    counts_from_zero = header == [str(number) for number in range(len(header))]
    return header if labels <= set(header) and not counts_from_zero else None


def _are_numbers(names: Iterable[str]) -> bool:
    return all(is_index(name.removeprefix("-")) for name in names)


def _check_cells(column: Named) -> None:
    values = column.values
    if column.is_text:
        column.refuse(values == "", "is empty")
    elif values.dtype.kind == "f":
        column.refuse(~np.isfinite(values) | (values != np.round(values)), "is not a class number")


def _check_names(proposal: Proposal, names: set[str]) -> None:
    """Refuse slips among names that nothing else confirms as classes."""
    check_spellings(names, "spell them alike, or list the classes with --classes")
    for name in sorted(names):
        parts = {part.strip() for part in re.split(r"[;|,]", name)}
        if len(parts) > 1 and parts <= names:
            raise InputError(f"'{name}' is several labels; ltui needs one class per sample")
    for missing in sorted(
        name for name in names if name.casefold() in MISSING and "+" not in names
    ):
        for column in proposal.arrays("labels", "predictions"):
            column.refuse(
                column.values.astype(np.dtypes.StringDType()) == missing,
                f"'{missing}' looks like a missing value; drop the row or, if it is a class, list"
                " the classes with --classes",
            )


def _classes_without_scores(
    proposal: Proposal, labels: set[str], predictions: set[str]
) -> list[str]:
    seen = labels | predictions
    _check_names(proposal, seen)
    if _are_numbers(labels) != _are_numbers(predictions):
        raise InputError(
            "labels and predictions must both be numbers or both be names; or list the names with"
            " --classes"
        )
    if not _are_numbers(seen):
        if labels.isdisjoint(predictions) and len(seen) > 2:
            raise InputError(
                f"the labels ({listing(sorted(labels), 3)}) and the predictions"
                f" ({listing(sorted(predictions), 3)}) have no class in common; spell them alike"
            )
        return natural_order(seen)
    if seen == {"-1", "1"}:
        return ["-1", "1"]
    count = max(*map(int, seen), 1) + 1
    if (counts := proposal.shared.get("train_counts")) and counts.values.size >= count:
        count = counts.values.size
    elif all(map(is_index, seen)) and len(seen) > 1 and ("0" not in seen or count > MAX_CLASSES):
        return natural_order(seen)
    check_size("the labels' range", count, "classes", MAX_CLASSES)
    return [str(number) for number in range(count)]


def _classes_of_scores(
    proposal: Proposal, labels: set[str], predictions: set[str], width: int
) -> list[str]:
    """Name columns that have no names: from the predictions, or else in the labels' order."""
    if not _are_numbers(predictions) and (names := _named_by_predictions(proposal, width)):
        return names
    if _are_numbers(labels):
        if width == 2 and labels == {"-1", "1"}:
            return ["-1", "1"]
        first = 1 if "0" not in labels and str(width) in labels | predictions else 0
        return [str(first + number) for number in range(width)]
    seen = labels if _are_numbers(predictions) else labels | predictions
    _check_names(proposal, seen)
    names = next(proposal.arrays("labels")).classes or sorted(seen)
    if len(names) != width:
        raise InputError(
            f"the labels have {len(names)} names ({listing(names, 4)}) for {width} score columns;"
            f" {LIST_THEM}"
        )
    return names


def _named_by_predictions(proposal: Proposal, width: int) -> list[str] | None:
    pairs: set[tuple[int, str]] = set()
    for split in proposal.splits.values():
        scores = split.get("logits") or split.get("probs")
        if scores and scores.is_matrix and "predictions" in split:
            names, index = split["predictions"].distinct()
            distinct = np.unique(scores.values.argmax(axis=1) * len(names) + index).tolist()
            pairs.update((pair // len(names), names[pair % len(names)]) for pair in distinct)
    by_column = dict(sorted(pairs))
    is_one_to_one = len(pairs) == len(by_column) == len(set(by_column.values())) == width
    return list(by_column.values()) if is_one_to_one else None


def _numbered(
    by_split: dict[str, Named], seen: set[str], names: list[str], *, from_one: bool
) -> dict[str, Ints]:
    by_name = {canonical(name): number for number, name in enumerate(names)}
    positions = {str(number): number for number in range(len(names))}
    numbered = {}
    for split, column in by_split.items():
        values, index = column.distinct()
        known = listing(names, 6)
        if not _are_numbers(seen):
            if len(by_name) < len(names):
                raise InputError("two classes share a name, so the labels must be numbers")
            # A stray word among numbers is the fault, and not the numbers.
            table = positions | {name.casefold(): n for name, n in by_name.items()} | by_name
            if not any(map(is_index, names)) and not seen.isdisjoint(by_name):
                table = {name: n for name, n in table.items() if name not in positions}
        # An array of integers holds positions; text that spells the classes' names means them.
        elif seen <= by_name.keys() and (column.is_text or not seen <= positions.keys()):
            table = by_name
        elif from_one and "0" not in seen:
            table = {str(number + 1): number for number in range(len(names))}
        else:
            table, known = positions, f"0 to {len(names) - 1}; --classes lists others"
        if from_one and "0" not in seen and table.get("1") == 0:
            column.remarks.append("counted from 1")
        numbers = np.array([table.get(v, table.get(v.casefold(), -1)) for v in values])[index]
        column.refuse(
            numbers < 0, f"'{values[index[numbers.argmin()]][:60]}' is not a class ({known})"
        )
        numbered[split] = numbers
    return numbered
