"""Starting, resuming and stopping a run's worker."""

import os
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress

from ..errors import InputError
from ..types import Json
from . import catalog
from .folder import ACTIVE, LOG, STOP, Run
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
    """-P keeps the working directory off the path: many vision projects have an engine.py."""
    return [sys.executable, "-P", "-m", module, *arguments]


def engine_command(module: str, *arguments: str) -> list[str]:
    """The command that runs a module of this package, under the name that works here."""
    return module_command(f"{__name__.removesuffix('.runs.control')}.{module}", *arguments)


def create(name: str, kind: str, request: Json, **more: object) -> RunWriter:
    """A run that waits for `launch`."""
    with catalog.creating(
        name, kind, request, request=request, directory=os.getcwd(), **more
    ) as writer:
        return writer


def reopen(run: Run) -> RunWriter:
    """An unfinished run, ready for `launch`."""
    status = run.state()["status"]
    if status in (*ACTIVE, "finished"):
        raise InputError(f"run '{run.name}' is {status}, so there is nothing to resume")
    try:
        writer = RunWriter(run)
        (run.path / STOP).unlink(missing_ok=True)
        writer.claim(job=None, refused=False)
    except OSError as error:
        raise InputError(f"cannot write to {run.path}: {error.strerror}") from None
    return writer


def open_parts(writer: RunWriter) -> list[RunWriter]:
    """A run of its own for each ensemble member that is still to be trained, but the first."""
    parts = []
    for index in range(1, writer.manifest["config"].get("ensemble", 1)):
        part = writer.run.part(index)
        if writer.has(f"model{index}/heads/joint/weight"):
            continue
        if not part.path.exists():
            part.path.mkdir(parents=True)
            shared = {
                key: writer.manifest[key]
                for key in ("ltui_format", "kind", "created", "config", "directory")
            }
            parts.append(RunWriter(part, manifest=shared | {"arrays": [], "member": index}))
            parts[-1].claim()
        elif part.state()["status"] not in (*ACTIVE, "finished"):
            parts.append(reopen(part))
    return parts


def launch(writer: RunWriter, environment: Mapping[str, str] | None = None) -> Worker:
    """Hand the run to a process that outlives this terminal.

    The worker inherits the lock, so the run is never seen without an owner.
    """
    with writer, (writer.run.path / LOG).open("wb") as log:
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
    if state["status"] not in ACTIVE:
        raise InputError(f"run '{run.name}' is not running; it is {state['status']}")
    try:
        (run.path / STOP).touch()
        for part in run.parts():
            with suppress(InputError):
                request_stop(part)
        if state["status"] == "queued" and state.get("job"):
            subprocess.run(["scancel", "--", state["job"]["id"]], capture_output=True, check=False)
    except OSError as error:
        raise InputError(f"cannot write to {run.path}: {error.strerror}") from None
