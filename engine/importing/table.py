"""A table of labels and scores, as the named arrays that any other file would hold."""

import re
from collections import defaultdict
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from ..errors import InputError, listing
from ..labels import (
    LABEL_COLUMNS,
    PATH_COLUMNS,
    SPLIT_COLUMNS,
    canonical,
    is_index,
    standard_split,
)
from ..tables import Table, key, read_table
from ..types import Array, Floats

PREDICTION_COLUMNS = (
    "prediction", "predictions", "pred", "preds", "predicted", "pred_label", "predicted_label",
    "pred_class", "predicted_class", "y_pred", "y_hat",
)  # fmt: skip
CONFIDENCE_COLUMNS = (
    "confidence", "confidences", "conf", "max_prob", "probability", "probabilities", "prob",
    "probs", "proba", "score",
)  # fmt: skip
BOOKKEEPING = (
    "",
    "id",
    "index",
    "idx",
    "unnamed:0",
    "indexlevel0",
    "sampleid",
    "imageid",
    "row",
    "correct",
    "loss",
    "fold",
    "epoch",
)
SCORE_NAME = re.compile(
    r"(?:(?P<logits>logits?)|(?P<probs>probabilit(?:y|ies)|proba?s?|p)|(?P<features>features?|feat)"
    r"|scores?|outputs?|class|z)(?:[ _.:\-]+|(?=\d))(?P<name>.+)",
    re.IGNORECASE,
)


Family = dict[int, str]
"""Columns that make one matrix: the position of each, and the class that it names."""


@dataclass(frozen=True)
class Columns:
    """Names for columns that go by no usual one. `scores` is a pattern such as 'out_*'."""

    label: str | None = None
    prediction: str | None = None
    confidence: str | None = None
    scores: str | None = None


def read(path: Path, columns: Columns, kind: str | None) -> dict[str, Array]:
    table = read_table(path, [columns.label] if columns.label else LABEL_COLUMNS)
    label = table.require("label", LABEL_COLUMNS, columns.label, ", or pass --label-column")
    prediction = table.find(PREDICTION_COLUMNS, columns.prediction)
    confidence = table.find(CONFIDENCE_COLUMNS, columns.confidence)
    source = table.find(PATH_COLUMNS)
    split = table.find(SPLIT_COLUMNS)
    arrays: dict[str, Array] = {"labels": np.array(table.text(label))}
    if source is not None and not table.is_nested(source):
        arrays["paths"] = np.array(table.text(source))
    if confidence is not None and table.is_nested(confidence):
        confidence = None

    used = {label, prediction, confidence, source, split}
    free = [
        n for n, name in enumerate(table.names) if n not in used and key(name) not in BOOKKEEPING
    ]
    paired = prediction is not None and confidence is not None
    labels = {*map(canonical, np.unique(arrays["labels"]))}
    if columns.scores:
        families = _requested(table, columns.scores, labels)
    else:
        families = {} if columns.confidence else _recognised(table, free, labels, paired=paired)
    scores, classes = _scores(table, families, kind, labels)
    if scores.keys() - {"features"}:
        arrays |= scores
    elif prediction is not None and confidence is not None:
        arrays |= {
            "predictions": np.array(table.text(prediction)),
            "confidences": table.numbers(confidence),
        }
        two = len({*map(canonical, np.unique(np.r_[arrays["labels"], arrays["predictions"]]))}) == 2
        if two and arrays["confidences"].min() < 0.5 and not columns.confidence:
            name = table.names[confidence]
            raise InputError(
                f"{path}: with two classes no confidence is below 0.5; if '{name}' is the second"
                f" class's probability, pass --score-columns {name} --scores probs"
            )
    else:
        raise InputError(
            f"{path} needs one score column per class, or a prediction and a confidence; it has"
            f" {listing(table.names)}. Name them with --score-columns, or --prediction-column and"
            " --confidence-column"
        )
    if split is not None:
        names = np.array([standard_split(name) or name.lower() for name in table.text(split)])
        arrays = {
            f"{name}_{what}": values[names == name]
            for name in np.unique(names)
            for what, values in arrays.items()
        }
    return arrays | ({"classes": np.array(classes)} if classes else {})


