"""The reliability diagram and the confidence histogram."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from engine.reporting.records import Diagram
from ltui.draw import marks
from ltui.draw.glyphs import EIGHTHS_HIGH
from ltui.draw.grid import Grid
from ltui.status import short_number

GUTTER = 4
"""Columns left of the first bin."""


def bin_columns(edges: Sequence[float], width: int) -> list[tuple[int, int]]:
    """Each bin's first column and width. Equal bins get equal widths where there is room."""
    bins = len(edges) - 1
    usable = width - width % bins if width >= 2 * bins else width
    return [(a, b - a) for a, b in pairwise(round(edge * usable) for edge in edges)]


def reliability_diagram(diagram: Diagram, width: int, height: int) -> Grid:
    """Accuracy per confidence bin, the gap to its confidence, the diagonal, and the bins' counts.

    An empty bin has no bar.
    """
    columns = bin_columns(diagram.edges, width - GUTTER)
    footer = 2 if height >= 7 else 1
    plot = Grid(sum(columns[-1]), height - footer)
    for (x, size), accuracy, confidence, interval in zip(
        columns, diagram.accuracy, diagram.confidence, diagram.interval, strict=True
    ):
        if accuracy is None or confidence is None or interval is None:
            continue
        size = max(size - (size > 2), 1)
        # A bin with few samples is greyed, lest its chance height be read as miscalibration.
        low, high = interval
        sure = high - low < 0.5
        taken = marks.column(plot, x, size, accuracy, "many" if sure else "faint")
        level = round(confidence * plot.height)
        if sure and level > taken:
            y = plot.height - taken
            plot.put(
                x, y, plot.characters[y][x] * size if x < plot.width else "", "many on bad tint"
            )
        for up in range(taken, level):
            plot.put(x, plot.height - 1 - up, "░" * size, "bad" if sure else "faint")
        for up in (
            range(level, taken) if sure and (accuracy - confidence) * plot.height > 0.5 else ()
        ):
            y = plot.height - 1 - up
            plot.put(x, y, "".join(plot.characters[y][x : x + size]), "few")
    _diagonal(plot)
    grid = Grid(width, height)
    grid.paste(0, 0, marks.with_axis(plot, "0", "1", "0.5"))
    grid.put(0, plot.height, "  n│", "muted")
    most = math.log1p(max(diagram.count))
    for (x, size), count in zip(columns, diagram.count, strict=True):
        text = short_number(count)
        if count and size >= 5:
            grid.put(GUTTER + x, plot.height, text, "muted")
        elif count:
            glyph = EIGHTHS_HIGH[math.ceil(6 * math.log1p(count) / most)]
            grid.put(GUTTER + x, plot.height, glyph * max(size - (size > 2), 1), "muted")
    if footer > 1:
        grid.put(GUTTER, height - 1, f"0{'confidence':^{max(plot.width - 2, 0)}}1", "muted")
    return grid


def _diagonal(plot: Grid) -> None:
    """Dots over empty cells and over whole blocks, which then become the dot's background."""
    line = Grid(plot.width, plot.height)
    points = np.linspace(0, 1, max(plot.width, 2))
    marks.dots(line, points, points, "muted")
    for y, row in enumerate(line.characters):
        for x, dots in enumerate(row):
            if dots != " " and (under := plot.characters[y][x]) in " █":
                plot.put(
                    x,
                    y,
                    dots,
                    "muted" if under == " " else f"back on {plot.roles[y][x].partition(' on ')[0]}",
                )


def histogram(counts: Sequence[int], width: int, height: int, role: str = "many") -> Grid:
    """Confidence from 0 on the left to 1 on the right; the tallest bin fills the height."""
    grid = Grid(width, height)
    grid.put(0, height - 1, "▁" * width, "frame")
    edges = np.linspace(0, width, len(counts) + 1).round().astype(int).tolist()
    for (left, right), count in zip(pairwise(edges), counts, strict=True):
        if count:
            marks.column(grid, left, max(right - left, 1), count / max(counts), role)
    return grid
