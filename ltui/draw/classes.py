"""Accuracy per class: one bar each, or the whole head-to-tail shape in columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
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
    names: Sequence[str]
    counts: Ints | None
    groups: Sequence[str]
    accuracy: Floats
    baseline: Floats
    interval: tuple[Floats, Floats]

    @cached_property
    def change(self) -> Floats:
        return self.accuracy - self.baseline


def signed(change: float) -> Span:
    """A change in points, coloured by its sign."""
    points = 0 if math.isnan(change) else round(100 * change, 1)
    return (
        (f"{points:+.1f}".replace("-", "−"), "good" if points > 0 else "bad")
        if points
        else ("", "muted")
    )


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
    for position, index in enumerate(shown):
        y = position * pitch
        group = figures.groups[index]
        accuracy = float(figures.accuracy[index])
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
                f" {'med' if group == 'medium' else group:<4}",
                "muted",
            )
        x, room = x + 1, max(width - x - 13, 1)
        if math.isnan(accuracy):
            grid.put_right(width - 6, y, "n/a", "muted")
            continue
        now = bar(accuracy, room)
        was = bar(float(figures.baseline[index]), room)
        grid.put(x, y, now, group or "many")
        # What was gained is the bar's bright end; what was lost is its shadow.
        grid.put(x + len(was), y, now[len(was) :], "good")
        if len(was) > len(now):
            grid.put(x + len(now) - 1, y, now[-1:], f"{group or 'many'} on bad tint")
            grid.put(x + len(now), y, "░" * (len(was) - len(now)), "bad")
        grid.put_right(width - 6, y, f"{100 * accuracy:.1f}")
        text, role = signed(float(figures.change[index]))
        grid.put_right(width, y, text.replace("100.0", "100"), role)
        if pitch > 1:
            low, high = (min(int(end[index] * room), room - 1) for end in figures.interval)
            grid.put(x + low, y + 1, f"├{'─' * (high - low - 1)}┤" if high > low else "│", "faint")
    return grid


def class_shape(figures: ClassFigures, order: Ints, width: int, height: int) -> Grid:
    """All classes in `order`, as the mean of each column's band, over the baseline's dots."""
    plot = Grid(width - 4, height)
    if plot.width and len(order):
        now, was = (
            marks.bands(values[order], plot.width)
            for values in (figures.accuracy, figures.baseline)
        )
        for x in np.flatnonzero(~np.isnan(now)).tolist():
            group = figures.groups[order[x * len(order) // plot.width]]
            taken = marks.column(plot, x, 1, now[x], group or "many")
            level = min(int(was[x] * height), height - 1)
            if level >= taken:
                plot.put(x, height - 1 - level, "·", "bad")
    return marks.with_axis(plot, "0", "100")
