"""How many CPU cores this process may use."""

import os


def cores() -> int:
    """A scheduler's or a sweep's allowance, if there is one; else the machine's."""
    allowed = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    given = os.environ.get("OMP_NUM_THREADS", "")
    return max(min(allowed, int(given)), 1) if given.isdigit() else allowed
