"""The worker's link to its run: progress out, requests to stop in."""

import time

from ..runs.writer import RunWriter


class StoppedError(Exception):
    """The user or a scheduler asked the worker to stop."""


class Reporter:
    def __init__(self, writer: RunWriter) -> None:
        self.writer = writer
        self.stopping = False
        self._started = self._spoke = time.monotonic()
        self._task: tuple[str, int, float] = ("", 0, 0.0)

    def due(self) -> bool:
        """Whether to log now: four times a second at first, then less, so long logs stay small."""
        now = time.monotonic()
        if now - self._spoke < min(max(0.25, (now - self._started) / 400), 10):
            return False
        self._spoke = now
        return True

    def note(self, text: str) -> None:
        self.writer.events.write("note", text=text)

    def progress(self, task: str, done: int, total: int) -> None:
        """A `Progress`; it is also where long work gets stopped."""
        if self.stopping:
            raise StoppedError
        now, new = time.monotonic(), task != self._task[0]
        if new or done < self._task[1]:
            self._task = task, done, now
        if new or self.due():
            _, first, began = self._task
            left = (now - began) * (total - done) / (done - first) if done > first else None
            self.writer.events.write(
                "progress", task=task, done=done, total=total, left=left and round(left)
            )
