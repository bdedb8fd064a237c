"""A sweep file, expanded into one request per member."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from ..analysis.calibrators import CALIBRATORS
from ..analysis.classifiers import CLASSIFIERS
from ..analysis.method import Method
from ..analysis.outputs import INFERENCES
from ..config.request import read_toml, resolve, spelled, validated
from ..config.shipped import preset_files
from ..errors import InputError, lookup, unknown
from ..limits import check_size
from ..reporting.formats import FLAT_FIGURES
from ..runs import catalog, control
from ..runs.folder import Run
from ..runs.writer import RunWriter
from ..types import Options

MAX_MEMBERS = 400
"""Each waiting member holds two open files, and 1,024 is a common limit."""


@dataclass(frozen=True)
class Member:
    run: Run
    setting: str
    """Its values in the grid, but for the seed."""
    request: Options


@dataclass(frozen=True)
class Sweep:
    name: str
    members: list[Member]
    methods: list[str]
    """Rows of a report, such as 'crt + temperature'; 'pick' is validation's."""
    figures: list[str]


def locate(given: str) -> Path:
    """A file, or the name of a sweep that comes with ltui."""
    if Path(given).is_file():
        return Path(given)
    return lookup("sweep file or name", given, preset_files("sweeps"))


def read(path: Path, flags: Mapping[str, Any], name: str | None = None) -> Sweep:
    """Expand a sweep file. Flags override it; one for an option of the grid leaves that value."""
    content, name = read_toml(path), name or path.stem
    grid = content.pop("grid", None)
    table = content.pop("table", {})
    if (
        not grid
        or not isinstance(grid, dict)
        or not all(isinstance(v, list) and v for v in grid.values())
    ):
        raise InputError(f"{path} needs a [grid] of lists, such as seed = [0, 1, 2]")
    overrides = spelled(flags, Path.cwd())
    grid = {
        key: _agreeing(key, values, overrides, path.parent)
        for key, values in spelled(grid, path.parent).items()
        if key not in overrides
    }
    check_size(str(path), math.prod(map(len, grid.values())), "members", MAX_MEMBERS)
    members = []
    for values in product(*grid.values()):
        # A table among a key's values sets several options at once.
        point: Options = {}
        for key, value in zip(grid, values, strict=True):
            point |= value if isinstance(value, dict) else {key: value}
        options = spelled(content | point, path.parent) | overrides
        request = resolve(options.pop("preset", None), None, options)
        # Of such a table, the first option stands for all.
        shown = dict(
            next(iter(v.items()), (k, "")) if isinstance(v, dict) else (k, v)
            for k, v in zip(grid, values, strict=True)
        )
        words = {key: f"{key}={_short(value)}" for key, value in shown.items()}
        run = Run(catalog.home() / catalog.folder_name(",".join([name, *words.values()])))
        members.append(
            Member(run, " ".join(word for key, word in words.items() if key != "seed"), request)
        )
    if len({member.run for member in members}) < len(members):
        raise InputError(
            f"{path} lists the same value twice in its grid; tables must differ in their first"
            " option"
        )
    return Sweep(name, members, *_table(table))


def _agreeing(key: str, values: list[Any], flags: Options, folder: Path) -> list[Any]:
    """Drop the tables whose first option, which names their runs, a flag has set otherwise."""

    def agrees(table: Options) -> bool:
        named = list(spelled(table, folder).items())[:1]
        return all(_short(flags.get(name, value)) == _short(value) for name, value in named)

    if kept := [value for value in values if not isinstance(value, dict) or agrees(value)]:
        return kept
    raise InputError(f"the flags contradict every value of '{key}' in the grid; edit the file")


def _short(value: object) -> str:
    text = "-".join(map(str, value)) if isinstance(value, list) else str(value)
    return re.sub(r"[^\w.+-]+", "-", text).strip("-")[-40:]


def _table(table: object) -> tuple[list[str], list[str]]:
    wanted = {
        "methods": ["joint", "pick"],
        "figures": ["macro_f1", "balanced_accuracy", "many", "medium", "few", "ece"],
    }
    for key, names in table.items() if isinstance(table, dict) else [("table", None)]:
        if key not in wanted:
            raise unknown("key of [table]", key, wanted)
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise InputError(f"{key} in [table] must be a list of names")
        wanted[key] = names
    rows = product(INFERENCES, CLASSIFIERS, CALIBRATORS)
    labels = ["pick", *(Method(*row).label for row in rows)]
    for method in wanted["methods"]:
        if method not in labels:
            raise unknown("method", method, labels)
    for figure in wanted["figures"]:
        if figure not in FLAT_FIGURES and not re.fullmatch(
            r"[a-z]+[\d.]+_(accuracy|ece)|unknown_(auroc|fpr95)", figure
        ):
            raise unknown("figure", figure, [*FLAT_FIGURES, "rotate90_ece", "unknown_auroc"])
    return wanted["methods"], wanted["figures"]


def unfinished(sweep: Sweep) -> list[RunWriter]:
    """Creates or reopens each member that is neither finished nor under way."""
    for member in sweep.members:
        if member.run.path.exists() and _differs(member):
            raise InputError(
                f"run '{member.run.name}' exists with other options; remove it, or give the sweep"
                " another --name"
            )
    writers = []
    for member in sweep.members:
        if not member.run.path.exists():
            writers.append(control.create(member.run.name, "trained", member.request))
        elif member.run.state().resumable:
            writers.append(control.reopen(member.run))
    return writers


def _differs(member: Member) -> bool:
    """Whether a member's run was made from another request."""
    saved = member.run.manifest()
    # The presets gained their goal after format 1, which always had it.
    goal = {"goal": saved.config.get("goal")} if "goal" in member.request else {}
    return validated(goal | (saved.request or {})) != member.request
