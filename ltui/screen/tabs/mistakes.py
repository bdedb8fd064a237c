"""Mistakes: what is taken for what, and the way down to the samples."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import ClassVar, NamedTuple

import numpy as np
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from engine.analysis.confusion import Confusion
from engine.analysis.slices import Slice
from engine.api import Analysis
from engine.reporting.figures import percent, span
from ltui.draw.confusion import confusion_matrix
from ltui.draw.grid import Grid
from ltui.screen import drill
from ltui.screen.actions import after
from ltui.screen.base import app_of
from ltui.screen.figures import Figures
from ltui.screen.screens.samples import open_samples
from ltui.screen.session import Session
from ltui.screen.tabs.tab import Tab
from ltui.screen.widgets.canvas import Contents, Panel, notice
from ltui.screen.widgets.gallery import gallery
from ltui.screen.widgets.method_slider import MethodSlider
from ltui.screen.widgets.rows import table_rows

PAIRS, CLASSES, BINS = LISTS = ("Most confused pairs", "Worst classes", "Confidence bins")


class ByColumn(NamedTuple):
    """The list of slices by a column of the user's data."""

    name: str


class SlicesQuestion(NamedTuple):
    analysis: Analysis
    figures: Figures
    column: str


class Sliced(NamedTuple):
    column: str
    slices: list[Slice]


class ListedRow(NamedTuple):
    cells: list[str]
    query: drill.Query


Entries = tuple[list[str], int, Callable[[int], ListedRow]]
"""A list's header, its length, and a way to get any row."""


class MistakesTab(Tab):
    TITLE = "Mistakes"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("v", "switch_list", "List pairs, classes, confidence bins, or slices by a column"),
        Binding("enter", "samples", "See the samples"),
    ]
    HINTS: ClassVar = [
        ("↑↓", "row"),
        ("enter", "samples"),
        ("v", "other lists"),
        ("←→", "slide"),
        ("t", "test"),
        ("m", "method"),
        ("r", "runs"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.kind: str | ByColumn = PAIRS
        self._slices = self.background(_compute_slices)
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
        view = session.view
        has_pictures = view and view.outputs.samples(view.split, "paths") is not None
        self.preview.display = self.size.height >= 32 and bool(has_pictures)
        figures, place = session.figures or session.absence(), (self.kind, self.cursor.index)
        if isinstance(self.kind, ByColumn) and session.figures and session.watcher.analysis:
            self._slices.ask(
                SlicesQuestion(session.watcher.analysis, session.figures, self.kind.name)
            )
        self.matrix.redraw(figures, place)
        self.list.redraw(figures, place, session.confidence, self._slices.latest)
        self.preview.redraw(session.confidence, place, self._slices.latest)
        self.slider.redraw()

    def entries(self) -> Entries:
        assert self.session.figures
        figures, confidence = self.session.figures, self.session.confidence
        outputs, tally = figures.view.outputs, figures.tally
        names = outputs.classes
        if isinstance(self.kind, ByColumn):
            return self._slice_entries(self.kind.name, figures)
        if self.kind == PAIRS:
            pairs = self._confusion(figures).mistakes()

            def pair(n: int) -> ListedRow:
                true, taken, count = int(pairs.true[n]), int(pairs.answered[n]), pairs.count[n]
                share = percent(count / pairs.support[true])
                return ListedRow(
                    [names[true], names[taken], f"{count:,}", share], drill.Query(true, taken)
                )

            return ["class", "taken for", "count", "%"], len(pairs.count), pair
        if self.kind == CLASSES:
            recall = tally.recall
            worst = np.argsort(recall, kind="stable")[: np.count_nonzero(tally.support)].tolist()

            def one(n: int) -> ListedRow:
                c = worst[n]
                wrong = f"{tally.support[c] - tally.right[c]:,}"
                return ListedRow(
                    [names[c], outputs.tier_names[c], wrong, percent(recall[c])], drill.Query(c)
                )

            return ["class", "group", "wrong", "recall"], len(worst), one
        diagram = confidence.reliability if confidence else None
        filled = np.flatnonzero(diagram.count)[::-1].tolist() if diagram else []

        def band(n: int) -> ListedRow:
            assert diagram
            b = filled[n]
            edges = f"{diagram.edges[b]:.2f}–{diagram.edges[b + 1]:.2f}"
            cells = [edges, "", f"{diagram.count[b]:,}", percent(diagram.accuracy[b])]
            return ListedRow(cells, drill.Query(bin=b))

        return ["confidence", "", "count", "right %"], len(filled), band

    def _slice_entries(self, column: str, figures: Figures) -> Entries:
        analysis, sliced = self.session.watcher.analysis, self._slices.latest
        assert analysis
        found = sliced.slices if sliced and sliced.column == column else []

        def one(n: int) -> ListedRow:
            each, values = found[n], analysis.column(column, figures.view.split)
            name = f"{'! ' if each.worse else ''}{each.value or '(blank)'}"
            cells = [name, f"{each.n:,}", percent(each.accuracy), span(each.intervals["accuracy"])]
            return ListedRow(cells, drill.Query(slice=drill.SliceRows(column, values, each.value)))

        return [column, "count", "right %", "at 95%"], len(found), one

    def selected(self) -> drill.Query | None:
        if not self.session.figures:
            return None
        _, count, entry = self.entries()
        return entry(min(self.cursor.index, count - 1)).query if count else None

    def action_switch_list(self) -> None:
        analysis = self.session.watcher.analysis
        lists: list[str | ByColumn] = [
            *LISTS,
            *map(ByColumn, analysis.card.columns if analysis else ()),
        ]
        self.kind, self.cursor.index = after(self.kind, lists), 0
        self.sync()

    def action_samples(self) -> None:
        if query := self.selected():
            open_samples(self, self.session, query)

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
        marked = (query.true, query.answered) if query else (None, None)
        grid, pooled = confusion_matrix(
            self._confusion(figures), outputs.classes, outputs.head_to_tail, marked, width, height
        )
        footer = [("columns: answered", "muted")]
        if pooled > 1:
            footer.insert(0, (f"~{pooled:.0f} classes a cell", "muted"))
        return "Confusion, % of each row's class", grid, footer

    def _list(self, width: int, height: int) -> Contents:
        title = (
            self.kind if isinstance(self.kind, str) else "Slices, worst first; ! is beyond noise"
        )
        if not self.session.figures:
            return notice(title, width, height, "")
        header, count, entry = self.entries()
        window = self.cursor.window(count, height - 1)
        if not count:
            return notice(title, width, height, "No mistakes." if self.kind == PAIRS else "…")
        grid = table_rows(
            header,
            [entry(n).cells for n in window],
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
    return Confusion.of(figures.answers, outputs.labels(figures.view.split), len(outputs.classes))


def _compute_slices(question: SlicesQuestion) -> Iterator[Sliced]:
    analysis, figures, column = question
    yield Sliced(column, analysis.slices(column, figures.view.split, figures.answers))
