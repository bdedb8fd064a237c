"""One writer per run, and whether it is alive.

On its own host the test is a lock, which the kernel drops when the worker dies, so a reused
process id misleads nobody. Shared file systems often keep locks per host, so from other hosts
the test is a heartbeat.
"""

import fcntl
import os
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from .records import Manifest, SlurmJob

LOCK, HEARTBEAT = "worker.lock", "heartbeat"
HEARTBEAT_PERIOD = 5.0
HEARTBEAT_EXPIRY = 90.0
"""Longer than NFS caches a file's attributes (60 s)."""


def acquire(folder: Path) -> int:
    """A descriptor that holds the run until every copy of it is closed."""
    descriptor = os.open(folder / LOCK, os.O_RDWR | os.O_CREAT, 0o666)
    # A reader's test holds the lock for an instant.
    for _ in range(50):
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return descriptor
        time.sleep(0.02)
    os.close(descriptor)
    raise InputError(f"{folder} is held by another worker")


def beat(folder: Path) -> None:
    # The time is in the file, since copying a run gives its files a new one.
    with (
        suppress(OSError),
        open(os.open(folder / HEARTBEAT, os.O_WRONLY | os.O_CREAT, 0o666), "w") as file,
    ):
        file.write(f"{time.time():017.3f}")


def is_alive(folder: Path, manifest: Manifest) -> bool:
    """Whether some worker has the run, or a scheduler is about to give it one."""
    if _is_locked(folder):
        return True
    if manifest.job and (queued := _is_in_slurm(manifest.job)) is not None:
        return queued
    if manifest.host == socket.gethostname():
        return False
    with suppress(OSError, ValueError):
        return time.time() - float((folder / HEARTBEAT).read_text()) < HEARTBEAT_EXPIRY
    return False


def _is_locked(folder: Path) -> bool:
    try:
        with (folder / LOCK).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


class _Queue(NamedTuple):
    asked: float
    jobs: set[str] | None


_queue = _Queue(-HEARTBEAT_PERIOD, None)


def _is_in_slurm(job: SlurmJob) -> bool | None:
    """Whether Slurm has the job; None if there is none to ask. One `squeue` serves all runs."""
    global _queue
    if time.time() - _queue.asked > HEARTBEAT_PERIOD or _queue.asked < job.submitted:
        asked, jobs = time.time(), None
        with suppress(OSError, subprocess.SubprocessError):
            command = ["squeue", "--noheader", "--array", "--format=%i"]
            listed = subprocess.check_output(
                command, text=True, timeout=10, stderr=subprocess.DEVNULL
            )
            jobs = set(listed.split())
        _queue = _Queue(asked, jobs)
    return None if _queue.jobs is None else job.id in _queue.jobs
