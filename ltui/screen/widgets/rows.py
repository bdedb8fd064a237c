"""A cursor over a long list, and the keys that move it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.widget import Widget

from ltui.draw.grid import Grid, Span
from ltui.draw.tables import TableLayout


@dataclass
class Cursor:
    """A place in a list. Only the rows in its window are drawn, so the list may be long."""

    index: int = 0
    top: int = 0
    count: int = 0
    page: int = 1
    shown: bool = True

    def window(self, count: int, page: int) -> range:
        self.count, self.page = count, max(page, 1)
        self.move(0)
        self.top = max(min(self.top, self.index, count - self.page), self.index - self.page + 1, 0)
        return range(self.top, min(self.top + self.page, count))

    def move(self, by: int) -> None:
        self.index = max(min(self.index + by, self.count - 1), 0)

    def position(self) -> list[Span]:
        return [(f"{self.index + 1:,}/{self.count:,}", "muted")] if self.count > self.page else []


class Listing(Widget):
    """A container whose up and down keys, and mouse wheel, move its `cursor`."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", "Previous row"),
        Binding("down,j", "move(1)", "Next row"),
        Binding("pageup", "page(-1)", "Previous page"),
        Binding("pagedown", "page(1)", "Next page"),
        Binding("ctrl+home", "page(-10000000)", "First row"),
        Binding("G,end", "page(10000000)", "Last row"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.cursor = Cursor()

    def sync(self) -> None:
        """Redraw whatever is out of date."""

    def action_move(self, by: int) -> None:
        self.cursor.move(by)
        self.sync()

    def action_page(self, by: int) -> None:
        self.action_move(by * self.cursor.page)

    def on_mouse_scroll_down(self) -> None:
        self.action_move(3)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-3)

    def clicked_row(self, event: events.Click, first: int, pitch: int = 1) -> bool:
        """Move to the clicked row of a list that starts on line `first`; True if twice."""
        assert event.widget
        row = (event.screen_y - event.widget.region.y - first) // pitch
        if not 0 <= row < min(self.cursor.page, self.cursor.count - self.cursor.top):
            return False
        self.action_move(self.cursor.top + row - self.cursor.index)
        return event.chain > 1


def table_rows(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    width: int,
    height: int,
    *,
    names: int = 1,
    cursor: int | None = None,
    role: Callable[[int, int], str] = lambda row, column: "text",
    layout: TableLayout | None = None,
) -> Grid:
    """A header, then `rows`, with the one at `cursor` marked."""
    layout = layout or TableLayout(header, rows, names, width - 1)
    grid = Grid(width, height)
    grid.put(1, 0, "".join(layout.cells(header)), "muted")
    for y, row in enumerate(rows):
        spans = [
            (cell, "cursor" if y == cursor else role(y, x))
            for x, cell in enumerate(layout.cells(row))
        ]
        grid.write(0, y + 1, ("▸" if y == cursor else " ", "accent"), *spans)
    return grid
