"""What imported arrays must satisfy. Every message names the array and any row at fault."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..analysis.heads import Head
from ..analysis.outputs import UNKNOWN
from ..analysis.scores import softmax
from ..array_files import check_shape
from ..errors import InputError
from ..limits import MAX_CLASSES, check_size
from ..types import Array, Bools, Ints

LARGEST_SCORE = 1e15
"""Its square still fits in float32."""


@dataclass
class Named:
    """An array under the name that the user gave it."""

    name: str
    values: Array

    def __post_init__(self) -> None:
        if self.values.dtype.kind == "S":
            self.values = np.strings.decode(self.values, errors="replace")

    def refuse(self, bad: Bools, problem: str) -> None:
        if bad.any():
            raise InputError(f"{self.name}, row {bad.argmax()} (counting from 0): {problem}")


Splits = Mapping[str, Mapping[str, Named]]


def check_split(name: str, split: Mapping[str, Named]) -> None:
    """Also brings each array into its standard shape and type."""
    for kind, array in split.items():
        check_shape(array.name, array.values.shape)
        if not array.values.ndim or not array.values.size:
            raise InputError(f"{array.name} is empty")
        if kind in ("logits", "probs", "features", "confidences"):
            _numbers(array)
            _by_kind(kind, array)
        else:
            _column(array)
    first, *others = split.values()
    for other in others:
        if len(other.values) != len(first.values):
            raise InputError(
                f"{first.name} has {len(first.values):,} rows, but {other.name} has"
                f" {len(other.values):,}"
            )
    if name != UNKNOWN and "labels" not in split:
        raise InputError(f"{first.name} has no labels; add {name}_labels")
    if "confidences" in split and not split.keys() & {"predictions", "logits", "probs"}:
        raise InputError(f"{split['confidences'].name} needs {name}_predictions beside it")


def _numbers(array: Named) -> None:
    values = array.values
    if values.dtype.kind not in "biuf":
        raise InputError(f"{array.name} must hold numbers, not {values.dtype}")
    if values.dtype.kind != "f" or values.dtype.itemsize > 8:
        values = array.values = values.astype(np.float64)
    flat = values.reshape(len(values), -1)
    # Any NaN or infinity shows in a row's extremes, which take no memory to find.
    extremes = np.maximum(flat.max(axis=1), -flat.min(axis=1)).astype(np.float64)
    array.refuse(np.isnan(extremes), "holds NaN")
    array.refuse(extremes > LARGEST_SCORE, "holds infinity, or a number past 1e15")


def _by_kind(kind: str, array: Named) -> None:
    values = array.values
    if kind in ("probs", "confidences"):
        flat = values.reshape(len(values), -1)
        outside = (flat.min(axis=1) < 0) | (flat.max(axis=1) > 1.001)
        array.refuse(outside, "lies outside 0 to 1, so it is not a probability")
    if kind == "confidences":
        _column(array)
        array.values = np.minimum(array.values, 1)
    elif kind != "features" and values.size == len(values):
        # One score per sample is a sigmoid's: that of the second of two classes.
        second = values.reshape(-1)
        array.values = np.stack([1 - second if kind == "probs" else 0 * second, second], axis=1)
    elif values.ndim != 2:
        raise InputError(f"{array.name} has shape {values.shape}; expected one row per sample")
    elif kind == "probs":
        # Wide enough for probabilities rounded to two decimals.
        totals = values.sum(axis=1, dtype=np.float64)
        array.refuse(
            np.abs(totals - 1) > 0.05, "does not sum to 1; if these are logits, name them so"
        )


def _column(array: Named) -> None:
    values = array.values
    if values.ndim == 2 and values.shape[1] == 1:
        array.values = values[:, 0]
    elif (
        values.ndim == 2
        and values.dtype.kind in "biuf"
        and (values.max(axis=1) == 1).all()
        and (values.sum(axis=1) == 1).all()
    ):
        array.values = values.argmax(axis=1)
    elif values.ndim != 1:
        raise InputError(f"{array.name} has shape {values.shape}; expected one value per sample")


def class_count(splits: Splits, shared: Mapping[str, Named], names: list[str] | None) -> int | None:
    """The width of the scores, on which all arrays agree; None where there are just confidences."""
    scores = [
        split[kind] for split in splits.values() for kind in ("logits", "probs") if kind in split
    ]
    widths = {array.name: array.values.shape[1] for array in scores}
    if weight := shared.get("weight"):
        shape = weight.values.shape
        features = {
            split["features"].values.shape[1] for split in splits.values() if "features" in split
        }
        classes = next(iter(widths.values()), len(names) if names else None)
        if len(shape) != 2:
            raise InputError(f"weight has shape {shape}; expected (classes, features)")
        if shape[0] != shape[1] and (
            shape[1] == classes != shape[0] or (features == {shape[0]} and classes != shape[0])
        ):
            raise InputError(
                f"weight has shape {shape}, which is transposed; save it as (classes, features)"
            )
        if widths or features:
            widths["weight"] = shape[0]
    if not widths:
        return None
    (first, width), *others = (widths | ({"classes": len(names)} if names else {})).items()
    for name, other in others:
        if other != width:
            raise InputError(f"{first} has {width:,} classes, but {name} has {other:,}")
    check_size(first, width, "classes", MAX_CLASSES)
    if width < 2:
        raise InputError(f"{first} has one class; at least two are needed")
    return int(width)


def head(shared: Mapping[str, Named], splits: Splits) -> Head | None:
    """The given linear layer, if it is the one that turned these features into these scores."""
    features = [split["features"] for split in splits.values() if "features" in split]
    weight, bias = shared.get("weight"), shared.get("bias")
    wide = [*features, *filter(None, [weight])]
    for other in wide[1:]:
        if other.values.shape[1] != wide[0].values.shape[1]:
            raise InputError(
                f"{wide[0].name} is {wide[0].values.shape[1]} wide, but {other.name} is"
                f" {other.values.shape[1]}"
            )
    if weight is None:
        return None
    if bias and bias.values.shape != weight.values.shape[:1]:
        raise InputError(
            f"bias has shape {bias.values.shape}; expected one value for each of"
            f" {len(weight.values)} classes"
        )
    for array in filter(None, (weight, bias)):
        _numbers(array)
    layer = Head(weight.values, bias.values if bias else None)
    for split in splits.values():
        given = split.get("logits") or split.get("probs")
        if given and "features" in split:
            _check_product(layer, split["features"], given, probabilities="logits" not in split)
    return layer


def _check_product(layer: Head, features: Named, given: Named, *, probabilities: bool) -> None:
    # Every row where that is cheap, and else as many, evenly spaced, as half a second allows.
    rows = slice(None, None, len(features.values) * layer.weight.size // (2 * 10**10) + 1)
    computed = layer.scores(features.values[rows])
    scores = given.values[rows]
    # bfloat16 and TF32 round to under 1% of a row's largest score.
    tolerance = 0.05 if probabilities else 0.015 * np.abs(computed).max(axis=1) + 1e-4
    bad = np.zeros(len(features.values), bool)
    bad[rows] = (
        np.abs((softmax(computed) if probabilities else computed) - scores).max(axis=1) > tolerance
    )
    hint = "; is the bias missing?" if layer.bias is None else ""
    given.refuse(bad, f"does not match {features.name} · weightᵀ + bias{hint}")


def train_counts(shared: Mapping[str, Named], classes: int) -> Ints | None:
    if not (counts := shared.get("train_counts")):
        return None
    if counts.values.shape != (classes,):
        raise InputError(
            f"train_counts has shape {counts.values.shape}; expected one count for each of"
            f" {classes:,} classes"
        )
    _numbers(counts)
    counts.refuse((counts.values < 0) | (counts.values % 1 != 0), "is not a count")
    return counts.values.astype(np.int64)
