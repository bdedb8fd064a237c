"""Making, finding, listing and removing runs."""

import os
import re
import shutil
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from secrets import token_hex
from urllib.parse import quote

from ..errors import InputError, cause, unknown
from ..files import ABANDONED_AFTER, PARTIAL, typed_path
from ..user import remember, remembered
from .folder import EVENTS, MANIFEST, DamagedRunError, NewerRunError, Run
from .liveness import LOCK, is_locked
from .records import ACTIVE, Manifest, Status
from .writer import RunWriter


def home() -> Path:
    """Where new runs go."""
    return typed_path(os.environ.get("LTUI_RUNS") or "saved_runs").absolute()


def roots() -> list[Path]:
    """`home` and, without $LTUI_RUNS, every other folder that this user has put runs in."""
    others = [] if os.environ.get("LTUI_RUNS") else remembered("roots")
    return list(dict.fromkeys([home(), *map(Path, others)]))


def folder_name(name: str) -> str:
    """The folder of a run's name: what a file name cannot hold is percent-encoded."""
    encoded = re.sub(r"[/%\x00-\x1f\x7f-\x9f]", lambda match: quote(match[0], safe=""), name)
    encoded = re.sub(r"^\.", "%2E", encoded)
    if not name.strip() or len(os.fsencode(encoded)) > 200:
        raise InputError("a run's name must have between 1 and 200 bytes")
    return encoded


def free_name(stem: str) -> str:
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if not (home() / folder_name(name)).exists())


def check_unused(name: str) -> Path:
    path = home() / folder_name(name)
    if os.path.lexists(path):
        raise InputError(
            f"the name '{name}' is in use; choose another, such as '{free_name(name)}'"
        )
    return path


@contextmanager
def creating(name: str, manifest: Manifest) -> Iterator[RunWriter]:
    """A new run, which appears under its name only if the block succeeds. The caller closes it."""
    path = check_unused(name)
    staging = path.with_name(PARTIAL + token_hex(8))
    try:
        _remove_abandoned(path.parent)
        staging.mkdir(parents=True)
        writer = RunWriter(Run(staging), manifest=manifest)
        writer.claim()
        yield writer
        writer.move_to(check_unused(name))
    except OSError as error:
        raise InputError(
            f"cannot write to {path.parent}: {cause(error)}; set $LTUI_RUNS to a folder that"
            " takes runs"
        ) from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    if not os.environ.get("LTUI_RUNS"):
        remember("roots", str(path.parent))


def _remove_abandoned(root: Path) -> None:
    """Delete the half-made runs of killed processes."""
    for staging in root.glob(f"{PARTIAL}*"):
        with suppress(OSError):
            is_local = entry(Run(staging)).state.host == socket.gethostname()
            is_old = time.time() - staging.stat().st_mtime > ABANDONED_AFTER
            locked = is_locked(staging)
            if (is_local and locked is False) or (is_old and not locked):
                shutil.rmtree(staging)


def find(reference: str) -> Run:
    """The run in a folder, or of a name."""
    given = Run(Path(reference).resolve())
    if os.path.isdir(reference) and entry(given).state.status != "foreign":
        return given
    found = [path for root in roots() if (path := root / folder_name(reference)).is_dir()]
    if len(found) > 1 and found[0].parent != home():
        raise InputError(
            f"several runs are named '{reference}'; give one of {', '.join(map(str, found))}"
        )
    if found:
        return Run(found[0])
    if os.path.isdir(reference):
        raise DamagedRunError(f"{reference} is not an ltui run: it has no {MANIFEST} of ours")
    raise unknown("run", reference, (entry.run.name for entry in entries()))


def find_to_remove(reference: str) -> Run:
    """As `find`, but never what a link leads to, nor, from one project, another's run."""
    if Path(reference).is_symlink():
        return Run(Path(reference).absolute())
    run = find(reference)
    if home().is_dir() and run.path.parent != home() and run.path != Path(reference).resolve():
        raise InputError(f"'{reference}' is not in {home()}; to delete {run.path}, give that path")
    return run


@dataclass(frozen=True)
class Entry:
    """A folder as lists show it. One that is no usable run has a status and an error to say so."""

    run: Run
    state: Manifest


def entry(run: Run) -> Entry:
    status: Status
    try:
        return Entry(run, run.state())
    except NewerRunError as error:
        status, problem = "newer", str(error)
    except DamagedRunError as error:
        was_a_run = all((run.path / name).exists() for name in (EVENTS, LOCK))
        status, problem = "damaged" if was_a_run else "foreign", str(error)
    return Entry(run, Manifest(None, status, 0.0, {}, error=problem))


def scan() -> Iterator[Entry]:
    for root in roots():
        with suppress(OSError), os.scandir(root) as listing:
            names = [item.name for item in listing if item.is_dir() and item.name[0] != "."]
            yield from (entry(Run(root / name)) for name in names)


def entries() -> list[Entry]:
    """Every run, newest first."""
    return sorted(scan(), key=lambda item: -item.state.created)


def remove(run: Run) -> None:
    status = entry(run).state.status
    if status in ACTIVE:
        raise InputError(f"run '{run.name}' is {status}; stop it first")
    if status == "foreign":
        raise InputError(f"{run.path} is not an ltui run, so ltui will not delete it")
    try:
        if run.path.is_symlink():
            run.path.unlink()
        else:
            shutil.rmtree(run.path)
    except OSError as error:
        raise InputError(f"cannot delete {run.path}: {cause(error)}") from None
