"""A report as tables of text, which the terminal, Markdown and HTML all show."""

from dataclasses import dataclass, replace

from ..analysis.method import Method
from ..analysis.tally import GOAL_NAMES
from ..analysis.tiers import TIERS
from .columns import COLUMNS, cells
from .figures import percent, signed_span, span
from .records import Report, Row

LISTED_SLICES = 20


@dataclass(frozen=True)
class Sheet:
    """A titled table of text."""

    title: str
    header: list[str]
    rows: list[list[str]]
    names: int = 1
    """Leading columns that hold names; the rest are figures."""
    caption: str = ""


def _marked(name: str, *rows: Row) -> str:
    """The name, with * if a row is the pick and < if one is the user's choice."""
    picked = "*" if any(row.picked for row in rows) else ""
    chosen = "<" if any(row.chosen for row in rows) else ""
    return f"{name} {picked}{chosen}".strip()


def _of_shipped_family(report: Report) -> list[Row]:
    return [row for row in report.rows if row.method.family == report.shipped.method.family]


def classifiers(report: Report) -> Sheet:
    """One line per classifier, with its ECE before and after calibration."""
    families: dict[Method, dict[str, Row]] = {}
    for row in report.rows:
        families.setdefault(row.method.family, {})[row.calibrator] = row
    names = ["tau", "gain", "macro-F1", "balanced", "accuracy", *TIERS, "ECE"]
    after = report.shipped.calibrator
    if after == "none":
        after = _plain_calibrator(report)
    lines = [
        [
            _marked(family.label, *rows.values()),
            *cells(rows["none"], *names),
            *cells(rows[after], "ECE"),
        ]
        for family, rows in families.items()
    ]
    calibrated = "" if after == "none" else f"ECE+ is after {after}. "
    caption = (
        f"Gain is in {GOAL_NAMES[report.goal]}, over joint, which is the model as trained; ~ is"
        f" within noise. {calibrated}* the pick"
    )
    caption += "; < your choice." if any(row.chosen for row in report.rows) else "."
    title = f"{report.run}: {report.scored_on}, {report.n:,} samples, in percent"
    return Sheet(title, ["classifier", *names, "ECE+"], lines, caption=caption)


def all_methods(report: Report) -> Sheet:
    rows = [
        [
            _marked(row.method.label, row),
            *cells(row, *COLUMNS),
            signed_span(row.gain.interval) if row.gain.difference else "",
        ]
        for row in report.rows
    ]
    return Sheet("Every method", ["method", *COLUMNS, "gain at 95%"], rows)


def calibration(report: Report) -> Sheet:
    """The shipped classifier under each calibrator."""
    rows = [
        [
            row.calibrator,
            *cells(row, "T", "ECE"),
            span(row.intervals.ece),
            percent(row.ece_noise_floor, 2),
            percent(row.mce),
            f"{100 * row.confidence_gap:+.1f}",
            *cells(row, "NLL", "Brier"),
        ]
        for row in _of_shipped_family(report)
        if row.confidence_gap is not None
    ]
    caption = (
        "Floor is the ECE of a perfectly calibrated model at this sample size; gap is confidence "
        f"minus accuracy. As trained: {report.as_trained.verdict}. "
    )
    if selective := report.shipped.selective:
        target = f"{100 * selective.target_accuracy:g}% accuracy"
        if selective.threshold is None or selective.accuracy is None:
            caption += f"No confidence threshold can promise {target}."
        else:
            caption += (
                f"To promise {target}, {report.fitted_on} gives the threshold "
                f"{selective.threshold:.4f}, which keeps {percent(selective.coverage)}% of "
                f"{report.split} at {percent(selective.accuracy)}% accuracy."
            )
    header = ["calibrator", "T", "ECE", "interval", "floor", "MCE", "gap", "NLL", "Brier"]
    return Sheet(f"Calibration of {report.shipped.method.family.label}", header, rows, 1, caption)


def _plain_calibrator(report: Report) -> str:
    return next((row.calibrator for row in report.rows if row.calibrator != "none"), "none")


def confidence_methods(report: Report) -> list[Row]:
    """Each inference of the trained head, before and after the plainest calibrator."""
    shown = ("none", _plain_calibrator(report))
    return [row for row in report.rows if row.classifier == "joint" and row.calibrator in shown]


def confidence_label(row: Row) -> str:
    return row.inference if row.calibrator == "none" else f"{row.inference} + {row.calibrator}"


