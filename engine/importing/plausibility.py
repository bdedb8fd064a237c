"""Checks a reading by its results: a misread file scores at chance, below it, or perfectly."""

from collections.abc import Mapping

import numpy as np

from ..analysis import keys
from ..errors import InputError
from ..types import Array, Bools, Floats, Ints
from .classes import Numbering
from .proposal import ImportFlags, Named, Proposal
from .two_classes import class_above_cut

FEWEST_ROWS = 50
"""Fewer rows may well be all right, or no better than chance."""
FEWEST_MISTAKES = 20
SURE = 4
"""Standard errors that a rival reading must win by before a file is refused."""
LARGE_GAIN = 0.25
TOLERATED_DISAGREEMENT = 0.01


def check(
    proposal: Proposal, numbering: Numbering, arrays: Mapping[str, Array], flags: ImportFlags
) -> list[str]:
    """Refuse results that show a misreading, and return notes on those that only suggest one."""
    notes = []
    scores = {name: arrays.get(keys.scores(keys.MODEL, name)) for name in proposal.splits}
    for name, predictions in numbering.predictions.items():
        split = proposal.splits[name]
        if (own := scores[name]) is not None:
            notes += _check_predictions(split["predictions"], predictions, own)
        elif (column := split.get("confidences")) and name in numbering.labels:
            is_recognised_column = column.table_rows is not None and not flags.confidence_column
            if is_recognised_column:
                _check_confidences(column, numbering.labels[name] == predictions)
    for name in ("test", "val", *numbering.labels):
        if name in numbering.labels and (scores[name] is not None or name in numbering.predictions):
            return notes + _check_results(numbering, name, scores[name])
    return notes


def _check_results(numbering: Numbering, split: str, scores: Floats | None) -> list[str]:
    labels, classes = numbering.labels[split], len(numbering.classes)
    answers = numbering.predictions[split] if scores is None else scores.argmax(axis=1)
    if numbering.is_sorted:
        _check_sorted_order(labels, answers, classes)
    if problem := _misfit(labels, answers, scores, classes):
        if numbering.remedy:
            raise InputError(f"the classes seem mixed up: {problem}; {numbering.remedy}")
        return [f"The classes seem mixed up: {problem}"]
    extreme = _extremes(labels, answers, scores, classes)
    return [extreme] if extreme else []


def _check_predictions(column: Named, predictions: Ints, scores: Floats) -> list[str]:
    """Refuse predictions that the scores do not give, or return a note if a few are not."""
    differ = scores[np.arange(len(scores)), predictions] < scores.max(axis=1)
    if not differ.any():
        return []
    share = f"{differ.sum():,} of {len(differ):,} rows"
    is_cut = scores.shape[1] == 2 and class_above_cut(scores[:, 1] - scores[:, 0], predictions) == 1
    if differ.mean() > TOLERATED_DISAGREEMENT and not is_cut:
        column.refuse(
            differ,
            f"is not the class with the best score ({share}); list the classes in"
            f" column order with --classes, or score by the scores with --ignore {column.quoted}",
        )
    reason = ", as it has another threshold" if is_cut else ""
    return [f"{column.name} is not the likeliest class on {share}{reason}; the scores are used"]


def _check_confidences(column: Named, right: Bools) -> None:
    """Refuse the true class's probability, which unlike a confidence is low on every mistake."""
    high = column.values > 0.5
    if (
        (~right).sum() >= FEWEST_MISTAKES
        and not high[~right].any()
        and high[right].sum() > 0.8 * right.sum()
    ):
        raise InputError(
            f"{column.name} is never above 0.5 on a mistake, so it may be the true class's"
            f" probability; pass --ignore {column.quoted}, or --confidence-column {column.quoted}"
            " if it is the prediction's"
        )


def _misfit(labels: Ints, answers: Ints, scores: Floats | None, classes: int) -> str | None:
    """Say so if the answers fit the labels far better when taken for other classes."""
    if classes == 2:
        is_reversed = _separation(labels, answers, scores) < -SURE
        return "the answers run against the labels" if is_reversed else None
    # The other reading is found on one half and scored on the other, so chance gains nothing.
    found_on = np.random.default_rng(0).random(len(labels)) < 0.5
    if found_on.all() or not found_on.any():
        return None
    meaning = _likeliest_labels(labels[found_on], answers[found_on], classes)
    labels, answers = labels[~found_on], answers[~found_on]
    weights = _balancing_weights(labels)
    changes = weights * ((meaning[answers] == labels).astype(int) - (answers == labels))
    as_read, gain = weights[answers == labels].sum(), changes.sum()
    if gain < max(LARGE_GAIN, SURE * float(np.linalg.norm(changes))):
        return None
    return (
        f"balanced accuracy is {as_read:.0%}, but {as_read + gain:.0%} with the classes in another"
        " order"
    )


def _check_sorted_order(labels: Ints, answers: Ints, classes: int) -> None:
    """Refuse names that were put in sorted order, if even a few would fit better in another."""
    from scipy.optimize import linear_sum_assignment

    agreement = np.zeros((classes, classes), np.int32)
    np.add.at(agreement, (labels, answers), 1)
    if agreement[linear_sum_assignment(agreement, maximize=True)].sum() > 1.05 * agreement.trace():
        raise InputError(
            "the labels are names, and the scores are not in their sorted order; list the classes"
            " in column order with --classes"
        )


def _extremes(labels: Ints, answers: Ints, scores: Floats | None, classes: int) -> str | None:
    """Say so if the answers are all right, or no better than chance."""
    if len(labels) < FEWEST_ROWS or labels.min() == labels.max():
        return None
    if (labels == answers).all():
        return "Every answer is right: check that the labels are not the model's own answers"
    if classes == 2:
        lead = _separation(labels, answers, scores)
    else:
        weights = _balancing_weights(labels)
        by_chance = (np.bincount(answers, minlength=classes) / len(answers))[labels]
        error = np.sqrt(weights**2 @ (by_chance * (1 - by_chance)))
        lead = float(weights @ ((answers == labels) - by_chance) / max(error, 1e-12))
    if lead < 2:
        return "The answers are no better than chance: check the order of the rows and the classes"
    return None


def _balancing_weights(labels: Ints) -> Floats:
    counts = np.bincount(labels)
    weights: Floats = 1 / (counts[labels] * np.count_nonzero(counts))
    return weights


def _likeliest_labels(labels: Ints, answers: Ints, classes: int) -> Ints:
    """Find for each answer the label that gets it most often, relative to the label's count."""
    pairs, index = np.unique(answers * classes + labels, return_inverse=True)
    rising = pairs[np.argsort(np.bincount(index, _balancing_weights(labels)))]
    meaning = dict(zip((rising // classes).tolist(), (rising % classes).tolist(), strict=True))
    return np.array([meaning.get(answer, answer) for answer in range(classes)])


def _separation(labels: Ints, answers: Ints, scores: Floats | None) -> float:
    """Measure AUROC above one half, in standard errors (Mann and Whitney, 1947).

    Accuracy would not do: a good model of a rare class may never answer that class.
    """
    margins = answers if scores is None else scores[:, 1].astype(np.float64) - scores[:, 0]
    first, second = np.sort(margins[labels == 0]), margins[labels == 1]
    pairs = len(first) * len(second)
    if not pairs:
        return 0
    wins = (np.searchsorted(first, second, "left") + np.searchsorted(first, second, "right")).sum()
    return float((wins - pairs) / 2 / np.sqrt(pairs * (len(labels) + 1) / 12))
