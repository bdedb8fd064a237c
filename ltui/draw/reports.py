"""A report's or a comparison's plots, from its JSON."""

from collections.abc import Iterator

import numpy as np

from engine.reporting.saved import main_row
from engine.reporting.sheets import head_to_tail, label
from engine.types import Json
from ltui.draw.classes import ClassFigures, class_bars, class_shape
from ltui.draw.grid import Grid
from ltui.draw.reliability import histogram, reliability_diagram

LISTED_CLASSES = 100


def report_plots(report: Json, width: int) -> Iterator[Grid]:
    main = main_row(report)
    joint = report["rows"][0]
    order = head_to_tail(report)
    accuracy, baseline = (np.array(row["per_class"], float) for row in (main, joint))
    counts = report["train_counts"] and np.array(report["train_counts"])
    figures = ClassFigures(
        report["classes"],
        counts,
        report["groups"] or [""] * len(order),
        accuracy,
        baseline,
        (accuracy, accuracy),
    )
    many = len(order) > LISTED_CLASSES
    bars = (
        class_shape(figures, np.array(order), width - 2, 8)
        if many
        else class_bars(figures, order, width - 2)
    )
    yield bars.framed(
        f"Accuracy per class, head → tail, of {label(main, calibrator=False)} against joint"
    )
    pair = Grid(width, 14)
    for side, (row, name) in enumerate(((joint, "As trained"), (main, label(main)))):
        diagram = reliability_diagram(row["reliability"], width // 2 - 2, 12)
        pair.paste(side * (width // 2), 0, diagram.framed(f"{name} · ECE {row['ece']:.2%}"))
    yield pair


def comparison_plots(records: list[Json], width: int) -> Grid:
    """Each run's reliability and confidence as trained."""
    across = max(min(len(records), width // 26), 1)
    each, height = min(width // across, 52), 18
    grid = Grid(width, height * -(-len(records) // across))
    for index, record in enumerate(records):
        row, (down, right) = record["as_trained"], divmod(index, across)
        diagram = reliability_diagram(row["reliability"], each - 2, 11).framed(
            record["run"], [(f"ECE {row['ece']:.2%} as trained", "text")]
        )
        grid.paste(right * each, down * height, diagram)
        grid.paste(
            right * each,
            down * height + 13,
            histogram(row["reliability"]["count"], each - 2, 3).framed("Confidence, 0 → 1"),
        )
    return grid
