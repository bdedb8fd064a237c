"""Files that are whole or absent, whenever the writer dies."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from secrets import token_hex
from typing import BinaryIO

from .errors import InputError, cause

PARTIAL = ".partial-"
ABANDONED_AFTER = 24 * 3600
"""Seconds after which something half-written counts as left behind, where no lock can tell."""


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is safely on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned_files(path.parent)
    partial = path.with_name(PARTIAL + token_hex(8))
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@cache
def _remove_abandoned_files(folder: Path) -> None:
    """Delete what killed writers left in a folder; once in a process, since it may be large."""
    with suppress(OSError):
        for partial in folder.glob(PARTIAL + "[0-9a-f]" * 16):
            if partial.is_file() and time.time() - partial.stat().st_mtime > ABANDONED_AFTER:
                partial.unlink()


def copy_file(original: Path, path: Path) -> None:
    with original.open("rb") as content, replacing(path) as file:
        shutil.copyfileobj(content, file)


def write_output(path: Path, content: bytes, *, overwrite: bool = False) -> None:
    """Write a file that the user named."""
    check_free(path, overwrite=overwrite)
    try:
        with replacing(path) as file:
            file.write(content)
    except OSError as error:
        raise InputError(f"cannot write {path}: {cause(error)}") from None


def check_free(path: Path, *, overwrite: bool) -> None:
    if path.exists() and not (overwrite and path.is_file()):
        raise InputError(f"{path} exists; choose another name, or replace a file with --force")


def typed_path(text: str) -> Path:
    """With `~` expanded. `Path.expanduser` would raise for a slip such as `~Desktop`."""
    return Path(os.path.expanduser(text))
