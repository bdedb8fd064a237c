"""The names of a run's arrays. No other module spells one out.

SPLIT/FIELD                    one value per sample
SPLIT/columnN                  the Nth further column of the user's list, as UTF-8
MEMBER/SPLIT/features          MEMBER is model0, model1, … or, for MC dropout, pass0, …
MEMBER/SPLIT/HEAD              the scores of a head: joint, crt, ncm or lda
MEMBER/heads/CLASSIFIER/PART   what was trained or fitted
MEMBER/foldK/CLASSIFIER/PART   the same, without the samples of fold K
"""

from typing import Literal

Field = Literal[
    "labels", "paths", "images", "identities", "groups", "near_copies", "folds", "predictions",
    "confidences",
]  # fmt: skip
"""`identities` are hashes of content. Samples with one number in `groups` are not independent.
`near_copies` marks those of a training image. Under cross-validation, `folds` says whose heads
score a sample, and never train on it. `predictions` and `confidences` are there only where there
are no scores."""

Part = Literal["weight", "bias", "centre", "scale"]

HEADS = "heads"
"""No split may have this name."""


def model(index: int) -> str:
    """The member that is an ensemble's `index`th model."""
    return f"model{index}"


def dropout_pass(index: int) -> str:
    """The member that is the first model's `index`th pass of MC dropout."""
    return f"pass{index}"


MODEL = model(0)


def samples(split: str, field: Field) -> str:
    return f"{split}/{field}"


def column(split: str, index: int) -> str:
    return f"{split}/column{index}"


def features(member: str, split: str) -> str:
    return f"{member}/{split}/features"


def scores(member: str, split: str, head: str = "joint") -> str:
    return f"{member}/{split}/{head}"


def part(member: str, classifier: str, name: Part, fold: int | None = None) -> str:
    """The key of a fitted array. Passes of MC dropout share the first model's heads."""
    owner = MODEL if member.startswith("pass") else member
    heads = HEADS if fold is None else f"fold{fold}"
    return f"{owner}/{heads}/{classifier}/{name}"


def split_of(key: str) -> str | None:
    """The split whose samples are this array's rows; None for a head's part."""
    *_, split, _ = words = key.split("/")
    return None if len(words) == 4 else split


def moved(key: str, split: str) -> str:
    """The key of the same array in another split."""
    *member, _, name = key.split("/")
    return "/".join([*member, split, name])


def is_computed(key: str) -> bool:
    """Whether the array is some member's, and not a field of the samples."""
    return key.count("/") > 1


def belongs_to(key: str, member: str) -> bool:
    return key.startswith(f"{member}/") and is_computed(key)


def is_column(key: str) -> bool:
    return key.count("/") == 1 and key.split("/")[1].startswith("column")


def is_text(key: str) -> bool:
    """Whether the array holds a string per sample."""
    return key.count("/") == 1 and key.split("/")[1].startswith(("paths", "column"))
