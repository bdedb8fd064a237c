"""A report as tables of text, which the terminal, Markdown and HTML all show."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from ..analysis.accuracy import GROUPS
from ..types import Json
from .saved import main_row


@dataclass(frozen=True)
class Sheet:
    title: str
    header: list[str]
    rows: list[list[str]]
    names: int = 1
    """Leading columns that hold names; the rest are figures."""
    caption: str = ""


def percent(value: float | None, digits: int = 1) -> str:
    return "n/a" if value is None else f"{100 * value:.{digits}f}"


def number(value: float | None, spec: str = ".3f") -> str:
    return "n/a" if value is None else format(value, spec)


def span(interval: Iterable[float] | None) -> str:
    return "n/a" if interval is None else "–".join(map(percent, interval))


def gain(row: Json) -> str:
    """In points of balanced accuracy; '~' marks a gain within noise."""
    change = row["gain"]
    return (
        f"{'~' * change['within_noise']}{100 * change['difference']:+.1f}"
        if change["difference"]
        else ""
    )


def label(row: Json, *, calibrator: bool = True) -> str:
    parts = [row["inference"]] * (row["inference"] != "softmax") + [row["classifier"]]
    return " + ".join([*parts, *[row["calibrator"]] * (calibrator and row["calibrator"] != "none")])


def mark(*rows: Json) -> str:
    return "*" * any(row["picked"] for row in rows) + "<" * any(row.get("chosen") for row in rows)


COLUMNS: dict[str, tuple[Callable[[Json], float | None], Callable[[Json], str]]] = {
    "tau": (
        lambda r: r["params"].get("tau"),
        lambda r: f"{r['params']['tau']:.2f}" if "tau" in r["params"] else "",
    ),
    "balanced": (lambda r: r["balanced_accuracy"], lambda r: percent(r["balanced_accuracy"])),
    "gain": (lambda r: r["gain"]["difference"], gain),
    "accuracy": (lambda r: r["accuracy"], lambda r: percent(r["accuracy"])),
    **{name: (lambda r, n=name: r[n], lambda r, n=name: percent(r[n])) for name in GROUPS},
    "ECE": (lambda r: r["ece"], lambda r: percent(r["ece"], 2)),
    "T": (
        lambda r: r["params"].get("temperature"),
        lambda r: f"{r['params']['temperature']:.3g}" if "temperature" in r["params"] else "",
    ),
    "NLL": (lambda r: r["nll"], lambda r: number(r["nll"])),
    "Brier": (lambda r: r["brier"], lambda r: number(r["brier"])),
}
"""Each column's value, to sort by, and its text."""


def _cells(row: Json, *names: str) -> list[str]:
    return [COLUMNS[name][1](row) for name in names]


def classifiers(report: Json) -> Sheet:
    """One line per classifier, with its ECE before and after calibration."""
    families: dict[str, list[Json]] = {}
    for row in report["rows"]:
        families.setdefault(label(row, calibrator=False), []).append(row)
    names = ["tau", "balanced", "gain", "accuracy", *GROUPS, "ECE"]
    rows = [
        [f"{name} {mark(*rows)}".strip(), *_cells(rows[0], *names), *_cells(rows[1], "ECE")]
        for name, rows in families.items()
    ]
    after = report["rows"][1]["calibrator"]
    caption = (
        f"ECE+ is after {after}. Gain is in balanced accuracy over joint; ~ is within noise. *"
        " validation's pick"
    )
    caption += "; < your choice." if report.get("choice") else "."
    title = f"{report['run']}: {report['split']}, {report['n']:,} samples, in percent"
    return Sheet(title, ["classifier", *names, "ECE+"], rows, caption=caption)


def all_methods(report: Json) -> Sheet:
    rows = [[f"{label(row)} {mark(row)}".strip(), *_cells(row, *COLUMNS)] for row in report["rows"]]
    return Sheet("Every method", ["method", *COLUMNS], rows)


def calibration(report: Json) -> Sheet:
    main = main_row(report)
    family = label(main, calibrator=False)
    rows = [
        [
            row["calibrator"],
            *_cells(row, "T", "ECE"),
            span(row["intervals"]["ece"]),
            percent(row["ece_noise_floor"], 2),
            percent(row["mce"]),
            f"{100 * row['confidence_gap']:+.1f}",
            *_cells(row, "NLL", "Brier"),
        ]
        for row in report["rows"]
        if label(row, calibrator=False) == family
    ]
    selective = main["selective"]
    caption = (
        "Floor is the ECE of a perfectly calibrated model at this sample size; gap is confidence "
        f"minus accuracy. As trained: {report['rows'][0]['verdict']}. "
    )
    target = f"{100 * selective['target_accuracy']:g}% accuracy"
    if selective["threshold"] is None or selective["accuracy"] is None:
        caption += f"No confidence threshold reaches {target}."
    else:
        caption += (
            f"For {target} with {label(main)}, {report['fitted_on']} gives the threshold "
            f"{selective['threshold']:.4f}, which keeps {percent(selective['coverage'])}% of "
            f"{report['split']} at {percent(selective['accuracy'])}% accuracy."
        )
    header = ["calibrator", "T", "ECE", "interval", "floor", "MCE", "gap", "NLL", "Brier"]
    return Sheet(f"Calibration of {family}", header, rows, caption=caption)


