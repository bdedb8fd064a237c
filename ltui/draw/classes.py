"""A figure per class: one bar each, or the whole head-to-tail shape in columns."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from rich.cells import cell_len

from engine.types import Floats, Ints
from ltui.draw import marks
from ltui.draw.glyphs import bar
from ltui.draw.grid import Grid, Span, clip, pad
from ltui.status import short_number


@dataclass(frozen=True, eq=False)
class ClassFigures:
    """One figure for each class, beside what it was as trained."""

    names: Sequence[str]
    counts: Ints | None
    tiers: Sequence[str]
    value: Floats
    baseline: Floats
    interval: tuple[Floats, Floats] | None = None
    beside: Mapping[str, Callable[[int], str]] = field(default_factory=dict)
    """Further columns by title: each gives a class's text, of up to five characters."""

    @cached_property
    def change(self) -> Floats:
        return self.value - self.baseline


def signed(change: float) -> Span:
    """A change in points, coloured by its sign."""
    points = 0 if math.isnan(change) else round(100 * change, 1)
    return (
        (f"{points:+.1f}".replace("-", "−"), "good" if points > 0 else "bad")
        if points
        else ("", "muted")
    )


CELL = 6
"""The width of a column of figures."""


def bars_header(figures: ClassFigures, title: str, width: int) -> Grid:
    """The titles of the columns that `class_bars` writes on the right."""
    grid = Grid(width, 1)
    for place, text in enumerate(reversed([title, "±", *figures.beside])):
        grid.put_right(width - place * CELL, 0, text, "muted")
    return grid


def class_bars(
    figures: ClassFigures,
    shown: Sequence[int],
    width: int,
    pitch: int = 1,
    cursor: int | None = None,
) -> Grid:
    """A bar for each class in `shown`, `pitch` rows apart; a spare row has its 95% interval."""
    grid = Grid(width, len(shown) * pitch)
    longest = max((cell_len(clip(figures.names[index], 40)) for index in shown), default=1)
    name_width = min(longest, max(width // 5, 6))
    right = width - CELL * len(figures.beside)
    for position, index in enumerate(shown):
        y = position * pitch
        tier = figures.tiers[index]
        value = float(figures.value[index])
        here = index == cursor
        x = grid.write(
            0,
            y,
            ("▸" if here else " ", "accent"),
            (pad(figures.names[index], name_width), "cursor" if here else "text"),
        )
        if figures.counts is not None:
            x = grid.put(
                x,
                y,
                f" {short_number(figures.counts[index]):>4}"
                f" {'med' if tier == 'medium' else tier:<4}",
                "muted",
            )
        x, room = x + 1, max(right - x - 13, 1)
        for place, text_of in enumerate(figures.beside.values(), 1):
            grid.put_right(right + place * CELL, y, text_of(index), "muted")
        if math.isnan(value):
            grid.put_right(right - CELL, y, "n/a", "muted")
            continue
        now = bar(value, room)
        was = bar(float(np.nan_to_num(figures.baseline[index])), room)
        grid.put(x, y, now, tier or "many")
        # What was gained is the bar's bright end; what was lost is its shadow.
        grid.put(x + len(was), y, now[len(was) :], "good")
        if len(was) > len(now):
            grid.put(x + len(now) - 1, y, now[-1:], f"{tier or 'many'} on bad tint")
            grid.put(x + len(now), y, "░" * (len(was) - len(now)), "bad")
        grid.put_right(right - CELL, y, f"{100 * value:.1f}")
        text, role = signed(float(figures.change[index]))
        grid.put_right(right, y, text.replace("100.0", "100"), role)
        if pitch > 1 and figures.interval:
            low, high = (min(int(end[index] * room), room - 1) for end in figures.interval)
            grid.put(x + low, y + 1, f"├{'─' * (high - low - 1)}┤" if high > low else "│", "faint")
    return grid


def class_shape(figures: ClassFigures, order: Ints, width: int, height: int) -> Grid:
    """All classes in `order`, as the mean of each column's band, over the baseline's dots."""
    plot = Grid(width - 4, height)
    if plot.width and len(order):
        now, was = (
            marks.bands(values[order], plot.width) for values in (figures.value, figures.baseline)
        )
        for x in np.flatnonzero(~np.isnan(now)).tolist():
            tier = figures.tiers[order[x * len(order) // plot.width]]
            taken = marks.column(plot, x, 1, now[x], tier or "many")
            level = min(int(np.nan_to_num(was[x]) * height), height - 1)
            if level >= taken:
                plot.put(x, height - 1 - level, "·", "bad")
    return marks.with_axis(plot, "0", "100")
