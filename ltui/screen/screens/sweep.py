"""A sweep's table and members, live."""

from collections.abc import Iterator
from functools import partial

from engine.reporting.sheets import Sheet
from engine.runs.events import History
from engine.runs.folder import Run
from engine.sweeps.table import Standings
from ltui.draw.grid import stacked
from ltui.draw.tables import titled_table
from ltui.screen.lanes import Delivery
from ltui.screen.screens.page import ComputingPage
from ltui.status import activity


class SweepScreen(ComputingPage):
    NAME = "sweep"

    def __init__(self, standings: Standings) -> None:
        super().__init__()
        self.standings = standings
        self._histories: dict[Run, History] = {}

    def on_mount(self) -> None:
        self._polling = self.set_interval(1, partial(self.lane.submit, self._read))
        self.lane.submit(self._read)

    def _read(self) -> Iterator[Delivery]:
        standings, rows = self.standings.update(), []
        for run, state in standings.states.items():
            doing = state.get("error") or ""
            if state["status"] == "running":
                doing = activity(self._histories.setdefault(run, History(run.events_path)).update())
            rows.append([run.name, state["status"], doing])
        members = Sheet(
            "Members; r lists the runs, to open one", ["run", "status", ""], rows, names=3
        )
        yield partial(self._show, [standings.sheet(), members], done=not standings.active)

    def _show(self, sheets: list[Sheet], *, done: bool) -> None:
        self.show(lambda width: stacked([titled_table(sheet, width) for sheet in sheets]))
        if done:
            self._polling.pause()
