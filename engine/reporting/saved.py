"""Reports of saved runs: they honour the user's choice, and are kept with the run."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict

from .. import VERSION
from ..analysis.evaluation import Evaluator, Method, Scoring
from ..errors import InputError
from ..runs.folder import Choice, Run
from ..types import Json, Progress, silent
from .results import Results


def usable_choice(run: Run, evaluator: Evaluator) -> Choice | None:
    choice = run.choice()
    with suppress(InputError):
        return choice if choice and evaluator.check(choice.method) else None
    return None


def run_report(
    run: Run,
    split: str | None = None,
    tau: float | None = None,
    scoring: Scoring | None = None,
    *,
    progress: Progress = silent,
    use_choice: bool = True,
) -> Json:
    revision = run.revision()
    evaluator = Evaluator(run.scored_outputs(), scoring)
    results = Results(evaluator, split)
    choice = usable_choice(run, evaluator) if use_choice else None
    key = repr((VERSION, revision, results.split, evaluator.scoring))
    name = f"rows-{hashlib.sha256(key.encode()).hexdigest()[:16]}.json"
    rows: dict[str, Json] = {}
    with suppress(ValueError):
        rows = dict(json.loads(run.cached(name) or b""))
    before = len(rows)
    report = results.report(tau, choice.method if choice else None, progress, rows)
    # Rows for a τ set by hand are few, and seldom wanted twice; a snapshot's are soon out of date.
    kept = {method: rows[method] for method in map(repr, results.methods()) if method in rows}
    if len(kept) > before and not revision[1]:
        run.cache(name, json.dumps(kept, allow_nan=False).encode())

    state, data = run.state(), run.data()
    notes = [*data.get("notes", []), *report["notes"]]
    if state["status"] != "finished" and use_choice:
        notes.insert(0, f"This run is {state['status']}: these are the results so far")
    for name, figures in (state.get("published") or {}).items():
        notes.append(
            f"The paper gives this model {figures['accuracy']:.1%} accuracy and"
            f" {figures['ece']:.1%} ECE on {name}"
        )
    if choice:
        taint = (
            "; it was made on the data that it is scored on"
            if choice.split == results.split
            else ""
        )
        notes.append(f"Your saved choice, made on {choice.split}: {describe(choice.method)}{taint}")
    kept_by_choice = None
    if choice and choice.threshold and evaluator.supports(choice.method, results.split):
        kept_by_choice = evaluator.selection(choice.method, results.split, choice.threshold)
        accuracy = (
            "" if kept_by_choice.accuracy is None else f" at {kept_by_choice.accuracy:.1%} accuracy"
        )
        notes.append(
            f"Your threshold, {choice.threshold:.4f}, keeps {kept_by_choice.coverage:.1%} of"
            f" {results.split}{accuracy}"
        )
    return {
        "run": run.name,
        "status": state["status"],
        **report,
        "notes": notes,
        "choice": (
            choice
            and asdict(choice.method)
            | {"split": choice.split, "threshold": choice.threshold}
            | (asdict(kept_by_choice) if kept_by_choice else {})
        ),
        "config": state["config"],
        "preprocessing": data.get("preprocessing"),
        "published": state.get("published"),
    }


def describe(method: Method) -> str:
    parts = [method.inference] * (method.inference != "softmax") + [method.classifier]
    if method.tau is not None:
        parts.append(f"τ = {method.tau:.2f}")
    if method.temperature is not None:
        return ", ".join([*parts, f"T = {method.temperature:.3g}"])
    return ", ".join([*parts, "uncalibrated" if method.calibrator == "none" else method.calibrator])


def main_row(report: Json) -> Json:
    """The user's choice, or else validation's pick."""
    rows: list[Json] = report["rows"]
    return max(rows, key=lambda row: (row["chosen"], row["picked"]))


def headline(joint: Json, pick: Json) -> Json:
    """What lists of runs show of these two rows."""
    figures = {key: pick[key] for key in ("classifier", "balanced_accuracy", "ece")}
    return figures | {"joint": joint["balanced_accuracy"], "joint_ece": joint["ece"]}
