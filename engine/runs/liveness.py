"""One writer per run, and whether it is alive.

On its own host the test is a lock, which the kernel drops when the worker dies, so a reused
process id misleads nobody. Shared file systems often keep locks per host, and some have none.
The test is then a heartbeat.
"""

import errno
import fcntl
import math
import os
import resource
import socket
import time
from contextlib import suppress
from pathlib import Path

from ..errors import InputError
from . import squeue
from .paths import inside
from .records import Manifest

LOCK, HEARTBEAT, STOP = "worker.lock", "heartbeat", "stop"
HEARTBEAT_PERIOD = 5.0
HEARTBEAT_EXPIRY = 90.0
"""Longer than NFS caches a file's attributes (60 s)."""

NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP)
"""What `flock` gives on Lustre mounted without it, and on NFS with no lock manager."""


def acquire(folder: Path) -> int:
    """A descriptor that holds the run until every copy of it is closed."""
    descriptor = os.open(inside(folder, LOCK), os.O_RDWR | os.O_CREAT, 0o666)
    _allow_more_files(descriptor)
    # A reader's test holds the lock for an instant.
    for _ in range(50):
        if not _is_held(descriptor, fcntl.LOCK_EX):
            return descriptor
        time.sleep(0.02)
    os.close(descriptor)
    raise InputError(f"{folder} is held by another worker")


def beat(folder: Path) -> None:
    # The time is in the file, since copying a run gives its files a new one.
    with (
        suppress(OSError),
        open(os.open(inside(folder, HEARTBEAT), os.O_WRONLY | os.O_CREAT, 0o666), "w") as file,
    ):
        file.write(f"{time.time():017.3f}")


def is_alive(folder: Path, manifest: Manifest) -> bool:
    """Whether some worker has the run, or a scheduler is about to give it one."""
    locked = is_locked(folder)
    if locked:
        return True
    lock_decides = locked is not None and manifest.host == socket.gethostname()
    silence = math.inf if lock_decides else _silence(folder)
    is_beating = manifest.status == "running" and silence < 3 * HEARTBEAT_PERIOD
    if manifest.job and not is_beating:
        # Someone is waiting for a stopped job to leave the queue.
        max_age = 2.0 if os.path.lexists(folder / STOP) else squeue.PERIOD
        if (listed := squeue.has_job(manifest.job, max_age)) is not None:
            return listed
    return silence < HEARTBEAT_EXPIRY


def is_locked(folder: Path) -> bool | None:
    """Whether a process holds the run; None on a file system without locks."""
    with suppress(OSError), inside(folder, LOCK).open("rb") as file:
        return _is_held(file.fileno(), fcntl.LOCK_SH)
    return False


def _is_held(descriptor: int, kind: int) -> bool | None:
    """Take a lock unless another process holds it. None where there are no locks."""
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError as error:
        if error.errno in NO_LOCKS:
            return None
        raise
    return False


def _silence(folder: Path) -> float:
    """Seconds since the last heartbeat."""
    with suppress(OSError, ValueError):
        return time.time() - float(inside(folder, HEARTBEAT).read_text())
    return math.inf


def _allow_more_files(descriptor: int) -> None:
    """Raise the soft limit on open files in time. A sweep holds one a member; macOS allows 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and descriptor > soft // 2:
        wanted = 2 * soft if hard == resource.RLIM_INFINITY else min(2 * soft, hard)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
