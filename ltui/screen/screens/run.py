"""One run: its header, its tabs, and the keys that work on all of them."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import count
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.message import Message
from textual.screen import Screen
from textual.timer import Timer

from engine.analysis.accuracy import NEAR_CHANCE, near_chance
from engine.analysis.evaluation import MIXES
from engine.errors import InputError
from engine.files import typed_path
from engine.reporting.saved import describe
from engine.reporting.sheets import label
from engine.runs.catalog import folder_name
from engine.runs.folder import Choice, Run
from ltui.draw.grid import Grid, Span
from ltui.screen.actions import confirm_stop
from ltui.screen.base import app_of
from ltui.screen.child import run_ltui
from ltui.screen.figures import View
from ltui.screen.screens.about import AboutScreen
from ltui.screen.screens.dialogs import Prompt
from ltui.screen.session import Session
from ltui.screen.tabs.explore import Explore
from ltui.screen.tabs.map import Map
from ltui.screen.tabs.methods import Methods
from ltui.screen.tabs.mistakes import Mistakes
from ltui.screen.tabs.tab import Tab
from ltui.screen.tabs.training import Training
from ltui.screen.tabs.uncertainty import Uncertainty
from ltui.screen.widgets.bars import key_bar, status_role, title_bar
from ltui.screen.widgets.canvas import Canvas
from ltui.status import activity, subject

TABS: list[type[Tab]] = [Explore, Training, Methods, Uncertainty, Map, Mistakes]
POLL_PERIOD, SAVE_DELAY = 0.25, 0.3
IDLE_TICKS = 6


def _after(current: str, names: Sequence[str], by: int) -> str:
    return names[(names.index(current) + by) % len(names)]


def _setting(view: View | None) -> str:
    """The method in force."""
    if not view:
        return ""
    balanced = view.evaluator.scoring.mix == "balanced"
    return label(vars(view.method)) + ", classes weighed equally" * balanced


class RunScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("m", "classifier(1)", "Next classifier"),
        Binding("M", "classifier(-1)", "Previous classifier"),
        Binding("c", "calibrator(1)", "Next calibrator"),
        Binding("C", "calibrator(-1)", "Previous calibrator"),
        Binding("i", "inference", "Softmax, MC dropout or ensemble"),
        Binding("t", "split", "Show test or validation"),
        Binding("w", "mix", "Weigh classes equally in calibration, or as they come"),
        Binding("p", "pick", "Go to validation's pick, calibrated"),
        Binding("u", "forget", "Forget the saved choice"),
        Binding("e", "export", "Export the model as it is set now"),
        Binding("n", "about", "Notes and options of this run"),
        Binding("x", "stop", "Stop the run"),
        *(Binding(str(n), f"tab({n - 1})", f"{tab.__name__} tab") for n, tab in enumerate(TABS, 1)),
        Binding("tab", "next_tab(1)", "Next tab"),
        Binding("shift+tab", "next_tab(-1)", "Previous tab"),
        Binding("r,escape", "leave", "List the runs"),
    ]

    @dataclass
    class Left(Message):
        run: Run

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.session = Session(run, self, self.sync)
        self.tab: Tab = Explore(self.session)
        self.tabs: dict[type[Tab], Tab] = {Explore: self.tab}
        self.top = Canvas(self._top, id="top")
        self.keys = Canvas(lambda width, _: key_bar(width, self.tab.HINTS), id="keys")
        self._body = Container(self.tab)
        self._tab_edges: list[int] = []
        self._saving: Timer | None = None
        self._told: set[str] = set()
        self._ticks = count(1)

    def compose(self) -> ComposeResult:
        yield from (self.top, self._body, self.keys)

    def on_mount(self) -> None:
        self.tab.take_focus()
        self.session.poll()
        self._polling = self.set_interval(POLL_PERIOD, self._poll)

    def _poll(self) -> None:
        """A run that is not live may yet be resumed, but is worth only an occasional look."""
        if self.session.live or next(self._ticks) % IDLE_TICKS == 0:
            self.session.poll()

    def on_unmount(self) -> None:
        self.session.close()
        self.save()

    def sync(self) -> None:
        session = self.session
        if session.problem:
            self._tell_once(session.problem, problem=True)
        if session.loaded and session.state["status"] == "finished":
            self._polling.pause()
        if session.live and any(note.startswith("Left out") for note in session.history.notes):
            self._tell_once("Some files were left out; n names them.")
        if session.confidence and session.confidence.note:
            self._tell_once(f"{session.confidence.note[0].upper()}{session.confidence.note[1:]}.")
        if (figures := session.figures) and session.state.get("kind") != "trained":
            joint = figures.baseline
            if near_chance(joint.overall, int(joint.support.sum()), len(joint.support)):
                self._tell_once(f"{NEAR_CHANCE}.", problem=True)
        if session.view and session.state.get("error"):
            self._tell_once(session.absence(), problem=True)
        self.top.redraw()
        self.tab.sync()
        if session.unsaved and not self._saving:
            self._saving = self.set_timer(SAVE_DELAY, self.save)

    def save(self) -> None:
        self._saving = None
        try:
            self.session.save()
        except OSError as error:
            self._tell_once(f"Your choice is not saved with the run: {error.strerror}.")

    def _tell_once(self, text: str, *, problem: bool = False) -> None:
        if text not in self._told:
            self._told.add(text)
            app_of(self).tell(text, problem=problem)

    async def action_tab(self, index: int) -> None:
        kind = TABS[index]
        if kind not in self.tabs:
            self.tabs[kind] = kind(self.session)
        with self.app.batch_update():
            self.tab.leave()
            self.tab.display, self.tab = False, self.tabs[kind]
            self.tab.display = True
            if not self.tab.is_attached:
                await self._body.mount(self.tab)
            self.tab.take_focus()
            self.keys.redraw()
            self.sync()

    async def action_next_tab(self, by: int) -> None:
        await self.action_tab((TABS.index(type(self.tab)) + by) % len(TABS))

    async def on_click(self, event: events.Click) -> None:
        if (
            event.widget is self.top
            and event.screen_y == 1
            and event.screen_x < self._tab_edges[-1]
        ):
            await self.action_tab(
                next(n for n, edge in enumerate(self._tab_edges) if event.screen_x < edge)
            )

    async def on_methods_opened(self, message: Methods.Opened) -> None:
        self.session.choose(message.method)
        await self.action_tab(0)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self.session.view) or action in ("tab", "next_tab", "leave", "stop", "about")

    def action_classifier(self, by: int) -> None:
        assert self.session.view
        method, families = self.session.view.method, self.session.view.evaluator.families
        names = [family.classifier for family in families if family.inference == method.inference]
        if len(names) == 1:
            app_of(self).tell(
                "More classifiers need more arrays: train_counts, the head's weight, or training"
                " features."
            )
        else:
            self.session.switch(classifier=_after(method.classifier, names, by))

    def action_calibrator(self, by: int) -> None:
        assert self.session.view
        self.session.switch(
            calibrator=_after(
                self.session.view.method.calibrator, self.session.view.evaluator.calibrators, by
            )
        )

    def action_inference(self) -> None:
        assert self.session.view
        method, families = self.session.view.method, self.session.view.evaluator.families
        names = [family.inference for family in families if family.classifier == method.classifier]
        if len(names) == 1:
            app_of(self).tell(
                "This run has one model and no MC passes; train with --ensemble N or --dropout P."
            )
        else:
            self.session.switch(inference=_after(method.inference, names, 1))

    def action_split(self) -> None:
        assert self.session.view
        view, outputs = self.session.view, self.session.view.outputs
        if outputs.fit_split == outputs.test_split:
            app_of(self).tell(
                "Test is scored when training ends."
                if self.session.live
                else "This run has only one labelled split."
            )
        else:
            self.session.show_split(
                outputs.fit_split if view.split == outputs.test_split else outputs.test_split
            )

    def action_mix(self) -> None:
        assert self.session.view
        self.session.set_mix(_after(self.session.view.evaluator.scoring.mix, MIXES, 1))

    def action_pick(self) -> None:
        self.session.choose_pick()

    def action_forget(self) -> None:
        try:
            self.session.forget_choice()
            app_of(self).tell(
                "Choice forgotten: `ltui report` and `ltui export` use validation's pick."
            )
        except OSError as error:
            app_of(self).tell(f"The saved choice stays: {error.strerror}.", problem=True)

    def action_export(self) -> None:
        session = self.session
        assert session.view
        method, mix = session.view.method, session.view.evaluator.scoring.mix
        # Passed whole, since a read-only run cannot hold it.
        choice = Choice(method, session.view.split, session.threshold, mix)

        async def export(path: str) -> None:
            try:
                written = await run_ltui(
                    "export",
                    f"--output={typed_path(path)}",
                    f"--shown={json.dumps(asdict(choice))}",
                    str(session.run.path),
                )
                app_of(self).tell(f"Wrote {' and '.join(written)}")
            except InputError as error:
                app_of(self).tell(f"Not exported: {error}", problem=True)

        def start(path: str) -> None:
            if not path.strip():
                raise ValueError("give NAME.pt2, NAME.safetensors or a folder")
            app_of(self).tell("Exporting…")
            self.app.run_worker(export(path.strip()))

        self.app.push_screen(
            Prompt(
                f"Export {describe(choice.exported)}. To:",
                start,
                f"{folder_name(session.run.name)}.pt2",
            )
        )

    def action_about(self) -> None:
        self.app.push_screen(AboutScreen(self.session))

    def action_stop(self) -> None:
        confirm_stop(self, self.session.run)

    def action_leave(self) -> None:
        self.post_message(self.Left(self.session.run))

    def _top(self, width: int, height: int) -> Grid:
        session, grid = self.session, Grid(width, height)
        status, view = session.state["status"], session.view
        doing = activity(session.history) or "starting" if status == "running" else status
        state = (f"● {doing}", status_role(status))
        grid.paste(
            0, 0, title_bar(width, session.run.name, subject(session.state), state, _setting(view))
        )
        x, self._tab_edges = 0, []
        for number, kind in enumerate(TABS, 1):
            here = isinstance(self.tab, kind)
            spans: list[Span] = (
                [(f" {number} {kind.__name__} ", "cursor")]
                if here
                else [(f" {number} ", "key"), (f"{kind.__name__} ", "muted")]
            )
            x = grid.write(x, 1, *spans)
            self._tab_edges.append(x)
        if view:
            outputs = view.outputs
            testing = view.split == outputs.test_split != outputs.fit_split
            grid.put_right(
                width - 1, 1, *((" TEST ", "alert") if testing else (view.split, "muted"))
            )
        return grid
