"""Imported labels, whether numbers or names, as class numbers."""

import numpy as np

from ..analysis.outputs import UNKNOWN
from ..errors import InputError, listing
from ..labels import canonical, check_spellings, is_index
from ..limits import MAX_CLASSES, check_size
from ..text import natural_order
from ..types import Array, Ints
from .checks import Named, Splits


def number_labels(
    splits: Splits, names: list[str] | None, width: int | None
) -> tuple[list[str], dict[str, dict[str, Ints]]]:
    """The classes, and each split's labels (and predictions, without scores) as numbers."""
    kinds = ("labels",) if width else ("labels", "predictions")
    columns = {
        (name, kind): split[kind]
        for name, split in splits.items()
        for kind in kinds
        if kind in split and (name, kind) != (UNKNOWN, "labels")
    }
    spelled = {key: _distinct(column) for key, column in columns.items()}
    seen = {value for values, _ in spelled.values() for value in values}
    numeric = all(is_index(value.removeprefix("-")) for value in seen)
    if (
        width is None
        and not names
        and len({all(map(is_index, v)) for v, _ in spelled.values()}) > 1
    ):
        raise InputError(
            "labels and predictions must both be numbers or both be names; or list the names with"
            " --classes"
        )
    guessed = not names and not numeric
    if guessed:
        check_spellings(seen, "spell them alike, or list the classes with --classes")
        names = natural_order(seen) if width is None else sorted(seen)
        if width not in (None, len(names)):
            raise InputError(
                f"the labels have {len(names)} names ({listing(names, 4)}) for {width} score"
                " columns; list the classes in column order with --classes"
            )
    elif not names:
        count = width or max(*map(int, seen), 1) + 1
        check_size("the labels' range", count, "classes", MAX_CLASSES)
        names = [str(number) for number in range(count)]
    check_size("the labels", len(names), "classes", MAX_CLASSES)

    by_name = {canonical(name): number for number, name in enumerate(names)}
    by_number = {str(number): number for number in range(len(names))}
    numbered: dict[str, dict[str, Ints]] = {}
    for (split, kind), (values, index) in spelled.items():
        column = columns[split, kind]
        if not all(is_index(value.removeprefix("-")) for value in values):
            table = {name.casefold(): n for name, n in by_name.items()} | by_name
            if len(by_name) < len(names):
                raise InputError("two classes share a name, so the labels must be numbers")
        else:
            # An array of integers holds positions; text that spells the classes' names means them.
            named = column.values.dtype.kind in "US" or not seen <= by_number.keys()
            table = by_name if named and seen <= by_name.keys() else by_number
        numbers = np.array([table.get(value, table.get(value.casefold(), -1)) for value in values])[
            index
        ]
        known = f"0 to {len(names) - 1}" if table is by_number else listing(names, 6)
        column.refuse(
            numbers < 0, f"the label '{values[index[numbers.argmin()]]}' is not a class ({known})"
        )
        numbered.setdefault(split, {})[kind] = numbers
    if guessed and width:
        _confirm_order(splits, numbered, names)
    return names, numbered


def _distinct(column: Named) -> tuple[list[str], Ints]:
    values: Array = column.values
    if values.dtype.kind == "f":
        column.refuse(~np.isfinite(values) | (values != np.round(values)), "is not a class number")
    distinct, index = np.unique(values, return_inverse=True)
    if values.dtype.kind in "bf":
        distinct = distinct.clip(-1e15, 1e15).astype(np.int64)
    return [canonical(str(value)) for value in distinct], index


def _confirm_order(splits: Splits, numbered: dict[str, dict[str, Ints]], names: list[str]) -> None:
    """Sorted names are the usual column order; refuse if another order fits the scores better."""
    from scipy.optimize import linear_sum_assignment

    agreement = np.zeros((len(names), len(names)), np.int32)
    for name, split in splits.items():
        if name in numbered and (scores := split.get("logits") or split.get("probs")):
            np.add.at(agreement, (numbered[name]["labels"], scores.values.argmax(axis=1)), 1)
    if agreement[linear_sum_assignment(agreement, maximize=True)].sum() > 1.05 * agreement.trace():
        raise InputError(
            "the labels are names, and the scores are not in their sorted order; list the classes"
            " in column order with --classes"
        )
