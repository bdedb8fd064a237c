"""A single score, such as a sigmoid's, as the scores of two classes."""

from dataclasses import replace

import numpy as np

from ..errors import InputError, unknown
from ..labels import canonical, is_index
from ..types import Array, Floats, Ints
from .classes import Numbering
from .proposal import ImportFlags, Named, Proposal


def widen(proposal: Proposal, numbering: Numbering, flags: ImportFlags) -> Numbering:
    """Give a single score, and a head of one row, a second class.

    The score is that of the class that the flag or its name gives; else of the class that is
    predicted where it is high; else of the second.
    """
    singles = [array for array in proposal.arrays("logits", "probs") if not array.is_matrix]
    weight = proposal.shared.get("weight")
    has_one_row = weight is not None and len(weight.values) == 1
    if not (singles or has_one_row):
        if flags.score_class:
            raise InputError("--score-class is for a single score, but there is none")
        return numbering
    stated = _stated_class(singles, numbering.classes, flags)
    shown = _predicted_class(proposal, numbering) if stated is None else stated
    owner = 1 if shown is None else shown
    for split in proposal.splits.values():
        for role in ("logits", "probs"):
            if (array := split.get(role)) and not array.is_matrix:
                rest = 1 - array.values if role == "probs" else np.zeros_like(array.values)
                array.values = _in_class_order(array.values, rest, owner).T
                array.remarks.append(f"of class {numbering.classes[owner]}")
    for part in ("weight", "bias"):
        if has_one_row and (array := proposal.shared.get(part)) and len(array.values) == 1:
            array.values = _in_class_order(array.values[0], np.zeros_like(array.values[0]), owner)
    remedy = "say whose score it is with --score-class NAME" if shown is None else None
    return replace(numbering, remedy=remedy, is_sorted=False)


def _in_class_order(own: Array, rest: Array, owner: int) -> Array:
    return np.stack([rest, own] if owner else [own, rest])


def _stated_class(singles: list[Named], classes: list[str], flags: ImportFlags) -> int | None:
    in_header = next((array.classes[0] for array in singles if array.classes), None)
    if not (name := flags.score_class or in_header):
        return None
    name = canonical(name)
    folded = [canonical(other).casefold() for other in classes]
    if name.casefold() in folded:
        return folded.index(name.casefold())
    if is_index(name) and int(name) < 2:
        return int(name)
    if flags.score_class:
        raise unknown("class", name, classes)
    return None


def _predicted_class(proposal: Proposal, numbering: Numbering) -> int | None:
    for name, split in proposal.splits.items():
        array = split.get("logits") or split.get("probs")
        if array and not array.is_matrix and name in numbering.predictions:
            predictions = numbering.predictions[name]
            if (owner := class_above_cut(array.values, predictions)) is not None:
                return owner
            if predictions.min() < predictions.max():
                raise InputError(
                    f"{array.name} is neither one class's score, since {split['predictions'].name}"
                    " does not follow it, nor a confidence between two classes; pass"
                    f" --confidence-column {array.quoted} if the model has more classes, or"
                    " --score-class NAME"
                )
    return None


def class_above_cut(scores: Floats, predictions: Ints) -> int | None:
    """Find the class that is predicted just where the score is above some threshold."""
    first, second = scores[predictions == 0], scores[predictions == 1]
    if not (len(first) and len(second)):
        return None
    if first.max() <= second.min():
        return 1
    return 0 if second.max() <= first.min() else None
