"""Several runs side by side."""

from collections.abc import Callable, Sequence
from dataclasses import asdict

import numpy as np

from ..analysis.accuracy import GROUPS, balancing_weights
from ..analysis.evaluation import Evaluator, Method, Scoring
from ..analysis.intervals import paired_gain
from ..analysis.outputs import Outputs
from ..runs.folder import Run
from ..types import Json
from .results import Results
from .saved import usable_choice
from .sheets import Sheet, label, number, percent, span

UNSHOWN_OPTIONS = ("threads", "device")


def compare(runs: Sequence[Run], scoring: Scoring | None = None) -> list[Json]:
    """Each run as trained and corrected, and its gain over the first on the same samples."""
    records, first = [], None
    for run in runs:
        evaluator = Evaluator(run.scored_outputs(), scoring)
        results = Results(evaluator)
        choice = usable_choice(run, evaluator)
        manifest = run.manifest()
        method = choice.method if choice else evaluator.pick
        split = results.split
        right, gain = evaluator.right(method, split), None
        if first is None:
            first = evaluator.outputs, right
        elif _same_samples(first[0], evaluator.outputs):
            paired = paired_gain(right, first[1], balancing_weights(results.labels))
            gain = asdict(paired) | {"within_noise": paired.within_noise}
        records.append(
            {
                "run": run.name,
                "split": split,
                "n": len(right),
                "classes": len(evaluator.outputs.classes),
                "as_trained": results.row(Method()),
                "corrected": results.row(method),
                "gain_over_first": gain,
                "config": manifest["config"],
                "preprocessing": run.data().get("preprocessing"),
                "published": manifest.get("published"),
            }
        )
    return records


def _same_samples(a: Outputs, b: Outputs) -> bool:
    if not np.array_equal(a.labels(a.test_split), b.labels(b.test_split)):
        return False
    x, y = (outputs.arrays.get(f"{outputs.test_split}/images") for outputs in (a, b))
    if x is None or y is None or x.shape != y.shape:
        return True
    # Thumbnails differ a little with the size that they were made from; other images, a lot.
    return bool(np.abs(x[:256].astype(np.int16) - y[:256]).mean() < 16)


def sheets(records: list[Json]) -> list[Sheet]:
    return [sheet for sheet in (_results(records), _differences(records)) if sheet.rows]


def _results(records: list[Json]) -> Sheet:
    def gain(record: Json) -> str:
        if not (change := record["gain_over_first"]):
            return "" if record is records[0] else "other samples"
        p = f"p = {change['p_value']:.1g}" if change["p_value"] > 1e-3 else "p < 0.001"
        verdict = "within noise" if change["within_noise"] else p
        return f"{100 * change['difference']:+.1f}, {verdict}"

    def groups(record: Json) -> str:
        values = [record["corrected"][name] for name in GROUPS]
        return " / ".join(map(percent, values)) if set(values) != {None} else ""

    def published(name: str) -> tuple[str, Callable[[Json], str]]:
        def cell(record: Json) -> str:
            figures = (record["published"] or {}).get(name)
            return f"{percent(figures['accuracy'])} / {percent(figures['ece'])}" if figures else ""

        return f"  paper, {name}: accuracy / ECE", cell

    lines: list[tuple[str, Callable[[Json], str]]] = [
        ("scored on", lambda r: f"{r['n']:,} {r['split']}, {r['classes']:,} classes"),
        ("as trained: accuracy", lambda r: percent(r["as_trained"]["accuracy"])),
        ("  balanced", lambda r: percent(r["as_trained"]["balanced_accuracy"])),
        ("  ECE", lambda r: percent(r["as_trained"]["ece"], 2)),
        ("  ECE by chance alone", lambda r: percent(r["as_trained"]["ece_noise_floor"], 2)),
        ("  confidence", lambda r: r["as_trained"]["verdict"]),
        *map(published, dict.fromkeys(name for r in records for name in r["published"] or ())),
        ("corrected by", lambda r: label(r["corrected"])),
        ("  balanced", lambda r: percent(r["corrected"]["balanced_accuracy"])),
        ("  95% interval", lambda r: span(r["corrected"]["intervals"]["balanced_accuracy"])),
        ("  against the first run", gain),
        (
            f"  {' / '.join(GROUPS)}",
            groups,
        ),
        ("  ECE", lambda r: percent(r["corrected"]["ece"], 2)),
        ("  NLL", lambda r: number(r["corrected"]["nll"])),
    ]
    rows = [[name, *map(cell, records)] for name, cell in lines]
    header = ["", *(record["run"] for record in records)]
    return Sheet("Results, in percent", header, [row for row in rows if any(row[1:])])


def _preprocessing(record: Json) -> Json:
    """As it was done, under the names of the options that override it."""
    if not (done := record["preprocessing"]):
        return {}
    geometry = done["geometry"]
    sides = "both sides" if geometry["squash"] else "short side"
    return {
        "image_size": f"{geometry['height']}×{geometry['width']}",
        "crop": f"from {sides} {geometry['resize']}" if geometry["resize"] else "none",
        "interpolation": geometry["interpolation"],
        **{key: ", ".join(f"{value:.3g}" for value in done[key]) for key in ("mean", "std")},
    }


def _differences(records: list[Json]) -> Sheet:
    """The options and preprocessing in which the runs differ."""
    settings = [record["config"] | _preprocessing(record) for record in records]
    rows = []
    for key in dict.fromkeys(key for setting in settings for key in setting):
        values = [setting.get(key) for setting in settings]
        # An imported run has no options; that alone is not a difference worth a line.
        if len({repr(s[key]) for s in settings if key in s}) > 1 and key not in UNSHOWN_OPTIONS:
            rows.append([key, *("" if value is None else str(value) for value in values)])
    caption = ""
    if len({repr(_preprocessing(record)) for record in records if record["preprocessing"]}) > 1:
        caption = "The preprocessing differs. That alone can double ECE at equal accuracy."
    header = ["", *(record["run"] for record in records)]
    return Sheet("What differs", header, rows, names=len(header), caption=caption)
