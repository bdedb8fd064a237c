"""Answers that are computed off the screen's thread, and the one test of whether they are stale."""

import threading
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from textual.message_pump import MessagePump

from engine.analysis.blocks import AbandonedError, abandoned
from engine.errors import InputError

Question = TypeVar("Question")
Answer = TypeVar("Answer")


class Workers:
    """The background work of one screen."""

    def __init__(self, owner: MessagePump, changed: Callable[[], None]) -> None:
        """`changed` is called on the screen's thread after each answer or refusal."""
        self.owner, self.changed = owner, changed
        self.problem: str | None = None
        """Why the last job that met a bad file or input failed."""
        self.closed = False
        self.running: set[object] = set()

    def close(self) -> None:
        self.closed = True

    def fail(self, error: Exception) -> None:
        """Note a refusal. Any other error is a bug, and ends the app with its traceback."""
        if not isinstance(error, InputError | OSError):
            raise error
        self.problem = str(error)
        self.changed()


class Background(Generic[Question, Answer]):
    """Computes the answer to the latest question, so that a held key builds no queue."""

    def __init__(
        self,
        workers: Workers,
        compute: Callable[[Question], Iterator[Answer]],
        received: Callable[[Answer], None] | None = None,
        *,
        interrupts: bool = True,
    ) -> None:
        """`compute` runs on a thread, and yields ever better answers.

        Unless it `interrupts`, it finishes each question, so that a held key shows progress.
        """
        self._workers, self._compute, self._received = workers, compute, received
        self._interrupts = interrupts
        self._lock = threading.Lock()
        self._waiting: Question | None = None
        self._answered: Question | None = None
        self.asked: Question | None = None
        self.latest: Answer | None = None
        """The last answer, which may be to an earlier question."""

    @property
    def current(self) -> Answer | None:
        """The answer to the question that was asked last, once there is one."""
        return self.latest if self._answered == self.asked else None

    @property
    def busy(self) -> bool:
        return self in self._workers.running

    def ask(self, question: Question, *, again: bool = False) -> None:
        """Start on a question, unless it is the one that was asked last."""
        if question == self.asked and not again:
            return
        with self._lock:
            self.asked = self._waiting = question
            if not self.busy:
                self._workers.running.add(self)
                threading.Thread(target=self._work, daemon=True).start()

    def drop(self) -> None:
        """Give up unfinished work. The same question may then be asked anew."""
        with self._lock:
            if self.busy:
                self.asked = self._waiting = None

    def _is_unwanted(self) -> bool:
        replaced = self._waiting is not None or self.asked is None
        return self._workers.closed or (self._interrupts and replaced)

    def _work(self) -> None:
        abandoned.set(self._is_unwanted)
        owner = self._workers.owner
        while True:
            with self._lock:
                question, self._waiting = self._waiting, None
                if question is None or self._workers.closed:
                    self._workers.running.discard(self)
                    return
            try:
                for answer in self._compute(question):
                    if self._is_unwanted():
                        break
                    owner.call_later(self._receive, question, answer)
            except AbandonedError:
                pass
            except Exception as error:
                if not self._workers.closed:
                    owner.call_later(self._workers.fail, error)

    def _receive(self, question: Question, answer: Answer) -> None:
        self._answered, self.latest = question, answer
        if self._received:
            self._received(answer)
        self._workers.changed()
