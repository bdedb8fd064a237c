"""Which images train, which choose and which score. None is in two splits."""

from dataclasses import dataclass

import numpy as np

from ..analysis.outputs import UNKNOWN
from ..analysis.sampling import rank_in_class, stratified, validation_fifth
from ..config.options import Config
from ..errors import InputError, listing
from ..types import Ints
from . import cuts
from .sources.source import Source


@dataclass(frozen=True)
class Splits:
    """`rows` index the source, and so does `labels`, which numbers `classes`."""

    classes: list[str]
    labels: Ints
    rows: dict[str, Ints]
    notes: list[str]

    def labels_of(self, split: str) -> Ints:
        return self.labels[self.rows[split]]

    @property
    def train_counts(self) -> Ints:
        return np.bincount(self.labels_of("train"), minlength=len(self.classes))


def limited(source: Source, limit: int | None) -> Ints:
    """The rows that `--limit` leaves."""
    if limit is None:
        return np.arange(len(source.labels))
    each = [np.flatnonzero(source.splits == split) for split in np.unique(source.splits)]
    return np.sort(np.concatenate([rows[stratified(source.labels[rows], limit)] for rows in each]))


def given_splits(source: Source, usable: Ints) -> dict[str, Ints]:
    rows = {split: usable[source.splits[usable] == split] for split in ("train", "val", "test")}
    return {split: found for split, found in rows.items() if len(found)}


def with_validation(rows: dict[str, Ints], labels: Ints) -> tuple[dict[str, Ints], list[str]]:
    """Where train has only one other split beside it, a fifth of that one is validation."""
    if "train" not in rows or len(rows) != 2:
        return rows, []
    name = next(split for split in rows if split != "train")
    fifth = validation_fifth(labels[rows[name]])
    note = f"Validation is a fixed fifth of the given {name} split, and test is the rest"
    return {"train": rows["train"], "val": rows[name][fifth], "test": rows[name][~fifth]}, [note]


def split_for_training(source: Source, usable: Ints, config: Config) -> Splits:
    rows, notes = given_splits(source, usable), []
    if len(rows) == 1:
        rows = _split_pool(usable, source.labels)
        notes = ["One pool, split 70/15/15 by class"]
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
    rows = {
        split: known for split, found in rows.items() if len(known := found[labels[found] >= 0])
    }
    rows, carved = with_validation(rows, labels)
    if len(rows) < 3 or not all(map(len, rows.values())):
        raise InputError(
            "too few images to hold some out for validation and test; most classes need at least 3"
        )

    rows["train"] = _cut(rows["train"], labels, classes, config)
    return Splits(
        classes, labels, rows | ({UNKNOWN: unknown} if len(unknown) else {}), notes + carved
    )


def _split_pool(usable: Ints, labels: Ints) -> dict[str, Ints]:
    """A class of one trains; of two, also tests; of three or more, is in every split."""
    rank = rank_in_class(labels[usable])
    size = np.bincount(labels[usable])[labels[usable]]
    share = np.maximum(np.round(0.15 * size), 1)
    test = np.where(size > 1, share, 0)
    val = np.where(size > 2, share, 0)
    part = (rank < test).astype(int) + (rank < test + val)
    return {split: usable[part == index] for index, split in enumerate(("train", "val", "test"))}


def _cut(train: Ints, labels: Ints, classes: list[str], config: Config) -> Ints:
    available = np.bincount(labels[train], minlength=len(classes))
    if config.counts:
        counts = cuts.explicit_counts(available, config.counts[: config.known], classes)
    elif config.imbalance:
        counts = cuts.shaped_counts(available, config.cut, config.imbalance, classes)
    else:
        return train
    return train[rank_in_class(labels[train]) < counts[labels[train]]]
