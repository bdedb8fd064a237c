"""One run: its header, its tabs, and the keys that work on all of them."""

from dataclasses import dataclass, replace
from itertools import count, pairwise
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.message import Message
from textual.screen import Screen

from engine.analysis.shipping import describe
from engine.analysis.tally import GOAL_NAMES, GOALS, NEAR_CHANCE, near_chance
from engine.errors import InputError
from engine.runs.folder import Run
from ltui.screen.actions import after, confirm_stop
from ltui.screen.base import app_of
from ltui.screen.exporting import Exporter
from ltui.screen.figures import View
from ltui.screen.header import TABS_LINE, draw_header, tab_starts
from ltui.screen.screens.about import AboutScreen
from ltui.screen.session import Session
from ltui.screen.tabs.explore import ExploreTab
from ltui.screen.tabs.map import MapTab
from ltui.screen.tabs.methods import MethodsTab
from ltui.screen.tabs.mistakes import MistakesTab
from ltui.screen.tabs.tab import Tab
from ltui.screen.tabs.targets import TargetsTab
from ltui.screen.tabs.training import TrainingTab
from ltui.screen.tabs.uncertainty import UncertaintyTab
from ltui.screen.widgets.bars import key_bar
from ltui.screen.widgets.canvas import Canvas

TABS: list[type[Tab]] = [
    ExploreTab, TrainingTab, MethodsTab, UncertaintyTab, MapTab, MistakesTab, TargetsTab,
]  # fmt: skip
TITLES = [tab.TITLE for tab in TABS]
POLL_PERIOD = 0.25
IDLE_TICKS = 8


class RunScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("p", "pick", "Go to the pick: the best for the goal that validation supports"),
        Binding("K", "keep", "Keep what is on screen, and ship it"),
        Binding("u", "forget", "Forget the saved choice, and ship the pick"),
        Binding("e", "export", "Export the shipped model"),
        Binding("g", "goal", "Next goal: macro-F1, accuracy, balanced accuracy"),
        Binding("m", "classifier(1)", "Next classifier"),
        Binding("M", "classifier(-1)", "Previous classifier"),
        Binding("c", "calibrator(1)", "Next calibrator"),
        Binding("C", "calibrator(-1)", "Previous calibrator"),
        Binding("i", "inference", "Softmax, MC dropout or ensemble"),
        Binding("t", "split", "Show test or validation"),
        Binding("w", "mix", "Weigh classes equally, or as they come"),
        Binding("n", "about", "Notes and options of this run"),
        Binding("x", "stop", "Stop the run"),
        *(Binding(str(n + 1), f"tab({n})", f"{title} tab") for n, title in enumerate(TITLES)),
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
        self.tab: Tab = ExploreTab(self.session)
        self.tabs: dict[type[Tab], Tab] = {ExploreTab: self.tab}
        self.top = Canvas(
            lambda width, _: draw_header(self.session, TITLES, TABS.index(type(self.tab)), width),
            id="top",
        )
        self.keys = Canvas(lambda width, _: key_bar(width, self.tab.HINTS), id="keys")
        self._body = Container(self.tab)
        self._exporter = Exporter(self, self.session)
        self._told: set[str] = set()
        self._ticks = count(1)

    @property
    def view(self) -> View:
        assert self.session.view
        return self.session.view

    def compose(self) -> ComposeResult:
        yield from (self.top, self._body, self.keys)

    def on_mount(self) -> None:
        self.tab.take_focus()
        self.session.watcher.poll()
        self.set_interval(POLL_PERIOD, self._poll)

    def _poll(self) -> None:
        """A run that is not live may yet be resumed, or get another choice, but seldom."""
        if self.session.watcher.state.active or next(self._ticks) % IDLE_TICKS == 0:
            self.session.watcher.poll()

    def on_unmount(self) -> None:
        self.session.workers.close()

    def sync(self) -> None:
        """Redraw whatever is out of date."""
        self._tell_news()
        self.top.redraw()
        self.tab.sync()

    def _tell_news(self) -> None:
        session, state = self.session, self.session.watcher.state
        if session.workers.problem:
            self._tell_once(session.workers.problem, problem=True)
        if state.active and any(n.startswith("Left out") for n in session.watcher.history.notes):
            self._tell_once("Some files were left out; n names them.")
        if session.confidence and (note := session.confidence.note):
            self._tell_once(f"{note[0].upper()}{note[1:]}.")
        if session.figures and state.kind != "trained":
            support, right = session.figures.baseline.support, session.figures.baseline.right
            if near_chance(right.sum() / support.sum(), int(support.sum()), len(support)):
                self._tell_once(f"{NEAR_CHANCE}.", problem=True)
        if session.view and state.error:
            self._tell_once(session.absence(), problem=True)
        for warning in session.shipped.current.warnings if session.shipped.current else ():
            self._tell_once(f"{warning}.", problem=True)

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
        await self.action_tab(TABS.index(after(type(self.tab), TABS, by)))

    async def on_click(self, event: events.Click) -> None:
        if event.widget is self.top and event.screen_y == TABS_LINE:
            for index, (start, end) in enumerate(pairwise(tab_starts(TITLES, self.size.width))):
                if start <= event.screen_x < end:
                    await self.action_tab(index)

    async def on_methods_tab_opened(self, message: MethodsTab.Opened) -> None:
        self.session.show(message.method)
        await self.action_tab(TABS.index(ExploreTab))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self.session.view) or action in ("tab", "next_tab", "leave", "stop", "about")

    def action_classifier(self, by: int) -> None:
        method, families = self.view.method, self.view.evaluator.repertoire.families
        names = [family.classifier for family in families if family.inference == method.inference]
        if len(names) > 1:
            self.session.switch(method.inference, after(method.classifier, names, by))
        else:
            app_of(self).tell(
                "More classifiers need more arrays: train_counts, the head's weight, or training"
                " features."
            )

    def action_inference(self) -> None:
        method, families = self.view.method, self.view.evaluator.repertoire.families
        names = [family.inference for family in families if family.classifier == method.classifier]
        if len(names) > 1:
            self.session.switch(after(method.inference, names), method.classifier)
        else:
            app_of(self).tell(
                "This run has one model and no MC passes; train with --ensemble N or --dropout P."
            )

    def action_calibrator(self, by: int) -> None:
        method, names = self.view.method, self.view.evaluator.repertoire.calibrators
        self.session.set_calibrator(method.calibrated(after(method.calibrator, names, by)))

    def action_split(self) -> None:
        outputs = self.view.outputs
        if outputs.fit_split != outputs.test_split:
            self.session.show_split(after(self.view.split, [outputs.fit_split, outputs.test_split]))
        elif self.session.watcher.state.active:
            app_of(self).tell("Test is scored when training ends.")
        else:
            app_of(self).tell("This run has only one labelled split.")

    def action_goal(self) -> None:
        goal = after(self.view.goal, GOALS)
        self.session.rescore(replace(self.view.evaluator.scoring, goal=goal))
        app_of(self).tell(f"Goal: {GOAL_NAMES[goal]}. b and p go to the best for it.")

    def action_mix(self) -> None:
        assert self.session.watcher.analysis
        scoring, analysis = self.view.evaluator.scoring, self.session.watcher.analysis
        own = analysis.manifest.config.get("mix", "split"), analysis.scoring.mix, scoring.mix
        mixes = sorted({"split", "balanced", *own})
        self.session.rescore(replace(scoring, mix=after(scoring.mix, mixes)))

    def action_pick(self) -> None:
        self.session.show_pick()

    def action_keep(self) -> None:
        try:
            self.session.keep()
            app_of(self).tell(f"Kept: {describe(self.view.method, self.view.targets)}.")
        except InputError as error:
            app_of(self).tell(f"Not kept: {error}.", problem=True)

    def action_forget(self) -> None:
        try:
            self.session.forget()
            app_of(self).tell("Choice forgotten: the pick is shipped.")
        except InputError as error:
            app_of(self).tell(f"The saved choice stays: {error}.", problem=True)

    def action_export(self) -> None:
        self._exporter.start()

    def action_about(self) -> None:
        self.app.push_screen(AboutScreen(self.session))

    def action_stop(self) -> None:
        confirm_stop(self, self.session.run)

    def action_leave(self) -> None:
        self.post_message(self.Left(self.session.run))
