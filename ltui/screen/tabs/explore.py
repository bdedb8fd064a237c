"""Explore: the whole loop of correcting a classifier, on one screen."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import ClassVar

import numpy as np
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from engine.analysis.classifiers import effective_norms
from engine.analysis.intervals import wilson
from engine.analysis.method import AS_TRAINED
from engine.analysis.ranking import average_precision
from engine.analysis.tally import GOAL_NAMES
from engine.reporting.plain import diagram_of
from engine.types import Floats, Ints
from ltui.draw import curves
from ltui.draw.classes import ClassFigures, bars_header, class_bars, class_shape
from ltui.draw.grid import Grid, Span
from ltui.draw.reliability import GUTTER, bin_columns, reliability_diagram
from ltui.screen.actions import after
from ltui.screen.base import app_of
from ltui.screen.drill import Query
from ltui.screen.figures import Figures, TauCurve, View
from ltui.screen.screens.dialogs import Prompt
from ltui.screen.screens.samples import open_samples
from ltui.screen.session import Session
from ltui.screen.tabs.tab import Tab
from ltui.screen.tabs.training import loss_chart
from ltui.screen.widgets.canvas import Contents, Panel, notice
from ltui.screen.widgets.method_slider import MethodSlider
from ltui.status import short_number

ORDERS = ("head → tail", "worst first", "most changed", "by name")
SHORT_NAMES = {"Recall": "recall", "Precision": "prec", "F1": "F1", "Average precision": "AP"}
"""What the bars can show, and its column's title."""
ROOM_FOR_COLUMNS = 64


