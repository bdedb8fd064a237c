"""Training: the curves of a run and its ensemble members, with other runs laid over them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from engine.analysis.accuracy import GROUPS
from engine.data.samplers import class_shares
from engine.runs import catalog
from engine.runs.events import Curves, History
from engine.runs.folder import Run
from engine.types import Json
from ltui.draw import marks
from ltui.draw.chart import Series, line_chart, smoothed
from ltui.draw.grid import Grid, Span, clip
from ltui.screen.base import app_of
from ltui.screen.palette import SERIES
from ltui.screen.screens.dialogs import Picker
from ltui.screen.session import Session
from ltui.screen.tabs.tab import Tab
from ltui.screen.widgets.canvas import Contents, Panel, notice
from ltui.status import clock, short_number

SMOOTHING = (0.02, 0.1, 0.0)
"""The window, as a share of the steps so far."""


@dataclass
class Overlay:
    run: Run
    history: History
    state: Json


Logged = Session | Overlay


def _lines(runs: Sequence[Logged]) -> Iterator[tuple[str, str, Curves]]:
    """A name, a role and the curves of each model."""
    own = runs[0].history.members
    named = [(f"model {n + 1}" if len(own) > 1 else "this run", own[n]) for n in own]
    named += [
        (clip(other.run.name, 14), other.history.members[0])
        for other in runs[1:]
        if 0 in other.history.members
    ]
    for index, (name, curves) in enumerate(named):
        yield name, SERIES[index % len(SERIES)], curves


def _points(curves: Curves, points: list[Json], key: str, role: str, scale: float = 1) -> Series:
    steps, values = (np.array([point[name] for point in points], float) for name in ("step", key))
    return Series(steps / curves.steps_per_epoch, values * scale, role)


def _chart(
    title: str,
    runs: Sequence[Logged],
    series: list[Series],
    legend: list[Span],
    width: int,
    height: int,
    **scale: bool,
) -> Contents:
    lines = list(_lines(runs))
    if not lines:
        trained = runs[0].state.get("kind") == "trained"
        return notice(
            title, width, height, "…" if trained else "Only a model trained by `ltui run` has this."
        )
    if len(lines) > 1:
        legend = [(name, role) for name, role, _ in lines]
    return (
        title,
        line_chart(
            series, width, height, x_limit=max(curves.epochs for *_, curves in lines), **scale
        ),
        legend,
    )


def loss_chart(
    runs: Sequence[Logged],
    width: int,
    height: int,
    smoothing: float = SMOOTHING[0],
    *,
    log: bool = False,
) -> Contents:
    lines, series = list(_lines(runs)), []
    for _, role, curves in lines:
        loss = np.array(curves.loss, float)
        epochs = np.arange(1, len(loss) + 1) / curves.steps_per_epoch
        series.append(Series(epochs, smoothed(loss, max(int(smoothing * len(loss)), 1)), role))
        series.append(
            _points(curves, curves.validation, "loss", "few" if len(lines) == 1 else "muted")
        )
    legend: list[Span] = [("train", "many"), ("validation", "few")]
    return _chart(
        "Loss" + ", log" * log, runs, series, legend, width, height, log=log, from_zero=True
    )


class Training(Tab):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s", "smooth", "Change the smoothing"),
        Binding("l", "log", "Log scale"),
        Binding("o", "overlay", "Lay another run over this one"),
    ]
    HINTS: ClassVar = [
        ("s", "smoothing"),
        ("l", "log scale"),
        ("o", "overlay a run"),
        ("x", "stop"),
        ("r", "runs"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.smoothing, self.log_scale = 0, False
        self.overlays: list[Overlay] = []
        painters = (
            self._loss,
            self._accuracy,
            partial(self._pace, "Learning rate", "lr"),
            partial(self._pace, "Images per second", "images_per_second"),
            self._sampler,
        )
        self.panels = [Panel(painter, curves=True) for painter in painters]

    def compose(self) -> ComposeResult:
        yield Horizontal(*self.panels[:2], classes="upper")
        yield Horizontal(*self.panels[2:], classes="lower")

    @property
    def runs(self) -> list[Logged]:
        return [self.session, *self.overlays]

    def sync(self) -> None:
        sizes = [
            self.session.history.size,
            *(overlay.history.update().size for overlay in self.overlays),
        ]
        for panel in self.panels:
            panel.redraw(
                sizes, self.smoothing, self.log_scale, self.session.view is None, self.session.live
            )

    def action_smooth(self) -> None:
        self.smoothing = (self.smoothing + 1) % len(SMOOTHING)
        self.sync()

    def action_log(self) -> None:
        self.log_scale = not self.log_scale
        self.sync()

    def action_overlay(self) -> None:
        others = [
            e.run
            for e in catalog.entries()
            if e.state.get("kind") == "trained"
            and e.run.path.resolve() != self.session.run.path.resolve()
        ]
        shown = [overlay.run for overlay in self.overlays]

        def toggle(index: int | None) -> None:
            if index is not None:
                run = others[index]
                self.overlays = [o for o in self.overlays if o.run != run] + [
                    Overlay(run, run.history(), {})
                ] * (run not in shown)
                self.sync()

        if others:
            self.app.push_screen(
                Picker(
                    "Overlay, or remove",
                    [f"{'●' if run in shown else ' '} {run.name}" for run in others],
                ),
                toggle,
            )
        else:
            app_of(self).tell("There is no other trained run to lay over this one.")

    def _loss(self, width: int, height: int) -> Contents:
        share = SMOOTHING[self.smoothing]
        title, grid, legend = loss_chart(self.runs, width, height, share, log=self.log_scale)
        return (
            f"{title} by epoch, {f'smoothed over {share:.0%}' if share else 'not smoothed'}",
            grid,
            legend,
        )

    def _accuracy(self, width: int, height: int) -> Contents:
        lines = list(_lines(self.runs))
        keys = {**{name: name for name in GROUPS}, "balanced": "text"}
        series = [
            _points(curves, curves.validation, key, key_role if len(lines) == 1 else role, 100)
            for _, role, curves in lines
            for key, key_role in keys.items()
            if len(lines) == 1 or key == "balanced"
        ]
        title = "Accuracy on validation" if len(lines) < 2 else "Balanced accuracy on validation"
        return _chart(title, self.runs, series, list(keys.items()), width, height)

    def _pace(self, title: str, key: str, width: int, height: int) -> Contents:
        series = [_points(curves, curves.pace, key, role) for _, role, curves in _lines(self.runs)]
        event, footer = self.session.history.activity, []
        if key == "images_per_second" and self.session.live and event.get("left"):
            footer = [(f"{clock(event['left'])} left", "text")]
        return *_chart(title, self.runs, series, [], width, height, from_zero=True)[:2], footer

    def _sampler(self, width: int, height: int) -> Contents:
        session, title = self.session, "Images per class"
        counts = session.run.data().get("train_counts") if session.state["created"] else None
        if not counts or not session.history.members:
            return notice(title, width, height, "…" if session.live else "Not trained here.")
        curves = session.history.members[max(session.history.members)]
        epoch = min(len(curves.loss) // curves.steps_per_epoch, curves.epochs - 1)
        have = np.sort(counts)[::-1]
        sampler = session.state["config"].get("sampler", "instance")
        drawn = class_shares(sampler, have, epoch, curves.epochs) * have.sum()
        plot = Grid(width - 5, height)
        for x, (bar, level) in enumerate(
            zip(*(marks.bands(v / have[0], plot.width) for v in (have, drawn)), strict=True)
        ):
            marks.column(plot, x, 1, bar, "faint")
            plot.put(x, height - 1 - min(int(level * height), height - 1), "━", "accent")
        return (
            title,
            marks.with_axis(plot, "0", short_number(have[0]), gutter=4),
            [
                ("in the data", "muted"),
                (f"━ drawn ({sampler})" if width > 34 else "━ drawn", "accent"),
            ],
        )
