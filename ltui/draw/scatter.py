"""Features on a plane."""

from collections.abc import Sequence

import numpy as np

from engine.types import Bools, Floats, Ints
from ltui.draw import marks
from ltui.draw.grid import Grid, clip

NAMED_MEANS, MARKED_MEANS = 20, 100


def scatter(
    points: Floats,
    labels: Ints,
    names: Sequence[str],
    colours: Sequence[str],
    wrong: Bools,
    highlighted: int | None,
    width: int,
    height: int,
) -> Grid:
    """Draw points by class. Wrong and highlighted ones have glyphs that need no colour."""
    grid = Grid(width, height)
    # A few far points would otherwise squeeze the rest into a corner; they sit on the edge.
    low, high = np.quantile(points, [0.002, 0.998], axis=0)
    x, y = np.clip((points - low) / np.where(high > low, high - low, 1) * 0.96 + 0.02, 0, 1).T
    marks.dots(grid, x, y, [colours[label] for label in labels] if highlighted is None else "faint")

    def place(across: float, up: float) -> tuple[int, int]:
        return round(across * (2 * width - 1)) // 2, round((1 - up) * (4 * height - 1)) // 4

    for point in np.flatnonzero(labels == highlighted):
        grid.put(*place(x[point], y[point]), "•", "accent")
    for point in np.flatnonzero(wrong if highlighted is None else wrong & (labels == highlighted)):
        grid.put(*place(x[point], y[point]), "×", "bad")
    counts = np.bincount(labels, minlength=len(names))
    mean_x, mean_y = (
        np.bincount(labels, axis, len(names)) / np.maximum(counts, 1) for axis in (x, y)
    )
    present = np.flatnonzero(counts).tolist()
    for label in sorted(present, key=lambda label: label == highlighted):
        column, row = place(mean_x[label], mean_y[label])
        if label == highlighted or len(present) <= NAMED_MEANS:
            text = f"◆{clip(names[label], 16)}"
            column = min(column, width - len(text))
            # A name moves a row or two aside before it covers another.
            rows = [
                near for near in (row, row - 1, row + 1, row - 2, row + 2) if 0 <= near < height
            ]
            row = next(
                (
                    r
                    for r in rows
                    if "title" not in grid.roles[r][max(column - 1, 0) : column + len(text) + 1]
                ),
                row,
            )
            grid.put(
                column,
                row,
                text,
                "cursor" if label == highlighted else "title",
            )
        elif len(present) <= MARKED_MEANS:
            grid.put(column, row, "◆", "muted" if highlighted is not None else colours[label])
    return grid
