"""Methods: every inference, classifier and calibrator in one table."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message

from engine.analysis.calibrators import CALIBRATORS
from engine.analysis.classifiers import CLASSIFIERS
from engine.analysis.evaluation import Evaluator, Method
from engine.reporting import sheets
from engine.reporting.results import Results
from engine.types import Json
from ltui.draw.grid import Grid, clip
from ltui.draw.tables import Layout
from ltui.screen.lanes import Delivery
from ltui.screen.session import Session
from ltui.screen.tabs.tab import ComputingTab
from ltui.screen.widgets.canvas import Contents, Panel, notice
from ltui.screen.widgets.method_slider import SPLIT_NAMES
from ltui.screen.widgets.rows import table_rows

LOWER_IS_BETTER = ("ECE", "NLL", "Brier")
DROPPED_FIRST = ("Brier", "T", "accuracy", "NLL", "medium", "many")
DETAIL_ROWS = 4


class Methods(ComputingTab[tuple[Evaluator, str]]):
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
        ("w", "weigh classes"),
        ("r", "runs"),
    ]

    @dataclass
    class Opened(Message):
        method: Method

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.rows: list[Json] = []
        self.expected = 0
        self.sort_by, self.reverse = "method", False
        self.table = Panel(self._table)
        self._columns: list[tuple[str, int]] = [("method", 0)]

    def compose(self) -> ComposeResult:
        yield self.table

    def sync(self) -> None:
        view = self.session.view
        if view and self._asked != (view.evaluator, view.split):
            self._asked, self.rows = (view.evaluator, view.split), []
            self._lane.submit(partial(self._compute, *self._asked))
        self.table.redraw(
            self._asked or self.session.absence(),
            len(self.rows),
            self.cursor.index,
            self.sort_by,
            self.reverse,
            view and view.method,
        )

    def _compute(self, evaluator: Evaluator, split: str) -> Iterator[Delivery]:
        results = Results(evaluator, split)
        methods = results.methods()
        rows: dict[Method, Json] = {}
        # The quick calibrators first, so that a large run has something to read.
        for method in sorted(
            methods, key=lambda method: evaluator.calibrators.index(method.calibrator)
        ):
            rows[method] = results.row(method)
            yield partial(
                self._receive,
                (evaluator, split),
                [rows[m] for m in methods if m in rows],
                len(methods),
            )

    def _receive(self, asked: tuple[Evaluator, str], rows: list[Json], expected: int) -> None:
        if asked == self._asked:
            self.rows, self.expected = rows, expected
            self.sync()

    def sorted_rows(self) -> list[Json]:
        if self.sort_by == "method":
            return self.rows[:: -1 if self.reverse else 1]
        value = sheets.COLUMNS[self.sort_by][0]
        sign = 1 if (self.sort_by in LOWER_IS_BETTER) != self.reverse else -1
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
            self.post_message(
                self.Opened(
                    Method(
                        row["inference"],
                        row["classifier"],
                        row["calibrator"],
                        row["params"].get("tau"),
                    )
                )
            )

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
        view = self.session.view
        if not (view and self.rows):
            return notice("Methods", width, height, self.session.absence())
        rows, names = self.sorted_rows(), list(sheets.COLUMNS)
        for dropped in (None, *DROPPED_FIRST):
            names = [name for name in names if name != dropped]
            header = [
                name + ("▲" if self.reverse else "▼") * (name == self.sort_by)
                for name in ("method", *names)
            ]
            cells = [
                [
                    f"{'◆' if row['picked'] else ' '} {sheets.label(row)}",
                    *(sheets.COLUMNS[n][1](row) for n in names),
                ]
                for row in rows
            ]
            layout = Layout(header, cells, 1, None)
            if layout.width - len(names) < width:
                break
        layout = Layout(header, cells, 1, width - 1)
        self._columns = [
            (name, 2 + sum(layout.widths[:n]) + n * layout.gap)
            for n, name in enumerate(("method", *names))
        ]
        window = self.cursor.window(len(rows), height - 1 - DETAIL_ROWS)

        def role(y: int, x: int) -> str:
            row = rows[window[y]]
            if x and names[x - 1] == "gain":
                direction = "good" if row["gain"]["difference"] > 0 else "bad"
                return "faint" if row["gain"]["within_noise"] else direction
            if row["picked"]:
                return "good"
            return "text" if row["calibrator"] == "none" or x else "muted"

        grid = table_rows(
            header,
            cells[window.start : window.stop],
            width,
            height,
            cursor=self.cursor.index - window.start,
            role=role,
            layout=layout,
        )
        grid.paste(
            0, min(height - DETAIL_ROWS, len(rows) + 2), _details(rows[self.cursor.index], width)
        )
        title = f"Methods on {SPLIT_NAMES.get(view.split, view.split)}"
        if view.split == view.outputs.fit_split:
            title += (
                ", cross-fitted"
                if rows[-1]["cross_fitted"] or rows[0]["cross_fitted"]
                else ", where they were fitted; t shows test"
            )
        progress = [(f"{len(rows)}/{self.expected} computed", "few")] * (len(rows) < self.expected)
        return (
            title,
            grid,
            [
                *progress,
                *self.cursor.position(),
                ("◆ validation's pick", "good"),
                ("~ within noise", "muted"),
            ],
        )


def _details(row: Json, width: int) -> Grid:
    grid, intervals = Grid(width, DETAIL_ROWS), row["intervals"]
    sure = (
        f"95%: balanced {sheets.span(intervals['balanced_accuracy'])}, ECE"
        f" {sheets.span(intervals['ece'])} (floor {row['ece_noise_floor']:.1%}); {row['verdict']}"
    )
    lines = [
        CLASSIFIERS[row["classifier"]].summary,
        next(iter(row["notes"]), CALIBRATORS[row["calibrator"]].summary),
        sure,
    ]
    grid.put(0, 0, "─" * width, "frame")
    for y, line in enumerate(lines, 1):
        grid.put(1, y, clip(line, width - 1), "muted")
    return grid
