"""Several runs side by side, paired on the images that they share."""

from collections.abc import Sequence

import numpy as np

from ..analysis.intervals import paired_gain
from ..analysis.outputs import Outputs
from ..analysis.samples import Samples
from ..reporting.comparison import ClassChange, Compared, Pairing
from ..reporting.model_card import without_paths
from ..types import Ints
from .analysis import Analysis


def compare(analyses: Sequence[Analysis]) -> list[Compared]:
    """Each run as trained and as shipped, and its gain over the first on the samples of both."""
    first = analyses[0]
    records: list[Compared] = []
    for analysis in analyses:
        outputs = analysis.outputs
        as_trained, shipped = analysis.main_rows()
        pairing = _paired(analysis, first) if records else None
        records.append(
            Compared(
                run=analysis.name,
                split=outputs.test_split,
                n=len(outputs.labels(outputs.test_split)),
                classes=len(outputs.classes),
                goal=analysis.scoring.goal,
                as_trained=as_trained,
                shipped=shipped,
                shared=pairing.shared if pairing else None,
                gain_over_first=pairing.gain if pairing else None,
                class_changes=pairing.changes if pairing else [],
                config=without_paths(analysis.manifest.config),
                preprocessing=analysis.card.preprocessing,
                published=analysis.manifest.published,
            )
        )
    return records


def _paired(analysis: Analysis, first: Analysis) -> Pairing | None:
    """Compare the shipped answers in the first run's classes, goal and mix."""
    ours, theirs = analysis.outputs, first.outputs
    rows, first_rows = _shared_rows(ours, theirs)
    numbers = _class_numbers(ours, theirs)
    whole = first.evaluator.samples(theirs.test_split)
    alike = numbers[ours.labels(ours.test_split)[rows]] == whole.labels[first_rows]
    rows, first_rows = rows[alike], first_rows[alike]
    if not len(rows):
        return None
    # One more class stands for every answer that the first run does not have.
    samples = Samples(
        whole.labels[first_rows],
        whole.classes + 1,
        None if whole.mix is None else np.r_[whole.mix, 0],
        None if whole.clusters is None else whole.clusters[first_rows],
    )
    answers, first_answers = numbers[analysis.answers()[rows]], first.answers()[first_rows]
    now, was = samples.tally(answers), samples.tally(first_answers)
    recall, f1 = now.recall - was.recall, now.f1 - was.f1
    changes = [
        ClassChange(theirs.classes[c], int(samples.support[c]), float(recall[c]), float(f1[c]))
        for c in theirs.head_to_tail
        if samples.support[c]
    ]
    gain = paired_gain(first.scoring.goal, answers, first_answers, samples)
    return Pairing(len(rows), gain, changes)


def _class_numbers(ours: Outputs, theirs: Outputs) -> Ints:
    """Each of our classes' number among theirs: by name, or by place where no name is shared."""
    count, by_name = len(theirs.classes), {name: n for n, name in enumerate(theirs.classes)}
    unnamed = len(ours.classes) == count and by_name.keys().isdisjoint(ours.classes)
    if unnamed or ours.classes == theirs.classes:
        return np.arange(count)
    return np.array([by_name.get(name, count) for name in ours.classes])


def _shared_rows(a: Outputs, b: Outputs) -> tuple[Ints, Ints]:
    """The rows of each test split that hold the same images, in one order."""
    if _in_step(a, b):
        every = np.arange(len(a.labels(a.test_split)))
        return every, every
    x, y = (outputs.samples(outputs.test_split, "identities") for outputs in (a, b))
    if x is None or y is None:
        return np.zeros(0, int), np.zeros(0, int)
    _, in_a, in_b = np.intersect1d(x, y, return_indices=True)
    return in_a, in_b


def _in_step(a: Outputs, b: Outputs) -> bool:
    """Whether both test splits are the same samples in the same order, as far as can be told."""
    if not np.array_equal(a.labels(a.test_split), b.labels(b.test_split)):
        return False
    x, y = (outputs.samples(outputs.test_split, "identities") for outputs in (a, b))
    if x is not None and y is not None:
        return np.array_equal(x, y)
    x, y = (outputs.samples(outputs.test_split, "images") for outputs in (a, b))
    if x is None or y is None or x.shape != y.shape:
        return True
    # Thumbnails differ a little with the size that they were made from; other images, a lot.
    return bool(np.abs(x[:256].astype(np.int16) - y[:256]).mean() < 16)
