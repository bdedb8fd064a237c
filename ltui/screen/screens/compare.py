"""Runs side by side."""

from collections.abc import Iterator, Sequence
from functools import partial

from engine.reporting import compare
from engine.runs.folder import Run
from engine.types import Json
from ltui.draw.grid import Grid, stacked
from ltui.draw.reports import comparison_plots
from ltui.draw.tables import titled_table
from ltui.screen.lanes import Delivery
from ltui.screen.screens.page import ComputingPage


class CompareScreen(ComputingPage):
    NAME = "comparison"

    def __init__(self, runs: Sequence[Run]) -> None:
        super().__init__()
        self.runs = runs

    def on_mount(self) -> None:
        self.lane.submit(self._compare)

    def _compare(self) -> Iterator[Delivery]:
        yield partial(self.show, partial(_draw, compare.compare(self.runs)))


def _draw(records: list[Json], width: int) -> Grid:
    tables = [titled_table(sheet, width) for sheet in compare.sheets(records)]
    return stacked([tables[0], comparison_plots(records, max(width, 26)), *tables[1:]])
