"""The HTML report's plots, as SVG."""

import io
import warnings
from collections.abc import Iterator

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..text import printable
from . import sheets
from .figures import percent
from .records import Diagram, Promise, Report

COLOURS = {"many": "#2f6fdd", "medium": "#17a589", "few": "#e67e22", "": "#2f6fdd"}
GREY, RED = "#566070", "#d9534f"
# Text stays text: the browser has fonts for every script, and a $ in a name is not mathematics.
STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
NAMED_CLASSES = 40


def figures(report: Report) -> list[tuple[str, bytes]]:
    """Each plot's title, and its SVG."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        return [(title, _svg(figure)) for title, figure in _figures(report)]


def _figures(report: Report) -> Iterator[tuple[str, Figure]]:
    yield "Recall and precision per class, head to tail", _classes(report)
    if report.shipped.reliability:
        yield "Can the confidence be trusted?", _confidence(report)
    if traced := [promise for promise in report.shipped.promises if promise.curve]:
        yield "Precision against recall", _class_promises(traced)
    if report.as_trained.shifts:
        yield "Confidence on shifted and unknown inputs", _shifts(report)


def _classes(report: Report) -> Figure:
    figure = Figure((10, 3.2), layout="constrained")
    axes, shipped, order = figure.subplots(), report.shipped, report.head_to_tail
    x, named = np.arange(len(order)), len(order) <= NAMED_CLASSES
    now, was, precision = (
        np.array(values, float)[order]
        for values in (shipped.per_class, report.as_trained.per_class, shipped.precision)
    )
    tiers = np.array(report.groups or ["" for _ in order])[order]
    for tier, colour in COLOURS.items():
        among, name = tiers == tier, f"recall, shipped {tier}"
        if among.any() and named:
            axes.bar(x[among], now[among], color=colour, label=name)
        elif among.any():
            heights, edges = np.where(among, now, np.nan), np.arange(len(x) + 1) - 0.5
            axes.stairs(heights, edges, fill=True, color=colour, label=name)
    size = 5 if named else 1
    axes.plot(x, was, "o", color="#1d2430", markersize=size, label="recall as trained")
    axes.plot(x - 0.2, precision, "D", color=RED, markersize=size, label="precision, shipped")
    if named:
        intervals = [shipped.intervals.per_class[n] or (np.nan, np.nan) for n in order]
        low, high = np.array(intervals).T
        axes.vlines(x + 0.2, low, high, color=GREY, linewidth=1, label="95% interval")
        names = [printable(report.classes[n])[:20] for n in order]
        axes.set_xticks(x, names, rotation=40, ha="right")
    axes.set(ylim=(0, 1.02), xlim=(-0.6, len(x) - 0.4))
    axes.legend(frameon=False, ncols=6, loc="lower left", bbox_to_anchor=(0, 1))
    return figure


def _confidence(report: Report) -> Figure:
    figure = Figure((10, 3.3), layout="constrained")
    before, after, risk = figure.subplots(1, 3)
    for axes, row, name, colour in (
        (before, report.as_trained, "as trained", GREY),
        (after, report.shipped, "shipped", COLOURS[""]),
    ):
        assert row.reliability
        assert row.selective
        _reliability(axes, row.reliability, f"{name}: ECE {percent(row.ece, 2)}%")
        risk.plot(row.selective.curve.coverage, row.selective.curve.risk, color=colour, label=name)
    risk.set(
        title="Risk against coverage",
        xlabel="share answered",
        ylabel="error among answers",
        xlim=(0, 1),
    )
    risk.legend(frameon=False)
    return figure


def _class_promises(promises: list[Promise]) -> Figure:
    figure = Figure((6, 3.3), layout="constrained")
    axes = figure.subplots()
    for promise in promises:
        assert promise.curve
        name = printable(str(promise.target))
        (line,) = axes.plot(promise.curve.recall, promise.curve.precision, label=name)
        point = np.array([promise.figures[key].value for key in ("recall", "precision")], float)
        axes.plot(*point, "o", color=line.get_color())
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.02), ylim=(0, 1.02))
    axes.legend(frameon=False)
    return figure


def _shifts(report: Report) -> Figure:
    methods = sheets.confidence_methods(report)
    figure = Figure((10, 2.3 * len(methods)), layout="constrained")
    labelled = [name for name, shift in report.as_trained.shifts.items() if shift.reliability]
    grid = figure.subplots(len(methods), 2 + len(labelled), squeeze=False)
    for row, (histogram, *diagrams) in zip(methods, grid, strict=True):
        own = row.reliability
        assert own
        histogram.stairs(np.divide(own.count, report.n), own.edges, label=report.split)
        for name, shift in row.shifts.items():
            edges = np.linspace(0, 1, len(own.edges))
            histogram.stairs(np.divide(shift.histogram, shift.n), edges, label=name)
        histogram.set(title=sheets.confidence_label(row), xlabel="confidence", ylabel="share")
        histogram.legend(frameon=False)
        for axes, name in zip(diagrams, [report.split, *labelled], strict=True):
            part = row.shifts.get(name, row)
            assert part.reliability
            _reliability(axes, part.reliability, f"{name}: ECE {percent(part.ece, 2)}%")
    return figure


def _reliability(axes: Axes, diagram: Diagram, title: str) -> None:
    edges = np.array(diagram.edges)
    accuracy, confidence = np.array(diagram.accuracy, float), np.array(diagram.confidence, float)
    left = edges[:-1]
    width = np.diff(edges)
    filled = np.array(diagram.count) > 0
    low, high = np.array([pair for pair in diagram.interval if pair]).T
    axes.bar(
        left[filled],
        accuracy[filled],
        width[filled],
        align="edge",
        color=COLOURS[""],
        edgecolor="white",
    )
    axes.bar(
        left[filled],
        (confidence - accuracy)[filled],
        width[filled],
        accuracy[filled],
        align="edge",
        color=RED,
        alpha=0.45,
    )
    axes.vlines((left + width / 2)[filled], low, high, color="#1d2430", linewidth=0.8)
    axes.plot([0, 1], [0, 1], color=GREY, linestyle=":")
    axes.set(title=title, xlabel="confidence", ylabel="accuracy", xlim=(0, 1), ylim=(0, 1))


def _svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()
