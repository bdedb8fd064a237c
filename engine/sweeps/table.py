"""A sweep's results so far, as mean ± standard deviation over seeds."""

from collections import Counter
from statistics import mean, stdev

from ..errors import InputError
from ..reporting.formats import flat_row
from ..reporting.saved import main_row, run_report
from ..reporting.sheets import Sheet, label
from ..runs import catalog
from ..runs.folder import ACTIVE, Run
from ..types import Json
from .plan import Sweep

UNSCALED = ("nll", "brier", "tau", "temperature")


class Standings:
    """Follows a sweep, reading each finished member's report once."""

    def __init__(self, sweep: Sweep) -> None:
        self.sweep = sweep
        self.states: dict[Run, Json] = {}
        self._rows: dict[Run, dict[str, Json]] = {}

    def update(self) -> "Standings":
        for run in (member.run for member in self.sweep.members if member.run not in self._rows):
            state = catalog.entry(run).state
            if state["status"] == "finished":
                try:
                    self._rows[run] = self._figures(run)
                except InputError as error:
                    state |= {"status": "damaged", "error": str(error)}
            self.states[run] = state
        return self

    def _figures(self, run: Run) -> dict[str, Json]:
        report = run_report(run, use_choice=False)
        named = {label(row): row for row in report["rows"]} | {"pick": main_row(report)}
        return {name: flat_row(named[name]) for name in self.sweep.methods if name in named}

    @property
    def active(self) -> list[Run]:
        return [run for run, state in self.states.items() if state["status"] in ACTIVE]

    @property
    def tally(self) -> str:
        counts = Counter(state["status"] for state in self.states.values())
        return ", ".join(f"{count} {status}" for status, count in counts.items())

    @property
    def problems(self) -> list[str]:
        return [
            f"{run.name} {state['status']}: {state.get('error') or 'by request'}"
            for run, state in self.states.items()
            if state["status"] not in (*ACTIVE, "finished")
        ]

    def records(self) -> list[Json]:
        """One per setting and method. The deviation is the sample's, so one seed has none."""
        records = []
        for setting in dict.fromkeys(member.setting for member in self.sweep.members):
            done = [
                self._rows[m.run]
                for m in self.sweep.members
                if m.setting == setting and m.run in self._rows
            ]
            for method in self.sweep.methods:
                rows = [named[method] for named in done if method in named]
                record: Json = {"setting": setting, "method": method, "n": len(rows)}
                for figure in self.sweep.figures:
                    values = [row[figure] for row in rows if row.get(figure) is not None]
                    record[figure] = (
                        {"mean": mean(values), "std": stdev(values) if values[1:] else None}
                        if values
                        else None
                    )
                records.append(record)
        return records

    def sheet(self) -> Sheet:
        def cell(figure: str, summary: Json | None) -> str:
            if not summary:
                return "n/a"
            scale, digits = (1, 3) if figure in UNSCALED else (100, 2)
            return " ± ".join(
                f"{scale * value:.{digits}f}" for value in summary.values() if value is not None
            )

        figures = self.sweep.figures
        rows = [
            [r["setting"], r["method"], str(r["n"]), *(cell(f, r[f]) for f in figures)]
            for r in self.records()
        ]
        header = [
            "setting",
            "method",
            "n",
            *(figure.replace("_accuracy", "") for figure in figures),
        ]
        return Sheet(
            f"{self.sweep.name}: test, in percent, mean ± standard deviation",
            header,
            rows,
            names=2,
            caption=self.tally,
        )
