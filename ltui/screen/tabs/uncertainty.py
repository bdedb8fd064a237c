"""Uncertainty: confidence on familiar, shifted and unknown inputs, and when not to answer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from engine.analysis.evaluation import Method
from engine.analysis.outputs import UNKNOWN
from engine.reporting.results import Results
from engine.reporting.sheets import percent
from engine.types import Json
from ltui.draw import curves
from ltui.draw.grid import Grid, clip
from ltui.draw.reliability import histogram, reliability_diagram
from ltui.screen.figures import View
from ltui.screen.lanes import Delivery
from ltui.screen.session import Session
from ltui.screen.tabs.tab import ComputingTab
from ltui.screen.widgets.canvas import Contents, Panel, notice
from ltui.screen.widgets.rows import table_rows
from ltui.screen.widgets.threshold_slider import Selective, ThresholdSlider

NAME_WIDTH = 14


@dataclass(frozen=True, eq=False)
class Line:
    """One way of getting a confidence, on each kind of input."""

    method: Method
    parts: dict[str, Json]


def _methods(view: View) -> list[Method]:
    """The current classifier under each inference, plain and calibrated."""
    evaluator, current = view.evaluator, view.method
    calibrator = evaluator.calibrators[1] if current.calibrator == "none" else current.calibrator
    families = [
        replace(current, inference=f.inference)
        for f in evaluator.families
        if f.classifier == current.classifier
    ]
    methods = [
        replace(family.uncalibrated, calibrator=name)
        for family in families
        for name in ("none", calibrator)
    ]
    return [
        current if method == replace(current, temperature=None) else method for method in methods
    ]


class Uncertainty(ComputingTab[View]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("v", "switch_plots", "Histograms or reliability diagrams")
    ]
    HINTS: ClassVar = [
        ("↑↓", "method"),
        ("v", "histogram/reliability"),
        ("←→", "threshold"),
        ("b", "99%"),
        ("t", "test"),
        ("=", "other target"),
        ("m", "classifier"),
        ("r", "runs"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.diagrams = False
        self.lines: dict[Method, Line] = {}
        self.plots = Panel(self._plots)
        self.unknown = Panel(self._unknown)
        self.risk = Panel(self._risk)
        self.slider = ThresholdSlider(session)

    def compose(self) -> ComposeResult:
        yield Horizontal(self.plots, classes="upper")
        yield Horizontal(self.unknown, self.risk, classes="lower")
        yield self.slider

    def sync(self) -> None:
        figures = self.session.figures
        if figures and figures.view != self._asked:
            if not self._asked or replace(self._asked, method=figures.view.method) != figures.view:
                self.lines = {}
            self._asked = figures.view
            self.lines = {m: self.lines[m] for m in _methods(figures.view) if m in self.lines}
            self._lane.submit(partial(self._compute, figures.view, set(self.lines)))
        inputs = self._asked or self.session.absence(), len(self.lines)
        self.plots.redraw(*inputs, self.diagrams)
        self.unknown.redraw(*inputs)
        self.risk.redraw(self.slider.selective, self.session.threshold, self.slider.target)
        self.slider.redraw()

    def _compute(self, view: View, known: set[Method]) -> Iterator[Delivery]:
        yield partial(self._receive_selective, Selective.of(view))
        results = Results(view.evaluator, view.split)
        for method in sorted(_methods(view), key=lambda method: method != view.method):
            if method not in known:
                names = [
                    view.split,
                    *(
                        name
                        for name in view.outputs.shifts
                        if view.evaluator.supports(method, name)
                    ),
                ]
                yield partial(
                    self._receive,
                    view,
                    Line(method, {name: results.shift(method, name) for name in names}),
                )

    def _receive_selective(self, selective: Selective) -> None:
        self.slider.selective = selective
        self.sync()

    def _receive(self, view: View, line: Line) -> None:
        if view == self._asked:
            self.lines[line.method] = line
            self.sync()

    def action_move(self, by: int) -> None:
        if view := self.session.view:
            methods = _methods(view)
            wanted = methods[min(max(methods.index(view.method) + by, 0), len(methods) - 1)]
            if wanted != view.method:
                self.session.choose(wanted)

    def action_switch_plots(self) -> None:
        self.diagrams = not self.diagrams
        self.sync()

    def _plots(self, width: int, height: int) -> Contents:
        view = self._asked
        if not view or view.method not in self.lines:
            return notice("Confidence", width, height, self.session.absence())
        methods = _methods(view)
        splits = list(self.lines[view.method].parts)
        splits = [name for name in splits if not (self.diagrams and name == UNKNOWN)]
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
            for column, name in enumerate(splits if method in self.lines and wide > 8 else ()):
                grid.paste(
                    NAME_WIDTH + column * wide,
                    y,
                    self._cell(name, self.lines[method].parts[name], wide - 2, tall),
                )
        title = (
            f"{'Reliability' if self.diagrams else 'Confidence, from 0 to 1,'} of"
            f" {view.method.classifier}"
        )
        advice = [("--ensemble and --dropout add methods", "muted")] * (
            len(view.outputs.members) == 1
        )
        return title, grid, self.cursor.position() + advice

    def _cell(self, name: str, part: Json, width: int, height: int) -> Grid:
        grid = Grid(width, height)
        if name == UNKNOWN:
            figures = [
                f"AUROC {percent(part['auroc'])}",
                f"conf {percent(part['mean_confidence'], 0)}",
            ]
        else:
            figures = [
                f"acc {percent(part['accuracy'])}",
                f"ECE {percent(part['ece'])}",
                f"conf {percent(part['mean_confidence'], 0)}",
            ]
        while len("  ".join(figures)) > width and len(figures) > 1:
            figures.pop()
        grid.put(0, 0, "  ".join(figures), "muted")
        role = "bad" if name == UNKNOWN else "many" if name in ("val", "test") else "few"
        plot = (
            reliability_diagram(part["reliability"], width, height - 1)
            if self.diagrams
            else histogram(part["histogram"], width, height - 1, role)
        )
        grid.paste(0, 1, plot)
        return grid

    def _unknown(self, width: int, height: int) -> Contents:
        title = "Telling unknown classes from known"
        line = self._asked and self.lines.get(self._asked.method)
        if not line:
            return notice(title, width, height, "")
        if UNKNOWN not in line.parts:
            return notice(
                title,
                width,
                height,
                "No unknown inputs. Train with --known K, or import unknown_logits too.",
            )
        scores = line.parts[UNKNOWN]["scores"]
        rows = [
            [name, *(percent(scores[name][key]) for key in ("auroc", "aupr", "fpr95"))]
            for name in scores
        ]
        best = max(range(len(rows)), key=lambda y: scores[rows[y][0]]["auroc"])
        return (
            title,
            table_rows(
                ["score", "AUROC", "AUPR", "FPR95"],
                rows,
                width,
                height,
                role=lambda y, x: "good" if y == best else "text",
            ),
            [],
        )

    def _risk(self, width: int, height: int) -> Contents:
        title, selective = "Error against coverage", self.slider.selective
        if not selective:
            return notice(title, width, height, "")
        plot = curves.risk_coverage(
            selective.curve, self.slider.selection().coverage, width, height
        )
        return title, plot, [(f"area {percent(selective.curve.area, 2)}%", "muted")]
