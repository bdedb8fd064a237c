"""The dialogs of the key `e`: which model, where to, and the command that writes it."""

from collections.abc import Iterator
from typing import NamedTuple

from textual.widget import Widget

from engine.analysis.shipping import Choice, describe
from engine.analysis.tally import GOAL_NAMES
from engine.api import Analysis
from engine.errors import InputError
from engine.files import typed_path
from engine.reporting.figures import percent
from engine.reporting.results import Results
from engine.runs.catalog import folder_name
from ltui.screen.background import Background
from ltui.screen.base import app_of
from ltui.screen.child import run_ltui
from ltui.screen.figures import View
from ltui.screen.screens.dialogs import Picker, Prompt
from ltui.screen.session import Session
from ltui.status import choice_flags


class Candidate(NamedTuple):
    """A model that could be exported."""

    description: str
    figures: str


class Candidates(NamedTuple):
    shipped: Candidate
    on_screen: Candidate | None
    """None if it is the shipped one."""


class Exporter:
    """Exports what is shipped. Where the screen shows something else, it asks which."""

    def __init__(self, screen: Widget, session: Session) -> None:
        self._screen, self._session = screen, session
        self._candidates = Background(session.workers, _compute_candidates, self._ask_which)

    def start(self) -> None:
        analysis, view = self._session.watcher.analysis, self._session.view
        assert analysis
        assert view
        if analysis.final:
            self._candidates.ask((analysis, view), again=True)
        else:
            app_of(self._screen).tell("There is no model to export until training ends.")

    def _ask_which(self, candidates: Candidates) -> None:
        shipped, on_screen = candidates
        asked, app = self._candidates.asked, self._screen.app
        if not asked or asked[1] != self._session.view or app.screen is not self._screen:
            return
        if on_screen is None:
            self._ask_where(shipped, None)
            return
        choice = self._session.on_screen()

        def chosen(index: int | None) -> None:
            if index is not None:
                self._ask_where(*((shipped, None), (on_screen, choice))[index])

        options = [
            [f"What is shipped: {shipped.description}", f"  {shipped.figures}"],
            [f"What is on screen, and keep it: {on_screen.description}", f"  {on_screen.figures}"],
        ]
        app.push_screen(
            Picker("The screen does not show the shipped model. Export:", options), chosen
        )

    def _ask_where(self, candidate: Candidate, choice: Choice | None) -> None:
        def start(path: str) -> None:
            if not path.strip():
                raise ValueError("give NAME.pt2, NAME.safetensors or a folder")
            if choice:
                self._keep()
            app_of(self._screen).tell("Exporting…")
            self._screen.app.run_worker(self._export(path.strip(), choice))

        usual = f"{folder_name(self._session.run.name)}.pt2"
        self._screen.app.push_screen(Prompt(f"Export {candidate.description}. To:", start, usual))

    def _keep(self) -> None:
        try:
            self._session.keep()
        except InputError as error:
            app_of(self._screen).tell(f"Not kept: {error}", problem=True)

    async def _export(self, path: str, choice: Choice | None) -> None:
        # Flags repeat the choice only where the run could not keep it.
        analysis = self._session.watcher.analysis
        flags = choice_flags(choice) if choice and analysis and analysis.choice != choice else []
        app, run = app_of(self._screen), str(self._session.run.path)
        try:
            written = await run_ltui("export", f"--output={typed_path(path)}", *flags, run)
            app.tell(f"Wrote {' and '.join(written)}")
        except InputError as error:
            app.tell(f"Not exported: {error}", problem=True)


def _compute_candidates(question: tuple[Analysis, View]) -> Iterator[Candidates]:
    analysis, view = question
    shipment, description = analysis.shipment, analysis.headline().description
    shown = View(analysis.evaluator, shipment.method, view.split, shipment.targets)
    shipped = Candidate(description, _figures(shown, view))
    on_screen = describe(view.method, view.targets)
    if on_screen == description and view.evaluator.scoring.mix == analysis.scoring.mix:
        yield Candidates(shipped, None)
    else:
        yield Candidates(shipped, Candidate(on_screen, _figures(view, view)))


def _figures(model: View, screen: View) -> str:
    """A model's figures, on the split and in the goal that the screen shows."""
    try:
        row = Results(model.evaluator, screen.split).row(model.method, model.targets)
    except InputError as error:
        return str(error)
    goals = dict.fromkeys([screen.goal, "accuracy"])
    figures = [f"{GOAL_NAMES[goal]} {percent(row.score(goal))}" for goal in goals]
    return f"on {screen.split}: {', '.join(figures)}, ECE {percent(row.ece, 2)}"
