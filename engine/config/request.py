"""What the user asked for: flags over a file over a preset, checked before anything starts."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import fields, replace
from functools import cache
from pathlib import Path
from typing import Any, get_origin

from ..analysis.mix import NAMED_MIXES, checked_mix
from ..errors import InputError, lookup, unknown
from ..files import typed_path
from ..model_folders import with_folder
from ..text import read_text
from ..types import Options
from .options import Config
from .shipped import preset_files

OPTIONS = {option.name: option for option in fields(Config)}


@cache
def presets() -> dict[str, Options]:
    return {name: read_toml(file) for name, file in preset_files().items()}


def read_toml(path: Path) -> Options:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def spelled(options: Mapping[str, Any], folder: Path) -> Options:
    """Options under their canonical keys, with paths that still work from another directory."""
    result = {key.replace("-", "_"): value for key, value in options.items() if value is not None}
    for key in ("data", "images", "checkpoint", "classes", "train_counts", "mix"):
        value = result.get(key)
        # A list of names can be longer than any file name may be.
        if key == "mix" and value in NAMED_MIXES:
            continue
        if isinstance(value, str) and value and len(value.split("/")[-1].encode()) < 255:
            path = folder / typed_path(value)
            if path.exists():
                result[key] = str(path.resolve())
    if isinstance(model := result.get("model"), str):
        result["model"] = with_folder(model, lambda name: _found_folder(name, folder))
    return result


def _found_folder(name: str, folder: Path) -> str:
    """The whole path of a model's folder; or a hub's repository, as it was named."""
    path = folder / typed_path(name)
    return str(path.resolve()) if os.path.isdir(path) else name


def resolve(preset: str | None, file: Path | None, flags: Mapping[str, Any]) -> Options:
    """The options that were set, validated. `recipes` fills in the rest once the data is known."""
    from_file = spelled(read_toml(file), file.parent) if file else {}
    from_flags = spelled(flags, Path.cwd())
    named = from_file.pop("preset", None)
    if not (preset or named) and (from_file | from_flags).get("data", "digits-lt") == "digits-lt":
        preset = "digits-lt"
    base = dict(lookup("preset", str(preset or named), presets())) if preset or named else {}
    # What a preset tuned for fastnet would ruin another model.
    tuned = base.pop("fastnet", {})
    if (base | from_file | from_flags).get("model", "fastnet") == "fastnet":
        base |= tuned
    if base.get("benchmark") and os.path.isabs(str((from_file | from_flags).get("data"))):
        base["benchmark"] = None
    request: Options = {}
    for layer in (base, from_file, from_flags):
        if "counts" in layer and "imbalance" in layer:
            raise InputError("give either counts or imbalance, not both")
        if "counts" in layer or "imbalance" in layer:
            request.pop("imbalance" if "counts" in layer else "counts", None)
        request |= layer
    return validated(request)


def validated(request: Mapping[str, Any]) -> Options:
    """The request with each value checked, and in its field's type."""
    config = to_config(request)
    config = replace(config, mix=checked_mix(config.mix))
    if "cut" in request and config.imbalance is None:
        raise InputError(f"the {config.cut} cut needs an imbalance, such as --imbalance 100")
    if not 0 <= config.groups[0] <= config.groups[1]:
        raise InputError("groups must be two counts, the smaller first, such as 20,100")
    if min(config.widths) < 1 or min(config.counts, default=1) < 1:
        raise InputError("widths and counts must be at least 1")
    if min(config.std, default=1) <= 0 or 2 in (len(config.mean), len(config.std)):
        raise InputError("mean and std take one or three numbers, and std must be above 0")
    if "mc_passes" in request and not config.dropout:
        raise InputError("MC passes need dropout, such as --dropout 0.2")
    return {key: getattr(config, key) for key in request}


def to_config(options: Mapping[str, Any]) -> Config:
    from pydantic import TypeAdapter, ValidationError

    values = dict(options)
    for key, value in options.items():
        kind = lookup("option", key, OPTIONS).type
        if isinstance(value, str) and get_origin(kind) is tuple:
            values[key] = [part.strip() for part in value.split(",") if part.strip()]
        if isinstance(value, bool) and kind not in (bool, bool | None):
            raise InputError(
                f"{key} cannot be {str(value).lower()}: {OPTIONS[key].metadata['description']}"
            )
    try:
        return TypeAdapter(Config).validate_python(values)
    except ValidationError as error:
        problem = error.errors()[0]
        key = str(problem["loc"][0])
        if problem["type"] == "literal_error":
            raise unknown(
                key, str(options[key]), problem["ctx"]["expected"].split("'")[1::2]
            ) from None
        reason = (
            "two numbers are needed" if problem["type"] == "missing" else problem["msg"].lower()
        )
        raise InputError(f"{key} cannot be {options[key]!r}: {reason}") from None
