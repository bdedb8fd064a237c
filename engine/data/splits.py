"""Which images train, which choose and which score. None is in two splits, and nor is its copy."""

from dataclasses import dataclass

import numpy as np

from ..analysis.outputs import UNKNOWN
from ..analysis.sampling import (
    can_spare_a_fifth,
    fifth_note,
    rank_in_class,
    stratified,
    validation_fifth,
)
from ..config.options import Config
from ..errors import InputError, listing
from ..types import Bools, Ints
from . import cuts
from .assignment import HELD_OUT, assign_fifth, assign_splits
from .folding import cross_validates, fold_pool, testable
from .groups import Kinship
from .sources.source import Source

Rows = dict[str, Ints]
"""By split, the rows of the source that it has."""


@dataclass(frozen=True)
class Splits:
    """`rows` index the source, and so does `labels`, which numbers `classes`."""

    classes: list[str]
    labels: Ints
    rows: Rows
    notes: list[str]
    pooled: bool = False
    """Whether the data came as one pool, with no split of the user's."""
    folds: Ints | None = None
    """Each row's fold, if the pool is cross-validated. Its images then both train and test.
    Under `--final`, the held-out rows are the only fold, and the others have -1."""

    def labels_of(self, split: str) -> Ints:
        return self.labels[self.rows[split]]

    def training_rows(self, fold: int | None) -> Ints:
        """The rows that a fold's heads are fitted on; for None, the shipped ones."""
        rows = self.rows.get("train", np.empty(0, np.int64))
        return rows if self.folds is None else rows[self.folds[rows] != fold]

    @property
    def fold_count(self) -> int:
        return 0 if self.folds is None else int(self.folds.max()) + 1

    @property
    def arrays(self) -> list[Ints]:
        """All that tells two splits of one source apart."""
        return [part for part in (*self.rows.values(), self.labels, self.folds) if part is not None]

    @property
    def all_rows(self) -> Ints:
        return np.unique(np.concatenate(list(self.rows.values())))

    @property
    def train_counts(self) -> Ints:
        return np.bincount(self.labels_of("train"), minlength=len(self.classes))


def limited(source: Source, limit: int | None) -> Ints:
    """The rows that `--limit` leaves."""
    if limit is None:
        return np.arange(len(source.labels))
    each = [np.flatnonzero(source.splits == split) for split in np.unique(source.splits)]
    return np.sort(np.concatenate([rows[stratified(source.labels[rows], limit)] for rows in each]))


def split_for_training(
    source: Source, usable: Ints, config: Config, kinship: Kinship, *, frozen: bool = False
) -> Splits:
    """Divide the usable images into train, validation, test and unknown."""
    rows, left_out = _given_splits(source, usable, config, kinship)
    notes = list(left_out)
    pooled, folds = len(rows) == 1, None
    if cross_validates(config, pooled=pooled, frozen=frozen):
        (pool,) = rows.values()
        rows = {"train": pool, "test": pool}
        folds = fold_pool(pool, source.labels, kinship.groups, config.folds)
        notes.append(
            f"One pool, cross-validated in {folds.max() + 1} folds {_grouped(kinship)}. Each image"
            " is scored by a model that never saw its fold, and the shipped one has seen them all"
        )
    elif pooled:
        (pool,) = rows.values()
        rows, note = _split_pool(pool, source.labels[pool], config, kinship)
        notes.append(note)
    elif "train" not in rows:
        raise InputError("the data has val and test, but no train split")

    # Labels follow the training names. Classes that training lacks can only be unknown.
    trained = np.unique(source.labels[rows["train"]])
    if config.known and config.known >= len(trained):
        raise InputError(f"known must be below the number of classes, {len(trained)}")
    kept = trained[: config.known]
    if len(kept) < 2:
        raise InputError(
            "training needs at least two classes, and found:"
            f" {listing(source.classes[c] for c in kept)}"
        )
    number = np.full(len(source.classes), -1)
    number[kept] = np.arange(len(kept))
    labels = number[source.labels]
    classes = [source.classes[c] for c in kept]
    if strangers := [source.classes[c] for c in np.setdiff1d(source.labels[usable], trained)]:
        notes.append(f"Classes with no training image count as unknown: {listing(strangers, 5)}")
    held_out = rows.get("test", rows.get("val", usable[:0]))
    unknown = held_out[labels[held_out] < 0]
    rows = _filled({split: found[labels[found] >= 0] for split, found in rows.items()})
    if not pooled:
        rows = _with_validation(rows, labels, config, kinship, notes)
    rows["train"] = _cut(rows["train"], labels, classes, config)
    if folds is not None:
        rows["test"] = testable(rows["test"], rows["train"], labels, folds)
    held_out_of_pool = pooled and folds is None
    if len(_filled(rows)) < (3 if held_out_of_pool else max(len(rows), 2)):
        raise InputError(_too_few(kinship, left_out))
    return Splits(classes, labels, _filled(rows | {UNKNOWN: unknown}), notes, pooled, folds)


