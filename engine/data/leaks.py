"""What the groups mean for a run's figures: what can still leak, and what cannot be tested."""

import numpy as np

from ..errors import listing
from ..types import Bools, Ints
from .assignment import Clusters, spanned
from .groups import Kinship
from .sources.source import Source
from .splits import Splits


def near_copies_of_training(splits: Splits, kinship: Kinship, split: str) -> Bools:
    """Which images of a split are near or exact copies of a training image."""
    return _also_trained(splits, kinship.copies, split)


def untested_classes(splits: Splits, kinship: Kinship) -> list[int]:
    """The classes whose images all lie within one group, so that none can test them on another."""
    rows = _known_rows(splits)
    counts = spanned(kinship.groups.numbers[rows], splits.labels[rows])
    trained = splits.labels[splits.rows.get("train", rows[:0])]
    return [int(label) for label in np.intersect1d(np.flatnonzero(counts == 1), trained)]


def findings(source: Source, splits: Splits, kinship: Kinship) -> list[str]:
    """Notes on the groups, the copies and the labels that they disagree on."""
    rows, notes = _known_rows(splits), list(kinship.notes)
    if column := kinship.column:
        notes.append(
            f"Grouped by {column}: {kinship.groups[rows].count:,} groups. --group-by names another"
            " column, or none"
        )
    sizes = np.bincount(kinship.copies.numbers[rows])
    if (sizes > 1).any():
        notes.append(
            f"{sizes[sizes > 1].sum():,} images have a copy or a near copy; the largest set has"
            f" {sizes.max():,}"
        )
    if conflicts := _conflicts(source, rows, kinship):
        notes.append(f"Images with two labels ({len(conflicts):,}): {listing(conflicts, 5)}")
    for split in ("val", "test"):
        if split in splits.rows:
            notes += _leaks(splits, kinship, split)
    if untested := untested_classes(splits, kinship):
        names = listing((splits.classes[label] for label in untested), 5)
        within = f"one {column}" if column else "one image or its copies"
        notes.append(f"Trained on {within}, and so untested on new sources: {names}")
    return notes


def _known_rows(splits: Splits) -> Ints:
    rows = splits.all_rows
    return rows[splits.labels[rows] >= 0]


def _also_trained(splits: Splits, clusters: Clusters, split: str) -> Bools:
    """Which images of a split share a cluster with one that trained the head that scores them."""
    rows = splits.rows[split]
    folds = np.zeros_like(rows) if splits.folds is None else splits.folds[rows]
    shared = np.zeros(len(rows), bool)
    for fold in np.unique(folds):
        trained = clusters.numbers[splits.training_rows(fold)]
        shared[folds == fold] = np.isin(clusters.numbers[rows[folds == fold]], trained)
    return shared


def _leaks(splits: Splits, kinship: Kinship, split: str) -> list[str]:
    notes, size = [], len(splits.rows[split])
    if copied := near_copies_of_training(splits, kinship, split).sum():
        notes.append(f"{copied:,} of {size:,} {split} images are near copies of training images")
    if kinship.column and (related := _also_trained(splits, kinship.groups, split).sum()):
        notes.append(
            f"{related:,} of {size:,} {split} images share a {kinship.column} with training images,"
            " so their figures may not hold for new ones"
        )
    return notes


def _conflicts(source: Source, rows: Ints, kinship: Kinship) -> list[str]:
    """Each image whose exact copy has another label, with that copy."""
    # Copies that were left out of the splits count too.
    rows = np.flatnonzero(np.isin(kinship.exact, kinship.exact[rows]))
    _, first, inverse = np.unique(kinship.exact[rows], return_index=True, return_inverse=True)
    originals = rows[first[inverse]]
    differ = source.labels[rows] != source.labels[originals]

    def named(row: int) -> str:
        return f"{source.mention(row)} ({source.classes[source.labels[row]]})"

    pairs = zip(originals[differ], rows[differ], strict=True)
    return [f"{named(original)} = {named(copy)}" for original, copy in pairs]
