"""Following a run's folder: its state, its log, and its analysis."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from engine.analysis.shipping import Shipment
from engine.api import Analysis
from engine.runs import catalog
from engine.runs.events import History
from engine.runs.folder import Run
from engine.runs.records import Manifest
from ltui.screen.background import Background, Workers
from ltui.status import activity


@dataclass(frozen=True)
class Reading:
    """One look at the folder."""

    state: Manifest
    analysis: Analysis | None
    opening: Shipment | None = None
    """At the first look: what the saved choice ships, if there is one."""


class Watcher:
    """Keeps up with one run."""

    def __init__(self, run: Run, workers: Workers, renewed: Callable[[Reading], None]) -> None:
        """`renewed` is called when the arrays or the saved choice have changed."""
        self.run, self._renewed = run, renewed
        self.state = catalog.entry(run).state
        self.history = History(run.events_path)
        self.analysis: Analysis | None = None
        self._workers = workers
        self._reading = Background(workers, self._read, self._receive, interrupts=False)
        self._log = Background(workers, _read_log, self._receive_log, interrupts=False)

    @property
    def loaded(self) -> bool:
        return self._reading.latest is not None

    def poll(self) -> None:
        """Look at the folder again."""
        self._reading.ask(self.run, again=True)

    def read_log(self) -> None:
        """Read a long log in the background, once; later lines are read at each look."""
        self._log.ask(self.run)

    def absence(self) -> str:
        """Why there are no figures."""
        if problem := self._workers.problem or self.state.error:
            return f"This run is {self.state.status}: {problem}"
        if self.analysis or not self.loaded:
            return "…"
        if self.state.active:
            return "\n".join([activity(self.history, bar=True) or "Starting…", *self.history.notes])
        return f"This run was {self.state.status} before any result. `ltui resume` goes on with it."

    def _read(self, run: Run) -> Iterator[Reading]:
        state, known = catalog.entry(run).state, self.analysis
        if state.kind is None:
            yield Reading(state, known)
        elif known and known.manifest.revision == state.revision:
            saved = known.with_saved_choice()
            same = (saved.choice, saved.damage) == (known.choice, known.damage)
            yield Reading(state, known if same else saved)
        elif run.outputs().splits:
            analysis = Analysis.of_run(run)
            opens_on_choice = analysis.choice and not known
            yield Reading(state, analysis, analysis.shipment if opens_on_choice else None)
        else:
            yield Reading(state, None)

    def _receive(self, reading: Reading) -> None:
        self.state = reading.state
        if self._log.latest:
            self.history.update()
        elif not reading.analysis:
            self.read_log()
        if reading.analysis and reading.analysis is not self.analysis:
            self.analysis = reading.analysis
            self._renewed(reading)

    def _receive_log(self, history: History) -> None:
        self.history = history.update()


def _read_log(run: Run) -> Iterator[History]:
    yield run.history()