class ExploreTab(Tab):
    TITLE = "Explore"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("v", "figure", "Bars of recall, precision, F1 or average precision"),
        Binding("s", "sort", "Sort the classes"),
        Binding("slash", "filter", "Filter the classes by name"),
        Binding("enter", "samples", "See the class's samples"),
    ]
    HINTS: ClassVar = [
        ("←→", "slide"),
        ("p", "pick"),
        ("K", "keep"),
        ("e", "export"),
        ("g", "goal"),
        ("m", "method"),
        ("b", "best τ"),
        ("t", "test"),
        ("c", "calibrate"),
        ("v", "bars"),
        ("s", "sort"),
        ("/", "filter"),
        ("enter", "samples"),
        ("r", "runs"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.order, self.figure, self.filter = "head → tail", "Recall", ""
        self.bars = Panel(self._bars, id="classes")
        self.reliability = Panel(self._reliability, id="reliability")
        self.loss = Panel(lambda width, height: loss_chart(session, [], width, height), curves=True)
        self.against_tau = Panel(self._against_tau, curves=True)
        self.norms = Panel(self._norms, curves=True)
        self.slider = MethodSlider(session)
        self._first_bar, self._pitch = 1, 1
        self._areas = self.background(_compute_average_precision)
        self._counted = lru_cache(1)(_counted)
        self._tau_curves = lru_cache(1)(_tau_curves)

    def compose(self) -> ComposeResult:
        yield Horizontal(self.bars, self.reliability, classes="upper")
        yield Horizontal(self.loss, self.against_tau, self.norms, classes="lower")
        yield self.slider

    def sync(self) -> None:
        session, watcher = self.session, self.session.watcher
        figures = session.figures
        waiting = figures or session.absence()
        if figures and self.figure == "Average precision":
            self._areas.ask(replace(figures.view, targets=()))
        settings = self.order, self.figure, self.filter, self.cursor.index
        self.bars.redraw(waiting, self._areas.latest, *settings)
        self.reliability.redraw(session.confidence, self._pending(), bool(figures) or waiting)
        self.loss.redraw(watcher.history.size, watcher.loaded)
        self.against_tau.redraw(session.curve, figures and figures.view)
        self.norms.redraw(figures and figures.view)
        self.slider.redraw()

    def class_figures(self) -> ClassFigures:
        """What the bars show."""
        assert self.session.figures
        if self.figure != "Average precision":
            return self._counted(self.session.figures, self.figure)
        counted = self._counted(self.session.figures, "Recall")
        blank = np.full(len(counted.names), np.nan)
        areas = self._areas.latest or replace(counted, value=blank, baseline=blank)
        return replace(counted, value=areas.value, baseline=areas.baseline, interval=None)

    def shown_classes(self) -> Ints:
        assert self.session.figures
        figures, outputs = self.class_figures(), self.session.figures.view.outputs
        order, wanted = outputs.head_to_tail, self.filter.casefold()
        if wanted:
            order = order[[wanted in outputs.classes[index].casefold() for index in order]]
        if self.order == "head → tail":
            return order
        if self.order == "by name":
            return order[np.argsort(outputs.name_ranks[order])]
        key = figures.value if self.order == "worst first" else -np.abs(figures.change)
        return order[np.argsort(key[order], kind="stable")]

    def action_figure(self) -> None:
        names, view = list(SHORT_NAMES), self.session.view
        if not (view and view.outputs.has_score_vectors):
            names.remove("Average precision")
        self.figure = after(self.figure, names)
        self.sync()

    def action_sort(self) -> None:
        self.order, self.cursor.index = after(self.order, ORDERS), 0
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
            open_samples(
                self, self.session, Query(int(shown[min(self.cursor.index, len(shown) - 1)]))
            )

    def on_click(self, event: events.Click) -> None:
        confidence = self.session.confidence
        if event.widget is self.bars and self.clicked_row(event, self._first_bar, self._pitch):
            self.action_samples()
        elif event.widget is self.reliability and confidence and confidence.reliability:
            x = event.screen_x - self.reliability.region.x - 1 - GUTTER
            columns = bin_columns(
                confidence.reliability.edges.tolist(), self.reliability.size.width - 2 - GUTTER
            )
            for index, (start, size) in enumerate(columns):
                if start <= x < start + size:
                    open_samples(self, self.session, Query(bin=index))

    def _bars(self, width: int, height: int) -> Contents:
        if not self.session.figures:
            return notice("Recall per class", width, height, self.session.absence())
        view, figures = self.session.figures.view, self.class_figures()
        grid, shown = Grid(width, height), self.shown_classes()
        order = self.order
        if order == "head → tail" and view.outputs.train_counts is None:
            order = "in order"
        title = f"{self.figure}{' per class' if width > 47 else ''}, {order} ({view.split_name})"
        if not len(shown):
            return notice(
                title,
                width,
                height,
                f"No class has '{self.filter}' in its name. Press / to change that.",
            )
        # A list that does not fit has the shape of all of it above.
        header = 1 if width >= ROOM_FOR_COLUMNS else 0
        shape = max(height // 3, 2) + 1 if len(shown) > height - header else 0
        top = shape + header
        self._first_bar = 1 + top
        self._pitch = min(max((height - header) // len(shown), 1), 3)
        window = self.cursor.window(len(shown), (height - top) // self._pitch)
        if header:
            grid.paste(0, shape, bars_header(figures, SHORT_NAMES[self.figure], width))
        else:
            figures = replace(figures, beside={})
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
        grid.paste(0, top, rows)
        end = top + rows.height + 1
        if not shape and self._pitch == 1 and height - end >= 4:
            grid.paste(0, end, class_shape(figures, shown, width, height - end))
        footer: list[Span] = [(f"/{self.filter}", "few")] if self.filter else []
        return title, grid, [*footer, *self.cursor.position(), ("± against as trained", "muted")]

    def _pending(self) -> bool:
        return bool(self.session.confidence and not self.session.settled_confidence)

    def _reliability(self, width: int, height: int) -> Contents:
        confidence = self.session.confidence
        if not confidence:
            return notice("Reliability", width, height, "…" if self.session.view else "")
        if not (diagram := confidence.reliability):
            return notice("Reliability", width, height, "Import confidences too, to see it.")
        footer = [(diagram.verdict, "muted"), (f"floor {diagram.noise_floor:.1%}", "muted")]
        return (
            f"Reliability · ECE {diagram.ece:.2%}",
            reliability_diagram(diagram_of(diagram), width, height),
            [("pending", "few")] if self._pending() else footer,
        )

    def _against_tau(self, width: int, height: int) -> Contents:
        tau, figures, curve = app_of(self).tau, self.session.figures, self.session.curve
        goal = GOAL_NAMES[figures.view.goal].removesuffix(" accuracy") if figures else "The goal"
        title = f"{goal[0].upper()}{goal[1:]} against {tau}"
        if figures and not figures.view.has_tau:
            advice = "Import weight or train_counts too, to get it."
            if figures.view.evaluator.repertoire.sliding:
                advice = f"{figures.view.method.classifier} has no {tau}. Press m for one that has."
            return notice(title, width, height, advice)
        if not (figures and curve):
            return notice(title, width, height, "…" if figures else "")
        lines = self._tau_curves(curve)
        names = {"text": "goal", "many": "recall", "medium": "prec", "few": "few"}
        legend = [(name, role) for role, name in names.items() if role in lines.curves]
        return title, lines.draw(figures.view.method.tau or 0, width, height), legend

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


def _counted(figures: Figures, name: str) -> ClassFigures:
    """Recall, precision or F1 for the bars, with the other two and the answers beside them."""
    outputs, now, was = figures.view.outputs, figures.tally, figures.baseline
    values = {"Recall": now.recall, "Precision": now.precision, "F1": now.f1}
    answered = np.bincount(figures.answers, minlength=len(outputs.classes))
    trials = {"Recall": now.support, "Precision": answered}

    def in_percent(column: Floats) -> Callable[[int], str]:
        return lambda index: "n/a" if np.isnan(column[index]) else f"{100 * column[index]:.0f}"

    beside = {SHORT_NAMES[other]: in_percent(values[other]) for other in values if other != name}
    return ClassFigures(
        outputs.classes,
        outputs.train_counts,
        outputs.tier_names,
        values[name],
        getattr(was, name.lower()),
        wilson(values[name], trials[name]) if name in trials else None,
        beside | {"said": lambda index: short_number(int(answered[index]))},
    )


def _compute_average_precision(view: View) -> Iterator[ClassFigures]:
    evaluator, outputs = view.evaluator, view.outputs
    was, now = (
        average_precision(
            evaluator.probabilities(method, view.split), evaluator.samples(view.split)
        )
        for method in (AS_TRAINED, view.method)
    )
    yield ClassFigures(outputs.classes, outputs.train_counts, outputs.tier_names, now, was)


def _tau_curves(curve: TauCurve) -> curves.TauCurves:
    """The goal is drawn last, so that it lies on top."""
    lines = {"few": curve.few, "medium": curve.precision, "many": curve.recall, "text": curve.goal}
    known = {role: line for role, line in lines.items() if line is not None}
    return curves.TauCurves(known, curve.limit, curve.best)
