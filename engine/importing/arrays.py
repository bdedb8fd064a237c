"""Named arrays, checked against one another and turned into `Outputs`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ..analysis.accuracy import DEFAULT_GROUP_LIMITS
from ..analysis.heads import Head
from ..analysis.outputs import MODEL, UNKNOWN, Outputs, encode_paths, head_arrays
from ..analysis.sampling import validation_fifth
from ..analysis.scores import floored_log
from ..errors import InputError, listing
from ..labels import standard_split
from ..types import Array, Floats
from . import checks
from .checks import Named
from .classes import number_labels

KINDS = {
    "logits": ("logits", "logit"),
    "probs": ("probs", "prob", "probabilities", "proba"),
    "scores": ("scores", "outputs"),
    "features": ("features", "feats", "embeddings"),
    "labels": ("labels", "label", "targets", "y"),
    "predictions": ("predictions", "preds"),
    "confidences": ("confidences", "confidence"),
    "paths": ("paths", "path"),
}
SHARED = ("weight", "bias", "train_counts", "classes")
SPLIT_ALIASES = {"": "test", "pred": "test", "true": "test", "ood": UNKNOWN}
"""The one split of `logits` or `y_true` is scored as test."""

Split = dict[str, Named]


@dataclass(frozen=True)
class Imported:
    outputs: Outputs
    notes: list[str] = field(default_factory=list)


def from_arrays(
    given: Mapping[str, Array],
    scores: str | None = None,
    groups: tuple[int, int] = DEFAULT_GROUP_LIMITS,
) -> Imported:
    """`scores` is 'logits' or 'probs', for arrays whose name does not say."""
    splits, shared, ignored = _sort_out(given, scores)
    if not any(split.keys() - {"labels", "paths"} for split in splits.values()):
        raise InputError(
            "found no scores: expected arrays such as test_logits or test_probs, with "
            f"test_labels; found {listing(given) or 'none'}"
        )
    notes = [f"Ignored arrays with other names: {listing(ignored)}"] if ignored else []
    for name, split in splits.items():
        checks.check_split(name, split)
    names = (
        [str(n) for n in shared["classes"].values.astype(str).ravel()]
        if "classes" in shared
        else None
    )
    width = checks.class_count(splits, shared, names)
    head = checks.head(shared, splits)
    classes, labels = number_labels(splits, names, width)
    counts = checks.train_counts(shared, len(classes))
    if counts is None and "train" in labels:
        counts = np.bincount(labels["train"]["labels"], minlength=len(classes))

    arrays: dict[str, Array] = {}
    from_probabilities = False
    for name, split in splits.items():
        arrays |= {f"{name}/{kind}": values for kind, values in labels.get(name, {}).items()}
        if "paths" in split:
            arrays[f"{name}/paths"] = encode_paths(split["paths"].values.astype(str).tolist())
        if "features" in split:
            arrays[f"{MODEL}/{name}/features"] = split["features"].values
        if width is None:
            if "confidences" in split:
                arrays[f"{name}/confidences"] = split["confidences"].values.astype(np.float64)
        elif (logits := _logits(name, split, head)) is not None:
            arrays[f"{MODEL}/{name}/joint"] = logits
            from_probabilities |= "logits" not in split and not (head and "features" in split)
    if head and from_probabilities:
        notes.append("The weight is not used: τ-norm needs logits or features, not probabilities")
    elif head:
        arrays |= head_arrays(MODEL, "joint", vars(head))

    held_out = _held_out(splits, Outputs(classes, arrays).splits)
    if "train" in splits and splits["train"].keys() - {"labels", "paths"} and len(held_out) == 1:
        arrays = _with_validation(arrays, held_out[0])
        notes.append(
            f"Validation is a fixed fifth of the given {held_out[0]} split, and test is the rest"
        )
    return Imported(Outputs(classes, arrays, counts, groups, from_probabilities), notes)


def _held_out(splits: dict[str, Split], scored: list[str]) -> list[str]:
    """Those of val and test that were given, if results can rest on them."""
    for name, split in splits.items():
        if name != "train" and name not in scored:
            raise InputError(
                f"{listing(array.name for array in split.values())} cannot be scored like the other"
                f" splits: add {name}_logits, or {name}_features and the head's weight"
            )
    held_out = [name for name in scored if name in ("val", "test")]
    labelled = [name for name in scored if name != UNKNOWN]
    if not labelled:
        raise InputError(
            "found no labelled scores: features need the head's weight, or logits beside them"
        )
    if not held_out and len({*labelled, *splits} - {UNKNOWN}) > 1:
        raise InputError(
            f"none of the splits {listing(splits)} is named val or test; rename the held-out one"
        )
    return held_out


def _sort_out(
    given: Mapping[str, Array], scores: str | None
) -> tuple[dict[str, Split], Split, list[str]]:
    splits: dict[str, Split] = {}
    shared, ignored = {}, []
    for name, values in given.items():
        if name.lower() in SHARED:
            shared[name.lower()] = Named(name, values)
        elif parsed := _parse(name.lower()):
            split, kind = parsed
            if kind == "scores" and not scores:
                raise InputError(
                    f"{name} may be logits or probabilities; say which with --scores logits or"
                    " --scores probs"
                )
            kind = scores if kind == "scores" and scores else kind
            if (
                other := splits.setdefault(split, {}).setdefault(kind, Named(name, values))
            ).name != name:
                raise InputError(f"{other.name} and {name} are both the {kind} of {split}")
        else:
            ignored.append(name)
    return splits, shared, ignored


def _parse(name: str) -> tuple[str, str] | None:
    """(split, kind) from 'val_logits', 'logits_val' or plain 'logits'."""
    words = re.split(r"[_\-/ ]", name)
    for word, rest in ((words[-1], words[:-1]), (words[0], words[1:])):
        for kind, spellings in KINDS.items():
            split = "_".join(rest)
            if word in spellings and re.fullmatch(r"(\w[\w.]{0,60})?", split) and split != "heads":
                return SPLIT_ALIASES.get(split) or standard_split(split) or split, kind
    return None


def _logits(name: str, split: Split, head: Head | None) -> Floats | None:
    if "logits" in split:
        return split["logits"].values
    if head and "features" in split:
        # Training logits are many and seldom needed, so they are computed on demand.
        return None if name == "train" else head.scores(split["features"].values)
    if "probs" in split:
        probs = split["probs"].values
        return floored_log(
            probs.astype(np.float64 if probs.size < 1 << 24 else np.result_type(probs, np.float32))
        )
    return None


def _with_validation(arrays: dict[str, Array], source: str) -> dict[str, Array]:
    fifth = validation_fifth(arrays[f"{source}/labels"])
    # Samples keep the positions that the user knows them by.
    positions = encode_paths([f"{source}[{row}]" for row in range(len(fifth))])
    result = {}
    for key, values in ({f"{source}/paths": positions} | arrays).items():
        *member, split, kind = key.split("/")
        if split != source or not fifth.any():
            result[key] = values
        else:
            result["/".join([*member, "val", kind])] = values[fifth]
            result["/".join([*member, "test", kind])] = values[~fifth]
    return result
