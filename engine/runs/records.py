"""The JSON files of a run, as types. docs/runs.md describes the format."""

from dataclasses import dataclass, field
from typing import Literal

from ..analysis.outputs import Role
from ..analysis.tiers import DEFAULT_GROUP_LIMITS
from ..geometry import Geometry, Preprocessing
from ..types import Options

FORMAT = 2

Kind = Literal["trained", "evaluated", "imported", "recorded"]
"""Who made the arrays. A recorded run is written by the user's own script, not by our worker."""

Status = Literal[
    "queued", "running", "finished", "stopped", "failed", "interrupted",
    "damaged", "foreign", "newer",
]  # fmt: skip
"""The last three are never written: they describe a folder whose manifest cannot be used."""

ACTIVE: tuple[Status, ...] = ("queued", "running")


@dataclass(frozen=True)
class SlurmJob:
    id: str
    submitted: float
    user: int | None = None
    """The id of the user who submitted it."""


@dataclass(frozen=True)
class Published:
    """A paper's figures for a model on one data set."""

    accuracy: float
    ece: float


@dataclass(frozen=True)
class Manifest:
    """manifest.json: what a run is, how it stands, and which of its arrays count."""

    kind: Kind | None
    status: Status
    created: float
    config: Options
    """As requested; and every option, once the worker has settled them."""
    arrays: list[str] = field(default_factory=list)
    revision: int = 0
    """Grows with each change to the arrays or to the live snapshot."""
    request: Options | None = None
    directory: str = "."
    """Where the run was started, for a model that is the user's own code."""
    error: str | None = None
    refused: bool = False
    """Whether the error is in the user's input."""
    host: str | None = None
    pid: int | None = None
    job: SlurmJob | None = None
    member: int | None = None
    """In a part of a run: the ensemble member that it trains."""
    fold: int | None = None
    """In a part of a run: the fold that its member leaves out."""
    device: str | None = None
    versions: dict[str, str] | None = None
    """Of the libraries. They are written last of the set-up, and so mark the run as begun."""
    published: dict[str, Published] | None = None
    ltui_format: int = FORMAT

    @property
    def active(self) -> bool:
        return self.status in ACTIVE

    @property
    def resumable(self) -> bool:
        return not self.active and self.status != "finished"


@dataclass(frozen=True)
class DataCard:
    """data.json: what the samples are, and how they reach the model."""

    classes: list[str] = field(default_factory=list)
    train_counts: list[int] | None = None
    groups: tuple[int, int] = DEFAULT_GROUP_LIMITS
    """The limits of few and of many."""
    roles: dict[str, Role] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    input: Literal["images", "logits", "probabilities"] = "images"
    native: Geometry | None = None
    preprocessing: Preprocessing | None = None
    fingerprint: str | None = None
    checkpoint_fingerprint: str | None = None
    columns: list[str] = field(default_factory=list)
    """The names of the further columns of the user's list, in the order of their arrays."""
    group_by: str | None = None
    """The column whose values keep samples together."""
    untested: list[int] = field(default_factory=list)
    """The classes that lie within one group, and so are untested on new sources."""
    folds: int = 0
    """If the test split is cross-validated: the number of folds."""
