"""Whether Slurm still has a job, asked as seldom and as narrowly as will do."""

import os
import subprocess
import time
from contextlib import suppress
from typing import NamedTuple

from .records import SlurmJob

JOB_NAME = "ltui"
PERIOD = 30.0
"""Seconds for which an answer is kept: every call loads a controller that all users share."""


class _Listing(NamedTuple):
    asked: float
    jobs: set[str] | None


_by_user: dict[int | None, _Listing] = {}


def has_job(job: SlurmJob, max_age: float = PERIOD) -> bool | None:
    """Whether the job waits or runs; None if there is no Slurm to ask. One call serves all runs."""
    listing, now = _by_user.get(job.user), time.time()
    if listing is None or now - listing.asked > max_age or listing.asked < job.submitted <= now:
        listing = _by_user[job.user] = _Listing(now, _jobs_of(job.user))
    return None if listing.jobs is None else job.id in listing.jobs


def _jobs_of(user: int | None) -> set[str] | None:
    # Without --all, the jobs of hidden partitions are left out.
    command = ["squeue", "--all", "--noheader", "--array", "--format=%i", f"--name={JOB_NAME}"]
    if user is not None:
        command.append(f"--user={user}")
    # A user's SQUEUE_PARTITION or SQUEUE_STATES would hide jobs too.
    unfiltered = {key: value for key, value in os.environ.items() if not key.startswith("SQUEUE_")}
    with suppress(OSError, subprocess.SubprocessError):
        listed = subprocess.check_output(
            command, text=True, timeout=10, stderr=subprocess.DEVNULL, env=unfiltered
        )
        return set(listed.split())
    return None
