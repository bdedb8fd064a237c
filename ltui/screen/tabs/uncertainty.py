"""Uncertainty: confidence on familiar, shifted and unknown inputs, and when not to answer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from engine.analysis.evaluation import Evaluator
from engine.analysis.method import Method
from engine.analysis.selective import RiskCoverage
from engine.analysis.targets import Target
from engine.reporting.figures import percent
from engine.reporting.records import Shift
from engine.reporting.shifts import Shifts
from ltui.draw import curves
from ltui.draw.grid import Grid, clip
from ltui.draw.reliability import histogram, reliability_diagram
from ltui.screen.figures import View
from ltui.screen.session import Session
from ltui.screen.tabs.tab import Tab
from ltui.screen.widgets.canvas import Contents, Panel, notice
from ltui.screen.widgets.rows import table_rows
from ltui.screen.widgets.target_slider import TargetSlider

NAME_WIDTH = 14


@dataclass(frozen=True, eq=False)
class Confidences:
    """A view's risk against coverage and, so far, each method's confidence on each split."""

    view: View
    risk: RiskCoverage
    by_method: dict[Method, dict[str, Shift]]

    @property
    def own(self) -> dict[str, Shift]:
        return self.by_method[self.view.method]


def _methods(view: View) -> list[Method]:
    """The current classifier under each inference, plain and calibrated."""
    repertoire, current = view.evaluator.repertoire, view.method
    other = repertoire.plain_calibrator if current.calibrator == "none" else current.calibrator
    methods = [
        replace(current.calibrated(calibrator), inference=family.inference)
        for family in repertoire.families
        if family.classifier == current.classifier
        for calibrator in dict.fromkeys(("none", other))
    ]
    return [current if m == replace(current, temperature=None) else m for m in methods]


class UncertaintyTab(Tab):
    TITLE = "Uncertainty"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("v", "switch_plots", "Histograms or reliability diagrams")
    ]
    HINTS: ClassVar = [
        ("↑↓", "method"),
        ("v", "histogram/reliability"),
        ("←→", "accuracy"),
        ("b", "99%"),
        ("K", "keep"),
        ("t", "test"),
        ("m", "classifier"),
        ("r", "runs"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.diagrams = False
        self.plots = Panel(self._plots)
        self.unknown = Panel(self._unknown)
        self.risk = Panel(self._risk)
        self.slider = TargetSlider(session, lambda: Target("accuracy", 0.99))
        self._confidences = self.background(self._compute)
        self._shifts = lru_cache(1)(Shifts)
        self._measured = lru_cache(16)(self._measure)

    def compose(self) -> ComposeResult:
        yield Horizontal(self.plots, classes="upper")
        yield Horizontal(self.unknown, self.risk, classes="lower")
        yield self.slider

    def sync(self) -> None:
        session, figures = self.session, self.session.figures
        if figures and figures.view.outputs.has_confidence:
            self._confidences.ask(replace(figures.view, targets=()))
        self.slider.sync()
        shown = self._confidences.latest or session.absence(), figures is None
        self.plots.redraw(shown, self.diagrams)
        self.unknown.redraw(shown)
        self.risk.redraw(shown, self.slider.promise())

    def _compute(self, view: View) -> Iterator[Confidences]:
        risk = view.evaluator.outcome(view.method, view.split).risk_coverage()
        by_method = {}
        for method in sorted(_methods(view), key=lambda method: method != view.method):
            by_method[method] = self._measured(view.evaluator, view.split, method)
            yield Confidences(view, risk, dict(by_method))

    def _measure(self, evaluator: Evaluator, split: str, method: Method) -> dict[str, Shift]:
        shifts = self._shifts(evaluator, split)
        return {
            name: shifts.measure(method, name)
            for name in [split, *evaluator.outputs.shifts]
            if evaluator.repertoire.supports(method, name)
        }

    def action_move(self, by: int) -> None:
        if view := self.session.view:
            methods = _methods(view)
            wanted = methods[min(max(methods.index(view.method) + by, 0), len(methods) - 1)]
            if wanted != view.method:
                self.session.set_calibrator(wanted)

    def action_switch_plots(self) -> None:
        self.diagrams = not self.diagrams
        self.sync()

    def _plots(self, width: int, height: int) -> Contents:
        shown, looked_at = self._confidences.latest, self.session.view
        if looked_at and not looked_at.outputs.has_confidence:
            return notice("Confidence", width, height, "Import confidences too, to see this.")
        if not shown:
            return notice("Confidence", width, height, self.session.absence())
        view, methods = shown.view, _methods(shown.view)
        splits = [
            name for name, shift in shown.own.items() if shift.reliability or not self.diagrams
        ]
        tall = min(max((height - 1) // len(methods), 6 if self.diagrams else 3), height - 1)
        self.cursor.index = methods.index(view.method)
        window = self.cursor.window(len(methods), (height - 1) // tall)
        wide = (width - NAME_WIDTH) // len(splits)
        grid = Grid(width, height)
        for column, name in enumerate(splits):
            grid.put(NAME_WIDTH + column * wide, 0, clip(name, wide - 1), "title")
        for place, method in enumerate(methods[window.start : window.stop]):
            y, here = 1 + place * tall, method == view.method
            grid.write(
                0,
                y,
                ("▸" if here else " ", "accent"),
                (method.inference, "cursor" if here else "text"),
            )
            if method.calibrator != "none":
                grid.put(1, y + 1, f"+{method.calibrator}", "cursor" if here else "muted")
            for column, name in enumerate(splits if wide > 8 else ()):
                if shift := shown.by_method.get(method, {}).get(name):
                    cell = self._cell(shift, name == view.split, wide - 2, tall)
                    grid.paste(NAME_WIDTH + column * wide, y, cell)
        title = (
            f"{'Reliability' if self.diagrams else 'Confidence, from 0 to 1,'} of"
            f" {view.method.classifier}"
        )
        footer = self.cursor.position()
        if len(view.outputs.members) == 1:
            footer.append(("--ensemble and --dropout add methods", "muted"))
        return title, grid, footer

    def _cell(self, shift: Shift, familiar: bool, width: int, height: int) -> Grid:
        grid = Grid(width, height)
        if shift.scores:
            figures, role = [f"AUROC {percent(shift.auroc)}"], "bad"
        else:
            figures = [f"acc {percent(shift.accuracy)}", f"ECE {percent(shift.ece)}"]
            role = "many" if familiar else "few"
        figures.append(f"conf {percent(shift.mean_confidence, 0)}")
        while len("  ".join(figures)) > width and len(figures) > 1:
            figures.pop()
        grid.put(0, 0, "  ".join(figures), "muted")
        if self.diagrams and shift.reliability:
            grid.paste(0, 1, reliability_diagram(shift.reliability, width, height - 1))
        else:
            grid.paste(0, 1, histogram(shift.histogram, width, height - 1, role))
        return grid

    def _unknown(self, width: int, height: int) -> Contents:
        title, shown = "Telling unknown classes from known", self._confidences.latest
        if not shown:
            return notice(title, width, height, "")
        scores = next((shift.scores for shift in shown.own.values() if shift.scores), None)
        if not scores:
            advice = "No unknown inputs. Train with --known K, or import unknown_logits too."
            return notice(title, width, height, advice)
        names = sorted(scores, key=lambda name: -scores[name].auroc)
        rows = [[name, *map(percent, vars(scores[name]).values())] for name in names]
        header = ["score, best first", "AUROC", "AUPR", "FPR95"]
        grid = table_rows(header, rows, width, height, role=lambda y, x: "text" if y else "good")
        return title, grid, []

    def _risk(self, width: int, height: int) -> Contents:
        title, shown = "Error against share accepted", self._confidences.latest
        if not shown:
            return notice(title, width, height, "")
        plot = curves.risk_coverage(shown.risk, self.slider.accepted(), width, height)
        return title, plot, [(f"area {percent(shown.risk.area, 2)}%", "muted")]
