"""A sweep's table and members, live."""

from collections.abc import Iterator

from engine.reporting.sheets import Sheet
from engine.runs.events import History
from engine.runs.folder import Run
from engine.sweeps.table import Standings
from ltui.draw.grid import stacked
from ltui.draw.tables import titled_table
from ltui.screen.screens.page import ComputingPage, Drawing
from ltui.status import activity


class SweepScreen(ComputingPage):
    NAME = "sweep"

    def __init__(self, standings: Standings) -> None:
        super().__init__()
        self.standings = standings
        self._histories: dict[Run, History] = {}

    def on_mount(self) -> None:
        self.set_interval(1, self._poll)

    def _poll(self) -> None:
        if self.standings.active:
            self.recompute()

    def compute(self) -> Iterator[Drawing]:
        standings, rows = self.standings.update(), []
        for run, state in standings.states.items():
            doing = state.error or ""
            if state.status == "running":
                doing = activity(self._histories.setdefault(run, History(run.events_path)).update())
            rows.append([run.name, state.status, doing])
        members = Sheet("Members; r lists the runs, to open one", ["run", "status", ""], rows, 3)
        sheets = [standings.sheet(), members]
        yield lambda width: stacked([titled_table(sheet, width) for sheet in sheets])
