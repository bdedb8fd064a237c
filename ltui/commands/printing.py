"""Tables, notes and drawings on plain standard output."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from engine.analysis.tally import GOAL_NAMES
from engine.api import Analysis
from engine.reporting import sheets
from engine.reporting.records import Report
from engine.runs.folder import Run
from engine.text import printable
from engine.types import Progress, silent
from ltui.draw.glyphs import to_ascii
from ltui.draw.grid import Grid, clip
from ltui.draw.tables import table
from ltui.status import quoted

COLOURS = {
    "muted": "dim", "faint": "dim", "frame": "dim", "title": "bold", "many": "blue",
    "medium": "cyan", "few": "yellow", "good": "green", "bad": "red", "accent": "magenta",
}  # fmt: skip


def say(text: str) -> None:
    """A line for the user that is no part of the result."""
    print(printable(text), file=sys.stderr, flush=True)


def overwrite(text: str) -> None:
    """Replace the last line of stderr, which is a terminal."""
    width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
    print(f"\r\x1b[K{clip(text, width - 1)}", end="", file=sys.stderr, flush=True)


@contextmanager
def progress_line() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield silent
        return
    try:
        yield lambda task, done, total: overwrite(f"{task} {done:,}/{total:,}")
    finally:
        overwrite("")


def print_headline(run: Run) -> None:
    """Say what a finished run ships, and what to do next."""
    headline, name = Analysis.of_run(run).headline(), quoted(run)
    for what, score, ece in (
        ("As given", headline.joint_score, headline.joint_ece),
        (f"Ships {headline.description}", headline.score, headline.ece),
    ):
        calibration = "" if ece is None else f", ECE {ece:.2%}"
        print(f"{what}: {GOAL_NAMES[headline.goal]} {score:.2%}{calibration}")
    print(f"Next: ltui report {name}, or ltui open {name}")


class Printer:
    """Writes to standard output, in colour on a terminal."""

    def __init__(self, *, ascii_only: bool = False) -> None:
        self.console = Console(highlight=False)
        self.ascii_only = ascii_only or "utf" not in self.console.encoding
        self.width = min(self.console.width, 100)
        self.table_width = self.console.width if self.console.is_terminal else None
        """In a pipe or a file, a line is as long as it needs to be."""

    def sheets(self, tables: Iterable[sheets.Sheet]) -> None:
        for index, sheet in enumerate(tables):
            if sheet.title:
                gap = "\n" if index else ""
                self._print(Text(gap + printable(sheet.title), "bold"))
            self.grid(table(sheet, self.table_width))
            if sheet.caption:
                self._print(Text(printable(sheet.caption), "dim"))

    def notes(self, notes: Sequence[str]) -> None:
        if notes:
            self._print(
                Text("\n" + "\n".join(f"Note: {printable(note)}." for note in notes)), 10_000
            )

    def report(self, report: Report, *, everything: bool = False) -> None:
        self._print(Text("\n".join(map(printable, report.summary))))
        print()
        self.sheets(sheets.all_sheets(report) if everything else sheets.main_sheets(report))
        self.notes(report.notes)

    def grid(self, grid: Grid) -> None:
        if not self.console.is_terminal:
            self._write(str(grid))
            return
        lines = (
            Text.assemble(*((text, COLOURS.get(role, "")) for text, role in line))
            for line in grid.lines()
        )
        self._print(Text("\n").join(lines), grid.width)

    def _print(self, content: Text, width: int | None = None) -> None:
        self.console.width, usual = width or self.width, self.console.width
        with self.console.capture() as captured:
            self.console.print(content)
        self.console.width = usual
        self._write(captured.get())

    def _write(self, text: str) -> None:
        text = "".join(f"{line.rstrip()}\n" for line in text.splitlines())
        sys.stdout.write(to_ascii(text) if self.ascii_only else text)
