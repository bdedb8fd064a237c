"""Curves over training, drawn by plotext. This is the only code that touches it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.types import Floats
from ltui.draw import marks
from ltui.draw.grid import Grid

COLOUR = re.compile(r"\x1b\[(?:38;5;(\d+)|[\d;]*)m")


@dataclass(frozen=True)
class Series:
    x: Floats
    y: Floats
    role: str


def line_chart(
    series: Sequence[Series],
    width: int,
    height: int,
    *,
    x_limit: float,
    log: bool = False,
    from_zero: bool = False,
) -> Grid:
    """Draw lines against epochs. plotext aborts on a NaN or a far point, so it gets neither."""
    grid, lines = Grid(width, height), []
    for one in series:
        size = min(len(one.x), 2 * width)
        x, y = (marks.bands(values, size) for values in (one.x, one.y)) if size else (one.x, one.y)
        kept = np.isfinite(y) & (x <= x_limit) & ((y > 0) | (not log))
        if kept.any():
            lines.append(Series(x[kept], np.log10(y[kept]) if log else y[kept], one.role))
    if not lines or width < 12 or height < 3:
        return grid
    values = np.concatenate([line.y for line in lines])
    low = 0.0 if from_zero and not log else float(values.min())
    high = float(values.max())
    # One spike would flatten everything else; it runs off the top instead.
    high = high if log else min(high, 10 * float(np.quantile(values, 0.9)) or high)
    high = high if high - low > 1e-12 else low + 1

    import plotext

    figure = plotext.figure
    figure.clear()
    plotext.terminal.limit(False, False)
    figure.plot_size(width, height)
    figure.theme("colorless")
    figure.axes(False)
    levels = np.linspace(0, 1, 2 if height < 7 else 3 if height < 14 else 5)
    ticks = low + levels * (high - low)
    figure.ruler("y").lim(0, 1).ticks(
        levels.tolist(), [f"{_tick(10**t if log else t)} " for t in ticks]
    )
    steps = np.linspace(0, 1, 2 if width < 36 else 3 if width < 70 else 5)
    figure.ruler("x").lim(0, 1).ticks(steps.tolist(), [f"{step * x_limit:.3g}" for step in steps])
    for number, line in enumerate(lines, 16):
        marker = plotext.marker("braille", pixel=plotext.pixel(foreground=number))
        x = np.clip(line.x / x_limit, 0, 1)
        y = np.clip((line.y - low) / (high - low), 0, 1)
        figure.draw(figure.signal(x.tolist(), y.tolist(), marker=marker).lines())
    for row, text in enumerate(figure.build().string().splitlines()):
        parts = COLOUR.split(text)
        roles = ["muted", *(lines[int(n) - 16].role if n else "muted" for n in parts[1::2])]
        grid.write(0, row, *zip(parts[::2], roles, strict=True))
    return grid


def _tick(value: float) -> str:
    if 100 <= abs(value) < 1e5:
        return f"{value:.0f}"
    return f"{value:.3g}" if 10 <= abs(value) < 100 else f"{value:.2g}"


def smoothed(values: Floats, window: int) -> Floats:
    """A trailing mean that passes over NaN."""
    known = ~np.isnan(values)
    totals, counts = (np.cumsum(a, dtype=np.float64) for a in (np.where(known, values, 0), known))
    for running in (totals, counts):
        running[window:] = running[window:] - running[:-window]
    return totals / np.where(counts > 0, counts, np.nan)