def _scores(
    table: Table, families: dict[str, Family], kind: str | None, labels: set[str]
) -> tuple[dict[str, Array], list[str] | None]:
    """The features and the best kind of scores as matrices, and the classes in the header."""
    arrays: dict[str, Array] = {}
    if "features" in families:
        arrays["features"] = _matrix(table, families["features"])
    name = next((name for name in ("logits", "probs", "scores") if name in families), None)
    if name is None:
        return arrays, None
    family = families[name]
    if len({*family.values()}) < len(family) > 1:
        raise InputError(f"{table.path} has two score columns for one class")
    numbered = all(map(is_index, family.values()))
    if numbered:
        family = dict(sorted(family.items(), key=lambda item: int(item[1])))
    matrix = _matrix(table, family)
    arrays[kind or (_kind_of(matrix, table) if name == "scores" else name)] = matrix
    # Columns that are only numbered name no classes, unless the labels use those numbers.
    nameless = len(family) == 1 or (numbered and not all(map(is_index, labels)))
    return arrays, None if nameless else list(family.values())


def _by_name(table: Table, indices: list[int], labels: set[str]) -> dict[str, Family]:
    """Columns grouped by what their names begin with; 'bare' if with nothing known."""
    families: dict[str, Family] = defaultdict(dict)
    for index in indices:
        name = table.names[index] + "_0" * table.is_nested(index)
        if canonical(name) not in labels and (parts := SCORE_NAME.fullmatch(name)):
            kind = next((k for k in ("logits", "probs", "features") if parts[k]), "scores")
            families[kind][index] = canonical(parts["name"])
        else:
            families["bare"][index] = canonical(name)
    return families


def _requested(table: Table, pattern: str, labels: set[str]) -> dict[str, Family]:
    patterns = [part.strip().lower() for part in pattern.split(",")]
    matching = [
        n
        for n, name in enumerate(table.names)
        if any(fnmatchcase(name.lower(), p) for p in patterns)
    ]
    if not matching:
        raise InputError(f"no column matches '{pattern}' among: {listing(table.names)}")
    families = _by_name(table, matching, labels)
    if len(families) == 1 and "bare" not in families:
        return families
    stem = max(patterns[0].find("*"), 0)
    return {"scores": {n: canonical(table.names[n][stem:]) for n in matching}}


def _recognised(
    table: Table, free: list[int], labels: set[str], *, paired: bool
) -> dict[str, Family]:
    """`paired` says that the table has a prediction and a confidence to fall back on."""
    found = _by_name(table, free, labels).items()
    families = {
        name: family
        for name, family in found
        if len(family) > 1 or any(map(table.is_nested, family))
    }
    if bare := families.pop("bare", None):
        # Nothing marks these as scores, so they must be exactly the classes.
        numbered = {index: text for index, text in bare.items() if is_index(text)}
        bare = numbered if len(numbered) > 1 else bare
        named = {label.casefold() for label in labels} <= {
            text.casefold() for text in bare.values()
        }
        counted = all(map(is_index, labels)) and max(map(int, labels)) + 1 == len(bare)
        if named or (counted and not paired):
            families.setdefault("scores", bare)
    return families


def _matrix(table: Table, family: Family) -> Floats:
    first, *others = family
    if not others:
        return table.numbers(first)
    dtype = np.result_type(table.numbers(first), np.float32)
    matrix = np.empty((len(family), len(table.columns[first])), dtype)
    for row, index in zip(matrix, family, strict=True):
        row[:] = table.numbers(index)
    return matrix.T


def _kind_of(scores: Floats, table: Table) -> str:
    if not 0 <= scores.min() <= scores.max() <= 1.001:
        return "logits"
    if scores.ndim == 2 and np.allclose(scores.sum(axis=1), 1, atol=0.02):
        return "probs"
    raise InputError(
        f"{table.path}: the scores may be logits or probabilities; say which with --scores logits"
        " or --scores probs"
    )
