"""Training: the curves of a run and its ensemble members, with other runs laid over them."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from engine.analysis.tiers import TIERS
from engine.data.samplers import class_shares
from engine.runs import catalog
from engine.runs.events import Curves, History, Stepped, Validated
from engine.runs.folder import Run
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


class Overlay(NamedTuple):
    """Another run, whose curves are laid over this one's."""

    run: Run
    history: History


class Line(NamedTuple):
    """One model's curves, with its name and role in the legend."""

    name: str
    role: str
    curves: Curves


def _lines(session: Session, overlays: Sequence[Overlay]) -> list[Line]:
    own = session.watcher.history.members
    named = [(f"model {n + 1}" if len(own) > 1 else "this run", own[n]) for n in own]
    named += [
        (clip(run.name, 14), history.members[0])
        for run, history in overlays
        if 0 in history.members
    ]
    return [Line(name, SERIES[n % len(SERIES)], curves) for n, (name, curves) in enumerate(named)]


def _points(
    curves: Curves, events: Sequence[Stepped | Validated], key: str, role: str, scale: float = 1
) -> Series:
    """One field of some events, against the epoch."""
    steps = np.array([event.step for event in events], float)
    values = np.array([getattr(event, key) for event in events], float)
    return Series(steps / curves.steps_per_epoch, values * scale, role)


def _chart(
    title: str,
    session: Session,
    lines: list[Line],
    series: list[Series],
    legend: list[Span],
    width: int,
    height: int,
    **scale: bool,
) -> Contents:
    if not lines:
        trained = session.watcher.state.kind == "trained"
        return notice(
            title, width, height, "…" if trained else "Only a model trained by `ltui run` has this."
        )
    if len(lines) > 1:
        legend = [(line.name, line.role) for line in lines]
    epochs = max(line.curves.epochs for line in lines)
    return title, line_chart(series, width, height, x_limit=epochs, **scale), legend


def loss_chart(
    session: Session,
    overlays: Sequence[Overlay],
    width: int,
    height: int,
    smoothing: float = SMOOTHING[0],
    *,
    log: bool = False,
) -> Contents:
    """The training and validation loss of each model."""
    lines, series = _lines(session, overlays), []
    for _, role, curves in lines:
        loss = np.array(curves.loss, float)
        epochs = np.arange(1, len(loss) + 1) / curves.steps_per_epoch
        series.append(Series(epochs, smoothed(loss, max(int(smoothing * len(loss)), 1)), role))
        series.append(
            _points(curves, curves.validation, "loss", "few" if len(lines) == 1 else "muted")
        )
    legend: list[Span] = [("train", "many"), ("validation", "few")]
    title = "Loss, log" if log else "Loss"
    return _chart(title, session, lines, series, legend, width, height, log=log, from_zero=True)


class TrainingTab(Tab):
    TITLE = "Training"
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
            self._recall,
            partial(self._pace, "Learning rate", "lr"),
            partial(self._pace, "Images per second", "images_per_second"),
            self._sampler,
        )
        self.panels = [Panel(painter, curves=True) for painter in painters]

    def compose(self) -> ComposeResult:
        loss, recall, *small = self.panels
        yield Horizontal(loss, recall, classes="upper")
        yield Horizontal(*small, classes="lower")

    def sync(self) -> None:
        watcher = self.session.watcher
        sizes = [watcher.history.size, *(history.update().size for _, history in self.overlays)]
        stage = watcher.analysis is None, watcher.state.active
        for panel in self.panels:
            panel.redraw(sizes, self.smoothing, self.log_scale, stage)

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
            if e.state.kind == "trained" and e.run.path.resolve() != self.session.run.path.resolve()
        ]
        shown = [overlay.run for overlay in self.overlays]

        def toggle(index: int | None) -> None:
            if index is not None:
                run = others[index]
                self.overlays = [overlay for overlay in self.overlays if overlay.run != run]
                if run not in shown:
                    self.overlays.append(Overlay(run, run.history()))
                self.sync()

        if others:
            self.app.push_screen(
                Picker(
                    "Overlay, or remove",
                    [[f"{'●' if run in shown else ' '} {run.name}"] for run in others],
                ),
                toggle,
            )
        else:
            app_of(self).tell("There is no other trained run to lay over this one.")

    def _loss(self, width: int, height: int) -> Contents:
        share = SMOOTHING[self.smoothing]
        title, grid, legend = loss_chart(
            self.session, self.overlays, width, height, share, log=self.log_scale
        )
        return (
            f"{title} by epoch, {f'smoothed over {share:.0%}' if share else 'not smoothed'}",
            grid,
            legend,
        )

    def _recall(self, width: int, height: int) -> Contents:
        lines = _lines(self.session, self.overlays)
        roles: dict[str, str] = {tier: tier for tier in TIERS}
        roles |= {"goal": "accent", "balanced": "text"}
        if len(lines) == 1:
            curves, title = lines[0].curves, "Recall on validation"
            series = [_points(curves, curves.validation, k, role, 100) for k, role in roles.items()]
        else:
            title = "Balanced accuracy on validation"
            series = [_points(c, c.validation, "balanced", role, 100) for _, role, c in lines]
        return _chart(title, self.session, lines, series, list(roles.items()), width, height)

    def _pace(self, title: str, key: str, width: int, height: int) -> Contents:
        lines, watcher = _lines(self.session, self.overlays), self.session.watcher
        series = [_points(curves, curves.pace, key, role) for _, role, curves in lines]
        _, grid, _ = _chart(title, self.session, lines, series, [], width, height, from_zero=True)
        event, footer = watcher.history.activity, []
        if key == "images_per_second" and watcher.state.active and event and event.left:
            footer = [(f"{clock(event.left)} left", "text")]
        return title, grid, footer

    def _sampler(self, width: int, height: int) -> Contents:
        watcher, title = self.session.watcher, "Images per class"
        counts = watcher.run.data().train_counts if watcher.state.kind else None
        if not counts or not watcher.history.members:
            return notice(
                title, width, height, "…" if watcher.state.active else "Not trained here."
            )
        curves = watcher.history.members[max(watcher.history.members)]
        epoch = min(len(curves.loss) // curves.steps_per_epoch, curves.epochs - 1)
        have = np.sort(counts)[::-1]
        sampler = watcher.state.config.get("sampler", "instance")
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
