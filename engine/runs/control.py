"""Starting, resuming and stopping a run's worker."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import product

from ..analysis import keys
from ..config.options import MAY_CHANGE
from ..errors import InputError, cause
from ..types import Options
from . import catalog
from .folder import LOG, STOP, Run
from .records import Kind, Manifest, Published
from .writer import RunWriter

TUNING = {
    # glibc otherwise hands every activation tensor back to the kernel and faults it in again,
    # which makes training 13% slower.
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    "MALLOC_MMAP_THRESHOLD_": str(1 << 28),
    # Idle threads otherwise spin for milliseconds, and beside any other busy process a run
    # takes twenty times as long.
    "GOMP_SPINCOUNT": "10000",
    "OPENBLAS_THREAD_TIMEOUT": "18",
}

Worker = subprocess.Popen[bytes]


def module_command(module: str, *arguments: str) -> list[str]:
    """The command that runs a module, without the user's directory and its engine.py."""
    return [sys.executable, "-P", "-m", module, *arguments]


def engine_command(module: str, *arguments: str) -> list[str]:
    """The command that runs a module of this package, under the name that works here."""
    return module_command(f"{__name__.removesuffix('.runs.control')}.{module}", *arguments)


def create(
    name: str,
    kind: Kind,
    request: Options,
    published: dict[str, Published] | None = None,
    directory: str | None = None,
) -> RunWriter:
    """Make a run that waits for `launch`. Its model's code is in `directory`, or else here."""
    manifest = Manifest(
        kind,
        "running",
        time.time(),
        request,
        request=request,
        directory=directory or os.getcwd(),
        published=published,
    )
    with catalog.creating(name, manifest) as writer:
        return writer


def reopen(run: Run, changes: Options | None = None) -> RunWriter:
    """Make an unfinished run ready for `launch`, with other values for any of `MAY_CHANGE`."""
    state = run.state()
    if not state.resumable:
        raise InputError(f"run '{run.name}' is {state.status}, so there is nothing to resume")
    try:
        writer = RunWriter(run)
        (run.path / STOP).unlink(missing_ok=True)
        config = writer.manifest.config | (changes or {})
        writer.manifest = replace(writer.manifest, job=None, config=config)
        writer.claim()
    except OSError as error:
        raise InputError(f"cannot write to {run.path}: {cause(error)}") from None
    return writer


def open_parts(writer: RunWriter) -> list[RunWriter]:
    """A run of its own for each fold that is still to be trained; or else each further member."""
    parts, whole = [], writer.manifest
    if whole.kind != "trained":
        return []
    members, folds = whole.config.get("ensemble", 1), whole.config.get("folds") or 0
    shares: list[tuple[int, int | None]] = [(index, None) for index in range(1, members)]
    if folds > 1:
        shares = list(product(range(members), range(folds)))
    for index, fold in shares:
        part = writer.run.part(index, fold)
        if writer.has(keys.part(keys.model(index), "joint", "weight")):
            continue
        if not part.path.exists():
            part.path.mkdir(parents=True)
            manifest = Manifest(whole.kind, "running", whole.created, whole.config)
            manifest = replace(manifest, request=whole.request, directory=whole.directory)
            manifest = replace(manifest, member=index, fold=fold)
            parts.append(RunWriter(part, manifest=manifest))
            parts[-1].claim()
        elif part.state().resumable:
            changes = {key: whole.config[key] for key in MAY_CHANGE if key in whole.config}
            parts.append(reopen(part, changes))
    return parts


def launch(writer: RunWriter, environment: Mapping[str, str] | None = None) -> Worker:
    """Hand the run to a process that outlives this terminal.

    The worker inherits the lock, so the run is never seen without an owner.
    """
    with writer, writer.run.file(LOG).open("wb") as log:
        return subprocess.Popen(
            engine_command("training.worker", str(writer.run.path), str(writer.lock)),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[writer.lock],
            start_new_session=True,
            env={**TUNING, **os.environ, **(environment or {})},
        )


def request_stop(run: Run) -> None:
    """Ask through the folder, which reaches this run's worker on any host, and no other process."""
    state = run.state()
    if not state.active:
        raise InputError(f"run '{run.name}' is not running; it is {state.status}")
    try:
        run.file(STOP).touch()
        for part in run.parts():
            with suppress(InputError):
                request_stop(part)
        if state.status == "queued" and state.job:
            subprocess.run(["scancel", "--", state.job.id], capture_output=True, check=False)
    except OSError as error:
        raise InputError(f"cannot write to {run.path}: {cause(error)}") from None
