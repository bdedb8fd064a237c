"""Operating points, as the user states them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from ..errors import InputError

TargetKind = Literal["recall", "precision", "accuracy", "review", "coverage"]


@dataclass(frozen=True)
class Target:
    """A class's least recall or precision, the least accuracy of the samples that are not sent
    to review, the largest share that is, or the least coverage of prediction sets."""

    kind: TargetKind
    value: float
    of_class: str | None = None

    def __post_init__(self) -> None:
        if not 0 < self.value < 1:
            example = 0.1 if self.kind == "review" else 0.9
            raise InputError(
                f"the target {self.kind} is a fraction between 0 and 1, such as {example}, not"
                f" {self.value:g}"
            )

    @property
    def slot(self) -> tuple[str, str | None]:
        """Targets of one slot set the same threshold, so only one of them can be in force."""
        return "accuracy" if self.kind == "review" else self.kind, self.of_class

    @property
    def subject(self) -> str:
        """The figure that it is about, in words."""
        words = {
            "accuracy": "accuracy of accepted",
            "review": "sent to review",
            "coverage": "coverage of sets",
        }
        return words.get(self.kind, f"{self.kind} of {self.of_class}")

    def __str__(self) -> str:
        return f"{self.subject} {'≤' if self.kind == 'review' else '≥'} {100 * self.value:g}%"


Targets = tuple[Target, ...]


def class_targets(targets: Targets) -> Targets:
    """Those that are about one class, and so can change answers."""
    return tuple(target for target in targets if target.of_class is not None)


def merged(targets: Iterable[Target], newer: Iterable[Target]) -> Targets:
    """Both sets of targets; a newer one replaces the one in its slot."""
    return tuple({target.slot: target for target in (*targets, *newer)}.values())


def stated_targets(
    target_recall: Mapping[str, float] | Mapping[int, float] | None = None,
    target_precision: Mapping[str, float] | Mapping[int, float] | None = None,
    target_accuracy: float | None = None,
    review: float | None = None,
    coverage: float | None = None,
) -> Targets:
    """Targets from the options of the commands and of the API."""
    if target_accuracy is not None and review is not None:
        raise InputError("give a target accuracy or a share to review, not both")
    targets = [Target("recall", x, str(name)) for name, x in (target_recall or {}).items()]
    targets += [Target("precision", x, str(name)) for name, x in (target_precision or {}).items()]
    overall: dict[TargetKind, float | None] = {
        "accuracy": target_accuracy,
        "review": review,
        "coverage": coverage,
    }
    return (*targets, *(Target(kind, x) for kind, x in overall.items() if x is not None))
