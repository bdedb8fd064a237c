"""The append-only log of a run, and what a reader makes of it."""

import json
import math
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import msgspec

from .paths import inside

PARTS = "parts"
"""The folder beside the log in which other jobs train ensemble members, with logs of their own."""


class _Event(msgspec.Struct, tag_field="event", kw_only=True):
    time: float = msgspec.field(default_factory=lambda: round(time.time(), 2))


class Noted(_Event, tag="note"):
    """Something that the user should know of the data or the model."""

    text: str


class Accepted(_Event, tag="ready"):
    """The input has passed every check."""


class Progressed(_Event, tag="progress"):
    """How far a task other than training has come."""

    task: str
    done: int
    total: int
    left: int | None = None
    """Seconds."""


class Began(_Event, tag="train"):
    """A model's training starts, or goes on from a checkpoint at `step`."""

    member: int
    step: int
    steps_per_epoch: int
    epochs: int


class Stepped(_Event, tag="steps"):
    """The losses of the steps up to `step`, since the last such event."""

    member: int
    step: int
    loss: list[float | None]
    lr: float | None = None
    images_per_second: float = 0
    left: int | None = None


class Validated(_Event, tag="epoch"):
    """A model's figures on validation."""

    member: int
    step: int
    loss: float | None
    balanced: float | None
    goal: float | None = None
    """The value of the run's goal."""
    many: float | None = None
    medium: float | None = None
    few: float | None = None
    overhead: float | None = None
    """The share of the time so far that went on validation, snapshots and checkpoints."""


Event = Noted | Accepted | Progressed | Began | Stepped | Validated


class EventLog:
    """Appends events, one JSON object a line. It holds no file open until the first."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: BinaryIO | None = None
        with path.open("ab") as file:
            if file.tell():
                # Ends the half-written line that a killed worker may have left.
                file.write(b"\n")

    def write(self, event: Event) -> None:
        line = json.dumps(msgspec.to_builtins(event), separators=(",", ":"))
        self._file = self._file or self._path.open("ab", buffering=0)
        self._file.write(line.encode() + b"\n")

    def close(self) -> None:
        if self._file:
            self._file.close()


def loggable(value: float | None) -> float | None:
    """The value to five digits; None for NaN, which JSON lacks."""
    return float(f"{value:.5g}") if value is not None and math.isfinite(value) else None


@dataclass
class Curves:
    """The training of one model."""

    steps_per_epoch: int = 1
    epochs: int = 0
    loss: list[float | None] = field(default_factory=list)
    """One per step."""
    pace: list[Stepped] = field(default_factory=list)
    validation: list[Validated] = field(default_factory=list)

    def recount(self, steps_per_epoch: int) -> None:
        """Count in the steps of a worker that may have another batch size."""
        then, now = self.steps_per_epoch, steps_per_epoch
        if then != now and min(then, now) > 0:
            steps = len(self.loss) * now // then
            self.loss = [self.loss[step * then // now] for step in range(steps)]
            points: list[Stepped | Validated] = [*self.pace, *self.validation]
            for point in points:
                point.step = point.step * now // then
        self.steps_per_epoch = now

    def rewind(self, step: int) -> None:
        """Forget the steps that a resumed worker is about to take again."""
        del self.loss[step:]
        self.pace = [point for point in self.pace if point.step <= step]
        self.validation = [point for point in self.validation if point.step <= step]


class History:
    """Follows a log: each `update` reads only what is new."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._read: dict[Path, int] = {}
        self.notes: list[str] = []
        self.ready = False
        """Whether the input has been accepted."""
        self.members: dict[int, Curves] = {}
        self.activity: Progressed | Stepped | None = None
        """What the worker did last."""

    @property
    def size(self) -> int:
        """Bytes read so far."""
        return sum(self._read.values())

    def update(self) -> "History":
        decoder = msgspec.json.Decoder(Event)
        folder = self._path.parent
        for path in [*folder.glob(f"{PARTS}/*/{self._path.name}"), self._path]:
            name = str(path.relative_to(folder))
            with suppress(OSError), inside(folder, name).open("rb") as file:
                file.seek(self._read.get(path, 0))
                whole_lines, newline, _ = file.read().rpartition(b"\n")
                self._read[path] = self._read.get(path, 0) + len(whole_lines) + len(newline)
                for line in whole_lines.split(b"\n"):
                    with suppress(msgspec.DecodeError, UnicodeError, KeyError):
                        self._apply(decoder.decode(line), own=path is self._path)
        return self

    def _apply(self, event: Event, *, own: bool) -> None:
        match event:
            case Noted() if own:
                self.notes.append(event.text)
            case Accepted() if own:
                self.ready = True
            case Progressed() if own:
                self.activity = event
            case Began():
                curves = self.members.setdefault(event.member, Curves())
                curves.epochs = event.epochs
                curves.recount(event.steps_per_epoch)
                curves.rewind(event.step)
            case Stepped():
                curves = self.members[event.member]
                # A reboot can lose the log's tail yet keep a later checkpoint.
                lost = event.step - len(event.loss) - len(curves.loss)
                curves.loss += [None for _ in range(lost)] + event.loss
                event.loss = []
                curves.pace.append(event)
                if own:
                    self.activity = event
            case Validated():
                self.members[event.member].validation.append(event)
