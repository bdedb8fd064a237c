"""Proposes what each column of a table is."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..analysis.texts import encode_texts
from ..errors import InputError, listing
from ..labels import SPLIT_COLUMNS
from ..tables import Table, key, read_table
from . import rivals, score_columns
from .array_names import split_name
from .proposal import SCORE_ROLES, ArrayRole, ByRole, ImportFlags, Named, Proposal, matching
from .roles import BOOKKEEPING, ID, TRUTH, flagged_names, role_of, spelled, usual_role

MAX_SPLITS = 1000

KEPT_COLUMNS = 20
"""Of those that have no role. More are likely another model's scores."""


def read(path: Path, flags: ImportFlags) -> Table:
    """Read a table whose header is the first row with a name that has a role."""
    flagged = {key(name) for name in (*flagged_names(flags).values(), flags.id_column) if name}
    return read_table(
        path, lambda name: key(name) in flagged or spelled(name, ID) or bool(usual_role(name))
    )


def without(table: Table, ignored: set[str]) -> Table:
    kept = [n for n, name in enumerate(table.names) if name not in ignored]
    if not kept:
        raise InputError(f"{table.path} has no columns besides {listing(table.names)}")
    return replace(
        table, names=[table.names[n] for n in kept], columns=[table.columns[n] for n in kept]
    )


def without_first(table: Table) -> Table:
    return replace(table, names=table.names[1:], columns=table.columns[1:])


def class_column(table: Table, index: int) -> Named:
    """Read labels or predictions: as text or, if the cells are lists, as a matrix."""
    return number_column(table, index) if table.holds_lists(index) else text_column(table, index)


def text_column(table: Table, index: int) -> Named:
    values = np.array(table.text(index, allow_blank=True), np.dtypes.StringDType())
    return Named(table.names[index], values, np.arange(table.rows))


def number_column(table: Table, index: int) -> Named:
    return Named(table.names[index], table.numbers(index), np.arange(table.rows))


def split_column(table: Table) -> Named | None:
    index = table.find(SPLIT_COLUMNS) if table.has_header else None
    return None if index is None else text_column(table, index)


def label_columns(table: Table, flags: ImportFlags) -> tuple[list[Named], list[int]]:
    """Read whatever could be the labels, by name or else one-hot; and say from which columns."""
    table.find([], flags.label_column)
    named = [n for n, name in enumerate(table.names) if role_of(name, flags) == "labels"]
    # Among one-hot columns X, Y and Z, Y is a class.
    may_be_class = not flags.label_column and all(key(table.names[n]) == "y" for n in named)
    if may_be_class and (one_hot := _one_hot(table, flags, beside=named)):
        return one_hot
    return [class_column(table, index) for index in named], named


def _one_hot(
    table: Table, flags: ImportFlags, beside: list[int]
) -> tuple[list[Named], list[int]] | None:
    unnamed = [
        n
        for n, name in enumerate(table.names)
        if not role_of(name, flags) and not spelled(name, BOOKKEEPING)
    ]
    try:
        found = table.one_hot(sorted(unnamed + beside))
    except InputError:
        if beside:
            return None
        raise
    if not found or (beside and ("" in found.labels or beside[0] not in found.columns)):
        return None
    names = [table.names[index] for index in found.columns]
    word, gap, _ = names[0].partition("_")
    has_prefix = usual_role(word) == "labels" and all(n.startswith(word + gap) for n in names)
    classes = {name: name.removeprefix(word + gap) if has_prefix else name for name in names}
    values = np.array([classes.get(name, "") for name in found.labels], np.dtypes.StringDType())
    array = Named(listing(names, 4), values, np.arange(table.rows), list(classes.values()))
    array.remarks.append("one-hot")
    return [array], found.columns


def propose(table: Table, flags: ImportFlags, joined: ByRole, splits: Named | None) -> Proposal:
    """Give the columns their roles. `joined` and `splits` are what a second file has given."""
    if table.has_header:
        candidates, unused = _by_header(table, flags, joined)
    elif joined:
        candidates, unused = _by_position(table, joined), []
    else:
        raise InputError(
            f"{table.path} has no header that names a label column; add one, or pass --labels FILE"
        )
    _check_one_epoch(table)
    offered = [array.name for arrays in candidates.values() for array in arrays]
    chosen = rivals.choose(candidates, flags)
    if not chosen.keys() & {*SCORE_ROLES, "predictions", "confidences"}:
        raise InputError(
            f"{table.path} has no scores or predictions among: {listing(table.names)}; name them"
            " with --score-columns or --prediction-column"
        )
    if not (joined or flags.label_column):
        _check_label_is_no_answer(table, chosen, unused)
    taken = {array.name for array in chosen.values()}
    passed_over = [name for name in offered if name not in taken]
    left = [n for n in unused if not spelled(table.names[n], BOOKKEEPING)]
    columns = {
        table.names[n]: encode_texts(table.text(n, allow_blank=True))
        for n in left[:KEPT_COLUMNS]
        if not table.holds_lists(n)
    }
    return Proposal(
        by_split(chosen, split_column(table) or splits),
        unused=passed_over + [table.names[n] for n in left],
        columns=columns,
    )


