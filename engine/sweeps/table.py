"""A sweep's results so far, as mean ± standard deviation over seeds."""

from collections import Counter
from dataclasses import dataclass, replace
from statistics import mean, stdev

from ..api.analysis import Analysis
from ..errors import InputError
from ..reporting.formats import flat_figures
from ..reporting.sheets import Sheet
from ..runs import catalog
from ..runs.folder import Run
from ..runs.records import Manifest
from .plan import Sweep

UNSCALED = ("nll", "brier", "tau", "temperature")

FiguresByName = dict[str, float | None]


@dataclass(frozen=True)
class Spread:
    """A figure over seeds. The deviation is the sample's, so one seed has none."""

    mean: float
    std: float | None

    def text(self, figure: str) -> str:
        scale, digits = (1, 3) if figure in UNSCALED else (100, 2)
        values = (value for value in (self.mean, self.std) if value is not None)
        return " ± ".join(f"{scale * value:.{digits}f}" for value in values)


@dataclass(frozen=True)
class Standing:
    """One method under one setting of the grid, over its `n` finished seeds."""

    setting: str
    method: str
    n: int
    figures: dict[str, Spread | None]


class Standings:
    """Follows a sweep, reading each finished member's report once."""

    def __init__(self, sweep: Sweep) -> None:
        self.sweep = sweep
        self.states: dict[Run, Manifest] = {}
        self._rows: dict[Run, dict[str, FiguresByName]] = {}

    def update(self) -> "Standings":
        for run in (member.run for member in self.sweep.members if member.run not in self._rows):
            state = catalog.entry(run).state
            if state.status == "finished":
                try:
                    self._rows[run] = self._figures(run)
                except InputError as error:
                    state = replace(state, status="damaged", error=str(error))
            self.states[run] = state
        return self

    def _figures(self, run: Run) -> dict[str, FiguresByName]:
        analysis = Analysis.of_run(run, use_choice=False)
        report = analysis.results()
        named = {row.method.label: row for row in report.rows} | {"pick": report.shipped}
        rows = {name: named[name] for name in self.sweep.methods if name in named}
        if "mean_average_precision" in self.sweep.figures:
            rows = {name: analysis.ranked(row) for name, row in rows.items()}
        return {name: flat_figures(row) for name, row in rows.items()}

    @property
    def active(self) -> list[Run]:
        return [run for run, state in self.states.items() if state.active]

    @property
    def status_counts(self) -> str:
        counts = Counter(state.status for state in self.states.values())
        return ", ".join(f"{count} {status}" for status, count in counts.items())

    @property
    def problems(self) -> list[str]:
        return [
            f"{run.name} {state.status}: {state.error or 'by request'}"
            for run, state in self.states.items()
            if state.resumable
        ]

    def records(self) -> list[Standing]:
        """One per setting and method."""
        records, members = [], self.sweep.members
        for setting in dict.fromkeys(member.setting for member in members):
            done = [self._rows.get(m.run, {}) for m in members if m.setting == setting]
            for method in self.sweep.methods:
                rows = [named[method] for named in done if method in named]
                figures = {name: _spread(rows, name) for name in self.sweep.figures}
                records.append(Standing(setting, method, len(rows), figures))
        return records

    def sheet(self) -> Sheet:
        rows = [
            [
                record.setting,
                record.method,
                str(record.n),
                *(
                    spread.text(name) if spread else "n/a"
                    for name, spread in record.figures.items()
                ),
            ]
            for record in self.records()
        ]
        figures = (figure.replace("_accuracy", "") for figure in self.sweep.figures)
        return Sheet(
            f"{self.sweep.name}: test, in percent, mean ± standard deviation",
            ["setting", "method", "n", *figures],
            rows,
            names=2,
            caption=self.status_counts,
        )


def _spread(rows: list[FiguresByName], name: str) -> Spread | None:
    values = [value for row in rows if (value := row.get(name)) is not None]
    if not values:
        return None
    return Spread(mean(values), stdev(values) if len(values) > 1 else None)
