"""Everything known about a model on some data, as named arrays in memory or on disk.

SPLIT/labels, images, paths        the samples; `unknown` has no labels
SPLIT/predictions, confidences     only where there are no scores
MEMBER/SPLIT/features              MEMBER is model0, model1, … or, for MC dropout, pass0, …
MEMBER/SPLIT/HEAD                  the scores of a head: joint, crt or ncm
MEMBER/heads/CLASSIFIER/PART       weight, bias, centre or scale
"""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..text import natural_order
from ..types import Array, Floats, Ints
from .accuracy import DEFAULT_GROUP_LIMITS, GROUPS, Groups, group_classes
from .heads import Head

MODEL = "model0"
UNKNOWN = "unknown"
STANDARD_SPLITS = ("train", "val", "test")

INFERENCES = {
    "softmax": "One pass through one model.",
    "mc-dropout": "The mean probability over several passes with dropout left on.",
    "ensemble": "The mean probability over several independently trained models.",
}


@dataclass(frozen=True, eq=False)
class Outputs:
    classes: list[str]
    arrays: Mapping[str, Array]
    train_counts: Ints | None = None
    group_limits: tuple[int, int] = DEFAULT_GROUP_LIMITS
    from_probabilities: bool = False
    """Whether the scores are logs of given probabilities, which have lost each row's level."""

    @cached_property
    def groups(self) -> Groups:
        return group_classes(self.train_counts, self.group_limits)

    @cached_property
    def group_names(self) -> list[str]:
        """The group of each class; blank without training counts."""
        if not self.groups:
            return [""] * len(self.classes)
        return [GROUPS[index] for index in np.argmax(list(self.groups.values()), axis=0)]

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
    def splits(self) -> list[str]:
        """The splits that can be scored: the standard ones, then shifts and `unknown`."""
        named = dict.fromkeys(key.split("/")[-2] for key in self.arrays)
        return [
            split
            for split in dict.fromkeys([*STANDARD_SPLITS, *named])
            if self.has_scores(MODEL, "joint", split) or f"{split}/confidences" in self.arrays
        ]

    @property
    def shifts(self) -> list[str]:
        others = [split for split in self.splits if split not in STANDARD_SPLITS]
        return [split for split in others if split != self.test_split]

    @property
    def test_split(self) -> str:
        """Where results are reported."""
        labelled = [split for split in self.splits if split != UNKNOWN]
        return next((s for s in ("test", "val", "train") if s in labelled), labelled[0])

    @property
    def fit_split(self) -> str:
        """Where τ, T and thresholds are chosen."""
        return "val" if "val" in self.splits else self.test_split

    @property
    def scored(self) -> bool:
        """Whether there are whole score vectors, and not just confidences."""
        return self.has_scores(MODEL, "joint", self.fit_split)

    @cached_property
    def members(self) -> dict[str, list[str]]:
        """The members behind each available inference."""

        def numbered(kind: str) -> list[str]:
            found: list[str] = []
            while self.has_scores(f"{kind}{len(found)}", "joint", self.fit_split):
                found.append(f"{kind}{len(found)}")
            return found

        several = {"mc-dropout": numbered("pass"), "ensemble": numbered("model")}
        return {"softmax": [MODEL]} | {name: ms for name, ms in several.items() if len(ms) > 1}

    def labels(self, split: str) -> Ints:
        return np.asarray(self.arrays[f"{split}/labels"])

    def features(self, split: str, member: str = MODEL) -> Floats | None:
        return self.arrays.get(f"{member}/{split}/features")

    def paths(self, split: str, rows: Ints) -> list[str]:
        """Where each sample came from: its file, or else its position."""
        paths = self.arrays.get(f"{split}/paths")
        if paths is None:
            return [f"{split}[{row}]" for row in rows]
        return [path.decode(errors="replace") for path in paths[rows]]

    def part(self, member: str, classifier: str, name: str) -> Floats | None:
        """A fitted array. The MC passes share the first model's heads."""
        owner = MODEL if member.startswith("pass") else member
        return self.arrays.get(f"{owner}/heads/{classifier}/{name}")

    def head(self, member: str, name: str) -> Head | None:
        weight, bias, centre = (self.part(member, name, p) for p in ("weight", "bias", "centre"))
        return None if weight is None else Head(weight, bias, centre)

    def has_scores(self, member: str, head: str, split: str) -> bool:
        return f"{member}/{split}/{head}" in self.arrays or (
            f"{member}/{split}/features" in self.arrays
            and f"{member}/heads/{head}/weight" in self.arrays
        )

    def scores(self, member: str, head: str, split: str) -> Floats:
        """Stored, or else computed from the features, as for the training split."""
        stored = self.arrays.get(f"{member}/{split}/{head}")
        if stored is not None:
            return stored
        layer = self.head(member, head)
        features = self.features(split, member)
        assert layer is not None
        assert features is not None
        return layer.scores(features)

    def sampled(self, split: str, rows: Ints) -> "Outputs":
        """The same outputs with only some rows of one split."""
        keys = [key for key in self.arrays if key.split("/")[-2] == split]
        cut = {key: self.arrays[key][rows] for key in keys}
        return replace(self, arrays=ChainMap(cut, self.arrays))  # type: ignore[arg-type]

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
    member: str, classifier: str, parts: Mapping[str, Floats | None]
) -> dict[str, Array]:
    """A classifier's fitted parts under their keys."""
    prefix = f"{member}/heads/{classifier}"
    return {f"{prefix}/{name}": part for name, part in parts.items() if part is not None}


def encode_paths(paths: list[str]) -> Array:
    """As UTF-8, a quarter of the size of NumPy's text arrays."""
    return np.array([path.encode(errors="surrogateescape") for path in paths], np.bytes_)
