"""Mistakes: what is taken for what, and the way down to the samples."""

from collections.abc import Callable
from functools import lru_cache
from typing import ClassVar

import numpy as np
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from engine.analysis.confusion import Confusion
from engine.reporting.sheets import percent
from ltui.draw.confusion import confusion_matrix
from ltui.draw.grid import Grid
from ltui.screen import drill
from ltui.screen.base import app_of
from ltui.screen.figures import Figures
from ltui.screen.session import Session
from ltui.screen.tabs.tab import Tab
from ltui.screen.widgets.canvas import Contents, Panel, notice
from ltui.screen.widgets.gallery import gallery
from ltui.screen.widgets.method_slider import MethodSlider
from ltui.screen.widgets.rows import table_rows

LISTS = ("Most confused pairs", "Worst classes", "Confidence bins")

Entry = tuple[list[str], drill.Query]


class Mistakes(Tab):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("v", "switch_list", "List pairs, classes or confidence bins"),
        Binding("enter", "samples", "See the samples"),
    ]
    HINTS: ClassVar = [
        ("↑↓", "row"),
        ("enter", "samples"),
        ("v", "pairs/classes/bins"),
        ("←→", "slide"),
        ("t", "test"),
        ("m", "method"),
        ("r", "runs"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.kind = 0
        self.matrix = Panel(self._matrix, id="matrix")
        self.list = Panel(self._list)
        self.preview = Panel(self._preview, id="preview")
        self.slider = MethodSlider(session)
        self._confusion = lru_cache(1)(_confusion)

    def compose(self) -> ComposeResult:
        yield Horizontal(self.matrix, self.list)
        yield self.preview
        yield self.slider

    def on_resize(self, event: events.Resize) -> None:
        self.preview.styles.height = 19 if event.size.height >= 50 else 11
        self.sync()

    def sync(self) -> None:
        session = self.session
        arrays = session.view.outputs.arrays if session.view else {}
        self.preview.display = self.size.height >= 32 and any(
            key.endswith(("/images", "/paths")) for key in arrays
        )
        inputs = session.figures or session.absence(), self.kind, self.cursor.index
        self.matrix.redraw(*inputs)
        self.list.redraw(*inputs, self.kind == 2 and session.confidence)
        self.preview.redraw(session.confidence, *inputs[1:])
        self.slider.redraw()

    def entries(self) -> tuple[list[str], int, Callable[[int], Entry]]:
        """The list's header, its length, and a way to get any row."""
        assert self.session.figures
        figures, confidence = self.session.figures, self.session.confidence
        names, accuracy = figures.view.outputs.classes, figures.accuracy
        if self.kind == 0:
            pairs = self._confusion(figures).mistakes()

            def pair(n: int) -> Entry:
                true = int(pairs.true[n])
                taken = int(pairs.predicted[n])
                count = pairs.count[n]
                return [
                    names[true],
                    names[taken],
                    f"{count:,}",
                    percent(count / pairs.support[true]),
                ], drill.Query(true, taken)

            return ["class", "taken for", "count", "%"], len(pairs.count), pair
        if self.kind == 1:
            worst = np.argsort(accuracy.per_class, kind="stable")[
                : np.count_nonzero(accuracy.support)
            ].tolist()

            def one(n: int) -> Entry:
                c = worst[n]
                wrong = accuracy.support[c] - accuracy.right[c]
                return [
                    names[c],
                    figures.view.outputs.group_names[c],
                    f"{wrong:,}",
                    percent(accuracy.right[c] / accuracy.support[c]),
                ], drill.Query(c)

            return ["class", "group", "wrong", "right %"], len(worst), one
        filled = np.flatnonzero(confidence.reliability.count)[::-1].tolist() if confidence else []

        def band(n: int) -> Entry:
            assert confidence
            diagram, b = confidence.reliability, filled[n]
            return [
                f"{diagram.edges[b]:.2f}–{diagram.edges[b + 1]:.2f}",
                "",
                f"{diagram.count[b]:,}",
                percent(diagram.accuracy[b]),
            ], drill.Query(bin=b)

        return ["confidence", "", "count", "right %"], len(filled), band

    def selected(self) -> drill.Query | None:
        if not self.session.figures:
            return None
        _, count, entry = self.entries()
        return entry(min(self.cursor.index, count - 1))[1] if count else None

    def action_switch_list(self) -> None:
        self.kind, self.cursor.index = (self.kind + 1) % len(LISTS), 0
        self.sync()

    def action_samples(self) -> None:
        if query := self.selected():
            drill.open_samples(self, self.session, query)

    def on_click(self, event: events.Click) -> None:
        if event.widget is self.preview or (
            event.widget is self.list and self.clicked_row(event, 2)
        ):
            self.action_samples()

    def _matrix(self, width: int, height: int) -> Contents:
        figures, query = self.session.figures, self.selected()
        if not figures:
            return notice("Confusion", width, height, self.session.absence())
        outputs = figures.view.outputs
        marked = (query.true, query.predicted) if query else (None, None)
        grid, pooled = confusion_matrix(
            self._confusion(figures), outputs.classes, outputs.head_to_tail, marked, width, height
        )
        return (
            "Confusion, % of each row's class",
            grid,
            [(f"~{pooled:.0f} classes a cell", "muted")] * (pooled > 1)
            + [("columns: predicted", "muted")],
        )

    def _list(self, width: int, height: int) -> Contents:
        title = LISTS[self.kind]
        if not self.session.figures:
            return notice(title, width, height, "")
        header, count, entry = self.entries()
        window = self.cursor.window(count, height - 1)
        if not count:
            return notice(title, width, height, "No mistakes." if self.kind == 0 else "…")
        grid = table_rows(
            header,
            [entry(n)[0] for n in window],
            width,
            height,
            names=2,
            cursor=self.cursor.index - window.start,
        )
        return title, grid, self.cursor.position()

    def _preview(self, width: int, height: int) -> Contents:
        confidence, query = self.session.confidence, self.selected()
        if not (confidence and query):
            return "Samples", Grid(width, height), []
        view, rows = confidence.view, query.rows(confidence)[:20]
        pictures = gallery(
            view.outputs,
            view.split,
            rows,
            drill.captions(confidence, rows),
            width,
            height,
            colour=app_of(self).shows_pictures,
        )
        return query.title(confidence), pictures, [("most confident mistakes first", "muted")]


def _confusion(figures: Figures) -> Confusion:
    outputs = figures.view.outputs
    return Confusion.of(figures.predicted, outputs.labels(figures.view.split), len(outputs.classes))
