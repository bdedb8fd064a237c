"""The append-only log of a run, and what a reader makes of it."""

import json
import math
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..types import Json

PARTS = "parts"
"""The folder beside the log in which other jobs train ensemble members, with logs of their own."""


class EventLog:
    def __init__(self, path: Path) -> None:
        self._file = path.open("ab", buffering=0)
        if self._file.tell():
            # Ends the half-written line that a killed worker may have left.
            self._file.write(b"\n")

    def write(self, event: str, **content: object) -> None:
        line = json.dumps(
            {"event": event, "time": round(time.time(), 2), **content}, separators=(",", ":")
        )
        self._file.write(line.encode() + b"\n")

    def close(self) -> None:
        self._file.close()


def loggable(value: float | None) -> float | None:
    """Five digits; JSON has no NaN."""
    return float(f"{value:.5g}") if value is not None and math.isfinite(value) else None


@dataclass
class Curves:
    """The training of one model."""

    steps_per_epoch: int = 1
    epochs: int = 0
    loss: list[float | None] = field(default_factory=list)
    """One per step."""
    pace: list[Json] = field(default_factory=list)
    """Now and then: step, lr, images_per_second."""
    validation: list[Json] = field(default_factory=list)
    """One per epoch: step, loss, balanced, many, medium, few."""

    def rewind(self, step: int) -> None:
        """Forget the steps that a resumed worker is about to take again."""
        del self.loss[step:]
        self.pace = [point for point in self.pace if point["step"] <= step]
        self.validation = [point for point in self.validation if point["step"] <= step]


class History:
    """Follows a log: each `update` reads only what is new."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._read: dict[Path, int] = {}
        self.notes: list[str] = []
        self.ready = False
        """Whether the input has been accepted."""
        self.members: dict[int, Curves] = {}
        self.activity: Json = {}
        """The latest 'steps' or 'progress' event."""

    @property
    def size(self) -> int:
        """Bytes read so far."""
        return sum(self._read.values())

    def update(self) -> "History":
        for path in [*self._path.parent.glob(f"{PARTS}/*/{self._path.name}"), self._path]:
            with suppress(OSError), path.open("rb") as file:
                file.seek(self._read.get(path, 0))
                whole_lines, newline, _ = file.read().rpartition(b"\n")
                self._read[path] = self._read.get(path, 0) + len(whole_lines) + len(newline)
                for line in whole_lines.decode(errors="replace").split("\n"):
                    with suppress(ValueError, KeyError, TypeError):
                        self._apply(json.loads(line), own=path is self._path)
        return self

    def _apply(self, event: Json, *, own: bool) -> None:
        match event["event"]:
            case "note" if own:
                self.notes.append(event["text"])
            case "ready" if own:
                self.ready = True
            case "progress" if own:
                self.activity = event
            case "train":
                curves = self.members.setdefault(event["member"], Curves())
                curves.steps_per_epoch, curves.epochs = event["steps_per_epoch"], event["epochs"]
                curves.rewind(event["step"])
            case "steps":
                curves = self.members[event["member"]]
                losses = event.pop("loss")
                # A reboot can lose the log's tail yet keep a later checkpoint.
                curves.loss += [None] * (event["step"] - len(losses) - len(curves.loss)) + losses
                curves.pace.append(event)
                self.activity = event if own else self.activity
            case "epoch":
                self.members[event["member"]].validation.append(event)
