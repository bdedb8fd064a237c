"""Which column or array gets a role that several could have."""

from collections import defaultdict

import numpy as np

from ..errors import InputError
from ..labels import is_index
from ..types import Ints
from . import checks
from .proposal import SCORE_ROLES, ArrayRole, ByRole, ImportFlags, Named
from .roles import TRUTH, spelled

Contenders = defaultdict[ArrayRole, list[Named]]

FLAGS: dict[ArrayRole, str] = {
    "labels": "--label-column",
    "predictions": "--prediction-column",
    "confidences": "--confidence-column",
    "logits": "--score-columns",
    "probs": "--score-columns",
    "scores": "--score-columns",
}


def choose(candidates: Contenders, flags: ImportFlags) -> ByRole:
    """Give each role to one array of a split. Raise an error if the data do not show which."""
    checks.check_lengths([array for arrays in candidates.values() for array in arrays])
    for array in candidates["labels"]:
        checks.as_column(array)
    labels = {name for array in candidates["labels"] for name in array.mentioned()}
    predictions = []
    for array in candidates["predictions"]:
        if _holds_scores(array):
            candidates["scores"].append(array)
        else:
            checks.as_column(array)
            predictions.append(array)

    chosen = {
        role: _only(role, candidates[role]) for role in _score_roles(candidates, labels, flags)
    }
    scores = next(iter(chosen.values()), None)
    if candidates["labels"]:
        chosen = {"labels": choose_labels(candidates["labels"], predictions, scores), **chosen}
    if predictions:
        vocabulary = chosen["labels"].mentioned() if "labels" in chosen else set()
        chosen["predictions"] = _one_spelling("predictions", predictions, vocabulary)
    if candidates["features"]:
        chosen["features"] = _only("features", candidates["features"])
    if candidates["paths"]:
        chosen["paths"] = candidates["paths"][0]
    return chosen


def _holds_scores(predictions: Named) -> bool:
    """Tell whether 'predictions' are scores, as Keras's are."""
    values = predictions.values
    has_fractions = values.dtype.kind == "f" and bool((values[:1000] % 1 > 0).any())
    if predictions.is_matrix and not has_fractions and not checks.is_one_hot(values):
        raise InputError(
            f"{predictions.name} has several classes on each row; save only the best one, or a"
            " score for every class"
        )
    return has_fractions


def _score_roles(candidates: Contenders, labels: set[str], flags: ImportFlags) -> list[ArrayRole]:
    """Prefer a score for each class to one number, and a name that says what it holds."""
    if any(array.is_matrix for role in SCORE_ROLES for array in candidates[role]):
        for role in SCORE_ROLES:
            candidates[role] = [array for array in candidates[role] if array.is_matrix]
        # Both are kept, to be checked against each other.
        if candidates["logits"] and candidates["probs"] and not flags.scores:
            return ["logits", "probs"]
        order: list[ArrayRole] = list(SCORE_ROLES)
    elif len(labels) <= 2:
        order = ["logits", "probs", "confidences", "scores"]
    else:
        order = ["confidences", "probs", "scores", "logits"]
    order.sort(key=lambda role: role != flags.scores)
    return [role for role in order if candidates[role]][:1]


def choose_labels(rivals: list[Named], predictions: list[Named], scores: Named | None) -> Named:
    """Pass over a 'label' that only repeats the model's answers, beside one that does not."""
    if len(rivals) == 1:
        return rivals[0]
    truths = [r for r in rivals if spelled(r.name, TRUTH) or not is_answer(r, predictions, scores)]
    vocabulary = {name for array in predictions for name in array.mentioned()}
    vocabulary.update(scores.classes or () if scores else ())
    return _one_spelling("labels", truths or rivals, vocabulary)


def is_answer(column: Named, predictions: list[Named], scores: Named | None) -> bool:
    """Tell whether a column is the model's answer on every row."""
    answers = [array.distinct()[1] for array in predictions]
    if scores and scores.values.ndim == 2 and not scores.is_text:
        answers.append(scores.values.argmax(axis=1))
    return any(_one_to_one(column.distinct()[1], answer) for answer in answers)


def _one_spelling(role: ArrayRole, rivals: list[Named], vocabulary: set[str]) -> Named:
    """Take a class's number and its name as one column, and keep the one that others use."""
    first, *others = rivals
    for other in others:
        renamed = not first.mentioned() & other.mentioned()
        if not (renamed and _one_to_one(first.distinct()[1], other.distinct()[1])):
            _only(role, [first, other])

    def fit(array: Named) -> tuple[int, bool]:
        return len(array.mentioned() & vocabulary), all(map(is_index, array.mentioned()))

    return max(rivals, key=fit) if others else first


def _one_to_one(first: Ints, second: Ints) -> bool:
    pairs = np.unique(first * (int(second.max()) + 1) + second)
    return len(pairs) == len(np.unique(first)) == len(np.unique(second))


def _only(role: ArrayRole, rivals: list[Named]) -> Named:
    first, *others = rivals
    for other in others:
        if not np.array_equal(first.values, other.values):
            flag = FLAGS.get(role, "--ignore")
            raise InputError(
                f"'{first.name}' and '{other.name}' differ, and either could be the {role}; pass"
                f" {flag} {first.quoted} or {flag} {other.quoted}"
            )
    return first
