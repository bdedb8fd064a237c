"""A widget that shows a `Grid`."""

from collections.abc import Callable

from rich.segment import Segment
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from ltui.draw.grid import Grid, Span
from ltui.draw.marks import name_curves
from ltui.screen.base import app_of

Painter = Callable[[int, int], Grid]
"""Draws at a width and a height."""


class Canvas(Widget):
    """Shows a grid. It draws only when asked to, and repaints only the lines that changed."""

    def __init__(self, painter: Painter | None = None, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._painter = painter
        self._lines: list[list[Span]] = []
        self._drawn_for: tuple[int, int] | None = None
        self._inputs: tuple[object, ...] | None = None
        self.auto_links = False

    def draw(self, width: int, height: int) -> Grid:
        assert self._painter
        return self._painter(width, height)

    def redraw(self, *inputs: object) -> None:
        """Draw again; given `inputs`, only if they differ from last time's."""
        if inputs and inputs == self._inputs:
            return
        self._inputs = inputs
        if not self.size.area:
            self._drawn_for = None
            return
        before = self._lines
        self._paint()
        changed = [y for y, line in enumerate(self._lines) if y >= len(before) or line != before[y]]
        if changed:
            self.refresh(*(Region(0, y, self.size.width, 1) for y in changed))

    def _paint(self) -> None:
        width, height = self._drawn_for = self.size
        grid = Grid(width, height)
        # Below this, no panel has room for anything.
        if width >= 14:
            grid.paste(0, 0, self.draw(width, height))
        self._lines = grid.lines()

    def render_line(self, y: int) -> Strip:
        if self._drawn_for != self.size:
            self._paint()
        palette = app_of(self).palette
        return Strip(
            [Segment(text, palette[role]) for text, role in self._lines[y]], self.size.width
        )


class Panel(Canvas):
    """A canvas in a titled frame. Its painter gets the size inside, unless that is tiny."""

    def __init__(
        self,
        painter: Callable[[int, int], tuple[str, Grid, list[Span]]],
        *,
        id: str | None = None,
        curves: bool = False,
    ) -> None:
        """With `curves`, the footer is their legend."""
        super().__init__(id=id)
        self._contents, self._curves = painter, curves

    def draw(self, width: int, height: int) -> Grid:
        if height < 4:
            return Grid(width - 2, height - 2).framed("")
        title, contents, footer = self._contents(width - 2, height - 2)
        inside = Grid(width - 2, height - 2)
        inside.paste(0, 0, contents)
        if self._curves and not app_of(self).palette.colour:
            name_curves(inside, footer)
        return inside.framed(title, footer)


Contents = tuple[str, Grid, list[Span]]
"""A panel's title, drawing and footer."""


def notice(title: str, width: int, height: int, text: str) -> Contents:
    return title, Grid(width, height).message(text), []
