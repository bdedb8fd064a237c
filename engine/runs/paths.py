"""Paths that stay with a run's folder: none leads out of it, and one follows it."""

import errno
import os
import stat
from pathlib import Path


def inside(folder: Path, name: str) -> Path:
    """The path of a run's file or folder, which need not exist.

    A run may come from someone else, so a name that leads elsewhere raises OSError.
    """
    path = str(folder)
    for part in name.split("/"):
        if part in ("", "..") or "\0" in part:
            raise OSError(errno.EINVAL, "it lies outside the run")
        path = f"{path}/{part}"
        try:
            mode = os.lstat(path).st_mode
        except FileNotFoundError:
            continue
        if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
            kind = "a link" if stat.S_ISLNK(mode) else "not a plain file"
            raise OSError(
                errno.ELOOP, f"{path} is {kind}; delete it, or put a real file in its place"
            )
    return Path(path)


def check_contained(folder: Path) -> None:
    """Raise OSError unless everything under the folder is a plain file or folder."""
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            inside(Path(parent), name)


def lasting_path(folder: Path) -> Path:
    """A path that leads to the folder while this process lives, however the folder is renamed."""
    descriptor = os.open(folder, os.O_RDONLY)
    status = os.fstat(descriptor)
    linux, macos = f"/proc/{os.getpid()}/fd/{descriptor}", f"/.vol/{status.st_dev}/{status.st_ino}"
    for path in (linux, macos):
        if os.path.isdir(path) and os.path.samestat(os.stat(path), status):
            return Path(path)
    return folder
