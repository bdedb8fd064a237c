"""Background work in which the latest request wins, so that a held key builds no queue."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from textual.message import Message
from textual.message_pump import MessagePump

from engine.analysis.blocks import AbandonedError, abandoned

Delivery = Callable[[], object]
Job = Callable[[], Iterator[Delivery]]
"""Runs on the lane's thread, and yields what to do with each result on the screen's."""


@dataclass
class Computed(Message, bubble=False):
    deliver: Delivery


@dataclass
class Failed(Message, bubble=False):
    error: Exception


class Lane:
    def __init__(self, owner: MessagePump, *, interrupts: bool = True) -> None:
        """A lane that does not interrupt finishes each job, so a held key still shows progress."""
        self._owner, self._interrupts = owner, interrupts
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
                    self._owner.post_message(Computed(delivery))
            except AbandonedError:
                pass
            except Exception as error:
                if not self._closed:
                    self._owner.post_message(Failed(error))
