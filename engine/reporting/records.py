"""A report, as types. Field names are the keys of its JSON; figures are fractions or None."""

from dataclasses import dataclass, field

from ..analysis.intervals import Gain, Interval
from ..analysis.method import Method, Scoring
from ..analysis.shipping import Origin
from ..analysis.slices import Slice
from ..analysis.tally import Goal
from ..analysis.targets import Target, Targets
from ..analysis.tiers import Tier
from ..analysis.unknowns import Detection
from ..geometry import Preprocessing
from ..runs.records import Published, Status
from ..types import Options

PerClass = list[float | None]
Intervals = list[Interval | None]


@dataclass(frozen=True)
class Diagram:
    """A reliability diagram: the edges, then one value per bin."""

    edges: list[float]
    count: list[int]
    accuracy: list[float | None]
    confidence: list[float | None]
    interval: Intervals


@dataclass(frozen=True)
class RowIntervals:
    """The 95% intervals of a row's figures, under the same names."""

    accuracy: Interval | None
    balanced_accuracy: Interval | None
    macro_f1: Interval | None
    many: Interval | None
    medium: Interval | None
    few: Interval | None
    per_class: Intervals
    precision: Intervals
    f1: Intervals
    ece: Interval | None
    nll: Interval | None
    brier: Interval | None

    def of_goal(self, goal: Goal) -> Interval | None:
        interval: Interval | None = getattr(self, goal.replace("-", "_"))
        return interval


@dataclass(frozen=True)
class RiskPoints:
    coverage: list[float]
    risk: list[float]


@dataclass(frozen=True)
class Selective:
    """Answering only when confident: the threshold that promises `target_accuracy`, if any does,
    and the share that it keeps, and their accuracy."""

    aurc: float
    curve: RiskPoints
    target_accuracy: float
    threshold: float | None = None
    coverage: float = 0.0
    accuracy: float | None = None


@dataclass(frozen=True)
class Shift:
    """Confidence on one split. The last four figures are for unknown classes alone."""

    n: int
    mean_confidence: float
    histogram: list[int]
    accuracy: float | None = None
    ece: float | None = None
    reliability: Diagram | None = None
    auroc: float | None = None
    aupr: float | None = None
    fpr95: float | None = None
    scores: dict[str, Detection] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Row:
    """One method's figures on one split."""

    inference: str
    classifier: str
    calibrator: str
    params: dict[str, float]
    """`tau` and `temperature`, where the method has them."""
    accuracy: float
    balanced_accuracy: float
    macro_f1: float
    macro_precision: float
    many: float | None
    medium: float | None
    few: float | None
    per_class: PerClass
    """Recall."""
    precision: PerClass
    f1: PerClass
    answered: list[int]
    gain: Gain
    """In the goal, over the model as trained."""
    intervals: RowIntervals
    cross_fitted: bool
    notes: list[str]

    # Of the confidence, which a file of answers alone does not have.
    ece: float | None = None
    mce: float | None = None
    ece_noise_floor: float | None = None
    confidence_gap: float | None = None
    verdict: str | None = None
    worst_class: str | None = None
    """The answer whose confidence is furthest off, if any is beyond noise."""
    reliability: Diagram | None = None
    nll: float | None = None
    brier: float | None = None

    # Details, which take further passes. Tables on the screen do without them.
    classwise_ece: float | None = None
    ece_by_group: dict[Tier, float | None] = field(default_factory=dict)
    train_accuracy: float | None = None
    selective: Selective | None = None
    shifts: dict[str, Shift] = field(default_factory=dict)

    # This takes a sort of every class's scores, so only the two main rows have it.
    average_precision: PerClass | None = None
    mean_average_precision: float | None = None

    picked: bool = False
    chosen: bool = False

    @property
    def method(self) -> Method:
        """Its method, at the τ that it was scored with."""
        return Method(self.inference, self.classifier, self.calibrator, self.params.get("tau"))

    def score(self, goal: Goal) -> float:
        return float(getattr(self, goal.replace("-", "_")))

    def tier(self, tier: Tier) -> float | None:
        """The mean recall of a tier's classes."""
        return {"many": self.many, "medium": self.medium, "few": self.few}[tier]


