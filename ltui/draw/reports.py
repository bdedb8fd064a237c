"""A report's or a comparison's plots."""

from collections.abc import Iterator

import numpy as np

from engine.reporting.comparison import Compared
from engine.reporting.figures import percent
from engine.reporting.records import Report
from ltui.draw.classes import ClassFigures, class_bars, class_shape
from ltui.draw.grid import Grid
from ltui.draw.reliability import histogram, reliability_diagram

LISTED_CLASSES = 100


def report_plots(report: Report, width: int) -> Iterator[Grid]:
    """The classes' bars, then reliability as trained and as shipped."""
    shipped, as_trained, order = report.shipped, report.as_trained, report.head_to_tail
    figures = ClassFigures(
        report.classes,
        None if report.train_counts is None else np.array(report.train_counts),
        report.groups or ["" for _ in order],
        np.array(shipped.per_class, float),
        np.array(as_trained.per_class, float),
    )
    if len(order) > LISTED_CLASSES:
        bars = class_shape(figures, np.array(order), width - 2, 8)
    else:
        bars = class_bars(figures, order, width - 2)
    yield bars.framed("Recall per class, head → tail: shipped against as trained")
    if shipped.reliability:
        pair = Grid(width, 14)
        for side, (row, name) in enumerate(((as_trained, "As trained"), (shipped, "Shipped"))):
            assert row.reliability
            diagram = reliability_diagram(row.reliability, width // 2 - 2, 12)
            title = f"{name} · ECE {percent(row.ece, 2)}%"
            pair.paste(side * (width // 2), 0, diagram.framed(title))
        yield pair


def comparison_plots(records: list[Compared], width: int) -> Grid:
    """Each run's reliability and confidence as trained."""
    records = [record for record in records if record.as_trained.reliability]
    across = max(min(len(records), width // 26), 1)
    each, height = min(width // across, 52), 18
    grid = Grid(width, height * -(-len(records) // across))
    for index, record in enumerate(records):
        row, (down, right) = record.as_trained, divmod(index, across)
        assert row.reliability
        diagram = reliability_diagram(row.reliability, each - 2, 11)
        footer = [(f"ECE {percent(row.ece, 2)}% as trained", "text")]
        grid.paste(right * each, down * height, diagram.framed(record.run, footer))
        counts = histogram(row.reliability.count, each - 2, 3)
        grid.paste(right * each, down * height + 13, counts.framed("Confidence, 0 → 1"))
    return grid
