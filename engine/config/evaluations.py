"""`ltui eval`: one request for each model on each data set."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError, lookup
from ..types import Options
from .request import read_toml, resolve
from .shipped import preset_files

RUN_PREFIX = "run:"
NEW_DATA_OPTIONS = (
    "data", "path_column", "label_column", "images", "group_by", "limit", "shifts", "device",
    "precision", "threads",
)  # fmt: skip
"""What can be set where the model is an earlier run's. All else stays as that run has it."""


@dataclass(frozen=True)
class Evaluation:
    stem: str
    """A name for its run."""
    request: Options
    published: dict[str, dict[str, float]]
    """A paper's figures for this model, by data set."""


def earlier_run(request: Options) -> str | None:
    """The name or folder of the run whose shipped model a request asks for, if it does."""
    model = str(request.get("model", ""))
    return model.removeprefix(RUN_PREFIX) if model.startswith(RUN_PREFIX) else None


def plan(
    preset: str | None, models: Sequence[str], data: Sequence[str], flags: Mapping[str, Any]
) -> list[Evaluation]:
    """Check the flags, and make a request for each model on each data set."""
    entries: list[Options] = []
    if preset:
        entries = read_toml(lookup("preset", preset, preset_files("eval")))["models"]
    # With a preset, --model picks among its models, or adds one.
    by_model = {entry["model"]: entry for entry in entries}
    entries = [by_model.get(model, {"model": model}) for model in models] or entries
    if not entries:
        raise InputError(
            "name a model with --model, such as timm:resnet50.a1_in1k, or give --preset"
        )
    given = {name: value for name, value in flags.items() if value is not None}
    if all(earlier_run(entry) is not None for entry in entries):
        _refuse_changes(given)
    evaluations = []
    for source in data:
        for entry in entries:
            options = {name: value for name, value in entry.items() if name != "published"}
            short = re.sub(r"[:/]", "-", entry["model"].split(":", 1)[-1].split(".")[0])
            stem = f"{short}-{Path(source).resolve().stem}" if len(data) > 1 else short
            request = resolve(None, None, options | given | {"data": source})
            if (run := earlier_run(entry)) is not None:
                stem = f"{Path(run).name}-on-{Path(source).resolve().stem}"
                request = {
                    key: request[key] for key in NEW_DATA_OPTIONS if key in request
                } | options
            evaluations.append(Evaluation(stem, request, entry.get("published", {})))
    return evaluations


def _refuse_changes(flags: Options) -> None:
    """Refuse the flags that would change a run's model. Beside other models, they are for those."""
    for name in flags:
        if name in ("goal", "mix"):
            raise InputError(
                f"a run's model is scored as it ships; `ltui choose` changes its --{name}, and"
                f" `ltui report --{name}` tries another"
            )
        if name not in NEW_DATA_OPTIONS:
            flag = name.replace("_", "-")
            raise InputError(f"a run's model is scored as it ships, so --{flag} cannot be set")
