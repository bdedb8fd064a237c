"""The HTML report's plots, as SVG."""

import io
import warnings
from collections.abc import Iterator

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..text import printable
from ..types import Json
from . import sheets
from .saved import main_row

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


def figures(report: Json) -> list[tuple[str, bytes]]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        return [(title, _svg(figure)) for title, figure in _figures(report)]


def _figures(report: Json) -> Iterator[tuple[str, Figure]]:
    main, joint = main_row(report), report["rows"][0]
    figure = Figure((10, 3.2), layout="constrained")
    _classes(figure.subplots(), report, main, joint)
    yield "Accuracy per class, head to tail", figure

    figure = Figure((10, 3.3), layout="constrained")
    before, after, risk = figure.subplots(1, 3)
    _reliability(before, joint["reliability"], f"as trained: ECE {joint['ece']:.2%}")
    _reliability(after, main["reliability"], f"{sheets.label(main)}: ECE {main['ece']:.2%}")
    for row, colour in ((joint, GREY), (main, COLOURS[""])):
        risk.plot(
            "coverage",
            "risk",
            data=row["selective"]["curve"],
            color=colour,
            label=sheets.label(row),
        )
    risk.set(
        title="Risk against coverage",
        xlabel="share answered",
        ylabel="error among answers",
        xlim=(0, 1),
    )
    risk.legend(frameon=False)
    yield "Can the confidence be trusted?", figure

    if joint["shifts"]:
        methods = sheets.confidence_methods(report)
        figure = Figure((10, 2.3 * len(methods)), layout="constrained")
        labelled = [name for name, shift in joint["shifts"].items() if "reliability" in shift]
        for row, (histogram, *diagrams) in zip(
            methods, figure.subplots(len(methods), 2 + len(labelled)), strict=True
        ):
            own = row["reliability"]
            histogram.stairs(
                np.divide(own["count"], report["n"]), own["edges"], label=report["split"]
            )
            for name, shift in row["shifts"].items():
                histogram.stairs(
                    np.divide(shift["histogram"], shift["n"]),
                    np.linspace(0, 1, len(own["edges"])),
                    label=name,
                )
            histogram.set(title=sheets.confidence_label(row), xlabel="confidence", ylabel="share")
            histogram.legend(frameon=False)
            for axes, name in zip(diagrams, [report["split"], *labelled], strict=True):
                part = row["shifts"].get(name, row)
                _reliability(axes, part["reliability"], f"{name}: ECE {part['ece']:.2%}")
        yield "Confidence on shifted and unknown inputs", figure


def _classes(axes: Axes, report: Json, main: Json, joint: Json) -> None:
    order = sheets.head_to_tail(report)
    x, few = np.arange(len(order)), len(order) <= NAMED_CLASSES
    now, was = (np.array(row["per_class"], float)[order] for row in (main, joint))
    groups = np.array(report["groups"] or [""] * len(order))[order]
    for group, colour in COLOURS.items():
        among = groups == group
        name = f"{sheets.label(main, calibrator=False)} {group}"
        if among.any() and few:
            axes.bar(x[among], now[among], color=colour, label=name)
        elif among.any():
            axes.stairs(
                np.where(among, now, np.nan),
                np.arange(len(x) + 1) - 0.5,
                fill=True,
                color=colour,
                label=name,
            )
    axes.plot(x, was, "o", color="#1d2430", markersize=5 if few else 1, label="as trained")
    if few:
        low, high = np.array(
            [main["intervals"]["per_class"][n] or (np.nan, np.nan) for n in order]
        ).T
        axes.vlines(x + 0.2, low, high, color=GREY, linewidth=1, label="95% interval")
        axes.set_xticks(
            x, [printable(report["classes"][n])[:20] for n in order], rotation=40, ha="right"
        )
    axes.set(ylim=(0, 1.02), ylabel="accuracy", xlim=(-0.6, len(x) - 0.4))
    axes.legend(frameon=False, ncols=5, loc="lower left", bbox_to_anchor=(0, 1))


def _reliability(axes: Axes, diagram: Json, title: str) -> None:
    edges = np.array(diagram["edges"])
    accuracy, confidence = (np.array(diagram[key], float) for key in ("accuracy", "confidence"))
    left = edges[:-1]
    width = np.diff(edges)
    filled = np.array(diagram["count"]) > 0
    low, high = np.array([pair for pair in diagram["interval"] if pair]).T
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
