"""What scores are: logits, probabilities or percentages; a class's score, or a confidence."""

import numpy as np

from ..analysis.scores import softmax
from ..errors import InputError
from ..types import Floats
from .plausibility import FEWEST_ROWS
from .proposal import SCORE_ROLES, ArrayRole, ImportFlags, Named, Proposal
from .two_classes import class_above_cut

SUM_TOLERANCE = 0.05
"""Wide enough for probabilities rounded to two decimals."""
LARGEST_PROBABILITY = 1.001
JUDGED_ROWS = 2000
ASK = "say which with --scores logits or --scores probs"


def common_total(scores: Floats) -> int | None:
    """Find whether most rows are shares of 1 or of 100."""
    sample = _sample(scores)
    if sample.ndim != 2 or not sample.min() >= 0:
        return None
    totals = sample.sum(axis=1)
    fits = (t for t in (1, 100) if np.mean(np.abs(totals / t - 1) <= SUM_TOLERANCE) > 0.9)
    return next(fits, None)


def _sample(scores: Floats) -> Floats:
    return scores[:: len(scores) // JUDGED_ROWS + 1].astype(np.float64)


def settle(proposal: Proposal, flags: ImportFlags, class_count: int) -> None:
    """Give every array of scores the role of logits, probs or confidences, from 0 to 1.

    `class_count` is the number of classes that are named or mentioned.
    """
    _place_single_numbers(proposal, flags, class_count)
    if flags.scores and not any(proposal.arrays(*SCORE_ROLES)):
        raise InputError("--scores says what the classes' scores are, but there are none")
    verdicts: dict[ArrayRole, tuple[ArrayRole, Named]] = {}
    for split in proposal.splits.values():
        if "logits" in split and "probs" in split:
            _check_same_model(split["logits"], split["probs"])
            proposal.unused.append(split.pop("probs").name)
        if "confidences" in split:
            _as_fractions(split["confidences"], "")
        if named := next((role for role in SCORE_ROLES if role in split), None):
            array = split.pop(named)
            role = _kind(array, named, flags)
            first_role, first = verdicts.setdefault(named, (role, array))
            if first_role != role:
                raise InputError(
                    f"{first.name} looks like {first_role} in one split, and {array.name} like"
                    f" {role} in another; save both alike, or {ASK}"
                )
            split[role] = array
            array.remarks.append("logits" if role == "logits" else "probabilities")
            if role == "probs":
                _as_probabilities(array)


def _place_single_numbers(proposal: Proposal, flags: ImportFlags, class_count: int) -> None:
    """Decide whether one number per sample is the answer's confidence, or one class's score."""
    found = [
        (split, role)
        for split in proposal.splits.values()
        for role in (*SCORE_ROLES, "confidences")
        if role in split and not split[role].is_matrix
    ]
    if not found:
        return
    arrays = [split[role] for split, role in found]
    first, first_role = arrays[0], found[0][1]
    lowest = min(float(array.values.min()) for array in arrays)
    is_percent = any(_is_percent(array.values) for array in arrays)
    # The likelier of two classes never has less than half.
    could_be_confidence = class_count > 2 or lowest >= (50 if is_percent else 0.5)
    of_one_class = bool(
        flags.score_columns
        or flags.score_class
        or first.classes
        or "logits" in (flags.scores, first_role)
    )
    if of_one_class and class_count > 2 and not flags.confidence_column:
        raise InputError(
            f"{first.name} is one score, but there are {class_count:,} classes; give a score for"
            " each class, or --prediction-column and --confidence-column"
        )
    answered = all("predictions" in split for split, _ in found)
    if answered and first_role == "confidences" and not could_be_confidence:
        # Perhaps of a model with further classes, unless the predictions follow from it.
        could_be_confidence = not all(
            _decides(split[role], split["predictions"]) for split, role in found
        )
    is_never_low = len(first.values) >= FEWEST_ROWS and (is_percent or first.values.max() <= 1)
    is_confidence = bool(flags.confidence_column) or (
        could_be_confidence
        and not of_one_class
        and (answered or class_count > 2 or first_role == "confidences" or is_never_low)
    )
    if is_confidence and not answered:
        raise InputError(
            f"{first.name} looks like a confidence, which needs the predictions beside it; name"
            " them with --prediction-column or, if it is one class's score, name that class with"
            " --score-class"
        )
    for split, role in found:
        array = split.pop(role)
        array.values = array.values.reshape(-1)
        split["confidences" if is_confidence else "probs" if role == "confidences" else role] = (
            array
        )


def _decides(scores: Named, predictions: Named) -> bool:
    """Tell whether two-class predictions are what a threshold on the scores gives."""
    values = scores.values.reshape(-1)
    return class_above_cut(values, predictions.distinct()[1]) is not None or values.max() < 0.5


def _kind(array: Named, named: ArrayRole, flags: ImportFlags) -> ArrayRole:
    """Decide between logits and probs: by the flag, else by the data, else by the name."""
    if flags.scores:
        return "logits" if flags.scores == "logits" else "probs"
    sample = _sample(array.values)
    total = common_total(sample)
    if named == "probs":
        are_logs = array.is_matrix and sample.max() <= 0 and common_total(np.exp(sample)) == 1
        return "logits" if are_logs else "probs"
    within_one = array.values.min() >= 0 and array.values.max() <= LARGEST_PROBABILITY
    if named == "logits":
        # Rows such as [1, 0] sum to 1 by chance; rows of many different values do not.
        if total and len(np.unique(sample.max(axis=1))) > 2 and _sum_exactly(sample, total):
            return "probs"
        if array.is_matrix or not within_one or len(np.unique(sample)) < 20:
            return "logits"
    elif total or (within_one and not array.is_matrix):
        return "probs"
    elif (sample % 1 == 0).all() and sample.min() >= 0 and len(sample) >= FEWEST_ROWS:
        raise InputError(
            f"{array.name} holds whole numbers, which may be classes; pass --prediction-column NAME"
            " or, if they are scores, --scores logits"
        )
    elif array.values.min() < 0 or (
        array.is_matrix and not (within_one or _is_percent(array.values))
    ):
        return "logits"
    raise InputError(f"{array.name} may be logits or probabilities; {ASK}")


def _sum_exactly(scores: Floats, total: int) -> bool:
    return bool(np.abs(scores.sum(axis=1) / total - 1).max() <= SUM_TOLERANCE)


def _is_percent(values: Floats) -> bool:
    """Tell percentages from logits, which are seldom all positive and as large."""
    return bool(values.min() >= 0 and 50 < values.max() <= 100 * LARGEST_PROBABILITY)


def _as_fractions(array: Named, advice: str) -> None:
    is_percent = common_total(array.values) == 100 if array.is_matrix else _is_percent(array.values)
    if is_percent:
        array.values = array.values / np.float32(100)
        array.remarks.append("in percent")
    flat = array.values.reshape(len(array.values), -1)
    outside = (flat.min(axis=1) < 0) | (flat.max(axis=1) > LARGEST_PROBABILITY)
    array.refuse(outside, f"lies outside 0 to 1, so it is not a probability{advice}")
    if not array.is_matrix:
        array.values = np.minimum(array.values, 1)


def _as_probabilities(array: Named) -> None:
    _as_fractions(array, "; if these are logits, pass --scores logits")
    if array.is_matrix:
        totals = array.values.sum(axis=1, dtype=np.float64)
        array.refuse(
            np.abs(totals - 1) > SUM_TOLERANCE,
            "does not sum to 1; a class may be missing, or each may have its own sigmoid, in which"
            " case save the logits",
        )


def _check_same_model(logits: Named, probs: Named) -> None:
    computed, given = softmax(_sample(logits.values)), _sample(probs.values)
    given /= common_total(given) or 1
    if computed.shape != given.shape or np.abs(computed - given).max() > SUM_TOLERANCE:
        raise InputError(f"{probs.name} is not the softmax of {logits.name}; to use one, {ASK}")
