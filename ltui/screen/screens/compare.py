"""Runs side by side."""

from collections.abc import Iterator, Sequence
from functools import partial

from engine.errors import InputError
from engine.reporting import compare
from engine.runs.folder import Run
from engine.types import Json
from ltui.draw.grid import Grid, stacked
from ltui.draw.reports import comparison_plots
from ltui.draw.tables import titled_table
from ltui.screen.lanes import Computed, Delivery, Failed, Lane
from ltui.screen.screens.page import Page


class CompareScreen(Page):
    NAME = "comparison"

    def __init__(self, runs: Sequence[Run]) -> None:
        super().__init__()
        self.runs = runs
        self.records: list[Json] | str = "Comparing…"
        self.lane = Lane(self)

    def on_mount(self) -> None:
        self.lane.submit(self._compare)

    def on_unmount(self) -> None:
        self.lane.close()

    def _compare(self) -> Iterator[Delivery]:
        yield partial(self._show, compare.compare(self.runs))

    def _show(self, records: list[Json] | str) -> None:
        self.records = records
        self.redraw()

    def on_computed(self, message: Computed) -> None:
        message.deliver()

    def on_failed(self, message: Failed) -> None:
        if not isinstance(message.error, InputError):
            raise message.error
        self._show(str(message.error))

    def draw(self, width: int) -> Grid:
        if isinstance(self.records, str):
            return Grid(width, 5).message(self.records)
        tables = [titled_table(sheet, width) for sheet in compare.sheets(self.records)]
        return stacked([tables[0], comparison_plots(self.records, max(width, 26)), *tables[1:]])
