"""Methods: every inference, classifier and calibrator in one table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message

from engine.analysis.calibrators import CALIBRATORS
from engine.analysis.classifiers import CLASSIFIERS
from engine.analysis.evaluation import Evaluator
from engine.analysis.method import Method
from engine.analysis.pick import pick
from engine.analysis.tally import GOAL_NAMES, Goal
from engine.reporting.columns import COLUMNS, cells
from engine.reporting.figures import signed_span, span
from engine.reporting.records import Row
from engine.reporting.results import Results
from ltui.draw.grid import Grid, clip
from ltui.draw.tables import TableLayout
from ltui.screen.session import Session
from ltui.screen.tabs.tab import Tab
from ltui.screen.widgets.canvas import Contents, Panel, notice
from ltui.screen.widgets.rows import table_rows

DROPPED_FIRST = ("Brier", "T", "NLL", "medium", "many", "precision", "few")
DETAIL_ROWS = 4


class RowsQuestion(NamedTuple):
    evaluator: Evaluator
    split: str


@dataclass(frozen=True, eq=False)
class RowsSoFar:
    rows: list[Row]
    expected: int


class MethodsTab(Tab):
    TITLE = "Methods"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s,right", "sort(1)", "Sort by the next column"),
        Binding("left", "sort(-1)", "Sort by the previous column"),
        Binding("S", "reverse", "Reverse the order"),
        Binding("enter", "open", "Open the row in Explore"),
    ]
    HINTS: ClassVar = [
        ("↑↓", "row"),
        ("enter", "open"),
        ("←→", "sort"),
        ("S", "reverse"),
        ("t", "test"),
        ("g", "goal"),
        ("w", "weigh classes"),
        ("r", "runs"),
    ]

    @dataclass
    class Opened(Message):
        method: Method

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._rows = self.background(_compute_rows)
        self.sort_by, self.reverse = "method", False
        self.table = Panel(self._table)
        self._columns: list[tuple[str, int]] = [("method", 0)]

    def compose(self) -> ComposeResult:
        yield self.table

    @property
    def rows(self) -> list[Row]:
        return self._rows.current.rows if self._rows.current else []

    def sync(self) -> None:
        if view := self.session.view:
            self._rows.ask(RowsQuestion(view.evaluator, view.split))
        shown = self._rows.current or self.session.absence()
        self.table.redraw(shown, self.cursor.index, self.sort_by, self.reverse)

    def sorted_rows(self) -> list[Row]:
        if self.sort_by == "method":
            return self.rows[::-1] if self.reverse else self.rows
        column = COLUMNS[self.sort_by]
        value, sign = column.value, 1 if column.lower_is_better != self.reverse else -1
        return sorted(self.rows, key=lambda row: (value(row) is None, sign * (value(row) or 0)))

    def action_sort(self, by: int) -> None:
        names = [name for name, _ in self._columns]
        self._sort(
            names[(names.index(self.sort_by) + by) % len(names) if self.sort_by in names else 0]
        )

    def _sort(self, name: str) -> None:
        self.sort_by, self.reverse, self.cursor.index = (
            name,
            name == self.sort_by and not self.reverse,
            0,
        )
        self.sync()

    def action_reverse(self) -> None:
        self._sort(self.sort_by)

    def action_open(self) -> None:
        if self.rows:
            row = self.sorted_rows()[min(self.cursor.index, len(self.rows) - 1)]
            self.post_message(self.Opened(row.method))

    def on_click(self, event: events.Click) -> None:
        if event.screen_y - self.region.y == 1:
            self._sort(
                next(
                    (name for name, start in reversed(self._columns) if event.screen_x >= start),
                    "method",
                )
            )
        elif self.clicked_row(event, 2):
            self.action_open()

    def _table(self, width: int, height: int) -> Contents:
        view, so_far = self.session.view, self._rows.current
        if not (view and so_far):
            return notice("Methods", width, height, self.session.absence())
        rows = self.sorted_rows()
        names, header, lines = self._fitted(rows, width)
        layout = TableLayout(header, lines, 1, width - 1)
        self._columns = [
            (name, 2 + sum(layout.widths[:n]) + n * layout.gap) for n, name in enumerate(names)
        ]
        window = self.cursor.window(len(rows), height - 1 - DETAIL_ROWS)

        def role(y: int, x: int) -> str:
            row = rows[window[y]]
            if names[x] == "gain":
                direction = "good" if row.gain.difference > 0 else "bad"
                return "faint" if row.gain.within_noise else direction
            if row.picked:
                return "good"
            return "muted" if names[x] == "method" and row.calibrator != "none" else "text"

        cursor, shown = self.cursor.index - window.start, lines[window.start : window.stop]
        grid = table_rows(header, shown, width, height, cursor=cursor, role=role, layout=layout)
        details = _details(rows[self.cursor.index], view.goal, width)
        grid.paste(0, min(height - DETAIL_ROWS, len(rows) + 2), details)
        title = f"Methods ({view.split_name})"
        if view.evaluator.is_only_split(view.split):
            title += ", cross-fitted"
        elif view.split == view.outputs.fit_split:
            title += ", where τ was chosen; t shows test"
        footer = [*self.cursor.position(), ("◆ the pick", "good"), ("~ within noise", "muted")]
        if len(rows) < so_far.expected:
            footer.insert(0, (f"{len(rows)}/{so_far.expected} computed", "few"))
        return title, grid, footer

    def _fitted(self, rows: list[Row], width: int) -> tuple[list[str], list[str], list[list[str]]]:
        """The columns that fit the width: their names, their titles, and each row's cells."""
        figures, arrow = list(COLUMNS), "▲" if self.reverse else "▼"
        for dropped in (None, *DROPPED_FIRST):
            figures = [name for name in figures if name != dropped]
            names = ["method", *figures]
            header = [name + arrow if name == self.sort_by else name for name in names]
            lines = [
                [f"{'◆' if row.picked else ' '} {row.method.label}", *cells(row, *figures)]
                for row in rows
            ]
            if TableLayout(header, lines, 1, None).width - len(figures) < width:
                break
        return names, header, lines


def _compute_rows(question: RowsQuestion) -> Iterator[RowsSoFar]:
    """The quick calibrators come first, so that a large run soon has something to read."""
    results, calibrators = Results(*question), question.evaluator.repertoire.calibrators
    methods = results.methods()
    rows: dict[Method, Row] = {}
    for method in sorted(methods, key=lambda method: calibrators.index(method.calibrator)):
        rows[method] = results.row(method)
        if len(rows) == len(methods):
            picked = pick(question.evaluator)
            rows[picked] = replace(rows[picked], picked=True)
        yield RowsSoFar([rows[m] for m in methods if m in rows], len(methods))


def _details(row: Row, goal: Goal, width: int) -> Grid:
    grid = Grid(width, DETAIL_ROWS)
    sure = f"95%: {GOAL_NAMES[goal]} {span(row.intervals.of_goal(goal))}"
    if row.gain.difference:
        sure += f", gain {signed_span(row.gain.interval)}"
    if row.verdict:
        sure += f", ECE {span(row.intervals.ece)}; {row.verdict}"
    lines = [
        CLASSIFIERS[row.classifier].summary,
        next(iter(row.notes), CALIBRATORS[row.calibrator].summary),
        sure,
    ]
    grid.put(0, 0, "─" * width, "frame")
    for y, line in enumerate(lines, 1):
        grid.put(1, y, clip(line, width - 1), "muted")
    return grid
