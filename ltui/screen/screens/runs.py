"""The list of runs."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.screen import Screen

from engine.api.listing import headline_of
from engine.errors import InputError
from engine.reporting.records import Headline
from engine.runs import catalog
from engine.runs.events import History
from engine.runs.folder import Run
from ltui.screen.actions import confirm, confirm_stop
from ltui.screen.background import Background, Workers
from ltui.screen.base import app_of
from ltui.screen.child import run_ltui
from ltui.screen.screens.dialogs import Prompt
from ltui.screen.widgets.bars import key_bar, status_role, title_bar
from ltui.screen.widgets.canvas import Canvas, Contents, Panel, notice
from ltui.screen.widgets.rows import Listing, table_rows
from ltui.status import LIST_CAPTION, activity, list_cells, list_columns, subject

HINTS = [
    ("enter", "open"),
    ("n", "new"),
    ("space", "mark"),
    ("c", "compare"),
    ("x", "stop"),
    ("R", "resume"),
    ("D", "delete"),
    ("/", "filter"),
]


class RunList(Listing, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "Open the run"),
        Binding("n", "new", "Start a new run"),
        Binding("space", "mark", "Mark the run for comparison"),
        Binding("c", "compare", "Compare the marked runs"),
        Binding("x", "stop", "Stop the run"),
        Binding("R", "resume", "Resume the run"),
        Binding("D,delete", "delete", "Delete the run"),
        Binding("slash", "filter", "Filter the runs"),
    ]

    def __init__(self, start_at: Run | None) -> None:
        super().__init__()
        self.entries: list[catalog.Entry] = []
        self.marked: list[Run] = []
        self.filter = ""
        self.panel = Panel(self._table)
        self._histories: dict[Run, History] = {}
        self._stamps: list[int] | None = None
        self.work = Workers(self, self.sync)
        self._headlines = Background(self.work, _compute_headlines)
        self._read(start_at)

    def compose(self) -> ComposeResult:
        yield self.panel

    def on_mount(self) -> None:
        self.set_interval(1, self.poll)

    def on_unmount(self) -> None:
        self.work.close()

    def poll(self) -> None:
        self._read(self.selected)
        self.sync()

    def _read(self, keep: Run | None) -> None:
        """Read all runs if one came or went; otherwise only those that can still change."""
        stamps = []
        for root in catalog.roots():
            with suppress(OSError):
                stamps.append(os.stat(root).st_mtime_ns)
        if stamps != self._stamps:
            self._stamps, self.entries = stamps, catalog.entries()
        else:
            self.entries = [
                e if e.state.status == "finished" else catalog.entry(e.run) for e in self.entries
            ]
        self.cursor.index = next(
            (n for n, entry in enumerate(self.shown) if entry.run == keep), self.cursor.index
        )

    @property
    def shown(self) -> list[catalog.Entry]:
        def words(entry: catalog.Entry) -> str:
            return f"{entry.run.name} {entry.state.status} {subject(entry.state)}".casefold()

        wanted = self.filter.casefold()
        return [e for e in self.entries if wanted in words(e)] if wanted else self.entries

    @property
    def selected(self) -> Run | None:
        shown = self.shown
        return shown[min(self.cursor.index, len(shown) - 1)].run if shown else None

    def sync(self) -> None:
        self.panel.redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action in ("new", "filter") or self.selected is not None

    def action_open(self) -> None:
        assert self.selected
        self.post_message(RunsScreen.Opened(self.selected))

    def on_click(self, event: events.Click) -> None:
        if self.clicked_row(event, 2):
            self.action_open()

    def action_new(self) -> None:
        from ltui.screen.screens.new_run import NewRunScreen

        def started(run: Run | None) -> None:
            if run:
                self.post_message(RunsScreen.Opened(run))

        self.app.push_screen(NewRunScreen(), started)

    def action_mark(self) -> None:
        assert self.selected
        run = self.selected
        if run in self.marked:
            self.marked.remove(run)
        else:
            self.marked.append(run)
        self.action_move(1)

    def action_compare(self) -> None:
        from ltui.screen.screens.compare import CompareScreen

        assert self.selected
        runs = (
            self.marked
            if len(self.marked) > 1
            else list(dict.fromkeys([*self.marked, self.selected]))
        )
        if len(runs) < 2:
            app_of(self).tell("Mark runs with space first, then press c.")
        else:
            self.app.push_screen(CompareScreen(runs))

    def action_stop(self) -> None:
        assert self.selected
        confirm_stop(self, self.selected)

    def action_resume(self) -> None:
        async def resume(run: Run) -> None:
            try:
                await run_ltui("resume", "--detach", str(run.path))
            except InputError as error:
                app_of(self).tell(str(error), problem=True)

        assert self.selected
        self.run_worker(resume(self.selected))

    def action_delete(self) -> None:
        assert self.selected
        run = self.selected

        def delete() -> None:
            catalog.remove(run)
            self.marked = [other for other in self.marked if other != run]
            self.poll()

        confirm(self, f"Delete {run.name} for good?", delete)

    def action_filter(self) -> None:
        def apply(text: str) -> None:
            self.filter, self.cursor.index = text.strip(), 0
            self.sync()

        self.app.push_screen(
            Prompt("Show runs whose name, status or data has (empty for all)", apply, self.filter)
        )

    def _table(self, width: int, height: int) -> Contents:
        shown = self.shown
        window = self.cursor.window(len(shown), height - 1)
        if not shown:
            return notice(
                "Runs",
                width,
                height,
                "No run matches. Press / to change the filter."
                if self.entries
                else "No runs yet. Press n to start one.",
            )
        columns, entries = list_columns(width), shown[window.start : window.stop]
        # An old run's figures may have to be computed, so only those in sight are asked for.
        self._headlines.ask(entries)
        headlines = self._headlines.latest or {}
        lines = [self._cells(entry, headlines.get(entry.run)) for entry in entries]

        def role(y: int, x: int) -> str:
            if columns[x] == "status":
                return status_role(entries[y].state.status)
            return "muted" if columns[x] in ("what", "started", "goal") else "text"

        grid = table_rows(
            ["  run", *columns[1:]],
            [[cells[name] for name in columns] for cells in lines],
            width,
            height,
            names=len(columns) - 2,
            cursor=self.cursor.index - window.start,
            role=role,
        )
        selected = shown[self.cursor.index]
        headline = headlines.get(selected.run)
        problem = next(iter(headline.warnings), None) if headline else selected.state.error
        remark = (problem[: width - 16], "bad") if problem else (LIST_CAPTION, "muted")
        return "Runs", grid, [*self.cursor.position(), remark]

    def _cells(self, entry: catalog.Entry, headline: Headline | None) -> dict[str, str]:
        cells, run = list_cells(entry, headline), entry.run
        cells["run"] = f"{'●' if run in self.marked else ' '} {run.name}"
        if entry.state.active:
            history = self._histories.setdefault(run, History(run.events_path))
            cells["ships"] = activity(history.update())
        return cells


def _compute_headlines(entries: list[catalog.Entry]) -> Iterator[dict[Run, Headline | None]]:
    headlines, shown_at = {}, time.monotonic()
    for entry in entries:
        headlines[entry.run] = headline_of(entry)
        if entry is entries[-1] or time.monotonic() - shown_at > 0.2:
            yield dict(headlines)
            shown_at = time.monotonic()


class RunsScreen(Screen[None]):
    @dataclass
    class Opened(Message):
        run: Run

    def __init__(self, start_at: Run | None = None) -> None:
        super().__init__()
        self.list = RunList(start_at)

    def compose(self) -> ComposeResult:
        yield Canvas(lambda width, _: title_bar(width, "runs", str(catalog.home())), id="title")
        yield self.list
        yield Canvas(lambda width, _: key_bar(width, HINTS), id="keys")
