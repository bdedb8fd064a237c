"""The samples behind a class, a pair or a confidence bin."""

import math
from pathlib import Path
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widget import Widget

from engine.analysis.shipping import describe
from engine.files import typed_path, write_output
from engine.runs.catalog import folder_name
from engine.runs.folder import Run
from engine.text import to_csv
from engine.types import Ints
from ltui.draw.grid import Grid
from ltui.screen import drill
from ltui.screen.base import app_of
from ltui.screen.figures import Confidence
from ltui.screen.screens.dialogs import Prompt
from ltui.screen.session import Session
from ltui.screen.widgets.bars import key_bar, title_bar
from ltui.screen.widgets.canvas import Canvas, Contents, Panel, notice
from ltui.screen.widgets.gallery import gallery
from ltui.screen.widgets.rows import Listing, table_rows


class SampleList(Listing, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("s", "save", "Save the list as CSV")]

    def __init__(self, run: Run, confidence: Confidence, query: drill.Query) -> None:
        super().__init__()
        self.run = run
        self.confidence = confidence
        self.heading = query.title(confidence)
        self.rows = query.rows(confidence)
        self.list = Panel(self._list, id="sample-list")
        self.pictures = Panel(self._pictures, id="pictures")
        self.path = Canvas(self._path, id="path")

    def compose(self) -> ComposeResult:
        yield Horizontal(self.list, self.pictures)
        yield self.path

    def sync(self) -> None:
        for canvas in (self.list, self.pictures, self.path):
            canvas.redraw(self.cursor.index)

    def on_click(self, event: events.Click) -> None:
        if event.widget is self.list:
            self.clicked_row(event, 2)

    def records(self, rows: Ints) -> list[tuple[int, str, str, str, float]]:
        """Row, path, true class, predicted class and confidence."""
        view, predictions = self.confidence.view, self.confidence.predictions
        names = view.outputs.classes
        labels = view.outputs.labels(view.split)
        return [
            (
                row,
                path,
                names[labels[row]],
                names[predictions.answers[row]],
                float(predictions.confidence[row]),
            )
            for row, path in zip(rows.tolist(), view.outputs.paths(view.split, rows), strict=True)
        ]

    def action_save(self) -> None:
        def save(path: str) -> None:
            table = to_csv(
                [("row", "path", "label", "prediction", "confidence"), *self.records(self.rows)]
            )
            write_output(typed_path(path), table.encode("utf-8-sig"))
            app_of(self).tell(f"Wrote {len(self.rows):,} samples to {path}")

        self.app.push_screen(
            Prompt("Save the list as CSV to", save, f"{folder_name(self.run.name)}-samples.csv")
        )

    def _list(self, width: int, height: int) -> Contents:
        window = self.cursor.window(len(self.rows), height - 1)
        if not window:
            return notice(self.heading, width, height, "No samples.")
        records = self.records(self.rows[window.start : window.stop])
        header = ["sample", "class", "predicted", "conf"]
        cells = [
            [Path(path).name, true, taken, "" if math.isnan(confidence) else f"{confidence:.1%}"]
            for _, path, true, taken, confidence in records
        ]

        def role(y: int, x: int) -> str:
            _, true, taken, _ = cells[y]
            if header[x] != "predicted":
                return "text"
            return "good" if true == taken else "bad"

        grid = table_rows(
            header,
            cells,
            width,
            height,
            names=3,
            cursor=self.cursor.index - window.start,
            role=role,
        )
        return self.heading, grid, [*self.cursor.position(), ("confident mistakes first", "muted")]

    def _pictures(self, width: int, height: int) -> Contents:
        view, rows = self.confidence.view, self.rows[self.cursor.index :][:12]
        captions = drill.captions(self.confidence, rows)
        return (
            "This sample, and the next",
            gallery(
                view.outputs,
                view.split,
                rows,
                captions,
                width,
                height,
                colour=app_of(self).shows_pictures,
            ),
            [],
        )

    def _path(self, width: int, height: int) -> Grid:
        grid = Grid(width, height)
        for _, path, *_ in self.records(self.rows[self.cursor.index :][:1]):
            grid.put(1, 0, path if len(path) < width else f"…{path[3 - width :]}", "muted")
        return grid


class SamplesScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,r", "dismiss", "Go back")]

    def __init__(self, run: Run, confidence: Confidence, query: drill.Query) -> None:
        super().__init__()
        self.samples = SampleList(run, confidence, query)

    def compose(self) -> ComposeResult:
        view, name = self.samples.confidence.view, self.samples.run.name
        split = (
            (" TEST ", "alert") if view.split != view.outputs.fit_split else (view.split, "muted")
        )
        yield Canvas(
            lambda width, _: title_bar(width, name, describe(view.method, view.targets), split),
            id="title",
        )
        yield self.samples
        yield Canvas(
            lambda width, _: key_bar(
                width, [("↑↓", "sample"), ("s", "save as CSV"), ("esc", "back")]
            ),
            id="keys",
        )


def open_samples(widget: Widget, session: Session, query: drill.Query) -> None:
    """Show the samples behind a query, once the view's confidences are known."""
    if confidence := session.settled_confidence:
        widget.app.push_screen(SamplesScreen(session.run, confidence, query))
    else:
        app_of(widget).tell("The confidences are still being computed.")
