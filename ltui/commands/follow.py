"""Staying with a worker after starting it: on the screen, or as lines of text."""

import shlex
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import typer

from engine.errors import InputError
from engine.runs import catalog, control
from engine.runs.events import History, Progressed
from engine.runs.folder import Run
from ltui.commands.common import has_terminal
from ltui.commands.printing import Printer, overwrite, say
from ltui.status import activity, choice_flags, quoted

if TYPE_CHECKING:
    from engine.sweeps.table import Standings

LINE_PERIOD = 10.0
"""Seconds between progress lines where they cannot overwrite one another."""


def see_through(
    run: Run,
    worker: control.Worker | None,
    *,
    headless: bool,
    detach: bool = False,
    ascii_only: bool = False,
    new: bool = True,
) -> None:
    """See a started run through, in the way that the user asked for."""
    on_screen = has_terminal() and not headless and not detach
    if worker or not (on_screen or detach):
        follow(run, worker, until_ready=on_screen or detach, new=new)
    if detach:
        print(run.path)
    elif on_screen:
        explore(run, ascii_only=ascii_only)
    else:
        from engine.api import Analysis

        Printer(ascii_only=ascii_only).report(Analysis.of_run(run).results())


def explore(first: "Run | Standings | None", *, ascii_only: bool) -> None:
    """Run the screen, then say what was left unkept or is still running."""
    from ltui.screen.app import Explorer

    app = Explorer(first, ascii_only=ascii_only)
    app.run()
    for run, session in app.sessions.items():
        name = quoted(run)
        if unkept := session.unkept():
            headline = session.shipped.current
            still = f"; {run.name} still ships {headline.description}" if headline else ""
            say(f"Looking changed nothing{still}. K keeps what is on screen, as does:")
            say(f"  ltui choose {name} {shlex.join(choice_flags(unkept))}")
        if catalog.entry(run).state.active:
            say(f"{run.name} goes on in the background.")
            say(f"To return: ltui open {name}    To stop it: ltui stop {name}")
    if app.return_code:
        raise typer.Exit(app.return_code)


def follow(
    run: Run, worker: control.Worker | None, *, until_ready: bool = False, new: bool = True
) -> None:
    """Print progress until the run ends or has accepted its input; exit unless all is well.

    Bad input leaves no trace of a `new` run.
    """
    history, lines = History(run.events_path), _Lines()
    if not new:
        history.update().ready = False
        lines.notes = len(history.notes)
    with interruptions() as interrupted:
        while True:
            ended = worker.poll() is not None if worker else not run.state().active
            lines.show(history.update())
            if ended or (until_ready and history.ready and not interrupted):
                break
            if interrupted:
                with suppress(InputError):
                    control.request_stop(run)
            time.sleep(1 if not worker else 0.2 if history.ready else 0.05)
    lines.clear()
    state = run.state()
    status = state.status
    refused = state.refused and not history.ready
    if new and not history.ready and (refused or interrupted):
        catalog.remove(run)
    if refused:
        raise InputError(state.error)
    if interrupted and status != "finished":
        say(f"Stopped. To go on: ltui resume {quoted(run)}" if run.path.exists() else "Stopped.")
        raise typer.Exit(130)
    if state.resumable:
        say(f"ltui: run '{run.name}' {status}: {state.error or 'by request'}")
        raise typer.Exit(130 if status == "stopped" else 1)


@contextmanager
def interruptions() -> Iterator[list[int]]:
    """Collects Ctrl-C and SIGTERM. A second one leaves at once."""
    received: list[int] = []

    def note(number: int, frame: object) -> None:
        if received:
            raise KeyboardInterrupt
        received.append(number)

    previous = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


class _Lines:
    """Notes stay; progress is overwritten on a terminal, and repeated sparingly elsewhere."""

    def __init__(self) -> None:
        self.notes = 0
        self._stage = ""
        self._due = time.monotonic() + LINE_PERIOD
        self._live, self._shown = sys.stderr.isatty(), ""

    def show(self, history: History) -> None:
        for note in history.notes[self.notes :]:
            self.clear()
            say(note)
        self.notes = len(history.notes)
        text = activity(history, bar=self._live)
        stage = history.activity.task if isinstance(history.activity, Progressed) else "training"
        if self._live and text != self._shown:
            overwrite(text)
            self._shown = text
        # Until the input is accepted, only a long wait is worth a line before a possible error.
        elif (
            not self._live
            and text
            and ((history.ready and stage != self._stage) or time.monotonic() > self._due)
        ):
            say(text)
            self._stage, self._due = stage, time.monotonic() + LINE_PERIOD

    def clear(self) -> None:
        if self._shown:
            overwrite("")
            self._shown = ""
