"""From a file of outputs, and perhaps one of labels, to `Imported`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from .. import array_files
from ..analysis.tiers import DEFAULT_GROUP_LIMITS
from ..errors import InputError, listing, unknown
from ..tables import TABLE_SUFFIXES, Table, key
from ..types import Array
from . import array_names, checks, label_table, table
from .arrays import Imported, from_proposal
from .proposal import SCORE_ROLES, ByRole, ImportFlags, Named, Proposal, matching

ARRAY_READERS: dict[str, Callable[[Path], dict[str, Array]]] = {
    ".npz": array_files.read_npz,
    ".safetensors": array_files.read_safetensors,
    ".pt": array_files.read_torch,
    ".pth": array_files.read_torch,
}
Content = Table | dict[str, Array] | Array


def from_file(
    path: Path, flags: ImportFlags, groups: tuple[int, int] = DEFAULT_GROUP_LIMITS
) -> Imported:
    """Read and check a file of a model's outputs."""
    content = _read(path, flags)
    if flags.labels:
        proposal = _with_labels(content, _read(flags.labels, flags), path, flags.labels, flags)
    elif isinstance(content, Table):
        ignored = _ignored(flags, content)
        proposal = table.propose(table.without(content, ignored), flags, {}, None)
    elif isinstance(content, dict):
        proposal = array_names.propose(content, flags)
    else:
        raise InputError(f"{path} is one array, with no labels; give them with --labels FILE")
    del content
    return from_proposal(proposal, flags, groups)


def _read(path: Path, flags: ImportFlags) -> Content:
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    try:
        if suffix in TABLE_SUFFIXES:
            return table.read(path, flags)
        if suffix == ".npy":
            return array_files.read_npy(path)
        if suffix not in ARRAY_READERS:
            raise unknown("kind of file", suffix, [".npy", *ARRAY_READERS, *TABLE_SUFFIXES])
        arrays = ARRAY_READERS[suffix](path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    return arrays[array_files.UNNAMED] if list(arrays) == [array_files.UNNAMED] else arrays


def _ignored(flags: ImportFlags, *contents: Content) -> set[str]:
    names = [name for content in contents for name in _names(content)]
    return {names[n] for n in matching(flags.ignore, names)} if flags.ignore else set()


def _names(content: Content) -> list[str]:
    if isinstance(content, Table):
        return content.names
    return list(content) if isinstance(content, dict) else []


def _without(content: Content, ignored: set[str]) -> Content:
    if isinstance(content, Table):
        return table.without(content, ignored)
    if isinstance(content, dict):
        return {name: values for name, values in content.items() if name not in ignored}
    return content


def _with_labels(
    scores: Content, labels: Content, path: Path, labels_path: Path, flags: ImportFlags
) -> Proposal:
    ignored = _ignored(flags, scores, labels)
    scores, labels = _without(scores, ignored), _without(labels, ignored)
    flags = replace(flags, ignore=None)
    names = [*_names(scores), *_names(labels)]
    for name in flags.id_column.split(",") if flags.id_column else ():
        if key(name) not in map(key, names):
            raise unknown("column", name, names)
    # --label-column is about the second file.
    score_flags = replace(flags, label_column=None)

    if isinstance(scores, Table):
        theirs = labels if isinstance(labels, Table) else None
        ids = label_table.id_columns(scores, flags, theirs)
        joined, splits = _labels_for(ids, scores, labels, labels_path, flags)
        if not scores.has_header:
            scores = table.without_first(scores) if ids else scores
        elif "paths" in joined:
            scores = table.without(scores, {joined["paths"].name})
        return table.propose(scores, score_flags, joined, splits)

    if isinstance(scores, dict) and isinstance(labels, dict):
        return array_names.propose(scores | labels, flags)
    if isinstance(scores, dict):
        proposal = array_names.propose(scores, score_flags)
    else:
        proposal = array_names.propose({_array_name(path, scores): scores}, score_flags)
        for array in proposal.arrays(*SCORE_ROLES, "predictions"):
            array.name = path.name
    if len(proposal.splits) != 1:
        raise InputError(
            f"--labels gives the labels of one split, but {path} has"
            f" {listing(proposal.splits) or 'no scores'}"
        )
    [(name, split)] = proposal.splits.items()
    ids = [split["paths"]] if "paths" in split else []
    joined, splits = _labels_for(ids, None, labels, labels_path, flags)
    checks.as_column(joined["labels"])
    checks.check_lengths([*split.values(), joined["labels"]])
    if "labels" in split:
        proposal.unused.append(split["labels"].name)
    merged = split | joined
    proposal.splits = table.by_split(merged, splits) if splits else {name: merged}
    return proposal


def _array_name(path: Path, values: Array) -> str:
    """Name a lone array. Its file's name may say that it holds logits or probabilities."""
    for word, name in (("logit", "logits"), ("prob", "probs")):
        if word in path.stem.lower():
            return name
    return "predictions" if values.ndim == 1 else "scores"


def _labels_for(
    ids: list[Named], scores: Table | None, labels: Content, path: Path, flags: ImportFlags
) -> tuple[ByRole, Named | None]:
    """Put the labels, and any split column, in the scores' order: by id if both files have one."""
    if isinstance(labels, dict):
        found = list(array_names.propose(labels, flags).arrays("labels"))
        if len(found) != 1:
            raise InputError(f"{path} must have one array of labels; it has {listing(labels)}")
        column, splits, label_ids = found[0], None, []
    elif isinstance(labels, Table):
        column, splits = label_table.read_labels(labels, flags), table.split_column(labels)
        label_ids = label_table.id_columns(labels, flags, scores)
    elif flags.label_column:
        raise InputError(f"{path} is one array, so --label-column has nothing to name")
    else:
        column, splits, label_ids = Named(path.name, np.atleast_1d(labels)), None, []

    if not (ids and label_ids):
        if flags.id_column:
            raise InputError(f"--id-column needs ids in both files: '{flags.id_column}' is in one")
        column.remarks.append("matched by row")
        return {"labels": column}, splits
    join = label_table.join(ids, label_ids, path)
    joined = column.subset(join.rows)
    joined.remarks.append("joined by id")
    if spare := len(column.values) - len(np.unique(join.rows)):
        joined.remarks.append(f"without {spare:,} that have no scores")
    return {"labels": joined, "paths": join.ids}, splits.subset(join.rows) if splits else None