def split_for_scoring(
    source: Source, usable: Ints, config: Config, classes: list[str], labels: Ints, kinship: Kinship
) -> Splits:
    """Divide the usable images for a model that is already trained. One pool is all test."""
    rows, notes = _given_splits(source, usable, config, kinship)
    if len(rows) > 1:
        rows = _filled(_with_validation(rows, labels, config, kinship, notes))
        return Splits(classes, labels, rows, notes)
    if len(np.unique(source.splits[usable])) > 1 and "train" in rows:
        raise InputError(f"nothing is left to score. {'. '.join(notes)}")
    (pool,) = rows.values()
    return Splits(classes, labels, {"test": pool}, notes, pooled=True)


def ignores_groups(config: Config, kinship: Kinship) -> bool:
    """Whether the images are split by class alone, as in papers."""
    return bool(config.benchmark) and kinship.column is None


def _filled(rows: Rows) -> Rows:
    return {split: found for split, found in rows.items() if len(found)}


def _given_splits(
    source: Source, usable: Ints, config: Config, kinship: Kinship
) -> tuple[Rows, list[str]]:
    """The user's splits, less the exact copies that would leak from one into another."""
    rows = {split: usable[source.splits[usable] == split] for split in ("train", "val", "test")}
    notes: list[str] = []
    if config.benchmark:
        return _filled(rows), notes
    for split, original in (("test", "train"), ("val", "train"), ("val", "test")):
        copied, near = (
            np.isin(numbers[rows[split]], numbers[rows[original]])
            for numbers in (kinship.exact, kinship.copies.numbers)
        )
        if len(near) and near.all():
            copied = near
            notes.append(f"The given {split} split is a copy of {original}, and is left out")
        elif copied.any():
            named = listing(map(source.mention, rows[split][copied]), 3)
            notes.append(
                f"Left out {copied.sum():,} {split} images that are exact copies of {original}"
                f" images: {named}"
            )
        rows[split] = rows[split][~copied]
    return _filled(rows), notes


def _with_validation(
    rows: Rows, labels: Ints, config: Config, kinship: Kinship, notes: list[str]
) -> Rows:
    """Where train has only one other split beside it, make a fifth of that one validation."""
    if "train" not in rows or len(rows) != 2:
        return rows
    name = next(split for split in rows if split != "train")
    other = rows[name]
    # Early stopping chooses an epoch, which cannot be cross-fitted.
    spared = config.benchmark or bool(config.patience) or can_spare_a_fifth(labels[other])
    notes.append(fifth_note(name, spared=spared))
    if not spared:
        return {"train": rows["train"], "test": other}
    if ignores_groups(config, kinship):
        fifth = validation_fifth(labels[other])
    else:
        # A test set from one or two outside sites cannot spare a whole one.
        groups = kinship.groups[other]
        fifth = assign_fifth(groups if groups.count >= 5 else kinship.copies[other])
    return {"train": rows["train"], "val": other[fifth], "test": other[~fifth]}


def _split_pool(pool: Ints, labels: Ints, config: Config, kinship: Kinship) -> tuple[Rows, str]:
    """The splits of one pool, and a note that says how they were made."""
    if ignores_groups(config, kinship):
        parts, how = _split_by_class(labels), "by class"
    else:
        parts = assign_splits(kinship.groups[pool], labels)
        how = _grouped(kinship)
    return {split: pool[part] for split, part in parts.items()}, f"One pool, split 70/15/15 {how}"


def _grouped(kinship: Kinship) -> str:
    return f"by {kinship.column or 'image'}, with copies kept together"


def _split_by_class(labels: Ints) -> dict[str, Bools]:
    """Split each class. One of one image trains; of two, also tests; of more, is in every split."""
    rank = rank_in_class(labels)
    size = np.bincount(labels)[labels]
    share = np.maximum(np.round(HELD_OUT * size), 1)
    test = rank < np.where(size > 1, share, 0)
    held_out = test | (rank < np.where(size > 2, 2 * share, 0))
    return {"train": ~held_out, "val": held_out & ~test, "test": test}


def _too_few(kinship: Kinship, left_out: list[str]) -> str:
    if kinship.column:
        cause = (
            f"too few values of {kinship.column} to hold some out for validation and test, and"
            " still train on every class; name another column with --group-by, or none"
        )
    else:
        cause = (
            "too few images to hold some out for validation and test; most classes need at least 3"
            " that are not copies of one another"
        )
    return ". ".join([cause, *left_out])


def _cut(train: Ints, labels: Ints, classes: list[str], config: Config) -> Ints:
    available = np.bincount(labels[train], minlength=len(classes))
    if config.counts:
        counts = cuts.explicit_counts(available, config.counts[: config.known], classes)
    elif config.imbalance:
        counts = cuts.shaped_counts(available, config.cut, config.imbalance, classes)
    else:
        return train
    return train[rank_in_class(labels[train]) < counts[labels[train]]]
