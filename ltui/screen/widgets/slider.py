"""A slider: arrows, fine and coarse steps, a typed value, and the mouse."""

import math
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType

from ltui.draw.grid import Grid, Span
from ltui.screen.base import app_of
from ltui.screen.screens.dialogs import Prompt
from ltui.screen.widgets.canvas import Canvas

FINE, NORMAL, COARSE = 1, 5, 25


@dataclass(frozen=True)
class Track:
    """What a slider shows. Positions run from 0 to 1."""

    label: str
    position: float | None
    ends: tuple[str, str]
    best: float | None = None
    remark: Span = ("", "muted")


class Slider(Canvas, can_focus=True):
    """Keys, mouse and drawing. A subclass says what the value is, and what a change does."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", f"step(-{NORMAL})", "Slider down"),
        Binding("right", f"step({NORMAL})", "Slider up"),
        Binding("shift+left,comma", f"step(-{FINE})", "Slider down, finely"),
        Binding("shift+right,full_stop", f"step({FINE})", "Slider up, finely"),
        Binding("ctrl+left,less_than_sign", f"step(-{COARSE})", "Slider down, coarsely"),
        Binding("ctrl+right,greater_than_sign", f"step({COARSE})", "Slider up, coarsely"),
        Binding("home,0", "reset", "Slider to no change"),
        Binding("b", "best", "Slider to the best value"),
        Binding("equals_sign", "type", "Type the slider's value"),
    ]
    _ends = (0, 1)
    """The first and the last column of the track."""

    def track(self) -> Track | str:
        """What to show, or why there is nothing to slide."""
        raise NotImplementedError

    def readout(self) -> list[list[Span]]:
        """Figures for the line below, most important first."""
        raise NotImplementedError

    def question(self) -> str:
        raise NotImplementedError

    def step(self, hundredths: int) -> None:
        raise NotImplementedError

    def drag(self, position: float) -> None:
        raise NotImplementedError

    def set(self, value: float | None) -> None:
        """A slider. A subclass says what the value is, and what a change of it does."""
        raise NotImplementedError

    def reset(self) -> None:
        self.set(0)

    @property
    def _ready(self) -> bool:
        return isinstance(self.track(), Track)

    def action_step(self, hundredths: int) -> None:
        if self._ready:
            self.step(hundredths)

    def action_reset(self) -> None:
        if self._ready:
            self.reset()

    def action_best(self) -> None:
        if self._ready:
            self.set(None)

    def action_type(self) -> None:
        def apply(text: str) -> None:
            try:
                value = float(text.replace(",", ".").rstrip("%"))
            except ValueError:
                value = math.nan
            if not math.isfinite(value):
                raise ValueError(f"'{text}' is not a number")
            self.set(value)

        if self._ready:
            app_of(self).push_screen(Prompt(self.question(), apply))

    def on_mouse_down(self, event: events.MouseDown) -> None:
        first, last = self._ends
        if event.y == 0 and first - 2 <= event.x <= last + 2:
            self.capture_mouse()
            self._drag_to(event.x)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self.app.mouse_captured is self:
            self._drag_to(event.x)

    def on_mouse_up(self) -> None:
        self.release_mouse()

    def _drag_to(self, x: int) -> None:
        if self._ready:
            first, last = self._ends
            self.drag(min(max((x - first) / (last - first), 0), 1))

    def draw(self, width: int, height: int) -> Grid:
        grid, track = Grid(width, height), self.track()
        if isinstance(track, str):
            grid.put(1, 0, track, "muted")
        else:
            low, high = track.ends
            start = grid.write(
                1,
                0,
                (track.label, "key"),
                (
                    f"{low:>{max(15 - len(track.label), len(low) + 2)}} ",
                    "muted",
                ),
            )
            length = max(width - start - len(high) - 29, 4)
            self._ends = start, start + length - 1
            knob, best = (
                None if p is None else round(min(max(p, 0), 1) * (length - 1))
                for p in (track.position, track.best)
            )
            grid.write(
                start,
                0,
                ("━" * (knob or 0), "accent"),
                ("─" * (length - (knob or 0)), "faint"),
                (f" {high}", "muted"),
            )
            for place, glyph, role in ((best, "◆", "good"), (knob, "●", "key")):
                if place is not None:
                    grid.put(start + place, 0, glyph, role)
            grid.put_right(width - 1, 0, *track.remark)
        x = 1
        for spans in self.readout():
            if x + sum(len(text) for text, _ in spans) <= width:
                x = grid.write(x, 1, *spans) + (2 if width < 100 else 3)
        return grid
