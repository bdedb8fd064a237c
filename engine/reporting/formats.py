"""A report as the text of a file."""

import json
import re
from collections.abc import Callable

from ..analysis.accuracy import GROUPS
from ..errors import lookup
from ..text import printable, to_csv
from ..types import Json
from . import sheets

_PLAIN_FIGURES = (
    "accuracy", "balanced_accuracy", *GROUPS, "ece", "nll", "brier", "mce", "classwise_ece",
    "confidence_gap", "train_accuracy",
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


def _markdown(report: Json) -> str:
    notes = "\n".join(f"- {_escaped(note)}" for note in report["notes"])
    return (
        "\n\n".join(filter(None, [*map(markdown_table, sheets.everything(report)), notes])) + "\n"
    )


def flat_row(row: Json) -> Json:
    """A row's single figures, as fractions."""

    return {
        **{key: row[key] for key in ("inference", "classifier", "calibrator")},
        **{key: row["params"].get(key) for key in ("tau", "temperature")},
        **{key: row[key] for key in _PLAIN_FIGURES},
        "aurc": row["selective"]["aurc"],
        **{
            f"{name}_{key}": shift[key]
            for name, shift in row["shifts"].items()
            for key in ("accuracy", "ece", "auroc", "fpr95")
            if key in shift
        },
        **{key: row[key] for key in ("picked", "chosen", "cross_fitted")},
    }


def _csv(report: Json) -> str:
    rows = [
        {"run": report["run"], "split": report["split"], **flat_row(row)} for row in report["rows"]
    ]
    return to_csv([list(rows[0]), *([row.get(key) for key in rows[0]] for row in rows)])


def _html(report: Json) -> str:
    from .page import page

    return page(report)


FORMATS: dict[str, Callable[[Json], str]] = {
    "md": _markdown,
    "csv": _csv,
    "json": lambda report: json.dumps(report, allow_nan=False) + "\n",
    "html": _html,
}


def render(report: Json, name: str) -> str:
    return lookup("format", name, FORMATS)(report)
