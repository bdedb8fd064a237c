"""The list of runs."""

import os
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.screen import Screen

from engine.errors import InputError
from engine.runs import catalog
from engine.runs.events import History
from engine.runs.folder import ACTIVE, Run
from ltui.screen.actions import confirm, confirm_stop
from ltui.screen.base import app_of
from ltui.screen.child import run_ltui
from ltui.screen.screens.dialogs import Prompt
from ltui.screen.widgets.bars import key_bar, status_role, title_bar
from ltui.screen.widgets.canvas import Canvas, Contents, Panel, notice
from ltui.screen.widgets.rows import Listing, table_rows
from ltui.status import LIST_HEADER, activity, list_row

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
        self._read(start_at)

    def compose(self) -> ComposeResult:
        yield self.panel

    def on_mount(self) -> None:
        self.set_interval(1, self.poll)

    def poll(self) -> None:
        self._read(self.selected)
        self.sync()

    def _read(self, keep: Run | None) -> None:
        """All runs if one came or went; otherwise only those that can still change."""
        stamps = []
        for root in catalog.roots():
            with suppress(OSError):
                stamps.append(os.stat(root).st_mtime_ns)
        if stamps != self._stamps:
            self._stamps, self.entries = stamps, catalog.entries()
        else:
            self.entries = [
                e if e.state["status"] == "finished" else catalog.entry(e.run) for e in self.entries
            ]
        self.cursor.index = next(
            (n for n, entry in enumerate(self.shown) if entry.run == keep), self.cursor.index
        )

    @property
    def shown(self) -> list[catalog.Entry]:
        wanted = self.filter.casefold()
        return (
            [e for e in self.entries if wanted in " ".join(list_row(e)[:3]).casefold()]
            if wanted
            else self.entries
        )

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
        self.marked = [other for other in self.marked if other != run] + [run] * (
            run not in self.marked
        )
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
        columns = [
            n for n, name in enumerate(LIST_HEADER) if width >= 110 or name not in ("started", "by")
        ]
        entries, rows = shown[window.start : window.stop], []
        for entry in entries:
            row = list_row(entry)
            row[0] = f"{'●' if entry.run in self.marked else ' '} {row[0]}"
            if entry.state["status"] in ACTIVE:
                row[2] = (
                    activity(
                        self._histories.setdefault(
                            entry.run, History(entry.run.events_path)
                        ).update()
                    )
                    or row[2]
                )
            rows.append([row[n] for n in columns])
        header = ["  run", *(LIST_HEADER[n] for n in columns[1:])]

        def role(y: int, x: int) -> str:
            if header[x] == "status":
                return status_role(entries[y].state["status"])
            return "muted" if header[x] in ("what", "started", "by") else "text"

        grid = table_rows(
            header, rows, width, height, names=3, cursor=self.cursor.index - window.start, role=role
        )
        error = shown[self.cursor.index].state.get("error")
        remark = (
            (error[: width - 16], "bad")
            if error
            else ("balanced accuracy and ECE on test, in percent", "muted")
        )
        return "Runs", grid, [*self.cursor.position(), remark]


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
