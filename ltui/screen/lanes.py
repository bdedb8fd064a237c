"""Background work in which the latest request wins, so that a held key builds no queue."""

import threading
from collections.abc import Callable, Iterator

from textual.message_pump import MessagePump

from engine.analysis.blocks import AbandonedError, abandoned
from engine.errors import InputError

Delivery = Callable[[], object]
Job = Callable[[], Iterator[Delivery]]
"""Runs on the lane's thread, and yields what to do with each result on the screen's."""


class Lane:
    def __init__(
        self, owner: MessagePump, refused: Callable[[str], None], *, interrupts: bool = True
    ) -> None:
        """`refused` gets the reason when a job fails on a file or an input.

        A lane that does not interrupt finishes each job, so a held key still shows progress.
        """
        self._owner, self._refused, self._interrupts = owner, refused, interrupts
        self._lock = threading.Lock()
        self._next: Job | None = None
        self._closed = False
        self.busy = False

    def submit(self, job: Job) -> None:
        with self._lock:
            self._next = job
            if not self.busy:
                self.busy = True
                threading.Thread(target=self._work, daemon=True).start()

    def cancel(self) -> None:
        if self.busy:
            self.submit(lambda: iter(()))

    def close(self) -> None:
        self._closed = True

    def _is_stale(self) -> bool:
        return self._closed or (self._interrupts and self._next is not None)

    def _work(self) -> None:
        abandoned.set(self._is_stale)
        while True:
            with self._lock:
                job, self._next = self._next, None
                if job is None or self._closed:
                    self.busy = False
                    return
            try:
                for delivery in job():
                    if self._is_stale():
                        break
                    self._owner.call_later(delivery)
            except AbandonedError:
                pass
            except Exception as error:
                if not self._closed:
                    self._owner.call_later(self._fail, error)

    def _fail(self, error: Exception) -> None:
        """Any other error is a bug, and ends the app with its traceback."""
        if not isinstance(error, InputError | OSError):
            raise error
        self._refused(str(error))