def confidence_methods(report: Json) -> list[Json]:
    """Each inference of the trained head, before and after temperature scaling."""
    joint = [row for row in report["rows"] if row["classifier"] == "joint"]
    return [row for row in joint if row["calibrator"] in ("none", joint[1]["calibrator"])]


def confidence_label(row: Json) -> str:
    return str(
        row["inference"]
        if row["calibrator"] == "none"
        else f"{row['inference']} + {row['calibrator']}"
    )


def uncertainty(report: Json) -> Sheet:
    shifts = report["rows"][0]["shifts"]
    figures = {
        (name, key): f"{name} {title}" if key == "accuracy" else title
        for name in shifts
        for key, title in (
            {"auroc": "AUROC", "fpr95": "FPR95"}
            if "auroc" in shifts[name]
            else {"accuracy": "", "ece": "ECE"}
        ).items()
    }
    rows = [
        [
            confidence_label(row),
            percent(row["train_accuracy"]),
            *_cells(row, "accuracy", "ECE"),
            *(percent(row["shifts"].get(name, {}).get(key)) for name, key in figures),
        ]
        for row in confidence_methods(report)
    ]
    header = [
        "method",
        "train",
        report["split"],
        "ECE",
        *(title.strip() for title in figures.values()),
    ]
    return Sheet("Accuracy and confidence of joint, by method", header, rows)


def unknown_classes(report: Json) -> Sheet:
    found = {
        confidence_label(row): row["shifts"]["unknown"]["scores"]
        for row in confidence_methods(report)
        if "unknown" in row["shifts"] and row["calibrator"] == "none"
    }
    rows = [
        [method, score, *(percent(figures[key]) for key in ("auroc", "aupr", "fpr95"))]
        for method, scores in found.items()
        for score, figures in scores.items()
        if method == "softmax" or score != "nearest-neighbour"
    ]
    return Sheet(
        "Telling unknown classes from known",
        ["method", "score", "AUROC", "AUPR", "FPR95"],
        rows,
        names=2,
    )


def calibration_by_group(report: Json) -> Sheet:
    family = label(main_row(report), calibrator=False)
    rows = [
        [
            row["calibrator"],
            *(percent(row["ece_by_group"][name], 2) for name in GROUPS),
            percent(row["classwise_ece"], 2),
            percent(row["selective"]["aurc"], 2),
        ]
        for row in report["rows"]
        if label(row, calibrator=False) == family
    ]
    return Sheet(f"ECE of {family} by group", ["calibrator", *GROUPS, "class-wise", "AURC"], rows)


def head_to_tail(report: Json) -> list[int]:
    counts = report["train_counts"]
    return sorted(range(len(report["classes"])), key=lambda index: -counts[index] if counts else 0)


def per_class(report: Json) -> Sheet:
    main = main_row(report)
    joint = report["rows"][0]
    counts = report["train_counts"]
    rows = [
        [
            report["classes"][index],
            report["groups"][index] if counts else "",
            f"{counts[index]:,}" if counts else "",
            f"{report['support'][index]:,}",
            percent(joint["per_class"][index]),
            percent(main["per_class"][index]),
            span(main["intervals"]["per_class"][index]),
        ]
        for index in head_to_tail(report)
    ]
    header = ["class", "group", "train", report["split"], "as trained", label(main), "interval"]
    return Sheet("Accuracy per class, head to tail", header, rows, names=2)


def summary(report: Json) -> list[Sheet]:
    """What fits on a screen or two."""
    sheets = [classifiers(report), calibration(report)]
    if report["rows"][0]["shifts"] or len(confidence_methods(report)) > 2:
        sheets += [uncertainty(report), unknown_classes(report)]
    return [_trimmed(sheet, report) for sheet in sheets if sheet.rows]


def everything(report: Json) -> list[Sheet]:
    more = calibration_by_group(report), all_methods(report), per_class(report)
    return [*summary(report), *(_trimmed(sheet, report) for sheet in more)]


def _trimmed(sheet: Sheet, report: Json) -> Sheet:
    """Without blank columns, or those of the groups where there are no training counts."""
    kept = [
        n
        for n, name in enumerate(sheet.header)
        if any(row[n] for row in sheet.rows) and (report["groups"] or name not in GROUPS)
    ]
    header, *rows = ([row[n] for n in kept] for row in (sheet.header, *sheet.rows))
    return replace(sheet, header=header, rows=rows, names=sum(n < sheet.names for n in kept))