@dataclass(frozen=True)
class Measured:
    value: float | None
    interval: Interval | None = None


@dataclass(frozen=True)
class RecallPoints:
    recall: list[float]
    precision: list[float]


@dataclass(frozen=True)
class Promise:
    """A target, and what its threshold gives on a split."""

    target: Target
    threshold: float | None
    """On the confidence, or on the class's probability."""
    figures: dict[str, Measured]
    """The target's own figure first, under its kind; then what it costs."""
    curve: RecallPoints | None = None
    short_classes: list[str] = field(default_factory=list)
    """Those that prediction sets cover less often than the target, worst first."""


@dataclass(frozen=True, kw_only=True)
class ShippedRow(Row):
    """What `export` writes, with every threshold applied."""

    description: str
    origin: Origin
    reason: str
    warnings: list[str]
    promises: list[Promise]


@dataclass(frozen=True, kw_only=True)
class ChoiceRecord:
    """The saved choice, as it was settled."""

    inference: str
    classifier: str
    calibrator: str
    tau: float | None
    temperature: float | None
    split: str | None
    targets: Targets
    threshold: float | None


@dataclass(frozen=True, kw_only=True)
class Report:
    """Every method's figures on one split of a run."""

    run: str
    status: Status
    goal: Goal
    summary: list[str]
    split: str
    n: int
    fitted_on: str
    classes: list[str]
    train_counts: list[int] | None
    groups: list[str] | None
    """The tier of each class."""
    support: list[int]
    folds: int | None
    """Their number, if the split is cross-validated."""
    group_by: str | None
    untested: list[str]
    """The classes that lie within one group, and so were never scored on a new source."""
    by: str | None
    slices: list[Slice]
    """The shipped model's figures for each value of the column `by`."""
    scoring: Scoring
    as_trained: Row
    shipped: ShippedRow
    rows: list[Row]
    notes: list[str]
    choice: ChoiceRecord | None
    config: Options
    preprocessing: Preprocessing | None
    published: dict[str, Published] | None

    @property
    def scored_on(self) -> str:
        return f"{self.split}, cross-validated in {self.folds} folds" if self.folds else self.split

    @property
    def head_to_tail(self) -> list[int]:
        counts = self.train_counts
        return sorted(range(len(self.classes)), key=lambda index: -counts[index] if counts else 0)


@dataclass(frozen=True, kw_only=True)
class Headline:
    """What lists and the screen's header say of a run: the shipped model's figures on test."""

    description: str
    inference: str
    classifier: str
    calibrator: str
    tau: float | None
    origin: Origin
    warnings: list[str]
    split: str
    goal: Goal
    score: float
    """The goal's value."""
    accuracy: float
    balanced_accuracy: float
    macro_f1: float
    ece: float | None
    joint_score: float
    """The goal's value as trained. `joint` is that model's balanced accuracy."""
    joint: float
    joint_ece: float | None

    @classmethod
    def of(cls, as_trained: Row, shipped: ShippedRow, split: str, goal: Goal) -> "Headline":
        return cls(
            description=shipped.description,
            inference=shipped.inference,
            classifier=shipped.classifier,
            calibrator=shipped.calibrator,
            tau=shipped.params.get("tau"),
            origin=shipped.origin,
            warnings=shipped.warnings,
            split=split,
            goal=goal,
            score=shipped.score(goal),
            accuracy=shipped.accuracy,
            balanced_accuracy=shipped.balanced_accuracy,
            macro_f1=shipped.macro_f1,
            ece=shipped.ece,
            joint_score=as_trained.score(goal),
            joint=as_trained.balanced_accuracy,
            joint_ece=as_trained.ece,
        )
