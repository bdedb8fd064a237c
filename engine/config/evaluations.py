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


@dataclass(frozen=True)
class Evaluation:
    stem: str
    """A name for its run."""
    request: Options
    published: dict[str, dict[str, float]]
    """A paper's figures for this model, by data set."""


def plan(
    preset: str | None, models: Sequence[str], data: Sequence[str], flags: Mapping[str, Any]
) -> list[Evaluation]:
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
    evaluations = []
    for source in data:
        for entry in entries:
            options = {name: value for name, value in entry.items() if name != "published"}
            short = re.sub(r"[:/]", "-", entry["model"].split(":", 1)[-1].split(".")[0])
            stem = f"{short}-{Path(source).resolve().stem}" if len(data) > 1 else short
            evaluations.append(
                Evaluation(
                    stem,
                    resolve(None, None, options | given | {"data": source}),
                    entry.get("published", {}),
                )
            )
    return evaluations
