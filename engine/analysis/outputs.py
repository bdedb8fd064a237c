"""Everything known about a model on some data, as named arrays in memory or on disk."""

from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from ..text import natural_order
from ..types import Array, Bools, Floats, Ints
from . import keys
from .heads import Head, Parts
from .keys import MODEL
from .tiers import DEFAULT_GROUP_LIMITS, TIERS, Tier, tier_classes

Role = Literal["trains", "chooses", "scores", "scored-earlier", "shifted", "unknown", "unlabelled"]
"""What a split is for. A shifted one is scored too, beside the main results. An unknown one has
classes that the model never saw. Neither that nor an unlabelled one has labels. One that was
scored earlier chooses, cross-fitted as it was when it was an earlier run's only split."""

UNKNOWN = "unknown"
USUAL_ROLES: dict[str, Role] = {
    "train": "trains",
    "val": "chooses",
    "test": "scores",
    UNKNOWN: "unknown",
}
"""Of splits whose role is not stated. One of any other name is shifted."""

INFERENCES = {
    "softmax": "One pass through one model.",
    "mc-dropout": "The mean probability over several passes with dropout left on.",
    "ensemble": "The mean probability over several independently trained models.",
}

LEAST_VALIDATION = 20


@dataclass(frozen=True, eq=False)
class Outputs:
    """Arrays under the names of `keys`, and what is needed to read them."""

    classes: list[str]
    arrays: Mapping[str, Array]
    train_counts: Ints | None = None
    group_limits: tuple[int, int] = DEFAULT_GROUP_LIMITS
    from_probabilities: bool = False
    """Whether the scores are logs of given probabilities, which have lost each row's level."""
    roles: Mapping[str, Role] = field(default_factory=dict)
    fold: int | None = None
    """The fold that the heads and the training counts leave out; None for the shipped ones."""

    # Classes

    @cached_property
    def tiers(self) -> dict[Tier, Bools]:
        return tier_classes(self.train_counts, self.group_limits)

    @cached_property
    def tier_names(self) -> list[str]:
        """The tier of each class; blank without training counts."""
        if not self.tiers:
            return [""] * len(self.classes)
        return [TIERS[index] for index in np.argmax(list(self.tiers.values()), axis=0)]

    @cached_property
    def head_to_tail(self) -> Ints:
        if self.train_counts is None:
            return np.arange(len(self.classes))
        return np.argsort(-self.train_counts, kind="stable")

    @cached_property
    def name_ranks(self) -> Ints:
        rank = {name: place for place, name in enumerate(natural_order(self.classes))}
        return np.array([rank[name] for name in self.classes])

    @cached_property
    def log_train_shares(self) -> Floats | None:
        """The log of each class's share of training. One that it lacks is no rare one."""
        if self.train_counts is None:
            return None
        counts = np.where(self.train_counts, self.train_counts, self.train_counts.max() or 1)
        return np.asarray(np.log(counts / counts.sum()))

    # Splits

    def role(self, split: str) -> Role:
        return self.roles.get(split) or USUAL_ROLES.get(split, "shifted")

    @cached_property
    def splits(self) -> list[str]:
        """The splits that the model has answered: train, validation, test, then the others."""
        return [
            split
            for split in self._named_splits
            if self.has_scores(MODEL, "joint", split)
            or self.samples(split, "predictions") is not None
        ]

    @property
    def _named_splits(self) -> list[str]:
        named = filter(None, map(keys.split_of, self.arrays))
        return list(dict.fromkeys(["train", "val", "test", *named]))

    @property
    def labelled_splits(self) -> list[str]:
        return [s for s in self.splits if self.role(s) not in ("unknown", "unlabelled")]

    @property
    def shifts(self) -> list[str]:
        """The splits that are scored beside the main results."""
        others = [split for split in self.splits if self.role(split) in ("shifted", "unknown")]
        return [split for split in others if split != self.test_split]

    @cached_property
    def train_split(self) -> str:
        """What heads are fitted on. It need not be among `splits`."""
        return next(s for s, role in {**self.roles, **USUAL_ROLES}.items() if role == "trains")

    @cached_property
    def test_split(self) -> str:
        """Where results are reported."""
        preferred: list[Role] = ["scores", "chooses", "scored-earlier", "trains", "shifted"]
        return min(self.labelled_splits, key=lambda split: preferred.index(self.role(split)))

    @cached_property
    def fit_split(self) -> str:
        """Where τ, calibrators, thresholds and the pick are chosen."""
        choosing = (s for s in self.splits if self.role(s) in ("chooses", "scored-earlier"))
        return next(choosing, self.test_split)

    @property
    def cross_validated(self) -> bool:
        """Whether each test sample was scored by heads that were fitted on the other folds."""
        return "test" in self.splits and self.is_cross_validated("test")

    def is_cross_validated(self, split: str) -> bool:
        """Whether several folds score a split. A final model's held-out images are just one."""
        return self.folds(split) is not None and len(self.by_fold) > 1

    @cached_property
    def thin(self) -> bool:
        """Whether validation is tiny, or misses most of the rarer half of the classes."""
        support = np.bincount(self.labels(self.fit_split), minlength=len(self.classes))
        if support.sum() < LEAST_VALIDATION:
            return True
        if self.train_counts is None:
            return False
        trained = np.count_nonzero(self.train_counts)
        tail = self.head_to_tail[trained // 2 : trained]
        return bool(2 * np.count_nonzero(support[tail]) < len(tail))

    def samples(self, split: str, field: keys.Field) -> Array | None:
        """One value per sample, if the run has that field."""
        return self.arrays.get(keys.samples(split, field))

    def labels(self, split: str) -> Ints:
        return np.asarray(self.arrays[keys.samples(split, "labels")])

    def paths(self, split: str, rows: Ints) -> list[str]:
        """Where each sample came from: its file, or else its position."""
        paths = self.samples(split, "paths")
        return [f"{split}[{row}]" for row in rows] if paths is None else list(paths[rows])

    def sampled(self, split: str, rows: Ints) -> "Outputs":
        """The same outputs with only some rows of one split."""
        cut = {key: self.arrays[key][rows] for key in self.arrays if keys.split_of(key) == split}
        return self.with_arrays(cut)

    # Folds

    def folds(self, split: str) -> Ints | None:
        """The fold whose heads score each sample; None where the shipped heads score them all."""
        folds = None if split == self.train_split else self.samples(split, "folds")
        return None if folds is None else np.asarray(folds)

    @cached_property
    def by_fold(self) -> list["Outputs"]:
        """The same outputs with each fold's own heads and counts; empty if there are no folds."""
        folds = self.samples(self.train_split, "folds")
        if folds is None:
            return []
        each = (self.samples(split, "folds") for split in self._named_splits)
        last = max(some.max() for some in each if some is not None)
        labels, classes = self.labels(self.train_split), len(self.classes)
        return [
            replace(self, fold=n, train_counts=np.bincount(labels[folds != n], minlength=classes))
            for n in range(last + 1)
        ]

    @property
    def training_rows(self) -> Bools | slice:
        """The rows of the training split that the heads are fitted on."""
        if self.fold is None:
            return slice(None)
        return np.asarray(self.samples(self.train_split, "folds") != self.fold)

    def out_of_fold(
        self, split: str, compute: Callable[["Outputs", Ints | slice], Floats]
    ) -> Floats:
        """Compute a value for each row of a split, from the outputs whose heads may score it."""
        folds = self.folds(split)
        if folds is None:
            return compute(self, slice(None))
        rows = {int(fold): np.flatnonzero(folds == fold) for fold in np.unique(folds)}
        values = np.concatenate([compute(self.by_fold[fold], rows[fold]) for fold in rows])
        return values[np.argsort(np.concatenate(list(rows.values())))]

    # Models

    @property
    def has_score_vectors(self) -> bool:
        """Whether there is a score for every class, and not just an answer."""
        return self.has_scores(MODEL, "joint", self.fit_split)

    @property
    def has_confidence(self) -> bool:
        return self.has_score_vectors or self.samples(self.fit_split, "confidences") is not None

    @cached_property
    def members(self) -> dict[str, list[str]]:
        """The members behind each available inference."""

        def numbered(name: Callable[[int], str]) -> list[str]:
            found: list[str] = []
            while self.has_scores(name(len(found)), "joint", self.fit_split):
                found.append(name(len(found)))
            return found

        several = {"mc-dropout": numbered(keys.dropout_pass), "ensemble": numbered(keys.model)}
        return {"softmax": [MODEL]} | {name: ms for name, ms in several.items() if len(ms) > 1}

    def features(self, split: str, member: str = MODEL) -> Floats | None:
        return self.arrays.get(keys.features(member, split))

    def part(self, member: str, classifier: str, name: keys.Part) -> Floats | None:
        return self.arrays.get(keys.part(member, classifier, name, self.fold))

    def parts(self, member: str, classifier: str) -> Parts:
        """All that was trained or fitted for a classifier."""
        found = {name: self.part(member, classifier, name) for name in get_args(keys.Part)}
        return {name: part for name, part in found.items() if part is not None}

    def head(self, member: str, name: str) -> Head | None:
        parts = self.parts(member, name)
        return Head.of(parts) if "weight" in parts else None

    def has_scores(self, member: str, head: str, split: str) -> bool:
        return keys.scores(member, split, head) in self.arrays or (
            keys.features(member, split) in self.arrays
            and keys.part(member, head, "weight") in self.arrays
        )

    def scores(self, member: str, head: str, split: str) -> Floats:
        """A head's scores: stored, or else computed from the features, as for training's."""
        stored = self.arrays.get(keys.scores(member, split, head))
        if stored is not None:
            return stored
        features = self.features(split, member)
        assert features is not None
        return self.apply_head(member, head, split, features)

    def apply_head(self, member: str, head: str, split: str, features: Floats) -> Floats:
        """Score a split's features, each by a head that may score its sample."""

        def scores(outputs: Outputs, rows: Ints | slice) -> Floats:
            layer = outputs.head(member, head)
            assert layer is not None
            return layer.scores(features[rows])

        return self.out_of_fold(split, scores)

    def with_arrays(self, arrays: dict[str, Array]) -> "Outputs":
        """The same outputs with some arrays added or replaced."""
        return replace(self, arrays=ChainMap(arrays, self.arrays))  # type: ignore[arg-type]

    def weight_norms(self, member: str = MODEL, head: str = "joint") -> Floats | None:
        """‖w_c‖ for each class."""
        if (member, head) not in self._norms:
            w = self.part(member, head, "weight")
            squares = None if w is None else np.einsum("ij,ij->i", w, w, dtype=np.float64)
            self._norms[member, head] = None if squares is None else np.sqrt(squares)
        return self._norms[member, head]

    @cached_property
    def _norms(self) -> dict[tuple[str, str], Floats | None]:
        return {}


def head_arrays(
    member: str, classifier: str, parts: Parts, fold: int | None = None
) -> dict[str, Array]:
    """A classifier's fitted parts under their keys."""
    return {keys.part(member, classifier, name, fold): part for name, part in parts.items()}
