"""A report as the text of a file."""

import json
import re
from collections.abc import Callable

import msgspec

from ..analysis.tiers import TIERS
from ..errors import lookup
from ..text import printable, to_csv
from . import sheets
from .records import Report, Row

_PLAIN_FIGURES = (
    "accuracy", "balanced_accuracy", *TIERS, "ece", "nll", "brier", "mce", "classwise_ece",
    "confidence_gap", "train_accuracy", "macro_f1", "macro_precision", "mean_average_precision",
)  # fmt: skip
FLAT_FIGURES = ("tau", "temperature", *_PLAIN_FIGURES, "aurc")


def markdown_table(sheet: sheets.Sheet) -> str:
    def line(cells: list[str]) -> str:
        return f"| {' | '.join(map(_escaped, cells))} |"

    rule = "|".join(" --- " if n < sheet.names else " ---: " for n in range(len(sheet.header)))
    table = "\n".join([line(sheet.header), f"|{rule}|", *map(line, sheet.rows)])
    return "\n\n".join(
        filter(None, [f"## {_escaped(sheet.title)}", table, _escaped(sheet.caption)])
    )


def _escaped(text: str) -> str:
    return (
        re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", printable(text))
        .replace("&", "&amp;")
        .replace("<", "&lt;")
    )


def _markdown(report: Report) -> str:
    summary = " ".join(map(_escaped, report.summary))
    notes = "\n".join(f"- {_escaped(note)}" for note in report.notes)
    parts = [summary, *map(markdown_table, sheets.all_sheets(report)), notes]
    return "\n\n".join(filter(None, parts)) + "\n"


def flat_figures(row: Row) -> dict[str, float | None]:
    """A row's single figures by name, as fractions."""
    return {
        **{key: row.params.get(key) for key in ("tau", "temperature")},
        **{key: getattr(row, key) for key in _PLAIN_FIGURES},
        "aurc": row.selective.aurc if row.selective else None,
        **{
            f"{name}_{key}": getattr(shift, key)
            for name, shift in row.shifts.items()
            for key in (("auroc", "fpr95") if shift.scores else ("accuracy", "ece"))
        },
    }


def _csv(report: Report) -> str:
    lines = [
        {
            "run": report.run,
            "split": report.split,
            **{key: getattr(row, key) for key in ("inference", "classifier", "calibrator")},
            **flat_figures(row),
            **{key: getattr(row, key) for key in ("picked", "chosen", "cross_fitted")},
        }
        for row in report.rows
    ]
    header = list(lines[0])
    return to_csv([header, *([line.get(key) for key in header] for line in lines)])


def _html(report: Report) -> str:
    from .page import page

    return page(report)


def to_json(record: object) -> str:
    """Any record as one line of JSON."""
    return json.dumps(msgspec.to_builtins(record), allow_nan=False) + "\n"


FORMATS: dict[str, Callable[[Report], str]] = {
    "md": _markdown,
    "csv": _csv,
    "json": to_json,
    "html": _html,
}


def render(report: Report, name: str) -> str:
    return lookup("format", name, FORMATS)(report)
