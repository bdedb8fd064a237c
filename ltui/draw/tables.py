"""Tables in cells. Rich lays out a thousand rows too slowly for a list that must feel instant."""

from collections.abc import Sequence
from textwrap import wrap

from rich.cells import cell_len

from engine.reporting.sheets import Sheet
from engine.text import printable
from ltui.draw.grid import Grid, clip, pad


class TableLayout:
    """Column widths that fit a table into `width`: by narrower gaps, then by shorter text."""

    def __init__(
        self, header: Sequence[str], rows: Sequence[Sequence[str]], names: int, width: int | None
    ) -> None:
        self.names = names
        self.widths = [
            max(cell_len(printable(cell)) for cell in column)
            for column in zip(header, *rows, strict=True)
        ]
        self.gap = 2
        if width is not None and self.width > width:
            self.gap = 1
            while self.width > width and max(self.widths) > 8:
                self.widths[self.widths.index(max(self.widths))] -= 1

    @property
    def width(self) -> int:
        return sum(self.widths) + self.gap * (len(self.widths) - 1)

    def cells(self, row: Sequence[str]) -> list[str]:
        """Each padded to its column, and followed by the gap."""
        fitted = []
        for index, (cell, width) in enumerate(zip(row, self.widths, strict=True)):
            # Names in a list tend to differ at their ends: seeds, numbers, file names.
            if not index and 16 <= width < cell_len(cell):
                cell = clip(cell, width - cell_len(printable(cell[-7:]))) + cell[-7:]
            text = pad(cell, width) if index < self.names else clip(cell, width)
            fitted.append(" " * (width - cell_len(text)) + text + " " * self.gap)
        return fitted


def table(sheet: Sheet, width: int | None = None) -> Grid:
    layout = TableLayout(sheet.header, sheet.rows, sheet.names, width)
    grid = Grid(layout.width, len(sheet.rows) + 2)
    grid.put(0, 0, "".join(layout.cells(sheet.header)), "title")
    grid.put(0, 1, "─" * layout.width, "frame")
    for y, row in enumerate(sheet.rows, 2):
        grid.put(0, y, "".join(layout.cells(row)))
    return grid


def titled_table(sheet: Sheet, width: int) -> Grid:
    body = table(sheet, width)
    caption = wrap(sheet.caption, max(width, 1))
    grid = Grid(width, body.height + len(caption) + 1)
    grid.put(0, 0, sheet.title, "key")
    grid.paste(0, 1, body)
    for y, line in enumerate(caption, body.height + 1):
        grid.put(0, y, line, "muted")
    return grid
