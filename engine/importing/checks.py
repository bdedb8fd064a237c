"""What imported arrays must satisfy. Every message names the array and any row at fault."""

import numpy as np

from ..analysis.heads import Head
from ..analysis.outputs import UNKNOWN
from ..analysis.scores import softmax
from ..array_files import check_shape
from ..errors import InputError
from ..limits import MAX_CLASSES, check_size
from ..types import Array, Ints
from .proposal import SCORE_ROLES, ByRole, Named, Proposal

LARGEST_SCORE = 1e15
"""Its square still fits in float32."""


def check_lengths(arrays: list[Named]) -> None:
    """Check that a split's arrays have one row for each sample, and are within the limits."""
    for array in arrays:
        check_shape(array.name, array.values.shape)
        if not array.values.size:
            raise InputError(f"{array.name} is empty")
        if len(array.values) != len(arrays[0].values):
            raise InputError(
                f"{arrays[0].name} has {len(arrays[0].values):,} rows, but {array.name} has"
                f" {len(array.values):,}"
            )


def check_split(name: str, split: ByRole) -> None:
    """Check that a split has labels and finite scores, and give each array its standard type."""
    for role, array in split.items():
        if role in (*SCORE_ROLES, "features", "confidences"):
            _as_numbers(array)
            if array.values.ndim > 2 or (role == "features" and array.values.ndim < 2):
                raise InputError(
                    f"{array.name} has shape {array.values.shape}; expected one row per sample"
                )
        if role == "paths" or (role == "confidences" and array.is_matrix):
            as_column(array)
    if name != UNKNOWN and "labels" not in split:
        raise InputError(
            f"{next(iter(split.values())).name} has no labels; add {name}_labels, or pass"
            " --label-column NAME or --labels FILE"
        )


def _as_numbers(array: Named) -> None:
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


def is_one_hot(values: Array) -> bool:
    return bool(
        values.ndim == 2
        and values.size
        and values.dtype.kind in "biuf"
        and (values.max(axis=1) == 1).all()
        and (np.count_nonzero(values, axis=1) == 1).all()
    )


def as_column(array: Named) -> None:
    """Bring an array to one value per sample, from a column vector or from one-hot rows."""
    values = array.values
    if values.ndim == 2 and values.shape[1] == 1:
        array.values = values[:, 0]
    elif is_one_hot(values):
        array.values = values.argmax(axis=1)
        array.remarks.append("one-hot")
    elif values.ndim != 1:
        if values.ndim == 2 and values.dtype.kind in "biuf":
            several = (values == 1).sum(axis=1) > 1
            array.refuse(several, "has several labels; ltui needs one class per sample")
        raise InputError(f"{array.name} has shape {values.shape}; expected one value per sample")


def score_width(proposal: Proposal) -> int | None:
    """Count the classes that all scores and the head agree on; None where there are neither."""
    widths = {
        array.name: array.values.shape[1] if array.is_matrix else 2
        for array in proposal.arrays("logits", "probs")
    }
    names = proposal.shared.get("classes")
    if weight := proposal.shared.get("weight"):
        shape = weight.values.shape
        features = {array.values.shape[1] for array in proposal.arrays("features")}
        classes = next(iter(widths.values()), len(names.values) if names else None)
        if len(shape) != 2:
            raise InputError(f"{weight.name} has shape {shape}; expected (classes, features)")
        rows = max(shape[0], 2)
        if rows not in (shape[1], classes) and (shape[1] == classes or features == {shape[0]}):
            raise InputError(
                f"{weight.name} has shape {shape}, which is transposed; save it as (classes,"
                " features)"
            )
        if widths or features:
            widths[weight.name] = rows
    if not widths:
        return None
    if names:
        widths["classes"] = len(names.values)
    (first, width), *others = widths.items()
    for name, other in others:
        if other != width:
            raise InputError(f"{first} has {width:,} classes, but {name} has {other:,}")
    check_size(first, width, "classes", MAX_CLASSES)
    return int(width)


def head(proposal: Proposal) -> Head | None:
    """Build the given linear layer, and check that it turns the features into the scores."""
    features = list(proposal.arrays("features"))
    weight, bias = proposal.shared.get("weight"), proposal.shared.get("bias")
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
            f"{bias.name} has shape {bias.values.shape}; expected one value for each of"
            f" {len(weight.values)} classes"
        )
    for array in filter(None, (weight, bias)):
        _as_numbers(array)
    layer = Head(weight.values, bias.values if bias else None)
    for split in proposal.splits.values():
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


def train_counts(proposal: Proposal, classes: int) -> Ints | None:
    if not (counts := proposal.shared.get("train_counts")):
        return None
    if counts.values.shape != (classes,):
        raise InputError(
            f"train_counts has shape {counts.values.shape}; expected one count for each of"
            f" {classes:,} classes"
        )
    _as_numbers(counts)
    counts.refuse((counts.values < 0) | (counts.values % 1 != 0), "is not a count")
    return counts.values.astype(np.int64)
