"""Tables, notes and drawings on plain standard output."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from engine.reporting import sheets
from engine.text import printable
from engine.types import Json, Progress, silent
from ltui.draw.glyphs import to_ascii
from ltui.draw.grid import Grid, clip
from ltui.draw.tables import table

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


class Printer:
    def __init__(self, *, ascii_only: bool = False) -> None:
        self.console = Console(highlight=False)
        self.ascii_only = ascii_only or "utf" not in self.console.encoding
        self.width = min(self.console.width, 100)

    def sheets(self, tables: Iterable[sheets.Sheet]) -> None:
        for index, sheet in enumerate(tables):
            if sheet.title:
                self._print(Text("\n" * bool(index) + printable(sheet.title), "bold"))
            # In a pipe or a file, a line is as long as it needs to be.
            self.grid(table(sheet, self.console.width if self.console.is_terminal else None))
            if sheet.caption:
                self._print(Text(printable(sheet.caption), "dim"))

    def notes(self, notes: Sequence[str]) -> None:
        if notes:
            self._print(
                Text("\n" + "\n".join(f"Note: {printable(note)}." for note in notes)), 10_000
            )

    def report(self, report: Json, *, everything: bool = False) -> None:
        self.sheets(sheets.everything(report) if everything else sheets.summary(report))
        self.notes(report["notes"])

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
