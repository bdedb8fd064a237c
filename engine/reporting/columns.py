"""The columns of a table of methods, in reports and on the screen."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ..analysis.tiers import TIERS
from .figures import number, percent
from .records import Row


@dataclass(frozen=True)
class TableColumn:
    value: Callable[[Row], float | None]
    write: Callable[[float | None], str] = percent
    lower_is_better: bool = False


def _parameter(name: str, spec: str) -> TableColumn:
    return TableColumn(
        lambda row: row.params.get(name), lambda value: "" if value is None else format(value, spec)
    )


COLUMNS: dict[str, TableColumn] = {
    "tau": _parameter("tau", ".2f"),
    "gain": TableColumn(
        lambda row: row.gain.difference, lambda value: f"{100 * value:+.1f}" if value else ""
    ),
    "macro-F1": TableColumn(lambda row: row.macro_f1),
    "balanced": TableColumn(lambda row: row.balanced_accuracy),
    "accuracy": TableColumn(lambda row: row.accuracy),
    "precision": TableColumn(lambda row: row.macro_precision),
    **{str(tier): TableColumn(partial(Row.tier, tier=tier)) for tier in TIERS},
    "ECE": TableColumn(lambda row: row.ece, partial(percent, digits=2), lower_is_better=True),
    "T": _parameter("temperature", ".3g"),
    "NLL": TableColumn(lambda row: row.nll, number, lower_is_better=True),
    "Brier": TableColumn(lambda row: row.brier, number, lower_is_better=True),
}


def cells(row: Row, *names: str) -> list[str]:
    """A row's text in some columns. '~' marks a gain within noise."""
    texts = {name: COLUMNS[name].write(COLUMNS[name].value(row)) for name in names}
    if texts.get("gain") and row.gain.within_noise:
        texts["gain"] = f"~{texts['gain']}"
    return list(texts.values())