def uncertainty(report: Report) -> Sheet:
    """Accuracy and confidence on the shifts, for each inference."""
    titles: dict[tuple[str, str], str] = {}
    for name, shift in report.as_trained.shifts.items():
        if shift.scores:
            titles |= {(name, "auroc"): "AUROC", (name, "fpr95"): "FPR95"}
        else:
            titles |= {(name, "accuracy"): name, (name, "ece"): "ECE"}
    rows = [
        [
            confidence_label(row),
            percent(row.train_accuracy),
            *cells(row, "accuracy", "ECE"),
            *(percent(getattr(row.shifts.get(name), key, None)) for name, key in titles),
        ]
        for row in confidence_methods(report)
    ]
    header = ["method", "train", report.split, "ECE", *titles.values()]
    return Sheet("Accuracy and confidence of joint, by method", header, rows)


def unknown_classes(report: Report) -> Sheet:
    rows = [
        [row.inference, score, percent(found.auroc), percent(found.aupr), percent(found.fpr95)]
        for row in confidence_methods(report)
        for shift in row.shifts.values()
        for score, found in shift.scores.items()
        if row.calibrator == "none" and (row.inference == "softmax" or score != "nearest-neighbour")
    ]
    header = ["method", "score", "AUROC", "AUPR", "FPR95"]
    return Sheet("Telling unknown classes from known", header, rows, names=2)


def calibration_by_tier(report: Report) -> Sheet:
    rows = [
        [
            row.calibrator,
            *(percent(row.ece_by_group[tier], 2) for tier in TIERS),
            percent(row.classwise_ece, 2),
            percent(row.selective.aurc, 2),
        ]
        for row in _of_shipped_family(report)
        if row.selective
    ]
    title = f"ECE of {report.shipped.method.family.label} by group"
    return Sheet(title, ["calibrator", *TIERS, "class-wise", "AURC"], rows)


def per_class(report: Report) -> Sheet:
    shipped, counts, areas = report.shipped, report.train_counts, report.shipped.average_precision
    untested = set(report.untested)
    rows = [
        [
            report.classes[index] + (" †" if report.classes[index] in untested else ""),
            report.groups[index] if report.groups else "",
            f"{counts[index]:,}" if counts else "",
            f"{report.support[index]:,}",
            f"{shipped.answered[index]:,}",
            percent(report.as_trained.per_class[index]),
            percent(shipped.per_class[index]),
            span(shipped.intervals.per_class[index]),
            percent(shipped.precision[index]),
            percent(shipped.f1[index]),
            percent(areas[index]) if areas else "",
        ]
        for index in report.head_to_tail
    ]
    header = ["class", "group", "train", report.split, "answered"]
    header += ["was", "recall", "interval", "precision", "F1", "AP"]
    caption = "Was is the recall as trained; AP is average precision."
    if untested:
        caption += " † lies within one group, so it is untested on new sources."
    return Sheet("The shipped model per class, head to tail", header, rows, 2, caption)


def by_column(report: Report, most: int | None) -> Sheet:
    """The shipped model on each slice, worst first."""
    rows = [
        [
            each.value or "(blank)",
            "really worse" if each.worse else "",
            f"{each.n:,}",
            percent(each.accuracy),
            span(each.intervals["accuracy"]),
            percent(each.macro_f1),
            span(each.intervals["macro_f1"]),
        ]
        for each in report.slices[:most]
    ]
    header = [report.by or "", "", "samples", "accuracy", "interval", "macro-F1", "interval"]
    hidden = len(report.slices) - len(rows)
    caption = f"--all shows {hidden:,} more." if hidden else ""
    return Sheet(f"The shipped model by {report.by}, worst first", header, rows, 2, caption)


def main_sheets(report: Report, slices: int | None = LISTED_SLICES) -> list[Sheet]:
    """What fits on a screen or two."""
    sheets = [by_column(report, slices), classifiers(report), calibration(report)]
    if report.as_trained.shifts or len(confidence_methods(report)) > 2:
        sheets += [uncertainty(report), unknown_classes(report)]
    return [_trimmed(sheet, report) for sheet in sheets if sheet.rows]


def all_sheets(report: Report) -> list[Sheet]:
    more = calibration_by_tier(report), all_methods(report), per_class(report)
    return [*main_sheets(report, None), *(_trimmed(sheet, report) for sheet in more if sheet.rows)]


def _trimmed(sheet: Sheet, report: Report) -> Sheet:
    """Without blank columns, or those of the tiers where there are no training counts."""
    blank = ("",) if report.as_trained.reliability else ("", "n/a")
    kept = [
        n
        for n, name in enumerate(sheet.header)
        if any(row[n] not in blank for row in sheet.rows) and (report.groups or name not in TIERS)
    ]
    header, *rows = ([row[n] for n in kept] for row in (sheet.header, *sheet.rows))
    return replace(sheet, header=header, rows=rows, names=sum(n < sheet.names for n in kept))
