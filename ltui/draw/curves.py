"""The small plots that move with a slider."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from engine.analysis.selective import RiskCoverage
from engine.types import Floats
from ltui.draw import marks
from ltui.draw.grid import Grid

GUTTER = 4


def _column_of(share: float, width: int) -> int:
    return min(max(round(share * (width - 1)), 0), width - 1)


def _upright(plot: Grid, share: float) -> None:
    """The cursor, which keeps the dots that it crosses."""
    x = _column_of(share, plot.width)
    for y in range(plot.height if plot.width else 0):
        plot.put(x, y, plot.characters[y][x].replace(" ", "│"), "accent")


def _with_ruler(plot: Grid, left: str, right: str) -> Grid:
    grid = Grid(plot.width, plot.height + 1)
    grid.paste(0, 0, plot)
    grid.put(GUTTER, plot.height, left, "muted")
    grid.put_right(grid.width, plot.height, right, "muted")
    return grid


class TauCurves:
    """Figures against τ, by role; only the cursor is drawn again when τ moves."""

    def __init__(self, curves: Mapping[str, Floats], limit: int, best: float) -> None:
        self.curves, self.limit, self.best = curves, limit, best
        self.low = np.floor(min(curve.min() for curve in curves.values()) * 100) / 100
        self.high = max(
            np.ceil(max(curve.max() for curve in curves.values()) * 100) / 100, self.low + 0.01
        )
        self._lines = lru_cache(1)(self._draw_lines)

    def _draw_lines(self, width: int, height: int) -> Grid:
        plot = Grid(width, height)
        for role, curve in self.curves.items():
            marks.curve(
                plot,
                np.linspace(0, 1, len(curve)),
                (curve - self.low) / (self.high - self.low),
                role,
            )
        return plot

    def draw(self, tau: float, width: int, height: int) -> Grid:
        plot = Grid(width - GUTTER, height - 1)
        plot.paste(0, 0, self._lines(plot.width, plot.height))
        _upright(plot, tau / self.limit)
        labels = (
            f"{100 * value:.0f}" for value in (self.low, self.high, (self.low + self.high) / 2)
        )
        grid = _with_ruler(marks.with_axis(plot, *labels), "0", str(self.limit))  # type: ignore[arg-type]
        grid.put(GUTTER + _column_of(self.best / self.limit, plot.width), height - 1, "▲", "good")
        return grid


def weight_norms(before: Floats, after: Floats, width: int, height: int) -> Grid:
    """Each relative to its own mean, since only their ratios change a prediction."""
    plot = Grid(width - GUTTER, height - 1)
    size = min(len(before), max(2 * plot.width, 2))
    lines = {"muted": marks.bands(before, size), "accent": marks.bands(after, size)}
    lines = {role: line / (line.mean() or 1) for role, line in lines.items()}
    low = min(0.8, *(line.min() for line in lines.values()))
    high = max(1.2, *(line.max() for line in lines.values()))
    for role, line in lines.items():
        marks.curve(plot, np.linspace(0, 1, size), (line - low) / (high - low), role)
    return _with_ruler(
        marks.with_axis(plot, f"{low:.1f}", f"{high:.1f}" if high < 10 else f"{high:.0f}"),
        "head",
        "tail",
    )


def risk_coverage(curve: RiskCoverage, coverage: float, width: int, height: int) -> Grid:
    plot = Grid(width - GUTTER, height - 1)
    shown = curve.risk[curve.coverage >= 0.05]
    top = max(np.ceil(shown.max() * 100) / 100, 0.01)
    marks.curve(plot, curve.coverage, curve.risk / top, "many")
    _upright(plot, coverage)
    return _with_ruler(
        marks.with_axis(plot, "0%", f"{top:.0%}"[-3:] if top < 1 else "all"), "0", "accepted 100%"
    )


def precision_recall(
    recall: Floats, precision: Floats, point: tuple[float, float] | None, width: int, height: int
) -> Grid:
    """A class's curve, and the recall and precision that the model has now."""
    plot = Grid(width - GUTTER, height - 1)
    marks.curve(plot, np.r_[0, recall], np.r_[precision[0], precision], "many")
    if point:
        across, up = point
        plot.put(_column_of(across, plot.width), _column_of(1 - up, plot.height), "●", "accent")
    return _with_ruler(marks.with_axis(plot, "0", "100", "50"), "0", "recall 100%")
