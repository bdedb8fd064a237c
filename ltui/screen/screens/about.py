"""What a run was made from."""

from textwrap import wrap

from engine.reporting.sheets import Sheet
from engine.text import printable
from ltui.draw.grid import Grid, stacked
from ltui.draw.tables import titled_table
from ltui.screen.screens.page import Page
from ltui.screen.session import Session


class AboutScreen(Page):
    NAME = "this run"

    def __init__(self, session: Session) -> None:
        super().__init__()
        state, run = session.watcher.state, session.run
        notes = session.watcher.history.notes or (run.data().notes if state.kind else [])
        self.notes = [str(run.path), *notes, *filter(None, [state.error])]
        self.options = [
            [key, str(value)] for key, value in state.config.items() if value not in (None, [])
        ]

    def draw(self, width: int) -> Grid:
        lines = [
            line
            for note in self.notes
            for line in wrap(printable(note), max(width, 4), subsequent_indent="  ")
        ]
        notes = Grid(width, len(lines))
        for y, line in enumerate(lines):
            notes.put(0, y, line)
        return stacked(
            [notes, titled_table(Sheet("Options", ["name", "value"], self.options, names=2), width)]
        )
