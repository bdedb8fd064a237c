"""Dots, curves and columns on a grid, at coordinates that run from 0 to 1."""

from collections.abc import Sequence

import numpy as np

from engine.types import Floats
from ltui.draw.glyphs import BRAILLE, EIGHTHS_HIGH
from ltui.draw.grid import Grid, Span

DOT_BITS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])


def dots(grid: Grid, x: Floats, y: Floats, role: str | Sequence[str]) -> None:
    """Braille dots, eight to a cell. With one role per point, a cell takes its last point's."""
    if not (grid.width and grid.height):
        return
    inside = np.flatnonzero((x >= 0) & (x <= 1) & (y >= 0) & (y <= 1))
    column = np.rint(x[inside] * (2 * grid.width - 1)).astype(int)
    row = np.rint((1 - y[inside]) * (4 * grid.height - 1)).astype(int)
    cell = row // 4 * grid.width + column // 2
    bits, owner = np.zeros((2, grid.width * grid.height), int)
    np.bitwise_or.at(bits, cell, DOT_BITS[row % 4, column % 2])
    owner[cell] = inside
    filled = np.flatnonzero(bits)
    for index, pattern, point in zip(
        filled.tolist(), bits[filled].tolist(), owner[filled].tolist(), strict=True
    ):
        down, across = divmod(index, grid.width)
        under = ord(grid.characters[down][across]) - BRAILLE
        grid.characters[down][across] = chr(
            BRAILLE + (pattern | under if 0 <= under < 256 else pattern)
        )
        grid.roles[down][across] = role if isinstance(role, str) else role[point]


def curve(grid: Grid, x: Floats, y: Floats, role: str) -> None:
    """A line through points whose x rises."""
    along = np.linspace(x[0], x[-1], 8 * grid.width)
    dots(grid, along, np.interp(along, x, y), role)


def column(grid: Grid, x: int, width: int, share: float, role: str) -> int:
    """A bar up from the bottom, to an eighth of a cell; returns the rows that it takes."""
    whole, part = divmod(max(round(min(share, 1) * grid.height * 8), 1), 8)
    for up in range(whole):
        grid.put(x, grid.height - 1 - up, "█" * width, role)
    if part:
        grid.put(x, grid.height - 1 - whole, EIGHTHS_HIGH[part] * width, role)
    return whole + bool(part)


def with_axis(plot: Grid, low: str, high: str, middle: str = "", gutter: int = 3) -> Grid:
    """The plot with a labelled vertical axis on its left."""
    grid = Grid(plot.width + gutter + 1, plot.height)
    ticks = {plot.height // 2: middle} if middle and plot.height > 4 else {}
    ticks |= {plot.height - 1: low, 0: high}
    for y in range(plot.height):
        grid.put(0, y, f"{ticks.get(y, ''):>{gutter}}{'┤' if y in ticks else '│'}", "muted")
    grid.paste(gutter + 1, 0, plot)
    return grid


def bands(values: Floats, count: int) -> Floats:
    """The means of `count` consecutive bands, without NaN; values repeat if there are fewer."""
    starts = np.arange(count) * len(values) // max(count, 1)
    known = ~np.isnan(values)
    totals, sizes = (
        np.add.reduceat(a, starts) for a in (np.where(known, values, 0), known.astype(float))
    )
    means: Floats = totals / np.where(sizes > 0, sizes, np.nan)
    return means


def name_curves(grid: Grid, legend: Sequence[Span]) -> None:
    """Write each legend entry on its own dots, where there is no colour to tell them apart."""
    for place, (name, role) in enumerate(legend, 1):
        cells = [
            (x, y)
            for x in range(grid.width - len(name))
            for y in range(grid.height)
            if grid.roles[y][x] == role and "⠁" <= grid.characters[y][x] <= "⣿"
        ]
        if cells:
            grid.put(*cells[len(cells) * place // (len(legend) + 1)], name, "title")
