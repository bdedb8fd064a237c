"""Targets: promises for a class, for review and for prediction sets, and what each costs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from engine.analysis.ranking import PrecisionRecall, precision_recall
from engine.analysis.selective import RiskCoverage
from engine.analysis.targets import Target
from engine.reporting.figures import percent
from engine.reporting.summary import promise_sentence
from ltui.draw import curves
from ltui.draw.grid import Grid
from ltui.screen.figures import View
from ltui.screen.screens.dialogs import class_prompt
from ltui.screen.session import Session
from ltui.screen.tabs.tab import Tab
from ltui.screen.widgets.canvas import Contents, Panel, notice
from ltui.screen.widgets.rows import table_rows
from ltui.screen.widgets.target_slider import TargetSlider

OVERALL = [Target("accuracy", 0.95), Target("review", 0.1), Target("coverage", 0.9)]
"""The first rows, at the values that they start from. Then come two for each class."""
MEANINGS = {
    "accuracy": "Accept only answers that are this accurate, and send the rest to review.",
    "review": "Send the least confident images to review, up to this share of all.",
    "coverage": "Give a set of classes that holds the true one this often, for rare classes too.",
    "recall": "Find at least this share of the class, at the cost of false alarms.",
    "precision": "Be right at least this often in answering the class, at the cost of its recall.",
}


@dataclass(frozen=True)
class TradeQuestion:
    """A view without its targets, and a class, or None for all."""

    view: View
    label: int | None


class TargetsTab(Tab):
    TITLE = "Targets"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "find", "Go to a class's targets by its name")
    ]
    HINTS: ClassVar = [
        ("↑↓", "target"),
        ("←→", "value"),
        ("0", "none"),
        ("K", "keep"),
        ("/", "class"),
        ("t", "test"),
        ("=", "type"),
        ("r", "runs"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.list = Panel(self._list)
        self.trade = Panel(self._trade)
        self.outcome = Panel(self._outcome)
        self.slider = TargetSlider(session, lambda: self.row(self.cursor.index))
        self._curve = self.background(_compute_trade)
        self._last_row = 0

    def compose(self) -> ComposeResult:
        yield Horizontal(self.list, self.trade, classes="upper")
        yield Horizontal(self.outcome, classes="lower")
        yield self.slider

    def label(self, index: int) -> int | None:
        """The class of a row, from the tail up."""
        if index < len(OVERALL) or not self.session.view:
            return None
        return int(self.session.view.outputs.head_to_tail[::-1][(index - len(OVERALL)) // 2])

    def row(self, index: int) -> Target:
        label = self.label(index)
        if label is None:
            return OVERALL[min(index, len(OVERALL) - 1)]
        assert self.session.view
        kind = ("recall", "precision")[(index - len(OVERALL)) % 2]
        return Target(kind, 0.9, self.session.view.outputs.classes[label])  # type: ignore[arg-type]

    def _drop_refused(self) -> None:
        """Clear a refused target when the cursor leaves it, since it would block all others."""
        left, self._last_row = self._last_row, self.cursor.index
        view, promised = self.session.view, self.session.promised.current
        if left != self.cursor.index and view and promised and promised.refusal:
            subject = self.row(left).subject
            self.session.set_targets(tuple(t for t in view.targets if t.subject != subject))

    def sync(self) -> None:
        self._drop_refused()
        session, figures = self.session, self.session.figures
        if figures and figures.view.outputs.has_confidence:
            view = replace(figures.view, targets=())
            self._curve.ask(TradeQuestion(view, self.label(self.cursor.index)))
        self.slider.sync()
        inputs = (
            session.view or session.absence(),
            figures,
            session.promised.latest,
            self.cursor.index,
        )
        self.list.redraw(*inputs)
        self.trade.redraw(*inputs, id(self._curve.current))
        self.outcome.redraw(*inputs)

    def action_find(self) -> None:
        def go_to(place: int | None) -> None:
            assert self.session.view
            classes = len(self.session.view.outputs.classes)
            self.cursor.index = 0 if place is None else len(OVERALL) + 2 * (classes - 1 - place)
            self.sync()

        if self.session.view and self.session.view.outputs.has_score_vectors:
            self.app.push_screen(class_prompt("Go to the class", self.session.view.outputs, go_to))

    def on_click(self, event: events.Click) -> None:
        if event.widget is self.list:
            self.clicked_row(event, 2)

    def _list(self, width: int, height: int) -> Contents:
        view, figures, title = self.session.view, self.session.figures, "Promises"
        if not (view and figures):
            return notice(title, width, height, self.session.absence())
        # Without every class's score, only the confidence can be held to a target.
        count = (
            len(OVERALL) + 2 * len(view.outputs.classes) if view.outputs.has_score_vectors else 2
        )
        window = self.cursor.window(count, height - 1)
        promised = self.session.promised.latest
        measured = (
            {p.target: p.figures[p.target.kind].value for p in promised.promises}
            if promised
            else {}
        )
        by_subject = {target.subject: target for target in view.targets}
        rows = []
        for index in window:
            row, label = self.row(index), self.label(index)
            target = by_subject.get(row.subject)
            now = measured.get(target) if target else None
            if label is not None:
                now = getattr(figures.tally, row.kind)[label]
            elif not target:
                now = {"accuracy": figures.tally.score("accuracy"), "review": 0.0}.get(row.kind)
            rows.append(
                [
                    row.subject,
                    f"{100 * target.value:g}" if target else "",
                    "" if now is None or np.isnan(now) else percent(now),
                    "" if label is None else f"{figures.tally.support[label]:,}",
                ]
            )
        target_role = "bad" if promised and promised.refusal else "good"
        grid = table_rows(
            ["", "target", view.split, "samples"],
            rows,
            width,
            height,
            cursor=self.cursor.index - window.start,
            role=lambda y, x: target_role if rows[y][1] else "text",
        )
        return title, grid, [*self.cursor.position(), ("rarest class first", "muted")]

    def _trade(self, width: int, height: int) -> Contents:
        curve, figures = self._curve.current, self.session.figures
        row, label = self.row(self.cursor.index), self.label(self.cursor.index)
        title = "Error against share accepted" if label is None else f"Precision of {row.of_class}"
        if isinstance(curve, RiskCoverage):
            return title, curves.risk_coverage(curve, self.slider.accepted(), width, height), []
        if not (isinstance(curve, PrecisionRecall) and figures) or label is None:
            return notice(title, width, height, curve if isinstance(curve, str) else "")
        point = figures.tally.recall[label], figures.tally.precision[label]
        plot = curves.precision_recall(
            *curve, None if np.isnan(point).any() else point, width, height
        )
        return (
            title,
            plot,
            [("● now", "accent"), (f"AP {percent(curve.precision.mean())}", "muted")],
        )

    def _outcome(self, width: int, height: int) -> Contents:
        view, promised, promise = (
            self.session.view,
            self.session.promised.latest,
            self.slider.promise(),
        )
        text, role = MEANINGS[self.row(self.cursor.index).kind], "muted"
        if view and view.targets and promised and promised.refusal:
            text, role = f"Refused: {promised.refusal}.", "bad"
        elif promise:
            text, role = promise_sentence(promise), "text"
        remark = "a promise holds on fresh data in 9 of 10 cases"
        return "What it gives", Grid(width, height).message(text, role, width), [(remark, "muted")]


def _compute_trade(question: TradeQuestion) -> Iterator[RiskCoverage | PrecisionRecall | str]:
    view, label = question.view, question.label
    evaluator, samples = view.evaluator, view.evaluator.samples(view.split)
    if label is None:
        yield evaluator.outcome(view.method, view.split).risk_coverage()
    elif samples.support[label]:
        scores = evaluator.probabilities(view.method, view.split)[:, label]
        weights = None if samples.mix is None else samples.weights
        yield precision_recall(scores, samples.labels == label, weights)
    else:
        yield f"{view.split} has no sample of this class."
