"""The worker's link to its run: progress out, requests to stop in."""

import time
from typing import NamedTuple

from ..runs.events import Noted, Progressed
from ..runs.writer import RunWriter
from ..text import printable


class StoppedError(Exception):
    """The user or a scheduler asked the worker to stop."""


class _Stage(NamedTuple):
    name: str
    first: int
    began: float


class Reporter:
    """Logs for the worker, and tells it when to stop."""

    def __init__(self, writer: RunWriter) -> None:
        self.writer = writer
        self.stopping = False
        self._started = self._spoke = time.monotonic()
        self._task = _Stage("", 0, 0.0)

    def due(self) -> bool:
        """Whether to log now: four times a second at first, then less, so long logs stay small."""
        now = time.monotonic()
        if now - self._spoke < min(max(0.25, (now - self._started) / 400), 10):
            return False
        self._spoke = now
        return True

    def note(self, text: str) -> None:
        self.writer.events.write(Noted(printable(text)))

    def progress(self, task: str, done: int, total: int) -> None:
        """Log how far a task has come, as a `Progress`. It is also where long work gets stopped."""
        if self.stopping:
            raise StoppedError
        now, new = time.monotonic(), task != self._task.name
        if new or done < self._task.first:
            self._task = _Stage(task, done, now)
        if new or self.due():
            _, first, began = self._task
            left = round((now - began) * (total - done) / (done - first)) if done > first else None
            self.writer.events.write(Progressed(task, int(done), int(total), left))
