"""Runs side by side."""

from collections.abc import Iterator, Sequence
from functools import partial

from engine.api import Analysis
from engine.api.compare import compare
from engine.reporting.comparison import Compared, comparison_sheets
from engine.runs.folder import Run
from ltui.draw.grid import Grid, stacked
from ltui.draw.reports import comparison_plots
from ltui.draw.tables import titled_table
from ltui.screen.screens.page import ComputingPage, Drawing


class CompareScreen(ComputingPage):
    NAME = "comparison"

    def __init__(self, runs: Sequence[Run]) -> None:
        super().__init__()
        self.runs = runs

    def compute(self) -> Iterator[Drawing]:
        yield partial(_draw, compare([Analysis.of_run(run) for run in self.runs]))


def _draw(records: list[Compared], width: int) -> Grid:
    results, *others = (titled_table(sheet, width) for sheet in comparison_sheets(records))
    return stacked([results, comparison_plots(records, max(width, 26)), *others])
