"""A screen that is one tall drawing to scroll through."""

from functools import lru_cache
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from ltui.draw.grid import Grid
from ltui.screen.widgets.bars import key_bar, title_bar
from ltui.screen.widgets.canvas import Canvas, Contents, Panel
from ltui.screen.widgets.rows import Listing


class _Scroller(Listing, can_focus=True):
    def sync(self) -> None:
        self.query_one(Panel).redraw()


class Page(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,r", "dismiss", "Go back")]
    NAME: ClassVar[str]

    def __init__(self) -> None:
        super().__init__()
        self._scroller = _Scroller()
        self._drawing = lru_cache(1)(self.draw)

    def draw(self, width: int) -> Grid:
        raise NotImplementedError

    def redraw(self) -> None:
        self._drawing.cache_clear()
        self._scroller.sync()

    def compose(self) -> ComposeResult:
        yield Canvas(lambda width, _: title_bar(width, self.NAME), id="title")
        with self._scroller:
            yield Panel(self._window)
        yield Canvas(
            lambda width, _: key_bar(width, [("↑↓", "scroll"), ("esc", "back")]), id="keys"
        )

    def _window(self, width: int, height: int) -> Contents:
        drawing, cursor, grid = self._drawing(width - 2), self._scroller.cursor, Grid(width, height)
        cursor.window(max(drawing.height - height, 0) + 1, height - 1)
        grid.paste(1, -cursor.index, drawing)
        return (
            self.NAME.capitalize(),
            grid,
            [("↓ more", "accent")] * (cursor.index < cursor.count - 1),
        )
