"""Explore: the whole loop of correcting a classifier, on one screen."""

from functools import lru_cache
from typing import ClassVar

import numpy as np
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from engine.analysis.classifiers import CLASSIFIERS, effective_norms
from engine.analysis.intervals import wilson
from engine.reporting.results import diagram_record
from engine.types import Ints
from ltui.draw import curves
from ltui.draw.classes import ClassFigures, class_bars, class_shape
from ltui.draw.grid import Grid, Span
from ltui.draw.reliability import GUTTER, bin_columns, reliability_diagram
from ltui.screen import drill
from ltui.screen.base import app_of
from ltui.screen.figures import Curve, Figures
from ltui.screen.screens.dialogs import Prompt
from ltui.screen.session import Session
from ltui.screen.tabs.tab import Tab
from ltui.screen.tabs.training import loss_chart
from ltui.screen.widgets.canvas import Contents, Panel, notice
from ltui.screen.widgets.method_slider import SPLIT_NAMES, MethodSlider

ORDERS = ("head → tail", "worst first", "most changed", "by name")


class Explore(Tab):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s", "sort", "Sort the classes"),
        Binding("slash", "filter", "Filter the classes by name"),
        Binding("enter", "samples", "See the class's samples"),
    ]
    HINTS: ClassVar = [
        ("←→", "slide"),
        ("b", "best"),
        ("m", "method"),
        ("c", "calibrate"),
        ("t", "test"),
        ("e", "export"),
        ("s", "sort"),
        ("/", "filter"),
        ("enter", "samples"),
        ("r", "runs"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.order, self.filter = 0, ""
        self.bars = Panel(self._bars, id="classes")
        self.reliability = Panel(self._reliability, id="reliability")
        self.loss = Panel(lambda width, height: loss_chart([session], width, height), curves=True)
        self.against_tau = Panel(self._against_tau, curves=True)
        self.norms = Panel(self._norms, curves=True)
        self.slider = MethodSlider(session)
        self._first_bar, self._pitch = 1, 1
        self._class_figures = lru_cache(1)(_class_figures)
        self._tau_curves = lru_cache(1)(_tau_curves)

    def compose(self) -> ComposeResult:
        yield Horizontal(self.bars, self.reliability, classes="upper")
        yield Horizontal(self.loss, self.against_tau, self.norms, classes="lower")
        yield self.slider

    def sync(self) -> None:
        session = self.session
        figures = session.figures
        waiting = session.figures or session.absence()
        self.bars.redraw(waiting, self.order, self.filter, self.cursor.index)
        self.reliability.redraw(session.confidence, self._pending(), bool(figures) or waiting)
        self.loss.redraw(session.history.size, session.loaded)
        self.against_tau.redraw(session.curve, figures and figures.view)
        self.norms.redraw(figures and figures.view)
        self.slider.redraw()

    def shown_classes(self) -> Ints:
        assert self.session.figures
        figures = self._class_figures(self.session.figures)
        outputs = self.session.figures.view.outputs
        order = outputs.head_to_tail
        if self.filter:
            order = order[
                [self.filter.casefold() in outputs.classes[index].casefold() for index in order]
            ]
        if self.order == 3:
            return order[np.argsort(outputs.name_ranks[order])]
        key = (None, figures.accuracy, -np.abs(figures.change))[self.order]
        return order if key is None else order[np.argsort(key[order], kind="stable")]

    def action_sort(self) -> None:
        self.order = (self.order + 1) % len(ORDERS)
        self.cursor.index = 0
        self.sync()

    def action_filter(self) -> None:
        def apply(text: str) -> None:
            self.filter, self.cursor.index = text.strip(), 0
            self.sync()

        self.app.push_screen(
            Prompt("Show classes whose name has (empty for all)", apply, self.filter)
        )

    def action_samples(self) -> None:
        if self.session.figures and len(shown := self.shown_classes()):
            drill.open_samples(
                self, self.session, drill.Query(int(shown[min(self.cursor.index, len(shown) - 1)]))
            )

    def on_click(self, event: events.Click) -> None:
        confidence = self.session.confidence
        if event.widget is self.bars and self.clicked_row(event, self._first_bar, self._pitch):
            self.action_samples()
        elif event.widget is self.reliability and confidence:
            x = event.screen_x - self.reliability.region.x - 1 - GUTTER
            columns = bin_columns(
                confidence.reliability.edges.tolist(), self.reliability.size.width - 2 - GUTTER
            )
            for index, (start, size) in enumerate(columns):
                if start <= x < start + size:
                    drill.open_samples(self, self.session, drill.Query(bin=index))

    def _bars(self, width: int, height: int) -> Contents:
        if not self.session.figures:
            return notice("Accuracy per class", width, height, self.session.absence())
        view = self.session.figures.view
        figures = self._class_figures(self.session.figures)
        grid, shown = Grid(width, height), self.shown_classes()
        order = (
            "in order"
            if not self.order and view.outputs.train_counts is None
            else ORDERS[self.order]
        )
        split = SPLIT_NAMES.get(view.split, view.split)
        title = f"{'Accuracy per class' if width > 47 else 'Per class'}, {order} ({split})"
        if not len(shown):
            return notice(
                title,
                width,
                height,
                f"No class has '{self.filter}' in its name. Press / to change that.",
            )
        # A list that does not fit has the shape of all of it above.
        shape = max(height // 3, 2) + 1 if len(shown) > height else 0
        self._first_bar = 1 + shape
        self._pitch = min(max(height // len(shown), 1), 3)
        window = self.cursor.window(len(shown), (height - shape) // self._pitch)
        if shape:
            grid.paste(0, 0, class_shape(figures, shown, width, shape - 1))
            left, right = (
                index * (width - 4) // len(shown) for index in (window.start, window.stop)
            )
            grid.write(
                3,
                shape - 1,
                ("└" + "─" * left, "frame"),
                ("━" * max(right - left, 1), "accent"),
                ("─" * width, "frame"),
            )
        rows = class_bars(
            figures,
            shown[window.start : window.stop].tolist(),
            width,
            self._pitch,
            int(shown[self.cursor.index]),
        )
        grid.paste(0, shape, rows)
        if not shape and self._pitch == 1 and (spare := height - rows.height - 1) >= 4:
            grid.paste(0, rows.height + 1, class_shape(figures, shown, width, spare))
        footer: list[Span] = [(f"/{self.filter}", "few")] * bool(
            self.filter
        ) + self.cursor.position()
        return title, grid, [*footer, ("± against joint", "muted")]

    def _pending(self) -> bool:
        confidence = self.session.confidence
        return bool(confidence and (confidence.provisional or confidence.view != self.session.view))

    def _reliability(self, width: int, height: int) -> Contents:
        confidence = self.session.confidence
        if not confidence:
            return notice("Reliability", width, height, "…" if self.session.view else "")
        diagram = confidence.reliability
        footer: list[Span] = (
            [("pending", "few")] if self._pending() else [(diagram.verdict, "muted")]
        )
        footer += [(f"floor {diagram.noise_floor:.1%}", "muted")] * (not self._pending())
        return (
            f"Reliability · ECE {diagram.ece:.2%}",
            reliability_diagram(diagram_record(diagram), width, height),
            footer,
        )

    def _against_tau(self, width: int, height: int) -> Contents:
        tau = app_of(self).tau
        figures = self.session.figures
        curve = self.session.curve
        title = f"Accuracy against {tau}"
        if figures and not figures.view.has_tau:
            sliding = any(
                CLASSIFIERS[family.classifier].has_tau for family in figures.view.evaluator.families
            )
            advice = (
                f"{figures.view.method.classifier} has no {tau}. Press m for one that has."
                if sliding
                else "Import weight or train_counts too, to get it."
            )
            return notice(title, width, height, advice)
        if not (figures and curve):
            return notice(title, width, height, "…" if figures else "")
        lines = self._tau_curves(curve)
        legend: list[Span] = [
            ("all", "text") if role == "text" else ("med" if role == "medium" else role, role)
            for role in lines.curves
        ]
        return (
            title,
            lines.draw(figures.view.method.tau or 0, width, height),
            legend[-1:] + legend[:-1],
        )

    def _norms(self, width: int, height: int) -> Contents:
        title, figures = "Weight norms", self.session.figures
        if not figures:
            return notice(title, width, height, "")
        outputs, method = figures.view.outputs, figures.view.method
        before = outputs.weight_norms()
        after = effective_norms(outputs, method.classifier, method.tau)
        if before is None or after is None:
            return notice(title, width, height, "Import the head's weight too, to see them.")
        order = outputs.head_to_tail
        return (
            title,
            curves.weight_norms(before[order], after[order], width, height),
            [("before", "muted"), ("after", "accent")],
        )


def _class_figures(figures: Figures) -> ClassFigures:
    outputs, now = figures.view.outputs, figures.accuracy
    interval = wilson(now.per_class, now.support)
    return ClassFigures(
        outputs.classes,
        outputs.train_counts,
        outputs.group_names,
        now.per_class,
        figures.baseline.per_class,
        interval,
    )


def _tau_curves(curve: Curve) -> curves.TauCurves:
    means = {
        group: curve.accuracy.means(among) for group, among in curve.view.outputs.groups.items()
    }
    means["text"] = curve.accuracy.means()
    return curves.TauCurves(
        {role: line for role, line in means.items() if line is not None}, curve.limit, curve.best
    )
