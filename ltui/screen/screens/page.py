"""A screen that is one tall drawing to scroll through."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from ltui.draw.grid import Grid
from ltui.screen.background import Background, Workers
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
        drawing = self._drawing(width - 2)
        cursor = self._scroller.cursor
        grid = Grid(width, height)
        cursor.window(max(drawing.height - height, 0) + 1, height - 1)
        grid.paste(1, -cursor.index, drawing)
        return (
            self.NAME.capitalize(),
            grid,
            [("↓ more", "accent")] if cursor.index < cursor.count - 1 else [],
        )


Drawing = Callable[[int], Grid]
"""Draws at a width."""


class ComputingPage(Page):
    """A page that is worked out in the background; until then, or if that fails, a message."""

    def __init__(self) -> None:
        super().__init__()
        self.work = Workers(self, self.redraw)
        self._content: Background[Page, Drawing] = Background(
            self.work, lambda _: self.compute(), interrupts=False
        )

    def compute(self) -> Iterator[Drawing]:
        raise NotImplementedError

    def recompute(self) -> None:
        self._content.ask(self, again=True)

    def on_mount(self) -> None:
        self.recompute()

    def on_unmount(self) -> None:
        self.work.close()

    def draw(self, width: int) -> Grid:
        if self._content.latest and not self.work.problem:
            return self._content.latest(width)
        return Grid(width, 5).message(self.work.problem or "Reading the runs…")
