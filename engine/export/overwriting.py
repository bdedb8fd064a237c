"""Which files an export may replace."""

import os
import zipfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError, safe_open

from ..errors import InputError
from ..tensor_files import is_safetensors

METADATA = "ltui.json"
"""The model card's name inside a program."""


def check_replaceable(targets: Collection[Path], named: Path, *, overwrite: bool) -> None:
    """Refuse unless every target is free, or is a file that the user has agreed to lose.

    Beside best.pt2, a best.safetensors that ltui did not write is likely the user's checkpoint.
    """
    taken = [target for target in targets if os.path.lexists(target)]
    for target in taken:
        if target != named and not _is_export(target):
            raise InputError(
                f"{target} exists and is no export of ltui's, so even --force leaves it; choose"
                " another name"
            )
    if taken and not (overwrite and all(target.is_file() for target in taken)):
        names, several = " and ".join(map(str, taken)), len(taken) > 1
        raise InputError(
            f"{names} {'exist' if several else 'exists'}; choose another name, or replace"
            f" {'both' if several else 'a file'} with --force"
        )


def _is_export(path: Path) -> bool:
    with suppress(OSError, SafetensorError, zipfile.BadZipFile):
        if is_safetensors(path):
            with safe_open(path, "np") as layer:
                return "ltui" in (layer.metadata() or {})
        with zipfile.ZipFile(path) as program:
            return any(name.endswith(f"/extra/{METADATA}") for name in program.namelist())
    return False
