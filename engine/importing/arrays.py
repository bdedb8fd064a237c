"""Named arrays, checked against one another and turned into `Outputs`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ..analysis import keys
from ..analysis.heads import Head
from ..analysis.outputs import UNKNOWN, Outputs, head_arrays
from ..analysis.sampling import can_spare_a_fifth, fifth_note, validation_fifth
from ..analysis.scores import floored_log
from ..analysis.texts import encode_texts
from ..analysis.tiers import DEFAULT_GROUP_LIMITS
from ..errors import InputError, listing
from ..types import Array, Floats
from . import array_names, checks, class_lists, plausibility, score_kinds, two_classes
from .classes import Numbering, mentioned, number_classes
from .proposal import SCORE_ROLES, ByRole, ImportFlags, Proposal


@dataclass(frozen=True)
class Imported:
    outputs: Outputs
    notes: list[str] = field(default_factory=list)
    """The first says how the input was read, unless its names say it all."""
    columns: list[str] = field(default_factory=list)
    """The names of a table's further columns."""


def from_arrays(
    given: Mapping[str, Array],
    scores: str | None = None,
    groups: tuple[int, int] = DEFAULT_GROUP_LIMITS,
) -> Imported:
    """Check arrays with names such as val_logits. `scores`, 'logits' or 'probs', overrides them."""
    flags = ImportFlags(scores=scores)
    return from_proposal(array_names.propose(given, flags), flags, groups)


def from_proposal(proposal: Proposal, flags: ImportFlags, groups: tuple[int, int]) -> Imported:
    """Check a reading against the data, and build the outputs that it gives."""
    if not any(proposal.arrays(*SCORE_ROLES, "features", "predictions", "confidences")):
        found = [*(array.name for array in proposal.arrays("labels", "paths")), *proposal.unused]
        raise InputError(
            "found no scores: expected arrays such as test_logits or test_probs, with test_labels;"
            f" found {listing(found) or 'none'}. --score-columns names others"
        )
    for name, split in proposal.splits.items():
        checks.check_split(name, split)
    class_lists.apply(proposal, flags)
    score_kinds.settle(proposal, flags, _class_count(proposal))
    width = checks.score_width(proposal)
    held_out = _held_out(proposal, width)
    numbering = two_classes.widen(proposal, number_classes(proposal, width), flags)
    head = checks.head(proposal)
    counts = checks.train_counts(proposal, len(numbering.classes))
    if counts is None and "train" in numbering.labels:
        counts = np.bincount(numbering.labels["train"], minlength=len(numbering.classes))

    arrays: dict[str, Array] = {}
    for name, split in proposal.splits.items():
        arrays |= _split_arrays(name, split, numbering, head, has_scores=width is not None)
        arrays |= _column_arrays(name, split, proposal.columns)
    notes = plausibility.check(proposal, numbering, arrays, flags)

    from_probabilities = any(
        "probs" in split and not (head and "features" in split)
        for split in proposal.splits.values()
    )
    if head and from_probabilities:
        notes.append("The weight is not used: τ-norm needs logits or features, not probabilities")
    elif head:
        arrays |= head_arrays(keys.MODEL, "joint", head.parts)
    if proposal.splits.get("train", {}).keys() - {"labels", "paths"} and len(held_out) == 1:
        arrays = _with_validation(arrays, held_out[0], notes)
    if reading := proposal.reading():
        notes.insert(0, reading)
    outputs = Outputs(numbering.classes, arrays, counts, groups, from_probabilities)
    return Imported(outputs, notes, list(proposal.columns))


def _column_arrays(name: str, split: ByRole, columns: dict[str, Array]) -> dict[str, Array]:
    """A split's rows of the further columns. Its labels may be from another file; answers never."""
    if not columns:
        return {}
    roles = (*SCORE_ROLES, "predictions", "confidences")
    rows = next(array.table_rows for role, array in split.items() if role in roles)
    return {keys.column(name, n): values[rows] for n, values in enumerate(columns.values())}


def _class_count(proposal: Proposal) -> int:
    """Count the classes that are listed or, before the scores are understood, mentioned."""
    if names := proposal.shared.get("classes"):
        return len(names.values)
    labels, predictions = mentioned(proposal, "labels"), mentioned(proposal, "predictions")
    return len(labels | predictions) if labels & predictions else len(labels)


def _held_out(proposal: Proposal, width: int | None) -> list[str]:
    """List those of val and test that were given, and check that results can rest on them."""
    if width is None:
        needed = "confidences" if any(proposal.arrays("confidences")) else "predictions"
        enough = {needed}
    else:
        needed = "logits"
        enough = {"logits", "probs", "features"} if "weight" in proposal.shared else {*SCORE_ROLES}
    scored = [name for name, split in proposal.splits.items() if enough & split.keys()]
    labelled = [name for name in scored if name != UNKNOWN]
    if not labelled:
        raise InputError(
            "found no labelled scores: features need the head's weight, or logits beside them"
        )
    for name, split in proposal.splits.items():
        if name != "train" and name not in scored:
            raise InputError(
                f"{listing(array.name for array in split.values())} cannot be scored like the other"
                f" splits: add {name}_{needed}, or leave it out with --ignore"
            )
    held_out = [name for name in scored if name in ("val", "test")]
    if not held_out and len(proposal.splits.keys() - {UNKNOWN}) > 1:
        raise InputError(
            f"none of the splits {listing(proposal.splits)} is named val or test; rename the"
            " held-out one or, if a column is not the splits, leave it out with --ignore"
        )
    return held_out


def _split_arrays(
    name: str, split: ByRole, numbering: Numbering, head: Head | None, *, has_scores: bool
) -> dict[str, Array]:
    arrays: dict[str, Array] = {}
    if name in numbering.labels:
        arrays[keys.samples(name, "labels")] = numbering.labels[name]
    if "paths" in split:
        paths = [str(path) for path in split["paths"].values.tolist()]
        arrays[keys.samples(name, "paths")] = encode_texts(paths)
    if "features" in split:
        arrays[keys.features(keys.MODEL, name)] = split["features"].values
    if (logits := _logits(name, split, head)) is not None:
        arrays[keys.scores(keys.MODEL, name)] = logits
    if not has_scores and name in numbering.predictions:
        arrays[keys.samples(name, "predictions")] = numbering.predictions[name]
    if not has_scores and "confidences" in split:
        arrays[keys.samples(name, "confidences")] = split["confidences"].values.astype(np.float64)
    return arrays


def _logits(name: str, split: ByRole, head: Head | None) -> Floats | None:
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


def _with_validation(arrays: dict[str, Array], source: str, notes: list[str]) -> dict[str, Array]:
    """Make the one held-out split test, less a fifth for validation if it can spare that."""
    labels = arrays[keys.samples(source, "labels")]
    spares = can_spare_a_fifth(labels)
    fifth = validation_fifth(labels) & spares
    notes.append(fifth_note(source, spared=spares))
    # Samples keep the positions that the user knows them by.
    positions = encode_texts([f"{source}[{row}]" for row in range(len(fifth))])
    result = {}
    for key, values in ({keys.samples(source, "paths"): positions} | arrays).items():
        if keys.split_of(key) != source:
            result[key] = values
            continue
        if spares:
            result[keys.moved(key, "val")] = values[fifth]
        result[keys.moved(key, "test")] = values[~fifth]
    return result