def _by_header(
    table: Table, flags: ImportFlags, joined: ByRole
) -> tuple[rivals.Contenders, list[int]]:
    """Gather the candidates for each role, and the positions of the columns that have none."""
    candidates: rivals.Contenders = defaultdict(list, {r: [array] for r, array in joined.items()})
    for name in flagged_names(flags).values():
        table.find([], name)
    taken = {n for n in [table.find(SPLIT_COLUMNS)] if n is not None}
    if not joined:
        candidates["labels"], indices = label_columns(table, flags)
        taken.update(indices)
    if not candidates["labels"]:
        raise InputError(
            f"{table.path} has no label column among: {listing(table.names)}; pass --label-column"
            " NAME, or --labels FILE"
        )
    labels = [array.mentioned() - {""} for array in candidates["labels"] if not array.is_matrix]
    known = set().union(*labels)
    roles = {
        n: role
        for n, name in enumerate(table.names)
        if n not in taken and name not in known and (role := role_of(name, flags))
    }

    if flags.score_columns:
        found = [score_columns.requested(table, matching(flags.score_columns, table.names), labels)]
    elif flags.confidence_column:
        found = []
    else:
        free = [
            n
            for n, name in enumerate(table.names)
            if n not in taken
            and n not in roles
            and (name in known or not spelled(name, BOOKKEEPING))
        ]
        # Beside --prediction-column pred_1, pred_2 and pred_3 are other answers.
        answer = re.fullmatch(r"(\D+?)_?\d+", (flags.prediction_column or "").lower())
        found = [
            columns
            for columns in score_columns.recognised(table, free, labels)
            if not (answer and columns.word == answer[1])
        ]
    for columns in found:
        candidates[columns.role].append(columns.read(table))
        taken.update(columns.classes)

    has_answers = found or {*SCORE_ROLES, "predictions"} & set(roles.values())
    for index, role in roles.items():
        # Beside --labels, a submission's own 'label' is the model's answer.
        if role == "labels" and not has_answers and not spelled(table.names[index], TRUTH):
            role = "predictions"
        if index not in taken and (array := _column(table, index, role, known)):
            candidates[role].append(array)
            taken.add(index)
    return candidates, [index for index in range(len(table.names)) if index not in taken]


def _column(table: Table, index: int, role: ArrayRole, labels: set[str]) -> Named | None:
    """Read a column for its role, unless it cannot have that role."""
    if role == "labels":
        return None
    if role == "paths":
        return text_column(table, index) if table.holds_text(index) else None
    if role == "predictions":
        column = class_column(table, index)
        if column.is_text and table.holds_numbers(index):
            strangers = column.mentioned() - labels
            if any("." in name or "," in name for name in strangers):
                return number_column(table, index)
        return column
    if role == "features" and not table.holds_lists(index):
        return None
    if role == "scores" and not (table.holds_lists(index) or table.holds_numbers(index)):
        return None
    return number_column(table, index)


def _by_position(table: Table, joined: ByRole) -> rivals.Contenders:
    """Read a table without a header: one column of answers, or nothing but scores."""
    candidates: rivals.Contenders = defaultdict(list, {r: [array] for r, array in joined.items()})
    if len(table.names) > 1:
        columns = score_columns.ColumnSet("scores", "", dict.fromkeys(range(len(table.names)), ""))
        candidates["scores"].append(
            Named(table.path.name, columns.matrix(table), np.arange(table.rows))
        )
    elif answers := _column(table, 0, "predictions", joined["labels"].mentioned()):
        candidates["predictions"].append(replace(answers, name=table.path.name))
    return candidates


def _check_one_epoch(table: Table) -> None:
    index = table.find(["epoch"])
    if index is not None and len(epochs := text_column(table, index).mentioned()) > 1:
        raise InputError(
            f"{table.path} has the answers of {len(epochs):,} epochs; keep those of one, or pool"
            f" them with --ignore {table.names[index]}"
        )


def _check_label_is_no_answer(table: Table, chosen: ByRole, unused: list[int]) -> None:
    """Refuse a perfect result if another column holds classes too, and so may be the truth."""
    labels = chosen["labels"]
    predictions = [chosen["predictions"]] if "predictions" in chosen else []
    scores = next((chosen[role] for role in SCORE_ROLES if role in chosen), None)
    if (
        not unused
        or spelled(labels.name, TRUTH)
        or not rivals.is_answer(labels, predictions, scores)
    ):
        return
    for index in unused:
        if table.holds_text(index) and not spelled(table.names[index], BOOKKEEPING):
            other = text_column(table, index)
            if (
                len(other.mentioned() & labels.mentioned()) > 1
                and (other.values != labels.values).any()
            ):
                raise InputError(
                    f"'{labels.name}' is the model's answer on every row, so '{other.name}' may be"
                    f" the labels; pass --label-column {other.quoted} or --label-column"
                    f" {labels.quoted}"
                )


def by_split(arrays: ByRole, column: Named | None) -> dict[str, ByRole]:
    """Divide the rows among the splits that a column names."""
    if column is None:
        return {"test": arrays}
    texts, index = column.distinct()
    names = [split_name(text) if text else None for text in texts]
    advice = f"if it does not name splits, pass --ignore {column.quoted}"
    column.refuse(np.array([name is None for name in names])[index], f"is no split; {advice}")
    if len(set(names)) > MAX_SPLITS:
        raise InputError(f"'{column.name}' has over {MAX_SPLITS:,} values; {advice}")
    splits = {}
    for name in filter(None, dict.fromkeys(names)):
        rows = np.flatnonzero(np.array([other == name for other in names])[index])
        splits[name] = {role: array.subset(rows) for role, array in arrays.items()}
    return splits
