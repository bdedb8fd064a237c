"""Runs side by side, as tables."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ..analysis.intervals import Gain
from ..analysis.tally import GOAL_NAMES, Goal
from ..analysis.tiers import TIERS
from ..geometry import Preprocessing
from ..runs.records import Published
from ..types import Options
from .figures import number, percent, signed_span, span
from .records import Row, ShippedRow
from .sheets import Sheet

UNSHOWN_OPTIONS = ("threads", "device")


LISTED_CLASSES = 30


@dataclass(frozen=True)
class ClassChange:
    """One class's figures less those of the first run, on its `n` shared samples."""

    name: str
    n: int
    recall: float
    f1: float


class Pairing(NamedTuple):
    """A run beside the first, on the samples that both scored."""

    shared: int
    gain: Gain
    changes: list[ClassChange]


@dataclass(frozen=True, kw_only=True)
class Compared:
    """One run of a comparison."""

    run: str
    split: str
    n: int
    classes: int
    goal: Goal
    as_trained: Row
    shipped: ShippedRow
    shared: int | None
    """The number of samples that the first run scored too."""
    gain_over_first: Gain | None
    """On those, in the first run's goal."""
    class_changes: list[ClassChange]
    config: Options
    preprocessing: Preprocessing | None
    published: dict[str, Published] | None


def comparison_sheets(records: list[Compared]) -> list[Sheet]:
    """The results, each class's change, and how the runs differ."""
    sheets = _results(records), _class_changes(records), _differences(records)
    return [sheet for sheet in sheets if sheet.rows]


def _results(records: list[Compared]) -> Sheet:
    first = records[0]

    def gain(record: Compared) -> str:
        if not (change := record.gain_over_first):
            return "" if record is first else "other samples"
        noise = ", within noise" if change.within_noise else ""
        return f"{100 * change.difference:+.1f} ({signed_span(change.interval)}){noise}"

    def tiers(record: Compared) -> str:
        values = [record.shipped.tier(tier) for tier in TIERS]
        return " / ".join(map(percent, values)) if set(values) != {None} else ""

    def published(name: str) -> Callable[[Compared], str]:
        def cell(record: Compared) -> str:
            figures = (record.published or {}).get(name)
            return f"{percent(figures.accuracy)} / {percent(figures.ece)}" if figures else ""

        return cell

    goal = GOAL_NAMES[first.goal]
    papers = dict.fromkeys(name for record in records for name in record.published or ())
    lines: list[tuple[str, Callable[[Compared], str]]] = [
        ("scored on", lambda r: f"{r.n:,} {r.split}, {r.classes:,} classes"),
        ("as trained: accuracy", lambda r: percent(r.as_trained.accuracy)),
        ("  balanced", lambda r: percent(r.as_trained.balanced_accuracy)),
        ("  macro-F1", lambda r: percent(r.as_trained.macro_f1)),
        ("  ECE", lambda r: percent(r.as_trained.ece, 2)),
        ("  ECE by chance alone", lambda r: percent(r.as_trained.ece_noise_floor, 2)),
        ("  confidence", lambda r: r.as_trained.verdict or ""),
        *((f"  paper, {name}: accuracy / ECE", published(name)) for name in papers),
        ("shipped", lambda r: r.shipped.description),
        ("  chosen by", lambda r: r.shipped.reason),
        ("  accuracy", lambda r: percent(r.shipped.accuracy)),
        ("  balanced", lambda r: percent(r.shipped.balanced_accuracy)),
        ("  macro-F1", lambda r: percent(r.shipped.macro_f1)),
        (f"  {goal} at 95%", lambda r: span(r.shipped.intervals.of_goal(first.goal))),
        ("  against the first run", gain),
        ("    on shared samples", lambda r: f"{r.shared:,}" if r.shared else ""),
        ("  mean precision", lambda r: percent(r.shipped.macro_precision)),
        ("  mean average precision", lambda r: percent(r.shipped.mean_average_precision)),
        (f"  {' / '.join(TIERS)}", tiers),
        ("  ECE", lambda r: percent(r.shipped.ece, 2)),
        ("  NLL", lambda r: number(r.shipped.nll)),
    ]
    rows = [[name, *map(cell, records)] for name, cell in lines]
    header = ["", *(record.run for record in records)]
    caption = " ".join(f"{r.run}: {warning}." for r in records for warning in r.shipped.warnings)
    return Sheet("Results, in percent", header, [row for row in rows if any(row[1:])], 1, caption)


def _class_changes(records: list[Compared]) -> Sheet:
    paired = {r.run: {c.name: c for c in r.class_changes} for r in records if r.class_changes}
    names = list(dict.fromkeys(name for changes in paired.values() for name in changes))
    caption = ""
    if len(names) > LISTED_CLASSES:
        caption = f"The {LISTED_CLASSES} that changed most, of {len(names):,}; --json has all."
        names.sort(key=lambda name: -max(abs(c[name].f1) for c in paired.values() if name in c))

    def cells(change: ClassChange | None) -> list[str]:
        if change is None:
            return ["", "", ""]
        return [f"{change.n:,}", f"{100 * change.recall:+.1f}", f"{100 * change.f1:+.1f}"]

    rows = [
        [name, *(cell for changes in paired.values() for cell in cells(changes.get(name)))]
        for name in names[:LISTED_CLASSES]
    ]
    header = ["class", *(title for run in paired for title in (f"{run}: samples", "recall", "F1"))]
    return Sheet(f"Each class against {records[0].run}, in points", header, rows, 1, caption)


def _preprocessing(record: Compared) -> dict[str, str]:
    """What was done to the images, under the names of the options that override it."""
    if not (done := record.preprocessing):
        return {}
    geometry = done.geometry
    sides = "both sides" if geometry.squash else "short side"
    return {
        "image_size": f"{geometry.height}×{geometry.width}",
        "crop": f"from {sides} {geometry.resize}" if geometry.resize else "none",
        "interpolation": geometry.interpolation,
        "mean": ", ".join(f"{value:.3g}" for value in done.mean),
        "std": ", ".join(f"{value:.3g}" for value in done.std),
    }


def _differences(records: list[Compared]) -> Sheet:
    """The options and preprocessing in which the runs differ."""
    settings = [record.config | _preprocessing(record) for record in records]
    rows = []
    for key in dict.fromkeys(key for setting in settings for key in setting):
        values = [setting.get(key) for setting in settings]
        # An imported run has no options; that alone is not a difference worth a line.
        if len({repr(s[key]) for s in settings if key in s}) > 1 and key not in UNSHOWN_OPTIONS:
            rows.append([key, *("" if value is None else str(value) for value in values)])
    caption = ""
    if len({repr(_preprocessing(record)) for record in records if record.preprocessing}) > 1:
        caption = "The preprocessing differs. That alone can double ECE at equal accuracy."
    header = ["", *(record.run for record in records)]
    return Sheet("What differs", header, rows, names=len(header), caption=caption)
